"""How long jobs run, for those whose user gave no estimate."""

import math

from nova_green.core.units import DAY_S, HOUR_S

ASSUMED_DURATION_S = HOUR_S
ASSUMED_CPUS = 8.0  # the assumption weighs as much as ended jobs of so many CPUs
MEMORY_S = 2 * DAY_S


class RunTimes:
    """The CPU time that jobs have held, over the CPUs of those that have ended.

    Jobs that still run make the mean longer, which is the safe side for a deadline.
    """

    def __init__(self) -> None:
        self._held_cpu_s = self._ended_cpus = 0.0

    def observe(self, span_s: float, held_cpus: float, ended_cpus: float) -> None:
        """In the last `span_s`, jobs have held so many CPUs, and jobs of `ended_cpus` have ended."""
        kept = math.exp(-span_s / MEMORY_S)
        self._held_cpu_s = kept * self._held_cpu_s + span_s * held_cpus
        self._ended_cpus = kept * self._ended_cpus + ended_cpus

    @property
    def mean_s(self) -> float:
        return (self._held_cpu_s + ASSUMED_CPUS * ASSUMED_DURATION_S) / (self._ended_cpus + ASSUMED_CPUS)
