"""Checks the simulator against an independent meter, and its speed and growth with the length of a trace.

benchmarks/placement.py [POLICY]     the shipped policy by default; exits 1 if a target is missed
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
from common import data_file, print_table

from nova_green.core.units import DAY_S
from nova_green.policy.file import Policy
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud.compare import compare_policies
from nova_green_sim.cloud.engine import world_of
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.cloud.scenario import Scenario, find_scenario
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.server_history import trace_csv
from nova_green_sim.inputs.trace import Trace
from nova_green_sim.inputs.trace_formats import read_trace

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


def check_growth(policy: str, huawei: Trace) -> bool:
    """The same two days once and ten times over, from reading the file to the table."""
    days = huawei.take(huawei.arrival_s < 2 * DAY_S)
    days = days._replace(end_s=np.minimum(days.end_s, 2 * DAY_S))
    cases = {
        "efficient": ("mixed-fleet", {"policies": ("efficient",)}),
        "ONNX": ("mixed-fleet", {"policies": (policy,)}),
        "efficient, production, consolidating": (
            "production",
            {"policies": ("efficient",), "consolidate": True},
        ),
    }
    rows, met = [], True
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{times}.csv") for times in (1, 10)]
        for path in paths:
            repeats = [
                days._replace(arrival_s=days.arrival_s + 2 * n * DAY_S, end_s=days.end_s + 2 * n * DAY_S)
                for n in range(int(path.stem))
            ]
            path.write_bytes(trace_csv(Trace._make(map(np.concatenate, zip(*repeats, strict=True)))))
        for label, (name, overrides) in cases.items():
            scenarios = [find_scenario(name, trace=path, **overrides) for path in paths]
            compare_policies(scenarios[0])  # which compiles
            (short_s, short_mb), (long_s, long_mb) = map(cost_of, scenarios)
            met &= max(long_s / short_s, long_mb / short_mb) <= 12
            times = f"{short_s:.2f} to {long_s:.2f} s: {long_s / short_s:.1f}"
            rows.append((label, times, f"{short_mb:.0f} to {long_mb:.0f} MB: {long_mb / short_mb:.1f}"))
    print_table("Ten times the trace: at most 12 times the cost", ("case", "CPU time", "peak memory"), rows)
    return met


def cost_of(scenario: Scenario) -> tuple[float, float]:
    runs_s = timeit.repeat(
        lambda: compare_policies(scenario), "gc.enable()", time.process_time, number=1, repeat=3
    )
    # In a run of its own, as tracing slows it.
    tracemalloc.start()
    compare_policies(scenario)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return float(np.median(runs_s)), peak_mb


def main(name: str = "learned") -> int:
    huawei, azure = (read_trace(data_file(file))[1] for file in (HUAWEI, AZURE))
    results = {"speed": check_speed(find_policy(name), huawei, azure), "growth": check_growth(name, huawei)}
    results["meter"] = check_meter(name)
    print_table("Targets", ("check", "met"), results.items())
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
