"""`nova-green blocker list`"""

import argparse
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli.base import table
from nova_green.console import progress

COLUMNS = ("host", "kwh_per_year", "blockers", "server", "reason")


class BlockerList(ApiCommand, Lister):
    """List the servers that keep hosts awake, why they cannot be moved, and what each host would save."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--host", metavar="NAME", help="Show only the servers of this host.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).blockers()
        hosts = [host for host in answer["hosts"] if parsed_args.host in (None, host["host"])]
        if answer["time"] is None:
            progress("The servers have not been looked at. `nova-green plan show` says why.")
        elif not parsed_args.host:
            progress(_summary(answer))
        for host in hosts:
            if host["other_reasons"]:
                progress(
                    f"Even if empty, {host['host']} would stay awake: {'; '.join(host['other_reasons'])}."
                )
        rows = [host | server | {"blockers": host["count"]} for host in hosts for server in host["servers"]]
        return table(COLUMNS, rows, parsed_args.formatter)


def _summary(answer: dict[str, Any]) -> str:
    count, shown = answer["blocked_hosts"], len(answer["hosts"])
    if not count:
        return "No server keeps a host awake by being unmovable."
    cut = f" The first {shown} are shown." if shown < count else ""
    return (
        f"Hosts that unmovable servers keep awake: {count}.{cut} A host saves its kwh_per_year only if "
        "all its servers can leave, and other hosts have room for them."
    )
