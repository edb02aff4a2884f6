"""Reading and writing a host's curve. No lock is held during a fit: the loser of a race retries."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from oslo_db.exception import DBDeadlock, DBDuplicateEntry

from nova_green.core.records import HostReport, HostView
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS, VIEWS, from_json
from nova_green.db.models import CURVES, HOST_REPORTS, HOST_VIEWS, SAMPLE_WINDOWS

# Built once, as they run for every report or in every cycle.
_KNOWN = (
    sa.select(CURVES, HOST_REPORTS.c.report, HOST_VIEWS.c.view)
    .outerjoin(HOST_REPORTS, HOST_REPORTS.c.host == CURVES.c.host)
    .outerjoin(HOST_VIEWS, HOST_VIEWS.c.host == CURVES.c.host)
    .where(CURVES.c.host == sa.bindparam("of"))
)
_UPDATE = CURVES.update().where(
    CURVES.c.host == sa.bindparam("of"), CURVES.c.revision == sa.bindparam("read")
)
_FITTED = sa.select(CURVES.c.host, CURVES.c.scope, CURVES.c.power_w).where(CURVES.c.power_w.is_not(None))


@dataclass(frozen=True)
class HostCurve:
    host: str
    revision: int  # of the row that was read, or 0 for a new host
    scope: str | None
    cpus: int
    status: str
    power_w: list[float] | None = None
    samples: int = 0  # in the window
    fitted_at_s: float = 0.0
    pending: bytes = b""  # the samples received since the last fit


class Known(NamedTuple):
    curve: HostCurve | None
    report: HostReport | None
    view: HostView | None


def load_known(database: Database, host: str) -> Known:
    """All that a report needs, in one query for a host that has reported before."""
    with database.transaction() as connection:
        row = connection.execute(_KNOWN, {"of": host}).first()
    if row is None:
        return Known(None, REPORTS.load(database, [host]).get(host), VIEWS.load(database, [host]).get(host))
    fields = row._asdict()
    report, view = fields.pop("report"), fields.pop("view")
    return Known(
        HostCurve(**fields), report and from_json(HostReport, report), view and from_json(HostView, view)
    )


def load_curve(database: Database, host: str) -> HostCurve | None:
    return load_known(database, host).curve


def fitted_curves(database: Database) -> dict[str, tuple[str, list[float]]]:
    """The scope and watts of every host that has a curve."""
    with database.transaction() as connection:
        return {host: (scope, power_w) for host, scope, power_w in connection.execute(_FITTED)}


def load_window(database: Database, host: str) -> bytes:
    query = sa.select(SAMPLE_WINDOWS.c.samples).where(SAMPLE_WINDOWS.c.host == host)
    with database.transaction() as connection:
        return connection.scalar(query) or b""


def save_curve(
    database: Database, curve: HostCurve, window: bytes | None = None, report: HostReport | None = None
) -> bool:
    """Store the curve and whatever else is given. False if another writer came first since the read."""
    values = vars(curve) | {"revision": curve.revision + 1}
    try:
        with database.transaction() as connection:
            if not curve.revision:
                connection.execute(CURVES.insert(), values)
                connection.execute(SAMPLE_WINDOWS.insert(), {"host": curve.host, "samples": window or b""})
            elif not connection.execute(
                _UPDATE, {"of": values.pop("host"), "read": curve.revision, **values}
            ).rowcount:
                return False
            elif window is not None:
                update = SAMPLE_WINDOWS.update().where(SAMPLE_WINDOWS.c.host == curve.host)
                connection.execute(update, {"samples": window})
            if report:
                REPORTS.write(connection, {curve.host: report})
            return True
    except (DBDeadlock, DBDuplicateEntry):
        return False


def load_curves(database: Database, hosts: Collection[str] | None = None) -> dict[str, HostCurve]:
    """Without their pending samples."""
    query = sa.select(*(column for column in CURVES.c if column.name != "pending"))
    with database.transaction() as connection:
        rows = connection.execute(query if hosts is None else query.where(CURVES.c.host.in_(hosts)))
        return {row.host: HostCurve(**row._asdict()) for row in rows}
