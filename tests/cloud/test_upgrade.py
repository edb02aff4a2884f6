"""The steps of docs/admin/upgrade.md, from the real code of release 0.1.0, which comes from git's history."""

import configparser
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from nova_green import stats
from nova_green.db import settings
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.processes import ROOT, Process, wait_until
from tests.cloud.harness.site import program

RELEASE = "894bb6b"
DATABASE = "nova_green_upgraded"
OLD_CONTROLLER = "import sys; from nova_green.controller.main import main; sys.exit(main())"


@pytest.fixture
def old_code(tmp_path):
    """A directory for PYTHONPATH. It has that release's entry points too, since its drivers have moved."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone does not have the commit {RELEASE}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    (setup := configparser.ConfigParser()).read(tmp_path / "setup.cfg")
    (metadata := tmp_path / "nova_green-0.1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: nova-green\nVersion: 0.1.0\n")
    groups = setup["options.entry_points"].items()
    (metadata / "entry_points.txt").write_text("".join(f"[{name}]{lines}\n" for name, lines in groups))
    return tmp_path


def has_its_curve(cloud, host):
    curve = stats.read_curve(cloud.host_stats(host))
    return curve and host.is_true_curve(curve.power_w)


@pytest.fixture
def empty_database(cloud):
    """Its URL. The cloud's own database keeps what other tests have taught it."""
    learned = [host for host in cloud.hosts.values() if has_its_curve(cloud, host)]
    cloud.databases.query(None, f"CREATE DATABASE {DATABASE}")
    cloud.databases.query(None, f"GRANT ALL ON {DATABASE}.* TO {GREEN_DATABASE}@localhost")
    yield cloud.databases.url(GREEN_DATABASE).replace(f"/{GREEN_DATABASE}?", f"/{DATABASE}?")
    cloud.start_controller()
    cloud.databases.query(None, f"DROP DATABASE {DATABASE}")
    wait_until(lambda: all(has_its_curve(cloud, host) for host in learned), "the learned curves to be back")


@contextlib.contextmanager
def running(cloud, old_code, name, *argv):
    process = Process(cloud.site.state, name).define(*argv, env={"PYTHONPATH": old_code})
    process.spawn()
    try:
        yield process
    finally:
        process.kill()
        print(process.tail())


def imported_from(old_code):
    code = "import nova_green; print(nova_green.__path__[0], end='')"
    return Path(
        subprocess.check_output([sys.executable, "-P", "-c", code], env={"PYTHONPATH": old_code}, text=True)
    )


def test_a_rolling_upgrade_with_an_old_sampler(old_code, cloud, empty_database):
    host, database = cloud.hosts["r730"], Database(empty_database)
    options = {"green_database": {"connection": empty_database}, "green_activation": {"interval_s": 1}}
    usual = cloud.controller_config("old-controller")
    files = "--config-file", cloud.site.write_config("old-controller", usual, options)
    host_files = "--config-file", cloud.site.state / f"etc/{host.name}.conf"

    def status():
        tables = {name for (name,) in cloud.databases.query(DATABASE, "SHOW TABLES")}
        return ("settings" in tables and settings.load_setting(database, settings.STATUS)) or {}

    def wait_for_work(controller):
        """Until it has finished a cycle as the leader, and the old sampler has reported."""
        since_s = time.time()
        wait_until(
            lambda: (
                (cycle := status()).get("controller", "").endswith(f":{controller.pid}")
                and cycle["time_s"] > since_s
                and getattr(REPORTS.load(database).get(host.name), "time_s", 0) > since_s
            ),
            f"{controller.name} to lead, and to store a report",
            timeout_s=120,
        )

    def cached_curve():
        return [path.read_text() for path in host.directory.glob("green-curve-*.json")]

    def sweep():
        for share in (1.0, 0.8, 0.6, 0.4, 0.2, 0):
            host.set_extra_load(share)
            time.sleep(1.2)

    cloud.services["controller"].kill()
    compute = program("compute", cloud.site.state, host.name, *host_files)
    with (
        host.service.killed(),
        running(cloud, old_code, "old-compute", *compute) as old_compute,
        running(cloud, old_code, "old-controller", sys.executable, "-c", OLD_CONTROLLER, *files) as old,
    ):
        wait_for_work(old)

        synced = cloud.cli("db", "sync", *files)
        assert synced["revision_before"] == "006" != synced["revision"]
        wait_for_work(old)

        options["green_database"]["auto_upgrade"] = False
        since = cloud.services["controller"].mark()
        # So that the harness does not take its consumers for the new controller's.
        with mock.patch.dict(cloud.controllers, {old.name: old}):
            new = cloud.start_controller(options)
        cloud.controllers[new.name] = new
        wait_until(lambda: "does not lead" in new.log(since), "the new controller to stand by")
        assert status()["controller"].endswith(f":{old.pid}")
        old.stop()
        wait_for_work(new)

        # From here on, only the new controller's replies can change the curve that the host keeps.
        before = cached_curve()
        wait_until(
            lambda: sweep() or (cached_curve() != before and has_its_curve(cloud, host)),
            "the old sampler to take and publish a new curve",
        )
        server = cloud.admin.boot(vcpus=2, host=host.name)
        wait_until(lambda: REPORTS.load(database)[host.name].guests == 1, "the old sampler to count a guest")
        cloud.admin.delete(server)
        assert "Traceback" not in old.log() + old_compute.log()
        assert imported_from(old_code) == old_code / "nova_green"
    database.close()
