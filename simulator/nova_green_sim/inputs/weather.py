"""The outside temperature and the sunshine of a site, from a typical year or from measurements."""

import importlib.resources
import re
from dataclasses import dataclass, replace
from datetime import UTC, date, timedelta
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.delimited import Table
from nova_green.formats.notes import doubt, tell
from nova_green.formats.units import Unit, measure
from nova_green.formats.zones import standard_offset_h, unix_times, zone_in
from nova_green_sim.inputs import series_units
from nova_green_sim.inputs.epw_tmy import Year, read_typical_year
from nova_green_sim.inputs.publishers import START, is_json
from nova_green_sim.inputs.series_file import Quantity, Reading, SeriesFile, read_series
from nova_green_sim.inputs.time_series import (
    DAY_SLOTS,
    EPOCH,
    FAINT_SUN,
    FAR_ZONE_H,
    MAX_MISSING_SHARE,
    MAX_SUN_STEP_S,
    NEARBY_DAYS,
    bridged,
    patched,
    samples_of,
    sun_centre,
    sun_offset_h,
    sun_zone,
)

FULL_SUN_W_PER_M2 = 1000.0
MAX_DAYS = 3660
AIR_RANGE_C = (-90.0, 70.0)
GHI_RANGE_W_PER_M2 = (-50.0, 2000.0)  # pyranometers read a little below 0 at night
NO_READING = r"-?9{2,}(\.9+)?|-9900|-7999|-10{4,}"  # the codes of EPW, TMY3 and data loggers
LEAST_PEAK_W_PER_M2 = 5.0  # an hour of full sun is 1 in kW/m2 and 3.6 in MJ/m2
HOTTEST_MEAN_C = 42.0
USUAL_SUN_ERROR_H = 1.5  # typical years with modelled sunshine can be most of an hour late

AIR = r"(\w+_)?(temp|temperature|tamb|t2m|tdry|t_?air|dry_?bulb)(_\w+)?|outside_c"
GHI = (
    r"(\w+_)?(ghi|global_horizontal|irradiance|irradiation|(shortwave|solar|global)_radiation|sfc_sw_dwn)(_\w+)?"
    r"|g_[hi]"
)
AIR_TEMPERATURE = Quantity(
    "air_temperature",
    "the temperature of the outside air",
    AIR,
    r"module|cell|panel|dew|dewpoint|wet|soil|ground|apparent|feels|indoor|inside|inlet|water|sea|battery|flag",
    ("air|amb|outside|outdoor|dry|2m", r"_c$|^temperature$"),
    series_units.temperature,
    "C, F or K",
)
IRRADIANCE = Quantity(
    "ghi",
    "the global horizontal irradiance",
    GHI,
    r"direct|dni|beam|normal|diffuse|dhi|poa|plane|tilted|gti|g_i|clear_?sky|clrsky|extraterrestrial|toa|uv"
    r"|longwave|net|reflected|uncert\w*|source|flag",
    ("ghi|global|^g_h$", r"^ghi(_w_m_?[2²])?$", "^(?!.*instant)"),
    series_units.irradiance,
    "W/m2, kWh/m2 or J/cm2",
)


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
        year = read_typical_year(path)
    assert year
    return _of_year(year, year.local_s, year.utc_offset_h)


def read_weather(path: Path, choices: Choices = NO_CHOICES) -> Weather:
    """An EPW or TMY3 file, or a table of times, air temperatures and irradiance."""
    if is_json(path) or not (year := read_typical_year(path)):
        return _of_table(read_series(path, [AIR_TEMPERATURE, IRRADIANCE], choices), choices)
    choices.allow(path, ["time_zone"])
    local_s, offset_h, zone = _clock_of(year, choices)
    weather = _of_year(year, local_s, offset_h)
    if 0 < weather.sun.max() * FULL_SUN_W_PER_M2 < LEAST_PEAK_W_PER_M2:
        doubt(path, f"ghi is always below {LEAST_PEAK_W_PER_M2:g} W/m2: check its unit")
    tell(
        path,
        f"read the dry-bulb temperature in C and the GHI in W/m2 from {year.format}; times are at the end of "
        f"each interval, in {zone}, and the site is at UTC{offset_h:+g}",
    )
    return weather


def _clock_of(year: Year, choices: Choices) -> tuple[Floats, float, str]:
    """The rows' local standard times, the site's offset, and the zone that the rows were written in."""
    table, local_s, offset_h = year[:3]
    if choices.get("time_zone"):
        if not (zone := zone_in(choices.get("time_zone"))):
            raise choices.refusal(table.path, "time_zone", "UTC, an offset such as UTC+10, or a zone's name")
        site_h = offset_h if zone is UTC else standard_offset_h(zone, local_s[0])
        return _in_its_year(unix_times(local_s, zone)[0] + site_h * HOUR_S), site_h, str(zone)
    # Clouds move the brightest hour, but not the middle of the daylight.
    daylight = _sun(table, "ghi", table.numbers("ghi", optional=True)) > 0.005
    hour, closeness = sun_centre(local_s, daylight.astype(np.float64))
    noon_h, most_h = 12.0, 2.5
    if year.longitude and abs(from_sun_h := _signed_h(offset_h - year.longitude / 15)) < FAR_ZONE_H:
        # Over a few days, rows of whole hours and the equation of time add up to an hour.
        noon_h, most_h = 12 + from_sun_h, 0.7 if np.ptp(local_s) > 300 * DAY_S else 1.5
    off_h, fits_utc = abs(_signed_h(hour - noon_h)), abs(_signed_h(hour + offset_h - noon_h)) < min(most_h, 1)
    if closeness > FAINT_SUN and off_h > (most_h if fits_utc else max(most_h, USUAL_SUN_ERROR_H)):
        seen = f"the sun is highest at {hour:.1f} h, but at {noon_h:.1f} h in the header's UTC{offset_h:+g}"
        advice = f"give {choices.flag('time_zone', 'ZONE')}"
        if fits_utc and abs(offset_h) > USUAL_SUN_ERROR_H:
            doubt(table.path, f"{seen}, so the times are taken as UTC: if they are not, {advice}")
            return _in_its_year(local_s + offset_h * HOUR_S), offset_h, "UTC"
        doubt(table.path, f"{seen}: if the times are in another zone, such as UTC, {advice}")
    return local_s, offset_h, "local standard time"


def _signed_h(hours: float) -> float:
    return (hours + 12) % 24 - 12


def _in_its_year(local_s: Floats) -> Floats:
    """The hours that a shift moves out of a whole typical year come in at its other end."""
    year = np.datetime64(int(np.median(local_s)), "s").astype("datetime64[Y]")
    start_s, end_s = np.array([year, year + 1]).astype("datetime64[s]").astype(float)
    is_that_year = abs(local_s.min() - start_s) < DAY_S and abs(local_s.max() - end_s) < DAY_S
    return start_s + (local_s - start_s) % (end_s - start_s) if is_that_year else local_s


def _of_year(year: Year, local_s: Floats, offset_h: float) -> Weather:
    table = year.table
    outside_c = _readings(table, "temp_air", table.numbers("temp_air", optional=True), AIR_RANGE_C, "C")
    sun = _sun(table, "ghi", table.numbers("ghi", optional=True))
    return _laid_out(table, {"temp_air": (local_s, outside_c), "ghi": (local_s, sun)}, offset_h)


def _of_table(found: SeriesFile, choices: Choices) -> Weather:
    table, clock, (air, ghi) = found.table, found.clock, found.readings
    outside_c = _readings(table, air.column, air.values, AIR_RANGE_C, "C", air)
    sun = _sun(table, ghi.column, ghi.values, ghi)
    units = [_unit_of(found, air, "C"), _unit_of(found, ghi, "W/m2")]
    if (outside_c > HOTTEST_MEAN_C).sum() > np.isfinite(outside_c).sum() / 2:
        found.doubt_unit(air, f"is mostly above {HOTTEST_MEAN_C:g} C, as if it were in F")
    if 0 < np.nan_to_num(sun).max() * FULL_SUN_W_PER_M2 < LEAST_PEAK_W_PER_M2:
        found.doubt_unit(ghi, f"is always below {LEAST_PEAK_W_PER_M2:g} W/m2, as if it were in a larger unit")

    sun_clock = clock
    # Open-Meteo's temperature is that of the row's time, but this is the mean of the time before it.
    if re.fullmatch(r"shortwave_radiation(_w_m_?[2²]?)?", ghi.column) and not choices.get("time_marks"):
        sun_clock = replace(clock, times_s=clock.times_s - clock.step_s * (clock.marks == START))
        units[1] += " over the interval before its time"
    offset_h = sun_offset_h(sun_clock, sun)
    if not (clock.zoned or offset_h):
        advice = choices.flag("time_zone", "ZONE")
        doubt(table.path, f"times have no zone, so carbon and prices in UTC are not shifted: give {advice}")

    def local_s(times_s: Floats) -> Floats:
        times_s = times_s + offset_h * HOUR_S
        return _in_its_year(times_s) if clock.times and clock.times.typical else times_s

    columns = {air.column: (local_s(clock.times_s), outside_c), ghi.column: (local_s(sun_clock.times_s), sun)}
    if len(columns) < 2:
        raise InputError(f"{table.path}: {air.column} cannot be both the temperature and the irradiance")
    weather = _laid_out(table, columns, offset_h)
    found.tell(units, sun_zone(table.path, sun_clock, sun, offset_h, choices))
    return weather


def _unit_of(found: SeriesFile, reading: Reading, usual: str) -> str:
    if reading.unit:
        return reading.unit.name
    if re.search(r"[(\[]", found.table.title(reading.column)):
        found.doubt_unit(reading, f"has no known unit, and is taken as {usual}")
    return f"{usual} (assumed)"


def _laid_out(table: Table, columns: dict[str, tuple[Floats, Floats]], offset_h: float) -> Weather:
    """From the local times and the values of the temperature, and then of the sun."""
    path, (air, ghi) = table.path, columns
    local_s = columns[air][0]
    first = local_s.min() // DAY_S
    table.require(local_s / DAY_S < first + MAX_DAYS, next(iter(table.cells)), f"within {MAX_DAYS} days")
    midnights_s = np.arange(first, local_s.max() // DAY_S + 1) * DAY_S
    days = {
        name: samples_of(table, name, times_s, values, MAX_SUN_STEP_S).slots(midnights_s)
        for name, (times_s, values) in columns.items()
    }
    missing = np.isnan(bridged(days[air]) + bridged(days[ghi])).mean(axis=1)
    whole = np.flatnonzero(missing <= MAX_MISSING_SHARE)
    if not len(whole):
        raise InputError(f"{path}: covers no whole day with both {air} and {ghi}")
    kept, first_day = slice(whole[0], whole[-1] + 1), EPOCH + timedelta(first + int(whole[0]))
    return Weather(first_day, offset_h, *(_filled(path, name, days[name][kept], first_day) for name in days))


def _readings(
    table: Table,
    column: str,
    values: Floats,
    limits: tuple[float, float],
    unit: str,
    reading: Reading | None = None,
) -> Floats:
    """NaN for a code that means no reading. Any other value out of range is most likely in another unit."""
    outside = (values < limits[0]) | (values > limits[1])
    if not outside.any():
        return values
    written, _ = measure(table, column, Unit, None)
    codes = [value for value in np.unique(written[outside]) if re.fullmatch(NO_READING, f"{value:.10g}")]
    advice = f": check its sign and unit, or give {reading.choices.flag('unit', 'UNIT')}" if reading else ""
    table.require(
        ~outside | np.isin(written, codes), column, f"from {limits[0]:g} to {limits[1]:g} {unit}{advice}"
    )
    return np.where(outside, np.nan, values)


def _sun(table: Table, column: str, values: Floats, reading: Reading | None = None) -> Floats:
    values = _readings(table, column, values, GHI_RANGE_W_PER_M2, "W/m2", reading)
    return np.maximum(values, 0) / FULL_SUN_W_PER_M2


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
        doubt(path, f"{hours} hours without {column} are filled from nearby days")
    return bridged(patched(days), days.size).ravel()
