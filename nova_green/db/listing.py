"""The queries that only show things: pages of hosts and actions."""

from collections.abc import Collection

import sqlalchemy as sa

from nova_green.core.records import Action
from nova_green.db import models
from nova_green.db.curves import HostCurve
from nova_green.db.database import Database
from nova_green.db.facts import from_json
from nova_green.db.models import ACTIONS, CURVES

LISTED = (models.HOST_VIEWS, models.HOSTS, models.HOST_REPORTS)


def host_names(database: Database, after: str, limit: int) -> list[str]:
    names = sa.union(*(sa.select(table.c.host).where(table.c.host > after) for table in LISTED))
    with database.transaction() as connection:
        return list(connection.scalars(names.order_by("host").limit(limit)))


def load_curves(database: Database, hosts: Collection[str] | None = None) -> dict[str, HostCurve]:
    """Without their pending samples."""
    query = sa.select(*(column for column in CURVES.c if column.name != "pending"))
    with database.transaction() as connection:
        rows = connection.execute(query if hosts is None else query.where(CURVES.c.host.in_(hosts)))
        return {row.host: HostCurve(**row._asdict()) for row in rows}


def action_page(
    database: Database, host: str | None, before: int | None, limit: int, server: str | None = None
) -> dict[int, Action]:
    """By id, newest first."""
    query = ACTIONS.select().order_by(ACTIONS.c.id.desc()).limit(limit)
    if host is not None:
        query = query.where(ACTIONS.c.host == host)
    if server is not None:
        query = query.where(ACTIONS.c.reason.contains(server, autoescape=True))
    if before is not None:
        query = query.where(ACTIONS.c.id < before)
    with database.transaction() as connection:
        return {row.id: from_json(Action, row._asdict()) for row in connection.execute(query)}
