"""Members with encrypted volumes, and the snapshots of shelved members, on the toy cloud."""

import pytest

from nova_green.db import actions, pools
from tests.support.pool_cloud import BATCH, PoolCloud


def batch(max_vcpus=0, count=1):
    cloud = PoolCloud({"max_vcpus": max_vcpus}, count=1, mode="advise")
    cloud.add_pool("batch", count, **BATCH)
    return cloud, cloud.shelve_client


def shown(cloud):
    return cloud.stored("batch").status["members"]["batch0"]


def test_a_member_that_gained_an_encrypted_volume_keeps_running_and_another_is_shelved():
    cloud, nova = batch(max_vcpus=4, count=2)
    nova.encrypted.add("batch0")
    cloud.run(180)
    assert nova.calls == [("shelve", "batch1")] and shown(cloud)[0] == "serving"
    cloud.restart(max_vcpus=0)
    cloud.run(120)
    assert cloud.running("batch") == [1] and "encrypted volume" in shown(cloud)[1]
    nova.encrypted.clear()
    assert cloud.run(1800, until=lambda: cloud.running("batch") == [0])


def test_without_cinder_nothing_is_shelved_but_members_still_return():
    cloud, nova = batch()
    nova.cinder_down = True
    cloud.run(60)
    assert not nova.calls and "cannot find out" in shown(cloud)[1]
    nova.cinder_down = False
    assert cloud.run(300, until=lambda: cloud.running("batch") == [0])
    nova.cinder_down = True
    cloud.restart(max_vcpus=4)
    assert cloud.run(300, until=lambda: cloud.running("batch") == [1])


@pytest.mark.parametrize("pool_is_deleted", [False, True])
def test_one_that_is_shelved_already_is_left_to_its_owner_who_is_told(pool_is_deleted):
    cloud, nova = batch()
    cloud.run(120)
    nova.encrypted.add("batch0")
    if pool_is_deleted:
        pools.delete_pool(cloud.database, cloud.stored("batch").pool)
    cloud.restart(max_vcpus=4)
    cloud.run(120)
    [told] = [one for one in actions.actions_since(cloud.database, 0) if one.action == "left_shelved"]
    assert nova.calls == [("shelve", "batch0")] and "openstack server unshelve" in told.reason
    if pool_is_deleted:
        assert not pools.load_members(cloud.database)
        return
    assert shown(cloud)[0] == "aside" and "openstack server unshelve" in shown(cloud)[1]
    nova.unshelve_as_owner("batch0")
    cloud.run(30)
    assert shown(cloud)[0] == "serving" and "openstack server unshelve" not in shown(cloud)[1]


@pytest.mark.parametrize("owner", ["unshelves", "deletes"])
@pytest.mark.parametrize("at_once", [False, True])
def test_no_snapshot_outlives_the_shelve(owner, at_once):
    cloud, nova = batch()
    assert cloud.run(120, until=lambda: nova.calls)
    nova.tick()
    if not at_once:
        cloud.run(30)
    assert nova.glance.owners == {"batch0": "service" if at_once else "a"}
    if owner == "unshelves":
        nova.unshelve_as_owner("batch0")
    else:
        del nova.all["batch0"]
        nova.glance.delete_as("a", "batch0")
    cloud.run(30)
    assert nova.glance.owners == {}


def test_a_dead_glance_stops_no_pool_and_the_snapshot_passes_later():
    cloud, nova = batch()
    nova.glance.down = True
    cloud.run(120)
    assert shown(cloud)[0] == "shelved" and nova.glance.owners == {"batch0": "service"}
    nova.glance.down = False
    cloud.run(150)
    assert nova.glance.owners == {"batch0": "a"}
