"""Forecasts that are made from the outcome, with errors like those of real day-ahead forecasts.

All arrays are [day, slot]. benchmarks/parasol.py compares the solar errors with those of Elia's forecasts.
"""

import numpy as np
from scipy import ndimage, signal

from nova_green.core.arrays import Floats
from nova_green_sim.site.scenario import CARBON, COST
from nova_green_sim.site.world import HOUR_SLOTS, Sky

CLEAR_DAYS = 15  # the brightest of so many days shows the clear sky
BLUR_H = 3  # no forecast knows of single clouds
# The standard deviation of each error, and the hours in which its correlation falls to 1/e.
SOLAR_ERROR, SOLAR_ERROR_H = 0.16, 3.5  # as a share of the clear sky's power; from Elia's year 2023
OUTSIDE_ERROR_C, OUTSIDE_ERROR_H = 1.5, 8.0  # assumed
CARBON_ERROR, CARBON_ERROR_H = 0.07, 12.0  # as a share; assumed


def wander(shape: tuple[int, ...], hours: float, rng: np.random.Generator) -> Floats:
    """Noise with a standard deviation of about 1, which changes smoothly over `hours`."""
    slots, kept = int(np.prod(shape)), np.exp(-1 / hours)
    shocks = rng.standard_normal(slots // HOUR_SLOTS + 2)
    shocks[1:] *= np.sqrt(1 - kept**2)
    hourly = signal.lfilter([1], [1, -kept], shocks)
    return np.interp(np.arange(slots) / HOUR_SLOTS, np.arange(len(hourly)), hourly).reshape(shape)


def blurred(values: Floats, hours: float) -> Floats:
    return ndimage.uniform_filter1d(values.ravel(), int(hours * HOUR_SLOTS) + 1).reshape(values.shape)


def clear_sky_w(solar_w: Floats) -> Floats:
    return ndimage.maximum_filter1d(blurred(solar_w, 1), CLEAR_DAYS, axis=0).clip(0)


def solar_forecast_w(solar_w: Floats, rng: np.random.Generator) -> Floats:
    clear_w = clear_sky_w(solar_w)
    clearness = blurred(solar_w, BLUR_H) / np.maximum(blurred(clear_w, BLUR_H), 1e-6)
    return clear_w * np.clip(clearness + SOLAR_ERROR * wander(solar_w.shape, SOLAR_ERROR_H, rng), 0.02, 1.0)


def outside_forecast_c(outside_c: Floats, rng: np.random.Generator) -> Floats:
    return blurred(outside_c, BLUR_H) + OUTSIDE_ERROR_C * wander(outside_c.shape, OUTSIDE_ERROR_H, rng)


def carbon_forecast(carbon: Floats, rng: np.random.Generator) -> Floats:
    return blurred(carbon, BLUR_H) * (1 + CARBON_ERROR * wander(carbon.shape, CARBON_ERROR_H, rng))


def synthetic_forecast(outcome: Sky, objective: str, rng: np.random.Generator) -> Sky:
    """Prices have no error, since a day-ahead market fixes them."""
    solar_w, outside_c = solar_forecast_w(outcome.solar_w, rng), outside_forecast_c(outcome.outside_c, rng)
    if objective == CARBON:
        return Sky(solar_w, outside_c, carbon_forecast(outcome.tariff, rng))
    return Sky(solar_w, outside_c, outcome.tariff if objective == COST else np.nan * outcome.tariff)
