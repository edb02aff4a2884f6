"""Reinforcement learning by parameter-exploring policy gradients.

One placement changes a day's energy far less than random variation does. So the noise is added to the
weights and lasts for a whole episode, and two opposite perturbations are compared on the same requests.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import optax

from nova_green.core.placement.features import COST_FEATURES
from nova_green_agents.placement.episodes import Episodes
from nova_green_agents.placement.methods import TrainingConfig
from nova_green_agents.placement.network import Network
from nova_green_agents.placement.rollouts import costs
from nova_green_agents.scorer import Weights
from nova_green_sim.cloud.run import Outcome
from nova_green_sim.workers import HERE, Workers

# Standard deviations of the noise, for a score whose largest weight is 1.
# Rollouts with the controller in them are slow, so none is spent on a feature that all candidates share.
SHARED = ("overcommit", "expected_use", "lifetime", *COST_FEATURES[-3:])
DIRECT_NOISE = np.array([0.0 if name in SHARED else 0.03 for name in COST_FEATURES])
NOISE = Weights(direct=DIRECT_NOISE, hidden=0.05, bias=0.05, output=0.01)
LEARNING_RATE = 0.15  # in units of those standard deviations


def improve(
    network: Network,
    episodes: Episodes,
    baselines: Sequence[Outcome],
    config: TrainingConfig,
    rng: np.random.Generator,
    workers: Workers = HERE,
) -> Iterator[Network]:
    """Yields the network after each round."""
    worlds, noises = episodes.training, NOISE._replace(direct=DIRECT_NOISE[: len(network.imitated)])
    open_gates = [
        n for n, w in enumerate(worlds) if network.least_gate or (w.fleet.vcpus > w.fleet.cpus).any()
    ]
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, max(config.rounds, 1), alpha=0.1))
    state = optimiser.init(network.weights)

    def perturbed(direction: Weights, sign: int) -> Network:
        parts = zip(network.weights, direction, noises, strict=True)
        return network._replace(
            weights=Weights._make(w + sign * d * noise for w, d, noise in parts).as_numpy()
        )

    for _ in range(config.rounds):
        chosen = rng.choice(open_gates, config.trials_per_round)
        directions = [Weights._make(rng.normal(size=w.shape) for w in network.weights) for _ in chosen]
        rollouts = [
            (
                worlds[n],
                episodes.cohorts,
                (perturbed(direction, 1), perturbed(direction, -1)),
                baselines[n],
                episodes.control_of(n),
            )
            for n, direction in zip(chosen, directions, strict=True)
        ]
        up, down = np.array(workers.map(costs, rollouts)).T
        # The bound keeps one very bad rollout from deciding the whole update.
        differences = np.tanh((up - down) / (2 * np.median(np.abs(up - down)) + 1e-4))
        gradient = Weights._make(np.tensordot(differences, part, 1) for part in zip(*directions, strict=True))
        update, state = optimiser.update(gradient.as_numpy(), state)
        network = perturbed(update, 1)
        yield network
