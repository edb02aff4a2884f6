"""`nova-green maintenance on`, `off` and `show`"""

import argparse
from typing import Any

from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, warn_unless_acting
from nova_green.cli.waiting import DEFAULT_TIMEOUT_S, NO_CONTROLLER, Polling, add_wait_flags, timeout_of
from nova_green.client import Client
from nova_green.console import progress
from nova_green.errors import GreenError

POLL_S = 2.0


def _names(phases: dict[str, str], causes: dict[str, str]) -> str:
    return ", ".join(
        f"{host} ({phase}; {causes[host]})" if host in causes else f"{host} ({phase})"
        for host, phase in phases.items()
    )


def _causes(state: dict[str, Any]) -> dict[str, str]:
    """An older API does not send them."""
    return dict(state.get("cannot_wake", {}))


def _result(state: dict[str, Any]) -> tuple[Any, Any]:
    controller, causes = state["controller"], _causes(state)
    if not controller["acting"]:
        causes = dict.fromkeys(state["not_awake"], NO_CONTROLLER) | causes
    fields = {
        "on": state["on"],
        "reason": state["reason"],
        "since": state["since"],
        "not_awake": Shown(state["not_awake"], _names(state["not_awake"], {})),
        "cannot_wake": Shown(causes, "\n".join(f"{host}: {cause}" for host, cause in causes.items())),
        "controller": controller["name"],
        "acting": controller["acting"],
        "mode": controller["mode"],
        "last_cycle": controller["last_cycle"],
        "sleep_suspended": Shown(controller["sleep_suspended"], "\n".join(controller["sleep_suspended"])),
        "held_requests": controller.get("held_requests", 0),
    }
    return tuple(fields), tuple(fields.values())


def _wait(client: Client, first: dict[str, Any], timeout_s: float) -> dict[str, Any]:
    polling, shown = Polling(client.maintenance, first, timeout_s, POLL_S), ""
    for state in polling:
        if not state["on"]:
            raise GreenError("someone has turned maintenance off")
        if not state["not_awake"]:
            return state
        names = _names(state["not_awake"], _causes(state))
        if state["not_awake"].keys() <= _causes(state).keys() and polling.has_new_cycle:
            raise GreenError(f"maintenance is on, but these hosts cannot be woken: {names}")
        if shown != names:
            shown = names
            progress(f"Waiting for {shown}")
    raise GreenError(
        f"maintenance is on, but these hosts are not back after {polling.waited_s:g} s: "
        f"{shown}{polling.controller_note}"
    )


class MaintenanceOn(ApiCommand, ShowOne):
    """Wake every host, and suspend all other actions until you run `maintenance off`."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--reason", default="", help="Store this text as the reason in the record of actions."
        )
        add_wait_flags(parser, "every host is back in service", "Maintenance stays on.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        timeout_s = timeout_of(parsed_args, DEFAULT_TIMEOUT_S)
        client = self.connect(parsed_args)
        state = client.set_maintenance(True, reason=parsed_args.reason)
        warn_unless_acting(state["controller"])
        if parsed_args.wait:
            state = _wait(client, state, timeout_s)
        return _result(state)


class MaintenanceOff(ApiCommand, ShowOne):
    """End maintenance, so that the controller acts again."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return _result(self.connect(parsed_args).set_maintenance(False))


class MaintenanceShow(ApiCommand, ShowOne):
    """Show whether maintenance is on, which hosts are not awake, and whether a controller is acting."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        state = self.connect(parsed_args).maintenance()
        warn_unless_acting(state["controller"])
        return _result(state)
