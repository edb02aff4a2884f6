"""The paper's experiments: its figures 3, 4, 5 and 6."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.jobs.queue import RESOURCES
from nova_green.policy.file import Policy
from nova_green_agents.queue.episodes import scenario_training_set
from nova_green_agents.queue.methods import ACTOR_CRITIC, POLICY_GRADIENT, Method
from nova_green_agents.queue.training import Trained, train
from nova_green_sim.queue.run import find_policy, simulate
from nova_green_sim.queue.scenario import PAPER_RULES, QueueScenario
from nova_green_sim.report.line_charts import Curves, Line
from nova_green_sim.workers import HERE, Workers

TITLE = "Advantage actor-critic for resource allocation"
COLUMNS = ("experiment", "figure", "paper", "ours")
NOTES = (
    "Simulated, on generated jobs. Every policy runs under the same guard against starvation.",
    "The paper defines neither its load nor its epoch, so compare shapes rather than numbers.",
)
LOADS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
LATENCY = "Normalised latency"
CONVERGED = 0.05  # within this share of the best that any method reaches
PAPER_CONVERGENCE = {ACTOR_CRITIC: "about 500 epochs", POLICY_GRADIENT: "never"}

Row = tuple[str, str, str, str]


class MethodComparison(NamedTuple):
    rounds: list[int]
    latencies: dict[str, Floats]  # by method: [seed, check], on the validation workloads
    sjf: float  # the latency of shortest job first, on the same workloads

    def rounds_to_converge(self, method: str) -> Floats:
        """For each seed, the check from which it stays near the best method's end; infinite if none."""
        goal = (1 + CONVERGED) * min(runs[:, -1].mean() for runs in self.latencies.values())
        stays = np.logical_and.accumulate(self.latencies[method][:, ::-1] <= goal, axis=1)[:, ::-1]
        return np.where(stays, self.rounds, np.inf).min(axis=1)


def compare_methods(
    scenario: QueueScenario,
    methods: Sequence[Method],
    seeds: Sequence[int],
    report: Callable[[str], None],
    workers: Workers = HERE,
) -> MethodComparison:
    latencies = {}
    for method in methods:
        report(f"Training by {method.name}, {len(seeds)} x {method.rounds} rounds")
        brief = replace(method, checks=12, validation_workloads=16)
        runs = workers.map(_train_quietly, [(scenario, brief, seed) for seed in seeds])
        latencies[method.name] = np.array([list(run.curve.values()) for run in runs])
    sjf = next(row["normalised_latency"] for row in runs[0].table if row["policy"] == "sjf")
    return MethodComparison(list(runs[0].curve), latencies, sjf)


def _train_quietly(scenario: QueueScenario, method: Method, seed: int) -> Trained:
    return train(scenario_training_set(scenario), method, seed, lambda _: None)


def reproduce(
    scenario: QueueScenario,
    name: str,
    methods: Sequence[Method],
    seeds: Sequence[int],
    report: Callable[[str], None],
    workers: Workers = HERE,
) -> tuple[list[Row], list[Curves]]:
    policy = find_policy(name)
    report("Simulating loads, sizes and resources")
    load_rows, by_load = _against_rules(scenario, Path(name).name, policy)
    size_rows, by_size = _sizes(scenario, policy)
    resource_rows, by_resources = _resources(scenario, policy)
    learning_rows, learning = _learning(
        compare_methods(scenario, methods, seeds, report, workers), methods[0]
    )
    return size_rows + resource_rows + load_rows + learning_rows, [learning, by_load, by_size, by_resources]


def _latency(scenario: QueueScenario, policy: str | Policy, resources: int = RESOURCES) -> float:
    # A resource that mirrors the first never binds by itself.
    kept = [resource * (resource < resources) for resource in range(RESOURCES)]
    workloads = [work._replace(demand=work.demand.take(kept, axis=1)) for work in scenario.load_work()[0]]
    return simulate(workloads, policy, scenario.patience_s).normalised_latency


def _against_rules(scenario: QueueScenario, name: str, policy: str | Policy) -> tuple[list[Row], Curves]:
    def by_load(each: str | Policy) -> Floats:
        return np.array([_latency(replace(scenario, load=load), each) for load in LOADS])

    rules, ours = {rule: by_load(rule) for rule in PAPER_RULES}, by_load(policy)
    change = ours / np.min(list(rules.values()), axis=0) - 1
    figure = "latency against the best heuristic"
    rows = [
        (f"{LOADS[0]:.0%} load", figure, "not much different", f"{change[0]:+z.1%}"),
        (f"{LOADS[-1]:.0%} load", figure, "about -13%", f"{change[-1]:+z.1%}"),
    ]
    lines = [Line(label, 100 * np.array(LOADS), y) for label, y in (*rules.items(), (name, ours))]
    return rows, Curves("Against the heuristics", "The paper's figure 5.", "Load, %", LATENCY, lines)


def _sizes(scenario: QueueScenario, policy: str | Policy) -> tuple[list[Row], Curves]:
    """At the paper's default of half a job a step, so that longer and larger jobs are more load."""
    demands, lines = np.array([0.05, 0.15, 0.3, 0.4]), []
    for steps in (5, 10, 15):
        loads = 0.5 * (steps + 1) / 2 * demands / 2
        cases = (
            replace(scenario, workloads=4, max_steps=steps, max_demand=demand, load=load)
            for demand, load in zip(demands, loads, strict=True)
        )
        latencies = [_latency(case, policy) for case in cases]
        lines.append(Line(f"Up to {steps} steps", 100 * demands, latencies))
    rows = [
        ("15 steps, requests up to 5%", "latency", "almost 1", f"{latencies[0]:.2f}"),
        ("15 steps, requests up to 40%", "latency", "higher", f"{latencies[-1]:.2f}"),
    ]
    caption = "The paper's figure 3, at half a job a step."
    return rows, Curves("Durations and sizes", caption, "Largest request, % of the capacity", LATENCY, lines)


def _resources(scenario: QueueScenario, policy: str | Policy) -> tuple[list[Row], Curves]:
    latencies = {
        count: [_latency(replace(scenario, workloads=4, load=load), policy, count) for load in LOADS]
        for count in range(1, RESOURCES + 1)
    }
    at_most = ", ".join(f"{by_load[-1]:.2f}" for by_load in latencies.values())
    lines = [Line(f"{count} of {RESOURCES}", 100 * np.array(LOADS), y) for count, y in latencies.items()]
    rows = [(f"1, 2 and 3 resources at {LOADS[-1]:.0%} load", "latency", "rising", at_most)]
    return rows, Curves("Kinds of resource", "The paper's figure 4.", "Load, %", LATENCY, lines)


def _learning(result: MethodComparison, method: Method) -> tuple[list[Row], Curves]:
    rows, lines = [], []
    for name, runs in result.latencies.items():
        rounds = np.median(result.rounds_to_converge(name))
        ours = f"{rounds:.0f} rounds" if rounds < np.inf else f"not in {result.rounds[-1]} rounds"
        rows.append((f"training by {name}", "converges after", PAPER_CONVERGENCE.get(name, ""), ours))
        rows.append(
            (f"training by {name}", "latency against sjf", "", f"{runs[:, -1].mean() / result.sjf - 1:+z.1%}")
        )
        lines.append(Line(name, result.rounds, runs.mean(axis=0), runs.min(axis=0), runs.max(axis=0)))
    lines.append(Line("sjf", [0, result.rounds[-1]], [result.sjf] * 2))
    caption = (
        "The paper's figure 6, on workloads kept out of training. A band spans the seeds. "
        f"A round is {method.runs} runs of each of {method.workloads} new workloads."
    )
    return rows, Curves("Learning curves", caption, "Rounds", LATENCY, lines, log_y=True)
