"""How busy each server is, from its guest's CPU time. The simulator compiles `usual_cpus` with numba."""

from typing import NamedTuple

from nova_green.core.units import DAY_S

MEMORY_S = DAY_S  # most servers follow the day, so a shorter memory would chase it


class GuestUse(NamedTuple):
    busy_cpus: float  # in the last few minutes
    usual_cpus: float
    watched_s: float  # on its present host


def usual_cpus(before: float, watched_s: float, busy_cpus: float, span_s: float) -> float:
    """The mean after a further span: a plain one at first, and then one that forgets."""
    return before + (busy_cpus - before) * min(span_s / min(watched_s + span_s, MEMORY_S), 1.0)
