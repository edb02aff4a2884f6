"""Pairing CPU load with watts. All times are on one clock that never steps."""

from collections import deque
from typing import NamedTuple

import numpy as np


class CpuTimes(NamedTuple):
    """Cumulative seconds, summed over all CPUs."""

    busy_s: float
    total_s: float


class Reading(NamedTuple):
    """A meter's answer at `end_s`, taken as the mean power since `start_s`."""

    start_s: float
    end_s: float
    power_w: float | None


def load_between(before: CpuTimes, after: CpuTimes) -> float | None:
    """The share of CPU time that was busy, or None if the counters stood still or were reset."""
    busy_s, total_s = after.busy_s - before.busy_s, after.total_s - before.total_s
    # Linux's iowait can fall (see proc_stat(5)), which leaves the total a little short.
    return min(busy_s / total_s, 1.0) if total_s > 0 and busy_s >= 0 else None


class LoadHistory:
    """The last `keep_s` seconds of CPU counters. Differences of counters give an exact mean load."""

    def __init__(self, keep_s: float) -> None:
        self.keep_s = keep_s
        self._rows: deque[tuple[float, float, float, float]] = deque()

    def add(self, time_s: float, cpu: CpuTimes, vcpus_used: float) -> None:
        rows = self._rows
        if rows and cpu.busy_s < rows[-1][1]:
            rows.clear()
        rows.append((time_s, cpu.busy_s, cpu.total_s, vcpus_used))
        while len(rows) > 2 and rows[1][0] < time_s - self.keep_s:
            rows.popleft()

    def clear(self) -> None:
        self._rows.clear()

    def mean(self, start_s: float, end_s: float) -> float | None:
        """Mean load over a span, or None unless the history covers it."""
        if not self._rows or start_s < self._rows[0][0] or end_s > self._rows[-1][0]:
            return None
        times_s, busy_s, total_s, _ = np.array(self._rows).T
        busy, total = (np.interp((start_s, end_s), times_s, c).tolist() for c in (busy_s, total_s))
        return load_between(CpuTimes(busy[0], total[0]), CpuTimes(busy[1], total[1]))

    def recent(self, window_s: float) -> tuple[float, float] | None:
        """Mean load over about the last `window_s`, and the vCPUs that were in use throughout.

        The vCPUs are the fewest seen, so that a guest which arrived within the window counts as unmeasured.
        """
        rows = list(self._rows)
        if len(rows) < 2:
            return None
        first = max((i for i, row in enumerate(rows[:-1]) if row[0] <= rows[-1][0] - window_s), default=0)
        load = load_between(CpuTimes(*rows[first][1:3]), CpuTimes(*rows[-1][1:3]))
        return None if load is None else (load, min(row[3] for row in rows[first:]))


class Pairer:
    """A mean filter over watts and over the load that caused them, `lag_s` earlier.

    PAS (Li, 2015) filters the load alone. Filtering both over the same span keeps a sample taken just after
    a change in load on the chord of the curve, where it would otherwise pair old load with new watts.
    """

    def __init__(self, smoothing_s: float) -> None:
        self._smoothing_s = smoothing_s
        self._window: list[Reading] = []
        self._loads: dict[Reading, float] = {}  # over the meter's own window, for each of those

    def pair(
        self, reading: Reading, history: LoadHistory, lag_s: float, meter_window_s: float = 0.0
    ) -> tuple[float, float | None] | None:
        """(load, watts) as of a reading, or None if the load at that time is unknown.

        `meter_window_s` is the time over which the meter itself averages.
        """
        unbroken = self._window and self._window[-1].end_s == reading.start_s
        if reading.power_w is None or not unbroken:
            self._window = []
        window = [r for r in self._window if (r.start_s + r.end_s) / 2 > reading.end_s - self._smoothing_s]
        window.append(reading)
        if meter_window_s > reading.end_s - reading.start_s > 0:
            load = self._averaged_load(window, history, lag_s, meter_window_s)
        else:
            load = history.mean(window[0].start_s - lag_s, reading.end_s - lag_s)
        if load is None or reading.power_w is None:
            self._window = []
            return None if load is None else (load, None)
        self._window = window
        energy_j = sum((r.power_w or 0.0) * (r.end_s - r.start_s) for r in window)
        # Rounded, so that a stuck sensor still gives identical samples.
        return load, round(energy_j / (reading.end_s - window[0].start_s), 3)

    def _averaged_load(
        self, window: list[Reading], history: LoadHistory, lag_s: float, meter_window_s: float
    ) -> float | None:
        """The load, averaged first as the meter averages the power, and then as `pair` does."""
        known, self._loads = self._loads, {}
        for reading in window:
            end_s = reading.end_s - lag_s
            load = known[reading] if reading in known else history.mean(end_s - meter_window_s, end_s)
            if load is None:
                return None
            self._loads[reading] = load
        busy_s = sum(load * (r.end_s - r.start_s) for r, load in self._loads.items())
        return min(busy_s / (window[-1].end_s - window[0].start_s), 1.0)
