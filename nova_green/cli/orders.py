"""`nova-green host wake`, `host sleep`, `host hold`, `host release`, `host vouch` and `host unvouch`"""

import argparse
import time
from collections.abc import Callable
from typing import Any

from nova_green.cli import times
from nova_green.cli.base import warn_unless_acting
from nova_green.cli.host import HostCommand, shown_hold
from nova_green.cli.waiting import Polling, add_wait_flags, timeout_of
from nova_green.client import Json
from nova_green.console import progress
from nova_green.core.records import Event, Order, Phase
from nova_green.errors import GreenError

POLL_S = 2.0
FIELDS = ("host", "state", "phase", "order", "order_reason", "asleep_by_order", "hold_until", "hold_reason")

Host = dict[str, Any]


def _result(host: Host) -> tuple[Any, Any]:
    host = host | {"hold_until": shown_hold(host["hold_until"])}
    return FIELDS, tuple(host[field] for field in FIELDS)


def _why_order_ended(host: Host) -> str:
    """The controller has called it off, or a later order has replaced it."""
    # The newest comes first. The reply to the order itself has no such list.
    for action in host.get("actions", ()):
        if action["action"] in (Event.CANCEL, Event.FAILURE):
            return str(action["reason"])
        if action["action"] == Event.ORDER:
            break
    last = host["last_action"]
    return f"its last action is {last['action']} ({last['reason']})"


def _is_awake(host: Host) -> bool:
    return bool(host["phase"] == Phase.AWAKE and host["order"] != Order.WAKE)


def _is_asleep(host: Host) -> bool:
    return bool(host["phase"] == Phase.ASLEEP and host["order"] is None)


def _why_it_will_not_wake(host: Host) -> str:
    if host["cannot_wake"]:
        return str(host["cannot_wake"])
    on_its_way = host["order"] == Order.WAKE or host["phase"] in (Phase.WAKING, Phase.ENABLING)
    return "" if on_its_way else _why_order_ended(host)


def _why_it_will_not_sleep(host: Host) -> str:
    if host["order"] == Order.SLEEP:
        return ""
    on_its_way = host["order"] is None and host["phase"] in (Phase.DISABLING, Phase.STOPPING)
    return "" if on_its_way else _why_order_ended(host)


class OrderCommand(HostCommand):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--reason", default="", help="Store this text as the reason in the record of actions."
        )
        return parser

    def send(self, parsed_args: argparse.Namespace, method: Callable[..., Json], **fields: str) -> Json:
        answer = method(parsed_args.host, reason=parsed_args.reason, **fields)
        warn_unless_acting(answer["controller"])
        return answer

    def order_and_wait(
        self,
        parsed_args: argparse.Namespace,
        order: Order,
        is_done: Callable[[Host], bool],
        why_not: Callable[[Host], str],
    ) -> tuple[Any, Any]:
        timeout_s, name = timeout_of(parsed_args), parsed_args.host
        client = self.connect(parsed_args)
        first = self.send(parsed_args, client.wake_host if order == Order.WAKE else client.sleep_host)
        if not parsed_args.wait:
            return _result(first["host"])
        polling, shown = Polling(lambda: client.host(name), first, timeout_s, POLL_S), ""
        for answer in polling:
            host = answer["host"]
            if is_done(host):
                return _result(host)
            if reason := why_not(host):
                raise GreenError(f"{name} did not {order}: {reason}")
            if shown != host["phase"]:
                shown = host["phase"]
                progress(f"Waiting for {name} ({shown})")
        raise GreenError(
            f"{name} is still {shown} after {polling.waited_s:g} s, and the order stands"
            f"{polling.controller_note}"
        )


class HostWake(OrderCommand):
    """Wake a host. It may sleep again later, unless you also give it a hold."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_wait_flags(parser, "the host is back in service", "The order still stands.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return self.order_and_wait(parsed_args, Order.WAKE, _is_awake, _why_it_will_not_wake)


class HostSleep(OrderCommand):
    """Put an empty host to sleep, even if it provides headroom, and do not wake it to restore headroom."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_wait_flags(parser, "the host is off", "The order still stands.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return self.order_and_wait(parsed_args, Order.SLEEP, _is_asleep, _why_it_will_not_sleep)


class HostHold(OrderCommand):
    """Keep a host awake until a time, or until `host release`. A host that sleeps is woken."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--until",
            metavar="TIME",
            help=f"End the hold at this time, such as {times.EXAMPLES}. Without this flag, the hold lasts "
            "until you release the host.",
        )
        times.add_time_zone_flag(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = {}
        if parsed_args.until is not None:
            body["until"] = times.read_moment(
                "--until", parsed_args.until, parsed_args.time_zone, time.time()
            )
        host = self.send(parsed_args, self.connect(parsed_args).hold_host, **body)["host"]
        if host["cannot_wake"]:
            progress(f"The hold is stored, but {host['host']} cannot be woken: {host['cannot_wake']}.")
        return _result(host)


class HostRelease(OrderCommand):
    """End a host's hold and any order to wake or sleep, so that the controller decides about it again."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return _result(self.send(parsed_args, self.connect(parsed_args).release_host)["host"])


class HostVouch(OrderCommand):
    """Accept a host's BMC although its identity does not match. A wrong BMC shuts down another machine."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "code",
            metavar="CODE",
            help="Give the code that the controller named when it cancelled the host's sleep. It stands for "
            "what the host and the BMC showed, and for the BMC's address.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        host = self.send(parsed_args, self.connect(parsed_args).vouch_host, code=parsed_args.code)["host"]
        return ("host", "vouched"), (host["host"], True)


class HostUnvouch(OrderCommand):
    """Withdraw `host vouch`, so that the host's BMC must match again before the host is shut down."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        host = self.send(parsed_args, self.connect(parsed_args).unvouch_host)["host"]
        return ("host", "vouched"), (host["host"], False)
