"""The status of each site, and the memory of its policy. Both are rows among the settings."""

from collections.abc import Collection, Mapping
from typing import Any

from nova_green.core.records import Action
from nova_green.db import hosts
from nova_green.db.database import Database

VERSION = 1
STATUS, MEMORY = "sites", "site_memory"


def in_maintenance(database: Database, leader: str) -> bool:
    """Raises Conflict unless `leader` leads."""
    with database.transaction() as connection:
        hosts.fence(connection, leader, outside_maintenance=False)
        return bool((hosts.read_setting(connection, hosts.MAINTENANCE) or {}).get("on"))


def save(
    database: Database, leader: str, statuses: Mapping[str, Any], memory: Any, actions: Collection[Action]
) -> None:
    """All or nothing. With no memory, the stored one stays."""
    with database.transaction() as connection:
        hosts.fence(connection, leader, outside_maintenance=False)
        hosts.write_setting(connection, STATUS, {"version": VERSION, "sites": statuses})
        if memory is not None:
            hosts.write_setting(connection, MEMORY, memory)
        hosts.insert_actions(connection, actions)


def load_statuses(database: Database) -> dict[str, Any]:
    stored = hosts.load_setting(database, STATUS) or {}
    return stored["sites"] if stored.get("version") == VERSION else {}


def load_memory(database: Database) -> Any:
    return hosts.load_setting(database, MEMORY)
