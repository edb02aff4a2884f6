"""When bookings are due, and what they still need."""

from datetime import datetime, time

import numpy as np
import pytest

from nova_green.core.sleep import bookings
from nova_green.core.sleep.bookings import Booking, Period
from nova_green.core.sleep.headroom import Capacity
from nova_green.core.sleep.weekly import parse_weekly

RESOURCES = ("DISK_GB", "VCPU")
TOTAL = np.array([[1000.0, 32.0]] * 4)
CAPACITY = Capacity(RESOURCES, TOTAL, 0 * TOTAL, TOTAL)


def at(text):
    return datetime.fromisoformat(text).timestamp()


def weekly(text, duration_s=3600):
    return Booking("b", "small", 1, duration_s, weekly=text, time_zone="Europe/Berlin")


def period(servers, hosts=(1, 1, 1, 1), vcpus=2):
    return Period("b", np.array(hosts, dtype=bool), np.array([10.0, vcpus]), servers, np.zeros(2))


def after(periods, *changes):
    """Each change has the vCPUs that every host gained. The servers boot from volumes."""
    for vcpus in changes:
        periods = bookings.count_arrivals(periods, RESOURCES, np.array([[0.0, one] for one in vcpus]))
    return [bookings.arrived(one, RESOURCES) for one in periods]


@pytest.mark.parametrize(
    ("text", "days", "clock"),
    [
        ("Mon 09:00", {0}, time(9)),
        (" mondays  at 9:00", {0}, time(9)),
        ("Mon-Fri 8:30", {0, 1, 2, 3, 4}, time(8, 30)),
        ("Tue, Thursday, 2pm", {1, 3}, time(14)),
        ("Sat - Mon 12:15 AM", {5, 6, 0}, time(0, 15)),
    ],
)
def test_weekly_times_are_read_as_people_type_them(text, days, clock):
    assert parse_weekly(text) == (days, clock)


@pytest.mark.parametrize(
    "text",
    ["", "Mon", "09:00", "Mon 9", "Mon 24:00", "Mon 13pm", "Moon 9:00", "Mon,,Tue 9:00", "Mon 9:00-10:00"],
)
def test_an_unclear_weekly_time_is_refused(text):
    with pytest.raises(ValueError, match="is not a day and a time"):
        parse_weekly(text)


@pytest.mark.parametrize(
    ("text", "now", "start"),
    [
        ("Mon 09:00", "2027-03-22T08:59:59Z", "2027-03-22T08:00Z"),
        ("Mon 09:00", "2027-03-22T09:00Z", "2027-03-29T07:00Z"),
        ("Mon 09:00", "2027-10-25T08:00Z", "2027-11-01T08:00Z"),
        ("Sun 02:30", "2027-03-27T00:00Z", "2027-03-28T01:30Z"),  # the clock skips this time
        ("Sun 02:30", "2027-10-30T00:00Z", "2027-10-31T00:30Z"),  # the clock shows this time twice
        ("Sun 02:30", "2027-10-31T01:30Z", "2027-11-07T01:30Z"),
    ],
)
def test_a_weekly_start_follows_the_local_clock(text, now, start):
    assert bookings.next_start_s(weekly(text), at(now)) == at(start)


def test_a_booking_is_due_from_the_lead_time_until_its_end():
    once = Booking("b", "small", 1, 600, start_s=5000)
    due = [bool(bookings.due_starts(once, now_s, 1000)) for now_s in (3999, 4000, 5599, 5600)]
    assert due == [False, True, True, False]
    assert [bookings.next_start_s(once, now_s) for now_s in (0, 5599, 5600)] == [5000, 5000, None]
    overlapping = bookings.due_starts(weekly("Mon-Fri 00:10", 86_400), at("2027-01-18T22:55Z"), 1200)
    assert overlapping == [at("2027-01-17T23:10Z"), at("2027-01-18T23:10Z")]


def test_a_rise_counts_for_one_booking_only():
    assert after([period(10), period(10)], [8, 4, 0, 0]) == [6, 0]
    assert after([period(10), period(10)], [8, 4, 0, 0], [0, 16, 0, 0]) == [10, 4]
    assert after([period(10), period(3, hosts=(0, 0, 1, 1))], [2, 0, 8, 0]) == [2, 3]


def test_servers_that_come_and_go_are_no_arrivals_but_a_complete_booking_stays_complete():
    assert after([period(10)], [8, 0, 0, 0], [-8, 0, 0, 0], [-8, 0, 0, 8]) == [0]
    assert after([period(10)], [20, 0, 0, 0], [-20, 0, 0, 0]) == [10]


def test_bookings_that_share_hosts_are_added_up():
    periods = [period(10, (1, 1, 0, 0)), period(5, (0, 1, 1, 0)), period(7, (0, 0, 0, 1))]
    asked = [(one.hosts.sum(), one.pieces) for one in bookings.booked_demands(CAPACITY, periods)]
    assert asked == [(2, 10), (2, 5), (1, 7), (3, 15)]
    *_, both = bookings.booked_demands(CAPACITY, [period(10), period(2, (1, 1, 0, 0), vcpus=32)])
    assert both.hosts.all() and both.size[1] * both.pieces == pytest.approx(84)
