"""`nova-green headroom show`, `burst list` and `burst forget`"""

import argparse
from collections.abc import Iterable, Mapping
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, table, warn_unless_acting
from nova_green.console import progress
from nova_green.errors import InputError

DEMAND_COLUMNS = ("reason", "size", "wanted", "free", "missing")
BURST_COLUMNS = ("id", "hour", "group", "rise")


def _amounts(amounts: Mapping[str, float], formatter: str) -> Any:
    text = ", ".join(f"{resource}={round(amount, 1):.12g}" for resource, amount in amounts.items() if amount)
    return text if formatter in ("csv", "value") else Shown(amounts, text)


def _burst_table(bursts: Iterable[dict[str, Any]], formatter: str) -> tuple[Any, Any]:
    rows = (burst | {"rise": _amounts(burst["rise"], formatter)} for burst in bursts)
    return table(BURST_COLUMNS, rows, formatter)


class HeadroomShow(ApiCommand, Lister):
    """Show the capacity that should be free on awake hosts, why, and how much of it is free."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).headroom()
        warn_unless_acting(answer["controller"])
        headroom = answer["headroom"]
        if headroom:
            lean = "lean" if headroom["lean"] else "not lean"
            progress(f"The headroom of {headroom['time']} is {lean}: {headroom['why'].rstrip('.')}.")
        else:
            progress("No controller has worked out the headroom yet.")
        rows = [
            demand
            | {
                "size": _amounts(demand["size"], parsed_args.formatter),
                "missing": max(demand["wanted"] - demand["free"], 0),
            }
            for demand in (headroom["demands"] if headroom else ())
        ]
        return table(DEMAND_COLUMNS, rows, parsed_args.formatter)


class BurstList(ApiCommand, Lister):
    """List the bursts of new servers from which the headroom is sized."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).bursts()
        warn_unless_acting(answer["controller"])
        return _burst_table(answer["bursts"], parsed_args.formatter)


class BurstForget(ApiCommand, Lister):
    """Forget bursts that will not come again, so that no host stays awake for them."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("ids", nargs="*", metavar="ID", help="Give the ids that `burst list` shows.")
        parser.add_argument("--all", action="store_true", help="Forget every burst that `burst list` shows.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        if bool(parsed_args.ids) == parsed_args.all:
            raise InputError("give either the ids of bursts or --all")
        ids = [one.strip().lower() for one in parsed_args.ids]
        answer = self.connect(parsed_args).forget_bursts(ids, every=parsed_args.all)
        return _burst_table(answer["bursts"], parsed_args.formatter)
