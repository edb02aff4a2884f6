"""Days in queries and replies. Inside, a day is its number since 1970, in UTC."""

from collections.abc import Mapping
from datetime import date

from nova_green.api import web
from nova_green.api.schemas.replies import DATE
from nova_green.core.units import DAY_S
from nova_green.db.usage_blocks import EPOCH, date_of
from nova_green.formats.schema import described

PERIOD = {
    "since": described(DATE, "The first day. By default it is the first of the last day's month."),
    "until": described(DATE, "The last day, in UTC. By default it is today."),
}


def today(now_s: float) -> int:
    return int(now_s // DAY_S)


def as_text(day: int) -> str:
    return date_of(day).isoformat()


def read(given: Mapping[str, str], name: str, default: int) -> int:
    try:
        return (date.fromisoformat(given[name]) - EPOCH).days if name in given else default
    except ValueError:
        raise web.bad_request(f"{name} must be a date such as 2026-03-01") from None


def period(given: Mapping[str, str], now_s: float) -> tuple[int, int]:
    last_day = read(given, "until", today(now_s))
    first_day = read(given, "since", last_day - date_of(last_day).day + 1)
    if first_day > last_day:
        raise web.bad_request("since must not be after until")
    return first_day, last_day
