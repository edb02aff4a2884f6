"""`nova-green plan show`"""

import argparse
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli.base import table, warn_unless_acting
from nova_green.console import progress

DRAIN_COLUMNS = ("host", "purpose", "moves", "targets", "saving_w", "gain_kwh")
MOVE_COLUMNS = ("server", "source", "target", "cold")
UNMOVABLE_COLUMNS = ("host", "reason")


class PlanShow(ApiCommand, Lister):
    """Show which hosts consolidation would empty, relieve or rebalance, and what that would save."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        rows = parser.add_mutually_exclusive_group()
        rows.add_argument(
            "--moves",
            action="store_true",
            help="Show a row for each server that would move, instead of a row for each host.",
        )
        rows.add_argument(
            "--unmovable",
            action="store_true",
            help="Show the hosts that have a server which cannot be moved, and the reason.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).plan()
        warn_unless_acting(answer["controller"])
        plan = answer["plan"]
        progress(_summary(plan) if plan else "No plan has been made yet.")
        for move in answer.get("failed_moves", ()):
            progress(move["remedy"])
        unmovable = answer.get("unmovable", [])
        if getattr(parsed_args, "unmovable", False):
            return table(UNMOVABLE_COLUMNS, unmovable, parsed_args.formatter)
        if unmovable:
            progress("Some servers cannot be moved. --unmovable and `nova-green blocker list` say why.")
        drains = plan["drains"] if plan else []
        if parsed_args.moves:
            moves = [
                {"cold": False} | move | {"source": drain["host"]}
                for drain in drains
                for move in drain["moves"]
            ]
            return table(MOVE_COLUMNS, moves, parsed_args.formatter)
        rows = [
            drain
            | {
                "purpose": _purpose(drain),
                "moves": len(drain["moves"]),
                "targets": ", ".join(sorted({move["target"] for move in drain["moves"]})),
            }
            for drain in drains
        ]
        return table(DRAIN_COLUMNS, rows, parsed_args.formatter)


def _purpose(drain: dict[str, Any]) -> str:
    if drain["relief"]:
        return "relieve"
    return "rebalance" if drain.get("rebalance") else "empty"


def _summary(plan: dict[str, Any]) -> str:
    if plan["suspended"]:
        return f"Nothing is planned, for these reasons: {'; '.join(plan['suspended'])}."
    shown = sum(len(drain["moves"]) for drain in plan["drains"])
    cut = f" The first {shown} are shown." if shown < plan["moves"] else ""
    return "Plan of {time} (mode {mode}): {moves} moves save {saving_w:.0f} W.".format(**plan) + cut
