from dataclasses import replace

import numpy as np
import pytest

from nova_green.controller.agentless.curve_aggregates import MAX_AGGREGATES, regroup
from nova_green.controller.agentless.reports import cell_names, needs_stand_in, power_sample, report_of
from nova_green.controller.agentless.usage import vcpu_hours
from nova_green.controller.rpc.decisions import DecisionEndpoint
from nova_green.core.records import FROM_PROMETHEUS, BmcReading, HostRecord, HostReport, Phase
from nova_green.core.scopes import CPU, WALL
from nova_green.db import host_reports, settings
from nova_green.prometheus.live import HostReading
from tests.support.databases import upgraded_in_memory
from tests.support.toy_cloud import ToyCloud

NOW_S, RECORD = 100_000.0, HostRecord("a")
FULL = {"load": 0.5, "load_age_s": 5, "power_w": 200, "power_age_s": 10, "power_scope": WALL}
FULL |= {"uuid": "u", "guests": 0, "guests_age_s": 20}


def reading(**changes):
    return HostReading(**FULL | changes)


def test_a_report_is_dated_by_its_count_of_guests_and_drops_what_is_stale():
    assert report_of(reading(), RECORD, "c", NOW_S).time_s == NOW_S - 20
    old_count = report_of(reading(guests_age_s=400, power_age_s=1300), RECORD, "c", NOW_S)
    assert (old_count.guests, old_count.power_w, old_count.load) == (None, None, 0.5)
    assert report_of(reading(power_age_s=800), RECORD, "c", NOW_S).power_w == 200
    assert report_of(reading(), replace(RECORD, since_s=NOW_S - 9), "c", NOW_S).power_w is None
    assert report_of(reading(guests_age_s=-60, load_age_s=400), RECORD, "c", NOW_S) is None


def test_watts_are_paired_only_with_a_load_of_the_same_time():
    bmc = BmcReading(NOW_S - 30, 300)
    assert power_sample(reading(), bmc, RECORD, NOW_S) == (WALL, NOW_S - 10, 200)
    assert power_sample(reading(power_age_s=600), bmc, RECORD, NOW_S) is None
    for without_wall in (reading(power_scope=CPU), reading(power_w=None)):
        assert power_sample(without_wall, bmc, RECORD, NOW_S) == (WALL, NOW_S - 30, 300)


def test_a_sampler_is_replaced_only_when_it_has_long_been_silent_on_an_awake_host():
    silent = HostReport(NOW_S - 7200, "broker")
    assert needs_stand_in(silent, RECORD, NOW_S, 0)
    assert not needs_stand_in(silent, RECORD, NOW_S, NOW_S - 60)
    assert not needs_stand_in(silent, replace(RECORD, since_s=NOW_S - 60), NOW_S, 0)
    assert not needs_stand_in(replace(silent, time_s=NOW_S - 1000), RECORD, NOW_S, 0)


def test_a_cell_keeps_one_name_in_a_mixed_cloud():
    reports = {"a": HostReport(0, "broker"), "c": HostReport(0, "old", source=FROM_PROMETHEUS)}
    assert cell_names({"1": ["a", "b"], "2": ["c"]}, reports) == {"a": "broker", "b": "broker", "c": "2"}


def test_like_curves_share_an_aggregate_and_noise_moves_no_host():
    line_w = np.linspace(100, 300, 11)
    groups = regroup({}, {"a": line_w, "b": 1.02 * line_w, "c": 2 * line_w})
    assert [group.hosts for group in groups.values()] == [{"a", "b"}, {"c"}]
    later = regroup(groups, {"a": 0.95 * line_w, "b": 2.01 * line_w})
    assert {name: group.hosts for name, group in later.items()} == dict(
        zip(groups, ({"a"}, {"b"}), strict=True)
    )
    many = regroup({}, {f"h{n}": line_w * 1.04**n for n in range(110)})
    assert (len(many), sum(len(group.hosts) for group in many.values())) == (MAX_AGGREGATES, 110)


def test_a_server_that_came_and_went_between_two_listings_is_counted_by_day():
    server = {"id": "s", "tenant_id": "p", "flavor": {"vcpus": 6}, "created": "1970-01-01T23:50:00Z"}
    server |= {"status": "DELETED", "OS-SRV-USG:terminated_at": "1970-01-02T00:20:00.000000"}
    assert [(row.day, row.vcpu_h) for row in vcpu_hours(server, 80_000, 90_000)] == [(0, 1), (1, 2)]
    assert not list(vcpu_hours(server, 88_000, 90_000))


def test_a_scheduler_is_asked_for_the_cells_until_one_has_told():
    database, now_s = upgraded_in_memory(), [NOW_S]
    worker = {"scheduler": "s", "pid": 1, "started_s": 1.0}

    def call(wants=True, **more):
        return DecisionEndpoint(database, lambda: now_s[0], wants).report_decisions({}, worker, [], **more)

    assert [call(False), call(), call(cells={"1": ["a"]}), call()] == [{}, {"wants_cells": True}, {}, {}]
    with pytest.raises(Exception):  # noqa: B017  (oslo.messaging wraps the ValueError)
        call(cells={"1": "b"})
    assert settings.load_setting(database, settings.CELLS)["hosts"] == {"1": ["a"]}
    now_s[0] += 301
    assert call() == {"wants_cells": True}


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, None),
        ({"uuid": None}, "its identity is unknown"),
        ({"guests": None}, "its guests cannot be counted"),
        ({"cell": ""}, "its cell is unknown"),
        ({"time_s": 0}, "Prometheus has nothing recent"),
        ({"guests": 1}, "its hypervisor has 1 guests"),
    ],
)
def test_a_host_sleeps_only_if_prometheus_gives_all_that_a_sampler_would(monkeypatch, changes, why):
    save = host_reports.REPORTS.save

    def from_prometheus(database, reports):
        save(
            database, {host: replace(one, source=FROM_PROMETHEUS, **changes) for host, one in reports.items()}
        )

    monkeypatch.setattr(host_reports.REPORTS, "save", from_prometheus)
    cloud = ToyCloud(2, evacuation_reserve=False, burst_quantile=0)
    assert cloud.run(900, lambda: cloud.record("h1").phase == Phase.ASLEEP) == (why is None)
    if why:
        assert not cloud.shutdowns
        assert why in "; ".join(cloud.cycle.store.views["h1"].awake_because)
