"""Keeps the tables of decisions and usage within their bounds. Any controller may do it, at any time."""

import threading
import time
from typing import Any

from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.units import DAY_S
from nova_green.db import decisions
from nova_green.db.database import Database
from nova_green.db.usage import purge_usage

INTERVAL_S = 300.0


def tidy(database: Database, options: Any, now_s: float) -> None:
    decisions.purge(database, options.keep_decisions, now_s)
    purge_usage(database, int(now_s // DAY_S) - options.keep_usage_days)


class Housekeeping:
    def __init__(self, database: Database, options: Any) -> None:
        self._database, self._options = database, options
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="housekeeping", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            with log_and_continue("Purging old decisions and usage"):
                tidy(self._database, self._options, time.time())
            self._stopping.wait(INTERVAL_S)
