"""Trains a placement policy: picks the first weights, improves them, and keeps the best checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.placement.features import FORECAST_FEATURE_VERSION, FORECAST_FEATURES
from nova_green.policy.file import LEARNED, Policy, PolicyInfo, policy_path, read_model
from nova_green_agents.placement.episodes import Episodes
from nova_green_agents.placement.imitation import agreement, imitate, ranked_pairs
from nova_green_agents.placement.learner import improve
from nova_green_agents.placement.methods import TrainingConfig
from nova_green_agents.placement.network import Network, export, initial_weights, network_in
from nova_green_agents.placement.rewards import cost, energy_ratio
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import RULE_NAMES, World
from nova_green_sim.cloud.run import Outcome, simulate
from nova_green_sim.workers import HERE, Workers

# Besides the rule, learning may start from the plain estimate of energy, with ties going to the fullest host.
ESTIMATE = np.array([{"energy_waste": -1.0, "ram_full": 0.02}.get(name, 0.0) for name in FORECAST_FEATURES])
IMITATED_EPISODES = 100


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


def train(
    episodes: Episodes,
    config: TrainingConfig,
    scenario: str,
    seed: int,
    rng: np.random.Generator,
    report: Callable[[str], None],
    workers: Workers = HERE,
) -> tuple[bytes, list[dict[str, Any]]]:
    """The policy file, and its validation table."""
    info = PolicyInfo("placement", FORECAST_FEATURE_VERSION, FORECAST_FEATURES, scenario, seed, {})
    names, worlds = zip(*episodes.validation, strict=True)
    training_rule, baselines = best_rule(episodes.training, None, workers)
    rule, by_rule = best_rule(worlds, episodes.control, workers)
    # Without overcommit, a policy for any cloud is its imitation alone, and `efficient` is best there.
    imitated_rule = "efficient" if episodes.overcommit_only else training_rule
    pairs = ranked_pairs(episodes.training[:IMITATED_EPISODES], imitated_rule, rng)
    imitated = imitate(pairs, config.imitation_steps, rng)
    report(f"Imitated {imitated_rule}: {agreement(imitated, pairs):.1%} of {len(pairs)} pairs ranked alike")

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
    for number, network in enumerate(improve(start, episodes, baselines, config, rng, workers), 1):
        if number % config.rounds_per_check == 0 or number == config.rounds:
            checkpoints.append(check(f"round {number} of {config.rounds}", network))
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
