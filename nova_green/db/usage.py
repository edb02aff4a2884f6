"""Energy and carbon by day, host and server."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from nova_green.core.usage import Usage
from nova_green.db.database import Database
from nova_green.db.models import USAGE, USAGE_BATCHES

AMOUNTS = ("energy_kwh", "co2_kg", "rated_kwh", "partial_kwh")

_ADD = (
    USAGE.update()
    .where(*(USAGE.c[key] == sa.bindparam(f"more_{key}") for key in ("day", "host", "server")))
    .values({key: USAGE.c[key] + sa.bindparam(f"more_{key}") for key in AMOUNTS})
)


def add_usage(database: Database, host: str, batch: str, rows: Sequence[Usage], is_partial: bool) -> None:
    """Unless this batch has been added. Of two writers of one batch, the second waits and then finds it."""
    with database.transaction() as connection:
        last = connection.scalar(sa.select(USAGE_BATCHES.c.batch).filter_by(host=host).with_for_update())
        if last == batch:
            return
        mark = USAGE_BATCHES.insert() if last is None else USAGE_BATCHES.update().filter_by(host=host)
        connection.execute(mark, {"host": host, "batch": batch})
        query = sa.select(USAGE.c.day, USAGE.c.server).where(USAGE.c.day.in_({row.day for row in rows}))
        known = set(map(tuple, connection.execute(query.where(USAGE.c.host == host))))
        new, more = [], []
        for row in rows:
            values = row._asdict() | {"host": host, "partial_kwh": row.energy_kwh * is_partial}
            if (row.day, row.server) in known:
                more.append({f"more_{key}": value for key, value in values.items()})
            else:
                new.append(values)
                known.add((row.day, row.server))
        if new:
            connection.execute(USAGE.insert(), new)
        if more:
            connection.execute(_ADD, more)


def usage_page(
    database: Database, by: str, days: tuple[int, int], after: str | None, limit: int, **equal: str
) -> list[dict[str, Any]]:
    """Sums over the days, both included, for each value of the column `by`."""
    key = USAGE.c[by]
    owner = [sa.func.max(USAGE.c.project_id).label("project_id")] * (by == "server")
    query = sa.select(key, *owner, *(sa.func.sum(USAGE.c[name]).label(name) for name in AMOUNTS))
    query = query.where(
        USAGE.c.day.between(*days), *(USAGE.c[name] == value for name, value in equal.items())
    )
    if after is not None:
        query = query.where(key > after)
    with database.transaction() as connection:
        return [row._asdict() for row in connection.execute(query.group_by(key).order_by(key).limit(limit))]


def purge_usage(database: Database, before_day: int) -> None:
    """A day at a time, to keep each transaction small."""
    while True:
        with database.transaction() as connection:
            day = connection.scalar(sa.select(sa.func.min(USAGE.c.day)))
            if day is None or day >= before_day:
                return
            connection.execute(USAGE.delete().filter_by(day=day))
