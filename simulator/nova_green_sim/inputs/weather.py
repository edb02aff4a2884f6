"""The outside temperature and the sunshine of a site, from a typical year or from measurements."""

import importlib.resources
import logging
import re
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.delimited import Table
from nova_green_sim.inputs.epw_tmy import read_typical_year
from nova_green_sim.inputs.time_series import (
    DAY_SLOTS,
    EPOCH,
    MAX_MISSING_SHARE,
    MAX_SUN_STEP_S,
    NEARBY_DAYS,
    bridged,
    patched,
    read_timed,
    samples_of,
    sun_offset_h,
    value_column,
)

LOG = logging.getLogger(__name__)

FULL_SUN_W_PER_M2 = 1000.0
MAX_DAYS = 3660
AIR_RANGE_C = (-90.0, 70.0)
GHI_RANGE_W_PER_M2 = (-50.0, 2000.0)  # pyranometers read a little below 0 at night
NO_READING = r"-?9{2,}(\.9+)?|-9900|-7999|-10{4,}"  # the codes of EPW, TMY3 and data loggers

AIR = r"(\w+_)?(temp|temperature|tamb|t2m|dry_?bulb)(_\w+)?|outside_c"
GHI = r"(\w+_)?(ghi|global_horizontal|irradiance|shortwave_radiation|solar_radiation)(_\w+)?"


@dataclass(frozen=True)
class Weather:
    """A value for each slot of whole days, from midnight of `first_day` in local standard time."""

    first_day: date
    utc_offset_h: float
    outside_c: Floats
    sun: Floats  # global horizontal irradiance, as a share of 1000 W/m2

    @property
    def days(self) -> int:
        return len(self.sun) // DAY_SLOTS


def default_weather() -> Weather:
    """The typical year of Greensboro, North Carolina, that pvlib ships."""
    with importlib.resources.as_file(importlib.resources.files("pvlib") / "data" / "723170TYA.CSV") as path:
        return read_weather(path)


def read_weather(path: Path) -> Weather:
    """An EPW or TMY3 file, or a table of times, air temperatures and irradiance."""
    if year := read_typical_year(path):
        table, local_s, offset_h = year
        air, ghi = "temp_air", "ghi"
        outside_c, sun = _outside_c(table, air), _sun(table, ghi)
    else:
        table, clock = read_timed(path, {"air_temperature": AIR, "ghi": GHI})
        air = value_column(table, AIR, "air|amb|outside|outdoor|dry|2m", r"_c$|^temperature$")
        ghi = value_column(table, GHI, "ghi|global", r"^ghi(_w_m[2²])?$")
        outside_c, sun = _outside_c(table, air), _sun(table, ghi)
        offset_h = sun_offset_h(clock, sun)
        local_s = clock.times_s + offset_h * HOUR_S
        if not (clock.zoned or offset_h):
            LOG.warning("%s: times have no zone, so carbon and prices in UTC are not shifted", path)

    first = local_s.min() // DAY_S
    table.require(local_s / DAY_S < first + MAX_DAYS, next(iter(table.cells)), f"within {MAX_DAYS} days")
    midnights_s = np.arange(first, local_s.max() // DAY_S + 1) * DAY_S
    columns = {air: outside_c, ghi: sun}
    days = {
        name: samples_of(table, name, local_s, values, MAX_SUN_STEP_S).slots(midnights_s)
        for name, values in columns.items()
    }
    missing = np.isnan(bridged(days[air]) + bridged(days[ghi])).mean(axis=1)
    whole = np.flatnonzero(missing <= MAX_MISSING_SHARE)
    if not len(whole):
        raise InputError(f"{path}: covers no whole day with both {air} and {ghi}")
    kept, first_day = slice(whole[0], whole[-1] + 1), EPOCH + timedelta(first + int(whole[0]))
    return Weather(first_day, offset_h, *(_filled(path, name, days[name][kept], first_day) for name in days))


def _readings(table: Table, column: str, values: Floats, limits: tuple[float, float], unit: str) -> Floats:
    """NaN for a code that means no reading. Any other value out of range is most likely in another unit."""
    outside = (values < limits[0]) | (values > limits[1])
    written = table.numbers(column, optional=True) if outside.any() else values
    codes = [value for value in np.unique(written[outside]) if re.fullmatch(NO_READING, f"{value:.10g}")]
    table.require(~outside | np.isin(written, codes), column, f"from {limits[0]:g} to {limits[1]:g} {unit}")
    return np.where(outside, np.nan, values)


def _outside_c(table: Table, column: str) -> Floats:
    values = table.numbers(column, optional=True)
    if re.search(r"_((deg_?)?f|fahrenheit)$", column):
        values = (values - 32) / 1.8
    elif re.search(r"_(k|kelvin)$", column):
        values = values - 273.15
    return _readings(table, column, values, AIR_RANGE_C, "C")


def _sun(table: Table, column: str) -> Floats:
    values = table.numbers(column, optional=True) * (1000 if re.search(r"_kw_(per_)?m", column) else 1)
    return np.maximum(_readings(table, column, values, GHI_RANGE_W_PER_M2, "W/m2"), 0) / FULL_SUN_W_PER_M2


def _filled(path: Path, column: str, days: Floats, first_day: date) -> Floats:
    days = bridged(days)
    empty = np.isnan(days).all(axis=1)
    run = np.convolve(empty, np.ones(NEARBY_DAYS + 1)) > NEARBY_DAYS
    if run.any():
        day = first_day + timedelta(int(run.argmax()) - NEARBY_DAYS)
        raise InputError(
            f"{path}: {column} is missing for over {NEARBY_DAYS} days from {day}: cut the file there"
        )
    if hours := round(np.isnan(days).sum() * SLOT_S / HOUR_S):
        LOG.warning("%s: %d hours without %s are filled from nearby days", path, hours, column)
    return bridged(patched(days), days.size).ravel()
