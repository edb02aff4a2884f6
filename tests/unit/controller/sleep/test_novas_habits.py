"""Sleep beside what Nova does by itself: disabling a host without libvirt, and showing a dead one as up."""

import pytest

from nova_green.api.handlers.maintenance import why_it_cannot_wake
from nova_green.controller.cloud.objects import Aggregate
from nova_green.controller.sleep.state_machine import MAX_AGENT_WAIT_S, NETWORK_AGENT_DOWN
from nova_green.core.records import DISABLED_REASON, LIBVIRT_AWAY, Phase
from nova_green.db import host_reports
from tests.support.libvirt_cloud import AUTO, LibvirtCloud


def in_phase(phase, **settings):
    cloud = LibvirtCloud(2, **settings)
    assert cloud.run(3600, lambda: cloud.record("h1").phase == phase)
    return cloud, cloud.machines["h1"]


def events(cloud):
    return [action.action for action in cloud.actions("h1")]


def view(cloud):
    return host_reports.VIEWS.load(cloud.database)["h1"]


def is_back(cloud):
    machine = cloud.machines["h1"]
    return cloud.record("h1").phase == Phase.AWAKE and cloud.serves(machine) and not machine.prepared


@pytest.mark.parametrize("late_s", [0, 120])
@pytest.mark.parametrize("libvirt_first", [True, False])
@pytest.mark.parametrize("enabled", [True, False])
def test_a_host_comes_back_whatever_the_order_of_its_daemons(enabled, libvirt_first, late_s):
    cloud, machine = in_phase(Phase.STOPPING)
    cloud.libvirt_stops_first, cloud.libvirt_late_s = libvirt_first, late_s
    if enabled:
        cloud.set_disabled(machine, None)
    assert cloud.run(300, lambda: not machine.on)
    assert machine.disabled_reason == (AUTO if enabled and libvirt_first else DISABLED_REASON)
    assert why_it_cannot_wake(cloud.record("h1"), view(cloud)) is None
    assert cloud.run(900, lambda: is_back(cloud))
    assert cloud.now_s >= machine.up_at_s + late_s
    assert events(cloud) == ["sleep", "power_off", "asleep", "wake", "awake"]
    assert cloud.record("h1").hold_reason == ("someone else enabled it" if enabled else "")
    assert LIBVIRT_AWAY not in cloud.record("h1").reason


@pytest.mark.parametrize("agent_starts", [True, False])
def test_a_woken_host_waits_for_its_network_agent_but_not_for_ever(agent_starts):
    cloud, machine = in_phase(Phase.STOPPING)
    cloud.dead_agents = {"h1"}
    assert cloud.run(900, lambda: NETWORK_AGENT_DOWN in cloud.record("h1").reason)
    assert not cloud.run(MAX_AGENT_WAIT_S / 2, lambda: cloud.serves(machine))
    if agent_starts:
        cloud.dead_agents = set()
    assert cloud.run(MAX_AGENT_WAIT_S / 4, lambda: is_back(cloud)) == agent_starts
    assert is_back(cloud) or cloud.run(MAX_AGENT_WAIT_S / 2, lambda: is_back(cloud))
    assert NETWORK_AGENT_DOWN not in cloud.record("h1").reason


def test_a_report_from_the_shutdown_does_not_delay_the_wake():
    cloud, machine = in_phase(Phase.STOPPING)
    cloud.libvirt_stops_first = True
    assert cloud.run(300, lambda: not machine.on)
    cloud.broker_down = True
    assert cloud.run(900, lambda: is_back(cloud))
    assert cloud.now_s == machine.up_at_s


@pytest.mark.parametrize("phase", [Phase.AWAKE, Phase.DISABLING, Phase.WAKING])
def test_a_host_whose_libvirt_breaks_is_neither_switched_off_nor_enabled(phase, caplog):
    cloud, machine = in_phase(phase)
    shutdowns = cloud.shutdowns.total()
    cloud.broken.add("h1")
    assert not cloud.run(1800, lambda: cloud.serves(machine))
    assert machine.on and cloud.shutdowns.total() == shutdowns
    if phase == Phase.AWAKE:
        assert (view(cloud).state, view(cloud).awake_because[0]) == ("disabled", LIBVIRT_AWAY)
        assert not events(cloud)
    else:
        assert why_it_cannot_wake(cloud.record("h1"), view(cloud)) == LIBVIRT_AWAY
        assert events(cloud).count("failure") == 1
        assert caplog.messages.count(f"h1: {LIBVIRT_AWAY}") == 1
    cloud.broken.clear()
    cloud.configure(mode="advise")  # or it would go to sleep at once
    assert cloud.run(60, lambda: is_back(cloud))


def test_a_host_that_someone_else_shut_down_stays_off():
    cloud, machine = in_phase(Phase.AWAKE)
    cloud.libvirt_stops_first, machine.off_at_s = True, cloud.now_s + 45
    cloud.run(900)
    assert (machine.on, machine.disabled_reason, events(cloud)) == (False, AUTO, [])


@pytest.mark.parametrize("enabled", [False, True])
def test_a_long_service_down_time_is_no_failure(enabled, caplog):
    cloud, machine = in_phase(Phase.STOPPING, down_after_s=900)
    cloud.run(700)
    assert "service_down_time" in cloud.record("h1").reason
    if enabled:
        cloud.set_disabled(machine, None)
        cloud.run(30)
        assert machine.disabled_reason == DISABLED_REASON, "Nova would send it servers"
    assert cloud.run(900, lambda: is_back(cloud))
    assert events(cloud) == ["sleep", "power_off", "asleep", "wake", "awake"]
    assert caplog.text.count("service_down_time") == 1


@pytest.mark.parametrize(("name", "metadata"), [("freepool", {}), ("lease", {"blazar:owner": "p"})])
def test_managed_hosts_of_blazar_are_named_once_before_they_sleep(name, metadata, caplog):
    cloud = LibvirtCloud(3)
    cloud.managed.remove("h2")
    cloud.aggregates = [Aggregate(99, name, frozenset({"h1", "h2"}), metadata)]
    cloud.run(60)
    assert not cloud.shutdowns and caplog.text.count("belong to Blazar: h1. ") == 1


def test_a_host_that_goes_on_reporting_while_its_bmc_says_off_is_a_failure():
    cloud = LibvirtCloud(2, down_after_s=900)
    cloud.machines["h1"].ignores_shutdown, cloud.bmcs["h1"].is_on = True, lambda: False
    assert cloud.run(1200, lambda: "failure" in events(cloud))
    assert "it reports, yet its BMC is off" in cloud.record("h1").reason
