"""The sampler's steps are called by hand here, on a fake clock. test_service.py runs its threads."""

import json

import pytest

from nova_green import stats
from nova_green.compute import probe
from nova_green.compute.load import CpuCounters
from nova_green.compute.sampler import Sampler
from nova_green.compute.settings import Settings
from nova_green.drivers.meters import AUTO_METERS, Meter, MeterError, MeterSetup
from nova_green.errors import GreenError

CURVE_W = tuple(100.0 + 20 * step for step in range(11))
OK = {"status": "ok", "scope": "wall", "power_w": list(CURVE_W), "from_the_future": 1}


class Host:
    def __init__(self, folder):
        self.file = folder / "curve.json"
        self.now_s, self.reply, self.received = 0.0, OK, []
        self.guests = []
        self.restart()

    def restart(self, meters=("model",)):
        counters = CpuCounters("driver", "", self.cpu_stats)
        setup = MeterSetup(counters.read, lambda: self.now_s, model_power_w=CURVE_W)
        settings = Settings("cn1", self.file, counters, meters, setup, 10, 60, None, 0)
        self.sampler = Sampler(settings, lambda: 4, self.send, lambda: len(self.guests))

    def cpu_stats(self):
        return {"user": self.now_s * 2e9, "kernel": self.now_s * 1e9, "idle": self.now_s * 7e9, "iowait": 0}

    def send(self, host, scope, samples, calibration, state):
        if self.reply is None:
            raise ConnectionError
        self.received.append((scope, list(samples)))
        self.state = state
        return self.reply

    def run(self, intervals=3):
        for _ in range(intervals):
            self.now_s += 10
            try:
                self.sampler.probe.read_meter()
            except MeterError:
                continue
            finally:
                self.sampler.probe.read_load()
        self.sampler.report()

    @property
    def curve(self):
        return stats.read_curve(self.sampler.stats())


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


class CpuMeter(Meter):
    scope = "cpu"

    def read_w(self):
        return 40.0


def only_rapl(names, setup):
    if "rapl" not in names:
        raise MeterError("the BMC is restarting")
    return "rapl", CpuMeter()


def test_samples_go_out_and_the_curve_comes_back_and_survives_a_restart(host):
    host.run()
    ((scope, samples),) = host.received
    assert (scope, [sample[1:] for sample in samples]) == ("wall", [(0.3, 160), (0.3, 160)])
    assert stats.read_load(host.sampler.stats())[1:] == (0.3, 4)
    assert host.sampler.status() == "meter: model (wall); curve: ok"
    host.restart()
    assert host.curve == ("wall", CURVE_W)
    host.restart(meters=())
    assert host.curve is None


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        *[({"status": s, "power_w": None}, False) for s in ("stuck", "no_power", "implausible")],
        *[({"status": s, "power_w": None}, True) for s in ("too_few_samples", "narrow_range", "new_word")],
        *[({"power_w": bad}, True) for bad in ([1, 2], CURVE_W[::-1], [float("nan")] * 11, "text", 7)],
    ],
)
def test_only_a_bad_sensor_withdraws_the_curve(host, reply, kept):
    host.run()
    host.reply = OK | reply
    host.run()
    assert host.curve == (("wall", CURVE_W) if kept else None)
    assert host.file.exists() == kept


def test_a_bmc_gets_time_to_return_before_rapl_replaces_it_and_its_curve(host, monkeypatch):
    host.run()
    monkeypatch.setattr(probe, "open_meter", only_rapl)
    host.restart(AUTO_METERS)
    host.reply = {"status": "too_few_samples", "power_w": None}
    host.run(25)
    assert host.curve == ("wall", CURVE_W)
    assert {sample.power_w for sample in host.received[-1][1]} == {None}
    host.run(10)
    assert (host.curve, host.file.exists()) == (None, False)
    scope, samples = host.received[-1]
    assert (scope, {sample.power_w for sample in samples}) == ("cpu", {40})


def test_an_outage_keeps_the_newest_samples_and_no_more(host):
    host.reply = None
    for _ in range(2):
        with pytest.raises(ConnectionError):
            host.run(1600)
    host.reply = OK
    host.sampler.report()
    host.sampler.report()
    assert [len(samples) for _, samples in host.received] == [1000, 1000, 1000, 0]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe\xfd",
        b"[]",
        b'{"version": 1, "scope": "wall", "pow',
        json.dumps(OK | {"version": 2}).encode(),
    ],
)
def test_a_corrupt_or_newer_cache_is_ignored_and_replaced(host, content):
    host.file.write_bytes(content)
    host.restart()
    assert host.curve is None
    host.run()
    assert json.loads(host.file.read_text()) == {"version": 1, "scope": "wall", "power_w": list(CURVE_W)}
    assert {path.name for path in host.file.parent.iterdir()} == {"curve.json", "green-usage-cn1.json"}


def test_a_calibration_is_picked_up_without_the_controller(host):
    host.reply = None
    host.file.write_text(json.dumps(OK | {"version": 1}))
    with pytest.raises(ConnectionError):
        host.run()
    assert host.curve == ("wall", CURVE_W)


def test_a_cache_that_cannot_be_written_does_not_cost_the_curve(host, tmp_path):
    host.file = tmp_path / "absent/curve.json"
    host.restart()
    with pytest.raises(GreenError, match="No such file"):
        host.run()
    assert host.curve == ("wall", CURVE_W)
