"""Finding a number and its time in JSON."""

import json
import re
from datetime import datetime
from typing import Any

from nova_green.drivers.signals import Sample, SignalError
from nova_green.formats.delimited import MAX_UNIX_TIME_S

MAX_BYTES = 2**20


def parse_json(data: bytes) -> Any:
    if len(data) > MAX_BYTES:
        raise SignalError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise SignalError("it is neither JSON nor a plain number such as 21.5") from None


def as_number(value: Any, what: str) -> float:
    """Many services send their numbers as text."""
    try:
        if type(value) in (int, float, str):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise SignalError(f"{what} is {'null' if value is None else 'not a number'}")


class Pointers:
    """JSON pointers (RFC 6901). As an extension, the index -1 is the last of a list."""

    def __init__(self, value_at: str, time_at: str | None) -> None:
        for key, pointer in (("value_at", value_at), ("time_at", time_at)):
            if pointer and not pointer.startswith("/"):
                raise ValueError(f"{key} must be a JSON pointer, such as /data/0/value")
        self._value_at, self._time_at = value_at, time_at

    def sample(self, data: bytes) -> Sample:
        document = parse_json(data)
        value = as_number(_follow(document, self._value_at), self._value_at or "with no value_at, the whole")
        return Sample(value, _as_time(_follow(document, self._time_at)) if self._time_at else None)


def _follow(node: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(key)] if isinstance(node, list) else node[key]
        except (LookupError, TypeError, ValueError):
            raise SignalError(f"it has nothing at {pointer}") from None
    return node


def _as_time(value: Any) -> float:
    if not isinstance(value, str) or re.fullmatch(r"[\d.]+", value):
        time_s = as_number(value, "its time")
        return time_s / 1000 if time_s > MAX_UNIX_TIME_S else time_s
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise SignalError("its time is neither ISO 8601 nor Unix time") from None
    # Local time taken for UTC would keep a dead source fresh for hours.
    if moment.tzinfo is None:
        raise SignalError("its time has no Z or offset")
    return moment.timestamp()
