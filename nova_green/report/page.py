"""The frame of every report: one HTML file that needs no network, and its tables and notes."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from numbers import Real
from pathlib import Path

from nova_green.formats.atomic_write import write_output
from nova_green.report.opening import Opening, opening_html

# The browser itself then refuses every request and every script.
STATIC_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def write_page(
    path: Path, title: str, opening: Opening | None, detail: Iterable[str], policy: str = STATIC_POLICY
) -> None:
    """The parts of `detail` are HTML. `policy` is the page's content security policy."""
    style = (resources.files(__package__) / "report.css").read_text(encoding="utf-8")
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{style}</style>\n</head>\n<body>",
        f"<h1>{escape(title)}</h1>",
        opening_html(opening) if opening else "",
        *detail,
        "</body>\n</html>\n",
    ]
    # A file name that is not UTF-8 reaches Python with surrogates.
    write_output(Path(path), "\n".join(filter(None, parts)).encode(errors="replace"))


def section_html(heading: str, *parts: str) -> str:
    """The parts are HTML."""
    return f"<section><h2>{escape(heading)}</h2>{''.join(parts)}</section>"


def notes_html(notes: Iterable[str]) -> str:
    return "".join(f'<p class="note">{escape(note)}</p>' for note in notes)


def table_html(key: str, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Without the columns that are empty throughout."""
    columns = [(name, _texts([row[number] for row in rows])) for number, name in enumerate(headings)]
    columns = [(name, texts) for name, texts in columns if any(texts) or not rows]
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name, _ in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(text) or '&ndash;'}</td>" for text in row) + "</tr>"
        for row in zip(*(texts for _, texts in columns), strict=True)
    )
    table = f'<table id="{key}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    return f'<div class="table" tabindex="0">{table}</div>'


def _texts(cells: Sequence[object]) -> list[str]:
    """A column's numbers get the same decimals: enough for four digits of the largest."""
    numbers = [abs(float(cell)) for cell in cells if isinstance(cell, Real) and math.isfinite(cell)]
    whole = all(number.is_integer() for number in numbers)
    decimals = 0 if whole else min(max(3 - math.floor(math.log10(max(numbers))), 0), 4)

    def text(cell: object) -> str:
        if isinstance(cell, Real) and not isinstance(cell, bool):
            return "" if math.isnan(cell) else f"{float(cell):z,.{decimals}f}"
        return "" if cell is None else str(cell)

    return [text(cell) for cell in cells]
