"""Receiving Nova's notifications of requests for which it found no host.

Nova's conductor sends them at the priority `error`, in the legacy format, the versioned one or both. It sends
none for an unshelve. None names the server's host or a host that was asked for, and that of a live migration
has no flavor either, so the rest is read from Nova's API.
"""

import ast
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import oslo_messaging

from nova_green import rpc
from nova_green.controller.cloud.objects import CloudError, Flavor, LastMove

LOG = logging.getLogger(__name__)

# With a queue of our own (oslo.messaging's `pool` argument), other consumers still get every message.
QUEUE = "nova-green"
MAX_WAITING = 1000
# Older ones waited in the queue while no controller ran, and their users have moved on.
MAX_AGE_S = 600
# The same where Nova's clock is not known, so that a difference from ours does not pass for age.
MAX_UNSURE_AGE_S = 3600
BACKLOG_S = 60  # what waited in the queue arrives within this time after the listening begins
MAX_DELAY_S = 60  # a notification that is dated further from its arrival gets the date of its arrival
MAX_REASON_CHARS = 500

# The conductor's tasks, as the event type names them. An evacuation is a rebuild on another host.
BUILD, MIGRATE, REBUILD = "build_instances", "migrate_server", "rebuild_server"
OPERATION_OF_TASK = {BUILD: "boot", MIGRATE: "migration", REBUILD: "evacuation"}
OPERATION_OF_MIGRATION_TYPE = {
    "evacuation": "evacuation",
    "live-migration": "live migration",
    "migration": "migration",
    "resize": "resize",
}
# Nova's exceptions. The name of one that has crossed the broker has a suffix.
NO_VALID_HOST, HOST_IS_DOWN = "NoValidHost", "ComputeServiceUnavailable"
REMOTE_SUFFIX = "_Remote"


class FailedBuild(NamedTuple):
    """A boot or a move of one server, for which Nova found no host."""

    time_s: float
    server: str
    flavor: Flavor
    zone: str | None
    project_id: str = ""
    operation: str = "boot"  # or a value of OPERATION_OF_MIGRATION_TYPE
    # A host asked for by name. Nova records it only for an evacuation and for a forced live migration.
    host: str | None = None
    source: str | None = None  # the host that the server is on. It can move only within that host's cell
    reason: str = ""  # Nova's text


class _Failure(NamedTuple):
    """What a notification says."""

    server: str
    flavor: Flavor | None
    zone: str | None
    project_id: str
    exception: str
    reason: str


class _Waiting(NamedTuple):
    build: FailedBuild
    arrived_s: float | None = None  # by the monotonic clock. None once the build has our own date
    may_have_queued: bool = True


class FailedBuilds:
    """An endpoint with only an `error` method, so that the broker sends us no other priority."""

    filter_rule = oslo_messaging.NotificationFilter(
        event_type=rf"^compute_task\.({BUILD}|{MIGRATE}|{REBUILD})(\.error)?$"
    )

    def __init__(
        self,
        on_arrival: Callable[[], None],
        last_move: Callable[[str], LastMove | None] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`last_move` is the gateway's. Without it, no source is known, and live migrations are left out."""
        self._on_arrival, self._last_move, self._clock = on_arrival, last_move, clock
        self._waiting: deque[_Waiting] = deque(maxlen=MAX_WAITING)
        self._lock = threading.Lock()
        self._backlog_until_s = math.inf
        self._nova_ahead_s = 0.0

    def begin_listening(self) -> None:
        """Once the queue has been emptied, a notification is news whatever its date says."""
        self._backlog_until_s = time.monotonic() + BACKLOG_S

    def _may_have_queued(self) -> bool:
        return time.monotonic() < self._backlog_until_s

    def error(self, context: Any, publisher: str, event_type: str, payload: Any, metadata: Any) -> None:
        try:
            if (context.get("global_request_id") or "").startswith(rpc.OWN_REQUEST_PREFIX):
                return
            time_s = datetime.fromisoformat(metadata["timestamp"]).replace(tzinfo=UTC).timestamp()
            read = _read_versioned if event_type.endswith(".error") else _read_legacy
            build = self._failed_build(time_s, event_type.split(".")[1], read(payload))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            LOG.warning("Ignoring a notification of a failed build that cannot be read: %r", error)
            return
        if build:
            with self._lock:
                self._waiting.append(_Waiting(build, time.monotonic(), self._may_have_queued()))
            self._on_arrival()

    @property
    def are_waiting(self) -> bool:
        return bool(self._waiting)

    def put_back(self, build: FailedBuild) -> None:
        with self._lock:
            self._waiting.append(_Waiting(build))

    def take(self, now_s: float, nova_ahead_s: float | None = None, step_s: float = 0.0) -> list[FailedBuild]:
        """Those that came since the last call, dated by our clock. Nova may announce one in both formats.

        `nova_ahead_s` and `step_s` are how far Nova's clock and the machine's are ahead of `now_s`.
        """
        with self._lock:
            waiting = list(self._waiting)
            self._waiting.clear()
        self._nova_ahead_s = (nova_ahead_s or 0.0) - step_s
        builds = {}
        for build, arrived_s, may_have_queued in waiting:
            age_s = 0.0 if arrived_s is None else time.monotonic() - arrived_s
            if nova_ahead_s is None or arrived_s is None:
                has_old_date = now_s + min(step_s, 0.0) - build.time_s >= MAX_UNSURE_AGE_S
            else:
                has_old_date = now_s + nova_ahead_s - build.time_s >= MAX_AGE_S
            if (has_old_date and may_have_queued) or age_s >= MAX_AGE_S:
                LOG.info("Ignoring the failed %s of server %s, which is old", build.operation, build.server)
            elif arrived_s is None or abs(now_s - age_s - build.time_s) <= MAX_DELAY_S:
                builds[build.server] = build
            else:
                builds[build.server] = build._replace(time_s=now_s - age_s)
        return list(builds.values())

    def _failed_build(self, time_s: float, task: str, failure: _Failure) -> FailedBuild | None:
        """None if waking a host could not help."""
        if failure.exception not in (NO_VALID_HOST, HOST_IS_DOWN):
            return None
        if task == BUILD or self._last_move is None:
            return _as_announced(time_s, task, failure)
        if self._may_have_queued() and self._clock() + self._nova_ahead_s - time_s >= MAX_UNSURE_AGE_S:
            return None
        try:
            move = self._last_move(failure.server)
        except CloudError as error:
            LOG.warning("Cannot read the failed move of server %s: %s", failure.server, error)
            return _as_announced(time_s, task, failure)
        return _with_move(time_s, task, failure, move) if move else None


def _as_announced(time_s: float, task: str, failure: _Failure) -> FailedBuild | None:
    if failure.exception != NO_VALID_HOST or failure.flavor is None:
        return None
    return FailedBuild(
        time_s,
        failure.server,
        failure.flavor,
        failure.zone,
        failure.project_id,
        OPERATION_OF_TASK[task],
        reason=failure.reason,
    )


def _with_move(time_s: float, task: str, failure: _Failure, move: LastMove) -> FailedBuild | None:
    is_failed_evacuation = move.type == "evacuation" and move.status == "error"
    if task == REBUILD and not is_failed_evacuation:
        return None  # a plain rebuild, which stays on its host
    # A forced live migration bypasses the scheduler. Nova refuses it if either of its hosts is down.
    target_is_down = move.target is not None and move.target in failure.reason.split()
    if failure.exception == HOST_IS_DOWN and not target_is_down:
        return None
    return FailedBuild(
        time_s,
        failure.server,
        failure.flavor or move.flavor,
        # A live migration may be bound to a zone, and the server's present one is always allowed.
        failure.zone if failure.flavor else move.zone,
        move.project_id,
        OPERATION_OF_MIGRATION_TYPE[move.type],
        host=move.target,
        source=move.source,
        reason=failure.reason,
    )


def _read_versioned(payload: Any) -> _Failure:
    task = _fields(payload)
    spec, fault = _fields(task["request_spec"]), _fields(task.get("reason"))
    return _Failure(
        task["instance_uuid"],
        _flavor(spec.get("flavor")),
        spec.get("availability_zone"),
        spec.get("project_id") or "",
        fault.get("exception", NO_VALID_HOST).removesuffix(REMOTE_SUFFIX),
        _first_line(fault.get("exception_message", "")),
    )


def _read_legacy(payload: Any) -> _Failure:
    properties = payload["instance_properties"]
    fault = _legacy_fault(payload["reason"]) if "reason" in payload else {"class": NO_VALID_HOST}
    return _Failure(
        payload["instance_id"],
        _flavor(payload["request_spec"].get("instance_type")),
        properties.get("availability_zone"),
        properties.get("project_id") or "",
        fault.get("class", "").removesuffix(REMOTE_SUFFIX),
        _first_line(fault.get("message", "")),
    )


def _legacy_fault(text: str) -> Any:
    """The text is the exception's `repr`. For Nova's own, that is a dict with the class and message."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return {}


def _fields(value: Any) -> Any:
    """Of one of Nova's objects, which may be missing or a plain dict."""
    return value.get("nova_object.data", value) if value else {}


def _first_line(text: str) -> str:
    """The scheduler's traceback follows it."""
    return text.partition("\n")[0].strip()[:MAX_REASON_CHARS]


def _flavor(value: Any) -> Flavor | None:
    if not (fields := _fields(value)):
        return None
    specs = {str(key): str(value) for key, value in (fields.get("extra_specs") or {}).items()}
    # The disk is left out: the notification does not say whether the server boots from a volume.
    return Flavor(str(fields["name"]), int(fields["vcpus"]), int(fields["memory_mb"]), 0, specs)
