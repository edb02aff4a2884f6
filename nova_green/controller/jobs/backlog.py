"""Stored jobs as the arrays that the core takes."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Flavor
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.jobs.admission import JobShape, Queue, Running
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.jobs.records import ZONE_SEPARATOR, Job


class Backlog:
    """For one cycle."""

    def __init__(self, arrays: HostArrays, statuses: HostStatus, vacancy: FreeCapacity) -> None:
        self._arrays, self._vacancy = arrays, vacancy
        self._specs = {flavor.name: flavor.extra_specs for flavor in statuses.snapshot.flavors}
        self._zones = {zone.name.removeprefix("zone "): zone.hosts for zone in arrays.zones}
        self._projects: dict[str, int] = {}
        self._shapes: dict[tuple[Any, ...], tuple[Floats, Mask]] = {}
        self.kinds: list[JobShape] = []

    def queue(self, rows: Sequence[Any], paused: Collection[str]) -> tuple[Ints, Queue]:
        """From `waiting_rows`. Also gives each job's `seq`."""
        rows = sorted((row for row in rows if row[1] not in paused), key=lambda row: (row[2], row[0]))
        numbers: dict[tuple[Any, ...], int] = {}
        kind = [numbers.setdefault(row[5:], len(numbers)) for row in rows]
        self.kinds = [self._kind(*key) for key in numbers]
        times = np.array([row[2:5] for row in rows], dtype=float).reshape(-1, 3).T
        queue = Queue(self._numbered([row[1] for row in rows]), np.array(kind, dtype=np.intp), *times)
        return np.array([row[0] for row in rows], dtype=np.intp), queue

    def running(self, active: Sequence[Job], unplaced: Collection[str], now_s: float) -> Running:
        """Also makes room in the vacancy for the jobs that Placement may not have counted."""
        sizes = np.zeros((len(active), len(self._arrays.capacity.resources)))
        for size, job in zip(sizes, active, strict=True):
            size[:], able = self._shape(job.flavor, job.vcpus, job.ram_mb, job.disk_gb)
            host = self._arrays.index.get(job.host or "")
            if job.id in unplaced:
                host = (
                    self._vacancy.best_host(size, able & self._in(job.zone or "")) if host is None else host
                )
                if host is not None:
                    self._vacancy.take(host, size)
            elif host is not None:
                self._vacancy.note_running(host, size)
        remaining_s = [(job.sent_s or now_s) + (job.duration_s or math.nan) - now_s for job in active]
        return Running(
            self._numbered([job.project_id for job in active]), sizes, np.maximum(remaining_s, 0.0)
        )

    def _numbered(self, projects: Sequence[str]) -> Ints:
        known = self._projects
        return np.array([known.setdefault(project, len(known)) for project in projects], dtype=np.intp)

    def _kind(self, flavor: str, vcpus: int, ram_mb: int, disk_gb: int, zones: str) -> JobShape:
        size, able = self._shape(flavor, vcpus, ram_mb, disk_gb)
        return JobShape(f"flavor {flavor}", size, able & self._in(zones))

    def _in(self, zones: str) -> Mask:
        nowhere = self._arrays.mask(())
        named = [self._zones.get(zone, nowhere) for zone in zones.split(ZONE_SEPARATOR)]
        return np.any(named, axis=0) if zones else ~nowhere

    def _shape(self, *key: Any) -> tuple[Floats, Mask]:
        if key not in self._shapes:
            flavor = Flavor(*key, extra_specs=self._specs.get(key[0], {}))  # type: ignore[misc]
            self._shapes[key] = self._arrays.fit(flavor)
        return self._shapes[key]
