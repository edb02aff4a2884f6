"""The training loop, from random weights to a policy file."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.jobs.queue import QUEUE_FEATURE_COUNT, QUEUE_FEATURE_VERSION, QUEUE_FEATURES
from nova_green.policy.file import Policy, PolicyInfo
from nova_green.policy.source import LEARNED
from nova_green_agents.queue.advantage import CRITIC_FEATURES, estimate_advantages
from nova_green_agents.queue.episodes import JOBS, Episode, TrainingSet
from nova_green_agents.queue.learner import Learner, initial_learner, update_actor, update_critic
from nova_green_agents.queue.methods import Method
from nova_green_agents.queue.network import export, initial_weights
from nova_green_agents.queue.rollouts import Decisions, roll_out
from nova_green_agents.scorer import Weights
from nova_green_sim.queue.run import simulate
from nova_green_sim.queue.scenario import RULES

# These are combined with the seed, so that `simulate` never draws work that was trained or validated on.
TRAINING, VALIDATION = 1, 2


class Trained(NamedTuple):
    model: bytes
    table: list[dict[str, Any]]  # the exported file beside the rules, on the validation workloads
    curve: dict[int, float]  # the latency on them after so many rounds


def train(training_set: TrainingSet, method: Method, seed: int, report: Callable[[str], None]) -> Trained:
    rng, validation_rng = np.random.default_rng([seed, TRAINING]), np.random.default_rng([0, VALIDATION])
    unseen = [training_set.validation(JOBS, validation_rng) for _ in range(method.validation_workloads)]
    actor = initial_learner(initial_weights(QUEUE_FEATURE_COUNT, rng))
    critic = initial_learner(initial_weights(CRITIC_FEATURES, rng))
    checks = set(np.linspace(0, method.rounds, method.checks + 1).round().astype(int))
    curve, kept = {}, {}
    for done in range(method.rounds + 1):
        if done in checks:
            kept[done] = actor.as_numpy()
            curve[done] = _typical([_latency(episode, kept[done]) for episode in unseen])
            report(f"Round {done} of {method.rounds}: normalised latency {curve[done]:.3f}")
        if done < method.rounds:
            episodes = [training_set.training(JOBS, rng) for _ in range(method.workloads)]
            actor, critic = _round(episodes, actor, critic, method, 1 - done / method.rounds, rng)

    best = kept[min(reversed(curve), key=curve.__getitem__)]

    def model(validation: dict[str, Any]) -> bytes:
        info = PolicyInfo("queue", QUEUE_FEATURE_VERSION, QUEUE_FEATURES, training_set.name, seed, validation)
        return export(best, info)

    policies = {name: name for name in RULES} | {LEARNED: Policy(model({}), LEARNED)}
    latencies = {
        name: round(_typical([simulate([work], policy, s).normalised_latency for work, s in unseen]), 4)
        for name, policy in policies.items()
    }
    table = [{"policy": name, "normalised_latency": latency} for name, latency in latencies.items()]
    facts = {"method": method.name, "rounds": method.rounds, "normalised_latency": latencies}
    return Trained(model(facts), table, curve)


def _round(
    episodes: Sequence[Episode],
    actor: Learner,
    critic: Learner,
    method: Method,
    left: float,
    rng: np.random.Generator,
) -> tuple[Learner, Learner]:
    """`left` is the share of training that is still to come."""
    actor_weights, critic_weights = actor.as_numpy(), critic.as_numpy()
    logs, advantages, estimates = [], [], []
    for episode in episodes:
        starts_s, recorded = zip(
            *(roll_out(episode, actor_weights, rng) for _ in range(method.runs)), strict=True
        )
        estimates.append(estimate_advantages(episode, np.stack(starts_s), critic_weights, method))
        for log, advantage in zip(recorded, estimates[-1].advantage, strict=True):
            # No real queue is left alone to drain, so decisions after the last arrival get no advantage.
            advantages.append(advantage[log.arrived - 1] * (log.arrived < len(advantage)))
            logs.append(log)
    decisions = Decisions._make(map(np.concatenate, zip(*logs, strict=True)))
    rate, entropy = method.rate * left, method.entropy * left
    actor = update_actor(actor, decisions, np.concatenate(advantages), rate, entropy, rng)
    if method.critic:
        _, states, targets = zip(*estimates, strict=True)
        critic = update_critic(critic, np.concatenate(states), np.concatenate(targets), method.paired, rng)
    return actor, critic


def _latency(episode: Episode, actor: Weights) -> float:
    start_s, _ = roll_out(episode, actor, None)
    return float(1 + ((start_s - episode.work.arrival_s) / episode.work.run_s).mean())


def _typical(latencies: Sequence[float]) -> float:
    """The geometric mean, so that one overloaded workload does not outweigh all the others."""
    return float(np.exp(np.log(latencies).mean()))
