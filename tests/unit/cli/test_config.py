"""`config check`, `db sync` and `db version`."""

import contextlib
import sqlite3
import threading

import pytest

from nova_green.cli import bmc_check
from nova_green.conf.reloading import read_as
from nova_green.core.records import HostRecord
from nova_green.core.sleep.bmc_identity import vouching_code
from nova_green.db.hosts import save_record
from nova_green.db.models import VERSION_TABLE
from nova_green.db.revision import require_synced
from nova_green.drivers.power import Identity
from nova_green.drivers.power.inventory import load_inventory
from nova_green.errors import GreenError
from tests.support.commands import run_command
from tests.support.live_site import write_site
from tests.support.mock_nova import MockNova
from tests.support.small_installation import HOSTS, PASSWORD, Installation, uuid_of


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockNova(len(HOSTS)) as nova:
        yield Installation(tmp_path, nova)


@pytest.fixture
def run(files, capsys):
    return lambda *words: run_command(capsys, *words, *files.flags)


def sql(files, statement):
    with contextlib.closing(sqlite3.connect(files.folder / "green.sqlite")) as connection, connection:
        connection.execute(statement)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def rows(done, result):
    return [f"{row['check']}: {row['details']}" for row in done.out if row["result"] == result]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_good_installation_passes_and_nothing_changes(files, run, journal):
    files.make_database().close()
    sql(files, f"PRAGMA journal_mode = {journal}")
    files.write(green_site={"file": write_site(files.folder)})
    before = contents(files.folder)
    done = run("config", "check")
    assert (done.status, rows(done, "failure"), rows(done, "warning")) == (0, [], [])
    checks = ["Options", "Programs and files", "Policies", "Database", "Nova", "Site file", "Inventory"]
    assert [row["check"] for row in done.out] == checks + [f"BMC of {host}" for host in HOSTS]
    assert contents(files.folder) == before
    assert all("GET" in call or "tokens" in call for call in files.nova.calls)


def test_before_the_first_start_no_database_is_made(files, run):
    before = contents(files.folder)
    done = run("config", "check")
    assert done.status == 0 and contents(files.folder) == before
    assert "no tables yet" in rows(done, "warning")[0] and "no sampler has" in rows(done, "warning")[1]


def test_each_mistake_has_its_row(files, run):
    files.make_database().close()
    sql(files, f"UPDATE {VERSION_TABLE} SET version_num = '006'")
    (files.folder / "broken.onnx").write_text("no model")
    files.write(
        green_activation={"min_on": 1, "before_sleep_command": f"/no/hook {PASSWORD}"},
        green_database={"auto_upgrade": "false"},
        green_jobs={"routing_policy": files.folder / "broken.onnx"},
        green_site={"file": write_site(files.folder, zone="nova2")},
        green={"policy": "eficient"},
    )
    swapped = {"identity_command": ["echo", f"uuid={uuid_of(HOSTS[1])}"]}
    strange = {"identity_command": ["echo", f"uuid={uuid_of('9')}"]}
    changes = {HOSTS[0]: swapped, HOSTS[1]: {"status_command": ["false"]}, HOSTS[2]: strange}
    files.write_inventory([*HOSTS[:3], f"{HOSTS[3]}.example.org9"], **changes)
    before, done = contents(files.folder), run("config", "check")
    expected = [
        "did you mean min_on_s?",
        "/no/hook does not exist",
        "did you mean efficient?",
        "not an ONNX model",
        "nova-green db sync",
        "no host in the zone nova2",
        f"Nova does not list (did you mean {HOSTS[3]}?)",
        f"no BMC for {HOSTS[3]}",
        f"it matches {HOSTS[1]}",
        "status_command ended with status 1",
        "but its BMC reports",
    ]
    for words, row in zip(expected, rows(done, "failure"), strict=True):
        assert words in row
    assert done.status == 1 and PASSWORD not in f"{done.out}{done.err}" and contents(files.folder) == before


def test_a_bmc_that_was_vouched_for_passes_until_it_changes(files, run):
    host, database = HOSTS[0], files.make_database()
    files.write_inventory(**{host: {"identity_command": ["echo", "serial=S1"]}})
    assert run("config", "check").status == 1
    endpoint = load_inventory(files.folder / "inventory.toml")[host].endpoint
    code = vouching_code(host, uuid_of(host), None, endpoint, (), ("S1",))
    save_record(database, HostRecord(host, vouched_bmc=code), leader=None)
    assert run("config", "check").status == 0
    files.write_inventory(**{host: {"identity_command": ["echo", "serial=S2"]}})
    assert run("config", "check").status == 1


def test_what_cannot_be_reached_or_read_is_a_row_too(files, run):
    files.write(
        green_database={"connection": f"mysql+pymysql://me:{PASSWORD}@localhost/a?unix_socket=/no/socket"},
        green_nova={"auth_url": f"{files.nova.url}/no-keystone"},
    )
    done = run("config", "check")
    assert [row.partition(":")[0] for row in rows(done, "failure")] == ["Database", "Nova"]
    assert PASSWORD not in str(done.out)
    files.path.write_text(f"[green_nova]\npassword {PASSWORD}")
    done = run("config", "check")
    assert done.status == 1 and "not a configuration file" in done.out[0]["details"]
    assert PASSWORD not in str(done.out)


def test_bmcs_are_asked_together_and_a_hung_one_is_given_up_and_closed():
    together, released, closed = threading.Barrier(3), threading.Event(), set()

    class Bmc:
        endpoint = None

        def __init__(self, name):
            self.name = name

        def is_on(self):
            together.wait()
            return self.name != "hung" or released.wait()

        def identity(self):
            return Identity(serials=(self.name,))

        def close(self):
            closed.add(self.name)

    answers = bmc_check.ask_all({name: Bmc(name) for name in ("a", "b", "hung")}, 1)
    assert closed == {"a", "b", "hung"}
    released.set()
    assert answers["b"].identity.serials == ("b",) and "did not answer within 1 s" in str(answers["hung"])


def test_with_no_automatic_upgrade_a_service_waits_for_db_sync(files, run):
    files.write(green_database={"auto_upgrade": "false"})
    conf = read_as("nova-green-controller", files.flags)
    with pytest.raises(GreenError, match=r"no tables yet: run `nova-green db sync`"):
        require_synced(conf)
    empty = run("db", "version").out
    assert (empty["revision"], empty["state"]) == (None, "empty")
    assert not (files.folder / "green.sqlite").exists()
    assert run("db", "sync").out == {"revision_before": None, "revision": empty["latest"]}
    assert run("db", "sync").out["revision_before"] == empty["latest"]
    require_synced(conf)
    for revision, state, words in [("006", "old", "has revision 006.*db sync"), ("999", "newer", "a newer")]:
        sql(files, f"UPDATE {VERSION_TABLE} SET version_num = '{revision}'")
        assert run("db", "version").out["state"] == state
        with pytest.raises(GreenError, match=words):
            require_synced(conf)


def test_db_sync_does_not_fall_back_on_the_default_database(files, run):
    files.write(green_database={"conection": files.url})
    done = run("db", "sync")
    assert done.status == 1 and "did you mean connection?" in done.err
