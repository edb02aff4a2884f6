"""Reading and writing a host's curve. No lock is held during a fit: the loser of a race retries."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from oslo_db.exception import DBDeadlock, DBDuplicateEntry

from nova_green.core.power import MeasuredCurve, is_plausible
from nova_green.core.records import HostReport, HostView
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS, VIEWS, from_json
from nova_green.db.models import CURVES, HOST_REPORTS, HOST_VIEWS, SAMPLE_WINDOWS
from nova_green.stats import CACHED_VALUES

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
_PEERS = (
    sa.select(CURVES.c.basis)
    .where(*(CURVES.c[name] == sa.bindparam(name) for name in ("model", "scope", "cpus")))
    .where(CURVES.c.span > 0, CURVES.c.host != sa.bindparam("of"))
    .order_by(CURVES.c.span.desc())
    .limit(sa.bindparam("most"))
)


@dataclass(frozen=True)
class Basis:
    """What a curve rests on."""

    own_w: list[float]  # the fit to the host's own samples, with nothing borrowed
    low: float  # this and `high` bound the loads that were measured
    high: float
    rest_from: list[str]  # of `curves.peers.Source`
    peers: int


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
    model: str = ""  # the maker, product and CPU, if its sampler names them
    basis: Basis | None = None  # None without a curve, and for one that release 0.1.0 fitted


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
        _curve_in(fields), report and from_json(HostReport, report), view and from_json(HostView, view)
    )


def _curve_in(row: Mapping[str, Any]) -> HostCurve:
    return from_json(HostCurve, {**row, "basis": row["basis"] and from_json(Basis, row["basis"])})


def load_peers(database: Database, curve: HostCurve, most: int) -> list[MeasuredCurve]:
    """Other hosts' own fits with the same model, scope and CPUs, the widest first. An index finds them."""
    given = {"of": curve.host, "model": curve.model, "scope": curve.scope, "cpus": curve.cpus, "most": most}
    with database.transaction() as connection:
        bases = connection.scalars(_PEERS, given).all()
    return [MeasuredCurve(basis["own_w"], basis["low"], basis["high"]) for basis in bases]


def load_curve(database: Database, host: str) -> HostCurve | None:
    return load_known(database, host).curve


def fitted_curves(database: Database) -> dict[str, tuple[str, list[float]]]:
    """The scope and watts of every host that has a curve. Release 0.1.0 also stored implausible ones."""
    with database.transaction() as connection:
        rows = connection.execute(_FITTED).all()
    return {host: (scope, power_w) for host, scope, power_w in rows if _is_plausible(scope, *power_w)}


@functools.lru_cache(maxsize=CACHED_VALUES)  # each cycle reads every curve, and few have changed
def _is_plausible(scope: str, *power_w: float) -> bool:
    return is_plausible(np.array(power_w), scope)


def load_window(database: Database, host: str) -> bytes:
    query = sa.select(SAMPLE_WINDOWS.c.samples).where(SAMPLE_WINDOWS.c.host == host)
    with database.transaction() as connection:
        return connection.scalar(query) or b""


def save_curve(
    database: Database, curve: HostCurve, window: bytes | None = None, report: HostReport | None = None
) -> bool:
    """Store the curve and whatever else is given. False if another writer came first since the read."""
    basis = curve.basis
    values = vars(curve) | {"revision": curve.revision + 1}
    values |= {"basis": basis and vars(basis), "span": basis and basis.high - basis.low}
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
        return {row.host: _curve_in(row._asdict()) for row in rows}
