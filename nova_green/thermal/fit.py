"""Fits a room's constants to its log, and measures their error on data that was held out of the fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, least_squares

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.site import inlet
from nova_green.core.site.thermal import AC, OFF, PARASOL_PEAK_W, SLOT_S, Room
from nova_green.core.units import MINUTE_S
from nova_green.errors import InputError
from nova_green.thermal.file import BOUNDS, RoomFile
from nova_green.thermal.log import RoomLog

MAX_STEP_S = 1000.0  # a longer time between rows is a gap; this allows a row every 15 minutes
MAX_HOLE_S = SLOT_S / 5  # the same, where rows were left out, as they may have hidden a change
MIN_STRETCH_S = 0.9 * SLOT_S
MAX_STRETCHES = 30_000  # the latest hundred days
MAX_STEPS = 300_000
MIN_STRETCHES = 24  # with the fan, and with the AC
FOLDS, BLOCK = 4, 6  # stretches are held out in blocks, since neighbours are much alike
ERROR_QUANTILE = 0.99
OUTLIER_C = 0.3  # beyond this, a residual counts less: a door was open, or a sensor was wrong
SENSOR_C = 0.05  # no fit is taken to be better than this, in judging what a log determines
MIN_SIGNAL_TO_NOISE = 3.0
MIN_POWER_ROWS, MIN_FAN_SPAN_PCT = 10, 30.0

FAN = ("fan_rate_per_pct", "heat_c_per_w")
# If the log cannot tell these apart, they are left out of the fit in this order.
WITH_AC = ("ac_outside_gain", "ac_heat_c_per_w", "ac_inlet_gain", "ac_offset_c")
FAN_POWER = ("fan_w_per_pct2", "fan_w_per_pct", "fan_base_w")
ADVICE = {
    "fan_rate_per_pct": "the fan must run at several speeds while it is cooler outside",
    "heat_c_per_w": "the load or the fan's speed must vary more",
    "ac_outside_gain": "the outside temperature must vary more while the AC runs",
    "ac_heat_c_per_w": "the load must vary more while the AC runs",
    "ac_inlet_gain": "the AC must be seen to cool a warm room",
    "ac_offset_c": "the inlet is too erratic while the AC runs",
}


class Calibration(NamedTuple):
    content: RoomFile
    undetermined: dict[str, str]  # for each constant that was not fitted, the reason
    fan_slots: int
    ac_slots: int
    rms_error_c: float  # held out
    rms_change_c: float  # the error of predicting no change, for comparison


class Stretches:
    """Runs of rows about a slot long. The inlet at the end of each is predicted from that at its start."""

    def __init__(self, log: RoomLog) -> None:
        self._log = log
        steps_s = np.diff(log.time_s)
        first, self._last = _stretch_rows(log)
        self._first = first
        lengths = self._last - first
        # For each step between two rows: its stretch and its first row. `_ends` has each stretch's last step.
        self._owner = np.repeat(np.arange(len(first)), lengths)
        self._ends = np.cumsum(lengths) - 1
        self._rows = np.arange(len(self._owner)) + (self._last - 1 - self._ends)[self._owner]
        self._slots = steps_s[self._rows] / SLOT_S
        self.with_ac: Mask = self._sum(log.setting[self._rows] == AC) > 0
        self.start_c: Floats = log.inlet_c[first]
        self.change_c: Floats = log.inlet_c[self._last] - self.start_c

    def errors_c(self, room: Room) -> Floats:
        """For each stretch, the predicted inlet at its end minus the measured one."""
        log, rows = self._log, self._rows
        decay, added_c = inlet.step(room, log.setting[rows], log.outside_c[rows], log.it_w[rows], self._slots)
        so_far = np.cumsum(decay)
        lasting_c = self._sum(added_c * np.exp(so_far[self._ends][self._owner] - so_far))
        return np.exp(self._sum(decay)) * self.start_c + lasting_c - log.inlet_c[self._last]

    def _sum(self, values: NDArray) -> Floats:
        return np.bincount(self._owner, values, len(self._first)).astype(float)


def _stretch_rows(log: RoomLog) -> tuple[Ints, Ints]:
    """The first and the last row of each stretch that has no gap. Only the latest stretches are kept."""
    gaps = np.diff(log.time_s) > np.where(log.after_hole[1:], MAX_HOLE_S, MAX_STEP_S)
    gaps_before = np.append(0, np.cumsum(gaps))
    end_of = np.searchsorted(log.time_s, log.time_s + MIN_STRETCH_S)
    starts, row = [], 0
    while row < len(end_of) and end_of[row] < len(end_of):
        if gaps_before[end_of[row]] == gaps_before[row]:
            starts.append(row)
            row = end_of[row]
        else:
            row += 1
    first = np.array(starts[-MAX_STRETCHES:], dtype=np.intp)
    steps_from_here = np.cumsum((end_of[first] - first)[::-1])[::-1]
    first = first[steps_from_here <= MAX_STEPS]
    return first, end_of[first]


def calibrate(log: RoomLog) -> Calibration:
    stretches = Stretches(log)
    modes = {FAN: ~stretches.with_ac, WITH_AC: stretches.with_ac}
    if max(among.sum() for among in modes.values()) < MIN_STRETCHES:
        raise InputError(
            f"{log.path}: only {len(stretches.with_ac)} slots can be used: a fit needs {MIN_STRETCHES} with "
            f"the AC off or on, from complete rows at most {MAX_STEP_S / MINUTE_S:.0f} minutes apart"
        )
    prior = room = Room().scaled(float(np.quantile(log.it_w, 0.99)) / PARASOL_PEAK_W)
    undetermined: dict[str, str] = {}
    held_out = []
    for names, among in modes.items():
        if among.sum() < MIN_STRETCHES:
            mode = "off" if names == FAN else "on"
            why = f"the AC is {mode} in {among.sum()} slots, and {MIN_STRETCHES} are needed"
            undetermined |= dict.fromkeys(names, why)
            continue
        free = _determined(stretches, among, room, prior, names)
        # Each of the fan's constants is known only as well as the other.
        known = () if names == FAN and len(free) < len(FAN) else free
        undetermined |= {name: ADVICE[name] for name in names if name not in known}
        room = _fit(stretches, among, room, prior, free)[0]
        held_out.append(_held_out_c(stretches, among, room, prior, free))
    watts, unknown_watts = _fit_power(log)
    undetermined |= unknown_watts
    undetermined |= dict.fromkeys(("min_fan_pct", "limit_c"), "no log shows it: set it in the site file")
    fitted = tuple(name for name in Room._fields if name not in undetermined)
    room = _bounded_and_rounded(room._asdict() | watts)
    # The larger error counts, of the fan's and the AC's, however seldom that mode ran.
    error_c = max(float(np.quantile(np.abs(errors_c), ERROR_QUANTILE)) for errors_c in held_out)
    return Calibration(
        RoomFile(room, min(round(error_c, 2), 100.0), fitted),
        undetermined,
        int(modes[FAN].sum()),
        int(modes[WITH_AC].sum()),
        _rms(np.concatenate(held_out)),
        _rms(stretches.change_c),
    )


def _bounded_and_rounded(constants: Mapping[str, float]) -> Room:
    bounded = {key: np.clip(value, *BOUNDS.get(key, (value, value))) for key, value in constants.items()}
    return Room(**{key: float(f"{value:.6g}") for key, value in bounded.items()})


def _rms(values: Floats) -> float:
    return round(float(np.sqrt(np.mean(values**2))), 2)


def _fit(
    stretches: Stretches, among: Mask, room: Room, prior: Room, free: Sequence[str]
) -> tuple[Room, OptimizeResult | None]:
    """The unknowns are multiples of the prior's constants, so that all are near 1. `room` is the start."""
    if not free:
        return room, None
    scale = np.array([getattr(prior, name) for name in free])
    least, most = np.array([BOUNDS[name] for name in free]).T / scale

    def build(multiples: Floats) -> Room:
        return room._replace(**dict(zip(free, (multiples * scale).tolist(), strict=True)))

    result = least_squares(
        lambda multiples: stretches.errors_c(build(multiples))[among],
        np.clip([getattr(room, name) for name in free] / scale, least, most),
        bounds=(least, most),
        loss="soft_l1",
        f_scale=OUTLIER_C,
    )
    return build(result.x), result


def _determined(
    stretches: Stretches, among: Mask, room: Room, prior: Room, names: Sequence[str]
) -> list[str]:
    """The constants whose standard error is within a quarter of their size. The rest keep the prior."""
    free = list(names)
    while result := _fit(stretches, among, room, prior, free)[1]:
        # The factor turns a median absolute error into a standard deviation.
        noise_c = max(1.4826 * float(np.median(np.abs(result.fun))), SENSOR_C)
        _, singular_values, directions = np.linalg.svd(result.jac, full_matrices=False)
        standard_error = noise_c * np.linalg.norm(directions.T / singular_values.clip(1e-12), axis=1)
        # An AC may well ignore the weather, so its constants can be known to be small.
        size = result.x if names == FAN else np.maximum(np.abs(result.x), 1.0)
        uncertain = {name for name, bad in zip(free, standard_error > size / 4, strict=True) if bad}
        # Noise on a steady inlet looks just like an AC that acts at once.
        if stretches.start_c[among].std() < MIN_SIGNAL_TO_NOISE * noise_c:
            uncertain |= {"ac_inlet_gain"}.intersection(free)
        if not uncertain:
            break
        # The offset takes up whatever the others leave, so it is the last to go.
        free.remove(next((name for name in free if name in uncertain - {"ac_offset_c"}), free[0]))
    return free


def _held_out_c(stretches: Stretches, among: Mask, room: Room, prior: Room, free: Sequence[str]) -> Floats:
    folds = (np.cumsum(among) - 1) // BLOCK % FOLDS
    errors_c = []
    for fold in range(FOLDS):
        trained = _fit(stretches, among & (folds != fold), room, prior, free)[0]
        errors_c.append(stretches.errors_c(trained)[among & (folds == fold)])
    return np.concatenate(errors_c)


def _fit_power(log: RoomLog) -> tuple[dict[str, float], dict[str, str]]:
    """The constants of the cooling's own power, and why any are unknown."""
    metered = log.cooling_w > 0
    if not metered.any():
        return {}, dict.fromkeys((*FAN_POWER, "ac_w"), "the log has no cooling_w")
    watts, unknown = {}, {}
    if (cooled := metered & (log.setting == AC)).sum() >= MIN_POWER_ROWS:
        watts["ac_w"] = float(np.median(log.cooling_w[cooled]))
    else:
        unknown["ac_w"] = "too few rows have the AC on and its watts"
    fan_runs = metered & (log.setting > OFF) & (log.setting < AC)
    speeds = log.setting[fan_runs]
    enough_speeds = len(speeds) >= MIN_POWER_ROWS and len(np.unique(speeds // 10)) > 2
    if enough_speeds and np.ptp(speeds) >= MIN_FAN_SPAN_PCT:
        watts |= dict(zip(FAN_POWER, np.polyfit(speeds, log.cooling_w[fan_runs], 2).tolist(), strict=True))
    else:
        unknown |= dict.fromkeys(FAN_POWER, "the fan's watts must be seen at three speeds or more, far apart")
    return watts, unknown
