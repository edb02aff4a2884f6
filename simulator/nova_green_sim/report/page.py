"""One HTML page that compares policies, and that needs no network."""

import json
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from importlib import resources
from numbers import Real
from pathlib import Path

import numpy as np

from nova_green.core.units import HOUR_S
from nova_green.formats.atomic_write import write_output
from nova_green.formats.notes import collected
from nova_green_sim.report.charts import Chart, Timeline, charts
from nova_green_sim.report.line_charts import Curves, Line, curve_chart
from nova_green_sim.report.time_axis import TimeAxis

__all__ = ["Curves", "Line", "Timeline", "write_report"]

# The browser itself then refuses every request, whatever a release of Plotly may try.
CONTENT_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)
HINT = "Drag across a chart to zoom in on finer steps, and double-click to return. Click a name to hide it."
WAIT_COLUMNS = ("policy", "jobs", "count", "median", "99%", "longest")


def write_report(
    path: Path,
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    timelines: Sequence[Timeline],
    *,
    start: datetime | None = None,
    limit_c: float | None = None,
    notes: Sequence[str] = (),
    curves: Sequence[Curves] = (),
) -> None:
    """The table of `rows`, each chart for which a timeline has data, and the `curves`.

    The notes of the files' readers follow `notes`.

    All timelines begin at `start`.
    """
    from plotly.offline import get_plotlyjs

    span_s = max((len(run.it_w) * run.step_s for run in timelines), default=0.0)
    axis = TimeAxis(float(span_s), float(max((run.step_s for run in timelines), default=1.0)), start)
    drawn, waits = charts(timelines, axis, limit_c), _wait_rows(timelines)
    drawn += [curve_chart(f"curves{number}", chart) for number, chart in enumerate(curves) if chart.lines]
    figures = {chart.key: {"traces": chart.traces, "layout": chart.layout} for chart in drawn}
    # Without a "<", no text can end the script element.
    content = json.dumps({**axis.settings(), "figures": figures}, allow_nan=False, separators=(",", ":"))
    content = content.replace("<", "\\u003c")
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{_asset('report.css')}</style>\n</head>\n<body>",
        f"<h1>{escape(title)}</h1>",
        *(f'<p class="note">{escape(note)}</p>' for note in (*notes, *collected())),
        _table("comparison", columns, list(rows)),
        "<noscript><p>The charts need JavaScript.</p></noscript>",
        f'<p class="note hint">{HINT}</p>' if drawn else "",
        *map(_section, drawn),
        f"<section><h2>Waiting times</h2>{_table('waits', WAIT_COLUMNS, waits)}</section>" if waits else "",
        f'<script id="figures" type="application/json">{content}</script>',
        f"<script>{get_plotlyjs()}</script>" if drawn else "",
        f"<script>{_asset('report.js')}</script>\n</body>\n</html>\n",
    ]
    # A file name that is not UTF-8 reaches Python with surrogates.
    write_output(Path(path), "\n".join(parts).encode(errors="replace"))


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _section(chart: Chart) -> str:
    caption = escape(chart.caption).replace("{step}", '<span class="step">step</span>')
    return (
        f'<section class="{chart.key}"><h2>{escape(chart.heading)}</h2><p class="note">{caption}</p>'
        f'<div id="{chart.key}" class="chart"></div></section>'
    )


def _table(key: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Without the columns that are empty throughout."""
    cells = {name: _texts([row[number] for row in rows]) for number, name in enumerate(columns)}
    cells = {name: texts for name, texts in cells.items() if any(texts) or not rows}
    head = "".join(f"<th>{escape(name).replace('_', '_<wbr>')}</th>" for name in cells)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(text) or '&ndash;'}</td>" for text in row) + "</tr>"
        for row in zip(*cells.values(), strict=True)
    )
    table = f'<table id="{key}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    return f'<div class="table">{table}</div>'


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


def _wait_rows(timelines: Sequence[Timeline]) -> list[list[object]]:
    rows: list[list[object]] = []
    for kind in ("urgent", "deferred"):
        for run in timelines:
            if (waits_s := run.series(f"{kind}_waits_s")) is not None:
                waits_s = waits_s[np.isfinite(waits_s)]
                marks_s = np.quantile(waits_s, (0.5, 0.99, 1), method="inverted_cdf")
                rows.append([run.name, kind, len(waits_s), *map(_duration, marks_s)])
    return rows


def _duration(time_s: float) -> str:
    if time_s < 600:
        return f"{time_s:.0f} s"
    return f"{time_s / 60:.0f} min" if time_s < 2 * HOUR_S else f"{time_s / HOUR_S:.1f} h"
