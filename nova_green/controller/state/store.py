"""The leader's view of its database, which lets hosts wake, but never sleep, while the database is away."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent import futures

import sqlalchemy as sa
from oslo_db.exception import DBConnectionError

from nova_green.controller.state.stored_clock import MAX_SKEW_S, StoredClock
from nova_green.core.arrays import Floats
from nova_green.core.records import Action, HostRecord, HostReport, HostView, Move, Phase
from nova_green.db import actions as db_actions
from nova_green.db import clock_steps, curves, host_reports, hosts, moves, settings
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.errors import first_line

LOG = logging.getLogger(__name__)

TOWARDS_AWAKE = (Phase.WAKING, Phase.ENABLING, Phase.AWAKE)
MAX_UNSAVED_ACTIONS = 100  # for each host
MAX_NOTES = 2000


class LeaderStore:
    def __init__(self, database: Database, token: str, patience_s: float | None = None) -> None:
        """`patience_s` is how long an urgent wake waits for a write, before it goes on without it."""
        self.database, self.token, self._patience_s = database, token, patience_s
        self.online = self.loaded = False
        self.clock, self._has_own_clock = StoredClock(time.time), False
        self.records: dict[str, HostRecord] = {}
        self.reports: dict[str, HostReport] = {}
        self.views: dict[str, HostView] = {}
        self.curves: dict[str, tuple[str, list[float]]] = {}
        self.recent_actions: list[Action] = []
        self.open_moves: list[Move] = []
        self.maintenance = False
        self.forgotten_bursts: list[tuple[str, int]] = []
        # What the urgent path tells the cycle. None of it is stored.
        self.urgent: frozenset[str] = frozenset()  # the hosts that it is waking
        self.urgent_this_cycle: frozenset[str] = frozenset()  # and those that it has woken since `refresh`
        self.reserved: frozenset[str] = frozenset()  # the hosts that held requests wait for
        self.held_requests = 0
        # The hosts and resources of the job task's last run, and what its jobs use of each.
        self.used_by_jobs: tuple[object, Floats | float] = None, 0.0
        # When a hold of each server ended in NoValidHost. That is on record, so its notification is not news.
        self.ended_holds: deque[tuple[str, float]] = deque(maxlen=MAX_NOTES)
        self._unsaved: dict[str, list[Action]] = {}
        self._notes: deque[Action] = deque(maxlen=MAX_NOTES)
        self._lock = threading.Lock()

    def steady(self, wall: Callable[[], float]) -> StoredClock:
        """The one clock of all who use this store. It reads the first `wall` that is given."""
        if not self._has_own_clock:
            self.clock, self._has_own_clock = StoredClock(wall), True
        return self.clock

    def inherit(self, earlier: "LeaderStore") -> None:
        """Keep the wakes that an earlier spell of leadership could not save."""
        self._unsaved = dict(earlier._unsaved)
        self.records = {host: earlier.records[host] for host in self._unsaved}
        self._notes.extend(earlier._notes)

    def refresh(self, busy: Collection[str], actions_since_s: float) -> None:
        """Read everything again. The records of `busy` hosts belong to their running steps."""
        with self._lock:
            self.urgent_this_cycle = self.urgent
        try:
            for host in set(self._unsaved).difference(busy, self.urgent_this_cycle):
                self._save_late(host)
            self.save_notes()
            with self.database.transaction():
                records = hosts.load_records(self.database)
                self._load_the_rest(actions_since_s)
        except DATABASE_ERRORS as error:
            self._go_offline(error)
            return
        with self._lock:
            in_use = self.records.keys() & {*busy, *self.urgent_this_cycle}
            self.records = records | {host: self.records[host] for host in in_use}
        self.online = self.loaded = True

    def _go_offline(self, error: Exception) -> None:
        if self.online:
            LOG.error("Nothing sleeps until the database is back: %s", first_line(error))
        self.online = False

    def _load_the_rest(self, actions_since_s: float) -> None:
        database = self.database
        self.reports = host_reports.REPORTS.load(database)
        self.views = host_reports.VIEWS.load(database)
        self.curves = curves.fitted_curves(database)
        self.open_moves = moves.load_moves(database, only_open=True)
        self.load_recent_actions(actions_since_s)
        self.maintenance = bool((settings.load_setting(database, settings.MAINTENANCE) or {}).get("on"))
        forgotten = settings.load_setting(database, settings.FORGOTTEN_BURSTS) or []
        self.forgotten_bursts = [(group, hour) for group, hour in forgotten]

    def load_recent_actions(self, since_s: float) -> None:
        """They count towards the budgets and the breaker, which a step of the clock must not reset."""
        if steps := [step for step in self.clock.steps if step.time_s >= since_s]:
            recent = clock_steps.actions_since(self.database, since_s, steps)
        else:
            recent = db_actions.actions_since(self.database, since_s)
        # One that a wrong clock dated would otherwise count until that date.
        latest_s = self.clock() + MAX_SKEW_S
        self.recent_actions = [action for action in recent if action.time_s <= latest_s]

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._notes)

    def _save_late(self, host: str) -> None:
        try:
            hosts.save_record(self.database, self.records[host], *self._unsaved[host], leader=self.token)
        except settings.Conflict:
            self._notes.extend(self._unsaved[host])
        del self._unsaved[host]

    def record(self, host: str) -> HostRecord:
        return self.records.get(host) or HostRecord(host)

    def save(self, record: HostRecord, *actions: Action) -> HostRecord:
        """Call before every change to the cloud. It raises if this controller may not make that change."""
        pending = [*self._unsaved.get(record.host, ()), *actions][-MAX_UNSAVED_ACTIONS:]
        try:
            record = self._write(record, pending)
            self._unsaved.pop(record.host, None)
        except DATABASE_ERRORS:
            # A host that is shutting down must be seen to be off before it can be woken.
            on_the_way_to_a_wake = record.phase == Phase.ASLEEP and record.host in self.urgent
            if record.phase not in TOWARDS_AWAKE and not on_the_way_to_a_wake:
                raise
            self._unsaved[record.host] = pending
        except settings.Conflict:
            if record.host in self.urgent:
                self._reload(record.host)  # `refresh` would leave it alone until the wake is over
            raise
        with self._lock:
            self.records[record.host] = record
            self.recent_actions.extend(actions)
        _log(actions)
        return record

    def _write(self, record: HostRecord, actions: Sequence[Action]) -> HostRecord:
        if self.loaded and not self.online and record.phase in TOWARDS_AWAKE:
            # Each try could take as long as the database's timeout. `refresh` finds out when it is back.
            raise sa.exc.TimeoutError("the database did not answer the last time")
        if self._patience_s is None or record.host not in self.urgent:
            try:
                return hosts.save_record(self.database, record, *actions, leader=self.token)
            except DBConnectionError as error:
                self._go_offline(error)
                raise
        saved: futures.Future[HostRecord] = futures.Future()

        def write() -> None:
            try:
                saved.set_result(hosts.save_record(self.database, record, *actions, leader=self.token))
            except Exception as error:
                saved.set_exception(error)

        threading.Thread(target=write, name=f"the record of {record.host}", daemon=True).start()
        if not futures.wait([saved], self._patience_s).done:
            raise sa.exc.TimeoutError(f"the database has not answered in {self._patience_s:g} s")
        return saved.result()

    def _reload(self, host: str) -> None:
        stored = hosts.load_records(self.database, [host]).get(host, HostRecord(host))
        self._notes.extend(self._unsaved.pop(host, ()))
        with self._lock:
            self.records[host] = stored

    def begin_urgent_wake(self, host: str) -> None:
        with self._lock:
            self.urgent |= {host}
            self.urgent_this_cycle |= {host}

    def end_urgent_wake(self, host: str) -> None:
        with self._lock:
            self.urgent -= {host}

    def note(self, *actions: Action) -> None:
        """Record actions that change no host's record, without waiting for the database."""
        self._notes.extend(actions)
        _log(actions)

    @property
    def has_notes(self) -> bool:
        return bool(self._notes)

    def save_notes(self) -> None:
        with self._lock:
            notes = [self._notes.popleft() for _ in range(len(self._notes))]
        try:
            if notes:
                db_actions.add_actions(self.database, *notes)
        except DATABASE_ERRORS:
            self._notes.extendleft(reversed(notes))
            raise

    def fresh_report(self, host: str) -> HostReport | None:
        return host_reports.REPORTS.load(self.database, [host]).get(host)


def _log(actions: Sequence[Action]) -> None:
    for action in actions:
        advised = " (advice only)" if action.advised else ""
        LOG.info("%s: %s%s: %s", action.host or "the cloud", action.action, advised, action.reason)
