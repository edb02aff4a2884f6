"""The controller's pools, on the toy cloud."""

import logging
import os
from dataclasses import replace

import pytest

from nova_green.core.records import Event
from nova_green.db import pools, settings
from tests.support.pool_cloud import BATCH, WEB, PoolCloud


@pytest.fixture(autouse=True)
def no_crash(caplog):
    """The controller survives its own bugs, so they show only in its log."""
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


def shared(web=(), **pool_options):
    """Capacity for five servers, and demand that one can meet."""
    cloud = PoolCloud({"max_vcpus": 20} | pool_options)
    cloud.add_pool("web", 4, **WEB | {"method": "model"} | dict(web))
    cloud.add_pool("batch", 4, **BATCH)
    cloud.demand_per_s["web"] = 20
    cloud.run(300)
    return cloud


def test_a_surge_moves_servers_and_never_passes_the_cap():
    cloud = shared()
    assert cloud.running("web", "batch") == [1, 4]
    for demand, split in ((170, [3, 2]), (20, [1, 4])):
        cloud.demand_per_s["web"] = demand
        assert not cloud.run(300, lambda: sum(bool(s.host) for s in cloud.shelve_client.all.values()) > 5)
        assert cloud.running("web", "batch") == split
    assert cloud.stored("web").status["values"][1] == pytest.approx(99.2, abs=0.1)


def test_full_hosts_are_a_cap_too_and_pools_may_differ_in_flavor():
    cloud = PoolCloud(count=1)
    cloud.add_pool("web", 3, vcpus=8, **WEB, method="model")
    cloud.demand_per_s["web"] = 20
    cloud.restart(utility_per_kwh=100)
    cloud.run(200)
    cloud.add_pool("batch", 5, **BATCH)
    cloud.run(200)
    assert cloud.running("web", "batch") == [1, 5]
    cloud.demand_per_s["web"] = 170
    cloud.run(400)
    assert cloud.running("web", "batch") == [3, 2]


def test_minimums_beat_the_cap_and_maximums_the_utility():
    assert shared({"minimum": 2}, max_vcpus=4).running("web", "batch") == [2, 0]
    cloud = shared({"maximum": 2})
    cloud.demand_per_s["web"] = 130
    cloud.run(300)
    assert cloud.running("web", "batch") == [2, 3]


def test_costly_energy_empties_a_host_that_then_sleeps_and_wakes_for_a_surge():
    cloud = PoolCloud({"utility_per_kwh": 50}, count=3)
    cloud.add_pool("web", 3, vcpus=32, **WEB, method="model")
    cloud.demand_per_s["web"] = 20
    cloud.run(1200)
    assert cloud.running("web") == [1] and cloud.off() == {"h2"}
    cloud.demand_per_s["web"] = 170
    cloud.run(900)
    assert cloud.running("web") == [3]
    assert [call for call, _ in cloud.shelve_client.calls].count("unshelve") == 2


def test_the_member_alone_on_its_host_goes_first():
    cloud = PoolCloud({"max_vcpus": 32})
    cloud.machines["h0"].servers.append(16)
    cloud.add_pool("batch", 3, vcpus=16, **BATCH)
    cloud.machines["h2"].servers.append(1)
    cloud.run(120)
    assert [server.host for server in cloud.shelve_client.all.values()].count("h1") == 1


def test_a_site_sets_the_capacity_and_one_with_stale_data_changes_nothing():
    cloud = PoolCloud(sites=("east", "west"), mode="advise")
    cloud.add_pool("batch", 5, vcpus=8, **BATCH)
    for fields, count in (
        ({"capacity": 0.25}, 2),
        ({"suspend_reasons": ("no data",)}, 2),
        ({"release": 0.5}, 4),
    ):
        cloud.direct("east", **fields)
        cloud.run(300)
        assert cloud.running("batch") == [count]


def test_stale_metrics_keep_what_the_pool_has():
    cloud = shared()
    cloud.demand_per_s["web"] = 170
    cloud.run(300)
    del cloud.demand_per_s["web"]
    cloud.run(200)
    cloud.restart(max_vcpus=12)
    cloud.run(300)
    assert cloud.running("web", "batch") == [3, 0]
    assert "demand is stale" in cloud.stored("web").status["reason"]


def test_a_new_server_is_kept_until_it_has_served():
    cloud = shared({"startup_s": 600})
    cloud.demand_per_s["web"] = 110
    assert cloud.run(300, lambda: cloud.running("web") == [2])
    cloud.demand_per_s["web"] = 20
    assert not cloud.run(570, lambda: cloud.running("web") == [1])
    assert cloud.run(300, lambda: cloud.running("web") == [1])


def test_advice_changes_nothing_and_hands_back_what_was_shelved():
    cloud = shared(mode="advise")
    assert not cloud.shelve_client.calls and cloud.stored("web").status["target"] == 1
    assert [action.advised for action in cloud.actions() if action.action == Event.RESIZE] == [True]
    cloud = shared()
    cloud.restart(mode="advise")
    cloud.run(120)
    assert cloud.running("web", "batch") == [4, 4]


@pytest.mark.parametrize("maintenance", [True, False])
def test_maintenance_or_a_dead_cell_suspends_everything(maintenance):
    cloud = shared()
    settings.save_setting(cloud.database, settings.MAINTENANCE, {"on": maintenance})
    cloud.cell_down, cloud.demand_per_s["web"] = not maintenance, 170
    cloud.run(300)
    assert cloud.running("web", "batch") == [1, 4]
    assert cloud.stored("batch").status["members"]["batch0"] == ["serving", ""]


def test_a_deleted_pool_is_handed_back_but_for_what_the_owner_shelved():
    cloud = shared()
    theirs = next(key for key, server in cloud.shelve_client.all.items() if not server.host)
    # Between two cycles, the owner unshelves it and shelves it again.
    cloud.shelve_client.shelves[theirs] = "another request", "controller"
    cloud.shelve_client.shelve("batch0", user="owner")
    cloud.run(120)
    for name in ("web", "batch"):
        pools.delete_pool(cloud.database, cloud.stored(name).pool)
    cloud.run(120)
    assert {key for key, server in cloud.shelve_client.all.items() if not server.host} == {theirs, "batch0"}
    assert not pools.load_members(cloud.database)


def test_a_member_that_is_locked_later_is_left_running_and_a_deleted_one_is_dropped():
    cloud = shared()
    cloud.shelve_client.change("batch3", locked=True)
    del cloud.shelve_client.all["batch0"]
    cloud.restart(max_vcpus=0)
    cloud.run(200)
    assert cloud.running("batch") == cloud.running("batch3") == [1]
    assert cloud.stored("batch").status["members"]["batch3"] == ["serving", "it is locked"]
    assert len(pools.load_members(cloud.database, pool_id="batch")) == 3


def test_a_refusal_is_shown_and_tried_again_ever_more_slowly():
    cloud = PoolCloud({"max_vcpus": 0})
    cloud.add_pool("batch", 1, **BATCH)
    cloud.shelve_client.refusal = "vTPM"
    cloud.run(1800)
    assert 4 <= len(cloud.shelve_client.calls) <= 7
    assert cloud.stored("batch").status["members"]["batch0"] == ["serving", "Nova refused to shelve it: vTPM"]


def test_a_server_is_offloaded_where_nova_would_not_and_even_if_the_answer_was_lost():
    cloud = PoolCloud({"max_vcpus": 0})
    cloud.add_pool("batch", 2, **BATCH)
    cloud.shelve_client.offloads, cloud.shelve_client.lose_answers = False, True
    cloud.run(200)
    assert not cloud.machines["h0"].servers
    cloud.restart(max_vcpus=8)
    cloud.run(200)
    assert cloud.running("batch") == [2]


@pytest.mark.parametrize("calls", range(24))
@pytest.mark.slow
def test_a_kill_at_any_call_strands_no_member(calls):
    cloud = shared()
    cloud.demand_per_s["web"], cloud.kill_after_calls = 170, calls
    cloud.run(600)
    assert cloud.kill_after_calls is None and cloud.running("web", "batch") == [3, 2]
    cloud.restart(mode="advise")
    cloud.run(420)
    assert cloud.running("web", "batch") == [4, 4]


@pytest.mark.parametrize("method", ["sarsa", "hybrid"])
def test_what_was_learned_survives_a_restart_and_a_new_member_but_not_a_new_utility(method):
    cloud = shared({"method": method})
    cloud.run(900)
    pool = cloud.stored("web").pool
    before = pools.load_learned(cloud.database, pool)["visits"].sum()
    assert before > 15
    pools.save_pool(cloud.database, pool, ["web0", "web1", "web2"])
    cloud.restart()
    cloud.run(300)
    assert pools.load_learned(cloud.database, pool)["visits"].sum() > before
    assert not pools.load_learned(cloud.database, replace(pool, utility=pool.utility | {"target_ms": 80.0}))


def test_one_reading_is_learned_from_once():
    cloud = shared({"method": "hybrid", "expiry_s": 3600})
    del cloud.demand_per_s["web"]
    before = pools.load_learned(cloud.database, cloud.stored("web").pool)["visits"].sum()
    cloud.run(600)
    assert pools.load_learned(cloud.database, cloud.stored("web").pool)["visits"].sum() == before


def test_metrics_come_from_sources_in_their_units(tmp_path):
    sources = {
        "demand": {"driver": "file", "path": "demand", "unit": "1/min"},
        "response": {"driver": "file", "path": "response", "unit": "s"},
    }
    cloud = shared({"sources": sources, "expiry_s": 3600}, source_dir=str(tmp_path))
    assert "there is no such file" in cloud.stored("web").status["reason"]
    for name, value in (("demand", "1200"), ("response", "0.0125")):
        (tmp_path / name).write_text(value)
        os.utime(tmp_path / name, (cloud.now_s, cloud.now_s))
    cloud.run(60)
    status = cloud.stored("web").status
    assert (status["demand_per_s"], status["response_ms"]) == (20, 12.5)
