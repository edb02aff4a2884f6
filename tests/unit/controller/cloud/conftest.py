import pytest
from keystoneauth1 import fixture, identity, session

from nova_green.controller.cloud.gateway import Gateway


@pytest.fixture
def gateway(requests_mock):
    """Logged in to a mock keystone, whose catalogue has https://nova.test and https://placement.test."""
    token = fixture.V3Token(user_id="controller")
    token.set_project_scope()
    for kind, url in {
        "compute": "nova.test",
        "placement": "placement.test",
        "identity": "keystone.test/v3",
    }.items():
        token.add_service(kind).add_standard_endpoints(internal=f"https://{url}")
    requests_mock.post("https://keystone.test/v3/auth/tokens", json=token, headers={"X-Subject-Token": "t"})
    login = session.Session(
        identity.v3.Password("https://keystone.test/v3", user_id="controller", password="p")
    )
    login.get_token()
    requests_mock.reset_mock()
    return Gateway(login, "internal", None)
