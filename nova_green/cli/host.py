"""`nova-green host list`, `host show`, `host clear` and `action list`"""

import argparse
import itertools
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, action_name, table, warn_unless_acting
from nova_green.client import quoted
from nova_green.errors import InputError

HOST_COLUMNS = (
    "host",
    "state",
    "managed",
    "power_w",
    "power_scope",
    "saving_w",
    "curve_status",
    "last_action",
)
ACTION_COLUMNS = ("time", "host", "action", "advised", "saving_w", "reason")


def _brief(action: dict[str, Any]) -> str:
    return f"{action['time']} {action_name(action)}"


def host_path(name: str) -> str:
    # Such a name would turn the URL into that of another route.
    if not name.strip(".") or "/" in name:
        raise InputError(f"{name!r} is not a host's name")
    return f"hosts/{quoted(name)}"


def shown_hold(until: str | None) -> Any:
    return Shown(until, "until it is released") if until and until.startswith("9999") else until


class HostList(ApiCommand, Lister):
    """List the hosts, each with its state, power, saving and last action."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        pages = list(self.connect(parsed_args).pages("hosts"))
        warn_unless_acting(pages[-1]["controller"])
        hosts = [host for page in pages for host in page["hosts"]]
        for host in hosts:
            last = host["last_action"]
            text = _brief(last) if last else ""
            host["last_action"] = text if parsed_args.formatter in ("csv", "value") else Shown(last, text)
        return table(HOST_COLUMNS, hosts, parsed_args.formatter)


class HostCommand(ApiCommand, ShowOne):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "host", metavar="HOST", help="Give the host's name, as `openstack compute service list` shows it."
        )
        return parser

    def call(self, parsed_args: argparse.Namespace, method: str, suffix: str = "") -> dict[str, Any]:
        return self.connect(parsed_args).call(method, f"{host_path(parsed_args.host)}{suffix}")


class HostShow(HostCommand):
    """Show a host's state, why it is awake, and its sensors, power curve, savings and recent actions."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.call(parsed_args, "GET")
        warn_unless_acting(answer["controller"])
        host = answer["host"]
        last, actions = host["last_action"], host["actions"]
        host["last_action"] = Shown(last, _brief(last) if last else "")
        host["actions"] = Shown(actions, "\n".join(f"{_brief(one)}: {one['reason']}" for one in actions))
        host["awake_because"] = Shown(host["awake_because"], "\n".join(host["awake_because"]))
        host["hold_until"] = shown_hold(host["hold_until"])
        # An API of release 0.1.0 has neither field.
        if loads := host.get("curve_measured_pct"):
            host["curve_measured_pct"] = Shown(loads, f"{loads[0]} to {loads[1]}")
        if (sources := host.get("curve_rest_from")) is not None:
            host["curve_rest_from"] = Shown(sources, ", ".join(sources) or "nothing: all of it was measured")
        return tuple(host), tuple(host.values())


class HostClear(HostCommand):
    """Remove a host's quarantine, hold and failed moves, or forget a host that Nova no longer has."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.call(parsed_args, "POST", "/clear")
        cleared = Shown(answer["cleared"], ", ".join(answer["cleared"]) or "nothing")
        return ("host", "cleared"), (answer["host"], cleared)


class ActionList(ApiCommand, Lister):
    """List what the controller did or advised, newest first, with the reasons and savings."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--host", metavar="HOST", help="List only the actions of this host.")
        parser.add_argument(
            "--limit", type=int, default=100, metavar="N", help="List at most N actions. The default is 100."
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        pages = self.connect(parsed_args).pages("actions", host=parsed_args.host, limit=parsed_args.limit)
        if parsed_args.limit < 1:
            raise InputError("--limit must be 1 or more")
        actions = itertools.islice((one for page in pages for one in page["actions"]), parsed_args.limit)
        return table(ACTION_COLUMNS, actions, parsed_args.formatter)
