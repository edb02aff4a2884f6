"""One comparable curve for every candidate, whatever is known about each."""

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.power import CURVE_LOADS, CURVE_POINTS, is_too_low
from nova_green.core.scopes import SCOPES, WALL

# For when nothing is known about any host. Only the shape matters then, as all hosts get the same.
PRIOR_IDLE_W_PER_CPU = 2.0
PRIOR_FULL_W_PER_CPU = 6.0
# An unknown host ranks just behind the worst known one.
PRIOR_MARGIN = 1.1


def choose_curves(
    cpus: Floats, measured_w: Floats, scopes: Floats, declared_w: Floats
) -> tuple[Floats, Mask]:
    """Curves of one scope, and which hosts had to take the prior.

    `measured_w` and `declared_w` (from aggregates, in wall watts) have rows of NaN where there is no curve.
    `scopes` indexes `SCOPES`, with -1 for no measured curve. The scope that covers the most hosts is used,
    so that RAPL is never ranked against wall power and one odd meter does not silence the rest.
    """
    scopes = believable_scopes(cpus, measured_w, scopes)
    declared_w = np.where(is_too_low(declared_w[:, -1], cpus, True)[:, None], np.nan, declared_w)
    wall_w = np.where((scopes == SCOPES.index(WALL))[:, None], measured_w, declared_w)
    covered = [
        np.count_nonzero(~np.isnan(wall_w[:, 0]) if scope == WALL else scopes == index)
        for index, scope in enumerate(SCOPES)
    ]
    best = int(np.argmax(covered))
    curves_w = wall_w if SCOPES[best] == WALL else np.where((scopes == best)[:, None], measured_w, np.nan)
    unknown = np.isnan(curves_w[:, 0])
    if unknown.any():
        curves_w[unknown] = cpus[unknown, None] * _prior_w_per_cpu(curves_w[~unknown] / cpus[~unknown, None])
    return curves_w, unknown


def believable_scopes(cpus: Floats, measured_w: Floats, scopes: Floats) -> Floats:
    """`scopes`, with -1 for each curve that is too low for a host of its size."""
    return np.where(is_too_low(measured_w[:, -1], cpus, scopes == SCOPES.index(WALL)), -1, scopes)


def _prior_w_per_cpu(known_w_per_cpu: Floats) -> Floats:
    """A line with a higher idle and a steeper slope than any known host, so that no rule prefers it."""
    if not len(known_w_per_cpu):
        return PRIOR_IDLE_W_PER_CPU + (PRIOR_FULL_W_PER_CPU - PRIOR_IDLE_W_PER_CPU) * CURVE_LOADS
    steepest = np.diff(known_w_per_cpu).max() * (CURVE_POINTS - 1)
    return PRIOR_MARGIN * (known_w_per_cpu[:, 0].max() + steepest * CURVE_LOADS)
