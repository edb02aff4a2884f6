"""Measured solar power, carbon intensity and prices, laid over the days of a weather file."""

import calendar
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.notes import doubt
from nova_green_sim.inputs import series_units
from nova_green_sim.inputs.series_file import Quantity, SeriesFile, read_series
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
    samples_of,
    sun_offset_h,
    sun_zone,
)
from nova_green_sim.inputs.weather import Weather

MAX_CARBON_G_PER_KWH = 3000.0
NO_PRICE = (-9999.0, -99_999.0, -999_999.0, -1e6)  # markets have cleared at -999 and at 9999
DARK_SHARE = 0.05  # of an array's peak
LEAST_PEAK_W = 50.0  # a single panel gives more
LEAST_PEAK = 2.0  # of prices a MWh and of grams a kWh: smaller values are in a unit 1000 times as large
# The most that a MWh usually costs, by the currency in the unit's name. Other currencies have no limit.
USUAL_PRICES = {
    r"[$€£]|EUR|USD|GBP|CHF|AUD|CAD|NZD|currency|[a-zöø¢]+/": 3000.0,
    r"SEK|NOK|DKK|KR/": 30_000.0,
}

PV = r"(\w+_)?(power|pv|solar|output|generation|production|[km]?w|(kilo)?watts)(_\w+)?|meas_val_f|value"
CARBON = r"(\w+_)?(carbon|intensity|g?co[2₂]\w*|[ma]oer|emissions?|g_(per_)?kwh)(_\w+)?|value"
PRICE = (
    r"(\w+_)?(prices?|lb?mp|rrp|tariff|cost|(usd|eur|gbp|sek|nok|dkk|ct|[öøo]re)_(per_)?[km]wh)(_\w+)?|value"
)
SOLAR_POWER = Quantity(
    "power_w",
    "the power of solar panels",
    PV,
    r"load|consum\w+|usage|home|house|grid|battery|import|export|demand|forecast|capacity|limit|wind|reactive"
    r"|apparent|factor|voltage|current|temp\w*|irradiance|radiation|m[2²]|pct|k?var?|v|amps?|hz",
    (r"^(?!.*(^|_)[km]?wh(_|$))", r"(^|_)ac(_|$)", r"(^|_)(pv|solar)(_|$)", r"(^|_)[km]?w$"),
    series_units.solar_power,
    "W, kW or kWh",
    follows_sun=True,
)
CARBON_INTENSITY = Quantity(
    "carbon_g_per_kwh",
    "the carbon intensity of the grid",
    CARBON,
    r"pct|percent\w*|share|price|cost|index|forecast|ppm|total|free|low|nox|so2|ch4|n2o",
    ("[km]wh|intensity", "direct", "actual"),
    series_units.carbon,
    "g/kWh, t/MWh or lb/MWh",
)
ENERGY_PRICE = Quantity(
    "price_per_mwh",
    "the price of energy from the grid",
    PRICE,
    r"congestion|loss|losses|component|mcc|mlc|sell\w*|export|feed|forecast|intraday|imbalance|gas|carbon|co2"
    r"|volume|pct",
    (r"^(total_)?lb?mp(_|$)", "[km]wh", "price"),
    series_units.price,
    "EUR/MWh, USD/kWh or ct/kWh",
)


def _forecast_of(quantity: Quantity) -> Quantity:
    """In a file that has both the outcome and its forecast, the forecast is meant."""
    return quantity._replace(
        pattern=rf"{quantity.pattern}|\w*forecast\w*",
        others=quantity.others.replace("|forecast", ""),
        preferred=("forecast", *quantity.preferred),
    )


@dataclass(frozen=True)
class Series:
    path: Path
    samples: Samples
    utc_offset_h: float | None  # what to add to its times for local standard time; None for the weather's
    # Weather from a zone in this range is taken to be of the same place, and its offset is used.
    same_place_h: tuple[float, float] | None = None
    solar: bool = False
    local: bool = False  # its times are those of the site's clock, in a zone that it does not name


def read_pv(path: Path, choices: Choices = NO_CHOICES, is_forecast: bool = False) -> Series:
    """Watts."""
    found = read_series(path, [_forecast_of(SOLAR_POWER) if is_forecast else SOLAR_POWER], choices)
    table, clock, (reading,) = found.table, found.clock, found.readings
    column, values, unit = reading[:3]
    # An inverter's kWh may be those of the row, of the day so far, or of its whole life.
    if unit and unit.per_row and not choices.get("unit"):
        raise InputError(
            f"{path}: {column} is energy, but power is needed: give power_w or power_kw, "
            f"or {choices.flag('unit', unit.name)} if each row has the energy of its own interval"
        )
    # SLAC's exports may list other quantities in the same column.
    if "meas_name" in table.cells and "ac_power" in (names := np.char.lower(table.texts("meas_name"))):
        values[names != "ac_power"] = np.nan
    values = _produced(path, column, values)
    # An inverter draws a little at night. Anything far outside its range is a logger's code for no reading.
    peak = _peak(values)
    power_w = np.where((values < -peak / 2) | (values > 100 * peak), np.nan, np.maximum(values, 0.0))
    if unit:
        name = unit.name
        if peak < LEAST_PEAK_W:
            found.doubt_unit(reading, f"is in {name}, and so reaches only {peak:g} W")
    else:
        name, power_w = ("kW", power_w * 1e3) if peak < 100 else ("W", power_w)
        found.doubt_unit(reading, f"has no unit, and is taken as {name}")
    offset_h = sun_offset_h(clock, power_w)
    if clock.zoned and offset_h != clock.utc_offset_h:  # from the sun, which clocks lead more often than lag
        same_place_h: tuple[float, float] | None = (offset_h - 1, offset_h + 2)
    else:
        same_place_h = _with_summer_time(clock)
    samples = samples_of(table, column, clock.times_s, power_w, MAX_SUN_STEP_S)
    found.tell([name], sun_zone(path, clock, power_w, offset_h, choices))
    return Series(path, samples, offset_h, same_place_h, solar=True)


def read_carbon(path: Path, choices: Choices = NO_CHOICES, is_forecast: bool = False) -> Series:
    """Grams a kWh. Of Electricity Maps' two columns, the direct emissions."""
    found = read_series(path, [_forecast_of(CARBON_INTENSITY) if is_forecast else CARBON_INTENSITY], choices)
    column, values, unit = (reading := found.readings[0])[:3]
    if (values < 0).sum() > (values >= 0).sum():
        doubt(path, f"{column} is mostly below 0, and those rows are left out: check its sign")
    values[values < 0] = np.nan
    rule = f"at most {MAX_CARBON_G_PER_KWH:.0f} g/kWh: check its unit, or give {choices.flag('unit', 'UNIT')}"
    found.table.require(~(values > MAX_CARBON_G_PER_KWH), column, rule)
    tiny = 0 < np.nan_to_num(values).max() < LEAST_PEAK
    if tiny and not unit:
        raise InputError(
            f"{path}: {found.about_unit(reading, 'has no known unit, and is too small for g/kWh')}"
        )
    if not unit:
        found.doubt_unit(reading, "has no known unit, and is taken as g/kWh")
    elif tiny:
        found.doubt_unit(reading, f"is in {unit.name}, and so is always below {LEAST_PEAK:g} g/kWh")
    return _grid_series(found, unit.name if unit else "g/kWh", choices)


def read_price(path: Path, choices: Choices = NO_CHOICES, is_forecast: bool = False) -> Series:
    """In the file's currency, a MWh."""
    found = read_series(path, [_forecast_of(ENERGY_PRICE) if is_forecast else ENERGY_PRICE], choices)
    column, values, unit = (reading := found.readings[0])[:3]
    values[np.isin((values / (unit.factor if unit else 1)).round(6), NO_PRICE)] = np.nan
    name, given = unit.name if unit else "currency/MWh", values[~np.isnan(values)]
    tiny = 0 < np.abs(given).max(initial=0) < LEAST_PEAK
    if tiny and not unit:
        raise InputError(f"{path}: {found.about_unit(reading, 'looks like a price a kWh, but has no unit')}")
    if not (unit or re.search(r"(^|_)(lb?mp|rrp)(_|$)", column)):  # markets quote these a MWh
        found.doubt_unit(reading, "has no known unit, and is taken as a price a MWh")
    usual = float(np.median(given)) if len(given) else 0.0
    most = next((most for currency, most in USUAL_PRICES.items() if re.match(currency, name)), np.inf)
    if tiny or usual > most:
        found.doubt_unit(reading, f"is in {name}, and so a MWh usually costs {usual:,.6g}")
    if usual < 0:
        doubt(path, f"{column} is mostly below 0, so that using energy earns money: check its sign")
    return _grid_series(found, name, choices)


def _peak(values: Floats) -> float:
    return float(np.quantile(values[values > 0], 0.95, method="lower"))


def _produced(path: Path, column: str, values: Floats) -> Floats:
    """With production above 0. A meter that counts what a site takes shows it below 0."""
    if not (values > 0).any():
        sign = ": if it counts production as negative, reverse its sign" if (values < 0).any() else ""
        raise InputError(f"{path}: {column} is never above 0{sign}")
    peak = _peak(values)
    deep = values[values < -peak / 2]
    if len(deep) < 0.1 * np.isfinite(values).sum():
        return values
    # A code for no reading is always the same number.
    if len(np.unique(deep)) > 2 and np.median(deep) < -5 * peak:
        doubt(path, f"{column} is far below 0 by day and barely above it at night, so its sign is reversed")
        return -values
    doubt(
        path, f"{column} is far below 0 in {len(deep)} rows, which are left out: check its sign and its meter"
    )
    return values


def _with_summer_time(clock: Clock) -> tuple[float, float] | None:
    return None if clock.utc_offset_h is None else (clock.utc_offset_h - 1, clock.utc_offset_h)


def _grid_series(found: SeriesFile, unit: str, choices: Choices) -> Series:
    table, clock, (reading,) = found.table, found.clock, found.readings
    samples = samples_of(table, reading.column, clock.times_s, reading.values)
    if clock.zoned and clock.times:
        zone = clock.times.zone
    elif clock.local:
        zone = "local time"
    else:
        zone, advice = "UTC (assumed)", choices.flag("time_zone", "ZONE")
        doubt(
            table.path,
            f"times are taken as UTC: if they are local, name the column local_time, or give {advice}",
        )
    found.tell([unit], f"in {zone}")
    offset_h = 0.0 if clock.local else clock.utc_offset_h
    return Series(table.path, samples, offset_h, _with_summer_time(clock), local=clock.local)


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
