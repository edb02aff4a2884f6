"""The size and the speed of stored usage: `python benchmarks/usage.py [ten_years] [migration]`.

It needs MariaDB. The cloud is made up: 1,000 hosts in 3 zones, with 20,000 servers of 1,000 projects. Each
day 5% of the servers are replaced, and every amount is noisy to its last digit, which is the worst case for
packing.
"""

import contextlib
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from common import print_table, run_parts

sys.path.append(str(Path(__file__).parents[1]))

from nova_green.accounts import hours
from nova_green.accounts.statement import Statement
from nova_green.controller.accounts.days import settle_day
from nova_green.db import usage_blocks
from nova_green.db.account_tables import HOST_DAYS, ZONE_DAYS
from nova_green.db.accounts import purge
from nova_green.db.database import Database
from nova_green.db.models import USAGE, USAGE_BLOCKS
from nova_green.db.rates import load_rates
from nova_green.db.usage import project_totals, purge_usage
from nova_green.db.usage_blocks import OWNER, SAMPLED, month_of
from nova_green.db.usage_report import Period, Question, usage_report
from nova_green.db.usage_rollup import close_days
from nova_green.db.usage_totals import refresh_totals
from nova_green.sharing.owners import Share
from nova_green.sharing.sheets import from_rows, summed
from tests.cloud.harness.backends import Databases
from tests.cloud.harness.site import Site
from tests.support.old_usage import write_old_usage
from tests.support.usage import set_rate

HOSTS, ZONES, SERVERS, PROJECTS, REPLACED = 1000, 3, 20_000, 1000, 0.05
AWAKE = 900  # hosts, of which every tenth has no meter
TODAY, KEPT_DAYS, TEN_YEARS, PAGE = 20_833, 93, 3653, 1001
SAVINGS = "a year's savings by day"
TARGET_MB, TARGET_S = 200, 1.0


class MadeUpCloud:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.hosts = [f"compute-{number:04}.cloud.example.org" for number in range(HOSTS)]
        self.projects = [self.random.bytes(16).hex() for _ in range(PROJECTS)]
        self.servers = [self._server() for _ in range(SERVERS)]
        self.host_hours = [self._host_hours(host) for host in range(HOSTS)]

    def _server(self) -> tuple[str, int, int]:
        server = str(uuid.UUID(bytes=self.random.bytes(16), version=4))
        return server, self.random.integers(AWAKE), self.random.integers(PROJECTS)

    def next_day(self) -> tuple[list[tuple], np.ndarray]:
        """Rows of OWNER and SAMPLED, and each host's metered energy."""
        for place in self.random.choice(SERVERS, int(REPLACED * SERVERS), replace=False):
            self.servers[place] = self._server()
        hosts = np.array([host for _, host, _ in self.servers])
        is_metered = hosts % 10 > 0
        energy_kwh = self.random.uniform(0.05, 0.6, SERVERS) * is_metered
        vcpu_h = self.random.uniform(24, 192, SERVERS)
        co2_kg = energy_kwh * self.random.uniform(0.2, 0.4, SERVERS)
        amounts = np.column_stack([energy_kwh, co2_kg, energy_kwh, 0 * vcpu_h, vcpu_h, vcpu_h * ~is_metered])
        rows = [
            (server, self.hosts[host], self.projects[project], *values)
            for (server, host, project), values in zip(self.servers, amounts.tolist(), strict=True)
        ]
        return rows, np.bincount(hosts, energy_kwh, HOSTS)

    def hours(self, layout: np.dtype, *noisy: str, **fixed: float) -> bytes:
        records = np.zeros(1 if layout == hours.MACHINE else hours.HOURS, layout)
        for name in noisy:
            records[name] = self.random.uniform(100, 200, records[name].shape)
        for name, value in fixed.items():
            records[name] = value
        return hours.pack(records)

    def _host_hours(self, host: int) -> dict[str, bytes | None]:
        machine = self.hours(hours.MACHINE, "curve_w", "sleep_w", "low", "high", "error", cpus=64, vcpus=256)
        if host >= AWAKE:
            asleep = self.hours(hours.OBSERVED, "off_read_kwh", off_s=3600, off_read_s=3600)
            return {"machine": machine, "sampled": None, "observed": asleep}
        seen = "on_read_kwh", "load_s", "vcpu_s", "ram_gb_s"
        return {
            "machine": machine,
            "sampled": self.hours(hours.SAMPLED, "energy_kwh", "load_s", metered_s=3600, running_s=3600),
            "observed": self.hours(hours.OBSERVED, *seen, on_s=3600, on_read_s=3600),
        }

    def zone_day(self, day: int, zone: int) -> dict[str, object]:
        return {
            "day": day,
            "zone": f"zone-{zone}",
            "used_kwh": self.random.uniform(2000, 2500),
            "accounts": self.hours(hours.ACCOUNT, *hours.ACCOUNT.names[1:-1], covered_s=3600),
            "noted": self.hours(hours.NOTED, "price", "carbon", price_s=3600, carbon_s=3600),
        }


@contextlib.contextmanager
def mariadb() -> Iterator[Database]:
    with contextlib.closing(Site()) as site:
        (server := Databases(site, ("green",))).start()
        with contextlib.closing(Database(server.url("green"), timeout_s=600)) as database:
            yield database


def sizes_mb(database: Database) -> dict[str, float]:
    """With indexes, and with the space that is unused in their pages."""
    query = "SELECT table_name, data_length + index_length FROM information_schema.tables"
    query += " WHERE table_schema = database()"
    with database.transaction() as connection:
        for table in sa.inspect(connection).get_table_names():
            connection.exec_driver_sql(f"ANALYZE TABLE {table}").all()
        return {table: size / 1e6 for table, size in connection.exec_driver_sql(query)}


def timed_s(call: Callable[[], object], runs: int = 3) -> tuple[float, float]:
    """The median time by the clock, and that of this process on a CPU, which a busy machine changes less."""
    times_s = []
    for _ in range(runs):
        started_s = np.array([time.perf_counter(), time.process_time()])
        call()
        times_s.append([time.perf_counter(), time.process_time()] - started_s)
    return tuple(np.median(times_s, axis=0))


def store_day(database: Database, cloud: MadeUpCloud, day: int, with_hours: bool) -> None:
    rows, metered_kwh = cloud.next_day()
    energy_kwh = np.where(metered_kwh > 0, metered_kwh, cloud.random.uniform(0.2, 7, HOSTS))
    accounts = [
        {"day": day, "host": name, "zone": f"zone-{host % ZONES}", "has_changed": False}
        | {"energy_kwh": float(energy_kwh[host]), "metered_kwh": float(metered_kwh[host])}
        | (cloud.host_hours[host] if with_hours else {})
        for host, name in enumerate(cloud.hosts)
    ]
    with database.transaction() as connection:
        connection.execute(HOST_DAYS.insert(), accounts)
        connection.execute(ZONE_DAYS.insert(), [cloud.zone_day(day, zone) for zone in range(ZONES)])
        if day == TODAY:
            values = [dict(zip(OWNER + SAMPLED, row, strict=True), day=day) for row in rows]
            connection.execute(USAGE.insert(), values)
        else:
            names = usage_blocks.names_of_month(connection, day)
            sheet = summed(from_rows(OWNER + SAMPLED, rows, names), OWNER, SAMPLED)
            usage_blocks.add_to_day(connection, day, sheet, names)


def fill(database: Database, cloud: MadeUpCloud) -> None:
    """A month's totals are as large after three of its days as after all. The older months are copies."""
    first_kept = TODAY - KEPT_DAYS
    rolled_up = month_of(first_kept - 1), first_kept - 2, first_kept - 1
    for day in rolled_up:
        store_day(database, cloud, day, with_hours=False)
    purge_usage(database, first_kept)
    purge(database, first_kept)
    old_days = [day for day in range(month_of(TODAY - TEN_YEARS), first_kept) if day not in rolled_up]
    with database.transaction() as connection:
        connection.execute(
            ZONE_DAYS.insert(), [cloud.zone_day(day, z) for day in old_days for z in range(ZONES)]
        )
        blocks = [row._asdict() for row in connection.execute(USAGE_BLOCKS.select())]
    for day in old_days:
        if month_of(day + 1) > day:
            days = {"day": month_of(day), "first_day": month_of(day), "last_day": day}
            with database.transaction() as connection:
                connection.execute(USAGE_BLOCKS.insert(), [block | days for block in blocks])
    for day in range(first_kept, TODAY + 1):
        store_day(database, cloud, day, with_hours=True)
    close_days(database, TODAY)
    set_rate(database, "pue", 1.3)
    refresh_totals(database)


def ten_years() -> bool:
    with mariadb() as database:
        database.upgrade()
        fill(database, cloud := MadeUpCloud())
        sizes = sizes_mb(database)
        year, project = Question("project_id", TODAY - 364, TODAY), cloud.projects[0]
        servers = Question("server", TODAY - 30, TODAY, project)
        of_a_year = {
            "a year by project": year,
            "a year by project, shared": year._replace(share=Share.RESERVED),
            "a year of one project by month": year._replace(project_id=project, period=Period.MONTH),
            "a year by host": year._replace(by="host"),
        }
        others = {
            "ten years by project": year._replace(first_day=0),
            "31 days of one project by server": servers,
            "93 days of all projects by server": year._replace(by="server"),
        }
        calls: dict[str, Callable[[], object]] = {
            name: partial(usage_report, database, question, limit=PAGE)
            for name, question in (of_a_year | others).items()
        }
        calls[SAVINGS] = lambda: Statement(load_rates(database, TODAY - 364, TODAY)).rows("day")
        calls["settling a day's accounts"] = partial(settle_day, database, None, TODAY, {})
        calls["the totals, for a scrape"] = partial(project_totals, database)
        calls["refreshing the totals"] = partial(refresh_totals, database)
        times_s = {name: timed_s(call) for name, call in calls.items()}
    large = [(table, f"{size:.1f}") for table, size in sorted(sizes.items()) if size >= 0.1]
    total_mb = sum(sizes.values())
    print_table(f"Ten years of {HOSTS:,} hosts", ("table", "MB"), [*large, ("all", f"{total_mb:.1f}")])
    rows = [(name, f"{time_s:.2f}", f"{cpu_s:.2f}") for name, (time_s, cpu_s) in times_s.items()]
    print_table("A page of 1,000 rows", ("question", "time, s", "of our CPU, s"), rows)
    return total_mb < TARGET_MB and max(times_s[name][0] for name in (*of_a_year, SAVINGS)) < TARGET_S


def migration() -> bool:
    cloud, written_kwh = MadeUpCloud(), []

    def old_days() -> Iterator[list[tuple]]:
        for day in range(TODAY - KEPT_DAYS + 1, TODAY + 1):
            rows, metered_kwh = cloud.next_day()
            written_kwh.append(metered_kwh.sum())
            yield sorted((day, host, server, *rest[:-2]) for server, host, *rest in rows)

    with mariadb() as database:
        write_old_usage(database, old_days())
        before_mb, (time_s, _) = sum(sizes_mb(database).values()), timed_s(database.upgrade, runs=1)
        after_mb = sum(sizes_mb(database).values())
        read_kwh = sum(row["energy_kwh"] for row in usage_report(database, Question("host", 0, TODAY)).rows)
    row = (
        f"{before_mb:.0f}",
        f"{after_mb:.0f}",
        f"{time_s:.0f}",
        f"{sum(written_kwh):.3f}",
        f"{read_kwh:.3f}",
    )
    header = ("MB before", "MB after", "time, s", "kWh before", "kWh after")
    print_table(f"Migrating {KEPT_DAYS} days", header, [row])
    return bool(np.isclose(read_kwh, sum(written_kwh), rtol=1e-9))


if __name__ == "__main__":
    sys.exit(run_parts((ten_years, migration), sys.argv[1:], __doc__))
