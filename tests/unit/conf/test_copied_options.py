"""Options that operators copy from nova.conf, and that cannot mean the same in our programs."""

import oslo_messaging
import pytest

from nova_green.cli.config_files import read_config
from nova_green.compute import calibration
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.leader import cloud_lock_url
from nova_green.controller.leader_service import LeaderService
from nova_green.controller.rpc.service import RpcService
from nova_green.db.database import Database
from nova_green.transport import Transport


@pytest.mark.parametrize("program", ["controller", "calibrate"])
def test_novas_queue_manager_is_not_used(tmp_path, program):
    path = tmp_path / "copied.conf"
    path.write_text(
        "[DEFAULT]\ntransport_url = rabbit://u:p@127.0.0.1:1/\n"
        "[oslo_messaging_rabbit]\nuse_queue_manager = true\nprocessname = nova-compute\n"
    )
    if program == "controller":
        RpcService(conf := read_config([path]), Database("sqlite://"))
    else:
        pytest.importorskip("nova")
        conf, _ = calibration.read_config([f"--config-file={path}"])
    # Making a transport connects to nothing.
    assert oslo_messaging.get_rpc_transport(conf)._driver._q_manager is None


def test_green_nova_names_the_lock_and_the_endpoints(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "green.conf").write_text(
        "[green_nova]\nauth_section = shared\nregion_name = r\nendpoint_override = https://nova.test\n"
        "other_endpoints = placement:https://placement.test:8778\n"
        "[shared]\nauth_type = v3password\nauth_url = https://keystone.test/v3\nuser_id = u\npassword = p\n"
    )
    conf = read_config([tmp_path / "green.conf"])
    gateway = open_gateway(conf)
    service = LeaderService(conf, Database("sqlite://"), gateway)
    assert service._leadership._url == cloud_lock_url("https://keystone.test", "r")
    kinds = ("compute", "placement", "image")
    used = [Transport(gateway.session, kind, **gateway.where).endpoint_override for kind in kinds]
    assert used == ["https://nova.test", "https://placement.test:8778", None]
