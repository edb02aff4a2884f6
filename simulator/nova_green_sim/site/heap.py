"""Binary heaps of (time, item), side by side in one array."""

import numpy as np

from nova_green_sim.jit import inlined
from nova_green_sim.site.world import State


@inlined
def first_s(state: State, lane: int) -> float:
    return state.entries[state.lanes[lane].base].time_s if state.lanes[lane].size else np.inf


@inlined
def push(state: State, lane: int, time_s: float, item: int) -> None:
    state.lanes[lane].size += 1
    _rise(state, lane, state.lanes[lane].size - 1, time_s, item)


@inlined
def _rise(state: State, lane: int, place: int, time_s: float, item: int) -> None:
    entries, base = state.entries, state.lanes[lane].base
    while place and entries[base + ((place - 1) >> 1)].time_s > time_s:
        entries[base + place] = entries[base + ((place - 1) >> 1)]
        place = (place - 1) >> 1
    entries[base + place].time_s, entries[base + place].item = time_s, item


@inlined
def pop(state: State, lane: int) -> int:
    entries, base = state.entries, state.lanes[lane].base
    item = entries[base].item
    state.lanes[lane].size -= 1
    size = state.lanes[lane].size
    # Sinking the hole to a leaf, and only then placing the last entry, needs no unpredictable branch.
    place, child = 0, 1
    while child < size:
        child += (child + 1 < size) & (entries[base + child + 1].time_s < entries[base + child].time_s)
        entries[base + place] = entries[base + child]
        place, child = child, 2 * child + 1
    _rise(state, lane, place, entries[base + size].time_s, entries[base + size].item)
    return item
