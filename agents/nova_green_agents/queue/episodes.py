"""The workloads that a queue policy is trained and validated on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green.core.jobs.queue import RESOURCES
from nova_green.errors import InputError
from nova_green_sim.queue.scenario import QueueScenario
from nova_green_sim.queue.workload import Workload, paper_workload, part, with_estimates

JOBS = 600  # in an episode
TRAINING_SHARE = 0.7  # of a trace; the rest is for validation
RANDOM_QUEUES = "random queues"


class Episode(NamedTuple):
    work: Workload
    patience_s: float


Draw = Callable[[int, np.random.Generator], Episode]  # an episode of so many jobs


class TrainingSet(NamedTuple):
    name: str
    training: Draw
    validation: Draw


def random_training_set() -> TrainingSet:
    return TrainingSet(RANDOM_QUEUES, _random_episode, _random_episode)


def scenario_training_set(scenario: QueueScenario) -> TrainingSet:
    if not scenario.trace:

        def generated(jobs: int, rng: np.random.Generator) -> Episode:
            return Episode(replace(scenario, jobs=jobs).generate(rng), float(scenario.patience_s))

        return TrainingSet(scenario.title, generated, generated)
    (work,), _ = scenario.load_work()
    count = len(work.run_s)
    if count < 2 * JOBS:
        raise InputError(f"{scenario.trace}: has {count} jobs, but training needs {2 * JOBS}")

    def stretches(first: int, end: int) -> Draw:
        def draw(jobs: int, rng: np.random.Generator) -> Episode:
            start = int(rng.integers(first, max(end - jobs, first), endpoint=True))
            return Episode(part(work, start, min(start + jobs, end)), float(scenario.patience_s))

        return draw

    split = int(TRAINING_SHARE * count)
    return TrainingSet(scenario.title, stretches(0, split), stretches(split, count))


def _random_episode(jobs: int, rng: np.random.Generator) -> Episode:
    load = rng.uniform(0.82, 0.98) if rng.random() < 0.8 else rng.uniform(0.2, 0.8)
    if rng.random() < 0.75:
        work = paper_workload(jobs, load, int(rng.integers(5, 16)), rng.uniform(0.2, 0.36), rng)
    else:
        work = _uneven_workload(jobs, load, rng)
    if rng.random() < 0.25:
        missing = 1.0 if rng.random() < 0.25 else rng.uniform(0, 0.7)
        work = with_estimates(work, missing, rng.uniform(0, 0.7), rng)
    return Episode(work, float(typical_s(work) * np.exp(rng.uniform(np.log(10), np.log(60)))))


def _uneven_workload(jobs: int, load: float, rng: np.random.Generator) -> Workload:
    """As in real logs: bursts, run times over orders of magnitude, and a few flavors that double in size."""
    run_s = 600 * rng.lognormal(0, rng.uniform(0.5, 2.2), jobs).clip(0.01, 100)
    flavors = int(rng.integers(2, 8))
    shapes = rng.lognormal(0, rng.choice([0, 0.5]), (flavors, RESOURCES))
    sizes = 0.5 ** np.arange(flavors)[:, None] * shapes / shapes.max() * 2.0 ** -rng.integers(0, 4)
    demand = sizes[rng.choice(flavors, jobs, p=rng.dirichlet(np.full(flavors, 2.0)))]
    arrival_s = rng.gamma(rng.uniform(0.2, 1), 1, jobs).cumsum()
    arrival_s *= (run_s @ demand).max() / load / arrival_s[-1]
    return Workload(arrival_s, run_s, run_s, demand)


def typical_s(work: Workload) -> float:
    """The duration of the job that a moment of running belongs to, on average."""
    return float(work.run_s @ work.run_s / work.run_s.sum())
