"""Requests that wait for a sleeping host, with nova-green-scheduler.

A stalled after-wake command keeps a request held for as long as a test needs. Most requests name a host, so
that the awake hosts stay empty and the headroom wakes nothing.
"""

import re
from concurrent import futures
from datetime import UTC, datetime, timedelta

import pytest
import requests
from novaclient import client, exceptions

from nova_green import rpc
from nova_green.core.records import Event, Phase
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.openstack import API_VHOST
from tests.cloud.harness.processes import LOOPBACK, wait_until
from tests.cloud.harness.sleep import QUICK, SPARE

RETRY_TIME = re.compile(r"(try again|retry)\D*\d+", re.IGNORECASE)


def wait_leader(rig):
    rig.wait_cycles(1)
    rig.wait(lambda: rig.cloud.broker.consumers(API_VHOST, rpc.LEADER_TOPIC), "the leader to listen")


def start(rig, *sleepers, stalled=False, **options):
    rig.seed_asleep(*sleepers)
    rig.hook("after", "stall" if stalled else "pass", *sleepers)
    controller = rig.start(**options)
    wait_leader(rig)
    return controller


def hold(rig, host, vcpus=1, **options):
    server = rig.cloud.admin.create(vcpus, host=host, **options)
    rig.wait_request(Event.REQUEST_HELD, server)
    return server


def used_vcpus(cloud):
    """By host, of those on which Placement has any allocation."""
    placement, used = cloud.admin.placement, {}
    for provider in placement.get("/resource_providers").json()["resource_providers"]:
        usages = placement.get(f"/resource_providers/{provider['uuid']}/usages").json()["usages"]
        if any(usages.values()):
            used[provider["name"]] = usages["VCPU"]
    return used


def unplaced(cloud):
    """How many servers have been neither given a host nor refused."""
    return cloud.databases.query("nova_api", "SELECT COUNT(*) FROM build_requests")[0][0]


def settled_servers(rig, timeout_s=60):
    def settled():
        servers = [] if unplaced(rig.cloud) else rig.cloud.admin.servers()
        return all(server.status != "BUILD" for server in servers) and servers

    return rig.wait(settled, "every build to end", timeout_s=timeout_s)


def test_a_burst_that_needs_a_sleeper_succeeds_and_is_on_record(cloud, rig):
    # The awake hosts can take 9 servers of c32, and the sleeper 4 more.
    cloud.admin.boot(vcpus=64, host="r820")
    rig.seed_asleep("hpc-node")
    port = cloud.site.port()
    cloud.start_controller({"green_activation": QUICK, "green_controller": {"metrics_port": port}})
    wait_leader(rig)
    first = cloud.member.create(vcpus=32, min_count=12)
    settled_servers(rig)
    assert [server.status for server in cloud.member.servers()] == ["ACTIVE"] * 12
    assert sum(used_vcpus(cloud).values()) == 64 + 12 * 32

    rig.wait_back("hpc-node")
    rig.wait_request(Event.REQUEST_SERVED, first)
    events = {Event.REQUEST_HELD, Event.REQUEST_SERVED}
    for words in (("explain", first.id), ("action", "list")):
        shown = {str(value).replace(" ", "_") for row in cloud.cli(*words) for value in row.values()}
        assert events <= shown

    def counted():
        with requests.Session() as session:
            session.trust_env = False
            page = session.get(f"http://{LOOPBACK}:{port}/metrics", timeout=30).text
        line = r'^nova_green_actions_last_hour\{{.*"{}".*\}} [1-9]'
        return all(re.search(line.format(event), page, re.MULTILINE) for event in events)

    rig.wait(counted, "the metrics to count the hold")


def test_a_hopeless_request_wakes_nothing_and_a_newcomer_takes_nothing_from_a_held_one(cloud, rig):
    start(rig, *SPARE, stalled=True)
    hopeless = cloud.member.create(flavor=rig.add_flavor("huge", vcpus=200).id)
    assert "No valid host" in cloud.member.wait(hopeless, "ERROR", timeout_s=15).fault["message"]
    rig.wait_cycles(2)
    assert Event.REQUEST_HELD not in rig.request_events(hopeless)
    assert not any(map(rig.switched, SPARE))

    held = hold(rig, "r820", vcpus=64)
    rig.wait_hook("after", "r820")
    newcomer = hold(rig, "r820")
    elsewhere = host_of(cloud.admin.boot(vcpus=1))
    assert rig.nova.servers.get(held.id).status == "BUILD"
    rig.hook("after", "pass", "r820")
    assert host_of(cloud.admin.wait(held)) == "r820"
    cloud.admin.wait(newcomer, "ERROR")
    assert used_vcpus(cloud) == {"r820": 64, elsewhere: 1}
    assert [name for name in SPARE if rig.switched(name)] == ["r820"]


def test_moves_to_sleeping_hosts(cloud, rig):
    admin = cloud.admin
    moved, shelved = map(admin.wait, [admin.create(vcpus=1, host=name) for name in ("r7425", "r730")])
    shelved.shelve()
    admin.wait(shelved, "SHELVED_OFFLOADED")
    start(rig, *SPARE)

    rig.nova.servers.unshelve(shelved, host="hpc-node")
    # Before 2.34, the caller waits for the scheduler's answer.
    with pytest.raises(exceptions.BadRequest, match=RETRY_TIME):
        client.Client("2.30", session=admin.session).servers.live_migrate(moved.id, "r740", "auto")
    rig.wait_back("r740")
    rig.nova.servers.live_migrate(moved, "r740", "auto")
    admin.wait_migration(moved)
    assert [host_of(admin.wait(server)) for server in (moved, shelved)] == ["r740", "hpc-node"]

    # The controller may wake r820 in place of the lost host, before the evacuation asks for it.
    rig.hook("after", "stall", "r820")
    with cloud.services["r740"].killed():
        rig.wait(lambda: rig.service("r740").state == "down", "r740 to be down")
        rig.nova.servers.evacuate(moved, host="r820")
        rig.wait_request(Event.REQUEST_HELD, moved)
        rig.hook("after", "pass", "r820")
        # Nova records the new host only after the server has stopped there.
        rig.wait(lambda: host_of(admin.wait(moved, "SHUTOFF")) == "r820", "the evacuation to end")


def test_a_hold_that_is_cut_short_leaves_no_allocation(cloud, rig):
    # The conductor notices a dead scheduler after this long.
    cloud.openstack.start_conductor(config={"DEFAULT": {"rpc_response_timeout": 10}})
    controller = start(rig, "r820", stalled=True)

    orphan = hold(rig, "r820")
    with cloud.services["scheduler"].killed():
        assert used_vcpus(cloud) == {}
    cloud.admin.wait(orphan, "ERROR")

    abandoned = hold(rig, "r820")
    with controller.killed():
        cloud.admin.wait(abandoned, "ERROR", timeout_s=120)
    wait_leader(rig)

    deleted = hold(rig, "r820")
    cloud.admin.delete(deleted)
    rig.hook("after", "pass", "r820")
    rig.wait_request(Event.REQUEST_DELETED, deleted)
    rig.wait_back("r820")
    assert used_vcpus(cloud) == {} and not cloud.hosts["r820"].guests


def test_a_host_that_fails_to_wake_ends_the_hold(cloud, rig):
    start(rig, "r740", max_wake_attempts=2)
    with cloud.services["bmc-r740"].frozen():
        server = hold(rig, "r740")
        assert "No valid host" in cloud.admin.wait(server, "ERROR").fault["message"]
        rig.wait_request(Event.REQUEST_REFUSED, server)
        assert used_vcpus(cloud) == {}


def test_with_our_database_hung_a_hold_powers_a_host_on(cloud, rig):
    start(rig, "r820")
    with cloud.databases.hung(GREEN_DATABASE):
        server = cloud.admin.create(vcpus=1, host="r820")
        rig.wait(lambda: cloud.hosts["r820"].is_on, "the power-on", timeout_s=10)
    assert host_of(cloud.admin.wait(server)) == "r820"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("boots", [100, 200])
@pytest.mark.long
def test_a_flood_of_boots_stops_no_heartbeat_and_those_past_the_cap_learn_when_to_retry(cloud, rig, boots):
    """Without the cap, either flood would occupy all 64 of the conductor's threads."""
    cap, sleepers = 32, ("r740", "hpc-node")
    # As in a cloud of one cell, the conductor that waits for the held requests also saves a host's heartbeat.
    witness = cloud.hosts["r7425"]
    cloud.openstack.start_conductor(config={"database": {"connection": cloud.databases.url(witness.cell)}})
    witness.service.kill()
    witness.configure({"DEFAULT": {"transport_url": cloud.broker.url(API_VHOST)}})
    witness.service.spawn()
    rig.wait(lambda: cloud.broker.consumers(API_VHOST, f"compute.{witness.name}"), "the host to listen")
    zone = rig.nova.aggregates.create("far", "far")
    # Nova's API refuses a zone in which every host is disabled, so this one has a full host that is awake.
    for name in (*sleepers, "r820"):
        zone.add_host(name)
    filler = cloud.admin.boot(vcpus=64, host="r820")
    awake = cloud.hosts.keys() - set(sleepers)
    rig.wait(lambda: all(map(rig.in_service, awake)), "the other hosts to be up")
    start(rig, *sleepers, stalled=True, max_held_requests=cap, command_timeout_s=900)

    def heartbeat(among=awake):
        services = cloud.admin.compute_services()
        assert {services[name].state for name in among} == {"up"}
        return services[witness.name].updated_at

    # A flood fills the conductor's threads for as long as the scheduler needs to answer it, with stock Nova
    # too. So the witness is watched from when only the held requests are left.
    others = awake - {witness.name}

    # No request can be served until all have come, so they all wait together.
    with futures.ThreadPoolExecutor(8) as threads:
        users = [cloud.admin, cloud.member] * (boots // 2)
        calls = [threads.submit(user.create, 1, availability_zone="far") for user in users]
        rig.wait(lambda: heartbeat(others) and all(call.done() for call in calls), "the calls", timeout_s=300)
    ids = {call.result().id for call in calls}
    rig.wait(lambda: heartbeat(others) and unplaced(cloud) <= cap, "the refusals", timeout_s=300)
    rig.wait(lambda: rig.in_service(witness.name), "the witness to be up")
    seen = set()
    rig.wait(lambda: seen.add(heartbeat()) or len(seen) > 2, "heartbeats while the requests are held")

    rig.hook("after", "pass", *sleepers)
    servers = settled_servers(rig, timeout_s=180)
    refused = [server for server in servers if server.status != "ACTIVE"]
    assert {server.id for server in servers} == {filler.id, *ids} and len(refused) == boots - cap
    assert all(RETRY_TIME.search(server.fault["message"]) for server in refused)
    assert sum(used_vcpus(cloud).values()) == 64 + cap and heartbeat()


@pytest.mark.long
def test_racing_boots_overfill_nothing(cloud):
    winners = 0
    with futures.ThreadPoolExecutor() as threads:
        for _ in range(20):
            # Each takes the whole host.
            racers = list(threads.map(lambda _: cloud.admin.create(vcpus=64, host="r820"), range(3)))
            wait_until(lambda: not unplaced(cloud), "the scheduler's answers")
            wait_until(lambda: all(one.status != "BUILD" for one in cloud.admin.servers()), "the builds")
            active = sum(one.status == "ACTIVE" for one in cloud.admin.servers())
            assert (active, used_vcpus(cloud)) in ((1, {"r820": 64}), (0, {}))
            winners += active
            cloud.admin.delete(*racers)
            wait_until(lambda: not used_vcpus(cloud), "the allocation to be freed")
    # Two claims that overfill a host together may both be given up, but that must be the exception.
    assert winners > 10


def test_the_operator_commands_a_host(cloud, rig):
    cloud.admin.manage("r820")
    rig.start(min_empty_s=3600)
    wait_leader(rig)
    with futures.ThreadPoolExecutor() as threads:
        command = threads.submit(cloud.cli, "host", "sleep", "r820", "--wait")
        rig.wait(command.done, "the command to end", timeout_s=90)
    command.result()
    assert rig.record("r820").phase == Phase.ASLEEP and not cloud.hosts["r820"].is_on
    cloud.cli("host", "wake", "r820", "--wait")
    assert rig.in_service("r820")

    until = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    cloud.cli("host", "hold", "r820", "--until", until, "--reason", "new firmware")
    rig.start(min_on_s=0)
    rig.wait_cycles(4)
    assert "new firmware" in " ".join(cloud.cli("host", "show", "r820")["awake_because"])
    assert rig.switched("r820") == ["soft", "on"]
    cloud.cli("host", "release", "r820")
    rig.wait(lambda: rig.events("r820").count(Event.ASLEEP) == 2, "the second sleep")
    assert rig.switched("r820") == ["soft", "on", "soft"]
