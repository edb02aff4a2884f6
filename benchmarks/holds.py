"""Energy against held requests, when a request that fits no awake host waits for one.

benchmarks/holds.py [huawei] [tradeoff] [mixed] [identical] [azure]

All by default; exits 1 if a target is missed. `mixed` and `identical` are the production scenario on each
fleet. Settings are chosen on days 1 to 10 of the Huawei trace. `tradeoff` redraws docs/holds-tradeoff.svg.
"""

import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from activation import SPLIT_S, cloud, until
from common import data_file, print_table, run_parts
from consolidation import BITBRAINS, IDENTICAL, LATE, MIXED, TUNING, WHOLE
from consolidation import huawei as huawei_trace
from tradeoff_plot import tradeoff_svg

from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, World
from nova_green_sim.cloud.holds import Wait
from nova_green_sim.cloud.lower_bound import floor_kwh
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.run import simulate
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT, Scenario
from nova_green_sim.inputs.cpu_use import read_cpu_use
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import Trace

PLOT = Path(__file__).resolve().parents[1] / "docs" / "holds-tradeoff.svg"
MAX_TIMES_FLOOR, MAX_HELD_PCT, MAX_WAIT_S = 1.09, 0.2, 600
HOLDING = Control(300.0, consolidation=NO_LOAD_LIMIT, max_hold_s=Scenario.max_hold_s)
PERIODS_S = {TUNING: (0, SPLIT_S), LATE: (SPLIT_S, np.inf), WHOLE: (0, np.inf)}
QUANTILES = (0.5, 0.8, 0.9, 0.95)
HEADER = ("kWh", "refused", "held", "longest wait, s", "most VMs held at once", "most batches")


class Result(NamedTuple):
    energy_kwh: float
    refused: int
    held: int
    held_pct: float
    longest_s: float
    most_vms: int
    most_batches: int

    def cells(self) -> tuple[object, ...]:
        held = f"{self.held:,} ({self.held_pct:.3f}%)"
        return (
            f"{self.energy_kwh:,.0f}",
            self.refused,
            held,
            f"{self.longest_s:.0f}",
            self.most_vms,
            self.most_batches,
        )


def most_at_once(waits: Sequence[Wait]) -> int:
    starts_s, ends_s = np.sort([one.arrived_s for one in waits]), np.sort([one.ended_s for one in waits])
    return int((np.arange(len(waits)) + 1 - np.searchsorted(ends_s, starts_s)).max(initial=0))


def batches(trace: Trace, waits: Sequence[Wait]) -> list[Wait]:
    """VMs of the same second, size and project may have been one request. It waits as long as the last."""
    last_ends_last = sorted(waits, key=lambda one: one.ended_s)
    by_batch = {
        (int(one.arrived_s), trace.vcpus[one.vm], trace.ram_gb[one.vm], trace.project[one.vm]): one
        for one in last_ends_last
    }
    return list(by_batch.values())


def measure(world: World, control: Control) -> dict[str, Result]:
    """One run. A request belongs to the period in which it arrived."""
    outcome, trace = simulate(world, "efficient", control, step_s=DAY_S), world.trace
    assert outcome.record
    days_s, requests = outcome.record.edges_s[:-1], world.arrivals[world.base_count :]
    results = {}
    for period, (start_s, end_s) in PERIODS_S.items():
        vms = requests[(start_s <= trace.arrival_s[requests]) & (trace.arrival_s[requests] < end_s)]
        waits = [one for one in outcome.waits if start_s <= one.arrived_s < end_s]
        results[period] = Result(
            float(outcome.record.energy_kwh[(start_s <= days_s) & (days_s < end_s)].sum()),
            int((outcome.host_of[vms] == NOWHERE).sum()),
            len(waits),
            100 * len(waits) / max(len(vms), 1),
            max((one.length_s for one in waits), default=0.0),
            most_at_once(waits),
            most_at_once(batches(trace, waits)),
        )
    return results


@functools.cache
def floors_kwh() -> dict[str, float]:
    first, whole = floor_kwh(MIXED, until(huawei_trace(), SPLIT_S)), cloud("huawei")[1]
    return {TUNING: first, LATE: whole - first, WHOLE: whole}


@functools.cache
def on_huawei(settings: ActivationSettings) -> dict[str, Result]:
    return measure(cloud("huawei")[0], HOLDING._replace(settings=settings))


def times_floor(result: Result, days: str) -> float:
    return result.energy_kwh / floors_kwh()[days]


def huawei() -> bool:
    results = on_huawei(ActivationSettings())
    rows = [(days, f"{times_floor(one, days):.3f}", *one.cells()) for days, one in results.items()]
    title = (
        f"Huawei, 60 hosts: no refusal, at most {MAX_HELD_PCT}% held, none for over {MAX_WAIT_S} s, "
        f"and at most {MAX_TIMES_FLOOR} times the floor"
    )
    print_table(title, ("days", "times the floor", *HEADER), rows)
    return all(
        not results[days].refused
        and results[days].held_pct <= MAX_HELD_PCT
        and results[days].longest_s <= MAX_WAIT_S
        and times_floor(results[days], days) <= MAX_TIMES_FLOOR
        for days in (LATE, WHOLE)
    )


def tradeoff() -> bool:
    runs = {f"{one:g}": on_huawei(ActivationSettings(lean_burst_quantile=one)) for one in QUANTILES}
    rows = [
        (days, quantile, f"{times_floor(run[days], days):.3f}", *run[days].cells())
        for days in PERIODS_S
        for quantile, run in runs.items()
    ]
    print_table(
        "Huawei, 60 hosts, as the headroom varies", ("days", "quantile", "times the floor", *HEADER), rows
    )
    points = {
        f"Days {days}, by lean_burst_quantile": [
            (quantile, run[days].held_pct, times_floor(run[days], days)) for quantile, run in runs.items()
        ]
        for days in (TUNING, LATE)
    }
    PLOT.write_text(tradeoff_svg(points, "Requests that were held", energy_step=0.02, crowded_px=28))
    return True


def production(name: str, fleet: Fleet) -> bool:
    world = production_world(fleet, huawei_trace(), read_cpu_use(data_file(BITBRAINS)), sleep=False)
    results = measure(world, HOLDING._replace(consolidation=ConsolidationSettings()))
    rows = [(days, *one.cells()) for days, one in results.items()]
    print_table(f"Production, {name}: no refusal", ("days", *HEADER), rows)
    return not results[WHOLE].refused


def mixed() -> bool:
    return production("mixed fleet", MIXED)


def identical() -> bool:
    return production("60 r740", IDENTICAL)


def azure() -> bool:
    world, floor = cloud("azure")
    result = measure(world, HOLDING)[WHOLE]
    row = f"{result.energy_kwh / floor:.3f}", *result.cells()
    print_table("Azure days 25-30, 1,000 hosts: no refusal", ("times the floor", *HEADER), [row])
    return not result.refused


def main(*names: str) -> int:
    return run_parts((huawei, tradeoff, mixed, identical, azure), names, __doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
