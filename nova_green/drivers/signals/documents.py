"""Finding a number and its time in JSON or XML."""

import codecs
import contextlib
import itertools
import json
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from typing import Any
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

from nova_green.core.site.series import Series
from nova_green.core.units import HOUR_S
from nova_green.drivers.signals import Sample, SignalError
from nova_green.formats.delimited import MAX_UNIX_TIME_S

MAX_BYTES = 2**20
EVERY = "*"
END_KEY = re.compile(r"(\b|_|(?<=[a-z])(?=[A-Z]))([Ee]nd|[Tt]o|[Tt]ill|[Uu]ntil)(\b|_|(?=[A-Z]))")
MIN_PERIOD_S, MIN_PERIODS, MAX_KEYS = 60, 3, 20  # for recognising a timetable that no * names

Steps = list[str]


def parse_json(data: bytes) -> Any:
    _check_size(data)
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise SignalError("it is neither JSON nor a plain number such as 21.5") from None


def _is_xml(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")


def parse_document(data: bytes) -> Any:
    return parse_xml(data) if _is_xml(data) else parse_json(data)


def listed(node: Any) -> list[Any]:
    """An XML element that may repeat, as a list even if it does not."""
    return node if isinstance(node, list) else [node]


def periods_from(points: list[tuple[float, Any]]) -> list[tuple[float, float, Any]]:
    """Each value with its start and end. It lasts for the list's usual step, so that gaps stay gaps."""
    starts_s = sorted({start_s for start_s, _ in points})
    steps_s = [after - before for before, after in itertools.pairwise(starts_s)]
    step_s = statistics.median_low(steps_s) if steps_s else HOUR_S
    return [(start_s, start_s + step_s, value) for start_s, value in points]


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise SignalError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")


class _NoDoctype(ElementTree.TreeBuilder):
    """Its entities could make a small document very large."""

    def doctype(self, *_: Any) -> None:
        raise SignalError("it is a web page, or XML with a DOCTYPE, and neither is read")


def parse_xml(data: bytes) -> Any:
    _check_size(data)
    try:
        return _members([ElementTree.fromstring(data, ElementTree.XMLParser(target=_NoDoctype()))])
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError):
        raise SignalError("it is neither JSON nor a plain number such as 21.5, nor valid XML") from None


def _members(elements: Any) -> dict[str, Any]:
    """As JSON would have them. A name that repeats gives a list, and namespaces are dropped."""
    found: dict[str, list[Any]] = {}
    for element in elements:
        fields = {f"@{key.rpartition('}')[2]}": text for key, text in element.items()} | _members(element)
        value = fields | {"#text": element.text} if fields else element.text
        found.setdefault(element.tag.rpartition("}")[2], []).append(value)
    return {name: values if values[1:] else values[0] for name, values in found.items()}


def _text(node: Any) -> Any:
    return node["#text"] if isinstance(node, dict) and "#text" in node else node


def as_number(value: Any, what: str) -> float:
    """Many services send their numbers as text."""
    try:
        if type(value) in (int, float, str):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise SignalError(f"{what} is {'null' if value is None else 'not a number'}")


def zone_named(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError("time_zone must be the name of a time zone, such as UTC or Europe/Berlin") from None


class Pointers:
    """JSON pointers (RFC 6901). As extensions, the index -1 is the last of a list, and * the current one."""

    def __init__(
        self,
        value_at: str,
        time_at: str | None,
        time_zone: str | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        for key, pointer in (("value_at", value_at), ("time_at", time_at)):
            if pointer and not pointer.startswith("/"):
                raise ValueError(f"{key} must be a JSON pointer, such as /data/0/value")
        self._zone = zone_named(time_zone)
        self._value_at, self._time_at, self._clock = _steps(value_at), _steps(time_at or ""), clock

    def sample(self, data: bytes) -> Sample:
        document = parse_document(data)
        if _is_xml(data) and not self._value_at:
            raise SignalError("it is XML, so value_at must name the element, such as /prices/price")
        value_at, time_at = self._current(document)
        what = _pointer(value_at) or "with no value_at, the whole"
        value = as_number(_text(_follow(document, value_at)), what)
        return Sample(value, as_time(_follow(document, time_at), self._zone) if time_at else None)

    def series(self, data: bytes) -> Series | None:
        """Every entry of a timetable that * names. One that cannot be read is a gap."""
        value_at, time_at = self._value_at, self._time_at
        if EVERY not in value_at or EVERY not in time_at:
            return None
        document, at, points = parse_document(data), value_at.index(EVERY), []
        with contextlib.suppress(SignalError, ValueError):
            for index, start_s in enumerate(self._times_s(document, time_at, time_at.index(EVERY))):
                points.append((start_s, math.nan))
                with contextlib.suppress(SignalError):
                    points[-1] = start_s, as_number(_text(_follow(document, _with(value_at, at, index))), "")
            return Series.of(periods_from(points))
        return None

    def _current(self, document: Any) -> tuple[Steps, Steps]:
        """The two pointers, moved to the entry that holds now if they lead into a timetable."""
        value_at, time_at, now_s = self._value_at, self._time_at, self._clock()
        for at, step in enumerate(value_at):
            entries = _follow(document, value_at[:at], value_at)
            if not isinstance(entries, list):
                continue
            if step == EVERY:
                if EVERY not in time_at or END_KEY.search(time_at[-1]):
                    raise SignalError("with * in value_at, time_at must have * and name each entry's start")
                index = _latest(self._times_s(document, time_at, time_at.index(EVERY)), now_s)
                return _with(value_at, at, index), _with(time_at, time_at.index(EVERY), index)
            if step in ("0", "-1") and len(entries) >= MIN_PERIODS and EVERY not in value_at:
                for starts_at in self._possible_starts(entries, at):
                    with contextlib.suppress(SignalError):
                        if _is_timetable(times_s := self._times_s(document, starts_at, at), now_s):
                            index = _latest(times_s, now_s)
                            moved = _with(time_at, at, index) if starts_at is time_at else time_at
                            return _with(value_at, at, index), moved
        return value_at, time_at

    def _possible_starts(self, entries: list[Any], at: int) -> Iterator[Steps]:
        if self._time_at[at : at + 1] == self._value_at[at : at + 1]:
            pointers = [self._time_at]
        else:
            keys = list(entries[0])[:MAX_KEYS] if isinstance(entries[0], dict) else []
            pointers = [[*self._value_at[: at + 1], key] for key in keys]
        return (pointer for pointer in pointers if not END_KEY.search(pointer[-1]))

    def _times_s(self, document: Any, pointer: Steps, at: int) -> list[float]:
        if not isinstance(entries := _follow(document, pointer[:at], pointer), list):
            raise SignalError(f"it has no list at {_pointer(pointer[:at])}")
        return [as_time(_follow(entry, pointer[at + 1 :], pointer), self._zone) for entry in entries]


def _is_timetable(times_s: list[float], now_s: float) -> bool:
    """Even steps that cover the present. A list of several sensors, each with its own time, has none."""
    steps_s = {after - before for before, after in itertools.pairwise(times_s)}
    step_s = abs(steps_s.pop()) if len(steps_s) == 1 else 0
    return step_s >= MIN_PERIOD_S and min(times_s) <= now_s < max(times_s) + step_s


def _latest(times_s: list[float], now_s: float) -> int:
    begun = [time_s for time_s in times_s if time_s <= now_s]
    if not begun:
        raise SignalError("no entry of its list has begun yet")
    if begun.count(latest_s := max(begun)) > 1:
        raise SignalError("several entries of its list begin at the same time")
    return times_s.index(latest_s)


def _steps(pointer: str) -> Steps:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def _pointer(steps: Steps) -> str:
    return "".join(f"/{step.replace('~', '~0').replace('/', '~1')}" for step in steps)


def _with(steps: Steps, at: int, index: int) -> Steps:
    return [*steps[:at], str(index), *steps[at + 1 :]]


def _follow(node: Any, steps: Steps, whole: Steps | None = None) -> Any:
    """An error names `whole`, if the steps are a part of it."""
    for key in steps:
        try:
            node = node[int(key)] if isinstance(node, list) else node[key]
        except (LookupError, TypeError, ValueError):
            raise SignalError(f"it has nothing at {_pointer(whole or steps)}") from None
    return node


def as_time(value: Any, zone: tzinfo | None) -> float:
    if not isinstance(value := _text(value), str) or re.fullmatch(r"[\d.]+", value := value.strip()):
        time_s = as_number(value, "its time")
        return time_s / 1000 if time_s > MAX_UNIX_TIME_S else time_s
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise SignalError("its time is neither ISO 8601 nor Unix time") from None
    # Local time taken for UTC would keep a dead source fresh for hours.
    if not (moment.tzinfo or zone):
        raise SignalError("its time has no Z or offset: set time_zone, or ask the source for Unix time")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
