"""Stores the usage that samplers report, by day, host and server."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nova_green.core.usage import NO_SERVER, Usage
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.models import USAGE, USAGE_BATCHES
from nova_green.db.usage_blocks import OWNER, SAMPLED
from nova_green.db.usage_ledger import open_ledger
from nova_green.db.usage_rollup import roll_up
from nova_green.db.usage_totals import ProjectTotal as ProjectTotal
from nova_green.db.usage_totals import project_totals as project_totals

AMOUNTS = ("energy_kwh", "co2_kg", "rated_kwh", "partial_kwh")
MAX_ROWS_PER_HOST_AND_DAY = 10_000
MAX_DAYS_READ = 7

_ADD = (
    USAGE.update()
    .where(*(USAGE.c[key] == sa.bindparam(f"more_{key}") for key in ("day", "host", "server")))
    .values({key: USAGE.c[key] + sa.bindparam(f"more_{key}") for key in SAMPLED})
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
    """The day, server and project of the host's rows since that day, unless they have been packed."""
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
        add_rows(database, host, rows, is_partial)


def add_rows(database: Database, host: str, rows: Sequence[Usage], is_partial: bool) -> None:
    """They are of no batch, so the caller must see to it that they are added once."""
    with database.transaction() as connection:
        query = sa.select(USAGE.c.day, USAGE.c.server).where(USAGE.c.day.in_({row.day for row in rows}))
        known = set(map(tuple, connection.execute(query.where(USAGE.c.host == host))))
        of_day = Counter(day for day, _ in known)
        sums: dict[tuple[int, str], dict[str, Any]] = {}
        for row in rows:
            if (row.day, row.server) not in known and (row.day, row.server) not in sums:
                if of_day[row.day] >= MAX_ROWS_PER_HOST_AND_DAY:
                    row = row._replace(server=NO_SERVER, project_id="", vcpu_h=0.0)
                of_day[row.day] += 1
            values = row._asdict() | {
                "host": host,
                "partial_kwh": row.energy_kwh * is_partial,
                "unmetered_vcpu_h": row.vcpu_h if is_partial or not row.energy_kwh else 0.0,
            }
            if earlier := sums.get((row.day, row.server)):
                values = earlier | {name: earlier[name] + values[name] for name in SAMPLED}
            sums[row.day, row.server] = values
        new = [values for key, values in sums.items() if key not in known]
        for day in sorted({day for day, _ in known & sums.keys()}):
            old = [values for key, values in sums.items() if key in known and key[0] == day]
            more = [{f"more_{name}": value for name, value in values.items()} for values in old]
            if not connection.execute(_ADD, more).rowcount:
                new += old  # the day has been packed since its rows were read
        if new:
            connection.execute(USAGE.insert(), new)


def usage_page(
    database: Database, by: str, days: tuple[int, int], after: str | None, limit: int, **equal: str
) -> list[dict[str, Any]]:
    """Sums over the days, both included, for each value of the column `by`.

    This is only what samplers reported, until it is rolled up. `usage_report` has estimates and rates too.
    """
    found: dict[Any, dict[str, Any]] = defaultdict(lambda: dict.fromkeys(AMOUNTS, 0.0))
    with open_ledger(database) as ledger:
        for day in (day for day in ledger.days if days[0] <= day <= days[1]):
            sheet, names = ledger.sampled(day), ledger.names.listed
            for cells in zip(*(values.tolist() for values in sheet.values()), strict=True):
                row: dict[str, Any] = dict(zip(sheet, cells, strict=True), day=day)
                row |= {label: names[row[label]] for label in OWNER}
                if (after is None or row[by] > after) and equal.items() <= row.items():
                    total = found[row[by]]
                    total |= {name: total[name] + row[name] for name in AMOUNTS}
                    if by == "server":
                        total["project_id"] = row["project_id"]
    return [{by: key} | found[key] for key in sorted(found)[:limit]]


def purge_usage(database: Database, before_day: int) -> None:
    """Of the earlier days, only monthly totals by project and by host are left."""
    roll_up(database, before_day)
