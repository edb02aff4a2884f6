"""`usage` with names, periods, cost and sharing, through the real API."""

from types import SimpleNamespace

import flask
import pytest
from keystoneauth1 import session, token_endpoint

from nova_green.controller.cloud.project_names import ProjectNames
from nova_green.db.usage import purge_usage
from nova_green.db.usage_totals import refresh_totals, save_names
from tests.support.usage import a_day, set_rate, use

DAY = 20_819  # 2027-01-01


def test_a_bill_by_month_with_names_and_cost(cli, database):
    for day in (DAY - 1, DAY, DAY + 1):
        a_day(database, day)
    refresh_totals(database)
    save_names(database, {"p": "physics"})
    set_rate(database, "price_per_kwh", 0.25, DAY)
    set_rate(database, "carbon_g_per_kwh", 500)
    done = cli("usage", "--all-projects", "--since", "2026-12-31", "--period", "month", "--share", "reserved")
    assert [(row["period"], row["project_id"], row["cost"]) for row in done.out] == [
        ("2026-12", "q", None),
        ("2026-12", "p", None),
        ("2027-01", "q", 7),
        ("2027-01", "p", 5),
    ]
    expected = {"energy_kwh": 20, "co2_kg": 10, "metered_pct": 67.5, "shared_kwh": 2, "currency": "EUR"}
    assert done.out[-1].items() >= (expected | {"project_name": "physics"}).items()
    for words in ("72.000 kWh and 36.000 kg", "45.8% of", "12.00 EUR", "cost of 24.000 kWh is unknown"):
        assert words in done.err


def test_a_time_without_data_is_not_shown_as_zero(cli, database):
    assert "There is no data from 2027-01-01 to 2027-01-15" in cli("usage").err
    for day in (DAY - 20, DAY - 10, DAY):
        use(database, day, "h", "s", "admins", 1.0)
    purge_usage(database, DAY)
    done = cli("usage", "--since", "2026-12-01", "--until", "2026-12-31")
    assert done.out == [] and "0.000" not in done.err
    assert "no data" in done.err and "begins on 2027-01-01" in done.err and "--period month" in done.err
    done = cli("usage", "--by", "project", "--since", "2026-12-15", "--until", "2026-12-31")
    assert done.out[0]["energy_kwh"] == 2 and "widened to 2026-12-12 to 2026-12-31" in done.err


@pytest.mark.parametrize("period", ["total", "month", "day"])
def test_pages_give_each_row_once(admin, database, period):
    for day in (DAY - 1, DAY, DAY + 1):
        a_day(database, day)
    query = {"all_projects": "true", "by": "server", "since": "2026-12-01", "period": period}
    whole, rows = admin.get("/v1/usage", query_string=query).json["usage"], []
    for limit in (1, 4, *[3] * 4):
        page = admin.get("/v1/usage", query_string=query | {"limit": limit}).json
        rows += page["usage"]
        if page["next_marker"] is None:
            break
        query["marker"] = page["next_marker"]
    assert rows == whole and len(rows) == {"total": 5, "month": 10, "day": 15}[period]


def test_a_member_sees_only_their_share_and_bad_questions_are_refused(app, admin, database):
    a_day(database, DAY)
    use(database, DAY, "h", "mine", "members", 1.0, vcpu_h=64.0)
    for by in ("project", "server"):
        reply = app.test_client().get(f"/v1/usage?share=reserved&by={by}", headers={"X-Auth-Token": "member"})
        assert [(row["project_id"], row["energy_kwh"]) for row in reply.json["usage"]] == [("members", 2)]
    for query in ("share=all", "period=week", "by=host&share=use", "period=day&marker=s1"):
        assert admin.get(f"/v1/usage?{query}").status_code == 400
    assert admin.get("/v1/usage?since=0001-01-01&until=9999-12-31&all_projects=true").json["usage"]


def test_names_that_keystone_cut_from_its_list_are_asked_for(serve, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    keystone = flask.Flask("keystone")
    listed = [{"id": "p", "name": "physics"}, {"id": "unused", "name": "unused"}]
    keystone.add_url_rule("/projects", "list", lambda: {"projects": listed, "truncated": True})
    keystone.add_url_rule("/projects/q", "show", lambda: {"project": {"name": "quarry"}})
    with serve(keystone) as url:
        login = session.Session(token_endpoint.Token(url, "token"))
        ask = ProjectNames(SimpleNamespace(session=login, where={}))
        assert ask({"p", "q", "deleted"}) == {"p": "physics", "q": "quarry"}
