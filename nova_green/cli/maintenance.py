"""`nova-green maintenance on`, `off` and `show`"""

import argparse
import time
from typing import Any

from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, seconds, warn_unless_acting
from nova_green.client import Client, Unavailable
from nova_green.console import progress
from nova_green.errors import GreenError, InputError

POLL_S = 2.0
DEFAULT_TIMEOUT_S = 1800.0


def _names(state: dict[str, Any]) -> str:
    return ", ".join(f"{host} ({phase})" for host, phase in state["not_awake"].items())


def _result(state: dict[str, Any]) -> tuple[Any, Any]:
    controller = state["controller"]
    fields = {
        "on": state["on"],
        "reason": state["reason"],
        "since": state["since"],
        "not_awake": Shown(state["not_awake"], _names(state)),
        "controller": controller["name"],
        "acting": controller["acting"],
        "mode": controller["mode"],
        "last_cycle": controller["last_cycle"],
        "sleep_suspended": Shown(controller["sleep_suspended"], "\n".join(controller["sleep_suspended"])),
    }
    return tuple(fields), tuple(fields.values())


def _wait(client: Client, state: dict[str, Any], timeout_s: float) -> dict[str, Any]:
    deadline_s, last_names = time.monotonic() + timeout_s, ""
    while state["not_awake"]:
        if time.monotonic() >= deadline_s:
            idle = "" if state["controller"]["acting"] else "; no controller is acting"
            raise GreenError(
                f"maintenance is on, but these hosts are not back after {timeout_s:g} s: "
                f"{_names(state)}{idle}"
            )
        if last_names != _names(state):
            last_names = _names(state)
            progress(f"Waiting for {last_names}")
        time.sleep(POLL_S)
        was_acting = state["controller"]["acting"]
        try:
            state = client.call("GET", "maintenance")
        except Unavailable as error:
            progress(str(error))
            continue
        if not state["on"]:
            raise GreenError("someone has turned maintenance off")
        if was_acting:
            warn_unless_acting(state["controller"])
    return state


class MaintenanceOn(ApiCommand, ShowOne):
    """Wake every host, and suspend all other actions until you run `maintenance off`."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--reason", default="", help="Store this text as the reason in the record of actions."
        )
        parser.add_argument("--wait", action="store_true", help="Wait until every host is back in service.")
        parser.add_argument(
            "--timeout",
            type=seconds,
            metavar="S",
            help="With --wait, fail after this many seconds. Maintenance stays on. The default is "
            f"{DEFAULT_TIMEOUT_S:g}.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        timeout_s = parsed_args.timeout
        if timeout_s is not None and not parsed_args.wait:
            raise InputError("--timeout needs --wait")
        client = self.connect(parsed_args)
        state = client.call("PUT", "maintenance", json={"on": True, "reason": parsed_args.reason})
        warn_unless_acting(state["controller"])
        if parsed_args.wait:
            state = _wait(client, state, DEFAULT_TIMEOUT_S if timeout_s is None else timeout_s)
        return _result(state)


class MaintenanceOff(ApiCommand, ShowOne):
    """End maintenance, so that the controller acts again."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return _result(self.connect(parsed_args).call("PUT", "maintenance", json={"on": False}))


class MaintenanceShow(ApiCommand, ShowOne):
    """Show whether maintenance is on, which hosts are not awake, and whether a controller is acting."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        state = self.connect(parsed_args).call("GET", "maintenance")
        warn_unless_acting(state["controller"])
        return _result(state)
