"""A scenario's hosts, graphs and days of sun, and the runs that are drawn from them."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.power import CURVE_LOADS
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green_sim.inputs.fleet import Fleet, read_fleet
from nova_green_sim.inputs.solar_and_grid import covered_days, on_slots, read_pv
from nova_green_sim.inputs.time_series import DAY_SLOTS
from nova_green_sim.inputs.weather import Weather, default_weather
from nova_green_sim.multisite.scenario import MAX_SITE_HOSTS, MultisiteScenario
from nova_green_sim.multisite.workflows import Graph, Work, generate_graph, read_graphs, stream
from nova_green_sim.multisite.world import Federation, Links, World, world_of

# The paper's Table II: cores, thousands of MIPS, GB, idle watts and peak watts.
SERVERS = np.array(
    [
        (56, 604.8, 64, 50, 432),  # PowerEdge R740
        (48, 587.52, 64, 227, 895),  # PowerEdge C6100
        (32, 332.8, 64, 110, 446),  # PowerEdge R820
        (16, 187.712, 48, 116, 475),  # iDataPlex dx360 M2
        (12, 146.88, 64, 62, 227),  # PowerEdge R710
    ]
)
GENERATED_GRAPHS = 300
MAX_DAYS = 366
# Streams of random numbers. The hosts have a seed of their own, so that a site's policy meets that site.
HOSTS, EVALUATION, TRAINING = range(3)


@dataclass(frozen=True)
class Setup:
    scenario: MultisiteScenario
    federation: Federation
    graphs: list[Graph]
    sun: Floats  # [day, slot], with a mean of 1 over all the days of its source

    @property
    def links(self) -> Links:
        return Links(self.scenario.within_gb_per_s, self.scenario.between_gb_per_s, self.scenario.transfer_w)

    def world(self, rng: np.random.Generator, workflows: int | None = None) -> World:
        scenario, gap_s = self.scenario, DAY_S / self.scenario.workflows_per_day
        work = stream(self.graphs, workflows or scenario.workflows, gap_s, self.federation.fleet, rng)
        shares = np.full(scenario.sites, scenario.solar_share)
        solar_w = self.solar_w(self.federation, work, gap_s, shares, scenario.zones_h, rng)
        return world_of(self.federation, work, self.links, solar_w, np.ones(scenario.sites))

    def solar_w(
        self,
        federation: Federation,
        work: Work,
        gap_s: float,
        shares: Floats,
        zones_h: float,
        rng: np.random.Generator,
    ) -> Floats:
        """[site, slot]. Each site has days and a clock of its own, and `shares` of its part of the demand."""
        fleet, _, site_of = federation
        # No policy enters into the demand: it is the work at the fleet's watts per core at full load.
        load = work.cpus @ work.run_s / (len(work.arrival_s) * gap_s) / fleet.cpus.sum()
        parts = np.bincount(site_of, fleet.cpus) / fleet.cpus.sum()
        demand_w = parts * (load * (fleet.curves_w[:, -1] - fleet.sleep_w).sum() + fleet.sleep_w.sum())
        days = min(int((work.arrival_s[-1] + work.run_s.max()) / DAY_S) + 3, MAX_DAYS)
        first_days = rng.choice(len(self.sun), len(parts), replace=len(parts) > len(self.sun))
        clocks_s = rng.uniform(0, DAY_S) + HOUR_S * np.floor(rng.uniform(0, zones_h, len(parts)))
        starts = first_days * DAY_SLOTS + (clocks_s % DAY_S / SLOT_S).astype(int)
        sun = self.sun.ravel().take(starts[:, None] + np.arange(days * DAY_SLOTS), mode="wrap")
        return (shares * demand_w)[:, None] * sun


def load_setup(scenario: MultisiteScenario, purpose: int = EVALUATION) -> Setup:
    """Training and evaluation get different generated graphs, and alternate days."""
    federation = federation_of(scenario)
    rng = np.random.default_rng((scenario.seed, purpose, 0))
    if scenario.trace:
        scenario.read.of("trace").allow(scenario.trace, ())
        graphs = read_graphs(scenario.trace, federation.fleet)
    else:
        graphs = [generate_graph(rng) for _ in range(GENERATED_GRAPHS)]
    days = (
        _measured_days(scenario.pv, scenario.read.of("pv"))
        if scenario.pv
        else default_weather().sun.reshape(-1, DAY_SLOTS)
    )
    first = int(purpose == TRAINING and len(days) > 1)
    return Setup(scenario, federation, graphs, days[first::2] / days.mean())


def evaluation_world(setup: Setup, seed: int) -> World:
    return setup.world(np.random.default_rng((seed, EVALUATION, 1)))


def federation_of(scenario: MultisiteScenario) -> Federation:
    if scenario.fleet:
        fleet = read_fleet(scenario.fleet, scenario.read.of("fleet"))
        if (hosts := len(fleet.cpus)) > MAX_SITE_HOSTS:
            raise InputError(f"{scenario.fleet}: has {hosts} hosts, but a site's limit is {MAX_SITE_HOSTS}")
        models, speed = np.tile(np.arange(hosts), scenario.sites), np.ones(hosts)
    else:
        hosts, (cpus, mips, ram_gb, idle_w, peak_w) = scenario.hosts, SERVERS.T
        curves_w = idle_w[:, None] + (peak_w - idle_w)[:, None] * CURVE_LOADS
        fleet = Fleet(np.arange(len(cpus)), cpus, cpus, ram_gb, np.zeros(len(cpus)), curves_w)
        models = np.random.default_rng(HOSTS).integers(len(cpus), size=scenario.sites * hosts)
        speed = mips / cpus / (mips.sum() / cpus.sum())
    return Federation(fleet.take(models), speed[models], np.repeat(np.arange(scenario.sites), hosts))


def _measured_days(path: Path, choices: Choices) -> Floats:
    """In local time, so that noon is in the middle of each."""
    series, blank = read_pv(path, choices), np.zeros(MAX_DAYS * DAY_SLOTS)
    power_w = on_slots(series, Weather(date(2016, 1, 1), 0.0, blank, blank), series.utc_offset_h)
    days = power_w.reshape(-1, DAY_SLOTS)[covered_days(power_w)]
    if not days.any():
        raise InputError(f"{path}: covers no whole day with any sun")
    return days
