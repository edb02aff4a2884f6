"""Energy against refusals when hosts take 300 s to wake, for our planner and for Watcher's rule.

benchmarks/activation.py [huawei] [tradeoff] [azure] [scale]     all by default; exits 1 if a target is missed

Settings are chosen on days 1 to 10 of the Huawei trace. `tradeoff` redraws docs/sleep-tradeoff.svg.
"""

import functools
import itertools
import sys
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import data_file, print_table
from tradeoff_plot import tradeoff_svg

from nova_green.core.arrays import Ints
from nova_green.core.sleep.headroom import Capacity, Group, Shape
from nova_green.core.sleep.planner import Fleet, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.controller import Control, Controller
from nova_green_sim.cloud.engine import NOWHERE, World, world_of
from nova_green_sim.cloud.lower_bound import floor_kwh
from nova_green_sim.cloud.run import advancer, find_policy, simulate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import Trace, trace_of
from nova_green_sim.inputs.trace_formats import read_trace

HUAWEI = "vm_traces/huawei_east1_days01-20.csv.gz"
AZURE = "vm_traces/azure2017_days25-30.csv.gz"
PLOT = Path(__file__).resolve().parents[1] / "docs" / "sleep-tradeoff.svg"
MAX_TIMES_FLOOR, MAX_REFUSED_PCT = 1.30, 0.1
SPLIT_S = 10 * DAY_S
OURS = Control(300.0)
WATCHER = OURS._replace(watcher_spare_pct=10)
HEADER = ("case", "policy", "kWh", "times the floor", "refused", "of those served", "wakes", "run s")


class Result(NamedTuple):
    energy_kwh: float
    times_floor: float
    refused: int  # of the VMs that the same policy serves when no host sleeps
    refused_pct: float
    wakes: int | None
    run_s: float

    def cells(self) -> tuple[object, ...]:
        figures = f"{self.energy_kwh:,.0f}", f"{self.times_floor:.3f}", self.refused
        return *figures, f"{self.refused_pct:.3f}%", self.wakes, f"{self.run_s:.0f}"


@functools.cache
def cloud(name: str) -> tuple[World, float]:
    """A world in which no host sleeps by itself, and its floor."""
    trace = read_trace(data_file(AZURE if name == "azure" else HUAWEI))[1]
    if name == "late":
        trace = trace.take(trace.arrival_s >= SPLIT_S)
    fleet = fleet_of(SERVER_MODELS, 200 if name == "azure" else 12)
    return world_of(fleet, trace, sleep=False), floor_kwh(fleet, trace)


@functools.cache
def always_on(name: str, policy: str) -> Ints:
    return simulate(cloud(name)[0], find_policy(policy)).host_of


def refusals(host_of: Ints, served: np.ndarray) -> tuple[int, float]:
    refused = int((served & (host_of == NOWHERE)).sum())
    return refused, 100 * refused / served.sum()


@functools.cache
def measure(name: str, policy: str, control: Control) -> Result:
    world, floor = cloud(name)
    run = simulate(world, find_policy(policy), control)
    lost = refusals(run.host_of, always_on(name, policy) != NOWHERE)
    return Result(run.energy_kwh, run.energy_kwh / floor, *lost, run.wakes, run.run_s)


def until(trace: Trace, end_s: float) -> Trace:
    """A last request of no size makes the trace last exactly that long."""
    early = trace.take(trace.arrival_s < end_s)
    columns = early.arrival_s, early.end_s - early.arrival_s, early.vcpus, early.ram_gb
    return trace_of(*map(np.append, columns, (end_s, 1, 0, 0)))


def measure_in_halves(policy: str) -> dict[str, Result]:
    """One run, with the meters also read after day 10."""
    world, floor = cloud("huawei")
    state, late = engine.initial_state(world), world.trace.arrival_s >= SPLIT_S
    controller, advance_to = Controller(world, state, OURS), advancer(world, state, find_policy(policy))
    readings, started = [], time.perf_counter()
    for end_s in (SPLIT_S, world.trace.span_s):
        controller.run(advance_to, end_s)
        readings.append(
            (engine.energy_kwh(world, state, end_s), controller.wakes, time.perf_counter() - started)
        )
    (first, whole), served = np.array(readings), always_on("huawei", policy) != NOWHERE
    first_floor = floor_kwh(world.fleet, until(world.trace, SPLIT_S))
    return {
        case: Result(kwh, kwh / least, *refusals(state.host_of, served & vms), int(wakes), run_s)
        for case, (kwh, wakes, run_s), least, vms in (
            ("days 1-10 (tuning)", first, first_floor, ~late),
            ("days 11-20, running on", whole - first, floor - first_floor, late),
            ("days 1-20", whole, floor, True),
        )
    }


def huawei() -> bool:
    rows, met = [], True
    for policy in ("efficient", "learned"):
        results = measure_in_halves(policy) | {"days 11-20, from empty": measure("late", policy, OURS)}
        for case, result in results.items():
            met &= result.times_floor <= MAX_TIMES_FLOOR and result.refused_pct <= MAX_REFUSED_PCT
            rows.append((case, policy, *result.cells()))
    rows.append(("days 1-20, Watcher's rule", "pack", *measure("huawei", "pack", WATCHER).cells()))
    title = f"Huawei, 60 hosts: at most {MAX_TIMES_FLOOR:.2f} times the floor and {MAX_REFUSED_PCT}% refused"
    print_table(title, HEADER, rows)
    return met


def tradeoff() -> bool:
    series = {
        "nova-green, by burst_quantile": {
            f"{quantile:g}": (
                "efficient",
                OURS._replace(settings=ActivationSettings(burst_quantile=quantile)),
            )
            for quantile in (0.0, 0.5, 0.9, 1.0)
        }
    }
    for policy in ("pack", "efficient"):
        series[f"Watcher's rule over {policy}, by spare hosts"] = {
            f"{pct}%": (policy, WATCHER._replace(watcher_spare_pct=pct)) for pct in (10, 25, 50, 100)
        }
    results = {
        name: {label: measure("late", *run) for label, run in runs.items()} for name, runs in series.items()
    }
    rows = [(name, label, *r.cells()) for name, runs in results.items() for label, r in runs.items()]
    print_table("Huawei days 11-20 from empty, as spares vary", ("rule", "setting", *HEADER[2:]), rows)
    points = {
        name: [(label, r.refused_pct, r.times_floor) for label, r in runs.items()]
        for name, runs in results.items()
    }
    PLOT.write_text(tradeoff_svg(points))
    return True


def azure() -> bool:
    runs = (("nova-green", "efficient", OURS), ("Watcher's rule", "pack", WATCHER))
    rows = [(name, policy, *measure("azure", policy, control).cells()) for name, policy, control in runs]
    print_table("Azure days 25-30, 1,000 hosts", HEADER, rows)
    return True


def scale(hosts: int = 10_000) -> bool:
    """One cycle of planning, with 4 cells, 3 zones, 50 overlapping aggregates and 200 flavors."""
    rng, everywhere = np.random.default_rng(0), np.ones(hosts, dtype=bool)
    models = fleet_of(SERVER_MODELS, hosts // len(SERVER_MODELS))
    total = np.column_stack(
        (models.vcpus, models.ram_gb, np.full(hosts, 2000), 4 * (rng.random(hosts) < 0.05))
    )
    groups = [Group(f"{n} of {of}", np.arange(hosts) % of == n) for of in (3, 4) for n in range(of)]
    groups += [Group(f"aggregate {n}", rng.random(hosts) < 0.04) for n in range(50)]
    sizes = itertools.product((1, 2, 4, 8, 16, 24, 32, 48, 64, 96), (1, 2, 3, 4, 8), (20, 200), (0, 1))
    shapes = [
        Shape(
            str(n),
            np.array([cpus, cpus * gb, disk, gpus], float),
            everywhere if n % 5 else groups[7 + n // 5].hosts,
        )
        for n, (cpus, gb, disk, gpus) in enumerate(sizes)
    ]
    rows = []
    for case, busy_share in (("empty", 0.0), ("half of the hosts in use", 0.5)):
        used = np.floor(total * (rng.uniform(0.7, 1, hosts) * (rng.random(hosts) < busy_share))[:, None])
        capacity, long_s = Capacity(("cpu", "ram", "disk", "gpu"), total, used, total), np.full(hosts, DAY_S)
        roles = everywhere, ~everywhere, ~everywhere, ~everywhere, everywhere
        fleet = Fleet(capacity, models.curves_w[:, -1] / models.cpus, *roles, long_s, long_s)
        situation, times_s = Situation(0, 300, 0, 0), []
        first, traced = (Planner(ActivationSettings(warm_up_s=0)) for _ in range(2))
        for planner in (first, first, traced):
            if planner is traced:
                tracemalloc.start()
            started = time.process_time()
            demands = planner.demands(fleet, groups, shapes, situation)
            planner.plan(fleet, demands, situation)
            times_s.append(f"{time.process_time() - started:.2f}")
        rows.append((case, len(demands), *times_s[:2], tracemalloc.get_traced_memory()[1] >> 20))
        tracemalloc.stop()
    header = ("cloud", "demands", "CPU s, first cycle", "CPU s, later", "peak MB")
    print_table(f"Planning for {hosts:,} hosts", header, rows)
    return True


def main(*names: str) -> int:
    parts = {part.__name__: part for part in (huawei, tradeoff, azure, scale)}
    if set(names) - parts.keys():
        sys.exit(__doc__)
    met = [parts[name]() for name in names or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
