"""From a window of samples to a power curve.

PAS (Li 2015) reduces the samples to 20 k-means centres and fits a free quintic, which on real telemetry
falls and swings wildly. Here the quintic cannot fall, stray clusters count for less, and a typical server's
shape takes over beyond the loads that were sampled.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from nova_green.core.arrays import Floats, Mask
from nova_green.core.power import (
    CURVE_LOADS,
    CURVE_POINTS,
    MAX_POWER_W,
    MIN_RISE,
    MeasuredCurve,
    is_plausible,
)
from nova_green.curves import sensor
from nova_green.curves.sensor import MIN_SAMPLES, Samples, Status

CLUSTERS = 20
DEGREE = 5

# Shares of full power. The median SPECpower_ssj2008 result draws 28% idle and 65% at half load.
# Production servers idle higher, so for them this errs towards a costly full load, which is the safe side.
TYPICAL = 0.29 + 0.71 * CURVE_LOADS**0.75

STIFFNESS = 0.3  # the cost of bending, against the error of one sample
NOISE_SHARE = 0.02  # larger errors count linearly, not squared
OUTLIER_SHARE = 0.15
OUTLIER_MEDIAN_ERRORS = 6  # four standard deviations of normal noise

# The unknowns are the idle power and the ten rises after it, so "never falls" is "none is negative".
_POINTS = np.tri(CURVE_POINTS)
_BEYOND_DEGREE = 1e4 * np.diff(_POINTS, DEGREE + 1, axis=0)
# Between sampled loads, the curve relaxes to a shape half way from a straight line to the typical one.
_RELAXED_RISES = (1 + np.diff(TYPICAL) / np.diff(TYPICAL).mean()) / 2
_BENDS = np.diff(np.eye(CURVE_POINTS)[1:] / _RELAXED_RISES[:, None], axis=0)

# Threads only slow a problem this small. The limit is process-wide, so fits take turns.
_THREADS = ThreadpoolController()
_ONE_FIT = threading.Lock()


class Fit(NamedTuple):
    status: Status
    power_w: list[float] | None
    samples: int  # the readings that the result rests on
    outliers: int = 0
    loads: tuple[float, float] | None = None  # the lowest and highest that a curve was measured at

    @property
    def measured(self) -> MeasuredCurve | None:
        return MeasuredCurve(self.power_w, *self.loads) if self.power_w and self.loads else None


def fit_curve(window: Samples, scope: str) -> Fit:
    readings = window[sensor.usable(window)]
    status = sensor.diagnose(window, scope)
    if status != Status.OK:
        return Fit(status, None, len(readings))

    scale_w = float(np.median(readings["power_w"]))
    load, power = readings["load"].astype(float), readings["power_w"].astype(float) / scale_w
    labels = cluster(load, power)
    expected = np.interp(load, CURVE_LOADS, _fit_clusters(load, power, labels))
    error = np.abs(power - expected) / np.maximum(expected, 1e-6)
    keep = error <= max(OUTLIER_SHARE, OUTLIER_MEDIAN_ERRORS * float(np.median(error)))
    curve = _fit_clusters(load[keep], power[keep], labels[keep])

    low, high = sensor.load_range(load[keep])
    # A meter that ignores the load would make its host look like the most efficient of all.
    ignores_load = low < 0.25 and high - low > 0.5 and curve[-1] < MIN_RISE * curve[0]
    curve = extrapolate(curve, low, high, _reach(low, high))
    curve_w = np.maximum.accumulate(curve * scale_w).clip(max=MAX_POWER_W).round(1)
    if ignores_load or not is_plausible(curve_w, scope):
        return Fit(Status.IMPLAUSIBLE, None, len(readings))
    return Fit(Status.OK, curve_w.tolist(), int(keep.sum()), int((~keep).sum()), (low, high))


def cluster(load: Floats, power: Floats) -> NDArray[np.int32]:
    """Each sample's k-means cluster. The logarithm keeps a few spikes from claiming all the clusters."""
    points = np.column_stack([load, np.log(power) / 2]).round(3)
    count = min(CLUSTERS, len(np.unique(points[:, 0] + 1j * points[:, 1])))
    with _ONE_FIT, _THREADS.limit(limits=1):
        return KMeans(count, n_init=1, max_iter=30, random_state=0).fit_predict(points)


def _fit_clusters(load: Floats, power: Floats, labels: NDArray[np.int32]) -> Floats:
    """Eleven points of a rising polynomial through the clusters' centres, by reweighted least squares."""
    counts = np.bincount(labels)
    load, power = (np.bincount(labels, values)[counts > 0] / counts[counts > 0] for values in (load, power))
    counts = counts[counts > 0]
    # Clusters at one load count by their size, but a common load must not outweigh a rare one.
    nearby = np.maximum(1 - np.abs(load[:, None] - load) / 0.15, 0) @ counts
    cluster_weights = counts / np.sqrt(np.maximum(nearby, MIN_SAMPLES))
    design = np.column_stack([np.interp(load, CURVE_LOADS, column) for column in _POINTS.T])
    penalties = np.vstack([STIFFNESS * _BENDS, _BEYOND_DEGREE])
    # Starting from the typical shape keeps a spike from pulling the first round to itself.
    expected = np.interp(load, CURVE_LOADS, TYPICAL)
    expected *= np.median(np.repeat(power / expected, counts))
    for _ in range(12):
        error = np.abs(power - expected) / expected
        trust = 1 / np.maximum(error / NOISE_SHARE, 1) / np.maximum(error / (2 * OUTLIER_SHARE), 1)
        weights = np.sqrt(cluster_weights * trust) / expected
        target = np.append(weights * power, np.zeros(len(penalties)))
        rises, _ = nnls(np.vstack([weights[:, None] * design, penalties]), target, maxiter=1000)
        expected = np.maximum(design @ rises, 1e-3)
    return np.cumsum(rises)


def within_reach(low: float, high: float) -> Mask:
    """The points of a curve that rest on samples at these loads."""
    return (low - _reach(low, high) <= CURVE_LOADS) & (high + _reach(low, high) >= CURVE_LOADS)


def _reach(low: float, high: float) -> float:
    """The polynomial holds a little way past its samples."""
    return (high - low) / 10


def extrapolate(curve: Floats, low: float, high: float, reach: float) -> Floats:
    """Continue in the typical shape outside the sampled loads.

    The wider they are, the more the host's own slope counts against the slope typical of its level.
    """
    at_low, at_high = np.interp([low, high], CURVE_LOADS, curve)
    typical_low, typical_high = np.interp([low, high], CURVE_LOADS, TYPICAL)
    own_gain = (at_high - at_low) / max(typical_high - typical_low, 1e-6)
    span = high - low
    gain = span * own_gain + (1 - span) * at_high / typical_high
    above = at_high + gain * (TYPICAL - typical_high)
    below = np.maximum(at_low + gain * (TYPICAL - typical_low), at_low * TYPICAL / typical_low / 2)
    return np.select([high + reach < CURVE_LOADS, low - reach > CURVE_LOADS], [above, below], curve)
