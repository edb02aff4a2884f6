"""What keeps a real cloud from saving as much as an ideal one."""

from dataclasses import replace

import numpy as np
import pytest

from nova_green.core.sleep.settings import ActivationSettings
from nova_green.errors import InputError
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, with_trace, world_of
from nova_green_sim.cloud.lower_bound import overcommitted_floor_kwh
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.run import simulate
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT
from nova_green_sim.inputs.cpu_use import read_cpu_use
from nova_green_sim.inputs.fleet import CURVE_COLUMNS, fleet_of, read_fleet
from nova_green_sim.inputs.trace_formats import read_trace
from tests.support.data import public_file
from tests.unit.sim.cloud.test_consolidation import BAD, GOOD, IDEAL, NEVER, STRANDED, world

CURVE = ",".join(map(str, range(100, 201, 10)))
FLEET = f"""count,vcpus,ram_gb,sleep_w,{",".join(CURVE_COLUMNS)},zone,aggregates,may_sleep
1,10,40,5,{CURVE},east,,yes
1,10,40,5,{CURVE},West,ssd+gpu,no
1,10,40,5,{CURVE},west,ssd,
"""
LEAN = ActivationSettings(warm_up_s=0, evacuation_reserve=False)


def from_files(tmp_path, *rows):
    """Each row is a VM's zone, aggregate and anti-affinity group."""
    (tmp_path / "fleet.csv").write_text(FLEET)
    lines = [f"{number},9000,1,1,{row}" for number, row in enumerate(rows)]
    header = "arrival_s,lifetime_s,vcpus,ram_gb,zone,aggregate,anti_affinity"
    (tmp_path / "trace.csv").write_text("\n".join([header, *lines, "8000,1,1,1,,,"]))
    return world_of(read_fleet(tmp_path / "fleet.csv"), read_trace(tmp_path / "trace.csv")[1])


def changed(cloud, **columns):
    return with_trace(cloud, cloud.trace._replace(**{name: np.array(one) for name, one in columns.items()}))


@pytest.mark.parametrize("control", [None, IDEAL])
def test_zones_aggregates_and_anti_affinity_bind_placement_and_moves(tmp_path, control):
    cloud = from_files(tmp_path, "East,,", ",GPU,", "west,,db", "west,,db", "west,,db")
    assert simulate(cloud, "pack", control).host_of[:5].tolist() == [0, 1, 1, 2, NOWHERE]


def test_a_place_that_no_host_has_is_refused(tmp_path):
    with pytest.raises(InputError, match="VM number 2"):
        from_files(tmp_path, ",,", "east,gpu,")


@pytest.mark.parametrize("control", [None, Control(300, LEAN)])
def test_a_host_that_may_not_sleep_draws_its_idle_watts(control):
    cloud = world([(0, NEVER, 1), (36_000, 1, 1)], counts=np.array([3, 1]))
    pinned = cloud._replace(fleet=cloud.fleet._replace(never_sleeps=np.arange(4) == 3))
    more_kwh = (
        simulate(pinned, "efficient", control).energy_kwh - simulate(cloud, "efficient", control).energy_kwh
    )
    assert 0.85 * 4.95 < more_kwh <= 4.95


def test_a_stopped_vm_does_no_work_and_moves_only_by_cold_migration():
    cloud = changed(world(STRANDED), stopped=[False, True, False, False])
    stays = simulate(cloud, "efficient", IDEAL)
    assert 1 not in [move.vm for move in stays.moves]
    unmoved_kwh = [simulate(one, "efficient").energy_kwh for one in (world(STRANDED), cloud)]
    assert unmoved_kwh[0] - unmoved_kwh[1] == pytest.approx(40 * 6000 / 3.6e6)
    cold = IDEAL._replace(consolidation=replace(NO_LOAD_LIMIT, cold_migration=True))
    assert simulate(cloud, "efficient", cold).host_of[1] == 0


def test_a_large_local_disk_makes_a_move_not_worth_it():
    clouds = (changed(world(STRANDED), disk_gb=[0, disk_gb, 0, 0]) for disk_gb in (20.0, 1e5))
    assert [simulate(cloud, "efficient", IDEAL).host_of[1] for cloud in clouds] == [0, 1]


def test_a_failed_move_leaves_the_vm_where_it_was_for_a_day():
    outcome = simulate(world(STRANDED), "efficient", IDEAL._replace(failed_moves_pct=100))
    assert [(move.vm, move.failed) for move in outcome.moves] == [(1, True)] and outcome.host_of[1] == 1


def test_failed_wakes_refuse_what_needed_them():
    cloud = world([(0, NEVER, 1), *[(20_000, 600, 10)] * 3, (30_000, 1, 1)], (GOOD,), 4)
    holding = Control(300, LEAN, max_hold_s=900)
    assert simulate(cloud, "pack", holding).refused == 0
    assert simulate(cloud, "pack", holding._replace(failed_wakes_pct=100)).refused >= 1


def test_the_floor_under_overcommit_counts_memory_and_pinned_hosts():
    fleet = fleet_of((GOOD, BAD), np.array([2, 1]))
    cloud = world([(0, NEVER, 10)] * 3 + [(3600, 1, 1)])
    trace = cloud.trace._replace(busy_cpus=cloud.trace.vcpus / 10)
    cloud = with_trace(cloud, trace, fleet._replace(vcpus=4 * fleet.cpus))
    # 60 GB need one and a half good hosts, and 3 busy CPUs add 30 W.
    assert overcommitted_floor_kwh(cloud) * 1000 == pytest.approx(15 + 1.5 * 95 + 30)
    pinned = changed(cloud, host=[2, *[NOWHERE] * 3], movable=[False, True, True, True])
    assert overcommitted_floor_kwh(pinned) * 1000 == pytest.approx(15 + 495 + 0.5 * 95 + 30)


@pytest.mark.parametrize(("fleet", "bound_kwh"), [("mixed", 2018), ("identical", 1195)])
@pytest.mark.slow
def test_productions_floor_is_that_of_a_separate_program(fleet, bound_kwh):
    hosts = fleet_of(SERVER_MODELS, 12) if fleet == "mixed" else fleet_of(SERVER_MODELS[-1:], 60)
    trace = read_trace(public_file("vm_traces/huawei_east1_days01-20.csv.gz"))[1]
    use = read_cpu_use(public_file("vm_traces/bitbrains_50vms_cpu.csv.gz"))
    assert overcommitted_floor_kwh(production_world(hosts, trace, use)) == pytest.approx(bound_kwh, abs=0.6)
