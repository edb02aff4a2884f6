"""The training loop, from random weights to a policy file."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.jobs.queue import QUEUE_FEATURE_COUNT, QUEUE_FEATURE_VERSION, QUEUE_FEATURES
from nova_green.policy.file import LEARNED, Policy, PolicyInfo
from nova_green_agents.queue import learner
from nova_green_agents.queue.advantage import CRITIC_FEATURES, lesson
from nova_green_agents.queue.episodes import JOBS, Course, Episode
from nova_green_agents.queue.methods import Method
from nova_green_agents.queue.network import Decisions, Weights, export, initial_weights, practise
from nova_green_sim.queue.run import simulate
from nova_green_sim.queue.scenario import RULES

# Beside the seed, so that no seed of `simulate` draws work that was trained or validated on.
TRAINING, VALIDATION = 1, 2


class Trained(NamedTuple):
    model: bytes
    table: list[dict[str, Any]]  # the exported file beside the rules, on the validation workloads
    curve: dict[int, float]  # the latency on them after so many rounds


def train(course: Course, method: Method, seed: int, report: Callable[[str], None]) -> Trained:
    rng, checking = np.random.default_rng([seed, TRAINING]), np.random.default_rng([0, VALIDATION])
    unseen = [course.validation(JOBS, checking) for _ in range(method.validation_workloads)]
    actor = learner.learner(initial_weights(QUEUE_FEATURE_COUNT, rng))
    critic = learner.learner(initial_weights(CRITIC_FEATURES, rng))
    checks = set(np.linspace(0, method.rounds, method.checks + 1).round().astype(int))
    curve, kept = {}, {}
    for done in range(method.rounds + 1):
        if done in checks:
            kept[done] = actor.as_numpy()
            curve[done] = _typical([_latency(episode, kept[done]) for episode in unseen])
            report(f"Round {done} of {method.rounds}: normalised latency {curve[done]:.3f}")
        if done < method.rounds:
            episodes = [course.training(JOBS, rng) for _ in range(method.workloads)]
            actor, critic = _round(episodes, actor, critic, method, 1 - done / method.rounds, rng)

    best = kept[min(reversed(curve), key=curve.__getitem__)]

    def model(validation: dict[str, Any]) -> bytes:
        info = PolicyInfo("queue", QUEUE_FEATURE_VERSION, QUEUE_FEATURES, course.name, seed, validation)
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
    actor: learner.Learner,
    critic: learner.Learner,
    method: Method,
    left: float,
    rng: np.random.Generator,
) -> tuple[learner.Learner, learner.Learner]:
    """`left` is the share of training that is still to come."""
    acting, judging = actor.as_numpy(), critic.as_numpy()
    logs, advantages, lessons = [], [], []
    for episode in episodes:
        starts_s, made = zip(*(practise(episode, acting, rng) for _ in range(method.runs)), strict=True)
        lessons.append(lesson(episode, np.stack(starts_s), judging, method))
        for log, advantage in zip(made, lessons[-1].advantage, strict=True):
            # No real queue is left alone to drain, so what follows the last arrival teaches nothing.
            advantages.append(advantage[log.arrived - 1] * (log.arrived < len(advantage)))
            logs.append(log)
    decisions = Decisions._make(map(np.concatenate, zip(*logs, strict=True)))
    rate, entropy = method.rate * left, method.entropy * left
    actor = learner.teach_actor(actor, decisions, np.concatenate(advantages), rate, entropy, rng)
    if method.critic:
        _, states, targets = zip(*lessons, strict=True)
        critic = learner.teach_critic(
            critic, np.concatenate(states), np.concatenate(targets), method.paired, rng
        )
    return actor, critic


def _latency(episode: Episode, actor: Weights) -> float:
    start_s, _ = practise(episode, actor, None)
    return float(1 + ((start_s - episode.work.arrival_s) / episode.work.run_s).mean())


def _typical(latencies: Sequence[float]) -> float:
    """The geometric mean, lest one jammed workload outweigh all the others."""
    return float(np.exp(np.log(latencies).mean()))
