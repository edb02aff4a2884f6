import numpy as np
import pytest

from nova_green.core.site.forecast import FORECAST_FEATURE_COUNT, FORECAST_FEATURES, SOLAR, TARIFF
from nova_green.core.site.solar_rule import SolarRule
from nova_green.errors import InputError
from nova_green_sim.site import engine
from nova_green_sim.site.run import Fifo, evaluate, find_policy
from nova_green_sim.site.scenario import find_site_scenario
from nova_green_sim.site.setup import load_setup
from nova_green_sim.site.world import Sky, Trial, forecast_at, forecasts_of, initial_state
from tests.support.sites import busy_world


def hourly(path, header, row, days=(2, 3)):
    lines = [f"2023-07-{day:02}T{hour:02}:00,{row(hour)}\n" for day in days for hour in range(24)]
    path.write_text(f"local_time,{header}\n" + "".join(lines))
    return path


def sun(hour):
    return 6 <= hour < 18


def setup_of(**inputs):
    return load_setup(find_site_scenario("parasol", **inputs))


def test_tomorrows_forecast_is_known_from_one_in_the_afternoon():
    forecasts = forecasts_of(Sky(*np.arange(3 * 864.0).reshape(3, -1)))
    before, after = (forecast_at(forecasts, slot)[SOLAR] for slot in (155, 156))
    assert before[:3].tolist() == [155, 160.5, 172.5]
    assert (np.isfinite(before).sum(), np.isfinite(after).sum()) == (1 + 11, 1 + 18)


def test_the_policy_sees_the_forecast_and_not_the_outcome():
    def seen(world):
        state, rows = initial_state(world), np.zeros((101, FORECAST_FEATURE_COUNT), np.float32)
        for slot in range(100):
            engine.step(world, state, np.array([0, 0.5, 0.4, 2], np.float32), rows[slot + 1])
        return rows

    world = busy_world(days=2)
    told, later = world._replace(forecasts=forecasts_of(world.sky)), np.arange(576) > 100
    other = Sky._make(part + 7 * later for part in world.sky)
    np.testing.assert_array_equal(seen(told._replace(sky=other)), seen(told))
    column = FORECAST_FEATURES.index("solar_expected_4h")
    assert seen(told)[100, column] > 1 > 0.3 > seen(world)[100, column]


def test_a_file_with_the_outcome_and_its_forecast_serves_as_both(tmp_path):
    path = hourly(
        tmp_path / "pv.csv", "power_kw,forecast_kw", lambda hour: f"{2 * sun(hour)},{3 * sun(hour)}"
    )
    setup = setup_of(pv=path, pv_forecast=path, solar_kw=4)
    assert (setup.solar_w.max(), setup.forecast.solar_w.max()) == (4000, 6000)
    assert np.isnan(setup.forecast.outside_c).all()


def test_days_that_a_forecast_does_not_cover_have_none(tmp_path):
    prices = hourly(tmp_path / "a.csv", "price_per_mwh", lambda hour: 50 + hour)
    known = hourly(tmp_path / "b.csv", "price_per_mwh", lambda hour: 60 + hour, days=(3,))
    weather = hourly(tmp_path / "w.csv", "temperature_c,ghi", lambda hour: f"21,{500 * sun(hour)}", days=(2,))
    forecast = setup_of(
        price=prices, price_forecast=known, weather_forecast=weather, objective="cost"
    ).forecast
    np.testing.assert_array_equal(
        [part[:, 144] for part in forecast], [[3250, np.nan], [21, np.nan], [np.nan, 0.072]]
    )
    with pytest.raises(InputError, match="needs --price FILE"):
        setup_of(price_forecast=known)


def test_a_synthetic_forecast_errs_about_as_much_as_a_real_one():
    setup = setup_of(synthetic_forecast=True)
    day = setup.solar_w > 200
    error = np.sqrt(np.mean((setup.forecast.solar_w - setup.solar_w)[day] ** 2)) / setup.solar_w[day].mean()
    assert 0.2 < error < 0.35 and 1.2 < (setup.forecast.outside_c - setup.outside_c).std() < 2
    assert np.isnan(setup.forecast[TARIFF]).all()


def with_prices(world, tariff):
    sky = world.sky._replace(solar_w=0 * tariff, tariff=tariff)
    return world._replace(sky=sky, forecasts=forecasts_of(sky))


def test_the_shipped_policy_gains_from_knowing_prices_that_no_usual_day_shows():
    hourly_prices = np.convolve(np.random.default_rng(0).lognormal(0, 0.8, 24 * 6), np.ones(4) / 4, "same")
    world, policy = (
        with_prices(busy_world(days=6, mean_c=10.0), hourly_prices.repeat(12)),
        find_policy("learned"),
    )
    blind = world._replace(forecasts=forecasts_of(Sky(*np.nan * np.array(world.sky))))
    told, not_told = (evaluate(Trial(one), policy).objective for one in (world, blind))
    assert told < 0.96 * not_told < evaluate(Trial(world), Fifo()).objective


@pytest.mark.parametrize("load", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("policy", ["learned", SolarRule(0.0, 0.0, 0.0, 0.0, 0.0)], ids=["learned", "never"])
def test_no_job_is_late_for_a_price_that_falls_for_ever(load, policy):
    world = with_prices(
        busy_world(days=4, load=load, deadlines_h=(2.0, 12.0)), np.geomspace(1000, 1, 4 * 288)
    )
    assert evaluate(Trial(world), Fifo()).late_jobs == 0
    assert evaluate(Trial(world), find_policy(policy) if policy == "learned" else policy).late_jobs == 0
