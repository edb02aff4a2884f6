"""Jobs and their submissions. The API and the controller both write here."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sa

from nova_green.core.jobs.records import ACTIVE, ENDED, QUEUED, Job, JobState, Submission, unblock_tasks
from nova_green.db import settings
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.host_reports import from_json, to_row
from nova_green.db.models import JOBS, SUBMISSIONS

# The setting with what the API needs to know of the controller: {"trustee": user id, "sites": {name: zone}}.
CONTROLLER_INFO = "job_desk"
# The setting from which the API tells when a job will start: {"lead_s": how long before its deadline a job is
# due, "ahead": {site: of some jobs, [deadline, seq, hours of the site that go first, lead]}}.
QUEUE_OUTLOOK = "job_outlook"
BATCH = 200  # the most submissions that one call cleans up
BATCH_JOBS = 4000  # one call deletes no further submission once it has reached this many jobs
ROW_BYTES = 500  # what a job takes besides its JSON, in its other columns and the indexes
# Without its record, nobody would remove the trust.
REMOVABLE = SUBMISSIONS.c.ended_s.is_not(None) & SUBMISSIONS.c.trust_id.is_(None)
_SUBMISSION = [SUBMISSIONS.c[field.name] for field in fields(Submission)]
_WITHOUT_REQUESTS = [column for column in _SUBMISSION if column.name != "requests"]
_UPDATE = JOBS.update().where(JOBS.c.id == sa.bindparam("of"), JOBS.c.revision == sa.bindparam("read"))
_QUEUE_COLUMNS = [
    "seq",
    "project_id",
    "deadline_s",
    "ready_s",
    "duration_s",
    "flavor",
    "vcpus",
    "ram_mb",
    "disk_gb",
    "zones",
]


def add_submission(
    database: Database, submission: Submission, jobs: Sequence[Job], size_bytes: int | None = None
) -> None:
    """`jobs` must have parents before their children. It checks no limit: `quotas.add_jobs` does."""
    size_bytes = size_bytes or len(json.dumps(submission.requests)) + stored_bytes(jobs)
    row = {key: value for key, value in vars(submission).items() if key != "seq"}
    with database.transaction() as connection:
        connection.execute(SUBMISSIONS.insert(), row | {"job_count": len(jobs), "size_bytes": size_bytes})
        connection.execute(JOBS.insert(), [to_row(JOBS, job, "job") for job in jobs])


def stored_bytes(jobs: Sequence[Job]) -> int:
    return sum(len(json.dumps(to_row(JOBS, job, "job")["job"])) + ROW_BYTES for job in jobs)


@again_after_deadlock
def save_job(database: Database, job: Job, now_s: float, leader: str | None) -> Job:
    """Raises Conflict if it has changed since it was read. During maintenance no job starts."""
    with database.transaction() as connection:
        about_to_create = job.state == JobState.STARTING and not job.server_id
        settings.fence(connection, leader, outside_maintenance=about_to_create)
        _lock(connection, job.submission)
        [saved] = _update(connection, [job])
        if job.state in ENDED:
            _advance_submission(connection, job.submission, _tasks(connection, job.submission), now_s)
    return saved


def cancel(database: Database, submission: str, job_id: str | None, now_s: float) -> None:
    """One job, or all of them. Those that may have a server are left for the controller to end."""

    def cancelled(job: Job) -> Job | None:
        if job_id not in (None, job.id) or job.state in ENDED:
            return None
        if job.state in ACTIVE:
            # Each change makes the controller's next write of the job fail, so a repeat must make none.
            return None if job.cancel else replace(job, cancel=True)
        return job.ended(JobState.CANCELLED, "it was cancelled", now_s)

    _change_all(database, submission, cancelled, now_s)


@again_after_deadlock
def fail_queued(database: Database, submission: str, reason: str, now_s: float) -> None:
    def failed(job: Job) -> Job | None:
        return job.ended(JobState.FAILED, reason, now_s) if job.state == JobState.WAITING else None

    _change_all(database, submission, failed, now_s)


def load_job(database: Database, **key: Any) -> Job | None:
    """By `id` or by `seq`."""
    return next(iter(_select(database, JOBS.select().filter_by(**key))), None)


def load_jobs(database: Database, ids: Collection[str]) -> list[Job]:
    return _select(database, JOBS.select().where(JOBS.c.id.in_(ids)))


def active_jobs(database: Database) -> list[Job]:
    return _select(database, JOBS.select().where(JOBS.c.state.in_(ACTIVE)).order_by(JOBS.c.seq))


def jobs_of_ended(database: Database, after_s: float, until_s: float) -> list[Job]:
    """Those of the submissions that ended in that time."""
    ended = sa.select(SUBMISSIONS.c.id).where(
        SUBMISSIONS.c.ended_s > after_s, SUBMISSIONS.c.ended_s <= until_s
    )
    return _select(database, JOBS.select().where(JOBS.c.submission.in_(ended)))


def waiting_rows(database: Database, now_s: float) -> Sequence[Any]:
    """`_QUEUE_COLUMNS` of the jobs that could start, in no order."""
    query = sa.select(*(JOBS.c[name] for name in _QUEUE_COLUMNS))
    with database.transaction() as connection:
        return connection.execute(
            query.where(JOBS.c.state == JobState.WAITING, JOBS.c.not_before_s <= now_s)
        ).all()


def job_page(database: Database, after: int, limit: int, **equal: str) -> list[Job]:
    """Oldest first."""
    query = JOBS.select().filter_by(**equal).where(JOBS.c.seq > after)
    return _select(database, query.order_by(JOBS.c.seq).limit(limit))


def count_unfinished(database: Database, **equal: str) -> int:
    query = sa.select(sa.func.count()).select_from(JOBS).filter_by(**equal)
    with database.transaction() as connection:
        return connection.scalar(query.where(JOBS.c.state.in_((*QUEUED, *ACTIVE)))) or 0


def queue_counts(database: Database, now_s: float) -> tuple[dict[str, int], int]:
    """The unfinished jobs by state, and how many still wait after their deadline."""
    count = sa.select(JOBS.c.state, sa.func.count()).group_by(JOBS.c.state)
    late = (JOBS.c.state == JobState.WAITING) & (JOBS.c.deadline_s < now_s)
    with database.transaction() as connection:
        counts = dict(connection.execute(count.where(JOBS.c.state.in_((*QUEUED, *ACTIVE)))).tuples().all())
        overdue = sum(number for _, number in connection.execute(count.where(late)))
    return {str(state): counts.get(state, 0) for state in (*QUEUED, *ACTIVE)}, overdue


def count_trusts(database: Database) -> int:
    query = sa.select(sa.func.count()).where(SUBMISSIONS.c.trust_id.is_not(None))
    with database.transaction() as connection:
        return connection.scalar(query) or 0


def cancel_for_removal(database: Database, now_s: float) -> None:
    """Cancel a batch of submissions, and leave their running servers alone. Repeat until none is left."""

    def cancelled(job: Job) -> Job | None:
        if job.state == JobState.RUNNING:
            return job.ended(JobState.CANCELLED, "nova-green was removed, and left its server running", now_s)
        # A job that is starting or ending is left to the controller, until it runs or has ended.
        return job.ended(JobState.CANCELLED, "nova-green was removed", now_s) if job.state in QUEUED else None

    query = sa.select(JOBS.c.submission).where(JOBS.c.state.in_((*QUEUED, JobState.RUNNING))).distinct()
    with database.transaction() as connection:
        submissions = connection.scalars(query.limit(BATCH)).all()
    for submission in submissions:
        _change_all(database, submission, cancelled, now_s)


def state_counts(database: Database, submissions: Collection[str]) -> dict[str, Counter[str]]:
    keys = JOBS.c.submission, JOBS.c.state
    query = sa.select(*keys, sa.func.count()).where(JOBS.c.submission.in_(submissions)).group_by(*keys)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with database.transaction() as connection:
        for submission, state, count in connection.execute(query):
            counts[submission][state] = count
    return counts


def has_submissions(database: Database) -> bool:
    with database.transaction() as connection:
        return connection.scalar(sa.select(SUBMISSIONS.c.seq).limit(1)) is not None


def load_submission(database: Database, submission: str) -> Submission | None:
    query = sa.select(*_SUBMISSION).where(SUBMISSIONS.c.id == submission)
    return next(iter(_submissions(database, query)), None)


def workflow_page(database: Database, after: int, limit: int, **equal: str) -> list[Submission]:
    query = (
        sa.select(*_WITHOUT_REQUESTS).filter_by(is_workflow=True, **equal).where(SUBMISSIONS.c.seq > after)
    )
    return _submissions(database, query.order_by(SUBMISSIONS.c.seq).limit(limit))


def expired_submissions(database: Database, now_s: float) -> list[str]:
    """The submissions whose trust has expired while one of their jobs still waits."""
    waits = sa.exists().where(JOBS.c.submission == SUBMISSIONS.c.id, JOBS.c.state == JobState.WAITING)
    query = sa.select(SUBMISSIONS.c.id).where(
        SUBMISSIONS.c.expires_s <= now_s, SUBMISSIONS.c.ended_s.is_(None)
    )
    with database.transaction() as connection:
        return list(connection.scalars(query.where(waits).limit(BATCH)))


def ended_with_trust(database: Database) -> list[Submission]:
    """The submissions that have ended, and whose trust has not been removed yet."""
    conditions = SUBMISSIONS.c.ended_s.is_not(None), SUBMISSIONS.c.trust_id.is_not(None)
    return _submissions(database, sa.select(*_WITHOUT_REQUESTS).where(*conditions).limit(BATCH))


@again_after_deadlock
def forget_trust(database: Database, submission: str) -> None:
    with database.transaction() as connection:
        connection.execute(SUBMISSIONS.update().where(SUBMISSIONS.c.id == submission).values(trust_id=None))


@again_after_deadlock
def purge_submissions(database: Database, before_s: float) -> None:
    delete_oldest(database, SUBMISSIONS.c.ended_s < before_s, math.inf, math.inf)


def delete_oldest(
    database: Database, condition: sa.ColumnElement[bool], job_count: float, size_bytes: float
) -> None:
    """Delete ended submissions until both amounts are freed, but no more than one batch."""
    query = sa.select(SUBMISSIONS.c.id, SUBMISSIONS.c.job_count, SUBMISSIONS.c.size_bytes)
    query = query.where(REMOVABLE, condition).order_by(SUBMISSIONS.c.ended_s, SUBMISSIONS.c.seq)
    with database.transaction() as connection:
        old, freed_jobs, freed_bytes = [], 0, 0
        for row in connection.execute(query.limit(BATCH)).all():
            if freed_jobs >= BATCH_JOBS or (freed_jobs >= job_count and freed_bytes >= size_bytes):
                break
            old.append(row.id)
            freed_jobs, freed_bytes = freed_jobs + row.job_count, freed_bytes + row.size_bytes
        if old:
            connection.execute(JOBS.delete().where(JOBS.c.submission.in_(old)))
            connection.execute(SUBMISSIONS.delete().where(SUBMISSIONS.c.id.in_(old)))


def _change_all(
    database: Database, submission: str, change: Callable[[Job], Job | None], now_s: float
) -> None:
    with database.transaction() as connection:
        _lock(connection, submission)
        tasks = _tasks(connection, submission)
        changed = {job.id: job for job in _update(connection, list(filter(None, map(change, tasks))))}
        _advance_submission(connection, submission, [changed.get(job.id, job) for job in tasks], now_s)


def _lock(connection: sa.Connection, submission: str) -> None:
    """Lock the submission's row, so that of two jobs that end together, one sees that the other has."""
    own = SUBMISSIONS.update().where(SUBMISSIONS.c.id == submission)
    connection.execute(own.values(created_s=SUBMISSIONS.c.created_s))


def _advance_submission(
    connection: sa.Connection, submission: str, tasks: Sequence[Job], now_s: float
) -> None:
    """Unblock or skip the tasks whose parents have ended, and end the submission after its last job."""
    latest = {task.id: task for task in (*tasks, *_update(connection, unblock_tasks(tasks, now_s)))}
    if all(task.state in ENDED for task in latest.values()):
        still_open = (SUBMISSIONS.c.id == submission) & SUBMISSIONS.c.ended_s.is_(None)
        left = {"requests": [], "job_count": len(tasks), "size_bytes": stored_bytes(list(latest.values()))}
        connection.execute(SUBMISSIONS.update().where(still_open).values(ended_s=now_s, **left))


def _tasks(connection: sa.Connection, submission: str) -> list[Job]:
    query = JOBS.select().where(JOBS.c.submission == submission).order_by(JOBS.c.seq)
    return [_job(row) for row in connection.execute(query)]


def _update(connection: sa.Connection, jobs: Sequence[Job]) -> list[Job]:
    saved = [replace(job, revision=job.revision + 1) for job in jobs]
    rows = [to_row(JOBS, job, "job") | {"of": job.id, "read": job.revision - 1} for job in saved]
    if rows and connection.execute(_UPDATE, rows).rowcount != len(rows):
        raise settings.Conflict(f"job {jobs[0].id} has changed")
    return saved


def _job(row: Any) -> Job:
    return from_json(Job, row.job | row._asdict())


def _select(database: Database, query: sa.Select) -> list[Job]:
    with database.transaction() as connection:
        return [_job(row) for row in connection.execute(query)]


def _submissions(database: Database, query: sa.Select) -> list[Submission]:
    with database.transaction() as connection:
        return [Submission(**row._asdict()) for row in connection.execute(query)]
