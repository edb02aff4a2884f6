"""Asking Neutron whether a host can be given a port."""

import logging
from typing import Any

from keystoneauth1 import exceptions, session

from nova_green.controller.cloud.ports import SERVICE_TYPE
from nova_green.transport import Transport

LOG = logging.getLogger(__name__)

TIMEOUT_S = 3.0
# Neutron binds an ordinary port only on a host where one of these is alive.
SWITCH_AGENTS = frozenset(
    {"Open vSwitch agent", "OVN Controller agent", "OVN Controller Gateway agent", "Linux bridge agent"}
)


class AgentApi:
    def __init__(self, login: session.Session, **where: Any) -> None:
        self._neutron = Transport(login, SERVICE_TYPE, **where)

    def switch_is_down(self, host: str) -> bool:
        """Whether the host has agents for its virtual switch, and none is alive. In doubt, a wake goes on."""
        try:
            response = self._neutron.call("GET", "/v2.0/agents", params={"host": host}, timeout=TIMEOUT_S)
            alive = [one["alive"] for one in response.json()["agents"] if one["agent_type"] in SWITCH_AGENTS]
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            LOG.debug("Neutron does not show the agents of %s: %s", host, error)
            return False
        return bool(alive) and not any(alive)
