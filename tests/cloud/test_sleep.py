"""Host sleep as operators meet it. The `rig` fixture checks afterwards that no server or host was lost."""

import re
from concurrent import futures

import pytest

from nova_green.core.records import DISABLED_REASON, Phase
from tests.cloud.harness.openstack import API_VHOST
from tests.cloud.harness.sleep import SPARE

pytestmark = pytest.mark.usefixtures("stock_scheduler")

ROUND_TRIP = ["sleep", "power_off", "asleep", "wake", "awake"]


def test_advice_touches_nothing_and_costs_the_same_with_more_servers(cloud, rig):
    api = cloud.services["nova-api"]

    def calls_of_a_cycle():
        since = api.mark()
        rig.wait_cycles(3)
        calls = " ".join(re.findall(r"^request: (\w+ [^? ]+)", api.log(since), re.MULTILINE))
        return calls.split("GET /v2.1/os-services")[1]

    cloud.admin.manage(*cloud.hosts)
    since = api.mark()
    rig.start(mode="advise")
    rig.wait_event("sleep", *SPARE)
    # Consolidation lists the servers and then the groups once, on a thread that may run during any cycle.
    rig.wait(lambda: "GET /v2.1/os-server-groups" in api.log(since), "consolidation's listing")
    when_empty = calls_of_a_cycle()
    assert set(re.findall(r"^request: (\w+)", api.log(since), re.MULTILINE)) == {"GET"}
    for name, host in cloud.hosts.items():
        saving_w = pytest.approx(host.model.power_w[0] - 10, abs=0.06 * host.model.power_w[-1])
        advice = [(action.advised, action.saving_w) for action in rig.actions(name)]
        assert advice == [(True, saving_w)] * (name in SPARE)
        assert rig.in_service(name)
        assert rig.switched(name) == rig.hook_runs(name) == []

    cloud.member.create(vcpus=1, min_count=8)
    rig.wait(lambda: sum(len(host.guests) for host in cloud.hosts.values()) == 8, "the servers")
    # The first usage of a server is checked against Nova, on a thread of its own.
    guests = {uuid for host in cloud.hosts.values() for uuid in host.guests}
    sql = "SELECT server FROM energy_usage"
    rig.wait(lambda: guests <= {row[0] for row in cloud.databases.query("nova_green", sql)}, "their usage")
    assert calls_of_a_cycle() == when_empty
    assert when_empty.count("GET") == 3


def test_wasteful_hosts_sleep_and_come_back(cloud, rig):
    cloud.admin.manage(*cloud.hosts)
    rig.seed("r740", wake_s=None)
    cloud.admin.boot(vcpus=1, host="r7425")
    rig.hook("after", "fail", "r740")
    rig.start(max_wake_attempts=100)

    # Over IPMI, with Nova taking its real time to notice.
    rig.wait_event("asleep", *SPARE, hurry=False)
    assert not cloud.hosts["r820"].is_on
    assert rig.service("r820").disabled_reason == DISABLED_REASON
    rig.wait_cycles(2)  # the list shows what the last whole cycle saw
    assert {row["host"]: row["state"] for row in cloud.cli("host", "list") if row["host"] != "r740"} == {
        "r7425": "awake",
        "r730": "awake",
        "r820": "asleep",
        "hpc-node": "asleep",
    }

    # Over Redfish, a first sleep is a trial. The host stays disabled until the operator's command passes.
    rig.wait_event("failure", "r740")
    assert (rig.service("r740").state, rig.service("r740").status) == ("up", "disabled")
    rig.hook("after", "pass", "r740")
    rig.wait_back("r740")
    assert [event for event in rig.events("r740") if event != "failure"] == ROUND_TRIP
    assert rig.switched("r740") == ["soft", "on"]
    assert rig.record("r740").wake_s > 0
    rig.wait_cycles(2)
    assert cloud.cli("host", "show", "r730")["awake_because"][0].startswith("room for flavor")

    # Maintenance is asked for while no controller runs, and waits for the next.
    cloud.services["controller"].kill()
    with futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(cloud.cli, "maintenance", "on", "--wait", "--timeout", 90)
        rig.wait(rig.in_maintenance, "maintenance to be on")
        assert not waiting.done()
        rig.start(min_on_s=0)
        assert waiting.result()["not_awake"] == {}
    assert rig.in_service("r820")
    assert rig.events("r820") == ROUND_TRIP
    assert rig.hook_runs("r820") == ["before", "after"]
    switched = {name: rig.switched(name) for name in cloud.hosts if rig.switched(name)}
    assert switched == {name: ["soft", "on"] for name in SPARE}


def test_a_failed_build_wakes_a_fitting_host_and_one_woken_by_hand_stays_on(cloud, rig):
    rig.seed_asleep(*SPARE)
    cloud.admin.boot(vcpus=32, host="r7425")
    # The next cycle is an hour away, so only the notification can bring it forward.
    rig.start(interval_s=3600)
    rig.wait(lambda: rig.status() and cloud.broker.consumers(API_VHOST, "nova-green"), "the listener")
    refused = rig.fail_build(vcpus=120)
    rig.wait(lambda: cloud.hosts["hpc-node"].is_on, "the only host that fits")
    # An urgent wake is recorded only after the BMC has answered.
    rig.wait_event("wake", "hpc-node")
    assert rig.reasons("hpc-node", "wake") == ["a build of flavor wide120 failed"]
    assert refused.id in cloud.broker.take(API_VHOST, "versioned_notifications.error")

    for name in ("r740", "r820"):
        assert rig.switched(name) == []
        cloud.hosts[name].switch("on")
    rig.hook("before", "fail", "hpc-node")
    rig.start(min_on_s=0)
    rig.wait_back(*SPARE)
    rig.wait_cycles(3)
    for name in ("r740", "r820"):
        assert rig.reasons(name, "wake") == ["someone else powered it on"]
        assert (rig.record(name).phase, rig.switched(name)) == (Phase.AWAKE, ["on"])
        assert rig.hook_runs(name) == ["after"]
