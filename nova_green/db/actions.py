"""The record of what was done or advised."""

from collections.abc import Collection
from dataclasses import asdict

import sqlalchemy as sa

from nova_green.core.records import Action, Event
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json
from nova_green.db.models import ACTIONS

MAX_REASON_CHARS = 1000
# A member can cause these as often as Nova takes requests, so only the latest of each kind are kept.
CAUSED_BY_MEMBERS = (
    *(Event.REQUEST_HELD, Event.REQUEST_SERVED, Event.REQUEST_DELETED, Event.REQUEST_REFUSED),
    *(Event.NO_CAPACITY, Event.RESULT_UNREADABLE),
    *(Event.RESIZE, Event.SHELVE, Event.UNSHELVE, Event.LEFT_SHELVED),
)
KEPT_OF_EACH_KIND = 20_000
TRIM_ROWS = 500  # in one transaction

# Built once, as they run in every cycle.
_SINCE = ACTIONS.select().where(ACTIONS.c.time_s >= sa.bindparam("since_s")).order_by(ACTIONS.c.id)
_PURGE = ACTIONS.delete().where(ACTIONS.c.time_s < sa.bindparam("before_s"))


def add_actions(database: Database, *actions: Action) -> None:
    with database.transaction() as connection:
        insert_actions(connection, actions)


def actions_since(database: Database, time_s: float) -> list[Action]:
    return _select_actions(database, _SINCE, since_s=time_s)


def actions_of(database: Database, host: str, limit: int) -> list[Action]:
    """Newest first."""
    query = ACTIONS.select().where(ACTIONS.c.host == host).order_by(ACTIONS.c.id.desc()).limit(limit)
    return _select_actions(database, query)


def last_actions(database: Database, hosts: Collection[str]) -> dict[str | None, Action]:
    newest = sa.select(sa.func.max(ACTIONS.c.id)).where(ACTIONS.c.host.in_(hosts)).group_by(ACTIONS.c.host)
    actions = _select_actions(database, ACTIONS.select().where(ACTIONS.c.id.in_(newest)))
    return {action.host: action for action in actions}


def purge_actions(database: Database, before_s: float) -> None:
    with database.transaction() as connection:
        connection.execute(_PURGE, {"before_s": before_s})


def trim_actions(database: Database, keep: int = KEPT_OF_EACH_KIND) -> None:
    for kind in CAUSED_BY_MEMBERS:
        newest_first = sa.select(ACTIONS.c.id).where(ACTIONS.c.action == kind).order_by(ACTIONS.c.id.desc())
        with database.transaction() as connection:
            old = connection.scalars(newest_first.offset(keep)).all()
        for start in range(0, len(old), TRIM_ROWS):
            with database.transaction() as connection:
                connection.execute(ACTIONS.delete().where(ACTIONS.c.id.in_(old[start : start + TRIM_ROWS])))


def insert_actions(connection: sa.Connection, actions: Collection[Action]) -> None:
    for action in actions:
        # Reasons quote BMCs and commands, and MariaDB refuses what is outside three-byte UTF-8.
        reason = "".join(
            c if c.isprintable() and c <= "\uffff" else " " for c in action.reason[:MAX_REASON_CHARS]
        )
        connection.execute(ACTIONS.insert(), asdict(action) | {"reason": reason})


def _select_actions(database: Database, query: sa.Select, **values: float) -> list[Action]:
    with database.transaction() as connection:
        return [from_json(Action, row._asdict()) for row in connection.execute(query, values)]


def action_page(
    database: Database, host: str | None, before: int | None, limit: int, server: str | None = None
) -> dict[int, Action]:
    """By id, newest first."""
    query = ACTIONS.select().order_by(ACTIONS.c.id.desc()).limit(limit)
    if host is not None:
        query = query.where(ACTIONS.c.host == host)
    if server is not None:
        query = query.where(ACTIONS.c.reason.contains(server, autoescape=True))
    if before is not None:
        query = query.where(ACTIONS.c.id < before)
    with database.transaction() as connection:
        return {row.id: from_json(Action, row._asdict()) for row in connection.execute(query)}
