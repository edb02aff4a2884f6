"""`nova-green host list`, `host show`, `host clear` and `action list`"""

import argparse
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, action_name, add_long_flag, table, warn_unless_acting
from nova_green.client.routes import host_path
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
LONG_HOST_COLUMNS = ("zone", "phase_since", "saved_kwh", "inlet_c", "hold_until", "quarantine")
ACTION_COLUMNS = ("time", "host", "action", "advised", "saving_w", "reason")


def _brief(action: dict[str, Any]) -> str:
    return f"{action['time']} {action_name(action)}"


def shown_hold(until: str | None) -> Any:
    return Shown(until, "until it is released") if until and until.startswith("9999") else until


class HostList(ApiCommand, Lister):
    """List the hosts, each with its state, power, saving and last action."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_long_flag(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).hosts()
        warn_unless_acting(answer["controller"])
        hosts = answer["hosts"]
        for host in hosts:
            last = host["last_action"]
            text = _brief(last) if last else ""
            host["last_action"] = text if parsed_args.formatter in ("csv", "value") else Shown(last, text)
        columns = HOST_COLUMNS + LONG_HOST_COLUMNS if parsed_args.long else HOST_COLUMNS
        return table(columns, hosts, parsed_args.formatter)


class HostCommand(ApiCommand, ShowOne):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "host", metavar="HOST", help="Give the host's name, as `openstack compute service list` shows it."
        )
        return parser

    def call(self, parsed_args: argparse.Namespace, method: str, suffix: str = "") -> dict[str, Any]:
        """For the subclasses of other packages, since release 0.1.0 had it."""
        return self.connect(parsed_args).call(method, f"{host_path(parsed_args.host)}{suffix}")


class HostShow(HostCommand):
    """Show a host's state, why it is awake, and its sensors, power curve, savings and recent actions."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).host(parsed_args.host)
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
        answer = self.connect(parsed_args).clear_host(parsed_args.host)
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
        if parsed_args.limit < 1:
            raise InputError("--limit must be 1 or more")
        actions = self.connect(parsed_args).actions(host=parsed_args.host, limit=parsed_args.limit)["actions"]
        return table(ACTION_COLUMNS, actions, parsed_args.formatter)
