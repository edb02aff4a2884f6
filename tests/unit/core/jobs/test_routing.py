"""The features, the rule and the shipped policies, on sites as a live controller sees them."""

import numpy as np
import pytest

from nova_green.core.jobs.routing import ROUTING_FEATURES, JobToRoute, Sites, green_surplus, routing_features
from nova_green.core.placement.features import placement_features
from nova_green.core.placement.rules import Hosts, Request
from nova_green.core.power import CURVE_LOADS
from nova_green.policy.file import load_policy
from nova_green.policy.source import policy_path
from nova_green_sim.multisite.run import local_path

SHIPPED = policy_path("learned", "routing")


def live_sites(rng, count, busy=None):
    """Of like hosts, but from 128 to 70,000 CPUs, and without panels."""
    cpus = 64 * np.exp(rng.uniform(1, 7, count)).round()
    busy = rng.uniform(0.05, 0.7, count) if busy is None else np.full(count, busy)
    awake = np.minimum(busy + rng.choice([0.1, 1]), 1)
    it_w, ones = cpus * (2 * awake + 6 * busy), np.ones(count)
    return Sites(np.zeros(count), it_w, 2 * cpus, 8 * cpus, cpus, busy, awake, ones, ones)


def live_job(rng, count):
    duration_s = rng.choice([np.nan, 60, 3600, 30_000])
    return JobToRoute(rng.choice([1.0, 2.0, 8.0]), 4.0, duration_s, np.full(count, rng.choice([0.0, 120.0])))


@pytest.fixture(scope="module", params=["rule", "shipped"])
def choose(request):
    if request.param == "rule":
        return lambda sites, job: green_surplus(sites, job).argmax()
    policy = load_policy(SHIPPED, "routing")
    return lambda sites, job: policy.score(routing_features(sites, job)).argmax()


@pytest.mark.parametrize("count", [2, 5, 50])
@pytest.mark.parametrize("tariffs", [(50, 500), (-40, 90), (-0.09, -0.01)])
class TestLiveSites:
    def test_a_solar_surplus_wins_whatever_the_tariff(self, choose, count, tariffs):
        rng = np.random.default_rng(0)
        for _ in range(100):
            sites, sunny = (
                live_sites(rng, count)._replace(tariff=rng.uniform(*tariffs, count)),
                rng.integers(count),
            )
            sites.solar_w[sunny] = sites.it_w[sunny] * rng.uniform(1.2, 3) + 100
            assert choose(sites, live_job(rng, count)) == sunny

    def test_without_sun_the_lowest_tariff_wins(self, choose, count, tariffs):
        rng = np.random.default_rng(1)
        for _ in range(100):
            sites = live_sites(rng, count, rng.uniform(0.05, 0.7))._replace(
                tariff=rng.uniform(*tariffs, count)
            )
            paid = sites.tariff[choose(sites, live_job(rng, count))]
            assert paid <= sites.tariff.min() + 0.02 * np.ptp(sites.tariff)  # among 50, some nearly tie

    def test_a_much_lower_tariff_outweighs_unlike_loads(self, choose, count, tariffs):
        rng = np.random.default_rng(2)
        for _ in range(100):
            sites, cheap = (
                live_sites(rng, count)._replace(tariff=np.full(count, tariffs[1])),
                rng.integers(count),
            )
            sites.tariff[cheap] = tariffs[0]
            assert choose(sites, live_job(rng, count)) == cheap


def test_with_one_tariff_the_rule_is_the_papers_greatest_surplus():
    rng = np.random.default_rng(3)
    for solar_w in (0, 100, 10**6):
        sites = live_sites(rng, 9)._replace(solar_w=rng.uniform(0, solar_w, 9))
        assert green_surplus(sites, live_job(rng, 9)).argmax() == (sites.solar_w - sites.it_w).argmax()


def test_features_do_not_depend_on_units():
    rng = np.random.default_rng(4)
    sites = live_sites(rng, 6)._replace(solar_w=rng.uniform(0, 10**5, 6), tariff=rng.uniform(-20, 80, 6))
    fields = ("solar_w", "it_w", "idle_w", "peak_w", "speed", "tariff")
    scaled, job = (
        sites._replace(**{name: 1000 * getattr(sites, name) for name in fields}),
        live_job(rng, 6),
    )
    np.testing.assert_allclose(routing_features(scaled, job), routing_features(sites, job), atol=1e-6)


@pytest.mark.parametrize("value", [0.0, -1.0, np.nan, np.inf])
@pytest.mark.parametrize("field", Sites._fields)
def test_features_are_shares_whatever_a_site_reports(field, value):
    rng = np.random.default_rng(5)
    sites = live_sites(rng, 3)._replace(**{field: np.full(3, value)})
    with np.errstate(all="ignore"):
        features = routing_features(sites, live_job(rng, 3))
    assert features.shape == (3, len(ROUTING_FEATURES))
    assert ((features >= 0) & (features <= 1)).all()


@pytest.mark.parametrize("overcommit", [1, 4])
@pytest.mark.parametrize("site", range(10))
def test_a_sites_own_policy_prefers_an_efficient_host_in_use(site, overcommit):
    policy = load_policy(local_path(SHIPPED, site), "placement")
    idle_w, peak_w = np.array([[200, 80, 80], [800, 400, 400]])[..., None]
    cpus, used = np.full(3, 48.0), np.array([20.0, 0.0, 20.0])
    curves_w = idle_w + (peak_w - idle_w) * CURVE_LOADS
    hosts = Hosts(cpus, used, cpus * overcommit, used * overcommit, np.full(3, 256.0), 2 * used, curves_w)
    assert policy.score(placement_features(hosts, Request(2, 4, 2))).argmax() == 2
