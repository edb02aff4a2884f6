"""Which of the waiting jobs start in a cycle, and at which sites they may.

Jobs that are due go before those that a site merely releases. In either class the next start belongs to the
project whose jobs hold the fewest CPUs, and the queue policy orders that project's jobs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.jobs import queue as ordering
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.site.features import DEADLINE_SCALE_S, Waiting
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.sleep.headroom import Demand, sum_competing_demands
from nova_green.core.units import HOUR_S

WINDOW = 64  # of a project's jobs, that the queue policy sees
TURN = 10  # attempts that a project may make before each other project has had as many
ASSUMED_DURATION_S = HOUR_S


class Queue(NamedTuple):
    """The waiting jobs, earliest deadline first."""

    project: Ints
    kind: Ints
    deadline_s: Floats
    ready_s: Floats
    duration_s: Floats  # NaN where the user gave no estimate


class JobShape(NamedTuple):
    """A flavor in a choice of zones."""

    name: str
    size: Floats
    able: Mask  # the hosts that could take it when empty


class Destination(NamedTuple):
    """A site, or all the hosts that are in none."""

    hosts: Mask
    is_site: bool = False
    release: float = 0.0  # jobs are released while a smaller share of its CPUs is allocated
    most_busy: float = math.inf  # the share that its cooling allows
    silent: bool = False
    hot: bool = False


class Timing(NamedTuple):
    now_s: float
    lead_s: float  # a job is due this long before its deadline
    wake_s: float  # and its host is woken this much earlier still
    s_per_start: float
    patience_s: float
    released_since_s: float  # when sites last began to release


class Running(NamedTuple):
    project: Ints
    size: Floats  # [job, resource]
    remaining_s: Floats


class Offer(NamedTuple):
    job: int
    hosts: dict[int, int]  # by outlet, the host that it would take. Empty if no host could ever take it
    due: bool


class Admission:
    """Take an `offer`, try to start it, and `settle` it, until there is none."""

    def __init__(
        self,
        queue: Queue,
        kinds: Sequence[JobShape],
        outlets: Sequence[Destination],
        vacancy: FreeCapacity,
        running: Running,
        timing: Timing,
        scorer: ordering.Scorer | None,
    ) -> None:
        self._queue, self._kinds, self._outlets = queue, kinds, outlets
        self._vacancy, self._running, self._timing, self._scorer = vacancy, running, timing, scorer
        self._cpus = vacancy.three[:, 0]
        self._members = np.array([outlet.hosts for outlet in outlets], dtype=np.float32)
        self._host_cpus = vacancy.capacity.total @ self._cpus
        self._outlet_cpus = np.maximum(self._members @ self._host_cpus, 1.0)
        self._busy = self._members @ (self._host_cpus - vacancy.free @ self._cpus) / self._outlet_cpus
        # [kind, outlet]: the CPUs that could run it.
        weighted = self._members * self._host_cpus.astype(np.float32)
        self._reach = np.array([weighted @ kind.able for kind in kinds]).reshape(len(kinds), len(outlets))
        self._sizes = np.array([kind.size for kind in kinds]).reshape(len(kinds), len(self._cpus))
        self._is_site = np.array([outlet.is_site for outlet in outlets])
        self._left = np.ones(len(queue.kind), dtype=bool)
        self._due = self._due_within(timing.lead_s)
        projects = int(max(queue.project.max(initial=0), running.project.max(initial=0))) + 1
        self._held = np.bincount(running.project, running.size @ self._cpus, projects).astype(float)
        self._attempts = np.zeros(projects, dtype=np.intp)
        self._turns = [(True, self._by_project(self._due)), (False, self._by_project(~self._due))]
        self._found: dict[tuple[int, bool], dict[int, int]] = {}
        self._shortfalls: list[Demand] = []
        self._reserving: set[int] = set()

    def offer(self) -> Offer | None:
        places = list(zip((self._attempts // TURN).tolist(), self._held.tolist(), strict=True))
        for due, jobs_of in self._turns:
            for project in sorted(jobs_of, key=places.__getitem__):
                jobs = jobs_of[project][self._left[jobs_of[project]]]
                if (job := self._next_of(project, jobs, due)) is not None:
                    return Offer(job, self._places(int(self._queue.kind[job]), due), due)
                del jobs_of[project]
        return None

    def settle(self, offer: Offer, outlet: int | None) -> None:
        """`outlet` is where it has started, if it has."""
        project, size = self._queue.project[offer.job], self._sizes[self._queue.kind[offer.job]]
        self._left[offer.job] = False
        self._attempts[project] += 1
        if outlet is None:
            return
        self._vacancy.take(offer.hosts[outlet], size)
        self._held[project] += size @ self._cpus
        self._busy[outlet] += size @ self._cpus / self._outlet_cpus[outlet]
        added = [project], [size], [self._queue.duration_s[offer.job]]
        self._running = Running._make(map(np.concatenate, zip(self._running, added, strict=True)))
        self._forget_places()

    def pause(self, project: int) -> None:
        self._left[self._queue.project == project] = False

    def busy(self, outlet: int) -> float:
        return float(self._busy[outlet])

    def wishes(self, most_jobs: int) -> list[Demand]:
        """The room that hosts should be woken for: that of jobs which will be due before one is up."""
        soon = np.flatnonzero(self._due_within(self._timing.lead_s + self._timing.wake_s) & self._left)
        # One project's flood must not crowd out another's job.
        soon = np.concatenate([soon[:0], *(jobs[:most_jobs] for jobs in _grouped(soon, self._queue.project))])
        counts = np.bincount(self._queue.kind[soon], minlength=len(self._kinds))
        wishes = []
        for number in np.flatnonzero(counts).tolist():
            kind = self._kinds[number]
            hosts = kind.able & self._members[self._open(number, due=True)].any(axis=0)
            if hosts.any():
                wishes.append(Demand(f"a job of {kind.name} is due", hosts, kind.size, int(counts[number])))
        return (
            wishes + sum_competing_demands(self._vacancy.capacity, "jobs are due", wishes) + self._shortfalls
        )

    def waiting(self, outlet: int) -> Waiting:
        """For a site's policy. A job that several sites could run is shared among them, by their size."""
        queue, left = self._queue, self._left
        reach = self._reach * self._is_site
        jobs = (reach[:, outlet] / np.maximum(reach.sum(axis=1), 1.0))[queue.kind[left]] / self._outlet_cpus[
            outlet
        ]
        if not jobs.any():
            return Waiting()
        cores = jobs * (self._sizes @ self._cpus)[queue.kind[left]]
        until_s = queue.deadline_s[left] - self._timing.lead_s - self._timing.now_s
        late, due = until_s <= 0, until_s <= SLOT_S
        return Waiting(
            deferred_jobs=jobs.sum(),
            deferred_cores=cores.sum(),
            earliest_s=min(until_s[jobs > 0].min(), DEADLINE_SCALE_S),
            late_jobs=jobs @ late,
            late_cores=cores @ late,
            due_jobs=jobs @ due,
            due_cores=cores @ due,
            cores_1h=cores @ (until_s <= HOUR_S),
            cores_3h=cores @ (until_s <= 3 * HOUR_S),
            cores_6h=cores @ (until_s <= 6 * HOUR_S),
            job_s=cores
            @ np.nan_to_num(queue.duration_s[left], nan=ASSUMED_DURATION_S)
            / max(cores.sum(), 1e-12),
        )

    def _due_within(self, lead_s: float) -> Mask:
        """Starting takes time, so a job is also due if those before it would otherwise hold it up."""
        queue, places = self._queue, np.arange(len(self._left))
        pressed = queue.deadline_s - self._timing.now_s <= lead_s + places * self._timing.s_per_start
        # Where no site could run a job, there is nothing for it to wait for.
        unruled = self._reach @ self._is_site == 0
        return (places <= np.flatnonzero(pressed).max(initial=-1)) | unruled[queue.kind]

    def _by_project(self, among: Mask) -> dict[int, Ints]:
        groups = sorted(_grouped(np.flatnonzero(among), self._queue.project), key=lambda jobs: jobs[0])
        return {int(self._queue.project[jobs[0]]): jobs for jobs in groups}

    def _open(self, kind: int, due: bool) -> list[int]:
        outlets = self._outlets
        reached = np.flatnonzero(self._reach[kind]).tolist()
        heard = [n for n in reached if not outlets[n].silent]
        if due:
            # A deadline outranks silence only where the user's choice, or the flavor, leaves no other site.
            return [n for n in heard or reached if not outlets[n].hot]
        cpus = self._sizes[kind] @ self._cpus
        return [
            n
            for n in heard
            if self._busy[n] < outlets[n].release
            and self._busy[n] + cpus / self._outlet_cpus[n] <= outlets[n].most_busy
        ]

    def _places(self, number: int, due: bool) -> dict[int, int]:
        if (number, due) not in self._found:
            kind, places = self._kinds[number], {}
            for outlet in self._open(number, due):
                host = self._vacancy.best_host(kind.size, kind.able & self._outlets[outlet].hosts)
                if host is None:
                    continue
                if short := not due and self._vacancy.shortfall(host, kind.size):
                    self._shortfalls.append(short._replace(reason=f"a released job would use {short.reason}"))
                else:
                    places[outlet] = host
            self._found[number, due] = {n: host for n, host in places.items() if self._is_site[n]} or places
        return self._found[number, due]

    def _forget_places(self) -> None:
        """Room only shrinks, so what had no place still has none."""
        self._found = {key: places for key, places in self._found.items() if not places}

    def _next_of(self, project: int, jobs: Ints, due: bool) -> int | None:
        queue, timing = self._queue, self._timing
        if not len(jobs):
            return None
        first = int(jobs[0])
        kind = self._kinds[queue.kind[first]]
        if due and not kind.able.any():
            return first
        overdue_s = timing.now_s - max(queue.deadline_s[first], queue.ready_s[first])
        starved = due and overdue_s >= timing.patience_s and not self._places(int(queue.kind[first]), due)
        if starved and project not in self._reserving:
            # Or smaller jobs would go on filling each gap before it is large enough.
            self._reserving.add(project)
            self._vacancy.reserve(kind.size, kind.able)
            self._forget_places()
        fits = np.zeros(len(self._kinds), dtype=bool)
        for number in np.unique(queue.kind[jobs]).tolist():
            fits[number] = bool(self._places(number, due))
        window = jobs[fits[queue.kind[jobs]]][:WINDOW]
        if not len(window):
            return None
        if due and queue.deadline_s[window[0]] > queue.ready_s[window[0]]:
            return int(window[0])
        chosen = self._ask_policy(window, due)
        return int(window[max(chosen, 0)]) if due or chosen != ordering.WAIT else None

    def _ask_policy(self, window: Ints, due: bool) -> int:
        queue, timing, vacancy = self._queue, self._timing, self._vacancy
        to_shares = vacancy.three / np.maximum(vacancy.serving @ vacancy.capacity.total @ vacancy.three, 1.0)
        since_s = np.maximum(queue.ready_s[window], 0.0 if due else timing.released_since_s)
        backlog = ordering.Backlog(
            self._sizes[queue.kind[window]] @ to_shares,
            queue.duration_s[window],
            np.maximum(timing.now_s - since_s, 0.0),
        )
        free = vacancy.serving @ np.maximum(vacancy.free, 0.0) @ to_shares
        pool = ordering.Resources(free, self._running.size @ to_shares, self._running.remaining_s)
        return ordering.next_job(backlog, pool, self._scorer, timing.patience_s)


def _grouped(jobs: Ints, project: Ints) -> list[Ints]:
    """Each project's jobs, in their order."""
    jobs = jobs[np.argsort(project[jobs], kind="stable")]
    return np.split(jobs, np.flatnonzero(np.diff(project[jobs])) + 1) if len(jobs) else []
