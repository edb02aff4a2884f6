"""`status`, through the real API."""

import sys
from types import SimpleNamespace

import flask
import pytest

from nova_green.cli import status_checks
from nova_green.core.records import (
    LIBVIRT_AWAY,
    BmcReading,
    HostRecord,
    HostReport,
    HostView,
)
from nova_green.db import host_reports, hosts
from nova_green.db import settings as db_settings
from nova_green.db.curves import HostCurve, save_curve
from nova_green.db.notices import Notice, save_notices
from tests.support.data import ROOT, public_file
from tests.support.policies import placement_model
from tests.unit.api.test_watching import SETTINGS, decision, report  # noqa: F401

DOCUMENTED = str(ROOT / "nova_green/demo/nova.conf")


@pytest.fixture(autouse=True)
def nova(keystone, serve, cli):
    app = flask.Flask("nova")
    app.add_url_rule("/os-services", "services", lambda: {"services": [{"host": "s1", "state": "up"}]})
    with serve(app) as url:
        keystone.catalogue["compute"] = url
        yield


@pytest.fixture
def healthy(database, report, now_s, tmp_path):  # noqa: F811
    status = {"controller": "c:1", "mode": "act", "time_s": now_s, "interval_s": 30, "sleep_suspended": []}
    db_settings.save_setting(database, db_settings.STATUS, status)
    host_reports.VIEWS.save(database, {"a": HostView("awake"), "b": HostView("asleep")})
    host_reports.REPORTS.save(
        database, {"a": HostReport(now_s, "", nova_version=70), "b": HostReport(1, "", nova_version=70)}
    )
    hosts.save_record(database, HostRecord("b", phase="asleep"), leader=None)
    report()
    # One of an earlier start, with another policy.
    report(pid=3, started_s=1.0, policy="old")
    (tmp_path / "placement.conf").write_text("[placement]\n")
    return SimpleNamespace(
        database=database, report=report, now_s=now_s, placement=tmp_path / "placement.conf"
    )


def fact(table, host, kind, age_s=0, **fields):
    return lambda cloud: table.save(cloud.database, {host: kind(cloud.now_s - age_s, **fields)})


def settings(**changes):
    return lambda cloud: cloud.report(settings=SETTINGS | changes)


def notice(*fields):
    return lambda cloud: save_notices(cloud.database, "c", "c:1", [Notice(*fields)], cloud.now_s)


MISTAKES = {
    "c:1: a reload failed": ("Configuration", 2, notice("configuration", "a reload failed", True)),
    "c:1: it has r703": ("BMCs", 1, notice("inventory", "it has r703")),
    "weight_classes lacks": (
        "Weigher loaded",
        2,
        settings(weight_classes=["nova.scheduler.weights.all_weighers"]),
    ),
    "mode is shadow": ("Weigher loaded", 1, settings(mode="shadow")),
    "can outweigh": ("Weigher in effect", 2, settings(multiplier=1)),
    "pci_weight_multiplier is 10000": ("Weigher in effect", 1, settings(rivals={"ram": 1, "pci": 1e4})),
    "host_subset_size = 3": ("Weigher in effect", 1, settings(host_subset_size=3)),
    "overruled 12 of": (
        "Weigher in effect",
        1,
        lambda c: c.report(*(decision(n, c.now_s, host="b") for n in range(12))),
    ),
    "retry_count is 1, which": (
        "Placement race",
        1,
        lambda cloud: cloud.placement.write_text("[placement]\nallocation_conflict_retry_count = 1\n"),
    ),
    "bbb is loaded on s2": ("Policy", 2, lambda cloud: cloud.report(scheduler="s2", policy="bbb")),
    "s1 refuses its file": (
        "Policy",
        2,
        lambda cloud: cloud.report(policy_problem="p.onnx: is a site policy"),
    ),
    "gone silent on a": ("Meters", 2, fact(host_reports.REPORTS, "a", HostReport, 900, cell="")),
    "is stuck on a": (
        "Meters",
        1,
        lambda cloud: save_curve(cloud.database, HostCurve("a", 0, "wall", 8, "stuck")),
    ),
    "nothing can wake b": ("BMCs", 2, fact(host_reports.READINGS, "b", BmcReading, unreachable=True)),
    "The BMC of a": ("BMCs", 1, fact(host_reports.READINGS, "a", BmcReading, unreachable=True)),
    "lost libvirt on a": (
        "libvirt",
        1,
        lambda cloud: host_reports.VIEWS.save(
            cloud.database, {"a": HostView("disabled", awake_because=[LIBVIRT_AWAY])}
        ),
    ),
    "lost libvirt on c": (
        "libvirt",
        1,
        lambda cloud: hosts.save_record(
            cloud.database, HostRecord("c", phase="waking", reason=f"needed; {LIBVIRT_AWAY}"), leader=None
        ),
    ),
    "cannot use libvirt on a": (
        "libvirt",
        1,
        fact(host_reports.REPORTS, "a", HostReport, cell="", libvirt_problem="authentication failed"),
    ),
    "(version 71): b": ("Nova on sleeping hosts", 2, lambda cloud: cloud.report(nova_version=71)),
    "`rescue` wakes b": (
        "Controller",
        2,
        lambda cloud: db_settings.save_setting(cloud.database, db_settings.STATUS, {}),
    ),
}


def test_status_of_a_healthy_cloud(cli, healthy):
    done = cli("status", "--placement-conf", healthy.placement, "--nova-conf", DOCUMENTED)
    assert done.status == 0 and {row["result"] for row in done.out} == {"success"}
    assert {"check": "Policy", "result": "success", "details": "aaa is loaded on s1."} in done.out
    assert cli("status", "--policy", "learned").status == 2


def test_status_refuses_a_policy_that_cannot_run_if_it_can_try_it(cli, healthy, tmp_path, monkeypatch):
    (path := tmp_path / "nan.onnx").write_bytes(placement_model(times=float("nan")))
    done = cli("status", "--policy", path)
    assert done.status == 1 and "not finite" in done.err
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = cli("status", "--policy", path)
    assert done.status == 2 and "The expected policy is" in str(done.out)


@pytest.mark.parametrize("words", MISTAKES)
def test_status_finds_each_mistake_and_no_other(cli, healthy, words):
    check, exit_status, make = MISTAKES[words]
    make(healthy)
    done = cli("status", "--placement-conf", healthy.placement)
    (found,) = [row for row in done.out if row["result"] != "success"]
    assert (found["check"], done.status) == (check, exit_status) and words in found["details"]


def test_status_names_a_misspelt_option_of_a_nova_conf(cli, healthy, tmp_path):
    (tmp_path / "more.conf").write_text("[green]\nstrikt = true\n")
    done = cli("status", "--nova-conf", DOCUMENTED, "--nova-conf", tmp_path / "more.conf")
    [row] = [row for row in done.out if row["check"] == "Configuration"]
    assert row["result"] == "warning" and "did you mean strict?" in row["details"]


def test_status_shows_which_schedulers_hold(cli, healthy):
    healthy.report(holds=True)
    assert {"check": "Holds", "result": "success", "details": "Requests are held by s1."} in cli("status").out


def test_a_scheduler_holds_only_if_all_its_workers_do():
    workers = [
        {"scheduler": name, "holds": holds} for name, holds in [("s1", True), ("s2", True), ("s2", False)]
    ]
    held, others = status_checks.holds(status_checks.Evidence(workers=workers, schedulers=["s1", "s2", "s3"]))
    assert held == (0, "Requests are held by s1.")
    assert others[0] == 1 and "not held by s2, s3" in others[1]


def test_status_reads_a_real_nova_conf_where_we_are_not_installed(cli, keystone):
    del keystone.catalogue["nova-green"]
    done = cli("status", "--nova-conf", public_file("openstack/nova.conf.juju-compute"))
    assert [row["check"] for row in done.out if row["result"] == "failure"] == ["Weigher loaded"]
    assert [row["check"] for row in done.out if row["result"] == "success"] == [
        "Configuration",
        "Weigher in effect",
    ]
