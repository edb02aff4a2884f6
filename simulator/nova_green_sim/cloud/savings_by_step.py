"""`simulate --steps`: what each part of nova-green would save, on top of those before it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.console import progress
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.atomic_write import check_output
from nova_green.policy.source import LEARNED
from nova_green.report.opening import Saving
from nova_green_sim.cloud import deferral
from nova_green_sim.cloud.compare import (
    STOCK_RULE,
    announced_requests,
    floor_of,
    record_step_s,
    row_of,
    stock_world,
)
from nova_green_sim.cloud.controller import control_of
from nova_green_sim.cloud.engine import World, with_trace
from nova_green_sim.cloud.report import write_placement_report
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.cloud.setup import load_setup
from nova_green_sim.cloud.tariffs import Tariff, load_tariffs
from nova_green_sim.inputs.closing_row import closing_rows
from nova_green_sim.workers import HERE, Workers

SAVINGS = ("saved_kwh", "saved_money", "saved_co2_kg")
NO_GAIN_FROM_SLEEP = (
    "Host sleep by itself saves nothing here, as too few hosts become empty unless servers are moved. "
    "It can even cost a little, since placement then gives up some efficiency in trying to empty hosts."
)


def compare_steps(
    scenario: Scenario, report: Path | None = None, workers: Workers = HERE
) -> list[dict[str, Any]]:
    if not scenario.sleep:
        raise InputError("--steps shows what sleep saves, so it cannot go with --no-sleep or sleep = false")
    if len(scenario.policies) > 1 and scenario.policies != Scenario.policies:
        raise InputError("--steps follows one policy: give at most one --policy")
    if report:
        check_output(report, scenario.files)
    name = scenario.policies[0] if len(scenario.policies) == 1 else LEARNED
    policy = find_policy(name)
    world, moving, requests = load_setup(replace(scenario, consolidate=True))
    if not world.trace.span_s:
        raise InputError(f"{scenario.trace}: all its requests come at once, so no time passes in it")
    price, carbon = load_tariffs(scenario, world.trace.span_s)
    deferring, deferral_note = _deferring(world, scenario, carbon if scenario.carbon else price)
    notes = [
        price.note,
        carbon.note,
        deferral_note,
        "Cooling and other overheads of the room are not counted.",
    ]
    requests = announced_requests(world, requests)
    progress("\n".join(notes))

    awake = world._replace(sleep_after_s=np.inf)
    runs = {
        "stock": (stock_world(world), STOCK_RULE, None),
        "weigher": (awake, policy, None),
        "sleep": (world, policy, control_of(replace(scenario, consolidate=False), world.trace)),
        "consolidation": (world, policy, moving),
    } | ({"deferral": (deferring, policy, moving)} if deferring else {})
    outcomes = workers.map(simulate, [(*run, record_step_s(world)) for run in runs.values()])

    totals: list[list[float]] = []
    for outcome in outcomes:
        assert outcome.record
        edges_s, energy_kwh = outcome.record.edges_s, outcome.record.energy_kwh
        charges = [float(energy_kwh @ tariff.mean(edges_s[:-1], edges_s[1:])) for tariff in (price, carbon)]
        totals.append([outcome.energy_kwh, *charges])
    saved = -np.diff(totals, axis=0, prepend=totals[:1])
    floor, rows = floor_of(world), []
    for step, outcome, savings in zip(runs, outcomes, saved.tolist(), strict=True):
        usual = row_of(
            STOCK_RULE if step == "stock" else name, world, outcome, floor, requests, scenario.hold
        )
        rows.append(
            {"step": step}
            | {column: round(value, 2) + 0.0 for column, value in zip(SAVINGS, savings, strict=True)}
            | {"total_saved_pct": round(100 * (1 - outcome.energy_kwh / outcomes[0].energy_kwh), 1) + 0.0}
            | {column: value for column, value in usual.items() if column not in ("wakes", "mean_hosts_on")}
        )
    if round(saved[list(runs).index("sleep"), 0], 2) <= 0:
        notes.append(NO_GAIN_FROM_SLEEP)
        progress(NO_GAIN_FROM_SLEEP)
    if report:
        saving = Saving(*saved.sum(axis=0).tolist())
        write_placement_report(
            report, scenario, world, rows, outcomes, notes, stock=outcomes[0], saving=saving
        )
    return rows


def _deferring(world: World, scenario: Scenario, tariff: Tariff) -> tuple[World | None, str]:
    rng, trace = np.random.default_rng(scenario.seed), world.trace
    waiting = deferral.may_wait(trace, scenario.deferrable_pct / 100, rng) & ~closing_rows(trace)
    if not waiting.any():
        if not (scenario.deferrable_pct or trace.deferrable.any()):
            return None, "No work is deferred: mark VMs as deferrable in the trace, or give --deferrable-pct."
        most_h = deferral.MAX_RUN_S / HOUR_S
        return None, f"No work is deferred, as no deferrable VM both starts and ends within {most_h:g} h."
    if not np.ptp(tariff.per_kwh):
        advice = " in this period" if scenario.price or scenario.carbon else ": give --price or --carbon"
        return None, f"No work is deferred, as no hour is better than another{advice}."
    within_s, is_price = scenario.defer_within_h * HOUR_S, not scenario.carbon
    later = deferral.released(trace, waiting, within_s, world.fleet, tariff, is_day_ahead=is_price)
    aim = "a cheaper hour, and knows the day-ahead prices" if is_price else "a cleaner hour, by the usual day"
    note = f"The site policy may hold {waiting.sum()} VMs for up to {scenario.defer_within_h:g} h for {aim}."
    return with_trace(world, later), note
