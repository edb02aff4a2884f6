"""The sleep cycle, one promise at a time."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nova_green.core.records import DISABLED_REASON, Phase
from nova_green.db import host_reports, hosts
from nova_green.db import settings as db_settings
from tests.support.toy_cloud import ToyCloud

SURPLUS = {"h1", "h2", "h3", "h4"}


def settled(**settings):
    """Every host but the most efficient has passed its trial, and sleeps."""
    cloud = ToyCloud(**settings)
    assert cloud.run(7200, lambda: all(is_resting(cloud, name) for name in SURPLUS))
    return cloud


def is_resting(cloud, name):
    return cloud.record(name).phase == Phase.ASLEEP and cloud.record(name).wake_s


def reach(cloud, phase, name="h4"):
    assert cloud.run(3600, lambda: cloud.record(name).phase == phase)
    return cloud.machines[name]


def events(cloud, name):
    return [action.action for action in cloud.actions(name)]


def view(cloud, name):
    return host_reports.VIEWS.load(cloud.database)[name]


def fail_build(cloud, vcpus=2, zone=None, age_s=0):
    flavor = {"name": "odd", "vcpus": vcpus, "memory_mb": 512, "extra_specs": {}}
    spec = {"flavor": {"nova_object.data": flavor}, "availability_zone": zone}
    payload = {"nova_object.data": {"instance_uuid": "s", "request_spec": {"nova_object.data": spec}}}
    stamp = datetime.fromtimestamp(cloud.now_s - age_s, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    cloud.failed_builds.error({}, "nova", "compute_task.build_instances.error", payload, {"timestamp": stamp})


def test_a_host_proves_that_it_wakes_before_it_rests_and_then_nothing_moves():
    cloud = settled()
    assert events(cloud, "h4") == [
        "sleep",
        "power_off",
        "asleep",
        "wake",
        "awake",
        "sleep",
        "power_off",
        "asleep",
    ]
    assert cloud.record("h4").wake_s == 90
    assert view(cloud, "h0").awake_because == ["room for flavor small in zone nova"]
    before = cloud.actions()
    cloud.run(7200)
    assert cloud.actions() == before


def test_one_trial_at_a_time():
    cloud = ToyCloud()
    assert not cloud.run(3600, lambda: sum(not cloud.record(name).wake_s for name in cloud.off()) > 1)


def test_a_server_wakes_the_best_host_as_capacity_to_evacuate_it():
    cloud = settled()
    cloud.boot(8)
    cloud.run(300)
    assert cloud.off() == {"h2", "h3", "h4"}
    assert cloud.serves(cloud.machines["h1"])
    assert cloud.record("h1").saved_kwh > 0


def test_advice_touches_nothing_and_needs_no_set_up():
    cloud = ToyCloud(mode="advise")
    cloud.managed.clear()
    cloud.bmcs.clear()
    cloud.run(3600)
    assert all(map(cloud.serves, cloud.machines.values()))
    assert {(a.host, a.action, a.advised) for a in cloud.actions()} == {(h, "sleep", True) for h in SURPLUS}
    assert view(cloud, "h1").saving_w == 140
    cloud.boot(2, "h1")
    cloud.run(60)
    assert cloud.record("h1").advised_kwh == pytest.approx(0.14, rel=0.03)


@pytest.mark.parametrize("change", ["advise", "unmanaged", "maintenance"])
def test_sleeping_hosts_are_handed_back(change):
    cloud = settled()
    if change == "advise":
        cloud.configure(mode="advise")
    elif change == "unmanaged":
        cloud.managed.clear()
    else:
        db_settings.save_setting(cloud.database, db_settings.MAINTENANCE, {"on": True})
    cloud.cycle, shutdowns = None, cloud.shutdowns.total()
    cloud.run(3600)
    assert all(map(cloud.serves, cloud.machines.values()))
    assert cloud.shutdowns.total() == shutdowns


def test_maintenance_that_begins_during_the_last_checks_stops_the_shutdown():
    cloud = ToyCloud()
    cloud.during_hook = lambda host: db_settings.save_setting(
        cloud.database, db_settings.MAINTENANCE, {"on": True}
    )
    cloud.run(900)
    assert events(cloud, "h4") == ["sleep", "cancel", "awake"]


def test_a_deposed_controller_cannot_cut_power():
    cloud = ToyCloud()
    cloud.during_hook = lambda host: cloud.new_controller()
    cloud.run(900)
    assert cloud.machines["h4"].prepared
    assert not cloud.shutdowns


def test_a_boot_that_races_the_sleep_calls_it_off():
    cloud = ToyCloud()
    cloud.run(60)
    cloud.boot(2, "h4")
    cloud.run(600)
    assert events(cloud, "h4") == ["sleep", "cancel", "awake"]


def test_a_server_that_arrives_during_the_last_checks_is_seen():
    cloud = ToyCloud()
    assert cloud.run(600, lambda: cloud.record("h4").vetted)
    identity = cloud.bmcs["h4"].identity
    cloud.bmcs["h4"].identity = lambda: cloud.machines["h4"].servers.append(1) or identity()
    cloud.run(600)
    assert "not empty: a server" in cloud.record("h4").hold_reason


@pytest.mark.parametrize("reason", ["bad DIMM", None], ids=["disabled", "enabled"])
def test_an_operator_who_changes_the_service_during_the_last_checks_is_seen(reason):
    cloud = ToyCloud()
    assert cloud.run(600, lambda: cloud.record("h4").vetted)
    machine, identity = cloud.machines["h4"], cloud.bmcs["h4"].identity
    cloud.bmcs["h4"].identity = lambda: cloud.set_disabled(machine, reason) or identity()
    cloud.run(600)
    assert cloud.record("h4").hold_reason == "someone else changed its service"
    assert (machine.on, machine.disabled_reason, cloud.shutdowns["h4"]) == (True, reason, 0)


@pytest.mark.parametrize("fault", ["orphan", "swapped", "clone", "veto", "silent"])
def test_a_failed_check_keeps_the_host_in_service(fault):
    cloud = ToyCloud()
    if fault == "orphan":
        cloud.machines["h4"].orphans = 1
    elif fault == "swapped":
        cloud.bmcs["h4"], cloud.bmcs["h0"] = cloud.bmcs["h0"], cloud.bmcs["h4"]
    elif fault == "clone":
        cloud.machines["h4"].uuid = cloud.machines["h0"].uuid
    elif fault == "veto":
        cloud.failing_hooks.add("before")
    else:
        cloud.run(60)
        cloud.broker_down = True
        cloud.configure(settle_s=1)
        cloud.now_s += 1
    cloud.run(1200)
    assert not cloud.shutdowns["h4"]
    assert cloud.serves(cloud.machines["h4"]) and not cloud.machines["h4"].prepared
    cause = {
        "orphan": "1 guests",
        "swapped": "not shown to be",
        "clone": "it matches h0",
        "veto": "vetoed",
        "silent": "been silent",
    }[fault]
    assert cause in " ".join(view(cloud, "h4").awake_because)


def test_a_host_stays_disabled_until_the_after_wake_command_passes():
    cloud = ToyCloud()
    cloud.failing_hooks.add("after")
    machine = reach(cloud, Phase.WAKING)
    cloud.run(600)
    assert machine.on and machine.disabled_reason == DISABLED_REASON
    assert view(cloud, "h4").state == "quarantined"
    cloud.failing_hooks.clear()
    assert cloud.run(600, lambda: cloud.serves(machine))


def test_a_host_that_fails_to_wake_is_retried_replaced_and_quarantined_and_accepted_late():
    cloud = settled()
    cloud.machines["h1"].boots = False
    cloud.boot(8)
    cloud.run(600)
    assert cloud.serves(cloud.machines["h2"])
    cloud.run(600)
    assert events(cloud, "h1")[-5:] == ["wake", "failure", "failure", "failure", "quarantine"]
    assert "breaker" in db_settings.load_setting(cloud.database, db_settings.STATUS)["sleep_suspended"][0]
    cloud.machines["h1"].boots = True
    cloud.machines["h0"].servers.clear()
    shutdowns = cloud.shutdowns["h1"]
    cloud.run(7200)
    assert cloud.serves(cloud.machines["h1"]) and cloud.shutdowns["h1"] == shutdowns
    assert "h2" in cloud.off(), "the breaker closes again"


def test_a_host_that_ignores_the_shutdown_returns_to_service():
    cloud = ToyCloud()
    cloud.machines["h4"].ignores_shutdown = True
    cloud.run(1800)
    assert events(cloud, "h4") == ["sleep", "power_off", "failure", "awake"]
    assert cloud.record("h4").wake_s is None


def test_a_host_that_someone_else_powered_on_is_left_on():
    cloud = settled()
    cloud.power_on(cloud.machines["h4"])
    cloud.run(7200)
    assert cloud.serves(cloud.machines["h4"])
    assert view(cloud, "h4").awake_because == ["someone else powered it on"]


@pytest.mark.parametrize("phase", [Phase.DISABLING, Phase.STOPPING, Phase.ASLEEP, Phase.WAKING])
def test_a_host_that_an_operator_disables_is_left_alone_until_they_enable_it(phase):
    cloud = ToyCloud()
    machine = reach(cloud, phase)
    cloud.set_disabled(machine, "bad DIMM")
    cloud.run(1800)
    assert machine.disabled_reason == "bad DIMM"
    assert machine.on == (phase in (Phase.DISABLING, Phase.WAKING))
    cloud.set_disabled(machine, None)
    assert cloud.run(600, lambda: cloud.serves(machine))


def test_hosts_are_recovered_when_our_database_is_lost():
    cloud = settled()
    for name in SURPLUS:
        hosts.forget_host(cloud.database, name)
    assert cloud.run(600, lambda: all(cloud.serves(cloud.machines[name]) for name in SURPLUS))


def test_maintenance_recovers_hosts_without_a_record_even_in_advise_mode():
    cloud = settled()
    for name in SURPLUS:
        hosts.forget_host(cloud.database, name)
    cloud.configure(mode="advise")
    cloud.run(300)
    assert {view(cloud, name).state for name in SURPLUS} == {"asleep"}
    db_settings.save_setting(cloud.database, db_settings.MAINTENANCE, {"on": True})
    assert cloud.run(600, lambda: all(map(cloud.serves, cloud.machines.values())))


def test_a_host_that_stops_being_managed_during_the_operators_command_stays_on():
    cloud = ToyCloud()
    cloud.during_hook = cloud.managed.discard
    cloud.run(600)
    assert events(cloud, "h4") == ["sleep", "cancel", "awake"]


def test_with_no_capacity_left_a_resting_host_wakes():
    cloud = settled(min_off_s=86_400, evacuation_reserve=False)
    cloud.boot(32)
    assert cloud.run(300, lambda: cloud.serves(cloud.machines["h1"]))


def test_trials_leave_the_wake_budget_to_failed_builds():
    cloud = settled(max_wakes_per_hour=1)
    fail_build(cloud)
    cloud.run(30)
    assert "h1" not in cloud.off()


def test_with_our_database_down_hosts_wake_but_do_not_sleep():
    cloud = settled(burst_history_h=1)
    cloud.database_down = True
    cloud.boot(8)
    cloud.run(300)
    assert cloud.serves(cloud.machines["h1"])
    cloud.machines["h0"].servers.clear()
    cloud.run(9000)
    assert cloud.serves(cloud.machines["h1"])
    cloud.database_down = False
    cloud.run(600)
    assert events(cloud, "h1")[-5:] == ["wake", "awake", "sleep", "power_off", "asleep"]


def test_a_sleep_is_called_off_when_the_hosts_own_cell_goes_down():
    cloud = ToyCloud()
    assert cloud.run(600, lambda: cloud.record("h4").vetted)
    cloud.cell_down = True
    cloud.run(600)
    assert events(cloud, "h4") == ["sleep", "cancel"]
    cloud.cell_down = False
    assert cloud.run(600, lambda: cloud.serves(cloud.machines["h4"]))
    assert not cloud.shutdowns["h4"] and not cloud.machines["h4"].prepared


def test_nothing_sleeps_while_a_cell_or_a_known_host_is_missing():
    cloud = ToyCloud()
    cloud.run(30)
    cloud.cell_down = True
    cloud.run(7200)
    assert view(cloud, "h4").state == "unreachable"
    cloud.cell_down = False
    del cloud.machines["h4"]
    cloud.run(3000)
    assert not cloud.shutdowns
    assert view(cloud, "h4").state == "missing"
    cloud.run(1200)
    assert cloud.shutdowns, "a host that Nova has deleted is forgotten after an hour"


def test_a_failed_build_wakes_a_fitting_host_at_once():
    cloud = settled(min_off_s=86_400)
    for hopeless in ({"vcpus": 64}, {"zone": "elsewhere"}, {"age_s": 3600}):
        fail_build(cloud, **hopeless)
        cloud.run(30)
    assert cloud.off() == SURPLUS
    for _ in range(2):
        fail_build(cloud, zone="nova")
        cloud.run(30)
    assert cloud.off() == SURPLUS - {"h1"}


def test_a_failed_build_waits_for_the_only_fitting_host_to_finish_stopping():
    cloud = ToyCloud(2, min_off_s=86_400)
    assert cloud.run(3600, lambda: cloud.shutdowns["h1"] == 2)
    fail_build(cloud)
    assert cloud.run(600, lambda: cloud.serves(cloud.machines["h1"]))


def test_a_host_going_down_wakes_another_at_once():
    cloud = settled(min_off_s=86_400)
    cloud.machines["h0"].boots = False
    cloud.run(90)
    assert cloud.actions("h1")[-1].reason == "h0 went down"


def test_the_longest_sleep():
    cloud = settled()
    cloud.configure(max_sleep_s=3600)
    cloud.cycle = None
    cloud.run(3900)
    assert all(
        "longest time" in " ".join(action.reason for action in cloud.actions(name)) for name in SURPLUS
    )


def test_the_hourly_budget_holds_across_a_restart():
    cloud = ToyCloud(max_sleeps_per_hour=2)
    for _ in range(5):
        cloud.run(600)
        cloud.cycle = None
    assert cloud.shutdowns.total() == 2


def test_a_change_made_through_the_api_is_not_overwritten():
    cloud = ToyCloud()

    def hold(host):
        record = hosts.load_records(cloud.database)[host]
        hosts.save_record(cloud.database, replace(record, quarantine="by hand"), leader=None)

    cloud.during_hook = hold
    cloud.run(180)
    assert cloud.record("h4").quarantine == "by hand"
    assert not cloud.shutdowns["h4"]


@pytest.mark.slow
def test_killed_before_or_after_any_call():
    for calls in itertools.count():
        cloud = ToyCloud(2, veto_hold_s=60, shutdown_timeout_s=180, min_on_s=0, min_empty_s=0)
        cloud.kill_after_calls = calls
        assert cloud.run(3600, lambda cloud=cloud: cloud.cycle and is_resting(cloud, "h1")), calls
        if cloud.kill_after_calls is not None:
            break
    assert calls > 50, "a trial and a sleep make at least this many"
