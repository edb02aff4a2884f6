import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from nova_green.drivers.meters import AUTO_METERS, MeterError, MeterSetup, open_meter, rapl
from nova_green.drivers.meters.hwmon import HwmonMeter
from tests.support.data import ROOT

RANGE_UJ = 262_143_328_850
DRAM_RANGE_UJ = 65_712_999_613


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (folder / name).write_text(f"{value}\n")


class Machine:
    """A powercap tree whose counters advance, and wrap, with a clock."""

    def __init__(self, sysfs, monkeypatch):
        self.sysfs, self.now_s, self.zones = sysfs, 0.0, {}
        monkeypatch.setattr(rapl, "time", SimpleNamespace(sleep=self.advance))
        self.setup = MeterSetup(None, lambda: self.now_s, sysfs, ipmi_command="false")

    def add(self, folder, name, power_w):
        range_uj = DRAM_RANGE_UJ if name == "dram" else RANGE_UJ
        self.zones[folder] = power_w, range_uj
        write(self.sysfs / "class/powercap" / folder, name=name, max_energy_range_uj=range_uj)
        self.advance(0)

    def advance(self, seconds):
        self.now_s += seconds
        for folder, (power_w, range_uj) in self.zones.items():
            write(
                self.sysfs / "class/powercap" / folder, energy_uj=int(power_w * self.now_s * 1e6) % range_uj
            )


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path, monkeypatch)
    for socket in (0, 1):
        machine.add(f"intel-rapl:{socket}", f"package-{socket}", 100)
        machine.add(f"intel-rapl:{socket}:0", "core", 70)
    machine.add("intel-rapl-mmio:0", "package-0", 100)
    return machine


@pytest.mark.parametrize(
    ("extra", "scope", "power_w"),
    [
        ([], "cpu", 200),
        ([("0:1", "dram", 10), ("1:1", "dram", 15)], "cpu+dram", 225),
        ([("0:1", "dram", 10), ("2", "psys", 330), ("3", "psys", 330)], "platform", 330),
        ([("0:1", "dram", 0), ("2", "psys", 0)], "cpu", 200),
    ],
)
def test_rapl_counts_each_joule_once_and_says_what_it_covers(machine, extra, scope, power_w):
    for number, name, zone_w in extra:
        machine.add(f"intel-rapl:{number}", name, zone_w)
    meter = rapl.RaplMeter(machine.setup)
    machine.advance(10)
    assert (meter.scope, meter.read_w()) == (scope, pytest.approx(power_w))


def test_each_zone_wraps_at_its_own_range(machine):
    machine.add("intel-rapl:0:1", "dram", 40)
    meter = rapl.RaplMeter(machine.setup)
    for _ in range(30):  # the packages wrap after 2,621 s, the memory after 1,643 s
        machine.advance(100)
        assert meter.read_w() == pytest.approx(240)


def test_a_long_gap_loses_one_reading(machine):
    meter = rapl.RaplMeter(machine.setup)
    machine.advance(3000)
    with pytest.raises(MeterError, match="within 262 s"):
        meter.read_w()
    machine.advance(10)
    assert meter.read_w() == pytest.approx(200)


def test_a_reset_is_not_taken_for_a_wrap(machine):
    meter = rapl.RaplMeter(machine.setup)
    machine.advance(10)
    write(machine.sysfs / "class/powercap/intel-rapl:0", energy_uj=5)
    with pytest.raises(MeterError, match="reset"):
        meter.read_w()


def test_a_permission_error_names_the_shipped_rule(machine, monkeypatch):
    read_text = Path.read_text

    def root_only(path):  # file modes would not stop a test run by root
        if path.name == "energy_uj":
            raise PermissionError(13, "Permission denied")
        return read_text(path)

    monkeypatch.setattr(Path, "read_text", root_only)
    with pytest.raises(MeterError) as raised:
        rapl.RaplMeter(machine.setup)
    assert (ROOT / "etc" / str(raised.value).split()[-1]).exists()


@pytest.mark.parametrize(("name_in", "power_in"), [("", ""), ("device", "device"), ("", "device")])
def test_hwmon_finds_the_acpi_meter_and_not_the_gpu(tmp_path, name_in, power_in):
    hwmon = tmp_path / "class/hwmon"
    write(hwmon / "hwmon0", name="amdgpu", power1_average=30_000_000)
    write(hwmon / "hwmon1" / name_in, name="power_meter")
    write(hwmon / "hwmon1" / power_in, power1_average=171_500_000)
    assert HwmonMeter(MeterSetup(None, sysfs=tmp_path)).read_w() == 171.5


def test_hwmon_does_not_guess_among_several_meters(tmp_path):
    for name in ("hwmon0", "hwmon1"):
        write(tmp_path / "class/hwmon" / name, name="power_meter", power1_average=90_000_000)
    with pytest.raises(MeterError, match="2 ACPI power meters"):
        HwmonMeter(MeterSetup(None, sysfs=tmp_path))


@pytest.mark.parametrize(
    ("microwatts", "chosen"), [(200_000_000, "hwmon"), (0, "rapl"), (0xFFFFFFFF * 1000, "rapl"), ("", "rapl")]
)
def test_auto_prefers_a_wall_meter_that_works(machine, microwatts, chosen):
    write(machine.sysfs / "class/hwmon/hwmon0", name="power_meter", power1_average=microwatts)
    assert open_meter(AUTO_METERS, machine.setup)[0] == chosen


@pytest.mark.parametrize(
    ("window_ms", "window_s"), [(1000, 1), (30_000, 30), (0, 0), ("", 0), (2**32 - 1, 0)]
)
def test_hwmon_tells_its_averaging_window(tmp_path, window_ms, window_s):
    files = {"name": "power_meter", "power1_average": 10**8, "power1_average_interval": window_ms}
    write(tmp_path / "class/hwmon/hwmon0/device", **files)
    assert HwmonMeter(MeterSetup(None, sysfs=tmp_path)).window_s == window_s


def test_a_long_average_is_passed_over_unless_the_operator_accepts_it(machine):
    files = {"name": "power_meter", "power1_average": 10**8, "power1_average_interval": 300_000}
    write(machine.sysfs / "class/hwmon/hwmon0", **files)
    assert open_meter(AUTO_METERS, machine.setup)[0] == "rapl"
    with pytest.raises(MeterError, match="set meter_window_s = 300 "):
        HwmonMeter(machine.setup)
    assert open_meter(AUTO_METERS, replace(machine.setup, meter_window_s=300))[0] == "hwmon"


def test_with_no_meter_every_reason_is_given(machine):
    shutil.rmtree(machine.sysfs / "class")
    with pytest.raises(MeterError) as raised:
        open_meter((*AUTO_METERS, "model", "typo"), machine.setup)
    assert str(raised.value).split("; ") == [
        "hwmon: no ACPI power meter",
        "ipmi: ipmitool ended with status 1",
        "rapl: no RAPL zones",
        "model: model_power_w must be 11 positive watts that never fall",
        "typo: no such meter driver is installed",
    ]
