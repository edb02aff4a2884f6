"""Consolidation by cold migrations, whose disks Nova copies over SSH."""

import pytest

from nova_green.core.records import MoveState, Phase
from nova_green.db.moves import load_moves
from tests.cloud.harness.clients import host_of
from tests.libvirt.test_moves import SOURCE, TARGET, start_consolidating

CONSENT = {"green:movable": "false", "green:cold_move_window": "always"}


def stopped_server(cloud):
    server = cloud.wait(cloud.create("idle", host=SOURCE))
    server.stop()
    return cloud.wait(server, "SHUTOFF")


def states(rig):
    return [move.state for move in load_moves(rig.database)]


@pytest.mark.long
def test_a_stopped_server_stays_stopped_and_a_consenting_one_restarts(cloud, rig):
    running = cloud.create("idle", host=SOURCE, meta=CONSENT)
    stopped = stopped_server(cloud)
    cloud.wait(running)
    start_consolidating(rig, cold_migration=True)
    rig.wait_phase(Phase.ASLEEP, SOURCE)
    assert states(rig) == [MoveState.COMPLETED] * 2
    assert host_of(cloud.wait(stopped, "SHUTOFF")) == host_of(cloud.wait(running)) == TARGET
    assert cloud.hosts[TARGET].running_guests() == [running.id]
    for server in (stopped, running):
        (migration,) = rig.nova.migrations.list(instance_uuid=server.id)
        assert (migration.migration_type, migration.status) == ("migration", "confirmed")

    stopped.start()
    cloud.wait(stopped)
    assert set(cloud.hosts[TARGET].running_guests()) == {running.id, stopped.id}


@pytest.mark.long
def test_without_ssh_a_consenting_server_is_not_even_stopped(cloud, rig):
    server = cloud.wait(cloud.create("idle", host=SOURCE, meta=CONSENT))
    domain = cloud.hosts[SOURCE].virsh("domid", server.id).stdout
    cloud.hosts[TARGET].stop_daemon("sshd")
    start_consolidating(rig, cold_migration=True)
    rig.wait_event("verified", SOURCE)
    assert f"needs SSH from {SOURCE} to {TARGET}" in rig.reasons(SOURCE, "failure")[0]
    assert host_of(cloud.wait(server)) == SOURCE
    # A restart would have given the guest another id.
    assert int(cloud.hosts[SOURCE].virsh("domid", server.id).stdout) == int(domain)
    rig.wait_cycles(3)
    assert states(rig) == [MoveState.VERIFIED]


@pytest.mark.long
def test_a_failed_copy_names_the_remedy_which_then_frees_both_hosts(cloud, rig):
    server = stopped_server(cloud)
    remedy = f"`openstack server reboot --hard {server.id}`, and then `openstack server stop {server.id}`"

    def why_awake(host):
        return "; ".join(cloud.shown(host)["awake_because"])

    with cloud.hosts[TARGET].refusing_sftp():
        start_consolidating(rig, cold_migration=True)
        rig.wait_event("failure", SOURCE)
        cloud.wait(server, "ERROR")
    for host in cloud.hosts.values():
        rig.wait(lambda host=host: remedy in why_awake(host), f"{host} to show the remedy")

    server.reboot("HARD")
    rig.wait(lambda: rig.nova.servers.get(server.id).status == "ACTIVE", "the server to leave ERROR")
    assert cloud.hosts[SOURCE].running_guests() == [server.id]
    server.stop()
    rig.wait_event("verified", SOURCE)
    assert host_of(cloud.wait(server, "SHUTOFF")) == SOURCE
    for host in cloud.hosts.values():
        rig.wait(lambda host=host: remedy not in why_awake(host), f"{host} to be free")
