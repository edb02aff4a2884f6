import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest

from nova_green import stats
from tests.support.data import ROOT
from tests.support.nova_modes import on_threads_and_eventlet

pytest.importorskip("nova")


@on_threads_and_eventlet("threading")
def test_nothing_of_ours_holds_nova_up(tmp_path, threading):
    hwmon = tmp_path / "class/hwmon/hwmon0"
    hwmon.mkdir(parents=True)
    (hwmon / "name").write_text("power_meter\n")
    (hwmon / "power1_average").write_text("200000000\n")
    (tmp_path / "green-curve-cn1.json").write_text(
        json.dumps({"version": 1, "scope": "wall", "power_w": list(range(100, 111))})
    )
    (tmp_path / "product_serial").write_text("SN1\n")
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        (tmp_path / "nova.conf").write_text(
            f"[DEFAULT]\nhost = cn1\nmy_ip = 127.0.0.1\nstate_path = {tmp_path}\nlog_file = {tmp_path}/log\n"
            "compute_driver = fake.FakeDriverWithoutFakeNodes\n"
            f"transport_url = rabbit://u:p@127.0.0.1:{broker.getsockname()[1]}/\n"
            "[upgrade_levels]\ncompute = 6.0\n"
            "[green_sampler]\nmeter = hwmon\nload_source = proc\ninterval_s = 0.05\nreport_interval_s = 0.1\n"
            f"dmi_path = {tmp_path}\nmeter_lag_s = 0\nsmoothing_s = half a minute\n"
        )
        # The process must also exit, with a thread still stuck in the meter.
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "tests.unit.compute.service_driver",
                "--config-file",
                tmp_path / "nova.conf",
            ],
            cwd=ROOT,
            env=os.environ
            | {"FOLDER": str(tmp_path), "OS_NOVA_DISABLE_EVENTLET_PATCHING": str(int(threading))},
            capture_output=True,
            text=True,
            timeout=120,
        )
    log = (tmp_path / "log").read_text()
    assert done.returncode == 0, done.stderr + log
    seen = json.loads((tmp_path / "seen.json").read_text())

    assert (seen["threading"], seen["prog"]) == (threading, "nova-compute")
    assert stats.read_curve(seen["stats"]).power_w[0] == 100
    assert stats.read_load(seen["stats"]).vcpus_used == 6
    assert seen["stats"]["uptime"] == "kept"
    assert [seen["state"][key] for key in ("serial", "guests", "power_w")] == ["SN1", 0, None]
    assert seen["new_threads"] <= 0
    assert "meter: ipmi: ipmitool took over 0.1 s" in seen["ipmi"]
    if find_spec("libvirt"):
        assert "load: from /proc/stat until libvirt answers (no answer within 0.2 s)" in seen["libvirt"]
    assert seen["off"] == seen["bad_setup"] == ["uptime"]
    assert seen["bad_import"] == "ComputeManager"
    for line in (
        "smoothing_s is invalid",
        "nova-green sampler: meter: not answering",
        "sampler cannot be set up",
        "nova-green cannot be loaded, so this is stock nova-compute",
    ):
        assert line in log
