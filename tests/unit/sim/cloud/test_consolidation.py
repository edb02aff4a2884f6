"""Moves, the production scenario and Watcher's first fit, on clouds small enough to follow by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.errors import InputError
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import world_of
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.run import simulate, write_decisions
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.cpu_use import CpuUse, read_cpu_use
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of

GOOD = ServerModel("good", 10, 40, 5, tuple(range(100, 201, 10)))
BAD = ServerModel("bad", 10, 40, 5, tuple(range(500, 601, 10)))
IDEAL = Control(0, consolidation=NO_LOAD_LIMIT)
NEVER = np.inf


def world(vms, models=(GOOD, BAD), counts=1):
    """`vms` holds (arrival, lifetime, vCPUs), with 2 GB for each vCPU."""
    arrival_s, lifetime_s, vcpus = np.array(vms, dtype=float).T
    return world_of(fleet_of(models, counts), trace_of(arrival_s, lifetime_s, vcpus, 2 * vcpus))


# VM 1 is left alone on the bad host, and is first listed without VM 0 at 3,600 s.
STRANDED = [(0, 3100, 10), (0, NEVER, 4), (3200, NEVER, 1), (6000, 1, 1)]


def test_an_ideal_move_is_free_and_logged(tmp_path):
    outcome = simulate(cloud := world(STRANDED), "efficient", IDEAL)
    good_j = 3100 * 200 + 100 * 100 + 430 * 110 + 2370 * 150
    bad_j = 3630 * 540 + 600 * 500 + 1770 * 5
    assert outcome.energy_kwh * 3.6e6 == pytest.approx(good_j + bad_j)
    write_decisions(tmp_path / "log.csv", cloud, outcome)
    rows = ["time_s,vm,host", "0.0,0,0", "0.0,1,1", "3200.0,2,0", "3630.0,1,0", "6000.0,3,0"]
    assert (tmp_path / "log.csv").read_text().split() == rows


@pytest.mark.parametrize(("lifetime_s", "held_s"), [(NEVER, 18), (3635, 5)])
def test_a_realistic_move_holds_both_hosts(lifetime_s, held_s):
    cloud = world([STRANDED[0], (0, lifetime_s, 4), *STRANDED[2:]])
    slow = Control(
        300, ActivationSettings(warm_up_s=1e6, evacuation_reserve=False), consolidation=NO_LOAD_LIMIT
    )
    # With hosts to spare, no headroom is wanted on the one that is drained.
    cloud = cloud._replace(fleet=fleet_of((GOOD, BAD), np.array([1, 4])))
    moved, still = (simulate(cloud, "efficient", c) for c in (slow, slow._replace(consolidation=None)))
    assert [move.started_s for move in moved.moves] == [3630]
    assert (moved.energy_kwh - still.energy_kwh) * 3.6e6 == pytest.approx(held_s * 40)


def test_new_vms_avoid_a_draining_host():
    vms = [(0, 3100, 10), (0, NEVER, 6), (3200, NEVER, 1), (3610, 1, 1)]
    assert simulate(world(vms), "pack").host_of[[1, 3]].tolist() == [1, 1]
    assert simulate(world(vms), "pack", IDEAL).host_of[[1, 3]].tolist() == [1, 0]


def test_budgets_and_unmovable_vms():
    cloud = world([(0, NEVER, 1)] * 40 + [(5 * 3600, 1, 1)], counts=5)
    cloud.trace.movable[5] = False
    settings = replace(NO_LOAD_LIMIT, max_concurrent_moves=2, max_moves_per_hour=6)
    moves = simulate(cloud, "spread", IDEAL._replace(consolidation=settings)).moves
    times_s = np.array([move.started_s for move in moves])
    assert {move.source for move in moves} >= {6, 7, 8, 9} and 5 not in {move.source for move in moves}
    assert (times_s[6:] - times_s[:-6]).min() == 3600 and (times_s[2:] > times_s[:-2]).all()


def test_steady_load_gives_no_actions():
    def run(hours):
        vms = [(0, NEVER, size) for size in (1, 2, 4, 8, 16) * 12]
        cloud = world([*vms, (hours * 3600, 1, 1)], SERVER_MODELS, 3)
        # A short horizon, so that the VMs soon stop gaining from their age.
        settings = replace(NO_LOAD_LIMIT, horizon_s=6 * 3600)
        outcome = simulate(
            cloud, "spread", Control(300, ActivationSettings(interval_s=120), consolidation=settings)
        )
        return outcome.moves, outcome.wakes

    moves, wakes = run(12)
    assert len(moves) > 10
    assert run(48) == (moves, wakes)


def test_moves_do_not_depend_on_the_future():
    fleet = fleet_of(SERVER_MODELS, 3)
    trace = generate(Workload(days=1, peak_share=0.4), fleet, np.random.default_rng(0))
    cut_s = trace.span_s * 0.7
    endless = trace._replace(end_s=np.where(trace.end_s > cut_s, np.inf, trace.end_s))
    real, other = (
        [move for move in simulate(world_of(fleet, t), "spread", IDEAL).moves if move.started_s <= cut_s]
        for t in (trace, endless)
    )
    assert real == other != []


def test_watcher_packs_onto_the_busiest_host_whatever_it_draws():
    outcome = simulate(world(STRANDED), "efficient", IDEAL._replace(watcher_period_s=3600))
    assert [(move.vm, move.target) for move in outcome.moves] == [(2, 1)]


def overcommitted(vms, shares, hosts=2):
    cloud = world(vms, [GOOD], hosts)
    use = CpuUse(np.array(shares, dtype=float), np.array([0, len(shares)]))
    trace = cloud.trace._replace(busy_cpus=cloud.trace.vcpus * shares[0])
    fleet = cloud.fleet._replace(vcpus=cloud.fleet.cpus * 4)
    return cloud._replace(fleet=fleet, trace=trace, use=use, load_limit=0.8, expected_use=0.25)


def test_the_load_limit_goes_by_measured_and_expected_use():
    def hosts(share):
        return simulate(overcommitted([(0, 9, 10), (1, 9, 8)], [share]), "pack").host_of.tolist()

    assert (hosts(0.6), hosts(0.61)) == ([0, 0], [0, 1])


@pytest.mark.parametrize(("period_s", "overloaded_s"), [(None, 900), (3600, 2700)])
def test_overload_is_metered_and_relieved(period_s, overloaded_s):
    # Both are busy from 900 s. We wait 900 s more, and Watcher audits at 3,600 s.
    cloud = overcommitted([(0, NEVER, 6), (0, NEVER, 6), (6000, 1, 1)], [0.1] * 3 + [1.0] * 50)
    cloud.trace.movable[1] = False
    assert simulate(cloud, "pack").overloaded_pct == pytest.approx(100 * 5100 / 12_000)
    control = Control(0, consolidation=ConsolidationSettings(), watcher_period_s=period_s)
    outcome = simulate(cloud, "pack", control)
    assert [move.vm for move in outcome.moves] == [0]
    assert outcome.overloaded_pct == pytest.approx(100 * overloaded_s / 12_000)


def test_a_host_wakes_to_relieve_an_overloaded_one():
    cloud = overcommitted([(0, NEVER, 6), (0, NEVER, 6), (9000, 1, 1)], [0.1] * 3 + [1.0] * 50)
    eager = ActivationSettings(warm_up_s=0, min_on_s=0, min_empty_s=0, evacuation_reserve=False)
    outcome = simulate(cloud, "pack", Control(300, eager, consolidation=ConsolidationSettings()))
    # It is overloaded from 900 s, which counts at 1,800 s. The next cycle wakes a host, which takes 330 s.
    assert [(move.started_s, move.target) for move in outcome.moves] == [(2190, 1)]
    assert outcome.wakes == 1


def test_the_production_world():
    use = CpuUse(np.array([0.1, 0.2, 0.3, 0.5]), np.array([0, 3, 4]))
    trace = world([(0, 9, 2)] * 5).trace
    cloud = production_world(fleet_of(SERVER_MODELS, 12), trace, use)
    assert cloud.trace.busy_cpus[:6].tolist() == [0.2, 1.0, 0.6, 1.0, 0.4, 2.0]
    assert (~cloud.trace.movable[:40]).nonzero()[0].tolist() == [0, 1, 2, 20, 21, 22]
    assert set(np.bincount(simulate(cloud, "pack").host_of[5:])) == {6, 7}
    with pytest.raises(InputError, match="too small for production"):
        production_world(fleet_of(SERVER_MODELS, 1), trace, use)


def test_cpu_use_is_weighted_by_duration(tmp_path):
    path = tmp_path / "x_cpu.csv"
    path.write_text("id,duration,cpu_usage\n9,300000,10\n1,300000,500\n9,600000,20\n")
    with pytest.raises(InputError, match="needs a cpu_capacity column"):
        read_cpu_use(path)
    (tmp_path / "x_meta.csv").write_text("id,cpu_capacity\n9,100\n")
    with pytest.raises(InputError, match="row 3: id is '1'"):
        read_cpu_use(path)
    (tmp_path / "x_meta.csv").write_text("id,cpu_capacity\n1,400\n9,100\n")
    assert [part.tolist() for part in read_cpu_use(path)] == [[0.1, 0.2, 0.2, 1.0], [0, 3, 4]]


def test_production_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("arrival_s,lifetime_s,vcpus,ram_gb\n0,9,1,1\n9000,1,1,1\n")
    (tmp_path / "idle.csv").write_text("id,duration,cpu_usage,cpu_capacity\n1,300000,0,100\n")
    (tmp_path / "s.toml").write_text(
        "version = 1\nbase = 'production'\ncpu_use = 'idle.csv'\nconsolidate = true\n"
        "[consolidation]\nmax_moves_per_hour = 0"
    )

    def run(*arguments):
        assert main(["simulate", *arguments, "--trace", "t.csv", "--policy", "efficient", "-f", "json"]) == 0
        out, err = capsys.readouterr()
        return json.loads(out)[0], err

    (still, said), (moved, _), (idle, idle_said) = (
        run("production"),
        run("production", "--consolidate"),
        run("s.toml"),
    )
    assert "generated" in said and "idle.csv" in idle_said
    assert still["moves"] == idle["moves"] == 0 < moved["moves"]
    assert max(moved["energy_kwh"], idle["energy_kwh"]) < still["energy_kwh"]
    assert (moved["requests"], moved["overloaded_pct"]) == (2, 0)
    assert 0 < moved["floor_kwh"] < moved["energy_kwh"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[consolidation]\nmin_gain_wh = 5", "need consolidate = true"),
        ("consolidate = true\n[consolidation]\nmin_gain_wh = -1", "consolidation.min_gain_wh is -1"),
        ("consolidate = true\nwatcher_period_s = 0", "must be above 0"),
        ("cpu_use = 'x.csv'", "needs the production scenario"),
        ("base = 'prod'", "must be mixed-fleet or production"),
    ],
)
def test_bad_scenarios(tmp_path, monkeypatch, caplog, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(f"version = 1\n{text}")
    assert main(["simulate", "s.toml"]) != 0
    assert cause in caplog.text
