"""Which revision the tables have, found without creating or changing anything."""

import contextlib
import enum
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from oslo_config import cfg

from nova_green import conf as options
from nova_green.db.database import DATABASE_ERRORS
from nova_green.db.models import VERSION_TABLE
from nova_green.errors import GreenError, first_line

# In the header of an SQLite file.
WAL_BYTE, WAL_VERSION = 18, b"\2"


class State(enum.StrEnum):
    EMPTY = "empty"
    OLD = "old"
    CURRENT = "current"
    NEWER = "newer"  # than this release knows


class Revision(NamedTuple):
    revision: str | None
    latest: str
    state: State

    @property
    def problem(self) -> str:
        sync = "run `nova-green db sync` with the same configuration files"
        return {
            State.EMPTY: f"the database has no tables yet: {sync}",
            State.OLD: f"the database has revision {self.revision}, and {self.latest} is needed: {sync}",
            State.NEWER: f"the database was upgraded to revision {self.revision} by a newer nova-green",
        }.get(self.state, "")


def read_revision(conf: cfg.ConfigOpts) -> Revision:
    with reading(conf) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        revision = context.get_current_revision()
    scripts = ScriptDirectory(str(Path(__file__).parent / "migrations"))
    latest, *older = (script.revision for script in scripts.walk_revisions())
    states: dict[str | None, State] = {None: State.EMPTY, latest: State.CURRENT}
    states.update((one, State.OLD) for one in older)
    return Revision(revision, latest, states.get(revision, State.NEWER))


def require_synced(conf: cfg.ConfigOpts) -> None:
    """A service calls this before `open_database`, which then finds nothing to upgrade."""
    options.register(conf, options.database)
    if not conf.green_database.auto_upgrade and (problem := read_revision(conf).problem):
        raise GreenError(f"[green_database] auto_upgrade is false, and {problem}")


@contextlib.contextmanager
def reading(conf: cfg.ConfigOpts) -> Iterator[sa.Connection]:
    """An SQLite file that does not exist yet reads as an empty database."""
    options.register(conf, options.database)
    try:
        url = sa.make_url(conf.green_database.connection)
    except (sa.exc.ArgumentError, ValueError):
        raise GreenError("[green_database] connection is not a database URL") from None
    try:
        engine = sa.create_engine(_for_reading(url, conf.green_database.timeout_s), poolclass=sa.NullPool)
        with engine.connect() as connection:
            yield connection
    except (*DATABASE_ERRORS, ImportError, OSError) as error:
        # The query may hold a password too.
        raise GreenError(
            f"[green_database] connection: cannot use {url.set(query={})}: {first_line(error)}"
        ) from error


def _for_reading(url: sa.URL, timeout_s: int) -> sa.URL:
    if url.get_driver_name() in ("pymysql", "mysqldb"):
        timeouts = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), str(timeout_s))
        return url.set(query={**timeouts, **url.query})
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        return url
    path = Path(str(url.database).removeprefix("file:"))
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the directory {path.parent} does not exist")
    if not path.exists():
        return sa.make_url("sqlite://")
    with path.open("rb") as file:
        has_a_log = file.read(WAL_BYTE + 1)[WAL_BYTE:] == WAL_VERSION
    # Even a reader would create the log's files, and those of another user would lock the service out.
    is_closed = has_a_log and not Path(f"{path}-wal").exists()
    query = {"uri": "true", "mode": "ro", "immutable": str(int(is_closed))}
    return url.set(database=f"file:{quote(str(path))}", query=query)
