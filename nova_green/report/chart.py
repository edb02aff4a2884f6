"""The chart of baseline against use, as SVG that needs no script."""

import itertools
import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

MOST_GRID_STEPS = 5


class PowerChart(NamedTuple):
    """Both lines have a value for each of the same equal steps of time. None leaves a gap."""

    caption: str
    baseline_name: str
    baseline_kw: Sequence[float | None]
    used_name: str
    used_kw: Sequence[float | None]
    ticks: Sequence[tuple[float, str]]  # each at a share of the width. Four fit on a phone


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on, at any scale, that is not below `least`."""
    scale = 10.0 ** math.floor(math.log10(least))
    return next(scale * factor for factor in (1, 2, 5, 10) if scale * factor >= least)


def chart_html(chart: PowerChart) -> str:
    """Only the lines stretch with the page. Labels are placed in percent, so they keep their size."""
    known_kw = [kw for kw in (*chart.baseline_kw, *chart.used_kw) if kw is not None]
    if not known_kw:
        return ""
    highest_kw = max(*known_kw, 0.0) or 1.0
    step_kw = round_step(highest_kw / MOST_GRID_STEPS)
    steps = math.floor(highest_kw / step_kw) + 1
    top_kw = steps * step_kw
    marks = []
    for step in range(steps + 1):
        y = f"{100 * (1 - step / steps):.2f}%"
        marks.append(f'<line class="grid" x2="100%" y1="{y}" y2="{y}"/>')
        marks.append(f'<text class="level" x="-6" y="{y}" dy="4">{step * step_kw:,g}</text>')
    for share, text in chart.ticks:
        x = f"{100 * share:.2f}%"
        marks.append(f'<text class="tick" x="{x}" y="100%" dy="20">{escape(text)}</text>')
    used = _stretches(chart.used_kw, top_kw)
    paths = {
        "area": "".join(f"M{start} 100V{line}V100Z" for start, line in used),
        "used": _line(used),
        "baseline": _line(_stretches(chart.baseline_kw, top_kw)),
    }
    lines = "".join(f'<path class="{name}" d="{path}"/>' for name, path in paths.items())
    described = f"{chart.baseline_name} and {chart.used_name}. {chart.caption}"
    return (
        f'<section id="baseline"><h2>Baseline against use</h2><p class="note">{escape(chart.caption)}</p>'
        f'<p class="key">{_key("baseline", chart.baseline_name)}{_key("used", chart.used_name)}</p>'
        f'<div class="plot"><svg role="img" aria-label="{escape(described)}">'
        f'<svg viewBox="0 0 {len(chart.used_kw)} 100" preserveAspectRatio="none">{lines}</svg>'
        f'{"".join(marks)}<text class="level" x="-6" y="-14">kW</text></svg></div></section>'
    )


def _stretches(values_kw: Sequence[float | None], top_kw: float) -> list[tuple[int, str]]:
    """For each stretch without a gap, its first step, and its path from the first height on."""
    found = []
    for _, group in itertools.groupby(enumerate(values_kw), lambda pair: pair[1] is None):
        known = [(step, kw) for step, kw in group if kw is not None]
        if known:
            found.append((known[0][0], "V".join(f"{100 * (1 - kw / top_kw):.2f}h1" for _, kw in known)))
    return found


def _line(stretches: Sequence[tuple[int, str]]) -> str:
    return "".join(f"M{start} {line}" for start, line in stretches)


def _key(style: str, name: str) -> str:
    sample = f'<svg width="32" height="10" aria-hidden="true"><path class="{style}" d="M0 5h32"/></svg>'
    return f"<span>{sample} {escape(name)}</span>"
