"""A site on the real cloud, with a Modbus cooling controller in front of the thermal model."""

import math
import threading
import time
from typing import NamedTuple

import pytest

from nova_green.controller.site.policy import local_hour
from nova_green.core.records import OVERHEATED_REASON, Phase
from nova_green.core.site.features import SEEN
from nova_green.core.site.thermal import AC, OFF, SLOT_S, Room
from nova_green.db import actions, sites
from tests.cloud.harness.sleep import QUICK
from tests.support.cooling_plant import CoolingPlant
from tests.support.live_site import load_site, log_rows, plant_tables, site_model, write_log, write_site

ROOM = Room().scaled(0.2)
SHORT_SLOT_S, WATCHDOG_S = 0.1, 1.5
HOUR_S = 12 * SHORT_SLOT_S


class Moment(NamedTuple):
    inlet_c: float
    setting: float
    remote: bool


class Day(threading.Thread):
    """A hot, sunny day in a room that the cloud's hosts heat."""

    def __init__(self, cloud, plant, config):
        super().__init__(daemon=True)
        self.cloud, self.plant, self.config = cloud, plant, config
        self.moments, self.ended, self.started_s = [], threading.Event(), time.time()

    def run(self):
        plant, last_s, beats, allowed = self.plant, time.time(), 0, 0.0
        while not self.ended.wait(SHORT_SLOT_S / 8):
            hour = local_hour(self.config, now_s := time.time())
            plant.outside_c = 22 + 10 * math.cos((hour - 17) * math.pi / 12)
            plant.solar_w = max(2500 * math.cos((hour - 12) * math.pi / 12), 0.0)
            plant.it_w = sum(host.read("power_w") for host in self.cloud.hosts.values())
            # A hiccup of this machine would be hours in the room, so the room waits for the next heartbeat.
            if plant.beats != beats or not plant.remote:
                beats, allowed = plant.beats, 1 / 3
            slots = min((now_s - last_s) / SHORT_SLOT_S, allowed)
            allowed, last_s = allowed - slots, now_s
            self.moments.append(Moment(plant.inlet_c, plant.setting, plant.remote))
            plant.advance(slots)

    def wait_hours(self, hours):
        time.sleep(max(self.started_s + hours * HOUR_S - time.time(), 0))


@pytest.fixture
def plant():
    with CoolingPlant(WATCHDOG_S, ROOM) as plant:
        plant.it_w = 500.0
        yield plant


def zone_at_midnight():
    ahead_h = round(-time.time() * SLOT_S / SHORT_SLOT_S / 3600 + 12) % 24 - 12
    return f"Etc/GMT{-ahead_h:+d}"  # these names have the sign the other way round


def start(cloud, site_file, **options):
    config = {"green_activation": QUICK | options, "green_site": {"file": site_file}}
    return cloud.start_controller(config)


def status(rig):
    return sites.load_statuses(rig.database).get("lab", {})


def shown_in_touch(cloud):
    """`site show`, unless a stall has left the AC unconfirmed or the outside reading old."""
    shown = cloud.cli("site", "show")
    in_touch = shown["cooling"]["confirmed"] == "ac" and not shown["signals"]["outside"]["stale"]
    return shown if in_touch else None


def reasons(rig, event):
    return [action.reason for action in actions.actions_since(rig.database, 0) if action.action == event]


@pytest.mark.usefixtures("stock_scheduler")
def test_a_day_with_a_failed_sensor_and_a_killed_controller(plant, cloud, rig, tmp_path):
    tables = plant_tables(tmp_path, plant.address, expiry_s=1, watchdog_s=WATCHDOG_S)
    log = write_log(tmp_path / "log.csv", log_rows(ROOM, peak_w=900))
    assert cloud.cli("site", "calibrate", log, "--out", tmp_path / "room.toml")["ready_to_act"]
    cloud.admin.manage("r820")
    quick = {"slot_s": SHORT_SLOT_S, "check_s": SHORT_SLOT_S / 3, "time_zone": zone_at_midnight()}
    site_file = write_site(tmp_path, policy="learned", **quick, **tables)
    day = Day(cloud, plant, load_site(site_file))
    day.start()
    try:
        controller = start(cloud, site_file)
        rig.wait(lambda: plant.remote and plant.commanded < AC, "the controller to run the fan")
        rig.wait_event("power_off", "r820")

        day.wait_hours(7)
        # Only a change of setting is recorded, and a late check may have started the AC already.
        rig.wait(lambda: plant.remote and plant.commanded < AC, "the AC to be off")
        plant.inlet_broken = True
        rig.wait(lambda: "the inlet signal is stale" in rig.status()["sleep_suspended"], "sleep to stop")
        shown = rig.wait(lambda: shown_in_touch(cloud), "the device to answer in time")
        assert (shown["state"], shown["cooling"]["confirmed"], plant.commanded) == ("safe", "ac", AC)
        assert shown["signals"]["inlet"]["stale"] and not shown["signals"]["outside"]["stale"]
        plant.inlet_broken = False
        rig.wait(lambda: status(rig)["state"] == "normal", "the policy to be followed again")

        day.wait_hours(13)
        controller.kill()
        slots_seen = sites.load_memory(rig.database, "lab")["memory"][SEEN]
        rig.wait(lambda: not plant.remote, "the device to take over")
        restarted_s = time.time()
        controller.start()
        # The killed controller's status is still there, and a safe setting is sent before the first save.
        rig.wait(lambda: status(rig)["time_s"] > restarted_s, "the new controller's status")
        rig.wait(lambda: plant.remote and status(rig)["state"] == "normal", "the controller to take over")
        assert sites.load_memory(rig.database, "lab")["memory"][SEEN] > slots_seen
        server = cloud.member.boot(vcpus=32)

        day.wait_hours(22)
        decided_by = status(rig)["targets"]["by"]
        rig.set_maintenance()
        rig.wait(lambda: "maintenance is on" in status(rig)["doubts"], "maintenance to reach the site")
        # Another thread sends the setting, and the status does not wait for it.
        rig.wait(lambda: plant.commanded == AC, "the safe setting to reach the device")
        day.wait_hours(24)
    finally:
        day.ended.set()
        day.join()

    assert server.status == "ACTIVE" and decided_by == "learned" and plant.commanded == AC
    # The controller hears of the room up to two checks late, which here is minutes.
    assert max(moment.inlet_c for moment in day.moments) < ROOM.limit_c + 1 and not reasons(rig, "redline")
    ours = [moment.setting for moment in day.moments if moment.remote]
    assert any(OFF < setting < AC for setting in ours) and AC in ours
    assert "site lab: ac: the inlet signal is stale" in reasons(rig, "cooling")


@pytest.mark.usefixtures("stock_scheduler")
def test_the_floor_wakes_a_host_and_rescue_undoes_a_thermal_shutdown(plant, cloud, rig, tmp_path):
    hall = ("r7425", "r740", "hpc-node")
    aggregate = cloud.admin.nova.aggregates.create("hall", "hall")
    for name in hall:
        aggregate.add_host(name)
    aggregate.set_metadata({"green:managed": "true"})
    server = cloud.admin.boot(vcpus=64, host="r7425")
    rig.seed_asleep("r740", "hpc-node")
    (tmp_path / "eager.onnx").write_bytes(site_model([0, 1, 0, 2]))
    tables = plant_tables(tmp_path, plant.address, expiry_s=5, watchdog_s=WATCHDOG_S)
    site = {"zone": "hall", "policy": "eager.onnx", "slot_s": 0.3, "guards": {"thermal_shutdown": True}}
    site_file = write_site(tmp_path, **site, **tables)
    controller = start(cloud, site_file, min_off_s=0)
    rig.wait_event("wake", "r740")
    assert rig.reasons("r740", "wake") == ["eager.onnx wants 42% of site lab awake"]

    plant.inlet_c = 40.0
    rig.wait_phase(Phase.ASLEEP, "r7425")
    controller.stop()
    assert plant.commanded == AC and rig.service("r7425").disabled_reason == OVERHEATED_REASON
    assert rig.events("r7425")[:2] == ["thermal_shutdown", "power_off"]
    assert cloud.hosts["r7425"].guests_cut_off() == {server.id}
    assert not rig.switched("r730") + rig.switched("r820") + rig.switched("hpc-node")

    rescued = cloud.cli("rescue", "--inventory", cloud.inventory, "--settle", 0)
    assert {"r7425": "rescued"}.items() <= {row["host"]: row["result"] for row in rescued}.items()
    assert rig.in_service("r7425")
    # Here alone a server may lose power, which the rig would take for a failure.
    cloud.hosts["r7425"].reset()
    rig.start()
