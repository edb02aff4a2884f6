"""A placement policy against the rules, on public traces and with noise in their CPU use.

benchmarks/learning.py [POLICY]     the shipped policy by default

It exits 1 if a target is missed. The best simple rule is chosen for each cloud by itself, with hindsight.
"""

import sys
from collections.abc import Iterator

import numpy as np
from common import data_file, print_table
from consolidation import IDENTICAL, MIXED
from placement import AZURE, HUAWEI
from production import LEAST_GAIN, MOST_LOSS, NOISE, RUNS, measured_use, noisy

from nova_green.core.placement.cheapest import CHEAPEST
from nova_green.core.units import DAY_S
from nova_green.formats.delimited import read_table
from nova_green.policy.file import Policy
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim.cloud.engine import RULE_NAMES, World, with_trace, world_of
from nova_green_sim.cloud.production import CPU_RATIO, LOAD_LIMIT
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.inputs.cpu_use import CpuUse, share_at
from nova_green_sim.inputs.fleet import Fleet, fleet_of
from nova_green_sim.inputs.trace import Trace, peak
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.workers import Workers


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


def with_noise(world: World, run: int) -> World:
    if len(world.use.shares):
        return world._replace(use=noisy(world.use, run))
    errors = np.minimum(np.random.default_rng(run).normal(1, NOISE, len(world.arrivals)), 1.0)
    return with_trace(world, world.trace._replace(busy_cpus=world.trace.busy_cpus * errors))


def on_traces(policy: str | Policy, huawei: Trace, use: CpuUse, workers: Workers) -> bool:
    rng, azure = np.random.default_rng(0), read_trace(data_file(AZURE))[1]
    alike = IDENTICAL._replace(
        model=np.arange(60), curves_w=IDENTICAL.curves_w * rng.normal(1, 0.02, (60, 1))
    )
    sample = azure.take(rng.random(len(azure.vcpus)) < 0.06)
    for_huawei, for_azure = (list(spec_fleets(trace, 6, rng)) for trace in (huawei, sample))
    cases = {
        "Huawei, mixed 60": [world_of(MIXED, huawei)],
        "Huawei, mixed 60, always on": [world_of(MIXED, huawei, sleep=False)],
        "Huawei, mixed 60, five days at a time": [world_of(MIXED, part) for part in slices(huawei, 5)],
        "Huawei, 60 identical": [world_of(IDENTICAL, huawei)],
        "Huawei, 60 with curves 2% apart": [world_of(alike, huawei)],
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
    rows, gains, met = [], [], True
    for name, worlds in cases.items():
        excess, refused, overloaded_pct = [], np.zeros(2), np.zeros(2)
        for world in worlds:
            policies = (policy, CHEAPEST, *RULE_NAMES)
            runs = [(with_noise(world, run), one) for one in policies for run in range(RUNS)]
            figures = [
                (one.energy_kwh, one.refused, one.overloaded_pct) for one in workers.map(simulate, runs)
            ]
            ours, *others = np.reshape(figures, (len(policies), RUNS, 3))
            cheapest, *rules = np.mean(others, axis=1)
            # A rule that refuses more than the policy has not done the same work.
            best = min(rules, key=lambda rule: (rule[1] > ours[:, 1].mean(), rule[0]))
            excess.append([ours[:, 0] / rule[0] - 1 for rule in (best, cheapest)])
            refused += ours[:, 1].mean(), best[1]
            overloaded_pct += np.array((ours[:, 2].mean(), best[2])) / len(worlds)
        means, worsts = np.mean(excess, axis=(0, 2)), np.max(excess, axis=(0, 2))
        met &= worsts.max() <= MOST_LOSS
        gains += [means[0]] if name.startswith("4:1") else []
        changes = (f"{mean:+z.2%} ({worst:+z.2%})" for mean, worst in zip(means, worsts, strict=True))
        pairs = "{:.0f} / {:.0f}".format(*refused), "{:.3f}% / {:.3f}%".format(*overloaded_pct)
        rows.append((name, len(worlds), *changes, *pairs))
    header = ("case", "clouds", "against the best simple rule", "against cheapest", "refused", "overloaded")
    title = f"Mean (worst), at most {MOST_LOSS:+.1%}. Under overcommit, in all: {np.mean(gains):+.2%}"
    print_table(f"{title}. Pairs are policy / simple rule", header, rows)
    return met and np.mean(gains) <= -LEAST_GAIN


def main(policy: str = "learned") -> int:
    with Workers() as workers:
        return int(
            not on_traces(find_policy(policy), read_trace(data_file(HUAWEI))[1], measured_use(), workers)
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
