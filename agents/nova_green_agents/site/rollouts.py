"""Several rollouts of one trace, and what PPO learns from them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from nova_green.core.arrays import Floats
from nova_green.core.site.forecast import FORECAST_FEATURE_COUNT
from nova_green.core.site.thermal import SLOT_S
from nova_green_agents.site.methods import Method
from nova_green_agents.site.network import LAYERS, UNITS, Actor
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.site import engine
from nova_green_sim.site.engine import ACTION_COUNT, HOUR_SLOTS, Row
from nova_green_sim.site.episodes import Episode
from nova_green_sim.site.reward import Penalties, costs
from nova_green_sim.site.world import State, World

AHEAD_SLOTS = (1, HOUR_SLOTS, 3 * HOUR_SLOTS, 6 * HOUR_SLOTS, 12 * HOUR_SLOTS)
CRITIC_INPUTS = FORECAST_FEATURE_COUNT + 1 + 4 * len(AHEAD_SLOTS)
PRICED_HOURS, PRICED_AHEAD_H = 19, 2  # a window of hours, whose middle is so far ahead


class Rollouts(NamedTuple):
    """Each is [slot, rollout, ...], and the first two have the slot after the last as well."""

    features: Row
    backlog: Floats  # in slots of the whole site
    actions: Row
    noise: Row
    costs: Floats


@inlined
def _add_product(values: Row, weights: Row, out: Row, width: int) -> None:
    for row in range(len(values)):
        value = values[row]
        for column in range(width):
            out[column] += value * weights[row, column]


@compiled
def run_slots(
    world: World, state: State, actor: Actor, mix: Row, noise: Row, features: Row, actions: Row
) -> None:
    """Run a slot for each row of `noise`, from the observation in `features[0]`, and fill in the rest."""
    units = np.empty((LAYERS, UNITS), dtype=np.float32)
    proposal = np.empty(ACTION_COUNT, dtype=np.float32)
    for slot in range(len(noise)):
        seen, action = features[slot], actions[slot]
        for layer in range(LAYERS):
            out = units[layer]
            for unit in range(UNITS):
                out[unit] = actor.biases[layer, unit]
            if layer:
                _add_product(units[layer - 1], actor.inner[layer - 1], out, UNITS)
            else:
                _add_product(seen, actor.first, out, UNITS)
            for unit in range(UNITS):
                if out[unit] < 0:
                    out[unit] = math.exp(out[unit]) - np.float32(1)
        for column in range(ACTION_COUNT):
            action[column], proposal[column] = actor.offset[column] + noise[slot, column], 0
        _add_product(units[LAYERS - 1], actor.last, action, ACTION_COUNT)
        _add_product(seen, actor.direct, action, ACTION_COUNT)
        _add_product(action, mix, proposal, ACTION_COUNT)
        engine.step(world, state, proposal, features[slot + 1])


def _run(world: World, state: State, actor: Actor, mix: Row, noise: Row, first: Row) -> tuple[Row, Row]:
    features, actions = (
        np.empty((len(noise) + 1, FORECAST_FEATURE_COUNT), dtype=np.float32),
        np.empty_like(noise),
    )
    features[0] = first
    run_slots(world, state, actor, mix, noise, features, actions)
    return features, actions


def roll_out(
    episode: Episode, first_slot: int, actor: Actor, mix: Row, noise: Row, penalties: Penalties
) -> Rollouts:
    """`noise` is [rollout, slot, action]. Until `first_slot` the actor runs alone, to fill the queue."""
    world, warm, seen = episode.world, episode.start(), np.empty(FORECAST_FEATURE_COUNT, dtype=np.float32)
    engine.observe(world, warm, seen)
    seen = _run(world, warm, actor, mix, np.zeros((first_slot, ACTION_COUNT), dtype=np.float32), seen)[0][-1]
    slots, site_core_s = (
        slice(first_slot, first_slot + noise.shape[1]),
        SLOT_S * world.cluster.hosts * world.cluster.cores,
    )
    runs = []
    for own in noise:
        state = warm.copy()
        features, actions = _run(world, state, actor, mix, own, seen)
        backlog = state.meters["backlog_core_s"][slots.start - 1 : slots.stop] / site_core_s
        runs.append((features, backlog, actions, own, costs(world, state.meters[slots], slots, penalties)))
    return Rollouts._make(np.stack(part, axis=1) for part in zip(*runs, strict=True))


def critic_inputs(world: World, first_slot: int, rollouts: Rollouts) -> Row:
    """The critic is used only in training, so it may see the true backlog and the hours to come."""
    sky, jobs, cluster = world.sky, world.jobs, world.cluster
    work = np.bincount((jobs.arrival_s / SLOT_S).astype(int), jobs.cores * jobs.run_s, len(sky.tariff))
    series = (
        sky.solar_w / world.site.peak_w,
        np.maximum(sky.outside_c - world.site.room.limit_c + 5, -10) / 5,
        2 * (sky.tariff - sky.tariff.mean()) / (np.abs(sky.tariff).mean() or 1),
        np.minimum(work / (SLOT_S * cluster.hosts * cluster.cores), 3),
    )
    sums = np.pad(np.cumsum(series, axis=1), ((0, 0), (1, 0)))
    now, spans = first_slot + np.arange(len(rollouts.backlog))[:, None], np.array(AHEAD_SLOTS)
    ahead = ((sums[:, now + spans] - sums[:, now]) / spans).transpose(1, 0, 2).reshape(len(now), 1, -1)
    inputs = np.empty((*rollouts.backlog.shape, CRITIC_INPUTS), dtype=np.float32)
    inputs[..., :FORECAST_FEATURE_COUNT] = rollouts.features
    inputs[..., FORECAST_FEATURE_COUNT] = rollouts.backlog / HOUR_SLOTS - 3
    inputs[..., FORECAST_FEATURE_COUNT + 1 :] = ahead
    return inputs


def backlog_prices(world: World) -> Floats:
    """For each slot, about what a slot of waiting work will cost when it runs, in the unit of `costs`.

    With the mean tariff in its place, a policy learns to run below that mean, and not in the cheapest hours.
    """
    hourly = world.sky.tariff.reshape(-1, HOUR_SLOTS).mean(axis=1) / (np.abs(world.sky.tariff).mean() or 1)
    return median_filter(hourly, PRICED_HOURS, origin=-PRICED_AHEAD_H).repeat(HOUR_SLOTS)


def advantages(rollouts: Rollouts, values: Floats, method: Method, prices: Floats | float = 1.0) -> Floats:
    """With no critic, no discount and no decay, these are the paper's returns less its baseline.

    `prices` are those of the backlog, as [slot, 1].
    """
    rewards = -rollouts.costs
    if not method.published:
        # Work is paid for as it is done, so that putting it off does not look like a saving.
        rewards = rewards - prices * np.diff(rollouts.backlog, axis=0)
    errors = rewards + method.discount * values[1:] - values[:-1]
    summed = lfilter([1], [1, -method.discount * method.trace_decay], errors[::-1], axis=0)[::-1]
    # The time-dependent baseline: all rollouts had the same weather and the same jobs.
    return summed - summed.mean(axis=1, keepdims=True)
