"""The one list of the requests that schedulers hold. It keeps the caps, and wakes each request's hosts.

Nothing here waits for the database or for Nova.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nova_green import rpc
from nova_green.controller.sleep.urgent_wakes import UrgentWakes
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import Event, Phase, request_actions
from nova_green.core.sleep.holds import Candidate, HeldRequest, Part, Shares
from nova_green.core.sleep.planner import hourly_budget
from nova_green.core.units import HOUR_S
from nova_green.rpc import HoldOutcome, HoldReply, HoldStatus

# Hosts are also woken for this many refused requests, so that their owners' next try succeeds.
MAX_REFUSED, MAX_REFUSED_PER_PROJECT = 1024, 256
MIN_RETRY_AFTER_S = 10.0
PLACING_LEASE_S = 120.0  # a scheduler does not ask while it places a request
# A request turns to other hosts when one of its own has been waking for much longer than is usual.
OVERDUE_RATIO, OVERDUE_MARGIN_S = 1.5, 60.0

_EVENTS = {
    HoldOutcome.SERVED: Event.REQUEST_SERVED,
    HoldOutcome.DELETED: Event.REQUEST_DELETED,
    HoldOutcome.REFUSED: Event.REQUEST_REFUSED,
}


class Hold(NamedTuple):
    """A checked `rpc.HoldRequest`."""

    id: str
    project_id: str
    servers: Sequence[str]
    what: str  # such as "the boot of 3 servers of flavor small"
    waited_s: float
    can_wait: bool
    request: HeldRequest


@dataclass
class _Entry:
    hold: Hold
    arrived_s: float
    expires_s: float = 0.0
    held: bool = False  # its scheduler waits. Otherwise it was refused, and its hosts are only woken
    parts: list[Part] = field(default_factory=list)

    @property
    def sleepers(self) -> list[Candidate]:
        return [part.candidate for part in self.parts if part.candidate.sleeps]


class HeldRequests:
    def __init__(
        self,
        store: LeaderStore,
        wakes: UrgentWakes,
        may_wake: Callable[[str], bool],
        wake_time_s: Callable[[], float],
        options: Any,
        clock: Callable[[], float],
    ) -> None:
        """`options` is [green_activation]."""
        self._store, self._wakes, self._may_wake = store, wakes, may_wake
        self._wake_time_s, self._options, self._clock = wake_time_s, options, store.steady(clock)
        self._entries: dict[str, _Entry] = {}
        self._budget_spent_s: list[float] = []
        self._lock = threading.Lock()

    def poll(self, hold: Hold) -> HoldReply:
        with self._lock:
            try:
                return self._poll(hold, self._clock.running_s())
            finally:
                self._publish()

    def end(self, hold_id: str, outcome: HoldOutcome, reason: str) -> None:
        with self._lock:
            if entry := self._entries.pop(hold_id, None):
                self._note_end(entry, outcome, reason)
                self._publish()

    def expire(self) -> None:
        with self._lock:
            now_s = self._clock.running_s()
            for entry in [one for one in self._entries.values() if one.expires_s <= now_s]:
                del self._entries[entry.hold.id]
                if entry.held:
                    self._note_end(entry, HoldOutcome.REFUSED, "its scheduler has stopped asking")
            self._publish()

    def _poll(self, hold: Hold, now_s: float) -> HoldReply:
        entry = self._entries.get(hold.id) or self._add(hold, now_s)
        entry.hold = hold
        limit = "" if entry.held else self._why_not_held(hold)
        usable = hold.request._replace(
            candidates=[one for one in hold.request.candidates if self._is_usable(one)]
        )
        if not Shares().find(usable):
            del self._entries[hold.id]
            return self._refuse(entry, "The hosts that could take it are asleep, and cannot be woken now.")

        newly_held = not entry.held and not limit
        entry.held = not limit
        wake_s = self._wake_time_s()
        entry.parts = self._find_hosts(entry, usable, wake_s)
        if not entry.held and self._has_too_many_refused(hold.project_id):
            del self._entries[hold.id]
            return self._refuse(entry, limit)
        entry.expires_s = now_s + (rpc.HOLD_LEASE_S if entry.held else wake_s + rpc.HOLD_LEASE_S)
        # Before any wake, or a host could be enabled before it is reserved.
        self._publish()
        not_ready = [one for one in entry.sleepers if not self._is_ready(one)]
        if not entry.held and not self._spend_budget(not_ready, now_s):
            del self._entries[hold.id]
            return self._refuse(entry, limit)
        for one in not_ready:
            self._wakes.wake(one.host, f"{hold.what} needs it", one.up)

        hosts = [one.host for one in entry.sleepers]
        if newly_held:
            self._note(entry, Event.REQUEST_HELD, f"waits for {', '.join(hosts[:5]) or 'earlier requests'}")
        if entry.parts and not not_ready and hold.can_wait and not self._could_crowd_out_earlier(entry):
            entry.expires_s = max(entry.expires_s, now_s + PLACING_LEASE_S)
            # A host that has been enabled needs no admission.
            disabled = [host for host in hosts if self._store.record(host).phase == Phase.ENABLING]
            return {"status": HoldStatus.GO, "hosts": disabled}
        left_s = (wake_s - (self._wakes.waking_for_s(one.host) or 0.0) for one in not_ready)
        retry_after_s = round(max([MIN_RETRY_AFTER_S, *left_s]))
        if entry.held:
            # With no parts, earlier requests have all that it could use. Its turn comes when they are placed.
            return {"status": HoldStatus.WAIT, "retry_after_s": retry_after_s}
        reply = self._refuse(entry, limit)
        if entry.parts:
            reply["retry_after_s"] = retry_after_s
        return reply

    def _add(self, hold: Hold, now_s: float) -> _Entry:
        # A move that is tried again takes the place of its earlier try.
        for old in list(self._entries.values()):
            if not old.held and hold.servers and old.hold.servers == hold.servers:
                del self._entries[old.hold.id]
        self._entries[hold.id] = entry = _Entry(hold, now_s - hold.waited_s)
        return entry

    def _why_not_held(self, hold: Hold) -> str:
        held = [one.hold.project_id for one in self._entries.values() if one.held]
        if not hold.can_wait:
            return "It needs a host that is asleep, and it cannot wait for one."
        if len(held) >= self._options.max_held_requests:
            return "It needs a host that is asleep, and too many requests are waiting already."
        if held.count(hold.project_id) >= self._options.max_held_requests_per_project:
            return (
                "It needs a host that is asleep, and too many of this project's requests are waiting already."
            )
        return ""

    def _has_too_many_refused(self, project_id: str) -> bool:
        refused = [one.hold.project_id for one in self._entries.values() if not one.held]
        return len(refused) > MAX_REFUSED or refused.count(project_id) > MAX_REFUSED_PER_PROJECT

    def _spend_budget(self, sleepers: Sequence[Candidate], now_s: float) -> bool:
        """Refused requests wake hosts within the hourly budget, since a member can repeat them at no cost."""
        self._budget_spent_s = [time_s for time_s in self._budget_spent_s if now_s - time_s < HOUR_S]
        new = [one for one in sleepers if self._wakes.waking_for_s(one.host) is None]
        budget = hourly_budget(self._options.max_wakes_per_hour, len(self._store.views))
        if len(self._budget_spent_s) + len(new) > budget:
            return False
        self._budget_spent_s += [now_s] * len(new)
        return True

    def _could_crowd_out_earlier(self, entry: _Entry) -> bool:
        """The scheduler spreads a request over its hosts as it likes, so it may pass its share of one."""
        if len(entry.parts) == 1:
            return False
        hosts = {one.host for one in entry.sleepers}
        return any(
            one.host in hosts for other in self._ahead_of(entry) if other.held for one in other.sleepers
        )

    def _is_usable(self, candidate: Candidate) -> bool:
        if not candidate.sleeps:
            return True
        return self._may_wake(candidate.host) and not self._wakes.has_failed(candidate.host)

    def _is_ready(self, candidate: Candidate) -> bool:
        """Whether it is up, and past its after-wake commands."""
        record = self._store.record(candidate.host)
        if record.phase == Phase.AWAKE:
            # It has been enabled since the scheduler looked, unless we have no record of its sleep at all.
            return self._store.loaded and record.revision > 0 and candidate.host not in self._store.urgent
        return record.phase == Phase.ENABLING

    def _find_hosts(self, entry: _Entry, request: HeldRequest, wake_s: float) -> list[Part]:
        shares = Shares()
        for other in self._ahead_of(entry):
            shares.promise(other.hold.request, other.parts)
        waking, last_resort, stopping = set(), set(), set()
        for host in (one.host for one in request.candidates if one.sleeps):
            waking_for_s, record = self._wakes.waking_for_s(host), self._store.record(host)
            is_overdue = waking_for_s is not None and waking_for_s > OVERDUE_RATIO * wake_s + OVERDUE_MARGIN_S
            if record.phase in (Phase.ENABLING, Phase.DISABLING) and not record.asleep_by_order:
                waking.add(host)  # it is on
            elif is_overdue or record.asleep_by_order:
                last_resort.add(host)
            elif record.phase == Phase.STOPPING:
                stopping.add(host)
            elif waking_for_s is not None:
                waking.add(host)
        return shares.find(
            request, waking, {part.candidate.host for part in entry.parts}, last_resort, stopping
        )

    def _ahead_of(self, entry: _Entry) -> Iterable[_Entry]:
        """Held requests come first, in the order of their arrival, and then the refused ones."""
        order = sorted(self._entries.values(), key=lambda one: (not one.held, one.arrived_s))
        return order[: next(place for place, one in enumerate(order) if one is entry)]

    def _publish(self) -> None:
        held = [one for one in self._entries.values() if one.held]
        self._store.held_requests = len(held)
        self._store.reserved = frozenset(one.host for entry in held for one in entry.sleepers)

    def _refuse(self, entry: _Entry, reason: str) -> HoldReply:
        self._note(entry, Event.REQUEST_REFUSED, f"is refused. {reason}")
        return {"status": HoldStatus.REFUSE, "reason": reason}

    def _note_end(self, entry: _Entry, outcome: HoldOutcome, reason: str) -> None:
        waited = f"was {outcome} after {self._clock.running_s() - entry.arrived_s:.0f} s"
        self._note(entry, _EVENTS[outcome], f"{waited}: {reason}" if reason else waited)

    def _note(self, entry: _Entry, event: Event, text: str) -> None:
        hold = entry.hold
        self._store.note(*request_actions(self._clock(), event, f"{hold.what} {text}", hold.servers))
        if event in (Event.REQUEST_REFUSED, Event.REQUEST_DELETED):
            self._store.ended_holds.extend((server, self._clock()) for server in hold.servers)
