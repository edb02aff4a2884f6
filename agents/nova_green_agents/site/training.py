"""Two runs that differ in their seed, each in its own process, and the best checkpoint of either."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nova_green.console import progress
from nova_green.core.site.forecast import FORECAST_FEATURE_VERSION, FORECAST_FEATURES
from nova_green.core.site.solar_rule import SOLAR_RULE
from nova_green.errors import InputError
from nova_green.policy.file import Policy, PolicyInfo
from nova_green.policy.source import LEARNED
from nova_green_agents.site import checkpoint
from nova_green_agents.site.episodes import RANDOM_SITES, SITE_COUNT, Sites, own_site, random_sites
from nova_green_agents.site.learner import Learner, initial_learner, mix_of, run_round
from nova_green_agents.site.methods import Method
from nova_green_agents.site.network import Actor, export
from nova_green_agents.site.rollouts import roll_out
from nova_green_sim.site import run
from nova_green_sim.site.engine import ACTION_COUNT
from nova_green_sim.site.episodes import Episode
from nova_green_sim.site.reward import penalties_of
from nova_green_sim.site.scenario import FIFO, SiteScenario
from nova_green_sim.site.world import DAY_SLOTS, Trial
from nova_green_sim.workers import Workers

RUNS = 2
AGREEMENT_PCT = 2.0  # the paper accepts a result if its two runs are this close


@dataclass(frozen=True)
class TrainingConfig:
    scenario: SiteScenario
    own: bool  # train on the scenario, and not on random sites
    method: Method
    out: Path
    resume: bool = False

    @property
    def title(self) -> str:
        return self.scenario.title if self.own else RANDOM_SITES

    def sites(self) -> tuple[Sites, list[Episode]]:
        rng, count = np.random.default_rng(self.scenario.seed), self.method.validation_episodes
        sites = own_site(self.scenario, rng) if self.own else random_sites(min(SITE_COUNT, 2 * count), rng)
        return sites, sites.validation_episodes(count, rng)

    def checkpoint(self, number: int) -> Path:
        return self.out.with_name(f"{self.out.name}.run{number}.npz")


class Progress(NamedTuple):
    rounds: Any
    learner: Learner
    best: Actor
    best_cost: Any


def validation_cost(config: TrainingConfig, actor: Actor, episodes: list[Episode]) -> float:
    """A slot's mean cost after the first day, with the growth of the backlog."""
    total, penalties, mix = 0.0, penalties_of(config.scenario), mix_of(config.method)
    for episode in episodes:
        no_noise = np.zeros((1, len(episode.world.sky.tariff) - DAY_SLOTS, ACTION_COUNT), dtype=np.float32)
        rollouts = roll_out(episode, DAY_SLOTS, actor, mix, no_noise, penalties)
        total += (rollouts.costs + np.diff(rollouts.backlog, axis=0)).mean()
    return total / len(episodes)


def one_run(config: TrainingConfig, number: int) -> Progress:
    method, seed, path = config.method, config.scenario.seed, config.checkpoint(number)
    sites, episodes = config.sites()
    data = b"".join(
        part.tobytes() for episode in episodes for part in (*episode.world.sky, *episode.world.jobs)
    )
    identity = repr((config.title, seed, config.scenario.urgent_penalty, method, episodes[0].world[:3]))
    identity += hashlib.sha256(data).hexdigest()
    learner = initial_learner(method, np.random.default_rng([seed, number]))
    now = Progress(0, learner, learner.actor, validation_cost(config, learner.actor, episodes))
    if config.resume and path.exists():
        now = checkpoint.load(path, identity, now)
        progress(f"Run {number} resumes after round {now.rounds}")
    learner, started, penalties = now.learner, time.monotonic(), penalties_of(config.scenario)
    for done in range(int(now.rounds) + 1, method.rounds + 1):
        # A generator for each round, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([seed, number, done])
        learner = run_round(learner, sites.draw, penalties, method, done / method.rounds, rng)
        if done % max(method.rounds // method.checks, 1) and done < method.rounds:
            continue
        cost = validation_cost(config, learner.actor, episodes)
        best = (learner.actor, cost) if cost < now.best_cost else (now.best, now.best_cost)
        now = Progress(done, learner, *best)
        checkpoint.save(path, identity, now)
        progress(
            f"Run {number}, round {done} of {method.rounds}, {time.monotonic() - started:.0f} s: "
            f"validation cost {cost:.4f}, best {now.best_cost:.4f}"
        )
    return now


def train(config: TrainingConfig, workers: Workers) -> tuple[bytes, list[dict[str, Any]]]:
    """The policy file and its validation table. The checkpoints stay until `remove_checkpoints` is called."""
    numbers = range(1, RUNS + 1)
    for path in map(config.checkpoint, numbers):
        if path.exists() and not config.resume:
            raise InputError(f"{path}: an earlier run did not finish: give --resume, or remove it")
    episodes = config.sites()[1]
    progress(f"Training on {config.title}: {RUNS} runs of {config.method.rounds} rounds")
    # Only a new process can be held to one thread, on which the same seed gives the same sums.
    runs = workers.map(one_run, [(config, number) for number in numbers], apart=True)
    runs.sort(key=lambda result: result.best_cost)
    apart_pct = float(100 * (runs[-1].best_cost - runs[0].best_cost) / max(abs(runs[0].best_cost), 1e-9))
    advice = "" if apart_pct <= AGREEMENT_PCT else f", more than {AGREEMENT_PCT:g}%: try more --rounds"
    progress(f"The runs' best validation costs are {apart_pct:.1f}% apart{advice}")

    def model(validation: dict[str, Any]) -> bytes:
        info = PolicyInfo(
            "site",
            FORECAST_FEATURE_VERSION,
            FORECAST_FEATURES,
            config.title,
            config.scenario.seed,
            validation,
        )
        return export(runs[0].best, mix_of(config.method), info)

    policies = {name: run.RULES[name] for name in (FIFO, SOLAR_RULE)} | {LEARNED: Policy(model({}), LEARNED)}
    table = [_row(name, policy, episodes) for name, policy in policies.items()]
    facts = {
        "method": config.method.name,
        "rounds": config.method.rounds,
        "runs_apart_pct": round(apart_pct, 2),
    }
    return model(facts | {row["policy"]: row for row in table}), table


def remove_checkpoints(config: TrainingConfig) -> None:
    for number in range(1, RUNS + 1):
        config.checkpoint(number).unlink(missing_ok=True)


def _row(name: str, policy: run.SitePolicy, episodes: list[Episode]) -> dict[str, Any]:
    scores = [run.evaluate(Trial(episode.world, slice(DAY_SLOTS, None)), policy) for episode in episodes]
    return {
        "policy": name,
        "grid_kwh": round(sum(score.grid_kwh for score in scores), 1),
        "objective": round(sum(score.objective for score in scores), 1),
        "max_inlet_c": round(max(score.max_inlet_c for score in scores), 2),
        "late_jobs": sum(score.late_jobs for score in scores),
        "urgent_p99_s": round(float(np.median([score.urgent_p99_s for score in scores])), 1),
    }
