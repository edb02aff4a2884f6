"""Consolidation by live migrations that really copy a guest."""

import contextlib
import socket

import pytest

from nova_green.core.records import MoveState, Phase
from nova_green.db.moves import load_moves
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.processes import wait_until
from tests.libvirt.harness.guests import ECHO_ADDRESS, ECHO_PORT

SOURCE, TARGET = "r820", "r7425"
EAGER = {"mode": "act", "plan_interval_s": 3, "min_gain_wh": 1, "horizon_s": 86_400}


def start_consolidating(rig, **options):
    """With every server a month old, since young ones are left to end by themselves."""
    rig.cloud.databases.query("cell1", "UPDATE instances SET created_at = UTC_TIMESTAMP() - INTERVAL 30 DAY")
    rig.cloud.admin.manage(SOURCE, TARGET)
    rig.seed(TARGET, hold_until_s=2e10, hold_reason="it is empty, and would sleep before the move")
    rig.start(consolidation=EAGER | options)


def connect():
    with contextlib.suppress(OSError):
        return socket.create_connection((ECHO_ADDRESS, ECHO_PORT), timeout=2)
    return None


def echoed(connection, line):
    connection.settimeout(120)
    connection.sendall(line)
    return connection.recv(len(line), socket.MSG_WAITALL)


def test_a_guest_keeps_its_connection_as_it_moves_and_its_host_then_sleeps(cloud, rig):
    nic = {"net-id": cloud.neutron.network_id, "v4-fixed-ip": ECHO_ADDRESS}
    server = cloud.wait(cloud.create("echo", host=SOURCE, nics=[nic]))
    with wait_until(connect, "the guest to listen", 180) as connection:
        assert echoed(connection, b"before\n") == b"before\n"
        start_consolidating(rig)
        rig.wait_phase(Phase.ASLEEP, SOURCE)
        assert not cloud.hosts[SOURCE].is_on
        # The same TCP connection, so the guest was not restarted.
        assert echoed(connection, b"after\n") == b"after\n"
    assert [move.state for move in load_moves(rig.database)] == [MoveState.COMPLETED]
    assert host_of(cloud.wait(server)) == TARGET
    assert cloud.hosts[TARGET].running_guests() == [server.id]
    assert cloud.neutron.port(server)["binding:host_id"] == TARGET


@pytest.mark.long
def test_a_move_that_leaves_its_server_in_error_names_the_remedy_which_then_frees_both_hosts(cloud, rig):
    source, target = cloud.hosts[SOURCE], cloud.hosts[TARGET]
    server = cloud.wait(cloud.create("idle", host=SOURCE))
    remedy = f"openstack server set --state active {server.id}"

    def why_awake(host):
        return "; ".join(cloud.shown(host)["awake_because"])

    with source.cut_off_from(target):
        start_consolidating(rig)
        rig.wait_event("failure", SOURCE)
        cloud.wait(server, "ERROR")
    assert (source.running_guests(), target.running_guests()) == ([server.id], [])
    for host in (source, target):
        rig.wait(lambda host=host: remedy in why_awake(host), f"{host} to show the remedy")
    assert remedy in cloud.services["controller"].log()

    rig.nova.servers.reset_state(server.id, "active")
    rig.wait_event("verified", SOURCE)
    assert (host_of(cloud.wait(server)), source.running_guests()) == (SOURCE, [server.id])
    for host in (source, target):
        rig.wait(lambda host=host: remedy not in why_awake(host), f"{host} to be free")
