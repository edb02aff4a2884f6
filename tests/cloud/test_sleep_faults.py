"""Host sleep under faults. The `rig` fixture checks afterwards that no server or host was lost.

A stalled before-sleep command holds a host at the worst moment: disabled, proved empty, about to lose power.
"""

import pytest

from nova_green.controller.leader import LOCK_NAME
from nova_green.core.records import DISABLED_REASON, Phase
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.openstack import API_VHOST
from tests.cloud.harness.sleep import SPARE

pytestmark = pytest.mark.usefixtures("stock_scheduler")


def stall_before_power_off(rig, *names, **options):
    rig.cloud.admin.manage(*names)
    rig.hook("before", "stall", *names)
    controller = rig.start(**options)
    rig.wait_hook("before", *names)
    for name in names:
        assert rig.service(name).disabled_reason == DISABLED_REASON
    return controller


def test_a_boot_and_an_operator_race_the_sleep(cloud, rig):
    # The scheduler has chosen r820, but its claim reaches Placement only after the first proof of emptiness.
    with cloud.databases.inserts_stalled("placement", "consumers") as claim_waits:
        server = cloud.admin.create(vcpus=1, host="r820")
        rig.wait(claim_waits, "the scheduler's claim")
        stall_before_power_off(rig, *SPARE)
        assert claim_waits()
    cloud.admin.wait(server)
    assert (cloud.hosts["r820"].guests, rig.service("r820").status) == ([server.id], "disabled")
    rig.nova.services.disable_log_reason(rig.service("r740").id, "a disk is being swapped")
    rig.nova.services.enable(rig.service("hpc-node").id)
    rig.hook("before", "pass", *SPARE)

    rig.wait_back("r820", "hpc-node")
    rig.wait_event("cancel", "r740")
    assert {name: rig.reasons(name, "cancel") for name in SPARE} == {
        "r820": ["a server was placed on it"],
        "r740": ["someone else disabled it"],
        "hpc-node": ["someone else enabled it"],
    }
    rig.wait_cycles(2)
    assert rig.service("r740").disabled_reason == "a disk is being swapped"
    rig.nova.services.enable(rig.service("r740").id)
    rig.wait_back("r740")
    assert not any(map(rig.switched, cloud.hosts))


def test_swapped_and_dead_bmcs_switch_nothing(cloud, rig):
    pairs = {"r820": "r7425", "r740": "r730"}  # one on IPMI, and one on Redfish
    servers = [cloud.admin.create(vcpus=1, host=busy) for busy in pairs.values()]
    swapped = {name: cloud.hosts[other].bmc for pair in pairs.items() for name, other in (pair, pair[::-1])}
    cloud.admin.manage(*SPARE)
    for server in servers:
        cloud.admin.wait(server)
    with cloud.services["bmc-hpc-node"].killed():
        rig.start(inventory=cloud.write_inventory("swapped", **swapped), breaker_failures=1)
        rig.wait_back(*SPARE)
    for name in pairs:
        assert rig.reasons(name, "cancel")[0].startswith("the BMC is not shown to be this host's")
    assert rig.events("hpc-node") == ["sleep", "failure", "cancel", "awake"]
    rig.wait_cycles(2)
    assert rig.status()["sleep_suspended"] == ["the breaker is open after repeated failures"]
    assert not any(map(rig.switched, cloud.hosts))


def test_a_host_whose_bmc_hangs_is_retried_replaced_and_quarantined(cloud, rig):
    rig.seed_asleep("r740", "r820")
    for server in [cloud.admin.create(vcpus=32, host=name) for name in ("r7425", "hpc-node")]:
        cloud.admin.wait(server)
    rig.start(max_wake_attempts=2)
    rig.wait(lambda: rig.status() and cloud.broker.consumers(API_VHOST, "nova-green"), "the listener")
    with cloud.services["bmc-r740"].frozen():
        rig.fail_build(vcpus=100)
        rig.wait_event("quarantine", "r740")
        assert rig.events("r740") == ["wake", "failure", "failure", "quarantine"]
        assert rig.reasons("r820", "wake") == ["r740 failed to wake"]
        assert not cloud.hosts["r740"].is_on
    rig.wait_back("r740", "r820")
    rig.wait_cycles(2)
    assert cloud.cli("host", "show", "r740")["state"] == "quarantined"
    assert "quarantine" in " ".join(cloud.cli("host", "clear", "r740")["cleared"])
    assert not rig.record("r740").quarantine


def test_the_controller_is_killed_in_each_phase(cloud, rig):
    names = ("r740", "r820")
    controller = stall_before_power_off(rig, *names)

    def kill_in(phase):
        rig.wait_phase(phase, *names, hurry=phase != Phase.STOPPING)
        controller.kill()
        assert {rig.record(name).phase for name in names} == {phase}

    kill_in(Phase.DISABLING)
    rig.hook("before", "pass", *names)
    controller.start()
    rig.wait(lambda: all(map(rig.switched, names)), "the shutdowns", hurry=False)
    kill_in(Phase.STOPPING)
    controller.start()
    kill_in(Phase.ASLEEP)
    rig.set_maintenance()
    rig.hook("after", "stall", *names)
    controller.start()
    rig.wait(lambda: all(cloud.hosts[name].is_on for name in names), "the power-ons")
    kill_in(Phase.WAKING)
    controller.start()
    rig.wait_hook("after", *names)
    # Nova's call to enable a host waits for the host.
    with cloud.services["r740"].frozen(), cloud.services["r820"].frozen():
        rig.hook("after", "pass", *names)
        kill_in(Phase.ENABLING)
    controller.start()
    rig.wait_back(*names)
    for name in names:
        assert rig.events(name) == ["sleep", "power_off", "asleep", "wake", "awake"]
        assert rig.switched(name) == ["soft", "on"]


def test_one_of_two_controllers_acts_even_when_the_lock_is_lost(cloud, rig):
    lock_url = cloud.databases.url(GREEN_DATABASE).replace("+pymysql", "")
    first = stall_before_power_off(rig, "r820", coordination_url=lock_url)
    since, leader = first.mark(), rig.status()["controller"]
    second = rig.start("second", coordination_url=lock_url)
    rig.wait_cycles(3)
    assert "now leads" not in second.log()
    assert (rig.status()["controller"], rig.hook_runs("r820")) == (leader, ["before"])

    # The first is not told, and is in the middle of a step that ends with a power-off.
    [(holder,)] = cloud.databases.query(None, "SELECT IS_USED_LOCK(%s)", LOCK_NAME)
    cloud.databases.query(None, f"KILL {holder}")
    rig.wait_hook("before", "r820", runs=2)
    with second.frozen():
        rig.hook("before", "pass", "r820")
        rig.wait(lambda: "another controller has taken the lead" in first.log(since), "the refusal")
        assert rig.switched("r820") == []
    rig.wait_event("asleep", "r820")
    assert rig.switched("r820") == ["soft"]

    second.kill()
    rig.set_maintenance()
    rig.wait_back("r820")
    assert rig.status()["controller"] == leader


def test_with_our_database_down_hosts_wake_but_do_not_sleep(cloud, rig):
    rig.seed_asleep("hpc-node")
    cloud.admin.boot(vcpus=32, host="r7425")
    stall_before_power_off(rig, "r820")
    with cloud.databases.unreachable(GREEN_DATABASE):
        rig.hook("before", "pass", "r820")
        rig.fail_build(vcpus=120)
        rig.wait(lambda: rig.in_service("r820") and rig.in_service("hpc-node"), "both to be in service")
    # What was done meanwhile is put on record.
    rig.wait_back("r820", "hpc-node")
    assert rig.reasons("r820", "cancel") == ["the database does not answer"]
    assert rig.reasons("hpc-node", "wake") == ["a build of flavor wide120 failed"]
    assert rig.switched("r820") == []


def test_with_our_database_hung_a_failed_build_powers_a_host_on(cloud, rig):
    rig.seed_asleep("hpc-node")
    cloud.admin.boot(vcpus=32, host="r7425")
    rig.start()
    rig.wait(lambda: rig.status() and cloud.broker.consumers(API_VHOST, "nova-green"), "the listener")
    with cloud.databases.hung(GREEN_DATABASE):
        rig.fail_build(vcpus=120)
        rig.wait(lambda: cloud.hosts["hpc-node"].is_on, "the power-on", timeout_s=10)
    rig.wait_back("hpc-node")
    assert rig.reasons("hpc-node", "wake") == ["a build of flavor wide120 failed"]


def test_a_failed_evacuation_wakes_the_host_that_it_names(cloud, rig):
    server = cloud.admin.boot(vcpus=1, host="r740")
    rig.seed_asleep("r820")
    with cloud.services["r740"].killed():
        # Before any controller runs, so that none wakes a host in place of the lost one.
        rig.wait(lambda: rig.service("r740").state == "down", "r740 to be down")
        rig.start()
        rig.wait(lambda: rig.status() and cloud.broker.consumers(API_VHOST, "nova-green"), "the listener")
        rig.wait_cycles(2)
        assert rig.switched("r820") == []
        rig.nova.servers.evacuate(server, host="r820")
        cloud.admin.wait(server, "ERROR")
        rig.wait_back("r820")


def test_with_a_cells_database_down_hosts_of_other_cells_wake_and_none_sleeps(cloud, rig):
    rig.seed_asleep("r740")
    cloud.admin.boot(vcpus=32, host="r7425")
    cloud.admin.manage("r820")
    rig.seed("r820", hold_until_s=2e10, hold_reason="not yet")
    stall_before_power_off(rig, "hpc-node")
    with cloud.databases.unreachable("cell2"):
        rig.hook("before", "pass", "hpc-node")
        rig.wait_event("cancel", "hpc-node")
        rig.wait(lambda: rig.status()["sleep_suspended"], "the controller to notice")
        rig.seed("r820", hold_until_s=0)
        rig.fail_build(vcpus=100)
        rig.wait(lambda: cloud.hosts["r740"].is_on, "the host that fits")
        rig.wait_cycles(2)
        assert rig.status()["sleep_suspended"] == ["the cell of hpc-node, r730 does not answer"]
        assert rig.events("r820") == []
        rig.hook("before", "fail", "r820")
    assert "cell does not answer" in rig.reasons("hpc-node", "cancel")[0]
    rig.wait_back(*SPARE)
    assert rig.switched("hpc-node") == []
    # Its turn came once the cell was back, and the operator's command refused.
    assert rig.reasons("r820", "cancel") == ["vetoed: sh exited with status 1"]
    assert (rig.switched("r820"), rig.hook_runs("r820")) == ([], ["before", "after"])


def test_a_broker_restart_delays_a_sleep_and_legacy_notifications_are_heard_after_it(cloud, rig):
    server = cloud.admin.create(vcpus=32, host="r7425")
    cloud.admin.wait(server)
    cloud.openstack.start_conductor(config={"notifications": {"notification_format": "unversioned"}})
    cloud.admin.manage("hpc-node")
    # A host that Nova calls down while the broker is away has its sleep called off, and may try again.
    controller = rig.start(settle_s=3, min_on_s=0, veto_hold_s=0)
    rig.wait(lambda: rig.record("hpc-node").due_s, "hpc-node to be disabled")
    with controller.frozen(), cloud.services["rabbitmq"].killed():
        assert rig.switched("hpc-node") == []

    def recovered():
        queues = ("nova-green", "conductor", "scheduler")
        others = (name for name in cloud.hosts if name != "hpc-node")
        heard = all(cloud.broker.consumers(API_VHOST, queue) for queue in queues)
        return heard and rig.record("hpc-node").phase == Phase.ASLEEP and all(map(rig.in_service, others))

    rig.wait(recovered, "the cloud to recover, and the sleep to end", timeout_s=120)
    refused = rig.fail_build(vcpus=120)
    rig.wait(lambda: "a build of flavor wide120 failed" in rig.reasons("hpc-node", "wake"), "the wake")
    assert refused.id in cloud.broker.take(API_VHOST, "notifications.error")
