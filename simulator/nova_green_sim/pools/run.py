"""Web pools and a batch pool that share some servers, under the arbiter or a baseline."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.pools.arbiter import Claim, arbitrate, best_split
from nova_green.core.pools.methods import HYBRID, MODEL, SARSA
from nova_green.core.pools.utility import Metrics, ResponseUtility, Valuer, response_valuer
from nova_green_sim.pools.queues import PERIOD_S, serve
from nova_green_sim.pools.scenario import BOUND, RANDOM, STATIC

UTILITY = ResponseUtility()
# The best for each method on the tuning days: with no delay, and with one of a minute.
SWITCH_COSTS = {MODEL: (10.0, 10.0), SARSA: (6.0, 7.0), HYBRID: (5.0, 10.0)}
# Of the bound's table: its steps of demand and of service rate, and the periods in each mean.
BOUND_DEMANDS, BOUND_RATES, BOUND_PERIODS = 66, 13, 100


class World(NamedTuple):
    servers: int
    batch: Sequence[float]  # the batch pool's utility, by count
    demand_per_s: Floats  # [period, web pool]: the true means
    rate_per_s: Floats  # of one server, in each period
    usual_rate_per_s: float
    max_demand_per_s: float
    delay_s: float  # until a server that has changed pools serves
    seed: int


class Outcome(NamedTuple):
    utility: Floats  # in all, in each period
    counts: Floats  # [period, pool], with the batch pool last
    requests: int
    run_s: float
    valuers: Sequence[Valuer] = ()

    @property
    def moves(self) -> int:
        return int(np.maximum(np.diff(self.counts, axis=0), 0).sum())


Decide = Callable[[Sequence[Metrics | None], Sequence[int], Sequence[bool]], Sequence[int]]


def simulate(world: World, policy: str, switch_cost: float | None = None) -> Outcome:
    webs, rng = world.demand_per_s.shape[1], np.random.default_rng([world.seed, 1])
    if policy == BOUND:
        return _bound(world)
    if policy == STATIC:
        return _best_static(world)
    if policy == RANDOM:
        splits = _splits(world)
        return _run(world, lambda *_: splits[rng.integers(len(splits))])
    switch_cost = SWITCH_COSTS[policy][world.delay_s > 0] if switch_cost is None else switch_cost
    limits = world.servers, world.usual_rate_per_s, world.max_demand_per_s
    valuers = [
        *(response_valuer(policy, UTILITY, *limits) for _ in range(webs)),
        Valuer(world.batch, world.servers),
    ]

    def decide(
        metrics: Sequence[Metrics | None], counts: Sequence[int], starting: Sequence[bool]
    ) -> list[int]:
        # As in the paper, a web pool is never left without a server.
        claims = [
            Claim(
                valuers[n],
                metrics[n],
                counts[n],
                int(n < webs),
                world.servers,
                1,
                starting[n],
                0.0,
                switch_cost,
            )
            for n in range(webs + 1)
        ]
        return [verdict.servers for verdict in arbitrate(claims, world.servers, rng)]

    return _run(world, decide)._replace(valuers=valuers)


def _splits(world: World) -> list[tuple[int, ...]]:
    webs = itertools.product(range(1, world.servers + 1), repeat=world.demand_per_s.shape[1])
    return [(*split, world.servers - sum(split)) for split in webs if sum(split) <= world.servers]


def _seeds(world: World) -> list[list[int]]:
    """Every policy meets the same requests."""
    return list(np.random.default_rng(world.seed).integers(2**62, size=world.demand_per_s.shape).tolist())


def _run(world: World, decide: Decide) -> Outcome:
    periods, webs = world.demand_per_s.shape
    delay, batch = math.ceil(world.delay_s / PERIOD_S), Valuer(world.batch, world.servers).values(None)
    busy_s, responses_ms = np.zeros((webs, world.servers)), np.empty((periods, webs))
    serve(busy_s[0], 0.0, 1.0, 0)
    # For each pool's servers, the period from which they serve. The newest is the first to go.
    ready: list[list[int]] = [[0] * count for count in _splits(world)[0]]
    utility, counts, requests, started = (
        np.empty(periods),
        np.empty((periods, webs + 1)),
        0.0,
        time.perf_counter(),
    )
    inputs = zip(world.demand_per_s.tolist(), world.rate_per_s.tolist(), _seeds(world), strict=True)
    for period, (demands_per_s, rate_per_s, seeds) in enumerate(inputs):
        serving = [sum(first <= period for first in own) for own in ready]
        metrics: list[Metrics | None] = [None] * (webs + 1)
        for web in range(webs):
            busy_s[web, serving[web] :] = 0
            demand_per_s, response_ms = serve(
                busy_s[web, : serving[web]], demands_per_s[web], rate_per_s, seeds[web]
            )
            metrics[web], responses_ms[period, web] = (
                Metrics(demand_per_s, response_ms, serving[web]),
                response_ms,
            )
            requests += demand_per_s * PERIOD_S
        utility[period], counts[period] = batch[serving[-1]], (held := [len(own) for own in ready])
        starting = [count > served for count, served in zip(held, serving, strict=True)]
        for own, count in zip(ready, decide(metrics, held, starting), strict=True):
            own[:] = own[:count] + [period + 1 + delay] * (count - len(own))
    utility += UTILITY.of(responses_ms).sum(axis=1)
    return Outcome(utility, counts, round(requests), time.perf_counter() - started)


def _best_static(world: World) -> Outcome:
    """In hindsight. Pools do not disturb each other, so each count is tried once for each."""
    started, seeds = time.perf_counter(), _seeds(world)
    values = np.full((len(seeds[0]) + 1, world.servers + 1), -np.inf)
    values[-1] = Valuer(world.batch, world.servers).values(None)
    for web, count in itertools.product(range(len(values) - 1), range(1, world.servers + 1)):
        busy_s = np.zeros(count)
        inputs = zip(world.demand_per_s[:, web].tolist(), world.rate_per_s.tolist(), seeds, strict=True)
        values[web, count] = UTILITY.of(
            np.array([serve(busy_s, d, r, s[web])[1] for d, r, s in inputs])
        ).mean()
    best = best_split(list(values), [1] * len(values), world.servers)
    return _run(world, lambda *_: best)._replace(run_s=time.perf_counter() - started)


def _bound(world: World) -> Outcome:
    """The best expected utility, given the true demand and service rate, empty queues and no delay."""
    from scipy.interpolate import RegularGridInterpolator

    started, rng = time.perf_counter(), np.random.default_rng(0)
    demands = np.linspace(0, max(world.demand_per_s.max(), 1.0), BOUND_DEMANDS)
    slowest, fastest = world.rate_per_s.min(), world.rate_per_s.max()
    rates = np.linspace(slowest, fastest, BOUND_RATES if fastest > slowest else 1)
    table = np.zeros((len(demands), len(rates), world.servers + 1))
    for (row, demand), (column, rate) in itertools.product(enumerate(demands), enumerate(rates)):
        seeds = rng.integers(2**62, size=BOUND_PERIODS).tolist()
        for count in range(1, world.servers + 1):
            responses_ms = np.array([serve(np.zeros(count), demand, rate, seed)[1] for seed in seeds])
            table[row, column, count] = UTILITY.of(responses_ms).mean()
    expected, splits = RegularGridInterpolator((demands, rates), table), np.array(_splits(world))
    totals = Valuer(world.batch, world.servers).values(None)[splits[:, -1]]
    for web, own in enumerate(world.demand_per_s.T):
        totals = totals + expected((own, world.rate_per_s))[:, splits[:, web]]
    requests = round(world.demand_per_s.sum() * PERIOD_S)
    return Outcome(totals.max(axis=1), splits[totals.argmax(axis=1)], requests, time.perf_counter() - started)
