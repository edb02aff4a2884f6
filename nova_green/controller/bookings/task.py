"""The booking task: ask for the booked capacity early enough that its hosts are in service at the start."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import Role
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask
from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep import bookings
from nova_green.core.sleep.bookings import Booking, BookingStatus, Period
from nova_green.core.sleep.headroom import Demand, pieces_that_fit
from nova_green.db import bookings as db_bookings
from nova_green.db.bookings import StoredBooking

THREAD_NAME = "the bookings"  # it has a space, so no host can have the same
# One cycle each to see that a host is off, to wake it and to enable it, and one to spare.
LEAD_CYCLES = 4


class BookingTask(CycleTask):
    def __init__(self, store: LeaderStore, options: Any) -> None:
        """`options` is [green_activation]."""
        self._store, self._options = store, options
        # Each of these two is replaced whole: the first by the thread, and the second by the cycle.
        self._stored: Sequence[StoredBooking] = ()
        self._statuses: Mapping[str, BookingStatus] = {}
        self._last_arrays: HostArrays | None = None

    def prepare(self, context: CycleContext) -> None:
        if context.may_start(THREAD_NAME):
            context.threads.start(THREAD_NAME, self._save_and_load, self._statuses)

    def headroom(self, context: CycleContext) -> Sequence[Demand]:
        arrays, stored = context.arrays, self._stored
        if not (arrays and stored):
            self._last_arrays = None
            return ()
        now_s, resources = context.statuses.now_s, arrays.capacity.resources
        cloud, lead_s = _Cloud(arrays, context, self._store), self._lead_s(context)
        started: dict[tuple[str, str], Period] = {}
        coming: list[Period] = []
        for booking, saved in stored:
            if not _is_known_time_zone(booking.time_zone):
                continue
            rises = (self._statuses.get(booking.id) or saved or BookingStatus()).rises
            for start_s in bookings.due_starts(booking, now_s, lead_s):
                start = f"{start_s:.0f}"
                period = cloud.period(booking, rises.get(start, {}))
                if start_s <= now_s:
                    started[booking.id, start] = period
                else:
                    coming.append(period)
        counted = bookings.count_arrivals(list(started.values()), resources, self._change_in_use(arrays))
        by_booking: dict[str, dict[str, Period]] = {one.booking.id: {} for one in stored}
        for (booking_id, start), period in zip(started, counted, strict=True):
            by_booking[booking_id][start] = period
        self._statuses = {booking.id: cloud.status(booking, by_booking[booking.id]) for booking, _ in stored}
        return bookings.booked_demands(arrays.capacity, [*counted, *coming])

    def _lead_s(self, context: CycleContext) -> float:
        """At worst, a host has just been told to shut down. It must stop, stay off for a while, and wake."""
        options = self._options
        until_it_may_wake_s = options.shutdown_timeout_s + options.min_off_s
        return float(until_it_may_wake_s + context.wake_s + LEAD_CYCLES * options.interval_s)

    def _change_in_use(self, arrays: HostArrays) -> Floats:
        """Since the last cycle. The servers of a host that has just joined the list are no arrivals."""
        last, self._last_arrays = self._last_arrays, arrays
        change = np.zeros_like(arrays.capacity.used)
        if last and last.capacity.resources == arrays.capacity.resources:
            # Both lists are in the order of the names.
            now, then = arrays.mask(last.names), last.mask(arrays.names)
            change[now] = arrays.capacity.used[now] - last.capacity.used[then]
        return change

    def _save_and_load(self, statuses: Mapping[str, BookingStatus]) -> None:
        database, now_s = self._store.database, self._store.clock.surely_s()
        self._stored = stored = db_bookings.load_bookings(database)
        changed = {
            booking.id: statuses[booking.id]
            for booking, saved in stored
            if statuses.get(booking.id, saved) != saved
        }
        if changed:
            db_bookings.save_statuses(database, changed, leader=self._store.token)
        if any(bookings.has_ended(booking, now_s) for booking, _ in stored):
            db_bookings.purge_bookings(database, now_s)


def _is_known_time_zone(name: str) -> bool:
    """The API has checked it, but may run on a machine with a newer list. That must not stop the cycle."""
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return False
    return True


class _Cloud:
    """What the cloud offers to bookings in one cycle."""

    def __init__(self, arrays: HostArrays, context: CycleContext, store: LeaderStore) -> None:
        statuses = context.statuses
        self._arrays, self._capacity = arrays, arrays.capacity
        self._flavors = {flavor.name: flavor for flavor in statuses.snapshot.flavors}
        self._zones = {zone.name.removeprefix("zone "): zone.hosts for zone in arrays.zones}
        self._usable = arrays.mask(
            host
            for host in arrays.names
            if statuses.role(host) != Role.DOWN
            and not statuses.snapshot.services[host].disabled_by_other
            and not store.record(host).asleep_by_order
        )
        self._fit = functools.cache(self._find_fit)

    def period(self, booking: Booking, rise: Mapping[str, float]) -> Period:
        size, hosts = self._fit(booking.flavor, booking.zone)
        reason = f"booking {booking.name or booking.id} for {booking.count} of flavor {booking.flavor}"
        amounts = np.array([rise.get(resource, 0.0) for resource in self._capacity.resources])
        return Period(reason, hosts, size, booking.count, amounts)

    def status(self, booking: Booking, started: Mapping[str, Period]) -> BookingStatus:
        resources = self._capacity.resources
        arrived = bookings.arrived(list(started.values())[-1], resources) if started else 0
        rises = {
            start: dict(zip(resources, period.rise.tolist(), strict=True))
            for start, period in started.items()
        }
        return BookingStatus(self._problem(booking, booking.count - arrived), arrived, rises)

    def _problem(self, booking: Booking, wanted: int) -> str:
        if not _is_known_time_zone(booking.time_zone):
            return f"the controller's machine does not know the time zone {booking.time_zone}"
        if booking.flavor not in self._flavors:
            return f"Nova has no flavor named {booking.flavor}"
        if booking.zone and booking.zone not in self._zones:
            return f"no host is in zone {booking.zone}"
        size, hosts = self._fit(booking.flavor, booking.zone)
        where = f"zone {booking.zone}" if booking.zone else "the cloud"
        if not hosts.any():
            return f"no host in {where} can run flavor {booking.flavor}"
        free = self._capacity.total - self._capacity.used
        fits = int(pieces_that_fit(self._capacity, size, free) @ (hosts & self._usable))
        if fits < wanted:
            return f"only {fits} of {wanted} servers would fit in {where} now, even with every host awake"
        return ""

    def _find_fit(self, flavor: str, zone: str | None) -> tuple[Floats, Mask]:
        no_hosts = self._arrays.mask(())
        if flavor not in self._flavors:
            return np.zeros(len(self._capacity.resources)), no_hosts
        size, hosts = self._arrays.fit(self._flavors[flavor])
        return size, hosts & self._zones.get(zone, no_hosts) if zone else hosts
