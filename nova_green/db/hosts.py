"""Host records, the record of actions, and the few settings that controllers and the API share."""

from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.records import Action, Event, HostRecord
from nova_green.db.database import Database
from nova_green.db.facts import from_json
from nova_green.db.models import ACTIONS, HOSTS, METADATA, SETTINGS

LEADER = "leader"  # the token of the one controller whose writes are accepted
MAINTENANCE = "maintenance"  # {"on": bool, "reason": str, "time_s": float}
STATUS = "status"  # {"controller": str, "mode": str, "time_s", "interval_s": float, "sleep_suspended": [str]}
REMOVAL = "removal"  # true from `uninstall prepare` until `maintenance off`
PLANNER = "planner"
PLAN = "plan"  # the latest plan of moves, as the API shows it

MAX_REASON_CHARS = 1000


class Conflict(Exception):
    """Nothing was written, because someone else wrote first, took the lead or began maintenance."""


def fence(connection: sa.Connection, leader: str | None, outside_maintenance: bool) -> None:
    """The reads lock their rows, so a takeover or `maintenance on` is wholly before or after this write."""
    if leader is not None and read_setting(connection, LEADER, lock=True) != leader:
        raise Conflict("another controller has taken the lead")
    if outside_maintenance and (read_setting(connection, MAINTENANCE, lock=True) or {}).get("on"):
        raise Conflict("maintenance has begun")


def load_records(database: Database, hosts: Collection[str] | None = None) -> dict[str, HostRecord]:
    query = HOSTS.select() if hosts is None else HOSTS.select().where(HOSTS.c.host.in_(hosts))
    with database.transaction() as connection:
        return {
            host: from_json(HostRecord, {**values, "host": host, "revision": revision})
            for host, revision, values in connection.execute(query)
        }


def save_record(database: Database, record: HostRecord, *actions: Action, leader: str | None) -> HostRecord:
    """Store a record and the actions that explain it. `leader` is a controller's token, None for the API."""
    values = asdict(record)
    row = {"host": values.pop("host"), "revision": values.pop("revision") + 1, "record": values}
    try:
        with database.transaction() as connection:
            fence(connection, leader, any(action.action == Event.POWER_OFF for action in actions))
            unchanged = (HOSTS.c.host == record.host) & (HOSTS.c.revision == record.revision)
            if not record.revision:
                connection.execute(HOSTS.insert(), row)
            elif not connection.execute(HOSTS.update().where(unchanged).values(row)).rowcount:
                raise Conflict(f"the record of {record.host} has changed")
            insert_actions(connection, actions)
    except DBDuplicateEntry:
        raise Conflict(f"the record of {record.host} has changed") from None
    return replace(record, revision=row["revision"])


def forget_host(database: Database, host: str) -> None:
    """Remove all that is known of a host, but for its history."""
    with database.transaction() as connection:
        for table in METADATA.sorted_tables:
            if table.primary_key.columns.keys() == ["host"]:
                connection.execute(table.delete().where(table.c.host == host))


def add_actions(database: Database, *actions: Action) -> None:
    with database.transaction() as connection:
        insert_actions(connection, actions)


def actions_since(database: Database, time_s: float) -> list[Action]:
    return _select_actions(
        database, ACTIONS.select().where(ACTIONS.c.time_s >= time_s).order_by(ACTIONS.c.id)
    )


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
        connection.execute(ACTIONS.delete().where(ACTIONS.c.time_s < before_s))


def load_setting(database: Database, name: str) -> Any:
    with database.transaction() as connection:
        return read_setting(connection, name)


def save_setting(database: Database, name: str, value: Any, *actions: Action) -> None:
    try:
        with database.transaction() as connection:
            write_setting(connection, name, value)
            insert_actions(connection, actions)
    except DBDuplicateEntry:
        save_setting(database, name, value, *actions)  # the row exists now


def write_setting(connection: sa.Connection, name: str, value: Any) -> None:
    if not connection.execute(SETTINGS.update().where(SETTINGS.c.name == name), {"value": value}).rowcount:
        connection.execute(SETTINGS.insert(), {"name": name, "value": value})


def read_setting(connection: sa.Connection, name: str, lock: bool = False) -> Any:
    query = sa.select(SETTINGS.c.value).where(SETTINGS.c.name == name)
    return connection.scalar(query.with_for_update(read=True) if lock else query)


def insert_actions(connection: sa.Connection, actions: Collection[Action]) -> None:
    for action in actions:
        # Reasons quote BMCs and commands, and MariaDB refuses what is outside three-byte UTF-8.
        reason = "".join(
            c if c.isprintable() and c <= "\uffff" else " " for c in action.reason[:MAX_REASON_CHARS]
        )
        connection.execute(ACTIONS.insert(), asdict(action) | {"reason": reason})


def _select_actions(database: Database, query: sa.Select) -> list[Action]:
    with database.transaction() as connection:
        return [from_json(Action, row._asdict()) for row in connection.execute(query)]
