"""One job's way from waiting to its end. Each step is recorded first, so it survives a kill anywhere.

Nova's create call cannot be made twice safely. So each call has its own mark, which is stored beforehand and
which the server bears. If the answer is lost, the server is found by its mark; if it is not found in good
time the mark is abandoned, and a server that bears an abandoned mark is deleted on sight.
"""

import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from nova_green.controller.cloud.job_servers import TAG, JobServer, JobServerClient, Refused, mark
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.jobs.records import ENDED, EXIT_METADATA_KEY, Job, JobState, Submission, exit_status
from nova_green.db import jobs

LOG = logging.getLogger(__name__)

GONE = ("DELETED", "SOFT_DELETED")
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")
NO_ROOM = "No valid host"
MAX_BACKOFF_S = 1800.0
MAX_ABANDONED = 20


class Runner:
    def __init__(
        self,
        store: LeaderStore,
        servers: JobServerClient,
        settle_s: float,
        cycle_s: float,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._servers, self._clock = store, servers, clock
        self._settle_s, self._cycle_s = settle_s, cycle_s

    def launch(self, job: Job, zone: str | None, project_runs_jobs: bool) -> Job:
        """The job as it then is. It is still waiting if its project is over its quota."""
        submission = jobs.load_submission(self._store.database, job.submission)
        assert submission and submission.trust_id, "only an ended submission loses its trust"
        try:
            user = self._servers.as_user(submission.trust_id)
            job = replace(job, launch=secrets.token_hex(8), zone=zone, exit_status=None)
            job = self._save(replace(job, state=JobState.STARTING, sent_s=self._clock()))
            return self._save(replace(job, server_id=self._servers.create(user, _body(job, submission))))
        except Refused as refusal:
            job = replace(job, sent_s=None, zone=None)
            # The quota may yet be freed, by the user or by the end of the project's other jobs.
            if refusal.over_quota and (project_runs_jobs or self._clock() < job.deadline_s):
                return self._save(replace(job, state=JobState.WAITING, reason=str(refusal)))
            return self._save(job.ended(JobState.FAILED, str(refusal), self._clock()))

    def follow(self, active: Sequence[Job], all_cells_answer: bool) -> list[Job]:
        """Take each job that may have a server one step on. Returns them as they then are."""
        listed = self._servers.tagged()
        by_id = {server.id: server for server in listed}
        by_launch = {(server.project_id, server.launch): server for server in listed}
        followed = list(active)
        for number, job in enumerate(active):
            with log_and_continue(f"job {job.id}"):
                server = (
                    by_id.get(job.server_id) if job.server_id else by_launch.get((job.project_id, job.launch))
                )
                server = server or self._search(job)
                step = self._seen(job, server) if server else self._unseen(job, all_cells_answer)
                if step != job:
                    followed[number] = step = self._save(step)
                if server and step.state == JobState.ENDING:
                    followed[number] = self._clear(step, server)
        self._remove_strays(listed, {job.server_id for job in followed})
        return followed

    def _save(self, job: Job) -> Job:
        saved = jobs.save_job(self._store.database, job, self._clock(), self._store.token)
        # Neither the name nor the reason, which are the user's.
        LOG.info("Job %s is %s%s", job.id, job.state, f", as server {job.server_id}" if job.server_id else "")
        return saved

    def _search(self, job: Job) -> JobServer | None:
        """It may have lost its tag, or have come and gone while no controller ran."""
        if job.server_id:
            return self._servers.get(job.server_id)
        changed = self._servers.changed(job.project_id, job.sent_s or 0.0)
        return next((server for server in changed if server.launch == job.launch), None)

    def _unseen(self, job: Job, all_cells_answer: bool) -> Job:
        if not all_cells_answer or self._clock() - (job.sent_s or 0.0) < self._settle_s:
            return job
        job = replace(job, abandoned=[*job.abandoned, job.launch][-MAX_ABANDONED:])
        return self._conclude(replace(job, outcome=JobState.WAITING, reason="Nova did not take the request"))

    def _seen(self, job: Job, server: JobServer) -> Job:
        if server.status == "UNKNOWN" or job.state == JobState.ENDING:
            return job
        job = replace(job, server_id=server.id, host=server.host or job.host, zone=server.zone or job.zone)
        # Noted now, as a deleted server's metadata cannot be read.
        if EXIT_METADATA_KEY in server.metadata:
            job = replace(job, exit_status=exit_status(server.metadata, ""))
        if job.cancel:
            return _ending(job, JobState.CANCELLED, "it was cancelled")
        if server.status == "ERROR" and job.state == JobState.STARTING and NO_ROOM in server.fault:
            if job.hopeless:
                return _ending(job, JobState.FAILED, "no host in its sites can take its flavor")
            return _ending(job, JobState.WAITING, "Nova found no host for it")
        if server.status == "ERROR":
            return _failed(job, f"its server is in ERROR: {server.fault}")
        if server.status == "SHUTOFF" and not server.task_state:
            if job.exit_status is None:
                job = replace(job, exit_status=exit_status({}, self._servers.console(server.id)))
            return _judged(job, "its server shut down", job.require_status)
        if server.status in (*GONE, *SHELVED):
            what = "deleted" if server.status in GONE else "shelved"
            # Someone who removes a task's server hardly means its children to start.
            return _judged(job, f"its server was {what}", job.require_status or job.is_task)
        return job if server.status == "BUILD" else replace(job, state=JobState.RUNNING, reason="")

    def _clear(self, job: Job, server: JobServer) -> Job:
        """Free the host. The next state is entered only then, so a job never has two servers."""
        if server.status == "UNKNOWN" or (server.task_state and server.status != "BUILD"):
            return job
        keep = job.on_end == "shelve" and job.outcome in (JobState.SUCCEEDED, JobState.FAILED)
        if server.status in GONE or (server.status == "SHELVED_OFFLOADED" and job.outcome in ENDED):
            return self._save(self._conclude(job))
        if server.locked:
            # As an admin we could overrule the lock.
            outcome = job.outcome if job.outcome in ENDED else JobState.FAILED
            reason = f"{job.reason}; it is locked, so it is left as it is"
            return self._save(self._conclude(replace(job, outcome=outcome, reason=reason)))
        if server.status == "SHELVED" and job.outcome in ENDED:
            self._servers.offload(server.id)
        elif not keep or (server.status == "ERROR" and not server.host):
            self._servers.delete(server.id)
        elif (
            why := self._servers.shelve(server.id) if server.status == "SHUTOFF" else f"it is {server.status}"
        ):
            return self._save(
                self._conclude(replace(job, reason=f"{job.reason}; it cannot be shelved: {why}"))
            )
        return job

    def _conclude(self, job: Job) -> Job:
        now_s = self._clock()
        if job.outcome in ENDED:
            return job.ended(job.outcome, job.reason, now_s)
        if job.cancel:
            return job.ended(JobState.CANCELLED, "it was cancelled", now_s)
        wait_s = min(self._cycle_s * 2.0 ** min(job.setbacks, 20), MAX_BACKOFF_S)
        gone = replace(job, server_id=None, host=None, zone=None, sent_s=None)
        return replace(gone, state=JobState.WAITING, not_before_s=now_s + wait_s, setbacks=job.setbacks + 1)

    def _remove_strays(self, listed: Sequence[JobServer], ours: set[str | None]) -> None:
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


def _failed(job: Job, reason: str) -> Job:
    job = replace(job, failures=job.failures + 1)
    if job.failures > job.retries:
        return _ending(job, JobState.FAILED, reason)
    return _ending(job, JobState.WAITING, f"run {job.failures} of {job.retries + 1} failed: {reason}")


def _judged(job: Job, what: str, needs_status: bool) -> Job:
    if job.exit_status:
        return _failed(job, f"it reported exit status {job.exit_status}")
    if job.exit_status is None and needs_status:
        return _failed(job, f"{what} with no exit status")
    return _ending(job, JobState.SUCCEEDED, what)


def _body(job: Job, submission: Submission) -> dict[str, Any]:
    request = submission.requests[job.request]
    ours = {"green:job": job.id, "green:run": str(job.failures + 1)}
    if job.is_task:
        ours |= {"green:workflow": submission.id, "green:task": job.name, "green:kind": job.kind}
    server = request["server"] | {"name": job.name, "description": mark(job)}
    server["metadata"], server["tags"] = server.get("metadata", {}) | ours, [*server.get("tags", ()), TAG]
    return request | {"server": server | ({"availability_zone": job.zone} if job.zone else {})}
