"""Jobs for one cluster: generated as in the paper, or taken from a log."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.jobs.queue import RESOURCES
from nova_green_sim.inputs.job_logs import JobLog

STEP_S = 600.0  # the paper gives its step no length, and only the ratio to the patience matters
LEAST_RUN_S = 10.0  # the usual bound on slowdown, without which jobs that failed at once would decide it


class Workload(NamedTuple):
    """An element for each job, in the order of arrival."""

    arrival_s: Floats
    run_s: Floats
    estimate_s: Floats  # all that a policy sees of `run_s`; NaN where there is none
    demand: Floats  # [job, resource], as shares of the cluster


def paper_workload(
    jobs: int, load: float, max_steps: int, max_demand: float, rng: np.random.Generator
) -> Workload:
    """Poisson arrivals at whole steps. Durations and each of the demands are uniform."""
    gap_steps = (max_steps + 1) / 2 * max_demand / 2 / load
    arrival_s = STEP_S * np.floor(rng.exponential(gap_steps, jobs).cumsum())
    run_s = STEP_S * rng.integers(1, max_steps, jobs, endpoint=True).astype(float)
    return Workload(arrival_s, run_s, run_s, max_demand * (1 - rng.random((jobs, RESOURCES))))


def log_workload(log: JobLog, load: float, rng: np.random.Generator) -> tuple[Workload, float]:
    """The workload, and the number of cores that it fills to `load`. A larger job is cut down to that.

    Logs give only cores, which stand for all three resources. A job without them draws another's.
    """
    sized = log.cores[log.cores > 0]
    drawn = rng.choice(sized, len(log.cores)) if len(sized) else 1.0
    cores, run_s = np.where(log.cores > 0, log.cores, drawn), np.maximum(log.run_s, LEAST_RUN_S)
    span_s = max(log.arrival_s[-1] - log.arrival_s[0], LEAST_RUN_S)
    # What runs on after the last arrival is in nobody's way.
    within_s = np.minimum(run_s, log.arrival_s[0] + span_s - log.arrival_s)
    small, large = cores.min(), max(cores @ within_s / span_s / load, cores.min())
    for _ in range(50):
        middle = (small + large) / 2
        too_full = np.minimum(cores, middle) @ within_s > load * middle * span_s
        small, large = (middle, large) if too_full else (small, middle)
    total_cores = max(round(large), 1)
    demand = np.repeat(np.minimum(cores / total_cores, 1.0)[:, None], RESOURCES, axis=1)
    return Workload(log.arrival_s - log.arrival_s[0], run_s, run_s, demand), total_cores


def with_estimates(work: Workload, missing: float, error: float, rng: np.random.Generator) -> Workload:
    """A share of the estimates is `missing`. The others are off by a log-normal factor of sigma `error`."""
    guessed_s = work.run_s * rng.lognormal(0, error, len(work.run_s))
    return work._replace(estimate_s=np.where(rng.random(len(guessed_s)) < missing, np.nan, guessed_s))


def part(work: Workload, first: int, end: int) -> Workload:
    return Workload._make(column[first:end] for column in work)
