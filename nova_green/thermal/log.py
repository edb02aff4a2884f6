"""An operator's log of a room, in our units and in order of time."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.site.quantities import QUANTITIES
from nova_green.core.site.thermal import AC, FULL_FAN
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import keys_for, read_timed_columns, tell_columns
from nova_green.formats.delimited import Table
from nova_green.formats.notes import doubt
from nova_green.formats.time_columns import with_time_column
from nova_green.formats.timestamps import DAY_NUMBERS, TIME_KEYS, check_clock_changes, in_words, read_times
from nova_green.formats.values import MISSING

SETTINGS = ("fan_pct", "ac")
# Each column, and the other names that the message of a missing one offers.
MEASURED = {
    "inlet_c": "inlet_f, inlet_k",
    "outside_c": "outside_f, outside_k",
    "it_w": "it_kw",
    "cooling_w": "cooling_kw",
}
LEAST_IT_W = 100.0  # of a whole room
SPIKE_C = 8.0  # a single reading this far beyond both its neighbours is a fault of the sensor
SWITCH = dict.fromkeys(("1", "on", "true", "yes"), 1.0) | dict.fromkeys(("0", "off", "false", "no"), 0.0)
SWITCH |= dict.fromkeys(MISSING, np.nan)


class RoomLog(NamedTuple):
    """The usable rows. Each row's load, weather and setting hold until the next."""

    path: Path
    rows: int  # with the unusable ones
    time_s: Floats
    inlet_c: Floats
    outside_c: Floats
    it_w: Floats
    setting: Floats
    cooling_w: Floats  # NaN where it is not known
    after_hole: Mask  # a row before this one was unusable


def read_log(path: Path, choices: Choices = NO_CHOICES) -> RoomLog:
    choices.allow(path, [*keys_for([*MEASURED, *SETTINGS]), *TIME_KEYS])
    table, time = with_time_column(read_timed_columns(path, SETTINGS, choices, list(MEASURED)), choices)
    times = read_times(table, time, choices)
    time_s = times.times_s
    if time_s.min() >= DAY_NUMBERS[0] and time_s.max() <= DAY_NUMBERS[1] and (time_s % 1).any():
        raise table.error(0, "time looks like a spreadsheet's day numbers: format the column as dates")
    inlet_c = _measured(table, "inlet_c", *_plausible_range("inlet"))
    outside_c = _measured(table, "outside_c", *_plausible_range("outside"))
    it_w = _measured(table, "it_w", *_plausible_range("it_power"))
    cooling_w = _measured(table, "cooling_w", 0.0, 1e8, optional=True)
    fan_pct = _plausible(table, "fan_pct", table.numbers("fan_pct", optional=True), 0.0, FULL_FAN, "")
    if 0 < np.nan_to_num(fan_pct).max() <= 1:
        raise InputError(f"{path}: no fan_pct is above 1: if these are shares, multiply them by 100")
    ac = _switch(table, "ac")
    for name, column in {"inlet": inlet_c, "outside": outside_c, "it": it_w, "ac": ac}.items():
        if np.isnan(column).all():
            raise InputError(f"{path}: the {name} column has no values")
    if np.nanmax(it_w) < LEAST_IT_W:
        doubt(path, f"it_w is at most {np.nanmax(it_w):g} W: for kW, give {choices.flag('it_w.unit', 'kW')}")
    elif 0 < np.nan_to_num(cooling_w).max() < np.nanmax(it_w) / 500:
        doubt(path, f"cooling_w is tiny beside it_w: for kW, give {choices.flag('cooling_w.unit', 'kW')}")
    check_clock_changes(table, times, inlet_c, choices)
    tell_columns(table, in_words(table, time, times))
    # Adding `ac`, which is 0 or NaN here, makes the setting unknown where the state of the AC is.
    setting = np.where(ac == 1, AC, fan_pct + ac)

    order = np.argsort(time_s, kind="stable")
    complete = np.isfinite(inlet_c + outside_c + it_w + setting)
    kept, after_hole = _usable_rows(time_s[order], inlet_c[order], complete[order])
    columns = (column[order][kept] for column in (time_s, inlet_c, outside_c, it_w, setting, cooling_w))
    time_s, inlet_c, outside_c, it_w, setting, cooling_w = columns
    return RoomLog(path, len(order), time_s, inlet_c, outside_c, it_w, setting, cooling_w, after_hole)


def _usable_rows(time_s: Floats, inlet_c: Floats, complete: Mask) -> tuple[Mask, Mask]:
    """Of rows in order of time: which to keep, and which of those come after an unusable row."""
    # Exports that overlap repeat rows. Rows that differ at one time are two clocks, as when summer time ends.
    repeat = np.append(False, np.diff(time_s) == 0)
    clash = repeat & np.append(False, np.diff(inlet_c) != 0)
    usable = complete & ~clash & ~np.append(clash[1:], False)

    rows = np.flatnonzero(usable & ~repeat)
    rise_c = np.diff(inlet_c[rows])
    spike = (np.minimum(np.abs(rise_c[:-1]), np.abs(rise_c[1:])) > SPIKE_C) & (rise_c[:-1] * rise_c[1:] < 0)
    usable[rows[1:-1][spike]] = False
    kept = usable & ~repeat
    return kept, np.diff(np.cumsum(~usable)[kept], prepend=0) > 0


def _plausible_range(name: str) -> tuple[float, float]:
    return QUANTITIES[name].least, QUANTITIES[name].most


def _measured(table: Table, column: str, least: float, most: float, optional: bool = False) -> Floats:
    names = f"{column}, {MEASURED[column]}"
    if column in table.cells:
        hint = f"; the name gives the unit: {names}"
        return _plausible(table, column, table.numbers(column, optional=True), least, most, hint)
    if optional:
        return np.full(len(table.lines), np.nan)
    advice = f"to use another, give --read {column}.column=NAME"
    raise InputError(f"{table.path}: the header has none of the columns {names}; {advice}")


def _plausible(table: Table, column: str, values: Floats, least: float, most: float, hint: str) -> Floats:
    """A few odd values are a sensor's faults, and are left out. Many mean another unit."""
    odd = (values < least) | (values > most)
    if odd.sum() > np.isfinite(values).sum() / 2:
        table.require(~odd, column, f"from {least:g} to {most:g}{hint}")
    return np.where(odd, np.nan, values)


def _switch(table: Table, column: str) -> Floats:
    words = [re.sub(r"[.,]0+$", "", text.lower().removeprefix("'")) for text in table.texts(column)]
    table.require(np.array([word in SWITCH for word in words]), column, "on or off, or 1 or 0")
    return np.array([SWITCH[word] for word in words])
