import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nova_green.core.migration.planner import plan_moves
from nova_green.core.migration.rebalance import plan_rebalance
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.power import power_w
from tests.unit.core.migration.test_planner import DAY_S, MODELS, SETTINGS, cloud

WARM = (1, 32, 20)  # takes host 1 past the steep start of its curve


def measured(models, placed):
    """`placed` holds (host, vCPUs, busy CPUs). Each host also has a small server that cannot move."""
    placed = [*placed, *((host, 1, 0) for host in range(len(models)))]
    site, servers = cloud(models, [one[:2] for one in placed])
    busy = np.array([float(one[2]) for one in placed])
    servers.movable[-len(models) :] = False
    site = site._replace(busy_cpus=np.bincount(servers.host, busy, len(models)))
    return site, servers._replace(busy_cpus=busy, usual_cpus=busy, watched_s=np.full(len(busy), DAY_S))


def moves(site, servers, options=SETTINGS):
    return [move for drain in plan_rebalance(site, servers, options) for move in drain.moves]


def carry_out(site, servers, planned):
    for server, target in planned:
        for host, sign in ((servers.host[server], -1), (target, 1)):
            site.capacity.used[host] += sign * servers.size[server]
            site.busy_cpus[host] += sign * servers.busy_cpus[server]
        servers.host[server] = target


def total_w(site):
    return power_w(site.curves_w, site.busy_cpus / site.cpus).sum()


def test_only_the_busy_server_goes_to_the_cheaper_watts():
    site, servers = measured(["r820", "r7425"], [(0, 8, 0.1), (0, 8, 6), WARM])
    before_w, (drain,) = total_w(site), plan_rebalance(site, servers, SETTINGS)
    assert (drain.moves, drain.empties) == ([(1, 1)], False)
    carry_out(site, servers, drain.moves)
    assert drain.saving_w == pytest.approx(before_w - total_w(site))
    assert not moves(site, servers)


@pytest.mark.parametrize(
    "change",
    [{"watched_s": 60.0}, {"usual_cpus": np.nan}, {"cold": True}, {"apart": np.array([3, -1, -1, 3])}],
    ids=lambda change: next(iter(change)),
)
def test_a_server_stays_if_its_use_is_unknown_or_it_may_not_go(change):
    site, servers = measured(["r820", "r7425"], [(0, 8, 6), WARM])
    assert moves(site, servers) and not moves(site, servers._replace(**change))


@pytest.mark.parametrize("options", [{"rebalance": False}, {"min_gain_wh": 1e5}, {"load_limit_pct": 5}])
def test_the_settings_hold(options):
    assert not moves(*measured(["r820", "r7425"], [(0, 8, 6), WARM]), ConsolidationSettings(**options))


def test_an_idle_server_makes_room_first():
    site, servers = measured(["r820", "r7425"], [(0, 8, 7), (1, 8, 0), (1, 116, 20)])
    assert moves(site, servers) == [(1, 0)]
    carry_out(site, servers, [(1, 0)])
    assert moves(site, servers) == [(0, 1)]


def test_relief_takes_the_server_that_is_really_busy():
    site, servers = measured(["r820", "r7425"], [(0, 8, 0), (0, 8, 8), (1, 100, 20)])
    servers.movable[:] = True
    site = site._replace(overloaded=np.array([True, False]), busy_cpus=np.array([60.0, 20.0]))
    servers = servers._replace(busy_cpus=np.array([0.1, 8, 20, 51.9, 0]))
    servers.movable[3] = False
    (relief,) = plan_moves(site, servers, (), SETTINGS)
    assert relief.moves[0] == (1, 1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6))
@example(48)
@example(904)
def test_steady_load_comes_to_rest_at_less_power_and_overfills_nothing(seed):
    rng = np.random.default_rng(seed)
    models = rng.choice(list(MODELS), 5).tolist()
    placed = [
        (host, 8, 8 * rng.random() ** 4)
        for host, name in enumerate(models)
        for _ in range(rng.integers((MODELS[name].vcpus - 1) // 8 + 1))
    ]
    site, servers = measured(models, placed)
    before_w, count = total_w(site), 0
    while planned := moves(site, servers):
        carry_out(site, servers, planned)
        assert (site.capacity.used <= site.capacity.total).all()
        count += len(planned)
        assert count <= 2 * len(placed)
    assert total_w(site) < before_w if count else total_w(site) == before_w
