"""Simulated BMCs: OpenIPMI's ipmi_sim, and sushy-tools' Redfish emulator."""

import shlex
import socket
import sys
import uuid
from typing import NamedTuple

import bcrypt

from tests.cloud.harness.machine import BMC_USER
from tests.cloud.harness.processes import LOOPBACK, Service
from tests.cloud.harness.site import PROGRAMS, listening, program


class Bmc(NamedTuple):
    protocol: str
    address: str
    port: int
    username: str
    password: str
    service: Service

    @property
    def url(self):
        return f"{'http' if self.protocol == 'redfish' else 'ipmi'}://{self.address}:{self.port}"


class Sensor(NamedTuple):
    """Codes are those of IPMI 2.0, tables 42-3, 43-13 and 43-15."""

    name: str
    file: str
    kind: int
    entity: int
    unit: int
    step: int  # a reading is one byte, so watts come in steps


SENSORS = (
    Sensor("Pwr Consumption", "power_w", kind=0x0B, entity=0x07, unit=6, step=4),
    Sensor("Inlet Temp", "inlet_c", kind=0x01, entity=0x37, unit=1, step=1),
)


def full_sensor_record(number, sensor):
    """IPMI 2.0, table 43-1."""
    record = bytearray(48) + sensor.name.encode()
    record[:5] = number, 0, 0x51, 0x01, len(record) - 5  # id, version, record type, length
    record[5:14] = 0x20, 0, number, sensor.entity, 1, 0x67, 0, sensor.kind, 0x01
    record[21] = sensor.unit
    record[24] = sensor.step
    record[34] = 0xFF  # the highest reading
    record[47] = 0xC0 | len(sensor.name)
    return record


def ipmi_bmc(site, machine):
    port = site.port()
    # -S halves the cost of the interpreter that each request starts.
    chassis = shlex.join([sys.executable, "-S", "-m", f"{PROGRAMS}.chassis", str(site.state), machine.name])
    # Get System GUID answers with these bytes as they are. Servers send them in SMBIOS order.
    guid = uuid.UUID(machine.dmi("product_uuid")).bytes_le.hex()
    lan = [
        f'name "{machine.name}"',
        "set_working_mc 0x20",
        "startlan 1",
        f"addr {LOOPBACK} {port}",
        "priv_limit admin",
        *(f"allowed_auths_{level} md5" for level in ("callback", "user", "operator", "admin")),
        f"guid {guid}",
        "endlan",
        f'chassis_control "{chassis}"',
        f'user 2 true "{BMC_USER}" "{site.password}" admin 32 md5',
    ]
    commands = [
        "mc_setbmc 0x20",
        "mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02",
        f"mc_set_guid 0x20 {guid}",
        "sel_enable 0x20 100 0x0a",
    ]
    for number, sensor in enumerate(SENSORS, start=1):
        source = f'poll 500 file "{machine.directory / sensor.file}" div={sensor.step}'
        commands += [
            f"sensor_add 0x20 0 {number} {sensor.kind} 0x01 {source}",
            f"sensor_set_event_support 0x20 0 {number} enable scanning none" + f" {0:015}" * 4,
            "main_sdr_add 0x20 " + " ".join(map(hex, full_sensor_record(number, sensor))),
        ]
    commands.append("mc_enable 0x20")
    service = site.service(
        f"bmc-{machine.name}",
        "ipmi_sim",
        *("-c", site.write(f"hosts/{machine.name}/lan.conf", "\n".join(lan) + "\n")),
        *("-f", site.write(f"hosts/{machine.name}/bmc.emu", "\n".join(commands) + "\n")),
        *("-s", machine.directory),
        "--nostdio",
        "--nopersist",
        ready=lambda: _pongs(port),
    )
    return Bmc("ipmi", LOOPBACK, port, BMC_USER, site.password, service)


def _pongs(port):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.settimeout(0.5)
        probe.connect((LOOPBACK, port))
        try:
            probe.send(bytes.fromhex("0600ff06 000011be 80000000"))  # RMCP presence ping
            return probe.recv(64)
        except OSError:
            return False


def redfish_bmc(site, machine):
    port = site.port()
    digest = bcrypt.hashpw(site.password.encode(), bcrypt.gensalt(rounds=4)).decode()
    users = site.write(f"hosts/{machine.name}/htpasswd", f"{BMC_USER}:{digest}\n")
    argv = program("redfish", site.state, machine.name, str(port), users)
    service = site.service(f"bmc-{machine.name}", *argv, ready=lambda: listening(port))
    return Bmc("redfish", LOOPBACK, port, BMC_USER, site.password, service)
