"""A day's price list: a document with an entry for each period, or a tariff that is the same every day."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from nova_green.core.units import DAY_S, HOUR_S
from nova_green.drivers.signals import SignalError
from nova_green.drivers.signals.documents import END_KEY, as_time, parse_document, periods_from, zone_named
from nova_green.drivers.signals.file import read_file
from nova_green.drivers.signals.http import Login, Page, Secret
from nova_green.drivers.signals.presets import DEFAULT_TIMEOUT_S, Period, Preset

PRICE_KEY = re.compile(r"price|per_?[km]wh|value|total|amount", re.IGNORECASE)
TIME_KEY = re.compile(r"start|from|begin|time|date|hour|end|till|until|to$", re.IGNORECASE)
MAX_DEPTH = 6


class PriceList(Preset):
    SIGNALS, INTERVAL_S, EXPIRY_S = ("price",), HOUR_S / 2, 2 * DAY_S

    def __init__(
        self,
        *,
        url: str | None = None,
        path: Path | None = None,
        every_day: dict[str, float] | None = None,
        price_key: str | None = None,
        start_key: str | None = None,
        time_zone: str | None = None,
        token: Secret | None = None,
        token_header: str | None = None,
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        if [url, path, every_day].count(None) != 2:
            raise ValueError("give one of url, path and every_day")
        self._path, self._price_key, self._start_key = path, price_key, start_key
        self._own_zone = zone_named(time_zone)
        self._every_day = {} if every_day is None else _times_of_day(every_day)
        self._url, self._connection = url or "", (Login(token=token, header=token_header), ca_file, timeout_s)
        if url is not None:
            self._page_of(date(2000, 1, 1))

    def serve(self, signal: str, time_zone: str) -> None:
        self._zone = self._own_zone or ZoneInfo(time_zone)

    def periods(self) -> tuple[Iterable[Period], None]:
        today = datetime.fromtimestamp(self.clock(), self._zone).date()
        if self._every_day:
            days = [today + timedelta(number) for number in range(-1, 3)]
            starts = [
                (datetime.combine(day, at, self._zone), price)
                for day in days
                for at, price in self._every_day.items()
            ]
            # Where the clock skips an hour, two times of day can be one moment.
            return [
                (start_s, start_s + 2 * DAY_S, price)
                for start_s, price in {start.timestamp(): price for start, price in starts}.items()
            ], None
        if self._path:
            return self._listed(read_file(self._path)[0]), None
        periods = self._listed(self._page_of(today).get())
        if "{day}" in self._url:
            # Until the afternoon, tomorrow's list is absent or empty.
            with contextlib.suppress(SignalError):
                periods += self._listed(self._page_of(today + timedelta(1)).get())
        return periods, None

    def _page_of(self, day: date) -> Page:
        url = (
            self._url.replace("{year}", f"{day:%Y}")
            .replace("{month}", f"{day:%m}")
            .replace("{day}", f"{day:%d}")
        )
        return Page(url, *self._connection)

    def _listed(self, data: bytes) -> list[Period]:
        document = parse_document(data)
        lists = [
            entries for entries in _lists_in(document, MAX_DEPTH) if any(map(TIME_KEY.search, entries[0]))
        ]
        if not lists:
            raise SignalError("it has no list of entries with times")
        return [period for entries in lists for period in self._periods_of(entries)]

    def _periods_of(self, entries: list[dict[str, Any]]) -> list[Period]:
        times = [key for key in entries[0] if TIME_KEY.search(key)]
        starts = [key for key in times if not END_KEY.search(key)]
        start_key = _one_of(self._start_key, starts, entries[0], "start_key")
        prices = [key for key in entries[0] if PRICE_KEY.search(key) and key not in times]
        price_key = _one_of(self._price_key, prices, entries[0], "price_key")
        zone = UTC if "utc" in start_key.lower() else self._zone
        points = list(
            zip(_times_s(entries, start_key, zone), [entry[price_key] for entry in entries], strict=True)
        )
        if len(ends := [key for key in times if key not in starts]) != 1:
            return periods_from(points)
        # A price that holds until further notice has no end.
        last_s = self.clock() + 2 * DAY_S
        ends_s = _times_s([{"end": entry[ends[0]] or last_s} for entry in entries], "end", zone)
        return [(start_s, end_s, price) for (start_s, price), end_s in zip(points, ends_s, strict=True)]


def _times_s(entries: list[dict[str, Any]], key: str, zone: tzinfo) -> list[float]:
    """When summer time ends, an hour of local times comes twice."""
    found, seen = [], set()
    for entry in entries:
        time_s = as_time(entry[key], zone)
        if time_s in seen:
            time_s = datetime.fromtimestamp(time_s, zone).replace(fold=1).timestamp()
        seen.add(time_s)
        found.append(time_s)
    return found


def _one_of(given: str | None, likely: list[str], entry: dict[str, Any], option: str) -> str:
    found = likely if given is None else [key for key in entry if key.lower() == given.lower()]
    if len(found) != 1:
        raise SignalError(f"set {option} to one of {', '.join(ascii(key[:40]) for key in list(entry)[:12])}")
    return found[0]


def _lists_in(node: Any, depth: int) -> Iterator[list[dict[str, Any]]]:
    """The innermost lists of objects."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    inner = [entries for child in children for entries in _lists_in(child, depth - 1)] if depth else []
    yield from inner
    if not inner and isinstance(node, list) and node and all(isinstance(one, dict) for one in node):
        yield node


def _times_of_day(table: Any) -> dict[time, float]:
    rule = 'every_day must be a table such as { "07:00" = 0.31, "22:00" = 0.18 }'
    if not (
        isinstance(table, dict) and table and all(type(price) in (int, float) for price in table.values())
    ):
        raise ValueError(rule)
    try:
        prices = {
            datetime.strptime(key.strip(), "%H:%M").time(): float(price) for key, price in table.items()
        }
    except ValueError:
        raise ValueError(rule) from None
    if len(prices) != len(table):
        raise ValueError("every_day has the same time twice")
    return dict(sorted(prices.items()))
