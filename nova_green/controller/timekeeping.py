"""The leader keeps time: go on from the last leader's clock, adopt steps, and tell the operator."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from nova_green.controller.cloud.objects import Snapshot
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.state.stored_clock import MAX_SKEW_S
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import HostRecord, Phase
from nova_green.db import clock_steps, settings
from nova_green.db.clock_steps import HOST_TIMES, Step

LOG = logging.getLogger(__name__)


def clock_in(status: dict[str, Any] | None) -> dict[str, Any] | None:
    """What a leader has stored of its clock. 0.1.0 stored only the time."""
    return status.get("clock", {"time_s": status["time_s"]}) if status else None


class Timekeeper:
    def __init__(self, store: LeaderStore, options: Any) -> None:
        """`options` is [green_activation]."""
        self._store, self._clock, self._options = store, store.clock, options
        self._inherited = clock_in(settings.load_setting(store.database, settings.STATUS))
        self._has_resumed = False
        if self._inherited:
            self._clock.checked_until_s = self._inherited["time_s"]
        self._misdated: list[str] = []  # the hosts whose reports are dated in the future
        self._told: dict[str, str] = {}

    def compare(self, snapshot: Snapshot) -> bool:
        """With Nova's clock, and the first time with the last leader's. True if that has set ours."""
        clock, is_first = self._clock, not self._has_resumed
        clock.compare(snapshot.time_s)
        if is_first:
            clock.resume(self._inherited)
            self._has_resumed = True
        latest_s = clock() + max(clock.step_s, 0.0) + MAX_SKEW_S
        self._misdated = [
            host
            for host, report in self._store.reports.items()
            if report.time_s > latest_s and host in snapshot.services and snapshot.services[host].up
        ]
        return is_first and bool(clock.step_s or clock.steps)

    def adopt_step(self, busy: Collection[str]) -> float:
        """The step that was adopted, or 0. It waits until no thread holds a time of the earlier clock."""
        store, clock, options = self._store, self._clock, self._options
        step_s = clock.step_to_adopt_s()
        if not (step_s and self._has_resumed and store.online) or busy or store.urgent or store.has_unsaved:
            return 0.0
        database, now_s = store.database, clock()
        longest_hold_s = max(options.manual_hold_s, options.veto_hold_s, options.retry_s)
        with log_and_continue("The step of the clock"):
            # In one transaction, so that the next leader finds the times and their clock in agreement.
            with database.transaction() as connection:
                settings.fence(connection, store.token, outside_maintenance=False)
                step = Step(now_s + step_s, step_s, clock_steps.last_action(database))
                clock_steps.move_waits(database, step_s, now_s + max(step_s, 0.0) + longest_hold_s)
                if status := settings.read_setting(connection, settings.STATUS):
                    settings.write_setting(connection, settings.STATUS, status | {"clock": clock.saved(step)})
            clock.adopt(step)
            return step_s
        return 0.0

    def mend_records(self, busy: Collection[str]) -> None:
        """Whoever stored it, no phase began in the future, and no wait ends later than it can."""
        now_s = self._clock()
        for host, record in list(self._store.records.items()):
            if host not in busy and (mended := self._mended(record, now_s)) is not record:
                with log_and_continue(host):
                    LOG.warning("%s: its record was dated by a clock that is ahead of this one", host)
                    self._store.save(mended)

    def _mended(self, record: HostRecord, now_s: float) -> HostRecord:
        options, latest_s = self._options, now_s + MAX_SKEW_S
        if (began_s := max(record.since_s, record.advised_asleep_s or 0.0)) > latest_s:
            times = {name: getattr(record, name) for name in HOST_TIMES}
            record = replace(record, **{name: s and s - (began_s - now_s) for name, s in times.items()})
        retry_s = max(options.wake_timeout_s, options.retry_s)
        if record.command_due_s > latest_s + retry_s:
            record = replace(record, command_due_s=0.0)
        # A wait for safety begins again, and an attempt to wake is made at once.
        waits_s = {Phase.DISABLING: options.settle_s, Phase.STOPPING: options.shutdown_timeout_s}
        wait_s = waits_s.get(Phase(record.phase)) if record.due_s else None
        if record.due_s and record.due_s > latest_s + max(retry_s, wait_s or 0.0):
            record = replace(record, due_s=now_s + (wait_s or 0.0))
        return record

    def status(self) -> dict[str, Any]:
        """Its part of the stored status. Each kind of problem is logged when it begins."""
        clock, problems = self._clock, self._clock.problems()
        if self._misdated:
            problems["reports"] = (
                f"the report of {min(self._misdated)} is dated in the future, "
                "so the clock of another controller is ahead"
            )
        for kind in sorted(problems.keys() - self._told.keys()):
            LOG.warning("Check the clocks: %s", problems[kind])
        if self._told and not problems:
            LOG.info("The clocks agree again")
        self._told = problems
        status = {"time_s": clock(), "step_s": clock.step_s, "clock_problems": list(problems.values())}
        return status | {"clock": clock.saved() if self._has_resumed else self._inherited}
