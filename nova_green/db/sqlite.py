"""One SQLite file, shared by several processes, in which members' writes give way to all others.

SQLite has one writer at a time, and keeps no queue: a writer that finds it busy sleeps and tries again, so a
busy neighbour can keep it out for ever. Here a member's write begins only while no other write is waiting.
With the write-ahead log, a reader neither waits nor makes anyone wait.
"""

import contextlib
import fcntl
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_db.exception import DBError
from oslo_db.sqlalchemy import exc_filters
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

LOCKING_READ = " /* FOR UPDATE */"
POLL_S = 0.005
MAX_LOG_BYTES = 32 * 2**20
CHECKPOINT_PATIENCE_S = 2.0  # other writers wait meanwhile
STEPS_BETWEEN_CHECKS = 100_000  # of SQLite's virtual machine, which is about a millisecond


class _Compiler(SQLiteCompiler):
    def for_update_clause(self, select: Any, **kw: Any) -> str:
        return LOCKING_READ


def is_file(url: sa.URL) -> bool:
    in_memory = url.database in (None, "", ":memory:", "file::memory:") or url.query.get("mode") == "memory"
    return url.get_backend_name() == "sqlite" and not in_memory


@contextlib.contextmanager
def holding(lock: threading.Lock, timeout_s: float) -> Iterator[None]:
    if not lock.acquire(timeout=timeout_s):
        raise sa.exc.TimeoutError(f"other writers have kept the database for {timeout_s:g} s")
    try:
        yield
    finally:
        lock.release()


class SqliteFile:
    def __init__(self, url: sa.URL, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._path = os.path.realpath((url.database or "").removeprefix("file:"))
        # Threads queue here, which is fair. So only one of each kind in a process has to poll.
        self._writers, self._members = threading.Lock(), threading.Lock()
        # oslo.db's engine would open the file for each transaction, and closing it writes the whole log back.
        self.engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": timeout_s})
        self.engine.dialect.statement_compiler = _Compiler
        exc_filters.register_engine(self.engine)
        sa.event.listen(self.engine, "connect", self._set_up)
        sa.event.listen(self.engine, "before_cursor_execute", self._before_statement)

    @contextlib.contextmanager
    def begin(self, for_member: bool) -> Iterator[sa.Connection]:
        """As on a server, a transaction waits for other writers from its first write or locking read."""
        with contextlib.ExitStack() as locks, self.engine.begin() as connection:
            connection.info.update(locks=locks, for_member=for_member, writes=False, until_s=math.inf)
            connection.exec_driver_sql("BEGIN")
            yield connection

    def _set_up(self, connection: sqlite3.Connection, record: Any) -> None:
        connection.isolation_level = None  # the driver must not begin transactions of its own
        info = record.info
        connection.set_progress_handler(
            lambda: time.monotonic() > info.get("until_s", math.inf), STEPS_BETWEEN_CHECKS
        )
        connection.execute(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES // 2}")

        def use_log() -> bool:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                # SQLite does not wait if another process is making the same change.
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                return False
            return True

        _poll(use_log, time.monotonic() + self._timeout_s)

    def _before_statement(self, connection: sa.Connection, cursor: Any, statement: str, *_: object) -> None:
        info = connection.info
        info["until_s"] = math.inf
        only_reads = statement.startswith(("SELECT", "BEGIN", "PRAGMA")) and LOCKING_READ not in statement
        if not (only_reads or info.get("writes", True)):
            try:
                self._begin_writing(cursor, info["locks"], info["for_member"])
            except (sqlite3.Error, OSError) as error:
                raise DBError(error) from error
            info["writes"] = True
        info["until_s"] = time.monotonic() + self._timeout_s

    def _begin_writing(self, cursor: sqlite3.Cursor, locks: contextlib.ExitStack, for_member: bool) -> None:
        # A transaction that has read cannot wait for the lock: SQLite would fail it at once.
        cursor.execute("COMMIT")
        until_s = time.monotonic() + self._timeout_s
        locks.enter_context(holding(self._members if for_member else self._writers, self._timeout_s))
        waiting = self._open("writers", locks)
        if for_member:
            members = self._open("members", locks)
            _poll(lambda: _try_lock(members, fcntl.LOCK_EX), until_s)
            _poll(lambda: _try_lock(waiting, fcntl.LOCK_EX), until_s)
            fcntl.flock(waiting, fcntl.LOCK_UN)
            self._shorten_log(cursor)
        else:
            _poll(lambda: _try_lock(waiting, fcntl.LOCK_SH), until_s)
        _wait_at_most(cursor, until_s - time.monotonic())
        cursor.execute("BEGIN IMMEDIATE")

    def _shorten_log(self, cursor: sqlite3.Cursor) -> None:
        """The log starts again only when nobody reads it. Readers that overlap would let it fill the disk."""
        log = Path(f"{self._path}-wal")
        if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
            _wait_at_most(cursor, min(CHECKPOINT_PATIENCE_S, self._timeout_s / 4))
            ((is_busy, _, _),) = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            if is_busy:
                raise sa.exc.TimeoutError("the database's log is full, and a reader keeps it in use")

    def _open(self, name: str, locks: contextlib.ExitStack) -> int:
        """A lock file beside the database. Closing it, or the end of the process, releases the lock."""
        descriptor = os.open(f"{self._path}-{name}", os.O_RDONLY | os.O_CREAT, 0o644)
        locks.callback(os.close, descriptor)
        if os.geteuid() == 0:
            # As SQLite does with its own files, or a command run by root could lock the service out.
            owner = os.stat(self._path)
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        return descriptor


def _wait_at_most(cursor: sqlite3.Cursor, timeout_s: float) -> None:
    cursor.execute(f"PRAGMA busy_timeout = {max(round(1000 * timeout_s), 100)}").fetchall()


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _poll(attempt: Callable[[], bool], until_s: float) -> None:
    while not attempt():
        if time.monotonic() > until_s:
            raise sa.exc.TimeoutError("other writers have kept the database for too long")
        time.sleep(POLL_S)
