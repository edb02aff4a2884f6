"""A pool's shelving, with real snapshots."""

import pytest

from nova_green.db import pools


@pytest.mark.long
def test_a_shelved_member_leaves_its_host_and_its_snapshot_is_its_owners(cloud, rig):
    member, project_id = cloud.member, cloud.member.session.get_project_id()
    web, batch = map(cloud.wait, [cloud.create("idle", member, name=name) for name in ("web", "batch")])

    def call(user, method, path, **body):
        return user.session.request(f"{cloud.api_url}/v1/pools{path}", method, json=body or None)

    def snapshot_owners():
        found = cloud.admin.glance.get("/v2/images", params={"instance_uuid": batch.id}).json()["images"]
        return [image["owner"] for image in found]

    def running():
        return {guest for host in cloud.hosts.values() for guest in host.running_guests()}

    for server, worth in ((web, 100), (batch, 1)):
        pool = call(member, "POST", "", name=server.name, members=[server.id], minimum=0, startup_s=0)
        call(cloud.admin, "PATCH", f"/{pool.json()['pool']['id']}", utility={"table": [0, worth]})
    rig.start(more={"green_pools": {"mode": "act", "interval_s": 0, "max_vcpus": 1}})
    rig.wait(lambda: member.nova.servers.get(batch.id).status == "SHELVED_OFFLOADED", "batch to be shelved")
    assert running() == {web.id}
    rig.wait(lambda: snapshot_owners() == [project_id], "the snapshot to be the project's")

    call(member, "DELETE", "/batch")
    call(member, "DELETE", "/web")
    rig.wait(lambda: not pools.load_members(rig.database), "the members to be handed back")
    cloud.wait(batch)
    assert running() == {web.id, batch.id}
    rig.wait(lambda: not snapshot_owners(), "the snapshot to be deleted")
