"""Forecasts, from a preset in the site file to what the policy sees."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from nova_green.controller.signals import Signal
from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.site.policy import SitePolicy
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.site import features
from nova_green.core.site.forecast import FORECAST_FEATURES
from nova_green.db import settings, sites
from nova_green.drivers.signals.presets import Preset
from nova_green.errors import GreenError
from tests.support.databases import upgraded_in_memory
from tests.support.live_site import load_site, write_site
from tests.support.publishers import GERMANY, TOKEN, at, publishers

PLACE = {"latitude": 52.5, "longitude": 13.4}
SECRET = {"token_file": "token"}
PRESETS = {
    "entsoe": ("price", "/api", {"area": GERMANY.lower(), **SECRET}),
    "open-meteo": ("solar", "/v1/forecast", {**PLACE, "peak_kw": 10, "performance_ratio": 0.5}),
    "forecast-solar": ("solar", "", {**PLACE, "peak_kw": 6.5, "tilt": 30, "azimuth": -15}),
    "electricity-maps": ("carbon", "", {"area": "DE", **SECRET}),
    "carbon-intensity-uk": ("carbon", "", {}),
    "watttime": ("carbon", "", {"area": "CAISO_NORTH", "username": "me", "password_file": "token"}),
    "price-list": ("price", "/prices", {"unit": "EUR/MWh"}),
}


@pytest.fixture
def web(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "token").write_text(TOKEN)
    with publishers() as state:
        monkeypatch.setattr(Preset, "clock", staticmethod(lambda: state.now_s))
        yield state


def table_of(web, preset, **keys):
    _, path, usual = PRESETS[preset]
    return {"preset": preset, "url": web.url + path, **usual, **keys}


@pytest.fixture
def polled(web, tmp_path):
    def polled(preset, name=None, time_zone="UTC", **keys):
        name = name or PRESETS[preset][0]
        site = load_site(
            write_site(tmp_path, time_zone=time_zone, signals={name: table_of(web, preset, **keys)})
        )
        signal = Signal(name, site.signals[name], lambda: web.now_s)
        signal.poll()
        return signal

    return polled


def values_at(signal, web, hours):
    assert not signal.latest.problem
    return {hour: signal.series(web.now_s).at(at(hour).timestamp()) for hour in hours}


@pytest.mark.parametrize(
    ("preset", "keys", "expected"),
    [
        ("entsoe", {}, {7.9: 0.08, 8.1: 0.1205, 8.3: -0.005, 11.9: -0.005, 22.9: 0.06, 46.9: 0.07, 47: None}),
        ("open-meteo", {}, {7.9: 0, 8.1: 4500, 15.9: 8000, 16: 0}),
        ("open-meteo", {"name": "outside"}, {9.6: 5, 10.4: 5, 20: None, 21: 10.5}),
        ("forecast-solar", {}, {1: 0, 7.7: 200, 8.5: 900, 10: 3000, 15: 200, 23: 0, 32.5: 900, 60: None}),
        ("forecast-solar", SECRET, {8.5: 900}),
        ("electricity-maps", {}, {8.5: 308, 32.9: 332, 33: None}),
        ("carbon-intensity-uk", {}, {8.2: 100, 8.6: 101, 55.9: 195}),
        ("carbon-intensity-uk", {"postcode": "rg10 9ny"}, {8.6: 101}),
        ("watttime", {}, {8.01: 453.59237, 9.01: 988 * 0.45359237, 32: None}),
    ],
)
def test_each_publisher_is_read_in_our_units_and_at_the_right_times(polled, web, preset, keys, expected):
    assert values_at(polled(preset, **keys), web, expected) == pytest.approx(expected)


HOURS = range(24)
XML_ENTRIES = "".join(f'<e start="{at(n).isoformat()}"><price>{100 + n}</price></e>' for n in HOURS)
PRICE_LISTS = [
    ([{"HourUTC": f"{at(n):%Y-%m-%dT%H:%M}", "Price": 100 + n} for n in HOURS], {"time_zone": "Europe/Oslo"}),
    (
        {
            "data": [
                {
                    "start_timestamp": 1000 * at(n).timestamp(),
                    "end_timestamp": 1000 * at(n + 1).timestamp(),
                    "marketprice": 100 + n,
                    "unit": "Eur/MWh",
                }
                for n in HOURS
            ]
        },
        {},
    ),
    (
        [
            {
                "time_start": at(n).isoformat(),
                "time_end": at(n + 1).isoformat(),
                "SEK_per_kWh": 9,
                "EUR_per_kWh": str(100 + n),
            }
            for n in HOURS
        ],
        {"price_key": "eur_per_kwh"},
    ),
    (
        {
            "count": 24,
            "results": [
                {"valid_from": at(n).isoformat(), "valid_to": at(n + 1).isoformat(), "value": 100 + n}
                for n in HOURS[::-1]
            ],
        },
        {},
    ),
    (
        {
            "homes": [
                {
                    "today": [{"startsAt": f"{at(n + 1):%Y-%m-%d %H:%M}", "total": 100 + n} for n in HOURS],
                    "tomorrow": [],
                }
            ]
        },
        {"time_zone": "Europe/Oslo"},
    ),
    (f"<p>{XML_ENTRIES}</p>", {}),
]


@pytest.mark.parametrize(("document", "keys"), PRICE_LISTS)
def test_a_price_list_is_found_in_a_document(polled, web, document, keys):
    web.pages["/prices"] = document if isinstance(document, str) else json.dumps(document)
    expected = {8.5: 0.108, 23.9: 0.123, 24: None}
    assert values_at(polled("price-list", **keys), web, expected) == pytest.approx(expected)


def test_tomorrows_price_list_is_added_once_it_is_published(polled, web):
    def publish(day):
        entries = [{"start": at(24 * (day - 15) + n).isoformat(), "price": day} for n in HOURS]
        web.pages[f"/2027/01-{day}.json"] = json.dumps(entries)

    publish(15)
    web.pages["/2027/01-16.json"] = '{"data": []}'
    signal = polled("price-list", url=web.url + "/{year}/{month}-{day}.json", unit="SEK/kWh")
    assert values_at(signal, web, (9, 30)) == {9: 15, 30: None}
    publish(16)
    signal.poll()
    assert values_at(signal, web, (9, 30)) == {9: 15, 30: 16}


def test_the_hour_that_comes_twice_in_autumn_has_two_prices(polled, web):
    web.now_s = datetime(2026, 10, 25, tzinfo=UTC).timestamp()
    entries = [{"start": f"2026-10-25T0{hour}:00", "price": n} for n, hour in enumerate((1, 2, 2, 3))]
    web.pages["/prices"] = json.dumps(entries)
    series = polled("price-list", time_zone="Europe/Berlin", unit="EUR/kWh").series(web.now_s)
    assert [series.at(web.now_s + 3600 * hour) for hour in range(4)] == [1, 2, 3, None]


def test_a_tariff_for_every_day_follows_the_local_clock(web, tmp_path):
    path = write_site(
        tmp_path, time_zone="Europe/Berlin", signals={"price": {"preset": "price-list", "unit": "EUR/kWh"}}
    )
    path.write_text(path.read_text() + 'every_day = { "22:00" = 0.2, "7:00" = 0.3 }\n')
    signal = Signal("price", load_site(path).signals["price"], lambda: web.now_s)
    signal.poll()
    expected = {0: 0.2, 5.9: 0.2, 6: 0.3, 20.9: 0.3, 21: 0.2, 31: 0.3}
    assert values_at(signal, web, expected) == expected


def test_watttime_logs_in_again_when_its_token_is_old_or_is_refused(polled, web):
    signal = polled("watttime")
    for passed_s, revoked, logins in ((600, False, 1), (1300, False, 2), (60, True, 3)):
        web.now_s += passed_s
        web.tokens = {} if revoked else web.tokens
        signal.poll()
        assert (signal.latest.problem, web.logins) == ("", logins)


@pytest.mark.parametrize(
    ("preset", "keys", "cause"),
    [
        ("entsoe", {"area": "10YNO-1--------2"}, "has no prices for this area"),
        ("entsoe", {"currency": "pln"}, "not in PLN/MWh"),
        ("carbon-intensity-uk", {"postcode": "ZZ99"}, "knows no such postcode"),
        ("watttime", {"username": "other"}, "HTTP 403"),
    ],
)
def test_a_publishers_refusal_is_named(polled, preset, keys, cause):
    assert cause in polled(preset, **keys).latest.problem


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "page", ["{}", "[]", "null", "[1]", '{"data": [{}], "result": 1}', "<a/>", ("slow down", 429)]
)
def test_an_answer_in_another_format_is_a_failed_poll_that_shows_no_secret(polled, web, preset, page):
    class Everywhere(dict):
        def get(self, path):
            return page

    web.pages = Everywhere()
    problem = polled(preset).latest.problem
    assert problem and "driver failed" not in problem and TOKEN not in problem


def test_a_blank_feed_keeps_the_last_forecast_until_it_expires(polled, web):
    signal = polled("carbon-intensity-uk", expiry_s=7200)
    web.blank, web.now_s = True, web.now_s + 3600
    signal.poll()
    assert "no value for the present" in signal.latest.problem
    assert signal.observation(web.now_s).fresh(web.now_s, signal.expiry_s) == 102
    assert signal.series(web.now_s) and not signal.series(web.now_s + 3601)


def test_a_price_is_not_used_beyond_the_end_of_its_list(polled, web):
    signal = polled("entsoe")
    assert [signal.observation(at(hour).timestamp()).value for hour in (46, 48)] == [0.07, None]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"signals": {"price": {"preset": "entso-e"}}}, "preset must be .*entsoe"),
        ({"signals": {"price": {"preset": "watttime"}}}, "preset must be"),
        ({"signals": {"inlet": {"preset": "open-meteo"}}}, "no preset gives this signal"),
        ({"signals": {"price": {"preset": "entsoe", "area": "DE", **SECRET}}}, "EIC code"),
        (
            {"signals": {"price": {"preset": "price-list", "unit": "EUR/MWh"}}},
            "one of url, path and every_day",
        ),
        ({"signals": {"solar": {"preset": "open-meteo", **PLACE}}}, "needs peak_kw"),
        ({"signals": {"outside": {"preset": "open-meteo", **PLACE, "unit": "F"}}}, "unit is C"),
        ({"signals": {"outside": {"preset": "open-meteo", **PLACE, "latitud": 1}}}, "latitud"),
        ({"forecasts": {"outside": {"preset": "open-meteo", **PLACE}}}, "needs signals.outside"),
    ],
)
def test_a_mistake_in_a_preset_is_named(web, tmp_path, tables, cause):
    with pytest.raises(GreenError, match=cause):
        load_site(write_site(tmp_path, **tables))


class Watcher:
    """A policy that notes what it is shown."""

    def score(self, rows):
        self.seen = dict(zip(FORECAST_FEATURES, rows[0].tolist(), strict=True))
        return np.zeros((1, 4))


def test_the_policy_sees_a_forecast_and_then_the_usual_day_when_that_is_stale(web, tmp_path):
    database, policy = upgraded_in_memory(), Watcher()
    settings.save_setting(database, settings.LEADER, "mine")
    meter = {
        "driver": "file",
        "path": "pv",
        "value_at": "/w",
        "time_at": "/t",
        "unit": "W",
        "expiry_s": 86400,
    }
    (tmp_path / "pv").write_text(json.dumps({"w": 0, "t": web.now_s}))
    forecasts = {"solar": table_of(web, "forecast-solar", expiry_s=200)}
    site = load_site(write_site(tmp_path, policy="learned", signals={"solar": meter}, forecasts=forecasts))
    loop = SiteLoop(site, database, "mine", lambda: policy, 300, lambda: web.now_s)
    loop.link.set_load(SiteLoad(web.now_s, 640, 4160, 2000, 0.4, 0.5))
    for signal in (loop.signals["solar"], loop.forecasts["solar"]):
        signal.poll()
    loop.check()
    assert policy.seen["has_solar_forecast"] and policy.seen["solar_expected_4h"] == pytest.approx(
        0.57, abs=0.02
    )
    assert sites.load_statuses(database)["lab"]["forecasts"]["solar"]["until_s"] == at(42.25).timestamp()

    web.now_s += 300
    loop.check()
    status = sites.load_statuses(database)["lab"]
    assert not policy.seen["has_solar_forecast"] and policy.seen["solar_expected_4h"] == 0
    assert status["state"] == "normal" and "stale" in status["forecasts"]["solar"]["problem"]


def test_the_timetable_of_a_driver_is_a_forecast_too(tmp_path):
    entries = [{"at": 1e9 + 3600 * n, "p": None if n == 2 else n} for n in range(5)]
    (tmp_path / "prices").write_text(json.dumps(entries))
    table = {
        "driver": "file",
        "path": "prices",
        "value_at": "/*/p",
        "time_at": "/*/at",
        "unit": "EUR/kWh",
        "expiry_s": 7200,
    }
    source = load_site(write_site(tmp_path, signals={"price": table})).signals["price"].source
    series = source.read_with_series()[1]
    means = series.means(1e9 + 3600 * np.array([0, 1.5, 3]), 1e9 + 3600 * np.array([2, 2.5, 4]))
    np.testing.assert_array_equal(means, [0.5, np.nan, 3])


def test_the_usual_day_that_an_earlier_release_stored_is_kept(tmp_path):
    policy = SitePolicy(load_site(write_site(tmp_path)), None, features.Waiting)
    old = np.linspace(0, 1, 106).tolist()
    policy.restore({"identity": [1, 1, "lab", "energy"], "time_s": 5.0, "memory": old}, 5.0)
    assert policy.to_saved(5.0)["memory"][:106] == old
