"""/v1/bookings: capacity that must be awake at a given time, once or every week."""

import uuid
from typing import Any
from zoneinfo import ZoneInfo

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.capacity import BOOKING, NEW_BOOKING, read_time
from nova_green.api.schemas.replies import CONTROLLER, record
from nova_green.core.records import Action, Event
from nova_green.core.sleep.bookings import Booking, BookingStatus, has_ended, next_start_s
from nova_green.core.sleep.weekly import parse_weekly
from nova_green.core.units import HOUR_S
from nova_green.db import bookings as db_bookings
from nova_green.db.settings import STATUS, Conflict, load_setting
from nova_green.formats.schema import list_of

routes = flask.Blueprint("bookings", __name__)

MAX_BOOKINGS = 100  # the leader looks at each in every cycle
DEFAULT_DURATION_S = HOUR_S


@route(
    routes, "GET /bookings", policy.READ_BOOKINGS, record(bookings=list_of(BOOKING), controller=CONTROLLER)
)
def list_bookings(request: Request) -> Reply:
    """List the bookings that have not ended, in the order of their next start."""
    backend, now_s = request.backend, request.backend.clock()
    found = [_describe(*stored, now_s) for stored in db_bookings.load_bookings(backend.database)]
    return {
        "bookings": sorted((one for one in found if one["next_start"]), key=lambda one: one["next_start"]),
        "controller": describe_controller(backend),
    }


@route(
    routes,
    "POST /bookings",
    policy.CREATE_BOOKING,
    record(booking=BOOKING, controller=CONTROLLER),
    status=201,
    body=NEW_BOOKING,
    errors=("conflict", "too_many_bookings"),
)
def create_booking(request: Request) -> Reply:
    """Book capacity for a number of servers. Give either `start` or `weekly`."""
    backend, now_s = request.backend, request.backend.clock()
    booking = _read_booking(request.body, now_s)
    # A leader purges them by a clock that it has checked.
    if load_setting(backend.database, STATUS) is None:
        db_bookings.purge_bookings(backend.database, now_s)
    try:
        db_bookings.add_booking(backend.database, booking, _action("created", booking, now_s), MAX_BOOKINGS)
    except Conflict as error:
        raise web.ApiError(409, "conflict", str(error)) from None
    except db_bookings.TooManyBookings:
        message = f"there are already {MAX_BOOKINGS} bookings: delete one first"
        raise web.ApiError(429, "too_many_bookings", message) from None
    return {"booking": _describe(booking, None, now_s), "controller": describe_controller(backend)}


@route(
    routes,
    "DELETE /bookings/<name>",
    policy.DELETE_BOOKING,
    record(booking=BOOKING),
    errors=("booking_not_found",),
)
def delete_booking(request: Request, name: str) -> Reply:
    """Delete a booking."""
    backend, now_s = request.backend, request.backend.clock()
    for booking, status in db_bookings.load_bookings(backend.database):
        if name in (booking.id, booking.name):
            db_bookings.delete_booking(backend.database, booking.id, _action("deleted", booking, now_s))
            return {"booking": _describe(booking, status, now_s)}
    raise web.ApiError(404, "booking_not_found", f"no booking has the id or name {name[:64]!r}")


def _read_booking(given: dict[str, Any], now_s: float) -> Booking:
    if ("start" in given) == ("weekly" in given):
        raise web.bad_request("a booking needs either start or weekly, and not both")
    booking = Booking(
        str(uuid.uuid4()),
        given["flavor"],
        given["count"],
        float(given.get("duration_s", DEFAULT_DURATION_S)),
        start_s=read_time("start", given["start"], now_s) if "start" in given else None,
        weekly=given.get("weekly"),
        time_zone=given.get("time_zone", "UTC"),
        zone=given.get("zone"),
        name=given.get("name"),
        created_by=web.caller(),
    )
    try:
        ZoneInfo(booking.time_zone)
    except (LookupError, ValueError, OSError):
        raise web.bad_request("time_zone must be the name of a time zone, such as Europe/Berlin") from None
    if booking.weekly:
        try:
            parse_weekly(booking.weekly)
        except ValueError as error:
            raise web.bad_request(f"weekly: {error}") from None
    if has_ended(booking, now_s):
        raise web.bad_request("start is so long ago that the booking has already ended")
    return booking


def _action(verb: str, booking: Booking, now_s: float) -> Action:
    where = f" in zone {booking.zone}" if booking.zone else ""
    when = (
        f"every {booking.weekly} ({booking.time_zone})"
        if booking.weekly
        else f"at {web.timestamp(booking.start_s)}"
    )
    what = f"{booking.count} of flavor {booking.flavor}{where}, {when}, for {booking.duration_s:g} s"
    return Action(
        now_s, None, Event.BOOKING, f"{verb} {booking.name or booking.id}, by {web.caller()}: {what}"
    )


def _describe(booking: Booking, status: BookingStatus | None, now_s: float) -> dict[str, Any]:
    return {
        "id": booking.id,
        "name": booking.name,
        "flavor": booking.flavor,
        "count": booking.count,
        "zone": booking.zone,
        "weekly": booking.weekly,
        "time_zone": booking.time_zone if booking.weekly else None,
        "duration_s": booking.duration_s,
        "next_start": web.timestamp(next_start_s(booking, now_s)),
        "arrived": status.arrived if status else 0,
        "checked": status is not None,
        "problem": status.problem if status and status.problem else None,
        "created_by": booking.created_by,
    }
