"""Bookings on the toy cloud, whose hosts each take 16 servers of the flavor `small`."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from nova_green.controller.bookings.task import BookingTask
from nova_green.controller.cycle import Cycle
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import Action, Event, Phase
from nova_green.core.sleep.bookings import Booking
from nova_green.db import bookings, settings
from tests.support.toy_cloud import TICK_S, InlineSteps, ToyCloud

QUICK = {"shutdown_timeout_s": 120, "evacuation_reserve": False, "burst_quantile": 0}


class BookedCloud(ToyCloud):
    def new_controller(self):
        token = str(self.now_s)
        settings.save_setting(self.database, settings.LEADER, token)
        store = LeaderStore(self.database, token)
        self.task = BookingTask(store, self.conf.green_activation)
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps(), lambda: self.now_s)
        return Cycle("toy", store, *peers, self._run_hooks, tasks=[self.task])

    def book(self, count, in_s, **fields):
        booking = Booking(f"b{len(self.booked())}", "small", count, 600, self.now_s + in_s)
        action = Action(self.now_s, None, Event.BOOKING, "")
        bookings.add_booking(self.database, replace(booking, **fields), action, most=9)

    def booked(self):
        return [status for _, status in bookings.load_bookings(self.database)]

    def serving(self):
        return len([machine for machine in self.machines.values() if self.serves(machine)])

    def wakes(self):
        return [action.reason for action in self.actions() if action.action == Event.WAKE]


@pytest.fixture
def cloud():
    """Only h0 is awake."""
    cloud = BookedCloud(**QUICK)

    def at_rest():
        records = [cloud.record(f"h{number}") for number in range(1, 5)]
        return all(record.phase == Phase.ASLEEP and record.wake_s for record in records)

    assert cloud.run(7200, at_rest)
    return cloud


def test_hosts_are_in_service_at_the_start_and_sleep_again_after_the_end(cloud):
    cloud.book(20, 900)
    cloud.book(20, 900, name="class")
    cloud.run(300)
    assert cloud.serving() == 1
    cloud.run(600)
    assert cloud.serving() == 3
    assert "booking b0 for 20 of flavor small, together with 1 more" in cloud.wakes()
    cloud.run(600 - TICK_S)
    assert cloud.serving() == 3
    assert cloud.run(600, lambda: cloud.serving() == 1)
    assert cloud.booked() == []


def test_a_host_that_has_just_begun_to_shut_down_is_back_in_time():
    cloud = BookedCloud(count=2, **QUICK | {"min_off_s": 300})
    assert cloud.run(3600, lambda: cloud.record("h1").phase == Phase.STOPPING and cloud.record("h1").wake_s)
    lead_s = 120 + 300 + cloud.record("h1").wake_s + 4 * TICK_S
    cloud.book(30, lead_s)
    assert cloud.run(lead_s, lambda: cloud.serving() == 2)


def test_servers_that_have_arrived_are_not_asked_for_again_even_by_a_new_leader(cloud):
    cloud.book(40, 600)
    cloud.run(600)
    cloud.machines["h0"].servers += [2] * 16
    cloud.machines["h1"].servers += [2] * 14
    cloud.run(2 * TICK_S)
    assert [status.arrived for status in cloud.booked()] == [30]
    cloud.cycle = None
    cloud.run(300)
    assert [(status.arrived, status.problem) for status in cloud.booked()] == [(30, "")]
    assert len([reason for reason in cloud.wakes() if "booking" in reason]) == 2


def test_the_last_list_is_kept_while_the_database_is_away(cloud):
    cloud.book(40, 900)
    cloud.run(TICK_S)
    cloud.database_down = True
    cloud.run(900 - TICK_S)
    assert cloud.serving() == 3


def test_the_cycle_leaves_the_database_to_a_thread():
    cloud, started = BookedCloud(), []
    cloud.database_down = True
    threads = SimpleNamespace(start=lambda name, *_: started.append(name))
    context = SimpleNamespace(
        may_start=lambda _: True, threads=threads, statuses=SimpleNamespace(now_s=0), arrays=None
    )
    cloud.task.prepare(context)
    assert (started, cloud.task.headroom(context)) == (["the bookings"], ())


def test_problems_are_found_long_before_the_start():
    cloud = BookedCloud()
    cloud.set_disabled(cloud.machines["h4"], "repair")
    cloud.book(64, 86_400)
    cloud.book(65, 86_400)
    cloud.book(1, 0, flavor="huge")
    cloud.book(1, 0, zone="moon")
    cloud.book(1, 0, start_s=None, weekly="Mon 09:00", time_zone="Mars/Olympus")
    cloud.run(2 * TICK_S)
    assert [status.problem for status in cloud.booked()] == [
        "",
        "only 64 of 65 servers would fit in the cloud now, even with every host awake",
        "Nova has no flavor named huge",
        "no host is in zone moon",
        "the controller's machine does not know the time zone Mars/Olympus",
    ]
