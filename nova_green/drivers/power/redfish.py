"""A BMC over Redfish."""

import threading
from pathlib import Path
from typing import Any

from nova_green.drivers.power import Bmc, BmcError, Identity, Secret, Sensors, common
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.redfish_chassis import ChassisFinder
from nova_green.drivers.power.redfish_http import as_path, dig, last_part, links
from nova_green.drivers.power.redfish_pages import Memory, Pages
from nova_green.drivers.power.redfish_sensors import find_inlet_c, find_watts
from nova_green.drivers.power.redfish_session import ROOT, Login

POWER_STATES = ("On", "Off", "PoweringOn", "PoweringOff", "Paused")
SYSTEM_KEYS = ("PowerState", "UUID", "SerialNumber", "SKU", "Links")
MAX_NAMED = 16
MAX_LIST_PAGES = 20


class RedfishBmc(Bmc):
    def __init__(
        self,
        *,
        address: str,
        username: str,
        password: Secret,
        system_id: str = "",
        ca_file: Path | None = None,
        verify_tls: bool = True,
        timeout_s: float = 30.0,
        connect_timeout_s: float = 5.0,
    ) -> None:
        url = common.parse_address(address, "https", "http")
        if verify_tls and ca_file and not ca_file.is_file():
            raise ValueError(f"ca_file {ca_file} is not a file")
        verify = str(ca_file) if verify_tls and ca_file else verify_tls
        self._system_id, self._timeout_s = last_part(system_id), timeout_s
        self.endpoint = common.endpoint_of(url, self._system_id)
        # One unanswered request leaves time for a second.
        self._login = Login(
            f"{url.scheme}://{url.netloc}", username, password, verify, connect_timeout_s, timeout_s / 2
        )
        self._system_path: str | None = None
        self._other_systems: list[str] = []
        self._reading = threading.Lock()  # for the next two
        self._memory = Memory()
        self._finder = ChassisFinder(self._memory)

    @common.bmc_errors()
    def is_on(self) -> bool:
        return _power_state(self._system(Deadline(self._timeout_s), "PowerState")) != "Off"

    @common.bmc_errors()
    def power_on(self) -> None:
        deadline = Deadline(self._timeout_s)
        if request := self._reset_request(deadline, "Off", "On", "ForceOn"):
            try:
                self._login.request(deadline, "POST", *request)
            except BmcError:
                # The login may have been lost just now. Unlike a shutdown, this is safe to repeat.
                if request := self._reset_request(deadline, "Off", "On", "ForceOn"):
                    self._login.request(deadline, "POST", *request)

    @common.bmc_errors()
    def shut_down(self) -> None:
        # A short press is all that some older BMCs offer. It is the same request to the operating system.
        deadline = Deadline(self._timeout_s)
        if request := self._reset_request(deadline, "On", "GracefulShutdown", "PushPowerButton"):
            self._login.request(deadline, "POST", *request)

    @common.bmc_errors()
    def identity(self) -> Identity:
        system = self._system(Deadline(self._timeout_s), *SYSTEM_KEYS)
        # A Dell's firmware calls its service tag the serial number, and its BMC calls that the SKU.
        serials = common.identifiers(map(system.get, ("SerialNumber", "SKU")))
        return Identity(common.identifiers([system.get("UUID")]), serials)

    @common.bmc_errors()
    def read_sensors(self) -> Sensors:
        deadline = Deadline(self._timeout_s, is_poll=True)
        system = self._system(deadline, *SYSTEM_KEYS)  # which also renews a lost login
        with deadline.holding(self._reading):
            self._memory.expire(system.get("PowerState"))
            pages = Pages(lambda path: self._login.peek(deadline, path), self._memory)
            own, around = self._finder.find(pages, self._system_path or "", system, self._other_systems)
            watts = (find_watts(pages.follower(one.links), pages, one.has_own_supplies) for one in own)
            power_w = next(filter(None, watts), None)
            inlets = (find_inlet_c(pages.follower(one.links), pages) for one in own + around)
            inlet_c = next(filter(None, inlets), None)
            if not (power_w and inlet_c) and not pages.silence:
                self._finder.look_again(own + around)
        if pages.silence and not (power_w or inlet_c):
            raise pages.silence
        is_shared = around and not own
        no_watts = "the chassis's watts cover several servers" if is_shared else "the BMC shows no watts"
        problems = [why for value, why in ((power_w, no_watts), (inlet_c, common.NO_INLET)) if not value]
        return Sensors(power_w, inlet_c, "; ".join(problems and problems + pages.failures))

    def close(self) -> None:
        self._login.close()

    def _reset_request(self, deadline: Deadline, from_state: str, *kinds: str) -> tuple[str, Any] | None:
        """Its path and body, or None if the host is not in that state."""
        system = self._system(deadline, "PowerState")
        if _power_state(system) != from_state:
            return None
        action = dig(system, "Actions", "#ComputerSystem.Reset")
        allowed = dig(action, "ResetType@Redfish.AllowableValues") or kinds
        kind = next((kind for kind in kinds if kind in allowed), None)
        if not (kind and (target := as_path(dig(action, "target")))):
            raise BmcError(f"the BMC does not offer the reset type {kinds[0]}")
        return target, {"ResetType": kind}

    def _system(self, deadline: Deadline, *keys: str) -> dict[str, Any]:
        if not self._system_path:
            paths = self._list_systems(deadline)
            chosen = [path for path in paths if self._system_id in ("", last_part(path))]
            if len(chosen) != 1:
                names = ", ".join(common.shown(last_part(path)) for path in paths[:MAX_NAMED])
                raise BmcError(f"set system_id to one of: {names}" if paths else "the BMC lists no system")
            self._other_systems = [path for path in paths[:MAX_NAMED] if path != chosen[0]]
            self._system_path = chosen[0]
        system: dict[str, Any] = self._login.get(deadline, self._system_path, keys)
        return system

    def _list_systems(self, deadline: Deadline) -> list[str]:
        paths: list[str] = []
        path: str | None = f"{ROOT}Systems"
        for _ in range(MAX_LIST_PAGES):
            page = self._login.get(deadline, path or "", ["Members"])
            paths += links(page, "Members")
            if not (path := as_path(page.get("Members@odata.nextLink"))):
                return list(dict.fromkeys(paths))
        raise BmcError(f"the BMC's list of systems has more than {MAX_LIST_PAGES} pages")


def _power_state(system: dict[str, Any]) -> str:
    if (state := system.get("PowerState")) not in POWER_STATES:
        raise BmcError("the BMC does not know whether the host is on")
    return str(state)
