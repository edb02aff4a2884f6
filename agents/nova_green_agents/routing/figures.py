"""The paper's comparisons, made again: each method trained afresh, and evaluated as its exported files."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green_agents.routing.methods import COMMON_ACTOR, IMPROVED, PUBLISHED, Method
from nova_green_agents.routing.training import Trained, train
from nova_green_sim.confidence import interval
from nova_green_sim.multisite import run
from nova_green_sim.multisite.scenario import GREEN_EFFICIENT, GREEN_OPT, RANDOM, RULES, MultisiteScenario
from nova_green_sim.multisite.setup import evaluation_world, load_setup
from nova_green_sim.report.line_charts import Curves, Line
from nova_green_sim.report.page import write_report
from nova_green_sim.workers import HERE, Workers

COLUMNS = ("experiment", "figure", "paper", "ours")
# What the paper says of its method against each of these. It gives most results only as bars.
ENERGY_CLAIMS = {COMMON_ACTOR: "-47%", GREEN_OPT: "below -47%", RANDOM: "below -47%", GREEN_EFFICIENT: ""}
EPISODE_CLAIMS = {IMPROVED: "under 100", PUBLISHED: "under 100", COMMON_ACTOR: "500"}


@dataclass
class Study:
    """Each list has an element for each seed."""

    scores: dict[str, list[run.Score]] = field(default_factory=dict)  # by rule or method
    trained: dict[str, list[Trained]] = field(default_factory=dict)
    cpu_s: dict[str, list[float]] = field(default_factory=dict)

    def values(self, name: str, figure: str) -> Floats:
        return np.array([getattr(score, figure) for score in self.scores[name]])

    def change_pct(self, name: str, baseline: str, figure: str) -> Floats:
        """NaN where the baseline uses nothing."""
        base = self.values(baseline, figure)
        return 100 * (self.values(name, figure) / np.where(base > 0, base, np.nan) - 1)

    def episodes(self, name: str) -> Floats:
        return np.array([trained.episodes_to_converge for trained in self.trained[name]], dtype=float)


def study(
    scenarios: Sequence[MultisiteScenario], methods: Sequence[Method], seeds: int, workers: Workers = HERE
) -> Study:
    """The seeds take the scenarios in turn. Training never sees their workflows or their sun."""
    found, turns = Study(), itertools.islice(itertools.cycle(scenarios), seeds)
    seeded = [replace(scenario, seed=scenario.seed + number) for number, scenario in enumerate(turns)]
    trainings = [
        (replace(scenario, trace=None, pv=None), method) for scenario in seeded for method in methods
    ]
    results = iter(workers.map(_train_timed, trainings))
    for scenario in seeded:
        world = evaluation_world(load_setup(scenario), scenario.seed)
        policies: dict[str, str | run.PolicySet] = {rule: rule for rule in RULES}
        for method in methods:
            trained, cpu_s = next(results)
            found.cpu_s.setdefault(method.name, []).append(cpu_s)
            found.trained.setdefault(method.name, []).append(trained)
            policies[method.name] = trained.policy_set()
        for name, policy in policies.items():
            state, _ = run.simulate(world, policy, scenario.seed)
            found.scores.setdefault(name, []).append(run.score(world, state))
    return found


def _train_timed(scenario: MultisiteScenario, method: Method) -> tuple[Trained, float]:
    started_s = time.process_time()
    return train(scenario, method), time.process_time() - started_s


def rows_of(found: Study) -> list[tuple[str, str, str, str]]:
    rows = []
    for name, baselines in ((IMPROVED, ENERGY_CLAIMS), (PUBLISHED, (GREEN_OPT,))):
        for baseline in baselines:
            claim = ENERGY_CLAIMS[baseline]
            figures = {"energy_kwh": claim, "grid_kwh": "", "makespan_s": claim and "on par"}
            for figure, paper in figures.items():
                ours = interval(found.change_pct(name, baseline, figure), "+.1f", "%")
                rows.append((f"{name} against {baseline}", figure, paper, ours))
    for name, paper in EPISODE_CLAIMS.items():
        rows.append((name, "episodes to converge", paper, interval(found.episodes(name), ".0f")))
    ratio = found.episodes(COMMON_ACTOR).mean() / max(found.episodes(IMPROVED).mean(), 1)
    return [*rows, (f"{IMPROVED} against {COMMON_ACTOR}", "times faster", "5", f"{ratio:.1f}")]


def write_study(path: Path, scenario: MultisiteScenario, found: Study) -> None:
    lines = []
    for name, runs in found.trained.items():
        grid_kwh = np.array([trained.grid_kwh for trained in runs])
        lines.append(Line(name, runs[0].episodes, grid_kwh.mean(0), grid_kwh.min(0), grid_kwh.max(0)))
    green_opt_kwh = np.mean([trained.green_opt_kwh for trained in runs])
    lines.append(Line(GREEN_OPT, runs[0].episodes[[0, -1]], [green_opt_kwh] * 2))
    caption = "Grid energy on a run that is not learned from: the mean of the seeds, and their range."
    write_report(
        path,
        f"The multi-agent scheduler on {scenario.title}",
        COLUMNS,
        rows_of(found),
        (),
        notes=(f"Simulated. Seeds: {len(runs)}. Every policy was trained on generated workflows only.",),
        curves=[Curves("Learning", caption, "episodes", "kWh", lines)],
    )
