"""Which of the waiting jobs start in a cycle, and at which sites they may.

A job is *due* when it must start to meet its deadline. Before that, a site may *release* it, which means that
the site's policy wants more load now. Due jobs go first. In either class, the next start goes to the project
whose jobs hold the fewest CPUs, and the queue policy orders that project's jobs.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.jobs import queue as ordering
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.jobs.queueing import Work, is_crowded, queueing_s
from nova_green.core.jobs.run_times import ASSUMED_DURATION_S
from nova_green.core.site.features import DEADLINE_SCALE_S, Waiting
from nova_green.core.site.waiting import waiting_of
from nova_green.core.sleep.headroom import Demand, sum_competing_demands
from nova_green.core.units import HOUR_S

WINDOW = 64  # how many of a project's jobs the queue policy sees
# Once so many of a project's jobs find no host, none behind them is released. Otherwise small jobs would fill
# each gap as it opens, and the large ones would all be left until they are due.
MAX_PASSED = 8
TURN = 10  # attempts that a project may make before each other project has had as many
# The time that a host takes to wake is measured, but the next wake may be slower.
WAKE_MARGIN = 1.5
# Hosts are woken for this many cycles' worth of a project's jobs, since it may not have the quota for more.
WAKE_AHEAD_CYCLES = 4
OUTLOOK_POINTS = 40


class Queue(NamedTuple):
    """The waiting jobs, earliest deadline first."""

    project: Ints
    kind: Ints  # the place of the job's `JobShape` in the list of shapes
    deadline_s: Floats
    ready_s: Floats
    duration_s: Floats  # NaN where the user gave no estimate


class JobShape(NamedTuple):
    """What jobs with the same flavor and the same choice of zones have in common."""

    name: str
    size: Floats
    able: Mask  # the hosts that could take it when empty


class Destination(NamedTuple):
    """A site, or all the hosts that are in none."""

    hosts: Mask
    is_site: bool = False
    release: float = 0.0  # jobs are released while a smaller share of its CPUs is allocated
    most_busy: float = math.inf  # the share that its cooling allows
    silent: bool = False  # its signals or its load are not known
    hot: bool = False  # it is at its redline
    reserve: float = 0.0  # the share of its hosts that released jobs leave empty, for work that cannot wait


class Timing(NamedTuple):
    now_s: float
    lead_s: float  # a job is due this long before its deadline
    wake_s: float  # and its host is woken this much earlier still
    s_per_start: float  # how much each job delays the jobs behind it
    patience_s: float  # after this wait, no other job may pass a job
    released_since_s: float  # when sites last began to release
    queue_lead_s: float = 0.0  # added to the lead while there are more jobs than could run at once
    usual_s: Floats | float = ASSUMED_DURATION_S  # by project: how long a job with no estimate runs


def timing_of(
    now_s: float,
    options: Any,
    cycle_s: float,
    wake_s: float,
    released_since_s: float,
    usual_s: Floats | float,
) -> Timing:
    """`options` is [green_jobs]."""
    return Timing(
        now_s,
        lead_s=options.lead_s + 2 * cycle_s,
        wake_s=WAKE_MARGIN * wake_s + 2 * cycle_s,
        s_per_start=cycle_s / options.max_starts_per_cycle,
        patience_s=options.patience_s,
        released_since_s=released_since_s,
        queue_lead_s=options.queue_lead_s,
        usual_s=usual_s,
    )


class Running(NamedTuple):
    project: Ints
    size: Floats  # [job, resource]
    remaining_s: Floats


class Offer(NamedTuple):
    job: int  # its place in the queue
    hosts: dict[int, int]  # by destination, the host that it would take. Empty if no host could ever take it
    due: bool


class Admission:
    """Take an `offer`, try to start its job, and call `record_attempt`. Repeat until there is no offer."""

    def __init__(
        self,
        queue: Queue,
        shapes: Sequence[JobShape],
        destinations: Sequence[Destination],
        free_capacity: FreeCapacity,
        running: Running,
        timing: Timing,
        scorer: ordering.Scorer | None,
    ) -> None:
        self._queue, self._shapes, self._destinations = queue, shapes, destinations
        self._free_capacity, self._running, self._timing, self._scorer = (
            free_capacity,
            running,
            timing,
            scorer,
        )
        self._to_cpus = free_capacity.cpu_ram_disk[:, 0]  # `size @ this` is the CPUs of a size
        self._sizes = np.array([shape.size for shape in shapes]).reshape(len(shapes), len(self._to_cpus))

        # For each destination: its hosts, its CPUs, and the share of them that is allocated.
        self._is_site = np.array([destination.is_site for destination in destinations])
        self._hosts_of = np.array([destination.hosts for destination in destinations], dtype=np.float32)
        host_cpus = free_capacity.capacity.total @ self._to_cpus
        self._total_cpus = np.maximum(self._hosts_of @ host_cpus, 1.0)
        self._busy = self._hosts_of @ (host_cpus - free_capacity.free @ self._to_cpus) / self._total_cpus
        # [shape, destination]: the CPUs of the hosts that could run it.
        cpus_of = self._hosts_of * host_cpus.astype(np.float32)
        able_cpus = [cpus_of @ shape.able for shape in shapes]
        self._able_cpus = np.array(able_cpus).reshape(len(shapes), len(destinations))

        # For each project: the CPUs that its jobs hold, and its attempts in this cycle.
        projects = int(max(queue.project.max(initial=0), running.project.max(initial=0))) + 1
        self._held_cpus = np.bincount(running.project, running.size @ self._to_cpus, projects).astype(float)
        self._attempts = np.zeros(projects, dtype=np.intp)
        self._reserving: set[int] = set()  # the projects for which a host is being kept free

        self._pending = np.ones(len(queue.kind), dtype=bool)  # the jobs that are neither tried nor paused
        self._job_share = self._hosts_of @ (free_capacity.used_by_jobs @ self._to_cpus) / self._total_cpus
        usual_s = np.broadcast_to(timing.usual_s, max(projects, np.size(timing.usual_s)))
        duration_s = np.where(np.isnan(queue.duration_s), usual_s[queue.project], queue.duration_s)
        # However long a job runs, it keeps others from their deadlines only until those have come.
        self._duration_s = np.minimum(
            duration_s, np.maximum(queue.deadline_s - timing.now_s, DEADLINE_SCALE_S)
        )
        self.lead_s, self._spare_s = self._times_to_spare(usual_s)
        self._due = due = self._due_within(0.0)
        self._classes = [(True, self._by_project(due)), (False, self._by_project(~due))]
        self._host_cache: dict[tuple[int, bool], dict[int, int]] = {}
        self._empty_hosts: Mask | None = None
        self._shortfalls: list[Demand] = []

    def offer(self) -> Offer | None:
        ranks = list(zip((self._attempts // TURN).tolist(), self._held_cpus.tolist(), strict=True))
        for due, jobs_of in self._classes:
            for project in sorted(jobs_of, key=ranks.__getitem__):
                jobs = jobs_of[project][self._pending[jobs_of[project]]]
                if (job := self._next_of(project, jobs, due)) is not None:
                    return Offer(job, self._hosts_for(int(self._queue.kind[job]), due), due)
                del jobs_of[project]
        return None

    def record_attempt(self, offer: Offer, destination: int | None) -> None:
        """`destination` is where the job has started, or None if it has not."""
        project, size = self._queue.project[offer.job], self._sizes[self._queue.kind[offer.job]]
        self._pending[offer.job] = False
        self._attempts[project] += 1
        if destination is None:
            return
        self._free_capacity.take(offer.hosts[destination], size)
        cpus = size @ self._to_cpus
        self._held_cpus[project] += cpus
        self._busy[destination] += cpus / self._total_cpus[destination]
        added = [project], [size], [self._queue.duration_s[offer.job]]
        self._running = Running._make(map(np.concatenate, zip(self._running, added, strict=True)))
        self._forget_hosts()

    def pause(self, project: int) -> None:
        """Offer no more of this project's jobs."""
        self._pending[self._queue.project == project] = False

    def busy(self, destination: int) -> float:
        """The share of its CPUs that is allocated, with the jobs that have just started."""
        return float(self._busy[destination])

    def unmet_demands(self, most_jobs: int) -> list[Demand]:
        """The capacity to wake hosts for: that of the jobs which will be due before a host is up."""
        soon = np.flatnonzero(self._due_within(self._timing.wake_s) & self._pending)
        # The limit is for each project, so that a project with many jobs cannot crowd out another's.
        soon = np.concatenate([soon[:0], *(jobs[:most_jobs] for jobs in _grouped(soon, self._queue.project))])
        counts = np.bincount(self._queue.kind[soon], minlength=len(self._shapes))
        demands = []
        for number in np.flatnonzero(counts).tolist():
            shape = self._shapes[number]
            hosts = shape.able & self._hosts_of[self._open_destinations(number, due=True)].any(axis=0)
            if hosts.any():
                demands.append(
                    Demand(f"a job of {shape.name} is due", hosts, shape.size, int(counts[number]))
                )
        together = sum_competing_demands(self._free_capacity.capacity, "jobs are due", demands)
        return demands + together + self._shortfalls

    def waiting(self, destination: int) -> Waiting:
        """What a site's policy sees. A job that several sites could run is shared among them, by size."""
        jobs, cores = self._shares(destination)
        until_s = self._queue.deadline_s[self._pending] - self.lead_s - self._timing.now_s
        job_s = float(cores @ self._duration_s[self._pending]) / max(cores.sum(), 1e-12)
        return waiting_of(jobs, cores, until_s, job_s, self._job_share[destination])

    def work_ahead(self, destination: int) -> list[tuple[int, float, int]]:
        """For some waiting jobs: the place, the hours of the site that go first, and the lead in seconds."""
        cores = self._shares(destination)[1]
        places, cores = np.flatnonzero(self._pending)[cores > 0], cores[cores > 0]
        work_h = cores * self._duration_s[places] / HOUR_S
        # As many jobs as fill the site need not wait for any other to end.
        ahead_h = (work_h * (cores.cumsum() > 1)).cumsum()
        leads_s = self._queue.deadline_s[places] - self._timing.now_s - self._spare_s[places]
        some = np.unique(np.linspace(0, len(places) - 1, min(len(places), OUTLOOK_POINTS)).astype(int))
        return [(int(places[n]), round(float(ahead_h[n]), 2), round(float(leads_s[n]))) for n in some]

    def _shares(self, destination: int) -> tuple[Floats, Floats]:
        """What each job that still waits counts for, and its CPUs, both for each CPU of the site."""
        shape_of_job = self._queue.kind[self._pending]
        site_cpus = self._able_cpus * self._is_site
        share_of_shape = site_cpus[:, destination] / np.maximum(site_cpus.sum(axis=1), 1.0)
        jobs = share_of_shape[shape_of_job] / self._total_cpus[destination]
        return jobs, jobs * (self._sizes @ self._to_cpus)[shape_of_job]

    def _times_to_spare(self, usual_s: Floats) -> tuple[float, Floats]:
        """The lead in force, and how long it is until each job is due."""
        queue, timing, running, capacity = self._queue, self._timing, self._running, self._free_capacity
        # What jobs could use, if other servers stay as they are. A job counts by its scarcest resource.
        open_to_jobs = capacity.usable[:, None] * (capacity.free + capacity.used_by_jobs).clip(0)
        open_to_shape = np.array([shape.able @ open_to_jobs for shape in self._shapes]).reshape(
            self._sizes.shape
        )
        shape_share = (self._sizes / open_to_shape.clip(1e-9)).max(axis=1, initial=0)
        fits_a_site = self._able_cpus @ self._is_site > 0
        queued = Work(
            np.where(fits_a_site & (shape_share <= 1), shape_share, 0)[queue.kind], self._duration_s
        )
        held = Work(
            (running.size / open_to_jobs.sum(axis=0).clip(1e-9)).max(axis=1, initial=0).clip(max=1),
            np.where(running.remaining_s > 0, running.remaining_s, usual_s[running.project]),
        )
        until_s = queue.deadline_s - timing.now_s
        # Starting takes time, and so each job delays those behind it.
        delay_s = np.arange(len(until_s)) * timing.s_per_start + queueing_s(queued, held, until_s)
        lead_s = timing.lead_s + (timing.queue_lead_s if is_crowded(queued, held) else 0.0)
        spare_s = until_s - np.maximum(timing.lead_s + delay_s, lead_s)
        # A job is also due if a job behind it would otherwise start too late.
        spare_s = np.minimum.accumulate(spare_s[::-1])[::-1]
        # Where no site could run a job, there is nothing for it to wait for.
        return lead_s, np.where(fits_a_site[queue.kind], spare_s, -math.inf)

    def _due_within(self, span_s: float) -> Mask:
        return self._spare_s <= span_s

    def _by_project(self, among: Mask) -> dict[int, Ints]:
        groups = sorted(_grouped(np.flatnonzero(among), self._queue.project), key=lambda jobs: jobs[0])
        return {int(self._queue.project[jobs[0]]): jobs for jobs in groups}

    def _open_destinations(self, shape: int, due: bool) -> list[int]:
        """Where a job of this shape is allowed to start, whether or not a host has space."""
        destinations = self._destinations
        able = np.flatnonzero(self._able_cpus[shape]).tolist()
        reporting = [number for number in able if not destinations[number].silent]
        if due:
            # A due job goes to a silent site only if the user's choice, or the flavor, leaves no other.
            return [number for number in reporting or able if not destinations[number].hot]
        cpus = self._sizes[shape] @ self._to_cpus
        return [number for number in reporting if self._releases(number, cpus)]

    def _releases(self, number: int, cpus: float) -> bool:
        destination, busy = self._destinations[number], self._busy[number]
        wants_more_load = busy < destination.release
        can_cool_it = busy + cpus / self._total_cpus[number] <= destination.most_busy
        return bool(wants_more_load and can_cool_it)

    def _hosts_for(self, shape: int, due: bool) -> dict[int, int]:
        """By destination, the host that a job of this shape would take now."""
        if (shape, due) not in self._host_cache:
            self._host_cache[shape, due] = self._find_hosts(shape, due)
        return self._host_cache[shape, due]

    def _find_hosts(self, number: int, due: bool) -> dict[int, int]:
        shape, hosts = self._shapes[number], {}
        for destination in self._open_destinations(number, due):
            host = self._free_capacity.best_host(
                shape.size, shape.able & self._destinations[destination].hosts
            )
            if host is None or (not due and self._is_in_reserve(host, destination)):
                continue
            # Only a due job may use the headroom. For a released job, another host is woken first.
            shortfall = None if due else self._free_capacity.shortfall(host, shape.size)
            if shortfall:
                reason = f"a released job would use {shortfall.reason}"
                self._shortfalls.append(shortfall._replace(reason=reason))
            else:
                hosts[destination] = host
        in_sites = {destination: host for destination, host in hosts.items() if self._is_site[destination]}
        return in_sites or hosts

    def _is_in_reserve(self, host: int, number: int) -> bool:
        destination, empty = self._destinations[number], self._empty()
        return bool(
            empty[host]
            and empty @ self._hosts_of[number] <= round(destination.reserve * destination.hosts.sum())
        )

    def _empty(self) -> Mask:
        if self._empty_hosts is None:
            self._empty_hosts = self._free_capacity.empty()
        return self._empty_hosts

    def _forget_hosts(self) -> None:
        """Free capacity only shrinks within a cycle, so a shape that had no host still has none."""
        self._host_cache = {key: hosts for key, hosts in self._host_cache.items() if not hosts}
        self._empty_hosts = None

    def _next_of(self, project: int, jobs: Ints, due: bool) -> int | None:
        """Which of a project's `jobs` to offer, if any."""
        queue = self._queue
        if not len(jobs):
            return None
        if due:
            first = int(jobs[0])
            if not self._shapes[queue.kind[first]].able.any():
                return first  # it is offered with no host, so that Nova can refuse it
            self._reserve_if_starved(project, first)
        window = self._that_fit(jobs, due)[:WINDOW]
        if not len(window):
            return None
        # Deferred jobs that are due start in the order of their deadlines, whatever the policy prefers.
        was_deferred = queue.deadline_s[window[0]] > queue.ready_s[window[0]]
        if due and was_deferred:
            return int(window[0])
        chosen = self._ask_policy(window, due)
        if chosen != ordering.WAIT:
            return int(window[chosen])
        return int(window[0]) if due else None

    def _reserve_if_starved(self, project: int, job: int) -> None:
        """Keep a host free for an overdue job. Otherwise smaller jobs would fill each gap as it opens."""
        queue, number = self._queue, int(self._queue.kind[job])
        overdue_s = self._timing.now_s - max(queue.deadline_s[job], queue.ready_s[job])
        starved = overdue_s >= self._timing.patience_s and not self._hosts_for(number, due=True)
        if starved and project not in self._reserving:
            self._reserving.add(project)
            self._free_capacity.reserve(self._shapes[number].size, self._shapes[number].able)
            self._forget_hosts()

    def _that_fit(self, jobs: Ints, due: bool) -> Ints:
        shape_of_job = self._queue.kind[jobs]
        fits = np.zeros(len(self._shapes), dtype=bool)
        for number in np.bincount(shape_of_job).nonzero()[0].tolist():
            fits[number] = bool(self._hosts_for(number, due))
        if due or not fits.any():
            return jobs[fits[shape_of_job]]
        no_host = [not fit and bool(self._open_destinations(shape, due)) for shape, fit in enumerate(fits)]
        own = self._queue.project == self._queue.project[jobs[0]]
        passed = (own & self._pending & self._due).sum() + np.array(no_host)[shape_of_job].cumsum()
        return jobs[fits[shape_of_job] & (passed < MAX_PASSED)]

    def _ask_policy(self, window: Ints, due: bool) -> int:
        """A place in `window`, or `WAIT`."""
        queue, timing, capacity = self._queue, self._timing, self._free_capacity
        totals = capacity.serving @ capacity.capacity.total @ capacity.cpu_ram_disk
        to_shares = capacity.cpu_ram_disk / np.maximum(totals, 1.0)
        since_s = np.maximum(queue.ready_s[window], 0.0 if due else timing.released_since_s)
        backlog = ordering.Backlog(
            self._sizes[queue.kind[window]] @ to_shares,
            queue.duration_s[window],
            np.maximum(timing.now_s - since_s, 0.0),
        )
        free = capacity.serving @ np.maximum(capacity.free, 0.0) @ to_shares
        resources = ordering.Resources(free, self._running.size @ to_shares, self._running.remaining_s)
        return ordering.next_job(backlog, resources, self._scorer, timing.patience_s)


def _grouped(jobs: Ints, project: Ints) -> list[Ints]:
    """Each project's jobs, in their order."""
    if not (projects := project[jobs]).any():
        return [jobs] if len(jobs) else []
    order = np.argsort(projects, kind="stable")
    return np.split(jobs[order], np.flatnonzero(np.diff(projects[order])) + 1)
