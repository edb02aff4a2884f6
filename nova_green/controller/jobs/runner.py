"""Takes a job from waiting to its end: creates its server, watches it, and deletes or shelves it.

Each step is recorded before Nova is called, so that the next controller can continue after a crash.

Nova's create call is not safe to repeat. So each call has its own id, `Job.launch`, which is stored first and
is written into the server's description. If Nova's answer is lost, the server is found by that id. If it is
not found in time, the id is abandoned, and a server that appears later with that id is deleted.
"""

import contextlib
import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from nova_green.controller.cloud.job_servers import (
    TAG,
    ConsoleError,
    JobServer,
    JobServerClient,
    Refused,
    mark,
)
from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.cloud.older_clients import completed
from nova_green.controller.jobs.results import ResultReader, Unreadable
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.jobs.records import (
    ENDED,
    EXIT_METADATA_KEY,
    JOB_METADATA_KEY,
    Job,
    JobState,
    Submission,
    exit_status,
)
from nova_green.core.records import Action, Event
from nova_green.db import jobs

LOG = logging.getLogger(__name__)

GONE = ("DELETED", "SOFT_DELETED")
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")
NO_VALID_HOST = "No valid host"
CELL_IS_DOWN = "the cell of its server does not answer"
MAX_BACKOFF_S = 1800.0
GLANCE_PATIENCE_S = 600.0
MAX_SHELVES = 3
MAX_ABANDONED = 20  # the ids of abandoned calls that a job remembers


class Runner:
    def __init__(
        self,
        store: LeaderStore,
        servers: JobServerClient,
        settle_s: float,
        cycle_s: float,
        clock: Callable[[], float],
        console_interval_s: float = 60.0,
        result_timeout_s: float = 1800.0,
    ) -> None:
        self._store, self._servers, self._clock = store, completed(servers), store.steady(clock)
        self._settle_s, self._cycle_s = settle_s, cycle_s
        self._results = ResultReader(self._servers, console_interval_s, self._clock.running_s)
        self._result_timeout_s = result_timeout_s

    def launch(self, job: Job, zone: str | None, project_runs_jobs: bool) -> Job:
        """Create the job's server and return the updated job, which still waits if it is over quota."""
        submission = jobs.load_submission(self._store.database, job.submission)
        assert submission and submission.trust_id, "only an ended submission loses its trust"
        try:
            with self._showing_failure(job, "the controller cannot log in with its trust at present"):
                user = self._servers.as_user(submission.trust_id)
            job = replace(job.without_problem(), launch=secrets.token_hex(8), zone=zone)
            job = replace(job, exit_status=None, console_status=None, console_is_final=False)
            job = self._save(replace(job, state=JobState.STARTING, sent_s=self._clock()))
            with self._showing_failure(job, "Nova did not answer the request for its server"):
                server_id = self._servers.create(user, _create_request(job, submission))
            return self._save(replace(job, server_id=server_id))
        except Refused as refusal:
            job = replace(job, sent_s=None, zone=None)
            # The quota may yet be freed, by the user or by the end of the project's other jobs.
            if refusal.over_quota and (project_runs_jobs or self._clock() < job.deadline_s):
                return self._save(replace(job, state=JobState.WAITING, reason=str(refusal)))
            return self._save(job.ended(JobState.FAILED, str(refusal), self._clock()))

    def follow(self, active: Sequence[Job], all_cells_answer: bool) -> list[Job]:
        """Advance each job that may have a server by one step, and return the updated jobs."""
        listed = self._servers.tagged()
        by_id = {server.id: server for server in listed}
        by_launch = {(server.project_id, server.launch): server for server in listed}
        self._results.begin_cycle(active)
        followed = list(active)
        for number, job in enumerate(active):
            with log_and_continue(f"job {job.id}"):
                if job.server_id:
                    server = by_id.get(job.server_id)
                else:
                    server = by_launch.get((job.project_id, job.launch))
                with self._showing_failure(job, "Nova does not show its server at present"):
                    server = server or self._search(job)
                updated = (
                    self._with_server(job, server) if server else self._without_server(job, all_cells_answer)
                )
                if updated != job:
                    updated = self._save(updated)
                    followed[number] = updated
                if server:
                    with self._showing_failure(updated, "its server cannot be put away at present"):
                        followed[number] = self._act_on(updated, server)
        self._delete_abandoned_servers(listed, {job.server_id for job in followed})
        return followed

    @contextlib.contextmanager
    def _showing_failure(self, job: Job, problem: str) -> Iterator[None]:
        """Tell the user why the job stands still. The error itself may name internal addresses."""
        try:
            yield
        except CloudError:
            if job.problem != problem:
                self._save(job.with_problem(problem, self._clock()))
            raise

    def _save(self, job: Job) -> Job:
        saved = jobs.save_job(self._store.database, job, self._clock(), self._store.token)
        # The job's name and reason are the user's data, so they are not logged.
        LOG.info("Job %s is %s%s", job.id, job.state, f", as server {job.server_id}" if job.server_id else "")
        return saved

    def _search(self, job: Job) -> JobServer | None:
        """Find a server that has lost its tag, or that was created and deleted while no controller ran."""
        if job.server_id:
            return self._servers.get(job.server_id)
        changed = self._servers.changed(job.project_id, self._sent_by_nova_s(job))
        return next((server for server in changed if server.launch == job.launch), None)

    def _sent_by_nova_s(self, job: Job) -> float:
        """When its server was asked for, by Nova's clock."""
        return job.sent_s + self._clock.skew_s if job.sent_s else 0.0

    def _without_server(self, job: Job, all_cells_answer: bool) -> Job:
        """Abandon the create call, but only when its server would surely have been seen by now."""
        may_still_appear = self._clock() - (job.sent_s or 0.0) < self._settle_s
        if not all_cells_answer or may_still_appear:
            return job
        job = replace(job.without_problem(), abandoned=[*job.abandoned, job.launch][-MAX_ABANDONED:])
        return self._end_run(replace(job, outcome=JobState.WAITING, reason="Nova did not take the request"))

    def _with_server(self, job: Job, server: JobServer) -> Job:
        """The job as the status of its server leaves it."""
        if server.status == "UNKNOWN":
            return replace(job, problem=CELL_IS_DOWN, problem_since_s=None)
        if job.state == JobState.ENDING:
            return job.without_problem() if job.problem == CELL_IS_DOWN else job
        failing_since_s, job = job.problem_since_s, job.without_problem()
        job = replace(job, server_id=server.id, host=server.host or job.host, zone=server.zone or job.zone)
        # It is noted now, because the metadata of a deleted server cannot be read.
        if EXIT_METADATA_KEY in server.metadata:
            job = replace(job, exit_status=exit_status(server.metadata, ""))
        if job.cancel:
            return _ending(job, JobState.CANCELLED, "it was cancelled")
        if server.status == "ERROR":
            return _after_error(job, server.fault)
        has_stopped = server.status == "SHUTOFF" and not server.task_state
        if has_stopped or server.status in (*GONE, *SHELVED):
            return self._with_result(job, server, failing_since_s)
        if server.status == "BUILD":
            return job
        return replace(self._results.watch(job, server), state=JobState.RUNNING, reason="")

    def _with_result(self, job: Job, server: JobServer, failing_since_s: float | None) -> Job:
        """End the run of a server that no longer runs, once its result is known or is known to be lost."""
        now_s, has_console = self._clock(), server.status in ("SHUTOFF", "SHELVED") and not server.task_state
        read = self._results.after_shutdown if has_console else self._results.after_removal
        try:
            job = replace(job, exit_status=read(job, server))
        except Unreadable as why:
            return self._without_result(job, str(why))
        except CloudError as error:
            if not failing_since_s:
                LOG.warning("The result of job %s cannot be read at present: %s", job.id, error)
            cause = str(error) if isinstance(error, ConsoleError) else "Nova does not answer"
            since_s = failing_since_s or now_s
            if now_s - since_s < self._result_timeout_s:
                return job.with_problem(f"its result cannot be read yet: {cause}", since_s)
            remedy = "Ask the operator to check Nova on its host"
            return self._without_result(job, f"{cause}, after {now_s - since_s:.0f} s of trying. {remedy}")
        if server.status == "SHUTOFF":
            return _by_exit_status(job, "its server shut down", job.require_status)
        how = "deleted" if server.status in GONE else "shelved"
        # Someone who removes a task's server is unlikely to want its children to start.
        return _by_exit_status(job, f"its server was {how}", job.require_status or job.is_task)

    def _without_result(self, job: Job, why: str) -> Job:
        """It is not run again: the work may well be done, and the next run would be just as unreadable."""
        text = f"job {job.id}, server {job.server_id} on {job.host}: {why}"
        LOG.warning("A job fails because its result cannot be read: %s", text)
        self._store.note(Action(self._clock(), None, Event.RESULT_UNREADABLE, text))
        failed = replace(job, failures=job.failures + 1)
        return _ending(failed, JobState.FAILED, f"its result cannot be read: {why}")

    def _act_on(self, job: Job, server: JobServer) -> Job:
        if job.state == JobState.ENDING:
            return self._free_host(job, server)
        # It is stopped and not deleted, so that the guest can still write its volumes out.
        if job.console_is_final and server.status == "ACTIVE" and not (server.task_state or server.locked):
            self._servers.stop(server.id)
        return job

    def _free_host(self, job: Job, server: JobServer) -> Job:
        """Delete or shelve the server. The job stays `ENDING` until then, so it never has two servers."""
        is_busy = bool(server.task_state) and server.status != "BUILD"
        if server.status == "UNKNOWN" or is_busy:
            return job
        is_last_run = job.outcome in ENDED
        if server.status in GONE or (server.status == "SHELVED_OFFLOADED" and is_last_run):
            self._settle_snapshot(job, server)
            return self._save(self._end_run(job))
        if server.locked:
            self._settle_snapshot(job, server)
            # An admin could override the lock, but we respect it. The job cannot run again beside it.
            outcome = job.outcome if is_last_run else JobState.FAILED
            reason = f"{job.reason}; it is locked, so it is left as it is"
            return self._save(self._end_run(replace(job, outcome=outcome, reason=reason)))
        if server.status == "SHELVED" and is_last_run:
            self._servers.offload(server.id)
            return job
        user_keeps_it = job.on_end == "shelve" and job.outcome in (JobState.SUCCEEDED, JobState.FAILED)
        never_had_a_host = server.status == "ERROR" and not server.host
        if user_keeps_it and not never_had_a_host:
            return self._shelve(job, server)
        self._servers.delete(server.id)
        return job

    def _shelve(self, job: Job, server: JobServer) -> Job:
        """A server that cannot be shelved is left as it is, and its job ends."""
        if server.status != "SHUTOFF":
            refusal = f"it is {server.status}"
        elif job.shelves >= MAX_SHELVES:
            refusal = f"Nova failed {job.shelves} times, as the server's events show"
        elif not (refusal := self._servers.shelve(server.id)):
            return self._save(replace(job.without_problem(), shelves=job.shelves + 1))
        self._settle_snapshot(job, server)
        reason = f"{job.reason}; it cannot be shelved: {refusal}"
        return self._save(self._end_run(replace(job, reason=reason)))

    def _settle_snapshot(self, job: Job, server: JobServer) -> None:
        """If we may have shelved the server. Its owner may already have unshelved or deleted it again."""
        if job.on_end != "shelve":
            return
        needed = server.status not in ("DELETED", "ACTIVE", "SHUTOFF")
        try:
            self._servers.settle_snapshot(server.id, job.project_id, self._sent_by_nova_s(job), needed)
        except CloudError as error:
            now_s = self._clock()
            if now_s - (job.problem_since_s or now_s) < GLANCE_PATIENCE_S:
                raise
            LOG.warning("Job %s ends all the same: %s", job.id, error)

    def _end_run(self, job: Job) -> Job:
        """End the job, or put it back in the queue with a delay that doubles each time."""
        now_s = self._clock()
        if job.outcome in ENDED:
            return job.ended(job.outcome, job.reason, now_s)
        if job.cancel:
            return job.ended(JobState.CANCELLED, "it was cancelled", now_s)
        wait_s = min(self._cycle_s * 2.0 ** min(job.setbacks, 20), MAX_BACKOFF_S)
        job = replace(job, server_id=None, host=None, zone=None, sent_s=None)
        return replace(
            job.without_problem(),
            state=JobState.WAITING,
            not_before_s=now_s + wait_s,
            setbacks=job.setbacks + 1,
        )

    def _delete_abandoned_servers(self, listed: Sequence[JobServer], ours: set[str | None]) -> None:
        others = [server for server in listed if server.job and server.id not in ours]
        if not others:
            return
        owners = {job.id: job for job in jobs.load_jobs(self._store.database, {s.job for s in others})}
        for server in others:
            job = owners.get(server.job)
            if job and job.project_id == server.project_id and server.launch in job.abandoned:
                LOG.warning("Deleting server %s, which came too late for job %s", server.id, job.id)
                with log_and_continue(f"server {server.id}"):
                    self._servers.delete(server.id)


def _ending(job: Job, outcome: str, reason: str) -> Job:
    return replace(job, state=JobState.ENDING, outcome=outcome, reason=reason)


def _after_error(job: Job, fault: str) -> Job:
    found_no_host = job.state == JobState.STARTING and NO_VALID_HOST in fault
    if not found_no_host:
        return _failed(job, f"its server is in ERROR: {fault}")
    if job.hopeless:
        return _ending(job, JobState.FAILED, "no host in its sites can take its flavor")
    return _ending(job, JobState.WAITING, "Nova found no host for it")


def _failed(job: Job, reason: str) -> Job:
    """The job runs again if it has a retry left."""
    job = replace(job, failures=job.failures + 1)
    if job.failures > job.retries:
        return _ending(job, JobState.FAILED, reason)
    return _ending(job, JobState.WAITING, f"run {job.failures} of {job.retries + 1} failed: {reason}")


def _by_exit_status(job: Job, how_it_ended: str, needs_status: bool) -> Job:
    if job.exit_status:
        return _failed(job, f"it reported exit status {job.exit_status}")
    if job.exit_status is None and needs_status:
        return _failed(job, f"{how_it_ended} with no exit status")
    return _ending(job, JobState.SUCCEEDED, how_it_ended)


def _create_request(job: Job, submission: Submission) -> dict[str, Any]:
    """The user's request to Nova, with what is needed to find the server again."""
    request = submission.requests[job.request]
    metadata = {JOB_METADATA_KEY: job.id, "green:run": str(job.failures + 1)}
    if job.is_task:
        metadata |= {"green:workflow": submission.id, "green:task": job.name, "green:kind": job.kind}
    server = request["server"] | {"name": job.name, "description": mark(job)}
    server["metadata"] = server.get("metadata", {}) | metadata
    server["tags"] = [*server.get("tags", ()), TAG]
    if job.zone:
        server["availability_zone"] = job.zone
    return request | {"server": server}
