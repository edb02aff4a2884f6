"""Weekly windows of time, as in `Mon-Fri 22:00-06:00`."""

import itertools
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MINUTES = 24 * 60

_DAYS = r"(?P<first>[a-z]{3,9})(?:\s*-\s*(?P<last>[a-z]{3,9}))?"
_HOURS = r"(?P<h1>\d\d?):(?P<m1>[0-5]\d)\s*-\s*(?P<h2>\d\d?):(?P<m2>[0-5]\d)"
_WINDOW = re.compile(rf"(?:{_DAYS})?\s*(?:{_HOURS})?")


class Window(NamedTuple):
    days: frozenset[int]  # on which it opens; Monday is 0
    start_minute: int
    minutes: int


def parse_windows(texts: Sequence[str]) -> list[Window]:
    for first, second in itertools.pairwise(texts):
        if ":" not in first and ":" in second:
            raise ValueError(
                f"it is unclear whether {first!r} shares the hours of {second!r}: give it its own"
            )
    return [parse_window(text) for text in texts]


def parse_window(text: str) -> Window:
    """Days, hours or both. Hours that end before they start run into the next day."""
    match = _WINDOW.fullmatch(text.strip().lower())
    if not match or not match[0]:
        raise ValueError(f"{text!r} is not like 'Mon-Fri 22:00-06:00', 'Sun' or '01:00-05:00'")
    first = _day(match["first"]) if match["first"] else 0
    last = _day(match["last"] or match["first"]) if match["first"] else 6
    start, end = 0, DAY_MINUTES
    if match["h1"]:
        start, end = (60 * int(match[f"h{n}"]) + int(match[f"m{n}"]) for n in (1, 2))
    if start >= DAY_MINUTES or end > DAY_MINUTES or start == end:
        raise ValueError(f"{text!r} must have two different times from 00:00 to 24:00")
    days = frozenset((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    return Window(days, start, (end - start) % DAY_MINUTES or DAY_MINUTES)


def is_open(windows: Sequence[Window], local: datetime) -> bool:
    """With no windows, it always is."""
    minute = 60 * local.hour + local.minute
    return not windows or any(
        (local.weekday() - days_ago) % 7 in window.days
        and 0 <= minute + days_ago * DAY_MINUTES - window.start_minute < window.minutes
        for window in windows
        for days_ago in (0, 1)
    )


def _day(name: str) -> int:
    for number, day in enumerate(DAYS):
        if day.startswith(name):
            return number
    raise ValueError(f"{name!r} is not a day of the week")
