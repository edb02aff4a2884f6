"""Keeps decisions, usage, actions and reports within their bounds. Any controller may do it, at any time."""

import logging
import threading
import time
from typing import Any

from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.units import DAY_S
from nova_green.db import actions, decisions, hosts
from nova_green.db.database import Database
from nova_green.db.usage import purge_usage

LOG = logging.getLogger(__name__)

INTERVAL_S = 300.0
SILENT_FOR_S = 7 * DAY_S


def tidy(database: Database, options: Any, now_s: float) -> None:
    decisions.purge(database, options.keep_decisions, now_s)
    purge_usage(database, int(now_s // DAY_S) - options.keep_usage_days)
    actions.trim_actions(database)


class SilentNames:
    """Forgets names that have stopped reporting, where no leader can ask Nova whether they are hosts."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._since_s: dict[tuple[str, int], float] = {}

    def forget(self, monotonic_s: float) -> None:
        latest = hosts.unlisted_revisions(self._database).items()
        self._since_s = {report: self._since_s.get(report, monotonic_s) for report in latest}
        for (host, _), since_s in self._since_s.items():
            if monotonic_s - since_s > SILENT_FOR_S:
                LOG.info("Forgetting %s, which has stopped reporting", host)
                hosts.forget_host(self._database, host)


class Housekeeping:
    def __init__(self, database: Database, options: Any) -> None:
        self._database, self._options = database, options
        self._silent_names = SilentNames(database)
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="housekeeping", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            with log_and_continue("Purging old decisions and usage"):
                tidy(self._database, self._options, time.time())
                self._silent_names.forget(time.monotonic())
            self._stopping.wait(INTERVAL_S)
