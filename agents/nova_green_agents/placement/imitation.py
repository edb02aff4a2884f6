"""The first stage of training: learn to rank candidates as a rule does."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from nova_green.core.placement.features import FORECAST_FEATURE_COUNT
from nova_green.core.placement.lifetimes import NOTHING_KNOWN
from nova_green.core.placement.rules import RULES
from nova_green.errors import InputError
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.engine import NOWHERE, World
from nova_green_sim.cloud.run import advance

Pairs = NDArray[np.float32]  # [pair, feature]: the better candidate's features less the worse one's

MOMENTS_PER_EPISODE = 20
BATCH = 512
SHARPNESS = 100.0  # one vCPU in a hundred should decide a comparison while weights stay near 1
FEATURE_WORTH = 0.003  # a feature stays if it puts this share of the pairs right


def ranked_pairs(worlds: Sequence[World], rule: str, rng: np.random.Generator) -> Pairs:
    """Pairs of candidates that the rule tells apart, from random moments of its own runs."""
    pairs = []
    for world in worlds:
        state, known = engine.initial_state(world), engine.lifetime_table(NOTHING_KNOWN, world.trace)
        for moment_s in np.sort(rng.uniform(0, world.trace.span_s, MOMENTS_PER_EPISODE)):
            advance(world, state, moment_s, rule)
            features = placing.next_features(world, state, known, np.inf, NOWHERE)
            if not (count := len(features)):
                break
            score = RULES[rule](*engine.choice(world, state, count))
            order = np.argsort(-score)
            # The winner matters most, but Nova takes its alternates from further down.
            for better, worse in (
                (0, min(1, count - 1)),
                (0, rng.integers(count)),
                rng.integers(count, size=2),
            ):
                if score[order[better]] > score[order[worse]] + 1e-9:
                    pairs.append(features[order[better]] - features[order[worse]])
    if not pairs:
        raise InputError("nothing to learn: no request has a choice between hosts that differ")
    return np.array(pairs)


def agreement(weights: NDArray[np.float32], pairs: Pairs) -> float:
    return float((pairs @ weights > 0).mean())


def imitate(pairs: Pairs, steps: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """The weights of a linear score, on as few features as will do. The largest is 1.

    Even a tiny weight on a needless feature breaks ties its own way, which can move a day's energy by 1%.
    """
    optimiser = optax.adam(optax.cosine_decay_schedule(0.03, steps))

    def loss(weights: Any, batch: Any) -> Any:
        # The logarithm caps the pull of pairs that the features cannot tell apart.
        return jnp.log1p(jax.nn.softplus(-SHARPNESS * batch @ weights)).mean()

    @jax.jit
    def fit(used: Any, samples: Any, batches: Any) -> Any:
        def step(carry: Any, batch: Any) -> tuple[Any, None]:
            weights, state = carry
            updates, state = optimiser.update(jax.grad(loss)(weights, samples[batch] * used), state)
            return (weights + updates, state), None

        weights = jnp.zeros(FORECAST_FEATURE_COUNT)
        return jax.lax.scan(step, (weights, optimiser.init(weights)), batches)[0][0]

    batches = rng.integers(len(pairs), size=(steps, BATCH), dtype=np.int32)
    used = np.ones(FORECAST_FEATURE_COUNT, dtype=bool)
    weights = np.array(fit(used, pairs, batches))
    for feature in np.argsort(np.abs(weights)):
        fewer = used & (np.arange(FORECAST_FEATURE_COUNT) != feature)
        simpler = np.array(fit(fewer, pairs, batches))
        if agreement(simpler, pairs) > agreement(weights, pairs) - FEATURE_WORTH:
            used, weights = fewer, simpler
    return weights / np.abs(weights).max()
