"""A cycle's round of jobs: follow those that run, start those that may, and ask for the hosts they need."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nova_green.controller.cloud.job_servers import JobServerClient
from nova_green.controller.jobs.backlog import Backlog
from nova_green.controller.jobs.routing import Router
from nova_green.controller.jobs.runner import Runner
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.jobs.admission import Admission, Queue, Timing
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.jobs.records import ACTIVE, ZONE_SEPARATOR, Job, JobState
from nova_green.core.records import Phase
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import DAY_S
from nova_green.db import jobs, settings
from nova_green.policy.file import Policy, PolicyError, policy_path
from nova_green.policy.watch import WatchedPolicy

LOG = logging.getLogger(__name__)

QUEUE_RULE, ROUTING_RULE = "earliest-deadline", "green-surplus"
# A host's waking is measured, and the next may be slower.
WAKE_MARGIN = 1.5
# After Nova has refused a project for its quota, and unless one of its jobs ends.
QUOTA_PAUSE_CYCLES = 4
# Hosts are woken for this many cycles' worth of a project's jobs, since it may not have the quota for more.
WISHED_CYCLES = 4
MAX_ERRORS = 3  # in a round, after which Nova is left in peace

Policies = tuple[Callable[[], Policy | None], Callable[[], Policy | None]]


def open_policies(options: Any, interval_s: float) -> Policies:
    """Those of the queue and of routing."""

    def watched(name: str, kind: str, rule: str) -> Callable[[], Policy | None]:
        return (
            (lambda: None)
            if name == rule
            else WatchedPolicy(policy_path(name, kind), kind, interval_s).current
        )

    return watched(options.queue_policy, "queue", QUEUE_RULE), watched(
        options.routing_policy, "routing", ROUTING_RULE
    )


class JobTask(BackgroundTask):
    name = "the round of jobs"

    def __init__(
        self,
        store: LeaderStore,
        servers: JobServerClient,
        links: Sequence[SiteLink],
        policies: Policies,
        config: Any,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._servers, self._links, self._clock = store, servers, links, clock
        self._queue_policy, self._routing_policy = policies
        self._options, self._cycle_s = config.green_jobs, config.green_activation.interval_s
        self._runner = Runner(store, servers, self._options.settle_s, self._cycle_s, clock)
        self._desk_open = False
        self._paused_until_s: dict[str, float] = {}
        self._released_since_s = math.inf
        self._round_s = 0.0

    def run(self, arrays: HostArrays, statuses: HostStatus, spares: Sequence[Demand], wake_s: float) -> None:
        database, started_s = self._store.database, self._clock()
        if not self._desk_open:
            desk = {
                "trustee": self._servers.own_user(),
                "sites": {link.name: link.zone for link in self._links},
            }
            settings.save_setting(database, jobs.DESK, desk)
            self._desk_open = True
        if self._store.maintenance:
            self._wish(arrays, [])
            return
        before = active = jobs.active_jobs(database)
        if before or jobs.has_submissions(database):
            followed = self._runner.follow(before, statuses.is_whole)
            active = [job for job in followed if job.state in ACTIVE]
            for job in followed:
                if job.state not in ACTIVE:
                    self._paused_until_s.pop(job.project_id, None)
        # The snapshot is older than what has just been seen, and may lack these.
        unplaced = {job.id for job in before if job.state == JobState.STARTING and not job.host}
        self._release(arrays, statuses, spares, wake_s, active, unplaced)
        self._tidy()
        self._round_s = self._clock() - started_s

    def _release(
        self,
        arrays: HostArrays,
        statuses: HostStatus,
        spares: Sequence[Demand],
        wake_s: float,
        active: list[Job],
        unplaced: set[str],
    ) -> None:
        options, now_s = self._options, self._clock()
        router = Router(self._links, arrays, statuses, self._routing_policy, options.transfer_mb_per_s * 1e6)
        releasing = any(outlet.release > 0 for outlet in router.outlets)
        self._released_since_s = min(self._released_since_s, now_s) if releasing else math.inf
        self._paused_until_s = {
            key: until_s for key, until_s in self._paused_until_s.items() if until_s > now_s
        }
        rows = jobs.waiting_rows(self._store.database, now_s)
        vacancy = self._vacancy(arrays, statuses, spares)
        backlog = Backlog(arrays, statuses, vacancy)
        seqs, queue = backlog.queue(rows, self._paused_until_s.keys())
        running = backlog.running(active, unplaced, now_s)
        cycle_s = self._cycle_s + self._round_s
        timing = Timing(
            now_s,
            lead_s=options.lead_s + 2 * cycle_s,
            wake_s=WAKE_MARGIN * wake_s + 2 * cycle_s,
            s_per_start=cycle_s / options.max_starts_per_cycle,
            patience_s=options.patience_s,
            released_since_s=self._released_since_s,
        )
        releaser = Admission(queue, backlog.kinds, router.outlets, vacancy, running, timing, self._scorer())
        self._start_jobs(releaser, router, seqs, queue, {job.project_id for job in active}, statuses)
        self._wish(arrays, releaser.wishes(WISHED_CYCLES * options.max_starts_per_cycle))
        for number, link in enumerate(self._links):
            link.waiting = releaser.waiting(number)

    def _start_jobs(
        self,
        releaser: Admission,
        router: Router,
        seqs: NDArray[np.intp],
        queue: Queue,
        running_projects: set[str],
        statuses: HostStatus,
    ) -> None:
        errors = 0
        for _ in range(self._options.max_starts_per_cycle):
            if errors >= MAX_ERRORS or not (offer := releaser.offer()):
                return
            job, outlet = jobs.load_job(self._store.database, seq=int(seqs[offer.job])), None
            if job and job.state == JobState.WAITING and (offer.hosts or statuses.is_whole):
                errors += 1
                with log_and_continue(f"job {job.id}"):
                    # Where no host that we know could take it, Nova has the last word.
                    zone = job.zones.partition(ZONE_SEPARATOR)[0] or None
                    if offer.hosts:
                        outlet = router.choose(job, list(offer.hosts), releaser.busy)
                        zone = router.zone(job, offer.hosts[outlet])
                    job = replace(job, hopeless=not offer.hosts)
                    job = self._runner.launch(job, zone, job.project_id in running_projects)
                    errors -= 1
                if job.state == JobState.STARTING:
                    running_projects.add(job.project_id)
                elif job.state == JobState.WAITING:
                    self._paused_until_s[job.project_id] = self._clock() + QUOTA_PAUSE_CYCLES * self._cycle_s
                    releaser.pause(int(queue.project[offer.job]))
            releaser.settle(offer, outlet if job and job.state == JobState.STARTING else None)

    def _vacancy(self, arrays: HostArrays, statuses: HostStatus, spares: Sequence[Demand]) -> FreeCapacity:
        serving = np.array([statuses.serves(host) for host in arrays.names])
        resting = arrays.mask(
            host for host, one in list(self._store.records.items()) if one.phase != Phase.AWAKE
        )
        return FreeCapacity(arrays.capacity, serving, resting, arrays.curves_w[:, -1] / arrays.cpus, spares)

    def _scorer(self) -> Any:
        def score(features: NDArray[np.float32]) -> NDArray[np.float32]:
            assert policy
            try:
                return policy.score(features)
            except PolicyError as error:
                LOG.error("The queue policy failed, and the earliest deadline is next: %s", error)
                return -np.arange(len(features), dtype=np.float32)

        return score if (policy := self._queue_policy()) else None

    def _tidy(self) -> None:
        database, now_s = self._store.database, self._clock()
        for submission in jobs.expired_submissions(database, now_s):
            jobs.fail_queued(database, submission, "its trust expired before it could start", now_s)
        for spent in jobs.spent_trusts(database):
            if spent.trust_id:
                self._servers.remove_trust(spent.trust_id)
            jobs.forget_trust(database, spent.id)
        jobs.purge_submissions(database, now_s - self._options.keep_days * DAY_S)
