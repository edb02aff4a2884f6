"""The calls that jobs make, against answers as Nova gives them."""

import pytest
import requests
from keystoneauth1 import fixture, identity, session

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.job_servers import ConsoleError, JobServerClient
from tests.unit.controller.cloud.test_gateway import NOVA, fault


@pytest.fixture
def client(gateway):
    return JobServerClient(gateway)


@pytest.mark.parametrize(
    ("answer", "status", "is_permanent"),
    [
        (fault(404), 404, True),
        (fault(501), 501, True),
        (fault(409), 409, False),
        (fault(403), 403, False),
        (fault(500, "secret"), 500, False),
        ({"exc": requests.ReadTimeout}, None, False),
        ({"text": "<html>"}, None, False),
    ],
)
def test_a_console_that_is_not_shown_is_never_an_empty_one(
    client, requests_mock, answer, status, is_permanent
):
    requests_mock.post(f"{NOVA}/servers/s/action", **answer)
    with pytest.raises(ConsoleError) as caught:
        client.console("s")
    assert (caught.value.http_status, caught.value.is_permanent) == (status, is_permanent)
    assert "secret" not in str(caught.value)


def test_the_whole_console_is_asked_for_with_a_short_timeout(client, requests_mock):
    requests_mock.post(f"{NOVA}/servers/s/action", json={"output": "text"})
    assert client.console("s", None) == "text"
    last = requests_mock.last_request
    assert (last.json(), last.timeout) == ({"os-getConsoleOutput": {}}, 20)


@pytest.mark.parametrize(
    ("newest_first", "stopped"),
    [
        ("delete stop create", True),
        ("delete create", False),
        ("shelve start stop create", False),
        (None, True),
    ],
)
def test_whether_a_removed_server_had_stopped(client, requests_mock, newest_first, stopped):
    listed = {"json": {"instanceActions": [{"action": name} for name in (newest_first or "").split()]}}
    requests_mock.get(f"{NOVA}/servers/s/os-instance-actions", **(listed if newest_first else fault(404)))
    assert client.had_stopped("s") == stopped


KEYSTONE = "https://keystone.test"
USER = {"username": "green", "password": "p", "project_id": "service"}


@pytest.mark.parametrize(
    "login",
    [
        identity.Password(KEYSTONE, default_domain_id="d", **USER),
        identity.Password(f"{KEYSTONE}/v3", user_domain_id="d", **USER),
        identity.v3.Password(f"{KEYSTONE}/v3", user_domain_id="d", **USER),
    ],
)
def test_a_trust_is_used_with_the_password_and_not_with_a_token(requests_mock, login):
    requests_mock.get(KEYSTONE, json=fixture.DiscoveryList(KEYSTONE, v2=False))
    requests_mock.get(f"{KEYSTONE}/v3", json={"version": fixture.V3Discovery(f"{KEYSTONE}/v3")})
    requests_mock.post(f"{KEYSTONE}/v3/auth/tokens", json=fixture.V3Token(), headers={"X-Subject-Token": "t"})
    client = JobServerClient(Gateway(session.Session(login), "internal", None))
    assert client.can_use_trusts()
    client.as_user("trust")
    user = {"name": "green", "password": "p", "domain": {"id": "d"}}
    assert requests_mock.last_request.json()["auth"] == {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"OS-TRUST:trust": {"id": "trust"}},
    }


@pytest.mark.parametrize(
    "login",
    [
        identity.v3.ApplicationCredential(
            KEYSTONE, application_credential_id="i", application_credential_secret="s"
        ),
        identity.Token(KEYSTONE, token="t"),
        identity.v3.Password(KEYSTONE, user_id="u", password="p", trust_id="own"),
    ],
)
def test_no_other_login_can_use_a_trust(login):
    assert not JobServerClient(Gateway(session.Session(login), "internal", None)).can_use_trusts()
