"""When a server may be restarted on another host, by the word of its owner or of its flavor."""

import functools
import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from nova_green.core.flavors import MOVABLE_KEY, opts_out
from nova_green.core.migration.time_windows import Window, is_open, parse_windows

# Server metadata or a flavor's extra spec, such as `Sun 02:00-05:00 Europe/Paris`.
COLD_WINDOW_KEY = "green:cold_move_window"
# Starts each stored reason that rests on an opt-out, so the API can tell when one is out of date.
OPTED_OUT = f"it has {MOVABLE_KEY}=false"
ALWAYS, NEVER = "always", "never"
RESTART_S = 120.0  # a guest has a minute to shut down, and then has to boot
_ZONE = re.compile(r"(.*?)\s+(UTC|utc|[A-Za-z]+(?:/[\w+-]+){1,2})")


class Consent(NamedTuple):
    windows: list[Window]  # none means at any time
    zone: tzinfo

    def covers(self, now_s: float, lasts_s: float) -> bool:
        """Whether a move that starts now is also expected to end within a window."""
        times_s = now_s, now_s + lasts_s + RESTART_S
        return all(is_open(self.windows, datetime.fromtimestamp(time_s, self.zone)) for time_s in times_s)


def consent_of(metadata: Mapping[str, str], extra_specs: Mapping[str, str]) -> Consent | None:
    """The owner's word counts before the flavor's. Raises ValueError for a window that cannot be read."""
    text = window_in(metadata)
    if text is None and not opts_out(metadata):
        text = window_in(extra_specs)
    return None if text is None else _parse(text.strip())


def window_in(properties: Mapping[str, str]) -> str | None:
    return next((value for key, value in properties.items() if key.lower() == COLD_WINDOW_KEY), None)


@functools.lru_cache(maxsize=1000)
def _parse(text: str) -> Consent | None:
    if text.lower() in ("", NEVER):
        return None
    if text.lower() == ALWAYS:
        return Consent([], UTC)
    zone: tzinfo = UTC
    if named := _ZONE.fullmatch(text):
        text = named[1]
        try:
            zone = UTC if named[2].upper() == "UTC" else ZoneInfo(named[2])
        except (KeyError, OSError, ValueError):
            raise ValueError(f"{named[2]!r} is not a time zone like Europe/Paris") from None
    return Consent(parse_windows(text.split(",")), zone)
