"""The queue policy against its targets, over five trainings. Takes about ten minutes on one core.

Every policy is judged as its ONNX file, through the guard, on workloads that training never draws.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import data_file, print_table

from nova_green.policy.file import Policy, load_policy
from nova_green_agents.queue.episodes import random_training_set
from nova_green_agents.queue.figures import compare_methods
from nova_green_agents.queue.methods import COMPARISON_ROUNDS, IMPROVED, METHODS
from nova_green_agents.queue.training import train
from nova_green_sim.confidence import interval
from nova_green_sim.queue.run import simulate
from nova_green_sim.queue.scenario import RULES, QueueScenario
from nova_green_sim.queue.workload import Workload

SEEDS = range(5)
TEST = QueueScenario(seed=2024, workloads=20)
HIGH_LOAD, LOW_LOADS = "90% load", ("10% load", "30% load")
LEAST_GAIN_PCT, MAX_TRAINING_S = 13.0, 900
TIE_PCT = 0.05  # at low load nearly every job starts at once, and a handful of jobs decide the sign
TRACES = {"NASA": "NASA-iPSC-1993-3.1-cln.swf.gz", "Google": "google2011_jobs_days01-07.csv.gz"}


def cases() -> dict[str, QueueScenario]:
    high = replace(TEST, workloads=100)
    found = {f"{load:.0%} load": replace(TEST, load=load) for load in (0.1, 0.3, 0.5, 0.7)} | {
        HIGH_LOAD: high,
        "90%, no guard": replace(high, patience_s=np.inf),
        "90%, rough estimates": replace(TEST, missing_estimates=0.3, estimate_error=0.5),
        "90%, no estimates": replace(TEST, missing_estimates=1.0),
    }
    for name, file in TRACES.items():
        found[name] = replace(TEST, trace=data_file(f"batch_jobs/{file}"))
    found["NASA, no guard"] = replace(found["NASA"], patience_s=np.inf)
    return found


def trained(folder: Path | None) -> tuple[list[Policy], list[float]]:
    """And the CPU time of each training. Files that are already in `folder` are not trained again."""
    policies, times_s = [], []
    for seed in SEEDS:
        path = folder and folder / f"queue-{seed}.onnx"
        if path and path.exists():
            policies.append(load_policy(path, "queue"))
            continue
        began_s = time.process_time()
        model = train(random_training_set(), METHODS[IMPROVED], seed, lambda _: None).model
        times_s.append(time.process_time() - began_s)
        print(f"Trained seed {seed} in {times_s[-1]:.0f} s", file=sys.stderr)
        policies.append(Policy(model, f"seed {seed}"))
        if path:
            path.write_bytes(model)
    return policies, times_s


def latencies(work: list[Workload], policies: list, patience_s: float) -> np.ndarray:
    return np.array([simulate(work, policy, patience_s).normalised_latency for policy in policies])


def against_rules(policies: list[Policy]) -> list[str]:
    rows, misses = [], []
    for name, scenario in cases().items():
        work, scope = scenario.load_work()
        print(f"{name}: {scope}", file=sys.stderr)
        rules, ours = (latencies(work, list(each), scenario.patience_s) for each in (RULES, policies))
        change_pct = 100 * (ours / rules.min() - 1)
        form = ".3f" if ours.mean() < 10 else ".0f" if ours.mean() > 100 else ".1f"
        rows.append(
            [name, *(f"{rule:{form}}" for rule in rules), interval(ours, form), interval(change_pct, "+z.2f")]
        )
        limit_pct = -LEAST_GAIN_PCT if name == HIGH_LOAD else TIE_PCT if name in LOW_LOADS else np.inf
        if change_pct.mean() > limit_pct:
            misses.append(f"{name}: {change_pct.mean():+.2f}% against the best rule, above {limit_pct:+}%")
    print_table("Normalised latency", ["Case", *RULES, "learned", "Against the best rule, %"], rows)
    return misses


def convergence() -> None:
    methods = [replace(method, rounds=COMPARISON_ROUNDS) for method in METHODS.values()]
    result = compare_methods(TEST, methods, SEEDS, lambda line: print(line, file=sys.stderr))
    shown = [result.rounds.index(rounds) for rounds in (5, 15, 30, COMPARISON_ROUNDS)]
    rows = [
        [
            name,
            *(interval(runs[:, check], ".2f") for check in shown),
            ", ".join(
                f"{rounds:.0f}" if rounds < np.inf else "never" for rounds in result.rounds_to_converge(name)
            ),
        ]
        for name, runs in result.latencies.items()
    ]
    header = ["Method", *(f"{result.rounds[check]} rounds" for check in shown), "Rounds to converge, by seed"]
    print_table(f"Latency while training at 90% load (sjf: {result.sjf:.2f})", header, rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the policies here, and use those it has"
    )
    parser.add_argument("--only", choices=("latency", "convergence"))
    args, misses = parser.parse_args(), []
    if args.only != "convergence":
        policies, times_s = trained(args.keep)
        misses += against_rules(policies)
        if times_s:
            print(f"\nThe longest training took {max(times_s):.0f} s of CPU time")
            misses += [f"training took over {MAX_TRAINING_S} s"] * (max(times_s) > MAX_TRAINING_S)
    if args.only != "latency":
        convergence()
    for miss in misses:
        print(f"Missed: {miss}", file=sys.stderr)
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
