"""The form of the operator's orders and bookings, and of the replies about capacity."""

from datetime import datetime

from nova_green.api import web
from nova_green.api.schemas.replies import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    STRING_OR_NULL,
    TIME,
    record,
)
from nova_green.core.units import DAY_S, MINUTE_S, WEEK_S
from nova_green.formats import schema
from nova_green.formats.schema import described, list_of, map_of

MAX_DAYS_AHEAD = 366
MAX_BOOKED_SERVERS = 10_000
MAX_BURST_IDS = 1000

_REASON = schema.line(255)
_TIME_RULE = "a time in ISO 8601 with its offset, such as 2027-01-18T09:00:00Z"
_TIME = described(schema.line(64), _TIME_RULE)

ORDER = schema.table({"reason": _REASON})
HOLD = schema.table({"reason": _REASON, "until": _TIME})
NEW_BOOKING = schema.table(
    {
        "flavor": schema.name(),
        "count": schema.whole_number(1, MAX_BOOKED_SERVERS),
        "start": _TIME,
        "weekly": described(schema.name(100), "days and a time, such as Mon 09:00"),
        "time_zone": described(schema.name(64), "the name of a time zone, such as Europe/Berlin"),
        "duration_s": described(
            schema.number(MINUTE_S, WEEK_S), "a number of seconds, from one minute to one week"
        ),
        "zone": schema.name(),
        "name": described(
            schema.name(64) | {"pattern": "^[^/]*$"},
            "1 to 64 printable characters, with no slash, and no space at either end",
        ),
    },
    required=["flavor", "count"],
)
FORGET = schema.table(
    {
        "ids": described(list_of(schema.name(64), 1, MAX_BURST_IDS), f"a list of 1 to {MAX_BURST_IDS} ids"),
        "all": schema.SWITCH,
    }
)

BOOKING = record(
    "Booking",
    id=STRING,
    name=STRING_OR_NULL,
    flavor=STRING,
    count=INTEGER,
    zone=STRING_OR_NULL,
    weekly=described(STRING_OR_NULL, "Its days and time. It is null for a booking with one start."),
    time_zone=described(STRING_OR_NULL, "The time zone of `weekly`."),
    duration_s=NUMBER,
    next_start=described(TIME, "The start that is under way, or else the next one."),
    arrived=described(INTEGER, "How many of its servers are counted as there, since the latest start."),
    checked=described(BOOLEAN, "Whether a controller has looked for problems yet."),
    problem=STRING_OR_NULL,
    created_by=STRING,
)
DEMAND = record(
    "Demand",
    reason=STRING,
    size=described(map_of(NUMBER), "The amount of each resource in one piece."),
    wanted=described(NUMBER, "The number of such pieces that should be free."),
    free=described(NUMBER, "The number of such pieces that fit on awake hosts."),
)
HEADROOM = record(
    "Headroom",
    time=TIME,
    lean=BOOLEAN,
    why=described(STRING, "Why the headroom is lean, or why it is not."),
    demands=list_of(DEMAND),
)
BURST = record(
    "Burst",
    id=STRING,
    group=described(STRING, "The cell, zone or aggregate."),
    hour=described(TIME, "The start of the hour in which it happened."),
    rise=described(map_of(NUMBER), "The rise in the use of each resource."),
)


def read_time(key: str, text: str, now_s: float) -> float:
    """A mistyped year is refused, as it would otherwise go unnoticed."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise web.bad_request(f"{key} must be {_TIME_RULE}") from None
    if moment.tzinfo is None:
        raise web.bad_request(f"{key} must be {_TIME_RULE}")
    if moment.timestamp() > now_s + MAX_DAYS_AHEAD * DAY_S:
        raise web.bad_request(f"{key} must be within {MAX_DAYS_AHEAD} days from now")
    return moment.timestamp()
