"""Several site policies on one scenario: the table and the page of `simulate`."""

import sys
from datetime import datetime, time
from pathlib import Path
from typing import Any

from nova_green.core.site.thermal import SLOT_S
from nova_green.formats.atomic_write import check_output
from nova_green.report import words
from nova_green.report.opening import TENANTS, Figure, Opening, Saving
from nova_green_sim.report.charts import Timeline
from nova_green_sim.report.openings import Run, energy_opening
from nova_green_sim.report.page import write_report
from nova_green_sim.site import run
from nova_green_sim.site.scenario import CARBON, COST, SiteScenario
from nova_green_sim.site.setup import load_setup
from nova_green_sim.site.world import State, Trial
from nova_green_sim.workers import HERE, Workers

TARIFF_COLUMNS = {CARBON: "carbon_kg", COST: "cost"}


def compare_policies(
    scenario: SiteScenario, report: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if report:
        check_output(report, (*scenario.inputs, *map(Path, scenario.policies)))
    policies = [run.find_policy(name) for name in scenario.policies]
    setup = load_setup(scenario)
    trial, days = setup.trial(), setup.days()
    scope = f"{scenario.day}, the third of four like days" if scenario.day else f"{len(days)} days"
    print(
        f"Simulating {scope}: {len(trial.world.jobs.cores)} jobs on {scenario.hosts} hosts", file=sys.stderr
    )
    floor_kwh, rows, timelines = run.floor_kwh(trial), [], []
    faithful = scenario.activation if scenario.faithful else None
    runs = workers.map(run.simulate, [(trial.world, policy, faithful) for policy in policies])
    for name, (state, run_s) in zip(scenario.policies, runs, strict=True):
        score = run.score(trial, state)
        row = {
            "policy": name,
            "energy_kwh": score.energy_kwh,
            "grid_kwh": score.grid_kwh,
            "floor_kwh": floor_kwh,
            "requests": score.requests,
            "refused": int(state.now["refused"][0]),  # in the fast engine, every job queues
            "moves": 0,
            "run_s": run_s,
            "max_inlet_c": score.max_inlet_c,
            "late_jobs": score.late_jobs,
            "urgent_p99_s": score.urgent_p99_s,
            "cooling_kwh": score.cooling_kwh,
        }
        for objective, column in TARIFF_COLUMNS.items():
            if objective in setup.tariffs:
                row[column] = run.charge(trial, state, setup.tariffs[objective][days].ravel())
        if scenario.failures_per_host_year or state.now["failed_jobs"][0]:
            row["failed_jobs"] = int(state.now["failed_jobs"][0])
        rows.append(
            {key: round(value, 3) if isinstance(value, float) else value for key, value in row.items()}
        )
        if report:
            timelines.append(_timeline(Path(name).name, trial, state))
    gaps = not scenario.day and (setup.dates[-1] - setup.dates[0]).days >= len(days)
    columns = max(rows, key=len)
    rows = [{column: row.get(column, 0) for column in columns} for row in rows]
    if report:
        write_report(
            report,
            scenario.title,
            list(columns),
            [list(row.values()) for row in rows],
            timelines,
            start=None if gaps else datetime.combine(setup.dates[days[0]], time()),
            limit_c=setup.room.limit_c,
            notes=(f"Simulated: {scope}. Grid energy includes any growth of the backlog.",),
            opening=_opening(scenario, rows, timelines),
        )
    return rows


def _opening(scenario: SiteScenario, rows: list[dict[str, Any]], timelines: list[Timeline]) -> Opening:
    """The last policy against the first."""
    runs = [
        Run(f"the policy “{one.name}”", row["grid_kwh"], one)
        for row, one in zip(rows, timelines, strict=True)
    ]
    first, last = rows[0], rows[-1]
    money, co2_kg = (first[key] - last[key] if key in last else None for key in ("cost", "carbon_kg"))
    waits = (
        f"Of {words.count(last['requests'], 'job')}, {last['refused']:,} were refused. "
        f"99% of the urgent ones started within {words.duration(last['urgent_p99_s'])}."
    )
    return energy_opening(
        runs[0] if len(runs) > 1 else None,
        runs[-1],
        len(timelines[-1].it_w) * SLOT_S,
        f"A site of {words.count(scenario.hosts, 'host')}, with its cooling.",
        Figure(TENANTS, f"{words.count(last['late_jobs'], 'job')} started late", waits),
        energy="grid energy",
        saving=Saving(first["grid_kwh"] - last["grid_kwh"], money, co2_kg),
    )


def _timeline(name: str, trial: Trial, state: State) -> Timeline:
    meters, sky = state.meters[trial.scored], trial.world.sky
    wait_s, deadline_s = run.waits_s(trial, state)
    return Timeline(
        name,
        SLOT_S,
        meters["it_w"],
        meters["hosts_awake"],
        meters["cooling_w"],
        sky.solar_w[trial.scored],
        meters["inlet_c"],
        sky.outside_c[trial.scored],
        meters["cooling"],
        wait_s[deadline_s == 0],
        wait_s[deadline_s > 0],
    )
