"""`nova-green pool ...`"""

import argparse
import json
import re
from collections.abc import Mapping
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, table
from nova_green.cli.job import read_flag
from nova_green.client import quoted
from nova_green.console import progress
from nova_green.core.pools.utility import METHODS
from nova_green.errors import InputError
from nova_green.workflows.values import duration_s

COLUMNS = ("id", "name", "members", "minimum", "maximum", "serving", "target", "mode", "reason")
RESPONSE_KEYS = ("target_ms", "width_ms", "best", "worst")
PLAIN_KEYS = ("name", "minimum", "method", "service_rate_per_s", "max_demand_per_s", "switch_cost")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--min", dest="minimum", type=int, metavar="N", help="members that always run (default: 1)")
    add("--max", dest="maximum", metavar="N", help="members that may run, or `all` (the default)")
    add("--startup", metavar="TIME", help="from ACTIVE until a member serves (default: 60s)")
    add("--expiry", metavar="TIME", help="after which its metrics are stale (default: 3m)")
    admins = parser.add_argument_group("for admins")
    kind = admins.add_mutually_exclusive_group().add_argument
    kind("--table", metavar="VALUES", help="its utility with 0, 1, 2... servers, as in --table=-20,8,34")
    kind("--target-ms", type=float, metavar="MS", help="the response time at which its utility is halfway")
    kind("--no-utility", action="store_true", help="stop sizing it, and unshelve its members")
    add = admins.add_argument
    add("--width-ms", type=float, metavar="MS", help="how gently it falls there (default: an eighth)")
    add("--best", type=float, metavar="U", help="its utility when fast (default: 100)")
    add("--worst", type=float, metavar="U", help="and when slow (default: -100)")
    add("--method", type=str.lower, choices=METHODS, help="how servers are valued (default: hybrid)")
    rate = {"type": float, "metavar": "PER_S"}
    add("--service-rate", dest="service_rate_per_s", help="a guess at what one server can serve", **rate)  # type: ignore[arg-type]
    add("--max-demand", dest="max_demand_per_s", help="to learn up to (default: all it can serve)", **rate)  # type: ignore[arg-type]
    add("--switch-cost", type=float, metavar="U", help="of starting or stopping a server (default: 0)")
    for name in ("demand", "response"):
        add(f"--{name}-source", metavar="JSON", help="a signal driver's keys, or `none` to have it posted")


def _table(text: str) -> list[float]:
    # Where semicolons or spaces part the values, a comma within one is its decimal mark.
    cells = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", text.strip()) else ",", text.strip(" []()"))
    try:
        return [float(cell.replace(",", ".").replace("\u2212", "-")) for cell in cells]
    except ValueError:
        raise ValueError("give numbers, as in -20,8,34") from None


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """As the API takes them, and only those that were given."""
    fields = {key: getattr(args, key) for key in PLAIN_KEYS}
    fields["startup_s"] = read_flag("--startup", duration_s, args.startup)
    fields["expiry_s"] = read_flag("--expiry", duration_s, args.expiry)
    fields = {key: value for key, value in fields.items() if value is not None}
    if args.maximum is not None:
        if not re.fullmatch("all|[0-9]{1,9}", maximum := args.maximum.strip().lower()):
            raise InputError("--max takes a whole number, or `all`")
        fields["maximum"] = None if maximum == "all" else int(maximum)
    if response := {key: getattr(args, key) for key in RESPONSE_KEYS if getattr(args, key) is not None}:
        if args.target_ms is None:
            raise InputError("--width-ms, --best and --worst go with --target-ms")
        fields["utility"] = response
    elif args.table is not None or args.no_utility:
        fields["utility"] = None if args.no_utility else {"table": read_flag("--table", _table, args.table)}
    for name in ("demand", "response"):
        if (text := getattr(args, f"{name}_source")) is not None:
            source = None if text.lower() == "none" else read_flag(f"--{name}-source", json.loads, text)
            fields.setdefault("sources", {})[name] = source
    # JSON has no word for infinity.
    read_flag("a number", lambda given: json.dumps(given, allow_nan=False), fields)
    return fields


def _noted(answer: Mapping[str, Any], key: str) -> Any:
    if not answer["arbitrating"]:
        progress("The controller is not running, so no pool changes and their states may be old.")
    return answer[key]


def _shown(answer: Mapping[str, Any]) -> tuple[Any, Any]:
    pool = dict(_noted(answer, "pool"))
    lines = (" ".join(member.values()).strip() for member in pool["members"])
    pool["members"] = Shown(pool["members"], "\n".join(lines))
    return tuple(pool), tuple(pool.values())


class _OnePool(ApiCommand):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("pool", help="its id, or its name in your project")
        return parser

    def call(self, args: argparse.Namespace, method: str, tail: str = "", **arguments: Any) -> dict[str, Any]:
        return self.connect(args).call(method, f"pools/{quoted(args.pool)}{tail}", **arguments)


class PoolCreate(ApiCommand, ShowOne):
    """Make a pool of servers, of which an application can use any number."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add("name")
        add("--server", dest="members", action="append", default=[], metavar="SERVER", help="repeat it")
        add("--project", metavar="ID", help="for admins: whose it is (default: yours)")
        _add_settings(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = _settings(parsed_args) | {"members": parsed_args.members}
        body |= {"project_id": parsed_args.project} if parsed_args.project else {}
        return _shown(self.connect(parsed_args).call("POST", "pools", json=body))


class PoolSet(_OnePool, ShowOne):
    """Change a pool. A server that leaves it is unshelved, if the pool shelved it."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--name", help="a new one")
        for verb in ("add", "remove"):
            parser.add_argument(
                f"--{verb}-server", action="append", default=[], metavar="SERVER", help="repeat it"
            )
        _add_settings(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        members = {"add_members": parsed_args.add_server, "remove_members": parsed_args.remove_server}
        return _shown(self.call(parsed_args, "PATCH", json=_settings(parsed_args) | members))


class PoolList(ApiCommand, Lister):
    """List your project's pools."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--all-projects", action="store_true", help="for admins")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        pages = list(self.connect(parsed_args).pages("pools", all_projects=parsed_args.all_projects or None))
        _noted(pages[-1], "pools")
        rows = (pool | {"members": len(pool["members"])} for page in pages for pool in page["pools"])
        return table(COLUMNS + ("project_id",) * parsed_args.all_projects, rows, parsed_args.formatter)


class PoolShow(_OnePool, ShowOne):
    """Show a pool, its members, and what each number of them is worth."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return _shown(self.call(parsed_args, "GET"))


class PoolDelete(_OnePool, ShowOne):
    """Delete a pool. Its servers stay, and those that it shelved are unshelved."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.call(parsed_args, "DELETE")
        return tuple(answer), tuple(answer.values())


class PoolReport(_OnePool, ShowOne):
    """Post a pool's present demand and response time."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--demand", type=float, metavar="PER_S", help="requests a second, in all")
        parser.add_argument("--response-ms", type=float, metavar="MS", help="their mean response time")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        given = {"demand_per_s": parsed_args.demand, "response_ms": parsed_args.response_ms}
        body = {key: value for key, value in given.items() if value is not None}
        metrics = self.call(parsed_args, "POST", "/metrics", json=body)["metrics"]
        return tuple(metrics), tuple(metrics.values())
