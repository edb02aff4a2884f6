"""A meter that averages, read by the probe on a fake clock."""

import numpy as np
import pytest

from nova_green.compute.load import CpuCounters
from nova_green.compute.probe import Probe
from nova_green.compute.settings import Settings
from nova_green.drivers.meters import MeterSetup

LOADS = np.repeat([0.0, 1.0, 0.2, 0.9] * 5, 50)  # one for each second


def worst_error_w(folder, true_window_s, stated_window_s, option_s, smoothing_s):
    """The host draws 100 W when idle, and 300 W at full load."""
    now_s = 400

    def cpu_stats():
        busy_s = LOADS.cumsum()[now_s - 1]
        return {"user": busy_s * 1e9, "kernel": 0, "idle": (now_s - busy_s) * 1e9, "iowait": 0}

    (meter := folder / "class/hwmon/hwmon0").mkdir(parents=True, exist_ok=True)
    (meter / "name").write_text("power_meter")
    (meter / "power1_average_interval").write_text(str(1000 * stated_window_s))
    counters = CpuCounters("driver", "", cpu_stats)
    setup = MeterSetup(counters.read, lambda: now_s, folder, meter_window_s=option_s)
    probe = Probe(Settings("cn1", folder, counters, ("hwmon",), setup, 10, 60, 0, smoothing_s), lambda: 0)
    while (now_s := now_s + 10) < len(LOADS):
        power_w = 100 + 200 * LOADS[now_s - true_window_s : now_s].mean()
        (meter / "power1_average").write_text(str(round(power_w * 1e6)))
        probe.read_meter()
        probe.read_load()
    assert len(probe.samples) > 20
    assert probe.lag_s == (option_s or stated_window_s)  # calibration waits this long at each load
    return max(abs(100 + 200 * sample.load - sample.power_w) for sample in probe.samples)


@pytest.mark.parametrize("smoothing_s", [0, 30])
def test_averaged_watts_are_paired_with_the_load_of_the_same_time(tmp_path, smoothing_s):
    assert worst_error_w(tmp_path, 30, 30, None, smoothing_s) < 0.1
    assert worst_error_w(tmp_path, 300, 300, 300, smoothing_s) < 0.1
    assert worst_error_w(tmp_path, 120, 1, 120, smoothing_s) < 0.1
    assert worst_error_w(tmp_path, 120, 1, None, smoothing_s) > 50
