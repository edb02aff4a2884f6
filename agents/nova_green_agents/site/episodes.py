"""What a policy is trained and validated on: one scenario, or many sites drawn at random."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from nova_green.core.arrays import Floats
from nova_green_sim.site import workload
from nova_green_sim.site.episodes import Days, Episode, divide
from nova_green_sim.site.forecast_errors import blurred, clear_sky_w, synthetic_forecast
from nova_green_sim.site.scenario import CARBON, COST, ENERGY, SiteScenario
from nova_green_sim.site.setup import load_setup, site_of
from nova_green_sim.site.world import DAY_SLOTS, NO_FORECASTS

RANDOM_SITES = "random sites"
SITE_COUNT, JOB_DAYS = 96, 8
VALIDATION_DAYS = 4
SETTLED_SHARE = 0.25  # of episodes, whose days are all alike
BLIND_SHARE = 0.4  # of episodes, which have no forecast even if their site has
WARM_C = 25.0
FLICKER_SHARE = 0.35  # of the sites, whose sun changes from slot to slot, and not by the hour


class Sites(NamedTuple):
    training: list[Days]
    validation: list[Days]

    def draw(self, count: int, rng: np.random.Generator) -> Episode:
        days = self.training[rng.integers(len(self.training))]
        # Warm days are few, and hold all that there is to learn about the AC.
        odds = 1.0 + (days.setup.outside_c.max(axis=1)[days.days] > WARM_C)
        first = int(rng.choice(len(odds), p=odds / odds.sum()))
        episode = days.episode(first, count, rng, stride=int(rng.random() > SETTLED_SHARE))
        return _blind(episode) if rng.random() < BLIND_SHARE else episode

    def validation_episodes(self, count: int, rng: np.random.Generator) -> list[Episode]:
        """Spread evenly over the sites and the year."""
        chosen = [self.validation[n % len(self.validation)] for n in range(count)]
        episodes = [
            days.episode(n * len(days.days) // count, VALIDATION_DAYS, rng) for n, days in enumerate(chosen)
        ]
        return [_blind(episode) if rng.random() < BLIND_SHARE else episode for episode in episodes]


def _blind(episode: Episode) -> Episode:
    return episode._replace(world=episode.world._replace(forecasts=NO_FORECASTS))


def own_site(scenario: SiteScenario, rng: np.random.Generator) -> Sites:
    training, validation = divide(load_setup(scenario), rng)
    return Sites([training], [validation])


def random_sites(count: int, rng: np.random.Generator) -> Sites:
    """Greensboro's year, made warmer or cooler and brighter or duller. Jobs and tariffs are generated."""
    base, parts = load_setup(SiteScenario()), []
    for _ in range(count):
        scenario = replace(
            base.scenario,
            hosts=int(rng.choice((24, 32, 32, 32, 48))),
            idle_w=rng.choice((20.0, rng.uniform(15, 55)), p=(0.7, 0.3)),
            load=rng.triangular(0.25, 0.5, 0.72),
            objective=rng.choice((ENERGY, COST), p=(0.7, 0.3)),
        )
        cluster, room = site_of(scenario)
        traits = workload.Traits(
            median_run_s=rng.uniform(130, 350),
            run_sigma=rng.uniform(1.4, 1.9),
            whole_host=rng.uniform(0.05, 0.35),
            mean_batch=rng.uniform(1, 1.6),
            daily_swing=rng.uniform(0, 0.35),
            peak_hour=rng.uniform(0, 24),
            hourly_sigma=rng.uniform(0.1, 0.3),
        )
        deadlines_h = [(12.0,), (12.0,), (12.0,), (6.0,), (24.0,), (6.0, 12.0, 12.0, 24.0)][rng.integers(6)]
        deferrable = rng.choice((rng.triangular(0.4, 0.75, 0.9), rng.uniform(0.05, 0.4)), p=(0.88, 0.12))
        demand = workload.Demand(deferrable, deadlines_h)
        log = workload.generate(traits, cluster, scenario.load, JOB_DAYS, rng)
        sun = rng.triangular(0.3, 1.0, 1.3) * (scenario.objective == ENERGY or rng.random() < 0.4)
        solar_w = _flickering(base.solar_w, rng) if rng.random() < FLICKER_SHARE else base.solar_w
        setup = replace(
            base,
            scenario=scenario,
            cluster=cluster,
            room=room,
            solar_w=solar_w * sun * scenario.hosts / base.scenario.hosts,
            outside_c=base.outside_c + rng.uniform(-3, 11),
            tariffs={COST: _tariff(len(base.dates), rng)} if scenario.objective == COST else base.tariffs,
            job_days=workload.split_days(workload.usable(log, cluster, demand, rng)),
        )
        # One tariff in three is forecast as carbon is, with errors.
        like = CARBON if scenario.objective == COST and rng.random() < 1 / 3 else scenario.objective
        parts.append(divide(replace(setup, forecast=synthetic_forecast(setup.outcome, like, rng)), rng))
    return Sites([training for training, _ in parts], [validation for _, validation in parts])


def _flickering(solar_w: Floats, rng: np.random.Generator) -> Floats:
    """With passing clouds, most of all under a sky that is half clear."""
    smooth_w, clear_w = blurred(solar_w, 1).clip(0), clear_sky_w(solar_w)
    clouds = lfilter([0.7], [1, -0.7], rng.standard_normal(solar_w.size)).reshape(solar_w.shape)
    return np.clip(smooth_w + 0.5 * clouds * np.minimum(smooth_w, clear_w - smooth_w), 0, None)


def _tariff(days: int, rng: np.random.Generator) -> Floats:
    """Hourly, around 1: a daily shape with one peak or two, and a slow wander."""
    turn = 2 * np.pi * np.arange(24 * days) / 24
    shape = sum(rng.uniform(0, 0.35 / n) * np.cos(n * turn + rng.uniform(0, 2 * np.pi)) for n in (1, 2))
    wander = np.convolve(rng.normal(0, rng.uniform(0.01, 0.09), len(turn)), 0.93 ** np.arange(48), "same")
    return np.exp(shape + wander).repeat(DAY_SLOTS // 24).reshape(days, -1)
