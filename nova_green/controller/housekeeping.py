"""Keeps decisions, usage, actions and reports within their bounds. Any controller may do it, at any time."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping, Set
from typing import Any

from nova_green.controller.state.stored_clock import StoredClock, in_words
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.controller.timekeeping import clock_in
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db import accounts, actions, decisions, hosts, rates, settings
from nova_green.db.clock_steps import Step, last_usage_day
from nova_green.db.database import Database
from nova_green.db.usage import purge_usage
from nova_green.db.usage_rollup import close_days
from nova_green.db.usage_totals import expire_months, project_names, refresh_totals, save_names

LOG = logging.getLogger(__name__)

INTERVAL_S = 300.0
CLOCK = "housekeeping_clock"  # the name of a setting
SILENT_FOR_S = 7 * DAY_S
LAST_BATCH_S = HOUR_S  # samplers go on sending a day's usage for a while after midnight
RENAME_INTERVAL_S = HOUR_S

AskNames = Callable[[Collection[str]], Mapping[str, str]]  # from the ids of projects


def tidy(database: Database, options: Any, now_s: float, unchecked_s: float | None = None) -> None:
    """Packing loses nothing, so it goes by `unchecked_s`, even while a step of the clock is doubted."""
    decisions.purge(database, options.keep_decisions, now_s)
    actions.trim_actions(database)
    # A day is over only once usage of a later one has come in.
    last_day = last_usage_day(database)
    today, open_day = (
        int(time_s // DAY_S if last_day is None else min(time_s // DAY_S, last_day))
        for time_s in (now_s, (unchecked_s or now_s) - LAST_BATCH_S)
    )
    purge_usage(database, today - options.keep_usage_days)
    accounts.purge(database, today - options.keep_usage_days)
    close_days(database, open_day)
    expire_months(database, today)
    refresh_totals(database)


class NameKeeper:
    """Stores the names of projects that have usage, so that they outlive the projects."""

    def __init__(self, database: Database, ask: AskNames) -> None:
        self._database, self._ask = database, ask
        self._asked: Set[str] = frozenset()
        self._due_s = 0.0

    def refresh(self, monotonic_s: float) -> None:
        projects = project_names(self._database).keys()
        if projects - self._asked or (projects and monotonic_s >= self._due_s):
            save_names(self._database, self._ask(projects))
            self._asked, self._due_s = projects, monotonic_s + RENAME_INTERVAL_S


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
    def __init__(
        self,
        database: Database,
        options: Any,
        clock: Callable[[], float] | None = None,
        ask_names: AskNames | None = None,
    ) -> None:
        self._database, self._options = database, options
        self._clock, self._has_resumed = StoredClock(clock or time.time), False
        self._clock.max_skip_s = 2 * INTERVAL_S
        self._silent_names = SilentNames(database)
        self._name_keeper = NameKeeper(database, ask_names) if ask_names else None
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="housekeeping", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def purge(self) -> None:
        """Each step of the clock is adopted at once, and doubted for as long as usage is kept."""
        database, clock = self._database, self._clock
        clock()
        if clock.step_s:
            LOG.warning("The clock has stepped by %s. No usage is purged for that", in_words(clock.step_s))
        if not self._has_resumed:
            saved = settings.load_setting(database, CLOCK)
            clock.resume(saved or clock_in(settings.load_setting(database, settings.STATUS)), 2 * INTERVAL_S)
            self._has_resumed = True
        if step_s := clock.step_s:
            clock.adopt(Step(clock() + step_s, step_s))
        settings.save_setting(database, CLOCK, clock.saved())
        tidy(database, self._options, clock.surely_s((self._options.keep_usage_days + 1) * DAY_S), clock())

    def _run(self) -> None:
        while not self._stopping.is_set():
            with log_and_continue("Purging old decisions and usage"):
                rates.save_default_carbon(self._database, self._options.carbon_g_per_kwh)
                self.purge()
                self._silent_names.forget(time.monotonic())
            if self._name_keeper:
                with log_and_continue("Asking keystone for the names of projects"):
                    self._name_keeper.refresh(time.monotonic())
            self._stopping.wait(INTERVAL_S)
