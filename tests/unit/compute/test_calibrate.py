import csv
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import oslo_messaging
import pytest
from oslo_config import cfg

from nova_green import rpc
from nova_green.cli.main import main
from nova_green.compute import reporting
from nova_green.compute.load import CpuCounters
from nova_green.compute.load_generator import load_generators
from tests.support.waiting import eventually

pytest.importorskip("nova")

CURVE_W = [100.0 + 20 * step for step in range(11)]


@pytest.fixture
def calibrate(tmp_path, capsys, monkeypatch):
    # Without libvirt, any QEMU on the machine that runs the tests would count as a guest.
    guests = CpuCounters.guests
    monkeypatch.setattr(CpuCounters, "guests", lambda self: 0 if self._source == "proc" else guests(self))

    def run(*arguments, more="", program=None):
        (tmp_path / "nova.conf").write_text(
            f"[DEFAULT]\nhost = cn1.example\nstate_path = {tmp_path}\ntransport_url = fake:/\n"
            "[libvirt]\nconnection_uri = test:///default\n"
            "[green_sampler]\nmeter = model\nload_source = proc\n"
            f"model_power_w = {','.join(map(str, CURVE_W))}\n{more}\n"
        )
        usual = ["--config-file", str(tmp_path / "nova.conf"), "--step-time", "0.4", "--busy-pct", "100"]
        command = ["curve", "calibrate", "-f", "json", *usual, *arguments]
        if program:
            done = subprocess.run([*program, *command], capture_output=True, text=True, timeout=60)
            return done.returncode, done.stdout, done.stderr
        return main(command), *capsys.readouterr()

    return run


def generator_pids(parent):
    children = " ".join(file.read_text() for file in Path(f"/proc/{parent}/task").glob("*/children"))
    return [pid for pid in children.split() if b"cpu_burner.py" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def test_calibration_reports_real_load_and_caches_the_reply(calibrate, tmp_path):
    calls = []

    class Controller:
        def report_samples(self, context, **arguments):
            calls.append(arguments)
            return {"status": "ok", "scope": "wall", "power_w": CURVE_W}

    transport = oslo_messaging.get_rpc_transport(cfg.ConfigOpts(), "fake:/")
    server = oslo_messaging.get_rpc_server(transport, rpc.target("test"), [Controller()], "threading")
    server.start()
    try:
        status, out, err = calibrate()
    finally:
        server.stop()
        server.wait()
    assert status == 0, err
    (call,) = calls
    assert (call["host"], call["scope"], call["calibration"]) == ("cn1.example", "wall", True)
    assert max(load for _, load, _ in call["samples"]) > 0.9
    assert json.loads(out)["power_w"] == CURVE_W
    assert reporting.load_curve(tmp_path / "green-curve-cn1.example.json") == ("wall", tuple(CURVE_W))
    assert not generator_pids(os.getpid())


def test_samples_outlive_a_dead_broker(calibrate, tmp_path):
    # In a process of its own, which must exit although the driver goes on reconnecting.
    code = (
        "from nova_green.compute import reporting; reporting.TIMEOUT_S = 0.2\n"
        "from nova_green.compute import load; load.CpuCounters.guests = lambda self: 0\n"
        "from nova_green.cli.main import main; raise SystemExit(main())"
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broker = f"[DEFAULT]\ntransport_url = rabbit://u:hunter2@127.0.0.1:{closed.getsockname()[1]}/"
        status, _, err = calibrate(
            "--out", str(tmp_path / "kept.csv"), more=broker, program=[sys.executable, "-c", code]
        )
    assert status == 1
    assert "kept.csv, which `nova-green curve fit` reads" in err
    assert "hunter2" not in err
    rows = list(csv.DictReader((tmp_path / "kept.csv").read_text().splitlines()))
    assert list(rows[0]) == ["time", "host", "load_pct", "power_w"]
    assert len(rows) >= 11


@pytest.mark.parametrize(
    ("arguments", "more", "cause"),
    [
        ((), "meter = none", "nothing to measure"),
        pytest.param(
            (),
            "model_power_w = 1,2",
            "no usable meter: model: model_power_w must be 11",
            marks=pytest.mark.logs_traceback("The meter step failed"),
        ),
        ((), "interval_s = soon", "interval_s"),
        ((), "smoothing_s = nan", "smoothing_s must be a number"),
        ((), "model_noise_w =", "model_noise_w must be a number"),
        (("--step-time", "nan"), "", "--step-time must be"),
        (("--out", "absent/samples.csv"), "", "absent/samples.csv: cannot be written"),
        (("--config-file", "absent.conf"), "", "absent.conf"),
    ],
)
def test_bad_input_is_refused_in_one_line(calibrate, arguments, more, cause):
    status, out, err = calibrate(*arguments, more=more)
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]


def test_a_host_with_a_guest_is_refused(calibrate):
    pytest.importorskip("libvirt")
    status, _, err = calibrate(more="load_source = libvirt")
    assert (status, "runs 1 guest" in err) == (1, True)


def test_a_busy_host_is_refused(calibrate):
    with load_generators() as set_load:
        set_load(0.6)
        status, _, err = calibrate("--busy-pct", "10")
    assert (status, "is busy" in err) == (1, True)


def test_a_guest_arriving_midway_ends_the_load_and_keeps_the_samples(calibrate, tmp_path, monkeypatch):
    counts = iter([0, 0, 1])
    monkeypatch.setattr(CpuCounters, "guests", lambda self: next(counts))
    status, _, err = calibrate()
    assert (status, "runs 1 guest" in err) == (1, True)
    assert len((tmp_path / "green-curve-cn1.example.csv").read_text().splitlines()) > 1
    assert not generator_pids(os.getpid())


def test_a_load_generator_keeps_to_its_share():
    with load_generators() as set_load:
        eventually(lambda: len(generator_pids(os.getpid())) == os.cpu_count())
        stat = Path(f"/proc/{generator_pids(os.getpid())[0]}/stat")

        def used(share):
            set_load(share)
            time.sleep(0.3)
            before, start_s = sum(map(int, stat.read_text().split()[13:15])), time.monotonic()
            time.sleep(0.7)
            ticks = sum(map(int, stat.read_text().split()[13:15])) - before
            return ticks / os.sysconf("SC_CLK_TCK") / (time.monotonic() - start_s)

        # Other work on the machine can only lower these.
        assert 0 < used(0.3) < 0.45
        assert used(0) < 0.05


def test_load_generators_end_when_their_parent_is_killed():
    code = (
        "from nova_green.compute.load_generator import load_generators\n"
        "with load_generators() as set_load: set_load(1); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        eventually(lambda: len(generator_pids(parent.pid)) == os.cpu_count())
        parent.kill()
        # They share its stdout, which reaches its end only once the last has gone.
        assert parent.communicate(timeout=20)[0] == b""
