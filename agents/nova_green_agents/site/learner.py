"""Algorithm 1 of GreenDRL: one round of PPO, for Gaussian actions whose variance follows a schedule."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nova_green.core.site.features import PAPER_FEATURES
from nova_green.core.site.forecast import FORECAST_FEATURE_COUNT, FORECAST_FEATURES
from nova_green_agents.ppo import clipped_objective
from nova_green_agents.site.methods import Method
from nova_green_agents.site.network import LAYERS, UNITS, Actor
from nova_green_agents.site.rollouts import (
    AHEAD_SLOTS,
    CRITIC_INPUTS,
    advantages,
    backlog_prices,
    critic_inputs,
    roll_out,
)
from nova_green_sim.site.engine import ACTION_COUNT, HOUR_SLOTS, Row
from nova_green_sim.site.episodes import Episode
from nova_green_sim.site.reward import Penalties
from nova_green_sim.site.world import DAY_SLOTS

CRITIC_UNITS = 64
COOLING, CAPACITY, RELEASE, COOLING_CAP = range(ACTION_COUNT)
# The actor's steps are smaller than the critic's, and those of its output smaller still.
OUTPUT_STEP = 0.2

Draw = Callable[[int, np.random.Generator], Episode]  # an episode of so many days


class Learner(NamedTuple):
    actor: Actor
    critic: tuple[Any, ...]
    optimiser: Any


class Batch(NamedTuple):
    """Each is [slot, rollout, ...]."""

    inputs: Any  # the features come first
    actions: Any
    noise: Any
    advantages: Any
    returns: Any


def mix_of(method: Method) -> Row:
    """The matrix that turns the actions that are explored into a proposal."""
    mix = np.eye(ACTION_COUNT, dtype=np.float32)
    if method.published:
        mix[COOLING_CAP, COOLING_CAP], mix[COOLING, COOLING_CAP] = 0, 1
    else:
        # Capacity is learned as hosts to spare: more work is of no use without more hosts.
        mix[RELEASE, CAPACITY] = 1
    return mix


def _optimiser(method: Method) -> Any:
    return optax.scale_by_rms() if method.published else optax.scale_by_adam()


def _learnable(method: Method) -> Actor:
    """The relative size of each weight's steps."""
    seen = np.arange(FORECAST_FEATURE_COUNT)[:, None] < len(
        PAPER_FEATURES if method.published else FORECAST_FEATURES
    )
    direct_step = 0.0 if method.published else OUTPUT_STEP
    return Actor(seen, 1.0, 1.0, OUTPUT_STEP, direct_step, OUTPUT_STEP)


def initial_learner(method: Method, rng: np.random.Generator) -> Learner:
    def normal(*shape: int) -> Any:
        return rng.normal(0, shape[-2] ** -0.5, shape).astype(np.float32)

    direct = np.zeros((FORECAST_FEATURE_COUNT, ACTION_COUNT))
    direct[FORECAST_FEATURES.index("planned_load"), RELEASE] = 0 if method.published else 0.9
    actor = Actor(
        normal(FORECAST_FEATURE_COUNT, UNITS) * _learnable(method).first,
        normal(LAYERS - 1, UNITS, UNITS),
        np.zeros((LAYERS, UNITS)),
        np.zeros((UNITS, ACTION_COUNT)),
        direct,
        np.array((0.5, 0.5, 0.5, 0.0) if method.published else (0.1, 0.01, 0.08, 1.0)),
    ).as_numpy()
    zeros = np.zeros(CRITIC_UNITS, dtype=np.float32)
    critic = normal(CRITIC_INPUTS, CRITIC_UNITS), zeros, normal(CRITIC_UNITS, CRITIC_UNITS), zeros, zeros
    return Learner(actor, critic, _optimiser(method).init((actor, critic)))


def _value(critic: tuple[Any, ...], inputs: Any, tanh: Any) -> Any:
    first, first_bias, second, second_bias, last = critic
    return 10 * tanh(tanh(inputs @ first + first_bias) @ second + second_bias) @ last


def mean_action(actor: Actor, features: Any) -> Any:
    units = features
    for layer, weights in enumerate((actor.first, *actor.inner)):
        units = jax.nn.elu(units @ weights + actor.biases[layer])
    return units @ actor.last + features @ actor.direct + actor.offset


def _loss(weights: tuple[Actor, Any], batch: Batch, sigmas: Any, method: Method) -> Any:
    actor, critic = weights
    inputs = batch.inputs.reshape(-1, CRITIC_INPUTS)
    deviations = batch.actions - mean_action(actor, inputs[:, :FORECAST_FEATURE_COUNT]).reshape(
        batch.actions.shape
    )
    used = mix_of(method).any(axis=1)
    log_ratio = ((batch.noise**2 - deviations**2) * used / (2 * sigmas**2)).sum(axis=-1)
    ratio = jnp.exp(jnp.minimum(log_ratio, 5))
    loss = -clipped_objective(ratio, batch.advantages, method.clip).mean()
    if method.published:
        return loss
    # The baseline removes whatever the rollouts share, so the critic need only tell them apart.
    errors = _value(critic, inputs, jnp.tanh).reshape(batch.returns.shape) - batch.returns
    return loss + optax.huber_loss(errors - errors.mean(axis=1, keepdims=True)).mean()


@partial(jax.jit, static_argnames="method")
def _update(learner: Learner, batches: Batch, sigmas: Any, rate: Any, method: Method) -> Learner:
    def step(learner: Learner, batch: Batch) -> tuple[Learner, None]:
        gradients = jax.grad(_loss)((learner.actor, learner.critic), batch, sigmas, method)
        (actor, critic), optimiser = _optimiser(method).update(gradients, learner.optimiser)
        actor = jax.tree.map(lambda w, d, size: w - rate * size * d, learner.actor, actor, _learnable(method))
        return Learner(
            actor, jax.tree.map(lambda w, d: w - rate * d, learner.critic, critic), optimiser
        ), None

    return jax.lax.scan(step, learner, batches)[0]


def _between(ends: tuple[float, float], progress: float) -> float:
    return ends[0] * (ends[1] / ends[0]) ** progress


def run_round(
    learner: Learner,
    draw: Draw,
    penalties: Penalties,
    method: Method,
    progress: float,
    rng: np.random.Generator,
) -> Learner:
    """One round. `progress` runs from 0 to 1."""
    sigmas = np.array(method.sigmas, dtype=np.float32) * np.float32(method.last_sigma**progress)
    parts = []
    for _ in range(method.traces):
        hours = np.clip(rng.exponential(_between(method.mean_h, progress)), *method.bounds_h)
        first, slots = int(rng.integers(DAY_SLOTS // 2, 3 * DAY_SLOTS // 2)), int(hours * HOUR_SLOTS)
        episode = draw(math.ceil((first + slots + AHEAD_SLOTS[-1]) / DAY_SLOTS), rng)
        noise = sigmas * rng.standard_normal((method.rollouts, slots, ACTION_COUNT), dtype=np.float32)
        rollouts = roll_out(episode, first, learner.actor, mix_of(method), noise, penalties)
        inputs = critic_inputs(episode.world, first, rollouts)
        values = _value(learner.critic, inputs.reshape(-1, CRITIC_INPUTS), np.tanh).reshape(slots + 1, -1)
        prices = backlog_prices(episode.world)[first : first + slots, None]
        raw_advantages = advantages(rollouts, values, method, prices).astype(np.float32)
        # Scaled for each trace, or a rare queue of urgent jobs would outweigh everything else in the round.
        scaled = np.clip(raw_advantages / (np.abs(raw_advantages).mean() + 1e-9), -20, 20)
        parts.append(
            Batch(inputs[:-1], rollouts.actions, rollouts.noise, scaled, values[:-1] + raw_advantages)
        )
    batch = Batch._make(map(np.concatenate, zip(*parts, strict=True)))
    # Batches of one shape, so that JAX compiles once.
    rows = np.resize(
        rng.permutation(len(batch.inputs)), (method.steps, method.step_samples // method.rollouts)
    )
    rate = np.float32(np.interp(progress, (0, 1), method.learning_rates))
    return jax.device_get(_update(learner, Batch._make(part[rows] for part in batch), sigmas, rate, method))
