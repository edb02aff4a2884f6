"""Packs the days that are over, and rolls old ones up into months. Each day is one transaction."""

from nova_green.db import usage_blocks as blocks
from nova_green.db.database import Database
from nova_green.db.usage_blocks import Head, Kind, month_of
from nova_green.db.usage_ledger import DAY_KINDS, MONTH_KINDS, Ledger, open_ledger, sums_by
from nova_green.sharing.sheets import joined


def close_days(database: Database, before_day: int) -> None:
    """Packs their rows, and stores their sums again wherever usage or accounts have changed."""
    with database.transaction() as connection:
        open_days = blocks.open_days(connection)
    for day in (day for day in open_days if day < before_day):
        with database.transaction() as connection:
            blocks.pack_day(connection, day)
    with open_ledger(database) as ledger:
        stale = [day for day in ledger.days if day < before_day and not ledger.has_fresh_sums(day)]
    for day in stale:
        with open_ledger(database, to_write=True) as ledger:
            if day in ledger.days and day not in ledger.open_days:
                _save_sums(ledger, day)


def _save_sums(ledger: Ledger, day: int) -> None:
    servers = ledger.servers(day)
    for label, kind in DAY_KINDS.items():
        head = Head.of_day(kind, day, ledger.mark(day))
        blocks.save_sums(ledger.connection, head, sums_by(label, servers), ledger.names)


def roll_up(database: Database, before_day: int) -> None:
    """Adds each earlier day to its month, and deletes its detail. Its accounts must still be there."""
    with open_ledger(database) as ledger:
        days = [day for day in ledger.days if day < before_day]
    for day in days:
        with database.transaction() as connection:
            blocks.pack_day(connection, day)  # which takes the lock
            if day in (ledger := Ledger(database, connection)).days:
                _add_to_month(ledger, day)


def _add_to_month(ledger: Ledger, day: int) -> None:
    month, servers = month_of(day), ledger.servers(day)
    for label, kind in MONTH_KINDS.items():
        sums, head = sums_by(label, servers), Head(kind, month, day, day)
        if earlier := ledger.heads[kind].get(month):
            sums = sums_by(label, joined(sums, ledger.load(earlier)))
            head = Head(kind, month, min(day, earlier.first_day), max(day, earlier.last_day))
        blocks.save_sums(ledger.connection, head, sums, ledger.names)
    blocks.delete(ledger.connection, day, Kind.SERVERS, *DAY_KINDS.values())
    if not any(other != day and month_of(other) == month for other in ledger.heads[Kind.SERVERS]):
        blocks.delete(ledger.connection, month, Kind.NAMES)
