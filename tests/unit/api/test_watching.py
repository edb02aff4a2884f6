"""`explain`, `usage` and `uninstall prepare`, through the real API."""

from dataclasses import asdict, replace
from types import SimpleNamespace

import flask
import pytest

from nova_green.conf.nova_weighers import WEIGHER
from nova_green.controller.housekeeping import tidy
from nova_green.controller.rpc.decisions import DecisionEndpoint
from nova_green.core.records import Action, Decision, Worker
from nova_green.core.usage import Usage
from nova_green.db import actions, decisions
from nova_green.db.usage import add_usage

SERVER = "0a1b2c3d-0000-4000-8000-000000000001"
SETTINGS = {
    "weight_classes": [WEIGHER],
    "host_subset_size": 1,
    "rivals": {"ram": 1, "cpu": 1},
    "mode": "on",
    "multiplier": 100,
}


@pytest.fixture(autouse=True)
def nova(keystone, serve, cli):
    app = flask.Flask("nova")
    app.add_url_rule("/servers", "servers", lambda: {"servers": [{"id": SERVER, "name": "web"}]})
    with serve(app) as url:
        keystone.catalogue["compute"] = url
        yield


@pytest.fixture
def report(database, now_s):
    def report(*made, time_s=now_s, **changes):
        worker = replace(
            Worker("s1", 7, now_s - 99, nova_version=70, settings=SETTINGS, policy="aaa"), **changes
        )
        endpoint = DecisionEndpoint(database, lambda: time_s)
        endpoint.report_decisions(
            {}, asdict(worker), [one if isinstance(one, dict) else asdict(one) for one in made]
        )

    return report


def decision(number, now_s, **changes):
    figures = {"score": 0.0, "load_pct": 20.0, "idle_w": 50.0, "empty": False, "stay_h": None, "avoided": ""}
    candidates = [
        figures | {"host": "a", "rank": 1, "power_w": 140.0, "added_w": 6.5},
        figures | {"host": "b", "rank": 9, "power_w": 320.0, "added_w": 16.0, "empty": True},
    ]
    made = Decision(
        f"d{number}", now_s - 50, SERVER, "a", "a", "on", "s1", "aaa", 4, 8, 30, candidates, ["c"]
    )
    return replace(made, **changes)


def test_explain_shows_what_was_recorded_or_says_that_nothing_was(cli, report, database, now_s):
    done = cli("explain", SERVER)
    assert done.status == 1 and f"there is no record of {SERVER}" in done.err
    shadow = decision(1, now_s, mode="shadow", host="b")
    report(shadow, {"id": "broken"}, decision(2, now_s, server="x" * 99))
    report(shadow)  # as after a lost reply
    actions.add_actions(
        database,
        Action(now_s, "b", "move", f"server {SERVER} to a"),
        Action(now_s - 99, "b", "sleep", "empty", True, 40.0),
    )

    rows = cli("explain", SERVER.upper()).out
    assert [(row["event"], row["host"], row["rank"], row["added_w"]) for row in rows] == [
        ("move", "b", None, None),
        ("shadow choice", "a", 1, 6.5),
        ("chosen", "b", 9, 16),
        ("shadow: avoided", "c", None, None),
    ]
    assert rows[1]["detail"] == "aaa on s1 weighed 30 hosts for 4 vCPUs and 8 GB; 20% load"
    assert cli("explain", "web").out == rows and cli("explain", "a").out == rows[1:]
    assert cli("explain", "b").out[-1].items() >= {"event": "sleep (advised)", "added_w": -40}.items()
    assert "there is no record of db" in cli("explain", "db").err


def test_usage_adds_up_and_members_see_only_their_own(cli, app, database, now_s, monkeypatch):
    day = int(now_s // 86_400)
    first = [
        Usage(day, "s1", "members", 1.0, 0.5, 1.0),
        Usage(day, "s2", "others", 2.0, 0.0, 0.0),
        Usage(day, "", "", 4.0, 0, 0),
    ]
    for host, batch, rows in (
        ("a", "1", first),
        ("a", "1", first),
        ("a", "2", first[:1]),
        ("b", "1", first[:1]),
    ):
        add_usage(database, host, batch, rows, is_partial=host == "b")
    add_usage(database, "b", "2", [first[0]._replace(day=day - 20)], is_partial=False)
    monkeypatch.setattr("nova_green.api.web.MAX_PAGE", 1)

    done = cli("usage", "--all-projects")
    assert [tuple(row.values())[:3] for row in done.out] == [
        ("(empty hosts)", 4, None),
        ("members", 3, 1.5),
        ("others", 2, None),
    ]
    assert "9.000 kWh and 1.500 kg of CO2 were metered from 2027-01-01 to 2027-01-15" in done.err
    assert (
        "carbon of 6.000 kWh is unknown" in done.err and "1.000 kWh are from meters such as RAPL" in done.err
    )
    for by in ("host", "server"):
        assert sum(row["energy_kwh"] for row in cli("usage", "--all-projects", "--by", by).out) == 9
    assert cli("usage", "--project", "members", "--since", "2026-12-01").out[0]["energy_kwh"] == 4
    assert "since must be a date" in cli("usage", "--since", "1/2/27").err

    def as_member(query):
        return app.test_client().get(f"/v1/usage?{query}", headers={"X-Auth-Token": "member"})

    assert [row["server"] for row in as_member("by=server").json["usage"]] == ["s1"]
    assert {
        as_member(query).status_code for query in ("all_projects=true", "project_id=others", "by=host")
    } == {403}


def test_the_tables_stay_bounded(cli, report, database, now_s):
    report(*(decision(number, now_s) for number in range(30)))
    report(pid=8, time_s=now_s - 1000)
    day = int(now_s // 86_400)
    add_usage(database, "a", "1", [Usage(day - age, "s", "p", 1.0, 0, 0) for age in range(10)], False)
    tidy(database, SimpleNamespace(keep_decisions=5, keep_usage_days=2), now_s)
    assert [one.id for one in decisions.decision_page(database, 99).values()] == [
        f"d{n}" for n in range(29, 24, -1)
    ]
    assert [worker.pid for worker in decisions.live_workers(database, 0)] == [7]
    assert cli("usage", "--all-projects", "--by", "server").out[0]["energy_kwh"] == 3
    assert cli("usage", "--all-projects").out[0]["energy_kwh"] == 10


def test_removal_changes_nothing_unless_asked_and_then_refuses_new_work(cli, admin):
    assert admin.post("/v1/pools", json={"name": "web"}).status_code == 201
    assert cli("uninstall", "prepare").out.items() >= {"done": False, "pools": 1}.items()
    assert cli("uninstall", "prepare", "--yes").out.items() >= {"done": True, "pools": 0}.items()
    assert admin.get("/v1/maintenance").json["on"]
    assert admin.post("/v1/pools", json={"name": "web"}).json["error"]["code"] == "being_removed"
    cli("maintenance", "off")
    assert admin.post("/v1/pools", json={"name": "web"}).status_code == 201
