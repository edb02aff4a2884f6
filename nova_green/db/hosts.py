"""Where each host is on its way to sleep and back, and which hosts are known."""

from collections.abc import Collection
from dataclasses import asdict, replace

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.records import Action, Event, HostRecord
from nova_green.db import models
from nova_green.db.actions import insert_actions
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json
from nova_green.db.models import HOSTS, METADATA
from nova_green.db.settings import Conflict, fence

# Built once, as they run in every cycle.
_ALL = HOSTS.select()
_UPDATE = HOSTS.update().where(HOSTS.c.host == sa.bindparam("of"), HOSTS.c.revision == sa.bindparam("read"))


def load_records(database: Database, hosts: Collection[str] | None = None) -> dict[str, HostRecord]:
    query = _ALL if hosts is None else _ALL.where(HOSTS.c.host.in_(hosts))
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
            if not record.revision:
                connection.execute(HOSTS.insert(), row)
            elif not connection.execute(
                _UPDATE, {"of": record.host, "read": record.revision, **row}
            ).rowcount:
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


LISTED = (models.HOST_VIEWS, models.HOSTS, models.HOST_REPORTS)


_HAS_REPORTED = (models.CURVES, models.HOST_REPORTS)
_UNLISTED = sa.union(
    *(
        sa.select(table.c.host).where(
            ~sa.exists().where(models.HOST_VIEWS.c.host == table.c.host),
            ~sa.exists().where(HOSTS.c.host == table.c.host),
        )
        for table in _HAS_REPORTED
    )
)


def unlisted_names(database: Database) -> set[str]:
    """The names that have sent a report, and that no leader has seen in Nova."""
    with database.transaction() as connection:
        return set(connection.scalars(_UNLISTED))


def count_unlisted(database: Database) -> int:
    with database.transaction() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(_UNLISTED.subquery())) or 0


def unlisted_revisions(database: Database) -> dict[str, int]:
    """For each of those names, a number that changes with each report."""
    curves = models.CURVES.c
    query = sa.select(curves.host, curves.revision).where(curves.host.in_(sa.select(_UNLISTED.subquery())))
    with database.transaction() as connection:
        return dict(connection.execute(query).tuples().all())


def any_is_listed(database: Database) -> bool:
    with database.transaction() as connection:
        return connection.scalar(sa.select(models.HOST_VIEWS.c.host).limit(1)) is not None


def host_names(database: Database, after: str, limit: int) -> list[str]:
    names = sa.union(*(sa.select(table.c.host).where(table.c.host > after) for table in LISTED))
    with database.transaction() as connection:
        return list(connection.scalars(names.order_by("host").limit(limit)))
