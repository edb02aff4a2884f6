"""The real API, middleware, policy and database, beside a keystone that knows a few fixed tokens."""

import contextlib
import functools
import logging
import os
import threading
from types import SimpleNamespace

import flask
import pytest
from keystoneauth1 import fixture
from oslo_config import cfg
from werkzeug.serving import make_server

from nova_green.api.app import create_app
from tests.support.commands import run_command
from tests.support.databases import write_upgraded
from tests.support.openapi import faults_of_reply

NOW_S = 1_800_000_000.0  # 2027-01-15T08:00:00Z
PASSWORD = "s3cret-word"


@contextlib.contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@pytest.fixture
def serve():
    return serving


@pytest.fixture
def keystone(monkeypatch):
    """A user's token is its name, and so is its role."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    app, state = flask.Flask("keystone"), SimpleNamespace(catalogue={}, up=True, password=PASSWORD, trusts={})

    def token(user):
        if user not in ("admin", "member", "reader", "domain-admin"):
            flask.abort(404)
        body = fixture.V3Token(user_name=user, user_id=user)
        body.set_domain_scope() if user == "domain-admin" else body.set_project_scope(id=f"{user}s")
        body.add_role(name=user.removeprefix("domain-"))
        for kind, url in {"identity": state.url, **state.catalogue}.items():
            body.add_service(kind).add_standard_endpoints(public=url, internal=url)
        return dict(body), {"X-Subject-Token": user}

    @app.get("/v3")
    def version():
        return {"version": dict(fixture.V3Discovery(state.url))}

    @app.route("/v3/auth/tokens", methods=["GET", "POST"])
    def tokens():
        if not state.up:
            flask.abort(503)
        if flask.request.method == "GET":
            return token(flask.request.headers["X-Subject-Token"])
        user = flask.request.json["auth"]["identity"]["password"]["user"]
        return token(user["name"]) if user["password"] == PASSWORD else flask.abort(401)

    @app.post("/v3/OS-TRUST/trusts")
    def add_trust():
        if flask.request.json["trust"] in state.trusts.values():
            flask.abort(409)
        state.trusts[key := f"t{len(state.trusts)}"] = flask.request.json["trust"]
        return {"trust": {"id": key}}, 201

    @app.delete("/v3/OS-TRUST/trusts/<key>")
    def remove_trust(key):
        state.trusts[key] = None
        return "", 204

    with serving(app) as url:
        state.url = f"{url}/v3"
        state.credentials = {
            "auth_url": state.url,
            "username": "admin",
            "password": PASSWORD,
            "project_name": "admin",
            "user_domain_id": "default",
            "project_domain_id": "default",
        }
        yield state


@pytest.fixture
def config_file(tmp_path, keystone):
    path = tmp_path / "nova-green.conf"
    path.write_text(
        f"[green_database]\nconnection = sqlite:///{tmp_path}/green.sqlite\n"
        f"[keystone_authtoken]\nauth_type = password\nwww_authenticate_uri = {keystone.url}\n"
        + "".join(f"{key} = {value}\n" for key, value in keystone.credentials.items())
    )
    return path


@pytest.fixture
def start(config_file):
    """Any reply that differs from the OpenAPI description fails the test."""
    faults = []

    def compare(response):
        faults.extend(faults_of_reply(flask.request, response))
        return response

    def start():
        conf = cfg.ConfigOpts()
        conf(["--config-file", str(config_file)])
        app = create_app(conf, clock=lambda: NOW_S)
        app.after_request(compare)
        return app

    yield start
    assert faults == []


@pytest.fixture
def app(start, tmp_path):
    write_upgraded(tmp_path / "green.sqlite")
    return start()


@pytest.fixture
def now_s():
    return NOW_S


@pytest.fixture
def database(app):
    return app.extensions["nova_green"].database


@pytest.fixture
def admin(app):
    client = app.test_client()
    client.environ_base["HTTP_X_AUTH_TOKEN"] = "admin"
    return client


@pytest.fixture
def cli(app, keystone, monkeypatch, tmp_path, capsys):
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    for key, value in keystone.credentials.items():
        monkeypatch.setenv(f"OS_{key.upper()}", value)
    (tmp_path / "clouds.yaml").write_text("clouds: {}")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))

    # The API runs in this process, and its log is no part of the command's output.
    monkeypatch.setattr(logging.getLogger("keystonemiddleware"), "propagate", False)
    monkeypatch.setattr(logging.getLogger("keystonemiddleware"), "handlers", [logging.NullHandler()])

    with serving(app) as url:
        keystone.catalogue["nova-green"] = url
        yield functools.partial(run_command, capsys)
