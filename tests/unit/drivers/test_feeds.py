"""Timetables, XML and local times in documents, and an inverter's registers."""

import contextlib
import json
import socket
import threading
import time
from datetime import UTC, datetime

import pytest

from nova_green.drivers.signals import SignalError
from nova_green.drivers.signals import modbus as modbus_signal
from nova_green.drivers.signals.documents import Pointers
from nova_green.drivers.signals.file import FileSource
from nova_green.drivers.signals.http import HttpSource
from tests.support.cooling_plant import NO_VALUE, ModbusDevice

HOUR_S = 1_800_000_000  # 2027-01-15T08:00:00Z


def iso(hours):
    return datetime.fromtimestamp(HOUR_S + 3600 * hours, UTC).isoformat()


def sample(document, *pointers, zone=None):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    return Pointers(*pointers, zone, lambda: HOUR_S + 1800).sample(data)


DAY = [{"valid_to": iso(n + 1), "start": iso(n), "price": 130 + n} for n in range(-8, 16)]
XML = '<p xmlns="urn:x">' + "".join(
    f'<e at="{one["start"]}"><v u="EUR">{one["price"]}</v></e>' for one in DAY
)


@pytest.mark.parametrize(
    ("document", "value_at", "time_at"),
    [
        *[(day, f"/{at}/price", f"/{at}/start") for day in (DAY, DAY[::-1], DAY[:9]) for at in ("*", 0, -1)],
        (DAY[5::3] + DAY[:2], "/*/price", "/*/start"),
        ({"t": [(HOUR_S + 900 * n) for n in (-1, 0, 3)], "v": [1, 130, 2]}, "/v/*", "/t/*"),
        ({"days": [[[1000 * HOUR_S, 130], [1000 * (HOUR_S + 3600), 9]]]}, "/days/0/*/1", "/days/0/*/0"),
        (f"{XML}</p>".encode(), "/p/e/*/v", "/p/e/*/@at"),
    ],
)
def test_a_timetable_gives_the_entry_that_holds_now(document, value_at, time_at):
    assert sample(document, value_at, time_at) == (130, HOUR_S)


def test_a_timetable_is_recognised_without_time_at_but_a_list_of_sensors_is_not():
    assert sample(DAY, "/0/price", None) == (130, None)
    sensors = [{"at": HOUR_S + seconds, "c": c} for seconds, c in [(1700, 21), (1790, 35), (1795, 9)]]
    assert sample(sensors, "/0/c", "/0/at") == (21, HOUR_S + 1700)
    assert sample({"*": 4}, "/*", None).value == 4


@pytest.mark.parametrize(
    ("document", "value_at", "time_at", "cause"),
    [
        (DAY, "/*/price", None, "time_at must have"),
        (DAY, "/*/price", "/*/valid_to", "each entry's start"),
        (DAY[9:], "/*/price", "/*/start", "has begun yet"),
        (DAY * 2, "/*/price", "/*/start", "the same time"),
        ([{}], "/*/price", "/*/start", r"nothing at /\*/start"),
        (b"<error>401</error>", "", None, "value_at must name the element"),
        (b'<!DOCTYPE p [<!ENTITY e "1">]><p>&e;</p>', "/p", None, "DOCTYPE"),
        (b"<p>" * 5000 + b"</p>" * 5000, "/p", None, "valid XML"),
        (b'<?xml version="1.0" encoding="none"?><p>1</p>', "/p", None, "valid XML"),
    ],
    ids=lambda value: "document" if isinstance(value, bytes) else None,
)
def test_a_doubtful_document_is_refused(document, value_at, time_at, cause):
    with pytest.raises(SignalError, match=cause):
        sample(document, value_at, time_at)


def test_a_time_without_an_offset_needs_its_zone(tmp_path):
    (path := tmp_path / "weather").write_text('{"v": 9, "t": "2027-01-15T09:00", "z": "2027-01-15T08:00Z"}')
    for time_at in ("/t", "/z"):
        assert FileSource(path=path, value_at="/v", time_at=time_at, time_zone="Europe/Berlin").read() == (
            9,
            HOUR_S,
        )
    with pytest.raises(SignalError, match="set time_zone"):
        FileSource(path=path, value_at="/v", time_at="/t").read()
    for name in ("Berlin", "Europe", "../x", ""):
        with pytest.raises(ValueError, match="time_zone must be"):
            FileSource(path=path, time_zone=name)


def test_headers_that_drip_end(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def drip():
        with server.accept()[0] as link, contextlib.suppress(OSError):
            while link.send(b"H"):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(SignalError, match="no answer within"):
            HttpSource(url=f"http://127.0.0.1:{server.getsockname()[1]}", timeout_s=0.2).read()


class Inverter(ModbusDevice):
    """Each request sees the next of `states`, and the last one stays."""

    def accessed(self, address, written):
        for register, word in (self.states.pop(0) if self.states[1:] else self.states[0]).items():
            self.words[register] = word & 0xFFFF

    def read_w(self, *states, **keys):
        self.states = list(states)
        keys = {"address": self.address, "register": 5, "exponent_register": 6} | keys
        return modbus_signal.ModbusSource(**keys).read().value


@pytest.fixture
def inverter():
    with Inverter() as inverter:
        yield inverter


@pytest.mark.parametrize("at", [6, 4, 0, 20])
def test_a_value_is_read_with_its_own_scale_factor(inverter, monkeypatch, at):
    old, new = {5: 32000, at: -1}, {5: 3300, at: 0}
    assert inverter.read_w(old, new, exponent_register=at) == 3200
    monkeypatch.setattr(modbus_signal, "MAX_REGISTERS", 1)  # as if they were too far apart
    assert inverter.read_w(old, old, new, exponent_register=at) == 3300
    with pytest.raises(SignalError, match="keeps changing"):
        inverter.read_w(*[old, old, new, new] * 3, exponent_register=at)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("int16", [NO_VALUE]),
        ("uint16", [-1]),
        ("int32", [NO_VALUE, 0]),
        ("uint32", [-1, -1]),
        ("float32", [0x7FC0, 0]),
    ],
)
def test_an_inverter_at_night(inverter, kind, words):
    night, keys = dict(enumerate(words, 5)) | {8: NO_VALUE}, {"type": kind, "exponent_register": 8}
    assert inverter.read_w(night, no_value_is_zero=True, **keys) == 0
    with pytest.raises(SignalError, match="set no_value_is_zero"):
        inverter.read_w(night, **keys)


def test_only_zero_needs_no_scale_factor(inverter):
    assert inverter.read_w({5: 0, 6: NO_VALUE}) == 0
    with pytest.raises(SignalError, match="no power of ten"):
        inverter.read_w({5: 40, 6: NO_VALUE}, no_value_is_zero=True)


def test_an_inverter_that_switches_itself_off_at_night(inverter):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert (
            inverter.read_w({}, address=f"127.0.0.1:{closed.getsockname()[1]}", no_answer_is_zero=True) == 0
        )
    inverter.refused.add(5)
    with pytest.raises(SignalError, match="refuses"):
        inverter.read_w({}, no_answer_is_zero=True)
