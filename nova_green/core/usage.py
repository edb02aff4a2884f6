"""Whose energy it was."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats

NO_SERVER = ""  # for the energy of a host that has none


class Usage(NamedTuple):
    """Of one server, on one host."""

    day: int  # since 1970, in UTC
    server: str
    project_id: str
    energy_kwh: float
    co2_kg: float
    rated_kwh: float  # the part of the energy for which the carbon intensity was known


def shares(vcpus: Floats, cpu_s: Floats, idle_share: float) -> Floats:
    """They add up to 1. Idle power is shared by vCPUs held, and the rest by CPU time, if any is known."""
    held = vcpus / vcpus.sum() if vcpus.sum() > 0 else np.full(len(vcpus), 1 / len(vcpus))
    worked = cpu_s / cpu_s.sum() if cpu_s.sum() > 0 else held
    idle_share = min(max(idle_share, 0.0), 1.0)
    return idle_share * held + (1 - idle_share) * worked
