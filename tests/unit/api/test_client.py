"""The Python client, against the real API."""

import inspect
import re
import socket

import pytest
from keystoneauth1 import identity, session

from nova_green.cli.status_checks import check_cloud
from nova_green.client import ApiError, Client, NotInstalled, Unavailable


@pytest.fixture
def log_in(cli, keystone):
    def log_in(user="admin", **where):
        auth = identity.V3Password(**keystone.credentials | {"username": user})
        return Client.from_session(session.Session(auth), **where)

    return log_in


def test_every_route_has_one_method(log_in, monkeypatch):
    paths = log_in().openapi()["paths"]
    routes = [
        (verb.upper(), path) for path in paths if path != "/" for verb in paths[path] if verb != "parameters"
    ]
    reached = []

    def call(self, method, path, **arguments):
        reached.append((method, f"/v1/{path}"))
        return {path: [], "next_marker": None}

    monkeypatch.setattr(Client, "call", call)
    for name, method in vars(Client).items():
        if not name.startswith("_") and name != "call":
            needed = [
                one.name for one in inspect.signature(method).parameters.values() if one.default is one.empty
            ]
            method(Client(None), *({} if one == "fields" else "x" for one in needed[1:]))
    assert sorted(reached) == sorted((verb, re.sub("{.*?}", "x", path)) for verb, path in routes)


def test_a_refusal_has_its_status_and_code(log_in):
    for user, expected in (("member", (403, "forbidden")), ("admin", (404, "host_not_found"))):
        with pytest.raises(ApiError) as caught:
            log_in(user).host("nowhere")
        assert (caught.value.status, caught.value.code) == expected


def test_the_region_chooses_the_endpoint_unless_one_is_given(log_in, keystone):
    with pytest.raises(NotInstalled):
        log_in(region_name="elsewhere").hosts()
    assert log_in(region_name="elsewhere", endpoint=keystone.catalogue["nova-green"]).hosts()["hosts"] == []


def test_a_keystone_that_is_down_is_worth_another_try(log_in, keystone):
    keystone.up = False
    with pytest.raises(Unavailable) as caught:
        log_in().hosts()
    assert (caught.value.status, caught.value.code) == (503, None)


def test_a_nova_that_hangs_times_out_although_the_session_has_no_timeout(log_in, keystone, monkeypatch):
    monkeypatch.setattr("nova_green.client.login.TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        keystone.catalogue["compute"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ApiError, match="timed out"):
            log_in().nova("/servers")


def test_a_list_is_read_over_its_pages_up_to_the_limit(log_in, monkeypatch):
    monkeypatch.setattr("nova_green.api.web.MAX_PAGE", 2)
    client = log_in()
    made = [client.create_pool({"name": f"p{number}"})["pool"]["id"] for number in range(5)]
    assert sorted(pool["id"] for pool in client.pools()["pools"]) == sorted(made)
    assert len(client.pools(limit=3)["pools"]) == 3


def test_the_checks_report_a_refusal_instead_of_raising_it(log_in):
    checks = {check.name: check for check in check_cloud(log_in("member"))}
    assert checks["Controller"].result == "failure" and "403" in checks["Controller"].text
    assert "Placement race" not in checks
