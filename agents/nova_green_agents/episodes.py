"""The clouds that a placement policy is trained and validated on."""

from typing import NamedTuple

import numpy as np

from nova_green.core.power import CURVE_LOADS
from nova_green.demo.fleet import SERVER_MODELS, ServerModel
from nova_green.errors import InputError
from nova_green_sim.engine import World, world_of
from nova_green_sim.fleet import Fleet, fleet_of
from nova_green_sim.scenario import Scenario
from nova_green_sim.trace import DAY_S, Trace
from nova_green_sim.workload import Workload, generate

# Larger episodes cost more and teach the same, since no feature depends on the size of the fleet.
TRAINING_HOSTS = 40
TRAINING_REQUESTS = 4_000
VALIDATION_REQUESTS = 30_000
VALIDATION_SHARE = 0.25  # of a scenario's days, taken from the end
FLEET_KINDS = ("mixed", "other", "identical", "alike")


class Episodes(NamedTuple):
    training: list[World]
    large: list[World]  # too slow to repeat, so only imitated
    validation: list[tuple[str, World]]  # with the row of the table that each counts towards
    overcommit_only: bool  # whether the policy must keep to the rule on hosts without overcommit


def random_episodes(count: int, sleep: bool, rng: np.random.Generator) -> Episodes:
    """Generated work on fleets of every kind, for a policy that must suit a cloud it has never seen."""

    def small(kind: str, overcommit: bool) -> World:
        hosts = round(np.exp(rng.uniform(np.log(2), np.log(TRAINING_HOSTS))))
        return _random_world(kind, hosts, overcommit, sleep, TRAINING_REQUESTS, rng)

    def large(kind: str, overcommit: bool, hosts: int) -> World:
        return _random_world(kind, hosts, overcommit, sleep, VALIDATION_REQUESTS, rng)

    groups = [(kind, overcommit) for overcommit in (False, True) for kind in FLEET_KINDS]
    sizes = (100, 200, 400, 1000)[: count // 100]
    validation = [
        (f"{kind}{', overcommitted' * overcommit}", small(kind, overcommit))
        for kind, overcommit in groups
        for _ in range(max(count // (30 if overcommit else 100), 1))
    ]
    validation += [("large", large(FLEET_KINDS[-1 - n], n == 2, hosts)) for n, hosts in enumerate(sizes)]
    return Episodes(
        [small(*groups[n % len(groups)]) for n in range(count)],
        [large(FLEET_KINDS[n], n == 0, hosts) for n, hosts in enumerate(sizes)],
        validation,
        # Elsewhere the rule sees all that the policy does, and departing from it wins or loses by chance.
        overcommit_only=True,
    )


def scenario_episodes(scenario: Scenario, count: int, rng: np.random.Generator) -> Episodes:
    """Stretches of the scenario's first days for training, and its last days for validation."""
    fleet, trace = scenario.load()
    split_s = trace.span_s * (1 - VALIDATION_SHARE)
    early = trace.arrival_s < split_s
    if min(len(np.unique(trace.arrival_s[part])) for part in (early, ~early)) < 10:
        raise InputError(
            f"{scenario.trace or scenario.name}: too short to train on: the first three quarters and the "
            "last quarter each need requests at 10 different times"
        )
    past, held_back = trace.take(early), trace.take(~early)
    name = f"days {split_s / DAY_S:.1f} to {trace.span_s / DAY_S:.1f}"
    return Episodes(
        [_stretch(fleet, past, scenario.sleep, rng) for _ in range(count)],
        [],
        [(name, world_of(fleet, _first(held_back, VALIDATION_REQUESTS), scenario.sleep))],
        overcommit_only=False,
    )


def _first(trace: Trace, requests: int) -> Trace:
    return trace.take(np.argsort(trace.arrival_s, kind="stable")[:requests])


def _stretch(fleet: Fleet, trace: Trace, sleep: bool, rng: np.random.Generator) -> World:
    """A scale model: the same share of the hosts and of the VMs, from a random time on."""
    hosts, requests = len(fleet.cpus), len(trace.vcpus)
    kept = min(hosts, TRAINING_HOSTS)
    part = fleet.take(((np.arange(kept) + rng.random()) * hosts / kept).astype(np.int64))
    vms = rng.permutation(requests)[: max(requests * kept // hosts, 10)]
    vms = vms[np.lexsort((vms, trace.arrival_s[vms]))]
    start = rng.integers(max(len(vms) - TRAINING_REQUESTS, 0) + 1)
    return world_of(part, trace.take(vms[start : start + TRAINING_REQUESTS]), sleep)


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
    kind: str, hosts: int, overcommit: bool, sleep: bool, requests: int, rng: np.random.Generator
) -> World:
    fleet = _random_fleet(kind, hosts, rng)
    ratio = float(rng.choice((2, 4, 4))) if overcommit else 1.0
    fleet = fleet._replace(vcpus=fleet.cpus * ratio)
    workload = Workload(
        days=3.0,
        peak_share=rng.uniform(0.25, 0.8),
        median_lifetime_s=3600 * rng.uniform(1, 4) * max(1, hosts / 30),
        lifetime_sigma=rng.uniform(1.2, 2.2),
        flavor_decay=rng.uniform(0.4, 1.0),
        gb_per_vcpu=tuple(rng.choice((1.0, 2.0, 2.0, 2.0, 4.0, 4.0, 8.0), 4)),
        mean_batch=rng.uniform(1, 4),
        daily_swing=rng.uniform(0.1, 0.9),
        cpu_use=rng.uniform(0.2, 0.8) / ratio if overcommit else 1.0,
    )
    trace = _first(generate(workload, fleet, rng), requests)
    # The weigher's default expectation, or that of an operator who knows the cloud.
    expected_use = rng.choice((1 / ratio, 1 / ratio, workload.cpu_use))
    return world_of(fleet, trace, sleep=sleep and rng.random() < 0.7, expected_use=expected_use)
