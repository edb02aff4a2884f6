"""What a project may store, and the turn that members' writes take so that no two pass a limit together."""

import contextlib
import json
import uuid
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.jobs.records import Job, Submission
from nova_green.db import jobs
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.models import SETTINGS, SUBMISSIONS

TURN = "quota_turn"  # the row of the settings table that is locked
MB = 10**6

Result = TypeVar("Result")


class OverQuota(Exception):
    """Nothing was stored. The message is for the user, and names the limit."""


class JobLimits(NamedTuple):
    """Of each project, but for `unfinished_in_cloud`, which never keeps one from `always_allowed` jobs."""

    unfinished: int
    unfinished_in_cloud: int
    always_allowed: int
    kept: int
    stored_bytes: int


class Size(NamedTuple):
    jobs: int
    bytes: int


def in_turn(database: Database, write: Callable[[], Result]) -> Result:
    """Run `write` as one transaction, while no other such write runs in any process. It may be repeated.

    The controller never takes this turn, so it waits for one such write at most, however many are queued.
    """

    @again_after_deadlock
    def attempt() -> list[Result]:
        with database.transaction() as connection:
            # This comes first, as MariaDB shows a transaction the data as it was at its first read. The value
            # must really change, or Galera would not see that two servers have written it.
            change = SETTINGS.update().where(SETTINGS.c.name == TURN).values(value=uuid.uuid4().hex)
            return [write()] if connection.execute(change).rowcount else []

    @again_after_deadlock
    def add_row() -> None:
        with contextlib.suppress(DBDuplicateEntry), database.transaction() as connection:
            connection.execute(SETTINGS.insert(), {"name": TURN, "value": ""})

    with database.giving_way():
        while not (done := attempt()):
            add_row()
    return done[0]


def size_of(submission: Submission, made: Sequence[Job]) -> Size:
    return Size(len(made), len(json.dumps(submission.requests)) + jobs.stored_bytes(made))


def check_jobs(database: Database, project_id: str, added: Size, limits: JobLimits) -> Size:
    """How much of the project's oldest records must go first. Raises OverQuota if that would not help."""
    own = jobs.count_unfinished(database, project_id=project_id) + added.jobs
    if own > limits.unfinished:
        raise OverQuota(f"a project may have {limits.unfinished} unfinished jobs")
    if (
        own > limits.always_allowed
        and jobs.count_unfinished(database) + added.jobs > limits.unfinished_in_cloud
    ):
        raise OverQuota(
            f"the cloud's queue is full, at {limits.unfinished_in_cloud} jobs: "
            "try again once some jobs have ended"
        )
    stored, removable = _stored(database, project_id), _stored(database, project_id, jobs.REMOVABLE)
    excess = Size(stored.jobs + added.jobs - limits.kept, stored.bytes + added.bytes - limits.stored_bytes)
    advice = "Records make way once their workflow has ended and the controller has removed its trust"
    if excess.jobs > removable.jobs:
        raise OverQuota(f"a project may keep the records of {limits.kept} jobs. {advice}")
    if excess.bytes > removable.bytes:
        raise OverQuota(
            f"a project may store {limits.stored_bytes / MB:g} MB of jobs, and this would make it "
            f"{(stored.bytes - removable.bytes + added.bytes) / MB:.1f} MB. {advice}"
        )
    return excess


def add_jobs(database: Database, submission: Submission, made: Sequence[Job], limits: JobLimits) -> None:
    """Store them within the limits. The project's oldest ended submissions are deleted to make way."""
    size = size_of(submission, made)

    def store_or_make_way() -> bool:
        excess = check_jobs(database, submission.project_id, size, limits)
        if excess.jobs > 0 or excess.bytes > 0:
            jobs.delete_oldest(database, SUBMISSIONS.c.project_id == submission.project_id, *excess)
            return False  # each deletion has a short transaction of its own
        jobs.add_submission(database, submission, made, size.bytes)
        return True

    while not in_turn(database, store_or_make_way):
        pass


def _stored(database: Database, project_id: str, *conditions: sa.ColumnElement[bool]) -> Size:
    sums = sa.select(sa.func.sum(SUBMISSIONS.c.job_count), sa.func.sum(SUBMISSIONS.c.size_bytes))
    with database.transaction() as connection:
        found = connection.execute(sums.where(SUBMISSIONS.c.project_id == project_id, *conditions)).one()
    return Size(*(int(one or 0) for one in found))
