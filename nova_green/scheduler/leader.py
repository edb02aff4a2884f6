"""The hold calls to the leading controller."""

import math
import threading
import time
from typing import Any

import nova.rpc
import oslo_messaging

from nova_green import rpc
from nova_green.scheduler.settings import LOG

TIMEOUT_S = 5.0
# For this long after a call got no answer, only one new request at a time may wait for one.
SILENCE_S = 30.0
TURN_S = 0.5  # how long the others wait to see whether that one is answered


class Leader:
    """A call that gets no answer returns None."""

    def __init__(self) -> None:
        self._silent_until_s = -math.inf
        self._turn = threading.Lock()

    def ask_first(self, request: rpc.HoldRequest) -> rpc.HoldReply | None:
        """With no controller, a burst of requests must not keep all of the worker's threads waiting."""
        if self._is_silent() and self._turn.acquire(timeout=TURN_S):
            try:
                if self._is_silent():
                    return self.ask(request)
            finally:
                self._turn.release()
        return None if self._is_silent() else self.ask(request)

    def ask(self, request: rpc.HoldRequest) -> rpc.HoldReply | None:
        try:
            reply: rpc.HoldReply = _client().call({}, "hold_request", request=request)
        except oslo_messaging.MessagingException as error:
            if not self._is_silent():
                LOG.warning("No controller answers, so no host can be woken for a request: %s", error)
            self._silent_until_s = time.monotonic() + SILENCE_S
            return None
        self._silent_until_s = -math.inf
        return reply

    def end(self, hold_id: str, outcome: rpc.HoldOutcome, reason: str) -> None:
        """It never raises, as the request may be placed already. The leader also forgets a hold by itself."""
        try:
            _client().cast({}, "end_hold", id=hold_id, outcome=outcome.value, reason=reason)
        except Exception as error:
            LOG.warning("The controller could not be told that hold %s has ended: %s", hold_id, error)

    def _is_silent(self) -> bool:
        return time.monotonic() < self._silent_until_s


def _client() -> Any:
    return oslo_messaging.get_rpc_client(nova.rpc.TRANSPORT, rpc.leader_target(), timeout=TIMEOUT_S, retry=1)
