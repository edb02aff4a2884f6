"""The arbiter: how many servers each pool gets. The controller and the simulator both use this module."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nova_green.core.arrays import Floats
from nova_green.core.pools.utility import Metrics, Valuer

TIE = 1e-9  # a cost for each server moved, so that equal values move none
BLOCK = 48  # counts that are tried in one array operation, so that its result stays in the cache


class Claim(NamedTuple):
    """What the arbiter is told of one pool. The counts are of servers."""

    valuer: Valuer
    metrics: Metrics | None  # None if they are stale
    current: int  # with those that are starting
    least: int
    most: int
    size: int = 1  # of a server, in the unit of the capacity
    starting: bool = False  # some of its servers do not serve yet
    server_cost: float = 0.0  # in utility, for the energy of each server
    switch_cost: float = 0.0  # the same, for each that is started or stopped


class Verdict(NamedTuple):
    """What the arbiter decides for one pool."""

    servers: int
    values: Floats | None  # by count, before costs; None if the pool is stale
    explored: bool = False  # the count was chosen at random, to learn its value


def arbitrate(claims: Sequence[Claim], capacity: float, rng: np.random.Generator | None) -> list[Verdict]:
    """With no `rng` the result is only advice: nothing is explored, and no table learns."""
    values = [_values(claim) for claim in claims]
    bounds = [_bounds(claim, stale=own is None) for claim, own in zip(claims, values, strict=True)]
    sizes = [claim.size for claim in claims]
    nets = [_net(*parts) for parts in zip(claims, values, bounds, strict=True)]
    counts = best_split(nets, sizes, capacity)

    # A pool that explores is fixed at its random count, and the others then share what is left.
    explored = set()
    for number, claim in enumerate(claims):
        can_learn = values[number] is not None and claim.valuer.learns
        if rng and can_learn and rng.random() < claim.valuer.exploration():
            least, most = bounds[number]
            beyond_minimums = capacity - sum(low * size for (low, _), size in zip(bounds, sizes, strict=True))
            most = min(most, least + int(max(min(beyond_minimums / claim.size, most), 0)))
            count = claim.valuer.explore(min(counts[number], most), least, most, rng)
            bounds[number] = count, count
            nets[number] = _net(claim, values[number], bounds[number])
            explored.add(number)
    if explored:
        counts = best_split(nets, sizes, capacity)
    verdicts = []
    for number, (claim, own, count) in enumerate(zip(claims, values, counts, strict=True)):
        verdicts.append(Verdict(count, None if own is None else own.copy(), number in explored))
        claim.valuer.settle(count if rng and own is not None else None)
    return verdicts


def _values(claim: Claim) -> Floats | None:
    """None if the pool needs metrics, and they are stale."""
    if claim.valuer.needs_metrics and not claim.metrics:
        return None
    return claim.valuer.values(claim.metrics)


def _bounds(claim: Claim, stale: bool) -> tuple[int, int]:
    """The fewest and the most servers that the pool may get in this decision."""
    current = min(max(claim.current, claim.least), claim.most)
    if stale:
        return current, current
    # A pool whose metrics do not yet show its new servers must not shrink.
    if claim.starting and claim.valuer.needs_metrics:
        return current, claim.most
    return claim.least, claim.most


def _net(claim: Claim, values: Floats | None, bounds: tuple[int, int]) -> Floats:
    """The value of each count after its costs, and -inf for a count that is not allowed."""
    counts = np.arange(bounds[1] + 1)
    costs = claim.server_cost * counts + (claim.switch_cost + TIE) * np.abs(counts - claim.current)
    net = -costs if values is None else values[: len(counts)] - costs
    net[: bounds[0]] = -np.inf
    return net


def best_split(values: Sequence[Floats], sizes: Sequence[int], capacity: float) -> list[int]:
    """`values[pool][count]` is -inf for a count that is not allowed, and each server takes `sizes[pool]`.

    Each pool gets its least allowed count, even beyond the capacity. Ties go to fewer servers.
    This is a knapsack problem, and dynamic programming solves it exactly.
    """
    least = [int(np.argmax(own > -np.inf)) for own in values]
    # A count above a pool's best is never wanted.
    gains = [own[first : int(own.argmax()) + 1] for own, first in zip(values, least, strict=True)]
    left = capacity - sum(count * size for count, size in zip(least, sizes, strict=True))
    if left >= sum((len(own) - 1) * size for own, size in zip(gains, sizes, strict=True)):
        return [first + len(own) - 1 for own, first in zip(gains, least, strict=True)]
    unit = math.gcd(*sizes)
    units, steps = max(int(left // unit), 0), [size // unit for size in sizes]
    gains = [own[: units // step + 1] for own, step in zip(gains, steps, strict=True)]
    # For each pool, the most that the pools before it can make of each amount of capacity.
    tables = [np.zeros(units + 1)]
    for own, step in zip(gains[:-1], steps, strict=False):
        tables.append(_with_pool(tables[-1], own, step))
    counts = []
    for before, own, step, first in reversed([*zip(tables, gains, steps, least, strict=True)]):
        others = before[units::-step][: len(own)]
        count = int((others + own[: len(others)]).argmax())
        counts.append(first + count)
        units -= count * step
    return counts[::-1]


def _with_pool(before: Floats, gains: Floats, step: int) -> Floats:
    """The best total for each amount of capacity, when one more pool may take a part of it."""
    after = before + gains[0]
    if len(gains) <= BLOCK // 4:
        for count in range(1, len(gains)):
            used = count * step
            np.maximum(after[used:], before[:-used] + gains[count], out=after[used:])
        return after
    padded = np.concatenate((np.full((len(gains) - 1) * step, -np.inf), before))
    shifted = sliding_window_view(padded, len(before))[::-step]  # row n is `before`, shifted by n servers
    for first in range(1, len(gains), BLOCK):
        counts, amounts = slice(first, first + BLOCK), slice(first * step, None)
        np.maximum(
            after[amounts], (shifted[counts, amounts] + gains[counts, None]).max(axis=0), out=after[amounts]
        )
    return after
