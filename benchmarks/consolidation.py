"""Energy, moves, refusals and overload with consolidation, against the floor and against Watcher's method.

benchmarks/consolidation.py [ideal] [realistic] [mixed] [identical] [scale]

All by default; exits 1 if a target is missed. `mixed` and `identical` are the production scenario on each
fleet. Our settings, and Watcher's, are chosen on days 1 to 10 of the Huawei trace.
"""

import functools
import itertools
import sys
import time
import tracemalloc
from typing import NamedTuple

import numpy as np
from activation import HUAWEI, SPLIT_S, until
from common import data_file, print_table, run_parts

from nova_green.core.migration.planner import Hosts, Servers, plan_moves
from nova_green.core.migration.rebalance import plan_rebalance
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.headroom import Capacity, Group, Shape
from nova_green.core.sleep.planner import Fleet, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.controller import Control, Controller
from nova_green_sim.cloud.engine import NOWHERE, World, world_of
from nova_green_sim.cloud.lower_bound import floor_kwh
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.run import advancer
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT
from nova_green_sim.inputs.cpu_use import read_cpu_use
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import Trace
from nova_green_sim.inputs.trace_formats import read_trace

BITBRAINS = "vm_traces/bitbrains_50vms_cpu.csv.gz"
MIXED, IDENTICAL = fleet_of(SERVER_MODELS, 12), fleet_of(SERVER_MODELS[-1:], 60)
TUNING, LATE, WHOLE = "1-10 (tuning)", "11-20", "1-20"
WATCHER_RULES, WATCHER_PERIODS_H = ("pack", "efficient"), (1, 6, 24)


class Result(NamedTuple):
    energy_kwh: float
    moves: float
    refused: float
    overloaded_s: float
    requests: float
    host_s: float

    def cells(self) -> tuple[str, ...]:
        moves, refused = 100 * self.moves / self.requests, 100 * self.refused / self.requests
        return (
            f"{self.energy_kwh:,.0f}",
            f"{self.moves:,.0f} ({moves:.1f}%)",
            f"{self.refused:.0f} ({refused:.3f}%)",
        )


@functools.cache
def huawei() -> Trace:
    return read_trace(data_file(HUAWEI))[1]


def measure(world: World, rule: str, control: Control) -> dict[str, Result]:
    """One run, with the meters also read after day 10."""
    state, readings = engine.initial_state(world), []
    controller, advance_to = Controller(world, state, control), advancer(world, state, rule)
    for end_s in (SPLIT_S, world.trace.span_s):
        controller.run(advance_to, end_s)
        hosts = state.host_of[world.arrivals[world.base_count : state.progress[engine.ARRIVED]]]
        counts = len(controller.moves.log), (hosts == NOWHERE).sum(), engine.overloaded_s(world, state, end_s)
        readings.append(
            (engine.energy_kwh(world, state, end_s), *counts, len(hosts), end_s * len(state.draining))
        )
    first, whole = np.array(readings)
    return {TUNING: Result(*first), LATE: Result(*(whole - first)), WHOLE: Result(*whole)}


def against_the_floor(
    wake_s: float, most_times: float, most_moves_pct: float, most_refused_pct: float
) -> bool:
    world = world_of(MIXED, huawei(), sleep=not wake_s)
    first, whole = floor_kwh(MIXED, until(huawei(), SPLIT_S)), floor_kwh(MIXED, huawei())
    floors, rows, met = {TUNING: first, LATE: whole - first, WHOLE: whole}, [], True
    for days, result in measure(world, "efficient", Control(wake_s, consolidation=NO_LOAD_LIMIT)).items():
        rows.append((days, f"{result.energy_kwh / floors[days]:.3f}", *result.cells()))
        met &= result.energy_kwh <= most_times * floors[days]
        met &= 100 * result.moves <= most_moves_pct * result.requests
        met &= 100 * result.refused <= most_refused_pct * result.requests
    title = f"Huawei, 60 hosts, {wake_s:g} s to wake: at most {most_times:.2f} times the floor"
    print_table(title, ("days", "times the floor", "kWh", "moves", "refused"), rows)
    return met


def ideal() -> bool:
    return against_the_floor(0.0, 1.06, most_moves_pct=5, most_refused_pct=0)


def realistic() -> bool:
    return against_the_floor(300.0, 1.20, most_moves_pct=np.inf, most_refused_pct=0.1)


def production(name: str, world: World) -> bool:
    ours = Control(300.0, consolidation=ConsolidationSettings())
    watchers = {
        f"Watcher over {rule}, every {hours} h": measure(
            world, rule, ours._replace(watcher_spare_pct=10, watcher_period_s=hours * HOUR_S)
        )
        for rule, hours in itertools.product(WATCHER_RULES, WATCHER_PERIODS_H)
    }
    results = {
        "stock Nova, always on": measure(world._replace(load_limit=np.inf), "spread", Control(0.0)),
        "sleep alone": measure(world, "efficient", Control(300.0)),
        "sleep and consolidation": (product := measure(world, "efficient", ours)),
        **watchers,
    }
    rows = [
        (days, label, *r[days].cells(), f"{100 * r[days].overloaded_s / r[days].host_s:.4f}%")
        for days in (TUNING, LATE, WHOLE)
        for label, r in results.items()
    ]
    best = min(watchers, key=lambda label: watchers[label][TUNING].energy_kwh)
    header = ("days", "method", "kWh", "moves", "refused", "overloaded")
    print_table(f"Production, {name}: to beat {best}", header, rows)
    return all(
        product[days].energy_kwh < watchers[best][days].energy_kwh
        and (np.array(product[days]) <= watchers[best][days]).all()
        for days in (LATE, WHOLE)
    )


def mixed() -> bool:
    use = read_cpu_use(data_file(BITBRAINS))
    return production("mixed fleet", production_world(MIXED, huawei(), use, sleep=False))


def identical() -> bool:
    use = read_cpu_use(data_file(BITBRAINS))
    return production("60 r740", production_world(IDENTICAL, huawei(), use, sleep=False))


def spread_cloud(hosts: int, vms: int, rng: np.random.Generator) -> tuple[Hosts, Servers, list]:
    """Overcommitted hosts in 3 zones, with opt-outs, anti-affinity and the spare rule's demands."""
    fleet = fleet_of(SERVER_MODELS, 1).take(np.arange(hosts) % len(SERVER_MODELS))
    total = np.column_stack((fleet.cpus * 4, fleet.ram_gb, fleet.ram_gb * 40))
    flavors = np.array([(cpus, cpus * gb, cpus * 10.0) for cpus in (1, 2, 4, 8) for gb in (1, 2, 4)])
    odds = np.exp(-flavors[:, 1] * vms / total[:, 1].sum() * 2)
    host = np.searchsorted(fleet.ram_gb.cumsum(), np.arange(vms) / vms * fleet.ram_gb.sum(), side="right")
    needs = rng.choice(len(flavors), vms, p=odds / odds.sum())
    size, used = flavors[needs], np.zeros_like(total)
    np.add.at(used, host, size)
    capacity, everywhere = Capacity(("cpu", "ram", "disk"), total, used, total), np.ones(hosts, dtype=bool)
    zone, allowed = np.arange(hosts) % 3, rng.random((len(flavors), hosts)) < 0.95

    roles = everywhere, ~everywhere, ~everywhere, ~everywhere, everywhere
    seen = Fleet(capacity, fleet.curves_w[:, -1] / fleet.cpus, *roles, *np.full((2, hosts), DAY_S))
    groups = [Group(f"zone {n}", zone == n) for n in range(3)]
    shapes = [Shape(str(n), flavor, allowed[n]) for n, flavor in enumerate(flavors)]
    demands = Planner(ActivationSettings()).demands(seen, groups, shapes, Situation(0, 300, 0, 0))
    site = Hosts(
        capacity,
        fleet.cpus,
        used[:, 0] * rng.uniform(0.05, 0.2, hosts),
        fleet.curves_w,
        fleet.sleep_w,
        **dict.fromkeys(("awake", "may_receive", "may_drain"), everywhere),
        **dict.fromkeys(("asleep", "draining", "overloaded"), ~everywhere),
        kind=zone,
        compatible=np.eye(3, dtype=bool),
    )
    movable = rng.random(vms) > 0.1 * hosts / vms
    apart = np.where(rng.random(vms) < 0.05, rng.integers(vms // 60, size=vms), -1)
    age_s = rng.lognormal(np.log(30 * DAY_S), 1.5, vms)
    return site, Servers(host, size, size[:, 0], size[:, 1], age_s, movable, apart, needs, allowed), demands


def rebalance_s(site: Hosts, servers: Servers) -> float:
    """With a few busy servers among many idle ones, all of them measured."""
    busy = servers.vcpus * np.random.default_rng(0).random(len(servers.host)) ** 10
    site = site._replace(busy_cpus=np.bincount(servers.host, busy, len(site.cpus)))
    servers = servers._replace(busy_cpus=busy, usual_cpus=busy, watched_s=DAY_S)
    started = time.process_time()
    assert plan_rebalance(site, servers, ConsolidationSettings())
    return time.process_time() - started


def scale() -> bool:
    """One whole plan, with no budget of moves, as in `advise` mode."""
    # The default gain rules most crowded hosts out before any packing is tried, which would flatter the time.
    rows, met, settings = [], True, ConsolidationSettings(min_gain_wh=0)
    for hosts, vms, most_s in ((113, 16_000, 1), (10_000, 200_000, 30)):
        site, servers, demands = spread_cloud(hosts, vms, np.random.default_rng(0))
        started = time.process_time()
        drains = plan_moves(site, servers, demands, settings)
        cpu_s = time.process_time() - started
        tracemalloc.start()
        plan_moves(site, servers, demands, settings)
        peak_mb = tracemalloc.get_traced_memory()[1] >> 20
        tracemalloc.stop()
        full = f"{site.capacity.used[:, 1].sum() / site.capacity.total[:, 1].sum():.0%}"
        moves = sum(len(drain.moves) for drain in drains)
        balance_s = rebalance_s(site, servers)
        times = f"{cpu_s:.2f}", f"{balance_s:.2f}"
        rows.append((hosts, vms, full, len(demands), len(drains), moves, *times, peak_mb))
        met &= cpu_s + balance_s < most_s and peak_mb < 2048 and len(drains) > hosts // 5
    header = (
        "hosts",
        "VMs",
        "memory in use",
        "demands",
        "drains",
        "moves",
        "CPU s",
        "rebalancing",
        "peak MB",
    )
    print_table("One plan: under 1 s, and under 30 s and 2 GB", header, rows)
    return met


def main(*names: str) -> int:
    return run_parts((ideal, realistic, mixed, identical, scale), names, __doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
