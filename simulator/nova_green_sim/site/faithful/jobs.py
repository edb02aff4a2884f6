"""A site's work in the faithful mode.

Deferred jobs go through the controller's admission. Urgent work is booted as ordinary servers are, and is
held while a host wakes. If no host could take it, Nova refuses it, and its user tries until one can.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace

import numpy as np

from nova_green.conf import jobs as job_options
from nova_green.core.jobs.admission import (
    WAKE_AHEAD_CYCLES,
    Admission,
    Destination,
    JobShape,
    Queue,
    Running,
    timing_of,
)
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.jobs.run_times import RunTimes
from nova_green.core.sleep.headroom import Demand
from nova_green_sim.site.faithful.hosts import Hosts
from nova_green_sim.site.world import Jobs, State

OPTIONS = SimpleNamespace(**{option.dest: option.default for option in job_options.OPTS})


class Work:
    """It writes each job's start and host into `state`."""

    def __init__(self, jobs: Jobs, hosts: Hosts, state: State, cycle_s: float) -> None:
        self._jobs, self._hosts, self._state, self._cycle_s = jobs, hosts, state, cycle_s
        sizes, self._kind = np.unique(jobs.cores, return_inverse=True)
        self._shapes = [
            JobShape(f"{size} cores", np.array([float(size)]), hosts.hardware.cores >= size) for size in sizes
        ]
        self._deadline_s = jobs.arrival_s + jobs.deadline_s
        self._core_w = ((hosts.hardware.peak_w - hosts.hardware.idle_w) / hosts.hardware.cores).tolist()
        self._run_times, self._released_since_s = RunTimes(), math.inf
        self._arrived = 0
        self._waiting = np.empty(0, dtype=np.intp)  # by deadline
        self._submitted: list[int] = []  # since the last cycle
        self._held: list[int] = []
        self._ends: list[tuple[float, int]] = []  # a heap
        self._stopped: list[int] = []  # deferred jobs that have ended, and whose servers are still there
        self._with_server: dict[int, float] = {}  # the cores of each deferred job that has a server
        self.refused: set[int] = set()
        self.busy_w = self.running_cores = self.backlog_core_s = 0.0

    def run_until(self, end_s: float, pass_time: Callable[[float], None]) -> None:
        """Arrivals and ends. `pass_time` is called before anything that changes the watts."""
        jobs = self._jobs
        while True:
            arrival_s = jobs.arrival_s[self._arrived] if self._arrived < len(jobs.cores) else math.inf
            stop_s = self._ends[0][0] if self._ends else math.inf
            if (now_s := float(min(arrival_s, stop_s))) > end_s:
                return
            if stop_s <= arrival_s:
                pass_time(now_s)
                self._end(heapq.heappop(self._ends)[1], now_s)
                continue
            job, self._arrived = self._arrived, self._arrived + 1
            self.backlog_core_s += jobs.cores[job] * jobs.run_s[job]
            if jobs.deadline_s[job] > 0:
                self._submitted.append(job)
            else:
                pass_time(now_s)
                self._held.append(job)
                self.serve_held(now_s)

    def serve_held(self, now_s: float) -> None:
        self._held = [job for job in self._held if not self._start(job, now_s)]
        served = self._hosts.wake_for(self._jobs.cores[self._held].tolist(), now_s)
        self.refused.update(job for job, has_host in zip(self._held, served, strict=True) if not has_host)

    def admit(
        self, now_s: float, site: Destination, headroom: Sequence[Demand]
    ) -> tuple[Admission, list[Demand]]:
        """One run of the controller's job task. Returns it, and the capacity that it wants woken."""
        jobs, hosts = self._jobs, self._hosts
        if self._submitted:
            waiting = np.concatenate((self._waiting, self._submitted))
            self._waiting, self._submitted = waiting[np.argsort(self._deadline_s[waiting], kind="stable")], []
        ended_cores = float(jobs.cores[self._stopped].sum())
        if held_cores := float(hosts.used_by_jobs.sum()):
            self._run_times.observe(self._cycle_s, held_cores, ended_cores)
        self._released_since_s = min(self._released_since_s, now_s) if site.release > 0 else math.inf

        waiting, serving = self._waiting, hosts.serving()
        queue = Queue(
            np.zeros(len(waiting), dtype=np.intp),
            self._kind[waiting],
            self._deadline_s[waiting],
            jobs.arrival_s[waiting],
            np.full(len(waiting), math.nan),
        )
        free = FreeCapacity(hosts.capacity(), serving, ~serving, hosts.w_per_cpu, headroom)
        free.used_by_jobs[:, 0] = hosts.used_by_jobs
        sizes = np.fromiter(self._with_server.values(), float)
        running = Running(np.zeros(len(sizes), dtype=np.intp), sizes[:, None], sizes * math.nan)
        timing = timing_of(
            now_s, OPTIONS, self._cycle_s, hosts.wake_s, self._released_since_s, self._run_times.mean_s
        )
        # By the earliest deadline: the queue policy weighs three resources, and these hosts have one.
        admission = Admission(queue, self._shapes, [site], free, running, timing, scorer=None)
        started: list[int] = []
        while len(started) < OPTIONS.max_starts_per_cycle and (offer := admission.offer()):
            self._start(int(waiting[offer.job]), now_s, offer.hosts[0])
            admission.record_attempt(offer, 0)
            started.append(offer.job)
        if started:
            self._waiting = np.delete(waiting, started)
        # It deletes the servers that it found stopped, but could not count on their cores yet.
        for job in self._stopped:
            cores, host = self._with_server.pop(job), self._state.host_of[job]
            hosts.used[host] -= cores
            hosts.used_by_jobs[host] -= cores
        self._stopped = []
        return admission, admission.unmet_demands(WAKE_AHEAD_CYCLES * OPTIONS.max_starts_per_cycle)

    def _start(self, job: int, now_s: float, host: int | None = None) -> bool:
        cores, hosts = float(self._jobs.cores[job]), self._hosts
        if (host := hosts.place(cores) if host is None else host) is None:
            return False
        self._state.start_s[job], self._state.host_of[job] = now_s, host
        hosts.used[host] += cores
        if self._jobs.deadline_s[job] > 0:
            hosts.used_by_jobs[host] += cores
            self._with_server[job] = cores
        self.running_cores += cores
        self.busy_w += cores * self._core_w[host]
        heapq.heappush(self._ends, (now_s + float(self._jobs.run_s[job]), job))
        return True

    def _end(self, job: int, now_s: float) -> None:
        cores, host = float(self._jobs.cores[job]), self._state.host_of[job]
        self.running_cores -= cores
        self.busy_w -= cores * self._core_w[host]
        if job in self._with_server:
            self._stopped.append(job)
        else:
            self._hosts.used[host] -= cores
            if self._held:
                self.serve_held(now_s)
