"""The metrics page, and the alerts and dashboard in etc/, judged by Prometheus's own tool."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from prometheus_client import CollectorRegistry, generate_latest

from nova_green.accounts.hours import ACCOUNT, HOURS
from nova_green.controller.metrics import GAUGES, SCS_GAUGES, Collector
from nova_green.core.jobs.records import Job, Submission
from nova_green.core.records import BmcReading, Decision, HostRecord, HostReport, HostView, Move, Worker
from nova_green.db import accounts, actions, decisions, host_reports, hosts, jobs, moves, settings, sites
from nova_green.db.database import Database
from nova_green.db.usage_totals import refresh_totals, save_names
from tests.support.data import ROOT
from tests.support.usage import a_day, set_rate, settle

ALERTS, DASHBOARD = ROOT / "etc/prometheus/alerts.yaml", ROOT / "etc/grafana/nova-green.json"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
NOW_S = 7200.0  # where the clock of promtool's test stands when it looks

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is in Debian's prometheus")


@pytest.fixture
def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/green.sqlite")
    database.upgrade()
    set_status(database, NOW_S)
    host_reports.VIEWS.save(database, {"a": HostView("awake"), 'b"\n': HostView("asleep", saving_w=100.0)})
    host_reports.REPORTS.save(database, {"a": HostReport(NOW_S - 5, "", power_w=250.0, scope="wall")})
    decisions.save(database, Worker("s1", 1, 1.0, NOW_S, policy="aaa"), [])
    set_site(database, "lab", "normal")
    return database


def set_status(database, time_s, *suspended, held=0):
    status = {"mode": "act", "time_s": time_s, "sleep_suspended": suspended, "held_requests": held}
    settings.save_setting(database, settings.STATUS, status)


def set_site(database, name, state):
    signals = {
        key: {"value": 24.0, "time_s": NOW_S, "expiry_s": 60, "unit": "x"} for key in ("inlet", "solar")
    }
    sites.save(
        database,
        None,
        name,
        {"time_s": NOW_S, "check_s": 10, "state": state, "signals": signals},
        None,
        None,
        [],
    )


def break_everything(database):
    set_status(database, 1.0, "the breaker is open", held=2)
    actions.add_actions(database, hosts.Action(NOW_S, None, "request_refused", ""))
    host_reports.VIEWS.save(
        database, {"c": HostView("quarantined"), "d": HostView("asleep"), "e": HostView("awake")}
    )
    host_reports.READINGS.save(database, {"d": BmcReading(NOW_S, unreachable=True)})
    host_reports.REPORTS.save(database, {"e": HostReport(1.0, "")})
    overruled = Decision("d", NOW_S, "s", "a", "b", candidates=[{}])
    decisions.save(database, Worker("s2", 1, 1.0, NOW_S, policy="bbb"), [overruled])
    moves.save_move(database, Move("s", "a", "b", 1.0, 0, state="failed"), leader=None)
    actions.add_actions(database, hosts.Action(NOW_S, "a", "failure", ""))
    set_site(database, "hot", "redline")
    set_site(database, "blind", "safe")
    job = Job("j", "j", "p", "late", "waiting", 1.0, 1.0, "f", 1, 1, 1)
    jobs.add_submission(database, Submission("j", "p", "u", "late", False, 1.0, 9e9, None, []), [job])


def page(database):
    registry = CollectorRegistry()
    registry.register(Collector(database, 60, lambda: NOW_S))
    return generate_latest(registry).decode()


def promtool(*words, **options):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def expect(tmp_path, text, counts):
    """Hold the page for two hours, and count the series of each query."""
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{float(value):f}x120"} for series, _, value in lines],
        "promql_expr_test": [
            {
                "expr": f"sgn(count({query})) or vector(0)",
                "eval_time": "2h",
                "exp_samples": [{"labels": "{}", "value": int(found)}],
            }
            for query, found in counts.items()
        ],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yaml")


def firing(*names):
    return {
        f'ALERTS{{alertname="{rule["alert"]}",alertstate="firing"}}': rule["alert"] in names for rule in RULES
    }


def test_the_page_has_the_clouds_figures(database):
    lines = page(database).splitlines()
    assert 'nova_green_host_power_watts{host="a",scope="wall"} 250.0' in lines
    assert 'nova_green_host_saving_watts{host="b\\"\\n"} 100.0' in lines
    assert 'nova_green_hosts{state="asleep"} 1.0' in lines


def add_accounts(database):
    a_day(database, 20_000)
    set_rate(database, "price_per_kwh", 0.25)
    set_rate(database, "carbon_g_per_kwh", 500.0)
    refresh_totals(database)


def values(database, prefix):
    families = Collector(database, 60, lambda: NOW_S).collect()
    return {
        (one.name.removeprefix(prefix), *one.labels.values()): one.value
        for family in families
        for one in family.samples
        if one.name.startswith(prefix)
    }


def test_projects_have_the_names_of_scs_0414_and_only_what_is_known(database):
    a_day(database, 20_000)
    refresh_totals(database)
    save_names(database, {"p": "Physics"})
    energy = values(database, "sustainability_tenant_")
    assert energy.keys() == {("energy_kwh", "p", "Physics"), ("energy_kwh", "q", "")}
    assert sum(energy.values()) == pytest.approx(24) and not values(database, "nova_green_project_")
    set_rate(database, "price_per_kwh", 0.25)
    set_rate(database, "carbon_g_per_kwh", 500.0)
    refresh_totals(database)
    energy_kwh = energy["energy_kwh", "q", ""]
    carbon_kg = values(database, "sustainability_tenant_")["operational_gwp_kg", "q", ""]
    cost = values(database, "nova_green_project_")["cost", "q", "", "EUR"]
    assert (carbon_kg, cost) == pytest.approx((energy_kwh / 2, energy_kwh / 4))
    assert "# TYPE sustainability_tenant_energy_kwh gauge" in page(database)


def test_a_projects_energy_does_not_fall_when_an_estimate_is_revised(database):
    add_accounts(database)
    before = values(database, "sustainability_tenant_")
    settle(
        database, 20_000, metered=("a", 8, 8), unmetered=("b", 11, 0), asleep=("a", 1, 0), empty=("a", 3, 3)
    )
    refresh_totals(database)
    assert values(database, "sustainability_tenant_") == before


def test_the_accounts_are_given_by_zone_and_cause(database):
    settle(database, 20_000, a=("z", 1, 1))
    hours = np.zeros(HOURS, ACCOUNT)
    amounts = {"baseline": 20, "used": 12, "metered": 9, "sleep": 7, "consolidation": 2, "would_save": 3}
    for name, energy_kwh in amounts.items():
        hours[f"{name}_kwh"][0] = energy_kwh
    machine = accounts.load_host_hours(database, 20_000).machines
    accounts.save_settled(database, 20_000, [("a", machine, 12, 9)], {"z": hours})
    saved = {"placement": -1, "sleep": 7, "consolidation": 2, "deferral": 0}
    assert values(database, "nova_green_accounts_") == {
        **{(f"{name}_kilowatt_hours", "z"): kwh for name, kwh in amounts.items() if name not in saved},
        **{("saved_kilowatt_hours", "z", cause): kwh for cause, kwh in saved.items()},
    }


@pytest.mark.parametrize(
    ("state", "age_s", "saves"),
    [("asleep", 110, True), ("asleep", 90, False), ("awake", 90, True)],
)
def test_a_sleeping_host_that_reports_saves_nothing_but_an_advised_one_would(
    database, monkeypatch, state, age_s, saves
):
    monkeypatch.setattr(
        hosts, "load_records", lambda _: {"c": HostRecord("c", phase=state, since_s=NOW_S - 100)}
    )
    host_reports.VIEWS.save(database, {"c": HostView(state, saving_w=100.0)})
    host_reports.REPORTS.save(database, {"c": HostReport(NOW_S - age_s, "")})
    assert (("watts", "c") in values(database, "nova_green_host_saving_")) == saves


@needs_promtool
def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_cloud(database, tmp_path):
    up, of_outages = 'up{job="nova-green"} 1\n', ("NovaGreenControllerDown", "NovaGreenDatabaseDown")
    add_accounts(database)
    promtool(
        "check", "metrics", input=re.sub(r".*_(kilowatt_hours|last_hour|created)\b.*\n", "", page(database))
    )
    expect(tmp_path, up + page(database), firing())
    break_everything(database)
    queries = [
        target["expr"].replace("$__range", "1h")
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel["targets"]
    ]
    others = [rule["alert"] for rule in RULES if rule["alert"] not in of_outages]
    expect(tmp_path, up + page(database), firing(*others) | dict.fromkeys(queries, True))
    expect(tmp_path, page(Database(f"sqlite:///{tmp_path}/no-tables.sqlite")), firing(*of_outages))


def test_the_docs_name_every_metric_and_alert():
    assert [
        name
        for name in GAUGES | SCS_GAUGES
        if f"`{name}`" not in (ROOT / "docs/admin/watching.md").read_text()
    ] == []
    assert [
        rule["alert"] for rule in RULES if rule["alert"] not in (ROOT / "docs/admin/runbook.md").read_text()
    ] == []
