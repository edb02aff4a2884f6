"""A moment in the future, as people type it on the command line."""

import argparse
import contextlib
import os
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from nova_green.core.sleep.weekly import parse_weekly, weekly_starts
from nova_green.core.units import DAY_S, WEEK_S
from nova_green.errors import InputError
from nova_green.formats.values import day_comes_first, parse_time
from nova_green.workflows.values import duration_s

EXAMPLES = "`18:00`, `tomorrow 9:00`, `Fri 17:00`, `2027-01-18 09:00` or a duration such as `4h`"
_EVERY_DAY = "Mon-Sun"
_DAYS_AHEAD = {"today": 0, "tomorrow": 1}
_ENDS_IN_OFFSET = re.compile(r"(\d:\d\d(\.\d+)?|t\d{4,6}|[ap]m) ?(z|utc|gmt|(utc|gmt)?[+-][\d:]+)$")


def add_time_zone_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time-zone",
        metavar="ZONE",
        help="Read the time in this time zone, such as Europe/Berlin. The default is that of this machine.",
    )


def time_zone_named(name: str | None) -> ZoneInfo:
    try:
        return ZoneInfo(name or _local_zone_name())
    except (LookupError, ValueError, OSError):
        raise InputError("--time-zone needs the name of a time zone, such as Europe/Berlin or UTC") from None


def _local_zone_name() -> str:
    """Python has no call for it. It is empty if it cannot be told, as a guess could be hours wrong."""
    setting = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if not setting.startswith("/"):
        return setting
    _, found, name = str(Path(setting).resolve()).partition("zoneinfo/")
    if found:
        return name
    return "UTC" if time.timezone == time.altzone == 0 else ""


def read_moment(flag: str, text: str, zone_name: str | None, now_s: float) -> str:
    """In ISO 8601, for the API."""
    try:
        moment = datetime.fromtimestamp(_moment_s(" ".join(text.split()), zone_name, now_s), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{flag}: {text[:40]!r} is not a time such as {EXAMPLES}") from None
    return moment.isoformat(timespec="seconds")


def _moment_s(text: str, zone_name: str | None, now_s: float) -> float:
    typed = text.lower()
    with contextlib.suppress(ValueError):
        return now_s + duration_s(typed.removeprefix("in ").removeprefix("+"))
    if _ENDS_IN_OFFSET.search(typed):
        return parse_time(text.upper(), day_comes_first([text]))
    zone = time_zone_named(zone_name)
    word, _, clock = typed.partition(" ")
    if word in _DAYS_AHEAD:
        date = datetime.fromtimestamp(now_s, zone).date() + timedelta(_DAYS_AHEAD[word])
        return datetime.combine(date, parse_weekly(f"{_EVERY_DAY} {clock}").at, zone).timestamp()
    for days_and_clock in (typed, f"{_EVERY_DAY} {typed}"):
        with contextlib.suppress(ValueError):
            return weekly_starts(parse_weekly(days_and_clock), zone, now_s, now_s + WEEK_S + DAY_S)[0]
    on_the_clock = datetime.fromtimestamp(parse_time(text, day_comes_first([text])), UTC)
    return on_the_clock.replace(tzinfo=zone).timestamp()
