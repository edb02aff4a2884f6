"""A report's charts, as Plotly figures."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nova_green.core.cooling import AC
from nova_green.core.power import Floats
from nova_green_sim.report_time import DAY_S, HOUR_S, Json, TimeAxis, binned, rounded

# Okabe and Ito's colours, which stay apart for colour-blind readers. Their yellows are kept for the sun.
POLICY_COLOURS = ("#d55e00", "#0072b2", "#cc79a7", "#009e73", "#333333", "#56b4e9")
DASHES = ("solid", "dash", "dot")
SUN, SERVERS, COOLING, GRID, AC_COLOUR, OUTSIDE = (
    "#e69f00",
    "#5b7083",
    "#56b4e9",
    "#b2182b",
    "#6a3d9a",
    "#999999",
)
ROW_PX, ROW_GAP_PX, CHART_PX, TOP_PX, BOTTOM_PX = 120, 30, 230, 44, 46
SHARES = np.unique(np.append(np.linspace(0, 1, 201), [0.999, 0.9999]))


@dataclass(frozen=True)
class Timeline:
    """One policy's run. Arrays have a value for each step, and the waits have one for each job."""

    name: str
    step_s: float
    it_w: Floats
    hosts_awake: Floats
    cooling_w: Floats | None = None
    solar_w: Floats | None = None
    inlet_c: Floats | None = None
    outside_c: Floats | None = None
    cooling: Floats | None = None  # the setting of `nova_green.core.cooling`
    urgent_waits_s: Floats | None = None
    deferred_waits_s: Floats | None = None

    def series(self, field: str) -> Floats | None:
        """None where there is nothing to draw."""
        values = getattr(self, field)
        return np.asarray(values, dtype=float) if values is not None and np.isfinite(values).any() else None

    def kw(self, field: str) -> Floats:
        values = self.series(field)
        return np.zeros(len(self.it_w)) if values is None else values / 1000


class Chart(NamedTuple):
    key: str
    heading: str
    caption: str  # "{step}" stands for the step that is shown
    traces: list[Json]
    layout: Json


def charts(runs: Sequence[Timeline], axis: TimeAxis, limit_c: float | None) -> list[Chart]:
    found = (
        _power(runs, axis),
        _mean_day(runs, axis),
        _inlet(runs, axis, limit_c),
        _cooling(runs, axis),
        _hosts(runs, axis),
        _waits(runs, "urgent"),
        _waits(runs, "deferred"),
    )
    return [chart for chart in found if chart.traces]


def _label(text: str) -> str:
    """Plotly reads some HTML in its labels, links included."""
    return html.escape(text, quote=False)


def _having(runs: Sequence[Timeline], field: str) -> Iterable[tuple[Timeline, Floats, Json]]:
    """The runs that have a field, each with the line that its policy has in every chart."""
    for number, run in enumerate(runs):
        if (values := run.series(field)) is not None:
            turn, colour = divmod(number, len(POLICY_COLOURS))
            line = {"color": POLICY_COLOURS[colour], "dash": DASHES[turn % len(DASHES)], "width": 1.5}
            yield run, values, {"name": _label(run.name), "line": line}


def _area(name: str, colour: str, opacity: float, **more: object) -> Json:
    fill = "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)
    return {"name": name, "fill": "tozeroy", "fillcolor": fill, "line": {"color": colour, "width": 1}, **more}


def _layout(x: Json, unit: str, plot_px: int = CHART_PX, **y: object) -> Json:
    grid = {"gridcolor": "#e8ebee", "zerolinecolor": "#c5ccd3"}
    return {
        "height": TOP_PX + plot_px + BOTTOM_PX,
        "margin": {"l": 64, "r": 20, "t": TOP_PX, "b": BOTTOM_PX},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2933"},
        "hovermode": "x unified",
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "traceorder": "normal",
            "x": 0,
            "y": 1 + 6 / plot_px,
            "yanchor": "bottom",
        },
        "xaxis": {**grid, **x},
        "yaxis": {**grid, "title": {"text": unit}, "fixedrange": True, "rangemode": "tozero", **y},
    }


def _rows(
    rows: list[tuple[str, list[Json]]], axis: TimeAxis, unit: str, **y: object
) -> tuple[list[Json], Json]:
    """A plot for each policy, one above the other and on one scale."""
    plot_px = max(len(rows), 1) * (ROW_PX + ROW_GAP_PX)
    layout = _layout({**axis.layout(), "anchor": "free", "position": 0}, unit, plot_px, **y)
    y_axis, layout["annotations"] = layout["yaxis"], []
    traces: list[Json] = []
    for row, (name, parts) in enumerate(rows):
        suffix, low_px = str(row + 1) if row else "", (len(rows) - 1 - row) * (ROW_PX + ROW_GAP_PX)
        domain = [low_px / plot_px, (low_px + ROW_PX) / plot_px]
        layout[f"yaxis{suffix}"] = {
            **y_axis,
            "domain": domain,
            "anchor": "x",
            "matches": "y" if row else None,
        }
        place = {
            "xref": "paper",
            "yref": "paper",
            "x": 0,
            "y": domain[1],
            "xanchor": "left",
            "yanchor": "bottom",
        }
        layout["annotations"].append({**place, "text": f"<b>{_label(name)}</b>", "showarrow": False})
        for part in parts:
            first = all(trace["name"] != part["name"] for trace in traces)
            traces.append({**part, "yaxis": f"y{suffix}", "legendgroup": part["name"], "showlegend": first})
    return traces, layout


def _power(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    caption = "The mean of each {step}."
    if not any(run.kw("solar_w").any() or run.kw("cooling_w").any() for run in runs):
        lines = [line | axis.line(w / 1000, run.step_s) for run, w, line in _having(runs, "it_w")]
        return Chart("power", "Power", caption, lines, _layout(axis.layout(), "kW"))
    rows, sunny = [], any(run.kw("solar_w").any() for run in runs)
    for run, _, _ in _having(runs, "it_w"):
        it_kw, cooling_kw, solar_kw = map(run.kw, ("it_w", "cooling_w", "solar_w"))
        parts = [(_area("Servers", SERVERS, 0.35, stackgroup="load"), it_kw)]
        if run.series("cooling_w") is not None:
            parts.append((_area("Cooling", COOLING, 0.55, stackgroup="load", fill="tonexty"), cooling_kw))
        if sunny:
            grid = {"name": "From the grid", "line": {"color": GRID, "width": 1.2}}
            parts.append(({"name": "Solar", "line": {"color": SUN, "width": 2}}, solar_kw))
            parts.append((grid, np.maximum(it_kw + cooling_kw - solar_kw, 0)))
        rows.append((run.name, [part | axis.line(kw, run.step_s) for part, kw in parts]))
    heading = "Power against solar" if sunny else "Power"
    return Chart("power", heading, f"Cooling is stacked on the servers. {caption}", *_rows(rows, axis, "kW"))


def _mean_day(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    """Daily means hide what a policy is for: moving work to other hours."""
    step_s = max(axis.step_s, 900.0)
    start_s = axis.origin * axis.unit_s

    def profile(run: Timeline, kw: Floats) -> Json:
        bins = (start_s + (np.arange(len(kw)) + 0.5) * run.step_s) % DAY_S // step_s
        return {"x0": step_s / 2 / HOUR_S, "dx": step_s / HOUR_S, "y": rounded(binned(kw, bins))}

    traces = []
    if axis.start and axis.span_s >= 3 * DAY_S and step_s <= HOUR_S:
        sunny = [run for run in runs if run.kw("solar_w").any()]
        traces += [_area("Solar", SUN, 0.2) | profile(run, run.kw("solar_w")) for run in sunny[:1]]
        traces += [
            line | profile(run, w / 1000 + run.kw("cooling_w")) for run, w, line in _having(runs, "it_w")
        ]
    x = {"title": {"text": "Hour of the day"}, "range": [0, 24], "dtick": 3, "hoverformat": ".1f"}
    return Chart("day", "The mean day", "Servers and cooling together.", traces, _layout(x, "kW"))


def _inlet(runs: Sequence[Timeline], axis: TimeAxis, limit_c: float | None) -> Chart:
    lines = [line | axis.line(c, run.step_s, highest=True) for run, c, line in _having(runs, "inlet_c")]
    layout = _layout(axis.layout(), "°C", rangemode="normal")
    if lines:
        for run, outside_c, _ in list(_having(runs, "outside_c"))[:1]:
            outside = {"name": "Outside", "line": {"color": OUTSIDE, "width": 1}}
            lines.insert(0, outside | axis.line(outside_c, run.step_s, highest=True))
    if lines and limit_c is not None:
        limit = {"name": f"Limit of {limit_c:g} °C", "line": {"color": "#000000", "width": 1, "dash": "dash"}}
        ends = {"x": axis.settings()["range"], "y": [float(limit_c)] * 2, "hoverinfo": "skip"}
        lines.append(limit | ends)
    return Chart("inlet", "Inlet temperature", "The highest of each {step}.", lines, layout)


def _cooling(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    rows = []
    for run, setting, _ in _having(runs, "cooling"):
        ac = _area("AC, share of the time", AC_COLOUR, 0.5, stackgroup="cooling")
        fan = _area("Fan speed", COOLING, 0.55, stackgroup="cooling", fill="tonexty")
        parts = (ac, 100.0 * (setting == AC)), (fan, np.where(setting == AC, 0.0, setting))
        rows.append((run.name, [part | axis.line(pct, run.step_s) for part, pct in parts]))
    caption = "The fan is off while the AC runs, and is stacked on it. The mean of each {step}."
    return Chart("cooling", "Cooling", caption, *_rows(rows, axis, "%", range=[0, 102], dtick=50))


def _hosts(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    lines = [line | axis.line(hosts, run.step_s) for run, hosts, line in _having(runs, "hosts_awake")]
    return Chart("hosts", "Hosts awake", "The mean of each {step}.", lines, _layout(axis.layout(), "Hosts"))


def _waits(runs: Sequence[Timeline], kind: str) -> Chart:
    found = [
        (np.quantile(waits_s[np.isfinite(waits_s)], SHARES, method="inverted_cdf"), line)
        for _, waits_s, line in _having(runs, f"{kind}_waits_s")
    ]
    longest_s = max((quantiles_s[-1] for quantiles_s, _ in found), default=0.0)
    unit, unit_s = ("Hours", HOUR_S) if longest_s > 2 * HOUR_S else ("Seconds", 1.0)
    shares = {"x": rounded(100 * SHARES)}
    lines = [line | shares | {"y": rounded(quantiles_s / unit_s)} for quantiles_s, line in found]
    x = {"title": {"text": "Share of jobs"}, "ticksuffix": "%", "range": [0, 101]}
    caption = "Each share of the jobs started within this time."
    return Chart(kind, f"Waits of {kind} jobs", caption, lines, _layout(x, unit))
