"""Time zones as users and headers name them, and the times that a zone's clock shows."""

import functools
import re
import zoneinfo
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.formats.titles import words

MAX_OFFSET_H = 14
QUARTER_S = 900  # clocks change only at whole quarters of an hour
# The only short names with one meaning. Europe's markets write CET in summer too.
EUROPEAN = {
    **dict.fromkeys(("cet", "cest", "mez", "mesz"), "Europe/Brussels"),
    **dict.fromkeys(("eet", "eest"), "Europe/Helsinki"),
    **dict.fromkeys(("wet", "west"), "Europe/Lisbon"),
}
_OFFSET = re.compile(r"(?:utc|gmt|^|\()[ _]?([+-]|plus|minus)[ _]?(\d\d?)(?::?([0-5]\d)|[.,](\d+))?(?!\d)")
_WALL_EPOCH = datetime(1970, 1, 1)


def zone_in(text: str) -> tzinfo | None:
    """The zone that a text names, such as `Time (UTC+10)`, `MTU (CET/CEST)` or `Europe/Oslo`."""
    lower, tokens = text.lower().replace("\u2212", "-").replace("\u2013", "-"), words(text).split("_")
    for place in re.findall(r"[a-z]+(?:/[a-z_+\d-]+)+", lower):
        if place in _places():
            return zoneinfo.ZoneInfo(_places()[place])
    if match := _OFFSET.search(lower):
        hours = int(match[2]) + int(match[3] or 0) / 60 + float(f"0.{match[4] or 0}")
        return fixed(-hours if match[1] in ("-", "minus") else hours) if hours <= MAX_OFFSET_H else None
    if {"gmt", "bst"} <= set(tokens):
        return zoneinfo.ZoneInfo("Europe/London")
    if european := [EUROPEAN[token] for token in tokens if token in EUROPEAN]:
        return zoneinfo.ZoneInfo(european[0])
    # In time_utc_10, the offset has lost its sign.
    return UTC if re.search(r"(utc|gmt)(?![ _]?\d)", lower) else None


def fixed(offset_h: float) -> tzinfo:
    return timezone(timedelta(hours=offset_h)) if offset_h else UTC


def standard_offset_h(zone: tzinfo, time_s: float) -> float:
    """Without summer time, on either half of the earth."""
    return min(_offset_s(zone, time_s + days * DAY_S) for days in (0, 122, 244)) / HOUR_S


def unix_times(wall_s: Floats, zone: tzinfo, meters: Sequence[str] | None = None) -> tuple[Floats, Mask]:
    """From what the zone's clock showed, and which rows are in the hour that it skips in spring.

    In the hour that it repeats in autumn, the order of each meter's rows tells the two apart.
    """
    quarters, at = np.unique(wall_s // QUARTER_S, return_inverse=True)
    before_s, after_s = (
        np.array([_offset_s(zone, quarter * QUARTER_S, fold) for quarter in quarters.tolist()])[at]
        for fold in (0, 1)
    )
    repeated = np.flatnonzero(before_s > after_s).tolist()
    newest_first = np.sign(np.diff(wall_s)).sum() < 0
    latest_s: dict[tuple[str, float], float] = {}
    times_s = wall_s - before_s
    for row in reversed(repeated) if newest_first else repeated:
        night = meters[row] if meters else "", wall_s[row] // DAY_S
        latest = latest_s.get(night, -np.inf)
        if wall_s[row] <= latest:
            times_s[row] = wall_s[row] - after_s[row]
        # Once the clock has gone back, all later rows are of the second hour.
        latest_s[night] = np.inf if wall_s[row] < latest else wall_s[row]
    return times_s, before_s < after_s


def _offset_s(zone: tzinfo, wall_s: float, fold: int = 0) -> float:
    # A date cannot hold every time that a file may have.
    wall = _WALL_EPOCH + timedelta(seconds=min(max(wall_s, 0), 1e11))
    return (zone.utcoffset(wall.replace(fold=fold)) or timedelta()).total_seconds()


@functools.cache
def _places() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
