"""Several ways to share servers on one scenario: the table and the page of `simulate`."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.pools.methods import METHODS
from nova_green.core.pools.utility import Metrics
from nova_green.core.units import HOUR_S
from nova_green.formats.atomic_write import check_output
from nova_green.report import words
from nova_green.report.opening import TENANTS, Figure, Opening
from nova_green_sim.pools.demand import world_of
from nova_green_sim.pools.queues import PERIOD_S
from nova_green_sim.pools.run import Outcome, World, simulate
from nova_green_sim.pools.scenario import BOUND, STATIC, PoolsScenario
from nova_green_sim.report.line_charts import Curves, Line
from nova_green_sim.report.openings import NO_POWER_MODEL, SIMULATED, period_figure
from nova_green_sim.report.page import write_report
from nova_green_sim.workers import HERE, Workers

STEP_PERIODS = 120  # in a point of a chart
CURVE_POINTS, MOST_CURVES = 65, 6
NOTE = "Simulated. Utility is the sum over the applications, and the mean over every five seconds."


def compare_policies(
    scenario: PoolsScenario, report: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if report:
        check_output(report, scenario.inputs)
    world = world_of(scenario)
    runs = workers.map(simulate, [(world, name, scenario.switch_cost) for name in scenario.policies])
    outcomes = dict(zip(scenario.policies, runs, strict=True))
    rows = [
        {
            "policy": name,
            **dict.fromkeys(("energy_kwh", "grid_kwh", "floor_kwh")),  # the paper's servers always run
            "requests": outcome.requests,
            "refused": 0,  # a request that times out counts as slow
            "moves": outcome.moves,
            "run_s": round(outcome.run_s, 3),
            "utility": round(float(outcome.utility.mean()), 2),
        }
        for name, outcome in outcomes.items()
    ]
    if report:
        title = ", ".join(path.name for path in scenario.inputs if path)
        curves = [*run_curves(world, outcomes), *value_curves(world, outcomes)]
        table = [list(row.values()) for row in rows]
        opening = _opening(world, outcomes)
        write_report(report, title, list(rows[0]), table, [], notes=(NOTE,), curves=curves, opening=opening)
    return rows


def _opening(world: World, outcomes: Mapping[str, Outcome]) -> Opening:
    """The last policy that could really be run, against a fixed split or else the first policy."""
    names = [name for name in outcomes if name != BOUND] or [BOUND]
    name, baseline = names[-1], STATIC if STATIC in names[:-1] else names[0]
    utility = {key: words.number(float(outcome.utility.mean())) for key, outcome in outcomes.items()}
    against = f", against {utility[baseline]} with “{baseline}”" if baseline != name else ""
    span_s = len(world.demand_per_s) * PERIOD_S
    moves = f"Servers changed pools {words.count(outcomes[name].moves, 'time')}."
    return Opening(
        f"In a simulation of {words.duration(span_s)}, the applications reached a utility of {utility[name]} "
        f"with the policy “{name}”{against}.",
        [
            period_figure(span_s, f"The applications share {words.count(world.servers, 'server')}."),
            NO_POWER_MODEL,
            Figure(
                TENANTS, f"Utility of {utility[name]}", f"It rises with faster answers and more work. {moves}"
            ),
        ],
        [SIMULATED],
    )


def run_curves(world: World, outcomes: Mapping[str, Outcome], of: str = "") -> list[Curves]:
    def line(name: str, values: Floats) -> Line:
        means = values.reshape(-1, STEP_PERIODS).mean(axis=1)
        return Line(name, (np.arange(len(means)) + 0.5) * STEP_PERIODS * PERIOD_S / HOUR_S, means)

    caption = "Means of ten minutes."
    demands = [line(f"web {number}", own) for number, own in enumerate(world.demand_per_s.T, 1)]
    utilities = [line(name, outcome.utility) for name, outcome in outcomes.items()]
    counts = [line(name, outcome.counts[:, 0]) for name, outcome in outcomes.items()]
    return [
        Curves(f"Demand{of}", caption, "Hours", "Requests a second", demands),
        Curves(f"Servers of web 1{of}", caption, "Hours", "Servers", counts),
        Curves(f"Utility{of}", caption, "Hours", "Utility", utilities),
    ]


def value_curves(world: World, outcomes: Mapping[str, Outcome]) -> list[Curves]:
    charts, demands = [], np.linspace(0, world.max_demand_per_s, CURVE_POINTS)
    for name in (name for name in METHODS if name in outcomes):
        valuer = outcomes[name].valuers[0]
        valuer.values(Metrics(0.0, 0.0, 0))  # so that no demand is taken for noise round the last
        values = np.array([copy.deepcopy(valuer).values(Metrics(demand, 0.0, 0)) for demand in demands])
        counts = range(1, min(world.servers, MOST_CURVES) + 1)
        lines = [
            Line(f"{count} servers" if count > 1 else "1 server", demands, values[:, count])
            for count in counts
        ]
        caption = "What web 1 tells the arbiter at the end of the run."
        if valuer.learns:
            caption += " A learned value holds only for the demands that were seen with that many servers."
        charts.append(Curves(f"Values by {name}", caption, "Requests a second", "Value", lines))
    return charts
