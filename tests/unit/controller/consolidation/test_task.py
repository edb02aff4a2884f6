"""Consolidation as the controller carries it out."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nova_green.controller.cloud.objects import Hypervisor, ServerGroup
from nova_green.core.records import Event
from nova_green.db import host_reports, moves
from nova_green.db import settings as db_settings
from tests.support.moving_cloud import MovingCloud, spread


def why_awake(cloud, host):
    return "; ".join(host_reports.VIEWS.load(cloud.database)[host].awake_because)


def states(cloud):
    return [move.state for move in moves.load_moves(cloud.database)]


def pair(**settings):
    """One server on the worse of two hosts."""
    cloud = MovingCloud(2, **settings)
    cloud.add("h0")
    return cloud, cloud.add("h1")


def test_spread_servers_end_on_the_efficient_host_and_then_nothing_moves():
    cloud = MovingCloud(max_concurrent_moves=2)
    spread(cloud, each=1)
    cloud.add("h3")

    def too_many_or_unmarked():
        sources = {cloud.guests[entry["server"]].server.host for entry in cloud.running()}
        return len(cloud.running()) > 2 or not sources <= cloud.draining

    assert not cloud.run(7200, too_many_or_unmarked)
    assert cloud.hosts_in_use() == {"h0"}
    assert cloud.off() == {"h1", "h2", "h3"}
    assert states(cloud) == ["completed"] * 4
    assert not cloud.draining
    before = cloud.actions()
    cloud.run(3600)
    assert cloud.actions() == before


def test_advice_shows_the_plan_and_moves_nothing():
    cloud, server = pair(mode="advise")
    cloud.run(900)
    (drain,) = db_settings.load_setting(cloud.database, db_settings.PLAN)["drains"]
    assert (drain["host"], drain["moves"]) == ("h1", [{"server": server, "target": "h0", "cold": False}])
    # At 6.25% load h1 draws 159.4 W against 10 W asleep, and h0 then draws 6.25 W more.
    assert drain["saving_w"] == 143.1
    assert [(action.action, action.advised) for action in cloud.actions("h1")] == [("drain", True)]
    assert not cloud.migrations and not cloud.draining


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"metadata": {"green:movable": "False"}}, "green:movable=false"),
        ({"extra_specs": {"green:movable": "false"}}, "green:movable=false"),
        ({"locked": True}, "locked"),
        ({"metadata": {"green:job": "1"}}, "it runs a job"),
        ({"tie": "its volume v is encrypted"}, "its volume v is encrypted"),
        ({"status": "SHUTOFF"}, "SHUTOFF"),
        ({"extra_specs": {"pci_passthrough:alias": "gpu:1"}}, "pci_passthrough:alias"),
    ],
)
def test_one_server_that_cannot_move_keeps_all_on_its_host(fields, cause):
    cloud, _ = pair()
    stuck = cloud.add("h1", **fields)
    cloud.add("h0", metadata={"green:movable": "false"})
    cloud.run(900)
    assert not cloud.migrations
    assert host_reports.VIEWS.load(cloud.database)["h1"].anchors == [stuck]
    assert f"server {stuck} cannot be moved" in why_awake(cloud, "h1") and cause in why_awake(cloud, "h1")


def test_an_opt_out_during_the_drain_is_honoured():
    cloud, server = pair()
    assert cloud.run(300, lambda: cloud.draining)
    guest = cloud.guests[server]
    guest.server = replace(guest.server, metadata={"green:movable": "false"})
    cloud.run(300)
    assert guest.server.host == "h1" and "h1" not in cloud.draining


def test_a_port_that_is_attached_after_the_plan_stops_the_move():
    cloud, server = pair()
    assert cloud.run(300, lambda: cloud.draining)
    listed = cloud.servers()
    cloud.servers = lambda host=None: [one for one in listed if host in (None, one.host)]
    cloud.change(server, tie="its port p has the type direct")
    cloud.run(300)
    assert not cloud.migrations


def test_an_overload_is_relieved_without_the_servers_that_a_move_would_harm():
    cloud = MovingCloud(2, overload_s=300, min_gain_wh=1e9)
    for _ in range(7):
        cloud.add("h0", tie="its port p has the type direct")
    free = cloud.add("h0", age_s=60)
    cloud.loads["h0"] = 1.0
    cloud.run(900)
    assert [entry["server"] for entry in cloud.migrations] == [free]
    (shown,) = db_settings.load_setting(cloud.database, db_settings.PLAN)["unmovable"]
    assert shown["host"] == "h0" and "type direct" in shown["reason"]


@pytest.mark.parametrize("shared_storage", [False, True])
def test_a_large_local_disk_can_make_a_move_not_worth_it(shared_storage):
    cloud = MovingCloud(2, shared_storage=shared_storage)
    cloud.add("h0", locked=True)
    cloud.add("h1", disk_gb=4000, age_s=7200)
    cloud.run(300)
    assert bool(cloud.migrations) == shared_storage


def test_allocations_that_no_server_explains_keep_a_host():
    cloud, _ = pair()
    cloud.add("h0", locked=True)
    cloud.machines["h1"].servers.append(2)
    cloud.run(600)
    assert not cloud.migrations and "do not explain" in why_awake(cloud, "h1")


@pytest.mark.parametrize("policy", ["anti-affinity", "soft-anti-affinity"])
def test_anti_affinity_holds(policy):
    cloud = MovingCloud()
    servers = spread(cloud, each=1)
    cloud.groups = [ServerGroup(policy, frozenset(servers[2:]))]
    cloud.run(3600)
    assert {cloud.server(uuid).host for uuid in servers[2:]} == {"h0", "h1"} == cloud.hosts_in_use()


@pytest.mark.parametrize(
    ("source", "moves"),
    [
        (Hypervisor(version=-1), True),
        (Hypervisor(version=1), False),
        (Hypervisor(cpu_features=frozenset("x")), False),
    ],
)
def test_only_to_a_compatible_host(source, moves):
    cloud, server = pair()
    cloud.add("h0", locked=True)
    cloud.hypervisors["h1"] = source
    cloud.run(600)
    assert (cloud.server(server).host == "h0") == moves


def test_only_within_the_window():
    cloud, _ = pair()
    hour = (datetime.fromtimestamp(cloud.now_s, UTC).hour + 2) % 24
    cloud.conf.set_override("windows", [f"{hour}:00-{hour}:59"], "green_consolidation")
    assert cloud.run(3 * 3600, lambda: cloud.migrations)
    assert datetime.fromtimestamp(cloud.now_s, UTC).hour == hour


def test_the_hourly_budget_holds_across_restarts():
    cloud = MovingCloud(max_moves_per_hour=2)
    spread(cloud, each=1)
    for _ in range(5):
        cloud.run(600)
        cloud.cycle = None
    assert len(cloud.migrations) == 2
    assert cloud.run(1800, lambda: len(cloud.migrations) == 3)


def test_a_return_to_advice_lifts_the_marks_though_no_move_has_started():
    cloud, _ = pair()
    assert cloud.run(300, lambda: cloud.draining)
    for group in ("green_activation", "green_consolidation"):
        cloud.conf.set_override("mode", "advise", group)
    cloud.cycle = None
    cloud.run(300)
    assert not cloud.migrations and not cloud.draining


def test_maintenance_starts_no_move_and_lifts_the_marks():
    cloud, _ = pair()
    assert cloud.run(300, lambda: cloud.draining)
    db_settings.save_setting(cloud.database, db_settings.MAINTENANCE, {"on": True})
    cloud.run(600)
    assert not cloud.migrations and not cloud.draining


@pytest.mark.parametrize(
    ("outcome", "state"), [("declined", "declined"), ("lost", "declined"), ("failed", "verified")]
)
def test_a_move_that_leaves_nothing_behind_is_closed_and_not_retried_at_once(outcome, state):
    cloud, server = pair()
    cloud.add("h0", locked=True)
    cloud.outcome = outcome
    cloud.run(1800)
    assert states(cloud) == [state]
    assert f"server {server} cannot be moved: its last move" in why_awake(cloud, "h1")
    assert not cloud.draining


def test_a_guest_left_on_the_target_blocks_both_hosts_until_it_is_gone():
    cloud, _ = pair()
    cloud.outcome = "split"
    cloud.run(1800)
    assert states(cloud) == ["failed"]
    assert all("has not been verified or cleared" in why_awake(cloud, host) for host in cloud.machines)
    cloud.machines["h0"].orphans = 0
    cloud.run(60)
    assert states(cloud) == ["verified"]


def test_a_timeout_does_not_end_a_move():
    cloud = MovingCloud(max_concurrent_moves=1)
    spread(cloud, each=1)
    cloud.outcome = "hung"
    cloud.run(1800)
    assert states(cloud) == ["overdue"]
    assert "overdue" in why_awake(cloud, "h0")
    cloud.outcome = "completed"
    cloud.run(60)
    assert states(cloud)[0] == "completed"


def test_a_host_that_stays_overloaded_is_relieved():
    cloud = MovingCloud(2, overload_s=300, min_gain_wh=1e9)
    for _ in range(8):
        cloud.add("h0")
    cloud.loads["h0"] = 1.0
    cloud.run(300)
    assert not cloud.migrations
    cloud.run(1800)
    assert sum(cloud.machines["h0"].servers) == 20, "the fewest that bring it clearly under 80%"


def overloaded_among_sleepers(**settings):
    cloud = MovingCloud(3, **settings)
    for _ in range(7):
        cloud.add("h0")
    cloud.run(1800)
    assert len(cloud.off()) == 2
    cloud.loads["h0"] = 1.1
    return cloud


def relief_wakes(cloud):
    return [
        one for one in cloud.actions() if one.action == Event.WAKE and "relieve the overload" in one.reason
    ]


def test_one_sleeper_wakes_once_to_relieve_an_overloaded_host():
    cloud = overloaded_among_sleepers()
    cloud.run(3600)
    assert len(cloud.migrations) == 2 and len(cloud.off()) == 1
    assert len(relief_wakes(cloud)) == 1


@pytest.mark.parametrize("settings", [{"mode": "advise"}, {"max_moves_per_server_per_day": 0}])
def test_no_sleeper_wakes_for_servers_that_would_not_move(settings):
    cloud = overloaded_among_sleepers(**settings)
    cloud.run(1200)
    assert not relief_wakes(cloud) and len(cloud.off()) == 2


def test_no_host_is_emptied_if_a_minimum_would_keep_it_awake():
    cloud = MovingCloud(3)
    cloud.configure(min_awake_hosts=2)
    spread(cloud, 1)
    cloud.run(1800)
    assert len(cloud.hosts_in_use()) == 2


@pytest.mark.slow
def test_killed_before_or_after_any_call():
    for calls in itertools.count():
        cloud, server = pair()
        cloud.add("h0", locked=True)
        cloud.kill_after_calls = calls
        assert cloud.run(5400, lambda cloud=cloud: "completed" in states(cloud)), calls
        assert cloud.server(server).host == "h0" and len(cloud.migrations) == 1
        if cloud.kill_after_calls is not None:
            break
    assert calls >= 10


def test_a_move_under_way_is_not_called_an_unexplained_allocation():
    cloud, _ = pair()
    cloud.add("h0")
    cloud.outcome = "hung"
    cloud.run(600)
    assert "is under way" in why_awake(cloud, "h0") and "do not explain" not in why_awake(cloud, "h0")


def test_a_server_that_lands_on_a_draining_host_is_not_parted_from_its_new_group():
    cloud, _ = pair(plan_interval_s=3600)
    cloud.add("h0", locked=True)
    cloud.cycle = None
    assert cloud.run(7200, lambda: cloud.draining)
    together = [cloud.add("h1"), cloud.add("h1")]
    cloud.groups = [ServerGroup("soft-affinity", frozenset(together))]
    cloud.run(600)
    assert not [entry for entry in cloud.migrations if entry["server"] in together]


def test_the_load_that_is_on_its_way_to_a_target_counts_against_its_limit():
    cloud = MovingCloud(3, max_concurrent_moves=2, move_timeout_s=3600, load_limit_pct=60)
    cloud.loads = dict.fromkeys(cloud.machines, 1.0)
    cloud.add("h0", vcpus=8, locked=True)
    cloud.add("h2", vcpus=8)
    cloud.add("h1", vcpus=8, locked=True)
    cloud.outcome = "hung"
    assert cloud.run(600, lambda: cloud.migrations)
    assert cloud.migrations[0]["migration"].target == "h0"
    # h0 still measures 25% but will be at 50%, so it has no room for the load of this one.
    cloud.loads["h0"] = 0.5
    cloud.guests["s2"].server = replace(cloud.server("s2"), locked=False)
    cloud.run(400)
    assert len(cloud.migrations) == 1
