"""Keeps one request waiting while hosts wake for it. It holds no allocation meanwhile."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Collection
from typing import Any

from nova import exception

from nova_green import rpc
from nova_green.core.sleep.holds import Candidate
from nova_green.rpc import HoldOutcome, HoldStatus
from nova_green.scheduler import groups
from nova_green.scheduler.dry_run import can_serve, dry_run
from nova_green.scheduler.leader import Leader
from nova_green.scheduler.placing import place
from nova_green.scheduler.request import Operation, Request
from nova_green.scheduler.settings import CONF, LOG

POLL_S = 1.0
LOOK_S = 5.0  # between dry runs
# With more holds than this, each asks and looks less often, so that they leave the worker's CPU to others.
FULL_PACE_HOLDS = 4
MAX_SLOWDOWN = 8  # the leader forgets a request after `rpc.HOLD_LEASE_S`
LOOK_SHARE = 0.1  # in a large cloud, dry runs take at most this share of a hold's time
MAX_EMPTY_LOOKS = 3  # in a row. One may be due to a claim that is soon given up
MAX_FAILED_GOES = 10
RPC_TIMEOUT_SHARE = 0.8  # of `long_rpc_timeout`, after which the conductor no longer waits for our answer

# The request's owner reads these, so they name no host.
NO_CONTROLLER = "The hosts that could serve this request are asleep, and cannot be woken now."
TOO_LONG = "No host woke up for this request within {limit_s:.0f} seconds."
STOPPING = "The scheduler stopped while this request waited for a host to wake up. Try again."
NO_LONGER = "The hosts that this request waited for can no longer serve it."
DELETED = "The server was deleted while it waited for a host to wake up."
CANNOT_WAIT = "Hosts are waking up for this request, but it cannot wait for them."
FAULT = "The scheduler failed while this request waited for a host to wake up."


class Refused(Exception):
    """The hold has ended without hosts. The text is for the request's owner."""


def longest_hold_s() -> float:
    return float(min(CONF.green.max_hold_s, RPC_TIMEOUT_SHARE * CONF.long_rpc_timeout))


class Hold:
    def __init__(
        self, request: Request, leader: Leader, stopping: threading.Event, held: Callable[[], int]
    ) -> None:
        """`held` gives the number of requests that this worker holds."""
        self._request, self._leader, self._stopping, self._held = request, leader, stopping, held
        self._id = uuid.uuid4().hex
        self._started_s = self._answered_s = self._next_look_s = time.monotonic()
        self._operation = Operation.BOOT
        self._candidates: list[Candidate] = []
        self._nodes: dict[str, list[str]] = {}  # of every host that was ever a candidate
        self._empty_looks = self._failed_goes = 0
        self._leader_knows = False
        self._outcome = HoldOutcome.REFUSED

    @property
    def needs_sleepers(self) -> bool:
        return bool(self._candidates)

    def look(self) -> Any:
        """Do a dry run. If it shows that hosts in service will do after all, return their Selections."""
        started_s = time.monotonic()
        candidates = self._dry_run()
        if self._awake_will_do(candidates):
            if selections := self._place():
                return selections
            candidates = self._dry_run()
        if self._awake_will_do(candidates):
            # Nova has just refused these hosts, for a reason that a dry run does not show.
            candidates = [candidate for candidate in candidates if candidate.sleeps]
        if can_serve(candidates, self._request):
            self._candidates, self._empty_looks = candidates, 0
        else:
            self._empty_looks += 1
        self._next_look_s = started_s + max(
            LOOK_S * self._slowdown(), (time.monotonic() - started_s) / LOOK_SHARE
        )
        return None

    def wait(self, has_thread: bool) -> Any:
        """Nova's Selections, or `Refused`. Without a thread to spare, it only asks for hosts to be woken."""
        self._operation = self._request.operation()
        can_wait = has_thread and self._operation != Operation.LIVE_MIGRATION
        reason = FAULT
        try:
            selections = self._wait(can_wait)
            self._outcome, reason = HoldOutcome.SERVED, ""
            return selections
        except Refused as refusal:
            reason = str(refusal)
            raise
        finally:
            LOG.info(
                "Hold %s has ended as %s after %.0f s. %s", self._id, self._outcome, self._waited_s(), reason
            )
            if self._leader_knows:
                self._leader.end(self._id, self._outcome, reason)

    def _wait(self, can_wait: bool) -> Any:
        LOG.info(
            "Hold %s: the %s of %s needs hosts that sleep", self._id, self._operation, self._request.servers
        )
        reply = self._leader.ask_first(self._message(can_wait))
        if reply is None:
            raise Refused(NO_CONTROLLER)
        while True:
            if reply is not None and (selections := self._follow(reply)):
                return selections
            if not can_wait:
                raise Refused(_with_retry_time(CANNOT_WAIT, reply or {}))
            self._stopping.wait(POLL_S * self._slowdown())
            self._end_if_due()
            if time.monotonic() >= self._next_look_s and (selections := self.look()):
                return selections
            reply = self._leader.ask(self._message(can_wait))

    def _follow(self, reply: rpc.HoldReply) -> Any:
        status = HoldStatus(reply["status"])
        self._answered_s, self._leader_knows = time.monotonic(), status != HoldStatus.REFUSE
        if status == HoldStatus.REFUSE:
            raise Refused(_with_retry_time(reply.get("reason") or CANNOT_WAIT, reply))
        if status == HoldStatus.WAIT:
            return None
        admitted = {node for host in reply.get("hosts", ()) for node in self._nodes.get(host, ())}
        if selections := self._place(admitted):
            return selections
        self._failed_goes += 1
        # Each failure adds a pause, so that a passing cause, such as a limit on builds at once, can pass.
        self._stopping.wait(min(self._failed_goes * POLL_S, LOOK_S))
        self._end_if_due()
        return self.look()

    def _end_if_due(self) -> None:
        if self._stopping.is_set():
            raise Refused(STOPPING)
        if self._request.is_deleted():
            self._request.release_deleted()
            self._outcome = HoldOutcome.DELETED
            raise Refused(DELETED)
        if self._waited_s() >= longest_hold_s():
            raise Refused(TOO_LONG.format(limit_s=longest_hold_s()))
        if time.monotonic() - self._answered_s >= CONF.green.max_controller_silence_s:
            raise Refused(NO_CONTROLLER)
        if self._empty_looks >= MAX_EMPTY_LOOKS or self._failed_goes >= MAX_FAILED_GOES:
            raise Refused(NO_LONGER)

    def _dry_run(self) -> list[Candidate]:
        offer = dry_run(self._request)
        self._nodes |= offer.nodes
        return offer.candidates

    def _awake_will_do(self, candidates: list[Candidate]) -> bool:
        return can_serve([candidate for candidate in candidates if not candidate.sleeps], self._request)

    def _place(self, admitted: Collection[str] = ()) -> Any:
        try:
            return place(self._request, is_held=True, admitted=admitted)
        except exception.NoValidHost:
            return None

    def _slowdown(self) -> float:
        return min(max(self._held() / FULL_PACE_HOLDS, 1), MAX_SLOWDOWN)

    def _waited_s(self) -> float:
        return time.monotonic() - self._started_s

    def _message(self, can_wait: bool) -> rpc.HoldRequest:
        spec, servers = self._request.spec, self._request.servers
        policy = groups.strict_policy(spec)
        return {
            "id": self._id,
            "project_id": spec.project_id,
            "servers": servers[: rpc.MAX_HOLD_SERVERS],
            "count": len(servers),
            "flavor": spec.flavor.name,
            "operation": self._operation.value,
            "waited_s": self._waited_s(),
            "can_wait": can_wait,
            "group": spec.instance_group.uuid if policy else None,
            "together": policy == groups.AFFINITY,
            "candidates": [list(candidate) for candidate in self._candidates],
        }


def _with_retry_time(reason: str, reply: rpc.HoldReply) -> str:
    retry_after_s = reply.get("retry_after_s")
    if retry_after_s is None:
        return reason
    return f"{reason} Try again in {max(math.ceil(retry_after_s), 1)} seconds."
