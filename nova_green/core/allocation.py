"""The split of capacity with the most value in all: an exact dynamic programme."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nova_green.core.power import Floats

BLOCK = 48  # counts that are tried in one array operation, so that its result stays in the cache


def allocate(values: Sequence[Floats], sizes: Sequence[int], capacity: float) -> list[int]:
    """`values[pool][count]` is -inf for a count that is not allowed, and each server takes `sizes[pool]`.

    Each pool gets its least allowed count, even beyond the capacity. Ties go to fewer servers.
    """
    least = [int(np.argmax(own > -np.inf)) for own in values]
    # A count above a pool's best is never wanted.
    gains = [own[first : int(own.argmax()) + 1] for own, first in zip(values, least, strict=True)]
    left = capacity - sum(count * size for count, size in zip(least, sizes, strict=True))
    if left >= sum((len(own) - 1) * size for own, size in zip(gains, sizes, strict=True)):
        return [first + len(own) - 1 for own, first in zip(gains, least, strict=True)]
    unit = math.gcd(*sizes)
    room, steps = max(int(left // unit), 0), [size // unit for size in sizes]
    gains = [own[: room // step + 1] for own, step in zip(gains, steps, strict=True)]
    # For each pool, the most that the pools before it can make of each amount of room.
    tables = [np.zeros(room + 1)]
    for own, step in zip(gains[:-1], steps, strict=False):
        tables.append(_with_pool(tables[-1], own, step))
    counts = []
    for before, own, step, first in reversed([*zip(tables, gains, steps, least, strict=True)]):
        others = before[room::-step][: len(own)]
        count = int((others + own[: len(others)]).argmax())
        counts.append(first + count)
        room -= count * step
    return counts[::-1]


def _with_pool(before: Floats, gains: Floats, step: int) -> Floats:
    after = before + gains[0]
    if len(gains) <= BLOCK // 4:
        for count in range(1, len(gains)):
            used = count * step
            np.maximum(after[used:], before[:-used] + gains[count], out=after[used:])
        return after
    padded = np.concatenate((np.full((len(gains) - 1) * step, -np.inf), before))
    shifted = sliding_window_view(padded, len(before))[::-step]  # row n is `before`, less n servers' room
    for first in range(1, len(gains), BLOCK):
        counts, rooms = slice(first, first + BLOCK), slice(first * step, None)
        np.maximum(after[rooms], (shifted[counts, rooms] + gains[counts, None]).max(axis=0), out=after[rooms])
    return after
