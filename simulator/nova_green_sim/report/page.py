"""One HTML page that compares policies, and that needs no network."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from importlib import resources
from pathlib import Path

import numpy as np

from nova_green.core.units import HOUR_S
from nova_green.formats.notes import collected
from nova_green.report.opening import Opening
from nova_green.report.page import notes_html, section_html, table_html, write_page
from nova_green_sim.report.charts import Chart, Timeline, charts
from nova_green_sim.report.column_words import heading_of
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
    opening: Opening | None = None,
) -> None:
    """The `opening`, the table of `rows`, each chart for which a timeline has data, and the `curves`.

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
    comparison = table_html("comparison", [heading_of(column) for column in columns], list(rows))
    comparison += notes_html((*notes, *collected()))
    script = (resources.files(__package__) / "report.js").read_text(encoding="utf-8")
    wait_table = table_html("waits", [heading_of(column) for column in WAIT_COLUMNS], waits)
    detail = [
        section_html("The detail", comparison) if opening else comparison,
        "<noscript><p>The further charts need JavaScript.</p></noscript>" if drawn else "",
        f'<p class="note hint">{HINT}</p>' if drawn else "",
        *map(_section, drawn),
        section_html("Waiting times", wait_table) if waits else "",
        f'<script id="figures" type="application/json">{content}</script>',
        f"<script>{get_plotlyjs()}</script>" if drawn else "",
        f"<script>{script}</script>",
    ]
    write_page(path, title, opening, detail, CONTENT_POLICY)


def _section(chart: Chart) -> str:
    caption = escape(chart.caption).replace("{step}", '<span class="step">step</span>')
    return (
        f'<section class="{chart.key}"><h2>{escape(chart.heading)}</h2><p class="note">{caption}</p>'
        f'<div id="{chart.key}" class="chart"></div></section>'
    )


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
