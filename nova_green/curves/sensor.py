"""Whether a host's readings can be trusted."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from nova_green.core.power import MAX_POWER_W
from nova_green.core.scopes import WALL

Samples = NDArray[np.void]  # records of time_s, load and power_w

MIN_SAMPLES = 20  # for a curve, and for a verdict on the sensor
MIN_POWER_W = 1.0  # below this, kilowatts were taken for watts
STANDBY_W = 15.0  # the BMC of a server that is off draws about 12 W
IDLE_LOAD = 0.15
# A BMC that reports in steps of 36 W can rightly hold one value over a smaller change of load.
STUCK_LOAD_SPAN = 0.3
FROZEN_SAMPLES = 120
LOAD_CELLS = 50
TOLERANCE = 1.08  # fans and room temperature move a server's draw by a few percent


class Status(StrEnum):
    OK = "ok"
    STUCK = "stuck"
    NO_POWER = "no_power"
    IMPLAUSIBLE = "implausible"
    TOO_FEW_SAMPLES = "too_few_samples"


def usable(samples: Samples) -> NDArray[np.bool_]:
    return (samples["power_w"] >= MIN_POWER_W) & (samples["power_w"] <= MAX_POWER_W)


def diagnose(window: Samples, scope: str) -> Status:
    """The state of the sensor now, however good its past was."""
    latest = window[-MIN_SAMPLES:]
    if len(latest) and not usable(latest).any():
        return Status.IMPLAUSIBLE if latest["power_w"].any() else Status.NO_POWER
    readings = window[usable(window)]
    if len(readings) < MIN_SAMPLES:
        return Status.TOO_FEW_SAMPLES
    if is_stuck(readings):
        return Status.STUCK
    if scope == WALL and np.quantile(readings["power_w"], 0.95) < STANDBY_W:
        return Status.IMPLAUSIBLE
    return Status.OK


def load_range(load: NDArray[np.floating]) -> tuple[float, float]:
    """The lowest and highest load that several samples reach. One alone may be a burst the meter missed."""
    ordered = np.sort(load)
    skip = min(len(load) // 40, 4)
    return float(ordered[skip]), float(ordered[-1 - skip])


def is_stuck(readings: Samples) -> bool:
    """Whether the latest readings repeat one value when they had reason to move."""
    moves = np.diff(readings["power_w"]) != 0
    start = np.flatnonzero(np.append(True, moves))[-1]
    before, steady = readings[:start], readings[start:]
    if len(steady) < MIN_SAMPLES:
        return False
    low, high = load_range(steady["load"])
    if high - low >= STUCK_LOAD_SPAN:
        return True
    if not len(before):
        return high > IDLE_LOAD
    if len(steady) < FROZEN_SAMPLES:
        return False
    used_to_vary = moves[:start][-FROZEN_SAMPLES:].mean() > 0.5
    return bool((used_to_vary and low > IDLE_LOAD) or surprising(before, steady).mean() > 0.9)


def surprising(past: Samples, new: Samples) -> NDArray[np.bool_]:
    """Which new readings are below what the past drew at no more load, or above it at no less."""
    past_cells, new_cells = (np.rint(part["load"] * LOAD_CELLS).astype(int) for part in (past, new))
    ordered_w = past["power_w"][np.lexsort((past["power_w"], past_cells))]
    cells, counts = np.unique(past_cells, return_counts=True)
    known = counts >= 3
    ends, trim = np.cumsum(counts), counts // 10
    floor_w = np.append(0, ordered_w[ends - counts + trim][known] / TOLERANCE)
    ceiling_w = np.append(ordered_w[ends - 1 - trim][known] * TOLERANCE, np.inf)
    below = new["power_w"] < floor_w[np.searchsorted(cells[known], new_cells, side="right")]
    return below | (new["power_w"] > ceiling_w[np.searchsorted(cells[known], new_cells, side="left")])
