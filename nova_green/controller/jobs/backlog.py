"""Turns the stored jobs into the arrays that `core.jobs.admission` takes."""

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

# The places in a row from `db.jobs.waiting_rows`.
_SEQ, _PROJECT, _DEADLINE = 0, 1, 2
_TIMES = slice(2, 5)  # deadline_s, ready_s and duration_s
_SHAPE = slice(5, None)  # the flavor, its three sizes, and the zones


class Backlog:
    """A new one is made in each cycle."""

    def __init__(self, arrays: HostArrays, statuses: HostStatus, free_capacity: FreeCapacity) -> None:
        self._arrays, self._free_capacity = arrays, free_capacity
        self._extra_specs = {flavor.name: flavor.extra_specs for flavor in statuses.snapshot.flavors}
        self._zones = {zone.name.removeprefix("zone "): zone.hosts for zone in arrays.zones}
        self.projects: dict[str, int] = {}  # their numbers, in order
        self._fits: dict[tuple[str, int, int, int], tuple[Floats, Mask]] = {}
        self.shapes: list[JobShape] = []  # filled by `queue`

    def queue(self, rows: Sequence[Any], paused: Collection[str]) -> tuple[Ints, Queue]:
        """The `seq` of each waiting job, and the queue of them. Jobs of `paused` projects are left out."""
        rows = [row for row in rows if row[_PROJECT] not in paused]
        rows.sort(key=lambda row: (row[_DEADLINE], row[_SEQ]))
        numbers: dict[tuple[Any, ...], int] = {}
        shape_of_job = [numbers.setdefault(row[_SHAPE], len(numbers)) for row in rows]
        self.shapes = [self._shape(*key) for key in numbers]
        projects = self._project_numbers([row[_PROJECT] for row in rows])
        times_s = np.array([row[_TIMES] for row in rows], dtype=float).reshape(-1, 3).T
        queue = Queue(projects, np.array(shape_of_job, dtype=np.intp), *times_s)
        return np.array([row[_SEQ] for row in rows], dtype=np.intp), queue

    def running(self, active: Sequence[Job], unplaced: Collection[str], now_s: float) -> Running:
        """Also takes the `unplaced` jobs out of the free capacity, as Placement may not count them yet."""
        sizes = np.zeros((len(active), len(self._arrays.capacity.resources)))
        for size, job in zip(sizes, active, strict=True):
            size[:], able = self._fit(job.flavor, job.vcpus, job.ram_mb, job.disk_gb)
            host = self._arrays.index.get(job.host or "")
            if job.id in unplaced:
                if host is None:
                    host = self._free_capacity.best_host(size, able & self._hosts_in(job.zone or ""))
                if host is not None:
                    self._free_capacity.take(host, size)
            elif host is not None:
                self._free_capacity.note_running(host, size)
        remaining_s = [(job.sent_s or now_s) + (job.duration_s or math.nan) - now_s for job in active]
        projects = self._project_numbers([job.project_id for job in active])
        return Running(projects, sizes, np.maximum(remaining_s, 0.0))

    def used_by(self, jobs: Sequence[Job]) -> Floats:
        """[host, resource]"""
        used = np.zeros_like(self._free_capacity.free)
        for job in jobs:
            if (host := self._arrays.index.get(job.host or "")) is not None:
                used[host] += self._fit(job.flavor, job.vcpus, job.ram_mb, job.disk_gb)[0]
        return used

    def _project_numbers(self, projects: Sequence[str]) -> Ints:
        known = self.projects
        return np.array([known.setdefault(project, len(known)) for project in projects], dtype=np.intp)

    def _shape(self, flavor: str, vcpus: int, ram_mb: int, disk_gb: int, zones: str) -> JobShape:
        size, able = self._fit(flavor, vcpus, ram_mb, disk_gb)
        return JobShape(f"flavor {flavor}", size, able & self._hosts_in(zones))

    def _hosts_in(self, zones: str) -> Mask:
        """All hosts, if no zone is named."""
        no_hosts = self._arrays.mask(())
        if not zones:
            return ~no_hosts
        return np.any([self._zones.get(zone, no_hosts) for zone in zones.split(ZONE_SEPARATOR)], axis=0)

    def _fit(self, name: str, vcpus: int, ram_mb: int, disk_gb: int) -> tuple[Floats, Mask]:
        """The flavor's size in each resource, and the hosts that could take it when empty."""
        key = name, vcpus, ram_mb, disk_gb
        if key not in self._fits:
            self._fits[key] = self._arrays.fit(Flavor(*key, extra_specs=self._extra_specs.get(name, {})))
        return self._fits[key]
