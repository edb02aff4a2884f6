"""`nova-green job ...`, and the arguments that workflows share with it."""

import argparse
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import table
from nova_green.client import Client, Unavailable, quoted
from nova_green.console import progress
from nova_green.core.jobs.records import ENDED, JobState
from nova_green.errors import GreenError, InputError
from nova_green.workflows import values

COLUMNS = ("id", "name", "state", "flavor", "zone", "deadline", "server_id", "reason")
POLL_S = 2.0
MAX_MISSED_POLLS = 30


def add_job_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add("--flavor", required=required, help="a name or an id")
    add("--image", required=required, help="a name or an id")
    add(
        "--start-within",
        required=required,
        metavar="TIME",
        help="such as 12h; 0 for as soon as there is room",
    )
    add("--duration", metavar="TIME", help="how long it is expected to run; it is not stopped after that")
    add(
        "--site",
        "--availability-zone",
        dest="sites",
        action="append",
        metavar="SITE",
        help="a site or a zone that may run it; repeat it (default: any)",
    )
    add("--on-end", choices=("delete", "shelve"), help="what becomes of its stopped server (default: delete)")
    add("--retries", type=int, metavar="N", help="further runs, if one fails (default: 0)")
    add(
        "--require-status",
        action="store_true",
        default=None,
        help="fail unless the server reports exit status 0",
    )
    add("--wait", action="store_true", help="return when it has ended, and fail unless it succeeded")
    add = parser.add_argument_group("as for `openstack server create`").add_argument
    add("--network", dest="networks", action="append", metavar="NETWORK", help="repeat it (default: auto)")
    add("--port", dest="ports", action="append", metavar="PORT", help="repeat it")
    add("--nic", action="append", default=[], metavar="NIC", help="auto, none, net-id=ID or port-id=ID")
    add("--no-network", dest="nic", action="append_const", const="none", help="the same as --nic none")
    add("--auto-network", dest="nic", action="append_const", const="auto", help="the same as --nic auto")
    add("--security-group", dest="security_groups", action="append", metavar="GROUP", help="repeat it")
    add("--key-name", metavar="NAME", help="one of your key pairs")
    add("--user-data", type=Path, metavar="FILE", help="what the server runs; it should end by powering off")
    add(
        "--use-config-drive", dest="config_drive", action="store_true", default=None, help="for the user data"
    )
    add(
        "--boot-from-volume",
        dest="boot_from_volume_gb",
        type=int,
        metavar="GB",
        help="deleted with the server",
    )
    add("--property", action="append", default=[], metavar="KEY=VALUE", help="metadata; repeat it")
    add("--hint", action="append", default=[], metavar="KEY=VALUE", help="for the scheduler; repeat it")
    add("--server-group", metavar="GROUP", help="a name or an id")
    add("--tag", dest="tags", action="append", metavar="TAG", help="repeat it")


def read_flag(flag: str, read: Callable[[Any], Any], value: Any) -> Any:
    try:
        return None if value is None else read(value)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def job_fields(args: argparse.Namespace) -> dict[str, Any]:
    """As the API takes them, and only those that were given."""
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
                "--nic takes net-id=ID or port-id=ID, or else auto or none with no other network"
            )
    return {key: value for key, value in fields.items() if value is not None}


def _pairs(flag: str, texts: list[str]) -> list[tuple[str, str]]:
    if not all("=" in text for text in texts):
        raise InputError(f"{flag} takes KEY=VALUE")
    return [(key, value) for key, _, value in (text.partition("=") for text in texts)]


def noted(answer: Mapping[str, Any], key: str) -> Any:
    if not answer["dispatching"]:
        progress(
            "For now no job starts or ends: the cloud is in maintenance, or its controller is not running."
        )
    return answer[key]


def wait_for(client: Client, kind: str, shown: dict[str, Any], line: Callable[[Any], str]) -> dict[str, Any]:
    """Until a job or a workflow has ended. Raises unless it succeeded."""
    said, missed = "", 0
    while True:
        if said != (said := line(shown)):
            progress(said)
        if shown["state"] == JobState.SUCCEEDED:
            return shown
        if shown["state"] in ENDED:
            raise GreenError(f"{kind} {shown['id']} did not succeed: {said}")
        time.sleep(POLL_S)
        try:
            shown, missed = client.call("GET", f"{kind}s/{shown['id']}")[kind], 0
        except Unavailable:
            if (missed := missed + 1) > MAX_MISSED_POLLS:
                raise


def _line(job: Mapping[str, Any]) -> str:
    return f"{job['state']}: {job['reason']}".removesuffix(": ")


class JobSubmit(ApiCommand, ShowOne):
    """Have a server created for you when its energy is greenest, and at the latest by a deadline."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("name", nargs="?", default="job", help="of the job and its server (default: job)")
        add_job_arguments(parser, required=True)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        within_s = read_flag("--start-within", values.duration_s, parsed_args.start_within)
        body = job_fields(parsed_args) | {"name": parsed_args.name, "start_within_s": within_s}
        client = self.connect(parsed_args)
        job = noted(client.call("POST", "jobs", json=body, log=False), "job")
        if parsed_args.wait:
            progress(f"Job {job['id']}")
            job = wait_for(client, "job", job, _line)
        return tuple(job), tuple(job.values())


class JobList(ApiCommand, Lister):
    """List your project's jobs, oldest first."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--state", type=str.lower, choices=[*map(str, JobState)], help="only these")
        parser.add_argument("--workflow", metavar="ID", help="only the tasks of this workflow")
        parser.add_argument("--all-projects", action="store_true", help="for admins")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        query = {key: getattr(parsed_args, key) or None for key in ("state", "workflow", "all_projects")}
        pages = list(self.connect(parsed_args).pages("jobs", **query))
        noted(pages[-1], "jobs")
        columns = COLUMNS + ("project_id",) * parsed_args.all_projects
        return table(columns, (job for page in pages for job in page["jobs"]), parsed_args.formatter)


class JobShow(ApiCommand, ShowOne):
    """Show a job, its server, and why it waits or how it ended."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("job", metavar="ID")
        parser.add_argument(
            "--wait", action="store_true", help="until it has ended, and fail unless it succeeded"
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        job = noted(client.call("GET", f"jobs/{quoted(parsed_args.job)}"), "job")
        job = wait_for(client, "job", job, _line) if parsed_args.wait else job
        return tuple(job), tuple(job.values())


class JobCancel(ApiCommand, Lister):
    """Cancel jobs. Their servers are deleted, and the tasks that come after them are skipped."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("jobs", nargs="+", metavar="ID")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        jobs = [client.call("POST", f"jobs/{quoted(job)}/cancel")["job"] for job in parsed_args.jobs]
        return table(COLUMNS, jobs, parsed_args.formatter)
