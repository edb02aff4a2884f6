"""The status of each site, and what its next leader must know. All are rows of the settings table."""

from collections.abc import Collection, Mapping
from typing import Any

from nova_green.core.records import Action
from nova_green.db import actions as db_actions
from nova_green.db import settings
from nova_green.db.database import Database
from nova_green.db.models import SETTINGS

VERSION = 1
# A row's name is one of these prefixes, followed by the site's name.
STATUS, MEMORY, AC_STARTED = "site.status.", "site.memory.", "site.ac."
# A status is out of date after this many missed checks, plus the time of one slow check.
MISSED_CHECKS, SLOW_CHECK_S = 3, 30


def in_maintenance(database: Database, leader: str) -> bool:
    """Raises Conflict unless `leader` leads."""
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=False)
        return bool((settings.read_setting(connection, settings.MAINTENANCE) or {}).get("on"))


def save(
    database: Database,
    leader: str,
    site: str,
    status: Mapping[str, Any],
    memory: Any,
    ac_started_s: float | None,
    actions: Collection[Action],
) -> None:
    """Writes all of it or nothing. For an argument that is None, the stored value stays."""
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=False)
        settings.write_setting(connection, STATUS + site, {"version": VERSION, **status})
        if memory is not None:
            settings.write_setting(connection, MEMORY + site, memory)
        if ac_started_s is not None:
            settings.write_setting(connection, AC_STARTED + site, ac_started_s)
        db_actions.insert_actions(connection, actions)


def record_stop(database: Database, site: str, action: Action, ac_started_s: float | None) -> None:
    """Record that control of the cooling has ended. It is not fenced, because a former leader calls it."""
    if ac_started_s is None:
        db_actions.add_actions(database, action)
    else:
        settings.save_setting(database, AC_STARTED + site, ac_started_s, action)


def ac_started_s(database: Database, site: str) -> float:
    return settings.load_setting(database, AC_STARTED + site) or 0.0


def load_statuses(database: Database) -> dict[str, Any]:
    with database.transaction() as connection:
        rows = connection.execute(SETTINGS.select().where(SETTINGS.c.name.startswith(STATUS)))
        return {name.removeprefix(STATUS): one for name, one in rows if one.pop("version") == VERSION}


def delete_other_statuses(database: Database, names: Collection[str]) -> None:
    """Delete the status of every site that is not in `names`."""
    others = SETTINGS.c.name.startswith(STATUS) & SETTINGS.c.name.not_in([STATUS + name for name in names])
    with database.transaction() as connection:
        connection.execute(SETTINGS.delete().where(others))


def is_current(status: Mapping[str, Any], now_s: float) -> bool:
    return bool(abs(now_s - status["time_s"]) <= MISSED_CHECKS * status["check_s"] + SLOW_CHECK_S)


def is_fresh(signal: Mapping[str, Any], now_s: float) -> bool:
    return signal["value"] is not None and bool(abs(now_s - signal["time_s"]) <= signal["expiry_s"])


def load_memory(database: Database, site: str) -> Any:
    return settings.load_setting(database, MEMORY + site)
