"""A site's jobs: a log fitted to its hosts and its load, or generated work."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green_sim.inputs.job_logs import JobLog
from nova_green_sim.site.world import Cluster, Jobs

MAX_JOBS = 30_000_000
MIN_RUN_S = 1.0
# A day with less than this share of the usual number of jobs is a gap in the log, or its ragged end.
THIN_DAY = 0.1


@dataclass(frozen=True)
class Demand:
    deferrable: float = 0.75  # the share of the jobs with no deadline of their own that may wait
    deadlines_h: tuple[float, ...] = (12.0,)  # equally likely
    max_run_h: float = 6.0  # longer jobs are services, and are left out


@dataclass(frozen=True)
class Traits:
    """Of generated jobs. The defaults resemble Google's cluster of 2011."""

    median_run_s: float = 170.0
    run_sigma: float = 1.7  # of the logarithm
    whole_host: float = 0.17  # the share of jobs that take all its cores
    mean_batch: float = 1.3
    daily_swing: float = 0.2
    peak_hour: float = 14.0
    hourly_sigma: float = 0.2


def generate(traits: Traits, cluster: Cluster, load: float, days: int, rng: np.random.Generator) -> JobLog:
    """A little more work than `load` needs."""
    longest_s = Demand().max_run_h * HOUR_S

    def sizes(count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        cores = np.minimum(2.0 ** rng.choice(3, count, p=(0.57, 0.21, 0.22)), cluster.cores)
        run_s = traits.median_run_s * rng.lognormal(0, traits.run_sigma, count)
        run_s = np.where(run_s > longest_s, traits.median_run_s, run_s)
        return np.where(rng.random(count) < traits.whole_host, cluster.cores, cores), run_s

    cores, run_s = sizes(2000)
    count = _checked(1.3 * load * cluster.hosts * cluster.cores * days * DAY_S / np.mean(cores * run_s))
    hours = np.arange(24 * days + 1)
    wave = 1 + traits.daily_swing * np.cos(2 * np.pi * (hours - traits.peak_hour) / 24)
    due = np.cumsum(wave * rng.lognormal(0, traits.hourly_sigma, len(hours)))
    batch = np.cumsum(rng.random(count) < 1 / traits.mean_batch)
    batch_s = np.interp(np.sort(rng.uniform(due[0], due[-1], batch[-1] + 1)), due, hours * HOUR_S)
    cores, run_s = sizes(count)
    # Some hours bring longer jobs, which the length of the queue does not show.
    longer = rng.lognormal(0, traits.hourly_sigma, len(hours))[(batch_s[batch] // HOUR_S).astype(int)]
    return JobLog("generated", batch_s[batch], run_s * longer, cores, np.full(count, np.nan))


def _checked(count: float) -> int:
    if count > MAX_JOBS:
        raise InputError(f"the scenario needs {count:,.0f} jobs, but the limit is {MAX_JOBS:,}")
    return math.ceil(count)


def usable(log: JobLog, cluster: Cluster, demand: Demand, rng: np.random.Generator) -> Jobs:
    """Each job with a size that fits a host, and with a deadline."""
    kept = log.run_s <= demand.max_run_h * HOUR_S
    if not kept.any():
        raise InputError(f"the trace has no job that runs for {demand.max_run_h:g} h or less")
    cores, deadline_s = log.cores[kept], log.deadline_s[kept]
    unsized, count = np.isnan(cores), len(cores)
    cores[unsized] = 1 if unsized.all() else rng.choice(cores[~unsized], unsized.sum())
    drawn_s = HOUR_S * rng.choice(demand.deadlines_h, count) * (rng.random(count) < demand.deferrable)
    return Jobs(
        log.arrival_s[kept],
        np.maximum(log.run_s[kept], MIN_RUN_S),
        np.clip(np.ceil(cores), 1, cluster.cores).astype(np.int64),
        np.where(np.isnan(deadline_s), drawn_s, deadline_s),
    )


def split_days(jobs: Jobs, every_day: bool = False) -> dict[int, Jobs]:
    """By the day's number, from 1, each with arrivals from its own midnight."""
    day = (jobs.arrival_s // DAY_S).astype(np.int64)
    numbers, firsts, counts = np.unique(day, return_index=True, return_counts=True)
    # Weighted by jobs, since a log can have far more quiet days than busy ones.
    least = 0 if every_day else THIN_DAY * (counts @ counts) / counts.sum()
    days = dict.fromkeys(range(1, day[-1] + 2) if every_day else (), _take(jobs, slice(0)))
    for number, first, count in zip(numbers.tolist(), firsts, counts, strict=True):
        if count >= least:
            part = _take(jobs, slice(first, first + count))
            days[number + 1] = part._replace(arrival_s=part.arrival_s - number * DAY_S)
    return days


def _take(jobs: Jobs, chosen: slice | NDArray[np.int64]) -> Jobs:
    return Jobs._make(column[chosen] for column in jobs)


def _work_core_s(jobs: Jobs) -> float:
    return float(jobs.run_s @ jobs.cores)


def in_a_row(days: list[Jobs]) -> Jobs:
    _checked(sum(len(day.cores) for day in days))
    moved = [day._replace(arrival_s=day.arrival_s + n * DAY_S) for n, day in enumerate(days)]
    return Jobs._make(map(np.concatenate, zip(*moved, strict=True)))


def at_load(
    days: list[Jobs], count: int, cluster: Cluster, load: float, rng: np.random.Generator
) -> list[Jobs]:
    """The first `count` days, thinned at random to the load, or with later days laid over them to reach it.

    A load of 0 takes them as they are.
    """
    if not load:
        return [days[n % len(days)] for n in range(count)]
    wanted_core_s = load * cluster.hosts * cluster.cores * count * DAY_S
    _checked(wanted_core_s * sum(len(day.cores) for day in days) / sum(map(_work_core_s, days)))
    layers: list[Jobs] = []
    while wanted_core_s > 0:
        layer = in_a_row([days[(n + len(layers)) % len(days)] for n in range(count)])
        if len(layers) >= len(days):  # the same jobs again must not come at the same instant
            layer = layer._replace(arrival_s=(layer.arrival_s + rng.uniform(0, DAY_S)) % (count * DAY_S))
        order = rng.permutation(len(layer.cores))
        enough = np.searchsorted((layer.run_s * layer.cores)[order].cumsum(), wanted_core_s)
        layers.append(_take(layer, np.sort(order[: enough + 1])))
        wanted_core_s -= _work_core_s(layer)
    jobs = Jobs._make(map(np.concatenate, zip(*layers, strict=True)))
    by_day = split_days(_take(jobs, np.argsort(jobs.arrival_s, kind="stable")), every_day=True)
    return [by_day.get(n + 1, _take(jobs, slice(0))) for n in range(count)]
