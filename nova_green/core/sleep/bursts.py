"""How fast demand has grown lately, which is how much capacity must be free while a host wakes."""

import math
from collections import deque
from typing import Any, NamedTuple

from nova_green.core.units import HOUR_S


class Burst(NamedTuple):
    """The largest rise in use that a group of hosts saw in one hour."""

    group: str
    hour: int  # since the epoch
    rise: dict[str, float]  # by resource, without those that did not rise


def series_name(group: str, resource: str) -> str:
    return f"{group}/{resource}"


def _group_and_resource(series: str) -> tuple[str, str]:
    """The name of an aggregate may have a slash in it, but that of a resource may not."""
    group, _, resource = series.rpartition("/")
    return group, resource


class BurstHistory:
    """For each named series, every hour's largest rise within the time that new capacity takes to arrive."""

    def __init__(self, hours: int, saved: dict[str, Any] | None = None) -> None:
        self._hours = hours
        self._peaks: dict[str, dict[int, float]] = {
            name: {int(hour): rise for hour, rise in peaks} for name, peaks in (saved or {}).items()
        }
        self._recent: dict[str, deque[tuple[float, float]]] = {}
        self._members: dict[str, int] = {}
        self._hour: int | None = None

    def observe(self, name: str, members: int, now_s: float, used: float, lead_s: float) -> None:
        """`members` identifies the hosts that `used` covers. Hosts that join are not a burst."""
        if self._members.get(name) != members:
            self._members[name], self._recent[name] = members, deque()
        recent = self._recent[name]
        # One reading from before the window stays, so that slow cycles still see a rise.
        while len(recent) > 1 and recent[1][0] <= now_s - lead_s:
            recent.popleft()
        recent.append((now_s, used))
        if (hour := int(now_s // HOUR_S)) != self._hour:
            self._hour = hour
            self._forget_before(hour - self._hours)
        peaks = self._peaks.setdefault(name, {})
        peaks[hour] = max(peaks.get(hour, 0.0), used - min(level for _, level in recent))

    def rise(self, name: str, quantile: float) -> float:
        peaks = sorted(self._peaks.get(name, {0: 0.0}).values())
        return peaks[math.ceil(quantile * (len(peaks) - 1))]

    def bursts(self) -> list[Burst]:
        """In the order of their groups' names, and then the oldest first."""
        rises: dict[tuple[str, int], dict[str, float]] = {}
        for name, peaks in self._peaks.items():
            group, resource = _group_and_resource(name)
            for hour, rise in peaks.items():
                if rise > 0:
                    rises.setdefault((group, hour), {})[resource] = rise
        return [Burst(group, hour, rises[group, hour]) for group, hour in sorted(rises)]

    def forget(self, group: str, hour: int) -> None:
        """The hour then counts as a calm one, until use rises again in it."""
        for name, peaks in self._peaks.items():
            if _group_and_resource(name)[0] == group and hour in peaks:
                peaks[hour] = 0.0
                # The readings from before the burst would show the same rise again.
                recent = self._recent.get(name, deque())
                while len(recent) > 1 and recent[1][0] < (hour + 1) * HOUR_S:
                    recent.popleft()

    def follow_step(self, step_s: float) -> None:
        hours = round(step_s / HOUR_S)
        for name, peaks in self._peaks.items():
            self._peaks[name] = {hour + hours: rise for hour, rise in peaks.items()}
        for name, recent in self._recent.items():
            self._recent[name] = deque((time_s + step_s, used) for time_s, used in recent)

    def to_saved(self) -> dict[str, Any]:
        return {name: sorted(peaks.items()) for name, peaks in self._peaks.items()}

    def _forget_before(self, hour: int) -> None:
        for name, peaks in list(self._peaks.items()):
            for old in [old for old in peaks if old <= hour]:
                del peaks[old]
            if not peaks:
                del self._peaks[name]
