"""The metrics page, and the alerts and dashboard in etc/, judged by Prometheus's own tool."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client import CollectorRegistry, generate_latest

from nova_green.controller.metrics import GAUGES, Collector
from nova_green.core.jobs.records import Job, Submission
from nova_green.core.records import BmcReading, Decision, HostReport, HostView, Move, Worker
from nova_green.db import actions, decisions, host_reports, hosts, jobs, moves, settings, sites
from nova_green.db.database import Database
from tests.support.data import ROOT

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


@needs_promtool
def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_cloud(database, tmp_path):
    up, of_outages = 'up{job="nova-green"} 1\n', ("NovaGreenControllerDown", "NovaGreenDatabaseDown")
    promtool(
        "check", "metrics", input=re.sub(r".*_(kilowatt_hours|last_hour|created)\b.*\n", "", page(database))
    )
    expect(tmp_path, up + page(database), firing())
    break_everything(database)
    queries = [
        target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]
    ]
    others = [rule["alert"] for rule in RULES if rule["alert"] not in of_outages]
    expect(tmp_path, up + page(database), firing(*others) | dict.fromkeys(queries, True))
    expect(tmp_path, page(Database(f"sqlite:///{tmp_path}/no-tables.sqlite")), firing(*of_outages))


def test_the_docs_name_every_metric_and_alert():
    assert [name for name in GAUGES if f"`{name}`" not in (ROOT / "docs/admin/watching.md").read_text()] == []
    assert [
        rule["alert"] for rule in RULES if rule["alert"] not in (ROOT / "docs/admin/runbook.md").read_text()
    ] == []
