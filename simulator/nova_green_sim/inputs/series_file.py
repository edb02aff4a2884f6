"""A file of timed readings: which column holds each quantity, and in which unit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green.formats.delimited import NoHeader, Table
from nova_green.formats.notes import doubt, tell
from nova_green.formats.timestamps import TIME_KEYS, check_clock_changes
from nova_green.formats.titles import pattern_of, words
from nova_green.formats.units import NUMBER_AND_UNIT, Parser, Unit, measure
from nova_green.formats.values import MISSING
from nova_green_sim.inputs.publishers import Publisher, publisher_of
from nova_green_sim.inputs.time_series import TIME, Clock, read_timed, sun_centre, value_column

SUNLIKE = 0.45  # of `sun_centre`: 12 hours of sun give 0.79, 20 hours give 0.5, and a steady load gives 0
_CURRENCY_SIGN = re.compile("[$€£](?!/)")
_UNIT_ABOVE = re.compile(r"(?:\bin|\bunits?\W)\s*([^\s,;\"]+)", re.IGNORECASE)


class Quantity(NamedTuple):
    key: str  # a name for its column
    what: str
    pattern: str  # of the names that its column may have
    others: str  # words that make such a name that of another quantity
    preferred: tuple[str, ...]
    parse: Parser | None
    units: str = ""  # examples
    follows_sun: bool = False


class Reading(NamedTuple):
    column: str
    values: Floats  # in our unit, or as they are written if there is no unit. NaN is a missing value.
    unit: Unit | None
    passed_over: list[str]  # other columns that could have been meant
    choices: Choices


class SeriesFile(NamedTuple):
    table: Table
    clock: Clock
    publisher: Publisher
    readings: list[Reading]

    def doubt_unit(self, reading: Reading, cause: str) -> None:
        doubt(self.table.path, self.about_unit(reading, cause))

    def about_unit(self, reading: Reading, cause: str) -> str:
        return f"{reading.column} {cause}: give {reading.choices.flag('unit', 'UNIT')}"

    def tell(self, units: Sequence[str], zone: str) -> None:
        """Say how the file was read, with the unit that each reading was taken in."""
        parts = []
        for reading, unit in zip(self.readings, units, strict=True):
            others = ", ".join(repr(self.table.title(name)) for name in reading.passed_over[:4])
            parts.append(
                f"{self.table.title(reading.column)!r} in {unit}" + f" (not {others})" * bool(others)
            )
        source = f" from {self.publisher.name}" * bool(self.publisher.name)
        tell(self.table.path, f"read {' and '.join(parts)}{source}; {self.clock.words} {zone}")


def read_series(path: Path, quantities: Sequence[Quantity], choices: Choices, time: str = TIME) -> SeriesFile:
    several = len(quantities) > 1
    own = [choices.of(quantity.key) if several else choices for quantity in quantities]
    keys = [
        f"{quantity.key}." * several + key
        for quantity in quantities
        for key in ("column", "unit")[: 2 if quantity.parse else 1]
    ]
    choices.allow(path, [*keys, *TIME_KEYS, "time_marks", "rows"])
    publisher = publisher_of(path)
    if publisher.any_column:
        quantities = [quantity._replace(pattern=r"[^\W\d]\w*", preferred=()) for quantity in quantities]
    named = [
        one.get("column") or dict(publisher.columns).get(q.key)
        for q, one in zip(quantities, own, strict=True)
    ]
    patterns = {
        name or quantity.key: pattern_of(name) if name else quantity.pattern
        for quantity, name in zip(quantities, named, strict=True)
    }
    try:
        table, clock = read_timed(path, patterns, time, choices, publisher, one_year=several)
    except NoHeader as error:
        flags = {q.key: one.flag("column", "NAME") for q, one in zip(quantities, own, strict=True)}
        flag = (flags | {"time": choices.flag("time.column", "NAME")}).get(error.missing)
        raise InputError(f"{error}; to use another column, give {flag}" if flag else str(error)) from None
    found = SeriesFile(table, clock, publisher, [])
    for quantity, name, one in zip(quantities, named, own, strict=True):
        column, passed_over = (table.column_named(name), []) if name else _choose(found, quantity, one)
        found.readings.append(Reading(column, *_measure(found, column, quantity, one), passed_over, one))
        if (unit := found.readings[-1].unit) and unit.doubt:
            found.doubt_unit(found.readings[-1], f"is in {unit.name}, and {unit.doubt}")
    if clock.times:
        check_clock_changes(table, clock.times, found.readings[0].values, choices)
    return found


def _choose(found: SeriesFile, quantity: Quantity, choices: Choices) -> tuple[str, list[str]]:
    table, advice = found.table, choices.flag("column", "NAME")
    names = [name for name in table.matching(quantity.pattern) if name not in table.matching(TIME)]
    if not (names := [name for name in names if _has_numbers(table, name)] or names):
        raise InputError(f"{table.path}: no column is named like {quantity.key}: give {advice}")
    likely = [
        name for name in names if not re.search(rf"(^|_)({quantity.others})(_|$)", words(table.title(name)))
    ]
    among = likely or names
    if quantity.follows_sun and len(among) > 1:
        among = [name for name in among if _follows_sun(found, name)] or among
    column = value_column(table, quantity.pattern, *quantity.preferred, among=among, advice=f"give {advice}")
    if not likely:
        cause = f"{table.title(column)!r} does not look like {quantity.what}, but no other column does"
        doubt(table.path, f"{cause}: give {advice}")
    return column, [name for name in names if name != column]


def _has_numbers(table: Table, column: str) -> bool:
    first = next((cell for cell in table.cells[column] if cell.strip().lower() not in MISSING), "")
    return bool(NUMBER_AND_UNIT.fullmatch(_CURRENCY_SIGN.sub("", first)))


def _follows_sun(found: SeriesFile, column: str) -> bool:
    try:
        values, _ = measure(found.table, column, lambda text: Unit(text, 1e3 if text[0] == "k" else 1), None)
    except InputError:
        return True  # its fault is reported if it is chosen
    # A logger's code for no reading must not outweigh the readings.
    sizes = np.nan_to_num(np.abs(values))
    return sun_centre(found.clock.times_s, np.minimum(sizes, np.quantile(sizes, 0.95)))[1] > SUNLIKE


def _measure(
    found: SeriesFile, column: str, quantity: Quantity, choices: Choices
) -> tuple[Floats, Unit | None]:
    table, parse = found.table, quantity.parse
    if parse is None:
        return table.numbers(column, optional=True), None
    if choices.get("unit"):
        if not (unit := parse(choices.get("unit"))) or unit.doubt:
            raise choices.refusal(table.path, "unit", f"a unit such as {quantity.units}")
    else:
        unit = next(filter(None, map(parse, _unit_texts(found, column))), None)
    if _CURRENCY_SIGN.search("".join(table.cells[column])):
        table = replace(
            table, cells=table.cells | {column: [_CURRENCY_SIGN.sub("", c) for c in table.cells[column]]}
        )
    values, unit = measure(table, column, parse, unit)
    return values * HOUR_S / found.clock.step_s if unit and unit.per_row else values, unit


def _unit_texts(found: SeriesFile, column: str) -> Iterator[str]:
    """Where a file may state a column's unit, the surest first."""
    table = found.table
    yield table.title(column)
    for name in table.named("units?|signal_type"):
        if len(texts := set(table.texts(name)) - {""}) > 1:
            raise InputError(f"{table.path}: its rows differ in {name}: keep one in a file")
        yield from texts
    for line in table.above:
        yield from _UNIT_ABOVE.findall(line)
    yield table.title(column) + found.publisher.unit
