import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_green.core.migration.planner import Hosts, Servers, next_moves, plan_moves
from nova_green.core.migration.relief import relief_targets
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.headroom import Capacity, Demand
from nova_green.server_models import SERVER_MODELS

MODELS = {model.name: model for model in SERVER_MODELS}
DAY_S = 86_400.0
SETTINGS = ConsolidationSettings()


def cloud(models, placed, use=0.2, age_s=DAY_S):
    """`placed` holds (host, vCPUs), with 2 GB for each vCPU."""
    models, count = [MODELS[name] for name in models], len(models)
    host, vcpus = np.array([h for h, _ in placed]), np.array([float(v) for _, v in placed])
    total = np.array([(model.vcpus, model.ram_gb) for model in models], dtype=float)
    used = np.bincount(host, vcpus, count)[:, None] * [1, 2]
    site = Hosts(
        capacity=Capacity(("VCPU", "MEMORY_GB"), total, used, total),
        cpus=total[:, 0],
        busy_cpus=used[:, 0] * use,
        curves_w=np.array([model.power_w for model in models], dtype=float),
        sleep_w=np.full(count, 10.0),
        **{name: np.ones(count, bool) for name in ("awake", "may_receive", "may_drain")},
        **{name: np.zeros(count, bool) for name in ("asleep", "draining", "overloaded")},
        kind=np.zeros(count, int),
        compatible=np.ones((1, 1), bool),
    )
    servers = Servers(
        host=host,
        size=vcpus[:, None] * [1, 2],
        vcpus=vcpus,
        ram_gb=2 * vcpus,
        age_s=np.full(len(host), age_s),
        movable=np.ones(len(host), bool),
        apart=np.full(len(host), -1),
        needs=np.zeros(len(host), int),
        allowed=np.ones((1, count), bool),
    )
    return site, servers


def drained(site, servers, demands=(), options=SETTINGS):
    return {
        drain.host: {target for _, target in drain.moves}
        for drain in plan_moves(site, servers, demands, options)
    }


def test_the_inefficient_host_is_emptied_even_if_it_is_the_fuller():
    assert drained(*cloud(["hpc-node", "r7425"], [(0, 16), (0, 16), (1, 2)])) == {0: {1}}


def test_an_empty_target_costs_its_idle_power_only_if_it_could_sleep():
    site, servers = cloud(["r820", "r740"], [(0, 4)], use=0)
    held_awake = site._replace(may_drain=np.array([True, False]))
    savings_w = [plan_moves(one, servers, (), SETTINGS)[0].saving_w for one in (site, held_awake)]
    assert savings_w == pytest.approx([110 - 49.8, 110 - 10])


@pytest.mark.parametrize("pinned", [False, True])
def test_an_empty_host_that_would_be_cheapest_when_full_does_not_stall_a_small_drain(pinned):
    site, servers = cloud(["r740", "r740", "r7425"], [(0, 8), (1, 80)], use=0.2)
    servers.movable[1] = not pinned
    assert drained(site, servers)[0] == {1}


def test_allocations_decide_what_fits_however_idle_the_servers():
    assert drained(*cloud(["r820", "r730"], [(0, 32), (1, 64)], use=0.01)) == {}


def test_no_target_is_taken_over_the_load_limit():
    assert drained(*cloud(["r820", "r730"], [(0, 16), (1, 68)], use=1.0)) == {}
    assert drained(*cloud(["r820", "r730"], [(0, 16), (1, 68)], use=0.5)) == {0: {1}}


def test_young_servers_are_left_to_end_by_themselves():
    placed = [(0, 1)] * 10 + [(1, 80)]
    assert drained(*cloud(["r740", "r7425"], placed, age_s=300)) == {}
    assert drained(*cloud(["r740", "r7425"], placed)) == {0: {1}}


def test_the_minimum_gain():
    site, servers = cloud(["r740", "r7425"], [(0, 4), (1, 120)])
    (drain,) = plan_moves(site, servers, (), SETTINGS)
    # 49.8 W idle and 4.6 W of load, less 10 W asleep and 1.0 W on the target.
    assert drain.saving_w == pytest.approx(43.4, abs=0.3)
    assert drained(site, servers, options=ConsolidationSettings(min_gain_wh=1.05 * drain.gain_wh)) == {}


def test_a_host_is_not_emptied_only_to_stay_on_as_a_spare():
    site, servers = cloud(["r7425", "r7425"], [(0, 4), (1, 64)])
    room = Demand("spare", np.ones(2, bool), np.array([16.0, 32.0]), 6)
    assert drained(site, servers) == {0: {1}}
    assert drained(site, servers, [room]) == {}


def test_an_inefficient_host_is_emptied_if_a_better_one_can_wake_as_the_spare():
    site, servers = cloud(["hpc-node", "r7425", "r7425"], [(0, 4), (1, 64)], use=0.01)
    site.awake[2] = site.may_receive[2] = False
    room = Demand("spare", np.ones(3, bool), np.array([16.0, 32.0]), 6)
    assert drained(site, servers, [room]) == {}
    site.asleep[2] = True
    assert drained(site, servers, [room]) == {0: {1}}


def test_members_of_an_anti_affinity_group_move_one_at_a_time():
    site, servers = cloud(["r820", "r820", "r7425", "r7425"], [(0, 4), (1, 4), (2, 100), (3, 100)])
    servers.apart[:2] = 7
    drains = plan_moves(site, servers, (), SETTINGS)
    assert sorted(target for drain in drains for _, target in drain.moves) == [2, 3]
    assert len(next_moves(drains, servers, 0, [], 0, SETTINGS)) == 1
    assert not next_moves(drains, servers, 1, [7], 0, SETTINGS)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_every_plan_keeps_every_rule_and_planning_comes_to_rest(seed):
    rng = np.random.default_rng(seed)
    models = rng.choice(list(MODELS), 10)
    placed = [(host, rng.choice([1, 2, 4, 8])) for host in range(10) for _ in range(rng.integers(1, 8))]
    use = rng.random() * 0.8
    site, servers = cloud(models, placed, use)
    count = len(placed)
    site = site._replace(kind=rng.integers(2, size=10), compatible=np.array([[True, True], [False, True]]))
    allowed = rng.random((2, 10)) < [[1], [0.5]]
    servers = servers._replace(
        movable=rng.random(count) < 0.95, needs=rng.integers(2, size=count), allowed=allowed
    )
    group = np.unique(servers.host, return_index=True)[1][:3]
    servers.apart[group] = 0
    for _ in range(5):
        drains = plan_moves(site, servers, (), SETTINGS)
        for drain in drains:
            for server, target in drain.moves:
                assert servers.movable[server] and servers.host[server] == drain.host
                assert allowed[servers.needs[server], target]
                assert site.compatible[site.kind[drain.host], site.kind[target]]
                servers.host[server] = target
            assert drain.host not in servers.host and drain.gain_wh > 0
        after, _ = cloud(models, list(zip(servers.host, servers.vcpus, strict=True)), use)
        site = after._replace(kind=site.kind, compatible=site.compatible)
        assert (site.capacity.used <= site.capacity.total).all()
        assert len(set(servers.host[group])) == 3
    assert not drains


@pytest.mark.parametrize(
    ("states", "moves_per_hour", "targets"),
    [
        (("asleep", "asleep"), 120, [2]),  # the more efficient
        (("waking", "asleep"), 120, [1]),
        (("awake", "asleep"), 120, [1]),  # which must stay awake until the moves start
        (("unusable", "unusable"), 120, []),
        (("asleep", "asleep"), 0, []),
    ],
)
def test_which_empty_host_an_overloaded_one_needs(states, moves_per_hour, targets):
    site, servers = cloud(["r730", "r820", "r7425"], [(0, 8)] * 11, use=1.0)
    states, options = np.array(["awake", *states]), ConsolidationSettings(max_moves_per_hour=moves_per_hour)
    awake, wakeable = states == "awake", np.isin(states, ["asleep", "waking"])
    site = site._replace(
        awake=awake, may_receive=awake, asleep=states == "asleep", overloaded=np.arange(3) == 0
    )
    found = relief_targets(site, servers, plan_moves(site, servers, (), options), wakeable, options)
    assert [one.target for one in found] == targets
