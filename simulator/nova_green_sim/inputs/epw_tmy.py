"""EPW and TMY3 files, in which a row names the end of its hour and each month may be of another year."""

import bisect
import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.delimited import SEPARATORS, Table, first_lines, read_lines, split_line
from nova_green.formats.time_columns import TYPICAL_LEAP_YEAR, TYPICAL_YEAR
from nova_green_sim.inputs.time_series import NEARBY_DAYS

MAX_ROWS = 200_000
EPW_FIELDS, EPW_NEEDED, EPW_HEADER_LINES = 35, 14, 8
TMY3_COLUMNS = ("Date (MM/DD/YYYY)", "Time (HH:MM)", "GHI (W/m^2)", "Dry-bulb (C)")

Rows = list[tuple[int, list[str]]]  # each with its line in the file


class Year(NamedTuple):
    table: Table  # with the columns date, temp_air and ghi
    local_s: Floats  # when each row's interval starts, as if local standard time were UTC
    utc_offset_h: float
    longitude: float | None = None  # in degrees east
    format: str = ""


def read_typical_year(path: Path) -> Year | None:
    """None if the file is in neither format."""
    for number, line in enumerate(first_lines(path), 1):
        for separator in SEPARATORS:
            row = [cell.strip().lower() for cell in split_line(line, separator)]
            if len(row) >= 10 and row[0] == "location" and re.fullmatch(r"[-+\d.,]+", row[6]):
                return _read_epw(path, _rows(path, separator), number, separator)
            if row[:2] == [name.lower() for name in TMY3_COLUMNS[:2]]:
                return _read_tmy3(path, _rows(path, separator), number, separator)
    return None


def _rows(path: Path, separator: str) -> Rows:
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        if number > MAX_ROWS:
            raise InputError(f"{path}: row {number}: past the limit of {MAX_ROWS:,} rows")
        if any(row := [cell.strip() for cell in split_line(line, separator)]):
            rows.append((number, row))
    return rows


def _read_epw(path: Path, rows: Rows, location: int, separator: str) -> Year:
    from pvlib.iotools import read_epw

    offset_h = _offset_h(path, location, dict(rows)[location], 8)
    longitude = _number(dict(rows)[location], 7)
    rows = [(number, row) for number, row in rows if number > location]
    first = next((n for n, (_, row) in enumerate(rows) if row[0].isdigit()), len(rows))
    rows = _complete(path, rows[first:], EPW_NEEDED, EPW_FIELDS)
    # Of the header, pvlib needs the site's line, and as many others as the format has.
    head = [["LOCATION", *["0"] * 9], *[["COMMENTS"]] * (EPW_HEADER_LINES - 1)]
    frame = _parse(path, lambda text: read_epw(text)[0], head, rows, "year, month, day and hour (1 to 24)")
    dates = frame.index.tz_localize(None).to_numpy().astype("datetime64[D]")
    local_s = _calendar_s(dates) + (frame["hour"].to_numpy() - 1) * HOUR_S
    # The rows of one hour divide it evenly: files disagree on what their minute field means.
    starts = np.flatnonzero(np.diff(local_s, prepend=-np.inf))
    counts = np.diff(starts, append=len(local_s))
    local_s += (np.arange(len(local_s)) - starts.repeat(counts)) * HOUR_S / counts.repeat(counts)
    return Year(_table(path, frame, dates, rows, separator), local_s, offset_h, longitude, "EPW")


def _read_tmy3(path: Path, rows: Rows, header: int, separator: str) -> Year:
    import pandas as pd
    from pvlib.iotools import read_tmy3

    stations = [(number, row) for number, row in rows if number < header and row[0].isdigit()]
    offset_h = _offset_h(path, *(stations[-1] if stations else (header, [])), 3)
    names = [name.lower() for name in dict(rows)[header]]
    if missing := [name for name in TMY3_COLUMNS if name.lower() not in names]:
        raise InputError(f"{path}: row {header}: no column {missing[0]}")
    wanted = [names.index(name.lower()) for name in TMY3_COLUMNS]
    rows = _complete(
        path, [(number, row) for number, row in rows if number > header], max(wanted) + 1, len(names)
    )
    rows = [(number, [row[column] for column in wanted]) for number, row in rows]
    head = [["0"] * 7, list(TMY3_COLUMNS)]
    frame = _parse(path, lambda text: read_tmy3(text)[0], head, rows, "date (MM/DD/YYYY) and time (HH:MM)")
    # pvlib's index moves the midnight that ends 28 February of a leap year to 1 March.
    dates = pd.to_datetime(frame[TMY3_COLUMNS[0]], format="%m/%d/%Y").to_numpy().astype("datetime64[D]")
    hours = np.array([int(row[1].partition(":")[0]) for _, row in rows])
    dates = dates - (hours == 0).astype("timedelta64[D]")  # some files end a day at 00:00 of the next
    table = _table(path, frame, dates, rows, separator)
    table.cells["time"] = [row[1] for _, row in rows]
    table.require((hours >= 0) & (hours <= 24), "time", "from 01:00 to 24:00")
    local_s = _calendar_s(dates) + (hours - 1) % 24 * HOUR_S
    return Year(table, local_s, offset_h, _number(stations[-1][1], 5), "TMY3")


def _number(site: list[str], field: int) -> float | None:
    text = "".join(site[field : field + 1]).replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?\d+(\.\d*)?", text) else None


def _offset_h(path: Path, line: int, site: list[str], field: int) -> float:
    if (hours := _number(site, field)) is None or abs(hours) > 14:
        raise InputError(
            f"{path}: row {line}: field {field + 1} of the site's row must be its hours from UTC"
        )
    return hours


def _complete(path: Path, rows: Rows, least: int, width: int) -> Rows:
    if not rows:
        raise InputError(f"{path}: no rows below the header")
    for number, row in rows:
        if len(row) < least or any(row[width:]):
            raise InputError(f"{path}: row {number}: {len(row)} fields, but the format has {width}")
    return [(number, (row + [""] * width)[:width]) for number, row in rows]


def _parse(
    path: Path, read: Callable[[io.StringIO], Any], head: list[list[str]], rows: Rows, key: str
) -> Any:
    """pvlib's frame. Its errors name no row, so the first bad one is found by halving."""

    def frame_of(count: int) -> Any:
        text = io.StringIO()
        csv.writer(text).writerows(head + [row for _, row in rows[:count]])
        text.seek(0)
        try:
            frame = read(text)
        except (ValueError, TypeError, AttributeError):
            return None
        return None if frame.index.hasnans else frame

    if (frame := frame_of(len(rows))) is not None:
        return frame
    bad = bisect.bisect_left(range(1, len(rows)), True, key=lambda count: frame_of(count) is None)
    raise InputError(f"{path}: row {rows[bad][0]}: does not start with a valid {key}")


def _table(path: Path, frame: Any, dates: np.ndarray, rows: Rows, separator: str) -> Table:
    cells = {name: [str(cell) for cell in frame[name]] for name in ("temp_air", "ghi")}
    return Table(path, 0, {"date": dates.astype(str).tolist(), **cells}, [n for n, _ in rows], separator)


def _calendar_s(dates: np.ndarray) -> Floats:
    """The midnights of the rows: as written where they follow each other, and else in one typical year."""
    months = dates.astype("datetime64[M]")
    month, day = months.astype(int) % 12, (dates - months).astype(int)  # both from 0
    steps = np.diff(dates).astype(int)
    skips_leap_day = (steps == 2) & (month[:-1] == 1) & (day[:-1] == 27) & (month[1:] == 2) & (day[1:] == 0)
    if ((steps < 0) | (steps > NEARBY_DAYS) | skips_leap_day).any() or dates[0] < np.datetime64("1900"):
        years = np.cumsum(np.diff(month, prepend=0) == -11)
        leap = years[(month == 1) & (day == 28)]
        years += TYPICAL_LEAP_YEAR - leap[0] if len(leap) else TYPICAL_YEAR
        dates = ((years - 1970) * 12 + month).astype("datetime64[M]") + day.astype("timedelta64[D]")
    return dates.astype(int) * DAY_S
