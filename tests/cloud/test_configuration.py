"""`config check` on real BMCs' protocols, and SIGHUP while hosts sleep and wake."""

import json
import os
import signal

from nova_green import rpc
from nova_green.core.records import Event, Phase
from nova_green.db import settings
from tests.cloud.harness.openstack import API_VHOST


def test_config_check_matches_each_bmc_and_switches_nothing(cloud):
    inventory = cloud.write_inventory(
        "wrong", r730=None, r703=cloud.hosts["r730"].bmc, r820=cloud.hosts["r7425"].bmc, r7425=None
    )
    wrong = cloud.site.write_config("wrong", {"green_activation": {"inventory": inventory}})
    usual = "--config-file", cloud.site.state / "etc/controller.conf"
    rows = cloud.cli("config", "check", *usual)
    assert {row["result"] for row in rows} == {"success"}
    assert sum("its identity matches" in row["details"] for row in rows) == len(cloud.hosts)
    done = cloud.run_cli("config", "check", *usual, "--config-file", wrong)
    failures = [
        (row["check"], row["details"]) for row in json.loads(done.stdout) if row["result"] == "failure"
    ]
    assert done.returncode == 1
    assert ("Inventory", "the inventory has r703, which Nova does not list (did you mean r730?)") in failures
    assert ("BMC of r820", "it is not shown to be this host's: it matches r7425") in failures
    assert not [host for host in cloud.hosts.values() if host.power_log()]


def test_reloads_break_neither_a_sleep_nor_a_held_request(cloud, rig):
    sleeper, leaving = "hpc-node", "r820"
    rig.seed_asleep(sleeper)
    cloud.admin.manage(leaving)
    rig.hook("after", "stall", sleeper)
    rig.hook("before", "stall", leaving)
    inventory = cloud.write_inventory("reloaded")
    controller = rig.start(inventory=inventory)
    path = cloud.site.state / "etc/controller.conf"

    def reload(words):
        since = controller.mark()
        os.kill(controller.pid, signal.SIGHUP)
        rig.wait(lambda: words in controller.log(since), f"the log to say {words!r}")

    rig.wait_hook("before", leaving)
    rig.wait(lambda: cloud.broker.consumers(API_VHOST, rpc.LEADER_TOPIC), "the leader to listen")
    token, since = settings.load_setting(rig.database, settings.LEADER), controller.mark()
    server = cloud.admin.create(1, host=sleeper)
    rig.wait_request(Event.REQUEST_HELD, server)

    cloud.write_inventory("reloaded", **{sleeper: None})
    reload(f"old settings stay in force: the new inventory has no BMC for {sleeper}")
    rig.wait(lambda: "old settings stay in force" in cloud.run_cli("status").stdout, "`status` to say so")
    # Every BMC gets a new driver, and the windows need new tasks.
    inventory.write_text(cloud.inventory.read_text().replace("timeout_s = 5", "timeout_s = 6"))
    path.write_text(f"{path.read_text()}[green_consolidation]\nwindows = Sun\n")
    reload("Changed options: [green_consolidation] windows")

    rig.hook("after", "pass", sleeper)
    cloud.admin.wait(server)
    rig.wait(lambda: "All reloaded settings are now in force" in controller.log(since), "the new tasks")
    rig.hook("before", "pass", leaving)
    rig.wait_phase(Phase.ASLEEP, leaving)
    assert rig.request_events(server) == [Event.REQUEST_HELD, Event.REQUEST_SERVED]
    assert rig.hook_runs(leaving) == ["before"] and Event.CANCEL not in rig.events(leaving)
    assert settings.load_setting(rig.database, settings.LEADER) == token
