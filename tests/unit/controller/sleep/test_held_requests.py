"""Held requests and urgent wakes, on the toy cloud."""

import contextlib
import threading
from dataclasses import replace

import pytest

from nova_green import rpc
from nova_green.controller.cloud.notifications import FailedBuild
from nova_green.controller.cloud.objects import Flavor
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import DISABLED_REASON, HostRecord, Phase
from nova_green.db import hosts, settings
from nova_green.db.database import Database
from tests.support.holding_cloud import HoldingCloud

SLEEPERS = {"h1", "h2", "h3"}


def after_a_cycle(**options):
    cloud = HoldingCloud(**options)
    cloud.run(60)
    assert cloud.off() == SLEEPERS
    return cloud


def change(cloud, name, **fields):
    hosts.save_record(
        cloud.database, replace(hosts.load_records(cloud.database)[name], **fields), leader=None
    )


def test_a_hold_wakes_just_its_hosts_and_is_placed_before_they_are_enabled():
    cloud = after_a_cycle(max_wakes_per_hour=0)
    assert cloud.hold("a", count=3) == {"status": "wait", "retry_after_s": 120}
    assert cloud.off() == {"h3"}
    assert cloud.wait_for_go("a", count=3) == {"status": "go", "hosts": ["h1", "h2"]}
    assert not cloud.machines["h1"].prepared
    cloud.run(30)
    assert cloud.machines["h1"].disabled_reason == DISABLED_REASON

    cloud.leader.end_hold({}, id="a", outcome="served")
    cloud.run_urgent_path(3)
    assert cloud.serves(cloud.machines["h1"]) and cloud.serves(cloud.machines["h2"])
    assert [action.action for action in cloud.actions("h1")] == ["wake", "awake"]
    assert cloud.record("h1").saved_kwh > 0 and not cloud.cycle.store.urgent
    (held, why), (served, _) = cloud.requests()
    assert (held, served) == ("request_held", "request_served")
    assert why == "the boot of 3 servers of flavor big waits for h1, h2 (server-a)"
    cloud.run(300)
    assert cloud.off() == {"h3"} and not cloud.record("h1").hold_reason


def test_a_scheduler_that_never_ends_its_hold_does_not_keep_a_host_disabled():
    cloud = after_a_cycle()
    cloud.wait_for_go("a")
    for _ in range(6):
        cloud.hold("a")
        cloud.run_urgent_path(1)
    assert cloud.serves(cloud.machines["h1"])


@pytest.mark.parametrize("fault", ["api_down", "database_down", "no cycle yet", "no cycle and no database"])
def test_the_power_on_waits_for_nothing(fault):
    cloud = HoldingCloud() if fault.startswith("no cycle") else after_a_cycle()
    cloud.api_down, cloud.database_down = fault == "api_down", "database" in fault
    assert cloud.hold("a")["status"] == "wait" and cloud.off() == {"h2", "h3"}

    if fault != "database_down":
        cloud.api_down = cloud.database_down = False
        cloud.run(30)
    assert cloud.wait_for_go("a") == {"status": "go", "hosts": ["h1"]}
    cloud.database_down = False
    cloud.leader.end_hold({}, id="a", outcome="served")
    cloud.run_urgent_path(3)
    cloud.run(60)
    assert [action.action for action in cloud.actions("h1")] == ["wake", "awake"]
    assert not cloud.record("h1").hold_reason


def test_an_urgent_wake_goes_on_without_a_write_that_hangs(tmp_path):
    class Hung(Database):
        answering = threading.Event()

        @contextlib.contextmanager
        def transaction(self):
            self.answering.wait()
            with super().transaction() as connection:
                yield connection

    database = Hung(f"sqlite:///{tmp_path}/green.sqlite")
    store = LeaderStore(database, "token", patience_s=0.01)
    store.begin_urgent_wake("a")
    store.save(HostRecord("a", phase=Phase.WAKING))
    assert store.record("a").phase == Phase.WAKING
    Hung.answering.set()


@pytest.mark.parametrize("phase", [Phase.DISABLING, Phase.STOPPING])
def test_a_host_on_its_way_to_sleep_comes_back(phase):
    cloud = HoldingCloud(2, min_on_s=0)
    change(cloud, "h1", order="wake")
    assert cloud.run(3600, lambda: cloud.record("h1").phase == phase and cloud.machines["h1"].trait)
    assert cloud.wait_for_go("a") == {"status": "go", "hosts": ["h1"]}
    assert cloud.shutdowns["h1"] == (phase == Phase.STOPPING) and not cloud.violations


def test_later_requests_do_not_take_the_hosts_of_earlier_ones():
    cloud = after_a_cycle()
    assert [cloud.hold(name, 32, among=["h1", "h2"])["status"] for name in "abc"] == ["wait"] * 3
    for _ in range(5):
        replies = {name: cloud.hold(name, 32, among=["h1", "h2"]) for name in "cba"}
        cloud.run_urgent_path(1)
    assert [replies[name].get("hosts") for name in "abc"] == [["h1"], ["h2"], None]
    assert cloud.off() == {"h3"}


def test_past_a_cap_hosts_are_woken_and_the_request_is_told_when_to_retry():
    cloud = after_a_cycle(max_held_requests=2, max_held_requests_per_project=1)
    assert cloud.hold("a", project="p")["status"] == "wait"
    own_cap = cloud.hold("b", project="p")
    assert cloud.hold("c", project="q")["status"] == "wait"
    whole_cap = cloud.hold("d", 32, project="r")
    assert "this project's requests" in own_cap["reason"] and "too many requests" in whole_cap["reason"]
    assert (whole_cap["status"], whole_cap["retry_after_s"]) == ("refuse", 120)

    assert cloud.off() == {"h3"}
    cloud.run(30)
    assert settings.load_setting(cloud.database, settings.STATUS)["held_requests"] == 2
    assert [event for event, _ in cloud.requests()].count("request_refused") == 2


def test_a_request_that_cannot_wait_wakes_one_host_however_often_it_is_tried():
    cloud = after_a_cycle()
    for attempt in "abc":
        reply = cloud.hold(attempt, 32, can_wait=False, servers=["moving"])
        assert (reply["status"], reply["retry_after_s"]) == ("refuse", 120)
    cloud.run_urgent_path(6)
    assert cloud.off() == {"h2", "h3"} and cloud.serves(cloud.machines["h1"])


@pytest.mark.parametrize("fault", [{"bmc_dead": True}, {"boots": False}])
def test_another_host_takes_the_place_of_one_that_does_not_wake(fault):
    cloud = after_a_cycle(wake_timeout_s=900)
    vars(cloud.machines["h1"]).update(fault)
    assert cloud.wait_for_go("a") == {"status": "go", "hosts": ["h2"]} and "h3" in cloud.off()


def test_a_request_is_refused_when_its_only_host_cannot_be_woken():
    cloud = after_a_cycle()
    cloud.machines["h1"].bmc_dead = True
    reply = cloud.wait_for_go("a", 90, among=["h1"])
    assert reply["status"] == "refuse" and "retry_after_s" not in reply and "h1" not in reply["reason"]
    assert cloud.requests()[-1][0] == "request_refused" and not cloud.cycle.store.reserved


def test_a_host_that_the_operator_put_to_sleep_is_the_last_resort():
    cloud = HoldingCloud()
    change(cloud, "h1", asleep_by_order=True)
    cloud.run(30)
    cloud.hold("a", 32, count=2)
    assert cloud.off() == {"h1"}
    cloud.hold("b", 32)
    assert cloud.off() == set() and not cloud.record("h1").asleep_by_order


def test_a_hold_whose_scheduler_has_gone_is_forgotten():
    cloud = after_a_cycle()
    cloud.hold("a")
    cloud.run_urgent_path(6)
    assert cloud.serves(cloud.machines["h1"]) and not cloud.cycle.store.held_requests
    assert "its scheduler has stopped asking" in cloud.requests()[-1][1]


def test_a_new_leader_continues_a_hold():
    cloud = after_a_cycle()
    cloud.hold("a", among=["h2"])
    cloud.cycle = cloud.new_controller()
    cloud.run(30)
    assert cloud.wait_for_go("a", waited_s=30) == {"status": "go", "hosts": ["h2"]}
    assert cloud.off() == {"h1", "h3"}


@pytest.mark.parametrize(
    "fields",
    [
        {"id": None},
        {"count": 0},
        {"count": True},
        {"servers": "x"},
        {"candidates": [["h1"]]},
        {"candidates": [7]},
    ],
)
def test_a_bad_request_is_refused_and_wakes_nothing(fields):
    cloud = HoldingCloud()
    with pytest.raises(Exception) as raised:
        cloud.leader.hold_request(
            {}, request={"id": "a", "project_id": "p", "count": 1, "servers": [], "candidates": []} | fields
        )
    assert raised.value.exc_info[0] is ValueError and cloud.off() == SLEEPERS


def fail(cloud, server="s", vcpus=2, **fields):
    cloud.failed_builds.put_back(FailedBuild(cloud.now_s, server, Flavor("odd", vcpus, 512), None, **fields))


def test_a_failed_build_wakes_a_host_between_cycles_and_without_the_database():
    cloud = after_a_cycle()
    cloud.database_down = True
    fail(cloud)
    fail(cloud, "huge", 64)
    cloud.run_urgent_path(1)
    assert cloud.off() == {"h2", "h3"}
    fail(cloud, "named", host="h3")
    cloud.run_urgent_path(6)
    assert cloud.off() == {"h2"} and cloud.serves(cloud.machines["h1"])
    cloud.database_down = False
    assert [event for event, _ in cloud.requests()] == ["request_refused", "no_capacity", "request_refused"]


def test_what_a_holding_scheduler_refuses_wakes_nothing_unless_it_could_not_ask():
    cloud = HoldingCloud()
    cloud.report_schedulers(one=True)
    cloud.run(30)
    fail(cloud)
    cloud.run_urgent_path(1)
    assert cloud.off() == SLEEPERS and cloud.requests()[-1][0] == "no_capacity"
    fail(cloud, reason=f"No valid host was found. {rpc.REFUSAL_MARK}no controller answers.")
    cloud.run_urgent_path(1)
    assert cloud.off() == {"h2", "h3"} and cloud.requests()[-1][0] == "request_refused"


@pytest.mark.parametrize("other", [False, None])
def test_the_headroom_is_lean_only_while_every_scheduler_holds(other):
    cloud = HoldingCloud()
    cloud.machines["h0"].servers.append(31)
    cloud.report_schedulers(one=True)
    cloud.run(60)
    assert cloud.off() == SLEEPERS and settings.load_setting(cloud.database, settings.HEADROOM)["lean"]
    cloud.report_schedulers(one=True, two=other)
    cloud.run(30)
    view = settings.load_setting(cloud.database, settings.HEADROOM)
    assert cloud.off() == {"h2", "h3"} and view["why"] == "the scheduler on two does not hold requests"
    assert (view["demands"][0]["wanted"], view["demands"][0]["free"]) == (1, 0)


def test_refused_requests_wake_hosts_only_within_the_budget():
    cloud = after_a_cycle(max_held_requests=0, max_wakes_per_hour=1)
    assert "retry_after_s" in cloud.hold("a", 32) and "retry_after_s" not in cloud.hold("b", 32)
    assert cloud.off() == {"h2", "h3"}


def test_a_request_on_several_hosts_waits_for_an_earlier_one_that_shares_one():
    cloud = after_a_cycle()
    cloud.hold("first", among=["h1"])
    assert cloud.wait_for_go("first", among=["h1"])["status"] == "go"
    for _ in range(4):
        cloud.hold("first", among=["h1"])
        reply = cloud.hold("later", count=3)
        cloud.run_urgent_path(1)
    assert reply["status"] == "wait" and cloud.record("h2").phase == Phase.ENABLING
    cloud.leader.end_hold({}, id="first", outcome="served")
    assert cloud.hold("later", count=1)["status"] == "go"


def test_a_host_that_is_off_is_woken_before_one_that_is_still_shutting_down():
    cloud = after_a_cycle()
    cloud.cycle.store.records["h1"] = replace(cloud.record("h1"), phase=Phase.STOPPING)
    cloud.hold("a")
    assert cloud.off() == {"h1", "h3"}


def test_only_the_notification_of_a_holds_own_refusal_is_left_out():
    cloud = after_a_cycle()
    cloud.hold("a", among=["h3"])
    cloud.leader.end_hold({}, id="a", outcome="deleted")
    fail(cloud, "server-a")
    cloud.run_urgent_path(8)
    assert cloud.requests()[-1][0] == "request_deleted"
    fail(cloud, "server-a")
    cloud.run_urgent_path(1)
    assert cloud.requests()[-1][0] == "request_refused"
