"""Measured solar power, carbon intensity and prices, laid over the days of a weather file."""

import calendar
import logging
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.delimited import Table
from nova_green_sim.inputs.time_series import (
    DAY_SLOTS,
    EPOCH,
    MAX_MISSING_SHARE,
    MAX_SUN_STEP_S,
    NEARBY_DAYS,
    Clock,
    Samples,
    bridged,
    midnight_s,
    patched,
    read_timed,
    samples_of,
    sun_offset_h,
    value_column,
)
from nova_green_sim.inputs.weather import Weather

LOG = logging.getLogger(__name__)

MAX_CARBON_G_PER_KWH = 3000.0
NO_PRICE = (-9999.0, -99_999.0, -999_999.0, -1e6)  # markets have cleared at -999 and at 9999
DARK_SHARE = 0.05  # of an array's peak

PV = r"(\w+_)?(power|pv|solar|output|generation|production|[km]?w|(kilo)?watts)(_\w+)?|meas_val_f|value"
CARBON = r"(\w+_)?(carbon|intensity|g?co[2₂]\w*|moer|emissions?|g_(per_)?kwh)(_\w+)?|value"
PRICE = r"(\w+_)?(price|lb?mp|rrp|tariff|cost|(usd|eur|gbp)_(per_)?[km]wh)(_\w+)?|value"


@dataclass(frozen=True)
class Series:
    path: Path
    samples: Samples
    utc_offset_h: float | None  # what to add to its times for local standard time; None for the weather's
    # Weather from a zone in this range is taken to be of the same place, and its offset is used.
    same_place_h: tuple[float, float] | None = None
    solar: bool = False


def read_pv(path: Path) -> Series:
    """Watts."""
    table, clock = read_timed(path, {"power_w": PV})
    column = value_column(table, PV, r"(^|_)ac(_|$)", r"(^|_)[km]?w$")
    if re.search(r"(^|_)[km]?wh(_|$)", column):
        raise InputError(f"{path}: {column} is energy, but power is needed: give power_w or power_kw")
    values = table.numbers(column, optional=True)
    # SLAC's exports may list other quantities in the same column.
    if "meas_name" in table.cells and "ac_power" in (names := np.char.lower(table.texts("meas_name"))):
        values[names != "ac_power"] = np.nan
    if not (values > 0).any():
        raise InputError(f"{path}: {column} is never above 0")
    # An inverter draws a little at night. Anything far outside its range is a logger's code for no reading.
    peak = float(np.quantile(values[values > 0], 0.95, method="lower"))
    values = np.where((values < -peak / 2) | (values > 100 * peak), np.nan, np.maximum(values, 0.0))
    power_w = values * _watts_per_unit(path, column, peak)
    offset_h = sun_offset_h(clock, power_w)
    if clock.zoned and offset_h != clock.utc_offset_h:  # from the sun, which clocks lead more often than lag
        same_place_h: tuple[float, float] | None = (offset_h - 1, offset_h + 2)
    else:
        same_place_h = _with_summer_time(clock)
    samples = samples_of(table, column, clock.times_s, power_w, MAX_SUN_STEP_S)
    return Series(path, samples, offset_h, same_place_h, solar=True)


def read_carbon(path: Path) -> Series:
    """Grams a kWh. Of Electricity Maps' two columns, the direct emissions."""
    table, clock = read_timed(path, {"carbon_g_per_kwh": CARBON})
    column = value_column(table, CARBON, "[km]wh|intensity", "direct", "actual")
    values = table.numbers(column, optional=True)
    if unit := re.search(r"(?:^|_)(g|kg|lb|t)s?_?(?:co[2₂](?:_?eq?)?_)?(?:per_)?([km])wh", column):
        values *= {"g": 1.0, "kg": 1e3, "lb": 453.592, "t": 1e6}[unit[1]] / (1000 if unit[2] == "m" else 1)
    values[values < 0] = np.nan
    table.require(~(values > MAX_CARBON_G_PER_KWH), column, f"at most {MAX_CARBON_G_PER_KWH:.0f} g/kWh")
    return _grid_series(table, column, clock, values)


def read_price(path: Path) -> Series:
    """In the file's currency, a MWh."""
    table, clock = read_timed(path, {"price_per_mwh": PRICE})
    column = value_column(table, PRICE, "[km]wh", "price")
    table.cells[column] = [re.sub("[$€£]", "", cell) for cell in table.cells[column]]
    values = table.numbers(column, optional=True)
    values[np.isin(values, NO_PRICE)] = np.nan
    if "kwh" in column:
        values *= 10 if re.search(r"(^|_)(c|ct|cents?|p|pence)_(per_)?kwh", column) else 1000
    elif "mwh" not in column and 0 < np.abs(np.nan_to_num(values)).max() < 2:
        raise InputError(f"{path}: {column} looks like a price a kWh: name it price_per_kwh or price_per_mwh")
    return _grid_series(table, column, clock, values)


def _watts_per_unit(path: Path, column: str, peak: float) -> float:
    if unit := re.search(r"(?:^|_)(k|kilo|m|)w(?:atts)?(?:_|$)", column):
        return {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6}[unit[1]]
    if column == "meas_val_f":  # SLAC's exports
        return 1e3
    name, watts = ("kW", 1e3) if peak < 100 else ("W", 1.0)
    if peak < 1000:
        LOG.warning("%s: %s has no unit, and is taken as %s: name it power_w or power_kw", path, column, name)
    return watts


def _with_summer_time(clock: Clock) -> tuple[float, float] | None:
    return None if clock.utc_offset_h is None else (clock.utc_offset_h - 1, clock.utc_offset_h)


def _grid_series(table: Table, column: str, clock: Clock, values: Floats) -> Series:
    samples = samples_of(table, column, clock.times_s, values)
    if not (clock.zoned or clock.local):
        LOG.warning("%s: times are taken as UTC: if they are local, name the column local_time", table.path)
    return Series(table.path, samples, 0.0 if clock.local else clock.utc_offset_h, _with_summer_time(clock))


def on_slots(series: Series, weather: Weather, utc_offset_h: float | None = None) -> Floats:
    """A value for each slot of the weather, from the same month, day and local standard time of any year.

    `utc_offset_h` is what to add to the series' times, as UTC, for its local standard time.
    Days that the series does not cover are NaN throughout.
    """
    if utc_offset_h is None:
        utc_offset_h, zones = series.utc_offset_h, series.same_place_h
        if utc_offset_h is None or (zones and zones[0] <= weather.utc_offset_h <= zones[1]):
            utc_offset_h = weather.utc_offset_h
    # The days on either side help to fill gaps.
    dates = [weather.first_day + timedelta(n) for n in range(-NEARBY_DAYS, weather.days + NEARBY_DAYS)]
    days = np.full((len(dates), DAY_SLOTS), np.nan)
    for years in _shifts(series.samples, dates, utc_offset_h):
        gaps = np.flatnonzero(np.isnan(days).any(axis=1))
        midnights_s = np.array([midnight_s(_moved(dates[n], years)) for n in gaps])
        found = series.samples.slots(midnights_s - utc_offset_h * HOUR_S)
        days[gaps] = np.where(np.isnan(days[gaps]), found, days[gaps])
    days = bridged(days)
    needed = ~_dark(days) if series.solar else np.ones(days.shape, dtype=bool)
    covered = (np.isnan(days) & needed).sum(axis=1) <= MAX_MISSING_SHARE * needed.sum(axis=1)
    covered &= ~np.isnan(days).all(axis=1)
    days = bridged(patched(np.where(np.isnan(days) & ~needed, 0.0, days)), days.size)
    return np.where(covered[:, None], days, np.nan)[NEARBY_DAYS:-NEARBY_DAYS].ravel()


def covered_days(values: Floats) -> Mask:
    """For each day, whether all its slots have a value."""
    return np.asarray(~np.isnan(values).reshape(-1, DAY_SLOTS).any(axis=1))


def _shifts(samples: Samples, dates: list[date], utc_offset_h: float) -> list[int]:
    """The years to add to the weather's dates: none first, and then those that reach the most readings."""
    days, counts = np.unique((samples.start_s + utc_offset_h * HOUR_S) // DAY_S, return_counts=True)
    years_of: dict[tuple[int, int], list[int]] = {}
    for day in dates:
        years_of.setdefault((day.month, day.day), []).append(day.year)
    reached: Counter[int] = Counter()
    for number, count in zip(days.tolist(), counts.tolist(), strict=True):
        day = EPOCH + timedelta(number)
        reached.update({day.year - year: count for year in years_of.get((day.month, day.day), ())})
    return sorted(reached, key=lambda years: (years != 0, -reached[years]))


def _moved(day: date, years: int) -> date:
    """29 February becomes the 28th in a year without one."""
    year = day.year + years
    return date(year, day.month, min(day.day, calendar.monthrange(year, day.month)[1]))


def _dark(days: Floats) -> Mask:
    """Loggers leave out the night: the times away from noon at which no day nearby made much power."""
    padded = np.pad(np.nan_to_num(days), ((NEARBY_DAYS, NEARBY_DAYS), (0, 0)))
    best = np.lib.stride_tricks.sliding_window_view(padded, 2 * NEARBY_DAYS + 1, axis=0).max(axis=2)
    off_noon_h = np.abs(np.arange(DAY_SLOTS) / DAY_SLOTS - 0.5) * 24
    return (best <= DARK_SHARE * best.max(axis=1, keepdims=True)) & (off_noon_h > 3)
