"""Pools, their members, and what has been learned of them."""

import io
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.arrays import Floats
from nova_green.core.pools.records import Member, Pool
from nova_green.core.records import Action
from nova_green.db import actions as db_actions
from nova_green.db import settings
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.host_reports import from_json, to_row
from nova_green.db.models import POOL_MEMBERS as MEMBERS
from nova_green.db.models import POOLS

LEARNED_VERSION = 1


class StoredPool(NamedTuple):
    pool: Pool
    metrics: Mapping[str, float] | None  # as last posted: demand_per_s, response_ms and time_s
    status: Mapping[str, Any] | None  # as the API shows it


def load_pools(
    database: Database, after: int = 0, limit: int | None = None, **equal: str
) -> list[StoredPool]:
    query = sa.select(*(column for column in POOLS.c if column.name != "learned")).filter_by(**equal)
    with database.transaction() as connection:
        rows = connection.execute(query.where(POOLS.c.seq > after).order_by(POOLS.c.seq).limit(limit))
        return [
            StoredPool(from_json(Pool, row.pool | row._asdict()), row.metrics, row.status) for row in rows
        ]


def load_members(database: Database, **equal: Any) -> list[Member]:
    with database.transaction() as connection:
        rows = connection.execute(MEMBERS.select().filter_by(**equal).order_by(MEMBERS.c.server_id))
        return [from_json(Member, row.member | row._asdict()) for row in rows]


def save_pool(database: Database, pool: Pool, members: Collection[str]) -> None:
    """Raises Conflict if it has changed since it was read, or if another pool has taken a member."""
    row = to_row(POOLS, pool, "pool") | {"revision": pool.revision + 1}
    try:
        with database.transaction() as connection:
            unchanged = (POOLS.c.id == pool.id) & (POOLS.c.revision == pool.revision)
            if not pool.revision:
                connection.execute(POOLS.insert(), row)
            elif not connection.execute(POOLS.update().where(unchanged).values(row)).rowcount:
                raise settings.Conflict("the pool has changed")
            _set_members(connection, pool, members)
    except DBDuplicateEntry:
        raise settings.Conflict("another pool has taken one of its servers") from None


def delete_pool(database: Database, pool: Pool) -> None:
    with database.transaction() as connection:
        connection.execute(POOLS.delete().where(POOLS.c.id == pool.id))
        _set_members(connection, pool, ())


def save_metrics(database: Database, pool_id: str, metrics: Mapping[str, float]) -> None:
    with database.transaction() as connection:
        connection.execute(POOLS.update().where(POOLS.c.id == pool_id).values(metrics=metrics))


@again_after_deadlock
def save_member(database: Database, member: Member, leader: str, *actions: Action) -> None:
    """Raises Conflict if it has joined or left a pool since it was read, and during maintenance."""
    same = (MEMBERS.c.server_id == member.server_id) & (MEMBERS.c.pool_id == member.pool_id)
    change = MEMBERS.update().values(to_row(MEMBERS, member, "member"))
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=True)
        # A server that has left its pool keeps its row only while it is shelved by us.
        keeps_row = member.pool_id or member.held
        statement = change if keeps_row else MEMBERS.delete()
        if not connection.execute(statement.where(same)).rowcount:
            raise settings.Conflict(f"server {member.server_id} has changed pools")
        db_actions.insert_actions(connection, actions)


@again_after_deadlock
def forget_member(database: Database, server_id: str) -> None:
    with database.transaction() as connection:
        connection.execute(MEMBERS.delete().where(MEMBERS.c.server_id == server_id))


def save_status(database: Database, pool_id: str, status: Mapping[str, Any], leader: str) -> None:
    _save_fenced(database, pool_id, leader, status=status)


def save_learned(database: Database, pool: Pool, arrays: Mapping[str, Floats], leader: str) -> None:
    content: dict[str, Any] = {"version": LEARNED_VERSION, "key": pool.learning_key, **arrays}
    np.savez_compressed(packed := io.BytesIO(), **content)
    _save_fenced(database, pool.id, leader, learned=packed.getvalue())


def load_learned(database: Database, pool: Pool) -> dict[str, Floats]:
    """Empty unless it was learned under the pool's present settings."""
    with database.transaction() as connection:
        packed = connection.scalar(sa.select(POOLS.c.learned).where(POOLS.c.id == pool.id))
    if not packed:
        return {}
    arrays = dict(np.load(io.BytesIO(packed)))
    if arrays.pop("version") != LEARNED_VERSION or arrays.pop("key") != pool.learning_key:
        return {}
    return arrays


@again_after_deadlock
def _save_fenced(database: Database, pool_id: str, leader: str, **values: Any) -> None:
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=False)
        connection.execute(POOLS.update().where(POOLS.c.id == pool_id).values(values))


def _set_members(connection: sa.Connection, pool: Pool, members: Collection[str]) -> None:
    """A server that leaves while it is shelved by us keeps a row with no pool, until it is unshelved."""
    own, named = MEMBERS.c.pool_id == pool.id, MEMBERS.c.server_id.in_(members)
    connection.execute(MEMBERS.update().where(own & ~named).values(pool_id=None))
    connection.execute(MEMBERS.update().where(MEMBERS.c.pool_id.is_(None) & named).values(pool_id=pool.id))
    connection.execute(MEMBERS.delete().where(MEMBERS.c.pool_id.is_(None) & ~MEMBERS.c.held))
    if new := {*members} - {*connection.scalars(sa.select(MEMBERS.c.server_id).where(own))}:
        rows = [to_row(MEMBERS, Member(server, pool.project_id, pool.id), "member") for server in new]
        connection.execute(MEMBERS.insert(), rows)
