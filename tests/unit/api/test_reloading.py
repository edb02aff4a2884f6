import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nova_green.api import reloading
from nova_green.api.app import create_app
from nova_green.conf.reloading import ServiceConfig, read_as
from nova_green.errors import GreenError
from tests.support.waiting import eventually


def test_the_api_refuses_a_misspelling_but_does_not_look_for_the_controllers_hooks(config_file):
    usual = config_file.read_text()
    config_file.write_text(f"{usual}[green_activation]\nbefore_sleep_command = /no/hook")
    reloading.check(read_as("nova-green-api", ["--config-file", str(config_file)]))
    config_file.write_text(f"{usual}[green_api]\ntls_cert = a.pem")
    with pytest.raises(GreenError, match=r"did you mean tls_cert_file\?"):
        reloading.check(read_as("nova-green-api", ["--config-file", str(config_file)]))


def test_a_reload_reaches_the_requests_unless_the_file_is_bad(config_file, caplog):
    conf, usual = ServiceConfig("nova-green-api"), config_file.read_text()
    conf.load(["--config-file", str(config_file)])
    conf.make_live(*reloading.LIVE)
    backend = create_app(conf).extensions["nova_green"]
    config_file.write_text(f"{usual}[green_jobs]\naccept = false\nmax_jobs = many")
    reloading.reload(conf)
    assert backend.conf.green_jobs.accept and "old settings stay in force" in caplog.text
    config_file.write_text(f"{usual}region_name = other\n[green_jobs]\naccept = false")
    reloading.reload(conf)
    assert not backend.conf.green_jobs.accept
    assert "A restart is needed for [keystone_authtoken] region_name" in caplog.text


def test_the_program_outlives_sighup(config_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        usual = f"{config_file.read_text()}[green_api]\nbind_port = {probe.getsockname()[1]}\n"
    config_file.write_text(usual)
    argv, log = (
        [Path(sys.executable).with_name("nova-green-api"), "--config-file", config_file],
        tmp_path / "log",
    )
    with log.open("w") as output, subprocess.Popen(argv, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: "Listening" in log.read_text() or process.poll() is not None, timeout_s=60)
            config_file.write_text(f"{usual}[green_jobs]\naccept = false")
            process.send_signal(signal.SIGHUP)
            eventually(lambda: "Changed options: [green_jobs] accept" in log.read_text())
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
