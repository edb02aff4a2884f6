"""The first stage of training: learn to rank candidates as a rule does."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from nova_green.core.features import placement_features
from nova_green.core.placement import RULES
from nova_green.errors import InputError
from nova_green_agents.network import Weights, initial_weights, scores
from nova_green_sim import engine
from nova_green_sim.engine import World
from nova_green_sim.run import advance

Pairs = NDArray[np.float32]  # [pair, better or worse, feature]

MOMENTS_PER_EPISODE = 40
BATCH = 512
SHARPNESS = 100.0  # one vCPU in a hundred should decide a comparison while weights stay near 1
WEIGHT_DECAY = 1e-3


def ranked_pairs(worlds: Sequence[World], rule: str, rng: np.random.Generator) -> Pairs:
    """Pairs of candidates that the rule tells apart, from random moments of its own runs."""
    pairs = []
    for world in worlds:
        state = engine.initial_state(world)
        for moment_s in np.sort(rng.uniform(0, world.trace.span_s, MOMENTS_PER_EPISODE)):
            advance(world, state, moment_s, rule)
            count = engine.next_request(world, state, np.inf)
            if not count:
                break
            hosts, request = engine.choice(world, state, count)
            features, score = placement_features(hosts, request), RULES[rule](hosts, request)
            order = np.argsort(-score)
            # The winner matters most, but Nova takes its alternates from further down.
            for better, worse in (
                (0, min(1, count - 1)),
                (0, rng.integers(count)),
                rng.integers(count, size=2),
            ):
                if score[order[better]] > score[order[worse]] + 1e-9:
                    pairs.append(features[[order[better], order[worse]]])
    if not pairs:
        raise InputError("nothing to learn: no request has a choice between hosts that differ")
    return np.array(pairs)


def ranking_loss(weights: Weights, pairs: Any) -> Any:
    score = scores(weights, pairs)
    # The logarithm caps the pull of pairs that the features cannot tell apart.
    return jnp.log1p(jax.nn.softplus(SHARPNESS * (score[:, 1] - score[:, 0]))).mean()


def agreement(weights: Weights, pairs: Pairs) -> float:
    score = scores(weights, pairs)
    return float((score[:, 0] > score[:, 1]).mean())


def imitate(pairs: Pairs, steps: int, rng: np.random.Generator) -> Weights:
    optimiser = optax.adam(optax.cosine_decay_schedule(0.01, steps))

    def loss(weights: Weights, batch: Any) -> Any:
        # What the linear part can say, it should: that part stays sensible on clouds unlike any seen.
        return ranking_loss(weights, batch) + WEIGHT_DECAY * 100 * jnp.abs(weights.output).sum()

    @jax.jit
    def step(weights: Weights, state: Any, batch: Any) -> tuple[Weights, Any]:
        updates, state = optimiser.update(jax.grad(loss)(weights, batch), state)
        return optax.apply_updates(weights, updates), state

    weights = initial_weights(rng)
    state = optimiser.init(weights)
    for _ in range(steps):
        weights, state = step(weights, state, pairs[rng.integers(len(pairs), size=BATCH)])
    return weights.as_numpy()
