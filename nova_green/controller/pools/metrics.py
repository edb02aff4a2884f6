"""Each pool's demand and response time: polled from its sources, or else as its application posted them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nova_green.controller.site.signals import Observation, Signal, SignalConfig
from nova_green.controller.tasks.threads import TaskThreads
from nova_green.db.pools import Stored
from nova_green.drivers.signals import SignalError
from nova_green.drivers.signals.pool_sources import POSTED, UNITS, open_source

MAX_VALUE = 1e9


class Reading(NamedTuple):
    demand_per_s: float
    response_ms: float
    time_s: float  # of the older of the two


class PoolMetrics:
    def __init__(self, folder: Path, steps: TaskThreads, clock: Callable[[], float]) -> None:
        self._folder, self._steps, self._clock = folder, steps, clock
        # By pool and name: its settings, and the signal or else why it cannot be opened.
        self._signals: dict[str, tuple[Any, Signal | str]] = {}

    def poll(self, stored: Sequence[Stored]) -> None:
        """Does not wait, so a dead source delays no pool. The answers serve the next round."""
        busy, before, self._signals = self._steps.busy(), self._signals, {}
        for pool in (one.pool for one in stored if one.pool.utility):
            for name, table in pool.sources.items():
                settings, signal = before.get(key := f"{name} of pool {pool.id}", (None, ""))
                if settings != table or isinstance(signal, str):
                    try:
                        source, factor = open_source(name, table, self._folder)
                        config = SignalConfig(source, next(iter(UNITS[name])), factor, 0, 0, MAX_VALUE, 0, 0)
                        signal = Signal(key, config, self._clock)
                    except (ValueError, SignalError) as error:
                        signal = str(error)
                self._signals[key] = table, signal
                if isinstance(signal, Signal) and key not in busy:
                    self._steps.start(key, signal.poll)

    def read(self, stored: Stored) -> tuple[Reading | None, str]:
        """The fresh metrics, or why there are none."""
        values, times_s = [], []
        for name, column in POSTED.items():
            if entry := self._signals.get(f"{name} of pool {stored.pool.id}"):
                seen = entry[1].latest if isinstance(entry[1], Signal) else Observation(problem=entry[1])
            else:
                posted = stored.metrics or {}
                seen = Observation(posted.get(column), posted.get("time_s"), "none has been posted lately")
            value = seen.fresh(self._clock(), stored.pool.expiry_s)
            if value is None or seen.time_s is None:
                return None, f"its {name} is stale: {seen.problem or 'the source has no newer value'}"
            values.append(value)
            times_s.append(seen.time_s)
        return Reading(values[0], values[1], min(times_s)), ""
