"""The operator's orders for a host, and waiting for them."""

from dataclasses import replace

import pytest

from nova_green.api.handlers.orders import HAS_SERVERS
from nova_green.cli import maintenance, orders, waiting
from nova_green.core.records import Action, Event, HostRecord, HostView, Order, Phase
from nova_green.db import actions, hosts, settings
from nova_green.db.host_reports import VIEWS
from tests.support.toy_cloud import TICK_S, ToyCloud


class Leader:
    """Writes what the leading controller would, for the host `a`."""

    def __init__(self, database, now_s):
        self.database, self.now_s = database, now_s
        self.cycle()
        self.sees("awake")

    def cycle(self, **changes):
        self.now_s += 1
        status = {"controller": "c1", "mode": "act", "time_s": self.now_s, "interval_s": 30}
        settings.save_setting(self.database, settings.STATUS, status | changes)

    def sees(self, state, managed=True, **fields):
        VIEWS.save(self.database, {"a": HostView(state, managed, **fields)})

    @property
    def record(self):
        return hosts.load_records(self.database).get("a", HostRecord("a"))

    def writes(self, *events, **fields):
        taken = [Action(self.now_s, "a", event, reason) for event, reason in events]
        hosts.save_record(self.database, replace(self.record, **fields), *taken, leader=None)


@pytest.fixture
def leader(database, now_s):
    return Leader(database, now_s)


@pytest.fixture
def while_waiting(monkeypatch):
    """Takes one of the steps in place of each pause between two polls."""

    def script(*steps):
        left = list(steps)
        clock = type("Clock", (), {"monotonic": lambda: 0.0, "sleep": lambda _: left.pop(0)()})
        monkeypatch.setattr(waiting, "time", clock)
        return left

    return script


def post(admin, verb, **body):
    return admin.post(f"/v1/hosts/a/{verb}", json=body)


def recorded(database):
    return [(action.action, action.reason) for action in actions.actions_since(database, 0)]


def test_a_wake_is_stored_with_who_asked(admin, leader, database):
    leader.writes(phase=Phase.ASLEEP, saved_kwh=4)
    host = post(admin, "wake", reason="disk swap").json["host"]
    assert (host["order"], host["order_reason"]) == ("wake", "ordered by admin: disk swap")
    assert (leader.record.phase, leader.record.saved_kwh) == (Phase.ASLEEP, 4)
    assert recorded(database) == [(Event.ORDER, "wake, by admin: disk swap")]


def test_waking_an_awake_host_only_drops_an_order_to_sleep(admin, leader):
    assert post(admin, "wake").status_code == 200
    assert leader.record.revision == 0
    post(admin, "sleep")
    assert leader.record.order == Order.SLEEP
    assert post(admin, "wake").json["host"]["order"] is None


@pytest.mark.parametrize("verb", ["wake", "sleep"])
@pytest.mark.parametrize(
    ("state", "cause"), [("disabled", "someone else"), ("missing", "no longer lists"), ("down", "is down")]
)
def test_a_host_that_is_not_ours_to_switch_takes_no_order(admin, leader, database, verb, state, cause):
    leader.sees(state)
    error = post(admin, verb).json["error"]
    assert (error["status"], error["code"]) == (409, "order_refused") and cause in error["message"]
    assert (leader.record.order, recorded(database)) == ("", [])


def test_an_order_does_not_end_a_thermal_shutdown(admin, leader):
    leader.writes(phase=Phase.ASLEEP, thermal=True)
    assert "until its room has cooled" in post(admin, "wake").json["error"]["message"]


def test_a_refused_sleep_names_its_cause(admin, leader, now_s):
    # Each cause is added to the earlier ones, and is named before them.
    for prepare, cause in [
        (lambda: leader.sees("awake", awake_because=[HAS_SERVERS]), "it has servers"),
        (lambda: post(admin, "hold", reason="tests"), "held by admin: tests"),
        (lambda: leader.writes(quarantine="no answer"), "in quarantine"),
        (lambda: leader.sees("awake", managed=False), "green:managed=true"),
        (lambda: leader.sees("unreachable"), "its cell does not answer"),
        (lambda: admin.put("/v1/maintenance", json={"on": True}), "maintenance is on"),
        (lambda: leader.cycle(mode="advise"), "mode is advise"),
        (lambda: leader.cycle(time_s=now_s - 999), "no controller is acting"),
    ]:
        prepare()
        assert cause in post(admin, "sleep").json["error"]["message"]
        assert leader.record.order == ""


def test_the_controller_shows_servers_in_the_words_that_the_api_looks_for():
    cloud = ToyCloud(count=1)
    cloud.machines["h0"].servers.append(2)
    cloud.run(TICK_S)
    assert HAS_SERVERS in VIEWS.load(cloud.database)["h0"].awake_because


def test_a_hold_replaces_an_order_to_sleep_and_a_release_ends_everything(admin, cli, leader, database):
    post(admin, "sleep")
    host = cli("host", "hold", "a", "--until", "2027-01-15 18:00", "--time-zone", "Europe/Berlin").out
    assert (host["hold_until"], host["order"]) == ("2027-01-15T17:00:00Z", None)
    assert cli("host", "hold", "a", "--reason", "firmware").out["hold_reason"] == "held by admin: firmware"
    assert "until it is released" in cli("host", "show", "a", form="table").out
    leader.writes(asleep_by_order=True, order=Order.WAKE, order_reason="x")
    assert cli("host", "release", "a").status == 0
    assert leader.record == HostRecord("a", leader.record.revision)
    assert [reason for _, reason in recorded(database)] == [
        "sleep, by admin",
        "hold until 2027-01-15T17:00:00Z, by admin",
        "hold until released, by admin: firmware",
        "release, by admin",
    ]


@pytest.mark.parametrize(
    ("until", "message"),
    [
        ("2027-01-15T07:59:00Z", "in the future"),
        ("2072-01-15T09:00:00Z", "within 366 days"),
        ("2027-01-15T09:00:00", "with its offset"),
        ("soon", "ISO 8601"),
    ],
)
def test_a_hold_needs_a_clear_time_in_the_future(admin, leader, until, message):
    assert message in post(admin, "hold", until=until).json["error"]["message"]
    assert admin.post("/v1/hosts/b/hold", json={}).json["error"]["code"] == "host_not_found"


def test_an_order_keeps_what_the_controller_wrote_meanwhile(admin, leader, database, monkeypatch):
    real_save = hosts.save_record

    def overtaken(*arguments, **options):
        monkeypatch.setattr(hosts, "save_record", real_save)
        leader.writes(wake_s=200)
        return real_save(*arguments, **options)

    monkeypatch.setattr(hosts, "save_record", overtaken)
    assert post(admin, "sleep").status_code == 200
    assert (leader.record.order, leader.record.wake_s, len(recorded(database))) == (Order.SLEEP, 200, 1)


def test_wait_follows_a_host_to_sleep_and_back(cli, leader, while_waiting):
    left = while_waiting(
        lambda: leader.writes(order="", phase=Phase.DISABLING, asleep_by_order=True),
        lambda: leader.writes(phase=Phase.ASLEEP),
        lambda: leader.writes(order="", phase=Phase.WAKING, asleep_by_order=False),
        lambda: leader.writes(phase=Phase.AWAKE),
    )
    done = cli("host", "sleep", "a", "--wait")
    assert (done.out["phase"], done.out["asleep_by_order"], len(left)) == ("asleep", True, 2)
    done = cli("host", "wake", "a", "--wait")
    assert (done.out["phase"], left) == ("awake", [])
    assert "Waiting for a (waking)" in done.err


def test_wait_prints_why_an_order_was_called_off(cli, leader, while_waiting):
    leader.writes((Event.CANCEL, "an older reason"))
    while_waiting(lambda: leader.writes((Event.CANCEL, "it has no BMC in the inventory"), order=""))
    done = cli("host", "sleep", "a", "--wait")
    assert done.status == 1 and "a did not sleep: it has no BMC in the inventory" in done.err
    leader.writes(phase=Phase.ASLEEP)
    while_waiting(lambda: leader.writes(order="", phase=Phase.WAKING, failures=3, quarantine="no answer"))
    assert "a did not wake: it is in quarantine after 3" in cli("host", "wake", "a", "--wait").err


def test_an_order_stands_after_the_timeout(cli, leader):
    done = cli("host", "sleep", "a", "--wait", "--timeout", "0")
    assert done.status == 1 and "a is still awake after 0 s, and the order stands" in done.err
    assert leader.record.order == Order.SLEEP


def test_maintenance_waits_for_the_other_hosts_and_then_names_the_cause(cli, leader, database, while_waiting):
    leader.writes(phase=Phase.ASLEEP)
    leader.sees("disabled")
    other = hosts.save_record(database, HostRecord("b", phase=Phase.WAKING), leader=None)
    left = while_waiting(
        leader.cycle, lambda: hosts.save_record(database, replace(other, phase=Phase.AWAKE), leader=None)
    )
    done = cli("maintenance", "on", "--wait")
    assert (done.status, left) == (1, [])
    assert "cannot be woken: a (asleep; someone else has disabled it" in done.err
    assert "someone else has disabled it" in cli("maintenance", "show").out["cannot_wake"]["a"]


def test_maintenance_does_not_fail_for_a_cause_that_has_just_been_removed(cli, leader, while_waiting):
    leader.writes(phase=Phase.ASLEEP)
    leader.sees("disabled")
    while_waiting(lambda: leader.sees("waking"), leader.cycle, lambda: leader.writes(phase=Phase.AWAKE))
    assert cli("maintenance", "on", "--wait").status == 0


def test_nothing_waits_long_for_a_controller_that_is_gone(cli, leader, now_s, monkeypatch):
    leader.writes(phase=Phase.ASLEEP)
    leader.cycle(time_s=now_s - 999, held_requests=2)
    monkeypatch.setattr(waiting, "NO_CONTROLLER_S", 0)
    monkeypatch.setattr(maintenance, "POLL_S", None)  # a pause would raise
    monkeypatch.setattr(orders, "POLL_S", None)
    assert "a (asleep); no controller is acting" in cli("maintenance", "on", "--wait").err
    assert "the order stands; no controller is acting" in cli("host", "wake", "a", "--wait").err
    shown = cli("maintenance", "show").out
    assert (shown["cannot_wake"], shown["held_requests"]) == ({"a": "no controller is acting"}, 2)
