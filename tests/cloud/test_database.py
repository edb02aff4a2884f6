"""Races and timeouts on a real SQLite file and a real MariaDB. No other part of the cloud is started."""

import contextlib
import multiprocessing
import sqlite3
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import sqlalchemy as sa

from nova_green.controller.leader import Leadership
from nova_green.core.jobs.records import Job, JobState, Submission
from nova_green.core.records import Action, Event, HostRecord
from nova_green.core.sleep.bookings import Booking
from nova_green.db import bookings, hosts, jobs, models, quotas, settings, sqlite
from nova_green.db.database import DATABASE_ERRORS, Database, newest_revision
from tests.cloud.harness.backends import Databases
from tests.cloud.harness.processes import wait_until
from tests.cloud.harness.site import Site

LIMITS = quotas.JobLimits(10_000, 100_000, 100, 30_000, 64 * quotas.MB)


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture(scope="module")
def server(site):
    server = Databases(site, ["green"])
    server.start()
    Database(server.url("green")).upgrade()
    return server


@pytest.fixture(params=["sqlite", "mariadb"])
def connect(request, tmp_path):
    """Each call gives what one more process would have: its own connections, and its own queue of threads."""
    is_file = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/green" if is_file else request.getfixturevalue("server").url("green")
    with contextlib.ExitStack() as stack:

        def connect(timeout_s=30):
            return stack.enter_context(contextlib.closing(Database(url, timeout_s)))

        (first := connect()).upgrade()
        with first.transaction() as connection:
            for table in models.METADATA.sorted_tables:
                connection.execute(table.delete())
        settings.save_setting(first, settings.LEADER, "leader")
        first.close()
        yield connect


only_sqlite = pytest.mark.parametrize("connect", ["sqlite"], indirect=True)
only_mariadb = pytest.mark.parametrize("connect", ["mariadb"], indirect=True)


def submit(database, tasks, limits=LIMITS, project="p", user_data=""):
    key = str(uuid.uuid4())
    submission = Submission(key, project, "u", "w", True, 0, 1e10, "trust", [{"user_data": user_data}])
    made = [
        Job(str(uuid.uuid4()), key, project, str(number), JobState.WAITING, 0, 0, "f", 1, 1, 1)
        for number in range(tasks)
    ]
    quotas.add_jobs(database, submission, made, limits)
    return key


def end(database, key, now_s=1.0):
    quotas.in_turn(database, lambda: jobs.cancel(database, key, None, now_s))
    jobs.forget_trust(database, key)


def race(connect, attempt, refusal, count=12):
    """How many of the attempts, made at once by four processes, were not refused."""
    databases, start = [connect() for _ in range(4)], threading.Barrier(count)

    def run(number):
        start.wait()
        with contextlib.suppress(refusal):
            attempt(databases[number % 4], number)
            return 1
        return 0

    with ThreadPoolExecutor(count) as pool:
        return sum(pool.map(run, range(count)))


@pytest.mark.parametrize(
    ("limit", "projects"),
    [
        ({"unfinished": 100}, 1),
        ({"unfinished_in_cloud": 100, "always_allowed": 0}, 12),
        ({"kept": 100}, 1),
        ({"stored_bytes": 1_200_000}, 1),
    ],
    ids=["project", "cloud", "rows", "bytes"],
)
def test_no_race_passes_a_limit_on_jobs(connect, limit, projects):
    def attempt(database, number):
        submit(database, 20, LIMITS._replace(**limit), str(number % projects), "x" * 200_000)

    assert race(connect, attempt, quotas.OverQuota) == 5
    assert jobs.count_unfinished(connect()) == 100


def test_no_race_passes_the_limit_on_bookings(connect):
    def attempt(database, number):
        booking = Booking(str(number), "f", 1, 60.0, weekly="Mon 09:00")
        bookings.add_booking(database, booking, Action(0, None, Event.BOOKING, ""), most=5)

    assert race(connect, attempt, bookings.TooManyBookings) == 5


def test_the_oldest_ended_records_make_way_and_only_if_that_helps(connect):
    database, limits = connect(), LIMITS._replace(kept=40)
    others = submit(database, 10, limits, project="q")
    unfinished, second, first, with_trust = (submit(database, 10, limits) for _ in range(4))
    for now_s, key in enumerate((others, first, second), 1):
        end(database, key, now_s)
    jobs.cancel(database, with_trust, None, 0.5)

    def kept():
        return {job.submission for job in jobs.job_page(database, 0, 100)}

    with pytest.raises(quotas.OverQuota, match="records of 40 jobs"):
        submit(database, 21, limits)
    assert kept() == {others, unfinished, first, second, with_trust}
    new = submit(database, 10, limits)
    assert kept() == {others, unfinished, second, with_trust, new}
    assert jobs.load_submission(database, first) is None


def churn(database, rounds):
    for _ in range(rounds):
        end(database, submit(database, 500, LIMITS._replace(kept=2000)))


def test_members_in_other_processes_make_no_write_of_the_leader_fail(connect):
    fork = multiprocessing.get_context("fork")
    members = [fork.Process(target=churn, args=(connect(), 3)) for _ in range(3)]
    for member in members:
        member.start()
    leader, record = connect(), HostRecord("h")
    try:
        while any(member.is_alive() for member in members):
            record = hosts.save_record(leader, record, Action(0, "h", Event.WAKE, ""), leader="leader")
            for job in jobs.job_page(leader, 0, 1, state=JobState.WAITING):
                with contextlib.suppress(settings.Conflict):  # its owner has cancelled it meanwhile
                    jobs.save_job(leader, job.ended(JobState.FAILED, "", 1), 1, "leader")
            jobs.purge_submissions(leader, 0.5)
            time.sleep(0.02)
    finally:
        for member in members:
            member.join()
    assert [member.exitcode for member in members] == [0, 0, 0]
    assert hosts.load_records(leader)["h"] == record
    assert len(jobs.job_page(leader, 0, 5000)) == 2000


def test_cancelling_again_does_not_fail_the_leaders_write(connect):
    database = connect()
    key = submit(database, 1)
    [job] = jobs.job_page(database, 0, 1)
    jobs.save_job(database, replace(job, state=JobState.RUNNING), 0, "leader")
    jobs.cancel(database, key, None, 0)
    [job] = jobs.active_jobs(database)
    jobs.cancel(database, key, None, 0)
    assert jobs.save_job(database, replace(job, state=JobState.ENDING), 0, "leader").cancel


@only_sqlite
def test_the_leader_writes_before_members_who_came_earlier(connect, tmp_path):
    order = []

    def write(database, name):
        settings.save_setting(database, name, 1)
        order.append(name)

    def leader_waits():
        with (tmp_path / "green-writers").open() as file:
            return not sqlite._try_lock(file.fileno(), sqlite.fcntl.LOCK_EX)

    def as_leader(database):
        with database.transaction():
            write(database, "leader's")

    holder, members, leader = connect(), [connect() for _ in range(3)], connect()
    with ThreadPoolExecutor(4) as pool, holder.giving_way(), holder.transaction():
        settings.save_setting(holder, "first", 1)
        writes = [pool.submit(quotas.in_turn, one, partial(write, one, "member's")) for one in members]
        writes.append(pool.submit(as_leader, leader))
        wait_until(leader_waits, "the leader")
    assert [one.result() for one in writes] == [None] * 4
    assert order == ["leader's", *["member's"] * 3]


def test_a_reader_holds_up_no_writer_and_may_then_write(connect):
    reader, writer = connect(), connect(timeout_s=1)
    with reader.transaction():
        assert settings.load_setting(reader, settings.LEADER) == "leader"
        settings.save_setting(writer, "a", 1)
        settings.save_setting(reader, "b", 2)
    assert settings.load_setting(writer, "b") == 2


@only_sqlite
def test_a_long_reader_stops_members_before_the_log_fills_the_disk(connect, monkeypatch):
    database, reader = connect(timeout_s=1), connect()
    monkeypatch.setattr(sqlite, "MAX_LOG_BYTES", 500_000)
    with reader.transaction():
        settings.load_setting(reader, settings.LEADER)
        submit(database, 1, user_data="x" * 600_000)
        with pytest.raises(DATABASE_ERRORS, match="log is full"):
            submit(database, 1)
        settings.save_setting(database, "the leader's", 1)
    submit(database, 1)


@pytest.mark.parametrize("same_process", [False, True])
def test_waiting_for_a_lock_ends(connect, same_process):
    waiter = connect(timeout_s=1)
    holder = waiter if same_process and waiter.engine.name == "sqlite" else connect()
    with ThreadPoolExecutor() as pool, holder.transaction():
        settings.save_setting(holder, settings.LEADER, "next")
        save = partial(hosts.save_record, waiter, HostRecord("h"), leader="leader")
        for write in (save, partial(quotas.in_turn, waiter, save)):
            assert isinstance(pool.submit(write).exception(), DATABASE_ERRORS)
    assert hosts.save_record(waiter, HostRecord("h"), leader="next").revision == 1


@only_sqlite
def test_waiting_for_another_program_ends(connect, tmp_path):
    database = connect(timeout_s=1)
    with contextlib.closing(sqlite3.connect(tmp_path / "green")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(DATABASE_ERRORS, match="locked"):
            settings.save_setting(database, "a", 1)


@only_sqlite
def test_an_endless_query_ends(connect):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    with pytest.raises(DATABASE_ERRORS, match="interrupted"), connect(1).transaction() as connection:
        connection.execute(sa.text(f"SELECT ({endless})"))


def test_processes_that_start_together_upgrade_a_new_file_once(tmp_path):
    databases = [Database(f"sqlite:///{tmp_path}/green") for _ in range(3)]
    for database in databases:
        # alembic keeps its context in a global, so threads cannot stand in for processes here.
        database.process = multiprocessing.get_context("fork").Process(target=database.upgrade)
        database.process.start()
    for database in databases:
        database.process.join()
    assert [database.process.exitcode for database in databases] == [0, 0, 0]
    assert databases[0].revision() == newest_revision()


@only_mariadb
def test_no_call_waits_for_a_frozen_server(connect, site):
    connected, new = connect(timeout_s=1), connect(timeout_s=1)
    settings.load_setting(connected, "a")
    with site.services["mariadb"].frozen():
        for call in (connected.revision, new.revision, new.upgrade):
            with pytest.raises(DATABASE_ERRORS):
                call()
    assert connected.revision() == newest_revision()


@only_mariadb
def test_waiting_for_the_pool_ends(connect):
    database = connect(timeout_s=1)
    with contextlib.ExitStack() as stack, pytest.raises(sa.exc.TimeoutError):
        for _ in range(100):
            stack.enter_context(database.engine.connect())


@only_mariadb
def test_a_frozen_client_loses_its_locks(connect):
    frozen = connect(timeout_s=1)
    with pytest.raises(DATABASE_ERRORS), frozen.transaction():
        settings.save_setting(frozen, settings.LEADER, "frozen")
        settings.save_setting(connect(), settings.LEADER, "next")
    assert settings.load_setting(frozen, settings.LEADER) == "next"


def test_an_upgrade_and_a_timeout_in_the_url_may_take_longer(server):
    def sleep(database):
        with contextlib.closing(database), database.transaction() as connection:
            return connection.scalar(sa.text("SELECT SLEEP(1.2)"))

    url = server.url("green")
    assert sleep(Database(f"{url}&read_timeout=30", timeout_s=1)) == 0
    assert sleep(Database(f"{url}&read_timeout=1", timeout_s=30, for_upgrade=True)) == 0


@only_mariadb
def test_the_leaders_lock_does_not_wait_for_a_frozen_server(connect, site, server):
    url = server.url("green").replace("+pymysql", "")
    leader, other = (Leadership(connect(timeout_s=1), url, 150, lambda: 0) for _ in range(2))
    wait_until(leader.check, "the lead")
    with site.services["mariadb"].frozen():
        assert not leader.check() and not leader.check() and not other.check()
        assert leader.may_still_lead
    wait_until(other.check, "the lock, which was released late")
    assert not leader.check()
    for one in (leader, other):
        one.resign()
