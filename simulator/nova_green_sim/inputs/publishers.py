"""What each publisher's downloads mean without saying it, and pvlib's readers for those that it knows."""

import io
import re
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.delimited import (
    MAX_CELLS,
    MAX_TEXT_CHARS,
    SEPARATORS,
    Table,
    first_lines,
    read_lines,
    split_line,
)
from nova_green.formats.titles import normalise
from nova_green.formats.zones import MAX_OFFSET_H, fixed, zone_in

START, MIDDLE, END = MARKS = "start", "middle", "end"
# What pvlib's readers raise for a file that is not as it was downloaded.
NOT_AS_DOWNLOADED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_PVGIS_ROW = re.compile(r"\W*\d{8}:\d{4}")


class Publisher(NamedTuple):
    name: str = ""
    zone: tzinfo | None = None  # of its times
    site_offset_h: float | None = None  # of the site's standard time
    marks: str = START  # which moment of its interval a row's time is
    late_s: float = 0.0  # how long after its row's time a value was taken
    day_first: bool | None = None
    unit: str = ""  # what its titles leave out
    columns: tuple[tuple[str, str], ...] = ()  # the title of each quantity that has a name of its own
    any_column: bool = False  # its columns are named only after market areas
    table: Table | None = None  # if pvlib has read it


UNKNOWN = Publisher()


def is_json(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".json")


def publisher_of(path: Path) -> Publisher:
    if is_json(path):
        return _pvgis_json(path)
    lines = first_lines(path)
    head = [normalise(line) for line in lines]
    if any(map(_PVGIS_ROW.match, lines)):
        return _pvgis_csv(path, lines)
    for number, line in enumerate(head):
        if "location_id" in line and "time_zone" in line:
            return _nsrdb(path, _fields(lines[number:]), head[number:])
        if re.match(r"latitude_longitude_.*utc_offset_seconds", line):
            # One offset holds for the whole file, whatever the zone's summer time does.
            offset_h = _offset_h(path, _fields(lines[number:]), "utc_offset_seconds", HOUR_S)
            return Publisher("Open-Meteo", fixed(offset_h))
        if re.search(r"(^|_)mtu_", line):
            return Publisher("ENTSO-E", day_first=True)
        if "delivery_start_cet" in line:
            return Publisher("Nord Pool", day_first=True, unit="/MWh")
        if line.startswith("elspot_prices_in_"):
            return Publisher("Nord Pool", zone_in("CET"), day_first=True, any_column=True)
        if line.startswith("pvwatts"):
            return Publisher("PVWatts")
    return UNKNOWN


def _fields(lines: list[str]) -> dict[str, str]:
    """From a row of names and the row of values below it."""
    separator = max(SEPARATORS, key=lines[0].count)
    below = next((line for line in lines[1:] if normalise(line)), "")
    return dict(
        zip(map(normalise, split_line(lines[0], separator)), split_line(below, separator), strict=False)
    )


def _offset_h(path: Path, fields: dict[str, str], key: str, per_hour: float = 1.0) -> float:
    text = fields.get(key, "").strip().replace(",", ".").replace("\u2212", "-")
    if not (re.fullmatch(r"[-+]?\d+(\.\d*)?", text) and abs(float(text)) <= MAX_OFFSET_H * per_hour):
        raise InputError(f"{path}: {key} above the header is {text[:40]!r}, but must be an offset from UTC")
    return float(text) / per_hour


def _nsrdb(path: Path, fields: dict[str, str], head: list[str]) -> Publisher:
    """Its values are those of a moment. Hourly files that were made from TMY3 have no minute, or 0."""
    from pvlib.iotools import read_nsrdb_psm4

    offset_h = _offset_h(path, fields, "time_zone")
    site_h = _offset_h(path, fields, "local_time_zone") if fields.get("local_time_zone") else offset_h or None
    has_minutes = any(re.match(r"\d{4}(_\d\d?){3}_0?[1-9]", line) for line in head)
    marks = MIDDLE if has_minutes and any("hour_minute" in line for line in head) else START
    rows = [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip()]
    return Publisher(
        "NSRDB", fixed(offset_h), site_h, marks, table=_read(path, read_nsrdb_psm4, rows, rows[3:])
    )


def _pvgis_csv(path: Path, lines: list[str]) -> Publisher:
    from pvlib.iotools import read_pvgis_hourly, read_pvgis_tmy

    text = "".join(lines).lower()
    typical = "time(utc)" in text
    late = re.search(r"irradiance time offset \(h\):\W*?(-?\d+([.,]\d+)?)", text)
    flat = re.search(r"^\W*slope: 0 deg", text, re.MULTILINE)
    publisher = _pvgis(typical, late and float(late[1].replace(",", ".")), bool(flat))

    def read(file: io.StringIO, **options: Any) -> Any:
        if typical:
            return read_pvgis_tmy(io.BytesIO(file.getvalue().encode()), "csv", **options)
        return read_pvgis_hourly(file, "csv", **options)

    rows = list(enumerate(read_lines(path), 1))
    return publisher._replace(
        table=_read(path, read, rows, [row for row in rows if _PVGIS_ROW.match(row[1])])
    )


def _pvgis_json(path: Path) -> Publisher:
    from pvlib.iotools import read_pvgis_hourly, read_pvgis_tmy

    text = "".join(read_lines(path, MAX_TEXT_CHARS))
    typical = '"tmy_hourly"' in text
    try:
        frame, facts = (read_pvgis_tmy if typical else read_pvgis_hourly)(io.StringIO(text), "json", False)
        late_h = facts["inputs"].get("location", {}).get("irradiance_time_offset")
        slope = facts["inputs"].get("mounting_system", {}).get("fixed", {}).get("slope", {}).get("value")
        publisher = _pvgis(typical, None if late_h is None else float(late_h), slope == 0)
        return publisher._replace(table=_table(path, frame, list(range(1, len(frame) + 1))))
    except NOT_AS_DOWNLOADED:
        raise InputError(
            f"{path}: not PVGIS's hourly data or typical year, the only JSON that is read"
        ) from None


def _pvgis(typical: bool, late_h: float | None, flat: bool) -> Publisher:
    """Its values are those of a moment. A typical year has whole hours, and says how much later that was."""
    marks = START if typical and late_h is None else MIDDLE
    columns = (("power_w", "P"), *[("ghi", "G(i)")] * flat)
    return Publisher("PVGIS", UTC, None, marks, float(np.clip(late_h or 0, -1, 1)) * HOUR_S, columns=columns)


def _read(path: Path, read: Any, lines: list[tuple[int, str]], rows: list[tuple[int, str]]) -> Table | None:
    """None if the file was cut, or saved again by a spreadsheet. It is then read like any other table."""
    try:
        frame, _ = read(io.StringIO("".join(line for _, line in lines), newline=None), map_variables=False)
        # pvlib stops at an empty row, and after one year.
        return _table(path, frame, [number for number, _ in rows]) if len(frame) == len(rows) else None
    except NOT_AS_DOWNLOADED:
        return None


def _table(path: Path, frame: Any, lines: list[int]) -> Table:
    if not 0 < frame.size <= MAX_CELLS:
        raise ValueError("no rows, or too many")
    titles = {normalise(title): title for title in frame.columns}
    cells = {name: list(map(str, frame[title].tolist())) for name, title in titles.items()}
    times = np.datetime_as_string(frame.index.tz_localize(None).to_numpy(), unit="m").tolist()
    return Table(path, 0, {"time": times, **cells}, lines, titles=titles)
