"""The production scenario, with noise in its CPU use: against its floor, the rules, and foresight.

benchmarks/production.py [POLICY] [floor] [starts] [foresight]    the shipped policy and all parts by default

It exits 1 if a target is missed. Everything was chosen on days 1 to 10 of the Huawei trace.
"""

import functools
import itertools
import sys
from collections.abc import Callable, Sequence

import numba
import numpy as np
from common import data_file, print_table
from consolidation import BITBRAINS, IDENTICAL, MIXED, huawei

from nova_green.core.arrays import Floats
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.placement.cheapest import CHEAPEST, placement_cost
from nova_green.core.placement.lifetimes import BY_AGE, Forecast
from nova_green.core.units import DAY_S
from nova_green.errors import GreenError
from nova_green.policy.file import Policy
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import ARRIVED, NOWHERE, YOUNGER, LifetimeTable, State, World
from nova_green_sim.cloud.lower_bound import overcommitted_floor_kwh
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.run import Outcome, Placer, find_policy, simulate
from nova_green_sim.inputs.cpu_use import SAMPLE_S, CpuUse, read_cpu_use, share_at
from nova_green_sim.jit import specialised
from nova_green_sim.workers import Workers

FLEETS = {"five models": MIXED, "60 r740": IDENTICAL}
HOLDING = Control(300.0, consolidation=ConsolidationSettings(), max_hold_s=900.0)
NOISE, RUNS, RUNS_OF_FLOOR = 0.01, 3, 5
# `spread` and `pack` ignore power. On identical hosts, `efficient` packs too.
SIMPLE_RULES = ("efficient", "marginal")
MOST_TIMES, MOST_MOVES_PCT, MOST_OVERLOADED_PCT = 1.18, 2.0, 0.01
MOST_LOSS, LEAST_GAIN = 0.005, 0.02
STRETCHES = ((0, 10), (5, 15), (10, 20))


@functools.cache
def measured_use() -> CpuUse:
    return read_cpu_use(data_file(BITBRAINS))


def noisy(use: CpuUse, run: int) -> CpuUse:
    errors = np.random.default_rng(run).normal(1, NOISE, len(use.shares))
    return use._replace(shares=np.minimum(use.shares * errors, 1.0))


def worlds_of(fleet: str, days: tuple[int, int], runs: int) -> list[World]:
    """Each starts with the base load alone, spread over all hosts."""
    day = huawei().arrival_s / DAY_S
    trace = huawei().take((day >= days[0]) & (day < days[1]))
    return [production_world(FLEETS[fleet], trace, noisy(measured_use(), run)) for run in range(runs)]


def run_all(
    worlds: Sequence[World], policy: str | Policy | Placer, control: Control, workers: Workers
) -> list[Outcome]:
    return workers.map(simulate, [(world, policy, control) for world in worlds])


def kwh_of(outcomes: Sequence[Outcome]) -> Floats:
    return np.array([outcome.energy_kwh for outcome in outcomes])


def pinned_hosts(world: World, outcome: Outcome) -> float:
    """How many hosts have an unmovable VM, as a mean over the days."""
    trace = world.trace
    placed = ~trace.movable & (outcome.host_of != NOWHERE)
    counts = [
        len(np.unique(outcome.host_of[placed & (trace.arrival_s <= now_s) & (trace.end_s > now_s)]))
        for now_s in np.linspace(0, trace.span_s, 200)
    ]
    return float(np.mean(counts))


def floor(policy: str | Policy, workers: Workers) -> bool:
    rows, met = [], True
    for fleet in FLEETS:
        worlds = worlds_of(fleet, (0, 21), RUNS_OF_FLOOR)
        floor_kwh = overcommitted_floor_kwh(production_world(FLEETS[fleet], huawei(), measured_use()))
        for name, one in {"the policy": policy, CHEAPEST: CHEAPEST, "efficient": "efficient"}.items():
            outcomes = run_all(worlds, one, HOLDING, workers)
            kwh, refused = kwh_of(outcomes), max(outcome.refused for outcome in outcomes)
            moves_pct = 100 * max(len(outcome.moves) for outcome in outcomes) / len(huawei().vcpus)
            overloaded_pct = max(outcome.overloaded_pct for outcome in outcomes)
            awake = np.mean([outcome.mean_hosts_on for outcome in outcomes])
            pinned = np.mean(list(map(pinned_hosts, worlds, outcomes)))
            if one is policy:
                met &= kwh.max() <= MOST_TIMES * floor_kwh and not refused
                met &= moves_pct <= MOST_MOVES_PCT and overloaded_pct <= MOST_OVERLOADED_PCT
            energies = (f"{one:,.0f} ({one / floor_kwh:.3f})" for one in (kwh.mean(), kwh.max()))
            others = f"{moves_pct:.2f}%", refused, f"{overloaded_pct:.4f}%", f"{awake:.1f} / {pinned:.1f}"
            rows.append((fleet, name, *energies, *others))
    header = ("fleet", "placement", "mean kWh", "worst", "moved", "refused", "overloaded", "awake / pinned")
    print_table(f"Days 1-20, with holds: at most {MOST_TIMES} times the floor", header, rows)
    return met


def starts(policy: str | Policy, workers: Workers) -> bool:
    rows, gains, met = [], [], True
    for fleet, holds, days in itertools.product(FLEETS, (True, False), STRETCHES):
        worlds, control = (
            worlds_of(fleet, days, RUNS),
            HOLDING if holds else HOLDING._replace(max_hold_s=None),
        )
        ours = run_all(worlds, policy, control, workers)
        rules = {rule: run_all(worlds, rule, control, workers) for rule in (CHEAPEST, *SIMPLE_RULES)}
        simple = min(SIMPLE_RULES, key=lambda rule: kwh_of(rules[rule]).mean())
        against = [kwh_of(ours) / kwh_of(rules[rule]).mean() - 1 for rule in (simple, CHEAPEST)]
        gains.append(against[0].mean())
        met &= np.max(against) <= MOST_LOSS
        changes = (f"{change.mean():+z.2%} ({change.max():+z.2%})" for change in against)
        refused = " / ".join(str(max(one.refused for one in runs)) for runs in (ours, rules[simple]))
        case = fleet, "yes" if holds else "no", f"{days[0] + 1}-{days[1]}"
        rows.append((*case, f"{kwh_of(ours).mean():,.0f}", simple, *changes, refused))
    header = (
        "fleet",
        "holds",
        "days",
        "kWh",
        "best simple rule",
        "against it",
        "against cheapest",
        "refused",
    )
    title = f"Mean (worst), at most {MOST_LOSS:+.1%}. Against the simple rules in all: {np.mean(gains):+.2%}"
    print_table(title, header, rows)
    return met and np.mean(gains) <= -LEAST_GAIN


@numba.njit(error_model="numpy")
def _place_knowing(
    world: World,
    state: State,
    known: LifetimeTable,
    end_s: Floats,
    use: Floats,
    charge: float,
    until_s: float,
) -> None:
    """`end_s` and `use` are by VM, or empty. `charge` is for the share of its life that it would be alone."""
    while True:
        count = engine.next_request(world, state, until_s)
        if not count:
            return
        hosts, request = engine.choice(world, state, count)
        guess, vm = placing.forecast(world, state, known, count), world.arrivals[state.progress[ARRIVED]]
        lifetime_s, awake_s, now_s = guess.lifetime_s, guess.awake_s, world.trace.arrival_s[vm]
        if len(end_s):
            lifetime_s, awake_s = max(end_s[vm] - now_s, 1.0), np.zeros(count)
            for slot in range(count):
                ring = len(world.arrivals) + state.fitting[slot]
                other = state.neighbours[ring, YOUNGER]
                while other != ring:
                    awake_s[slot] = max(awake_s[slot], end_s[other] - now_s)
                    other = state.neighbours[other, YOUNGER]
        its_use = use[vm] if len(use) else guess.use
        forecast = Forecast(guess.stay_s, lifetime_s, its_use, awake_s, guess.consolidated, guess.movable)
        alone = np.maximum(1 - awake_s / lifetime_s, 0.0) * (not guess.movable)
        cost_w = placement_cost(hosts, request, forecast) * (1 + charge * alone)
        engine.place(world, state, int(cost_w.argmin()))


def _knowing(
    lifetimes: bool, uses: bool, charge: float, world: World, state: State
) -> Callable[[float], None]:
    trace, nothing = world.trace, np.zeros(0)
    end_s = np.minimum(trace.end_s, trace.span_s + DAY_S)
    lived = np.outer(np.linspace(0, 1, 48), (end_s - trace.arrival_s) / SAMPLE_S).astype(np.int64)
    use = share_at(world.use, np.arange(len(end_s)), lived).mean(axis=0)
    known = engine.lifetime_table(BY_AGE, trace), end_s if lifetimes else nothing, use if uses else nothing
    place = specialised(_place_knowing, world, state, *known, charge, 0.0)
    return lambda until_s: place(world, state, *known, charge, until_s)


def foresight(policy: str | Policy, workers: Workers) -> bool:
    """What `cheapest` gains if placement is told the truth. The moves are planned as before."""
    cases = {"lifetimes": (True, False), "CPU use": (False, True), "both": (True, True)}
    rows = []
    for fleet, moving in itertools.product(FLEETS, (True, False)):
        worlds = worlds_of(fleet, STRETCHES[0], RUNS)
        control = HOLDING if moving else HOLDING._replace(consolidation=None)
        blind_kwh, changes = kwh_of(run_all(worlds, CHEAPEST, control, workers)).mean(), []
        for lifetimes, uses in cases.values():
            # The rule's constants allow for a poor estimate, so a true lifetime is also given more weight.
            placers = [
                functools.partial(_knowing, lifetimes, uses, one) for one in (0.0, 3.0)[: 1 + lifetimes]
            ]
            least_kwh = min(kwh_of(run_all(worlds, one, control, workers)).mean() for one in placers)
            changes.append(f"{least_kwh / blind_kwh - 1:+z.1%}")
        rows.append((fleet, "yes" if moving else "no", f"{blind_kwh:,.0f}", *changes))
    print_table("Days 1-10, with holds", ("fleet", "consolidation", "cheapest, kWh", *cases), rows)
    return True


def main(*words: str) -> int:
    parts = {part.__name__: part for part in (floor, starts, foresight)}
    try:
        policy = find_policy(next((word for word in words if word not in parts), "learned"))
    except GreenError as error:
        sys.exit(f"{error}\n\n{__doc__}")
    with Workers() as workers:
        missed = [
            name for name in [w for w in words if w in parts] or parts if not parts[name](policy, workers)
        ]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
