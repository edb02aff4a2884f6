"""Migrating, packing and settling energy, on a real SQLite file and a real MariaDB."""

import contextlib
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from nova_green.accounts.hours import HOURS, OBSERVED
from nova_green.accounts.machines import KnownHost, describe_machines
from nova_green.accounts.settlement import settle
from nova_green.controller.accounts.days import settle_day
from nova_green.core.usage import SampledHour, Usage
from nova_green.db import accounts, usage, usage_blocks
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.usage_report import Question, usage_report
from nova_green.db.usage_rollup import close_days
from nova_green.db.usage_totals import refresh_totals
from tests.cloud.harness.backends import Databases
from tests.cloud.harness.site import Site
from tests.support.old_usage import write_old_usage
from tests.support.usage import a_day

DAY = 20_819


@pytest.fixture(scope="module")
def server():
    with contextlib.closing(Site()) as site:
        (server := Databases(site, ["green"])).start()
        yield server


@pytest.fixture(params=["sqlite", "mariadb"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/green"
    if request.param == "mariadb":
        server = request.getfixturevalue("server")
        server.query(None, "CREATE OR REPLACE DATABASE green")
        url = server.url("green")
    with contextlib.closing(Database(url)) as database:
        yield database


def test_a_migration_that_was_cut_short_moves_everything_once(database):
    days = range(DAY - 3, DAY + 3)
    rows = [(day, "h", f"s{n}", "p", day / 7 + n, 0.1 * n, n / 3, 0.0) for day in days for n in range(3)]
    write_old_usage(database, [rows])
    writes, encode = itertools.count(), usage_blocks.encode

    def encode_until_cut(*arguments):
        if next(writes) == 5:  # after the third day's rows were deleted
            raise KeyboardInterrupt
        return encode(*arguments)

    with mock.patch.object(usage_blocks, "encode", encode_until_cut), pytest.raises(KeyboardInterrupt):
        database.upgrade()
    database.upgrade()
    with database.transaction() as connection:
        assert usage_blocks.open_days(connection) == list(days[-2:])
    assert rows == [
        (day, "h", row["server"], row["project_id"], *(row[name] for name in usage.AMOUNTS))
        for day in days
        for row in usage.usage_page(database, "server", (day, day), None, 9)
    ]


def test_nothing_is_lost_or_doubled_while_two_controllers_pack(database):
    database.upgrade()
    a_day(database, DAY)

    def report(host):
        for batch in range(15):
            rows = [Usage(DAY, f"{host}{n}", "late", 1.0, 0.0, 0.0) for n in range(2)]
            last, new = usage.last_batch(database, host), usage.LastBatch(str(batch), 0.0, 0.0)
            assert usage.add_after(database, host, last, new, rows, False)

    def pack(reporters):
        while not all(one.done() for one in reporters):
            with contextlib.suppress(*DATABASE_ERRORS):  # housekeeping leaves a deadlock for its next turn
                close_days(database, DAY + 1)

    with ThreadPoolExecutor(4) as pool:
        reporters = [pool.submit(report, host) for host in "xy"]
        for one in (*reporters, *[pool.submit(pack, reporters) for _ in range(2)]):
            one.result()
    usage.purge_usage(database, DAY + 1)
    refresh_totals(database)
    rows = usage_report(database, Question("project_id", DAY, DAY)).rows
    assert {row["project_id"]: row["energy_kwh"] for row in rows} == {"": 4, "late": 60, "p": 9, "q": 11}
    assert sum(one.energy_kwh for one in usage.project_totals(database)) == pytest.approx(84)


@pytest.mark.parametrize("has_samples", [False, True])
def test_a_day_is_settled_again_after_a_crash_or_a_report_that_came_meanwhile(database, has_samples):
    def report(*_):
        accounts.add_sampled(database, "metered", [SampledHour(DAY * 24, 1, 3600, 0, 3600)], is_wall=True)

    def settle_after(action):
        with mock.patch(f"{settle_day.__module__}.settle", lambda *hours: action() or settle(*hours)):
            settle_day(database, None, DAY, {})
        return accounts.changed_days(database, DAY)

    database.upgrade()
    machine = describe_machines([KnownHost(cpus=8, vcpus=8, ram_gb=16)], sleep_w=10)
    accounts.add_observed(database, DAY, {"metered": np.zeros(HOURS, OBSERVED)}, {"metered": ("a", machine)})
    if has_samples:
        report()
    with pytest.raises(SystemExit):
        settle_after(sys.exit)
    assert accounts.changed_days(database, DAY) == [DAY]
    assert settle_after(report) == [DAY]
    assert settle_after(lambda: None) == []
    [total] = accounts.host_totals(database, DAY, DAY)
    assert total.energy_kwh == pytest.approx(1 + has_samples)
