"""Which columns of a table hold its times, and how they become one column of plain dates."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nova_green.formats.choices import Choices
from nova_green.formats.delimited import UNNAMED, NoHeader, Table, find_header
from nova_green.formats.titles import matches, pattern_of, words

TYPICAL_YEAR, TYPICAL_LEAP_YEAR = 2001, 2004
TIME = (
    r"((utc|gmt|local|unix|delivery|interval|period|point|valid|settlement|start|end)_)*"
    r"(date_?time|time_?stamp|time|ts|date|measured_on|start|end|from|mtu|hours?|settlementdate|datum|zeit)"
    r"(_(start|beginning|end|ending|utc|gmt|local|unix|iso|m?s|plus|minus|\d+|(utc|gmt)\d+|[a-z]{1,2}[sd]t"
    r"|[cew]et|[ecmp]p?t|mes?z|dk|yyyy|mm|dd|hh|ss|(africa|america|asia|australia|europe|pacific|us)_\w+))*"
)
END = r"(^|_)(end|ending)(_|$)|settlementdate"  # Australia's market names an interval by its end
PARTS = {"year": "year", "month": "month|mo", "day": "day|dy", "hour": "hour|hr", "minute": "minute"}
NO_YEAR = "month day hour"  # the name of a column that was made without a year

_UNNAMED = rf"{UNNAMED}(_0)?|index"  # as pandas writes its index
_DATE = rf"(\w+_)?date(_\w+)?|{_UNNAMED}"
_CLOCK = r"(\w+_)?(time|hours?|uhrzeit)(_\w+)?"
_TIME_OF_DAY = re.compile(r"\d\d?:.*|(\d\d?)[^\w.,]+\d\d?")  # 07:00, or the hours 07 - 08
_FOOTER = re.compile(
    r"(grand )?(totals?|sum|min(imum)?|max(imum)?|average|mean)\W*|[a-z][\w()]*: .*|pvgis .*"
)


def find_timed(
    path: Path,
    columns: Sequence[str],
    found: Callable[[list[str]], list[str]],
    choices: Choices,
    time: str = TIME,
) -> Table:
    """A table with a time, and with the columns that `found` sees in its header. Its footer is left out."""
    named = choices.get("time.column")

    def below(pattern: str) -> Table:
        def with_time(titles: list[str]) -> list[str]:
            timed = any(matches(pattern, title) for title in titles)
            return [named or "time"] * timed + found(titles)

        layout = [named or "time", *columns]
        return find_header(path, [layout], with_time, f"columns such as {','.join(layout)}")

    try:
        table = below(pattern_of(named) if named else f"{time}|hr")
    except NoHeader as error:
        if named:
            raise
        # Only now, because a title that starts in the second column looks the same.
        try:
            table = below(f"|{_UNNAMED}")
        except NoHeader:
            raise error from None
        if not table.named(_UNNAMED):
            raise
    first = next(iter(table.cells.values()))
    rows = len(first)
    while rows > 1 and _FOOTER.fullmatch(first[rows - 1].strip().lower()) and _has_no_time(table, rows - 1):
        rows -= 1
    return table if rows == len(first) else table.take(range(rows))


def _has_no_time(table: Table, row: int) -> bool:
    return not any(re.match(r"\s*\d", table.cells[name][row]) for name in table.matching(TIME))


def with_time_column(table: Table, choices: Choices, time: str = TIME) -> tuple[Table, str]:
    """And that column's name. It is made if the date and the time of day are in several."""
    if named := choices.get("time.column"):
        names = [table.column_named(named)]
    else:
        names = table.matching(time) + table.named(_UNNAMED)
    clocks = [
        name for name in (names if named else table.matching(f"{time}|{_CLOCK}")) if _is_clock(table, name)
    ]
    whole = [name for name in names if name not in clocks and _is_whole(table, name)]
    if whole:
        return table, _likeliest(table, whole)
    days = [name for name in table.matching(f"{_DATE}|datum|day") if _is_day(table, name)]
    if clocks and days:
        day, clock = _likeliest(table, days), _likeliest(table, clocks)
        cells = [f"{d} {_time_of_day(c)}" for d, c in zip(table.texts(day), table.texts(clock), strict=True)]
        return _with(table, f"{day} {clock}", [day, clock], cells)
    parts = {part: found[0] for part, pattern in PARTS.items() if (found := table.named(pattern))}
    if {"month", "day", "hour"} <= parts.keys():
        return _from_parts(table, parts)
    column = _likeliest(table, names or table.named("hr"))
    if column in clocks:
        raise table.error(
            0, f"{column} has only the time of day, and no column has a date, or a month and a day"
        )
    return table, column


def _likeliest(table: Table, names: list[str]) -> str:
    """A start before an end, UTC before local time, and else the first."""
    names = [name for name in names if not re.search(END, words(table.title(name)))] or names
    return next(
        (name for name in names if re.search("utc|gmt", name)), "time" if "time" in names else names[0]
    )


def _is_clock(table: Table, name: str) -> bool:
    first = table.cells[name][0].strip()
    is_hour = re.search("hour|hr", name) and re.fullmatch(r"\d\d?", first)
    return bool(is_hour or (_TIME_OF_DAY.fullmatch(first) and not re.search(r"\d{4}|/.*/", first[:-5])))


def _is_day(table: Table, name: str) -> bool:
    return bool(re.fullmatch(r"[^:]{6,}", table.cells[name][0].strip()))


def _is_whole(table: Table, name: str) -> bool:
    """Whether it has both the date and the time. A spreadsheet may write midnight as a date alone."""
    return any(re.search(r"\d:\d\d|\dT\d|\d{9}", cell) for cell in table.cells[name][:3])


def _time_of_day(text: str) -> str:
    hour = re.fullmatch(r"(\d\d?)(\s*[^\w\s:.]\s*\d\d?)?", text)
    return f"{hour[1]:0>2}:00" if hour else text


def _from_parts(table: Table, parts: dict[str, str]) -> tuple[Table, str]:
    limits = {"year": (1900, 2200), "month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59)}
    numbers = {}
    for part, name in parts.items():
        values, (least, most) = table.numbers(name), limits[part]
        valid = (values >= least) & (values <= most) & (values % 1 == 0)
        table.require(valid, name, f"a whole number from {least} to {most}")
        numbers[part] = values.astype(int)
    leap = ((numbers["month"] == 2) & (numbers["day"] == 29)).any()
    numbers.setdefault("year", np.full(len(table.lines), TYPICAL_LEAP_YEAR if leap else TYPICAL_YEAR))
    numbers.setdefault("minute", np.zeros(len(table.lines), dtype=int))
    rows = zip(*(numbers[part].tolist() for part in PARTS), strict=True)
    cells = ["{}-{:02}-{:02} {:02}:{:02}".format(*row) for row in rows]
    return _with(table, "year month day hour" if "year" in parts else NO_YEAR, list(parts.values()), cells)


def _with(table: Table, name: str, sources: list[str], cells: list[str]) -> tuple[Table, str]:
    title = ", ".join(filter(None, (table.titles.get(source, source) for source in sources)))
    return replace(table, cells=table.cells | {name: cells}, titles=table.titles | {name: title}), name
