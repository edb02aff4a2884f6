"""What the commands with `--wait` share: their flags, and asking the API until the controller is done."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

from nova_green.cli.base import seconds, warn_unless_acting
from nova_green.client import Unavailable
from nova_green.console import progress
from nova_green.errors import InputError

DEFAULT_TIMEOUT_S = 1800.0
# Nothing happens without a controller, but one may be starting or taking over.
NO_CONTROLLER_S = 60.0
NO_CONTROLLER = "no controller is acting"


def add_wait_flags(parser: argparse.ArgumentParser, until: str, afterwards: str) -> None:
    parser.add_argument("--wait", action="store_true", help=f"Wait until {until}.")
    parser.add_argument(
        "--timeout",
        type=seconds,
        metavar="S",
        help=f"With --wait, fail after this many seconds. {afterwards} The default is {DEFAULT_TIMEOUT_S:g}.",
    )


def timeout_of(parsed_args: argparse.Namespace, default_s: float = DEFAULT_TIMEOUT_S) -> float:
    if parsed_args.timeout is not None and not parsed_args.wait:
        raise InputError("--timeout needs --wait")
    return default_s if parsed_args.timeout is None else float(parsed_args.timeout)


class Polling:
    """Yields `first`, and then new answers until the time is up or no controller has acted for a while."""

    def __init__(
        self, fetch: Callable[[], dict[str, Any]], first: dict[str, Any], timeout_s: float, poll_s: float
    ) -> None:
        self._fetch, self._timeout_s, self._poll_s = fetch, timeout_s, poll_s
        self._first = self.latest = first
        self.waited_s = 0.0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        started_s = time.monotonic()
        acted_s = 0.0
        yield self.latest
        while True:
            self.waited_s = min(round(time.monotonic() - started_s, 1), self._timeout_s)
            if was_acting := self.latest["controller"]["acting"]:
                acted_s = self.waited_s
            elif self.waited_s - acted_s >= NO_CONTROLLER_S:
                return
            if self.waited_s >= self._timeout_s:
                return
            time.sleep(self._poll_s)
            try:
                self.latest = self._fetch()
            except Unavailable as error:
                progress(str(error))
                continue
            if was_acting:
                warn_unless_acting(self.latest["controller"])
            yield self.latest

    @property
    def has_new_cycle(self) -> bool:
        """Before that, an answer may show a problem that the operator has just solved."""
        return bool(self.latest["controller"]["last_cycle"] != self._first["controller"]["last_cycle"])

    @property
    def controller_note(self) -> str:
        return "" if self.latest["controller"]["acting"] else f"; {NO_CONTROLLER}"
