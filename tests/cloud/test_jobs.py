"""Jobs and workflows on the real cloud, as an ordinary member of a project."""

import base64
import contextlib
import time
from datetime import datetime

import pytest
from keystoneauth1 import exceptions, identity, session

from nova_green import stats
from nova_green.db import jobs, settings
from tests.cloud.harness.clients import IMAGE_ID, User, host_of
from tests.cloud.harness.openstack import NO_LOAD_FILTER
from tests.cloud.harness.processes import replace_text
from tests.cloud.harness.sleep import QUICK
from tests.support.live_site import write_sites

ZONES = {"east": ("r7425", "r740"), "west": ("r730", "hpc-node", "r820")}
SECRET = "s3cret-in-user-data"
DIAMOND = """
name: diamond
defaults: {flavor: c2, image: blank, networks: none}
tasks:
  split: {sites: east}
  left: {after: split, sites: east, retries: 1}
  right: {after: split, sites: west, on_end: shelve}
  join: {after: [left, right]}
"""


def snapshots_of(cloud, server):
    return cloud.admin.glance.get("/v2/images", params={"instance_uuid": server.id}).json()["images"]


class JobRig:
    """Two zones, each a site whose sun is a file."""

    def __init__(self, cloud, rig, folder):
        self.cloud, self.rig, self.folder, self.member = cloud, rig, folder, cloud.member
        sites = {}
        for zone, names in ZONES.items():
            aggregate = cloud.admin.nova.aggregates.create(zone, zone)
            for name in names:
                aggregate.add_host(name)
            self.shine(zone, 0)
            solar = {"driver": "file", "path": f"{zone}.w", "unit": "W", "expiry_s": 600, "interval_s": 0.2}
            sites[zone] = {"zone": zone, "slot_s": 1, "signals": {"solar": solar}}
        self.site_file = write_sites(folder, sites)

    def shine(self, zone, watts):
        replace_text(self.folder / f"{zone}.w", str(watts))

    def start(self, login=None, **options):
        config = {
            "DEFAULT": {"debug": True},
            "green_activation": QUICK | {"min_off_s": 0},
            "green_site": {"file": self.site_file},
            "green_jobs": {"lead_s": 2} | options,
            "green_nova": login or {},
        }
        self.controller = self.cloud.start_controller(config)
        self.rig.wait(
            lambda: settings.load_setting(self.rig.database, jobs.CONTROLLER_INFO),
            "the controller to take jobs",
        )

    def cli(self, *words, user=None):
        return self.cloud.cli(*words, env=(user or self.member).environment)

    def call(self, method, path, user=None, **body):
        url = f"{self.cloud.api_url}/v1/{path}"
        return (user or self.member).session.request(url, method, json=body or None, raise_exc=False)

    def submit(self, within_s, **fields):
        usual = {"flavor": "c2", "image": "blank", "networks": "none", "start_within_s": within_s}
        response = self.call("POST", "jobs", **usual | fields)
        assert response.status_code == 201, response.text
        return response.json()["job"]

    def show(self, job):
        return self.call("GET", f"jobs/{job['id']}").json()["job"]

    def wait(self, job, state, **fields):
        def reached():
            shown = self.show(job)
            assert shown["state"] == state or not shown["ended"], shown
            return shown if (fields | {"state": state}).items() <= shown.items() else None

        return self.rig.wait(reached, f"{job['name']} to be {state}")

    def finish(self, job, console=""):
        """As a guest does, but that Nova hears of it at once."""
        server = self.cloud.admin.nova.servers.get(self.wait(job, "running")["server_id"])
        self.cloud.hosts[host_of(server)].write("console", console)
        self.member.nova.servers.stop(server.id)
        return server

    def trusts(self):
        return self.cloud.admin.keystone.get("/OS-TRUST/trusts").json()["trusts"]


@pytest.fixture
def job_rig(cloud, rig, tmp_path):
    return JobRig(cloud, rig, tmp_path)


@pytest.mark.usefixtures("stock_scheduler")
def test_one_job_waits_for_the_sun_and_another_wakes_a_host_for_its_deadline(job_rig, cloud, rig, tmp_path):
    cloud.admin.boot(vcpus=64, host="r7425")
    rig.seed_asleep("r740")
    # The filter would leave both late jobs the same single host, and Nova would refuse the slower request.
    cloud.start_scheduler(NO_LOAD_FILTER)
    job_rig.start(lead_s=17)
    (tmp_path / "run.sh").write_text(f"#!/bin/sh\necho {SECRET}; poweroff\n")
    flags = ("--flavor", "c8", "--image", "blank", "--nic", "none", "--user-data", tmp_path / "run.sh")
    sunny = job_rig.cli("job", "submit", "sunny", *flags, "--start-within", "12h", "--property", "team=a")
    # East has room for one of these, until its other host is awake.
    late = [job_rig.submit(50, name=f"late-{n}", flavor="c64", sites=["east"]) for n in range(2)]
    rig.wait_cycles(3)
    assert not job_rig.member.servers() and not rig.switched("r740")

    for job in late:
        shown = job_rig.wait(job, "running")
        assert job["submitted"] < shown["started"] <= job["deadline"]
        waited = datetime.fromisoformat(shown["started"]) - datetime.fromisoformat(job["submitted"])
        assert waited.total_seconds() > 10
    assert rig.reasons("r740", "wake") == ["a job of flavor c64 is due"]
    assert job_rig.cli("job", "show", sunny["id"])["reason"] == "it waits for a site to release it"

    job_rig.shine("west", 5000)
    server = job_rig.finish(sunny)
    assert host_of(server) in ZONES["west"] and server.metadata["team"] == "a"
    assert (server.user_id, server.tenant_id) == (job_rig.member.session.get_user_id(), sunny["project_id"])
    assert SECRET in base64.b64decode(getattr(server, "OS-EXT-SRV-ATTR:user_data")).decode()
    job_rig.member.nova.servers.delete(job_rig.show(late[0])["server_id"])
    assert job_rig.cli("job", "cancel", late[1]["id"])[0]["id"] == late[1]["id"]
    for job, state in zip([sunny, *late], ("succeeded", "succeeded", "cancelled"), strict=True):
        job_rig.wait(job, state)
    rig.wait(lambda: not job_rig.trusts(), "the trusts to be removed")
    assert not job_rig.member.servers()
    stored = str(cloud.databases.query("nova_green", "SELECT * FROM submissions"))
    encoded = getattr(server, "OS-EXT-SRV-ATTR:user_data")
    for text in (job_rig.controller.log(), cloud.services["green-api"].log(), stored):
        assert encoded not in text and SECRET not in text

    # Ordinary boots follow the sun too, though east has the most efficient host.
    cloud.start_scheduler({"green": {"prefer_green_sites": True}})
    rig.wait(lambda: cloud.host_stats(cloud.hosts["r730"])[stats.SITE_KEY].endswith(",0"), "west to be first")
    assert host_of(cloud.admin.boot()) in ZONES["west"]
    assert host_of(cloud.admin.boot(availability_zone="east")) in ZONES["east"]


def test_a_diamond_runs_across_two_zones_and_no_other_project_sees_it(job_rig, cloud, tmp_path):
    job_rig.start()
    (tmp_path / "diamond.yaml").write_text(DIAMOND)
    workflow = job_rig.cli("workflow", "submit", tmp_path / "diamond.yaml")
    tasks = {job["name"]: job for job in job_rig.cli("job", "list", "--workflow", workflow["id"])}
    assert len(job_rig.trusts()) == 1

    other = User(cloud.openstack.credentials("stranger", "elsewhere"))
    cloud.admin.add_member(other.credentials)
    assert (
        job_rig.cli("job", "list", user=other)
        == job_rig.call("GET", "workflows", other).json()["workflows"]
        == []
    )
    for path in (f"jobs/{tasks['split']['id']}", f"workflows/{workflow['id']}"):
        assert job_rig.call("GET", path, other).status_code == 404
        assert job_rig.call("POST", f"{path}/cancel", other).status_code == 404
    assert job_rig.call("GET", "jobs?all_projects=true", other).status_code == 403

    job_rig.wait(tasks["split"], "running")
    assert [server.name for server in job_rig.member.servers()] == ["split"]
    job_rig.finish(tasks["split"])
    first = job_rig.finish(tasks["left"], console="[ 3.1] cloud-init: nova-green: exit 3\r\nPower down.\r\n")
    right = job_rig.finish(tasks["right"])
    job_rig.wait(tasks["left"], "running", failures=1)
    assert job_rig.show(tasks["join"])["state"] == "blocked"
    assert job_rig.finish(tasks["left"], console="nova-green: exit 0").id != first.id
    job_rig.finish(tasks["join"])
    shown = job_rig.cli("workflow", "show", workflow["id"], "--wait")
    assert shown["progress"] == {"succeeded": 4}
    assert host_of(first) in ZONES["east"] and host_of(right) in ZONES["west"]
    assert [(server.id, server.status) for server in job_rig.member.servers()] == [
        (right.id, "SHELVED_OFFLOADED")
    ]
    assert [image["owner"] for image in snapshots_of(cloud, right)] == [right.tenant_id]
    job_rig.member.delete(right)
    assert snapshots_of(cloud, right) == []


def test_a_kill_in_the_middle_of_a_create_call_neither_loses_nor_doubles_a_server(job_rig, cloud, rig):
    job_rig.start()
    with cloud.databases.inserts_stalled("nova_api", "build_requests") as stalled:
        found = job_rig.submit(0, name="found")
        rig.wait(stalled, "the create call to reach Nova")
        job_rig.controller.kill()
    job_rig.start(settle_s=3)
    job_rig.wait(found, "running")

    # This time Nova is so slow that the next controller gives the call up, and makes another.
    with cloud.databases.inserts_stalled("nova_api", "build_requests") as stalled:
        twice = job_rig.submit(0, name="twice")
        rig.wait(stalled, "the create call to reach Nova")
        job_rig.controller.kill()
        job_rig.controller.start()
        rig.wait(lambda: len(stalled()) == 2, "a second call")
    kept = {job_rig.wait(job, "running")["server_id"] for job in (found, twice)}
    rig.wait(lambda: {server.id for server in job_rig.member.servers()} == kept, "the stray to be deleted")
    assert "which came too late" in job_rig.controller.log()


def test_mistakes_are_refused_at_once_and_later_failures_are_shown_on_the_job(job_rig, cloud, rig):
    job_rig.start()
    usual = {"flavor": "c2", "image": "blank", "networks": "none", "start_within_s": 0}
    for field, value in {"flavor": "huge", "image": "nope", "key_name": "nokey", "sites": ["mars"]}.items():
        response = job_rig.call("POST", "jobs", **usual | {field: value})
        assert response.status_code == 400 and repr(value).strip("[]") in response.json()["error"]["message"]
    assert not job_rig.trusts()

    image = IMAGE_ID[:-1] + "2"
    cloud.admin.add_image(image, "passing")
    project = job_rig.member.session.get_project_id()
    with job_rig.controller.frozen():
        revoked = job_rig.submit(0)
        job_rig.member.keystone.delete(f"/OS-TRUST/trusts/{job_rig.trusts()[0]['id']}")
        imageless, large = job_rig.submit(0, image="passing"), job_rig.submit(0, flavor="c8")
        cloud.admin.glance.delete(f"/v2/images/{image}")
        cloud.admin.nova.quotas.update(project, cores=4)
    try:
        assert "trust has expired or been removed" in job_rig.wait(revoked, "failed")["reason"]
        assert "Can not find requested image" in job_rig.wait(imageless, "failed")["reason"]
        assert "Quota exceeded for cores" in job_rig.wait(large, "failed")["reason"]
    finally:
        cloud.admin.nova.quotas.delete(project)


def test_a_final_line_stops_its_server_and_a_removed_result_is_no_success(job_rig, cloud):
    job_rig.start(console_interval_s=1)
    waits, removed = job_rig.submit(0), job_rig.submit(0)
    job_rig.wait(removed, "running")
    server = cloud.admin.nova.servers.get(job_rig.show(removed)["server_id"])
    with job_rig.controller.frozen():
        job_rig.member.nova.servers.stop(server.id)
        job_rig.member.delete(job_rig.member.wait(server, "SHUTOFF"))
    assert "before its console was read" in job_rig.wait(removed, "failed", exit_status=None)["reason"]

    host = cloud.hosts[host_of(cloud.admin.nova.servers.get(job_rig.wait(waits, "running")["server_id"]))]
    host.write("console", "nova-green: exit 3 final\r\n")
    try:
        job_rig.wait(waits, "failed", exit_status=3)
    finally:
        host.write("console", "")
    assert any(removed["id"] in one["reason"] for one in cloud.cli("action", "list"))


@contextlib.contextmanager
def no_rescoping(cloud):
    path = cloud.site.state / "etc/keystone.conf"
    usual = path.read_text()
    path.write_text(usual + "\n[token]\nallow_rescope_scoped_token = false\n")
    try:
        cloud.services["keystone"].restart()
        yield
    finally:
        path.write_text(usual)
        cloud.services["keystone"].restart()


def test_jobs_run_where_keystone_exchanges_no_token(job_rig, cloud, rig):
    with no_rescoping(cloud):
        exchange = identity.v3.Token(cloud.openstack.auth_url, cloud.admin.session.get_token())
        with pytest.raises(exceptions.Forbidden):
            session.Session(exchange).get_token()
        job_rig.start()
        job = job_rig.submit(0)
        assert job_rig.finish(job).user_id == job_rig.member.session.get_user_id()
        job_rig.wait(job, "succeeded")
        rig.wait(lambda: not job_rig.trusts(), "the trust to be removed")


def application_credential(user):
    path = f"/users/{user.session.get_user_id()}/application_credentials"
    made = user.keystone.post(path, json={"application_credential": {"name": f"jobs-{time.time_ns()}"}})
    return {
        f"application_credential_{key}": made.json()["application_credential"][key]
        for key in ("id", "secret")
    }


def test_an_application_credential_can_neither_submit_nor_start_jobs(job_rig, cloud, rig):
    job_rig.start()
    usual = {"flavor": "c2", "image": "blank", "networks": "none", "start_within_s": 0}
    login = identity.v3.ApplicationCredential(
        cloud.openstack.auth_url, **application_credential(job_rig.member)
    )
    refusal = session.Session(login).post(f"{cloud.api_url}/v1/jobs", json=usual, raise_exc=False)
    assert "An application credential or a trust cannot make one" in refusal.text
    job_rig.controller.stop()
    job = job_rig.submit(0)

    unscoped = dict.fromkeys(
        cloud.openstack.auth_section.keys() - {"auth_url", "region_name", "interface"}, ""
    )
    job_rig.start(unscoped | {"auth_type": "v3applicationcredential", **application_credential(cloud.admin)})
    rig.wait(lambda: "auth_type = password" in job_rig.show(job)["reason"], "the job to name the remedy")
    error = job_rig.call("POST", "jobs", **usual).json()["error"]
    assert error["code"] == "jobs_closed" and "auth_type = password" in error["message"]
    assert "No job is accepted or started" in job_rig.controller.log()

    job_rig.start()
    job_rig.finish(job)
    job_rig.wait(job, "succeeded")
