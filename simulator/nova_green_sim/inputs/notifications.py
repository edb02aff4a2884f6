"""Servers' histories from Nova's notifications: versioned, legacy, or flattened by Ceilometer."""

import contextlib
import itertools
import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nova_green.errors import InputError
from nova_green.formats.delimited import MAX_TEXT_CHARS, MAX_TITLE_LINES, read_lines
from nova_green.formats.values import parse_time
from nova_green_sim.inputs.fleet import MAX_RAM_GB, MAX_VCPUS
from nova_green_sim.inputs.server_history import ServerHistory

LOG = logging.getLogger(__name__)

FORMAT = "nova-notifications"
MAX_NOTIFICATION_CHARS = 4 * 2**20
# In these states a server holds no host. One in ERROR still does, if it ever ran.
HOSTLESS = ("building", "deleted", "shelved_offloaded")
# An object at the start of a line or an array, or after what the `log` driver puts in front of it.
_OPENING = re.compile(r'\{\s*"')


class ServerEvent(NamedTuple):
    time_s: float
    holds_host: bool
    launched_s: float
    deleted_s: float
    vcpus: int
    ram_gb: float
    project: str
    host: str


def is_log(path: Path) -> bool:
    with contextlib.closing(read_lines(path, MAX_TEXT_CHARS)) as lines:
        head = "".join(line[:4096] for line in itertools.islice(lines, MAX_TITLE_LINES))
    return bool(
        re.match(r'\s*\[?\s*\{\s*"', head) or re.search(r'"event_type"|^\S+ \S+ \d+ [A-Z]+ (nova|oslo)', head)
    )


def read_histories(paths: Sequence[Path]) -> tuple[list[ServerHistory], float]:
    """The histories, and the time of the first notification. Files may be in any order, and may overlap."""
    events: dict[str, set[ServerEvent]] = defaultdict(set)
    for path in paths:
        for line, message in _messages(path):
            try:
                if found := _event(message):
                    events[found[0]].add(found[1])
            except KeyError as error:
                raise InputError(f"{path}: row {line}: the notification has no {error}") from None
            except (AttributeError, TypeError, ValueError, OverflowError, RecursionError) as error:
                raise InputError(f"{path}: row {line}: the notification cannot be read: {error}") from None
    start_s = min((one.time_s for of_server in events.values() for one in of_server), default=0.0)
    histories = [
        history
        for of_server in events.values()
        for history in _histories(sorted(of_server))
        if history.end_s > start_s
    ]
    if not histories:
        raise InputError(f"{', '.join(map(str, paths))}: no notification is of a server that ran")
    return histories, start_s


def _messages(path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON object and its line, whether they form an array or stand among the lines of a log."""
    text, decoder = "".join(read_lines(path, MAX_TEXT_CHARS)), json.JSONDecoder()
    line, counted, at = 1, 0, 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        line, counted = line + text.count("\n", counted, start), start
        before = text[text.rfind("\n", max(start - 1024, 0), start) + 1 or max(start - 1024, 0) : start]
        try:
            message, at = _decode(decoder, text, start)
        except (ValueError, RecursionError) as error:
            at = text.find("\n", start) + 1 or len(text)
            if re.match(r"\S+ \S+ \d+ [A-Z]+ ", before) and '"event_type"' not in text[start:at]:
                continue  # some other line of the log
            if at == len(text) and line > 1 and not before.strip().endswith(","):
                LOG.warning("%s: row %d: the last notification is cut short, and is left out", path, line)
                return
            cause = (
                "it is nested too deeply"
                if isinstance(error, RecursionError)
                else getattr(error, "msg", error)
            )
            raise InputError(f"{path}: row {line}: not JSON: {cause}") from None
        yield line, message


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    """From a slice, since an error counts the lines of all the text before it."""
    for size in (2**14, MAX_NOTIFICATION_CHARS):
        try:
            message, length = decoder.raw_decode(text[start : start + size])
        except json.JSONDecodeError as error:
            is_cut = start + size < len(text) and (
                error.pos > size - 16 or error.msg.startswith("Unterminated")
            )
            if not is_cut:
                raise
        else:
            return message, start + length
    raise ValueError(f"it is longer than the limit of {MAX_NOTIFICATION_CHARS >> 20} MiB")


def _event(message: Any) -> tuple[str, ServerEvent] | None:
    """The server's id and its event. None for a notification of something else."""
    if "oslo.message" in message:  # as it travels through the broker
        message = json.loads(message["oslo.message"])
    if not re.match(r"(compute\.)?instance\.", str(message.get("event_type"))):
        return None
    fields = message.get("payload", message)
    if "$ref" in fields:
        raise ValueError("it has a $ref, as only the samples in Nova's manual do")
    if "traits" in fields:
        traits = fields["traits"]
        fields = traits if isinstance(traits, dict) else {trait[0]: trait[-1] for trait in traits}
    fields = fields.get("nova_object.data", fields)
    size = fields["flavor"]["nova_object.data"] if "flavor" in fields else fields
    if "vcpus" not in size:  # such as a change of its address or its tags
        return None
    vcpus, ram_gb = int(size["vcpus"]), float(size["memory_mb"]) / 1024
    if not (0 < vcpus <= MAX_VCPUS and 0 < ram_gb <= MAX_RAM_GB):
        raise ValueError(f"{vcpus} vCPUs and {ram_gb:g} GB are not the size of a server")
    launched_s = _time_s(fields.get("launched_at"))
    deleted_s = _time_s(fields.get("deleted_at") or fields.get("terminated_at"))
    time_s = _time_s(message.get("timestamp") or message.get("generated") or fields.get("updated_at"))
    if time_s == math.inf:
        raise KeyError("timestamp")
    state = str(fields.get("state"))
    holds_host = launched_s < math.inf and state not in HOSTLESS
    project, host = (str(fields.get(key) or "") for key in ("tenant_id", "host"))
    event = ServerEvent(time_s, holds_host, launched_s, deleted_s, vcpus, ram_gb, project, host)
    return str(fields.get("instance_id") or fields["uuid"]), event


def _time_s(value: Any) -> float:
    return parse_time(str(value), None) if value else math.inf


def _histories(events: list[ServerEvent]) -> Iterator[ServerHistory]:
    """A resize or an unshelve begins a new history."""
    first, history = events[0], None
    # It may have been running since before the log, even if the log shows only its end.
    if first.holds_host or first.launched_s < first.deleted_s < math.inf:
        history = _begun(first, min(first.launched_s, first.time_s))
    for event in events:
        if history and not (
            event.holds_host and (event.vcpus, event.ram_gb) == (history.vcpus, history.ram_gb)
        ):
            yield history._replace(end_s=max(min(event.time_s, event.deleted_s), history.start_s))
            history = None
        if event.deleted_s < math.inf and not event.holds_host:
            return
        if event.holds_host and not history:
            history = _begun(event, event.time_s)
    if history:
        yield history


def _begun(event: ServerEvent, start_s: float) -> ServerHistory:
    return ServerHistory(start_s, math.inf, event.vcpus, event.ram_gb, event.project, event.host)
