import json

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.errors import InputError
from nova_green_sim.pools.demand import world_of
from nova_green_sim.pools.queues import serve
from nova_green_sim.pools.run import simulate
from nova_green_sim.pools.scenario import POLICIES, PoolsScenario, find_pools_scenario
from tests.support.report_pages import shown


def test_one_server_has_the_response_time_of_an_mm1_queue():
    busy_s = np.zeros(1)
    demands, responses_ms = np.array([serve(busy_s, 60.0, 100.0, 7919 * seed) for seed in range(1000)]).T
    assert demands.mean() == pytest.approx(60, rel=0.01)
    assert np.average(responses_ms, weights=demands) == pytest.approx(1000 / (100 - 60), rel=0.03)


def sped_up(world, times):
    return world._replace(demand_per_s=world.demand_per_s[::times], rate_per_s=world.rate_per_s[::times])


def short(**fields):
    return sped_up(world_of(PoolsScenario(**fields)), 6)


def test_every_method_lies_between_the_static_split_and_the_bound():
    world = short()
    utility = {name: simulate(world, name).utility.mean() for name in POLICIES}
    for name in ("model", "sarsa", "hybrid"):
        assert utility["random"] < utility["static"] < utility[name] < utility["bound"]


def test_no_method_sees_the_future_and_a_delay_costs_utility():
    world = short(applications=3)
    other = world._replace(demand_per_s=np.vstack([world.demand_per_s[:1500], world.demand_per_s[1500:] / 9]))
    first, second = simulate(world, "hybrid"), simulate(other, "hybrid")
    assert (first.counts[:1501] == second.counts[:1501]).all() and (first.counts != second.counts).any()
    assert first.counts.sum(axis=1).max() == 5
    assert simulate(world._replace(delay_s=60.0), "hybrid").utility.mean() < first.utility.mean()


def test_a_trace_gives_its_whole_days_scaled_to_the_peak(tmp_path):
    rows = [f"{day}.6.1998 {hour:02}:00;{day * hour}" for day in (13, 14, 15) for hour in range(24)]
    (path := tmp_path / "web.csv").write_text("Our site\nPeriod;Count\n" + "\n".join(rows[5:]))
    demand = world_of(PoolsScenario(trace=path, applications=3)).demand_per_s
    assert demand.shape == (17_280, 2) and demand.max(axis=0) == pytest.approx([325, 325])
    assert demand[720 * 12 + 360, 0] == pytest.approx(325 * 12 / 23)
    with pytest.raises(InputError, match="has 1 whole days"):
        world_of(PoolsScenario(trace=path, applications=3, day="6-15"))
    with pytest.raises(InputError, match="not one of its whole days"):
        world_of(PoolsScenario(trace=path, day="06-13"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("drift = 2", "drift is 2"),
        ("policies = ['sjf']", "sjf: not one of"),
        ("day = '06-01'", "needs a trace"),
    ],
)
def test_a_bad_scenario_names_its_cause(tmp_path, line, cause):
    (path := tmp_path / "s.toml").write_text(f"version = 1\nbase = 'pools'\n{line}")
    with pytest.raises(InputError, match=cause):
        find_pools_scenario(str(path))


def test_the_commands(tmp_path, capsys, monkeypatch):
    assert (
        main(["simulate", "pools", "--policy", "model", "--report", str(tmp_path / "a.html"), "-f", "json"])
        == 0
    )
    assert 100 < json.loads(capsys.readouterr().out)[0]["utility"] < 180
    monkeypatch.setattr("nova_green_sim.pools.demand.world_of", lambda given: sped_up(world_of(given), 24))
    assert "with the policy “model”. Simulated period" in shown((tmp_path / "a.html").read_text())
    assert main(["reproduce", "arbiter", "--report", str(tmp_path / "b.html"), "-f", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(row["applications"], row["policy"]) for row in rows] == [
        (n, name) for n in (2, 3) for name in POLICIES
    ]
    assert "Values by sarsa" in (tmp_path / "b.html").read_text()
