"""Names in place of ids, and the flags that choose a project."""

import re
import uuid
from types import SimpleNamespace

import flask
import pytest
from keystoneauth1 import fixture

from nova_green.cli.names import server_id
from tests.support.usage import use
from tests.unit.api.test_jobs import JOB, cloud, member  # noqa: F401

KNOWN = {
    "domains": [{"id": "default", "name": "Default"}, {"id": "d2", "name": "campus"}],
    "projects": [
        {"id": "members", "name": "physics", "domain_id": "default"},
        {"id": "others", "name": "physics", "domain_id": "d2"},
        {"id": "admins", "name": "admin", "domain_id": "default"},
    ],
}


@pytest.fixture(autouse=True)
def directory(keystone, serve, admin):
    """The part of keystone that shows projects and domains, to admins alone."""
    app = flask.Flask("directory")
    app.add_url_rule("/v3", "version", lambda: {"version": dict(fixture.V3Discovery(f"{url}/v3"))})

    app.add_url_rule(
        "/v3/OS-TRUST/trusts", "trust", lambda: ({"trust": {"id": uuid.uuid4().hex}}, 201), methods=["POST"]
    )

    @app.get("/v3/<kind>")
    @app.get("/v3/<kind>/<key>")
    def read(kind, key=None):
        if flask.request.headers["X-Auth-Token"] != "admin":
            flask.abort(403)
        if key:
            return {
                kind[:-1]: next((one for one in KNOWN[kind] if one["id"] == key), None) or flask.abort(404)
            }
        return {kind: [one for one in KNOWN[kind] if flask.request.args.to_dict().items() <= one.items()]}

    admin.get("/v1/hosts")  # The API learns where to check tokens before the catalogue changes.
    with serve(app) as url:
        keystone.catalogue["identity"] = f"{url}/v3"
        yield


@pytest.fixture
def jobs(member):  # noqa: F811
    names = ("twin", "twin", "single")
    return [member.post("/v1/jobs", json=JOB | {"name": name}).json["job"]["id"] for name in names]


def test_a_job_is_found_by_name_unless_two_have_it(cli, jobs, monkeypatch):
    monkeypatch.setenv("OS_USERNAME", "member")
    assert cli("job", "show", "single").out["id"] == jobs[2]
    done = cli("job", "cancel", "twin", "nothing", "single")
    assert (
        done.status == 1 and "2 of 3 jobs" in done.err and "no job has the name or id 'nothing'" in done.err
    )
    assert jobs[0] in done.err and jobs[1] in done.err
    assert {one["id"] for one in cli("job", "list", "--state", "cancelled").out} == {jobs[2]}


def test_a_job_may_be_named_like_a_route(cli, member, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OS_USERNAME", "member")
    made = member.post("/v1/jobs", json=JOB | {"name": "old/cancel"}).json["job"]
    assert cli("job", "show", "old/cancel").out["id"] == made["id"]


def test_cancelling_several_jobs_tries_a_wrong_password_once(cli, monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", "wrong")
    done = cli("job", "cancel", "a", "b", "c")
    assert done.status == 1 and done.err.count("HTTP 401") == 1


def test_a_server_is_found_among_more_longer_names_than_fit_novas_page():
    servers = [{"id": f"id-{name}", "name": name} for name in ("web.1-a", "my-web.1", "web.1")]

    def nova(path, all_tenants, name):
        return {"servers": [one for one in servers if re.search(name, one["name"])][:2]}

    assert server_id(SimpleNamespace(nova=nova), "web.1") == "id-web.1"


def test_an_admin_names_the_project_of_a_job(cli, jobs):
    physics = ("--project", "physics", "--project-domain", "Default")
    assert cli("job", "show", "single").status == 1
    assert cli("job", "show", "single", *physics).out["id"] == jobs[2]
    listed = cli("job", "list", "--long", *physics).out
    assert [one["project_id"] for one in listed] == ["members"] * 3 and "submitted" in listed[0]
    assert cli("job", "list", "--project", "others").out == []


def test_a_member_may_give_its_own_project_but_no_other(cli, jobs, monkeypatch):
    monkeypatch.setenv("OS_USERNAME", "member")
    assert len(cli("job", "list", "--project", "members").out) == 3
    assert "HTTP 403" in cli("job", "list", "--project", "others").err
    assert "give its id" in cli("job", "list", "--project", "admin", "--project-domain", "campus").err


def test_a_pool_of_another_project_is_found_by_name(cli):
    campus = ("--project", "physics", "--project-domain", "campus")
    made = cli("pool", "create", "web", *campus).out
    assert made["project_id"] == "others" and cli("pool", "show", "web").status == 1
    assert cli("pool", "list", "--long", *campus).out[0]["created"] == made["created"]
    assert cli("pool", "delete", "web", *campus).out["id"] == made["id"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--project physics", "ids: members, others"),
        ("--project chemistry", "no project has the name or id 'chemistry'"),
        ("--project physics --project-domain town", "no domain has the name or id 'town'"),
        ("--project-domain campus", "needs --project"),
    ],
)
def test_a_project_that_is_unclear_is_an_error(cli, words, message):
    done = cli("usage", *words.split())
    assert done.status == 1 and message in done.err


def test_a_deleted_project_still_has_its_usage(cli, database, now_s):
    use(database, int(now_s // 86_400), "h", "s", "0f" * 16, 2.0)
    assert cli("usage", "--project", "0f" * 16, "--since", "2027-01").out[0]["energy_kwh"] == 2
