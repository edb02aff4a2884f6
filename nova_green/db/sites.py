"""The status of each site, and what its next leader must know. All are rows among the settings."""

from collections.abc import Collection, Mapping
from typing import Any

from nova_green.core.records import Action
from nova_green.db import hosts
from nova_green.db.database import Database

VERSION = 1
STATUS, MEMORY, AC_STARTED = "sites", "site_memory", "site_ac_started_s"


def in_maintenance(database: Database, leader: str) -> bool:
    """Raises Conflict unless `leader` leads."""
    with database.transaction() as connection:
        hosts.fence(connection, leader, outside_maintenance=False)
        return bool((hosts.read_setting(connection, hosts.MAINTENANCE) or {}).get("on"))


def save(
    database: Database,
    leader: str,
    statuses: Mapping[str, Any],
    memory: Any,
    ac_started_s: float | None,
    actions: Collection[Action],
) -> None:
    """All or nothing. What is None stays as it was stored."""
    with database.transaction() as connection:
        hosts.fence(connection, leader, outside_maintenance=False)
        hosts.write_setting(connection, STATUS, {"version": VERSION, "sites": statuses})
        if memory is not None:
            hosts.write_setting(connection, MEMORY, memory)
        if ac_started_s is not None:
            hosts.write_setting(connection, AC_STARTED, ac_started_s)
        hosts.insert_actions(connection, actions)


def leave(database: Database, action: Action, ac_started_s: float | None) -> None:
    """Not fenced, since it tells what a former leader has done."""
    if ac_started_s is None:
        hosts.add_actions(database, action)
    else:
        hosts.save_setting(database, AC_STARTED, ac_started_s, action)


def ac_started_s(database: Database) -> float:
    return hosts.load_setting(database, AC_STARTED) or 0.0


def load_statuses(database: Database) -> dict[str, Any]:
    stored = hosts.load_setting(database, STATUS) or {}
    return stored["sites"] if stored.get("version") == VERSION else {}


def load_memory(database: Database) -> Any:
    return hosts.load_setting(database, MEMORY)
