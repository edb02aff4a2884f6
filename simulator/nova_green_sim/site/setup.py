"""A scenario's files, read and laid out day by day, and the worlds that are made from them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.jobs.lead import QUEUE_LEAD_S
from nova_green.core.site.guards import Guards
from nova_green.core.site.thermal import Room
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green.thermal.file import read_room
from nova_green_sim.inputs import solar_and_grid
from nova_green_sim.inputs.job_logs import read_jobs
from nova_green_sim.inputs.weather import default_weather, read_weather
from nova_green_sim.site import workload
from nova_green_sim.site.forecast_errors import synthetic_forecast
from nova_green_sim.site.forecast_files import read_forecasts
from nova_green_sim.site.scenario import (
    CARBON,
    COST,
    ENERGY,
    PARASOL_SOLAR_SHARE,
    TEST_TRACE_DAY,
    SiteScenario,
)
from nova_green_sim.site.world import (
    DAY_SLOTS,
    NO_FORECASTS,
    Cluster,
    Failures,
    Jobs,
    Sky,
    Trial,
    World,
    forecasts_of,
)

LOG = logging.getLogger(__name__)

GENERATED_DAYS = 28
START_LEAD_S = 180.0  # the controller's by default: [green_jobs] lead_s and two cycles
REPEATS, SCORED_REPEAT = 4, 2
FATAL_SHARE = 0.1  # of failures
PARASOL_PEAK_W = Cluster().site(Room()).peak_w


@dataclass(frozen=True)
class Setup:
    scenario: SiteScenario
    cluster: Cluster
    room: Room
    dates: list[date]
    # These three are [day, slot].
    solar_w: Floats
    outside_c: Floats
    tariffs: dict[str, Floats]  # of a kWh, by objective: in kWh, in kg, and in the prices' currency
    job_days: dict[int, Jobs]
    forecast: Sky | None = None  # its parts are [day, slot], with NaN where there is none

    def sky(self, days: Sequence[int]) -> Sky:
        return _in_a_row(self.outcome, days)

    @property
    def outcome(self) -> Sky:
        return Sky(self.solar_w, self.outside_c, self.tariffs[self.scenario.objective])

    def jobs(self, days: list[Jobs], count: int, rng: np.random.Generator) -> list[Jobs]:
        return workload.at_load(days, count, self.cluster, self.scenario.load, rng)

    def world(self, days: Sequence[int], jobs: list[Jobs], rng: np.random.Generator) -> World:
        """The jobs start over when they run out."""
        hosts = self.cluster.hosts
        count = rng.poisson(self.scenario.failures_per_host_year * hosts * len(days) / 365)
        times_s = np.sort(rng.uniform(0, len(days) * DAY_S, count))
        return World(
            self.cluster,
            self.cluster.site(self.room),
            Guards(),
            workload.in_a_row([jobs[n % len(jobs)] for n in range(len(days))]),
            self.sky(days),
            Failures(times_s, rng.integers(hosts, size=count), rng.random(count) < FATAL_SHARE),
            forecasts_of(_in_a_row(self.forecast, days)) if self.forecast else NO_FORECASTS,
        )

    def on(self, day: str | None) -> "Setup":
        return replace(self, scenario=replace(self.scenario, day=day))

    def days(self) -> list[int]:
        """Those of the scenario: all, or its one day repeated."""
        names = [f"{day:%m-%d}" for day in self.dates]
        if not self.scenario.day:
            return list(range(len(names)))
        if self.scenario.day not in names:
            raise InputError(f"{self.scenario.title}: the day {self.scenario.day} is not covered")
        return [names.index(self.scenario.day)] * REPEATS

    def trial(self) -> Trial:
        scenario, numbers, days = self.scenario, list(self.job_days), self.days()
        if scenario.trace_day and scenario.trace_day not in numbers:
            raise InputError(
                f"trace day {scenario.trace_day} has few jobs or none: "
                f"the busy days run from {numbers[0]} to {numbers[-1]}"
            )
        first = numbers.index(scenario.trace_day or (self.test_trace_day if scenario.day else numbers[0]))
        rotated = [self.job_days[number] for number in numbers[first:] + numbers[:first]]
        rng = np.random.default_rng([scenario.seed, 1])
        world = self.world(
            days, self.jobs(rotated, 1 if scenario.day else min(len(numbers), len(days)), rng), rng
        )
        if scenario.day:
            return Trial(world, slice(SCORED_REPEAT * DAY_SLOTS, (SCORED_REPEAT + 1) * DAY_SLOTS))
        return Trial(world)

    @property
    def test_trace_day(self) -> int:
        return list(self.job_days)[:TEST_TRACE_DAY][-1]


def _in_a_row(by_day: Sky, days: Sequence[int]) -> Sky:
    return Sky._make(part[list(days)].ravel() for part in by_day)


def site_of(scenario: SiteScenario) -> tuple[Cluster, Room]:
    wake_s = float(scenario.wake_time_s)
    cluster = Cluster(scenario.hosts, scenario.cores, float(scenario.idle_w), float(scenario.peak_w), wake_s)
    cluster = cluster._replace(
        idle_s=max(wake_s, cluster.idle_s) if scenario.sleep else math.inf,
        due_lead_s=QUEUE_LEAD_S + START_LEAD_S + wake_s,
    )
    peak_w = cluster.hosts * cluster.peak_w
    return cluster, read_room(scenario.room) if scenario.room else Room().scaled(peak_w / PARASOL_PEAK_W)


def load_setup(scenario: SiteScenario) -> Setup:
    cluster, room = site_of(scenario)
    peak_w = cluster.hosts * cluster.peak_w
    choices = scenario.read
    weather = read_weather(scenario.weather, choices.of("weather")) if scenario.weather else default_weather()
    full_sun_w = PARASOL_SOLAR_SHARE * peak_w if scenario.solar_kw is None else 1000 * scenario.solar_kw
    solar_w, pv_scale = weather.sun * full_sun_w, 1.0
    if scenario.pv:
        solar_w = solar_and_grid.on_slots(solar_and_grid.read_pv(scenario.pv, choices.of("pv")), weather)
        if scenario.solar_kw is not None and np.nan_to_num(solar_w).any():
            pv_scale = 1000 * scenario.solar_kw / np.nanmax(solar_w)
            solar_w *= pv_scale
    tariffs = {ENERGY: np.ones(len(solar_w))}
    for name, key, path, read in (
        (CARBON, "carbon", scenario.carbon, solar_and_grid.read_carbon),
        (COST, "price", scenario.price, solar_and_grid.read_price),
    ):
        if path:
            tariffs[name] = solar_and_grid.on_slots(read(path, choices.of(key)), weather) / 1000
    covered = solar_and_grid.covered_days(sum(tariffs.values(), solar_w))
    if not covered.any():
        raise InputError(f"{scenario.title}: the files have no whole day of the year in common")
    if not covered.all():
        LOG.warning(
            "%d of the weather's %d days are in all the files, and are used", covered.sum(), len(covered)
        )

    def by_day(values: Floats) -> Floats:
        return values.reshape(-1, DAY_SLOTS)[covered]

    rng = np.random.default_rng(scenario.seed)
    if scenario.trace:
        log = read_jobs(scenario.trace, choices.of("trace"))
    else:
        log = workload.generate(workload.Traits(), cluster, scenario.load, GENERATED_DAYS, rng)
    demand = workload.Demand(scenario.deferrable, scenario.deadlines_h, scenario.max_run_h)
    setup = Setup(
        scenario,
        cluster,
        room,
        [weather.first_day + timedelta(day) for day in np.flatnonzero(covered).tolist()],
        by_day(solar_w),
        by_day(weather.outside_c),
        {name: by_day(values) for name, values in tariffs.items()},
        workload.split_days(workload.usable(log, cluster, demand, rng), every_day=not scenario.load),
    )
    forecast = Sky._make(map(by_day, read_forecasts(scenario, weather, full_sun_w, pv_scale)))
    if scenario.synthetic_forecast:
        made = synthetic_forecast(
            setup.outcome, scenario.objective, np.random.default_rng([scenario.seed, 2])
        )
        forecast = Sky._make(
            own if np.isfinite(own).any() else other for own, other in zip(forecast, made, strict=True)
        )
    return replace(setup, forecast=forecast) if np.isfinite(forecast).any() else setup
