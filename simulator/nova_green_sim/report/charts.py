"""A report's charts, as Plotly figures."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import AC
from nova_green.core.units import DAY_S, HOUR_S
from nova_green_sim.report.time_axis import Json, TimeAxis, highest, lowest, means, rounded

# Okabe and Ito's colours, which stay apart for colour-blind readers. Their yellows are kept for the sun.
POLICY_COLOURS = ("#d55e00", "#0072b2", "#cc79a7", "#009e73", "#333333", "#56b4e9")
# Later lines each have a pattern, so that they stay apart in grey print and where two policies decide alike.
SOLID_LINES = 1
DASHES = ("2px,2px", "6px,2px", "8px,2px,2px,2px", "14px,3px", "2px,2px,2px,6px")
SUN, SUN_USED, GRID, INK, OUTSIDE = "#d98c00", "#f7d36b", "#7d8b99", "#1f2933", "#9aa5b1"
INLET, FAN, AC_COLOUR = "#c0392b", "#7cc4ee", "#6a3d9a"
ROW_PX, ROW_GAP_PX, CHART_PX, TOP_PX, BOTTOM_PX = 120, 26, 230, 36, 50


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
    cooling: Floats | None = None  # the setting of `nova_green.core.site.thermal`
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


def label(text: str) -> str:
    """Plotly reads some HTML in its labels, links included."""
    return html.escape(text, quote=False)


def policy_line(number: int) -> Json:
    dash = "solid" if number < SOLID_LINES else DASHES[(number - SOLID_LINES) % len(DASHES)]
    return {"color": POLICY_COLOURS[number % len(POLICY_COLOURS)], "dash": dash, "width": 1.5}


def translucent(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def _having(runs: Sequence[Timeline], field: str) -> Iterable[tuple[Timeline, Floats, Json]]:
    """The runs that have a field, each with the line that its policy has in every chart."""
    for number, run in enumerate(runs):
        if (values := run.series(field)) is not None:
            yield run, values, {"name": label(run.name), "line": policy_line(number)}


def _line(name: str, colour: str, width: float, **more: object) -> Json:
    return {"name": name, "line": {"color": colour, "width": width, **more}}


def _area(name: str, colour: str, opacity: float = 1.0) -> Json:
    """Stacked on the areas before it."""
    return _line(name, colour, 0) | {"stackgroup": "areas", "fillcolor": translucent(colour, opacity)}


def chart_layout(x: Json, unit: str, plot_px: int = CHART_PX, **y: object) -> Json:
    grid = {"gridcolor": "#e8ebee", "zerolinecolor": "#c5ccd3", "ticks": "outside", "tickcolor": "#c5ccd3"}
    return {
        "height": TOP_PX + plot_px + BOTTOM_PX,
        "margin": {"l": 64, "r": 20, "t": TOP_PX, "b": BOTTOM_PX},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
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
    rows: list[tuple[str, list[Json]]], axis: TimeAxis, unit: str, row_px: int = ROW_PX, **y: object
) -> tuple[list[Json], Json]:
    """A plot for each policy, one above the other and on one scale."""
    plot_px = max(len(rows), 1) * (row_px + ROW_GAP_PX)
    layout = chart_layout({**axis.layout(), "anchor": "free", "position": 0}, unit, plot_px, **y)
    y_axis, layout["annotations"] = layout["yaxis"], []
    traces: list[Json] = []
    for row, (name, parts) in enumerate(rows):
        suffix, low_px = str(row + 1) if row else "", (len(rows) - 1 - row) * (row_px + ROW_GAP_PX)
        domain = [low_px / plot_px, (low_px + row_px) / plot_px]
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
        layout["annotations"].append({**place, "text": f"<b>{label(name)}</b>", "showarrow": False})
        for part in parts:
            first = all(trace["name"] != part["name"] for trace in traces)
            group = part["name"].partition(",")[0]  # both edges of a band hide together
            traces.append({"yaxis": f"y{suffix}", "legendgroup": group, "showlegend": first, **part})
    return traces, layout


def _power(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    caption = "The mean of each {step}."
    if not any(run.kw("solar_w").any() or run.kw("cooling_w").any() for run in runs):
        lines = [line | axis.line(w / 1000, run.step_s) for run, w, line in _having(runs, "it_w")]
        return Chart("power", "Power", caption, lines, chart_layout(axis.layout(), "kW"))
    rows, sunny = [], any(run.kw("solar_w").any() for run in runs)
    for run, _, _ in _having(runs, "it_w"):
        it_kw, cooling_kw, solar_kw = map(run.kw, ("it_w", "cooling_w", "solar_w"))
        # Split before taking means, or a day's sun would seem to serve its night.
        used_kw = np.minimum(it_kw + cooling_kw, solar_kw)
        parts = [(_area("From solar", SUN_USED), used_kw)] * sunny
        parts.append((_area("From the grid", GRID, 0.6), it_kw + cooling_kw - used_kw))
        parts.append((_line("Servers without cooling", INK, 1), it_kw))
        parts += [(_line("Solar available", SUN, 1.5), solar_kw)] * sunny
        rows.append((run.name, [part | axis.line(kw, run.step_s) for part, kw in parts]))
    heading = "Power against solar" if sunny else "Power"
    caption = f"The shaded height is what servers and cooling draw together. {caption}"
    return Chart("power", heading, caption, *_rows(rows, axis, "kW"))


def _mean_day(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    """Daily means hide what a policy is for: moving work to other hours."""
    step_s = max(axis.step_s, 900.0)
    start_s = axis.origin * axis.unit_s

    def profile(run: Timeline, kw: Floats) -> Json:
        bins = (start_s + (np.arange(len(kw)) + 0.5) * run.step_s) % DAY_S // step_s
        return {"x0": step_s / 2 / HOUR_S, "dx": step_s / HOUR_S, "y": rounded(means(kw, bins))}

    traces = []
    if axis.start and axis.span_s >= 3 * DAY_S and step_s <= HOUR_S:
        sunny = [run for run in runs if run.kw("solar_w").any()]
        traces += [
            _area("Solar available", SUN_USED, 0.6) | profile(run, run.kw("solar_w")) for run in sunny[:1]
        ]
        traces += [
            line | profile(run, w / 1000 + run.kw("cooling_w")) for run, w, line in _having(runs, "it_w")
        ]
    x = {"title": {"text": "Hour of the day"}, "range": [0, 24], "dtick": 3, "hoverformat": ".1f"}
    return Chart("day", "The mean day", "Servers and cooling together.", traces, chart_layout(x, "kW"))


def _inlet(runs: Sequence[Timeline], axis: TimeAxis, limit_c: float | None) -> Chart:
    rows = []
    for run, inlet_c, _ in _having(runs, "inlet_c"):
        parts = []
        if (outside_c := run.series("outside_c")) is not None:
            parts.append(_line("Outside, mean", OUTSIDE, 1.2) | axis.line(outside_c, run.step_s))
        if limit_c is not None:
            ends = {"x": axis.settings()["range"], "y": [float(limit_c)] * 2, "hoverinfo": "skip"}
            parts.append(_line(f"Limit of {limit_c:g} °C", INK, 1, dash="dash") | ends)
        band = {"fill": "tonexty", "fillcolor": "rgba(192,57,43,0.25)"}
        parts.append(
            _line("Inlet, lowest", INLET, 0) | axis.line(inlet_c, run.step_s, lowest) | {"showlegend": False}
        )
        parts.append(_line("Inlet, highest", INLET, 1.2) | axis.line(inlet_c, run.step_s, highest) | band)
        rows.append((run.name, parts))
    figure = _rows(rows, axis, "°C", 90, rangemode="normal", zeroline=False)
    return Chart("inlet", "Inlet temperature", "From the lowest to the highest of each {step}.", *figure)


def _cooling(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    rows = []
    for run, setup, _ in _having(runs, "cooling"):
        ac = _area("AC, share of the time", AC_COLOUR, 0.8) | axis.line(100.0 * (setup == AC), run.step_s)
        fan = _area("Fan speed", FAN) | axis.line(np.where(setup == AC, 0.0, setup), run.step_s)
        rows.append((run.name, [ac, fan]))
    caption = "The fan is off while the AC runs, and is stacked on it. The mean of each {step}."
    return Chart("cooling", "Cooling", caption, *_rows(rows, axis, "%", 60, nticks=3))


def _hosts(runs: Sequence[Timeline], axis: TimeAxis) -> Chart:
    lines = [line | axis.line(hosts, run.step_s) for run, hosts, line in _having(runs, "hosts_awake")]
    return Chart(
        "hosts", "Hosts awake", "The mean of each {step}.", lines, chart_layout(axis.layout(), "Hosts")
    )


def _waits(runs: Sequence[Timeline], kind: str) -> Chart:
    x: Json = {"title": {"text": "Share of jobs that waited longer"}, "ticksuffix": "%"}
    if kind == "urgent":  # nearly all start at once, and what matters is the few that do not
        longer = np.geomspace(1, 1e-4, 161)
        x |= {"type": "log", "range": [2, -2], "dtick": 1, "hoverformat": ".3~g"}
    else:
        longer = np.linspace(1, 0, 201)
        x |= {"range": [100, 0]}
    found = [
        (np.quantile(waits_s[np.isfinite(waits_s)], 1 - longer, method="inverted_cdf"), line)
        for _, waits_s, line in _having(runs, f"{kind}_waits_s")
    ]
    longest_s = max((quantiles_s[-1] for quantiles_s, _ in found), default=0.0)
    unit, unit_s = ("Hours", HOUR_S) if longest_s > 2 * HOUR_S else ("Seconds", 1.0)
    shares = {"x": (100 * longer).round(5).tolist()}
    lines = [line | shares | {"y": rounded(quantiles_s / unit_s)} for quantiles_s, line in found]
    return Chart(kind, f"Waits of {kind} jobs", "From arrival to start.", lines, chart_layout(x, unit))
