import json
from dataclasses import replace

import pytest

from nova_green.api import web
from nova_green.cli import maintenance
from nova_green.core.records import Action, Event, HostRecord, HostView, Move, MoveState, Phase
from nova_green.db import actions, settings
from nova_green.db import hosts as db_hosts
from nova_green.db.host_reports import VIEWS
from nova_green.db.moves import load_moves, save_move


@pytest.fixture
def asleep(database, now_s):
    VIEWS.save(database, {"a": HostView("asleep", True, saving_w=90.0), "b #?": HostView("awake")})
    action = Action(now_s, "a", Event.SLEEP, "=not needed", saving_w=90.0)
    return db_hosts.save_record(database, HostRecord("a", phase=Phase.ASLEEP), action, leader=None)


def test_lists_follow_pages(cli, asleep, database, now_s, monkeypatch):
    monkeypatch.setattr(web, "MAX_PAGE", 1)
    done = cli("host", "list")
    rows = [(row["host"], row["saving_w"], row["power_w"]) for row in done.out]
    assert rows == [("a", 90, None), ("b #?", 0, None)]
    assert done.out[0]["last_action"]["reason"] == "=not needed"
    assert "No controller has acted" in done.err
    actions.add_actions(database, *(Action(now_s, "b", Event.WAKE, str(n)) for n in range(3)))
    assert [row["reason"] for row in cli("action", "list", "--limit", "2").out] == ["2", "1"]


def test_tables_read_well_and_csv_holds_no_formula(cli, asleep):
    assert "| 2027-01-15T08:00:00Z sleep |" in cli("host", "list", form="table").out
    assert "2027-01-15T08:00:00Z sleep: =not needed" in cli("host", "show", "a", form="table").out
    assert '"\'=not needed"' in cli("action", "list", form="csv").out
    assert cli("host", "clear", "b #?").out == {"host": "b #?", "cleared": []}


def test_wait_names_the_hosts_that_did_not_come_back(cli, asleep):
    done = cli("maintenance", "on", "--wait", "--timeout", "0")
    assert done.status == 1
    assert "not back after 0 s: a (asleep); no controller is acting" in done.err
    assert cli("maintenance", "show").out["on"]
    assert not cli("maintenance", "off").out["on"]


def test_wait_ends_when_every_host_is_awake(cli, asleep, database, monkeypatch):
    phases = [Phase.AWAKE, Phase.ENABLING, Phase.WAKING]

    def controller_steps(_text):
        record = db_hosts.load_records(database)["a"]
        db_hosts.save_record(database, replace(record, phase=phases[-1]), leader=None)
        VIEWS.save(database, {"a": HostView(phases.pop())})

    monkeypatch.setattr(maintenance, "POLL_S", 0)
    monkeypatch.setattr(maintenance, "progress", controller_steps)
    done = cli("maintenance", "on", "--wait", "--reason", "upgrade")
    assert (done.status, done.out["not_awake"], done.out["reason"], phases) == (0, {}, "upgrade", [])


def test_clouds_yaml_and_an_endpoint_override(cli, asleep, keystone, monkeypatch, tmp_path):
    for key in keystone.credentials:
        monkeypatch.delenv(f"OS_{key.upper()}")
    assert "no usable credentials" in cli("host", "list").err
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"mine": {"auth": keystone.credentials}}}))
    assert len(cli("host", "list", "--os-cloud", "mine").out) == 2
    url = keystone.catalogue.pop("nova-green")
    assert "has no nova-green endpoint" in cli("host", "list", "--os-cloud", "mine").err
    assert len(cli("host", "list", "--os-cloud", "mine", "--endpoint", f"{url}/v1/").out) == 2
    assert (
        "is not nova-green-api" in cli("host", "list", "--os-cloud", "mine", "--endpoint", keystone.url).err
    )


@pytest.mark.parametrize(
    ("variables", "words", "message"),
    [
        ({}, "host show nobody", "knows no host named nobody"),
        ({}, "host show ../maintenance", "not a host's name"),
        ({}, "host list --os-cloud other", "other was not found"),
        ({}, "maintenance on --timeout 5", "needs --wait"),
        ({"OS_USERNAME": "member"}, "maintenance on", "green:maintenance:update does not allow"),
        ({"OS_PASSWORD": "wrong"}, "host list", "HTTP 401"),
    ],
)
def test_a_failure_is_one_line(cli, monkeypatch, variables, words, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    done = cli(*words.split())
    assert (done.status, done.out) == (1, "")
    assert message in done.err
    assert done.err.count("\n") == 1


def test_plan_show(cli, database, now_s):
    assert "No plan" in cli("plan", "show").err
    moves = [{"server": "s1", "target": "b"}, {"server": "s2", "target": "c"}]
    drain = {"host": "a", "relief": False, "saving_w": 90.0, "gain_kwh": 2.1, "moves": moves}
    plan = {
        "time_s": now_s,
        "mode": "advise",
        "suspended": [],
        "saving_w": 90.0,
        "moves": 2,
        "drains": [drain],
    }
    settings.save_setting(database, settings.PLAN, plan)
    done = cli("plan", "show")
    assert [list(row.values()) for row in done.out] == [["a", "empty", 2, "b, c", 90.0, 2.1]]
    assert "(mode advise): 2 moves save 90 W" in done.err
    assert cli("plan", "show", "--moves").out[1] == moves[1] | {"source": "a", "cold": False}


def test_clear_releases_one_host_from_a_failed_move_but_not_from_one_under_way(cli, asleep, database, now_s):
    for server, state in [("s1", MoveState.FAILED), ("s2", MoveState.MOVING)]:
        save_move(database, Move(server, "a", "b", now_s, 0, state=state), leader=None)
    assert cli("host", "clear", "a").out["cleared"] == ["move of s1"]
    assert [move.blocks for move in load_moves(database)] == [["b"], ["a", "b"]]
