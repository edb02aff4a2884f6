"""Bookings, the headroom and bursts, through the real API."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nova_green.api.handlers import bookings as handlers
from nova_green.core.records import Action
from nova_green.core.sleep.bookings import Booking, BookingStatus
from nova_green.db import actions, bookings, settings
from nova_green.db.database import Database

WEEKLY = {"flavor": "c8", "count": 40, "weekly": "Mon 09:00"}
HOUR = 500_000  # that of the API's clock


def reasons(database):
    return [action.reason for action in actions.actions_since(database, 0)]


@pytest.fixture
def headroom(database, now_s):
    demand = {"reason": "a burst", "size": {"VCPU": 16.0, "MEMORY_MB": 1048576.0}, "wanted": 5, "free": 3}
    bursts = [{"group": "zone a", "hour": HOUR - age, "rise": {"VCPU": 384.0}} for age in (1, 2, 3)]
    stored = {
        "time_s": now_s,
        "lean": False,
        "why": "s1 does not hold",
        "demands": [demand],
        "bursts": bursts,
    }
    settings.save_setting(database, settings.HEADROOM, stored)


def test_bookings_are_created_listed_and_deleted(cli, database):
    common = ("booking", "create", "--flavor", "c8", "--count", 40, "--time-zone", "Europe/Berlin")
    weekly = cli(*common, "--weekly", "Mon 09:00", "--name", "class 1.a", "--zone", "az1").out
    once = cli(*common, "--at", "2027-01-16 10:00", "--for", "90m").out
    settings.save_setting(database, settings.LEADER, "token")
    bookings.save_statuses(database, {once["id"]: BookingStatus("no such flavor")}, "token")
    done = cli("booking", "list")
    assert [(row["id"], row["next_start"], row["duration_s"], row["problem"]) for row in done.out] == [
        (once["id"], "2027-01-16T09:00:00Z", 5400, "no such flavor"),
        (weekly["id"], "2027-01-18T08:00:00Z", 3600, None),
    ]
    assert "has not checked class 1.a yet" in done.err
    assert "already a booking named" in cli(*common, "--weekly", "Tue 9am", "--name", "class 1.a").err
    assert cli("booking", "delete", "class 1.a").out["id"] == weekly["id"]
    assert cli("booking", "delete", once["id"]).status == 0
    assert "no booking has the id or name" in cli("booking", "delete", once["id"]).err
    what = "class 1.a, by admin: 40 of flavor c8 in zone az1, every Mon 09:00 (Europe/Berlin), for 3600 s"
    assert reasons(database)[::2] == [f"created {what}", f"deleted {what}"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": 0}, "count must be"),
        ({"count": 10_001}, "count must be"),
        ({"duration_s": 8 * 86_400}, "one minute to one week"),
        ({"weekly": None}, "either start or weekly"),
        ({"start": "2027-01-16T10:00Z"}, "either start or weekly"),
        ({"weekly": "Mon"}, "not a day and a time"),
        ({"time_zone": "Europe"}, "time_zone must be"),
        ({"time_zone": "../zone"}, "time_zone must be"),
        ({"name": "a/b"}, "no slash"),
        ({"weekly": None, "start": "2027-01-15T07:00Z"}, "already ended"),
        ({"weekly": None, "start": "0001-01-01T00:00+14:00"}, "already ended"),
    ],
)
def test_a_bad_booking_is_refused(admin, database, changes, message):
    body = {key: value for key, value in (WEEKLY | changes).items() if value is not None}
    error = admin.post("/v1/bookings", json=body).json["error"]
    assert error["status"] == 400 and message in error["message"]
    assert bookings.load_bookings(database) == []


def test_the_number_of_bookings_is_limited_and_ended_ones_do_not_count(admin, database, now_s, monkeypatch):
    monkeypatch.setattr(handlers, "MAX_BOOKINGS", 2)
    bookings.add_booking(database, Booking("old", "c8", 1, 60, now_s - 60), Action(0, None, "booking", ""), 2)
    assert admin.get("/v1/bookings").json["bookings"] == []
    assert [admin.post("/v1/bookings", json=WEEKLY).status_code for _ in range(3)] == [201, 201, 429]
    assert (len(bookings.load_bookings(database)), len(reasons(database))) == (2, 3)


def test_nothing_is_shown_before_the_first_cycle(cli):
    assert "No controller has worked out the headroom" in cli("headroom", "show").err
    assert cli("burst", "list").out == cli("burst", "forget", "--all").out == []


def test_headroom_show_says_what_is_missing_and_why_it_is_not_lean(cli, headroom):
    done = cli("headroom", "show")
    assert [(row["size"]["VCPU"], row["wanted"], row["free"], row["missing"]) for row in done.out] == [
        (16, 5, 3, 2)
    ]
    assert "is not lean: s1 does not hold." in done.err
    assert "VCPU=16, MEMORY_MB=1048576" in cli("headroom", "show", form="table").out


def test_a_forgotten_burst_is_hidden_at_once(cli, headroom, database):
    settings.save_setting(database, settings.FORGOTTEN_BURSTS, [["old", HOUR - 745], ["kept", HOUR - 744]])
    first, *others = cli("burst", "list").out
    assert first["hour"] == "2027-01-15T07:00:00Z"
    assert "has the id 123" in cli("burst", "forget", first["id"], "123").err
    assert "either the ids" in cli("burst", "forget").err
    assert cli("burst", "forget", first["id"]).out == [first]
    assert cli("burst", "list").out == others
    forgotten = settings.load_setting(database, settings.FORGOTTEN_BURSTS)
    assert forgotten == [["kept", HOUR - 744], ["zone a", HOUR - 1]]
    assert reasons(database) == ["by admin: zone a at 2027-01-15T07:00:00Z"]
    assert cli("burst", "forget", "--all").out == others
    assert cli("burst", "list").out == []


@pytest.mark.parametrize("body", [{}, {"all": False}, {"ids": []}, {"all": True, "ids": ["a"]}])
def test_forgetting_needs_ids_or_all(admin, headroom, body):
    assert admin.post("/v1/bursts/forget", json=body).status_code == 400


def test_callers_in_two_processes_lose_no_change(database):
    def append(numbers):
        own = Database(str(database.engine.url))
        for number in numbers:
            settings.change_setting(own, "list", lambda old, number=number: [*(old or ()), number])
        own.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(append, (range(10), range(10, 20))))
    assert sorted(settings.load_setting(database, "list")) == list(range(20))
