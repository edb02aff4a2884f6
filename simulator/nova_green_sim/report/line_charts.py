"""Plain line charts with an x axis of their own, such as learning curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nova_green_sim.report.charts import Chart, chart_layout, label, policy_line, translucent
from nova_green_sim.report.time_axis import Json

CURVES_PX = 300
MAX_MARKERS = 20


@dataclass(frozen=True)
class Line:
    """With both `low` and `high`, it lies in a band. A value that is not finite leaves a gap."""

    name: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Curves:
    heading: str
    caption: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_y: bool = False


def curve_chart(key: str, curves: Curves) -> Chart:
    bands: list[Json] = []
    lines: list[Json] = []
    for number, line in enumerate(curves.lines):
        x, style = _values(line.x), policy_line(number)
        shared = {"x": x, "name": label(line.name), "legendgroup": str(number)}
        if line.low is not None and line.high is not None:
            edge = shared | {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
            fill = {"fill": "tonexty", "fillcolor": translucent(style["color"], 0.18)}
            bands += [edge | {"y": _values(line.low)}, edge | fill | {"y": _values(line.high)}]
        mode = "lines+markers" if len(x) <= MAX_MARKERS else "lines"
        lines.append(shared | {"y": _values(line.y), "line": style, "mode": mode})
    layout = chart_layout(
        {"title": {"text": label(curves.x_label)}, "zeroline": False},
        label(curves.y_label),
        CURVES_PX,
        type="log" if curves.log_y else "linear",
        rangemode="normal",
        fixedrange=False,
    )
    return Chart(key, curves.heading, curves.caption, bands + lines, layout)


def _values(values: ArrayLike) -> list[float | None]:
    return [float(f"{v:.7g}") if math.isfinite(v) else None for v in np.asarray(values, dtype=float)]
