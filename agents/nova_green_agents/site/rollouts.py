"""Several rollouts of one trace, and what PPO learns from them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from nova_green.core.arrays import Floats
from nova_green.core.site.features import SITE_FEATURE_COUNT
from nova_green.core.site.thermal import SLOT_S
from nova_green_agents.site.methods import Method
from nova_green_agents.site.network import Actor, practise
from nova_green_sim.site import engine
from nova_green_sim.site.engine import ACTION_COUNT, HOUR_SLOTS, Row
from nova_green_sim.site.episodes import Episode
from nova_green_sim.site.reward import Penalties, costs
from nova_green_sim.site.world import State, World

AHEAD_SLOTS = (1, HOUR_SLOTS, 3 * HOUR_SLOTS, 6 * HOUR_SLOTS, 12 * HOUR_SLOTS)
CRITIC_INPUTS = SITE_FEATURE_COUNT + 1 + 4 * len(AHEAD_SLOTS)


class Rollouts(NamedTuple):
    """Each is [slot, rollout, ...], and the first two have the slot after the last as well."""

    features: Row
    backlog: Floats  # in slots of the whole site
    actions: Row
    noise: Row
    costs: Floats


def _run(world: World, state: State, actor: Actor, mix: Row, noise: Row, first: Row) -> tuple[Row, Row]:
    features, actions = np.empty((len(noise) + 1, SITE_FEATURE_COUNT), dtype=np.float32), np.empty_like(noise)
    features[0] = first
    practise(world, state, actor, mix, noise, features, actions)
    return features, actions


def roll_out(
    episode: Episode, first_slot: int, actor: Actor, mix: Row, noise: Row, penalties: Penalties
) -> Rollouts:
    """`noise` is [rollout, slot, action]. Until `first_slot` the actor runs alone, to fill the queue."""
    world, warm, seen = episode.world, episode.start(), np.empty(SITE_FEATURE_COUNT, dtype=np.float32)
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
    inputs[..., :SITE_FEATURE_COUNT] = rollouts.features
    inputs[..., SITE_FEATURE_COUNT] = rollouts.backlog / HOUR_SLOTS - 3
    inputs[..., SITE_FEATURE_COUNT + 1 :] = ahead
    return inputs


def advantages(rollouts: Rollouts, values: Floats, method: Method) -> Floats:
    """With no critic, no discount and no decay, these are the paper's returns less its baseline."""
    rewards = -rollouts.costs
    if not method.published:
        # Work is paid for as it is done, so that putting it off does not look like a saving.
        rewards = rewards - np.diff(rollouts.backlog, axis=0)
    errors = rewards + method.discount * values[1:] - values[:-1]
    summed = lfilter([1], [1, -method.discount * method.trace_decay], errors[::-1], axis=0)[::-1]
    # The time-dependent baseline: all rollouts had the same weather and the same jobs.
    return summed - summed.mean(axis=1, keepdims=True)
