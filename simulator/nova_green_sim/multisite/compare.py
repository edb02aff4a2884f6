"""Several policies on one federation: the table and the page of `simulate`."""

import math
import sys
from pathlib import Path
from typing import Any

from nova_green.core.site.thermal import SLOT_S
from nova_green.formats.atomic_write import check_output
from nova_green.report import words
from nova_green.report.opening import TENANTS, Figure, Opening
from nova_green_sim.multisite import run
from nova_green_sim.multisite.scenario import MultisiteScenario
from nova_green_sim.multisite.setup import evaluation_world, load_setup
from nova_green_sim.multisite.workflows import workflow_files
from nova_green_sim.multisite.world import State
from nova_green_sim.report.charts import Timeline
from nova_green_sim.report.openings import Run, energy_opening
from nova_green_sim.report.page import write_report
from nova_green_sim.workers import HERE, Workers

SOLAR_NOTE = (
    "Charts add up the sites. Solar is only what was used, as one site's surplus cannot feed another."
)


def input_files(scenario: MultisiteScenario) -> tuple[Path, ...]:
    return (*scenario.inputs, *(workflow_files(scenario.trace) if scenario.trace else ()))


def compare_policies(
    scenario: MultisiteScenario, report: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if report:
        check_output(report, (*input_files(scenario), *map(Path, scenario.policies)))
    policies = [run.find_policy(policy, scenario.sites) for policy in scenario.policies]
    world = evaluation_world(load_setup(scenario), scenario.seed)
    tasks = len(world.work.run_s)
    scope = (
        f"{scenario.workflows} workflows ({tasks} tasks) on {scenario.sites} sites ({len(world.hosts)} hosts)"
    )
    print(f"Simulating {scope}", file=sys.stderr)
    rows, timelines = [], []
    runs = workers.map(run.simulate, [(world, policy, scenario.seed) for policy in policies])
    for label, policy, (state, run_s) in zip(scenario.policies, policies, runs, strict=True):
        if isinstance(policy, run.PolicySet) and (without := scenario.sites - len(policy.placement)):
            print(f"{label}: {without} sites have no placement file, and follow `efficient`", file=sys.stderr)
        score = run.score(world, state)
        rows.append(
            {
                "policy": label,
                "energy_kwh": round(score.energy_kwh, 3),
                "grid_kwh": round(score.grid_kwh, 3),
                "floor_kwh": round(run.floor_kwh(world), 3),
                "requests": tasks,
                "refused": 0,  # tasks wait, and none moves
                "moves": 0,
                "run_s": round(run_s, 3),
                "makespan_s": round(score.makespan_s, 3),
            }
        )
        timelines.append(timeline(Path(label).name, state))
    if report:
        cells = [list(row.values()) for row in rows]
        write_report(
            report,
            scenario.title,
            list(rows[0]),
            cells,
            timelines,
            notes=(f"Simulated: {scope}.", SOLAR_NOTE),
            opening=_opening(scope, rows, timelines),
        )
    return rows


def _opening(scope: str, rows: list[dict[str, Any]], timelines: list[Timeline]) -> Opening:
    """The last policy against the first."""
    runs = [
        Run(f"the policy “{one.name}”", row["grid_kwh"], one)
        for row, one in zip(rows, timelines, strict=True)
    ]
    baseline, detail = runs[0] if len(runs) > 1 else None, "The mean time for a workflow."
    if baseline:
        detail += f" With {baseline.name} it was {words.duration(rows[0]['makespan_s'])}."
    return energy_opening(
        baseline,
        runs[-1],
        max(len(one.it_w) for one in timelines) * SLOT_S,
        f"{scope}.",
        Figure(TENANTS, words.duration(rows[-1]["makespan_s"]), detail),
        energy="grid energy",
    )


def timeline(name: str, state: State) -> Timeline:
    it_w, grid_w, hosts_awake = state.meters[: math.ceil(state.now["time_s"][0] / SLOT_S)].T / SLOT_S
    return Timeline(name, SLOT_S, it_w, hosts_awake, solar_w=it_w - grid_w)
