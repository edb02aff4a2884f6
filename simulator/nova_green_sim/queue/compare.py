"""Several queue policies on one scenario: the table and the page of `simulate`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.core.units import HOUR_S
from nova_green.formats.atomic_write import check_output
from nova_green.report import words
from nova_green.report.opening import TENANTS, Figure, Opening
from nova_green_sim.queue.run import find_policy, simulate
from nova_green_sim.queue.scenario import QueueScenario
from nova_green_sim.report.line_charts import Curves, Line
from nova_green_sim.report.openings import NO_POWER_MODEL, SIMULATED, period_figure
from nova_green_sim.report.page import write_report
from nova_green_sim.workers import HERE, Workers

PERCENTILES = np.linspace(0, 100, 201)


def compare_policies(
    scenario: QueueScenario, report: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if report:
        check_output(report, (*scenario.inputs, *map(Path, scenario.policies)))
    policies = [find_policy(name) for name in scenario.policies]
    workloads, scope = scenario.load_work()
    scope += f", at {scenario.load:.0%} load"
    print(f"Simulating {scope}", file=sys.stderr)
    rows: list[dict[str, Any]] = []
    lines = []
    runs = workers.map(simulate, [(workloads, policy, scenario.patience_s) for policy in policies])
    for name, (waits_s, latency, run_s) in zip(scenario.policies, runs, strict=True):
        rows.append(
            {
                "policy": name,
                **dict.fromkeys(("energy_kwh", "grid_kwh", "floor_kwh")),  # the paper has no power model
                "requests": len(waits_s),
                "refused": 0,  # jobs queue, and none moves
                "moves": 0,
                "run_s": round(run_s, 3),
                "normalised_latency": round(latency, 4),
                "mean_wait_s": round(float(waits_s.mean()), 1),
                "longest_wait_s": round(float(waits_s.max()), 1),
            }
        )
        lines.append(Line(Path(name).name, PERCENTILES, np.percentile(waits_s, PERCENTILES) / HOUR_S))
    if report:
        write_report(
            report,
            scenario.title,
            list(rows[0]),
            [list(row.values()) for row in rows],
            [],
            notes=(f"Simulated: {scope}. Normalised latency is the mean of (wait + run) / run.",),
            curves=[Curves("Waits", "From arrival to start.", "Percentile of jobs", "Hours", lines)],
            opening=_opening(sum(float(np.ptp(work.arrival_s)) for work in workloads), scope, rows),
        )
    return rows


def _opening(span_s: float, scope: str, rows: list[dict[str, Any]]) -> Opening:
    """The last policy against the first."""
    waits = [
        f"{words.duration(row['mean_wait_s'])} with the policy “{Path(row['policy']).name}”" for row in rows
    ]
    against = f", against {waits[0]}" if len(rows) > 1 else ""
    jobs = words.count(rows[-1]["requests"], "job")
    longest = f"The mean wait. The longest was {words.duration(rows[-1]['longest_wait_s'])}."
    return Opening(
        f"In a simulation of {jobs}, the mean wait was {waits[-1]}{against}.",
        [
            period_figure(span_s, f"{scope}."),
            NO_POWER_MODEL,
            Figure(TENANTS, words.duration(rows[-1]["mean_wait_s"]), longest),
        ],
        [SIMULATED],
    )
