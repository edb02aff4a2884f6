"""Where usage is stored: as rows while samplers add to a day, and then packed into blocks.

Migration 012 calls `pack_day` too, so that may use only the columns which that revision has.
"""

import enum
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from nova_green.db.models import USAGE, USAGE_BLOCKS
from nova_green.db.settings import Conflict, write_setting
from nova_green.db.usage_format import decode, encode
from nova_green.sharing.sheets import LABELS, Names, Sheet, from_rows, joined, renumbered, summed

EPOCH = date(1970, 1, 1)
OWNER = ("server", "host", "project_id")
SAMPLED = ("energy_kwh", "co2_kg", "rated_kwh", "partial_kwh", "vcpu_h", "unmetered_vcpu_h")
PART_BYTES = 2**20  # well within what a server takes in one statement
LOCK = "usage_lock"  # the name of a setting


class Kind(enum.StrEnum):
    SERVERS = "servers"  # a day, as the samplers reported it
    NAMES = "names"  # for a month's SERVERS, which would otherwise repeat every id on every day
    # A day's sums, with the hosts' accounts. They can be computed again for as long as they are kept.
    PROJECT_DAY = "project_day"
    HOST_DAY = "host_day"
    # The sums of those days of a month that have been rolled up.
    PROJECT_MONTH = "project_month"
    HOST_MONTH = "host_month"


class Head(NamedTuple):
    kind: Kind
    day: int  # for a month, its first
    first_day: int
    last_day: int
    mark: str = ""  # of the accounts that a day's sums were computed from

    @classmethod
    def of_day(cls, kind: Kind, day: int, mark: str = "") -> "Head":
        return cls(kind, day, day, day, mark)


def date_of(day: int) -> date:
    return EPOCH + timedelta(day)


def month_of(day: int) -> int:
    """Its first day."""
    return day - date_of(day).day + 1


def lock(connection: sa.Connection) -> None:
    """Whoever writes blocks calls this before any read, so that controllers take turns."""
    write_setting(connection, LOCK, True)


def heads(connection: sa.Connection) -> dict[Kind, dict[int, Head]]:
    found: dict[Kind, dict[int, Head]] = {kind: {} for kind in Kind}
    query = sa.select(*(USAGE_BLOCKS.c[name] for name in Head._fields)).filter_by(part=0)
    for kind, day, *rest in connection.execute(query.order_by(USAGE_BLOCKS.c.day)):
        found[kind][day] = Head(Kind(kind), day, *rest)
    return found


_READ = (
    sa.select(USAGE_BLOCKS.c.data)
    .filter_by(kind=sa.bindparam("kind"), day=sa.bindparam("day"))
    .order_by(USAGE_BLOCKS.c.part)
)


def read(connection: sa.Connection, kind: Kind, day: int) -> tuple[Sheet, list[str]]:
    """Both are empty if there is no such block."""
    data = b"".join(connection.scalars(_READ, {"kind": kind.value, "day": day}))
    return decode(data) if data else ({}, [])


def delete(connection: sa.Connection, day: int, *kinds: Kind) -> None:
    is_named = USAGE_BLOCKS.c.kind.in_([kind.value for kind in kinds])
    connection.execute(USAGE_BLOCKS.delete().where(is_named, USAGE_BLOCKS.c.day == day))


def _write(connection: sa.Connection, head: Head, data: bytes) -> None:
    delete(connection, head.day, head.kind)
    for part, start in enumerate(range(0, len(data), PART_BYTES)):
        values = {"kind": head.kind.value, "part": part, "data": data[start : start + PART_BYTES]}
        connection.execute(USAGE_BLOCKS.insert(), head._asdict() | values)


def load_sums(connection: sa.Connection, head: Head, names: Names) -> Sheet:
    sheet, own_names = read(connection, head.kind, head.day)
    return renumbered(sheet, names.numbers(own_names))


def save_sums(connection: sa.Connection, head: Head, sheet: Sheet, names: Names) -> None:
    """With the names that it uses."""
    used = np.unique(np.concatenate([sheet[label] for label in LABELS if label in sheet]))
    listed, new_numbers = names.listed, np.zeros(len(names.listed), np.int64)
    new_numbers[used] = np.arange(len(used))
    _write(connection, head, encode(renumbered(sheet, new_numbers), [listed[number] for number in used]))


def open_days(connection: sa.Connection) -> list[int]:
    """Those that have rows, in order."""
    return list(connection.scalars(sa.select(USAGE.c.day).distinct().order_by(USAGE.c.day)))


def open_rows(
    connection: sa.Connection, day: int, names: Names, for_update: bool = False, hosts_of: str | None = None
) -> Sheet:
    """With `hosts_of`, only the rows of the hosts on which that project has any."""
    query = sa.select(*(USAGE.c[name] for name in OWNER + SAMPLED)).filter_by(day=day)
    if hosts_of:
        own = USAGE.alias()
        query = query.where(USAGE.c.host.in_(sa.select(own.c.host).filter_by(day=day, project_id=hosts_of)))
    rows = connection.execute(query.with_for_update() if for_update else query).all()
    return from_rows(OWNER + SAMPLED, rows, names)


def pack_day(connection: sa.Connection, day: int) -> None:
    """Moves the day's rows into its block. Rows that come later are added to it by another call."""
    lock(connection)
    names = names_of_month(connection, day)
    sheet = open_rows(connection, day, names, for_update=True)
    if not (count := len(sheet["energy_kwh"])):
        return
    if connection.execute(USAGE.delete().filter_by(day=day)).rowcount != count:
        raise Conflict("usage came in while its day was being packed")
    add_to_day(connection, day, sheet, names)


def names_of_month(connection: sa.Connection, day: int) -> Names:
    return Names(read(connection, Kind.NAMES, month_of(day))[1])


def add_to_day(connection: sa.Connection, day: int, sheet: Sheet, names: Names) -> None:
    """`names` must have begun as `names_of_month`."""
    if earlier := read(connection, Kind.SERVERS, day)[0]:
        sheet = joined(sheet, earlier)
    _write(connection, Head.of_day(Kind.NAMES, month_of(day)), encode({}, names.listed))
    _write(connection, Head.of_day(Kind.SERVERS, day), encode(summed(sheet, OWNER, SAMPLED)))
    delete(connection, day, Kind.PROJECT_DAY, Kind.HOST_DAY)
