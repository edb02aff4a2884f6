import socket
import subprocess
import sys
from pathlib import Path

import oslo_messaging
import pytest
from oslo_config import cfg

from nova_green import rpc
from nova_green.compute.private_oslo_messaging import register_client_options
from nova_green.controller.rpc.service import RpcService
from nova_green.db.database import open_database

PROGRAM = Path(sys.executable).with_name("nova-green-controller")


@pytest.fixture
def dead_url():
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        yield f"rabbit://guest:hunter2@127.0.0.1:{refusing.getsockname()[1]}/"


def write_conf(tmp_path, transport_url, cell_url):
    path = tmp_path / "nova-green.conf"
    path.write_text(
        f"[DEFAULT]\ntransport_url={transport_url}\n"
        f"[green_controller]\ncell_transport_urls={cell_url}\n"
        f"[green_database]\nconnection=sqlite:///{tmp_path}/green.sqlite\n"
    )
    return ["--config-file", str(path)]


def test_a_call_in_the_same_process_returns_a_curve(tmp_path):
    conf = cfg.ConfigOpts()
    conf(write_conf(tmp_path, "fake:/", ""))
    register_client_options(conf)
    service = RpcService(conf, open_database(conf))
    service.start()
    try:
        client = oslo_messaging.get_rpc_client(
            oslo_messaging.get_rpc_transport(conf), rpc.target(), timeout=20
        )
        samples = [rpc.Sample(n, n / 100, 100 + n) for n in range(101)]
        reply = client.call({}, "report_samples", host="a", scope="wall", cpus=8, samples=samples)
    finally:
        service.stop()
    assert reply["status"] == "ok"
    assert reply["power_w"] == pytest.approx(list(range(100, 201, 10)), abs=2)


def test_a_dead_broker_holds_up_neither_another_nor_the_exit(tmp_path, dead_url):
    command = [PROGRAM, "--debug", *write_conf(tmp_path, dead_url, "fake:/")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            log = ""
            for line in process.stdout:
                log += line
                if "Listening on" in line:
                    break
            process.terminate()
            log += process.communicate(timeout=20)[0]
        finally:
            process.kill()
    assert "Listening on [green_controller] cell_transport_urls number 1" in log
    assert "hunter2" not in log
    assert process.returncode == 0


def test_a_bad_url_ends_the_program_with_one_line(tmp_path):
    command = [PROGRAM, *write_conf(tmp_path, "fake:/", "nobroker://me:hunter2@/")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.endswith("cell_transport_urls number 1 is not a usable transport URL\n")
    assert "hunter2" not in result.stdout + result.stderr
