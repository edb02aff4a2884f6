"""Power curves: watts at 0%, 10%, ... 100% CPU load, linear in between."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.scopes import WALL

CURVE_POINTS = 11
CURVE_LOADS = np.linspace(0.0, 1.0, CURVE_POINTS)
NEAR_LOAD = 0.05  # a fit is trusted this far past its samples

# Above the largest GPU servers, and below a reading in milliwatts taken for watts.
MAX_POWER_W = 30_000.0


MIN_RISE = 1.01  # from idle to full load; a large GPU server rises by 3%
# No tenth of the load has more of the whole rise. The most in 458 SPECpower results is 39%.
MAX_STEP_SHARE = 0.9
# Beyond this many CPUs no more watts are expected, since Nova's fake driver claims 1,000.
MOST_CPUS_COUNTED = 256


class Least(NamedTuple):
    """What any real machine reaches, with a wide margin."""

    idle_w: float
    full_w: float
    idle_share: float  # of full power
    full_w_per_cpu: float


# A single-board computer draws about 3 to 7 W. The least in SPECpower are 9% when idle, and 1.5 W a CPU.
LEAST_AT_WALL = Least(idle_w=1.0, full_w=4.0, idle_share=0.02, full_w_per_cpu=0.4)
# A processor alone can sleep far more deeply than the machine around it.
LEAST_OF_PART = Least(idle_w=0.1, full_w=2.0, idle_share=0.002, full_w_per_cpu=0.1)


class MeasuredCurve(NamedTuple):
    """A fit to one host's own samples. Outside the loads from `low` to `high`, it is a guess."""

    power_w: list[float]
    low: float
    high: float


def is_physical(curve_w: Floats) -> bool:
    """Whether a curve has 11 positive, bounded points and never falls. NaN fails every comparison."""
    return bool(
        curve_w.shape == (CURVE_POINTS,)
        and curve_w[0] > 0
        and curve_w[-1] <= MAX_POWER_W
        and (curve_w[1:] >= curve_w[:-1]).all()
    )


def is_plausible(curve_w: Floats, scope: str) -> bool:
    """Whether a real machine could have this curve. One that is too low or too flat would rank first."""
    if not is_physical(curve_w):
        return False
    least, idle_w, full_w = LEAST_AT_WALL if scope == WALL else LEAST_OF_PART, curve_w[0], curve_w[-1]
    return bool(
        idle_w >= max(least.idle_w, least.idle_share * full_w)
        and full_w >= max(least.full_w, MIN_RISE * idle_w)
        and (curve_w[1:] - curve_w[:-1]).max() <= MAX_STEP_SHARE * (full_w - idle_w)
    )


def is_too_low(full_w: Floats | float, cpus: Floats | float, at_wall: Mask | bool) -> Mask:
    """Which watts at full load cannot feed so many CPUs, though a small machine might draw them."""
    per_cpu_w = np.where(at_wall, LEAST_AT_WALL.full_w_per_cpu, LEAST_OF_PART.full_w_per_cpu)
    return full_w < per_cpu_w * np.minimum(cpus, MOST_CPUS_COUNTED)


def power_w(curves_w: Floats, load: Floats) -> Floats:
    """Watts of each host (a row of `curves_w`) at its load, a share from 0 to 1.

    Demand beyond 1 is priced at the curve's steepest plausible slope. A saturated host draws no more in
    truth, but it must not look like the place where further work is free.
    """
    last = CURVE_POINTS - 1
    served = np.minimum(np.maximum(load, 0.0), 1.0)
    segment = np.minimum((served * last).astype(np.int64), last - 1)
    flat_w = curves_w.ravel()
    at = np.arange(len(load)) * CURVE_POINTS + segment
    low_w, low_load = flat_w[at], CURVE_LOADS[segment]
    slope_w = (flat_w[at + 1] - low_w) / (CURVE_LOADS[segment + 1] - low_load)
    beyond_w = np.maximum(load - 1.0, 0.0) * np.maximum(slope_w, curves_w[:, last])
    return slope_w * (served - low_load) + low_w + beyond_w
