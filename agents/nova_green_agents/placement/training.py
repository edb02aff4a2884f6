"""Trains a placement policy: starts from the best rule, improves on it, and keeps the gains that hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from nova_green.core.placement.cheapest import ALL_RULES, CHEAPEST
from nova_green.core.placement.features import (
    COST_FEATURE_COUNT,
    COST_FEATURE_VERSION,
    COST_FEATURES,
    FORECAST_FEATURES,
)
from nova_green.core.placement.lifetimes import BY_AGE, Cohorts
from nova_green.policy.file import Policy, PolicyInfo
from nova_green_agents.placement.episodes import Episodes, kind_of
from nova_green_agents.placement.imitation import agreement, imitate, ranked_pairs
from nova_green_agents.placement.learner import improve
from nova_green_agents.placement.methods import TrainingConfig
from nova_green_agents.placement.network import CHEAPEST_WEIGHTS, Kind, Network, export, initial_weights
from nova_green_agents.placement.rewards import cost, energy_ratio
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import World
from nova_green_sim.cloud.run import Outcome, simulate
from nova_green_sim.workers import HERE, Workers

# For a network on version 2 of the features: the estimate of energy, with ties going to the fullest host.
ESTIMATE = np.array([{"energy_waste": -1.0, "ram_full": 0.02}.get(name, 0.0) for name in FORECAST_FEATURES])
IMITATED_EPISODES = 100
CONFIDENCE = 0.95  # that a gain is no chance, over all the checkpoints that are looked at
ALL_KINDS = [Kind(one, other) for one in (False, True) for other in (False, True)]


class Checkpoint(NamedTuple):
    cost: float
    name: str
    network: Network
    outcomes: list[Outcome]


def best_rule(
    worlds: Sequence[World], control: Control | None = None, workers: Workers = HERE
) -> tuple[str, list[Outcome]]:
    runs = workers.map(simulate, [(world, rule, control) for world in worlds for rule in ALL_RULES])
    outcomes = {rule: runs[number :: len(ALL_RULES)] for number, rule in enumerate(ALL_RULES)}
    # Ties go to the first.
    rule = min(ALL_RULES, key=lambda rule: sum(map(cost, worlds, outcomes[rule], outcomes[CHEAPEST])))
    return rule, outcomes[rule]


def is_gain(costs: Sequence[float], checkpoints: int = 1) -> bool:
    """A one-sided t-test of the costs against the rule, one for each validation run."""
    if len(costs) < 2 or np.mean(costs) >= 0:
        return False
    margin = stats.t.ppf(1 - (1 - CONFIDENCE) / checkpoints, len(costs) - 1) * stats.sem(costs)
    return bool(np.mean(costs) + margin < 0)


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
    info = PolicyInfo("placement", COST_FEATURE_VERSION, COST_FEATURES, scenario, seed, {})
    names, worlds = zip(*episodes.validation, strict=True)
    controls = episodes.validation_controls or [episodes.control] * len(worlds)

    def validate(policy: str | Policy) -> list[Outcome]:
        return workers.map(
            simulate, [(world, policy, one) for world, one in zip(worlds, controls, strict=True)]
        )

    def check(name: str, network: Network, cohorts: Cohorts = episodes.cohorts) -> Checkpoint:
        outcomes = validate(Policy(export(network, cohorts, info), name))
        mean_cost = float(np.mean(list(map(cost, worlds, outcomes, by_rule))))
        ratio = np.mean(list(map(energy_ratio, outcomes, by_rule)))
        report(f"{name.capitalize()}: {ratio:.4f} of the energy of {rule}, cost {mean_cost:+.4f}")
        return Checkpoint(mean_cost, name, network, outcomes)

    if episodes.overcommit_only:
        rule, by_rule = CHEAPEST, validate(CHEAPEST)
    else:
        rule, by_rule = best_rule(worlds, episodes.control, workers)
    by_weights = _weights_of(rule, episodes, config, rng, report)
    start = Network(by_weights, 1.0, initial_weights(by_weights, rng)).open_in(ALL_KINDS)
    runs = [(world, rule, episodes.control_of(number)) for number, world in enumerate(episodes.training)]
    baselines = workers.map(simulate, runs)
    checkpoints = [] if episodes.overcommit_only else [check("the rule with learned lifetimes", start)]
    for number, network in enumerate(improve(start, episodes, baselines, config, rng, workers), 1):
        if number % config.rounds_per_check == 0 or number == config.rounds:
            checkpoints.append(check(f"round {number} of {config.rounds}", network))

    kinds = [Kind(*kind) for kind in map(kind_of, worlds, controls)]
    best, gaining = _surest_gain(checkpoints, kinds, worlds, by_rule)
    if best is None:
        report(f"Keeping {rule}, since nothing has shown a gain over it")
        kept, network, cohorts = rule, start.open_in(()), BY_AGE
    else:
        report(f"Keeping {best.name}, in {len(gaining)} of {len(set(kinds))} kinds of cloud")
        network = best.network.open_in(gaining if episodes.overcommit_only else ALL_KINDS)
        kept, cohorts = best.name, episodes.cohorts

    groups: dict[str, list[tuple[Outcome, Outcome]]] = {}
    for name, ours, theirs in zip(
        names, check("the policy", network, cohorts).outcomes, by_rule, strict=True
    ):
        groups.setdefault(name, []).append((ours, theirs))
    table = [_row(name, rule, results) for name, results in sorted(groups.items())]
    validation = {"kept": kept, "table": table} | ({"seen": episodes.seen} if episodes.seen else {})
    return export(network, cohorts, replace(info, validation=validation)), table


def _weights_of(
    rule: str,
    episodes: Episodes,
    config: TrainingConfig,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> Any:
    """A linear score that ranks as the rule does."""
    if rule == CHEAPEST:
        return CHEAPEST_WEIGHTS
    pairs = ranked_pairs(episodes.training[:IMITATED_EPISODES], rule, rng)
    imitated = imitate(pairs, config.imitation_steps, rng)
    report(f"Imitated {rule}: {agreement(imitated, pairs):.1%} of {len(pairs)} pairs ranked alike")
    return np.pad(imitated, (0, COST_FEATURE_COUNT - len(imitated)))


def _surest_gain(
    checkpoints: Sequence[Checkpoint],
    kinds: Sequence[Kind],
    worlds: Sequence[World],
    by_rule: Sequence[Outcome],
) -> tuple[Checkpoint | None, set[Kind]]:
    """The checkpoint that saves most, counting only the kinds of cloud in which its gain is no chance."""
    best, best_kinds, least = None, set[Kind](), 0.0
    for checkpoint in checkpoints:
        costs: dict[Kind, list[float]] = {}
        for kind, one in zip(kinds, map(cost, worlds, checkpoint.outcomes, by_rule), strict=True):
            costs.setdefault(kind, []).append(one)
        gaining = {kind for kind, its in costs.items() if is_gain(its, len(checkpoints))}
        if (total := sum(sum(costs[kind]) for kind in gaining)) < least:
            best, best_kinds, least = checkpoint, gaining, total
    return best, best_kinds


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
