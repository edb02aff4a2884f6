"""The clouds that a placement policy is trained and validated on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Ints
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.placement.cheapest import CHEAPEST
from nova_green.core.placement.lifetimes import BY_AGE, Cohorts
from nova_green.core.power import CURVE_LOADS
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_agents.placement.lifetimes import fit_cohorts
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import World, with_trace, world_of
from nova_green_sim.cloud.holdout import SEEN_SHARE, TRAINING_SHARE, seen_mark
from nova_green_sim.cloud.production import LOAD_LIMIT
from nova_green_sim.cloud.run import simulate
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT, Scenario
from nova_green_sim.cloud.setup import load_setup
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.cpu_use import CpuUse, generate_cpu_use, share_at
from nova_green_sim.inputs.fleet import Fleet, fleet_of
from nova_green_sim.inputs.trace import NOWHERE, Trace, trace_of

# Larger episodes cost more and give the same policy, since no feature depends on the size of the fleet.
RANDOM_HOSTS, OWN_HOSTS = 40, 64
TRAINING_REQUESTS = 3_000
VALIDATION_REQUESTS = 30_000
MIN_REQUESTS = 800  # with fewer, chance decides an episode
MIN_MOMENTS = 10
FLEET_KINDS = ("mixed", "other", "identical", "alike")
# In training the controller works in longer cycles, which makes a rollout several times quicker.
CYCLE_S, PLAN_INTERVAL_S = 300.0, 1800.0
WAKE_TIME_S, MAX_HOLD_S = 290.0, 900.0
# Chance moves a run by about 1%, so a scenario is validated on copies that each lack a few requests.
VALIDATION_COPIES, LEFT_OUT_SHARE = 8, 0.01


class Episodes(NamedTuple):
    training: list[World]
    validation: list[tuple[str, World]]  # with the row of the table that each counts towards
    cohorts: Cohorts
    overcommit_only: (
        bool  # whether the policy is for any cloud, and so must prove a gain in each kind of them
    )
    control: Control | None = None  # of every episode, unless the next two give each its own
    seen: dict[str, object] | None = None
    training_controls: Sequence[Control | None] = ()
    validation_controls: Sequence[Control | None] = ()

    def control_of(self, episode: int) -> Control | None:
        return self.training_controls[episode] if self.training_controls else self.control


def random_episodes(
    count: int, sleep: bool, rng: np.random.Generator, measured: CpuUse | None = None
) -> Episodes:
    """Generated work on fleets of every kind, for a policy that must suit a cloud it has never seen."""
    uses = [generate_cpu_use(rng, samples=1000) for _ in range(3)] + [measured] * 3 * bool(measured)

    def episode(number: int, hosts: int | None = None) -> tuple[World, Control | None]:
        """The fleets, overcommit and ways to run a cloud come in turn, so that each meets all the others."""
        hosts = hosts or round(np.exp(rng.uniform(np.log(8), np.log(RANDOM_HOSTS))))
        use = uses[rng.integers(len(uses))] if number % 3 else None
        fleet_kind = FLEET_KINDS[number % len(FLEET_KINDS)]
        world = _random_world(
            fleet_kind, hosts, use, sleep, TRAINING_REQUESTS * max(hosts // RANDOM_HOSTS, 1), rng
        )
        if len(world.arrivals) - world.base_count < MIN_REQUESTS:
            return episode(number, min(hosts + 4, max(hosts, RANDOM_HOSTS)))
        way = number % 5
        if way < 2 or not sleep:
            return world, None
        moving = (ConsolidationSettings() if use else NO_LOAD_LIMIT) if way > 2 else None
        control = Control(
            WAKE_TIME_S, consolidation=moving, max_hold_s=MAX_HOLD_S if rng.random() < 0.8 else None
        )
        return world, _in_long_cycles(control)

    training, controls = zip(*map(episode, range(count)), strict=True)
    others = [episode(number, 100 if number % 7 == 6 else None) for number in range(max(count * 3 // 5, 8))]
    validation = [(_name_of(*pair), pair[0]) for pair in others]
    # Projects, sizes and CPU use mean something else in each cloud, so only a server's age is used.
    return Episodes(
        list(training), validation, BY_AGE, True, None, None, controls, [one for _, one in others]
    )


def kind_of(world: World, control: Control | None) -> tuple[bool, bool]:
    """Whether a cloud is overcommitted, and whether it is consolidated."""
    return bool((world.fleet.vcpus > world.fleet.cpus).any()), bool(control and control.consolidation)


def _name_of(world: World, control: Control | None) -> str:
    overcommit, consolidation = ("with" if has else "no" for has in kind_of(world, control))
    return f"{overcommit} overcommit, {consolidation} consolidation"


def _in_long_cycles(control: Control) -> Control:
    settings = replace(control.settings, interval_s=max(control.settings.interval_s, CYCLE_S))
    moving = control.consolidation
    moving = moving and replace(moving, plan_interval_s=max(moving.plan_interval_s, PLAN_INTERVAL_S))
    return control._replace(settings=settings, consolidation=moving)


def scenario_episodes(scenario: Scenario, count: int, rng: np.random.Generator) -> Episodes:
    """Stretches of the first days for training, and the next for validation. The last are left unseen."""
    world, control, _ = load_setup(scenario)
    world, trace = world._replace(consolidates=scenario.consolidate), world.trace
    split_s, seen_s = TRAINING_SHARE * trace.span_s, SEEN_SHARE * trace.span_s
    moments_s = np.unique(trace.arrival_s)
    if np.diff(np.searchsorted(moments_s, (0, split_s, seen_s))).min() < MIN_MOMENTS:
        raise InputError(
            f"{scenario.trace or scenario.name}: too short to train on: the first half, and the fifth after "
            f"it, each need requests at {MIN_MOMENTS} different times"
        )
    # Each stretch begins with the hosts as the controller would have left them by then.
    past = with_trace(world, trace.take(trace.arrival_s < split_s))
    outcome = simulate(past, CHEAPEST, control and _in_long_cycles(control))
    host_of = np.full(len(trace.vcpus), NOWHERE)
    host_of[trace.arrival_s < split_s] = outcome.host_of
    end_s = min(seen_s, _time_of(trace, split_s, VALIDATION_REQUESTS))
    held_back = trace.between(split_s, end_s, host_of)
    is_kept = rng.random((VALIDATION_COPIES, len(held_back.vcpus))) >= LEFT_OUT_SHARE
    is_kept[:, [held_back.arrival_s.argmin(), held_back.arrival_s.argmax()]] = True
    name = f"days {split_s / DAY_S:.1f} to {end_s / DAY_S:.1f}"

    hosts = len(world.fleet.cpus)
    requests = TRAINING_REQUESTS * hosts // min(hosts, OWN_HOSTS)
    arrivals_s = np.sort(past.trace.arrival_s)
    training = []
    for start_s in rng.choice(arrivals_s[: max(len(arrivals_s) - requests, len(arrivals_s) // 2)], count):
        stretch = past.trace.between(
            start_s, _time_of(past.trace, start_s, requests), outcome.hosts_at(start_s)
        )
        training.append(_scale_model(world, stretch, rng))
    return Episodes(
        training,
        [(name, with_trace(world, held_back.take(kept))) for kept in is_kept],
        fit_cohorts(
            trace,
            split_s,
            with_use=bool(np.ptp(trace.busy_cpus / trace.vcpus) > 1e-6) and not len(world.use.shares),
        ),
        overcommit_only=False,
        control=control and _in_long_cycles(control),
        seen=seen_mark(trace, scenario.start_s),
    )


def _time_of(trace: Trace, start_s: float, requests: int) -> float:
    """The time just after this many more requests have arrived."""
    later_s = np.sort(trace.arrival_s[trace.arrival_s > start_s])
    return float(later_s[requests]) + 1 if requests < len(later_s) else np.inf


def _first(trace: Trace, requests: int) -> Trace:
    return trace.take(np.argsort(trace.arrival_s, kind="stable")[:requests])


def _scale_model(world: World, trace: Trace, rng: np.random.Generator) -> World:
    """A smaller cloud: some of the hosts with their VMs, and the same share of the requests."""
    hosts = len(world.fleet.cpus)
    if hosts <= OWN_HOSTS:
        return with_trace(world, trace)
    kept: Ints = ((np.arange(OWN_HOSTS) + rng.random()) * hosts / OWN_HOSTS).astype(np.int64)
    is_new = trace.host == NOWHERE
    stays = np.where(is_new, rng.random(len(is_new)) < OWN_HOSTS / hosts, np.isin(trace.host, kept))
    stays[trace.arrival_s.argmax()] = True
    renumbered = trace._replace(host=np.where(is_new, NOWHERE, np.searchsorted(kept, trace.host)))
    return with_trace(world, renumbered.take(stays), world.fleet.take(kept))


def _random_model(rng: np.random.Generator) -> ServerModel:
    cpus = int(rng.choice((16, 24, 32, 48, 64, 96, 128, 192, 256)))
    peak_w, idle_share = cpus * rng.lognormal(1.3, 0.4), rng.uniform(0.12, 0.6)
    # A steep start, as cores leave their sleep states, and a steep end, as they reach turbo speed.
    shapes = np.array([CURVE_LOADS**0.4, CURVE_LOADS, CURVE_LOADS**3])
    curve_w = peak_w * (idle_share + (1 - idle_share) * rng.dirichlet((1, 1, 1)) @ shapes)
    ram_gb = cpus * float(rng.choice((2, 3, 4, 4, 6, 8)))
    return ServerModel("random", cpus, ram_gb, curve_w[0] * rng.uniform(0.02, 0.2), tuple(curve_w))


def _random_fleet(kind: str, hosts: int, rng: np.random.Generator) -> Fleet:
    kinds = {"other": int(rng.integers(2, 7)), "identical": 1, "alike": 1}
    models = SERVER_MODELS if kind == "mixed" else [_random_model(rng) for _ in range(kinds[kind])]
    fleet = fleet_of(models, 1).take(np.sort(rng.permutation(max(hosts, len(models)))[:hosts] % len(models)))
    # Features ignore the scale of the watts but the rules do not, and RAPL sees only a part of them.
    scale = rng.choice((1.0, 1.0, 0.3))
    fleet = fleet._replace(curves_w=fleet.curves_w * scale, sleep_w=fleet.sleep_w * scale)
    if kind == "alike" or (kind == "other" and rng.random() < 0.5):  # each host has its own measured curve
        error = rng.uniform(0.002, 0.04) * (rng.normal(size=(hosts, 1)) + rng.normal(0, 0.3, (hosts, 11)))
        fleet = fleet._replace(model=np.arange(hosts), curves_w=np.sort(fleet.curves_w * np.exp(error)))
    return fleet


def _random_world(
    kind: str, hosts: int, use: CpuUse | None, sleep: bool, requests: int, rng: np.random.Generator
) -> World:
    """With a `use`, CPUs are overcommitted, and VMs keep only a part of theirs busy."""
    fleet = _random_fleet(kind, hosts, rng)
    ratio = float(rng.choice((2, 4, 4, 8))) if use else 1.0
    fleet = fleet._replace(vcpus=fleet.cpus * ratio)
    base_share = rng.choice((0.0, 1.0, 1.0, 1.0)) * rng.uniform(0.03, 0.35)
    workload = Workload(
        days=3.0,
        peak_share=rng.uniform(0.2, 0.8 - base_share),
        median_lifetime_s=HOUR_S * rng.uniform(1, 4) * max(1, hosts * ratio / 60),
        lifetime_sigma=rng.uniform(1.2, 2.2),
        flavor_decay=rng.uniform(0.3, 0.75),
        gb_per_vcpu=tuple(rng.choice((1.0, 2.0, 2.0, 2.0, 4.0, 4.0, 8.0), 4)),
        mean_batch=rng.uniform(1, 4),
        daily_swing=rng.uniform(0.1, 0.9),
    )
    trace = _first(generate(workload, fleet, rng), requests)
    if base_share:
        trace = trace.joined(_base_load(fleet, base_share, rng))
    trace = trace._replace(movable=rng.random(len(trace.vcpus)) >= rng.choice((0.0, 0.03, 0.15, 0.3)))
    world = world_of(fleet, trace, sleep=sleep and rng.random() < 0.8, expected_use=1 / ratio)
    if not use:
        return world
    # From a fifth of what the overcommit allows for, to most of it.
    scale = rng.uniform(0.2, 0.8) / ratio / use.shares.mean()
    use = use._replace(shares=np.minimum(use.shares * scale, 1.0))
    vms = np.arange(len(trace.vcpus))
    trace = trace._replace(busy_cpus=trace.vcpus * share_at(use, vms, np.zeros_like(vms)))
    return world._replace(trace=trace, use=use, load_limit=LOAD_LIMIT)


def _base_load(fleet: Fleet, share: float, rng: np.random.Generator) -> Trace:
    """Old servers that never leave, unevenly on some of the hosts."""
    hosts = len(fleet.cpus)
    holds = rng.random(hosts) < rng.uniform(share, 0.8)
    holds[rng.integers(hosts)] = True
    fill = np.minimum(rng.exponential(share / holds.mean(), hosts), 0.9) * holds
    counts = np.ceil(fill * np.minimum(fleet.vcpus / 4, fleet.ram_gb / 16) - 1e-9).astype(np.int64)
    count = int(counts.sum())
    base = trace_of(*(np.full(count, value) for value in (0.0, np.inf, 4.0, 16.0)))
    return base._replace(
        host=np.repeat(np.arange(hosts), counts), age_s=DAY_S * rng.lognormal(1.5, 1.5, count)
    )
