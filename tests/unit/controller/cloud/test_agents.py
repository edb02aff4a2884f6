import pytest
import requests

from nova_green.controller.cloud.agents import AgentApi

AGENTS = "https://neutron.test/v2.0/agents?host=h1"


@pytest.fixture
def api(log_in, requests_mock):
    requests_mock.get("https://neutron.test", status_code=404)
    return AgentApi(log_in({"network": "https://neutron.test"}), interface="internal")


@pytest.mark.parametrize(
    ("agents", "is_down"),
    [
        ({}, False),
        ({"Open vSwitch agent": True, "DHCP agent": False}, False),
        ({"Open vSwitch agent": False, "DHCP agent": True}, True),
        ({"OVN Controller agent": False}, True),
        # A cloud that has changed to OVN may still list the old agent.
        ({"Open vSwitch agent": False, "OVN Controller agent": True}, False),
    ],
)
def test_only_a_host_with_no_live_switch_agent_is_waited_for(api, requests_mock, agents, is_down):
    listed = [{"agent_type": kind, "alive": alive} for kind, alive in agents.items()]
    requests_mock.get(AGENTS, json={"agents": listed})
    assert api.switch_is_down("h1") is is_down


@pytest.mark.parametrize("reply", [{"status_code": 503}, {"text": "<html>"}, {"exc": requests.ReadTimeout}])
def test_a_neutron_that_does_not_answer_holds_up_no_wake(api, requests_mock, reply):
    requests_mock.get(AGENTS, **reply)
    assert not api.switch_is_down("h1")


def test_nor_does_a_cloud_without_neutron(log_in):
    assert not AgentApi(log_in({}), interface="internal").switch_is_down("h1")
