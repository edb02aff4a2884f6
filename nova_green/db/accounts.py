"""The energy accounts, by host and by zone. A row holds the hours of one day."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from nova_green.accounts.hours import (
    ACCOUNT,
    HOURS,
    MACHINE,
    NOTED,
    OBSERVED,
    SAMPLED,
    Records,
    added,
    pack,
    saved_by_cause,
    unpack,
)
from nova_green.accounts.rates import ZoneHours
from nova_green.core.records import Event
from nova_green.core.units import DAY_S
from nova_green.core.usage import SampledHour
from nova_green.db.account_tables import HOST_DAYS, SUMS, TENANT_DAYS, ZONE_DAYS
from nova_green.db.database import Database
from nova_green.db.models import ACTIONS

KEPT_DAYS = 3660  # of zones, which is ten years
TENANT_EVENTS = {
    "requests_held": Event.REQUEST_HELD,
    "requests_refused": Event.REQUEST_REFUSED,
    "moves": Event.MOVED,
}

_NEW_HOST_DAY = {"zone": "", "energy_kwh": 0.0, "metered_kwh": 0.0, "has_changed": True}
_UPDATE_HOST = HOST_DAYS.update().where(
    HOST_DAYS.c.day == sa.bindparam("on"), HOST_DAYS.c.host == sa.bindparam("of")
)


class HostDay(NamedTuple):
    day: int
    host: str
    zone: str
    energy_kwh: float
    metered_kwh: float


class ZoneTotal(NamedTuple):
    day: int
    zone: str
    energy_kwh: float
    metered_kwh: float


class Lifetime(NamedTuple):
    zone: str
    baseline_kwh: float
    used_kwh: float
    metered_kwh: float
    would_save_kwh: float
    saved_kwh: dict[str, float]  # by cause


class HostHours(NamedTuple):
    """One day, with an element or a column for each host, and a row for each hour."""

    hosts: list[str]
    zones: list[str]
    machines: Records
    observed: Records
    sampled: Records


def add_sampled(database: Database, host: str, rows: Sequence[SampledHour], is_wall: bool) -> None:
    days: dict[int, Records] = defaultdict(lambda: np.zeros(HOURS, SAMPLED))
    for row in rows:
        day, hour = divmod(row.hour, HOURS)
        for name in SAMPLED.names or () if is_wall else ("load_s", "running_s"):
            days[day][name][hour] += getattr(row, name)
    with database.transaction() as connection:
        for day, new in sorted(days.items()):
            query = sa.select(HOST_DAYS.c.sampled).filter_by(day=day, host=host).with_for_update()
            if stored := connection.execute(query).first():
                values = {"sampled": pack(added(unpack(stored.sampled, SAMPLED), new)), "has_changed": True}
                connection.execute(_UPDATE_HOST, {"on": day, "of": host, **values})
            else:
                values = {"day": day, "host": host, "sampled": pack(new)}
                connection.execute(HOST_DAYS.insert(), _NEW_HOST_DAY | values)


def add_observed(
    database: Database, day: int, observed: Mapping[str, Records], hosts: Mapping[str, tuple[str, Records]]
) -> None:
    """`hosts` has the zone and the one `MACHINE` record of each."""
    query = sa.select(HOST_DAYS.c.host, HOST_DAYS.c.observed).filter_by(day=day)
    with database.transaction() as connection:
        stored, new, more = dict(connection.execute(query).tuples().all()), [], []
        for host, hours in observed.items():
            zone, machine = hosts[host]
            total = added(unpack(stored.get(host), OBSERVED), hours)
            values = {"zone": zone, "machine": pack(machine), "observed": pack(total), "has_changed": True}
            if host in stored:
                more.append({"on": day, "of": host, **values})
            else:
                new.append(_NEW_HOST_DAY | {"day": day, "host": host, **values})
        if new:
            connection.execute(HOST_DAYS.insert(), new)
        if more:
            connection.execute(_UPDATE_HOST, more)


def add_noted(database: Database, day: int, zone: str, noted: Records) -> None:
    with database.transaction() as connection:
        stored = connection.scalar(sa.select(ZONE_DAYS.c.noted).filter_by(day=day, zone=zone))
        total = added(unpack(stored, NOTED), noted)
        values = {"noted": pack(total), "deferral_kwh": float(total["deferral_kwh"].sum())}
        _write(connection, ZONE_DAYS, {"day": day, "zone": zone}, values)


def changed_days(database: Database, first_day: int) -> list[int]:
    query = sa.select(HOST_DAYS.c.day).where(HOST_DAYS.c.day >= first_day, HOST_DAYS.c.has_changed)
    with database.transaction() as connection:
        return sorted(connection.scalars(query.distinct()))


def load_changes(database: Database, day: int) -> dict[str, bytes | None]:
    """What each changed host's sampler has stored so far. Call it before reading the day."""
    query = sa.select(HOST_DAYS.c.host, HOST_DAYS.c.sampled).filter_by(day=day, has_changed=True)
    with database.transaction() as connection:
        return dict(connection.execute(query).tuples().all())


def clear_changes(database: Database, day: int, changes: Mapping[str, bytes | None]) -> None:
    """A host stays changed if its sampler has added more since `load_changes`."""
    update = _UPDATE_HOST.where(HOST_DAYS.c.sampled.is_not_distinct_from(sa.bindparam("as_loaded")))
    rows = [{"on": day, "of": host, "as_loaded": one, "has_changed": False} for host, one in changes.items()]
    if rows:
        with database.transaction() as connection:
            connection.execute(update, rows)


def load_host_hours(database: Database, day: int, host: str | None = None) -> HostHours | None:
    """Of the hosts that a leader has seen."""
    query = HOST_DAYS.select().filter_by(day=day).where(HOST_DAYS.c.machine.is_not(None))
    with database.transaction() as connection:
        rows = connection.execute(query if host is None else query.filter_by(host=host)).all()
    if not rows:
        return None
    return HostHours(
        [row.host for row in rows],
        [row.zone for row in rows],
        np.concatenate([unpack(row.machine, MACHINE, 1) for row in rows]),
        np.column_stack([unpack(row.observed, OBSERVED) for row in rows]),
        np.column_stack([unpack(row.sampled, SAMPLED) for row in rows]),
    )


def save_settled(
    database: Database,
    day: int,
    hosts: Sequence[tuple[str, Records, float, float]],
    zones: Mapping[str, Records],
) -> None:
    """Each of `hosts` is a name, the `MACHINE` record that was used, its energy, and the metered part."""
    rows = [
        {"on": day, "of": host, "machine": pack(machine), "energy_kwh": used_kwh, "metered_kwh": metered_kwh}
        for host, machine, used_kwh, metered_kwh in hosts
    ]
    names = [name for name in SUMS if name in (ACCOUNT.names or ())]
    with database.transaction() as connection:
        connection.execute(_UPDATE_HOST, rows)
        # A zone may have lost its last host to another.
        nothing = {"accounts": None} | dict.fromkeys(names, 0.0)
        connection.execute(ZONE_DAYS.update().filter_by(day=day), nothing)
        for zone, accounts in zones.items():
            sums = {name: float(accounts[name].sum()) for name in names}
            _write(connection, ZONE_DAYS, {"day": day, "zone": zone}, {"accounts": pack(accounts), **sums})


def count_tenant_events(database: Database, day: int) -> None:
    """Old actions are purged, so a count is never lowered."""
    query = sa.select(ACTIONS.c.action, sa.func.count()).where(
        ACTIONS.c.time_s >= day * DAY_S,
        ACTIONS.c.time_s < (day + 1) * DAY_S,
        ACTIONS.c.action.in_(TENANT_EVENTS.values()),
    )
    with database.transaction() as connection:
        counted = dict(connection.execute(query.group_by(ACTIONS.c.action)).tuples().all())
        stored = tenant_events(database, day, day)
        counts = {name: max(counted.get(event, 0), stored[name]) for name, event in TENANT_EVENTS.items()}
        _write(connection, TENANT_DAYS, {"day": day}, counts)


def tenant_events(database: Database, first_day: int, last_day: int) -> dict[str, int]:
    query = sa.select(*(sa.func.sum(TENANT_DAYS.c[name]) for name in TENANT_EVENTS))
    with database.transaction() as connection:
        sums = connection.execute(query.where(TENANT_DAYS.c.day.between(first_day, last_day))).one()
    return {name: int(count or 0) for name, count in zip(TENANT_EVENTS, sums, strict=True)}


def load_zone_hours(database: Database, first_day: int, last_day: int) -> dict[str, ZoneHours]:
    columns = ZONE_DAYS.c
    query = sa.select(columns.day, columns.zone, columns.accounts, columns.noted)
    with database.transaction() as connection:
        rows = connection.execute(query.where(columns.day.between(first_day, last_day))).all()
    zones = {zone: ZoneHours.empty(last_day - first_day + 1) for zone in sorted({row.zone for row in rows})}
    for day, zone, accounts, noted in rows:
        zones[zone].accounts[day - first_day] = unpack(accounts, ACCOUNT)
        zones[zone].noted[day - first_day] = unpack(noted, NOTED)
    return zones


def accounted_days(database: Database) -> tuple[int, int] | None:
    """The first and the last."""
    query = sa.select(sa.func.min(ZONE_DAYS.c.day), sa.func.max(ZONE_DAYS.c.day))
    with database.transaction() as connection:
        first_day, last_day = connection.execute(query.where(ZONE_DAYS.c.used_kwh > 0)).one()
    return None if first_day is None else (first_day, last_day)


def host_totals(database: Database, first_day: int, last_day: int) -> list[HostDay]:
    query = sa.select(*(HOST_DAYS.c[name] for name in HostDay._fields))
    query = query.where(HOST_DAYS.c.day.between(first_day, last_day), HOST_DAYS.c.energy_kwh > 0)
    with database.transaction() as connection:
        return list(map(HostDay._make, connection.execute(query)))


def zone_totals(database: Database, first_day: int, last_day: int) -> list[ZoneTotal]:
    columns = ZONE_DAYS.c
    query = sa.select(columns.day, columns.zone, columns.used_kwh, columns.metered_kwh)
    query = query.where(columns.day.between(first_day, last_day), columns.used_kwh > 0)
    with database.transaction() as connection:
        return list(map(ZoneTotal._make, connection.execute(query)))


def lifetime_totals(database: Database) -> list[Lifetime]:
    query = sa.select(ZONE_DAYS.c.zone, *(sa.func.sum(ZONE_DAYS.c[name]).label(name) for name in SUMS))
    with database.transaction() as connection:
        rows = connection.execute(query.group_by(ZONE_DAYS.c.zone)).all()
    return [
        Lifetime(
            row.zone,
            row.baseline_kwh + row.deferral_kwh,
            row.used_kwh,
            row.metered_kwh,
            row.would_save_kwh,
            saved_by_cause(row._asdict()),
        )
        for row in rows
    ]


def purge(database: Database, before_day: int) -> None:
    """The hosts' rows go a day at a time, to keep each transaction small."""
    with database.transaction() as connection:
        days = connection.scalars(sa.select(HOST_DAYS.c.day).where(HOST_DAYS.c.day < before_day).distinct())
        old_days = days.all()
        for table in (ZONE_DAYS, TENANT_DAYS):
            connection.execute(table.delete().where(table.c.day < before_day - KEPT_DAYS))
    for day in old_days:
        with database.transaction() as connection:
            connection.execute(HOST_DAYS.delete().filter_by(day=day))


def _write(
    connection: sa.Connection, table: sa.Table, key: Mapping[str, Any], values: Mapping[str, Any]
) -> None:
    if not connection.execute(table.update().filter_by(**key), values).rowcount:
        connection.execute(table.insert(), {**key, **values})
