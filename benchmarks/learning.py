"""A placement policy against the best of the four rules, on public traces that it has never seen.

benchmarks/learning.py [POLICY] [traces] [production]     the shipped policy and both tables by default

It exits 1 if a target is missed. The best rule is chosen for each run by itself, with hindsight.
"""

import sys
from collections.abc import Iterator

import numpy as np
from common import data_file, print_table
from consolidation import BITBRAINS, IDENTICAL, MIXED
from placement import AZURE, HUAWEI

from nova_green.core.migration.planner import ConsolidationSettings
from nova_green.core.units import DAY_S
from nova_green.formats.delimited import read_table
from nova_green.policy.file import Policy
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, RULE_NAMES, World, world_of
from nova_green_sim.cloud.production import CPU_RATIO, LOAD_LIMIT, production_world
from nova_green_sim.cloud.run import Outcome, find_policy, simulate
from nova_green_sim.inputs.cpu_use import CpuUse, read_cpu_use, share_at
from nova_green_sim.inputs.fleet import Fleet, fleet_of
from nova_green_sim.inputs.trace import Trace, peak
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.workers import Workers

MOST_LOSS, LEAST_GAIN = 0.005, 0.03
# A policy that `train placement` makes from this trace has seen days 1 to 14.
PERIODS = {"1-20": 0, "11-20": 10, "15-20": 14}


def slices(trace: Trace, days: int) -> list[Trace]:
    part = trace.arrival_s // (days * DAY_S)
    return [trace.take(part == number) for number in np.unique(part)]


def spec_fleets(trace: Trace, count: int, rng: np.random.Generator) -> Iterator[Fleet]:
    """Four SPECpower results each, of 64 threads or more at 4 GB a thread, sized to 1.5 times the peak."""
    columns = ("activeidle", *(f"{load}_avgpower" for load in range(10, 101, 10)))
    table = read_table(data_file("server_power/specpower_ssj2008.psv.gz"), columns)
    curves_w = np.column_stack([table.numbers(column) for column in columns])
    threads = [int(text.split()[0]) for text in table.texts("hw_hardwarethreads")]
    models = [
        ServerModel("spec", n, 4 * n, 10, tuple(w)) for n, w in zip(threads, curves_w, strict=True) if n >= 64
    ]
    for _ in range(count):
        chosen = [models[n] for n in rng.choice(len(models), 4, replace=False)]
        yield fleet_of(chosen, int(1.5 * peak(trace, trace.vcpus) / sum(m.vcpus for m in chosen)) + 1)


def overcommitted(fleet: Fleet, trace: Trace, use: CpuUse, sleep: bool = True) -> World:
    """As `production`, but in the ideal case and with no base load."""
    vms = np.arange(len(trace.vcpus))
    trace = trace._replace(busy_cpus=trace.vcpus * share_at(use, vms, np.zeros_like(vms)))
    world = world_of(fleet._replace(vcpus=CPU_RATIO * fleet.cpus), trace, sleep, 1 / CPU_RATIO)
    return world._replace(use=use, load_limit=LOAD_LIMIT)


def on_traces(policy: str | Policy, huawei: Trace, use: CpuUse, workers: Workers) -> bool:
    rng, azure = np.random.default_rng(0), read_trace(data_file(AZURE))[1]
    noisy = IDENTICAL._replace(
        model=np.arange(60), curves_w=IDENTICAL.curves_w * rng.normal(1, 0.02, (60, 1))
    )
    sample = azure.take(rng.random(len(azure.vcpus)) < 0.06)
    for_huawei, for_azure = (list(spec_fleets(trace, 6, rng)) for trace in (huawei, sample))
    cases = {
        "Huawei, mixed 60": [world_of(MIXED, huawei)],
        "Huawei, mixed 60, always on": [world_of(MIXED, huawei, sleep=False)],
        "Huawei, mixed 60, five days at a time": [world_of(MIXED, part) for part in slices(huawei, 5)],
        "Huawei, 60 identical": [world_of(IDENTICAL, huawei)],
        "Huawei, 60 with curves 2% apart": [world_of(noisy, huawei)],
        "Huawei, SPECpower fleets": [world_of(fleet, huawei) for fleet in for_huawei],
        "Azure, mixed 1,000": [world_of(fleet_of(SERVER_MODELS, 200), azure)],
        "6% of Azure, SPECpower fleets": [world_of(fleet, sample) for fleet in for_azure],
        "4:1, Huawei, mixed 60": [overcommitted(MIXED, huawei, use)],
        "4:1, Huawei, mixed 60, always on": [overcommitted(MIXED, huawei, use, sleep=False)],
        "4:1, Huawei, mixed 60, five days at a time": [
            overcommitted(MIXED, part, use) for part in slices(huawei, 5)
        ],
        "4:1, Huawei, 60 identical": [overcommitted(IDENTICAL, huawei, use)],
        "4:1, Huawei, SPECpower fleets": [overcommitted(fleet, huawei, use) for fleet in for_huawei],
        "4:1, 6% of Azure, mixed 60": [overcommitted(MIXED, sample, use)],
        "4:1, 6% of Azure, SPECpower fleets": [overcommitted(fleet, sample, use) for fleet in for_azure],
    }
    rows, met = [], True
    for name, worlds in cases.items():
        excess, winners, refused, overloaded_pct = [], set(), np.zeros(2), np.zeros(2)
        for world in worlds:
            ours, *rules = workers.map(simulate, [(world, one) for one in (policy, *RULE_NAMES)])
            # A rule that refuses more than the policy has not done the same work.
            best = min(
                range(len(rules))[::-1], key=lambda n: (rules[n].refused > ours.refused, rules[n].energy_kwh)
            )
            excess.append(ours.energy_kwh / rules[best].energy_kwh - 1)
            winners.add(RULE_NAMES[best])
            refused += ours.refused, rules[best].refused
            overloaded_pct += np.array((ours.overloaded_pct, rules[best].overloaded_pct)) / len(worlds)
        met &= max(excess) <= MOST_LOSS
        changes = f"{np.mean(excess):+z.2%}", f"{max(excess):+z.2%}"
        others = "{:.0f} / {:.0f}".format(*refused), "{:.4f} / {:.4f}".format(*overloaded_pct)
        rows.append((name, len(worlds), ", ".join(sorted(winners)), *changes, *others))
    header = ("case", "runs", "best rule", "mean", "worst", "refused", "overloaded, %")
    print_table(
        f"Energy against the best rule: at most {MOST_LOSS:+.1%}. Pairs are policy / rule", header, rows
    )
    return met


def since(day: int, world: World, outcome: Outcome) -> tuple[float, int, float]:
    """Energy, refusals and the percentage of host time overloaded."""
    record = outcome.record
    assert record
    refused = int(((outcome.host_of == NOWHERE) & (world.trace.arrival_s >= day * DAY_S)).sum())
    host_s = (world.trace.span_s - day * DAY_S) * len(world.fleet.cpus)
    return record.energy_kwh[day:].sum(), refused, 100 * record.overloaded_s[day:].sum() / host_s


def on_production(policy: str | Policy, huawei: Trace, use: CpuUse, workers: Workers) -> bool:
    rows, met = [], True
    for fleet_name, fleet in (("five models", MIXED), ("60 r740", IDENTICAL)):
        world = production_world(fleet, huawei, use)
        for moving in (ConsolidationSettings(), None):
            control = Control(300.0, consolidation=moving)
            outcomes = workers.map(simulate, [(world, one, control, DAY_S) for one in (policy, *RULE_NAMES)])
            for period, day in PERIODS.items():
                ours, *rules = (since(day, world, outcome) for outcome in outcomes)
                name, best = min(zip(RULE_NAMES, rules, strict=True), key=lambda rule: rule[1][0])
                change = ours[0] / best[0] - 1
                met &= change <= -LEAST_GAIN and ours[2] <= best[2]
                figures = f"{ours[0]:,.0f} / {best[0]:,.0f}", f"{change:+.2%}", f"{ours[1]} / {best[1]}"
                rows.append(
                    (
                        fleet_name,
                        "yes" if moving else "no",
                        period,
                        name,
                        *figures,
                        f"{ours[2]:.4f} / {best[2]:.4f}",
                    )
                )
    header = ("fleet", "consolidation", "days", "best rule", "kWh", "change", "refused", "overloaded, %")
    print_table(
        f"production: at least {LEAST_GAIN:.0%} less, at no more overload. Pairs are policy / rule",
        header,
        rows,
    )
    return met


def main(*words: str) -> int:
    tables = {"traces": on_traces, "production": on_production}
    policy = find_policy(next((word for word in words if word not in tables), "learned"))
    inputs = read_trace(data_file(HUAWEI))[1], read_cpu_use(data_file(BITBRAINS))
    with Workers() as workers:
        results = [
            tables[name](policy, *inputs, workers) for name in [w for w in words if w in tables] or tables
        ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
