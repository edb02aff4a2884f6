"""Jobs whose Linux guests run their user data, with Nova's default console settings."""

import base64

import pytest

from nova_green.db import jobs, settings
from tests.libvirt.harness.cloud import FLAVOR

WORKFLOW = f"""
name: chain
defaults: {{flavor: {FLAVOR}, image: linux, networks: none, config_drive: true, require_status: true}}
tasks:
  first: {{user_data_file: 0.sh}}
  second: {{after: first, user_data_file: 3.sh}}
  third: {{after: second, user_data_file: 0.sh}}
"""


def script(status):
    """As the manual has it. Busybox is process 1 here, so `poweroff` needs `-f`."""
    return f'#!/bin/sh\n(exit {status}); echo "nova-green: exit $?" > /dev/ttyS0; poweroff -f\n'


@pytest.fixture
def controller(cloud, rig):
    controller = rig.start(more={"green_jobs": {"console_interval_s": 2}}, mode="advise")
    rig.wait(lambda: settings.load_setting(rig.database, jobs.CONTROLLER_INFO), "it to take jobs")
    return controller


def submit(cloud, user_data, **fields):
    job = {"flavor": FLAVOR, "image": "linux", "networks": "none", "start_within_s": 0, "config_drive": True}
    job["user_data"] = base64.b64encode(user_data.encode()).decode()
    return cloud.member.session.post(f"{cloud.api_url}/v1/jobs", json=job | fields).json()["job"]


def ended(rig, job):
    def found():
        shown = rig.cloud.member.session.get(f"{rig.cloud.api_url}/v1/jobs/{job['id']}").json()["job"]
        return shown if shown["ended"] else None

    return rig.wait(found, f"job {job['name']} to end", timeout_s=360)


def outcome(rig, job):
    shown = ended(rig, job)
    return shown["state"], shown["exit_status"]


@pytest.mark.long
def test_jobs_and_a_workflow_end_as_their_guests_say(cloud, rig, controller, tmp_path):
    for status in (0, 3):
        (tmp_path / f"{status}.sh").write_text(script(status))
    (tmp_path / "chain.yaml").write_text(WORKFLOW)
    workflow = cloud.cli("workflow", "submit", tmp_path / "chain.yaml", env=cloud.member.environment)
    good, bad = submit(cloud, script(0), networks="auto"), submit(cloud, script(3))
    tasks = cloud.cli("job", "list", "--workflow", workflow["id"], env=cloud.member.environment)

    assert (outcome(rig, good), outcome(rig, bad)) == (("succeeded", 0), ("failed", 3))
    assert {task["name"]: outcome(rig, task) for task in tasks} == {
        "first": ("succeeded", 0),
        "second": ("failed", 3),
        "third": ("skipped", None),
    }
    rig.wait(lambda: not any(host.guests for host in cloud.hosts.values()), "every guest to be removed")


@pytest.mark.long
def test_with_stock_nova_compute_only_a_final_line_can_be_read(cloud, rig, controller):
    rig.nova.services.disable(rig.service("r7425").id)
    with cloud.hosts["r820"].running_stock_nova():
        unreadable = submit(cloud, script(0))
        final = submit(cloud, '#!/bin/sh\necho "nova-green: exit 0 final" > /dev/ttyS0; sleep 3600\n')
        assert (outcome(rig, unreadable), outcome(rig, final)) == (("failed", None), ("succeeded", 0))
    rig.nova.services.enable(rig.service("r7425").id)
    assert "run nova-green-compute" in ended(rig, unreadable)["reason"]
