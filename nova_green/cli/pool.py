"""`nova-green pool ...`"""

import argparse
import json
import re
from collections.abc import Mapping
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli import names, projects
from nova_green.cli.base import Shown, table
from nova_green.cli.job import read_flag
from nova_green.client import Client
from nova_green.console import progress
from nova_green.core.pools.methods import METHODS
from nova_green.errors import InputError
from nova_green.workflows.values import duration_s

COLUMNS = ("id", "name", "members", "minimum", "maximum", "serving", "target", "mode", "reason")
LONG_COLUMNS = ("method", "demand_per_s", "response_ms", "created")
RESPONSE_KEYS = ("target_ms", "width_ms", "best", "worst")
PLAIN_KEYS = ("name", "minimum", "method", "service_rate_per_s", "max_demand_per_s", "switch_cost")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--min",
        dest="minimum",
        type=int,
        metavar="N",
        help="Always keep at least N members running. The default is 1.",
    )
    add("--max", dest="maximum", metavar="N", help="Let at most N members run. The default is `all`.")
    add(
        "--startup",
        metavar="TIME",
        help="Give the time that a member needs from ACTIVE until it serves requests. The default is 60s.",
    )
    add(
        "--expiry",
        metavar="TIME",
        help="Keep the pool at its present size when its metrics are older than this. The default is 3m.",
    )
    admins = parser.add_argument_group("flags for admins")
    kind = admins.add_mutually_exclusive_group().add_argument
    kind(
        "--table",
        metavar="VALUES",
        help="Give the pool's utility with 0, 1, 2 and more servers, as in --table=-20,8,34.",
    )
    kind(
        "--target-ms",
        type=float,
        metavar="MS",
        help="Make the utility depend on the response time. At this many milliseconds, it is "
        "halfway between --best and --worst.",
    )
    kind(
        "--no-utility",
        action="store_true",
        help="Remove the utility. The controller then unshelves the members that it shelved, and "
        "no longer changes the pool's size.",
    )
    add = admins.add_argument
    add(
        "--width-ms",
        type=float,
        metavar="MS",
        help="Set how gently the utility falls around --target-ms, in milliseconds. The default "
        "is an eighth of --target-ms.",
    )
    add(
        "--best", type=float, metavar="U", help="Give the utility of very fast responses. The default is 100."
    )
    add(
        "--worst",
        type=float,
        metavar="U",
        help="Give the utility of very slow responses. The default is -100.",
    )
    add(
        "--method",
        type=str.lower,
        choices=METHODS,
        help="Choose how the value of each pool size is estimated. The default is hybrid.",
    )
    add(
        "--service-rate",
        dest="service_rate_per_s",
        type=float,
        metavar="PER_S",
        help="Give your estimate of the requests that one server can handle in a second.",
    )
    add(
        "--max-demand",
        dest="max_demand_per_s",
        type=float,
        metavar="PER_S",
        help="Learn values for demands up to this many requests a second. The default is what "
        "all members together can handle.",
    )
    add(
        "--switch-cost",
        type=float,
        metavar="U",
        help="Give the utility that is lost for each server that starts or stops. The default is 0.",
    )
    for name, metric in (("demand", "demand"), ("response", "response time")):
        add(
            f"--{name}-source",
            metavar="JSON",
            help=f"Let the controller read the {metric} from this source, which is a JSON object with "
            "the keys of a signal driver. With `none`, the project reports it instead.",
        )


def _table(text: str) -> list[float]:
    # Where semicolons or spaces separate the values, a comma within one is its decimal mark.
    entries = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", text.strip()) else ",", text.strip(" []()"))
    try:
        return [float(entry.replace(",", ".").replace("\u2212", "-")) for entry in entries]
    except ValueError:
        raise ValueError("give numbers, as in -20,8,34") from None


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given as flags, in the form that the API takes."""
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
    # JSON cannot hold infinity or NaN.
    read_flag("a number", lambda given: json.dumps(given, allow_nan=False), fields)
    return fields


def _warn_unless_arbitrating(answer: Mapping[str, Any]) -> None:
    if not answer["arbitrating"]:
        progress(
            "The controller is not running, so pools do not change. The states shown may be out of date."
        )


def _shown(answer: Mapping[str, Any]) -> tuple[Any, Any]:
    _warn_unless_arbitrating(answer)
    pool = dict(answer["pool"])
    lines = (" ".join(member.values()).strip() for member in pool["members"])
    pool["members"] = Shown(pool["members"], "\n".join(lines))
    return tuple(pool), tuple(pool.values())


class _OnePool(ApiCommand):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("pool", help="Give the name or id of the pool.")
        projects.add_lookup_flags(parser, "pool")
        return parser

    def find(self, args: argparse.Namespace) -> tuple[Client, str]:
        client = self.connect(args)
        return client, names.pool_id(client, args.pool, projects.chosen_project(client, args))


class PoolCreate(ApiCommand, ShowOne):
    """Create a pool, which is a set of servers of which one application can use any number."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add("name", help="Give the new pool this name.")
        add(
            "--server",
            dest="members",
            action="append",
            default=[],
            metavar="SERVER",
            help="Make this server a member of the pool. You can repeat the flag.",
        )
        projects.add_project_flags(parser, "Create the pool in this project instead of yours.")
        _add_settings(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = _settings(parsed_args) | {"members": parsed_args.members}
        client = self.connect(parsed_args)
        if project := projects.chosen_project(client, parsed_args):
            body["project_id"] = project
        return _shown(client.create_pool(body))


class PoolSet(_OnePool, ShowOne):
    """Change a pool. A server that leaves the pool is unshelved, if the controller had shelved it."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--name", help="Rename the pool.")
        for verb, sentence in (
            ("add", "Add this server to the pool."),
            ("remove", "Remove this server from the pool."),
        ):
            parser.add_argument(
                f"--{verb}-server",
                action="append",
                default=[],
                metavar="SERVER",
                help=f"{sentence} You can repeat the flag.",
            )
        _add_settings(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        members = {"add_members": parsed_args.add_server, "remove_members": parsed_args.remove_server}
        fields = _settings(parsed_args) | members
        client, pool = self.find(parsed_args)
        return _shown(client.update_pool(pool, fields))


class PoolList(ApiCommand, Lister):
    """List your project's pools."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        projects.add_list_flags(parser, "pool")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        project = projects.chosen_project(client, parsed_args)
        answer = projects.read_list(client, "pool", project, parsed_args.all_projects, client.pools)
        _warn_unless_arbitrating(answer)
        rows = (pool | {"members": len(pool["members"])} for pool in answer["pools"])
        return table(projects.list_columns(parsed_args, COLUMNS, LONG_COLUMNS), rows, parsed_args.formatter)


class PoolShow(_OnePool, ShowOne):
    """Show a pool, its members, and the estimated value of each possible size."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client, pool = self.find(parsed_args)
        return _shown(client.pool(pool))


class PoolDelete(_OnePool, ShowOne):
    """Delete a pool. Its servers are kept, and those that the controller shelved are unshelved."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client, pool = self.find(parsed_args)
        answer = client.delete_pool(pool)
        return tuple(answer), tuple(answer.values())


class PoolReport(_OnePool, ShowOne):
    """Report a pool's present demand and response time."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--demand",
            type=float,
            metavar="PER_S",
            help="Report this many requests a second, for the whole pool.",
        )
        parser.add_argument(
            "--response-ms", type=float, metavar="MS", help="Report this mean response time, in milliseconds."
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client, pool = self.find(parsed_args)
        answer = client.report_pool(
            pool, demand_per_s=parsed_args.demand, response_ms=parsed_args.response_ms
        )
        metrics = answer["metrics"]
        return tuple(metrics), tuple(metrics.values())
