"""Energy and carbon by day, host and server."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nova_green.core.usage import NO_SERVER, Usage
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.models import USAGE, USAGE_BATCHES

AMOUNTS = ("energy_kwh", "co2_kg", "rated_kwh", "partial_kwh")
MAX_ROWS_PER_HOST_AND_DAY = 10_000
MAX_DAYS_READ = 7

_ADD = (
    USAGE.update()
    .where(*(USAGE.c[key] == sa.bindparam(f"more_{key}") for key in ("day", "host", "server")))
    .values({key: USAGE.c[key] + sa.bindparam(f"more_{key}") for key in AMOUNTS})
)


class LastBatch(NamedTuple):
    batch: str
    added_s: float | None  # this and the next are None if release 0.1.0 added it
    covered_s: float | None


def last_batch(database: Database, host: str, lock: bool = False) -> LastBatch | None:
    query = sa.select(*(USAGE_BATCHES.c[name] for name in LastBatch._fields)).filter_by(host=host)
    with database.transaction() as connection:
        row = connection.execute(query.with_for_update() if lock else query).first()
    return LastBatch(*row) if row else None


def owners(database: Database, host: str, first_day: int) -> set[tuple[int, str, str]]:
    """The day, server and project of the host's rows since that day."""
    query = sa.select(USAGE.c.day, USAGE.c.server, USAGE.c.project_id)
    with database.transaction() as connection:
        # With each day named, the primary key finds the rows of one host.
        last_day = connection.scalar(sa.select(sa.func.max(USAGE.c.day))) or 0
        days = range(first_day, min(last_day, first_day + MAX_DAYS_READ) + 1)
        return set(connection.execute(query.where(USAGE.c.day.in_(days), USAGE.c.host == host)).tuples())


@again_after_deadlock
def add_after(
    database: Database,
    host: str,
    last: LastBatch | None,
    new: LastBatch,
    rows: Sequence[Usage],
    is_partial: bool,
) -> bool:
    """False, and nothing is added, if `last` is no longer the host's last batch."""
    with database.transaction() as connection:
        if last_batch(database, host, lock=True) != last:
            return False
        add_usage(database, host, new.batch, rows, is_partial)
        connection.execute(USAGE_BATCHES.update().filter_by(host=host), new._asdict())
        return True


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
        new, more, of_day = [], [], Counter(day for day, _ in known)
        for row in rows:
            if (row.day, row.server) not in known and of_day[row.day] >= MAX_ROWS_PER_HOST_AND_DAY:
                row = row._replace(server=NO_SERVER, project_id="")
            values = row._asdict() | {"host": host, "partial_kwh": row.energy_kwh * is_partial}
            if (row.day, row.server) in known:
                more.append({f"more_{key}": value for key, value in values.items()})
            else:
                new.append(values)
                known.add((row.day, row.server))
                of_day[row.day] += 1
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
