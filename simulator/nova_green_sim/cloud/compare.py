"""Several placement policies on one cloud: the table and the page of `simulate`."""

from pathlib import Path
from typing import Any

import numpy as np

from nova_green.console import progress
from nova_green.errors import InputError
from nova_green.formats.atomic_write import check_output
from nova_green_sim.cloud.engine import World
from nova_green_sim.cloud.lower_bound import floor_kwh, overcommitted_floor_kwh
from nova_green_sim.cloud.period import shortness_warnings
from nova_green_sim.cloud.report import held_and_refused, write_placement_report
from nova_green_sim.cloud.run import Outcome, find_policy, simulate, write_decisions
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.cloud.setup import load_setup
from nova_green_sim.inputs.closing_row import closing_rows
from nova_green_sim.report.time_axis import FINE_POINTS, round_step_s
from nova_green_sim.workers import HERE, Workers

STOCK_RULE = "spread"


def compare_policies(
    scenario: Scenario, report: Path | None = None, decisions: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if decisions:
        if len(scenario.policies) != 1:
            raise InputError("--decisions logs one policy: give exactly one --policy")
        check_output(decisions, scenario.files)
    if report:
        check_output(report, (*scenario.files, decisions))
    policies = [find_policy(name) for name in scenario.policies]
    world, control, requests = load_setup(scenario)
    requests = announced_requests(world, requests)
    step_s = record_step_s(world) if report else None
    outcomes = workers.map(simulate, [(world, policy, control, step_s) for policy in policies])
    if decisions:
        write_decisions(decisions, world, outcomes[0])
    floor = floor_of(world)
    rows = [
        row_of(name, world, outcome, floor, requests, scenario.hold)
        for name, outcome in zip(scenario.policies, outcomes, strict=True)
    ]
    if report:
        stock = simulate(stock_world(world), STOCK_RULE, None, step_s)
        write_placement_report(report, scenario, world, rows, outcomes, stock=stock)
    return rows


def announced_requests(world: World, trace_rows: int) -> int:
    """Say what is about to be simulated, and count the requests in it."""
    requests = trace_rows - int(closing_rows(world.trace).sum())
    progress(f"Simulating {requests} requests on {len(world.fleet.cpus)} hosts")
    for warning in shortness_warnings(world.trace.span_s):
        progress(warning)
    return requests


def stock_world(world: World) -> World:
    """Every host stays on, and no filter limits its load."""
    return world._replace(sleep_after_s=np.inf, load_limit=np.inf)


def record_step_s(world: World) -> float:
    return round_step_s(world.trace.span_s / FINE_POINTS)


def floor_of(world: World) -> float | None:
    # The plain floor ignores memory, which is what fills overcommitted hosts.
    floor = (
        overcommitted_floor_kwh(world) if _is_overcommitted(world) else floor_kwh(world.fleet, world.trace)
    )
    return None if floor is None else round(floor, 6)


def row_of(
    name: str, world: World, outcome: Outcome, floor: float | None, requests: int, hold: bool = False
) -> dict[str, Any]:
    # These scenarios have no generation of their own, so all energy is from the grid.
    energy_kwh = round(outcome.energy_kwh, 6)
    held, refused = held_and_refused(world, outcome)
    row = {
        "policy": name,
        "energy_kwh": energy_kwh,
        "grid_kwh": energy_kwh,
        "floor_kwh": floor,
        "requests": requests,
        "refused": refused,
        "moves": len(outcome.moves),
        "run_s": round(outcome.run_s, 6),
    }
    if hold:
        row |= {"held": held, "max_hold_s": round(outcome.max_hold_s, 1)}
    if outcome.mean_hosts_on is not None:
        row |= {"wakes": outcome.wakes, "mean_hosts_on": round(outcome.mean_hosts_on, 2)}
    if _is_overcommitted(world):
        row["overloaded_pct"] = round(outcome.overloaded_pct, 6)
    return row


def _is_overcommitted(world: World) -> bool:
    return bool((world.fleet.vcpus > world.fleet.cpus).any())
