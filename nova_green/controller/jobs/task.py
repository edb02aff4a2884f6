"""Runs users' jobs: follows those that run, starts those that may, and asks for the hosts that they need."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nova_green.controller.cloud.job_servers import NEEDS_PASSWORD, JobServerClient
from nova_green.controller.cloud.older_clients import completed
from nova_green.controller.jobs.backlog import Backlog
from nova_green.controller.jobs.routing import Router
from nova_green.controller.jobs.runner import Runner
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.jobs.admission import WAKE_AHEAD_CYCLES, Admission, Offer, Queue, timing_of
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.jobs.queue import Scorer
from nova_green.core.jobs.records import ACTIVE, ZONE_SEPARATOR, Job, JobState
from nova_green.core.jobs.run_times import ASSUMED_DURATION_S, RunTimes
from nova_green.core.records import Phase
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import DAY_S
from nova_green.db import jobs, settings
from nova_green.policy.file import Policy
from nova_green.policy.source import PolicyError, policy_path
from nova_green.policy.watch import WatchedPolicy

LOG = logging.getLogger(__name__)

QUEUE_RULE, ROUTING_RULE = "earliest-deadline", "green-surplus"
# A project whose job could not start, as when it is over quota, waits this long or until one job ends.
QUOTA_PAUSE_CYCLES = 4
MAX_ERRORS = 3  # after this many failed starts, no more are tried in the same cycle
# A simulated clock may skip a day to let jobs age. The machine's clock is never believed in that.
MAX_SIMULATED_SKIP_S = 1.5 * DAY_S

HOLDING = (JobState.STARTING, JobState.RUNNING)

Policies = tuple[Callable[[], Policy | None], Callable[[], Policy | None]]


def open_policies(options: Any, interval_s: float) -> Policies:
    """The queue policy and the routing policy. Each function returns None when the rule must be used."""

    def watch(name: str, kind: str, rule: str) -> Callable[[], Policy | None]:
        if name == rule:
            return lambda: None
        return WatchedPolicy(policy_path(name, kind), kind, interval_s).current

    queue_policy = watch(options.queue_policy, "queue", QUEUE_RULE)
    routing_policy = watch(options.routing_policy, "routing", ROUTING_RULE)
    return queue_policy, routing_policy


class JobTask(BackgroundTask):
    name = "the job task"

    def __init__(
        self,
        store: LeaderStore,
        servers: JobServerClient,
        links: Sequence[SiteLink],
        policies: Policies,
        config: Any,
        clock: Callable[[], float],
    ) -> None:
        servers = completed(servers)
        self._store, self._servers, self._links, self._clock = store, servers, links, store.steady(clock)
        self._queue_policy, self._routing_policy = policies
        self._options, self._cycle_s = config.green_jobs, config.green_activation.interval_s
        waits_s = self._options.console_interval_s, self._options.result_timeout_s
        self._runner = Runner(store, servers, self._options.settle_s, self._cycle_s, clock, *waits_s)
        self._info_published = self._can_start_jobs = False
        self._paused_until_s: dict[str, float] = {}  # by project
        self._released_since_s = math.inf  # since when some site has been releasing jobs
        self._expired: set[str] = set()  # the submissions whose trust the last run found expired
        self._last_run_s = 0.0  # how long the last run took
        self._outlook: dict[str, Any] = {}  # as last stored
        self._run_times: defaultdict[str, RunTimes] = defaultdict(RunTimes)  # by project
        self._timed_s = self._clock.running_s()

    def run(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand], wake_s: float
    ) -> None:
        started_s = self._clock()
        if not self._info_published:
            self._publish_info()
        if self._store.maintenance:
            self._ask_for(arrays, [])
            return
        before = jobs.active_jobs(self._store.database)
        active = self._follow(before, statuses)
        self._time_jobs(before, active)
        # The cycle read Placement before Nova was asked about these jobs, so it may not count them.
        unplaced = {job.id for job in before if job.state == JobState.STARTING and not job.host}
        if self._can_start_jobs:
            self._admit(arrays, statuses, headroom, wake_s, active, unplaced)
        self._clean_up()
        self._last_run_s = self._clock() - started_s

    def _publish_info(self) -> None:
        """The API accepts no job until this is stored."""
        info = {"trustee": self._servers.own_user(), "sites": {link.name: link.zone for link in self._links}}
        self._can_start_jobs = self._servers.can_use_trusts()
        if not self._can_start_jobs:
            LOG.warning("No job is accepted or started. %s", NEEDS_PASSWORD)
            info["closed"] = f"the controller cannot use keystone trusts. {NEEDS_PASSWORD}"
        settings.save_setting(self._store.database, jobs.CONTROLLER_INFO, info)
        self._info_published = True

    def _follow(self, active: list[Job], statuses: HostStatus) -> list[Job]:
        """Returns the jobs that are still active."""
        # Even with no active job, the server of an abandoned call may appear and must be deleted.
        if not active and not jobs.has_submissions(self._store.database):
            return []
        followed = self._runner.follow(active, statuses.is_whole)
        for job in followed:
            if job.state not in ACTIVE:
                self._paused_until_s.pop(job.project_id, None)
        return [job for job in followed if job.state in ACTIVE]

    def _admit(
        self,
        arrays: HostArrays,
        statuses: HostStatus,
        headroom: Sequence[Demand],
        wake_s: float,
        active: list[Job],
        unplaced: set[str],
    ) -> None:
        """Start the jobs that may start, and tell the planner and the sites about those that still wait."""
        options, now_s, running_s = self._options, self._clock(), self._clock.running_s()
        router = Router(self._links, arrays, statuses, self._routing_policy, options.transfer_mb_per_s * 1e6)
        releasing = any(destination.release > 0 for destination in router.destinations)
        self._released_since_s = min(self._released_since_s, running_s) if releasing else math.inf
        self._paused_until_s = {
            project: until_s for project, until_s in self._paused_until_s.items() if until_s > running_s
        }

        rows = jobs.waiting_rows(self._store.database, now_s)
        free_capacity = self._free_capacity(arrays, statuses, headroom)
        backlog = Backlog(arrays, statuses, free_capacity)
        seqs, queue = backlog.queue(rows, self._paused_until_s.keys())
        running = backlog.running(active, unplaced, now_s)
        cycle_s, released_since_s = (
            self._cycle_s + self._last_run_s,
            self._released_since_s + now_s - running_s,
        )
        usual_s = np.array(
            [self._run_times[project].mean_s for project in backlog.projects] or [ASSUMED_DURATION_S]
        )
        timing = timing_of(now_s, options, cycle_s, wake_s, released_since_s, usual_s)
        admission = Admission(
            queue, backlog.shapes, router.destinations, free_capacity, running, timing, self._scorer()
        )
        self._start_jobs(admission, router, seqs, queue, {job.project_id for job in active}, statuses)

        self._ask_for(arrays, admission.unmet_demands(WAKE_AHEAD_CYCLES * options.max_starts_per_cycle))
        # The servers of the jobs that are ending will be gone by the next cycle.
        used = free_capacity.used_by_jobs - backlog.used_by(
            [job for job in active if job.state not in HOLDING]
        )
        self._store.used_by_jobs = (arrays.names, arrays.capacity.resources), used
        for number, link in enumerate(self._links):
            link.waiting = admission.waiting(number)
        ahead = {
            link.name: [
                [float(queue.deadline_s[job]), int(seqs[job]), work_h, lead_s]
                for job, work_h, lead_s in admission.work_ahead(number)
            ]
            for number, link in enumerate(self._links)
        }
        self._publish_outlook({"lead_s": round(admission.lead_s), "ahead": ahead})

    def _publish_outlook(self, outlook: dict[str, Any]) -> None:
        if outlook != self._outlook:
            settings.save_setting(self._store.database, jobs.QUEUE_OUTLOOK, outlook)
            self._outlook = outlook

    def _time_jobs(self, before: Sequence[Job], after: Sequence[Job]) -> None:
        """Of the active jobs, as they were before and after they were followed."""
        running_s, held_cpus, ended_cpus = self._clock.running_s(), Counter[str](), Counter[str]()
        # A run that has failed says nothing of how long the work takes.
        unfinished = {job.id for job in after if job.state in HOLDING or job.outcome != JobState.SUCCEEDED}
        for job in before:
            if job.state in HOLDING:
                held_cpus[job.project_id] += job.vcpus
                ended_cpus[job.project_id] += 0 if job.id in unfinished else job.vcpus
        for project, cpus in held_cpus.items():
            self._run_times[project].observe(running_s - self._timed_s, cpus, ended_cpus[project])
        self._timed_s = running_s

    def _start_jobs(
        self,
        admission: Admission,
        router: Router,
        seqs: NDArray[np.intp],
        queue: Queue,
        running_projects: set[str],
        statuses: HostStatus,
    ) -> None:
        errors = 0
        for _ in range(self._options.max_starts_per_cycle):
            if errors >= MAX_ERRORS or not (offer := admission.offer()):
                return
            job = jobs.load_job(self._store.database, seq=int(seqs[offer.job]))
            # A job that no known host could take must not fail while a cell does not answer.
            host_may_be_hidden = not offer.hosts and not statuses.is_whole
            if job is None or job.state != JobState.WAITING or host_may_be_hidden:
                admission.record_attempt(offer, None)
                continue

            destination = None
            if launched := self._launch(job, offer, admission, router, job.project_id in running_projects):
                job, destination = launched
            else:
                errors += 1
            if job.state == JobState.STARTING:
                running_projects.add(job.project_id)
            elif job.state == JobState.WAITING:
                pause_s = QUOTA_PAUSE_CYCLES * self._cycle_s
                self._paused_until_s[job.project_id] = self._clock.running_s() + pause_s
                admission.pause(int(queue.project[offer.job]))
            admission.record_attempt(offer, destination if job.state == JobState.STARTING else None)

    def _launch(
        self, job: Job, offer: Offer, admission: Admission, router: Router, project_runs_jobs: bool
    ) -> tuple[Job, int | None] | None:
        """The updated job and its destination, or None after an error, which is logged."""
        with log_and_continue(f"job {job.id}"):
            if offer.hosts:
                destination = router.choose(job, list(offer.hosts), admission.busy)
                zone = router.zone(job, offer.hosts[destination])
            else:
                # No host that we know could take it. Nova is asked anyway, and its refusal is final.
                destination, zone = None, job.zones.partition(ZONE_SEPARATOR)[0] or None
            job = replace(job, hopeless=not offer.hosts)
            return self._runner.launch(job, zone, project_runs_jobs), destination
        return None

    def _free_capacity(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand]
    ) -> FreeCapacity:
        serving = np.array([statuses.serves(host) for host in arrays.names])
        records = list(self._store.records.items())  # a copy, because other threads change them
        resting = arrays.mask(host for host, record in records if record.phase != Phase.AWAKE)
        return FreeCapacity(arrays.capacity, serving, resting, arrays.curves_w[:, -1] / arrays.cpus, headroom)

    def _scorer(self) -> Scorer | None:
        if not (policy := self._queue_policy()):
            return None

        def score(features: NDArray[np.float32]) -> NDArray[np.float32]:
            try:
                return policy.score(features)
            except PolicyError as error:
                LOG.error("The queue policy failed, so the job with the earliest deadline is next: %s", error)
                return -np.arange(len(features), dtype=np.float32)

        return score

    def _clean_up(self) -> None:
        database, clock, now_s = self._store.database, self._clock, self._clock()
        skipped_s = clock.step_s if not clock.is_real and 0 < clock.step_s <= MAX_SIMULATED_SKIP_S else 0.0
        # Two runs must agree, so that one wrong reading of the time ends no job.
        before, self._expired = (
            self._expired,
            set(jobs.expired_submissions(database, clock.surely_s() + skipped_s)),
        )
        for submission in before & self._expired:
            jobs.fail_queued(database, submission, "its trust expired before it could start", now_s)
        jobs.purge_submissions(database, clock.ago_s(self._options.keep_days * DAY_S) + skipped_s)
        for ended in jobs.ended_with_trust(database):
            if ended.trust_id:
                self._servers.remove_trust(ended.trust_id)
            jobs.forget_trust(database, ended.id)
