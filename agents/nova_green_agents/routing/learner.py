"""The critics, and one round of updates to them and to the actors (algorithms 1 and 2 of the paper).

A task's reward already holds what followed from it, so a critic estimates that and looks no further.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nova_green.core.jobs.routing import ROUTING_FEATURE_COUNT
from nova_green.core.placement.features import FEATURE_COUNT
from nova_green_agents.ppo import clipped_objective
from nova_green_agents.routing.network import Actors, initial_actors
from nova_green_agents.routing.rewards import Rewards
from nova_green_agents.routing.rollouts import Choices, Record
from nova_green_agents.scorer import Weights, hidden_score

CRITIC_UNITS = 16
STEPS = 4  # on each batch
CLIP = 0.3  # see `ppo.clipped_objective`
OWN_STEP = 0.3  # a site's own weights see few tasks, and so move slowly
NEVER = -1e9  # the score of padding
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Critic(NamedTuple):
    """A layer for each candidate, their mean and their greatest, and a layer on those."""

    rows: Any
    row_bias: Any
    pooled: Any
    output: Any
    bias: Any


class Learner(NamedTuple):
    actors: Actors
    critics: tuple[Critic, ...]  # the global and the local one, or the common one
    optimiser: Any


class Batch(NamedTuple):
    record: Record
    actor: Any  # the local one of each decision
    rewards: Rewards


def initial_learner(sites: int, hosts: int, common_critic: bool, rng: np.random.Generator) -> Learner:
    def critic(inputs: int) -> Critic:
        rows, pooled = (rng.normal(0, n**-0.5, (n, CRITIC_UNITS)) for n in (inputs, 2 * CRITIC_UNITS))
        parts = rows, np.zeros(CRITIC_UNITS), pooled, np.zeros(CRITIC_UNITS), np.zeros(())
        return Critic._make(part.astype(np.float32) for part in parts)

    actors = initial_actors(sites, rng)
    extra_inputs = (hosts,) if common_critic else (0, FEATURE_COUNT)
    critics = tuple(critic(ROUTING_FEATURE_COUNT + extra) for extra in extra_inputs)
    return Learner(actors, critics, jax.jit(OPTIMISER.init)((actors, critics)))


def _real(choices: Choices) -> Any:
    return jnp.arange(choices.rows.shape[1]) < choices.count[:, None]


def _taken(values: Any, choices: Choices) -> Any:
    return values[jnp.arange(len(values)), choices.chosen]


def _log_probabilities(actor: Weights, direct: Any, choices: Choices) -> Any:
    # Each decision may have direct weights of its own, which `scorer.forward` does not allow.
    scores = (choices.rows * direct).sum(-1) + hidden_score(actor, choices.rows)
    return jax.nn.log_softmax(jnp.where(_real(choices), scores, NEVER))


def _policies(actors: Actors, batch: Batch) -> tuple[Any, Any]:
    local_direct = (actors.placement.direct + actors.own[batch.actor])[:, None]
    return (
        _log_probabilities(actors.routing, actors.routing.direct, batch.record.sites),
        _log_probabilities(actors.placement, local_direct, batch.record.hosts),
    )


def _value(critic: Critic, inputs: Any, choices: Choices) -> Any:
    units = jax.nn.relu(inputs @ critic.rows + critic.row_bias) * _real(choices)[..., None]
    pooled = jnp.concatenate([units.sum(1) / choices.count[:, None], units.max(1)], -1)
    return jnp.tanh(pooled @ critic.pooled) @ critic.output + critic.bias


def _errors(critics: tuple[Critic, ...], batch: Batch) -> tuple[Any, Any]:
    """Reward less its estimate, for the global and for the local actor."""
    sites, hosts, loads, _ = batch.record
    if len(critics) == 1:
        error = batch.rewards.routing - _value(critics[0], jnp.concatenate([sites.rows, loads], -1), sites)
        return error, error
    # A local critic's neighbourhood is its own hosts, and the global actor's view of its site.
    site = jnp.repeat(_taken(sites.rows, sites)[:, None], hosts.rows.shape[1], 1)
    return (
        batch.rewards.routing - _value(critics[0], sites.rows, sites),
        batch.rewards.placement - _value(critics[1], jnp.concatenate([hosts.rows, site], -1), hosts),
    )


def _loss(weights: Any, batch: Batch, before: Any, entropy: float) -> Any:
    """`before` has each level's advantages, and the log probabilities that its choices had in the rollout."""
    actors, critics = weights
    loss, errors = 0.0, _errors(critics, batch)
    levels = zip(_policies(actors, batch), batch.record[:2], errors, before, strict=True)
    for log_probabilities, choices, error, (advantage, old) in levels:
        ratio = jnp.exp(_taken(log_probabilities, choices) - old)
        objective = clipped_objective(ratio, advantage, CLIP)
        policy_entropy = -(jnp.exp(log_probabilities) * log_probabilities).sum(-1)
        loss += (error**2 - objective - entropy * policy_entropy).mean()
    return loss


@partial(jax.jit, compiler_options={"xla_cpu_multi_thread_eigen": False})
def update(learner: Learner, batch: Batch, learning_rate: float, entropy: float) -> Learner:
    levels = zip(
        _policies(learner.actors, batch), batch.record[:2], _errors(learner.critics, batch), strict=True
    )
    before = [
        ((error - error.mean()) / (error.std() + 1e-6), _taken(log_probabilities, choices))
        for log_probabilities, choices, error in levels
    ]

    def step(_: int, learner: Learner) -> Learner:
        weights = learner.actors, learner.critics
        updates, optimiser = OPTIMISER.update(
            jax.grad(_loss)(weights, batch, before, entropy), learner.optimiser
        )
        updates = updates[0]._replace(own=updates[0].own * OWN_STEP), updates[1]
        actors, critics = jax.tree.map(
            lambda weight, change: weight - learning_rate * change, weights, updates
        )
        return Learner(actors, critics, optimiser)

    return jax.lax.fori_loop(0, STEPS, step, learner)
