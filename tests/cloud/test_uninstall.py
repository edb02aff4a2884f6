"""Removal by the runbook leaves a plain Nova, with every server running."""

from nova_green import rpc
from nova_green.controller.cloud.notifications import QUEUE
from nova_green.controller.cloud.objects import DRAINING_AGGREGATE
from nova_green.core.records import Phase
from nova_green.core.site.thermal import AC
from nova_green.db import jobs, settings
from tests.cloud.harness.openstack import API_VHOST, CELLS
from tests.cloud.harness.sleep import QUICK
from tests.support.cooling_plant import CoolingPlant
from tests.support.live_site import plant_tables, write_site

WATCHDOG_S = 6


def test_nothing_of_ours_is_left(cloud, rig, tmp_path):
    member, admin = cloud.member, cloud.admin

    def call(method, path, user=member, /, **body):
        return user.session.request(f"{cloud.api_url}/v1/{path}", method, json=body or None).json()

    def statuses():
        return sorted(server.status for server in member.servers())

    def queues(check=cloud.broker.has_queue):
        names = (rpc.TOPIC, f"{rpc.TOPIC}.any", rpc.LEADER_TOPIC, QUEUE)
        return [name for vhost in (API_VHOST, *CELLS) for name in names if check(vhost, name)]

    made = [member.create(2, name=f"batch{number}") for number in range(2)]
    admin.manage("r820")
    admin.nova.aggregates.create(DRAINING_AGGREGATE, None)
    members = [member.wait(server).name for server in made]
    pool = call("POST", "pools", name="batch", members=members, startup_s=0)["pool"]
    call("PATCH", f"pools/{pool['id']}", admin, utility={"table": [0, 50, 60]})
    with CoolingPlant(WATCHDOG_S) as plant:
        plant.solar_w = 0.0
        tables = plant_tables(tmp_path, plant.address, expiry_s=30, watchdog_s=WATCHDOG_S)
        config = {
            "green_activation": QUICK,
            "green_pools": {"mode": "act", "interval_s": 0, "max_vcpus": 2},
            "green_site": {"file": write_site(tmp_path, slot_s=1, **tables)},
        }
        controller = cloud.start_controller(config)
        rig.wait(
            lambda: settings.load_setting(rig.database, jobs.CONTROLLER_INFO), "the controller to take jobs"
        )
        usual = {"flavor": "c2", "image": "blank", "networks": "none"}
        running, waiting = (
            call("POST", "jobs", **usual, start_within_s=within_s)["job"] for within_s in (0, 43_200)
        )
        rig.wait(lambda: call("GET", f"jobs/{running['id']}")["job"]["state"] == "running", "a job to run")
        rig.wait(lambda: statuses() == ["ACTIVE", "ACTIVE", "SHELVED_OFFLOADED"], "a member to be shelved")
        rig.wait_phase(Phase.ASLEEP, "r820")
        # If the controller stalls, the plant's watchdog takes the control back until the next heartbeat.
        rig.wait(lambda: plant.remote, "the cooling to be under our control")
        assert (
            plant.remote
            and len(admin.keystone.get("/OS-TRUST/trusts").json()["trusts"]) == 2
            and QUEUE in queues()
        )

        assert cloud.cli("uninstall", "prepare", "--yes", "--timeout", 120)["done"]
        finish = ("uninstall", "finish", "--config-file", cloud.site.state / "etc/controller.conf")
        assert "a controller is still listening" in cloud.run_cli(*finish).stderr
        controller.stop()
        assert plant.commanded == AC
        # The broker counts the consumers of a process for a while after it has ended.
        rig.wait(lambda: not queues(cloud.broker.consumers), "the broker to forget the controller")
        cloud.cli(*finish, env={})
        rig.wait(lambda: not plant.remote, "the cooling to be back under its own control")

    assert all(map(rig.in_service, cloud.hosts)) and statuses() == ["ACTIVE"] * 3
    assert admin.keystone.get("/OS-TRUST/trusts").json()["trusts"] == queues() == []
    assert call("GET", f"jobs/{waiting['id']}")["job"]["state"] == "cancelled"
    assert [aggregate.name for aggregate in admin.nova.aggregates.list()] == ["managed"]
    assert admin.boot(host="r820").status == "ACTIVE"
