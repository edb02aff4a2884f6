"""What Ironic records of a node, and when that allows a switch."""

import re
from typing import Any, NamedTuple

from nova_green.drivers.power.common import shown

ON, OFF, SOFT_OFF = "power on", "power off", "soft power off"

# In any other state Ironic, or one of its users, is deploying, cleaning, inspecting or rescuing the machine.
STATES_FOR_SHUTDOWN = ("active", "manageable")
# Anybody may deploy on an available node, and an enrolled one has an untried login. Neither is in use.
STATES_FOR_WAKE = (*STATES_FOR_SHUTDOWN, "available", "enroll")
# Ironic itself sets maintenance with this fault when a BMC has not answered for a while.
POWER_FAULT = "power failure"
# Ironic gives this for last_error, even if there is none, to an account that may not read it.
REDACTED = "** Value Redacted"
REDFISH_INTERFACES = ("redfish", "idrac-redfish")
# The keys of driver_info that choose a machine, such as ipmi_address, ipmi_port and redfish_system_id.
BMC_KEY = re.compile(r"(?!.*terminal)\w+_(address|host|port|system_id|bridging|channel|outlet)")


class Node(NamedTuple):
    uuid: str
    name: str | None
    power_state: str | None  # what Ironic last saw, which may be out of date
    target_power_state: str | None  # set while a switch is under way
    provision_state: str
    maintenance: bool
    fault: str | None
    last_error: str | None
    power_interface: str
    management_interface: str
    driver_info: dict[str, Any]

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Node":
        return cls(*(body[field] for field in cls._fields))

    @property
    def bmc(self) -> tuple[tuple[str, str], ...]:
        """Where Ironic sends a switch. Empty if its access policy hides that from us."""
        pairs = sorted((key, str(value)) for key, value in self.driver_info.items() if BMC_KEY.fullmatch(key))
        return (*pairs, ("power_interface", self.power_interface)) if pairs else ()

    @property
    def shows_error(self) -> bool:
        return bool(self.last_error and not self.last_error.startswith(REDACTED))

    @property
    def is_redfish(self) -> bool:
        """Whether the BMC that lists the indicators is also the one that switches the power."""
        return self.power_interface in REDFISH_INTERFACES and self.management_interface in REDFISH_INTERFACES

    def why_no_shutdown(self) -> str:
        if self.maintenance:
            return "its node is in maintenance in Ironic"
        return self._why_in_use(STATES_FOR_SHUTDOWN)

    def why_no_wake(self) -> str:
        if self.maintenance and self.fault != POWER_FAULT:
            return "someone has put its node in maintenance in Ironic, and may be working on the machine"
        return self._why_in_use(STATES_FOR_WAKE)

    def _why_in_use(self, allowed: tuple[str, ...]) -> str:
        if self.provision_state in allowed:
            return ""
        return f"its node is in the state '{shown(self.provision_state)}' in Ironic, and must be active"


FIELDS = ",".join(Node._fields)
