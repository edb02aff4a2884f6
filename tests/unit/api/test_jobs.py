"""Submitting jobs, beside a Nova, a glance and a neutron that only list things."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import flask
import pytest
import sqlalchemy as sa
from keystoneauth1 import adapter
from requests import Response

from nova_green.api.user_cloud import UserCloud
from nova_green.db import jobs, settings

JOB = {"flavor": "small", "image": "debian", "start_within_s": 3600}
FLAVOR = {
    "id": "1",
    "name": "small",
    "vcpus": 2,
    "ram": 2048,
    "disk": 10,
    "swap": 512,
    "OS-FLV-EXT-DATA:ephemeral": 0,
}
THINGS = {
    "images": [
        {"id": "i1", "name": "debian", "status": "active"},
        {"id": "i2", "name": "greedy", "status": "active", "min_ram": 4096},
        {"id": "i3", "name": "queued", "status": "queued"},
    ],
    "networks": [
        {"id": "n1", "name": "lab", "tenant_id": "members", "shared": False, "subnets": ["s1"]},
        {"id": "n2", "name": "twin", "tenant_id": "others", "shared": False, "subnets": ["s2"]},
        {"id": "n3", "name": "twin", "tenant_id": "others", "shared": False, "subnets": ["s3"]},
        {"id": "n4", "name": "bare", "tenant_id": "others", "shared": False, "subnets": []},
    ],
    "security-groups": [{"id": "g1", "name": "ssh"}],
    "ports": [{"id": "p1", "name": ""}],
}


@pytest.fixture
def cloud(keystone, database, serve):
    app, keystone.topology_status = flask.Flask("cloud"), 200
    compute = {
        "flavors/detail": {"flavors": [FLAVOR]},
        "os-keypairs": {"keypairs": [{"keypair": {"name": "mine"}}]},
        "os-server-groups": {"server_groups": [{"id": "sg1", "name": "apart"}]},
        "os-availability-zone": {"availabilityZoneInfo": [{"zoneName": "az1"}, {"zoneName": "az2"}]},
    }

    @app.get("/v2.1/<path:name>")
    def nova(name):
        # Nova 29 stops at 2.96.
        too_new = int(flask.request.headers["X-OpenStack-Nova-API-Version"].removeprefix("2.")) > 96
        return flask.abort(406) if too_new else compute[name]

    @app.get("/v2.0/auto-allocated-topology/<project>")
    def topology(project):
        assert flask.request.args["fields"] == "dry-run"
        return {"auto_allocated_topology": {"id": "dry-run=pass"}}, keystone.topology_status

    @app.get("/<version>/<any(images, networks, 'security-groups', ports):kind>")
    def listed(version, kind):
        wanted = flask.request.args.items
        found = [one for one in THINGS[kind] if all(str(one[key]) == value for key, value in wanted())]
        return {kind.replace("-", "_"): found}

    @app.get("/<version>/<any(images, networks, 'security-groups', ports):kind>/<key>")
    def single(version, kind, key):
        found = next((one for one in THINGS[kind] if one["id"] == key), None) or flask.abort(404)
        return found if kind == "images" else {kind[:-1]: found}

    settings.save_setting(database, jobs.CONTROLLER_INFO, {"trustee": "controller", "sites": {"roof": "az1"}})
    with serve(app) as url:
        keystone.catalogue |= {"compute": f"{url}/v2.1", "image": url, "network": url}
        yield keystone


@pytest.fixture
def member(app, cloud):
    client = app.test_client()
    client.environ_base["HTTP_X_AUTH_TOKEN"] = "member"
    return client


def test_the_command_line_becomes_novas_request_and_a_narrow_trust(
    cli, cloud, database, tmp_path, monkeypatch
):
    monkeypatch.setenv("OS_USERNAME", "member")
    (tmp_path / "run.sh").write_text("poweroff")
    words = "=1+1 --flavor 1 --image debian --start-within 12h --duration 90m"
    words += " --site roof --site az2 --network lab"
    words += " --nic port-id=p1 --security-group ssh --key-name mine --boot-from-volume 20 --property a=b=c"
    words += f" --server-group apart --tag t --user-data {tmp_path}/run.sh --on-end shelve"
    shown = cli("job", "submit", *words.split()).out
    assert (shown["deadline"], shown["sites"], shown["duration_s"]) == (
        "2027-01-15T20:00:00Z",
        ["az1", "az2"],
        5400,
    )
    [request] = jobs.load_submission(database, shown["id"]).requests
    [volume] = request["server"].pop("block_device_mapping_v2")
    assert (volume["uuid"], volume["volume_size"], jobs.load_job(database, id=shown["id"]).disk_gb) == (
        "i1",
        20,
        1,
    )
    assert request == {
        "server": {
            "flavorRef": "1",
            "networks": [{"uuid": "n1"}, {"port": "p1"}],
            "key_name": "mine",
            "security_groups": [{"name": "g1"}],
            "user_data": base64.b64encode(b"poweroff").decode(),
            "metadata": {"a": "b=c"},
            "tags": ["t"],
        },
        "os:scheduler_hints": {"group": "sg1"},
    }
    [trust] = cloud.trusts.values()
    assert (trust["roles"], trust["trustee_user_id"]) == ([{"name": "member"}], "controller")
    assert trust["expires_at"].startswith("2027-01-29T20:00:00.")
    assert '"\'=1+1"' in cli("job", "list", form="csv").out
    assert cli("job", "cancel", shown["id"]).out[0]["state"] == "cancelled"
    waited = cli("job", "show", shown["id"], "--wait")
    assert waited.status and "did not succeed: cancelled" in waited.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"flavor": None}, "it needs a flavor"),
        ({"image": "../x"}, "no image is named '../x'"),
        ({"image": "greedy"}, "needs 4096 MB"),
        ({"image": "queued"}, "is queued"),
        ({"networks": ["twin"]}, "more than one network"),
        ({"networks": ["bare"]}, "'bare' has no subnet"),
        ({"networks": "none", "ports": ["p1"]}, "no ports"),
        ({"hints": {"group": "x"}}, "no server group"),
        ({"sites": ["mars"]}, "there are az1, az2, roof"),
        ({"start_within_s": float("nan")}, "start_within_s must be"),
        ({"start_within_s": 1e9}, "30 days"),
        ({"user_data": "not base64!"}, "user_data must be base64"),
        ({"retries": True}, "retries must be"),
        ({"name": "a\nb"}, "printable"),
        ({"host": "h1"}, "no keys but"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(member, cloud, change, cause):
    response = member.post("/v1/jobs", json=JOB | change)
    assert response.status_code == 400 and cause in response.json["error"]["message"]
    assert not cloud.trusts and member.get("/v1/jobs").json["jobs"] == []


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([{"name": "a", "after": ["b"]}, {"name": "b", "after": ["a"]}], "cycle: 'a' -> 'b' -> 'a'"),
        ([{"name": "a", "after": ["ghost"]}], "'ghost', which is not a task"),
        ([{"name": "a"}, {"name": "a"}], "two tasks are named 'a'"),
        ([{"name": "a", "flavor": "vast"}], "task 'a': no flavor is named 'vast'"),
        ([{"name": "a", "template": ["t"]}], "not among the templates"),
        ([{"name": str(n)} for n in range(2001)], "1 to 2000"),
    ],
)
def test_a_broken_graph_is_refused_by_name(member, tasks, cause):
    body = {"start_within_s": 0, "templates": {"t": {"flavor": "small", "image": "debian"}}}
    response = member.post(
        "/v1/workflows", json=body | {"tasks": [{"template": "t"} | task for task in tasks]}
    )
    assert response.status_code == 400 and cause in response.json["error"]["message"]


def test_a_workflow_shows_its_progress_and_a_cancelled_task_skips_its_children(
    cli, cloud, tmp_path, monkeypatch
):
    monkeypatch.setenv("OS_USERNAME", "member")
    (tmp_path / "w.yaml").write_text("tasks: {c: {after: b}, b: {after: a}, a: , d: }")
    made = cli("workflow", "submit", f"{tmp_path}/w.yaml", "--flavor", "small", "--image", "debian").out
    assert (made["state"], made["progress"]) == ("waiting", {"blocked": 2, "waiting": 2})
    cli("job", "cancel", next(job["id"] for job in cli("job", "list").out if job["name"] == "a"))
    assert (
        "c: skipped (its parent b did not succeed)" in cli("workflow", "show", made["id"], form="table").out
    )
    assert cli("workflow", "cancel", made["id"]).out["progress"] == {"cancelled": 2, "skipped": 2}
    assert [one["state"] for one in cli("workflow", "list").out] == ["cancelled"]


def test_lists_are_paged_and_only_an_admin_sees_other_projects(member, admin, cloud):
    ids = [member.post("/v1/jobs", json=JOB).json["job"]["id"] for _ in range(3)]
    assert len({trust["expires_at"] for trust in cloud.trusts.values()}) == 3
    first = member.get("/v1/jobs?limit=2").json
    rest = member.get(f"/v1/jobs?limit=2&marker={first['next_marker']}").json
    assert [job["id"] for job in first["jobs"] + rest["jobs"]] == ids and rest["next_marker"] is None
    assert admin.get("/v1/jobs").json["jobs"] == []
    assert len(admin.get("/v1/jobs?all_projects=true&state=waiting").json["jobs"]) == 3
    assert admin.get(f"/v1/jobs/{ids[0]}").status_code == 200
    reader = {"X-Auth-Token": "reader"}
    assert member.application.test_client().get(f"/v1/jobs/{ids[0]}", headers=reader).status_code == 404
    assert member.application.test_client().post("/v1/jobs", json=JOB, headers=reader).status_code == 403


def test_limits(member, app):
    conf = app.extensions["nova_green"].conf
    assert member.post("/v1/jobs", data=" " * 140_000).status_code == 413
    assert member.post("/v1/workflows", data=" " * 5_000_000).status_code == 413
    conf.set_override("max_jobs", 1, "green_jobs")
    tasks = [{"name": str(n), "flavor": "small", "image": "debian"} for n in range(100)]
    assert member.post("/v1/workflows", json={"start_within_s": 0, "tasks": tasks}).status_code == 201
    assert "cloud's queue is full" in member.post("/v1/jobs", json=JOB).json["error"]["message"]
    conf.set_override("max_jobs_per_project", 100, "green_jobs")
    assert (
        member.post("/v1/jobs", json=JOB).json["error"]["message"] == "a project may have 100 unfinished jobs"
    )
    conf.set_override("accept", False, "green_jobs")
    assert member.post("/v1/jobs", json=JOB).json["error"]["code"] == "jobs_closed"


def test_a_failed_write_takes_back_the_trust_and_logs_no_user_data(member, cloud, database, caplog):
    with database.transaction() as connection:
        connection.execute(sa.text("ALTER TABLE submissions DROP COLUMN user_id"))
    response = member.post("/v1/jobs", json=JOB | {"user_data": "c2VjcmV0"})
    assert response.json["error"]["code"] == "database_unavailable"
    assert cloud.trusts == {"t0": None} and "c2VjcmV0" not in caplog.text


@pytest.mark.parametrize(
    ("networks", "topology_status", "cause"),
    [
        ("members", 409, ""),
        ("shared others", 409, ""),
        ("members members", 200, "among your 2 networks"),
        ("members shared", 200, "among your 2 networks"),
        ("others", 200, ""),
        ("others", 409, "has no network"),
        ("", 404, "has no network"),
    ],
)
def test_a_network_that_is_left_to_nova_must_be_one_that_it_can_choose(
    member, cloud, monkeypatch, networks, topology_status, cause
):
    listed = [
        {"id": "n", "name": "", "tenant_id": one, "shared": one == "shared"} for one in networks.split()
    ]
    monkeypatch.setitem(THINGS, "networks", listed)
    cloud.topology_status = topology_status
    response = member.post("/v1/jobs", json=JOB)
    assert response.status_code == (400 if cause else 201) and cause in response.text
    assert member.post("/v1/jobs", json=JOB | {"networks": "none"}).status_code == 201


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (404, "Could not find role: 9fe2.", "give your own user the role"),
        (404, "Could not find user: 5a1b.", "the controller's user"),
        (403, "Delegated tokens cannot manage trusts.", "application credential"),
        (
            403,
            "Using method 'application_credential' is not allowed for managing trusts.",
            "log in as yourself",
        ),
        (403, "You are not authorized to perform the requested action: identity:create_trust.", ""),
    ],
)
def test_a_refused_trust_gets_the_advice_for_its_cause(member, monkeypatch, status, message, advice):
    refusal = Response()
    refusal.status_code, refusal.raw = (
        status,
        io.BytesIO(json.dumps({"error": {"message": message}}).encode()),
    )
    monkeypatch.setattr(adapter.Adapter, "post", lambda *args, **kwargs: refusal)
    error = member.post("/v1/jobs", json=JOB).json["error"]
    added = error["message"].partition(message)[2]
    assert error["code"] == "trust_refused" and advice in added and bool(added) == bool(advice)
    assert ("application credential" in added) == (status == 403 and bool(advice))


def test_what_holds_a_job_up_is_shown(member, database):
    job = jobs.load_job(database, id=member.post("/v1/jobs", json=JOB).json["job"]["id"])
    settings.save_setting(database, settings.LEADER, "leader")
    jobs.save_job(database, replace(job, reason="run 1 of 2 failed", problem="no login"), 0, "leader")
    assert member.get(f"/v1/jobs/{job.id}").json["job"]["reason"] == "run 1 of 2 failed; no login"
    settings.save_setting(database, jobs.CONTROLLER_INFO, {"trustee": "c", "sites": {}, "closed": "of this"})
    assert member.get("/v1/jobs").json["jobs"][0]["reason"] == "it waits, because of this"
    error = member.post("/v1/jobs", json=JOB).json["error"]
    assert error["code"] == "jobs_closed" and error["message"].endswith("because of this")


def test_what_a_project_stores_is_bounded_and_ended_records_make_way(member, app, cloud, database):
    app.extensions["nova_green"].conf.set_override("max_stored_mb_per_project", 0.1, "green_jobs")
    tasks = [{"name": str(n), "flavor": "small", "image": "debian"} for n in range(60)]
    body = {"start_within_s": 0, "tasks": tasks}
    first = member.post("/v1/workflows", json=body).json["workflow"]["id"]
    member.post(f"/v1/workflows/{first}/cancel")
    refused = member.post("/v1/workflows", json=body)
    assert refused.status_code == 429 and "may store 0.1 MB" in refused.text and len(cloud.trusts) == 1
    jobs.forget_trust(database, first)
    second = member.post("/v1/workflows", json=body).json["workflow"]["id"]
    assert [one["id"] for one in member.get("/v1/workflows").json["workflows"]] == [second]


def test_a_small_body_cannot_grow_into_a_huge_record(member, cloud):
    template = {"flavor": "small", "image": "debian", "properties": {str(n): "é" * 255 for n in range(64)}}
    tasks = [{"name": str(n), "template": "t", "tags": [str(n)]} for n in range(50)]
    body = {"start_within_s": 0, "templates": {"t": template | {"user_data": "A" * 65_532}}, "tasks": tasks}
    response = member.post("/v1/workflows", json=body)
    assert response.status_code == 413 and "6 MiB" in response.text and not cloud.trusts


def test_a_submission_that_loses_the_race_for_the_quota_takes_back_its_trust(member, app, cloud, monkeypatch):
    app.extensions["nova_green"].conf.set_override("max_jobs_per_project", 1, "green_jobs")
    make_trust = UserCloud.make_trust

    def overtaken(*arguments):
        monkeypatch.setattr(UserCloud, "make_trust", make_trust)
        with ThreadPoolExecutor() as pool:
            assert pool.submit(member.post, "/v1/jobs", json=JOB).result().status_code == 201
        return make_trust(*arguments)

    monkeypatch.setattr(UserCloud, "make_trust", overtaken)
    assert member.post("/v1/jobs", json=JOB).json["error"]["code"] == "queue_full"
    assert [bool(trust) for trust in cloud.trusts.values()] == [True, False]
