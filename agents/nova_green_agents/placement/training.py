"""Trains a placement policy: pick a start, improve it on simulated energy, and keep the best checkpoint.

The second stage is reinforcement learning by parameter-exploring policy gradients. One placement changes a
day's energy far less than chance does, so the noise goes into the weights and lasts a whole episode, and two
opposite perturbations are compared on the same requests.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import optax

from nova_green.core.placement.features import OUTLOOK_FEATURE_VERSION, OUTLOOK_FEATURES
from nova_green.policy.file import LEARNED, Policy, PolicyInfo, policy_path, read_model
from nova_green_agents.placement.episodes import Episodes
from nova_green_agents.placement.imitation import agreement, imitate, ranked_pairs
from nova_green_agents.placement.network import Network, Weights, export, initial_weights, network_in
from nova_green_agents.placement.rollouts import cost, costs, energy_ratio
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import RULE_NAMES, World
from nova_green_sim.cloud.run import Outcome, simulate
from nova_green_sim.workers import HERE, Workers

# Besides the rule, learning may start from the plain estimate of energy, with ties going to the fullest host.
ESTIMATE = np.array([{"energy_waste": -1.0, "ram_full": 0.02}.get(name, 0.0) for name in OUTLOOK_FEATURES])
# Standard deviations, beside a score whose largest weight is 1.
DIRECT_NOISE = np.array(
    [0.15 if name in ("energy_waste", "stay", "load_after") else 0.04 for name in OUTLOOK_FEATURES]
)
NOISE = Weights(direct=DIRECT_NOISE, hidden=0.05, bias=0.05, output=0.03)
LEARNING_RATE = 0.15  # in those deviations
IMITATED_EPISODES = 100


@dataclass(frozen=True)
class TrainingConfig:
    episodes: int = 800
    imitation_steps: int = 1500
    rounds: int = 45
    trials_per_round: int = 64
    rounds_per_check: int = 15


# A scenario's episodes are larger than the random ones, and more alike.
ONE_SCENARIO = TrainingConfig(episodes=100, rounds=40, trials_per_round=24, rounds_per_check=10)
QUICK = TrainingConfig(episodes=16, imitation_steps=500, rounds=4, trials_per_round=4, rounds_per_check=2)


class Checkpoint(NamedTuple):
    cost: float
    name: str
    network: Network
    outcomes: list[Outcome]


def best_rule(
    worlds: Sequence[World], control: Control | None = None, workers: Workers = HERE
) -> tuple[str, list[Outcome]]:
    runs = workers.map(simulate, [(world, rule, control) for world in worlds for rule in RULE_NAMES])
    outcomes = {rule: runs[number :: len(RULE_NAMES)] for number, rule in enumerate(RULE_NAMES)}
    rule = min(
        reversed(RULE_NAMES),  # ties go to `efficient`
        key=lambda rule: sum(map(cost, worlds, outcomes[rule], outcomes["efficient"])),
    )
    return rule, outcomes[rule]


def improve(
    network: Network,
    episodes: Episodes,
    baselines: Sequence[Outcome],
    effort: TrainingConfig,
    rng: np.random.Generator,
    workers: Workers = HERE,
) -> Iterator[Network]:
    """The network after each round."""
    worlds = episodes.training
    open_gates = [
        n for n, w in enumerate(worlds) if network.least_gate or (w.fleet.vcpus > w.fleet.cpus).any()
    ]
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, max(effort.rounds, 1), alpha=0.1))
    state = optimiser.init(network.weights)

    def moved(direction: Weights, sign: int) -> Network:
        parts = zip(network.weights, direction, NOISE, strict=True)
        return network._replace(
            weights=Weights._make(w + sign * d * noise for w, d, noise in parts).as_numpy()
        )

    for _ in range(effort.rounds):
        chosen = rng.choice(open_gates, effort.trials_per_round)
        directions = [Weights._make(rng.normal(size=w.shape) for w in network.weights) for _ in chosen]
        trials = [
            (worlds[n], episodes.cohorts, (moved(direction, 1), moved(direction, -1)), baselines[n])
            for n, direction in zip(chosen, directions, strict=True)
        ]
        up, down = np.array(workers.map(costs, trials)).T
        # Bounded, or one ruinous trial would outvote the round.
        slopes = np.tanh((up - down) / (2 * np.median(np.abs(up - down)) + 1e-4))
        gradient = Weights._make(np.tensordot(slopes, part, 1) for part in zip(*directions, strict=True))
        update, state = optimiser.update(gradient.as_numpy(), state)
        network = moved(update, 1)
        yield network


def train(
    episodes: Episodes,
    effort: TrainingConfig,
    scenario: str,
    seed: int,
    rng: np.random.Generator,
    report: Callable[[str], None],
    workers: Workers = HERE,
) -> tuple[bytes, list[dict[str, Any]]]:
    """The policy file, and its validation table."""
    info = PolicyInfo("placement", OUTLOOK_FEATURE_VERSION, OUTLOOK_FEATURES, scenario, seed, {})
    names, worlds = zip(*episodes.validation, strict=True)
    practice_rule, baselines = best_rule(episodes.training, None, workers)
    rule, by_rule = best_rule(worlds, episodes.control, workers)
    # Without overcommit, a policy for any cloud is its imitation alone, and `efficient` is best there.
    teacher = "efficient" if episodes.overcommit_only else practice_rule
    pairs = ranked_pairs(episodes.training[:IMITATED_EPISODES], teacher, rng)
    imitated = imitate(pairs, effort.imitation_steps, rng)
    report(f"Imitated {teacher}: {agreement(imitated, pairs):.1%} of {len(pairs)} pairs ranked alike")

    def check(name: str, network: Network) -> Checkpoint:
        policy = Policy(export(network, episodes.cohorts, info), name)
        outcomes = workers.map(simulate, [(world, policy, episodes.control) for world in worlds])
        mean_cost = float(np.mean(list(map(cost, worlds, outcomes, by_rule))))
        ratio = np.mean(list(map(energy_ratio, outcomes, by_rule)))
        report(f"{name.capitalize()}: {ratio:.4f} of the energy of {rule}, cost {mean_cost:+.4f}")
        return Checkpoint(mean_cost, name, network, outcomes)

    starts = {"the imitation": initial_weights(imitated, rng), "the estimate": initial_weights(ESTIMATE, rng)}
    if not episodes.overcommit_only:
        starts["the shipped network"] = network_in(read_model(policy_path(LEARNED, "placement"))).weights
    least_gate = float(not episodes.overcommit_only)
    checkpoints = [check(name, Network(imitated, least_gate, weights)) for name, weights in starts.items()]
    start = min(checkpoints, key=lambda checkpoint: checkpoint.cost).network
    for number, network in enumerate(improve(start, episodes, baselines, effort, rng, workers), 1):
        if number % effort.rounds_per_check == 0 or number == effort.rounds:
            checkpoints.append(check(f"round {number} of {effort.rounds}", network))
    best = min(checkpoints, key=lambda checkpoint: checkpoint.cost)
    report(f"Keeping {best.name}")

    groups: dict[str, list[tuple[Outcome, Outcome]]] = {}
    for name, ours, theirs in zip(names, best.outcomes, by_rule, strict=True):
        groups.setdefault(name, []).append((ours, theirs))
    table = [_row(name, rule, results) for name, results in groups.items()]
    validation = {"kept": best.name, "table": table} | ({"seen": episodes.seen} if episodes.seen else {})
    return export(best.network, episodes.cohorts, replace(info, validation=validation)), table


def _row(name: str, rule: str, results: list[tuple[Outcome, Outcome]]) -> dict[str, Any]:
    ratios = [energy_ratio(*pair) for pair in results]
    return {
        "validation": name,
        "runs": len(results),
        "rule": rule,
        "energy_ratio": round(float(np.mean(ratios)), 4),
        "worst_ratio": round(max(ratios), 4),
        "requests": sum(len(ours.host_of) for ours, _ in results),
        "refused": sum(ours.refused for ours, _ in results),
        "rule_refused": sum(theirs.refused for _, theirs in results),
        "overloaded_pct": round(float(np.mean([ours.overloaded_pct for ours, _ in results])), 4),
        "rule_overloaded_pct": round(float(np.mean([theirs.overloaded_pct for _, theirs in results])), 4),
    }
