"""The training loop, from random weights to the policy files."""

import sys
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.jobs.routing import ROUTING_FEATURE_VERSION, ROUTING_FEATURES
from nova_green.core.placement.features import PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES
from nova_green.policy.file import Policy, PolicyInfo
from nova_green.policy.source import LEARNED
from nova_green_agents.routing.episodes import MOST_SITES, Episode, own_episode, varied_episode
from nova_green_agents.routing.learner import Batch, initial_learner, update
from nova_green_agents.routing.methods import Method
from nova_green_agents.routing.network import Actors, Scale, export, raw_actors
from nova_green_agents.routing.rewards import rewards, size_cpu_s
from nova_green_agents.routing.rollouts import GREEDY, empty_record, roll_out, roll_out_greedily
from nova_green_sim.multisite import run
from nova_green_sim.multisite.scenario import GREEN_OPT, RULES, MultisiteScenario
from nova_green_sim.multisite.setup import TRAINING, Setup, load_setup

ROUND_EPISODES = (own_episode, varied_episode)
SCALING_ROUNDS = 3  # of random choices, to measure each feature's mean and standard deviation
CURVE_POINTS = 24
SETTLED = 0.1  # of all that was gained


@dataclass(frozen=True)
class Trained:
    routing: bytes
    placement: list[bytes]  # for each site
    table: list[dict[str, Any]]  # on a run that training never saw
    episodes: Floats  # this and the next are the learning curve, on that run
    grid_kwh: Floats
    green_opt_kwh: float

    def policy_set(self) -> run.PolicySet:
        local = {
            site: Policy(model, f"site {site}", "placement") for site, model in enumerate(self.placement)
        }
        return run.PolicySet(Policy(self.routing, LEARNED, "routing"), local)

    @property
    def episodes_to_converge(self) -> int:
        """From then on, the curve is never more than `SETTLED` above its end."""
        first_kwh, last_kwh = self.grid_kwh[[0, -1]]
        above = np.flatnonzero(self.grid_kwh > last_kwh + SETTLED * abs(first_kwh - last_kwh))
        return int(self.episodes[above[-1] + 1 if len(above) else 0])


def train(scenario: MultisiteScenario, method: Method) -> Trained:
    setup, rng = load_setup(scenario, TRAINING), np.random.default_rng((scenario.seed, TRAINING, 1))
    validation = own_episode(setup, method.validation_workflows, rng)
    hosts = int(np.bincount(setup.federation.site_of).max())
    learner = initial_learner(scenario.sites, hosts, method.common_critic, rng)
    actors = learner.actors
    sample = _batch(actors, setup, method, rng, SCALING_ROUNDS).record
    scales = [Scale.of(c.rows[np.arange(c.rows.shape[1]) < c.count[:, None]]) for c in sample[:2]]
    # Closer together at the start, where most is learned.
    measured = np.unique(np.geomspace(1, max(method.rounds, 1), CURVE_POINTS).round())
    curve = [(0, run.score(validation.world, roll_out_greedily(validation, actors)).grid_kwh)]
    for done in range(method.rounds):
        batch, left = _batch(actors, setup, method, rng), 1 - done / method.rounds
        for choices, scale in zip(batch.record[:2], scales, strict=True):
            choices.rows[:] = scale.standard(choices.rows)
        learner = update(learner, batch, method.learning_rate * left, method.entropy * left)
        actors = raw_actors(jax.tree.map(np.array, learner.actors), *scales)
        if done + 1 in measured:
            grid_kwh = run.score(validation.world, roll_out_greedily(validation, actors)).grid_kwh
            curve.append((len(ROUND_EPISODES) * (SCALING_ROUNDS + done + 1), grid_kwh))
            print(f"{method.name}: round {done + 1} of {method.rounds}, {grid_kwh:.1f} kWh", file=sys.stderr)
    return _exported(actors, scenario, method, validation, np.array(curve))


def _batch(actors: Actors, setup: Setup, method: Method, rng: np.random.Generator, rounds: int = 1) -> Batch:
    episodes = [draw(setup, method.workflows, rng) for draw in ROUND_EPISODES * rounds]
    parts = [_episode_batch(episode, actors, setup, method, rng) for episode in episodes]
    return jax.tree.map(lambda *columns: np.concatenate(columns), *parts)


def _episode_batch(
    episode: Episode, actors: Actors, setup: Setup, method: Method, rng: np.random.Generator
) -> Batch:
    world, sizes = episode.world, size_cpu_s(episode.world)
    # A few long tasks use most of the energy, so a task is learned from in proportion to its size.
    weights = np.ones(len(sizes)) if method.published_reward else sizes
    # The other tasks get the best candidate, as they will in use. A slight bias to busy sites then piles
    # all work on one, which actors that always explore never see and so never unlearn.
    weights = weights * (rng.permutation(len(sizes)) < method.exploring * len(sizes))
    drawn = rng.choice(len(sizes), method.decisions, p=weights / weights.sum())
    recorded, places = np.unique(drawn, return_inverse=True)
    hosts = int(np.bincount(setup.federation.site_of).max())
    record = empty_record(len(recorded), max(setup.scenario.sites, MOST_SITES), hosts)
    draws = np.full((len(sizes), 2), GREEDY)
    draws[recorded] = rng.random((len(recorded), 2))
    state = roll_out(episode, actors, draws, recorded, record)
    actor = episode.actor_of[world.hosts["site"][state.tasks["host"][recorded]]]
    batch = Batch(record, actor, rewards(world, state, recorded, record, method))
    return jax.tree.map(lambda column: column[places], batch)


def _exported(
    actors: Actors, scenario: MultisiteScenario, method: Method, validation: Episode, curve: Floats
) -> Trained:
    episodes, grid_kwh = curve.T

    def files(figures: dict[str, Any]) -> tuple[bytes, list[bytes]]:
        def info(kind: str, version: int, features: tuple[str, ...], name: str) -> PolicyInfo:
            return PolicyInfo(kind, version, features, name, scenario.seed, figures)

        routing = info("routing", ROUTING_FEATURE_VERSION, ROUTING_FEATURES, scenario.title)
        local = (
            info("placement", PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES, f"{scenario.title}, site {site}")
            for site in range(scenario.sites)
        )
        return export(actors.routing, routing), [export(actors.local(n), i) for n, i in enumerate(local)]

    world, learned = validation.world, Trained(*files({}), [], episodes, grid_kwh, 0.0).policy_set()
    policies: dict[str, str | run.PolicySet] = {**{rule: rule for rule in RULES}, LEARNED: learned}
    scores = {name: run.score(world, run.simulate(world, policy)[0]) for name, policy in policies.items()}
    rounded = {name: {k: round(v, 2) for k, v in score._asdict().items()} for name, score in scores.items()}
    figures = {"method": method.name, "rounds": method.rounds, **rounded}
    table = [{"policy": name, **row} for name, row in rounded.items()]
    return Trained(*files(figures), table, episodes, grid_kwh, scores[GREEN_OPT].grid_kwh)
