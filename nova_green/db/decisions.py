"""What schedulers have decided, and what each of their workers has loaded."""

from collections.abc import Sequence

import sqlalchemy as sa
from oslo_db.api import wrap_db_retry

from nova_green import rpc
from nova_green.core.records import Decision, Worker
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json, to_row
from nova_green.db.models import DECISIONS, WORKERS

LATEST = 100
PURGE_ROWS = 10_000  # in one transaction
SILENT_AFTER_S = 4 * rpc.HEARTBEAT_S


# On MariaDB, the first reports of two workers can deadlock on the gap in which both insert.
@wrap_db_retry(retry_on_deadlock=True, max_retries=3, retry_interval=0.05, inc_retry_interval=False)
def save(database: Database, worker: Worker, decisions: Sequence[Decision]) -> int:
    """How many were new: a worker that gets no reply sends them again."""
    row = to_row(WORKERS, worker, "worker")
    with database.transaction() as connection:
        if not connection.execute(
            WORKERS.update().filter_by(scheduler=worker.scheduler, pid=worker.pid), row
        ).rowcount:
            connection.execute(WORKERS.insert(), row)
        new = {decision.id: decision for decision in decisions}
        for known in connection.scalars(sa.select(DECISIONS.c.id).where(DECISIONS.c.id.in_(new))).all():
            del new[known]
        if new:
            connection.execute(
                DECISIONS.insert(), [to_row(DECISIONS, one, "decision") for one in new.values()]
            )
    return len(new)


def decision_page(
    database: Database, limit: int, before: int = 0, server: str | None = None, host: str | None = None
) -> dict[int, Decision]:
    """By number, newest first. A host's are those in which it led, in Nova's order or in ours."""
    query = DECISIONS.select().order_by(DECISIONS.c.seq.desc()).limit(limit)
    if before:
        query = query.where(DECISIONS.c.seq < before)
    if server is not None:
        query = query.filter_by(server=server)
    if host is not None:
        query = query.where((DECISIONS.c.host == host) | (DECISIONS.c.preferred == host))
    with database.transaction() as connection:
        return {
            row.seq: from_json(Decision, row.decision | row._asdict()) for row in connection.execute(query)
        }


def count_overruled(database: Database) -> tuple[int, int]:
    """Of the latest decisions: those in which the weigher had a say, and those that went against it."""
    latest = decision_page(database, LATEST).values()
    weighed = [one for one in latest if one.mode == "on" and one.host and one.candidates]
    return len(weighed), sum(one.host != one.preferred for one in weighed)


def live_workers(database: Database, now_s: float) -> list[Worker]:
    """Those heard of late, and of each scheduler's latest start."""
    query = WORKERS.select().where(WORKERS.c.time_s >= now_s - SILENT_AFTER_S)
    with database.transaction() as connection:
        heard = [from_json(Worker, row.worker | row._asdict()) for row in connection.execute(query)]
    latest_s = {one.scheduler: one.started_s for one in sorted(heard, key=lambda one: one.started_s)}
    current = (one for one in heard if one.started_s == latest_s[one.scheduler])
    return sorted(current, key=lambda one: (one.scheduler, one.pid))


def purge(database: Database, keep: int, now_s: float) -> None:
    with database.transaction() as connection:
        connection.execute(WORKERS.delete().where(WORKERS.c.time_s < now_s - SILENT_AFTER_S))
        first = connection.scalar(sa.select(sa.func.min(DECISIONS.c.seq)))
        # Galera numbers rows in steps, so the last number says nothing of their count.
        last = connection.scalar(
            sa.select(DECISIONS.c.seq).order_by(DECISIONS.c.seq.desc()).offset(keep).limit(1)
        )
    if first is not None and last is not None:
        for start in range(first, last + 1, PURGE_ROWS):
            with database.transaction() as connection:
                connection.execute(
                    DECISIONS.delete().where(DECISIONS.c.seq < min(start + PURGE_ROWS, last + 1))
                )
