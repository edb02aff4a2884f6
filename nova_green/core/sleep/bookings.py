"""Bookings: when each one is due, how many of its servers have arrived, and what it still needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep.headroom import Capacity, Demand, in_pieces
from nova_green.core.sleep.weekly import parse_weekly, weekly_starts
from nova_green.core.units import DAY_S, WEEK_S


@dataclass(frozen=True)
class Booking:
    """It has either `start_s` or `weekly`."""

    id: str
    flavor: str  # its name
    count: int
    duration_s: float  # for how long after each start the capacity is kept
    start_s: float | None = None
    weekly: str | None = None  # as `parse_weekly` reads it
    time_zone: str = "UTC"  # of `weekly`
    zone: str | None = None
    name: str | None = None
    created_by: str = ""


@dataclass(frozen=True)
class BookingStatus:
    """What the leader has found. It is stored, so that the next leader does not count from zero again."""

    problem: str = ""
    arrived: int = 0  # of the servers of the latest start
    # For each start that is under way, in whole seconds: the rise in use that has been counted for it.
    rises: dict[str, dict[str, float]] = field(default_factory=dict)


class Period(NamedTuple):
    """One start of a booking, in the terms of the planner."""

    reason: str
    hosts: Mask
    size: Floats
    servers: int
    rise: Floats  # of the use of each resource since the start, as far as it is counted for this period


def due_starts(booking: Booking, now_s: float, lead_s: float) -> list[float]:
    """The starts that come within `lead_s`, and the past ones whose duration is not over."""
    after_s, until_s = now_s - booking.duration_s, now_s + lead_s
    if booking.start_s is not None:
        return [booking.start_s] if after_s < booking.start_s <= until_s else []
    return weekly_starts(parse_weekly(booking.weekly or ""), ZoneInfo(booking.time_zone), after_s, until_s)


def has_ended(booking: Booking, now_s: float) -> bool:
    return booking.start_s is not None and booking.start_s + booking.duration_s <= now_s


def next_start_s(booking: Booking, now_s: float) -> float | None:
    """The start that is under way, or else the next one. None if the booking has ended."""
    starts_s = due_starts(booking, now_s, WEEK_S + DAY_S if booking.weekly else math.inf)
    return starts_s[0] if starts_s else None


def arrived(period: Period, resources: Sequence[str]) -> int:
    """How many of its servers the rise would hold. Disk is left out, as they may boot from volumes."""
    counted = (period.size > 0) & np.array([name != "DISK_GB" for name in resources])
    if not counted.any():
        return 0
    servers = math.floor((period.rise[counted] / period.size[counted]).min() + 1e-9)
    return min(max(servers, 0), period.servers)


def count_arrivals(periods: Sequence[Period], resources: Sequence[str], change: Floats) -> list[Period]:
    """Add the `change` in use [host, resource] to the rises of periods that have started.

    Placement does not say whose servers they are, so any rise on a period's hosts counts, but for one period
    only. Those with the fewest hosts come first. A period whose servers have all arrived stays complete.
    """
    change, counted = change.copy(), list(periods)
    for index in sorted(range(len(periods)), key=lambda index: np.count_nonzero(periods[index].hosts)):
        period = periods[index]
        if arrived(period, resources) == period.servers:
            continue
        on_its_hosts = change[period.hosts]
        counted[index] = period = period._replace(rise=period.rise + on_its_hosts.sum(axis=0))
        change[period.hosts] = 0.0
        if arrived(period, resources) == period.servers:
            # The rest of the rise is left to the other periods, on the hosts where it happened.
            growth = np.maximum(on_its_hosts, 0.0)
            rest = np.clip(period.rise - period.servers * period.size, 0.0, growth.sum(axis=0))
            change[period.hosts] = growth * rest / np.maximum(growth.sum(axis=0), 1e-9)
    return counted


def booked_demands(capacity: Capacity, periods: Sequence[Period]) -> list[Demand]:
    """Headroom for the servers that have not arrived yet."""
    demands = [
        Demand(period.reason, period.hosts, period.size, missing)
        for period in periods
        if (missing := period.servers - arrived(period, capacity.resources)) and period.hosts.any()
    ]
    return demands + _sums(capacity, demands)


def _sums(capacity: Capacity, demands: Sequence[Demand]) -> list[Demand]:
    """The planner meets each demand on its own, so those that share hosts are also asked for together."""
    distinct = {demand.hosts.tobytes(): demand.hosts for demand in demands}
    joined = [
        np.any([other for other in distinct.values() if (other & hosts).any()], axis=0)
        for hosts in distinct.values()
    ]
    sums = []
    for hosts in (distinct | {hosts.tobytes(): hosts for hosts in joined}).values():
        within = [demand for demand in demands if not (demand.hosts & ~hosts).any()]
        if len(within) < 2:
            continue
        reason = f"{within[0].reason}, together with {len(within) - 1} more"
        if len({demand.size.tobytes() for demand in within}) == 1:
            sums.append(Demand(reason, hosts, within[0].size, sum(demand.pieces for demand in within)))
        else:
            need = np.sum([demand.size * demand.pieces for demand in within], axis=0)
            sums.append(in_pieces(capacity, reason, hosts, need))
    return sums
