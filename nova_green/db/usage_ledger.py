"""Reads usage in whichever form it is stored, and joins it with the hosts' accounts."""

import contextlib
import hashlib
from collections import defaultdict
from collections.abc import Iterator

import sqlalchemy as sa

from nova_green.core.arrays import Ints
from nova_green.db import accounts
from nova_green.db import usage_blocks as blocks
from nova_green.db.database import Database
from nova_green.db.usage_blocks import OWNER, SAMPLED, Head, Kind, month_of
from nova_green.sharing.owners import ENERGY, PORTIONS, settled
from nova_green.sharing.sheets import Names, Sheet, from_rows, joined, renumbered, summed

NO_ZONE = ":"  # of a host that has no account for the day. Nova allows no colon in the name of a zone
ACCOUNT = ("host", "zone", "energy_kwh", "metered_kwh")
ALL_DAYS = (0, 100_000)
# By what is summed.
DAY_KINDS = {"project_id": Kind.PROJECT_DAY, "host": Kind.HOST_DAY}
MONTH_KINDS = {"project_id": Kind.PROJECT_MONTH, "host": Kind.HOST_MONTH}


def sums_by(label: str, sheet: Sheet) -> Sheet:
    """The zones stay apart, because each has its own rates."""
    return summed(sheet, (label, "zone"), ENERGY if label == "host" else (*ENERGY, *PORTIONS.values()))


class Ledger:
    """What is stored at one moment. All the sheets that it gives use its `names`."""

    def __init__(self, database: Database, connection: sa.Connection) -> None:
        self._database, self.connection = database, connection
        self.names = Names()
        self.no_zone = self.names.number(NO_ZONE)
        self.heads = blocks.heads(connection)
        self.open_days = set(blocks.open_days(connection))
        self._numbers_of_month: dict[int, Ints] = {}
        self._marks = self._marks_of_accounts()
        # Those that have not been rolled up, and those for which usage has come since.
        self.days = sorted(self.open_days | self.heads[Kind.SERVERS].keys() | self._marks.keys())

    def is_rolled_up(self, day: int) -> bool:
        month = self.heads[Kind.HOST_MONTH].get(month_of(day))
        return month is not None and month.first_day <= day <= month.last_day

    def mark(self, day: int) -> str:
        """It changes when the day's accounts are revised, and is empty if there are none to be counted."""
        return self._marks.get(day, "")

    def has_fresh_sums(self, day: int) -> bool:
        head = self.heads[Kind.HOST_DAY].get(day)
        return head is not None and head.mark == self.mark(day) and day not in self.open_days

    def sampled(self, day: int, only_for: str | None = None) -> Sheet:
        """By server and host, as the samplers reported it. Other projects than `only_for` may be missing."""
        if day in self.open_days:
            hosts_of = None if day in self.heads[Kind.SERVERS] else only_for
            rows = blocks.open_rows(self.connection, day, self.names, hosts_of=hosts_of)
        else:
            rows = from_rows(OWNER + SAMPLED, [], self.names)
        if day not in self.heads[Kind.SERVERS]:
            return rows
        if (month := month_of(day)) not in self._numbers_of_month:
            _, names = blocks.read(self.connection, Kind.NAMES, month)
            self._numbers_of_month[month] = self.names.numbers(names)
        packed = renumbered(blocks.read(self.connection, Kind.SERVERS, day)[0], self._numbers_of_month[month])
        return joined(rows, packed) if day in self.open_days else packed

    def servers(self, day: int, only_for: str | None = None) -> Sheet:
        """By server and host, with all of the hosts' energy."""
        if self.has_fresh_sums(day):
            hosts = self.load(self.heads[Kind.HOST_DAY][day])  # the same totals, and much quicker to read
        else:
            totals = accounts.host_totals(self._database, day, day) if self.mark(day) else []
            rows = [(one.host, one.zone, one.energy_kwh, one.metered_kwh) for one in totals]
            hosts = from_rows(ACCOUNT, rows, self.names)
        return settled(self.sampled(day, only_for), hosts, self.no_zone)

    def sums(self, label: str, day: int, only_for: str | None = None) -> Sheet:
        if self.has_fresh_sums(day):
            return self.load(self.heads[DAY_KINDS[label]][day])
        return sums_by(label, self.servers(day, only_for))

    def load(self, head: Head) -> Sheet:
        return blocks.load_sums(self.connection, head, self.names)

    def _marks_of_accounts(self) -> dict[int, str]:
        # Days are rolled up in order, so no month before the latest such month has days that are still to be.
        newest = max(self.open_days | self.heads[Kind.SERVERS].keys(), default=0)
        first_day = max((month for month in self.heads[Kind.HOST_MONTH] if month <= newest), default=0)
        zones = defaultdict(list)
        for one in accounts.zone_totals(self._database, first_day, ALL_DAYS[1]):
            zones[one.day].append(f"{one.zone} {one.energy_kwh:.12g} {one.metered_kwh:.12g}")
        return {
            day: hashlib.sha256(repr(sorted(totals)).encode()).hexdigest()[:16]
            for day, totals in zones.items()
            if not self.is_rolled_up(day)
        }


@contextlib.contextmanager
def open_ledger(database: Database, to_write: bool = False) -> Iterator[Ledger]:
    with database.transaction() as connection:
        if to_write:
            blocks.lock(connection)
        yield Ledger(database, connection)
