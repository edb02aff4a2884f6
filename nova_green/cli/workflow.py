"""`nova-green workflow ...`"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, table
from nova_green.cli.job import add_job_arguments, job_fields, noted, read_flag, wait_for
from nova_green.client import quoted
from nova_green.console import progress
from nova_green.workflows import values
from nova_green.workflows.yaml_format import read_request

COLUMNS = ("id", "name", "state", "tasks", "progress", "submitted", "ended")


def _progress(workflow: Mapping[str, Any]) -> str:
    return ", ".join(f"{count} {state}" for state, count in workflow["progress"].items())


def _shown(workflow: dict[str, Any]) -> dict[str, Any]:
    return workflow | {"progress": Shown(workflow["progress"], _progress(workflow))}


class WorkflowSubmit(ApiCommand, ShowOne):
    """Submit a graph of jobs: our YAML form, WfFormat or Pegasus DAX. Flags give the defaults."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="YAML; or .json, .xml or .dax, gzipped or not"
        )
        parser.add_argument(
            "--map", type=Path, metavar="YAML", help="the flavor and image of each kind of task"
        )
        parser.add_argument("--name", help="in place of the file's")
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
        workflow = noted(client.call("POST", "workflows", json=body, log=False), "workflow")
        if parsed_args.wait:
            progress(f"Workflow {workflow['id']}")
            workflow = wait_for(client, "workflow", workflow, _progress)
        return tuple(workflow), tuple(_shown(workflow).values())


class WorkflowList(ApiCommand, Lister):
    """List your project's workflows, oldest first."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--all-projects", action="store_true", help="for admins")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        pages = self.connect(parsed_args).pages("workflows", all_projects=parsed_args.all_projects)
        rows = [_shown(workflow) for page in pages for workflow in page["workflows"]]
        return table(COLUMNS + ("project_id",) * parsed_args.all_projects, rows, parsed_args.formatter)


class WorkflowShow(ApiCommand, ShowOne):
    """Show a workflow's progress, task by task."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("workflow", metavar="ID")
        parser.add_argument(
            "--wait", action="store_true", help="until it has ended, and fail unless it succeeded"
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        workflow = noted(client.call("GET", f"workflows/{quoted(parsed_args.workflow)}"), "workflow")
        workflow = wait_for(client, "workflow", workflow, _progress) if parsed_args.wait else workflow
        jobs = [job for page in client.pages("jobs", workflow=workflow["id"]) for job in page["jobs"]]
        shown = _shown(workflow) | {"jobs": Shown(jobs, "\n".join(map(_task_line, jobs)))}
        return tuple(shown), tuple(shown.values())


def _task_line(job: Mapping[str, Any]) -> str:
    where, why = f" in {job['zone']}" * bool(job["zone"]), f" ({job['reason']})" * bool(job["reason"])
    return f"{job['name']}: {job['state']}{where}{why}"


class WorkflowCancel(ApiCommand, ShowOne):
    """Cancel every task that has not ended, and delete their servers."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("workflow", metavar="ID")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).call("POST", f"workflows/{quoted(parsed_args.workflow)}/cancel")
        workflow = _shown(noted(answer, "workflow"))
        return tuple(workflow), tuple(workflow.values())
