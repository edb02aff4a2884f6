"""What the commands that talk to a cloud share: credentials, calls to nova-green-api, and output."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cliff.columns import FormattableColumn

from nova_green.console import progress


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


class Shown(FormattableColumn):
    """Text in a table, and the value itself in JSON."""

    def __init__(self, value: Any, text: str) -> None:
        super().__init__(value)
        self._text = text

    def human_readable(self) -> str:
        return self._text


def table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], formatter: str) -> tuple[Any, Any]:
    def cell(value: Any) -> Any:
        # A spreadsheet would run such text as a formula.
        is_formula = formatter == "csv" and isinstance(value, str) and value.startswith(tuple("=+-@"))
        return f"'{value}" if is_formula else value

    return columns, [[cell(row[column]) for column in columns] for row in rows]


def warn_unless_acting(controller: Mapping[str, Any]) -> None:
    if not controller["acting"]:
        since = f" since {controller['last_cycle']}" if controller["last_cycle"] else ""
        progress(f"No controller has acted{since}: states may be old, and only `rescue` wakes hosts.")
