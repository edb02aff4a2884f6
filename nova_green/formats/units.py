"""Units as headers and cells write them, and the numbers of a column in our own unit."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import DAY_S, HOUR_S, MINUTE_S
from nova_green.formats.delimited import Table
from nova_green.formats.titles import normalise

SAMPLED_CELLS = 200
NUMBER_AND_UNIT = re.compile(
    r"\s*('?[-+\u2212]?[\d.,'\u2019\s]*\d\.?(?:[eE][-+]?\d+)?)\s*((?:[^\W\d]|[%°¢$€£\ufffd]).*?)?\s*"
)


class Unit(NamedTuple):
    name: str
    factor: float = 1.0  # to our own unit
    offset: float = 0.0
    per_row: bool = False  # an energy: `factor` gives the power if a row lasts an hour
    doubt: str = ""  # what was assumed about it


Parser = Callable[[str], Unit | None]


def _spelt(*units: tuple[Unit, str]) -> dict[str, Unit]:
    return {word: unit for unit, words in units for word in words.split()}


# By our own unit, as the name of a column ends. There is no mw, which could be milliwatts or megawatts.
SPELLINGS = {
    "w": _spelt((Unit("W"), "w watt watts"), (Unit("kW", 1e3), "kw kilowatt kilowatts")),
    "s": _spelt(
        (Unit("s"), "s sec secs second seconds"),
        (Unit("ms", 1e-3), "ms millis milliseconds"),
        (Unit("us", 1e-6), "us µs μs microseconds"),
        (Unit("min", MINUTE_S), "min mins minute minutes"),
        (Unit("h", HOUR_S), "h hr hrs hour hours"),
        (Unit("days", DAY_S), "d day days"),
    ),
    # Nova's MB and GB are powers of two.
    "gb": _spelt(
        (Unit("GB"), "gb gib"),
        (Unit("MB", 2.0**-10), "mb mib"),
        (Unit("KB", 2.0**-20), "kb kib"),
        (Unit("bytes", 2.0**-30), "b bytes"),
        (Unit("TB", 2.0**10), "tb tib"),
    ),
    "pct": _spelt((Unit("%"), "pct percent"), (Unit("shares of 1", 100.0), "share fraction ratio")),
    "c": _spelt(
        (Unit("C"), "c degc deg_c celsius degrees_c ºc oc"),
        (Unit("F", 5 / 9, -160 / 9), "f degf deg_f fahrenheit degrees_f ºf"),
        (Unit("K", 1.0, -273.15), "k kelvin"),
    ),
    "mhz": _spelt((Unit("MHz"), "mhz"), (Unit("GHz", 1e3), "ghz")),
}


def parser_for(own: str) -> Parser:
    """It reads a unit of the same kind as `own`, and converts to `own`."""
    spellings = next(units for units in SPELLINGS.values() if own in units)
    scale = spellings[own].factor

    def parse(text: str) -> Unit | None:
        unit = spellings.get(normalise(text))
        return unit and unit._replace(factor=unit.factor / scale)

    return parse


def cells_have_units(table: Table, column: str) -> bool:
    cells = table.cells[column]
    found = map(NUMBER_AND_UNIT.fullmatch, cells[:: max(len(cells) // SAMPLED_CELLS, 1)])
    return any(match and match[2] for match in found)


def measure(table: Table, column: str, parse: Parser, unit: Unit | None) -> tuple[Floats, Unit | None]:
    """The numbers in our own unit, with NaN for an empty cell, and the unit that they were in.

    `unit` is for the cells that write none. Grafana writes one in each, as in 950 W and then 1.02 kW.
    """
    usual = unit or Unit("")
    if not cells_have_units(table, column):
        return table.numbers(column, optional=True) * usual.factor + usual.offset, unit
    cells = table.cells[column]
    parts: dict[str, tuple[str, Unit]] = {}
    written: dict[str, Unit] = {}
    for cell in dict.fromkeys(cells):
        parts[cell] = cell, usual
        if (match := NUMBER_AND_UNIT.fullmatch(cell)) and match[2]:
            if not (own := written.get(match[2]) or parse(match[2])):
                cause = f"{column} is {cell[:40]!r}, but must be a number, in a unit that is known for it"
                raise table.error(cells.index(cell), cause)
            parts[cell], written[match[2]] = (match[1], own), own
    bare = replace(table, cells=table.cells | {column: [parts[cell][0] for cell in cells]})
    factors, offsets = np.array([parts[cell][1][1:3] for cell in cells]).T
    names = " and ".join(dict.fromkeys(own.name for own in written.values()))
    first = next(iter(written.values()))
    return bare.numbers(column, optional=True) * factors + offsets, first._replace(name=names)
