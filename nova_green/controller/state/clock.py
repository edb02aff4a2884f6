"""A clock that gives wall-clock seconds, but does not follow a step of the wall clock until it is told to."""

import threading
import time
from collections.abc import Callable

from nova_green.core.units import DAY_S

MIN_STEP_S = 5.0  # a smaller difference is followed at once
MAX_SKIP_S = 120.0


class ProcessClock:
    """What dates reports and readings: the leader's clock while this process leads, or else the machine's."""

    def __init__(self) -> None:
        self.leaders: Callable[[], float] | None = None

    def __call__(self) -> float:
        return (self.leaders or time.time)()


PROCESS_CLOCK = ProcessClock()


class SteadyClock:
    """The machine's clock is checked against the monotonic one.

    Any other `wall` may be simulated, and run faster than real time. It has stepped if it goes back, or if it
    skips more than `max_skip_s` and that is not its usual pace.
    """

    def __init__(self, wall: Callable[[], float], max_skip_s: float = MAX_SKIP_S) -> None:
        self.wall, self.max_skip_s = wall, max_skip_s
        self.is_real = wall is time.time or wall is PROCESS_CLOCK
        self.step_s = 0.0  # how far the wall clock is ahead of this one
        self._followed_s = 0.0
        self._last: tuple[float, float] | None = None  # the wall clock and the monotonic one
        self._last_move_s = 0.0
        self.pace_s = 0.0  # the usual move of a simulated clock, which is taken to pass during a step too
        self._lock = threading.RLock()

    def __call__(self) -> float:
        with self._lock:
            wall_s, monotonic_s = self.wall(), time.monotonic()
            if self._last and (step_s := self._step_in(wall_s - self._last[0], monotonic_s - self._last[1])):
                self.step_s = self.step_s + step_s if abs(self.step_s + step_s) > MIN_STEP_S else 0.0
            self._last = wall_s, monotonic_s
            return wall_s - self.step_s

    def running_s(self) -> float:
        """For durations that are kept only in memory. It does not move when a step is followed."""
        with self._lock:
            return self() - self._followed_s

    def follow(self, step_s: float) -> None:
        """Move this clock by so much."""
        with self._lock:
            self.step_s -= step_s
            self._followed_s += step_s

    def _step_in(self, moved_s: float, passed_s: float) -> float:
        if self.is_real:
            return moved_s - passed_s if abs(moved_s - passed_s) > MIN_STEP_S else 0.0
        if not moved_s:
            return 0.0
        most_s = passed_s + max(self.max_skip_s, min(2 * self._last_move_s, DAY_S))
        self._last_move_s = moved_s
        if -MIN_STEP_S <= moved_s <= most_s:
            self.pace_s = moved_s
            return 0.0
        return moved_s - max(self.pace_s, passed_s)
