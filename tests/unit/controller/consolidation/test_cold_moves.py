"""Cold migrations as the controller carries them out, and the servers that it lists as blockers."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nova_green.db import host_reports
from nova_green.db import settings as db_settings
from tests.support.moving_cloud import MovingCloud
from tests.unit.controller.consolidation.test_task import states, why_awake

WINDOW = "green:cold_move_window"
OPT_OUT, ALWAYS = {"green:movable": "false"}, {WINDOW: "always"}


def alone_on_h1(cold_migration=True, **fields):
    cloud = MovingCloud(2, cold_migration=cold_migration)
    cloud.add("h0", locked=True)
    return cloud, cloud.add("h1", **fields)


def awaiting_confirmation(cloud, server):
    return cloud.run(600, lambda: cloud.server(server).status == "VERIFY_RESIZE")


@pytest.mark.parametrize(
    "fields",
    [
        {"status": "SHUTOFF"},
        {"status": "SHUTOFF", "tie": "its port p has the type direct", "tie_is_only_live": True},
        {"status": "ACTIVE", "metadata": OPT_OUT | ALWAYS},
        {"status": "ACTIVE", "extra_specs": OPT_OUT | ALWAYS},
        {"status": "ACTIVE", "extra_specs": {"pci_passthrough:alias": "gpu:1"}, "metadata": ALWAYS},
    ],
)
def test_it_is_confirmed_and_leaves_the_server_as_it_was(fields):
    cloud, server = alone_on_h1(**fields)
    cloud.run(2400)
    assert (cloud.server(server).host, cloud.server(server).status) == ("h0", fields["status"])
    assert [one.status for one in cloud.cold_migrations(server)] == ["confirmed"]
    assert (states(cloud), cloud.off()) == (["completed"], {"h1"})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"status": "SHUTOFF", "cold_migration": False}, "cold_migration is off"),
        ({"metadata": OPT_OUT | ALWAYS, "cold_migration": False}, "cold_migration is off"),
        ({"status": "SHUTOFF", "metadata": OPT_OUT}, "green:movable=false"),
        ({"status": "SHUTOFF", "locked": True}, "locked"),
        ({"status": "SHUTOFF", "tie": "its volume v is encrypted"}, "encrypted"),
        ({"status": "SHUTOFF", "extra_specs": {"hw:tpm_version": "2.0"}}, "hw:tpm_version"),
        ({"status": "SUSPENDED", "metadata": ALWAYS}, "SUSPENDED"),
        ({"metadata": OPT_OUT, "extra_specs": ALWAYS}, "green:movable=false"),
        ({"metadata": {WINDOW: "never"}, "extra_specs": OPT_OUT | ALWAYS}, "green:movable=false"),
        ({"metadata": OPT_OUT | {WINDOW: "at night"}}, "cannot be read"),
    ],
)
def test_what_may_not_move_cold_stays_and_is_listed(fields, cause):
    cloud, server = alone_on_h1(**fields)
    cloud.run(600)
    assert not cloud.migrations
    first, _ = db_settings.load_setting(cloud.database, db_settings.PLAN)["blockers"]["hosts"]
    # It idles at 150 W, and would draw 10 W asleep.
    assert (first["host"], first["kwh_per_year"], first["count"]) == ("h1", round(140 * 8.76), 1)
    assert first["servers"][0]["server"] == server and cause in first["servers"][0]["reason"]


def test_a_server_that_can_move_live_is_not_restarted_for_having_consented():
    cloud, server = alone_on_h1(metadata=ALWAYS)
    cloud.run(600)
    assert (len(cloud.live_migrations(server)), cloud.cold_migrations(server)) == (1, [])


def test_it_waits_for_the_window():
    cloud, server = alone_on_h1()
    opens_s = cloud.now_s + 1800
    times = (f"{datetime.fromtimestamp(opens_s + after_s, UTC):%H:%M}" for after_s in (60, 3600))
    cloud.change(server, metadata=OPT_OUT | {WINDOW: "-".join(times)})
    assert not cloud.run(1800, lambda: cloud.migrations)
    assert "waits for its" in why_awake(cloud, "h1")
    # New unmovable servers should not be drawn to a host that will be emptied.
    assert host_reports.VIEWS.load(cloud.database)["h1"].anchors == []
    assert cloud.run(600, lambda: cloud.cold_migrations(server))


def test_a_server_that_its_owner_has_just_started_is_not_restarted():
    cloud, server = alone_on_h1(status="SHUTOFF")
    listed = cloud.cold_migrations

    def start_it(uuid):
        cloud.change(server, status="ACTIVE")
        return listed(uuid)

    cloud.cold_migrations = start_it
    cloud.run(600)
    assert (states(cloud), cloud.migrations) == (["declined"], [])


def test_a_controller_that_was_restarted_with_consolidation_off_still_confirms():
    cloud, server = alone_on_h1(status="SHUTOFF")
    assert cloud.run(600, cloud.running)
    cloud.conf.set_override("mode", "off", "green_consolidation")
    cloud.cycle = None
    cloud.run(300)
    assert (states(cloud), cloud.server(server).status) == (["completed"], "SHUTOFF")


def test_a_revert_by_someone_else_is_respected():
    cloud, server = alone_on_h1(status="SHUTOFF")
    cloud.confirm_migration = lambda server: "not yet"
    assert awaiting_confirmation(cloud, server)
    cloud.settle(server, "reverted")
    cloud.run(1800)
    assert (states(cloud), cloud.server(server).host, cloud.off()) == (["verified"], "h1", set())


@pytest.mark.parametrize(
    ("outcome", "advice"), [("failed", "needs SSH from h1 to h0"), ("unreachable", "reboot --hard")]
)
def test_a_failure_is_explained_and_not_tried_again(outcome, advice):
    cloud, server = alone_on_h1(status="SHUTOFF")
    cloud.outcome = outcome
    cloud.run(1800)
    (failure,) = [action for action in cloud.actions() if action.action == "failure"]
    assert advice in failure.reason and len(cloud.cold_migrations(server)) == 1


def test_the_usual_cause_is_named_even_if_nova_has_not_rolled_back_yet():
    cloud, server = alone_on_h1(status="SHUTOFF")
    assert cloud.run(600, cloud.running)
    (entry,) = cloud.running()
    entry["migration"] = replace(entry["migration"], status="error")
    cloud.run(60)
    (failure,) = [action for action in cloud.actions() if action.action == "failure"]
    assert cloud.server(server).task_state in failure.reason and "needs SSH" in failure.reason
