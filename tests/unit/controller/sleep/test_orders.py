"""The operator's orders, minimums and forgotten bursts, as the controller carries them out."""

from dataclasses import replace

import pytest

from nova_green.controller.cloud.objects import Aggregate
from nova_green.controller.sleep import task
from nova_green.core.records import Phase
from nova_green.db import host_reports, hosts, settings
from tests.support.holding_cloud import HoldingCloud
from tests.support.toy_cloud import ToyCloud


def order(cloud, name, what, **fields):
    record = hosts.load_records(cloud.database)[name]
    record = replace(record, order=what, order_reason=f"told to {what}", **fields)
    hosts.save_record(cloud.database, record, leader=None)


def test_a_host_wakes_when_it_is_told_to():
    cloud = HoldingCloud()
    order(cloud, "h3", "wake")
    assert cloud.run(300, lambda: cloud.record("h3").phase == Phase.AWAKE)
    assert cloud.actions("h3")[0].reason == "told to wake" and not cloud.record("h3").order


@pytest.mark.parametrize(("wake_s", "shutdowns"), [(120.0, 1), (None, 2)])
def test_a_needed_host_sleeps_when_it_is_told_to_and_another_takes_its_place(wake_s, shutdowns):
    cloud = HoldingCloud(min_off_s=0)
    cloud.run(30)
    order(cloud, "h0", "sleep", wake_s=wake_s)
    cloud.run(1500)
    record = cloud.record("h0")
    assert (record.phase, record.order, record.asleep_by_order) == (Phase.ASLEEP, "", True)
    assert cloud.shutdowns["h0"] == shutdowns and cloud.serves(cloud.machines["h1"])


@pytest.mark.parametrize(("fault", "cause"), [("servers", "it has servers"), ("orphans", "has 1 guests")])
def test_an_order_skips_no_safety_check(fault, cause):
    cloud = HoldingCloud()
    setattr(cloud.machines["h0"], fault, [2] if fault == "servers" else 1)
    cloud.run(30)
    order(cloud, "h0", "sleep")
    cloud.run(600)
    record = cloud.record("h0")
    assert (record.phase, record.order, record.asleep_by_order) == (Phase.AWAKE, "", False)
    assert any(cause in action.reason for action in cloud.actions("h0") if action.action == "cancel")


def test_the_operators_hold_outlasts_a_shorter_one_of_the_controllers():
    cloud = HoldingCloud()
    order(cloud, "h1", "", hold_until_s=cloud.now_s + 9e6, hold_reason="firmware")
    cloud.power_on(cloud.machines["h1"])
    cloud.run_urgent_path(4)
    cloud.run(120)
    assert cloud.serves(cloud.machines["h1"]) and cloud.record("h1").hold_reason == "firmware"


def test_minimums_of_a_zone_and_of_an_aggregate_keep_hosts_awake():
    cloud = HoldingCloud(5, min_awake_hosts=2, min_off_s=0, min_on_s=0, max_wakes_per_hour=0)
    cloud.aggregates = [Aggregate(9, "gpu", frozenset({"h3", "h4"}), {"green:min_awake_hosts": "1"})]
    cloud.run(1500)
    assert cloud.off() == {"h1", "h2", "h4"}
    assert "at least" in host_reports.VIEWS.load(cloud.database)["h3"].awake_because[0]


def test_a_burst_is_shown_and_can_be_forgotten():
    cloud = HoldingCloud(min_off_s=0, min_on_s=0)
    cloud.run(60)
    cloud.machines["h0"].servers.append(32)
    cloud.run(60)
    cloud.machines["h0"].servers.clear()
    cloud.run(900)
    bursts = settings.load_setting(cloud.database, settings.HEADROOM)["bursts"]
    assert bursts[0]["rise"]["VCPU"] == 32 and cloud.off() != {"h1", "h2", "h3"}
    settings.save_setting(
        cloud.database, settings.FORGOTTEN_BURSTS, [[one["group"], one["hour"]] for one in bursts]
    )
    cloud.run(600)
    assert cloud.off() == {"h1", "h2", "h3"}
    assert settings.load_setting(cloud.database, settings.HEADROOM)["bursts"] == []


def test_a_wave_of_sleeps_comes_in_batches(monkeypatch):
    monkeypatch.setattr(task, "MAX_SLEEPS_UNDER_WAY", 2)
    cloud = ToyCloud()
    for name in cloud.machines:
        hosts.save_record(cloud.database, replace(cloud.record(name), wake_s=90.0), leader=None)
    under_way = []
    for _ in range(25):
        cloud.run(30)
        under_way.append(
            len([one for one in cloud.machines if cloud.record(one).phase in task.GOING_TO_SLEEP])
        )
    assert max(under_way) == 2 and len(cloud.off()) == 4
