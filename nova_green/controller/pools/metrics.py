"""Each pool's demand and response time: polled from its sources, or else as its application posted them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nova_green.controller.signals import Observation, Signal, SignalConfig
from nova_green.controller.tasks.threads import TaskThreads
from nova_green.db.pools import StoredPool
from nova_green.drivers.signals import SignalError
from nova_green.drivers.signals.pool_sources import POSTED, UNITS, open_source

MAX_VALUE = 1e9


class Reading(NamedTuple):
    demand_per_s: float
    response_ms: float
    time_s: float  # of the older of the two


class PoolMetrics:
    def __init__(self, folder: Path, threads: TaskThreads, clock: Callable[[], float]) -> None:
        self._folder, self._threads, self._clock = folder, threads, clock
        # For each metric of each pool: the source's settings, and the signal or why it cannot be opened.
        self._signals: dict[str, tuple[Any, Signal | str]] = {}

    def poll(self, stored: Sequence[StoredPool]) -> None:
        """It does not wait, so a dead source delays no pool. The answers are used in the next cycle."""
        busy = self._threads.busy()
        before, self._signals = self._signals, {}
        for pool in (one.pool for one in stored if one.pool.utility):
            for name, table in pool.sources.items():
                key = _key(name, pool.id)
                old_table, signal = before.get(key, (None, ""))
                if old_table != table or not isinstance(signal, Signal):
                    signal = self._open(key, name, table)
                self._signals[key] = table, signal
                if isinstance(signal, Signal) and key not in busy:
                    self._threads.start(key, signal.poll)

    def read(self, stored: StoredPool) -> tuple[Reading | None, str]:
        """The fresh metrics, or why there are none."""
        values, times_s = [], []
        for name, column in POSTED.items():
            seen = self._latest(stored, name, column)
            value = seen.fresh(self._clock(), stored.pool.expiry_s)
            if value is None or seen.time_s is None:
                return None, f"its {name} is stale: {seen.problem or 'the source has no newer value'}"
            values.append(value)
            times_s.append(seen.time_s)
        return Reading(values[0], values[1], min(times_s)), ""

    def _open(self, key: str, name: str, table: Mapping[str, Any]) -> Signal | str:
        """The signal, or why it cannot be opened."""
        try:
            source, factor = open_source(name, table, self._folder)
        except (ValueError, SignalError) as error:
            return str(error)
        unit = next(iter(UNITS[name]))
        # The pool has its own expiry, and each cycle polls once, so the signal needs neither time.
        config = SignalConfig(
            source, unit, factor, offset=0, least=0, most=MAX_VALUE, expiry_s=0, interval_s=0
        )
        return Signal(key, config, self._clock)

    def _latest(self, stored: StoredPool, name: str, column: str) -> Observation:
        if entry := self._signals.get(_key(name, stored.pool.id)):
            _, signal = entry
            return signal.latest if isinstance(signal, Signal) else Observation(problem=signal)
        posted = stored.metrics or {}
        return Observation(posted.get(column), posted.get("time_s"), "none has been posted lately")


def _key(name: str, pool_id: str) -> str:
    return f"{name} of pool {pool_id}"
