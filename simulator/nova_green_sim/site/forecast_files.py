"""A scenario's files of forecasts, laid over the slots of its weather."""

from datetime import timedelta
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.errors import InputError
from nova_green.formats.notes import doubt, tell
from nova_green_sim.inputs import solar_and_grid
from nova_green_sim.inputs.weather import Weather, read_weather
from nova_green_sim.site.scenario import CARBON, COST, SiteScenario
from nova_green_sim.site.world import DAY_SLOTS, HOUR_SLOTS, Sky


def read_forecasts(scenario: SiteScenario, weather: Weather, full_sun_w: float, pv_scale: float) -> Sky:
    """NaN where there is none. The two factors are those that turn the outcome's files into watts."""
    solar_w = outside_c = tariff = np.full(len(weather.sun), np.nan)
    choices = scenario.read
    if path := scenario.weather_forecast:
        forecast = read_weather(path, choices.of("weather_forecast"))
        outside_c = _checked(path, _on_days_of(weather, forecast, forecast.outside_c))
        if not scenario.pv:
            solar_w = full_sun_w * _on_days_of(weather, forecast, forecast.sun)
    if path := scenario.pv_forecast:
        series = solar_and_grid.read_pv(path, choices.of("pv_forecast"), is_forecast=True)
        solar_w = pv_scale * _checked(path, solar_and_grid.on_slots(series, weather))
    for objective, key, read in (
        (CARBON, "carbon_forecast", solar_and_grid.read_carbon),
        (COST, "price_forecast", solar_and_grid.read_price),
    ):
        if (path := getattr(scenario, key)) and scenario.objective != objective:
            doubt(path, f"it is not used without --objective {objective}")
        elif path:
            tariff = (
                _checked(path, solar_and_grid.on_slots(read(path, choices.of(key), True), weather)) / 1000
            )
    return Sky(solar_w, outside_c, tariff)


def _on_days_of(weather: Weather, forecast: Weather, values: Floats) -> Floats:
    """From the same day, or else from the same month and day of another year."""
    # Each file's zone may be a guess from its sun, and both are of one place.
    shift = round((weather.utc_offset_h - forecast.utc_offset_h) * HOUR_SLOTS)
    days = np.roll(values, shift if abs(shift) <= HOUR_SLOTS else 0).reshape(-1, DAY_SLOTS)
    by_date = {forecast.first_day + timedelta(number): day for number, day in enumerate(days)}
    by_name = {(date.month, date.day): day for date, day in by_date.items()}
    dates, nothing = (
        (weather.first_day + timedelta(n) for n in range(weather.days)),
        np.full(DAY_SLOTS, np.nan),
    )
    return np.concatenate([by_date.get(date, by_name.get((date.month, date.day), nothing)) for date in dates])


def _checked(path: Path, values: Floats) -> Floats:
    covered = solar_and_grid.covered_days(values)
    if not covered.any():
        raise InputError(f"{path}: has no whole day of the year in common with the weather")
    if not covered.all():
        tell(path, f"it covers {covered.sum()} of the weather's days, and the others have no forecast")
    return values
