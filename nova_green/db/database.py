"""Opening the database and bringing its schema up to date, without oslo.db's global facade."""

import contextlib
import math
import threading
from collections.abc import Iterator
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from oslo_config import cfg
from oslo_db import exception as db_exception
from oslo_db.api import wrap_db_retry
from oslo_db.sqlalchemy import engines

from nova_green import conf as options
from nova_green.db import sqlite
from nova_green.db.engines import MYSQL, server_engine
from nova_green.db.models import VERSION_TABLE
from nova_green.errors import GreenError, first_line

TIMEOUT_S = 30
UPGRADE_TIMEOUT_S = 4 * 3600  # for each step, which may rewrite a large table
UPGRADE_LOCK_TIMEOUT_S = 300
DATABASE_ERRORS = (db_exception.DBError, sa.exc.SQLAlchemyError)

# For a function that is one whole transaction. MariaDB ends a deadlock by undoing one of the two.
again_after_deadlock = wrap_db_retry(
    retry_on_deadlock=True, max_retries=8, retry_interval=0.05, max_retry_interval=0.5
)


class Database:
    def __init__(self, url: str, timeout_s: int = TIMEOUT_S, for_upgrade: bool = False) -> None:
        """No single wait is longer than `timeout_s`. A timeout in the URL wins, unless `for_upgrade`."""
        self._url, self.timeout_s = sa.make_url(url), timeout_s
        self._file: sqlite.SqliteFile | None = None
        self._only_connection: threading.Lock | None = None
        if sqlite.is_file(self._url):
            if not for_upgrade:
                self.timeout_s = math.ceil(float(str(self._url.query.get("timeout", timeout_s))))
            self._file = sqlite.SqliteFile(self._url, self.timeout_s)
            self.engine = self._file.engine
        elif self._url.get_backend_name() == "sqlite":
            self.engine = engines.create_engine(url, max_retries=0, thread_checkin=False)
            self._only_connection = threading.Lock()
        else:
            self.engine = server_engine(self._url, timeout_s, overrule=for_upgrade)
        # Errors are logged, and parameters may hold users' data.
        self.engine.hide_parameters = True
        self._thread = threading.local()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Inside another transaction of the same thread, this is part of that one."""
        if outer := getattr(self._thread, "connection", None):
            yield outer
            return
        with self._begin() as connection:
            self._thread.connection = connection
            try:
                yield connection
            finally:
                self._thread.connection = None

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """On SQLite, the writes that this thread begins meanwhile wait for all other writes."""
        self._thread.gives_way = True
        try:
            yield
        finally:
            self._thread.gives_way = False

    def _begin(self) -> contextlib.AbstractContextManager[sa.Connection]:
        if self._file:
            return self._file.begin(getattr(self._thread, "gives_way", False))
        return self._begin_alone(self._only_connection) if self._only_connection else self.engine.begin()

    @contextlib.contextmanager
    def _begin_alone(self, lock: threading.Lock) -> Iterator[sa.Connection]:
        with sqlite.holding(lock, self.timeout_s), self.engine.begin() as connection:
            yield connection

    def revision(self) -> str | None:
        """That of the stored schema, or None if the database is empty."""
        with self.transaction() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            return context.get_current_revision()

    def upgrade(self) -> None:
        if self._only_connection:  # a second one would open another database, and closing would erase it
            self._migrate()
            return
        try:
            # Asked first, and with the usual timeout, so that a frozen server does not hold up the start.
            if self.revision() != newest_revision():
                url = self._url.render_as_string(hide_password=False)
                with contextlib.closing(Database(url, UPGRADE_TIMEOUT_S, for_upgrade=True)) as patient:
                    patient._migrate()
        finally:
            self.close()  # a web server may fork next

    def _migrate(self) -> None:
        config = _alembic_config()
        with self.transaction() as connection:
            # Two controllers may start together. The lock ends with the connection.
            if self.engine.name in MYSQL:
                lock = sa.func.get_lock("nova-green-upgrade", UPGRADE_LOCK_TIMEOUT_S)
                if not connection.scalar(sa.select(lock)):
                    raise GreenError("another controller is still upgrading the database")
            elif self._file:
                connection.scalar(sa.select(1).with_for_update())
            config.attributes["connection"] = connection
            alembic.command.upgrade(config, "head")

    def close(self) -> None:
        """Close the pooled connections. Later use opens new ones."""
        self.engine.dispose()


def newest_revision() -> str | None:
    return ScriptDirectory.from_config(_alembic_config()).get_current_head()


def _alembic_config() -> alembic.config.Config:
    config = alembic.config.Config()
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    return config


def open_database(conf: cfg.ConfigOpts) -> Database:
    """The database of `[green_database] connection`, upgraded."""
    options.register(conf, options.database)
    try:
        url = sa.make_url(conf.green_database.connection)
        database = Database(conf.green_database.connection, conf.green_database.timeout_s)
    except sa.exc.NoSuchModuleError as error:
        raise GreenError(f"[green_database] connection: {first_line(error)}") from error
    except (sa.exc.ArgumentError, ValueError):
        raise GreenError("[green_database] connection is not a database URL") from None
    except ImportError as error:
        raise GreenError(f"[green_database] connection needs a driver: {first_line(error)}") from error
    try:
        database.upgrade()
    except alembic.util.CommandError as error:
        raise GreenError(f"the database was upgraded by a newer nova-green: {error}") from error
    except DATABASE_ERRORS as error:
        cause = first_line(error)
        # The query may hold a password too.
        raise GreenError(f"[green_database] connection: cannot use {url.set(query={})}: {cause}") from error
    return database
