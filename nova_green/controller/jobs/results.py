"""Finds out what a job's guest has reported, and tells "it reported nothing" from "we cannot know"."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from nova_green.controller.cloud.job_servers import CONSOLE_LINES, ConsoleError, JobServer, JobServerClient
from nova_green.core.jobs.records import Job, JobState
from nova_green.core.jobs.results import may_be_cut, read_report

MAX_WATCHED_PER_CYCLE = 20
# A call to a dead host ends only with its timeout, so that host's other consoles are left for this long.
SILENT_HOST_S = 120.0
FINAL_LINE = "let the guest print `nova-green: exit N final` and wait"


class Unreadable(Exception):
    """The guest may have reported a failure, and no later try can find out. The text is for the user."""


class ResultReader:
    def __init__(self, servers: JobServerClient, interval_s: float, clock: Callable[[], float]) -> None:
        self._servers, self._interval_s, self._clock = servers, interval_s, clock
        self._watched_s: dict[str, float] = {}  # by job
        self._due: set[str] = set()
        self._silent_until_s: dict[str | None, float] = {}  # by host

    def begin_cycle(self, active: Sequence[Job]) -> None:
        """Choose the running jobs whose consoles are read in this cycle: those that have waited longest."""
        now_s = self._clock()
        self._watched_s = {
            job.id: self._watched_s.get(job.id, job.sent_s or 0.0)
            for job in active
            if job.state == JobState.RUNNING and not job.console_is_final
        }
        oldest = sorted(self._watched_s, key=self._watched_s.__getitem__)[:MAX_WATCHED_PER_CYCLE]
        self._due = {job for job in oldest if abs(now_s - self._watched_s[job]) >= self._interval_s}
        self._watched_s |= dict.fromkeys(self._due, now_s)

    def watch(self, job: Job, server: JobServer) -> Job:
        """Note what a running guest has printed so far. A failure loses nothing, as it is asked again."""
        if job.id not in self._due:
            return job
        try:
            return _noted(job, self._console(server, CONSOLE_LINES))
        except ConsoleError:
            return job

    def after_shutdown(self, job: Job, server: JobServer) -> int | None:
        """The exit status, or None if the guest surely reported none. A CloudError is temporary."""
        if job.exit_status is not None or job.console_is_final:
            return _known_status(job)
        try:
            console = self._console(server, None)
        except ConsoleError as error:
            if not error.is_permanent:
                raise
            return _known_status_or_raise(
                job,
                f"Nova shows no console of its stopped server (HTTP {error.http_status}). Ask the operator "
                f"to run nova-green-compute on the hosts, or {FINAL_LINE}",
            )
        if report := read_report(console):
            return report.status
        if may_be_cut(console):
            return _known_status_or_raise(
                job,
                "Nova shows only the last 100 KiB of its console, and they hold no exit status. "
                f"Print the status last, or {FINAL_LINE}",
            )
        return _known_status(job)

    def after_removal(self, job: Job, server: JobServer) -> int | None:
        """The same for a server that was deleted or offloaded, and whose console is gone with it.

        To remove a running server is a way to end its job. One that had shut down may have left a result.
        """
        status = _known_status(job)
        if status is None and self._servers.had_stopped(server.id):
            raise Unreadable(
                "its server shut down, and was deleted or shelved before its console was read. "
                "Leave a stopped server alone until its job has ended"
            )
        return status

    def _console(self, server: JobServer, lines: int | None) -> str:
        if self._clock() < self._silent_until_s.get(server.host, -math.inf):
            raise ConsoleError(None)
        try:
            return self._servers.console(server.id, lines)
        except ConsoleError as error:
            if error.http_status is None:
                self._silent_until_s[server.host] = self._clock() + SILENT_HOST_S
            raise


def _noted(job: Job, console: str) -> Job:
    report = read_report(console)
    return replace(job, console_status=report.status, console_is_final=report.is_final) if report else job


def _known_status(job: Job) -> int | None:
    """From the metadata, or from the console of the running guest.

    A 0 that was not final does not count: a later line or a later boot may have failed, unseen.
    """
    if job.exit_status is not None:
        return job.exit_status
    return job.console_status if job.console_status or job.console_is_final else None


def _known_status_or_raise(job: Job, why_unreadable: str) -> int:
    status = _known_status(job)
    if status is None:
        raise Unreadable(why_unreadable)
    return status
