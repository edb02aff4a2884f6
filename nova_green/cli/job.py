"""`nova-green job ...`, and the arguments that workflows share with it."""

import argparse
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli import names, projects
from nova_green.cli.base import table
from nova_green.client import ApiError, Client, Unavailable
from nova_green.console import progress
from nova_green.core.jobs.records import ENDED, JobState
from nova_green.errors import GreenError, InputError
from nova_green.workflows import values

COLUMNS = ("id", "name", "state", "flavor", "zone", "deadline", "server_id", "reason")
LONG_COLUMNS = ("workflow", "submitted", "expected_start", "started", "ended", "exit_status")
POLL_S = 2.0
MAX_MISSED_POLLS = 30


def add_job_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add("--flavor", required=required, help="Create the server with this flavor. Give its name or id.")
    add("--image", required=required, help="Boot the server from this image. Give its name or id.")
    add(
        "--start-within",
        required=required,
        metavar="TIME",
        help="Let the work wait for green energy for at most this long, such as 90m or 12h. With "
        "0, it starts as soon as there is free capacity.",
    )
    add(
        "--duration",
        metavar="TIME",
        help="Give your estimate of a job's run time, such as 2h. A job that runs longer is not stopped.",
    )
    add(
        "--site",
        "--availability-zone",
        dest="sites",
        action="append",
        metavar="SITE",
        help="Allow this site or availability zone to run the work. You can repeat the flag. By "
        "default, any may run it.",
    )
    add(
        "--on-end",
        choices=("delete", "shelve"),
        help="Choose what happens to the server when it has stopped. The default is to delete it.",
    )
    add(
        "--retries",
        type=int,
        metavar="N",
        help="Run a failed job again, up to N more times. The default is 0.",
    )
    add(
        "--require-status",
        action="store_true",
        default=None,
        help="Count a run as failed unless its server reports exit status 0.",
    )
    add(
        "--wait",
        action="store_true",
        help="Wait until the work has ended. The command fails unless it succeeded.",
    )
    add = parser.add_argument_group("flags of `openstack server create`").add_argument
    add(
        "--network",
        dest="networks",
        action="append",
        metavar="NETWORK",
        help="Attach the server to this network. You can repeat the flag. By default, Nova "
        "chooses a network.",
    )
    add(
        "--port",
        dest="ports",
        action="append",
        metavar="PORT",
        help="Attach this port to the server. You can repeat the flag.",
    )
    add(
        "--nic",
        action="append",
        default=[],
        metavar="NIC",
        help="Set the server's network in the form auto, none, net-id=ID or port-id=ID. You can "
        "repeat the last two forms.",
    )
    add(
        "--no-network",
        dest="nic",
        action="append_const",
        const="none",
        help="Give the server no network. This is the same as `--nic none`.",
    )
    add(
        "--auto-network",
        dest="nic",
        action="append_const",
        const="auto",
        help="Let Nova choose a network. This is the same as `--nic auto`.",
    )
    add(
        "--security-group",
        dest="security_groups",
        action="append",
        metavar="GROUP",
        help="Put the server in this security group. You can repeat the flag.",
    )
    add("--key-name", metavar="NAME", help="Install this key pair of yours on the server.")
    add(
        "--user-data",
        type=Path,
        metavar="FILE",
        help="Pass this file to the server as user data. It should do the work, and then power "
        "the server off.",
    )
    add(
        "--use-config-drive",
        dest="config_drive",
        action="store_true",
        default=None,
        help="Pass the user data and metadata on a config drive.",
    )
    add(
        "--boot-from-volume",
        dest="boot_from_volume_gb",
        type=int,
        metavar="GB",
        help="Boot from a new volume of this many gigabytes. The volume is deleted with the server.",
    )
    add(
        "--property",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Set this metadata on the server. You can repeat the flag.",
    )
    add(
        "--hint",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Pass this hint to Nova's scheduler. You can repeat the flag.",
    )
    add("--server-group", metavar="GROUP", help="Put the server in this server group. Give its name or id.")
    add(
        "--tag",
        dest="tags",
        action="append",
        metavar="TAG",
        help="Add this tag to the server. You can repeat the flag.",
    )


def read_flag(flag: str, read: Callable[[Any], Any], value: Any) -> Any:
    """Convert the value of a flag if it was given, and name the flag in any error."""
    try:
        return None if value is None else read(value)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def job_fields(args: argparse.Namespace) -> dict[str, Any]:
    """The fields that were given as flags, in the form that the API takes."""
    plain = ["flavor", "image", "sites", "on_end", "retries", "require_status", "networks", "ports"]
    plain += ["security_groups", "key_name", "config_drive", "boot_from_volume_gb", "tags"]
    fields = {key: getattr(args, key) for key in plain}
    fields["duration_s"] = read_flag("--duration", values.duration_s, args.duration)
    fields["user_data"] = read_flag("--user-data", values.user_data, args.user_data)
    fields["properties"] = dict(_pairs("--property", args.property)) or None
    hints: dict[str, list[str]] = {"group": [args.server_group]} if args.server_group else {}
    for key, value in _pairs("--hint", args.hint):
        hints.setdefault(key, []).append(value)
    fields["hints"] = {key: texts if len(texts) > 1 else texts[0] for key, texts in hints.items()} or None
    for nic in args.nic:
        kind, _, value = nic.partition("=")
        if kind in ("net-id", "port-id") and value and "," not in value:
            key = "networks" if kind == "net-id" else "ports"
            fields[key] = [*(fields[key] or ()), value]
        elif nic in ("auto", "none") and len(args.nic) == 1 and not (args.networks or args.ports):
            fields["networks"] = nic
        else:
            raise InputError(
                "--nic takes net-id=ID, port-id=ID, auto or none. "
                "The last two cannot be combined with another network"
            )
    return {key: value for key, value in fields.items() if value is not None}


def _pairs(flag: str, texts: list[str]) -> list[tuple[str, str]]:
    if not all("=" in text for text in texts):
        raise InputError(f"{flag} takes KEY=VALUE")
    return [(key, value) for key, _, value in (text.partition("=") for text in texts)]


def noted(answer: Mapping[str, Any], key: str) -> Any:
    """Return `answer[key]`, and warn the user if no job can start at present."""
    if not answer["dispatching"]:
        progress(
            "No job can start or end at present, because the cloud is in maintenance "
            "or its controller is not running."
        )
    return answer[key]


def wait_for(client: Client, kind: str, shown: dict[str, Any], line: Callable[[Any], str]) -> dict[str, Any]:
    """Poll a job or a workflow until it has ended. Raises GreenError unless it succeeded."""
    last_line, missed = "", 0
    show = client.job if kind == "job" else client.workflow
    while True:
        if line(shown) != last_line:
            last_line = line(shown)
            progress(last_line)
        if shown["state"] == JobState.SUCCEEDED:
            return shown
        if shown["state"] in ENDED:
            raise GreenError(f"{kind} {shown['id']} did not succeed: {last_line}")
        time.sleep(POLL_S)
        try:
            shown, missed = show(shown["id"])[kind], 0
        except Unavailable:
            missed += 1
            if missed > MAX_MISSED_POLLS:
                raise


def _line(job: Mapping[str, Any]) -> str:
    return f"{job['state']}: {job['reason']}".removesuffix(": ")


class JobSubmit(ApiCommand, ShowOne):
    """Submit a job, whose server is created when there is green energy, or else by a deadline."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "name",
            nargs="?",
            default="job",
            help="Give the job and its server this name. The default is `job`.",
        )
        add_job_arguments(parser, required=True)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        within_s = read_flag("--start-within", values.duration_s, parsed_args.start_within)
        body = job_fields(parsed_args) | {"name": parsed_args.name, "start_within_s": within_s}
        client = self.connect(parsed_args)
        job = noted(client.submit_job(body), "job")
        if parsed_args.wait:
            progress(f"Job {job['id']}")
            job = wait_for(client, "job", job, _line)
        return tuple(job), tuple(job.values())


class JobList(ApiCommand, Lister):
    """List your project's jobs, oldest first."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--state", type=str.lower, choices=[*map(str, JobState)], help="List only the jobs in this state."
        )
        parser.add_argument(
            "--workflow",
            metavar="WORKFLOW",
            help="List only the tasks of this workflow. Give its name or id.",
        )
        projects.add_list_flags(parser, "job")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        project = projects.chosen_project(client, parsed_args)
        workflow = names.workflow_id(client, parsed_args.workflow, project) if parsed_args.workflow else None
        answer = projects.read_list(
            client,
            "job",
            project,
            parsed_args.all_projects,
            client.jobs,
            state=parsed_args.state,
            workflow=workflow,
        )
        columns = projects.list_columns(parsed_args, COLUMNS, LONG_COLUMNS)
        return table(columns, noted(answer, "jobs"), parsed_args.formatter)


class JobShow(ApiCommand, ShowOne):
    """Show a job, its server, and why it waits or how it ended."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("job", metavar="JOB", help="Give the name or id of the job.")
        projects.add_lookup_flags(parser, "job")
        parser.add_argument(
            "--wait",
            action="store_true",
            help="Wait until the job has ended. The command fails unless it succeeded.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        job_id = names.job_id(client, parsed_args.job, projects.chosen_project(client, parsed_args))
        job = noted(client.job(job_id), "job")
        job = wait_for(client, "job", job, _line) if parsed_args.wait else job
        return tuple(job), tuple(job.values())


class JobCancel(ApiCommand, Lister):
    """Cancel jobs. Their servers are deleted, and the tasks that depend on them are skipped."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "jobs", nargs="+", metavar="JOB", help="Give the name or id of each job to cancel."
        )
        projects.add_lookup_flags(parser, "jobs")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        project, jobs = projects.chosen_project(client, parsed_args), []
        # As in `openstack server delete`, one that fails does not save the others.
        for name in parsed_args.jobs:
            try:
                jobs.append(client.cancel_job(names.job_id(client, name, project))["job"])
            except (InputError, ApiError) as error:
                # Any other refusal would come again, and repeated logins can lock an account.
                is_of_this_job = isinstance(error, InputError) or error.status == HTTPStatus.NOT_FOUND
                if len(parsed_args.jobs) == 1 or not is_of_this_job:
                    raise
                progress(f"{name}: {error}")
        if failed := len(parsed_args.jobs) - len(jobs):
            raise GreenError(f"{failed} of {len(parsed_args.jobs)} jobs could not be cancelled")
        return table(COLUMNS, jobs, parsed_args.formatter)
