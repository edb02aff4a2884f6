import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_green.core.placement.features import cost_features, placement_features
from nova_green.core.placement.lifetimes import Forecast
from nova_green.core.placement.rules import Hosts, Request
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud.engine import world_of
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of

AMOUNTS = st.sampled_from([0.0, 0.5, 1.0, 64.0, 1e6])
CURVES = st.lists(st.floats(0.01, 30_000), min_size=11, max_size=11).map(sorted)


def boot(fleet, count, ratio, gb_per_vcpu=2):
    """Hosts chosen for servers of 8 vCPUs that stay."""
    trace = trace_of(
        np.arange(count * 1.0), np.full(count, 1e6), *np.full((2, count), [[8.0], [8 * gb_per_vcpu]])
    )
    trace = trace._replace(busy_cpus=trace.vcpus / ratio)
    world = world_of(fleet._replace(vcpus=fleet.cpus * ratio), trace, expected_use=1 / ratio)
    return simulate(world, find_policy("learned")).host_of.tolist()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(*[AMOUNTS] * 6, CURVES, AMOUNTS), min_size=1, max_size=4), st.tuples(*[AMOUNTS] * 4)
)
def test_features_are_bounded(rows, request):
    *columns, stay_s = map(np.array, zip(*rows, strict=True))
    forecast = Forecast(stay_s, request[3], np.nan, stay_s, consolidated=True)
    features = cost_features(Hosts(*columns), Request(*request[:3]), forecast)
    assert (np.abs(features) <= 2).all()


def test_features_ignore_the_scale_of_the_watts():
    fleet, used = fleet_of(SERVER_MODELS, 1), np.arange(5) * 20.0
    hosts = Hosts(fleet.cpus, used / 8, fleet.cpus * 4, used, fleet.ram_gb, used * 2, fleet.curves_w)
    scaled, request = hosts._replace(curves_w=hosts.curves_w * 0.03), Request(4, 8, 1)
    assert placement_features(scaled, request) == pytest.approx(placement_features(hosts, request), abs=1e-5)


@pytest.mark.parametrize(("ratio", "on_r7425", "on_r730"), [(1, 16, 11), (4, 32, 22)])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_the_most_efficient_models_fill_first(ratio, on_r7425, on_r730, noise):
    fleet = fleet_of(SERVER_MODELS, 1)
    fleet = fleet._replace(
        curves_w=np.sort(fleet.curves_w * np.random.default_rng(0).normal(1, noise, (5, 11)))
    )
    chosen = [SERVER_MODELS[host].name for host in boot(fleet, on_r7425 + on_r730, ratio)]
    assert chosen == ["r7425"] * on_r7425 + ["r730"] * on_r730


@pytest.mark.parametrize("model", SERVER_MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("hosts", [3, 1000])
@pytest.mark.parametrize(("ratio", "gb_per_vcpu"), [(1, 2), (4, 1), (16, 1)])
def test_identical_hosts_are_packed(model, hosts, ratio, gb_per_vcpu):
    per_host = model.vcpus * min(ratio, 4) // 8
    assert len(set(boot(fleet_of([model], hosts), 2 * per_host, ratio, gb_per_vcpu))) == 2


def test_where_it_has_shown_no_gain_it_decides_as_cheapest_does():
    fleet = fleet_of(SERVER_MODELS, 6)
    world = world_of(fleet, generate(Workload(days=2), fleet, np.random.default_rng(99)))
    assert (
        simulate(world, find_policy("learned")).host_of.tolist()
        == simulate(world, "cheapest").host_of.tolist()
    )
