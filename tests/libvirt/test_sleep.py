"""Sleep and wake of a host with a real libvirtd. A distribution may stop its two daemons in either order."""

import pytest

from nova_green import rpc
from nova_green.controller.sleep.state_machine import NETWORK_AGENT_DOWN
from nova_green.core.records import DISABLED_REASON, Event, Phase
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.openstack import API_VHOST

SPARE = "r820"
ROUND_TRIP = ["sleep", "power_off", "asleep", "wake", "awake"]


def start(rig):
    rig.cloud.admin.manage(SPARE)
    controller = rig.start()
    rig.wait(lambda: rig.cloud.broker.consumers(API_VHOST, rpc.LEADER_TOPIC), "the leader to listen")
    return controller


def own_events(rig):
    return [event for event in rig.events(SPARE) if event in (*ROUND_TRIP, "failure", "cancel")]


def test_a_boot_waits_for_a_sleeping_host_and_for_its_network_agent(cloud, rig):
    host = cloud.hosts[SPARE]
    host.steer(shutdown_order=["nova", "libvirtd"])
    start(rig)
    rig.wait_phase(Phase.ASLEEP, SPARE)
    cloud.neutron.expire_agent(host)

    # Neutron refuses to bind a port on a host whose agent is dead, and the build would then fail.
    host.steer(stopped=["agent"])
    server = cloud.create("idle", host=SPARE, nics=[{"net-id": cloud.neutron.network_id}])
    rig.wait_request(Event.REQUEST_HELD, server)
    rig.wait(lambda: NETWORK_AGENT_DOWN in rig.record(SPARE).reason, "the wait for the agent")
    assert (rig.service(SPARE).status, rig.nova.servers.get(server.id).status) == ("disabled", "BUILD")
    host.start_daemons()
    assert host_of(cloud.wait(server)) == SPARE
    assert host.running_guests() == [server.id]
    assert cloud.neutron.port(server)["status"] == "ACTIVE"
    rig.wait_back(SPARE)
    assert (own_events(rig), rig.switched(SPARE)) == (ROUND_TRIP, ["soft", "on"])


@pytest.mark.long
def test_a_host_whose_libvirtd_stops_first_and_starts_last_sleeps_and_wakes(cloud, rig):
    host = cloud.hosts[SPARE]
    host.steer(shutdown_order=["libvirtd", "nova"], shutdown_waits_before="nova")
    since = host.service.mark()
    start(rig)
    rig.wait(lambda: "Connection to libvirt lost" in host.service.log(since), "Nova to miss libvirtd")
    host.steer(shutdown_waits_before=None)
    rig.wait_phase(Phase.ASLEEP, SPARE)
    assert rig.service(SPARE).disabled_reason == DISABLED_REASON

    host.steer(stopped=["libvirtd"])
    since = host.service.mark()
    cloud.cli("host", "wake", SPARE)
    rig.wait(
        lambda: "Connection to libvirt failed" in host.service.log(since), "Nova to start before libvirtd"
    )
    assert rig.service(SPARE).status == "disabled"
    host.start_daemons()
    rig.wait_back(SPARE)
    assert (own_events(rig), rig.switched(SPARE)) == (ROUND_TRIP, ["soft", "on"])


@pytest.mark.long
def test_a_host_that_is_enabled_as_it_shuts_down_and_that_nova_then_disables_comes_back(cloud, rig):
    host = cloud.hosts[SPARE]
    host.steer(shutdown_order=["libvirtd", "nova"], shutdown_waits_before="libvirtd")
    controller = start(rig)
    rig.wait(lambda: rig.switched(SPARE), "the power button")
    # Or it would see the host enabled, and disable it again before Nova does.
    with controller.killed():
        rig.nova.services.enable(rig.service(SPARE).id)
        host.steer(shutdown_waits_before="nova")
        rig.wait(lambda: (rig.service(SPARE).disabled_reason or "").startswith("AUTO:"), "Nova's own reason")
        host.steer(shutdown_waits_before=None)
        rig.wait(lambda: not host.is_on, "the host to be off")
    rig.wait_back(SPARE)
    assert rig.switched(SPARE) == ["soft", "on"]
