"""Signal and cooling drivers, against real servers on loopback."""

import contextlib
import datetime
import ipaddress
import json
import os
import socket
import ssl
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nova_green.controller.signals import Signal
from nova_green.core.site.thermal import AC, OFF
from nova_green.drivers.cooling import CoolingError
from nova_green.drivers.cooling.command import CommandCooling
from nova_green.drivers.cooling.modbus import ModbusCooling
from tests.support.cooling_plant import ModbusDevice
from tests.support.live_site import load_site, write_site
from tests.support.waiting import eventually

NOW_S = 1_800_000_000.0  # 2027-01-15T08:00:00Z


@pytest.fixture
def signal(tmp_path, monkeypatch):
    """Builds a signal as an operator would, from a site file."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def build(name="outside", clock=lambda: NOW_S, **keys):
        config = load_site(write_site(tmp_path, signals={name: {"unit": "C", "expiry_s": 600} | keys}))
        return Signal(name, config.signals[name], clock)

    return build


def polled(signal):
    signal.poll()
    return signal.latest


@pytest.fixture
def device():
    with ModbusDevice() as device:
        yield device


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        body = server.body if isinstance(server.body, bytes) else json.dumps(server.body).encode()
        self.send_response(server.status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body) + server.missing_bytes))
        self.end_headers()
        with contextlib.suppress(OSError):
            for piece in [body[n : n + 1] for n in range(len(body))] if server.drip_s else [body]:
                self.wfile.write(piece)
                time.sleep(server.drip_s)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body, server.drip_s, server.missing_bytes = [], 200, 21, 0, 0
        server.url = f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def web():
    with serving() as server:
        yield server


@pytest.mark.parametrize(
    ("words", "keys", "value"),
    [
        ([65536 - 55], {"scale": 0.1}, -5.5),
        ([1, 0x86A0], {"type": "uint32", "scale": 0.0001, "table": "input"}, 10.0),
        (
            struct.unpack(">2H", struct.pack(">f", 21.5))[::-1],
            {"type": "float32", "word_order": "little"},
            21.5,
        ),
        ([2150, 65536 - 2], {"exponent_register": 6}, 21.5),
        ([86], {"unit": "\u00b0F"}, 30.0),
    ],
)
def test_modbus_values(signal, device, words, keys, value):
    device.words[5 : 5 + len(words)] = words
    read = polled(signal(driver="modbus", address=device.address, register=5, **keys))
    assert read == (pytest.approx(value), NOW_S, "")


def test_modbus_faults_keep_the_last_value_until_it_expires(signal, device):
    outside = signal(driver="modbus", address=device.address, register=5)
    device.words[5] = 20
    outside.poll()
    for word, problem in ((0x8000, "stands for no value"), (900, "900 C is not from -60 to 60")):
        device.words[5] = word
        assert problem in polled(outside).problem
    device.refused.add(5)
    assert polled(outside).problem == "the device refuses to read holding register 5: device failure"
    assert (outside.latest.fresh(NOW_S + 600, 600), outside.latest.fresh(NOW_S + 601, 600)) == (20, None)


def test_modbus_devices_that_are_absent_or_slow(signal, device, closed_port):
    absent = signal(driver="modbus", address=f"127.0.0.1:{closed_port}", register=5)
    assert polled(absent).problem == "the Modbus device cannot be reached"
    device.delay_s = 60
    slow = signal(driver="modbus", address=device.address, register=5, timeout_s=0.1)
    assert polled(slow).problem == "no Modbus answer within 0.1 s"


def test_a_hung_source_delays_no_other(signal, device, web):
    device.delay_s, stopping = 600, threading.Event()
    hung = signal(driver="modbus", address=device.address, register=5, timeout_s=600)
    lively = signal(driver="http", url=web.url, interval_s=0.01)
    hung.start(stopping)
    lively.start(stopping)
    eventually(lambda: len(web.requests) > 3)
    stopping.set()
    assert (hung.tried, lively.latest.value) == (False, 21)


def test_a_sensor_that_never_changes_can_be_called_stuck(signal, web):
    now = [NOW_S]
    outside = signal(clock=lambda: now[0], driver="http", url=web.url, stuck_after_s=1000)
    outside.poll()
    now[0] += 1001
    assert polled(outside) == (21, NOW_S, "it has not changed for 1000 s")
    web.body = 22
    assert polled(outside) == (22, now[0], "")


def test_json_gives_a_value_and_its_time(signal, web, tmp_path):
    (tmp_path / "token").write_text("first\n")
    web.body = {"data": [{}, {"a/b": "-12.5", "at": "2027-01-15T08:30+01:00"}]}
    keys = {"value_at": "/data/-1/a~1b", "time_at": "/data/1/at", "unit": "EUR/MWh"}
    price = signal("price", driver="http", url=web.url, token_file="token", token_header="auth-token", **keys)
    assert polled(price) == (-0.0125, NOW_S - 1800, "")
    assert price.config.unit == "EUR/kWh"
    (tmp_path / "token").write_text("second")
    price.poll()
    assert [headers["auth-token"] for _, headers in web.requests] == ["first", "second"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"status": 503}, "the server answers HTTP 503"),
        ({"status": 302}, "redirects are not followed"),
        ({"body": b"<html>"}, "neither JSON nor a plain number"),
        ({"body": b" " * 2**21}, "larger than the limit of 1 MiB"),
        ({"body": {"t": NOW_S}}, "nothing at /v"),
        ({"body": {"v": None}}, "/v is null"),
        ({"body": {"v": True}}, "/v is not a number"),
        ({"body": {"v": "NaN", "t": NOW_S}}, "nan C is not from"),
        ({"body": {"v": 1, "t": "2027-01-15 08:00"}}, "no Z or offset"),
        ({"body": {"v": 1, "t": (NOW_S + 3600) * 1000}}, "in the future"),
        ({"missing_bytes": 1}, "cut short"),
        ({"body": b" " * 10_000, "drip_s": 0.05}, "no answer within 1 s"),
    ],
)
def test_bad_answers_give_a_reason_and_no_secret(signal, web, change, problem):
    vars(web).update(change)
    timeout_s = 1 if "drip_s" in change else 30
    read = polled(
        signal(driver="http", url=f"{web.url}/?key=s3cret", value_at="/v", time_at="/t", timeout_s=timeout_s)
    )
    assert read.value is None and problem in read.problem and "s3cret" not in read.problem
    assert len(web.requests) == 1


def test_tls_is_verified(signal, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=sensor")
    days = [datetime.datetime.now(datetime.UTC) + datetime.timedelta(days) for days in (-1, 1)]
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *days).add_extension(address, False)
    pem = serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (tmp_path / "key.pem").write_bytes(key.private_bytes(pem, *plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with serving(context) as web:
        assert "certificate is not trusted" in polled(signal(driver="http", url=web.url)).problem
        assert polled(signal(driver="http", url=web.url, ca_file="ca.pem")).value == 21


def series(kind, result):
    return {"status": "success", "data": {"resultType": kind, "result": result}}


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, series("vector", [{"metric": {}, "value": [NOW_S, "3.2"]}]), (3200, NOW_S)),
        (200, series("scalar", [NOW_S, "1"]), (1000, NOW_S)),
        (200, series("matrix", [{"values": [[NOW_S - 90, "1"], [NOW_S - 60, "2"]]}]), (2000, NOW_S - 60)),
        (200, series("vector", []), "gives 0 series"),
        (200, series("vector", [{"value": [NOW_S, "1"]}] * 2), "gives 2 series"),
        (400, {"status": "error", "errorType": "bad_data", "error": "1:5: parse error"}, "parse error"),
        (200, [1], "not Prometheus's"),
    ],
)
def test_prometheus(signal, web, monkeypatch, status, body, expected):
    monkeypatch.setenv("WORD", "open sesame")
    web.status, web.body, query = status, body, 'sum(pv{roof=~"a&b #1+"})'
    keys = {"query": query, "unit": "kW", "username": "Aladdin", "password_env": "WORD"}
    read = polled(signal("solar", driver="prometheus", url=f"{web.url}/prom/", **keys))
    assert expected in read.problem if isinstance(expected, str) else read[:2] == expected
    ((path, headers),) = web.requests
    assert (urlsplit(path).path, parse_qs(urlsplit(path).query)) == ("/prom/api/v1/query", {"query": [query]})
    assert headers["Authorization"] == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # the example of RFC 7617


def test_a_file_is_as_old_as_its_last_write(signal, tmp_path):
    carbon = signal("carbon", driver="file", path="carbon", unit="kg/kWh")
    assert polled(carbon).problem == "there is no such file"
    (tmp_path / "carbon").write_text("0.25\r\n", encoding="utf-8-sig")
    os.utime(tmp_path / "carbon", (0, NOW_S - 700))
    assert polled(carbon) == (250, NOW_S - 700, "")
    assert carbon.latest.fresh(NOW_S, 600) is None


def test_modbus_cooling_starts_before_it_stops_and_writes_only_changes(device):
    registers = {"fan_register": 0, "ac_register": 1, "watchdog_register": 2, "control_register": 3}
    cooling = ModbusCooling(address=device.address, fan_full_value=1000, **registers)
    for setting in (40.0, 40.0, AC, 15.0):
        cooling.apply(setting)
    cooling.hand_back()
    assert [write[1:] for write in device.writes] == [
        *[(0, 400), (2, 1), (3, 1)],
        (2, 2),
        *[(1, 1), (0, 0), (2, 3)],
        *[(0, 150), (1, 0), (2, 4)],
        (3, 0),
    ]


def test_modbus_cooling_with_a_coil_and_a_countdown(device):
    keys = {"fan_register": 0, "ac_coil": 9, "watchdog_register": 2, "watchdog_value": 120}
    ModbusCooling(address=device.address, write_multiple=True, **keys).apply(AC)
    assert device.writes == [(5, 9, True), (16, 2, 120)]


@pytest.mark.parametrize(
    ("fault", "message"), [("refused", "refuses"), ("ignored", "holds 0 at 0, after 50")]
)
def test_the_watchdog_is_not_fed_unless_the_setting_took(device, fault, message):
    getattr(device, fault).add(0)
    with pytest.raises(CoolingError, match=message):
        ModbusCooling(address=device.address, fan_register=0, ac_register=1, watchdog_register=2).apply(50.0)
    assert device.words[2] == 0


def test_commands_get_the_setting_as_a_word(tmp_path):
    script = "import sys; print(*sys.argv[2:], file=open(sys.argv[1], 'a')); sys.exit(sys.argv[-1] == '99')"
    words = [sys.executable, "-Sc", script, str(tmp_path / "calls")]
    cooling = CommandCooling(
        set_command=[*words, "$HOME;"], watchdog_command=[*words, "beat"], local_command=[*words, "local"]
    )
    for setting in (OFF, 35.0, AC):
        cooling.apply(setting)
    with pytest.raises(CoolingError, match=r"^set_command ended with status 1$"):
        cooling.apply(99.0)
    cooling.hand_back()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == ["$HOME; off", "beat", "$HOME; 35", "beat", "$HOME; ac", "beat", "$HOME; 99", "local"]
    with pytest.raises(CoolingError, match=r"set_command took over 0\.1 s"):
        CommandCooling(set_command=["sleep"], watchdog_command=["true"], timeout_s=0.1).apply(60.0)
