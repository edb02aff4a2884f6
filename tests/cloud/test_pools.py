"""Pools on the real cloud, with real shelving."""

from nova_green.db import pools
from tests.cloud.harness.sleep import QUICK


def test_a_surge_moves_a_server_from_batch_to_web_and_back(cloud, rig):
    member, nova = cloud.member, cloud.member.nova
    made = [member.create(2, name=name) for name in ("web0", "web1", "batch0", "batch1", "batch2", "locked")]
    servers = {server.name: server for server in map(member.wait, made)}
    nova.servers.lock(servers["locked"])
    nova.servers.shelve(servers["batch2"])

    def call(method, path, user=member, /, **body):
        return user.session.request(
            f"{cloud.api_url}/v1/pools{path}", method, json=body or None, raise_exc=False
        )

    def active():
        names = [server.name for server in member.servers() if server.status == "ACTIVE"]
        return [sum(name.startswith(kind) for name in names) for kind in ("web", "batch")]

    def serve(demand_per_s, split):
        """The application, whose servers each take 100 requests a second."""

        def reached():
            now = active()
            assert sum(now) <= 3 or not settled
            response_ms = 1000 / max(100 - demand_per_s / now[0], 1)
            assert call("POST", "/web/metrics", demand_per_s=demand_per_s, response_ms=response_ms).ok
            return now == split and [one["serving"] for one in call("GET", "").json()["pools"]] == split

        rig.wait(reached, f"web and batch to have {split}")

    assert "it is locked" in call("POST", "", name="web", members=["locked"]).text
    flags = ("--server", "web0", "--server", "web1", "--startup", "2s")
    web = cloud.cli("pool", "create", "web", *flags, env=member.environment)
    batch = call("POST", "", name="batch", members=["batch0", "batch1", "batch2"], startup_s=0).json()["pool"]
    table = {"table": [-20, 8, 34, 58]}
    assert call("PATCH", "/batch", utility=table).status_code == 403
    assert call("PATCH", f"/{batch['id']}", cloud.admin, utility=table).ok
    rates = {"utility": {"target_ms": 40}, "service_rate_per_s": 100, "method": "model"}
    assert call("PATCH", f"/{web['id']}", cloud.admin, **rates).ok
    assert call("POST", "/web/metrics", demand_per_s=20, response_ms=1000 / 90).ok
    options = {"mode": "act", "interval_s": 0, "max_vcpus": 6}
    controller = cloud.start_controller({"green_activation": QUICK, "green_pools": options})

    settled = False
    serve(20, [1, 2])
    settled = True

    def snapshot_owners():
        images = cloud.admin.glance.get("/v2/images", params={"image_type": "snapshot"}).json()["images"]
        ids = {server.id for server in made}
        return [image["owner"] for image in images if image["instance_uuid"] in ids]

    # One is of the server that its owner shelved.
    rig.wait(lambda: snapshot_owners() == [web["project_id"]] * 2, "the snapshot to pass to its owner")
    serve(110, [2, 1])
    controller.kill()
    controller.start()
    serve(20, [1, 2])

    for name in ("web", "batch"):
        assert call("DELETE", f"/{name}").ok
    rig.wait(lambda: not pools.load_members(rig.database), "the members to be handed back")
    assert active() == [2, 2] and snapshot_owners() == [web["project_id"]]
    assert nova.servers.get(servers["batch2"].id).status == "SHELVED_OFFLOADED"
    nova.servers.unlock(servers["locked"])
