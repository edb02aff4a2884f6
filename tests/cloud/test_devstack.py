"""The nova.conf that the devstack plugin writes, judged by the plugin's smoke test."""

import subprocess
import sys

import pytest

from tests.cloud.harness import openstack
from tests.cloud.harness.processes import environment
from tests.support.devstack import ROOT, STACK, Devstack


def smoke(cloud):
    done = subprocess.run(
        [sys.executable, ROOT / "devstack/smoke.py", "--timeout=60"],
        env=environment() | cloud.admin.environment,
        cwd=cloud.site.state,
        capture_output=True,
        text=True,
    )
    assert not cloud.admin.servers() and not cloud.admin.nova.aggregates.list()
    return done


@pytest.mark.long
def test_the_smoke_test_passes_with_the_plugins_settings_and_fails_without(cloud, tmp_path, monkeypatch):
    devstack = Devstack(tmp_path)
    devstack.run(*STACK)
    try:
        with monkeypatch.context() as patch:
            # In place of the documented settings, which would hide any that the plugin forgot.
            patch.setattr(openstack, "DOCUMENTED_NOVA_CONF", devstack.nova_conf)
            cloud.start_scheduler()
        done = smoke(cloud)
        assert done.returncode == 0, done.stderr
    finally:
        cloud.start_scheduler({"filter_scheduler": {"weight_classes": "nova.scheduler.weights.all_weighers"}})
    done = smoke(cloud)
    assert done.returncode == 1 and "GreenWeigher is not in effect" in done.stderr, done.stderr


def test_the_smoke_test_does_not_pass_a_weigher_that_it_cannot_check(cloud):
    for service in list(cloud.admin.compute_services().values())[1:]:
        cloud.admin.nova.services.disable(service.id)
    done = smoke(cloud)
    assert done.returncode == 77 and "unchecked" in done.stdout, done.stderr


def test_the_smoke_test_does_not_blame_the_weigher_for_a_busy_host(cloud):
    for host in cloud.hosts.values():
        host.set_extra_load(1)
    # A scheduler that has found no controller in an earlier test keeps its decisions for up to a minute,
    # and the smoke test waits only 10 s for one.
    cloud.start_scheduler()
    cloud.wait_load(lambda share: share > 0.9, "a full load", *cloud.hosts.values())
    done = smoke(cloud)
    assert done.returncode == 77 and "is over the load limit" in done.stdout, done.stdout + done.stderr
