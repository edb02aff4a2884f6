"""The sampler when libvirtd wants a login, goes away or hangs, and when Nova takes CPUs offline."""

import logging
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from nova_green.compute import calibration, libvirt_connection, reporting
from nova_green.compute.cpus import count_with_parked
from nova_green.compute.firmware import read_firmware
from nova_green.compute.instances import Guest
from nova_green.compute.libvirt_connection import nova_uri
from nova_green.compute.load import CpuCounters
from nova_green.compute.sampler import Sampler
from nova_green.compute.settings import Settings
from nova_green.compute.usage import UsageCounter
from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.core.sampling import load_between
from nova_green.curves import window
from nova_green.db.curves import load_curve, load_window
from nova_green.db.database import Database
from nova_green.drivers.meters import MeterSetup
from nova_green.errors import GreenError
from tests.support.waiting import eventually

libvirt = pytest.importorskip("libvirt")

FALLBACK = "load: from /proc/stat until libvirt answers"


class Libvirtd:
    """It wants SASL, its connections die with it, and it does not count from the same start as /proc/stat."""

    def __init__(self, proc):
        self.proc, self.now_s, self.running, self.pid, self.opened = proc, 0.0, True, 1, 0
        self.missing_credentials, self.answering = [], threading.Event()
        self.answering.set()
        self.advance(0)

    def advance(self, seconds):
        self.now_s += seconds
        (self.proc / "stat").write_text(f"cpu {25 * self.now_s:.0f} 0 0 {75 * self.now_s:.0f} 0 0 0 0\n")

    def open(self, uri, auth, flags):
        self.opened += 1
        kinds, callback, opaque = auth
        assert flags == libvirt.VIR_CONNECT_RO
        assert {libvirt.VIR_CRED_AUTHNAME, libvirt.VIR_CRED_PASSPHRASE} <= set(kinds)
        if not self.running:
            raise libvirt.libvirtError("Connection refused")
        if callback(self.missing_credentials, opaque):
            raise libvirt.libvirtError("authentication failed")
        pid = self.pid

        def cpu_stats(_cpu):
            self.answering.wait()
            if not self.running or pid != self.pid:
                raise libvirt.libvirtError("client socket is closed")
            return {"user": 1e12 + self.now_s * 0.25e9, "kernel": 0, "idle": self.now_s * 0.75e9}

        sysinfo = "<sysinfo><system><entry name='uuid'>U</entry></system></sysinfo>"
        return SimpleNamespace(getCPUStats=cpu_stats, getSysinfo=lambda: sysinfo, close=lambda: 0)

    def counters(self, **more):
        return CpuCounters("auto", "qemu+tcp://cn1/system", proc=self.proc, clock=lambda: self.now_s, **more)


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    daemon = Libvirtd(tmp_path)
    monkeypatch.setattr(libvirt, "openAuth", daemon.open)
    yield daemon
    daemon.answering.set()


def sampler_of(daemon, counters, send=None):
    meter = CpuCounters("proc", "", proc=daemon.proc)
    setup = MeterSetup(meter.read, lambda: daemon.now_s, model_power_w=range(100, 301, 20))
    settings = Settings("a", daemon.proc / "curve", counters, ("model",), setup, 10, 60, None, 30)
    return Sampler(settings, lambda: 0, send, lambda: 0)


def test_load_and_firmware_log_in_without_a_prompt(daemon, tmp_path):
    assert daemon.counters().read().busy_s == 1000
    assert read_firmware(tmp_path, "qemu+tcp://cn1/system") == {"uuid": "U"}
    daemon.missing_credentials = [[libvirt.VIR_CRED_PASSPHRASE, "Password", "", None, None]]
    counters = daemon.counters()
    assert (counters.read().busy_s, counters.libvirt_problem) == (0, "authentication failed")


@pytest.mark.parametrize("virt_type", ["kvm", "qemu", "lxc", "parallels"])
@pytest.mark.parametrize("uri", ["", "qemu+tcp://cn1/system"])
def test_the_uri_is_novas(virt_type, uri):
    defaults = {"lxc": "lxc:///", "parallels": "parallels:///system"}
    options = SimpleNamespace(virt_type=virt_type, connection_uri=uri)
    assert nova_uri(options) == (uri or defaults.get(virt_type, "qemu:///system"))


def test_an_outage_shows_ends_by_itself_and_makes_no_false_sample(daemon, caplog):
    caplog.set_level(logging.INFO)
    sampler = sampler_of(daemon, daemon.counters())
    for running in (True, False, True):
        daemon.running, daemon.pid = running, daemon.pid + 1
        before = len(sampler.probe.samples)
        for _ in range(12):
            daemon.advance(10)
            sampler.probe.read_meter()
            sampler.probe.read_load()
            assert sampler.probe.load is None or sampler.probe.load.share == pytest.approx(0.25)
        sampler.log_status()
        assert len(sampler.probe.samples) - before >= 10
        assert (f"{FALLBACK} (Connection refused)" in sampler.status()) != running
        assert sampler._state().get("libvirt_problem") == (None if running else "Connection refused")
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING", "INFO"]
    assert all(sample.load == pytest.approx(0.25) for sample in sampler.probe.samples)


def test_a_restart_between_two_readings_costs_none(daemon):
    counters = daemon.counters()
    counters.read()
    daemon.pid += 1
    assert (counters.read().busy_s, counters.libvirt_problem) == (1000, "")


def test_a_long_outage_is_tried_once_a_minute(daemon):
    counters, daemon.running = daemon.counters(), False
    for _ in range(360):
        daemon.advance(10)
        counters.read()
    assert 60 <= daemon.opened <= 65


def test_a_hung_libvirtd_costs_one_call(daemon, monkeypatch):
    counters = daemon.counters()
    counters.read()
    daemon.answering.clear()
    with monkeypatch.context() as patch:
        patch.setattr(libvirt_connection, "TIMEOUT_S", 0.01)
        for _ in range(5):
            daemon.advance(100)
            assert counters.read().busy_s == daemon.now_s / 4
            assert counters.libvirt_problem.startswith("no answer")
    eventually(lambda: [thread.name for thread in threading.enumerate()].count("green-libvirt") == 1)
    daemon.answering.set()
    eventually(lambda: daemon.advance(100) or counters.read().busy_s == 1000 + daemon.now_s / 4)


def test_old_work_is_not_charged_again_when_libvirt_returns():
    usage, guests = UsageCounter(0), [Guest("old", "p", 0, 1, 1), Guest("busy", "p", 0, 1, 1)]
    for cpu_s in ({"old": 9000, "busy": 10}, {}, {"old": 9000, "busy": 30}):
        usage.batch = None
        usage.add(0, 3.6e6, 0, guests, cpu_s, None)
    assert [row[3] for row in usage.batch["rows"]] == [0, 1]


@pytest.mark.parametrize(
    ("managed", "strategy", "online", "expected"),
    [
        (True, "cpu_state", "0-3", 64),
        (True, "cpu_state", "0-3,8,10-20", 64),
        (True, "governor", "0-63", None),
        (False, "cpu_state", "0-63", None),
    ],
)
def test_cpus_that_nova_parks_count_and_disabled_threads_do_not(
    tmp_path, managed, strategy, online, expected
):
    pytest.importorskip("nova")
    (tmp_path / "present").write_text("0-127\n")
    (tmp_path / "online").write_text(f"{online}\n")
    (tmp_path / "nova.conf").write_text(
        f"[libvirt]\ncpu_power_management = {managed}\ncpu_power_management_strategy = {strategy}\n"
        "[compute]\ncpu_dedicated_set = 2-63,^3\n"
    )
    conf, _ = calibration.read_config([f"--config-file={tmp_path}/nova.conf"])
    assert count_with_parked(conf, tmp_path) == expected


def test_the_load_and_the_report_count_parked_cpus(daemon, monkeypatch):
    counters, calls = daemon.counters(cpus=4096), []
    before = counters.read()
    daemon.advance(10)
    assert load_between(before, counters.read()) == pytest.approx(0.25 / 4096)
    client = SimpleNamespace(call=lambda *_, **fields: calls.append(fields) or {})
    monkeypatch.setattr(reporting.oslo_messaging, "get_rpc_client", lambda *_, **__: client)
    sampler = sampler_of(daemon, counters, reporting.controller_call(None))
    sampler.report()
    assert calls[0]["cpus"] == 4096
    with pytest.raises(GreenError, match="of 4096 CPUs are online"):
        calibration._require_all_online(sampler._settings)


def test_an_upgraded_sampler_keeps_its_curve_and_new_hardware_does_not():
    database = Database("sqlite://")
    database.upgrade()
    endpoint = ReportEndpoint(database, 1800, lambda: 5000.0)
    samples = [[10.0 * n, n % 50 / 49, 100 + 150 * (n % 50 / 49)] for n in range(400)]
    old = endpoint.report_samples({}, "a", "wall", 48, samples, False, {"guests": 0})
    assert old["status"] == "ok"
    for _ in range(2):
        new = endpoint.report_samples({}, "a", "wall", 64, [], False, {"guests": 0, "cpus": 64})
        assert (new["status"], new["power_w"], load_curve(database, "a").cpus) == ("ok", old["power_w"], 64)
        assert np.frombuffer(load_window(database, "a"), window.SAMPLE)["load"].max() == pytest.approx(0.75)
    refitted = endpoint.report_samples({}, "a", "wall", 64, [], True)
    assert refitted["power_w"][5] == pytest.approx(200, abs=2)
    assert endpoint.report_samples({}, "a", "wall", 96, [], False, {"cpus": 96})["power_w"] is None
