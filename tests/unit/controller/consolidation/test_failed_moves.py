"""Moves that are slow or fail: when they count as failures, what the operator is told, and how they end."""

from types import SimpleNamespace

import pytest
from oslo_upgradecheck.upgradecheck import Code

from nova_green.cli import move_check
from nova_green.core.records import Event
from nova_green.db import host_reports
from nova_green.db import settings as db_settings
from tests.support.moving_cloud import MovingCloud
from tests.unit.controller.consolidation.test_task import (
    overloaded_among_sleepers,
    pair,
    relief_wakes,
    states,
    why_awake,
)


def status_findings(cloud):
    views = host_reports.VIEWS.load(cloud.database).values()
    return move_check.moves(SimpleNamespace(hosts=[vars(view) for view in views]))


def test_a_server_left_in_error_has_a_remedy_that_releases_both_hosts(caplog):
    cloud, server = pair()
    cloud.outcome, command = "unreachable", f"`openstack server set --state active {server}`"
    cloud.run(600)
    assert states(cloud) == ["failed"]
    (failure,) = [action for action in cloud.actions() if action.action == Event.FAILURE]
    assert command in failure.reason and "should still run on h1" in failure.reason
    assert [command in one.message for one in caplog.records if one.levelname == "WARNING"].count(True) == 1

    cloud.cycle = None
    cloud.run(60)
    assert command in why_awake(cloud, "h0") and command in why_awake(cloud, "h1")
    (remedy,) = db_settings.load_setting(cloud.database, db_settings.PLAN)["remedies"].values()
    assert command in remedy and status_findings(cloud) == [(Code.WARNING, remedy)]

    cloud.change(server, status="ACTIVE")
    cloud.run(90)
    assert states(cloud) == ["verified"]
    assert "failed" not in why_awake(cloud, "h0") + why_awake(cloud, "h1")
    assert not status_findings(cloud)
    assert not db_settings.load_setting(cloud.database, db_settings.PLAN)["remedies"]


@pytest.mark.parametrize(
    ("holdings", "advice"),
    [
        ({"s1": {"h0"}, "m1": {"h1"}}, "the guest may run on either host. Do not reboot"),
        ({"s1": {"h1"}, "m1": {"h1"}}, "`openstack resource provider allocation delete m1`"),
    ],
)
def test_allocations_that_were_not_rolled_back_have_their_own_remedy(holdings, advice):
    cloud, _ = pair()
    cloud.outcome, cloud.holdings = "failed", holdings.get
    cloud.run(300)
    assert states(cloud) == ["failed"] and advice in why_awake(cloud, "h1")


@pytest.mark.parametrize(("outcome", "state"), [("failed", "verified"), ("split", "failed")])
@pytest.mark.parametrize("bystander", ["ERROR", "ERROR that runs", "SHUTOFF", "SUSPENDED", "foreign"])
def test_a_bystander_neither_prevents_verification_nor_hides_a_second_guest(bystander, outcome, state):
    cloud, _ = pair()
    cloud.add("h0", locked=True)
    if bystander == "foreign":
        cloud.machines["h0"].orphans = cloud.machines["h1"].orphans = 1
    else:
        cloud.guests[cloud.add("h0", status=bystander.split()[0])].is_defined = bystander != "ERROR"
    cloud.outcome = outcome
    assert cloud.run(300, lambda: cloud.migrations)
    cloud.cycle = None
    cloud.run(180)
    assert states(cloud) == [state]
    assert ("virsh list" in why_awake(cloud, "h0")) == (outcome == "split")


def test_a_target_that_does_not_count_its_guests_gets_no_server():
    cloud, _ = pair()
    cloud.add("h0", locked=True)
    cloud.uncounted = {"h0"}
    cloud.run(300)
    assert not cloud.migrations and not cloud.draining
    cloud.uncounted = set()
    assert cloud.run(300, lambda: cloud.migrations)


def test_no_second_host_wakes_while_the_first_has_yet_to_report():
    cloud = overloaded_among_sleepers()
    cloud.uncounted = cloud.off()
    assert cloud.run(1800, lambda: relief_wakes(cloud))
    cloud.run(420)
    assert len(relief_wakes(cloud)) == 1 and not cloud.migrations


@pytest.mark.parametrize("host", ["h0", "h1"])
def test_a_host_that_nova_disables_after_the_plan_takes_no_part(host):
    cloud, _ = pair()
    cloud.add("h0", locked=True)
    assert cloud.run(300, lambda: cloud.draining)

    def server(uuid):
        cloud.set_disabled(cloud.machines[host], "AUTO: Connection to libvirt lost: 1")
        return cloud.guests[uuid].server

    cloud.server = server
    cloud.run(120)
    assert cloud.machines[host].disabled_reason and not cloud.migrations


@pytest.mark.parametrize(("shared_storage", "overdue"), [(False, False), (True, True)])
def test_a_move_has_time_for_its_disk_and_for_the_one_queued_before_it(shared_storage, overdue):
    cloud = MovingCloud(2, shared_storage=shared_storage, move_timeout_s=60)
    cloud.add("h0", locked=True)
    cloud.add("h1", disk_gb=100)
    cloud.add("h1")
    cloud.move_s = 600
    cloud.run(900)
    assert states(cloud) == ["completed"] * 2
    assert (Event.FAILURE in [action.action for action in cloud.actions()]) == overdue


def test_a_record_that_nova_never_ends_does_not_block_the_hosts_for_ever():
    cloud, server = pair(move_timeout_s=60)
    cloud.outcome = "hung"
    assert cloud.run(600, lambda: states(cloud) == ["overdue"])
    cloud.change(server, status="ACTIVE", task_state=None)
    cloud.run(90)
    assert states(cloud) == ["failed"]
    cloud.machines["h0"].servers.remove(cloud.guests[server])
    cloud.run(60)
    assert states(cloud) == ["verified"]
