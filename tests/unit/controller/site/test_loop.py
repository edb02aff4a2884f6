"""The site's threads, with a real database and a real Modbus device."""

import contextlib
import threading
import time

import pytest
import sqlalchemy as sa
from oslo_config import cfg

from nova_green import conf as options
from nova_green.controller.site.service import SiteService
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.site.thermal import AC
from nova_green.db import actions as db_actions
from nova_green.db import settings, sites
from nova_green.db.database import Database
from nova_green.errors import GreenError
from tests.support.cooling_plant import CONTROL, FAN, CoolingPlant
from tests.support.live_site import plant_tables, site_model, write_site
from tests.support.waiting import eventually

QUICK = {"slot_s": 0.1, "check_s": 0.03, "policy": "policy.onnx"}


class UnreliableDatabase(Database):
    """It fails or hangs for the site's threads, and serves the test's."""

    fault, mended = None, None

    @contextlib.contextmanager
    def transaction(self):
        if self.fault and threading.current_thread() is not threading.main_thread():
            if self.fault == "hang":
                self.mended.wait()
            raise sa.exc.OperationalError("connect", {}, Exception("refused"))
        with super().transaction() as connection:
            yield connection


class Rig:
    def __init__(self, folder, plant):
        self.folder, self.plant, self.service = folder, plant, None
        self.database = UnreliableDatabase(f"sqlite:///{folder}/green.sqlite")
        self.database.mended = threading.Event()
        self.database.upgrade()
        settings.save_setting(self.database, settings.LEADER, "mine")
        (folder / "policy.onnx").write_bytes(site_model([0.6, 0.5, 0.5, 2]))

    def start(self, seen=True, guards=None, **cooling):
        tables = plant_tables(self.folder, self.plant.address, expiry_s=1, watchdog_s=2, **cooling)
        conf = cfg.ConfigOpts()
        options.register(conf, options.site, options.activation)
        conf.set_override(
            "file", str(write_site(self.folder, **QUICK, **tables, guards=guards)), "green_site"
        )
        self.service = SiteService(conf, self.database)
        [self.link] = self.service.follow("mine")
        if seen:
            self.see_cloud()

    def see_cloud(self):
        self.link.set_load(SiteLoad(time.time(), 640, 4160, 2000, 0.4, 0.5))

    def status(self):
        return sites.load_statuses(self.database).get("lab", {})

    def wait_checks(self, count=5):
        seen = set()
        eventually(lambda: seen.add(self.status().get("time_s")) or len(seen) > count)

    def wait_setting(self, setting):
        eventually(lambda: self.plant.remote and self.plant.commanded == setting)

    def actions(self, event):
        return [action for action in db_actions.actions_since(self.database, 0) if action.action == event]


@pytest.fixture
def rig(tmp_path):
    with CoolingPlant(watchdog_s=1) as plant:
        yield (rig := Rig(tmp_path, plant))
        rig.database.mended.set()
        if rig.service:
            rig.service.stop()


def test_the_device_is_left_alone_until_the_readings_are_in_and_is_safe_after_a_stop(rig):
    rig.start(seen=False)
    rig.wait_checks()
    assert rig.status()["state"] == "starting" and rig.link.targets(time.time()).suspend_reasons
    assert not rig.plant.writes
    rig.see_cloud()
    rig.wait_setting(60)
    assert "site lab: fan 60%: by policy.onnx" in rig.actions("cooling")[-1].reason
    # No cycle runs here at all, as when Nova is slow.
    eventually(lambda: rig.plant.beats > 20)
    assert rig.link.targets(time.time()).capacity == 0.5
    rig.service.stop()
    assert rig.plant.commanded == AC
    assert "is stopping, so cooling is left on its safe setting" in rig.actions("site_safe")[-1].reason
    eventually(lambda: not rig.plant.remote)


def test_a_restart_does_not_cut_the_acs_run_short(rig):
    rig.start(guards={"min_ac_on_s": 86_400})
    eventually(lambda: rig.plant.remote)
    rig.service.stop()
    writes = len(rig.plant.writes)
    rig.start(guards={"min_ac_on_s": 86_400})
    eventually(lambda: rig.status().get("why") == "the AC has not run for its minimum time")
    assert FAN not in [address for _, address, _ in rig.plant.writes[writes:]]


def test_advice_writes_nothing_even_at_the_redline(rig):
    rig.plant.inlet_c = 40.0
    rig.start(mode="advise")
    eventually(lambda: rig.actions("redline"))
    rig.service.stop()
    assert not rig.plant.writes and [action.advised for action in rig.actions("cooling")] == [True]


def test_a_sensor_fails_and_returns(rig):
    rig.start()
    rig.wait_setting(60)
    rig.plant.inlet_broken = True
    rig.wait_setting(AC)
    eventually(lambda: rig.status().get("doubts") == ["the inlet signal is stale"])
    assert "no value" in rig.status()["signals"]["inlet"]["problem"]
    assert rig.status()["signals"]["inlet"]["expiry_s"] == QUICK["slot_s"]
    rig.plant.inlet_broken = False
    rig.wait_setting(60)


@pytest.mark.parametrize("fault", ["displaced", "fail", "hang"])
def test_without_proof_of_the_lead_cooling_is_left_safe_and_heartbeats_end(rig, fault):
    rig.start()
    rig.wait_setting(60)
    if fault == "displaced":
        settings.save_setting(rig.database, settings.LEADER, "another's")
    else:
        rig.database.fault = fault
    eventually(lambda: rig.plant.commanded == AC and not rig.plant.remote)
    settings.save_setting(rig.database, settings.LEADER, "mine")
    rig.database.fault = None
    rig.database.mended.set()
    rig.wait_setting(60)
    assert "does not confirm that this controller leads" in rig.actions("site_safe")[-1].reason


def test_the_redline_needs_neither_the_database_nor_nova(rig):
    rig.database.fault, rig.plant.inlet_c = "fail", 33.0
    rig.start(seen=False, safe="local")
    rig.wait_setting(AC)


def test_losing_the_lock_hands_the_device_back(rig):
    rig.start(safe="local")
    rig.wait_setting(60)
    rig.service.follow(None)
    assert rig.plant.words[CONTROL] == 0


def test_maintenance_hands_the_device_back_and_leaves_it_alone(rig):
    rig.start(safe="local")
    rig.wait_setting(60)
    settings.save_setting(rig.database, settings.MAINTENANCE, {"on": True})
    eventually(lambda: rig.status().get("why") == "maintenance is on" and rig.plant.words[CONTROL] == 0)
    writes, rig.plant.words[CONTROL] = len(rig.plant.writes), 2
    rig.wait_checks()
    assert len(rig.plant.writes) == writes
    settings.save_setting(rig.database, settings.MAINTENANCE, {"on": False})
    rig.wait_setting(60)


def test_a_missing_policy_is_safe_and_a_new_one_is_followed(rig):
    policy = rig.folder / "policy.onnx"
    policy.unlink()
    rig.start()
    rig.wait_setting(AC)
    eventually(lambda: "policy.onnx cannot be loaded" in rig.status().get("why", ""))
    policy.write_bytes(site_model([0.8, 0.5, 0, 2]))
    rig.wait_setting(80)


def test_a_device_that_refuses_is_recorded_once_and_stops_releases(rig):
    rig.start()
    eventually(lambda: rig.link.targets(time.time()).release)
    rig.plant.refused.add(FAN)
    eventually(lambda: not rig.plant.remote and rig.actions("cooling_failure"))
    assert len(rig.actions("cooling_failure")) == 1 and not rig.link.targets(time.time()).release
    eventually(lambda: "refuses to read holding register 0" in (rig.status()["cooling"]["problem"] or ""))


def test_thermal_shutdown_needs_a_controller_that_acts(rig):
    with pytest.raises(GreenError, match=r"needs \[green_activation\] mode = act"):
        rig.start(guards={"thermal_shutdown": True})
