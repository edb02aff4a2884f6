"""The operator's bookings, and what the leader has found about each."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import NamedTuple

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.records import Action
from nova_green.core.sleep.bookings import Booking, BookingStatus
from nova_green.db import quotas, settings
from nova_green.db.actions import insert_actions
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json, to_row
from nova_green.db.models import BOOKINGS


class TooManyBookings(Exception):
    """Nothing was written, because the limit has been reached."""


class StoredBooking(NamedTuple):
    booking: Booking
    status: BookingStatus | None  # None until a leader has looked at it


def load_bookings(database: Database) -> list[StoredBooking]:
    """Oldest first."""
    with database.transaction() as connection:
        return [
            StoredBooking(
                from_json(Booking, row.booking | row._asdict()),
                None if row.status is None else from_json(BookingStatus, row.status),
            )
            for row in connection.execute(BOOKINGS.select().order_by(BOOKINGS.c.seq))
        ]


def add_booking(database: Database, booking: Booking, action: Action, most: int) -> None:
    """Raises Conflict if its name is taken, and TooManyBookings if there would be more than `most`."""

    def add() -> None:
        with database.transaction() as connection:
            connection.execute(BOOKINGS.insert(), to_row(BOOKINGS, booking, "booking"))
            if connection.execute(sa.select(sa.func.count()).select_from(BOOKINGS)).scalar_one() > most:
                raise TooManyBookings
            insert_actions(connection, [action])

    try:
        quotas.in_turn(database, add)
    except DBDuplicateEntry:
        raise settings.Conflict(f"there is already a booking named {booking.name}") from None


def delete_booking(database: Database, booking_id: str, action: Action) -> None:
    with database.transaction() as connection:
        if connection.execute(BOOKINGS.delete().where(BOOKINGS.c.id == booking_id)).rowcount:
            insert_actions(connection, [action])


def save_statuses(database: Database, statuses: Mapping[str, BookingStatus], leader: str) -> None:
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=False)
        for booking_id, status in statuses.items():
            connection.execute(BOOKINGS.update().filter_by(id=booking_id).values(status=asdict(status)))


def purge_bookings(database: Database, now_s: float) -> None:
    """Delete those that have ended. A weekly one has no `start_s`, so it stays."""
    with database.transaction() as connection:
        connection.execute(BOOKINGS.delete().where(BOOKINGS.c.start_s + BOOKINGS.c.duration_s <= now_s))
