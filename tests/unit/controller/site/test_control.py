"""A site's decisions, check by check, on a clock of the test's own."""

import json
import math

import numpy as np
import pytest

from nova_green.controller.site.control import LOCAL, SiteControl, State
from nova_green.controller.site.policy import SitePolicy, local_hour
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.site.features import USUAL_SOLAR, Waiting, new_memory
from nova_green.core.site.inlet import inlet_after_c
from nova_green.core.site.thermal import AC, FULL_FAN, OFF, Room, thermostat
from nova_green.policy.file import Policy
from tests.support.live_site import load_site, plant_tables, site_model, write_site

MIDNIGHT_S = 1_800_057_600.0
LOAD = SiteLoad(0.0, idle_w=640, peak_w=4160, it_w=2000, busy=0.4, awake=0.5)
TARIFF = {"driver": "file", "path": "tariff", "expiry_s": 600}


class Rig:
    def __init__(self, folder, model=None, waiting=Waiting, error_c=0.2, safe="ac", **site):
        tables = plant_tables(folder, "127.0.0.1", error_c=error_c, safe=safe)
        tables["signals"] |= {"carbon": TARIFF | {"unit": "g/kWh"}, "price": TARIFF | {"unit": "EUR/kWh"}}
        self.config = load_site(write_site(folder, **tables | site))
        policy = model and Policy(model, "tiny", "site")
        self.policy = SitePolicy(self.config, policy and (lambda: policy), waiting)
        self.control, self.now_s, self.load = SiteControl(self.config, self.policy), MIDNIGHT_S - 10, LOAD
        self.values = {"inlet": 29.0, "outside": 15.0, "solar": 0.0, "carbon": 300.0, "price": 0.1}

    def check(self, seconds=10, safe_reasons=(), maintenance=False, **values):
        self.values |= values
        seen = {name: self.values[name] for name in self.config.signals}
        for _ in range(seconds // 10):
            self.now_s += 10
            decision = self.control.check(self.now_s, seen, self.load, safe_reasons, maintenance)
        return decision


@pytest.mark.parametrize("error_c", [0.0, 1.5])
def test_the_calibrations_error_comes_off_the_limit(tmp_path, error_c):
    rig = Rig(tmp_path, error_c=error_c)
    decision = rig.check()
    watts = 2000 + rig.config.guards.heat_margin * 4160
    assert decision.setting == thermostat(Room(limit_c=30 - error_c), 29.0, 15.0, watts) != OFF
    assert "2000 W with 29.0 C at the inlet" in decision.why


@pytest.mark.parametrize("name", ["inlet", "outside", "solar", "carbon"])
def test_a_stale_signal_means_safe_cooling_and_no_sleep_for_the_rest_of_the_slot(tmp_path, name):
    rig = Rig(tmp_path, objective="carbon")
    assert rig.check(solar=3000.0, price=None).targets.release > 0
    good, decision = rig.values[name], rig.check(**{name: None})
    assert (decision.state, decision.setting, decision.why) == (State.SAFE, AC, f"the {name} signal is stale")
    assert decision.targets.suspend_reasons == decision.problems and decision.targets.release == 0
    assert rig.check(280, **{name: good}).state == State.SAFE
    assert rig.check()[:2] == (State.NORMAL, AC)
    assert rig.check(290).setting == AC and rig.check().setting < AC


def test_an_ac_that_starts_late_in_a_slot_still_runs_its_minimum_time(tmp_path):
    rig = Rig(tmp_path)
    rig.check(280)
    assert rig.check(safe_reasons=["Nova is away"]).setting == AC
    assert rig.check(590).why == "the AC has not run for its minimum time"
    assert rig.check(300).setting < AC


def test_a_failing_policy_leaves_capacity_to_the_rule(tmp_path):
    rig = Rig(tmp_path, site_model([0.7, 0.6, 0, 2], fails_below_zero="inlet"), policy="tiny.onnx")
    failed = rig.check(inlet=25.0)
    assert (failed.state, failed.setting, rig.control.slot.policy) == (State.SAFE, AC, "solar-rule")
    assert "not finite" in failed.why and not failed.targets.suspend_reasons
    assert failed.targets.capacity >= 0.4 - 1e-6 and "solar-rule wants" in failed.targets.reason
    mended = rig.check(900, inlet=29.9)
    assert (mended.state, mended.setting) == (State.NORMAL, 70)
    assert mended.targets.reason == "tiny.onnx wants 60% of site lab awake"


def test_the_redline_beats_a_stale_signal_and_the_local_setting_but_not_maintenance(tmp_path):
    rig = Rig(tmp_path, safe="local")
    assert rig.check(solar=4000.0).targets.release > 0
    assert rig.check(outside=None).setting == LOCAL
    decision = rig.check(inlet=32.0)
    assert (decision.state, decision.setting, decision.targets.release) == (State.REDLINE, AC, 0)
    assert not rig.check(7200).targets.overheated
    assert rig.check(maintenance=True)[:2] == (State.SAFE, LOCAL)


def test_only_an_unbroken_redline_shuts_hosts_down_and_only_a_cool_room_brings_them_back(tmp_path):
    rig = Rig(tmp_path, guards={"thermal_shutdown": True})
    for interruption in (None, 31.0):
        assert not rig.check(890, inlet=35.0).targets.overheated
        rig.check(inlet=interruption)
    assert not rig.check(900, inlet=35.0).targets.overheated
    assert "35.0 C" in rig.check().targets.overheated
    lost = rig.check(3600, inlet=None).targets
    assert not lost.overheated and not lost.cooled
    assert not rig.check(1800, inlet=29.0).targets.cooled
    assert rig.check().targets.cooled


def test_cooling_rises_within_the_slot_and_never_falls(tmp_path):
    rig = Rig(tmp_path)
    assert rig.check(100, inlet=26.0).setting == OFF
    raised = rig.check(inlet=29.5)
    assert OFF < raised.setting < FULL_FAN and "within the slot" in raised.why
    assert rig.check(inlet=20.0).setting == raised.setting
    assert rig.check(170, inlet=30.5).setting == FULL_FAN
    assert rig.check(20).setting == AC


@pytest.mark.parametrize(("extra_heat", "most_c"), [(1.0, 30.0), (1.6, 30.5)])
def test_a_hot_day_stays_at_the_limit_even_in_a_room_that_heats_faster(tmp_path, extra_heat, most_c):
    rig, random = Rig(tmp_path), np.random.default_rng(0)
    room, inlet_c, hottest_c, settings = Room(heat_c_per_w=0.0009 * extra_heat), 25.0, 0.0, set()
    for step in range(8640):
        outside_c = 24 - 10 * math.cos(2 * math.pi * step / 8640)
        if step % 100 == 0:
            rig.load = LOAD._replace(it_w=random.uniform(800, 4000))
        settings.add(setting := rig.check(inlet=inlet_c, outside=outside_c).setting)
        inlet_c = inlet_after_c(room, setting, inlet_c, outside_c, rig.load.it_w, 1 / 30)
        hottest_c = max(hottest_c, inlet_c)
    assert 29 < hottest_c <= most_c and {OFF, 15, AC} <= settings


def test_cooling_needs_to_know_the_watts(tmp_path):
    rig = Rig(tmp_path)
    rig.load = LOAD._replace(unmetered="cn1")
    assert "the watts of cn1 are unknown" in rig.check().why


def test_with_no_cooling_and_no_temperatures_capacity_follows_the_sun(tmp_path):
    solar = {"driver": "file", "path": "solar", "unit": "W", "expiry_s": 60}
    rig = Rig(tmp_path, waiting=lambda: Waiting(deferred_cores=2.0), signals={"solar": solar}, cooling=None)
    night = rig.check(300).targets
    day = rig.check(600, solar=4000.0)
    assert day.state == State.NORMAL and day.targets.capacity > night.capacity + 0.3
    assert day.targets.release > night.release + 0.3


@pytest.mark.parametrize(("objective", "tariff"), [("energy", 1.0), ("carbon", 300.0), ("cost", 0.1)])
def test_the_reading_has_the_objectives_tariff_and_the_last_slots_sun(tmp_path, objective, tariff):
    rig = Rig(tmp_path, objective=objective, time_zone="Asia/Kolkata")
    rig.check(160, solar=-20.0)
    rig.check(150, solar=1020.0)
    assert rig.control.slot.reading[:3] == pytest.approx((5.5 + 1 / 12, 500, tariff))


def test_short_slots_make_a_short_day(tmp_path):
    config = load_site(write_site(tmp_path, slot_s=0.25))
    assert local_hour(config, MIDNIGHT_S + 36) - local_hour(config, MIDNIGHT_S) == pytest.approx(12)


def test_the_usual_day_survives_a_restart_unless_it_no_longer_fits(tmp_path):
    rig = Rig(tmp_path)
    rig.check(900, solar=2080.0)
    rig.check(900, solar=None)
    saved = json.loads(json.dumps(rig.policy.to_saved(rig.now_s)))

    def restored(saved, **site):
        policy = Rig(tmp_path, **site).policy
        policy.restore(saved, rig.now_s)
        return policy.to_saved(0)["memory"]

    assert restored(saved)[USUAL_SOLAR] == pytest.approx(0.5)
    empty = new_memory().tolist()
    assert restored(saved, objective="cost") == empty
    for bad in (None, saved | {"memory": saved["memory"][1:]}, saved | {"memory": [None] * len(empty)}):
        assert restored(bad) == empty
