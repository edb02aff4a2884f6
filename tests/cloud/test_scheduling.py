"""From a host's meter, through the controller and back, to the choice of a forked scheduler worker."""

import json

import pytest

from nova_green.policy.source import digest_of
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.openstack import SCHEDULER_WORKERS
from tests.cloud.harness.processes import wait_until
from tests.support.policies import linear_model

# By watts per CPU at full load: 2.1, 3.1 and 7.0.
BEST, SECOND, WORST = "r7425", "r730", "r820"


@pytest.fixture
def measured(cloud):
    cloud.learn_curves()
    return cloud


def boot_through_each_worker(cloud):
    """The hosts chosen. RabbitMQ hands requests to the workers of both schedulers in turn."""
    servers = [cloud.member.create() for _ in range(2 * SCHEDULER_WORKERS)]
    return {host_of(cloud.admin.wait(server)) for server in servers}


def wait_loaded(cloud, *models):
    """Until each worker of each scheduler has reported that model. Returns the workers."""
    expected = [digest_of(model) for model in models for _ in range(SCHEDULER_WORKERS)]

    def workers():
        found = cloud.admin.session.get(f"{cloud.api_url}/v1/schedulers").json()["workers"]
        return [one["policy"] for one in found] == expected and found

    return wait_until(workers, f"the workers to report {expected}", interval_s=0.5)


def test_samples_from_both_cells_become_curves_in_the_database(measured):
    rows = measured.databases.query(GREEN_DATABASE, "SELECT host, status, power_w FROM curves")

    assert {host: status for host, status, _ in rows} == dict.fromkeys(measured.hosts, "ok")
    for host, _, power_w in rows:
        assert measured.hosts[host].is_true_curve(json.loads(power_w))


def test_even_with_no_controller_servers_fill_the_best_host_and_then_the_next_in_another_cell(measured):
    measured.services["controller"].kill()
    servers = [measured.member.boot(vcpus) for vcpus in (64, 32)]

    # A load that was sampled between Nova's claim and the start of a guest shows that guest as idle.
    measured.wait_load(lambda share: share > 0.7, "the load of both servers", measured.hosts[BEST])
    # The third would fit on the best host, but take its 128 CPUs past the load limit of 80%.
    servers.append(measured.member.boot(32))

    assert [host_of(measured.admin.wait(server)) for server in servers] == [BEST, BEST, SECOND]


def test_two_schedulers_follow_install_and_rollback_and_survive_a_corrupt_file(measured, tmp_path):
    cloud, paths = measured, [tmp_path / "first.onnx", tmp_path / "second.onnx"]
    good, bad = linear_model(peak_waste=-1), linear_model(peak_waste=1)
    for name, model in (("good", good), ("bad", bad)):
        (tmp_path / name).write_bytes(model)
    both = [word for path in paths for word in ("--to", path)]
    first, second = ({"green": {"policy": path, "policy_check_interval_s": 0.2}} for path in paths)

    def policy_check():
        return next(row for row in json.loads(cloud.run_cli("status").stdout) if row["check"] == "Policy")

    cloud.cli("policy", "install", tmp_path / "good", *both)
    cloud.start_scheduler(first)
    with cloud.second_scheduler(second) as scheduler:
        assert boot_through_each_worker(cloud) == {BEST}
        cloud.cli(
            "policy", "install", tmp_path / "bad", "--nova-conf", cloud.site.state / "etc/scheduler.conf"
        )
        wait_loaded(cloud, bad, good)
        found = policy_check()
        assert found["result"] == "failure" and f"{digest_of(good)} is loaded on second." in found["details"]

        cloud.cli("policy", "install", tmp_path / "bad", "--to", paths[1])
        wait_loaded(cloud, bad, bad)
        paths[1].write_bytes(bad[:50])
        wait_until(lambda: wait_loaded(cloud, bad, bad)[-1]["policy_problem"], "the file to be refused")
        assert "Policy refused, the last good policy stays" in scheduler.log()
        assert boot_through_each_worker(cloud) == {WORST}

        cloud.cli("policy", "rollback", *both)
        wait_loaded(cloud, good, good)
        assert policy_check() == {
            "check": "Policy",
            "result": "success",
            "details": f"{digest_of(good)} is loaded on control-api, second.",
        }
        assert host_of(cloud.admin.boot()) == BEST
