"""From a host's meter, through the controller and back, to the choice of a forked scheduler worker."""

import json
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from nova_green.core.features import PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES
from nova_green.policy.file import PolicyInfo
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.openstack import SCHEDULER_WORKERS
from tests.cloud.harness.processes import wait_until

# By watts per CPU at full load: 2.1, 3.1 and 7.0.
BEST, SECOND, WORST = "r7425", "r730", "r820"


@pytest.fixture
def measured(cloud):
    cloud.learn_curves()
    return cloud


def write_policy(path, waste_weight, seed):
    """Replace `path` with a policy that scores a host by its waste at full load alone."""
    weights = np.array([waste_weight * (name == "peak_waste") for name in PLACEMENT_FEATURES], np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["features", "weights"], ["scores"])],
        "linear",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["hosts", len(weights)])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["hosts"])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    info = PolicyInfo("placement", PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES, "test", seed, {})
    helper.set_model_props(model, info.to_metadata())
    path.with_suffix(".new").write_bytes(model.SerializeToString())
    path.with_suffix(".new").replace(path)


def boot_through_each_worker(cloud):
    """The hosts chosen. RabbitMQ hands requests to the workers in turn."""
    servers = [cloud.member.create() for _ in range(SCHEDULER_WORKERS)]
    return {host_of(cloud.admin.wait(server)) for server in servers}


def wait_workers_log(scheduler, pattern):
    def workers():
        pids = re.findall(rf"^\S+ \S+ (\d+) .*{pattern}", scheduler.log(), re.MULTILINE)
        return set(map(int, pids)) - {scheduler.pid}

    wait_until(lambda: len(workers()) == SCHEDULER_WORKERS, f"each worker to log {pattern}", timeout_s=20)


def test_samples_from_both_cells_become_curves_in_the_database(measured):
    rows = measured.databases.query(GREEN_DATABASE, "SELECT host, status, power_w FROM curves")

    assert {host: status for host, status, _ in rows} == dict.fromkeys(measured.hosts, "ok")
    for host, _, power_w in rows:
        assert measured.hosts[host].is_true_curve(json.loads(power_w))


def test_even_with_no_controller_servers_fill_the_best_host_and_then_the_next_in_another_cell(measured):
    measured.services["controller"].kill()
    # The third would fit on the best host, but take its 128 CPUs past the load limit of 80%.
    servers = [measured.member.boot(vcpus) for vcpus in (64, 32, 32)]

    assert [host_of(measured.admin.wait(server)) for server in servers] == [BEST, BEST, SECOND]


def test_workers_follow_a_replaced_policy_and_survive_a_corrupt_one(measured, tmp_path):
    path = tmp_path / "policy.onnx"
    write_policy(path, waste_weight=-1, seed=1)
    scheduler = measured.start_scheduler({"green": {"policy": path, "policy_check_interval_s": 0.2}})
    assert boot_through_each_worker(measured) == {BEST}

    write_policy(path, waste_weight=1, seed=2)
    wait_workers_log(scheduler, r"Loaded .* \(seed 2\)")
    assert boot_through_each_worker(measured) == {WORST}

    path.write_bytes(path.read_bytes()[:50])
    wait_workers_log(scheduler, "Policy refused, the last good policy stays")
    assert boot_through_each_worker(measured) == {WORST}
