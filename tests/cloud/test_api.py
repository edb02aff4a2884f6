"""The operator's commands, with real tokens, MariaDB, Nova and simulated BMCs."""

import json

import pytest
import requests

from nova_green.core.records import DISABLED_REASON
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.processes import wait_until


def get(cloud, path, token=None):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(cloud.api_url + path, headers={"X-Auth-Token": token}, timeout=30)


def put_to_sleep(cloud, *names, reason=DISABLED_REASON):
    services = cloud.admin.compute_services()
    for name in names:
        cloud.admin.nova.services.disable_log_reason(services[name].id, reason)
        cloud.hosts[name].service.kill()


def results(done):
    return {row["host"]: row["result"] for row in json.loads(done.stdout)}


def test_only_an_admin_is_let_in(cloud):
    tokens = cloud.admin.session.get_token(), cloud.member.session.get_token(), "not-a-token", None
    assert [get(cloud, "/v1/hosts", token).status_code for token in tokens] == [200, 403, 401, 401]
    refused = cloud.run_cli("maintenance", "on", env=cloud.member.environment)
    assert refused.returncode == 1
    assert refused.stderr == "the policy green:maintenance:update does not allow this (HTTP 403)\n"


def test_a_dead_database_is_503_until_it_returns(cloud):
    token = cloud.admin.session.get_token()
    with cloud.databases.unreachable(GREEN_DATABASE):
        assert get(cloud, "/v1/hosts", token).json()["error"]["code"] == "database_unavailable"
    assert get(cloud, "/v1/hosts", token).status_code == 200


def test_the_commands_end_to_end(cloud):
    token = cloud.admin.session.get_token()

    cloud.start_controller({"green_activation": {"sensor_interval_s": 2, "interval_s": 1}})
    idle = {
        name: ("awake", "bmc", pytest.approx(one.model.power_w[0], abs=12))
        for name, one in cloud.hosts.items()
    }

    def shown():
        hosts = get(cloud, "/v1/hosts", token).json()["hosts"]
        return {host["host"]: (host["state"], host["power_source"], host["power_w"]) for host in hosts}

    wait_until(lambda: shown() == idle, "every host's idle watts from its BMC", timeout_s=40)
    assert [row["host"] for row in cloud.cli("host", "list")] == sorted(cloud.hosts)
    assert get(cloud, "/v1/hosts?marker=r730&limit=1", token).json()["next_marker"] == "r740"
    cloud.cli("host", "clear", "r730")
    _, clouds_yaml = cloud.write_credentials()
    host = cloud.cli(
        "host", "show", "r730", env={"OS_CLIENT_CONFIG_FILE": str(clouds_yaml), "OS_CLOUD": "admin"}
    )
    assert host["inlet_c"] == 22
    assert "clear" in [action["action"] for action in host["actions"]]

    reason = "mise à jour \N{ELECTRIC PLUG}"
    try:
        assert (
            cloud.cli("maintenance", "on", "--reason", reason, "--wait", "--timeout", 60)["not_awake"] == {}
        )
        cloud.start_api()
        state = cloud.cli("maintenance", "show")
        assert (state["on"], state["reason"], state["acting"]) == (True, reason, True)
    finally:
        cloud.cli("maintenance", "off")
    assert "off, by admin" in [row["reason"] for row in cloud.cli("action", "list", "--limit", 20)]


def test_rescue_needs_none_of_our_services(cloud):
    for name in ("controller", "green-api", "bmc-r740"):
        cloud.services[name].kill()
    put_to_sleep(cloud, "r820", reason="a disk is being swapped")
    # Nova still calls these up: one on IPMI, one on Redfish, and one whose BMC is dead.
    put_to_sleep(cloud, "r7425", "r730", "r740")
    with cloud.databases.unreachable(GREEN_DATABASE):
        done = cloud.run_cli("rescue", "--inventory", cloud.inventory, "--dry-run")
        assert results(done)["r730"] == results(done)["r7425"] == "would rescue"
        assert not any(host.power_log() for host in cloud.hosts.values())

        done = cloud.run_cli("rescue", "--inventory", cloud.inventory)
        assert results(done) == {"r730": "rescued", "r740": "left", "r7425": "rescued"}
        assert done.returncode == 1
        assert done.stderr.endswith("not back in service: r740\n")
        cloud.admin.boot(host="r7425")
        cloud.admin.boot(host="r730")

        # With the controller's file alone, which has credentials and an after-wake command.
        cloud.services["bmc-r740"].start()
        record = cloud.site.state / "after-wake"
        command = {"green_activation": {"after_wake_command": f"""sh -c 'echo "$$0" > {record}'"""}}
        path = cloud.site.write_config("rescue", cloud.controller_config(), command)
        assert [row["host"] for row in cloud.cli("rescue", "--config-file", path, env={})] == ["r740"]
        assert record.read_text() == "r740\n"

    disabled = {name for name, one in cloud.admin.compute_services().items() if one.status != "enabled"}
    assert disabled == {"r820"}
    assert not cloud.hosts["r820"].power_log()
