"""A real sampler's reports, through the real endpoint, into the database."""

import math
import re
from dataclasses import replace
from functools import partial

import oslo_messaging
import pytest
from oslo_config import cfg

from nova_green import stats
from nova_green.compute.firmware import read_firmware
from nova_green.compute.instances import Guest
from nova_green.compute.load import CpuCounters
from nova_green.compute.sampler import Sampler
from nova_green.compute.settings import Settings
from nova_green.compute.usage import UsageCounter
from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.controller.rpc.service import cell_name
from nova_green.core.records import HostReport, HostView
from nova_green.db.curves import load_curve
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS, VIEWS
from nova_green.drivers.meters import MeterSetup


class Pair:
    def __init__(self, folder, meters=("model",)):
        self.now_s, self.guests, self.calls = 1000.0, [], []
        (folder / "product_uuid").write_text("U\n")
        self.database = Database(f"sqlite:///{folder}/green.sqlite")
        self.database.upgrade()
        self.endpoint = ReportEndpoint(self.database, 900, lambda: self.now_s, "mq:5672/cell1", 500.0)
        counters = CpuCounters("driver", "", lambda: {"user": self.now_s, "kernel": 0, "idle": self.now_s})
        setup = MeterSetup(counters.read, lambda: self.now_s + 7777, model_power_w=range(100, 301, 20))
        firmware = partial(read_firmware, folder, None)
        settings = Settings("a", folder / "curve", counters, meters, setup, 10, 60, None, 0, firmware)
        self.tracked, self.cpu_s = [], {}
        settings = replace(settings, guest_cpu_s=lambda: dict(self.cpu_s), usage_interval_s=0)
        self.sampler = Sampler(settings, lambda: 0, self.send, lambda: len(self.guests), lambda: self.tracked)
        self.meters = meters

    def send(self, host, scope, samples, calibration, state):
        self.calls.append(
            partial(self.endpoint.report_samples, {}, host, scope, 8, samples, calibration, state)
        )
        return self.calls[-1]()

    def report(self):
        self.now_s += 10
        if self.meters:
            self.sampler.probe.read_meter()
        self.sampler.probe.read_load()
        self.sampler.report()
        return self.stored

    @property
    def stored(self):
        return REPORTS.load(self.database)["a"]


@pytest.mark.logs_traceback("The guests cannot be counted")
@pytest.mark.parametrize(("meters", "power"), [(("model",), (200, "wall")), ((), (None, None))])
def test_a_host_reports_with_or_without_a_meter(tmp_path, meters, power):
    pair = Pair(tmp_path, meters)
    assert pair.report().guests is None and not pair.stored.hypervisor_away
    pair.guests = ["x", "y"]
    expected = HostReport(
        pytest.approx(1020),
        "mq:5672/cell1",
        "U",
        None,
        2,
        pytest.approx(0.5),
        pytest.approx(power[0]),
        power[1],
    )
    assert pair.report() == expected
    pair.send("a", "wall", [], True, None)  # as `curve calibrate` does
    assert pair.stored == expected
    pair.guests = None
    assert pair.report().guests is None and pair.stored.hypervisor_away


def test_a_delayed_count_neither_looks_fresh_nor_replaces_a_later_one(tmp_path):
    pair = Pair(tmp_path)
    pair.report()
    pair.report()
    empty = pair.calls[-1]
    pair.now_s += 500
    empty()
    assert (pair.stored.time_s, pair.stored.guests) == (pytest.approx(1020), 0)
    pair.guests = ["x"]
    pair.report()
    empty()
    assert pair.stored.guests == 1
    pair.now_s = 50.0  # the controller's clock is set back
    empty()
    assert pair.stored.time_s == 50


@pytest.mark.parametrize("bad", [-1, False, math.nan, [], "x" * 999])
def test_bad_fields_are_dropped(tmp_path, bad):
    pair = Pair(tmp_path)
    fields = dict.fromkeys(("uuid", "serial", "guests", "load", "power_w"), bad)
    pair.send("a", "wall", [], False, fields | {"clock_s": 1e12})
    assert pair.stored == HostReport(1000, "mq:5672/cell1", scope="wall")


@pytest.mark.parametrize(("anchors", "published"), [(None, [0, 1, 2, 3]), (["4", "1"], [1, 4]), ([], [])])
def test_a_host_publishes_its_oldest_servers_that_consolidation_will_not_move(tmp_path, anchors, published):
    pair = Pair(tmp_path)
    pair.tracked = [Guest(str(number), "p", number, 1, 1) for number in range(5, -1, -1)]
    VIEWS.save(pair.database, {"a": HostView("awake", anchors=anchors)})
    pair.report()
    assert [
        int(time_s) for time_s in re.findall(r"(\d+):", pair.sampler.stats().get(stats.GUESTS_KEY, ""))
    ] == published


def test_usage_that_is_never_acknowledged_stays_bounded_and_keeps_its_total():
    usage = UsageCounter(900)
    for now_s in range(60):
        usage.add(now_s, 3.6e6, 0, [Guest(f"{now_s}-{n}", "p", 0, 1, 1) for n in range(200)], {}, None)
    first = usage.batch
    usage.acknowledge(first["id"])
    usage.add(61, 3.6e6, 0, [], {}, None)  # an emptied host does not wait for the interval
    assert len(usage.batch["rows"]) == 5001
    assert sum(row[3] for row in first["rows"] + usage.batch["rows"]) == pytest.approx(61)


def test_libvirt_gives_each_guests_cpu_time():
    libvirt = pytest.importorskip("libvirt")
    (domain,) = libvirt.open("test:///default").listAllDomains()
    assert CpuCounters("libvirt", "test:///default").guest_cpu_s()[domain.UUIDString()] > 0


def test_libvirt_gives_what_the_files_do_not(tmp_path, monkeypatch):
    libvirt = pytest.importorskip("libvirt")
    (tmp_path / "product_serial").write_text("SN1\n")
    assert read_firmware(tmp_path, "test:///default") == {"serial": "SN1"}  # it describes only a BIOS
    system = "<system><entry name='serial'>SN2</entry><entry name='uuid'>U</entry></system>"
    sysinfo = f"<sysinfo>{system}<chassis><entry name='serial'>SN3</entry></chassis></sysinfo>"
    monkeypatch.setattr(libvirt.virConnect, "getSysinfo", lambda _: sysinfo)
    assert read_firmware(tmp_path, "test:///default") == {"serial": "SN1", "uuid": "U"}
    assert read_firmware(tmp_path / "absent", "test:///default") == {"serial": "SN2", "uuid": "U"}


def test_a_cell_has_one_name_and_no_login():
    urls = (
        "rabbit://a:hunter2@MQ1,a:hunter2@mq2:5672/c1",
        "rabbit://b:x@mq2,b:x@mq1:5672/c1?ssl=0",
        "rabbit://mq1//",
    )
    names = [cell_name(oslo_messaging.TransportURL.parse(cfg.ConfigOpts(), url)) for url in urls]
    assert names == ["mq1:5672,mq2:5672/c1"] * 2 + ["mq1:5672/"]


def test_the_model_reaches_the_controller(tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nmodel\t: 49\nmodel name\t: AMD EPYC  7702\n")
    monkeypatch.setattr("nova_green.compute.firmware.CPU_INFO", tmp_path / "cpuinfo")
    (tmp_path / "sys_vendor").write_text("Dell Inc.\n")
    assert read_firmware(tmp_path, None) == {}
    (tmp_path / "product_name").write_text("PowerEdge C6525\n")
    pair = Pair(tmp_path)
    pair.report()
    assert load_curve(pair.database, "a").model == "Dell Inc. PowerEdge C6525, AMD EPYC 7702"
    (tmp_path / "product_serial").write_text("SN1\n")
    pair.report()
    assert REPORTS.load(pair.database)["a"].serial == "SN1"
