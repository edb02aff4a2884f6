from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from oslo_config import cfg

from nova_green.core.records import Action, Event
from nova_green.db import actions, models
from nova_green.db.curves import HostCurve, load_curve, load_window, save_curve
from nova_green.db.database import open_database
from nova_green.db.engines import with_timeouts
from nova_green.errors import GreenError


@pytest.fixture
def connect(tmp_path):
    def connect(url=f"sqlite:///{tmp_path}/green.sqlite"):
        path = tmp_path / "nova.conf"
        path.write_text(
            f"[database]\nconnection=sqlite:///{tmp_path}/nova.sqlite\n[green_database]\nconnection={url}"
        )
        conf = cfg.ConfigOpts()
        conf(["--config-file", str(path)])
        return open_database(conf)

    return connect


def test_migrations_equal_the_models(connect, tmp_path):
    with connect().transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": models.VERSION_TABLE})
        assert compare_metadata(context, models.METADATA) == []
    assert not (tmp_path / "nova.sqlite").exists()


def test_a_stale_writer_changes_nothing(connect):
    database = connect()
    new = HostCurve("a", 0, "wall", 8, "stuck")
    assert save_curve(database, new, b"first")
    assert not save_curve(database, new, b"duplicate")
    read = load_curve(database, "a")
    assert save_curve(database, replace(read, cpus=16), b"second")
    assert not save_curve(database, replace(read, cpus=32), b"stale")
    reopened = connect()
    assert (load_curve(reopened, "a").cpus, load_window(reopened, "a")) == (16, b"second")


def test_a_newer_schema_is_refused(connect):
    with connect().transaction() as connection:
        connection.execute(sa.text(f"UPDATE {models.VERSION_TABLE} SET version_num = '999'"))
    with pytest.raises(GreenError, match="newer nova-green"):
        connect()


@pytest.mark.parametrize("url", ["sqlite:///{}/absent/green.sqlite", "hunter2", "nodb://me:hunter2@/db"])
def test_a_bad_url_gives_one_line_without_the_password(connect, tmp_path, url):
    with pytest.raises(GreenError, match=r"^\[green_database\] connection.*$") as caught:
        connect(url.format(tmp_path))
    assert "hunter2" not in str(caught.value)


def test_postgresql_gets_timeouts_and_the_operators_own_win():
    url = sa.make_url("postgresql+psycopg2://db/green?connect_timeout=3&options=-c statement_timeout=9")
    query = with_timeouts(url, 30).query
    assert (query["connect_timeout"], query["tcp_user_timeout"]) == ("3", "30000")
    assert query["options"] == "-c statement_timeout=30000 -c statement_timeout=9"
    assert with_timeouts(url, 600, overrule=True).query["options"].endswith("=600000")


def test_only_the_latest_actions_that_members_cause_are_kept(connect):
    database = connect()
    kinds = (Event.REQUEST_REFUSED, Event.NO_CAPACITY, Event.SLEEP)
    actions.add_actions(database, *(Action(time_s, None, kind, "") for time_s in range(5) for kind in kinds))
    actions.trim_actions(database, keep=2)
    left = actions.actions_since(database, 0)
    kept = [[one.time_s for one in left if one.action == kind] for kind in kinds]
    assert kept == [[3, 4], [3, 4], [0, 1, 2, 3, 4]]
