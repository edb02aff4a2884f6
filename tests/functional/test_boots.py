"""Whatever goes wrong on our side, real Nova still boots servers. One cloud serves all the tests."""

import pytest

from nova_green import stats
from nova_green.db.decisions import decision_page
from nova_green.demo.cloud import GREEN_NOVA_CONF, InProcessCloud
from tests.support.host_states import MODELS
from tests.support.waiting import eventually

GREEN = GREEN_NOVA_CONF.read_text()


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    with InProcessCloud(tmp_path_factory.mktemp("cloud")) as cloud:
        # Stock Nova prefers the hpc-node, which has the most room.
        for name in ("hpc-node", "r730"):
            cloud.add_host(name, MODELS[name])
        cloud.calibrate()
        yield cloud


@pytest.fixture
def cloud(calibrated):
    calibrated.restart_scheduler(GREEN)
    yield calibrated
    calibrated.delete_servers()


def hosts(servers):
    assert {server["status"] for server in servers} == {"ACTIVE"}
    return sorted(server["OS-EXT-SRV-ATTR:host"] for server in servers)


def recorded(cloud, server):
    (decision,) = eventually(lambda: decision_page(cloud.database, 9, server=server["id"])).values()
    return decision


def test_measured_curves_decide_and_shadow_mode_only_logs(cloud):
    cloud.restart_scheduler(GREEN.replace("mode = on", "mode = shadow"))
    servers = cloud.boot(4)
    assert hosts(servers) == ["hpc-node"]
    decision = recorded(cloud, servers[0])
    assert (decision.mode, decision.host, decision.preferred) == ("shadow", "hpc-node", "r730")
    assert [one["idle_w"] for one in decision.candidates] == pytest.approx([45, 318], abs=20)
    assert "would choose r730" in cloud.stdlog.logger.output
    cloud.delete_servers()
    cloud.restart_scheduler(GREEN)
    assert hosts(cloud.boot(4)) == ["r730"]


def test_multi_create_respects_the_limit_yet_fills_the_cloud(cloud):
    # A third server would take the r730 to 82%.
    servers = cloud.boot(24, count=3)
    assert hosts(servers) == ["hpc-node", "r730", "r730"]
    assert sorted(recorded(cloud, server).host for server in servers) == hosts(servers)
    # Only with both hosts over the limit is there room for five more.
    assert hosts(cloud.boot(24, count=5)) == ["hpc-node"] * 4 + ["r730"]


def test_rebuild_on_a_host_over_a_strict_limit(cloud):
    (server,) = cloud.boot(80)
    cloud.restart_scheduler(GREEN + "strict = true\n")
    other_image = next(image for image in cloud.glance.images if image != server["image"]["id"])
    cloud.api.post_server_action(server["id"], {"rebuild": {"imageRef": other_image}})
    rebuilt = cloud._wait_for_state_change(server, "ACTIVE")
    assert (rebuilt["status"], rebuilt["image"]["id"]) == ("ACTIVE", other_image)


def test_corrupt_policy(cloud, tmp_path):
    (tmp_path / "policy.onnx").write_bytes(b"\x08\x09 not a model")
    cloud.restart_scheduler(GREEN.replace("policy = learned", f"policy = {tmp_path}/policy.onnx"))
    assert hosts(cloud.boot(4)) == ["r730"]
    assert "policy.onnx: not an ONNX model" in cloud.stdlog.logger.output


@pytest.mark.parametrize("garbage", ["wall:" + ",".join(["nan"] * 11), "nan,nan,nan", "{☃"])
def test_garbage_stats(cloud, monkeypatch, garbage):
    with monkeypatch.context() as patch:
        sampler = cloud.computes["r730"].manager.green_sampler
        patch.setattr(sampler, "stats", lambda: {stats.CURVE_KEY: garbage, stats.LOAD_KEY: garbage})
        cloud.publish_stats()
        assert hosts(cloud.boot(4)) == ["hpc-node"]
    cloud.publish_stats()


def test_dead_controller(cloud):
    cloud.controller.stop()
    sampler = cloud.computes["r730"].manager.green_sampler
    eventually(lambda: "report:" in sampler.status())
    cloud.publish_stats()
    assert hosts(cloud.boot(4)) == ["r730"]
