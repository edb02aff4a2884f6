"""`nova-green workflow ...`"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli import names, projects
from nova_green.cli.base import Shown, table
from nova_green.cli.job import add_job_arguments, job_fields, noted, read_flag, wait_for
from nova_green.client import Client
from nova_green.console import progress
from nova_green.workflows import values
from nova_green.workflows.yaml_format import read_request

COLUMNS = ("id", "name", "state", "tasks", "progress", "submitted", "ended")


def _progress(workflow: Mapping[str, Any]) -> str:
    return ", ".join(f"{count} {state}" for state, count in workflow["progress"].items())


def _shown(workflow: dict[str, Any]) -> dict[str, Any]:
    return workflow | {"progress": Shown(workflow["progress"], _progress(workflow))}


def _add_workflow_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow", metavar="WORKFLOW", help="Give the name or id of the workflow.")
    projects.add_lookup_flags(parser, "workflow")


def _workflow_id(client: Client, args: argparse.Namespace) -> str:
    return names.workflow_id(client, args.workflow, projects.chosen_project(client, args))


class WorkflowSubmit(ApiCommand, ShowOne):
    """Submit a workflow, which is a set of jobs that depend on each other.

    The flags that describe a job or its server give the defaults for all tasks.
    """

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "file",
            type=Path,
            metavar="FILE",
            help="Read the workflow from this file. It can be nova-green's YAML format, WfFormat "
            "(.json) or Pegasus DAX (.xml or .dax), and may be compressed with gzip.",
        )
        parser.add_argument(
            "--map",
            type=Path,
            metavar="YAML",
            help="Read the flavor, image and other settings for each kind of task from this file.",
        )
        parser.add_argument("--name", help="Give the workflow this name instead of the one in the file.")
        add_job_arguments(parser, required=False)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = {"start_within_s": 0} | read_request(
            parsed_args.file, job_fields(parsed_args), parsed_args.map
        )
        within_s = read_flag("--start-within", values.duration_s, parsed_args.start_within)
        given = {"name": parsed_args.name, "start_within_s": within_s}
        body |= {key: value for key, value in given.items() if value is not None}
        client = self.connect(parsed_args)
        workflow = noted(client.submit_workflow(body), "workflow")
        if parsed_args.wait:
            progress(f"Workflow {workflow['id']}")
            workflow = wait_for(client, "workflow", workflow, _progress)
        return tuple(workflow), tuple(_shown(workflow).values())


class WorkflowList(ApiCommand, Lister):
    """List your project's workflows, oldest first."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        projects.add_list_flags(parser, "workflow")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        project = projects.chosen_project(client, parsed_args)
        answer = projects.read_list(client, "workflow", project, parsed_args.all_projects, client.workflows)
        columns = projects.list_columns(parsed_args, COLUMNS, ())
        return table(columns, map(_shown, answer["workflows"]), parsed_args.formatter)


class WorkflowShow(ApiCommand, ShowOne):
    """Show a workflow's progress, task by task."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_workflow_argument(parser)
        parser.add_argument(
            "--wait",
            action="store_true",
            help="Wait until the workflow has ended. The command fails unless it succeeded.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        workflow = noted(client.workflow(_workflow_id(client, parsed_args)), "workflow")
        workflow = wait_for(client, "workflow", workflow, _progress) if parsed_args.wait else workflow
        jobs = client.jobs(workflow=workflow["id"])["jobs"]
        shown = _shown(workflow) | {"jobs": Shown(jobs, "\n".join(map(_task_line, jobs)))}
        return tuple(shown), tuple(shown.values())


def _task_line(job: Mapping[str, Any]) -> str:
    where = f" in {job['zone']}" if job["zone"] else ""
    why = f" ({job['reason']})" if job["reason"] else ""
    return f"{job['name']}: {job['state']}{where}{why}"


class WorkflowCancel(ApiCommand, ShowOne):
    """Cancel all tasks of a workflow that have not ended, and delete their servers."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_workflow_argument(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        answer = client.cancel_workflow(_workflow_id(client, parsed_args))
        workflow = _shown(noted(answer, "workflow"))
        return tuple(workflow), tuple(workflow.values())
