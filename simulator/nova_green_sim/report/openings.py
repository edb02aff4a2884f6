"""The opening of a simulation's report, which compares one run with a baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.units import DAY_S, HOUR_S, MINUTE_S
from nova_green.report import words
from nova_green.report.chart import PowerChart, round_step
from nova_green.report.opening import Figure, Opening, Saving, against_baseline, saving_figure, yearly_figure
from nova_green_sim.report.charts import Timeline
from nova_green_sim.report.time_axis import means, round_step_s

SIMULATED = "These figures are simulated. They were not measured on real machines."
NO_POWER_MODEL = Figure("Saving", "Not simulated", "This scenario has no model of power.")
MOST_STEPS, MOST_TICKS = 200, 4


class Run(NamedTuple):
    name: str  # as it stands in a sentence
    grid_kwh: float
    timeline: Timeline


def period_figure(span_s: float, scope: str) -> Figure:
    return Figure("Simulated period", words.duration(span_s), scope)


def energy_opening(
    baseline: Run | None,
    run: Run,
    span_s: float,
    scope: str,
    tenants: Figure,
    *,
    energy: str = "energy",
    saving: Saving | None = None,
    saving_note: str = "",
    cautions: Sequence[str] = (),
) -> Opening:
    """`energy` is what the sentence calls it. Give a `saving` if its money or its CO2 is known."""
    subject, period = f"In a simulation of {words.duration(span_s)}, {run.name}", period_figure(span_s, scope)
    if baseline is None:
        used = f"{words.number(run.grid_kwh)} kWh"
        figure = Figure(f"Use of {energy}", used, "A saving needs a second policy to compare with.")
        return Opening(
            f"{subject} used {used} of {energy}.", [period, figure, tenants], [*cautions, SIMULATED]
        )
    saving = saving or Saving(baseline.grid_kwh - run.grid_kwh)
    totals = f"{words.number(run.grid_kwh)} kWh against {words.number(baseline.grid_kwh)} kWh."
    return Opening(
        f"{subject} used {against_baseline(saving.kwh, baseline.grid_kwh, energy)} {baseline.name}.",
        [
            period,
            saving_figure(saving, more=saving_note if saving.worth else f"The use was {totals}"),
            yearly_figure(saving, span_s),
            tenants,
        ],
        [*cautions, SIMULATED],
        _chart(baseline, run, span_s),
    )


def _chart(baseline: Run, run: Run, span_s: float) -> PowerChart | None:
    timelines = baseline.timeline, run.timeline
    if not span_s:
        return None
    step_s = max(round_step_s(span_s / MOST_STEPS), *(one.step_s for one in timelines))
    steps = math.ceil(span_s / step_s)

    def mean_kw(timeline: Timeline) -> list[float | None]:
        grid_kw = np.maximum(timeline.kw("it_w") + timeline.kw("cooling_w") - timeline.kw("solar_w"), 0)
        found = means(grid_kw, (np.arange(len(grid_kw)) + 0.5) * timeline.step_s // step_s)[:steps].tolist()
        return [None if math.isnan(kw) else kw for kw in found] + [None] * (steps - len(found))

    unit_s = next((one for one in (DAY_S, HOUR_S, MINUTE_S) if span_s > MOST_TICKS * one), 1.0)
    tick_s = unit_s * round_step(span_s / unit_s / MOST_TICKS)
    ticks = [
        (time_s / (steps * step_s), words.duration(time_s) if time_s else "Start")
        for time_s in np.arange(0, span_s, tick_s).tolist()
    ]
    return PowerChart(
        f"Simulated power from the grid, in steps of {words.duration(step_s)}. "
        "The space between the lines is the saving.",
        f"Baseline: {baseline.name}",
        mean_kw(baseline.timeline),
        f"Used by {run.name}",
        mean_kw(run.timeline),
        ticks,
    )
