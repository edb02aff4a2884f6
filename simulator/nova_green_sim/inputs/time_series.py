"""Timed readings in a CSV file, and how they become a value for each slot."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.delimited import Table, find_table
from nova_green.formats.values import parse_time

DAY_SLOTS = round(DAY_S / SLOT_S)
SHORT_GAP_SLOTS = round(3 * HOUR_S / SLOT_S)
MAX_SUN_STEP_S = 3 * HOUR_S
FAR_ZONE_H = 4  # no clock is that far from its sun
NEARBY_DAYS = 7
MAX_MISSING_SHARE = 1 / 3  # of a day that still counts: a year in UTC lacks 8 hours of one in California
EARLIEST_S, LATEST_S = 1e8, 5e9  # 1973 and 2128
EPOCH = date(1970, 1, 1)

TIME = (
    r"((utc|gmt|local|unix)_)?(date_?time|time_?stamp|time|ts|date|measured_on|(period_|interval_)?start)"
    r"(_(start|utc|gmt|local|unix|iso|s|ms))*"
)
_OFFSET = re.compile(r"(.*\d:\d\d.*?)(z|utc|gmt|(utc|gmt)?[+-]\d\d?(:?\d\d)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    """When a table's rows were taken."""

    times_s: Floats  # Unix time, with times that have no zone taken as UTC
    zoned: bool  # the file says what its zone is
    local: bool  # it has no zone, and its header says that it is local time
    utc_offset_h: float | None  # the least that it writes, which is standard time; None if all are 0


def read_timed(path: Path, patterns: dict[str, str], time: str = TIME) -> tuple[Table, Clock]:
    table = find_table(path, {"time": time, **patterns})
    names = table.named(time)
    column = next((name for name in names if re.search("utc|gmt", name)), names[0])
    dates, clocks = table.named(r"(\w+_)?date(_\w+)?"), table.named(r"(\w+_)?time(_\w+)?")
    if dates and clocks and re.match(r"\d\d?:", table.cells[clocks[0]][0].strip()):
        column = f"{dates[0]} {clocks[0]}"
        joined = [" ".join(pair) for pair in zip(table.texts(dates[0]), table.texts(clocks[0]), strict=True)]
        table = replace(table, cells={**table.cells, column: joined})
    times_s = table.times(column)
    table.require(
        (times_s > EARLIEST_S) & (times_s < LATEST_S),
        column,
        "a date after 1973 such as 2024-06-01 12:00, or Unix seconds",
    )

    cells = [cell.strip() for cell in table.cells[column][:: max(len(times_s) // 200, 1)]]
    zones = {match[2] for match in map(_OFFSET.fullmatch, cells) if match}
    offsets_h = {-parse_time(f"1970-01-01 00:00:00{zone.upper()}", None) / HOUR_S for zone in zones}
    zoned = bool(zones or re.search("utc|gmt", column) or re.fullmatch(r"[\d.,]+", cells[0]))
    offset_h = min(offsets_h) + 0.0 if any(offsets_h) else None
    return table, Clock(times_s, zoned, "local" in column and not zoned, offset_h)


def value_column(table: Table, pattern: str, *preferred: str) -> str:
    """The one column that matches, where each preference in turn narrows the choice if it can."""
    names = table.named(pattern)
    for part in preferred:
        names = [name for name in names if re.search(part, name)] or names
    if len(names) > 1:
        raise InputError(f"{table.path}: both {names[0]} and {names[1]} could be the values: keep one")
    return names[0]


def sun_offset_h(clock: Clock, sun: Floats) -> float:
    """The hours to add to a file's times for local standard time, where the file need not say."""
    gaps_s = np.diff(np.unique(clock.times_s))
    middles_s = clock.times_s + (np.median(gaps_s) / 2 if len(gaps_s) else 0)
    if not np.nansum(sun):
        return clock.utc_offset_h or 0.0
    angles = 2 * np.pi * (middles_s / DAY_S % 1 - 0.5)
    offset_h = -float(np.angle(np.nansum(sun * np.exp(1j * angles)))) * 12 / np.pi
    # An export may be in its reader's zone rather than the site's.
    if clock.utc_offset_h is not None and abs((offset_h - clock.utc_offset_h + 12) % 24 - 12) < FAR_ZONE_H:
        return clock.utc_offset_h
    # Summer time and wide zones put the sun up to two hours off a local clock.
    return 0.0 if clock.local or (not clock.zoned and abs(offset_h) < 2) else float(round(offset_h))


@dataclass(frozen=True)
class Samples:
    """Values in the order of time, each of which holds from its start to its end."""

    start_s: Floats
    end_s: Floats
    values: Floats

    def slots(self, midnights_s: Floats) -> Floats:
        """[day, slot] means, with NaN where no value holds."""
        edges_s = midnights_s[:, None] + SLOT_S * np.arange(DAY_SLOTS + 1)
        last = np.maximum(np.searchsorted(self.start_s, edges_s, side="right") - 1, 0)
        widths_s = self.end_s - self.start_s
        into_s = np.clip(edges_s - self.start_s[last], 0, widths_s[last])
        held_s, sums = (
            np.diff(np.append(0, np.cumsum(widths_s * rate))[last] + into_s * rate[last])
            for rate in (np.ones_like(self.values), self.values)
        )
        # Rounding takes out the noise of the running sums, so that equal values stay equal.
        return (sums / np.where(held_s > 1e-3, held_s, np.nan)).round(6) + 0.0


def samples_of(
    table: Table, column: str, times_s: Floats, values: Floats, max_step_s: float = np.inf
) -> Samples:
    """A row's time starts its interval. Rows may be in any order, and NaN is a missing value."""
    given = ~np.isnan(values)
    if not given.any():
        raise InputError(f"{table.path}: {column} has no values")
    start_s, at = np.unique(times_s, return_inverse=True)
    counts = np.bincount(at, given)
    means = np.bincount(at, np.where(given, values, 0.0)) / np.maximum(counts, 1)
    # The end of summer time repeats an hour. More than that is several meters, or times cut to dates.
    clashes = given & ~np.isclose(values, means[at])
    if clashes.sum() > max(0.05 * given.sum(), 2):
        row = int(np.flatnonzero(at == at[clashes.argmax()])[1])
        raise table.error(row, f"repeats a time with another {column}: keep one meter or zone in a file")
    if len(start_s) < 2:
        raise table.error(0, "is the only time, but two are needed to tell how long a value holds")
    gaps_s = np.diff(start_s)
    step_s = float(np.median(gaps_s))
    if step_s > max_step_s:
        raise InputError(
            f"{table.path}: rows are {step_s / HOUR_S:.3g} h apart, "
            f"but the limit is {max_step_s / HOUR_S:g} h"
        )
    gaps_s = np.append(gaps_s, min(gaps_s[-1], step_s))
    holds = gaps_s <= 1.5 * step_s
    # Markets have gone from hours to quarters within one file, and a tariff lists only its changes.
    holds |= (gaps_s <= HOUR_S) & ((gaps_s == np.roll(gaps_s, 1)) | (gaps_s == np.roll(gaps_s, -1)))
    holds |= (step_s > HOUR_S) & (gaps_s <= DAY_S)
    end_s = start_s + np.where(holds, gaps_s, step_s)
    return Samples(start_s[counts > 0], end_s[counts > 0], means[counts > 0])


def midnight_s(day: date) -> float:
    return (day - EPOCH).days * DAY_S


def bridged(days: Floats, most_slots: int = SHORT_GAP_SLOTS) -> Floats:
    """With straight lines across the short gaps. At either end, the nearest value holds."""
    values = days.ravel()
    known, slots = np.flatnonzero(~np.isnan(values)), np.arange(len(values))
    if not len(known):
        return days
    gap_slots = np.diff(known, prepend=-1, append=len(values))[np.searchsorted(known, slots)] - 1
    lines = np.interp(slots, known, values[known])
    return np.where(np.isnan(values) & (gap_slots <= most_slots), lines, values).reshape(days.shape)


def patched(days: Floats) -> Floats:
    """With gaps filled from the same time on the nearest days that have it."""
    padded = np.pad(days, ((NEARBY_DAYS, NEARBY_DAYS), (0, 0)), constant_values=np.nan)
    for away in range(1, NEARBY_DAYS + 1):
        before, after = (padded[NEARBY_DAYS + step :][: len(days)] for step in (-away, away))
        days = np.where(np.isnan(days), (np.fmin(before, after) + np.fmax(before, after)) / 2, days)
    return days
