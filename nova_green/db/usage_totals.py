"""Each project's name, and its totals since the beginning, which are stored so that reading them is cheap."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from nova_green.db import usage_blocks as blocks
from nova_green.db.database import Database
from nova_green.db.models import USAGE_PROJECTS
from nova_green.db.usage_blocks import Kind
from nova_green.db.usage_ledger import ALL_DAYS, MONTH_KINDS, open_ledger
from nova_green.db.usage_report import Question, usage_report
from nova_green.sharing.owners import Share

KEEP_MONTHS_DAYS = 3653  # ten years
TOTALS = ("energy_kwh", "co2_kg", "cost")
# Carbon or cost that falls to less than this share has had a wrong rate. It could take years to catch up.
CORRECTION = 0.5

Amounts = dict[str, float | None]


class ProjectTotal(NamedTuple):
    project_id: str
    project_name: str  # empty if keystone has never given it
    energy_kwh: float
    co2_kg: float | None
    cost: float | None


def project_totals(database: Database) -> list[ProjectTotal]:
    """With idle hosts shared by what is reserved, as of the last `refresh_totals`.

    They are counters: when a revision lowers an amount, it stands still until it has caught up.
    """
    if stored := _stored(database):
        amounts: Mapping[str, Mapping[str, Any]] = stored
    else:  # housekeeping has not yet seen any usage
        amounts = _amounts(database, *ALL_DAYS)
    return [
        ProjectTotal(project, one.get("name") or "", *(one[name] for name in TOTALS))
        for project, one in sorted(amounts.items())
    ]


def refresh_totals(database: Database) -> None:
    # Read before the lock is taken, since on SQLite all other writers would wait for it.
    with database.transaction():
        before, kept = _stored(database), _amounts(database, *ALL_DAYS)
    with database.transaction() as connection:
        blocks.lock(connection)
        stored, new, changed = _stored(database), [], []
        for project, amounts in kept.items():
            totals, old = _with_expired(amounts, before.get(project, {})), stored.get(project)
            if old is None:
                new.append(totals | {"project_id": project})
                continue
            totals = {name: _counted(name, old[name], totals[name]) for name in TOTALS}
            if any(totals[name] != old[name] for name in TOTALS):
                changed.append(totals | {"of": project})
        if new:
            connection.execute(USAGE_PROJECTS.insert(), new)
        if changed:
            connection.execute(_UPDATE, changed)


def expire_months(database: Database, today: int) -> None:
    """Deletes the months that ended over ten years ago. They stay in the totals, at their present rates."""
    with open_ledger(database) as ledger:
        months = ledger.heads[Kind.PROJECT_MONTH].values()
        old = [month.day for month in months if month.day < blocks.month_of(today - KEEP_MONTHS_DAYS)]
    for day in old:
        with open_ledger(database, to_write=True) as ledger:
            if not (month := ledger.heads[Kind.PROJECT_MONTH].get(day)):
                continue
            stored = _stored(database)
            for project, amounts in _amounts(database, month.first_day, month.last_day).items():
                expired = _with_expired(amounts, stored.get(project, {}))
                if project in stored:
                    ledger.connection.execute(_UPDATE, {"of": project, "expired": expired})
                else:
                    values = expired | {"project_id": project, "expired": expired}
                    ledger.connection.execute(USAGE_PROJECTS.insert(), values)
            blocks.delete(ledger.connection, day, *MONTH_KINDS.values())


def project_names(database: Database) -> dict[str, str | None]:
    """Of every project that has totals. A name is None until keystone has given it."""
    with database.transaction() as connection:
        query = sa.select(USAGE_PROJECTS.c.project_id, USAGE_PROJECTS.c.name)
        return dict(connection.execute(query).tuples().all())


def save_names(database: Database, names: Mapping[str, str]) -> None:
    with database.transaction() as connection:
        blocks.lock(connection)
        known = project_names(database)
        changed = [{"of": key, "name": name} for key, name in names.items() if known.get(key, name) != name]
        if changed:
            connection.execute(_UPDATE, changed)


_UPDATE = USAGE_PROJECTS.update().where(USAGE_PROJECTS.c.project_id == sa.bindparam("of"))


def _stored(database: Database) -> dict[str, dict[str, Any]]:
    with database.transaction() as connection:
        return {row.project_id: row._asdict() for row in connection.execute(USAGE_PROJECTS.select())}


def _amounts(database: Database, first_day: int, last_day: int) -> dict[str, Amounts]:
    rows = usage_report(database, Question("project_id", first_day, last_day, share=Share.RESERVED)).rows
    return {
        row["project_id"]: {
            "energy_kwh": row["energy_kwh"],
            "co2_kg": row["co2_kg"] if row["rated_kwh"] else None,
            "cost": row["cost"] if row["priced_kwh"] else None,
        }
        for row in rows
        if row["project_id"]
    }


def _with_expired(amounts: Amounts, stored: Mapping[str, Any]) -> dict[str, Any]:
    expired = stored.get("expired") or {}
    return {
        name: amount if expired.get(name) is None else expired[name] + (amount or 0.0)
        for name, amount in amounts.items()
    }


def _counted(name: str, old: float | None, new: float | None) -> float | None:
    if old is None or new is None or (name != "energy_kwh" and new < CORRECTION * old):
        return new
    return max(old, new)
