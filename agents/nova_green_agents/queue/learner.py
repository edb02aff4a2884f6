"""Gradient steps for the actor and the critic."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green_agents.ppo import clipped_objective
from nova_green_agents.queue.rollouts import Decisions
from nova_green_agents.scorer import Weights, forward

BATCH_ROWS = 4096
CRITIC_BATCH, CRITIC_STEPS, CRITIC_RATE = 512, 4, 3e-3
CLIP = 0.2  # see `ppo.clipped_objective`
ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Learner(NamedTuple):
    weights: Weights
    optimiser: Any

    def as_numpy(self) -> Weights:
        return Weights._make(np.array(part) for part in self.weights)


def initial_learner(weights: Weights) -> Learner:
    return Learner(weights, ADAM.init(weights))


def update_actor(
    actor: Learner,
    decisions: Decisions,
    advantage: Floats,
    rate: float,
    entropy: float,
    rng: np.random.Generator,
) -> Learner:
    """One pass over the decisions, in batches of one shape, so that JAX compiles once."""
    order = rng.permutation(len(decisions.rows))
    firsts, rows = (decisions.rows.cumsum() - decisions.rows)[order], decisions.rows[order]
    ends, done = rows.cumsum(), 0
    while done < len(order):
        used = ends[done] - rows[done]
        end = int(np.searchsorted(ends, used + BATCH_ROWS, side="right"))
        decision = np.repeat(np.arange(end - done), rows[done:end])
        row = np.arange(len(decision)) - (ends - rows - used)[done:end][decision]
        source = order[done:end][decision]
        taken = row == decisions.chosen[source]
        columns = (
            decisions.features[firsts[done:end][decision] + row],
            decision.astype(np.int32),
            (taken * advantage[source]).astype(np.float32),
            np.log(decisions.chance[source]),
            np.ones(len(row), np.float32),
        )
        actor = _actor_step(actor, *map(_padded, columns), rate, entropy)
        done = end
    return actor


def update_critic(
    critic: Learner,
    states: NDArray[np.float32],
    targets: NDArray[np.float32],
    paired: bool,
    rng: np.random.Generator,
) -> Learner:
    for rows in rng.integers(len(targets), size=(CRITIC_STEPS, CRITIC_BATCH)):
        critic = _critic_step(critic, states[rows], targets[rows], float(paired))
    return critic


def _padded(column: NDArray[Any]) -> NDArray[Any]:
    padded = np.zeros((BATCH_ROWS, *column.shape[1:]), column.dtype)
    padded[: len(column)] = column
    return padded


def _descend(learner: Learner, loss: Any, rate: Any) -> Learner:
    updates, optimiser = ADAM.update(jax.grad(loss)(learner.weights), learner.optimiser)
    return Learner(
        jax.tree.map(lambda weight, update: weight - rate * update, learner.weights, updates), optimiser
    )


@jax.jit
def _actor_step(
    actor: Learner,
    features: Any,
    decision: Any,
    advantage: Any,
    old_log_probability: Any,
    real: Any,
    rate: Any,
    entropy: Any,
) -> Learner:
    """Each argument has an element for each row. `advantage` is 0 except in the rows that were chosen."""
    decision = jnp.where(real, decision, BATCH_ROWS - 1)

    def loss(weights: Weights) -> Any:
        scores = forward(weights, features)
        scores -= jax.ops.segment_max(jax.lax.stop_gradient(scores), decision, BATCH_ROWS)[decision]
        log_probabilities = scores - jnp.log(
            jax.ops.segment_sum(jnp.exp(scores), decision, BATCH_ROWS)[decision]
        )
        ratio = jnp.exp(log_probabilities - old_log_probability)
        objective = clipped_objective(ratio, advantage, CLIP)
        return -(objective - entropy * real * jnp.exp(log_probabilities) * log_probabilities).mean()

    return _descend(actor, loss, rate)


@jax.jit
def _critic_step(critic: Learner, states: Any, targets: Any, paired: Any) -> Learner:
    def loss(weights: Weights) -> Any:
        errors = forward(weights, states) - targets
        # An error that all runs share cancels in a paired advantage.
        return optax.huber_loss(errors - paired * errors.mean(axis=1, keepdims=True)).mean()

    return _descend(critic, loss, CRITIC_RATE)
