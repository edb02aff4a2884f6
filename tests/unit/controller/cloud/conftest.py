import pytest
from keystoneauth1 import fixture, identity, session

from nova_green.controller.cloud.gateway import Gateway

CATALOGUE = {
    "compute": "https://nova.test",
    "placement": "https://placement.test",
    "identity": "https://keystone.test/v3",
}


@pytest.fixture
def log_in(requests_mock):
    """Logs in to a mock keystone, whose catalogue has `CATALOGUE` and the given URLs, by service type."""

    def log_in(services):
        token = fixture.V3Token(user_id="controller")
        token.set_project_scope()
        for kind, url in (CATALOGUE | services).items():
            token.add_service(kind).add_standard_endpoints(internal=url)
        keystone = CATALOGUE["identity"]
        requests_mock.post(f"{keystone}/auth/tokens", json=token, headers={"X-Subject-Token": "t"})
        login = session.Session(identity.v3.Password(keystone, user_id="controller", password="p"))
        login.get_token()
        requests_mock.reset_mock()
        return login

    return log_in


@pytest.fixture
def gateway(log_in):
    return Gateway(log_in({}), "internal", None)
