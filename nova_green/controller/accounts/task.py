"""The task that keeps the accounts: add up each cycle, and now and then store the hours and settle them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nova_green.accounts.hours import HOURS, NOTED, OBSERVED, OFF, Records, added
from nova_green.accounts.observation import Seen, hours_between, observe_span
from nova_green.accounts.settlement import REVISED_DAYS
from nova_green.controller.accounts.days import settle_day
from nova_green.controller.accounts.hosts import DrainedHosts, describe_hosts, see_hosts
from nova_green.controller.accounts.zones import deferrals, site_signals
from nova_green.controller.state.clock import MIN_STEP_S
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.core.records import GuestUses
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import DAY_S
from nova_green.db import accounts, settings
from nova_green.db.clock_steps import MAX_LATE_DAYS
from nova_green.db.database import again_after_deadlock
from nova_green.db.host_reports import GUEST_USES

# The name of a setting: {"since_s", "until_s": float, "off": [host]}. What is stored covers that time.
STORED = "accounts"
CYCLES_PER_WRITE = 10
MISSED_CYCLES = 5  # after which the time since the last cycle counts as unwatched

_NOTHING = np.zeros(HOURS, OBSERVED)


class Batch(NamedTuple):
    """The hours of a span of time, which are stored once and as a whole."""

    after_s: float
    until_s: float
    observed: Mapping[int, Mapping[str, Records]]  # by day and host
    noted: Sequence[tuple[tuple[int, str], Records]]  # with the day and zone
    off: Sequence[str]  # the hosts that were off at its end


class AccountsTask(BackgroundTask):
    name = "the accounts"

    def __init__(self, store: LeaderStore, options: Any) -> None:
        """`options` is [green_activation]."""
        self._store, self._options, self._drained = store, options, DrainedHosts(store)
        self._since_s = self._stored_s = self._seen_s = self._offset_s = 0.0
        self._seen: Mapping[str, Seen] = {}
        self._hosts: dict[str, tuple[str, Records]] = {}  # the zone and the `MACHINE` record of each
        self._guest_uses: Mapping[str, GuestUses] = {}
        self._revised_day: int | None = None
        # Not stored yet. If they are lost, the next leader estimates that time.
        self._observed: dict[int, dict[str, Records]] = defaultdict(dict)
        self._noted: dict[tuple[int, str], Records] = defaultdict(lambda: np.zeros(HOURS, NOTED))
        # Its write has failed, but may have been committed. So it is tried again with nothing added to it.
        self._unconfirmed: Batch | None = None

    def run(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand], wake_s: float
    ) -> None:
        now_s, services = statuses.now_s, statuses.snapshot.services
        drained = self._drained.now()
        seen = see_hosts(self._store, arrays, services, drained, self._guest_uses, self._options, now_s)
        seen |= {host: self._seen[host].unwatched() for host in statuses.missing & self._seen.keys()}
        if not self._seen_s:
            self._resume(seen, now_s)
        is_due = abs(now_s - self._stored_s) >= CYCLES_PER_WRITE * self._options.interval_s
        if is_due or seen.keys() - self._hosts.keys():
            self._guest_uses = GUEST_USES.load(self._store.database)
            machines = describe_hosts(self._store, arrays, self._options.sleep_w)
            self._hosts |= {host: (services[host].zone, machines[[at]]) for host, at in arrays.index.items()}
        signals = site_signals(self._store.database, statuses)
        self._add_span(seen, signals, now_s)
        if is_due:
            self._store_hours(now_s)
            self._settle(int(now_s // DAY_S))

    def _resume(self, seen: Mapping[str, Seen], now_s: float) -> None:
        stored = settings.load_setting(self._store.database, STORED) or {}
        self._since_s = stored.get("since_s", now_s)
        self._stored_s = until_s = stored.get("until_s", now_s)
        stepped_s = sum(step.step_s for step in self._store.clock.steps if step.time_s > until_s)
        self._seen_s, self._offset_s = until_s + max(stepped_s, 0.0), self._clock_offset_s()
        self._seen = {host: Seen(OFF) for host in seen.keys() & stored.get("off", ())}

    def _clock_offset_s(self) -> float:
        """It changes by each step that is adopted."""
        return self._store.clock() - self._store.clock.running_s()

    def _add_span(
        self, seen: Mapping[str, Seen], signals: Mapping[str, Mapping[str, float]], now_s: float
    ) -> None:
        # A step of the clock is no time that has passed.
        stepped_s, self._offset_s = self._clock_offset_s() - self._offset_s, self._clock_offset_s()
        start_s = self._seen_s + (stepped_s if abs(stepped_s) > MIN_STEP_S else 0.0)
        start_s = min(max(start_s, now_s - MAX_LATE_DAYS * DAY_S), now_s)
        before, now, cycles = self._seen, seen, (now_s - start_s) / self._options.interval_s
        if cycles > MISSED_CYCLES:
            now, signals = {host: one.unwatched() for host, one in seen.items()}, {}
            # After long, a host that was off may have been started at any time.
            was_long = cycles > CYCLES_PER_WRITE + 2 * MISSED_CYCLES
            before = {} if was_long else {host: one.unwatched() for host, one in before.items()}
        for day, hours in observe_span(before, now, start_s, now_s).items():
            pending = self._observed[day]
            earlier = np.array([pending.get(host, _NOTHING) for host in now])
            pending.update(zip(now, added(earlier, hours), strict=True))
        for day, hour, from_s, to_s in hours_between(start_s, now_s):
            for zone, values in signals.items():
                for name, value in values.items():
                    self._noted[day, zone][name][hour] += value * (to_s - from_s)
                    self._noted[day, zone][f"{name}_s"][hour] += to_s - from_s
        self._seen, self._seen_s = seen, now_s

    def _store_hours(self, now_s: float) -> None:
        if self._unconfirmed:
            self._write(self._unconfirmed)
        deferred = deferrals(
            self._store.database, self._hosts, self._seen, self._since_s, self._stored_s, now_s
        )
        off = sorted(host for host, one in self._seen.items() if one.state == OFF and not one.is_outside)
        noted = [*self._noted.items(), *deferred.items()]
        self._unconfirmed = Batch(self._stored_s, now_s, dict(self._observed), noted, off)
        self._observed.clear()
        self._noted.clear()
        self._write(self._unconfirmed)
        self._hosts = {host: self._hosts[host] for host in self._seen}

    @again_after_deadlock
    def _write(self, batch: Batch) -> None:
        database = self._store.database
        with database.giving_way(), database.transaction() as connection:
            settings.fence(connection, self._store.token, outside_maintenance=False)
            stored = settings.read_setting(connection, STORED) or {}
            if stored.get("until_s", batch.after_s) == batch.after_s:
                for day, observed in sorted(batch.observed.items()):
                    accounts.add_observed(database, day, observed, self._hosts)
                for (day, zone), noted in batch.noted:
                    accounts.add_noted(database, day, zone, noted)
            stored = {"since_s": self._since_s, "until_s": batch.until_s, "off": batch.off}
            settings.write_setting(connection, STORED, stored)
        self._stored_s, self._unconfirmed = batch.until_s, None

    def _settle(self, today: int) -> None:
        database, revised = self._store.database, range(today - REVISED_DAYS, today + 1)
        days = set(accounts.changed_days(database, today - MAX_LATE_DAYS - 1))
        machines = {host: machine for host, (_, machine) in self._hosts.items()}
        for day in sorted(days if self._revised_day == today else days.union(revised)):
            settle_day(database, self._store.token, day, machines if day in revised else {})
        self._revised_day = today
