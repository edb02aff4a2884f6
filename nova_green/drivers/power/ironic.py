"""A host whose BMC belongs to Ironic. See docs/admin/ironic.md.

Ironic forces a machine back to the power state that it has recorded, with a hard power-off if need be. So
every switch goes through its API, which changes that record too.
"""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from nova_green.drivers.power import Bmc, BmcError, Identity, Secret, Sensors, common
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.ironic_api import Refused, base_url, connect
from nova_green.drivers.power.ironic_node import FIELDS, OFF, ON, SOFT_OFF, Node

POLL_S = 0.5
# If Ironic gave up on a power-on that then happened, its power sync would cut the power.
POWER_ON_TIMEOUT_S = 300
UNSUPPORTED, LOCKED, NO_FREE_WORKER = 400, 409, 503
NODE_NAME = re.compile(r"(?!\.+$)[A-Za-z0-9._~-]{1,255}")


class IronicBmc(Bmc):
    answers_from_record = True

    def __init__(
        self,
        *,
        node: str,
        address: str = "",
        cloud: str = "",
        clouds_file: Path | None = None,
        auth: Literal["noauth", "http_basic"] = "noauth",
        username: str = "",
        password: Secret | None = None,
        ca_file: Path | None = None,
        verify_tls: bool = True,
        timeout_s: float = 30.0,
        shutdown_timeout_s: float = 600.0,
    ) -> None:
        if not NODE_NAME.fullmatch(node):
            raise ValueError("node must be the UUID or the name of a node in Ironic")
        # A password in [defaults] may be that of the BMCs, so Ironic is sent one only if `auth` asks for it.
        basic = (username, password) if auth == "http_basic" else None
        self.api = connect(address, cloud, clouds_file, basic, ca_file, verify_tls)
        self._name, self._timeout_s, self._shutdown_timeout_s = node, timeout_s, shutdown_timeout_s
        self._place = base_url(address) if address else cloud, node.lower()
        self._identified: Node | None = None
        self.endpoint = self._place

    @common.bmc_errors()
    def is_on(self) -> bool:
        """What Ironic has recorded. Its API has no way to ask the BMC."""
        node = self._node(Deadline(self._timeout_s))
        if node.target_power_state:
            return True  # it is starting, or has not yet stopped
        if node.maintenance:
            raise BmcError("its node is in maintenance, so Ironic does not follow its power")
        if node.power_state not in (ON, OFF):
            raise BmcError("Ironic does not know whether the host is on")
        return node.power_state == ON

    @common.bmc_errors()
    def power_on(self) -> None:
        # Sent even if the record says on. Ironic then asks the BMC, and does nothing to a host that runs.
        deadline = Deadline(self._timeout_s)
        self._switch(deadline, ON, POWER_ON_TIMEOUT_S, Node.why_no_wake, (LOCKED, NO_FREE_WORKER))
        # Ironic accepts before it has tried the BMC. A failure that went unseen would be retried only late.
        while (node := self._node(deadline)).target_power_state == ON:
            _pause(deadline, "Ironic is still trying to switch it on")
        if node.shows_error or node.power_state != ON:
            raise BmcError(f"Ironic could not switch it on: see last_error of the node {self._name}")

    @common.bmc_errors()
    def shut_down(self) -> None:
        # When the time is up, Ironic only notes an error. Its record stays on, so it forces nothing off.
        timeout_s = math.ceil(self._shutdown_timeout_s)
        self._switch(Deadline(self._timeout_s), SOFT_OFF, timeout_s, self._why_no_shutdown, (LOCKED,))

    @common.bmc_errors()
    def identity(self) -> Identity:
        """Only what the BMC says now. Inspection data describes the machine that the node once led to."""
        deadline = Deadline(self._timeout_s)
        node = self._node(deadline)
        # This is asked before a host is committed to a shutdown, so a refusal here costs it no time.
        if why := node.why_no_shutdown():
            raise BmcError(why)
        # An operator's word for this BMC must lapse when the node is pointed at another.
        self._identified, self.endpoint = node, (*self._place, node.uuid, node.bmc) if node.bmc else None
        return Identity(self._system_uuids(deadline, node) if node.is_redfish else ())

    def read_sensors(self) -> Sensors:
        return Sensors(problem="Ironic's API gives no sensors")

    def close(self) -> None:
        """No connection is kept, and other hosts share the token."""

    def _node(self, deadline: Deadline) -> Node:
        return Node.of(self.api.get(deadline, f"/nodes/{self._name}", fields=FIELDS))

    def _system_uuids(self, deadline: Deadline, node: Node) -> tuple[str, ...]:
        """Ironic reads the indicators from the BMC each time, and names the system's light `UUID@system`."""
        try:
            lights = self.api.get(deadline, f"/nodes/{node.uuid}/management/indicators")["indicators"]
        except Refused as error:
            if error.status != UNSUPPORTED:
                raise
            return ()
        names = (light["name"].removesuffix("@system") for light in lights if light["component"] == "system")
        return common.identifiers(name for name in names if name != "None")

    def _why_no_shutdown(self, node: Node) -> str:
        known = self._identified
        if known and (known.uuid, known.bmc) != (node.uuid, node.bmc):
            return "its node has been given another BMC in Ironic since its identity was read"
        return node.why_no_shutdown()

    def _switch(
        self,
        deadline: Deadline,
        target: str,
        timeout_s: int,
        why_not: Callable[[Node], str],
        retried: tuple[int, ...],
    ) -> None:
        """The node is judged again before each try, since whoever held its lock may have changed it."""
        while True:
            node = self._node(deadline)
            if why := why_not(node):
                raise BmcError(why)
            # Sent even if the node shows a switch under way. If a conductor died during that switch, its
            # target can stay for ever, and only the lock tells the two cases apart.
            try:
                body = {"target": target, "timeout": timeout_s}
                self.api.send(deadline, "PUT", f"/nodes/{node.uuid}/states/power", json=body)
                return
            except Refused as error:
                if error.status not in retried:
                    raise
                under_way = node.target_power_state if error.status == LOCKED else None
                if under_way == (ON if target == ON else OFF):
                    return
                problem = f"Ironic has not finished its '{common.shown(under_way)}'" if under_way else error
                _pause(deadline, str(problem))


def _pause(deadline: Deadline, problem: str) -> None:
    """Raises `problem` if there is no time for another try."""
    if deadline.left_s() < 2 * POLL_S:
        raise BmcError(problem)
    time.sleep(POLL_S)
