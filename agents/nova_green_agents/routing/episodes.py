"""What the actors train on: the scenario itself, and varied groups of sites such as a real cloud has."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Ints
from nova_green_sim.multisite.setup import Setup
from nova_green_sim.multisite.workflows import stream
from nova_green_sim.multisite.world import Federation, World, world_of

MOST_SITES = 12


class Episode(NamedTuple):
    world: World
    actor_of: Ints  # for each site, the scenario's site whose local actor serves it


def own_episode(setup: Setup, workflows: int, rng: np.random.Generator) -> Episode:
    return Episode(setup.world(rng, workflows), np.arange(setup.scenario.sites))


def varied_episode(setup: Setup, workflows: int, rng: np.random.Generator) -> Episode:
    """Other sizes, loads and tariffs, often with no panels, no speeds or no estimates."""
    sites = int(rng.integers(2, MOST_SITES + 1))
    actor_of = rng.integers(setup.scenario.sites, size=sites)
    federation = _federation(setup.federation, actor_of, rng)
    work = stream(setup.graphs, workflows, 1.0, federation.fleet, rng)
    gap_s = work.cpus @ work.run_s / workflows / federation.fleet.cpus.sum() / rng.uniform(0.05, 0.5)
    unknown = rng.random(len(work.run_s)) < rng.choice([0, 0.5, 1])
    work = work._replace(
        arrival_s=work.arrival_s * gap_s, estimate_s=np.where(unknown, np.nan, work.estimate_s)
    )

    has_panels = rng.random(sites) < rng.choice([0, 0.4, 1])
    shares = has_panels * rng.lognormal(np.log(0.6), 0.7, sites)
    solar_w = setup.solar_w(federation, work, gap_s, shares, rng.choice([0, 6, 24]), rng)
    tariff = 1 + rng.choice([0, 0.1, 0.3, 0.3, 1.5]) * rng.normal(size=sites)
    return Episode(world_of(federation, work, setup.links, solar_w, tariff), actor_of)


def _federation(whole: Federation, sources: Ints, rng: np.random.Generator) -> Federation:
    """Each site is part of one of the scenario's, with all its watts scaled."""
    parts = [np.flatnonzero(whole.site_of == source) for source in sources]
    parts = [rng.permutation(part)[: rng.integers(len(part) // 4, len(part)) + 1] for part in parts]
    site_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    hosts = np.concatenate(parts)
    fleet, scale = whole.fleet.take(hosts), rng.lognormal(0, rng.choice([0, 0.3]), len(parts))[site_of]
    fleet = fleet._replace(curves_w=fleet.curves_w * scale[:, None], sleep_w=fleet.sleep_w * scale)
    if rng.random() < 0.3:  # a cloud whose controller only advises keeps its hosts awake
        fleet = fleet._replace(sleep_w=fleet.curves_w[:, 0])
    return Federation(fleet, whole.speed[hosts] if rng.random() < 0.5 else np.ones(len(hosts)), site_of)
