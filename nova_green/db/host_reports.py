"""Tables in which a host's row is simply replaced by the next one."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from nova_green.core.records import BmcReading, GuestUses, HostReport, HostView
from nova_green.db import models
from nova_green.db.database import Database

Row = TypeVar("Row", BmcReading, GuestUses, HostReport, HostView)
Stored = TypeVar("Stored")


@functools.cache
def _field_names(kind: type) -> frozenset[str]:
    return frozenset(field.name for field in fields(kind))


def from_json(kind: type[Stored], values: Mapping[str, Any]) -> Stored:
    """Leaves out the fields that a newer controller on the same database has added."""
    known = _field_names(kind)  # type: ignore[arg-type]
    return kind(**{name: value for name, value in values.items() if name in known})


def to_row(table: sa.Table, record: Any, rest_in: str) -> dict[str, Any]:
    """A dataclass's fields in the columns of their names, and the others as JSON. `seq` is left out."""
    rest = {key: value for key, value in vars(record).items() if key != "seq"}
    return {column.name: rest.pop(column.name) for column in table.c if column.name in rest} | {rest_in: rest}


class HostTable(Generic[Row]):
    def __init__(self, table: sa.Table, kind: type[Row]) -> None:
        self._table, self._column = table, table.c[1]
        self._kind: type[Row] = kind
        self._select = table.select()
        self._update = table.update().where(table.c.host == sa.bindparam("of"))

    def load(self, database: Database, hosts: Collection[str] | None = None) -> dict[str, Row]:
        query = self._select
        with database.transaction() as connection:
            rows = connection.execute(query if hosts is None else query.where(self._table.c.host.in_(hosts)))
            return {host: from_json(self._kind, values) for host, values in rows}

    def save(self, database: Database, facts: Mapping[str, Row]) -> None:
        try:
            with database.transaction() as connection:
                self.write(connection, facts)
        except DBDuplicateEntry:
            self.save(database, facts)  # another writer added the row first, so now it can be updated

    def write(self, connection: sa.Connection, facts: Mapping[str, Row]) -> None:
        for host, fact in facts.items():
            values = {self._column.name: vars(fact)}
            if not connection.execute(self._update, {"of": host, **values}).rowcount:
                connection.execute(self._table.insert(), {"host": host, **values})


REPORTS = HostTable(models.HOST_REPORTS, HostReport)
READINGS = HostTable(models.BMC_READINGS, BmcReading)
GUEST_USES = HostTable(models.GUEST_USE, GuestUses)
VIEWS = HostTable(models.HOST_VIEWS, HostView)
