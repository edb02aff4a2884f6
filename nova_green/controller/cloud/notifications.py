"""Receiving Nova's notifications of builds that it could not place."""

import logging
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import oslo_messaging

from nova_green.controller.cloud.objects import Flavor

LOG = logging.getLogger(__name__)

# With a queue of our own (oslo.messaging's `pool` argument), other consumers still get every message.
QUEUE = "nova-green"
MAX_WAITING = 1000
# Older ones waited in the queue while no controller ran, and their users have moved on.
MAX_AGE_S = 600


class FailedBuild(NamedTuple):
    time_s: float
    server: str
    flavor: Flavor
    zone: str | None


class FailedBuilds:
    """An endpoint with only an `error` method, so that the broker sends us no other priority."""

    filter_rule = oslo_messaging.NotificationFilter(event_type=r"^compute_task\.build_instances(\.error)?$")

    def __init__(self, on_arrival: Callable[[], None]) -> None:
        self._on_arrival = on_arrival
        self._waiting: deque[FailedBuild] = deque(maxlen=MAX_WAITING)

    def error(self, context: Any, publisher: str, event_type: str, payload: Any, metadata: Any) -> None:
        try:
            time_s = datetime.fromisoformat(metadata["timestamp"]).replace(tzinfo=UTC).timestamp()
            read = _read_versioned if event_type.endswith(".error") else _read_legacy
            self._waiting.append(FailedBuild(time_s, *read(payload)))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            LOG.warning("Ignoring a notification of a failed build that cannot be read: %r", error)
        else:
            self._on_arrival()

    def put_back(self, build: FailedBuild) -> None:
        self._waiting.append(build)

    def take(self, now_s: float) -> list[FailedBuild]:
        """Those that came since the last call. Nova may announce one server in both formats."""
        builds = [self._waiting.popleft() for _ in range(len(self._waiting))]
        return list({build.server: build for build in builds if now_s - build.time_s < MAX_AGE_S}.values())


def _read_versioned(payload: Any) -> tuple[str, Flavor, str | None]:
    task = payload["nova_object.data"]
    spec = task["request_spec"]["nova_object.data"]
    return task["instance_uuid"], _flavor(spec["flavor"]["nova_object.data"]), spec["availability_zone"]


def _read_legacy(payload: Any) -> tuple[str, Flavor, str | None]:
    flavor = payload["request_spec"]["instance_type"]
    zone = payload["instance_properties"].get("availability_zone")
    return payload["instance_id"], _flavor(flavor.get("nova_object.data", flavor)), zone


def _flavor(fields: Any) -> Flavor:
    specs = {str(key): str(value) for key, value in (fields.get("extra_specs") or {}).items()}
    # The disk is left out: the notification does not say whether the server boots from a volume.
    return Flavor(str(fields["name"]), int(fields["vcpus"]), int(fields["memory_mb"]), 0, specs)
