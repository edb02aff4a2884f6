"""A time that comes every week, such as `Mon-Fri 08:30`."""

import math
import re
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from nova_green.core.migration.time_windows import parse_window
from nova_green.core.units import DAY_S

_WEEKLY = re.compile(
    r"(?P<days>[a-z][a-z, -]*?)[, ]+(?:at )?(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap]m)?"
)


class Weekly(NamedTuple):
    days: frozenset[int]  # Monday is 0
    at: time


def parse_weekly(text: str) -> Weekly:
    """`Mon 09:00`, `Mon-Fri 8:30` or `Tuesdays, Thursdays at 2pm`. Raises ValueError."""
    mistake = ValueError(f"{text!r} is not a day and a time, such as 'Mon 09:00' or 'Mon-Fri 08:30'")
    match = _WEEKLY.fullmatch(" ".join(text.lower().split()))
    if not match or not (match["minute"] or match["half"]):
        raise mistake
    hour = int(match["hour"])
    if hour not in (range(1, 13) if match["half"] else range(24)):
        raise mistake
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    try:
        windows = [parse_window(days) for days in match["days"].replace("days", "day").split(",")]
    except ValueError:
        raise mistake from None
    days = frozenset(day for window in windows for day in window.days)
    return Weekly(days, time(hour, int(match["minute"] or 0)))


def weekly_starts(weekly: Weekly, time_zone: ZoneInfo, after_s: float, until_s: float) -> list[float]:
    """In order. They follow the local clock.

    A time that the clock skips in spring comes as much later as the clock jumps. A time that it shows twice
    in autumn counts only the first time.
    """
    first = datetime.fromtimestamp(after_s, time_zone).date()
    dates = (first + timedelta(days) for days in range(-1, math.ceil((until_s - after_s) / DAY_S) + 2))
    times_s = (
        datetime.combine(date, weekly.at, time_zone).timestamp()
        for date in dates
        if date.weekday() in weekly.days
    )
    return [time_s for time_s in times_s if after_s < time_s <= until_s]
