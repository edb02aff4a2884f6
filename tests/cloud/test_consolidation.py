"""Consolidation by real live migrations. The `rig` fixture checks afterwards that no guest lost power."""

from collections import Counter

import pytest

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import DRAINING_AGGREGATE
from nova_green.core.records import Phase
from nova_green.db.host_reports import VIEWS
from nova_green.db.moves import load_moves
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.openstack import CELLS

OPT_OUT = {"green:movable": "false"}
EAGER = {
    "mode": "act",
    "plan_interval_s": 2,
    "min_gain_wh": 1,
    "horizon_s": 86_400,
    "load_limit_pct": 80,
    "max_concurrent_moves": 4,
    "max_moves_per_hour": 100,
    # So that nothing but the controller's memory of a move stops it from asking again.
    "max_moves_per_server_per_day": 100,
}
STOCK_SPREADING = {
    "filter_scheduler": {
        "weight_classes": "nova.scheduler.weights.all_weighers",
        "num_instances_weight_multiplier": -100,
    }
}
UNVERIFIED = "failed, and has not been verified or cleared"


def start(rig, **options):
    """With every server a month old, since young ones are left to end by themselves."""
    for cell in CELLS:
        rig.cloud.databases.query(cell, "UPDATE instances SET created_at = UTC_TIMESTAMP() - INTERVAL 30 DAY")
    return rig.start(consolidation=EAGER | options)


def keep_awake(rig, name, keep=True):
    rig.seed(name, hold_until_s=2e10 * keep, hold_reason="not yet")


def states(rig):
    return {move.server: move.state for move in load_moves(rig.database)}


def draining(rig):
    return {host for found in rig.nova.aggregates.findall(name=DRAINING_AGGREGATE) for host in found.hosts}


def requests_to_move(rig, server):
    return sum(action.action == "live-migration" for action in rig.nova.instance_action.list(server.id))


def migration_statuses(rig, servers):
    return [found.status for server in servers for found in rig.nova.migrations.list(instance_uuid=server.id)]


def why_awake(rig, name):
    # One cycle starts a round of consolidation, and a later one publishes what it found.
    rig.wait_cycles(3)
    return "; ".join(rig.cloud.cli("host", "show", name)["awake_because"])


def allocations(cloud):
    """The vCPUs that Placement holds, by consumer and host."""
    get = cloud.admin.placement.get
    return {
        (consumer, provider["name"]): held["resources"]["VCPU"]
        for provider in get("/resource_providers").json()["resource_providers"]
        for consumer, held in get(f"/resource_providers/{provider['uuid']}/allocations")
        .json()["allocations"]
        .items()
    }


def whereabouts(rig):
    """Each server's host, having checked that Nova, the hypervisors and Placement all agree on it."""
    servers = rig.cloud.admin.servers()
    assert {server.status for server in servers} == {"ACTIVE"}
    expected = {(server.id, host_of(server)): server.flavor["vcpus"] for server in servers}
    assert {(guest, host.name) for host in rig.cloud.hosts.values() for guest in host.guests} == set(expected)
    # Nova calls a migration completed just before it lets go of the source.
    rig.wait(lambda: allocations(rig.cloud) == expected, "the allocations to be exact", timeout_s=15)
    return dict(expected.keys())


@pytest.mark.usefixtures("stock_scheduler")
def test_servers_spread_by_stock_nova_end_on_the_efficient_hosts_and_the_rest_sleep(cloud, rig):
    cloud.start_scheduler(STOCK_SPREADING)
    cloud.member.create(min_count=len(cloud.hosts))
    rig.wait(lambda: all(host.guests for host in cloud.hosts.values()), "a server on each host")
    first_on = {name: host.guests[0] for name, host in cloud.hosts.items()}
    hints = {"group": rig.nova.server_groups.create("apart", "anti-affinity").id}
    _, kept_apart = [cloud.admin.create(host=name, scheduler_hints=hints) for name in ("r7425", "r820")]
    cloud.admin.manage(*cloud.hosts)
    for server in cloud.admin.servers():
        cloud.admin.wait(server)
    # Not sooner: a guest runs before its server is active, and until then Nova refuses new metadata.
    cloud.member.nova.servers.set_meta(first_on["r740"], OPT_OUT)
    before = whereabouts(rig)
    # The best host of all is in another cell than hpc-node, and has the other member of the group.
    targets = {first_on["hpc-node"]: "r730", first_on["r820"]: "r7425", kept_apart.id: "r740"}

    start(rig, mode="advise")
    rig.wait_event("drain", "r820", "hpc-node")
    rig.wait_cycles(3)
    assert {row["server"]: row["target"] for row in cloud.cli("plan", "show", "--moves")} == targets
    saving_w = {row["host"]: row["saving_w"] for row in cloud.cli("plan", "show")}
    # By the true curves, from which the fitted ones differ most at low load.
    assert saving_w == pytest.approx({"hpc-node": 306, "r820": 104}, abs=40)
    assert whereabouts(rig) == before
    assert not draining(rig) and not any(requests_to_move(rig, server) for server in cloud.admin.servers())

    start(rig)
    rig.wait_phase(Phase.ASLEEP, "r820", "hpc-node")
    assert whereabouts(rig) == before | targets
    assert {name for name, host in cloud.hosts.items() if not host.is_on} == {"r820", "hpc-node"}
    rig.wait(lambda: not draining(rig), "the marks to be lifted")

    done = {name: rig.actions(name) for name in cloud.hosts}
    assert f"{first_on['r740']} cannot be moved: it has green:movable=false" in why_awake(rig, "r740")
    rig.wait_cycles(2)
    assert cloud.cli("plan", "show") == []
    assert {name: rig.actions(name) for name in cloud.hosts} == done
    assert [move.state for move in load_moves(rig.database)] == ["completed"] * len(targets)


def test_a_slow_drain_turns_boots_away_and_outlives_its_controller(cloud, rig):
    # The host that the weigher likes best is emptied, since the other must stay on anyway.
    source, target = cloud.hosts["r7425"], cloud.hosts["r740"]
    pinned = cloud.admin.create(host=target.name, meta=OPT_OUT)
    servers = [cloud.admin.boot(host=source.name), cloud.member.boot()]
    cloud.admin.manage(source.name, target.name)
    before = {server.id: source.name for server in servers} | {cloud.admin.wait(pinned).id: target.name}
    assert whereabouts(rig) == before
    # A request that Nova forbids is known not to have begun.
    assert "Policy doesn't allow" in Gateway(cloud.member.session, "public", None).live_migrate(
        servers[1].id, target.name
    )

    with source.migrations(duration_s=600):
        controller = start(rig)
        # By default Nova runs one migration from a host at a time.
        rig.wait(lambda: sorted(migration_statuses(rig, servers)) == ["queued", "running"], "both migrations")
        controller.restart()
        newcomer = cloud.admin.wait(cloud.member.create(meta=OPT_OUT))
        assert host_of(newcomer) != source.name
        why = why_awake(rig, target.name)
        assert draining(rig) == {source.name}
        assert "is under way" in why and "do not explain" not in why
        controller.kill()
    for server in servers:
        cloud.admin.wait_migration(server)
    assert list(states(rig).values()) == ["moving"] * 2

    controller.start()
    rig.wait(lambda: set(states(rig).values()) == {"completed"}, "the moves to be put on record")
    assert whereabouts(rig) == dict.fromkeys(before, target.name) | {newcomer.id: host_of(newcomer)}
    assert [requests_to_move(rig, server) for server in servers] == [1, 1]
    assert Counter(rig.events(source.name)) >= Counter(drain=1, move=2, moved=2)


def test_a_failed_move_and_one_that_the_scheduler_refuses_lose_nothing(cloud, rig):
    # Only Nova's ComputeCapabilitiesFilter knows what this means.
    flavor = rig.add_flavor("tied", vcpus=4)
    flavor.set_keys({"capabilities:host": "hpc-node"})
    refused = cloud.admin.create(flavor=flavor.id, host="hpc-node")
    failing = cloud.admin.boot(host="r820")
    cloud.admin.manage("r820", "r740", "hpc-node", "r730")
    cloud.admin.wait(refused)
    for name in ("r740", "r730"):
        keep_awake(rig, name)

    with cloud.hosts["r820"].migrations(duration_s=600):
        start(rig)
        cloud.admin.wait_migration(failing, "running")
        keep_awake(rig, "r740", False)
        with cloud.hosts["r820"].migrations(fail=True):
            rig.wait_event("verified", "r820")
    # The target was empty and free to sleep from the moment of the failure, but waited for the proof.
    rig.wait_event("sleep", "r740")
    times_s = {action.action: action.time_s for name in ("r820", "r740") for action in rig.actions(name)}
    assert times_s["failure"] < times_s["verified"] < times_s["sleep"]

    rig.wait(lambda: states(rig) == {failing.id: "verified", refused.id: "declined"}, "both outcomes")
    rig.wait(lambda: not draining(rig), "the marks to be lifted")
    assert f"{refused.id} cannot be moved: its last move" in why_awake(rig, "hpc-node")
    assert rig.events("r820") == ["drain", "move", "failure", "verified"]
    assert rig.events("hpc-node") == ["drain", "move", "not_moved"]
    assert whereabouts(rig) == {failing.id: "r820", refused.id: "hpc-node"}
    assert [requests_to_move(rig, server) for server in (failing, refused)] == [1, 1]


def test_a_server_that_is_left_in_error_has_a_remedy_that_releases_both_hosts(cloud, rig):
    server = cloud.admin.boot(host="r820")
    cloud.admin.manage("r820", "r740")
    keep_awake(rig, "r740")
    with cloud.hosts["r820"].migrations(fail="unreachable"):
        start(rig)
        rig.wait_event("failure", "r820")
    cloud.admin.wait(server, "ERROR")
    keep_awake(rig, "r740", False)
    command = f"`openstack server set --state active {server.id}`"
    # The remedy comes from a round of consolidation, which has its own thread and may outlast many cycles.
    rig.wait(lambda: command in "; ".join(VIEWS.load(rig.database)["r820"].awake_because), "the remedy")
    assert command in why_awake(rig, "r820") and command in why_awake(rig, "r740")
    assert cloud.hosts["r820"].guests == [server.id] and rig.events("r740") == []

    rig.nova.servers.reset_state(server.id, "active")
    rig.wait_event("verified", "r820")
    rig.wait_event("sleep", "r740")
    assert whereabouts(rig) == {server.id: "r820"}


def test_a_failure_that_cannot_be_verified_blocks_each_host_until_it_is_cleared(cloud, rig):
    server = cloud.admin.boot(host="r820")
    cloud.admin.manage("r820", "r740")
    keep_awake(rig, "r740")
    with cloud.hosts["r820"].migrations(fail="crash"):
        start(rig)
        rig.wait_event("failure", "r820")
    # Nova rolls nothing back, and the migration's allocation on the source outlasts even the server.
    leaked = cloud.admin.wait_migration(server, "error").uuid
    try:
        cloud.admin.delete(cloud.admin.wait(server, "ERROR"))
        rig.wait(lambda: allocations(cloud) == {(leaked, "r820"): 4}, "the target to be empty")
        keep_awake(rig, "r740", False)
        rig.wait_cycles(1)
        assert UNVERIFIED in why_awake(rig, "r740")
        assert rig.events("r740") == []

        assert cloud.cli("host", "clear", "r740")["cleared"] == [f"move of {server.id}"]
        rig.wait_event("sleep", "r740")
        assert UNVERIFIED in why_awake(rig, "r820")
        assert cloud.cli("host", "clear", "r820")["cleared"] == [f"move of {server.id}"]
    finally:
        cloud.admin.placement.delete(f"/allocations/{leaked}", raise_exc=False)
    rig.wait_event("sleep", "r820")
    assert states(rig) == {server.id: "failed"}
