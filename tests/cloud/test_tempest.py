"""The tempest plugin, found and run by tempest itself."""

import io
import os
import re
import signal
import subprocess
import sys
from importlib.metadata import entry_points

import pytest
import subunit
import testtools

from nova_green import rpc
from tests.cloud.harness.clients import IMAGE_ID
from tests.cloud.harness.openstack import API_VHOST, REGION
from tests.cloud.harness.processes import ROOT, environment
from tests.cloud.harness.site import BIN

PACKAGE = "nova_green_tempest_plugin"
SOURCE = ROOT / "tempest_plugin" / PACKAGE
FLAGS = (f"--regex=^{PACKAGE}", "--concurrency=3", "--subunit")
HOST = "r820"
ALLOW_ALL = {"allow_bookings": True, "allow_maintenance": True, "allow_sleep": True, "test_host": HOST}


@pytest.fixture(autouse=True)
def installed():
    plugins = [plugin.module for plugin in entry_points(group="tempest.test_plugins")]
    assert f"{PACKAGE}.plugin" in plugins, "run: pip install --editable ./tempest_plugin"


def write_config(cloud, folder, **options):
    admin = cloud.admin.credentials
    config = {
        "DEFAULT": {"log_file": folder / "tempest.log"},
        "auth": {f"admin_{key}": admin[key] for key in ("username", "password", "project_name")},
        "compute": {"image_ref": IMAGE_ID, "flavor_ref": "c1"},
        "identity": {"uri_v3": admin["auth_url"], "region": REGION},
        # A scheduler that found no controller in an earlier test waits up to a minute before it tries again.
        "nova_green": {
            "build_interval": 0.5,
            "build_timeout": 90,
            "usage_timeout_s": 90,
            "power_timeout_s": 90,
        },
        "oslo_concurrency": {"lock_path": folder},
        "service_available": dict.fromkeys(("neutron", "cinder", "swift"), False),
    }
    return cloud.site.write_config("tempest", config, {"nova_green": options})


def results_in(stream):
    """The id, the status and the skip's reason or the tracebacks, of each test in a subunit stream."""
    tests = []
    collector = testtools.StreamToDict(tests.append)
    collector.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream), non_subunit_name="stdout").run(collector)
    collector.stopTestRun()
    for test in tests:
        told = [one.as_text() for name, one in test["details"].items() if re.match("reason|traceback", name)]
        if test["status"] != "exists":  # which only announces a test
            yield test["id"], test["status"], "\n".join(told)


def identities(cloud):
    paths = ("/projects", "/users", "/OS-TRUST/trusts")
    return {one["id"] for path in paths for one in cloud.admin.keystone.get(path).json()[path.split("/")[-1]]}


@pytest.mark.timeout(900)
@pytest.mark.long
def test_every_test_of_the_plugin_passes_and_leaves_nothing(cloud, rig, tmp_path):
    cloud.admin.manage(HOST)
    rig.start(min_empty_s=3600)
    rig.wait_cycles(1)
    rig.wait(lambda: cloud.broker.consumers(API_VHOST, rpc.LEADER_TOPIC), "the leader to listen")
    # A cloud with no history would skip the test of the order of actions.
    for order in ("hold", "release"):
        cloud.admin.session.post(f"{cloud.api_url}/v1/hosts/{HOST}/{order}", json={})
    before = identities(cloud)
    config = write_config(cloud, tmp_path, **ALLOW_ALL)
    argv = (BIN / "tempest", "run", f"--config-file={config}", *FLAGS)
    env = environment() | {"PYTHON": sys.executable}  # stestr runs this one, and make may have set another
    with (tmp_path / "results").open("wb") as out:
        runner = subprocess.Popen(argv, cwd=tmp_path, env=env, stdout=out, start_new_session=True)
    try:
        rig.wait(lambda: runner.poll() is not None, "tempest to end", timeout_s=600)
    finally:
        if runner.poll() is None:
            os.killpg(runner.pid, signal.SIGKILL)
            runner.wait()

    results = list(results_in((tmp_path / "results").read_bytes()))
    problems = [f"{status}: {name}\n{told}" for name, status, told in results if status != "success"]
    assert not problems, "\n".join([*problems, f"The requests are in {tmp_path}/tempest.log"])
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    ids = re.findall(r'idempotent_id\("(.*)"\)', source)
    assert 0 < len(set(ids)) == source.count("def test_"), "each test needs an idempotent id of its own"
    assert sorted(re.search(r"\bid-([0-9a-f-]{36})", name)[1] for name, _, _ in results) == sorted(ids)
    assert runner.returncode == 0

    def get(path):
        return cloud.admin.session.get(f"{cloud.api_url}/v1/{path}").json()

    assert {name: rig.switched(name) for name in cloud.hosts if rig.switched(name)} == {HOST: ["soft", "on"]}
    assert rig.in_service(HOST) and not rig.in_maintenance()
    assert not any(host["hold_until"] or host["order"] for host in get("hosts")["hosts"])
    assert not cloud.admin.servers() and identities(cloud) == before
    assert not get("bookings")["bookings"] and not get("pools?all_projects=true")["pools"]
    assert all(job["ended"] for job in get("jobs?all_projects=true")["jobs"])


@pytest.mark.parametrize(
    ("options", "refusals"),
    [
        (
            {"allow_sleep": True},
            {
                "api.test_bookings": "allow_bookings",
                "api.test_maintenance.SetMaintenanceTest": "allow_maintenance",
                "api.test_hosts.HoldTest": "test_host",
                "scenario.test_sleep": "test_host",
            },
        ),
        ({"test_host": HOST}, {"scenario.test_sleep": "allow_sleep"}),
    ],
)
def test_what_changes_the_cloud_is_skipped_unless_it_is_allowed(running_cloud, tmp_path, options, refusals):
    done = subprocess.run(
        [sys.executable, "-m", "subunit.run", *(f"{PACKAGE}.tests.{name}" for name in refusals)],
        cwd=tmp_path,
        env=environment() | {"TEMPEST_CONFIG": str(write_config(running_cloud, tmp_path, **options))},
        stdout=subprocess.PIPE,
        timeout=120,
    )
    for (name, status, reason), option in zip(results_in(done.stdout), refusals.values(), strict=True):
        assert status == "skip" and option in reason, (name, reason)
