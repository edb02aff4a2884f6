import numpy as np
import pytest

from nova_green.accounts.hours import NOTED, OBSERVED
from nova_green.accounts.machines import KnownHost, describe_machines
from nova_green.controller.accounts.days import settle_day
from nova_green.db import accounts, actions, settings
from nova_green.db.rates import CURRENCY, save_default_carbon

NEW_YEAR = 20819  # 2027-01-01


@pytest.fixture
def stored(database):
    """From 30 December to 2 January, in each of two zones, a host sleeps and saves 100 W."""
    machine = describe_machines([KnownHost(32, 32, 128, declared_w=np.linspace(110, 210, 11).tolist())], 10)
    hours = np.zeros(24, OBSERVED)
    hours["off_s"] = 3600
    hosts = {"a": ("east", machine), "b": ("=west", machine)}
    for day in range(NEW_YEAR - 2, NEW_YEAR + 2):
        accounts.add_observed(database, day, dict.fromkeys(hosts, hours), hosts)
        settle_day(database, None, day, {})


def get(admin, **query):
    return admin.get("/v1/savings", query_string={"since": "2026-12-01"} | query).json


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("day", dict.fromkeys(["2026-12-30", "2026-12-31", "2027-01-01", "2027-01-02"], 4.8)),
        ("month", {"2026-12": 9.6, "2027-01": 9.6}),
        ("zone", {"=west": 9.6, "east": 9.6}),
        ("cause", {"placement": 0, "sleep": 19.2, "consolidation": 0, "deferral": 0}),
    ],
)
def test_rows_add_up_to_the_total(admin, stored, by, expected):
    answer = get(admin, by=by)
    assert {row[by]: row["saved_kwh"] for row in answer["savings"]} == pytest.approx(expected, abs=1e-4)
    total = answer["total"]
    assert (total["hours"], total["baseline_kwh"], total["used_kwh"]) == pytest.approx((96, 21.12, 1.92))
    assert total["saved_low_kwh"] < 19.2 < total["saved_high_kwh"]
    assert total["saved_money"] is total["saved_co2_kg"] is None


def test_rates_that_are_set_afterwards_price_the_days_from_their_date_on(admin, database, stored):
    save_default_carbon(database, 100.0)
    admin.post("/v1/rates", json={"since": "2026-12-31", "price_per_kwh": 0.25, "currency": "eur"})
    admin.post("/v1/rates", json={"since": "2027-01-02", "zone": "east", "price_per_kwh": 0.5, "pue": 2})
    answer = get(admin)
    assert [row["saved_money"] for row in answer["savings"]] == pytest.approx([None, 1.2, 1.2, 3.0])
    assert [row["saved_co2_kg"] for row in answer["savings"]] == pytest.approx([0.48, 0.48, 0.48, 0.72])
    assert (answer["currency"], answer["pue_applied"]) == ("EUR", True)
    assert "25% of the energy has no price" in answer["notes"][1]
    assert admin.delete("/v1/rates/price_per_kwh/since/2027-01-02?zone=east").status_code == 200
    assert get(admin, zone="east")["savings"][-1]["saved_money"] == pytest.approx(1.2)
    assert "deleted by admin: price_per_kwh 0.5" in actions.actions_since(database, 0)[-1].reason


def test_a_sites_signal_comes_after_its_zones_rate_and_before_the_clouds(admin, database, stored):
    noted = np.zeros(24, NOTED)
    noted["carbon"][:12], noted["carbon_s"][:12] = 500 * 60, 60
    accounts.add_noted(database, NEW_YEAR, "east", noted)
    found = []
    for rate in ({"carbon_g_per_kwh": 100}, {"carbon_g_per_kwh": 1000, "zone": "east"}):
        admin.post("/v1/rates", json={"since": "2020-01-01"} | rate)
        found.append(get(admin, since="2027-01-01", until="2027-01-01", zone="east")["total"]["saved_co2_kg"])
    assert found == pytest.approx([0.72, 2.4])


def test_a_period_without_accounts_is_no_data_and_not_zero(admin, database, request):
    assert get(admin)["notes"][0].startswith("There are no accounts yet")
    request.getfixturevalue("stored")
    answer = get(admin, since="0001-01-01", until="2026-01-31")
    assert (answer["total"], answer["savings"], answer["data_since"]) == (None, [], "2026-12-30")
    assert get(admin, since="0001-01-01", until="9999-12-31")["total"]["hours"] == 96


@pytest.mark.parametrize(
    "query", [{"by": "host"}, {"since": "1/2/2027"}, {"until": "2020-01-01"}, {"zone": "north"}]
)
def test_a_bad_query_names_its_fault(admin, stored, query):
    assert next(iter(query)) in get(admin, **query)["error"]["message"]


def test_bad_rates_are_refused_and_change_nothing(admin):
    def post(**body):
        return admin.post("/v1/rates", json={"since": "2027-01-01"} | body).status_code

    assert [post(), post(price_per_kwh=1), post(pue=0.5), post(since="soon", pue=1)] == [400] * 4
    assert [post(price_per_kwh=1, currency=code) for code in ("EUR", "USD")] == [200, 409]
    assert admin.delete("/v1/rates/pue/since/2027-01-01").status_code == 404
    assert admin.get("/v1/rates").json == {
        "currency": "EUR",
        "rates": [{"kind": "price_per_kwh", "zone": None, "since": "2027-01-01", "value": 1}],
    }


def test_the_commands(cli, stored, tmp_path):
    assert cli("rate", "set", "--since", "2026", "--price", 0.25, "--currency", "EUR", "--pue", 2).status == 0
    assert [row["kind"] for row in cli("rate", "delete", "pue", "--since", "2026").out] == ["price"]
    assert cli("rate", "list").out[0]["unit"] == "EUR/kWh"
    done = cli("savings", "--since", "2026-12", "--until", "2026-12", "--report", tmp_path / "report.html")
    assert "Saved from 2026-12-01 to 2026-12-31: 9.60 kWh, 2.40 EUR." in done.err
    assert [(row["day"], row["currency"]) for row in done.out] == [
        ("2026-12-30", "EUR"),
        ("2026-12-31", "EUR"),
    ]
    assert "9.6" in (tmp_path / "report.html").read_text()
    assert "'=west" in cli("savings", "--by", "zone", form="csv").out
    assert "| sleep " in cli("savings", "--by", "cause", form="table").out
    assert "no data for this period" in cli("savings", "--until", "2025", form="table").err
    hours = cli("host", "energy", "a", "--day", "2027-01-01").out
    assert [(one["estimated_kwh"], one["metered_kwh"], one["off_s"]) for one in hours] == [
        (0.01, 0, 3600)
    ] * 24
    assert "no data" in cli("host", "energy", "a").err


def test_the_currency_of_a_sites_past_prices_cannot_be_changed(admin, database, stored):
    noted = np.zeros(24, NOTED)
    noted["price"], noted["price_s"] = 12, 60
    accounts.add_noted(database, NEW_YEAR, "east", noted)
    settings.save_setting(database, CURRENCY, "USD")
    assert (
        admin.post(
            "/v1/rates", json={"since": "2027-01-01", "price_per_kwh": 1, "currency": "EUR"}
        ).status_code
        == 409
    )
