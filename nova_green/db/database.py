"""Opening the database and bringing its schema up to date, without oslo.db's global facade."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sa
from oslo_config import cfg
from oslo_db import exception as db_exception
from oslo_db.sqlalchemy import engines

from nova_green import conf as options
from nova_green.errors import GreenError, first_line

UPGRADE_LOCK_TIMEOUT_S = 300
DATABASE_ERRORS = (db_exception.DBError, sa.exc.SQLAlchemyError)


class Database:
    def __init__(self, url: str) -> None:
        # `thread_checkin` yields the CPU after every transaction, which only green threads need.
        self.engine = engines.create_engine(
            url, mysql_sql_mode="TRADITIONAL", max_retries=0, thread_checkin=False
        )
        # Errors are logged, and parameters may hold users' data.
        self.engine.hide_parameters = True
        # SQLite has one writer, and makes the others poll and time out. Queueing here is faster and fair.
        self._turn = threading.Lock() if self.engine.name == "sqlite" else contextlib.nullcontext()
        self._thread = threading.local()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Inside another transaction of the same thread, this is part of that one."""
        if outer := getattr(self._thread, "connection", None):
            yield outer
            return
        with self._turn, self.engine.begin() as connection:
            self._thread.connection = connection
            try:
                yield connection
            finally:
                self._thread.connection = None

    def upgrade(self) -> None:
        config = alembic.config.Config()
        config.set_main_option(
            "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
        )
        try:
            with self.transaction() as connection:
                if self.engine.name in ("mysql", "mariadb"):
                    # Two controllers may start together. The lock ends with the connection.
                    lock = sa.func.get_lock("nova-green-upgrade", UPGRADE_LOCK_TIMEOUT_S)
                    if not connection.scalar(sa.select(lock)):
                        raise GreenError("another controller is still upgrading the database")
                config.attributes["connection"] = connection
                alembic.command.upgrade(config, "head")
        finally:
            # Disposing of a database in memory would erase it.
            if self.engine.name != "sqlite":
                self.close()

    def close(self) -> None:
        """Close the pooled connections. Later use opens new ones."""
        self.engine.dispose()


def open_database(conf: cfg.ConfigOpts) -> Database:
    """The database of `[green_database] connection`, upgraded."""
    options.register(conf, options.database)
    try:
        url = sa.make_url(conf.green_database.connection)
    except (sa.exc.ArgumentError, ValueError):
        raise GreenError("[green_database] connection is not a database URL") from None
    try:
        database = Database(conf.green_database.connection)
        database.upgrade()
        if url.get_driver_name() in ("pymysql", "mysqldb"):
            # Only now, as an upgrade may take long. Values in the operator's URL win.
            timeouts = dict.fromkeys(("read_timeout", "write_timeout"), str(conf.green_database.timeout_s))
            database = Database(
                url.set(query={**timeouts, **url.query}).render_as_string(hide_password=False)
            )
    except alembic.util.CommandError as error:
        raise GreenError(f"the database was upgraded by a newer nova-green: {error}") from error
    except (*DATABASE_ERRORS, ImportError) as error:
        cause = first_line(error)
        # The query may hold a password too.
        raise GreenError(f"[green_database] connection: cannot use {url.set(query={})}: {cause}") from error
    return database
