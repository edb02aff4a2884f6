"""Power curves: watts at 0%, 10%, ... 100% CPU load, linear in between."""

import numpy as np

from nova_green.core.arrays import Floats

CURVE_POINTS = 11
CURVE_LOADS = np.linspace(0.0, 1.0, CURVE_POINTS)

# Above the largest GPU servers, and below a reading in milliwatts taken for watts.
MAX_POWER_W = 30_000.0

# What a reading covers. Watts of different scopes are never compared.
WALL = "wall"  # the whole server, from a BMC or the ACPI meter
PLATFORM = "platform"  # RAPL psys
CPU_DRAM = "cpu+dram"  # RAPL packages and memory
CPU = "cpu"  # RAPL packages alone
SCOPES = (WALL, PLATFORM, CPU_DRAM, CPU)


def is_physical(curve_w: Floats) -> bool:
    """Whether a curve has 11 positive, bounded points and never falls. NaN fails every comparison."""
    return bool(
        curve_w.shape == (CURVE_POINTS,)
        and curve_w[0] > 0
        and curve_w[-1] <= MAX_POWER_W
        and (curve_w[1:] >= curve_w[:-1]).all()
    )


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
