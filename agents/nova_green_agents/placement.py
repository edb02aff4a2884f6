"""Trains a placement policy: imitate the best rule, improve on simulated energy, keep the best.

The second stage is reinforcement learning by parameter-exploring policy gradients. One placement changes a
day's energy far less than chance does, so the noise goes into the weights and lasts a whole episode, and two
opposite perturbations are compared on the same requests.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import optax

from nova_green.core.features import PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES
from nova_green.policy.file import Policy, PolicyInfo
from nova_green_agents.episodes import Episodes
from nova_green_agents.imitation import agreement, imitate, ranked_pairs
from nova_green_agents.network import Network, Weights, export, initial_weights, practise
from nova_green_sim import engine
from nova_green_sim.engine import NOWHERE, RULE_NAMES, World
from nova_green_sim.run import Outcome, simulate

# Standard deviations. A term that would overrule the rule's order of hosts has no effect until it is large.
DIRECT_NOISE = np.array([{"filled_waste": 8.0, "empty": 1.0}.get(name, 0.2) for name in PLACEMENT_FEATURES])
NOISE = Weights(direct=DIRECT_NOISE, hidden=0.1, bias=0.1, output=0.1)
LEARNING_RATE = 0.15  # in those deviations
# A default must do no harm, so doing worse than the rule counts more than doing better.
LOSS_WEIGHT = 2.0
REFUSAL_WEIGHT = 5.0  # a refused request saves energy, and must never pay


@dataclass(frozen=True)
class Effort:
    episodes: int = 800
    imitation_steps: int = 3000
    rounds: int = 100
    trials_per_round: int = 32
    rounds_per_check: int = 25


# A scenario's episodes are several times longer than the random ones, and more alike.
ONE_SCENARIO = Effort(episodes=200, rounds=40, rounds_per_check=10)
QUICK = Effort(episodes=16, imitation_steps=1000, rounds=4, trials_per_round=4, rounds_per_check=2)


class Checkpoint(NamedTuple):
    cost: float
    round: int
    network: Network
    outcomes: list[Outcome]


def cost(world: World, outcome: Outcome, baseline: Outcome) -> float:
    """Roughly the share of energy used beyond the baseline's, with refused work charged on top."""
    trace = world.trace
    work = trace.vcpus * (np.minimum(trace.end_s, trace.span_s) - trace.arrival_s + 1)
    unserved = (work[outcome.host_of == NOWHERE].sum() - work[baseline.host_of == NOWHERE].sum()) / work.sum()
    refused = (outcome.refused - baseline.refused) / len(work)
    excess = float(_ratio(outcome, baseline) - 1 + REFUSAL_WEIGHT * max(unserved, refused, 0))
    return excess * LOSS_WEIGHT if excess > 0 else excess


def best_rule(worlds: Sequence[World]) -> tuple[str, list[Outcome]]:
    outcomes = {rule: [simulate(world, rule) for world in worlds] for rule in RULE_NAMES}
    rule = min(
        reversed(RULE_NAMES),  # ties go to `efficient`
        key=lambda rule: sum(map(cost, worlds, outcomes[rule], outcomes["efficient"])),
    )
    return rule, outcomes[rule]


def improve(
    network: Network,
    worlds: Sequence[World],
    baselines: Sequence[Outcome],
    effort: Effort,
    rng: np.random.Generator,
) -> Iterator[Network]:
    """The network after each round."""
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
        directions, slopes = [], []
        for episode in rng.choice(open_gates, effort.trials_per_round):
            world, direction = (
                worlds[episode],
                Weights._make(rng.normal(size=w.shape) for w in network.weights),
            )
            up, down = (cost(world, _trial(world, moved(direction, s)), baselines[episode]) for s in (1, -1))
            directions.append(direction)
            slopes.append(np.tanh((up - down) / 0.03))  # or one ruinous trial would outvote the round
        gradient = Weights._make(np.tensordot(slopes, part, 1) for part in zip(*directions, strict=True))
        update, state = optimiser.update(gradient.as_numpy(), state)
        network = moved(update, 1)
        yield network


def train(
    episodes: Episodes,
    effort: Effort,
    scenario: str,
    seed: int,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> tuple[bytes, list[dict[str, Any]]]:
    """The policy file, and its validation table."""
    info = PolicyInfo("placement", PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES, scenario, seed, {})
    rule, baselines = best_rule(episodes.training)
    pairs = ranked_pairs(episodes.training + episodes.large, rule, rng)
    imitated = imitate(pairs, effort.imitation_steps, rng)
    report(f"Imitated {rule}: {agreement(imitated, pairs):.1%} of {len(pairs)} pairs ranked alike")

    names, worlds = zip(*episodes.validation, strict=True)
    by_rule = [simulate(world, rule) for world in worlds]

    def check(number: int, network: Network) -> Checkpoint:
        policy = Policy(export(network, info), f"round {number}")
        outcomes = [simulate(world, policy) for world in worlds]
        mean_cost = float(np.mean(list(map(cost, worlds, outcomes, by_rule))))
        ratio = np.mean(list(map(_ratio, outcomes, by_rule)))
        report(f"Round {number} of {effort.rounds}: {ratio:.4f} of the rule's energy, cost {mean_cost:+.4f}")
        return Checkpoint(mean_cost, number, network, outcomes)

    start = Network(imitated, 0.0 if episodes.overcommit_only else 1.0, initial_weights(rng))
    checkpoints = [check(0, start)]
    for number, network in enumerate(improve(start, episodes.training, baselines, effort, rng), 1):
        if number % effort.rounds_per_check == 0 or number == effort.rounds:
            checkpoints.append(check(number, network))
    best = min(checkpoints, key=lambda checkpoint: checkpoint.cost)
    report(f"Keeping round {best.round}")

    groups: dict[str, list[tuple[Outcome, Outcome]]] = {}
    for name, ours, theirs in zip(names, best.outcomes, by_rule, strict=True):
        groups.setdefault(name, []).append((ours, theirs))
    table = [_row(name, rule, results) for name, results in groups.items()]
    return export(best.network, replace(info, validation={"round": best.round, "table": table})), table


def _trial(world: World, network: Network) -> Outcome:
    state, end_s = engine.initial_state(world), world.trace.span_s
    practise(world, state, end_s, network)
    return Outcome(engine.energy_kwh(world, state, end_s), state.host_of, run_s=0.0)


def _ratio(outcome: Outcome, baseline: Outcome) -> float:
    return outcome.energy_kwh / baseline.energy_kwh if baseline.energy_kwh else 1.0


def _row(name: str, rule: str, results: list[tuple[Outcome, Outcome]]) -> dict[str, Any]:
    ratios = [_ratio(*pair) for pair in results]
    return {
        "validation": name,
        "runs": len(results),
        "rule": rule,
        "energy_ratio": round(float(np.mean(ratios)), 4),
        "worst_ratio": round(max(ratios), 4),
        "requests": sum(len(ours.host_of) for ours, _ in results),
        "refused": sum(ours.refused for ours, _ in results),
        "rule_refused": sum(theirs.refused for _, theirs in results),
    }
