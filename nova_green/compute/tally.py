"""What the host has measured since the last report, and which servers it had meanwhile."""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nova_green.compute.instances import Guest
from nova_green.core.units import DAY_S, HOUR_S, J_PER_KWH
from nova_green.core.usage import SampledHour
from nova_green.rpc import add_hour

MAX_SPAN_S = DAY_S  # a process that stood still for longer knows nothing of that time


class Owner(NamedTuple):
    server: str
    project_id: str


@dataclass
class Period:
    """It lies within one day."""

    hours: dict[int, SampledHour] = field(default_factory=dict)
    is_wall: bool = True  # all of its energy is from a wall meter
    vcpu_s: dict[Owner, float] = field(default_factory=lambda: defaultdict(float))
    span_s: float = 0.0
    empty_s: float = 0.0  # the part of `span_s` in which the host had no server


class Tally:
    """For any thread. Nova's own threads call it too, so nothing waits while its lock is held."""

    def __init__(self, clock: Callable[[], float], unix_clock: Callable[[], float]) -> None:
        """`clock` never steps, and gives the lengths. `unix_clock` gives only the dates."""
        self._clock, self._unix_clock = clock, unix_clock
        self._lock = threading.Lock()
        self._days: dict[int, Period] = defaultdict(Period)
        self._guests: Sequence[Guest] = ()
        self._held_until_s: float | None = None

    def add_power(self, power_w: float, span_s: float, is_wall: bool) -> None:
        """The mean of the `span_s` that have just ended."""
        with self._lock:
            for period, hour, part_s in self._split(span_s):
                add_hour(period.hours, SampledHour(hour, power_w * part_s / J_PER_KWH, part_s, 0.0, 0.0))
                period.is_wall &= is_wall

    def add_load(self, load: float, span_s: float) -> None:
        """The mean of the `span_s` that have just ended."""
        with self._lock:
            for period, hour, part_s in self._split(span_s):
                add_hour(period.hours, SampledHour(hour, 0.0, 0.0, load * part_s, part_s))

    def set_guests(self, list_guests: Callable[[], Sequence[Guest]]) -> None:
        """They are listed under the lock, so that an older list cannot replace a newer one."""
        with self._lock:
            self._hold()
            self._guests = list(list_guests())

    def peek(self) -> dict[int, Period]:
        """By day."""
        with self._lock:
            self._hold()
            return copy.deepcopy(self._days)

    def take(self) -> dict[int, Period]:
        """As `peek`, and then it counts from nothing again."""
        with self._lock:
            self._hold()
            days, self._days = self._days, defaultdict(Period)
            return days

    def _hold(self) -> None:
        since_s, self._held_until_s = self._held_until_s, self._clock()
        if since_s is None:
            return
        for period, _, part_s in self._split(self._held_until_s - since_s):
            period.span_s += part_s
            period.empty_s += 0.0 if self._guests else part_s
            for guest in self._guests:
                period.vcpu_s[Owner(guest.uuid, guest.project_id)] += guest.vcpus * part_s

    def _split(self, span_s: float) -> Iterator[tuple[Period, int, float]]:
        """Each hour that the last `span_s` touch, and their seconds in it."""
        end_s, left_s = self._unix_clock(), min(span_s, MAX_SPAN_S)
        hour, room_s = int(end_s // HOUR_S), end_s % HOUR_S
        while left_s > 0:
            if part_s := min(left_s, room_s):
                yield self._days[int(hour * HOUR_S // DAY_S)], hour, part_s
            hour, room_s, left_s = hour - 1, HOUR_S, left_s - part_s
