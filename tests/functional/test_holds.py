"""nova-green-scheduler on real Nova: each kind of request, and each ending. One cloud serves them all."""

import json
import uuid

import oslo_messaging
import pytest
from nova.api.auth import NovaKeystoneContext
from nova.scheduler.client import report

from nova_green import rpc
from nova_green.core.records import OVERHEATED_REASON
from nova_green.db.decisions import live_workers
from nova_green.demo.cloud import InProcessCloud
from nova_green.scheduler import claims, dry_run, hold, leader, manager, placing, sender
from tests.functional.holding import SleepingCloud
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MARK = rpc.REFUSAL_MARK
OPERATORS = "fan is broken"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with InProcessCloud(tmp_path_factory.mktemp("cloud")) as cloud, pytest.MonkeyPatch.context() as patch:
        patch.setattr(hold, "POLL_S", 0.1)
        patch.setattr(hold, "LOOK_S", 0.5)
        patch.setattr(hold, "LOOK_SHARE", 0.3)
        sleeping = SleepingCloud(cloud, patch)
        yield sleeping
        sleeping.stop_leader()


@pytest.fixture
def cloud(shared):
    yield shared
    shared.reset()


@pytest.fixture
def settings(cloud):
    yield cloud.restart_scheduler
    cloud.restart_scheduler()


@pytest.fixture
def decisions(monkeypatch):
    monkeypatch.setattr(sender.SENDER, "add", (made := []).append)
    return made


@pytest.fixture
def aggregate(cloud):
    made = []

    def make(metadata, *hosts):
        made.append((cloud.api.post_aggregate({"aggregate": {"name": uuid.uuid4().hex}})["id"], hosts))
        cloud.api.post_aggregate_action(made[-1][0], {"set_metadata": {"metadata": metadata}})
        for host in hosts:
            cloud.api.add_host_to_aggregate(made[-1][0], host)

    yield make
    cloud.reset()
    for number, hosts in made:
        for host in hosts:
            cloud.api.remove_host_from_aggregate(number, host)
        cloud.api.delete_aggregate(number)


@pytest.fixture
def no_leader(cloud, monkeypatch):
    """Calls get no answer while the list that it returns is not empty."""
    lost, client = [True], leader._client

    def connect():
        if lost:
            raise oslo_messaging.MessagingTimeout("no reply")
        return client()

    monkeypatch.setattr(leader, "_client", connect)
    return lost


def held(cloud, *arguments, **fields):
    cloud.leader.go, before = False, len(cloud.leader.held)
    servers = cloud.create(*arguments, **fields)
    eventually(lambda: len(cloud.leader.held) > before)
    return servers


def ended(cloud):
    return eventually(lambda: cloud.leader.ended)


def operations(cloud):
    return [request["operation"] for request in cloud.leader.first.values()]


def test_a_boot_waits_with_no_claim_and_lands_on_a_host_that_is_still_disabled(cloud, decisions):
    cloud.leave_awake()
    cloud.cloud.notifier.reset()
    (server,) = held(cloud, 2)
    eventually(lambda: cloud.leader.calls[-1]["waited_s"] > 2 * hold.LOOK_S)
    assert cloud.api.get_server(server)["status"] == "BUILD"
    assert not cloud.used_vcpus() and not decisions
    assert not [one for one in cloud.cloud.notifier.notifications if "select_dest" in one.event_type]
    assert {one[1:] for one in cloud.leader.offered().values()} == {(4, rpc.MAX_HOLD_SERVERS, True, False)}

    cloud.off.clear()
    cloud.leader.reply = {"status": "go", "hosts": ["c"]}
    assert cloud.hosts([server]) == ["c"]
    assert ended(cloud) == ["served"] and operations(cloud) == ["boot"]
    assert [(one.server, one.host) for one in decisions] == [(server, "c")]


def test_a_multi_create_uses_awake_hosts_too_and_records_each_server_once(cloud, decisions):
    cloud.leave_awake("a")
    servers = cloud.create(4, count=3)
    hosts = cloud.hosts(servers)
    assert len(set(hosts)) == 2 and "a" in hosts
    assert cloud.leader.offered()["a"] == ("a", 2, rpc.MAX_HOLD_SERVERS, False, True)
    assert sorted(one.server for one in decisions) == sorted(servers)


def test_what_no_sleeper_could_serve_fails_with_novas_error_and_calls_nobody(cloud, decisions, request):
    cloud.leave_awake("special")
    cloud.sleep("a", reason=OPERATORS)
    cloud.sleep("b", reason=OVERHEATED_REASON)
    cloud.force_down("c")
    request.addfinalizer(lambda: cloud.force_down("c", False))
    assert cloud.fault(cloud.create(8, count=2)) == "There are not enough hosts available."
    cloud.sleep("special")
    assert cloud.fault(cloud.create(9)) == ""
    assert not cloud.leader.calls and not decisions and not cloud.used_vcpus()


def test_a_host_that_was_just_enabled_counts_while_it_has_the_disabled_trait(cloud):
    cloud.leave_awake("a", reason=OPERATORS)
    node = cloud.nodes["a"]
    traits = cloud.cloud._get_provider_traits(node)
    cloud.cloud._set_provider_traits(node, [*traits, "COMPUTE_STATUS_DISABLED"])
    try:
        assert cloud.hosts(cloud.create(2)) == ["a"]
        assert cloud.leader.offered()["a"][3:] == (True, True)
    finally:
        cloud.cloud._set_provider_traits(node, traits)


@pytest.mark.parametrize("change", ["still off", "taken by the operator"])
def test_go_admits_only_hosts_that_are_up_and_still_ours(cloud, monkeypatch, change):
    monkeypatch.setattr(hold, "MAX_FAILED_GOES", 2)
    cloud.leave_awake()
    servers = held(cloud, 2)
    if change == "taken by the operator":
        cloud.sleep("a", reason=OPERATORS)
        cloud.off.clear()
    cloud.leader.reply = {"status": "go", "hosts": ["a"]}
    assert cloud.fault(servers) == MARK + hold.NO_LONGER


def test_a_held_request_takes_capacity_that_appears_meanwhile(cloud):
    cloud.leave_awake()
    servers = held(cloud, 2)
    cloud.leave_awake("b")
    assert cloud.hosts(servers) == ["b"] and ended(cloud) == ["served"]


def test_anti_affinity_in_one_request(cloud):
    cloud.leave_awake("a", "b")
    assert len(set(cloud.hosts(cloud.create(1, count=4, group=cloud.group("anti-affinity"))))) == 4
    assert [one.most for one in cloud.leader.offered().values()] == [1] * 4


def test_held_members_never_land_together_even_if_both_are_sent_to_one_host(cloud):
    cloud.leave_awake()
    group = cloud.group("anti-affinity")
    servers = held(cloud, 1, group=group) + held(cloud, 1, group=group)
    cloud.off.clear()
    cloud.leader.reply = {"status": "go", "hosts": ["a"]}
    ended(cloud)
    eventually(lambda: "a" not in [one[0] for one in cloud.leader.calls[-1]["candidates"]])
    cloud.leader.reply = {"status": "go", "hosts": ["a", "b"]}
    assert cloud.hosts(servers) == ["a", "b"]


def test_affinity_needs_one_host_and_follows_a_member_that_was_placed_meanwhile(cloud):
    cloud.leave_awake("a")
    assert cloud.fault(cloud.create(4, count=3, group=cloud.group("affinity"))) and not cloud.leader.calls
    cloud.sleep("a")
    group = cloud.group("affinity")
    servers = held(cloud, 2, count=2, group=group)
    assert cloud.leader.calls[0]["together"] and cloud.leader.calls[0]["group"] == group
    servers += held(cloud, 2, group=group)
    cloud.off.clear()
    cloud.leader.reply = {"status": "go", "hosts": ["a", "b", "c"]}
    assert len(set(cloud.hosts(servers))) == 1


def test_zones(cloud, aggregate):
    aggregate({"availability_zone": "east"}, "a", "c")
    cloud.leave_awake("a", "b")
    assert cloud.hosts(cloud.create(8, count=2, availability_zone="east")) == ["a", "c"]
    assert cloud.leader.offered().keys() == {"a", "c"}


def test_forced_and_requested_hosts(cloud):
    cloud.leave_awake("a")
    for host, fields in [
        ("b", {"availability_zone": "nova:b"}),
        ("special", {"host": "special"}),
    ]:
        cloud.leader.reset()
        assert cloud.hosts(cloud.create(1, **fields)) == [host]
        assert list(cloud.leader.offered()) == [host]
    cloud.sleep("b", reason=OPERATORS)
    cloud.leader.reset()
    assert cloud.fault(cloud.create(1, availability_zone="nova:b")) == "" and not cloud.leader.calls


def test_isolated_aggregates_and_image_traits(cloud, aggregate):
    trait, node = "HW_CPU_X86_SGX", cloud.nodes["b"]
    aggregate({f"trait:{trait}": "required"}, "b")
    cloud.cloud._set_provider_traits(node, [*cloud.cloud._get_provider_traits(node), trait])
    cloud.leave_awake()
    cloud.hosts(cloud.create(8))
    assert cloud.leader.offered().keys() == {"a", "c", "special"}
    cloud.leader.reset()
    image = cloud.image({f"trait:{trait}": "required"})
    assert cloud.hosts(cloud.create(1, imageRef=image)) == ["b"]
    assert list(cloud.leader.offered()) == ["b"]


@pytest.mark.parametrize("specs", [{"pci_passthrough:alias": "gpu:1"}, {"hw:numa_nodes": "1"}])
def test_devices_and_numa_cells_limit_what_fits(cloud, specs):
    """Placement alone would allow 8 servers with a device. No server of 5 vCPUs fits in a cell."""
    vcpus, too_much = (1, {"vcpus": 1, "count": 3}) if "hw:numa_nodes" not in specs else (3, {"vcpus": 5})
    cloud.leave_awake("a")
    cloud.fault(cloud.create(specs=specs, **too_much))
    assert not cloud.leader.calls
    assert cloud.hosts(cloud.create(vcpus, count=2, specs=specs)) == ["special"] * 2
    assert {host: one.fits for host, one in cloud.leader.offered().items()} == {"special": 2}


def test_sleepers_beyond_the_limits_on_results_are_found(cloud, monkeypatch, settings):
    monkeypatch.setattr(dry_run, "FIRST_SLEEPERS", 1)
    settings("[scheduler]\nmax_placement_results = 1\n")
    cloud.leave_awake()
    assert len(set(cloud.hosts(cloud.create(8, count=4)))) == 4


def test_resize_cold_migration_unshelve_and_evacuation(cloud):
    cloud.leave_awake("a")
    (server,) = cloud.create(2)
    cloud.hosts([server])
    for action in ({"resize": {"flavorRef": cloud.flavor(3)}}, {"migrate": {"host": "a"}}):
        cloud.api.post_server_action(server, action)
        cloud.settled(server, "VERIFY_RESIZE")
        cloud.api.post_server_action(server, {"confirmResize": None})
        cloud.settled(server)
        eventually(lambda: list(cloud.used_vcpus().values()) == [3], interval_s=0.3)
        if "resize" in action:
            cloud.sleep("a")
    assert cloud.used_vcpus() == {"a": 3}

    cloud.api.post_server_action(server, {"shelve": None})
    cloud.settled(server, "SHELVED_OFFLOADED")
    cloud.api.post_server_action(server, {"unshelve": {"host": "c"}})
    assert cloud.hosts([server]) == ["c"]

    cloud.off.add("c")
    cloud.api.post_server_action(server, {"evacuate": {"host": "b"}})
    cloud.settled(server, "SHUTOFF")
    assert cloud.used_vcpus() == {"b": 3, "c": 3}
    assert operations(cloud) == ["resize", "cold migration", "unshelve", "evacuation"]


def failed_migrations(cloud, server):
    return len(cloud.api.api_get(f"/os-migrations?instance_uuid={server}&status=error").body["migrations"])


def live_migrate(cloud, server, headers=None):
    before = failed_migrations(cloud, server)
    body = {"os-migrateLive": {"host": None, "block_migration": "auto"}}
    headers = {"Content-Type": "application/json", **(headers or {})}
    cloud.api.api_request(
        f"/servers/{server}/action", [202], method="POST", headers=headers, body=json.dumps(body)
    )
    eventually(lambda: failed_migrations(cloud, server) > before, interval_s=0.3)
    cloud.settled(server)


def test_a_live_migration_wakes_hosts_but_cannot_wait_and_our_own_wakes_none(cloud, monkeypatch):
    make = NovaKeystoneContext._create_context

    def with_global_id(environ, **fields):
        """Nova's fixture drops it."""
        return make(environ, global_request_id=environ.get("HTTP_X_OPENSTACK_REQUEST_ID"), **fields)

    monkeypatch.setattr(NovaKeystoneContext, "_create_context", staticmethod(with_global_id))
    cloud.leave_awake("a")
    (server,) = cloud.create(2)
    cloud.hosts([server])
    live_migrate(cloud, server, {"X-OpenStack-Request-ID": rpc.OWN_REQUEST_PREFIX + str(uuid.uuid4())[9:]})
    assert not cloud.leader.calls
    live_migrate(cloud, server)
    (call,) = cloud.leader.calls
    assert (call["operation"], call["can_wait"], cloud.leader.ended) == ("live migration", False, [])
    eventually(lambda: "Hosts are waking up. Try again in 120 seconds." in cloud.cloud.stdlog.logger.output)
    assert cloud.used_vcpus() == {"a": 2}


def test_a_rebuild_is_never_held(cloud):
    cloud.leave_awake("a")
    (server,) = cloud.create(2)
    cloud.hosts([server])
    image = cloud.image({"hw_architecture": "s390x"})
    cloud.api.post_server_action(server, {"rebuild": {"imageRef": image}})
    assert cloud.fault([server]) == "There are not enough hosts available." and not cloud.leader.calls


def test_a_worker_keeps_half_of_its_threads_free(cloud, settings):
    settings("[DEFAULT]\nexecutor_thread_pool_size = 3\n")
    cloud.leave_awake()
    first = held(cloud, 2)
    assert cloud.fault(cloud.create(2)) == MARK + "Hosts are waking up. Try again in 120 seconds."
    cloud.leader.go = True
    cloud.hosts(first)
    cloud.hosts(cloud.create(2))


def test_the_leader_may_refuse_at_any_time(cloud):
    cloud.leave_awake()
    servers = held(cloud, 2)
    cloud.leader.reply = {"status": "refuse", "reason": "No host could be woken."}
    assert cloud.fault(servers) == MARK + "No host could be woken." and not cloud.leader.ended


def test_deleting_a_held_server(cloud):
    cloud.leave_awake()
    servers = held(cloud, 2, count=2)
    cloud.api.delete_server(servers[0])
    calls = len(cloud.leader.calls)
    eventually(lambda: len(cloud.leader.calls) > calls + 2)
    cloud.api.delete_server(servers[1])
    assert ended(cloud) == ["deleted"] and not cloud.used_vcpus()
    # The conductor still creates the refused servers in cell0, and deletes them again.
    deleted = {"deleted": True}
    eventually(
        lambda: set(servers) <= {one["id"] for one in cloud.api.get_servers(False, deleted)}, interval_s=0.3
    )


def test_deleting_a_server_whose_resize_is_held(cloud):
    cloud.leave_awake("a")
    (server,) = cloud.create(2)
    cloud.hosts([server])
    cloud.leader.go = False
    cloud.api.post_server_action(server, {"resize": {"flavorRef": cloud.flavor(3)}})
    eventually(lambda: cloud.leader.held)
    cloud.api.delete_server(server)
    assert ended(cloud) == ["deleted"] and not cloud.used_vcpus()


def test_no_controller_at_first_or_for_a_while_or_for_too_long(cloud, no_leader, request):
    cloud.leave_awake()
    assert cloud.fault(cloud.create(2)) == MARK + hold.NO_CONTROLLER
    no_leader.clear()
    servers = held(cloud, 2)
    no_leader.append(True)
    eventually(cloud.cloud.scheduler_service.manager.green_holder._leader._is_silent)
    cloud.leader.go = True
    no_leader.clear()
    cloud.hosts(servers)
    ended(cloud)

    servers = held(cloud, 2)
    no_leader.append(True)
    hold.CONF.set_override("max_controller_silence_s", 0.2, "green")
    request.addfinalizer(lambda: hold.CONF.clear_override("max_controller_silence_s", "green"))
    assert cloud.fault(servers) == MARK + hold.NO_CONTROLLER


def test_the_time_limit_stays_under_the_rpc_timeout(cloud, monkeypatch):
    assert hold.longest_hold_s() == 900
    monkeypatch.setattr(hold, "RPC_TIMEOUT_SHARE", 1 / 1800)
    cloud.leave_awake()
    assert cloud.fault(held(cloud, 2)) == MARK + hold.TOO_LONG.format(limit_s=1)
    assert ended(cloud) == ["refused"]


def reported(cloud):
    return [worker.holds for worker in live_workers(cloud.cloud.database, 0)]


def test_a_stop_ends_holds_and_is_reported(cloud, settings):
    settings("record_decisions = false\n")
    eventually(lambda: reported(cloud) == [True], interval_s=0.2)
    cloud.leave_awake()
    servers = held(cloud, 2)
    settings("hold_requests = false\n")
    assert cloud.fault(servers) == MARK + hold.STOPPING and ended(cloud) == ["refused"]
    eventually(lambda: reported(cloud) == [False], interval_s=0.2)


@pytest.mark.parametrize("line", ["hold_requests = false", "mode = shadow", "mode = off"])
def test_holding_can_be_turned_off(cloud, settings, line):
    settings(f"{line}\n")
    cloud.leave_awake()
    assert cloud.fault(cloud.create(2)) == "" and not cloud.leader.calls and not sender.SENDER.holds


def broken(*arguments, **keywords):
    raise ZeroDivisionError("a bug")


@pytest.mark.logs_traceback("a bug")
def test_a_bug_of_ours_ends_in_novas_own_answer(cloud, monkeypatch):
    cloud.leave_awake("a")
    for target, name in [(claims.CheckedPlacement, "_is_overfilled"), (placing._Attempt, "_record")]:
        monkeypatch.setattr(target, name, broken)
        assert cloud.hosts(cloud.create(4)) == ["a"]
    assert cloud.fault(cloud.create(4)) == ""
    assert ended(cloud) == ["refused"] and cloud.used_vcpus() == {"a": 8}
    monkeypatch.setattr(manager, "Hold", broken)
    assert cloud.fault(cloud.create(4)) == ""


@pytest.fixture
def overfill(monkeypatch):
    """Placement shows the hosts in the list that it returns as overfilled, once each."""
    nodes, get = [], report.SchedulerReportClient.get

    def get_overfilled(client, url, **keywords):
        reply = get(client, url, **keywords)
        if url.endswith("/usages") and (node := url.split("/")[2]) in nodes:
            nodes.remove(node)
            reply.json = lambda: {"usages": {"VCPU": 9, "MEMORY_MB": 0, "DISK_GB": 0}}
        return reply

    monkeypatch.setattr(report.SchedulerReportClient, "get", get_overfilled)
    return nodes


def test_a_claim_that_overfills_is_given_up_and_the_request_is_still_placed(cloud, overfill, decisions):
    cloud.leave_awake("a", "b")
    overfill += [cloud.nodes["a"], cloud.nodes["a"], cloud.nodes["b"]]
    assert cloud.hosts(cloud.create(2)) == ["b"]
    assert cloud.used_vcpus() == {"b": 2} and [one.host for one in decisions] == ["b"]


def test_an_evacuation_gives_up_only_its_new_claim(cloud, overfill):
    cloud.leave_awake(*cloud.HOSTS)
    (server,) = cloud.create(2, host="a")
    cloud.hosts([server])
    cloud.off.add("a")
    overfill += [cloud.nodes[host] for host in ("b", "c", "special") for _ in range(1 if host == "c" else 2)]
    cloud.api.post_server_action(server, {"evacuate": {}})
    cloud.settled(server, "SHUTOFF")
    assert cloud.used_vcpus() == {"a": 2, "c": 2}
