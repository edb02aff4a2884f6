"""The samples remembered for one host, oldest first.

Order is order of arrival. Times serve only to recognise a repeat, so a host whose clock jumps loses nothing.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nova_green.core.power import MAX_POWER_W
from nova_green.curves import sensor
from nova_green.curves.sensor import MIN_SAMPLES, Samples

WINDOW_SAMPLES = 3000
RECENT_SAMPLES = 1000  # never thinned
LOAD_BANDS = 10
# Ten hours at one sample a minute: longer than most unusual jobs, and far shorter than PAS's three days.
CHANGED_SHARE = 0.6
# A long backlog is taken in steps, or a change would slip into the past before it was seen.
STEP_SAMPLES = 200
LOAD_TOLERANCE = 0.05  # counters read a moment apart give loads just outside 0 to 1

SAMPLE = np.dtype([("time_s", "<f8"), ("load", "<f4"), ("power_w", "<f4")])
EMPTY: Samples = np.empty(0, SAMPLE)


def make_samples(time_s: ArrayLike, load: ArrayLike, power_w: ArrayLike) -> Samples:
    """Samples that have a time and a load. Missing power, given as NaN, becomes 0 W."""
    time_s, load, power_w = (np.asarray(column, dtype=float) for column in (time_s, load, power_w))
    valid = np.isfinite(time_s) & (np.abs(load - 0.5) <= 0.5 + LOAD_TOLERANCE)
    samples = np.empty(valid.sum(), SAMPLE)
    samples["time_s"] = time_s[valid]
    samples["load"] = load[valid].clip(0, 1)
    samples["power_w"] = np.nan_to_num(power_w[valid]).clip(-1, 2 * MAX_POWER_W)
    return samples


def unseen(known: Samples, new: Samples) -> Samples:
    """The new samples without repeats."""
    both = np.concatenate([known, new])
    _, first = np.unique(both.view(f"V{SAMPLE.itemsize}"), return_index=True)
    return both[np.sort(first[first >= len(known)])]


def extend(window: Samples, new: Samples, calibration: bool = False) -> Samples:
    """Add samples, and forget those that are surplus or no longer true.

    A calibration that contradicts the window replaces it at once.
    """
    if calibration and len(readings := new[sensor.usable(new)]) >= MIN_SAMPLES:
        contradicts = sensor.surprising(window[sensor.usable(window)], readings)
        window = EMPTY if contradicts.mean() >= CHANGED_SHARE else window
    new = unseen(window, new)
    for start in range(0, len(new), STEP_SAMPLES):
        step = new[start : start + STEP_SAMPLES]
        if sensor.usable(window[-1:]).any() and sensor.is_stuck(window):
            # More of the same would only push good samples out.
            step = step[np.logical_or.accumulate(step["power_w"] != window["power_w"][-1])]
        window = np.concatenate([window, step])
        usable = sensor.usable(window)
        # The latest failed readings stay, as the evidence for a status.
        failed = window[len(window) - np.argmax(np.append(usable[::-1], True)) :][-MIN_SAMPLES:]
        readings = _without_stuck_spells(window[usable], len(step))
        window = np.concatenate([_thin(_since_change(readings), WINDOW_SAMPLES - len(failed)), failed])
    return window


def _without_stuck_spells(readings: Samples, new: int) -> Samples:
    """Drop what a sensor said while it was stuck, once it moves again."""
    ends = np.flatnonzero(np.diff(readings["power_w"])) + 1
    starts = np.append(0, ends)[:-1]
    just_ended = (ends - starts >= MIN_SAMPLES) & (ends >= len(readings) - new)
    keep = np.ones(len(readings), dtype=bool)
    for start, end in zip(starts[just_ended], ends[just_ended], strict=True):
        keep[start:end] = not sensor.is_stuck(readings[:end])
    return readings[keep]


def _since_change(readings: Samples) -> Samples:
    """Drop the past when most recent readings contradict it, as after a change of hardware."""
    split = max(len(readings) - RECENT_SAMPLES, 2 * MIN_SAMPLES)
    needed = CHANGED_SHARE * RECENT_SAMPLES
    if len(readings) - split < needed:
        return readings
    surprising = sensor.surprising(readings[:split], readings[split:])
    if surprising.sum() < needed or sensor.is_stuck(readings):
        return readings
    # New hardware may agree with the old at some loads, so agreement is the weaker evidence.
    agreement = np.cumsum(np.append(0, np.where(surprising, -3, 1)))
    return readings[split + np.argmax(agreement) :]


def _thin(readings: Samples, limit: int) -> Samples:
    """Drop the oldest samples of the most crowded load bands, so that rare loads are remembered."""
    if len(readings) <= limit:
        return readings
    bands = np.minimum(readings["load"] * LOAD_BANDS, LOAD_BANDS - 1).astype(int)
    newer_in_band: NDArray[np.int64] = np.zeros(len(readings), dtype=np.int64)
    for band in range(LOAD_BANDS):
        members = np.flatnonzero(bands == band)
        newer_in_band[members] = np.arange(len(members))[::-1]
    newer_in_band[-RECENT_SAMPLES:] = -1
    return readings[np.sort(np.argsort(newer_in_band, kind="stable")[:limit])]
