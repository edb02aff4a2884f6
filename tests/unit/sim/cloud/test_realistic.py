"""Hosts that take time to wake, on clouds small enough to follow by hand."""

import json

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.conf.activation import OPTS
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim.cloud.controller import SETTLE_S, Control
from nova_green_sim.cloud.engine import NOWHERE, world_of
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of

MODEL = ServerModel("m", 10, 40, 5, tuple(range(100, 201, 10)))
EAGER = ActivationSettings(warm_up_s=0, min_on_s=0, min_empty_s=0, evacuation_reserve=False)


def run(hosts, vms, settings=EAGER, **control):
    arrival_s, lifetime_s, vcpus = np.array(vms, dtype=float).T
    world = world_of(fleet_of([MODEL], hosts), trace_of(arrival_s, lifetime_s, vcpus, vcpus))
    return simulate(world, "efficient", Control(300, settings, **control))


def test_energy_and_refusals_through_a_sleep_and_a_wake():
    assert next(option.default for option in OPTS if option.name == "settle_s") == SETTLE_S
    # Host 1 leaves service at 0 s and is asleep at 120 s. The cycle at 1020 s sees host 0 full and wakes it.
    outcome = run(2, [(0, 9999, 1), *[(1000, 9999, 1)] * 9, (1349, 9999, 1), (1351, 9999, 1)])
    assert outcome.host_of.tolist() == [0] * 10 + [NOWHERE, 1]
    first_j = 1000 * 110 + 351 * 200
    second_j = 120 * 100 + 900 * 5 + 330 * 150 + 1 * 100
    assert outcome.energy_kwh * 3.6e6 == pytest.approx(first_j + second_j)
    assert outcome.wakes == 1
    assert outcome.mean_hosts_on == pytest.approx(2 - 900 / 1351, abs=0.02)


def test_each_refused_build_asks_for_capacity():
    def wakes(refused):
        vms = [(0, 1, 10), *[(5000, 1, 10)] * (1 + refused), (5099, 1, 10)]
        outcome = run(6, vms)
        assert outcome.refused == refused
        return outcome.wakes

    assert (wakes(0), wakes(3)) == (0, 3)


@pytest.mark.parametrize(("pct", "spares"), [(10, 1), (50, 2)])
def test_watcher_keeps_its_share_of_spares(pct, spares):
    outcome = run(12, [(0, 9999, 10)] * 4 + [(600, 9999, 10)] * 5, watcher_spare_pct=pct)
    assert outcome.refused == 5 - spares


@pytest.mark.parametrize("policy", ["efficient", "learned"])
def test_the_controller_saves_energy_and_cannot_see_the_future(policy):
    fleet = fleet_of(SERVER_MODELS, 3)
    trace = generate(Workload(days=0.25, peak_share=0.4), fleet, np.random.default_rng(0))
    chooser, early = find_policy(policy), trace.arrival_s < trace.span_s * 0.7
    whole = simulate(world_of(fleet, trace), chooser, Control(300))
    assert whole.energy_kwh < 0.8 * simulate(world_of(fleet, trace, sleep=False), chooser).energy_kwh
    # Had the later VMs stayed for ever, the earlier ones would have gone to the same hosts.
    later = trace._replace(end_s=np.where(early, trace.end_s, np.inf))
    assert (simulate(world_of(fleet, later), chooser, Control(300)).host_of == whole.host_of)[early].all()


def test_a_scenario_file_tunes_the_planner(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("arrival_s,lifetime_s,vcpus,ram_gb\n0,9999,1,1\n1800,1,1,1\n")

    def hosts_on(text):
        head = "version = 1\ntrace = 't.csv'\npolicies = ['efficient']\n"
        (tmp_path / "s.toml").write_text(f"{head}wake_time_s = 300\n{text}")
        assert main(["simulate", str(tmp_path / "s.toml"), "-f", "json"]) == 0
        return json.loads(capsys.readouterr().out)[0]["mean_hosts_on"]

    assert hosts_on("") == 60
    assert 45 < hosts_on("[activation]\nwarm_up_s = 0\nmin_on_s = 0") < 55  # 15 an hour may sleep
    assert hosts_on("watcher_spare_pct = 10") < 10
