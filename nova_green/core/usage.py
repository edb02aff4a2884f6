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
    vcpu_h: float = 0.0  # vCPUs held, times the hours. An older sampler does not send it


class SampledHour(NamedTuple):
    """What a host's sampler saw in one hour, or in a part of it. The parts of an hour add up."""

    hour: int  # since 1970, in UTC
    energy_kwh: float
    metered_s: float  # the seconds that the energy covers
    load_s: float  # the integral of the load share over `running_s`
    running_s: float  # the seconds for which the load was known


def shares(vcpus: Floats, cpu_s: Floats, idle_share: float) -> Floats:
    """They add up to 1. Idle power is shared by vCPUs held, and the rest by CPU time, if any is known."""
    held = vcpus / vcpus.sum() if vcpus.sum() > 0 else np.full(len(vcpus), 1 / len(vcpus))
    worked = cpu_s / cpu_s.sum() if cpu_s.sum() > 0 else held
    idle_share = min(max(idle_share, 0.0), 1.0)
    return idle_share * held + (1 - idle_share) * worked
