"""Checks the simulator against an independent meter, a policy against `efficient`, and the speed of both.

benchmarks/placement.py [POLICY]     the shipped policy by default; exits 1 if a target is missed
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import data_file, print_table

from nova_green.demo.fleet import SERVER_MODELS, ServerModel
from nova_green.policy.file import Policy
from nova_green.tables import read_table
from nova_green_sim.engine import NOWHERE, world_of
from nova_green_sim.fleet import Fleet, fleet_of
from nova_green_sim.run import find_policy, simulate
from nova_green_sim.trace import DAY_S, Trace, peak
from nova_green_sim.trace_file import read_trace

HUAWEI = "vm_traces/huawei_east1_days01-20.csv.gz"
AZURE = "vm_traces/azure2017_days25-30.csv.gz"
# kWh always on and with sleep, from the benchmark's definition.
EXPECTED_KWH = {
    "spread": (6189, 5632),
    "pack": (6866, 4889),
    "marginal": (5386, 3568),
    "efficient": (5321, 2782),
}


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def check_meter(policy: str) -> bool:
    meter, fleet = data_file("../benchmarks/reference.py"), data_file("../benchmarks/mixed_fleet_60.csv")
    command = (Path(sys.executable).with_name("nova-green"), "simulate", "-f", "json", "--fleet", fleet)
    rows, met = [], True
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "decisions.csv")
        for name in (*EXPECTED_KWH, policy):
            flags = ("--trace", data_file(HUAWEI), "--policy", name, "--decisions", log)
            for index, extra in enumerate((("--no-sleep",), ())):
                (ours,) = json.loads(run(*command, *flags, *extra))
                if index == 0:  # sleep does not change the decisions, and the meter reports both cases
                    report = run(sys.executable, meter, fleet, data_file(HUAWEI), log)
                    floor_kwh, *metered_kwh = map(float, re.findall(r"([\d.]+) kWh", report))
                kwh, expected = ours["energy_kwh"], EXPECTED_KWH.get(name, (None, None))[index]
                met &= abs(kwh / metered_kwh[index] - 1) <= 0.001
                met &= expected is None or abs(kwh / expected - 1) <= 0.005
                rows.append(
                    (name, not extra, f"{kwh:.1f}", expected or "", metered_kwh[index], ours["refused"])
                )
    met &= abs(ours["floor_kwh"] / floor_kwh - 1) <= 0.001
    rows.append(("floor", True, f"{ours['floor_kwh']:.1f}", 2452, floor_kwh, ""))
    header = ("policy", "sleep", "kWh", "expected", "metered", "refused")
    print_table("Huawei, 60 hosts: within 0.5% of expected and 0.1% of metered", header, rows)
    return met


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


def check_policy(policy: str | Policy, huawei: Trace, azure: Trace) -> bool:
    rng = np.random.default_rng(0)
    mixed, identical = fleet_of(SERVER_MODELS, 12), fleet_of(SERVER_MODELS[-1:], 60)
    measured = identical._replace(
        model=np.arange(60), curves_w=identical.curves_w * rng.normal(1, 0.02, (60, 1))
    )
    overcommitted = mixed._replace(vcpus=4 * mixed.cpus)
    light = huawei._replace(busy_cpus=0.1 * huawei.vcpus)
    sample = azure.take(rng.random(len(azure.vcpus)) < 0.06)
    cases = {
        "Huawei, mixed 60": [world_of(mixed, huawei)],
        "  always on": [world_of(mixed, huawei, sleep=False)],
        "  five days at a time": [world_of(mixed, part) for part in slices(huawei, 5)],
        "  each day alone": [world_of(mixed, part) for part in slices(huawei, 1)],
        "  4:1 overcommit, 10% use": [world_of(overcommitted, light, expected_use=0.25)],
        "Huawei, mixed 45": [world_of(fleet_of(SERVER_MODELS, 9), huawei)],
        "Huawei, 60 identical": [world_of(identical, huawei)],
        "  curves 2% apart": [world_of(measured, huawei)],
        "Huawei, SPECpower fleets": [world_of(fleet, huawei) for fleet in spec_fleets(huawei, 6, rng)],
        "Azure, mixed 1,000": [world_of(fleet_of(SERVER_MODELS, 200), azure)],
        "6% of Azure, mixed 60": [world_of(mixed, sample)],
        "6% of Azure, SPECpower fleets": [world_of(fleet, sample) for fleet in spec_fleets(sample, 6, rng)],
    }
    rows, met = [], True
    for name, worlds in cases.items():
        runs = [(simulate(world, policy), simulate(world, "efficient")) for world in worlds]
        excess = [ours.energy_kwh / rule.energy_kwh - 1 for ours, rule in runs]
        lost = sum(((ours.host_of == NOWHERE) & (rule.host_of != NOWHERE)).sum() for ours, rule in runs)
        met &= max(excess) <= 0.01 and lost == 0
        rows.append((name, len(runs), f"{np.mean(excess):+.2%}", f"{max(excess):+.2%}", lost))
    header = ("case", "runs", "mean", "worst", "refused only by the policy")
    print_table("Energy over `efficient`: at most +1%, with no refusal of its own", header, rows)
    return met


def check_speed(policy: str | Policy, huawei: Trace, azure: Trace) -> bool:
    small, large = (
        world_of(fleet_of(SERVER_MODELS, 20), huawei),
        world_of(fleet_of(SERVER_MODELS, 200), azure),
    )
    rows, met = [], True
    for name, subject, world, target in (
        ("efficient", "efficient", small, 300_000),
        ("efficient", "efficient", large, 50_000),
        ("ONNX", policy, small, 10_000),
    ):
        rate = len(world.arrivals) / np.median([simulate(world, subject).run_s for _ in range(3)])
        met &= rate >= target
        rows.append((name, len(world.fleet.cpus), f"{rate:,.0f}", f"{target:,}"))
    print_table("Placements a second, median of 3", ("policy", "hosts", "measured", "target"), rows)
    return met


def main(name: str = "learned") -> int:
    inputs = find_policy(name), read_trace(data_file(HUAWEI))[1], read_trace(data_file(AZURE))[1]
    results = {"meter": check_meter(name), "policy": check_policy(*inputs), "speed": check_speed(*inputs)}
    print_table("Targets", ("check", "met"), results.items())
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
