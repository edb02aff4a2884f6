"""Version 2 of the site features: the hours ahead, and how the waiting work would fit into them.

A forecast is an array of [signal, span]. The first span is the slot that begins now, and each other is one
of the hours from now on. NaN is what is not known, and the usual day stands in for it. The simulator
compiles this module.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.features import (
    AVERAGE_RATE,
    BASE_LOAD,
    DAY_HOURS,
    EXPECTED_SOLAR,
    EXPECTED_SOLAR_AVERAGE,
    JOB_LOAD,
    MAX_FEATURE,
    SITE_FEATURE_COUNT,
    SITE_FEATURES,
    SOLAR_AVERAGE,
    TINY,
    USUAL_FAN,
    USUAL_SOLAR,
    USUAL_TARIFF,
    Reading,
    Site,
    Waiting,
    base_load,
    fan_load,
    usual,
)
from nova_green.core.units import HOUR_S

FORECAST_FEATURE_VERSION = 2
# A "shortfall" is the work, in hours of the whole site, that would miss its deadline if it ran only on...
FORECAST_FEATURES = (
    *SITE_FEATURES,
    "shortfall_sun",  # solar power
    "shortfall_much_cheaper",  # that, and grid energy that is much cheaper than now, with its cooling
    "shortfall_cheaper",
    "shortfall_no_dearer",
    "shortfall_little_dearer",
    "shortfall_with_ac",  # all that is no dearer than running now with the AC
    "solar_change",  # expected, from the last slot to this one
    "solar_against_expected",  # over the last hour
    "solar_expected_1h",
    "solar_expected_4h",
    "solar_expected_12h",
    "fan_load_expected_2h",
    "fan_load_expected_6h",
    "fan_load_expected_12h",
    "tariff_expected_2h",  # against now
    "tariff_expected_12h",
    "cheaper_hours",  # the share of the next 12
    "has_solar_forecast",
    "has_tariff_forecast",
    "base_load",  # the mean load that cannot wait
    "job_load",  # the mean load that can
    "load_now_cheapest",  # with the work for which no cheaper hour is left
    "planned_load",  # that, or what the sun can feed if it is more
)
FORECAST_FEATURE_COUNT = len(FORECAST_FEATURES)
SOLAR, OUTSIDE, TARIFF, SIGNAL_COUNT = range(4)  # in W, in C, and in the unit of `Reading.tariff`
FAN = OUTSIDE  # what is expected of the outside air is the load that the fan can cool with it
FORECAST_HOURS = 18
# The share of the present error that is left after an hour.
SOLAR_PERSISTENCE, FAN_PERSISTENCE, TARIFF_PERSISTENCE = 0.75, 0.85, 0.9
FAINT_SOLAR = 0.03  # of the peak watts: the ratio of smaller powers says nothing
FULL_LOAD = 0.88  # jobs never fill every core
FAN_LOAD_USED = 0.85  # beyond this share of what it can cool, the fan costs as much as the AC
HASTE = 2.0  # work that is cheapest now is started within half an hour
AC_DUTY = 0.8  # the share of the time that the AC runs for the peak watts


def no_forecast() -> Floats:
    return np.full((SIGNAL_COUNT, 1 + FORECAST_HOURS), np.nan)


def expected_hours(site: Site, reading: Reading, forecast: Floats, memory: Floats) -> Floats:
    """[signal, hour], corrected by what is measured now. Solar power is a share of the peak watts."""
    expected, limit_c = np.empty((SIGNAL_COUNT, FORECAST_HOURS)), site.room.limit_c
    around_now = reading.hour + DAY_HOURS - 0.5
    solar_error = solar_ratio(memory) - 1
    fan_now = fan_load(site, limit_c, reading.outside_c)
    # Each signal's present error: against its forecast, and against the usual day.
    outside_error_c = _or(reading.outside_c - forecast[OUTSIDE, 0], 0.0)
    tariff_error = _or(reading.tariff - forecast[TARIFF, 0], 0.0)
    fan_unusual = fan_now - usual(memory, USUAL_FAN, around_now, 1)
    tariff_unusual = reading.tariff - memory[USUAL_TARIFF + int(reading.hour) % DAY_HOURS]
    for ahead in range(FORECAST_HOURS):
        span, hour = ahead + 1, reading.hour + ahead
        solar_error *= SOLAR_PERSISTENCE
        solar = _or(forecast[SOLAR, span] / site.peak_w, usual(memory, USUAL_SOLAR, hour, 1))
        expected[SOLAR, ahead] = solar * (1 + solar_error)

        outside_error_c *= FAN_PERSISTENCE
        fan_unusual *= FAN_PERSISTENCE
        if math.isnan(forecast[OUTSIDE, span]):
            expected[FAN, ahead] = max(usual(memory, USUAL_FAN, hour, 1) + fan_unusual, 0.0)
        else:
            expected[FAN, ahead] = fan_load(site, limit_c, forecast[OUTSIDE, span] + outside_error_c)

        tariff_error *= TARIFF_PERSISTENCE
        usual_tariff = usual(memory, USUAL_TARIFF, hour, 1)
        tariff = _or(
            forecast[TARIFF, span] + tariff_error, usual_tariff + TARIFF_PERSISTENCE * tariff_unusual
        )
        expected[TARIFF, ahead], tariff_unusual = tariff, tariff - usual_tariff
    return expected


def solar_ratio(memory: Floats) -> float:
    """The last hour's solar power, against what was expected."""
    return min((memory[SOLAR_AVERAGE] + FAINT_SOLAR) / (memory[EXPECTED_SOLAR_AVERAGE] + FAINT_SOLAR), 2.0)


def ac_overhead(site: Site) -> float:
    """The AC's energy for each unit of the hosts' energy."""
    return AC_DUTY * site.room.ac_w / site.peak_w


def sunny_load(site: Site, solar: float, fan: float) -> float:
    """The load that solar power can feed and cool."""
    return max(min(solar, FAN_LOAD_USED * fan), solar / (1 + ac_overhead(site)))


def work_due_h(waiting: Waiting, job_load: float) -> Floats:
    """The work that falls due by the end of each hour, with that of the jobs which are yet to come."""
    job_h, last_h = waiting.job_s / HOUR_S, max(waiting.latest_s / HOUR_S, 1.0)
    due = np.empty(FORECAST_HOURS)
    for hour in range(1, FORECAST_HOURS + 1):
        if hour >= last_h:
            cores = waiting.deferred_cores
        elif hour <= 3:
            cores = _between(hour, 1.0, waiting.cores_1h, 3.0, waiting.cores_3h)
        elif hour <= 6:
            cores = _between(hour, 3.0, waiting.cores_3h, 6.0, waiting.cores_6h)
        else:
            cores = _between(hour, 6.0, waiting.cores_6h, last_h, waiting.deferred_cores)
        due[hour - 1] = cores * job_h + job_load * max(hour - last_h, 0.0)
    return due


def shortfall_h(site: Site, expected: Floats, due_h: Floats, base: float, most_tariff: float) -> float:
    """The work that cannot be done in time on solar power, or at `most_tariff` with its cooling."""
    done_h, worst_h, overhead = 0.0, -math.inf, ac_overhead(site)
    for hour in range(FORECAST_HOURS):
        tariff = expected[TARIFF, hour]
        load = sunny_load(site, expected[SOLAR, hour], expected[FAN, hour])
        if tariff + overhead * abs(tariff) <= most_tariff:
            load = FULL_LOAD
        elif tariff <= most_tariff:
            load = max(load, FAN_LOAD_USED * expected[FAN, hour])
        done_h += max(min(load, FULL_LOAD) - base, 0.0)
        worst_h = max(worst_h, due_h[hour] - done_h)
    return worst_h


def tariff_scale(memory: Floats) -> float:
    """Prices can be negative, and their mean near zero."""
    scale = TINY
    for hour in range(DAY_HOURS):
        scale += abs(memory[USUAL_TARIFF + hour]) / DAY_HOURS
    return scale


def forecast_features(
    site: Site, reading: Reading, forecast: Floats, memory: Floats, out: NDArray[np.float32]
) -> None:
    """Fill the columns that version 2 adds, and update the memory. Call it after `site_features`."""
    solar_before = memory[EXPECTED_SOLAR]
    usual_solar = usual(memory, USUAL_SOLAR, reading.hour + DAY_HOURS - 0.5, 1)
    memory[EXPECTED_SOLAR] = _or(forecast[SOLAR, 0] / site.peak_w, usual_solar)
    memory[EXPECTED_SOLAR_AVERAGE] += AVERAGE_RATE * (solar_before - memory[EXPECTED_SOLAR_AVERAGE])

    expected = expected_hours(site, reading, forecast, memory)
    base, job_load = memory[BASE_LOAD], max(memory[JOB_LOAD], 0.0)
    due_h = work_due_h(reading.waiting, job_load)
    tariff, scale = reading.tariff, tariff_scale(memory)
    with_ac = tariff + ac_overhead(site) * abs(tariff) + 0.01 * scale
    limits = (
        -math.inf,
        tariff - 0.15 * scale,
        tariff - 0.01 * scale,
        tariff + 0.01 * scale,
        tariff + 0.15 * scale,
        with_ac,
    )
    column = SITE_FEATURE_COUNT
    for most_tariff in limits:
        hours = shortfall_h(site, expected, due_h, base, most_tariff)
        out[column] = hours / (1 + abs(hours) / 2)
        column += 1
    cheaper = dearer = 0.0
    for hour in range(12):
        cheaper += (expected[TARIFF, hour] < tariff - 0.01 * scale) / 12
        dearer += (expected[TARIFF, hour] > tariff + 0.01 * scale) / 12
    # Only a dearer hour ahead is a reason to use the grid sooner than a deadline needs it.
    early_h = shortfall_h(site, expected, due_h, base, tariff - 0.01 * scale) - due_h[0]
    now_cheapest = (
        min(base_load(reading) + due_h[0] + HASTE * early_h, 1.0) if dearer and early_h > TINY else 0.0
    )
    solar_now = min(reading.solar_w / site.peak_w, 1.0)
    added = (
        10 * (memory[EXPECTED_SOLAR] - solar_before),
        solar_ratio(memory) - 1,
        _mean(expected, SOLAR, 1),
        _mean(expected, SOLAR, 4),
        2 * _mean(expected, SOLAR, 12),
        _mean(expected, FAN, 2) - 1,
        2 * (_mean(expected, FAN, 6) - 1),
        2 * (_mean(expected, FAN, 12) - 1),
        4 * (_mean(expected, TARIFF, 2) - tariff) / scale,
        2 * (_mean(expected, TARIFF, 12) - tariff) / scale,
        2 * cheaper,
        0.0 if math.isnan(forecast[SOLAR, 1]) else 1.0,
        0.0 if math.isnan(forecast[TARIFF, 1]) else 1.0,
        4 * base - 0.5,
        4 * job_load - 1.5,
        now_cheapest,
        max(now_cheapest, solar_now),
    )
    for value in added:
        out[column] = min(max(value, -MAX_FEATURE), MAX_FEATURE)
        column += 1


def _or(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


def _between(x: float, x0: float, y0: float, x1: float, y1: float) -> float:
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def _mean(expected: Floats, signal: int, hours: int) -> float:
    total = 0.0
    for hour in range(hours):
        total += expected[signal, hour]
    return total / hours
