"""For each kind of policy: held-back work, run under the candidate, the current policy and the rules."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.placement.cheapest import ALL_RULES
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.policy.file import Policy
from nova_green_sim.cloud import run as placement
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import World
from nova_green_sim.cloud.holdout import SEEN_SHARE, seen_until_s
from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.cloud.setup import load_setup
from nova_green_sim.inputs.trace import NOWHERE
from nova_green_sim.multisite import run as routing
from nova_green_sim.multisite import setup as federation
from nova_green_sim.multisite.scenario import RULES as ROUTING_RULES
from nova_green_sim.multisite.scenario import find_multisite_scenario
from nova_green_sim.policy_check.verdict import Evidence, Figure
from nova_green_sim.queue import run as queue
from nova_green_sim.queue.scenario import RULES as QUEUE_RULES
from nova_green_sim.queue.scenario import find_queue_scenario
from nova_green_sim.site import run as site
from nova_green_sim.site import setup as site_setup
from nova_green_sim.site.scenario import FIFO, TEST_DAYS, find_site_scenario
from nova_green_sim.workers import Workers

MARGIN_SHARE = 0.005
MIN_PAIRS = 4
FEDERATIONS = 5

Names = Mapping[str, str]  # of the candidate and the current policy: a file, `learned` or a rule


def of_placement(name: str, overrides: dict[str, Any], names: Names, workers: Workers) -> Evidence:
    """Each runs from the start, so that it lives with its own earlier choices."""
    scenario = find_scenario(name, **overrides)
    policies = {role: placement.find_policy(one) for role, one in names.items()} | {
        rule: rule for rule in ALL_RULES
    }
    world, control, _ = load_setup(scenario)
    span_s = world.trace.span_s
    seen_s = [
        seen_until_s(one, world.trace, scenario.start_s)
        for one in policies.values()
        if isinstance(one, Policy)
    ]
    from_s = max([SEEN_SHARE * span_s, *seen_s])
    hours = int(span_s // HOUR_S - np.ceil(from_s / HOUR_S))
    if hours < MIN_PAIRS:
        raise InputError(
            f"{scenario.trace or name}: only its last {max(span_s - from_s, 0) / HOUR_S:.1f} h are held back "
            f"from training, but {MIN_PAIRS} whole hours are needed: give a later or longer trace"
        )
    # Whole days where there are enough, since load follows the day.
    length = 24 if hours >= 24 * MIN_PAIRS else hours // MIN_PAIRS
    edges = int(span_s // HOUR_S) - length * np.arange(hours // length + 1)[::-1]
    results = workers.map(_placement_figures, [(world, one, control, edges) for one in policies.values()])
    scope = f"{len(edges) - 1} stretches of {length} h, from day {edges[0] * HOUR_S / DAY_S:.1f} on"
    figures = (
        Figure("energy_kwh", MARGIN_SHARE),
        Figure("refused_pct", margin=0.01),
        Figure("overloaded_pct", margin=0.01),
    )
    return Evidence(scope, figures, dict(zip(policies, results, strict=True)))


def _placement_figures(world: World, policy: str | Policy, control: Control | None, edges: Any) -> Floats:
    """Between whole hours."""
    outcome = placement.simulate(world, policy, control, HOUR_S)
    assert outcome.record
    energy_kwh, overloaded_s = (
        np.diff(np.append(0, values.cumsum())[edges])
        for values in (outcome.record.energy_kwh, outcome.record.overloaded_s)
    )
    arrivals_s, edges_s = world.trace.arrival_s, edges * HOUR_S
    refused, requests = (
        np.histogram(times, edges_s)[0] for times in (arrivals_s[outcome.host_of == NOWHERE], arrivals_s)
    )
    overloaded_pct = 100 * overloaded_s / np.diff(edges_s) / len(world.fleet.cpus)
    return np.column_stack((energy_kwh, 100 * refused / max(requests.mean(), 1), overloaded_pct))


def of_site(name: str, overrides: dict[str, Any], names: Names, workers: Workers) -> Evidence:
    setup = site_setup.load_setup(find_site_scenario(name, **overrides))
    days = [day for day in TEST_DAYS if any(f"{date:%m-%d}" == day for date in setup.dates)]
    if len(days) < 2:
        raise InputError(
            f"{name}: its files must cover two of the days kept out of training: {', '.join(TEST_DAYS)}"
        )
    policies = {role: site.find_policy(one) for role, one in names.items()}
    policies |= {rule: site.RULES[rule] for rule in (FIFO, site.SOLAR_RULE)}
    scores = workers.map(
        site.evaluate, [(setup.on(day).trial(), one) for one in policies.values() for day in days]
    )
    figures = (
        Figure(f"grid {setup.scenario.objective}", MARGIN_SHARE),
        Figure("late_jobs"),
        Figure("hot_slots"),
    )
    values = [(score.objective, score.late_jobs, score.hot_slots) for score in scores]
    return Evidence(f"the days {', '.join(days)}", figures, _by_policy(policies, values))


def of_queue(name: str, overrides: dict[str, Any], names: Names, workers: Workers) -> Evidence:
    """Training uses all of a log, so this needs another."""
    scenario = find_queue_scenario(name, **overrides)
    workloads, scope = scenario.load_work()
    policies = {role: queue.find_policy(one) for role, one in names.items()} | {
        rule: rule for rule in QUEUE_RULES
    }
    if scenario.trace and any(
        isinstance(one, Policy) and one.info.scenario == scenario.title for one in policies.values()
    ):
        raise InputError(f"{scenario.trace}: a policy was trained on a log of this name: give a later one")
    outcomes = workers.map(
        queue.simulate, [(workloads, one, scenario.patience_s) for one in policies.values()]
    )
    run_s = np.concatenate([work.run_s for work in workloads])
    parts = np.array_split(np.arange(len(run_s)), max(len(workloads), MIN_PAIRS))
    if not len(parts[-1]):
        raise InputError(f"{scenario.title}: too few jobs to compare policies on")
    values = [
        (1 + (waits_s[part] / run_s[part]).mean(), 100 * (waits_s[part] >= scenario.patience_s).mean())
        for waits_s, _, _ in outcomes
        for part in parts
    ]
    figures = Figure("normalised_latency", MARGIN_SHARE), Figure("starved_pct", margin=0.01)
    return Evidence(scope, figures, _by_policy(policies, values))


def of_routing(name: str, overrides: dict[str, Any], names: Names, workers: Workers) -> Evidence:
    scenario = find_multisite_scenario(name, **overrides)
    policies = {role: routing.find_policy(one, scenario.sites) for role, one in names.items()}
    policies |= {rule: rule for rule in ROUTING_RULES}
    seeds = range(scenario.seed, scenario.seed + FEDERATIONS)
    worlds = [
        federation.evaluation_world(federation.load_setup(replace(scenario, seed=seed)), seed)
        for seed in seeds
    ]
    values = workers.map(
        _routing_figures, [(world, one, scenario.seed) for one in policies.values() for world in worlds]
    )
    figures = Figure("grid_kwh", MARGIN_SHARE), Figure("makespan_s", 0.05, is_traded=True)
    return Evidence(
        f"{FEDERATIONS} runs of {scenario.workflows} workflows", figures, _by_policy(policies, values)
    )


def _routing_figures(world: Any, policy: Any, seed: int) -> tuple[float, float]:
    score = routing.score(world, routing.simulate(world, policy, seed)[0])
    return score.grid_kwh, score.makespan_s


def _by_policy(policies: Mapping[str, Any], values: list[Any]) -> dict[str, Floats]:
    return dict(zip(policies, np.split(np.array(values, dtype=float), len(policies)), strict=True))


EVALUATIONS: dict[str, Callable[[str, dict[str, Any], Names, Workers], Evidence]] = {
    "placement": of_placement,
    "site": of_site,
    "queue": of_queue,
    "routing": of_routing,
}
