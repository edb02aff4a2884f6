"""The few settings that controllers and the API share, and the fence against a former leader's writes."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from oslo_db.api import wrap_db_retry
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.records import Action
from nova_green.db.actions import insert_actions
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.models import SETTINGS

LEADER = "leader"  # the token of the one controller whose writes are accepted
MAINTENANCE = "maintenance"  # {"on": bool, "reason": str, "time_s": float}
# {"controller": str, "mode": str, "time_s", "interval_s": float, "sleep_suspended": [str],
#  "held_requests": int}
STATUS = "status"
REMOVAL = "removal"  # true from `uninstall prepare` until `maintenance off`
PLANNER = "planner"
PLAN = "plan"  # the latest plan of moves, as the API shows it
# {"time_s": float, "lean": bool, "why": str,
#  "demands": [{"reason": str, "size": {resource: amount}, "wanted": float, "free": float}],
#  "bursts": [{"group": str, "hour": int, "rise": {resource: amount}}]}, with hours counted from the epoch
HEADROOM = "headroom"
UNMOVABLE = "unmovable"  # {"time_s": float, "by_reason": {why it is not moved: [server]}}
CELLS = "cells"  # {"time_s": float, "hosts": {the id of a cell: [host]}}, as a scheduler has told
FORGOTTEN_BURSTS = "forgotten_bursts"  # [[group, hour]], which the leader takes out of its history

# Built once, as they run in every cycle.
_READ = sa.select(SETTINGS.c.value).where(SETTINGS.c.name == sa.bindparam("of"))
_READ_AND_LOCK = _READ.with_for_update(read=True)
_UPDATE = SETTINGS.update().where(SETTINGS.c.name == sa.bindparam("of"))


class Conflict(Exception):
    """Nothing was written, because someone else wrote first, took the lead or began maintenance."""


def fence(connection: sa.Connection, leader: str | None, outside_maintenance: bool) -> None:
    """The reads lock their rows, so a takeover or `maintenance on` is wholly before or after this write."""
    if leader is not None and read_setting(connection, LEADER, lock=True) != leader:
        raise Conflict("another controller has taken the lead")
    if outside_maintenance and (read_setting(connection, MAINTENANCE, lock=True) or {}).get("on"):
        raise Conflict("maintenance has begun")


def load_setting(database: Database, name: str) -> Any:
    with database.transaction() as connection:
        return read_setting(connection, name)


@again_after_deadlock
def save_setting(database: Database, name: str, value: Any, *actions: Action) -> None:
    try:
        with database.transaction() as connection:
            write_setting(connection, name, value)
            insert_actions(connection, actions)
    except DBDuplicateEntry:
        save_setting(database, name, value, *actions)  # the row exists now


# Two writers that both find no row end in a duplicate or a deadlock. On Galera, any two can deadlock.
@wrap_db_retry(
    retry_interval=0.05,
    max_retry_interval=0.5,
    retry_on_deadlock=True,
    exception_checker=lambda error: isinstance(error, DBDuplicateEntry),
)
def change_setting(database: Database, name: str, change: Callable[[Any], Any], *actions: Action) -> None:
    """Store what `change` makes of the present value. Of two changes at the same time, neither is lost."""
    with database.transaction() as connection:
        # This changes nothing, but takes the lock for writing. SQLite has no other way to take it.
        connection.execute(SETTINGS.update().where(SETTINGS.c.name == name).values(value=SETTINGS.c.value))
        write_setting(connection, name, change(read_setting(connection, name, lock=True)))
        insert_actions(connection, actions)


def write_setting(connection: sa.Connection, name: str, value: Any) -> None:
    if not connection.execute(_UPDATE, {"of": name, "value": value}).rowcount:
        connection.execute(SETTINGS.insert(), {"name": name, "value": value})


def read_setting(connection: sa.Connection, name: str, lock: bool = False) -> Any:
    return connection.scalar(_READ_AND_LOCK if lock else _READ, {"of": name})
