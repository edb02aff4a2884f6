"""A BMC over IPMI 2.0 (RMCP+). Commands are numbered as in its appendix G."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from pyghmi.ipmi import fru

from nova_green.drivers.meters import MeterError, plausible_w
from nova_green.drivers.meters.ipmi import choose_sensors
from nova_green.drivers.power import Bmc, BmcError, Identity, Secret, Sensors, common, ipmi_sdr
from nova_green.drivers.power.ipmi_session import Login

PORT = 623
CHASSIS_STATUS, CHASSIS_CONTROL = (0x00, 0x01), (0x00, 0x02)
POWER_UP, SOFT_SHUTDOWN = 1, 5
SYSTEM_GUID = (0x06, 0x37)
DCMI_POWER = (0x2C, 0x02, (0xDC, 1, 0, 0))
DCMI_ACTIVE = 0x40
MAX_FRU_REQUESTS = 500  # pyghmi asks for ever if the BMC finds every piece too long


class _Call:
    """The requests of one call. It has what pyghmi's decoders need of its `Command`."""

    def __init__(self, login: Login, deadline: common.Deadline) -> None:
        self._login, self._deadline = login, deadline
        self.requests_left = float("inf")

    def raw_command(
        self, netfn: int, command: int, data: Sequence[int] = (), rslun: int = 0
    ) -> dict[str, Any]:
        if self.requests_left <= 0:
            raise BmcError("the BMC's answers do not end")
        self.requests_left -= 1
        return self._login.request(self._deadline, netfn, command, data, rslun)

    def xraw_command(self, netfn: int, command: int, data: Sequence[int] = ()) -> dict[str, Any]:
        response = self.raw_command(netfn, command, data)
        if response["code"]:
            raise BmcError(f"the BMC refused command {netfn:#04x} {command:#04x}: {response['error']}")
        return response

    def is_on(self) -> bool:
        return bool(self.xraw_command(*CHASSIS_STATUS)["data"][0] & 1)


class IpmiBmc(Bmc):
    def __init__(
        self,
        *,
        address: str,
        username: str,
        password: Secret,
        timeout_s: float = 30.0,
        ipmi_sensors: list[str] | None = None,
        ipmi_trust_deactivated: bool = False,
    ) -> None:
        url = common.parse_address(address, "ipmi")
        if len(username.encode()) > 16:
            raise ValueError("an IPMI username has at most 16 characters")
        self.endpoint = common.endpoint_of(url)
        self._login = Login(url.hostname or "", url.port or PORT, username, password, timeout_s)
        self._timeout_s = timeout_s
        self._names, self._trust_deactivated = ipmi_sensors or [], ipmi_trust_deactivated
        self._reading = threading.Lock()  # for the next two
        self._repository = ipmi_sdr.Repository()
        self._summed: set[str] = set()

    def _call(self) -> _Call:
        return _Call(self._login, common.Deadline(self._timeout_s))

    @common.bmc_errors()
    def is_on(self) -> bool:
        return self._call().is_on()

    @common.bmc_errors()
    def power_on(self) -> None:
        if not (call := self._call()).is_on():
            call.xraw_command(*CHASSIS_CONTROL, (POWER_UP,))

    @common.bmc_errors()
    def shut_down(self) -> None:
        # Some BMCs do this by pressing the power button, which would start a host that is off.
        if (call := self._call()).is_on():
            call.xraw_command(*CHASSIS_CONTROL, (SOFT_SHUTDOWN,))

    @common.bmc_errors()
    def identity(self) -> Identity:
        call, serial = self._call(), None
        guid = bytes(call.raw_command(*SYSTEM_GUID)["data"])
        call.requests_left = MAX_FRU_REQUESTS
        with contextlib.suppress(Exception):  # many have no FRU, or a malformed one
            serial = fru.FRU(ipmicmd=call).info["Serial Number"]
        uuids = (str(UUID(bytes_le=guid)),) if len(guid) == 16 else ()
        return Identity(uuids, common.identifiers([serial]))

    @common.bmc_errors()
    def read_sensors(self) -> Sensors:
        deadline = common.Deadline(self._timeout_s, is_poll=True)
        call, inlet_c = _Call(self._login, deadline), None
        power_w, no_watts = self._read_dcmi(call)
        no_inlet = common.NO_INLET
        try:
            with common.bmc_errors(), deadline.holding(self._reading):
                sensors = self._repository.sensors(call)
                inlet_c = common.warmest(sensor.read(call) for sensor in sensors if _is_inlet(sensor))
                power_w = power_w or self._add_up(call, [sensor for sensor in sensors if sensor.unit == "W"])
        except MeterError as error:
            no_watts += f", and {error}" if no_watts else str(error)
        except BmcError as error:
            no_watts = no_inlet = f"the sensors cannot be read: {error}"
        problems = dict.fromkeys(
            why for value, why in ((power_w, no_watts), (inlet_c, no_inlet)) if not value
        )
        return Sensors(power_w, inlet_c, "; ".join(problems))

    def close(self) -> None:
        self._login.close()

    def _read_dcmi(self, call: _Call) -> tuple[float | None, str]:
        """Watts, or why there are none."""
        if self._names:
            return None, ""
        response = call.raw_command(*DCMI_POWER)
        if response["code"] or len(data := response["data"]) < 18:
            return None, "no DCMI power reading"
        # This is the present power. The average that follows it may be over weeks.
        if not (power_w := common.watts(reading_w := int.from_bytes(data[1:3], "little"))):
            return None, f"DCMI reads {reading_w} W"
        if data[17] & DCMI_ACTIVE or self._trust_deactivated:
            return power_w, ""
        return None, "the DCMI reading is marked deactivated (if it is right, set ipmi_trust_deactivated)"

    def _add_up(self, call: _Call, sensors: list[ipmi_sdr.Sensor]) -> float:
        if not self._names:
            sensors = [sensor for sensor in sensors if sensor.entity not in ipmi_sdr.PART_ENTITIES]
        readings = [(sensor.name, value) for sensor in sensors if (value := sensor.read(call)) is not None]
        chosen = choose_sensors(readings, self._names)
        # One of two supplies missing a reading must not look like half the power.
        if silent := self._summed - {name for name, _ in readings}:
            raise MeterError(f"no watts from the sensor {min(silent)!r}")
        self._summed = {name for name, _ in chosen}
        return plausible_w(sum(power_w for _, power_w in chosen))


def _is_inlet(sensor: ipmi_sdr.Sensor) -> bool:
    is_of_a_part = sensor.entity in (*ipmi_sdr.PART_ENTITIES, ipmi_sdr.SUPPLY_ENTITY)
    return sensor.unit != "W" and common.is_inlet(sensor.name) and not is_of_a_part
