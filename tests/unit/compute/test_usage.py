"""A real sampler's counts, through restarts and the real endpoint, into the database."""

import contextlib
import json
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from nova_green import stats
from nova_green.compute import usage_file
from nova_green.compute.instances import Guest, InstanceTracker
from nova_green.compute.load import CpuCounters
from nova_green.compute.reporting import save_curve
from nova_green.compute.sampler import Sampler
from nova_green.compute.settings import Settings
from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.db.usage import usage_page
from nova_green.drivers.meters import MeterSetup
from nova_green.errors import InputError
from tests.support.databases import upgraded_in_memory
from tests.support.sampled_hours import sampled_hours
from tests.support.waiting import eventually

DAY = 20_000
HOUR = 24 * DAY
CURVE_W = tuple(range(100, 301, 20))


class Host:
    """It is half busy, and draws 200 W, of which 100 W are idle power."""

    def __init__(self, folder, start_s=0, meters=("model",), usage_interval_s=900):
        self.now_s, self.database = DAY * 86_400.0 + start_s, upgraded_in_memory()
        self.endpoint = ReportEndpoint(self.database, 900, lambda: self.now_s, "", 500.0)
        self.guests, self.cpu_s, self.loses, self.batches = [], {}, None, {}
        counters = CpuCounters("driver", "", lambda: {"user": self.now_s, "kernel": 0, "idle": self.now_s})
        setup = MeterSetup(counters.read, lambda: self.now_s - 7777, model_power_w=CURVE_W)
        self.settings = replace(
            Settings("a", folder / "curve", counters, meters, setup, 10, 60, None, 0),
            guest_cpu_s=lambda: dict(self.cpu_s),
            usage_interval_s=usage_interval_s,
            unix_clock=lambda: self.now_s,
        )
        self.file = self.settings.usage_file
        save_curve(self.settings.curve_file, stats.Curve("wall", CURVE_W))
        self.restart()

    def restart(self):
        """Without any warning to the old sampler, as in a kill."""
        self.sampler = Sampler(self.settings, lambda: 0, self.send, lambda: 0, lambda: self.guests)
        self.measure(0)

    def send(self, host, scope, samples, calibration, state):
        if self.loses == "calls":
            raise TimeoutError
        if batch := state["usage"]:
            self.batches[batch["id"]] = batch
        reply = self.endpoint.report_samples(
            {}, host, scope, 8, samples, False, json.loads(json.dumps(state))
        )
        if self.loses == "replies":
            raise TimeoutError
        return reply

    def has(self, *guests):
        self.guests = list(guests)
        self.sampler.note_guests()

    def measure(self, span_s=10):
        self.now_s += span_s
        if self.settings.meters:
            self.sampler.probe.read_meter()
        self.sampler.probe.read_load()

    def report(self, times=1):
        for _ in range(times):
            self.measure()
            with contextlib.suppress(TimeoutError):
                self.sampler.report()

    def send_all(self):
        self.loses, self.sampler._usage._interval_s = None, 0
        for _ in range(5):
            self.sampler.report()

    def joules(self, day=DAY):
        rows = usage_page(self.database, "server", (day, day), None, 10)
        return {row["server"]: round(row["energy_kwh"] * 3.6e6, 2) for row in rows}

    def vcpu_s(self, server):
        return sum(3600 * row[6] for one in self.batches.values() for row in one["rows"] if row[1] == server)

    def hours(self):
        """The joules, and then the three kinds of seconds."""
        stored = sampled_hours(self.database, "a")
        return {row.hour: pytest.approx((row.energy_kwh * 3.6e6, *row[2:]), rel=1e-5) for row in stored}


def guest(name, vcpus=1, created_s=0):
    return Guest(name, "p", created_s, vcpus, 1)


def test_usage_adds_up_to_the_meter_through_lost_replies(tmp_path):
    host = Host(tmp_path, usage_interval_s=0)
    host.report()
    host.has(guest("big", 3), guest("busy", 1, host.now_s))
    for number in range(6):
        host.cpu_s["busy"], host.loses = 5.0 * (number + 1), "replies" if number in (1, 2, 3) else None
        host.report()
    host.send_all()
    # Of the host's 200 W, `busy` gets a quarter of the idle 100 W, and all the rest.
    assert host.joules() == {"": 2000, "big": 60 * 75, "busy": 60 * 125}
    assert host.hours() == {HOUR: (14_000, 70, 35, 70)}
    rows = [row for batch in host.batches.values() for row in batch["rows"]]
    assert [row[4] for row in rows] == pytest.approx([row[3] / 2 for row in rows])


def test_a_reading_is_split_at_the_edge_of_the_hour_and_of_the_day(tmp_path):
    host = Host(tmp_path, start_s=-13)
    host.has(guest("s"))
    host.report(2)
    host.send_all()
    assert host.hours() == {HOUR - 1: (2600, 13, 6.5, 13), HOUR: (1400, 7, 3.5, 7)}
    assert (host.joules(DAY - 1), host.joules(DAY)) == ({"s": 2600}, {"s": 1400})


def test_a_host_without_a_meter_sends_its_load_and_its_servers_vcpus(tmp_path):
    host = Host(tmp_path, meters=())
    host.has(guest("s", 4))
    host.report(3)
    host.send_all()
    assert host.hours() == {HOUR: (0, 0, 15, 30)} and host.vcpu_s("s") == pytest.approx(120)


def test_a_server_that_lives_between_two_reports_pays_for_that_time(tmp_path):
    host = Host(tmp_path)
    host.measure(20)
    host.has(guest("brief", 2))
    host.measure()
    host.has()
    host.report()
    host.send_all()
    # It gets 10 s of idle power, and all that the host drew above idle.
    assert host.joules() == {"": 3000, "brief": 1000 + 4000} and host.vcpu_s("brief") == pytest.approx(20)


def test_the_tracker_tells_of_each_server_that_comes_or_goes():
    class Server(SimpleNamespace):
        def __contains__(self, field):
            return False

    nova = SimpleNamespace(
        tracked_instances={"s"},
        _update_usage_from_instance=lambda context, instance: None,
        _update_usage_from_instances=lambda: None,
    )
    tracker, seen = InstanceTracker(nova), []
    tracker.on_change = lambda: seen.append(len(tracker.guests()))
    server = Server(uuid="s", project_id="p", created_at=datetime.now(UTC), vcpus=1, memory_mb=1)
    nova._update_usage_from_instance(None, server)
    nova.tracked_instances.clear()
    nova._update_usage_from_instances()
    assert seen == [1, 0]


def test_cpu_time_from_before_a_restart_is_not_new_work(tmp_path):
    host = Host(tmp_path)
    host.has(guest("was busy"), guest("is busy"))
    host.cpu_s = {"was busy": 9000.0, "is busy": 1.0}
    host.report()
    host.cpu_s["is busy"] += 10
    host.report()
    host.send_all()
    assert host.joules() == {"was busy": 1000 + 500, "is busy": 1000 + 1500}


@pytest.mark.parametrize("loses", [None, "calls", "replies"])
@pytest.mark.parametrize("reports", [1, 2, 3])
def test_kills_lose_nothing_and_count_nothing_twice(tmp_path, loses, reports):
    host = Host(tmp_path)
    host.has(guest("s"))
    host.loses = loses
    for _ in range(3):
        host.report(reports)
        host.measure()
        host.sampler._writer.write()
        host.restart()
    host.send_all()
    metered_s = 30 * (reports + 1)
    assert host.joules() == {"s": 200 * metered_s} and host.vcpu_s("s") == pytest.approx(metered_s)
    assert host.hours() == {HOUR: (200 * metered_s, metered_s, metered_s / 2, metered_s)}


def test_the_writer_saves_after_a_reading_and_when_it_is_stopped(tmp_path):
    def saved_s():
        copy.write_bytes(host.file.read_bytes())  # loading the file itself would remove a write in progress
        saved = usage_file.load_usage(copy)
        return sum(hour.metered_s for one in saved.unsent for hour in one.hours)

    host, copy = Host(tmp_path), tmp_path / "copy"
    host.measure()
    host.sampler._writer.start()
    eventually(lambda: host.file.exists() and saved_s() == 10)
    host.measure()
    host.sampler.stop()
    assert saved_s() == 20


def test_a_restart_early_in_a_long_outage_loses_nothing(tmp_path):
    host = Host(tmp_path)
    host.report()
    host.send_all()
    host.report()
    host.send_all()
    host.loses = "calls"
    host.report(2)
    host.restart()
    for _ in range(400):
        host.measure(30)
    host.send_all()
    assert host.joules() == {"": 200 * (40 + 12_000)}


def test_saved_energy_keeps_the_scope_of_its_meter(tmp_path):
    host = Host(tmp_path)
    host.report(3)
    host.settings = replace(host.settings, meters=())
    host.restart()
    host.send_all()
    assert host.hours() == {HOUR: (6000, 30, 15, 30)}


def test_a_file_that_could_not_be_replaced_is_not_counted_again(tmp_path, monkeypatch):
    def read_only(path, content, mode):
        raise InputError("Read-only file system")

    host = Host(tmp_path)
    host.report(3)
    with monkeypatch.context() as patch:
        patch.setattr(usage_file, "write_output", read_only)
        host.report(2)
        host.send_all()
        assert "usage: not saved (Read-only file system)" in host.sampler.status()
    host.restart()
    host.report()
    host.send_all()
    assert host.joules() == {"": 200 * 60} and "usage" not in host.sampler.status()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-20],
        lambda text: "[" * 100_000,
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace(f"[{HOUR}, ", f'[{HOUR}, "x", '),
        lambda text: text.replace("10.0", "NaN"),
    ],
)
def test_a_damaged_file_is_ignored_and_replaced(tmp_path, caplog, damage):
    host = Host(tmp_path)
    host.report()
    host.file.write_text(damage(host.file.read_text()))
    (cut_short := host.file.with_name(f".{host.file.name}.123")).touch()
    host.restart()
    host.report()
    host.send_all()
    assert host.joules() == {"": 2000} and "not a readable usage file" in caplog.text
    assert usage_file.load_usage(host.file) and not cut_short.exists()


def test_a_file_of_version_1_is_read(tmp_path):
    host = Host(tmp_path)
    counts = {"is_wall": True, "rows": [[DAY, "s", "p", 0.001, 0, 0, 1]], "hours": [[HOUR, 0.001, 18, 9, 18]]}
    fields = {"version": 1, "acknowledged": None, "batch": {"id": "b", **counts}, "unsent": [counts]}
    host.file.write_text(json.dumps(fields))
    host.restart()
    host.send_all()
    assert host.joules() == {"s": 7200} and host.hours() == {HOUR: (7200, 36, 18, 36)}
