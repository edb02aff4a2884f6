"""Pools through the API and the commands, beside a Nova that only lists servers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import flask
import pytest

from nova_green.api.user_cloud import UserCloud
from nova_green.db import pools, settings

SOURCE = {"driver": "prometheus", "url": "https://metrics.example.org", "query": "up", "unit": "1/s"}


def server(name, project="members", image=(), flavor=(), **fields):
    flavor = {"vcpus": 2, "ram": 2048, "ephemeral": 0, "extra_specs": {}} | dict(flavor)
    usual = {"id": f"id-{name}", "name": name, "tenant_id": project, "locked": False, "metadata": {}}
    return usual | {"flavor": flavor, "image": {"id": name, "properties": dict(image)}} | fields


SERVERS = [
    *map(server, "abc"),
    server("locked", locked=True),
    server("scratch", flavor={"ephemeral": 10}),
    server("tpm-flavor", flavor={"extra_specs": {"hw:tpm_version": "2.0"}}),
    server("tpm-image", image={"hw_tpm_version": "2.0"}),
    server("job", metadata={"green:job": "1"}),
    server("encrypted", **{"os-extended-volumes:volumes_attached": [{"id": "plain"}, {"id": "luks"}]}),
    server("plain", **{"os-extended-volumes:volumes_attached": [{"id": "plain"}]}),
    server("large", flavor={"vcpus": 8}),
    server("theirs", project="admins"),
]


@pytest.fixture
def member(app, keystone, serve):
    nova = flask.Flask("nova")

    @nova.get("/v2.1/servers/detail")
    def servers():
        project = flask.request.args.get("project_id", f"{flask.request.headers['X-Auth-Token']}s")
        version = int(flask.request.headers["X-OpenStack-Nova-API-Version"].removeprefix("2."))
        if version > getattr(keystone, "highest_microversion", 100):
            flask.abort(406)
        found = [one for one in SERVERS if one["tenant_id"] == project]
        return {
            "servers": found if version >= 98 else [one | {"image": {"id": one["name"]}} for one in found]
        }

    @nova.get("/v2/images/<name>")
    def image(name):
        return next(one["image"]["properties"] for one in SERVERS if one["name"] == name) or flask.abort(404)

    @nova.get("/v3/volumes/detail")
    def volumes():
        return {"volumes": [{"id": "plain", "encrypted": False}, {"id": "luks", "encrypted": True}]}

    client = app.test_client()
    client.environ_base["HTTP_X_AUTH_TOKEN"] = "member"
    with serve(nova) as url:
        keystone.catalogue |= {"compute": f"{url}/v2.1", "image": url, "volumev3": f"{url}/v3"}
        yield client


@pytest.fixture
def web(member):
    return (
        "/v1/pools/"
        + member.post("/v1/pools", json={"name": "web", "members": ["a", "id-b"]}).json["pool"]["id"]
    )


def members(response):
    return [one["id"] for one in response.json["pool"]["members"]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("locked", "it is locked"),
        ("scratch", "ephemeral disk"),
        ("tpm-flavor", "vTPM"),
        ("tpm-image", "vTPM"),
        ("job", "a job's"),
        ("encrypted", "an encrypted volume"),
        ("large", "alike in vCPUs"),
        ("id-theirs", "no server of the project"),
        ("a", "another pool"),
    ],
)
def test_unfit_members_are_refused_and_nothing_is_stored(member, web, name, cause):
    response = member.post("/v1/pools", json={"name": "other", "members": ["c", name]})
    assert response.status_code == 400 and cause in response.json["error"]["message"]
    assert len(member.get("/v1/pools").json["pools"]) == 1


def test_only_an_admin_sets_utilities_and_sees_sources(member, admin, web):
    for change in ({"utility": {"table": [0, 9]}}, {"sources": {"demand": SOURCE}}, {"switch_cost": 1}):
        assert member.patch(web, json=change).status_code == 403
        assert member.post("/v1/pools", json={"name": "x"} | change).status_code == 403
        assert admin.patch(web, json=change).status_code == 200
    assert admin.get(web).json["pool"]["sources"] == {"demand": SOURCE}
    assert "example.org" not in member.get(web).text + member.get("/v1/pools").text
    assert member.patch("/v1/pools/web", json={"maximum": 2}).json["pool"]["utility"] == {"table": [0, 9]}


def test_other_projects_see_nothing(app, member, admin, web):
    theirs = admin.post("/v1/pools", json={"name": "web", "members": ["theirs"]}).json["pool"]["id"]
    for method, tail, body in (
        ("GET", "", None),
        ("PATCH", "", {}),
        ("DELETE", "", None),
        ("POST", "/metrics", {"response_ms": 1}),
    ):
        assert member.open(f"/v1/pools/{theirs}{tail}", method=method, json=body).status_code == 404
    assert member.get("/v1/pools?all_projects=true").status_code == 403
    assert member.post("/v1/pools", json={"name": "x", "project_id": "admins"}).status_code == 403
    assert app.test_client().post("/v1/pools", json={}, headers={"X-Auth-Token": "reader"}).status_code == 403
    first = admin.get("/v1/pools?all_projects=true&limit=1").json
    assert (
        admin.get(f"/v1/pools?all_projects=true&marker={first['next_marker']}").json["pools"][0]["id"]
        == theirs
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"minimum": 3, "maximum": 2}, "above the maximum"),
        ({"minimum": True}, "whole number"),
        ({"name": "a/b"}, "no slash"),
        ({"members": "a"}, "must be a list"),
        ({"method": ["model"]}, "one of model"),
        ({"utility": {"table": [0, float("nan")]}}, "must be a number"),
        ({"utility": {"target_ms": 40}}, "needs service_rate_per_s"),
        ({"utility": {"target_ms": 40, "best": -200}}, "above worst"),
        ({"utility": {"target_ms": 40}, "service_rate_per_s": 9, "minimum": 0}, "minimum of 1"),
        ({"sources": {"demand": SOURCE | {"unit": "ms"}}}, "one of 1/s"),
        ({"sources": {"demand": SOURCE | {"token": "x"}}}, "may not be written"),
        ({"sources": {"demand": SOURCE | {"token_env": "X"}}}, "not allowed"),
        ({"sources": {"demand": SOURCE | {"token_file": "../x"}}}, "plain name"),
        ({"sources": {"demand": SOURCE | {"ca_file": "/x"}}}, "plain name"),
        ({"sources": {"demand": {"driver": "file", "unit": "1/s"}}}, "needs `path`"),
    ],
)
def test_bad_settings_name_their_cause(admin, web, change, cause):
    before = admin.get(web).json
    response = admin.patch(web, json=change)
    assert response.status_code == 400 and cause in response.json["error"]["message"]
    assert admin.get(web).json == before


def test_a_held_member_outlives_its_pool_and_may_join_another(member, database, web):
    settings.save_setting(database, settings.LEADER, "me")
    [a, b] = pools.load_members(database)
    pools.save_member(database, replace(a, held=True, request_id="req"), "me")
    assert members(member.patch(web, json={"add_members": ["c"], "remove_members": ["b"]})) == [
        "id-a",
        "id-c",
    ]
    with pytest.raises(settings.Conflict):
        pools.save_member(database, replace(b, held=True), "me")
    assert member.delete(web).json["to_unshelve"] == ["id-a"]
    assert members(member.post("/v1/pools", json={"name": "web", "members": ["a"]})) == ["id-a"]
    assert [one.request_id for one in pools.load_members(database)] == ["req"]
    assert member.post("/v1/pools", json={"name": "web"}).status_code == 409


def test_only_what_has_no_source_is_posted(member, admin, database, web, now_s):
    both = {"demand_per_s": 20, "response_ms": 12.5}
    assert member.post(f"{web}/metrics", json=both).status_code == 200
    for bad in ({}, {"response_ms": 1}, both | {"demand_per_s": -1}):
        assert member.post(f"{web}/metrics", json=bad).status_code == 400
    assert pools.load_pools(database)[0].metrics == both | {"time_s": now_s}
    admin.patch(web, json={"sources": {"demand": SOURCE}})
    assert "comes from a source" in member.post(f"{web}/metrics", json=both).text
    assert member.post(f"{web}/metrics", json={"response_ms": 1}).status_code == 200


def test_the_commands(cli, member):
    made = cli(
        "pool",
        "create",
        "=web",
        "--project",
        "members",
        "--server",
        "a",
        "--target-ms",
        "80",
        "--service-rate",
        "50",
    ).out
    assert made["utility"] == {"target_ms": 80, "width_ms": 10, "best": 100, "worst": -100}
    for typed in ("-20,8.5,34", "-20; 8,5; 34", "[-20, 8.5, 34]"):
        changed = cli("pool", "set", made["id"], f"--table={typed}", "--max", "ALL", "--startup", "2 min").out
        assert (changed["utility"], changed["startup_s"]) == ({"table": [-20, 8.5, 34]}, 120)
    assert "id-a unknown" in cli("pool", "show", made["id"], form="table").out
    assert "'=web" in cli("pool", "list", "--all-projects", form="csv").out
    assert cli("pool", "report", made["id"], "--demand", "3", "--response-ms", "9").out["demand_per_s"] == 3
    assert "go with --target-ms" in cli("pool", "set", made["id"], "--best", "5").err
    assert cli("pool", "delete", made["id"]).status == 0
    assert "no pool" in cli("pool", "show", made["id"]).err


def test_nova_29_has_no_image_properties_so_glance_is_asked(member, keystone):
    keystone.highest_microversion = 96
    assert "vTPM" in member.post("/v1/pools", json={"name": "p", "members": ["a", "tpm-image"]}).text
    assert members(member.post("/v1/pools", json={"name": "p", "members": ["a", "plain"]})) == [
        "id-a",
        "id-plain",
    ]


@pytest.mark.parametrize(("most", "name", "code"), [(1, "other", "too_many_pools"), (2, "web", "conflict")])
def test_a_pool_that_is_overtaken_passes_no_quota_and_takes_no_name(
    member, app, monkeypatch, most, name, code
):
    app.extensions["nova_green"].conf.set_override("max_pools_per_project", most, "green_pools")
    servers = UserCloud.servers

    def overtaken(*arguments):
        with ThreadPoolExecutor() as pool:
            assert pool.submit(member.post, "/v1/pools", json={"name": name}).result().status_code == 201
        return servers(*arguments)

    monkeypatch.setattr(UserCloud, "servers", overtaken)
    assert member.post("/v1/pools", json={"name": "web", "members": ["a"]}).json["error"]["code"] == code


def test_a_tiny_response_time_is_not_stored_for_the_arbiter_to_divide_by(member, web, database):
    member.post(f"{web}/metrics", json={"demand_per_s": 5, "response_ms": 1e-320})
    assert pools.load_pools(database)[0].metrics["response_ms"] == 0
