"""The servers on this host, as Nova's resource tracker counts them. Following it needs no request."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nova_green import stats
from nova_green.compute import private_nova
from nova_green.core.flavors import opts_out, tie_to_host
from nova_green.core.placement.lifetimes import cohort_keys, project_number

LOG = logging.getLogger(__name__)


class Guest(NamedTuple):
    uuid: str
    project_id: str
    created_s: float
    vcpus: int
    ram_gb: float
    is_tied: bool = False  # its flavor keeps it from being moved


def published(guests: Sequence[Guest]) -> str:
    keys = cohort_keys(
        np.array([project_number(guest.project_id) for guest in guests], dtype=np.int64),
        np.array([guest.vcpus for guest in guests], dtype=float),
        np.array([guest.ram_gb for guest in guests], dtype=float),
    )
    return stats.format_guests(zip((guest.created_s for guest in guests), keys.tolist(), strict=True))


def _is_tied(instance: Any) -> bool:
    """Reading a field that is not loaded would ask the conductor."""
    if "flavor" not in instance or instance.flavor is None or "extra_specs" not in instance.flavor:
        return False
    return bool(opts_out(instance.flavor.extra_specs) or tie_to_host(instance.flavor.extra_specs))


class InstanceTracker:
    def __init__(self, tracker: Any) -> None:
        self._guests: dict[str, Guest] = {}
        self._tracker = tracker
        self.on_change: Callable[[], None] = lambda: None  # called on Nova's thread
        try:
            private_nova.watch_resource_tracker(tracker, self._update, self._drop_untracked)
        except AttributeError as error:
            LOG.warning(
                "Neither usage by server nor lifetimes will be known on this release of Nova: %s", error
            )

    def guests(self) -> list[Guest]:
        return list(self._guests.copy().values())

    def _update(self, instance: Any) -> None:
        try:
            if instance.uuid in private_nova.tracked_uuids(self._tracker):
                created_s = instance.created_at.timestamp() if instance.created_at else time.time()
                size = instance.vcpus, instance.memory_mb / 1024
                self._guests[instance.uuid] = Guest(
                    instance.uuid, instance.project_id, created_s, *size, _is_tied(instance)
                )
            else:
                self._guests.pop(instance.uuid, None)
            self.on_change()
        except Exception:
            LOG.debug("A server cannot be tracked", exc_info=True)

    def _drop_untracked(self) -> None:
        # A server that has migrated away is never removed, only no longer counted.
        tracked = private_nova.tracked_uuids(self._tracker)
        self._guests = {uuid: guest for uuid, guest in self._guests.items() if uuid in tracked}
        try:
            self.on_change()
        except Exception:
            LOG.debug("The servers cannot be counted", exc_info=True)
