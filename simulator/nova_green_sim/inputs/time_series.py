"""Timed readings in a CSV file, and how they become a value for each slot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.delimited import Table, by_patterns
from nova_green.formats.notes import doubt, tell
from nova_green.formats.time_columns import TIME, find_timed, with_time_column
from nova_green.formats.timestamps import Times, read_times
from nova_green.formats.titles import normalise, words
from nova_green_sim.inputs.publishers import END, MARKS, START, UNKNOWN, Publisher

DAY_SLOTS = round(DAY_S / SLOT_S)
SHORT_GAP_SLOTS = round(3 * HOUR_S / SLOT_S)
MAX_SUN_STEP_S = 3 * HOUR_S
FAR_ZONE_H = 4  # no clock is that far from its sun
FAINT_SUN = 0.3  # of `sun_centre`: below this, the values have no clear day and night
NEARBY_DAYS = 7
MAX_MISSING_SHARE = 1 / 3  # of a day that still counts: a year in UTC lacks 8 hours of one in California
EARLIEST_S, LATEST_S = 1e8, 5e9  # 1973 and 2128
EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Clock:
    """When a table's rows were taken."""

    times_s: Floats  # Unix time, with times that have no zone taken as UTC
    zoned: bool  # the file says what its zone is
    local: bool  # it has no zone, and its header says that it is local time
    utc_offset_h: float | None  # the least that it writes, which is standard time; None if all are 0
    step_s: float = HOUR_S
    marks: str = START  # which moment of its interval the file's own time was; `times_s` are all starts
    words: str = ""  # where the times are from
    times: Times | None = None


def read_timed(
    path: Path,
    patterns: dict[str, str],
    time: str = TIME,
    choices: Choices = NO_CHOICES,
    publisher: Publisher = UNKNOWN,
    one_year: bool = False,
) -> tuple[Table, Clock]:
    table = publisher.table or find_timed(path, list(patterns), by_patterns(patterns), choices, time)
    table, column = with_time_column(_chosen_rows(table, choices, publisher), choices, time)
    times = read_times(
        table, column, choices, usual_zone=publisher.zone, day_first=publisher.day_first, one_year=one_year
    )
    table.require(
        (times.times_s > EARLIEST_S) & (times.times_s < LATEST_S),
        column,
        "a date after 1973 such as 2024-06-01 12:00, or Unix seconds",
    )
    marks = choices.get("time_marks").lower() or (END if times.ends else publisher.marks)
    if marks not in MARKS:
        raise choices.refusal(path, "time_marks", " or ".join(MARKS))
    step_s = _step_s(times.times_s) or HOUR_S
    starts_s = times.times_s + publisher.late_s - step_s * MARKS.index(marks) / 2
    offset_h = times.utc_offset_h if publisher.site_offset_h is None else publisher.site_offset_h
    source = f"times are from {table.title(column)!r}" if table.title(column) else "times are from column 1"
    source += f", at the {marks} of each interval," if marks != START else ""
    return table, Clock(starts_s, bool(times.zone), times.local, offset_h, step_s, marks, source, times)


def _chosen_rows(table: Table, choices: Choices, publisher: Publisher) -> Table:
    """A file may list several meters or market areas below each other."""
    if choices.get("rows"):
        name, _, value = choices.get("rows").partition("=")
        column = table.column_named(name)
        rows = [row for row, cell in enumerate(table.cells[column]) if normalise(cell) == normalise(value)]
        if not rows:
            raise choices.refusal(table.path, "rows", f"such as {f'{name}={table.cells[column][0][:40]}'!r}")
        return table.take(rows)
    if publisher.name == "ENTSO-E" and "sequence" in table.cells:
        # Germany and Austria have a second, local auction.
        rows = [row for row, cell in enumerate(table.texts("sequence")) if not re.search("[2-9]$", cell)]
        if 0 < len(rows) < len(table.lines):
            tell(
                table.path, f"read only sequence 1: for another, give {choices.flag('rows', 'Sequence=NAME')}"
            )
            return table.take(rows)
    return table


def value_column(
    table: Table, pattern: str, *preferred: str, among: Sequence[str] = (), advice: str = "keep one"
) -> str:
    """The one column that matches, where each preference in turn narrows the choice if it can."""
    names = list(among) or table.matching(pattern)
    for part in preferred:
        names = [name for name in names if re.search(part, words(table.title(name)))] or names
    if len(names) > 1:
        more = f", and so could {', '.join(names[2:20])}" if names[2:] else ""
        raise InputError(f"{table.path}: both {names[0]} and {names[1]} could be the values{more}: {advice}")
    return names[0]


def _step_s(times_s: Floats) -> float:
    gaps_s = np.diff(np.unique(times_s))
    return float(np.median(gaps_s)) if len(gaps_s) else 0.0


def sun_centre(starts_s: Floats, sun: Floats) -> tuple[float, float]:
    """The hour of the day that the values gather around, and how closely: from 0 for not at all, to 1."""
    if not np.nansum(sun):
        return 12.0, 0.0
    angles = 2 * np.pi * ((starts_s + _step_s(starts_s) / 2) / DAY_S % 1 - 0.5)
    mean = np.nansum(sun * np.exp(1j * angles)) / np.nansum(sun)
    return 12 + float(np.angle(mean)) * 12 / np.pi, float(abs(mean))


def sun_offset_h(clock: Clock, sun: Floats) -> float:
    """The hours to add to a file's times for local standard time, where the file need not say."""
    if not np.nansum(sun):
        return clock.utc_offset_h or 0.0
    offset_h = 12 - sun_centre(clock.times_s, sun)[0]
    # An export may be in its reader's zone rather than the site's.
    if clock.utc_offset_h is not None and abs((offset_h - clock.utc_offset_h + 12) % 24 - 12) < FAR_ZONE_H:
        return clock.utc_offset_h
    # Summer time and wide zones put the sun up to two hours off a local clock.
    return 0.0 if clock.local or (not clock.zoned and abs(offset_h) < 2) else float(round(offset_h))


def sun_zone(path: Path, clock: Clock, sun: Floats, offset_h: float, choices: Choices) -> str:
    """In words, the zone that `sun_offset_h` gave. It warns if the sun and the clock disagree."""
    hour, closeness = sun_centre(clock.times_s, sun)
    advice, site = choices.flag("time_zone", "ZONE"), f"UTC{offset_h + 0.0:+g}"
    if 0 < closeness < FAINT_SUN:
        doubt(path, "the values do not follow the sun, as they are not low at night: check the column")
    if not (clock.zoned and clock.times):
        seen = f"the sun is highest at {hour:.0f} h"
        if offset_h:
            doubt(path, f"times have no zone and {seen}, so they are taken as UTC: give {advice}")
            return f"in UTC (assumed), and the sun puts the site at {site}"
        if abs(hour - 12) >= FAR_ZONE_H:
            doubt(path, f"times are said to be local, but {seen}: give {advice}")
        return "in local time" if clock.local else "in local time (assumed)"
    if offset_h == clock.utc_offset_h:
        return f"in {clock.times.zone}, and the site is at {site}"
    if clock.utc_offset_h is not None:
        doubt(path, f"times are at UTC{clock.utc_offset_h:+g}, but the sun puts the site at {site}")
    return f"in {clock.times.zone}, and the sun puts the site at {site}"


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
        advice = "keep one meter or zone in a file, or choose it with --read INPUT.rows=COLUMN=VALUE"
        raise table.error(row, f"repeats a time with another {column}: {advice}")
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
