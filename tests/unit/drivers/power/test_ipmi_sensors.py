"""Odd sensor records on OpenIPMI's ipmi_sim, and the faults that it cannot be made to have."""

import contextlib
import shutil
import socket
import subprocess

import pytest
from pyghmi.ipmi.private.simplesession import Session

from nova_green.drivers.power import BmcError, ipmi, ipmi_sdr, ipmi_session
from tests.support.waiting import eventually

CELSIUS, FAHRENHEIT, WATTS = 1, 2, 6
SIX_BIT = 0x80


def record(number, name, unit, step=1, coding=0xC0, kind=1, entity=7, units=0):
    """A full sensor record (IPMI 2.0, table 43-1)."""
    data = bytearray(48) + name
    data[:14] = number, 0, 0x51, 1, len(data) - 5, 0x20, 0, number, entity, 1, 0x67, 0, 1, kind
    data[20], data[21], data[24], data[34], data[47] = units, unit, step, 0xFF, coding | len(name)
    return data


def six_bit(name):
    number = sum((ord(letter) - 0x20) << 6 * at for at, letter in enumerate(name))
    return number.to_bytes((6 * len(name) + 7) // 8, "little")


POWER, INLET = (record(1, b"Sys Power", WATTS, 4), 60), (record(2, b"Inlet Temp", CELSIUS), 23)


@pytest.fixture
def with_sensors(tmp_path, connect):
    if not shutil.which("ipmi_sim"):
        pytest.skip("ipmi_sim is not installed")

    def start(*sensors, password="secret"):
        with socket.socket(type=socket.SOCK_DGRAM) as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        (folder := tmp_path / str(port)).mkdir()
        (folder / "lan").write_text(
            f'name "x"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\npriv_limit admin\n'
            f'allowed_auths_admin md5\nguid {"12" * 16}\nendlan\nuser 2 true "admin" "secret" admin 8 md5\n'
        )
        lines = ["mc_setbmc 0x20", "mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 1"]
        for data, raw in sensors:
            lines += [
                f"sensor_add 0x20 0 {data[7]} 1 1",
                f"sensor_set_value 0x20 0 {data[7]} {raw} 0",
                f"sensor_set_event_support 0x20 0 {data[7]} enable scanning none" + f" {0:015}" * 4,
                "main_sdr_add 0x20 " + " ".join(map(hex, data)),
            ]
        (folder / "emu").write_text("\n".join([*lines, "mc_enable 0x20\n"]))
        command = ["ipmi_sim", "-n", "-p", "-c", "lan", "-f", "emu", "-s", folder]
        simulator = stack.enter_context(subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL))
        stack.callback(simulator.kill)
        first = connect("ipmi", f"127.0.0.1:{port}")

        def answers():
            with contextlib.suppress(BmcError):
                return first.identity()

        eventually(answers)
        return connect("ipmi", f"127.0.0.1:{port}", password)

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("sensors", "expected"),
    [
        ([(record(3, six_bit("CPU1"), CELSIUS, coding=SIX_BIT), 50), POWER, INLET], (240, 23)),
        ([POWER, (record(2, six_bit("INLET TEMP"), CELSIUS, coding=SIX_BIT), 23)], (240, 23)),
        ([(record(3, b"CPU \xb0C", CELSIUS), 50), (record(4, b"Odd", 200), 1), POWER, INLET], (240, 23)),
        ([(record(1, b"Power Meter\0\xff", WATTS, 4, kind=9), 60), INLET], (240, 23)),
        ([(record(1, b"Power Meter", WATTS, 4, kind=9, units=0xC0), 60), INLET], (None, 23)),
        ([POWER, (record(2, b"Inlet Temp", FAHRENHEIT), 77)], (240, 25)),
        ([POWER, (record(2, b"Inlet Temp", CELSIUS, units=0x80), 0xFB)], (240, None)),
        (
            [(record(1, b"Power", WATTS, entity=3), 60), (record(2, b"Inlet", CELSIUS, entity=10), 35)],
            (None, None),
        ),
    ],
)
def test_records(with_sensors, sensors, expected):
    assert with_sensors(*sensors).read_sensors()[:2] == expected


def test_bmcs_that_look_alike_keep_their_own_records(with_sensors):
    one, two = with_sensors(POWER), with_sensors((record(1, b"Sys Power", WATTS, 10), 60))
    assert (one.read_sensors().power_w, two.read_sensors().power_w) == (240, 600)
    assert not Session.keepalive_sessions


def test_a_wrong_password_is_sent_once(with_sensors, monkeypatch):
    bmc, logins, login = with_sensors(password="wrong"), [], Session.login
    monkeypatch.setattr(Session, "login", lambda session: logins.append(1) or login(session))
    for call in (bmc.power_on, bmc.read_sensors) * 3:
        with pytest.raises(BmcError, match="password"):
            call()
    assert len(logins) == 1
    monkeypatch.setenv("BMC_PASSWORD_1", "secret")
    assert bmc.identity()


class Firmware:
    """Answers in place of the session. Record ids are the places in `records`."""

    def __init__(self):
        self.records, self.stamp, self.requests = [POWER[0], INLET[0]], 0, 0
        self.following = lambda index: index + 1 if self.records[index + 1 :] else 0xFFFF
        self.longest, self.code, self.fails_after = 0xFF, 0, None

    def request(self, deadline, netfn, command, data=(), rslun=0):
        self.requests += 1
        if self.requests == self.fails_after:
            raise BmcError("the BMC took over 30 s")
        code, answer = self.answer((netfn, command), data)
        return {"code": code, "data": bytearray(answer)}

    def answer(self, command, data):
        if command == ipmi_sdr.GET_RECORD:
            index, (offset, count) = int.from_bytes(data[2:4], "little"), data[4:]
            if offset and data[:2] != (7, 0):
                return 0xC5, b""
            if self.code or count > self.longest:
                return self.code or 0xCA, b""
            piece = self.records[index % len(self.records)][offset:][:count]
            return 0, self.following(index).to_bytes(2, "little") + piece
        return {
            ipmi_sdr.REPOSITORY_INFO: (0, bytes([0x51, 2, 0, 0, 0, self.stamp, *bytes(8)])),
            ipmi_sdr.RESERVE: (0, b"\7\0"),
            ipmi_sdr.SENSOR_READING: (0, bytes([{(1,): 60}.get(tuple(data), 23), 0x40])),
            (0x0A, 0x10): (0, b"\0\1\0"),  # a FRU of 256 bytes, of which every piece is too long
            (0x0A, 0x11): (0xCA, b""),
        }.get(command, (0xC1, b""))


@pytest.fixture
def firmware(monkeypatch, connect):
    firmware = Firmware()
    monkeypatch.setattr(ipmi_session.Login, "request", firmware.request)
    firmware.bmc = connect("ipmi", "127.0.0.1")
    return firmware


@pytest.mark.parametrize("fault", [{"longest": 16}, {"longest": 5}, {"following": lambda index: 1 - index}])
def test_short_pieces_and_a_circle_of_records(firmware, fault):
    vars(firmware).update(fault)
    assert firmware.bmc.read_sensors() == (240, 23, "")


@pytest.mark.parametrize(
    ("fault", "cause", "most_requests"),
    [
        ({"code": 0xCA}, "code 0xca", 20),
        ({"code": 0xC5}, "code 0xc5", 20),
        ({"following": lambda index: index + 1}, "more than 2000 records", 2010),
    ],
)
def test_a_list_without_an_end_is_given_up(firmware, fault, cause, most_requests):
    vars(firmware).update(fault)
    assert cause in firmware.bmc.read_sensors().problem
    assert firmware.requests < most_requests
    firmware.requests = 0
    assert cause in firmware.bmc.read_sensors().problem
    assert firmware.requests < 20


def test_a_slow_list_is_continued_and_a_changed_one_is_read_again(firmware):
    firmware.records[:0] = [record(9, b"Fan", 18)] * 50
    firmware.fails_after = 40
    assert "took over" in firmware.bmc.read_sensors().problem
    assert firmware.bmc.read_sensors().power_w == 240
    assert firmware.requests < 65
    firmware.records, firmware.stamp = [record(1, b"Sys Power", WATTS, 10)], 1
    assert firmware.bmc.read_sensors().power_w == 600


def test_a_fru_that_cannot_be_read_is_given_up(firmware):
    assert firmware.bmc.identity() == ((), ())
    assert firmware.requests == 1 + ipmi.MAX_FRU_REQUESTS
