"""Reading and writing a host's curve. No lock is held during a fit: the loser of a race retries."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa
from oslo_db.exception import DBDeadlock, DBDuplicateEntry

from nova_green.db.database import Database
from nova_green.db.models import CURVES, SAMPLE_WINDOWS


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


def load_curve(database: Database, host: str) -> HostCurve | None:
    with database.transaction() as connection:
        row = connection.execute(CURVES.select().where(CURVES.c.host == host)).first()
    return HostCurve(**row._asdict()) if row else None


def fitted_curves(database: Database) -> dict[str, tuple[str, list[float]]]:
    """The scope and watts of every host that has a curve."""
    query = sa.select(CURVES.c.host, CURVES.c.scope, CURVES.c.power_w).where(CURVES.c.power_w.is_not(None))
    with database.transaction() as connection:
        return {host: (scope, power_w) for host, scope, power_w in connection.execute(query)}


def load_window(database: Database, host: str) -> bytes:
    query = sa.select(SAMPLE_WINDOWS.c.samples).where(SAMPLE_WINDOWS.c.host == host)
    with database.transaction() as connection:
        return connection.scalar(query) or b""


def save_curve(database: Database, curve: HostCurve, window: bytes | None = None) -> bool:
    """Store the curve and, if given, its window. False if another writer came first since the read."""
    values = asdict(curve) | {"revision": curve.revision + 1}
    try:
        with database.transaction() as connection:
            if not curve.revision:
                connection.execute(CURVES.insert(), values)
                connection.execute(SAMPLE_WINDOWS.insert(), {"host": curve.host, "samples": window or b""})
                return True
            unchanged = (CURVES.c.host == values.pop("host")) & (CURVES.c.revision == curve.revision)
            if not connection.execute(CURVES.update().where(unchanged), values).rowcount:
                return False
            if window is not None:
                update = SAMPLE_WINDOWS.update().where(SAMPLE_WINDOWS.c.host == curve.host)
                connection.execute(update, {"samples": window})
            return True
    except (DBDeadlock, DBDuplicateEntry):
        return False
