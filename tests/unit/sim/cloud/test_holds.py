"""Requests that wait for a host, on clouds small enough to follow by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, world_of
from nova_green_sim.cloud.run import find_policy, simulate, write_decisions
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of

MODEL = ServerModel("m", 10, 40, 5, tuple(range(100, 201, 10)))
# Only host 0 stays awake, and the planner may wake no other.
LEANEST = ActivationSettings(
    warm_up_s=0,
    min_on_s=0,
    min_empty_s=0,
    evacuation_reserve=False,
    lean_burst_quantile=0,
    max_wakes_per_hour=0,
)
FIRST = (0, 99_999, 1)


def world(hosts, vms):
    arrival_s, lifetime_s, vcpus = np.array(vms, dtype=float).T
    return world_of(fleet_of([MODEL], hosts), trace_of(arrival_s, lifetime_s, vcpus, vcpus))


def run(hosts, vms, max_hold_s=900):
    return simulate(world(hosts, vms), "efficient", Control(300, LEANEST, max_hold_s=max_hold_s))


def test_a_host_wakes_at_once_and_the_lifetime_starts_when_it_is_awake(tmp_path):
    vms = [FIRST, (1000, 100, 10), (1100, 1, 1), (1430, 1, 1)]
    outcome = run(2, vms)
    assert outcome.waits == [(1, 1000, 1320)] and outcome.wakes == 1
    first_j = 1430 * 110 + 1 * 10
    second_j = 120 * 100 + 880 * 5 + 320 * 150 + 100 * 200 + 10 * 100
    assert outcome.energy_kwh * 3.6e6 == pytest.approx(first_j + second_j)
    write_decisions(tmp_path / "log.csv", world(2, vms), outcome)
    assert (tmp_path / "log.csv").read_text().split()[1:] == [
        "0.0,0,0",
        "1100.0,2,0",
        "1320.0,1,1",
        "1430.0,3,0",
    ]


def test_held_requests_share_a_host_and_come_before_newcomers():
    outcome = run(3, [(0, 99_999, 8), (1000, 9999, 5), (1010, 9999, 5), (1320, 9999, 5), (1321, 9999, 5)])
    assert outcome.host_of.tolist() == [0, 1, 1, 2, 2]
    assert [(wait.vm, wait.ended_s) for wait in outcome.waits] == [(1, 1320), (2, 1320), (3, 1650), (4, 1650)]


def test_a_request_that_no_sleeper_could_serve_is_refused_at_once_and_wakes_nothing():
    outcome = run(2, [FIRST, (1000, 1, 11), (2000, 1, 1)])
    assert (outcome.refused, outcome.waits, outcome.wakes) == (1, [], 0)


def test_a_request_is_refused_when_earlier_ones_have_filled_the_last_sleeper():
    outcome = run(2, [FIRST, (1000, 9999, 10), (1001, 9999, 10), (2000, 1, 1)])
    assert outcome.host_of.tolist() == [0, 1, NOWHERE, 0]


def test_a_request_is_refused_when_it_has_waited_too_long():
    outcome = run(2, [FIRST, (1000, 1, 10), (2000, 1, 1)], max_hold_s=200)
    assert (outcome.host_of.tolist(), outcome.max_hold_s) == ([0, NOWHERE, 0], 200)


@pytest.mark.parametrize(("arrival_s", "placed_s"), [(20, 30), (70, 450)])
def test_a_sleep_can_be_called_off_until_the_shutdown_begins(arrival_s, placed_s):
    assert run(2, [FIRST, (arrival_s, 1, 10)]).waits == [(1, arrival_s, placed_s)]


@pytest.mark.parametrize("policy", ["efficient", "learned"])
def test_with_moves_too_every_vm_runs_and_no_host_is_overfilled(policy):
    fleet = fleet_of(SERVER_MODELS, 3)
    trace = generate(Workload(days=0.25, peak_share=0.4), fleet, np.random.default_rng(0))
    ends_s = trace.end_s.copy()
    control = Control(300, replace(LEANEST, burst_history_h=2), consolidation=NO_LOAD_LIMIT, max_hold_s=900)
    outcome = simulate(world_of(fleet, trace), find_policy(policy), control)
    assert outcome.waits and not outcome.refused
    assert (trace.end_s == ends_s).all(), "the next policy gets the same trace"
    delay_s = np.zeros(len(ends_s))
    for wait in outcome.waits:
        delay_s[wait.vm] = wait.length_s
    for _, _, now_s in outcome.waits:
        runs = (trace.arrival_s + delay_s <= now_s) & (ends_s + delay_s > now_s + 1e-6)
        used = np.bincount(outcome.hosts_at(now_s)[runs], trace.vcpus[runs], len(fleet.vcpus))
        assert (used <= fleet.vcpus).all()


def test_the_flag_and_the_keys(tmp_path, capsys, caplog):
    (tmp_path / "t.csv").write_text(
        "arrival_s,lifetime_s,vcpus,ram_gb\n0,9999,1,1\n" + "1000,9999,64,1\n" * 20
    )
    head = "version = 1\ntrace = 't.csv'\npolicies = ['efficient']\nwake_time_s = 300\n"
    eager = "[activation]\nwarm_up_s = 0\nmin_on_s = 0\nmin_empty_s = 0\nmax_sleeps_per_hour = 60"

    def row(text, *flags):
        (tmp_path / "s.toml").write_text(f"{head}{text}\n{eager}")
        failed = main(["simulate", str(tmp_path / "s.toml"), "-f", "json", *flags])
        return None if failed else json.loads(capsys.readouterr().out)[0]

    plain, held = row(""), row("", "--hold")
    assert plain["refused"] and "held" not in plain
    assert (held["refused"], held["max_hold_s"]) == (0, 320) and held["held"] >= plain["refused"]
    assert row("hold = true\nmax_hold_s = 100")["refused"] == held["held"]
    assert row("max_hold_s = 100") is None and "max_hold_s needs hold = true" in caplog.text
