"""How the engine places requests: by a rule, by cost, or by showing a policy their features."""

import numpy as np
from numpy.typing import NDArray

from nova_green.core.placement.cheapest import cheapest
from nova_green.core.placement.features import (
    COST_FEATURE_COUNT,
    FORECAST_FEATURE_COUNT,
    cost_features,
    forecast_features,
)
from nova_green.core.placement.lifetimes import (
    EVERYONE,
    FOR_EVER_S,
    NOBODY,
    OLDEST,
    Forecast,
    stays_s,
)
from nova_green.core.placement.rules import (
    efficient,
    marginal,
    pack,
    spread,
)
from nova_green_sim.cloud.engine import (
    ARRIVED,
    YOUNGER,
    LifetimeTable,
    State,
    World,
    choice,
    is_set,
    next_request,
    place,
)
from nova_green_sim.inputs.trace import NOWHERE
from nova_green_sim.jit import compiled


@compiled
def advance_by_rule(world: World, state: State, until_s: float, rule: int) -> None:
    while True:
        count = next_request(world, state, until_s)
        if not count:
            return
        hosts, request = choice(world, state, count)
        if rule == 0:
            scores = spread(hosts, request)
        elif rule == 1:
            scores = pack(hosts, request)
        elif rule == 2:
            scores = marginal(hosts, request)
        else:
            scores = efficient(hosts, request)
        place(world, state, int(scores.argmax()))


@compiled
def forecast(world: World, state: State, known: LifetimeTable, count: int) -> Forecast:
    """From ages and cohorts, as the weigher has it. No VM's end is looked at."""
    trace, request = world.trace, world.arrivals[state.progress[ARRIVED]]
    rows, ages_s = np.full(count * OLDEST, NOBODY), np.zeros(count * OLDEST)
    counts, never_sleeps = np.zeros(count), np.zeros(count)
    for slot in range(count):
        ring = len(world.arrivals) + state.fitting[slot]
        vm = state.neighbours[ring, YOUNGER]
        counts[slot] = vm != ring
        never_sleeps[slot] = world.always_on or is_set(world.fleet.never_sleeps, state.fitting[slot])
        if state.vcpus_used[state.fitting[slot]] > 0:
            rows[slot * OLDEST] = EVERYONE  # as if new, where none of its VMs counts
        for at in range(slot * OLDEST, (slot + 1) * OLDEST):
            if vm == ring:
                break
            rows[at] = known.row_of[vm]
            ages_s[at] = trace.arrival_s[request] - trace.arrival_s[vm] + trace.age_s[vm]
            vm = state.neighbours[vm, YOUNGER]
    cohorts, row = known.cohorts, known.row_of[request]
    stay_s, movable = (
        stays_s(cohorts.remaining_s, rows, ages_s),
        world.consolidates and trace.movable[request],
    )
    awake_s = np.maximum(stay_s * counts, FOR_EVER_S * never_sleeps)
    return Forecast(
        stay_s, cohorts.remaining_s[row, 0], cohorts.use[row], awake_s, world.consolidates, movable
    )


@compiled
def advance_by_cost(world: World, state: State, known: LifetimeTable, until_s: float) -> None:
    while True:
        count = next_request(world, state, until_s)
        if not count:
            return
        hosts, request = choice(world, state, count)
        place(world, state, int(cheapest(hosts, request, forecast(world, state, known, count)).argmax()))


@compiled
def next_features(
    world: World, state: State, known: LifetimeTable, until_s: float, chosen: int
) -> NDArray[np.float32]:
    """Place the waiting request, if a candidate was chosen, and describe the next. No rows means the end.

    One call does both, since entering compiled code costs more than either.
    """
    if chosen != NOWHERE:
        place(world, state, chosen)
    count = next_request(world, state, until_s)
    if not count:
        return np.empty((0, FORECAST_FEATURE_COUNT), dtype=np.float32)
    hosts, request = choice(world, state, count)
    return forecast_features(hosts, request, forecast(world, state, known, count))


@compiled
def next_cost_features(
    world: World, state: State, known: LifetimeTable, until_s: float, chosen: int
) -> NDArray[np.float32]:
    """As `next_features`, with version 3 of the features."""
    if chosen != NOWHERE:
        place(world, state, chosen)
    count = next_request(world, state, until_s)
    if not count:
        return np.empty((0, COST_FEATURE_COUNT), dtype=np.float32)
    hosts, request = choice(world, state, count)
    return cost_features(hosts, request, forecast(world, state, known, count))
