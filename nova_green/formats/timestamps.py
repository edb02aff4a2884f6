"""A table's times as Unix times, with what the file or the user says of their zone."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.formats.choices import Choices
from nova_green.formats.delimited import Table
from nova_green.formats.notes import doubt
from nova_green.formats.time_columns import END, NO_YEAR, TYPICAL_LEAP_YEAR, TYPICAL_YEAR
from nova_green.formats.titles import words
from nova_green.formats.values import parse_time
from nova_green.formats.zones import standard_offset_h, unix_times, zone_in

TIME_KEYS = ("time.column", "time_zone")
LOCAL = "local"
DAY_NUMBERS = (36_526, 73_051)  # a spreadsheet's, for the years 2000 to 2100
ZONE_RULE = "UTC, an offset such as UTC+10, a name such as Europe/Oslo, or local"
# Where a cell has one of these, it tells the two hours apart that have the same time in autumn.
LABELS_H = {"utc": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3}

_OFFSET = re.compile(r"(.*(?:\d:\d\d|\dT\d{4}).*?)(z|utc|gmt|(utc|gmt)?[+-]\d\d?(:?\d\d)?)", re.IGNORECASE)
_INTERVAL = re.compile(r"(?<=\d:\d\d)(\s?[ap]m|z|[+-][\d:]+|\s\(\w+\))?(?:\s+(?:-|\u2013|to)\s+|/)\d.*", re.I)
_LABEL = re.compile(rf"\s\(?({'|'.join(LABELS_H)})(/\w+)?\)?$", re.IGNORECASE)
_END_OF_DAY = re.compile(r"(?<=[ T])24(?=:00)")
# PVGIS writes 20240601:0010, and other programs the same without the colon.
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d):?([01]\d|2[0-3])([0-5]\d)?([0-5]\d)?")
_ZONE_ABOVE = re.compile(r"(?:time ?zone\W+?|times? (?:are |is )?in )([\w/+:-]+)", re.IGNORECASE)


class Times(NamedTuple):
    times_s: Floats  # Unix time, with times that have no zone taken as UTC
    zone: str  # in words, and empty if it is not known
    local: bool  # they have no zone, but are said to be local time
    utc_offset_h: float | None  # of standard time; None for UTC, which says nothing of the place
    ends: bool  # they are seen to name the ends of intervals
    skipped: Mask  # in the hour that the zone's clock skips
    typical: bool = False  # the months were of different years


def read_times(
    table: Table,
    column: str,
    choices: Choices,
    *,
    usual_zone: tzinfo | None = None,
    day_first: bool | None = None,
    meters: Sequence[str] | None = None,
    one_year: bool = False,
) -> Times:
    """A cell's own offset comes first, then the user's zone, the header's, and the publisher's `usual_zone`.

    With `one_year`, months of different years that follow each other become one typical year.
    """
    cells, late_days, label = _plain(table, column)
    plain = table if cells is table.cells[column] else replace(table, cells=table.cells | {column: cells})
    times_s = plain.times(column, day_first) + late_days * DAY_S
    times_s, typical = _in_one_year(times_s) if one_year else (times_s, False)
    title = words(table.title(column))
    ends = bool(re.search(END, title) or (late_days.any() and ((times_s % DAY_S == 0) == late_days).all()))

    zone, local = _zone_of(table, column, choices, usual_zone or zone_in(label))
    sample = [cell.strip() for cell in cells[:: max(len(cells) // 200, 1)]]
    offsets_h = [_offset_h(cell) for cell in sample]
    written_h = [hours for hours in offsets_h if hours is not None]
    skipped = np.zeros(len(cells), dtype=bool)
    standard_h = min(written_h) + 0.0 if any(written_h) else None
    if zone and zone is not UTC:
        standard_h = standard_offset_h(zone, float(times_s[0]))

    if re.fullmatch(r"[\d.,]+", sample[0]) and not re.match(r"\d+\.\d\d?\.", sample[0]):
        return Times(times_s, "Unix time", False, standard_h, ends, skipped, typical)
    if len(written_h) == len(sample) and not label:
        name = "their own UTC offsets" if any(written_h) else "UTC"
        return Times(times_s, name, False, standard_h, ends, skipped, typical)
    if zone and zone is not UTC:
        unix_s, skipped = unix_times(times_s, zone, meters)
        has_offset = np.array([bool(_OFFSET.fullmatch(cell.strip())) for cell in cells])
        times_s, skipped = np.where(has_offset, times_s, unix_s), skipped & ~has_offset
    elif written_h and not zone:
        advice = choices.flag("time_zone", "ZONE")
        doubt(
            table.path, f"only some times have a UTC offset, and the others are taken as UTC: give {advice}"
        )
        zone = UTC
    return Times(times_s, str(zone or ""), local and not zone, standard_h, ends, skipped, typical)


def in_words(table: Table, column: str, times: Times) -> str:
    source = repr(table.title(column)) if table.title(column) else "column 1"
    return f"times are from {source} in {times.zone or 'UTC (assumed)'}"


def check_clock_changes(
    table: Table, times: Times, values: Floats, choices: Choices, meters: Sequence[str] | None = None
) -> None:
    """Warn if the rows follow summer time and the zone does not, or the other way round."""
    given = ~np.isnan(values)
    if (wrong := times.skipped & given).any():
        doubt(
            table.path,
            f"row {table.lines[int(wrong.argmax())]} has a time that the clocks of {times.zone} skip: "
            f"if the file ignores summer time, give an offset, as in {choices.flag('time_zone', 'UTC+1')}",
        )
    back = np.flatnonzero((np.diff(times.times_s) <= 0) & (np.diff(times.times_s) > -HOUR_S)) + 1
    at_night = [row for row in back.tolist() if times.times_s[row] % DAY_S < 4 * HOUR_S]
    rows = [r for r in at_night if values[r] != values[r - 1] and (not meters or meters[r] == meters[r - 1])]
    if not times.zone and rows and len(back) < len(values) / 4 and given[rows[0]]:
        doubt(
            table.path,
            f"row {table.lines[rows[0]]} repeats an hour, as when summer time ends: "
            f"give {choices.flag('time_zone', 'ZONE')} to tell the two apart",
        )


def _plain(table: Table, column: str) -> tuple[Sequence[str], Mask, str]:
    """The cells as `Table.times` reads them, which of them said 24:00, and any zone that a cell names."""
    cells = table.cells[column]
    late_days = np.zeros(len(cells), dtype=bool)
    first = cells[0].strip()
    if _COMPACT.fullmatch(first) and all(found := [_COMPACT.fullmatch(cell.strip()) for cell in cells]):
        return ["{}-{}-{} {}:{}:{}".format(*match.groups("00")) for match in found if match], late_days, ""
    text = "\n".join(cells)
    if not (_INTERVAL.search(first) or _LABEL.search(first) or any(s in text for s in ("(", " 24:", "T24:"))):
        return cells, late_days, ""
    plain, label = [], ""
    for row, cell in enumerate(cells):
        start = _INTERVAL.sub(r"\1", cell.strip())
        if match := _LABEL.search(start):
            label = match[1]
            start = start[: match.start()] + ("" if match[2] else f"+{LABELS_H[label.lower()]:02}:00")
        start, late_days[row] = _END_OF_DAY.subn("00", start)
        plain.append(start)
    return plain, late_days, label


def _zone_of(table: Table, column: str, choices: Choices, usual: tzinfo | None) -> tuple[tzinfo | None, bool]:
    """The zone of times that have no offset, and else whether they are local."""
    if named := choices.get("time_zone"):
        if named.lower() == LOCAL:
            return None, True
        if not (zone := zone_in(named)):
            raise choices.refusal(table.path, "time_zone", ZONE_RULE)
        return zone, False
    title = table.title(column)
    if zone := zone_in(title) or usual:
        return zone, False
    for line in table.above:
        if (match := _ZONE_ABOVE.search(line)) and (zone := zone_in(match[1])):
            return zone, False
    if re.search(r"(utc|gmt)_?\d|_((?!lst|last)[a-z]{1,2}[sd]t|[ecmp]p?t|dk)(_|$)|utc|gmt", words(title)):
        advice = choices.flag("time_zone", "ZONE")
        doubt(
            table.path, f"the zone in {title!r} has several meanings, so it is taken as local: give {advice}"
        )
        return None, True
    return None, bool(re.search("local|_lst", column)) or column == NO_YEAR


def _offset_h(cell: str) -> float | None:
    if match := _OFFSET.fullmatch(cell):
        with contextlib.suppress(ValueError):
            return -parse_time(f"1970-01-01 00:00:00{match[2].upper()}", None) / HOUR_S
    return None


def _in_one_year(times_s: Floats) -> tuple[Floats, bool]:
    months = times_s.clip(0, 1e11).astype("datetime64[s]").astype("datetime64[M]")
    into_s, numbers = times_s - months.astype("datetime64[s]").astype(float), months.astype(int)
    steps = np.diff(numbers)
    steps = steps[steps != 0]
    if not ((steps % 12 == 1).all() and (steps != 1).any() and numbers[0] % 12 + len(steps) < 12):
        return times_s, False
    leap = ((numbers % 12 == 1) & (into_s >= 28 * DAY_S)).any()
    numbers = numbers % 12 + 12 * ((TYPICAL_LEAP_YEAR if leap else TYPICAL_YEAR) - 1970)
    return numbers.astype("datetime64[M]").astype("datetime64[s]").astype(float) + into_s, True
