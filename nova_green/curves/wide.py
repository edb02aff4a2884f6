"""Samples with a load and a power column for each host, as Grafana exports series that are joined by time."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green.formats.delimited import NoHeader, Table
from nova_green.formats.notes import doubt
from nova_green.formats.time_columns import find_timed, with_time_column
from nova_green.formats.titles import MAX_TITLE_CHARS, normalise
from nova_green.formats.units import measure, parser_for

# The words that say what a series is. What is left of its title names the host.
WORDS = {
    "power_w": r"power|watts?|k?w|consumption|draw",
    "load_pct": r"cpu|load|util(i[sz]ation)?|usage|busy|pct|percent",
}
OTHER_WORDS = r"idle|temp\w*|mem\w*|ram|disk|fan|energy|k?wh|cap|limit|load_?(1|5|15)|psu\d*"
_LABEL = re.compile(r'\b(?:instance|host|hostname|node|nodename)="?([^",}]+?)(?::\d+)?["},]')


def read_wide(path: Path, choices: Choices) -> tuple[Table, str] | None:
    """A table with a row for each host and time, and the name of its times. None if the file is not wide."""

    def found(titles: list[str]) -> list[str]:
        return [series[0] for title in titles if (series := _series(title, choices))]

    try:
        table, time = with_time_column(find_timed(path, list(WORDS), found, choices), choices)
    except NoHeader:
        return None
    columns: dict[str, dict[str, str]] = {quantity: {} for quantity in WORDS}
    for name in table.cells:
        if series := _series(table.title(name), choices):
            quantity, host = series
            if (other := columns[quantity].setdefault(host, name)) != name:
                advice = choices.flag(f"{quantity}.column", "WORDS")
                raise InputError(
                    f"{path}: both {other} and {name} could be {quantity} of {host}: give {advice}"
                )
    if not (hosts := [host for host in columns["power_w"] if host in columns["load_pct"]]):
        return None
    if alone := sorted(columns["power_w"].keys() ^ columns["load_pct"].keys()):
        doubt(path, f"these hosts lack a load or a power column, and are left out: {', '.join(alone[:20])}")

    long = replace(
        table,
        cells={
            time: [*table.cells[time]] * len(hosts),
            "host": [host for host in hosts for _ in table.lines],
        },
        lines=[*table.lines] * len(hosts),
        converted={},
    )
    uses = []
    for quantity, of_host in columns.items():
        names = [of_host[host] for host in hosts]
        values, units = zip(*(_measured(table, name, quantity, choices) for name in names), strict=True)
        long.cells[quantity] = [cell for name in names for cell in table.cells[name]]
        long.converted[quantity] = np.concatenate(values)
        uses.append(f"columns such as {table.title(names[0])!r} as {quantity} (in {units[0]})")
    if np.isnan(sum(long.converted.values())).all():
        raise InputError(
            f"{path}: no row has both a host's load and its power: export both with the same step"
        )
    return replace(long, uses=tuple(uses)), time


def _series(title: str, choices: Choices) -> tuple[str, str] | None:
    """The quantity and the host of a title such as `node1 power` or `power_watts{instance="node1:9290"}`."""
    title = title[:MAX_TITLE_CHARS]
    label = _LABEL.search(title)
    text = title.partition("{")[0] if label else title.replace("%", " ")
    for quantity, usual in WORDS.items():
        if named := normalise(choices.get(f"{quantity}.column")):
            pattern = named.replace("_", r"[\W_]+")
            if not _word(pattern).search(title):
                continue
            usual = f"{pattern}|{usual}"
        elif not _word(usual).search(text) or _word(OTHER_WORDS).search(text):
            continue
        # A host may have one of the words in its own name, as cpu-23-1 has.
        pieces = [
            piece for piece in re.split(r"[\s()\[\]]+", re.sub(r":\d+|:", " ", text)) if normalise(piece)
        ]
        rest = [piece for piece in pieces if normalise(_word(f"{usual}|{WORDS['load_pct']}").sub("", piece))]
        if len(rest) == len(pieces):
            rest = [_word(usual).sub("", piece).strip("_-.") for piece in pieces]
        host = label[1] if label else " ".join(rest).strip()
        return (quantity, host) if host else None
    return None


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d])(?:{pattern})(?![a-z\d])", re.IGNORECASE)


def _measured(table: Table, column: str, quantity: str, choices: Choices) -> tuple[np.ndarray, str]:
    own, key = quantity.rpartition("_")[2], f"{quantity}.unit"
    parse = parser_for(own)
    if choices.get(key) and not parse(choices.get(key)):
        raise choices.refusal(table.path, key, "W or kW" if own == "w" else "% or share")
    texts = [choices.get(key), *normalise(table.title(column).partition("{")[0]).split("_")]
    values, unit = measure(table, column, parse, next(filter(None, map(parse, texts)), None))
    return values, unit.name if unit else f"{'W' if own == 'w' else '%'}, assumed"
