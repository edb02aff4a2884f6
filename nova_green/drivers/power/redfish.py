"""A BMC over Redfish."""

import functools
from pathlib import Path
from typing import Any

from nova_green.drivers.power import Bmc, BmcError, Identity, Secret, Sensors, common
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.redfish_sensors import find_inlet_c, find_watts
from nova_green.drivers.power.redfish_session import ROOT, HttpError, Login, dig, link

POWER_STATES = ("On", "Off", "PoweringOn", "PoweringOff", "Paused")
SENSOR_LINKS = ("Power", "Thermal", "EnvironmentMetrics", "ThermalSubsystem")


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
        self._system_id, self._timeout_s = _last_part(system_id), timeout_s
        self.endpoint = common.endpoint_of(url, self._system_id)
        # One unanswered request leaves time for a second.
        self._login = Login(
            f"{url.scheme}://{url.netloc}", username, password, verify, connect_timeout_s, timeout_s / 2
        )
        self._system_path: str | None = None
        self._chassis: dict[str, Any] | None = None

    @common.bmc_errors()
    def is_on(self) -> bool:
        return _power_state(self._system(Deadline(self._timeout_s))) != "Off"

    @common.bmc_errors()
    def power_on(self) -> None:
        self._reset("Off", "On", "ForceOn")

    @common.bmc_errors()
    def shut_down(self) -> None:
        # A short press is all that some older BMCs offer. It is the same request to the operating system.
        self._reset("On", "GracefulShutdown", "PushPowerButton")

    @common.bmc_errors()
    def identity(self) -> Identity:
        system = self._system(Deadline(self._timeout_s))

        def texts(*keys: str) -> tuple[str, ...]:
            return tuple(system[key] for key in keys if system.get(key) and isinstance(system[key], str))

        # A Dell's firmware calls its service tag the serial number, and its BMC calls that the SKU.
        return Identity(texts("UUID"), texts("SerialNumber", "SKU"))

    @common.bmc_errors()
    def read_sensors(self) -> Sensors:
        deadline = Deadline(self._timeout_s)
        chassis = self._chassis = self._chassis or self._find_chassis(deadline)
        failures: list[str] = []

        @functools.cache
        def follow(*names: str) -> Any:
            if not (path := link(follow(*names[:-1]) if names[1:] else chassis, names[-1])):
                return None
            try:
                return self._login.get(deadline, path)
            except HttpError as error:  # the other resources may still answer
                if error.status == 401:
                    raise
                failures.append(str(error))
                return None

        shared = len(_links(chassis, "Links", "ComputerSystems")) > 1
        power_w, inlet_c = None if shared else find_watts(follow), find_inlet_c(follow)
        no_watts = "the chassis's watts cover several servers" if shared else "the BMC shows no watts"
        problems = [why for value, why in ((power_w, no_watts), (inlet_c, common.NO_INLET)) if not value]
        if problems:
            self._chassis = None  # some BMCs link to their sensors only while the host is on
        return Sensors(power_w, inlet_c, "; ".join(problems and problems + failures))

    def close(self) -> None:
        self._login.close()

    def _reset(self, from_state: str, *kinds: str) -> None:
        deadline = Deadline(self._timeout_s)
        system = self._system(deadline)
        if _power_state(system) != from_state:
            return
        action = dig(system, "Actions", "#ComputerSystem.Reset")
        allowed = dig(action, "ResetType@Redfish.AllowableValues") or kinds
        kind = next((kind for kind in kinds if kind in allowed), None)
        if not (kind and dig(action, "target")):
            raise BmcError(f"the BMC does not offer the reset type {kinds[0]}")
        self._login.request(deadline, "POST", action["target"], {"ResetType": kind})

    def _system(self, deadline: Deadline) -> dict[str, Any]:
        if not self._system_path:
            paths = _links(self._login.get(deadline, f"{ROOT}Systems"), "Members")
            chosen = [path for path in paths if self._system_id in ("", _last_part(path))]
            if len(chosen) != 1:
                names = ", ".join(map(_last_part, paths))
                raise BmcError(f"set system_id to one of: {names}" if paths else "the BMC lists no system")
            self._system_path = chosen[0]
        return self._login.get(deadline, self._system_path)

    def _find_chassis(self, deadline: Deadline) -> dict[str, Any]:
        """The server's own, among drive enclosures and GPU trays. Empty if none has sensors."""
        linked = _links(self._system(deadline), "Links", "Chassis")
        paths = linked
        if not paths and (collection := link(self._login.get(deadline, ROOT), "Chassis")):
            paths = _links(self._login.get(deadline, collection), "Members")
        unclaimed = []
        for path in paths:
            chassis = self._login.get(deadline, path)
            if any(link(chassis, name) for name in SENSOR_LINKS):
                systems = _links(chassis, "Links", "ComputerSystems")
                if _last_part(self._system_path or "") in map(_last_part, systems):
                    return chassis
                if not systems and (linked or len(paths) == 1):
                    unclaimed.append(chassis)
        return unclaimed[0] if unclaimed else {}


def _power_state(system: dict[str, Any]) -> str:
    if (state := system.get("PowerState")) not in POWER_STATES:
        raise BmcError("the BMC does not know whether the host is on")
    return str(state)


def _links(value: Any, *keys: str) -> list[str]:
    return list(filter(None, map(link, dig(value, *keys) or ())))


def _last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
