"""What the commands share: argument types, tables and warnings."""

import argparse
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cliff.columns import FormattableColumn

from nova_green.console import progress
from nova_green.formats.text import csv_cell


def seconds(text: str) -> float:
    """The argparse type of a finite time that is not negative."""
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def add_long_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--long", action="store_true", help="Show more columns.")


class Shown(FormattableColumn):
    """A value that is shown as `text` in a table, and as itself in JSON."""

    def __init__(self, value: Any, text: str) -> None:
        super().__init__(value)
        self._text = text

    def human_readable(self) -> str:
        return self._text


def table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], formatter: str) -> tuple[Any, Any]:
    """The columns and rows that a cliff Lister returns."""
    cells = [[row[column] for column in columns] for row in rows]
    return columns, [list(map(csv_cell, row)) for row in cells] if formatter == "csv" else cells


def action_name(action: Mapping[str, Any]) -> str:
    return f"{action['action']} (advised)" if action["advised"] else action["action"]


def with_project_column(columns: tuple[str, ...], all_projects: bool) -> tuple[str, ...]:
    return (*columns, "project_id") if all_projects else columns


def warn_unless_acting(controller: Mapping[str, Any]) -> None:
    if not controller["acting"]:
        since = f" since {controller['last_cycle']}" if controller["last_cycle"] else ""
        progress(
            f"No controller has acted{since}. The states shown may be out of date, "
            "and only `nova-green rescue` can wake hosts."
        )
