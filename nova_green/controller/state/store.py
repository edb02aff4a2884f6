"""The leader's view of its database, which lets hosts wake, but never sleep, while the database is away."""

import contextlib
import logging
import threading
from collections.abc import Collection

from nova_green.core.records import Action, HostRecord, HostReport, HostView, Move, Phase
from nova_green.db import actions as db_actions
from nova_green.db import curves, host_reports, hosts, moves, settings
from nova_green.db.database import DATABASE_ERRORS, Database

LOG = logging.getLogger(__name__)

TOWARDS_AWAKE = (Phase.WAKING, Phase.ENABLING, Phase.AWAKE)
MAX_UNSAVED_ACTIONS = 100  # for each host


class LeaderStore:
    def __init__(self, database: Database, token: str) -> None:
        self.database, self.token = database, token
        self.online = self.loaded = False
        self.records: dict[str, HostRecord] = {}
        self.reports: dict[str, HostReport] = {}
        self.views: dict[str, HostView] = {}
        self.curves: dict[str, tuple[str, list[float]]] = {}
        self.recent_actions: list[Action] = []
        self.open_moves: list[Move] = []
        self.maintenance = False
        self._unsaved: dict[str, list[Action]] = {}
        self._lock = threading.Lock()

    def refresh(self, busy: Collection[str], actions_since_s: float) -> None:
        """Read everything again. The records of `busy` hosts belong to their running steps."""
        try:
            for host in set(self._unsaved).difference(busy):
                with contextlib.suppress(settings.Conflict):
                    hosts.save_record(
                        self.database, self.records[host], *self._unsaved[host], leader=self.token
                    )
                del self._unsaved[host]
            with self.database.transaction():
                records = hosts.load_records(self.database)
                self.reports = host_reports.REPORTS.load(self.database)
                self.views = host_reports.VIEWS.load(self.database)
                self.curves = curves.fitted_curves(self.database)
                self.open_moves = moves.load_moves(self.database, only_open=True)
                self.recent_actions = db_actions.actions_since(self.database, actions_since_s)
                self.maintenance = bool(
                    (settings.load_setting(self.database, settings.MAINTENANCE) or {}).get("on")
                )
        except DATABASE_ERRORS as error:
            if self.online:
                LOG.error("Nothing sleeps until the database is back: %s", str(error).partition("\n")[0])
            self.online = False
            return
        with self._lock:
            self.records = records | {host: self.records[host] for host in busy if host in self.records}
        self.online = self.loaded = True

    def record(self, host: str) -> HostRecord:
        return self.records.get(host) or HostRecord(host)

    def save(self, record: HostRecord, *actions: Action) -> HostRecord:
        """Call before every change to the cloud. It raises if this controller may not make that change."""
        pending = [*self._unsaved.get(record.host, ()), *actions][-MAX_UNSAVED_ACTIONS:]
        try:
            record = hosts.save_record(self.database, record, *pending, leader=self.token)
            self._unsaved.pop(record.host, None)
        except DATABASE_ERRORS:
            if record.phase not in TOWARDS_AWAKE:
                raise
            self._unsaved[record.host] = pending
        with self._lock:
            self.records[record.host] = record
            self.recent_actions.extend(actions)
        for action in actions:
            advised = " (advice only)" if action.advised else ""
            LOG.info("%s: %s%s: %s", action.host, action.action, advised, action.reason)
        return record

    def fresh_report(self, host: str) -> HostReport | None:
        return host_reports.REPORTS.load(self.database, [host]).get(host)
