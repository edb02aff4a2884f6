"""Moving the stored times of waits by a step of the clock. History and deadlines keep their dates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nova_green.core.jobs.records import ACTIVE, JobState
from nova_green.core.records import Action
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json
from nova_green.db.models import ACTIONS, HOSTS, JOBS, MOVES, POOL_MEMBERS, USAGE

HOST_TIMES = ("since_s", "due_s", "command_due_s", "powered_on_s", "advised_asleep_s", "off_s")
MAX_LATE_DAYS = 30  # of usage that a host has kept while no controller answered
FIRST_DAY = 3650  # a clock that says less has started in 1970


class Step(NamedTuple):
    time_s: float  # when it was adopted, by the present clock
    step_s: float
    last_action: int = 0  # the id of the last action that was dated before it


def last_action(database: Database) -> int:
    with database.transaction() as connection:
        return connection.scalar(sa.select(sa.func.max(ACTIONS.c.id))) or 0


def last_usage_day(database: Database) -> int | None:
    with database.transaction() as connection:
        day: int | None = connection.scalar(sa.select(sa.func.max(USAGE.c.day)))
    return day


def believable_day(database: Database, day: int, today: int) -> int:
    """Where to count usage that a host dated `day`. On a wrong day it would be purged at once, or never."""
    if today >= FIRST_DAY and today - MAX_LATE_DAYS <= day <= today + 1:
        return day
    last_day = last_usage_day(database)
    if last_day is not None and last_day >= FIRST_DAY and abs(day - last_day) <= 1:
        return day  # it goes on from the stored usage, so the wrong clock is ours
    if today < FIRST_DAY:
        return last_day or min(day, 10 * FIRST_DAY)
    return today + 1 if day > today else today


def actions_since(database: Database, since_s: float, steps: Sequence[Step]) -> list[Action]:
    """With the dates that they would have by the present clock."""
    time_s: Any = ACTIONS.c.time_s
    for step in steps:
        time_s = time_s + sa.case((ACTIONS.c.id <= step.last_action, step.step_s), else_=0.0)
    query = sa.select(ACTIONS, time_s.label("moved_s")).where(time_s >= since_s).order_by(ACTIONS.c.id)
    with database.transaction() as connection:
        return [
            from_json(Action, row._asdict() | {"time_s": row.moved_s}) for row in connection.execute(query)
        ]


def move_waits(database: Database, step_s: float, later_than_s: float) -> None:
    """A hold that ends after `later_than_s` is an operator's, who named its date."""
    is_dated = JOBS.c.state.in_(ACTIVE) | ((JOBS.c.state == JobState.WAITING) & (JOBS.c.not_before_s != 0))
    tables = (
        (HOSTS, "record", (*HOST_TIMES, "hold_until_s"), sa.true()),
        (MOVES, "move", ("started_s", "changed_s"), sa.true()),
        (JOBS, "job", ("not_before_s", "sent_s", "problem_since_s"), is_dated),
        (POOL_MEMBERS, "member", ("asked_s", "ready_s", "not_before_s"), sa.true()),
    )
    with database.transaction() as connection:
        for table, column, names, condition in tables:
            [key] = table.primary_key.columns
            for row in connection.execute(table.select().where(condition).with_for_update()).mappings().all():
                stored = row[column]
                # None and 0 both stand for no time.
                in_json = {name: stored[name] + step_s for name in names if stored.get(name)}
                if stored.get("hold_until_s", 0.0) > later_than_s:
                    del in_json["hold_until_s"]
                values = {name: row[name] + step_s for name in names if row.get(name)}
                if "revision" in row:
                    values["revision"] = row["revision"] + 1
                update = table.update().where(key == row[key.name])
                connection.execute(update.values(values | {column: stored | in_json}))
