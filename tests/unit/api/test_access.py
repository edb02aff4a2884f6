"""Tokens, policy, errors, and the server itself."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from oslo_config import cfg
from oslo_policy import generator

from nova_green.errors import GreenError
from tests.support.data import ROOT
from tests.support.waiting import eventually

ROUTES = [
    ("GET", "/v1/hosts"),
    ("GET", "/v1/hosts/a"),
    ("POST", "/v1/hosts/a/clear"),
    *(("POST", f"/v1/hosts/a/{verb}") for verb in ("wake", "sleep", "hold", "release", "vouch", "unvouch")),
    ("GET", "/v1/bookings"),
    ("POST", "/v1/bookings"),
    ("DELETE", "/v1/bookings/a"),
    ("GET", "/v1/headroom"),
    ("GET", "/v1/bursts"),
    ("POST", "/v1/bursts/forget"),
    ("GET", "/v1/actions"),
    ("GET", "/v1/plan"),
    ("GET", "/v1/blockers"),
    ("GET", "/v1/sites"),
    ("GET", "/v1/maintenance"),
    ("PUT", "/v1/maintenance"),
    ("GET", "/v1/decisions"),
    ("GET", "/v1/schedulers"),
    ("GET", "/v1/removal"),
    ("PUT", "/v1/removal"),
    *(("GET", f"/v1/{path}") for path in ("savings", "rates", "hosts/a/energy", "hosts/a/samples")),
    ("POST", "/v1/rates"),
    ("DELETE", "/v1/rates/a/since/a"),
]

USERS_ROUTES = [
    (method, f"/v1/{kind}{ending}")
    for kind in ("jobs", "workflows")
    for method, ending in (("GET", ""), ("POST", ""), ("GET", "/a"), ("POST", "/a/cancel"))
]
USERS_ROUTES += [(method, "/v1/pools") for method in ("GET", "POST")] + [("POST", "/v1/pools/a/metrics")]
USERS_ROUTES += [(method, "/v1/pools/a") for method in ("GET", "PATCH", "DELETE")] + [("GET", "/v1/usage")]
USERS_ROUTES += [("GET", "/v1/servers/a/movability")]


def refusal(response):
    error = response.json["error"]
    assert error["status"] == response.status_code
    return response.status_code, error["code"]


def test_only_the_version_documents_are_open(app):
    routes = {
        (method, re.sub(r"<\w+>", "a", rule.rule))
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert routes == {*ROUTES, *USERS_ROUTES, ("GET", "/"), ("GET", "/v1/")}
    client = app.test_client()
    assert client.get("/").json["versions"] == [client.get("/v1").json["version"]]
    for method, path in ROUTES + USERS_ROUTES:
        for headers in (
            {},
            {"X-Auth-Token": "expired"},
            {"X-Roles": "admin", "X-Identity-Status": "Confirmed"},
        ):
            response = client.open(path, method=method, headers=headers)
            assert refusal(response) == (401, "unauthorized")
            assert response.headers["WWW-Authenticate"].startswith("Keystone uri=")
        for user in ("member", "reader") * ((method, path) in ROUTES) + ("domain-admin",):
            response = client.open(path, method=method, headers={"X-Auth-Token": user, "X-Roles": "admin"})
            assert refusal(response) == (403, "forbidden")


def test_a_policy_file_can_open_reading_alone(start, tmp_path):
    (tmp_path / "policy.yaml").write_text('"green:read": "role:reader"')
    client = start().test_client()
    for method, path in ROUTES:
        status = client.open(path, method=method, headers={"X-Auth-Token": "reader"}).status_code
        assert status in ((200, 404) if method == "GET" else (403,))


@pytest.mark.parametrize("text", ["{ not yaml", "- a list"])
def test_a_broken_policy_file_stops_the_start(start, tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(GreenError, match="policy_file"):
        start()


def test_the_policy_sample_is_current(tmp_path):
    fresh = tmp_path / "sample"
    generator.generate_sample(["--namespace", "nova_green", "--output-file", str(fresh)], cfg.ConfigOpts())
    sample = ROOT / "etc/policy.yaml.sample"
    assert fresh.read_text() == sample.read_text(), "run `make config`"


def test_errors_have_one_form(admin):
    assert refusal(admin.get("/v1/nothing")) == (404, "not_found")
    assert refusal(admin.get("/v1/hosts/nobody")) == (404, "host_not_found")
    assert refusal(admin.post("/v1/hosts/nobody/clear")) == (404, "host_not_found")
    assert refusal(admin.delete("/v1/hosts")) == (405, "method_not_allowed")
    assert refusal(admin.put("/v1/maintenance", data=" " * 70_000)) == (413, "body_too_large")
    queries = [
        "limit=0",
        "limit=x",
        "limit=-1",
        "limit=1&limit=2",
        "hots=a",
        "marker=%00",
        "limit=" + "9" * 5000,
    ]
    for query in queries:
        assert refusal(admin.get(f"/v1/hosts?{query}")) == (400, "bad_request")
        assert refusal(admin.get(f"/v1/actions?{query}")) == (400, "bad_request")
    bodies = ["", "[]", "{}", "[" * 50_000, b"\xff", '{"on": "false"}', '{"on": true, "why": ""}']
    bodies += [f'{{"on": true, "reason": {reason}}}' for reason in ("1", r'"\ud800"', f'"{"x" * 256}"')]
    for body in bodies:
        assert refusal(admin.put("/v1/maintenance", data=body)) == (400, "bad_request")
    assert admin.get("/v1/actions").json["actions"] == []


def test_a_dead_database_is_503_until_it_returns(admin, database, tmp_path):
    path = tmp_path / "green.sqlite"
    database.close()
    path.rename(tmp_path / "away")
    path.mkdir()
    response = admin.get("/v1/hosts")
    assert refusal(response) == (503, "database_unavailable")
    assert "sqlite" not in response.text
    path.rmdir()
    (tmp_path / "away").rename(path)
    assert admin.get("/v1/hosts").status_code == 200


def test_a_dead_keystone_is_503(admin, keystone):
    keystone.up = False
    assert refusal(admin.get("/v1/hosts")) == (503, "keystone_unavailable")


def test_it_does_not_start_without_credentials(start, config_file):
    config_file.write_text(config_file.read_text().partition("[keystone_authtoken]")[0])
    with pytest.raises(GreenError, match="keystone_authtoken"):
        start()


def test_the_program_serves_tls_and_stops_on_sigterm(config_file, tmp_path, keystone):
    cert, key, log = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "log"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with config_file.open("a") as file:
        file.write(f"[green_api]\nbind_port = {port}\ntls_cert_file = {cert}\ntls_key_file = {key}\n")
    argv = [Path(sys.executable).with_name("nova-green-api"), "--config-file", config_file, "--debug"]
    with log.open("w") as output, subprocess.Popen(argv, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: "Listening" in log.read_text() or process.poll() is not None, timeout_s=60)
            url = f"https://127.0.0.1:{port}/v1/maintenance"
            options = {"headers": {"X-Auth-Token": "admin"}, "verify": str(cert), "timeout": 5}
            with pytest.raises(requests.ConnectionError):
                requests.get(url.replace("https", "http"), timeout=5)
            # A client that connects and says nothing holds up no other.
            with socket.create_connection(("127.0.0.1", port)):
                assert requests.put(url, json={"on": True}, **options).json()["on"]
            chunks = iter([b'{"on": false}', b" " * 66_000])
            assert requests.put(url, data=chunks, **options).status_code == 413
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
    assert keystone.password not in log.read_text()
