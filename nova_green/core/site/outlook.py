"""When a waiting job is likely to start. It is an estimate for its user, and nothing is decided by it."""

import enum
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.features import BASE_LOAD, Reading, Site
from nova_green.core.site.forecast import (
    FAN,
    FULL_LOAD,
    SOLAR,
    TARIFF,
    expected_hours,
    sunny_load,
    tariff_scale,
)

LEAST_LOAD = 0.02  # less solar power than this starts no job
FLAT_TARIFF = 0.02  # of its usual size: a smaller range is not worth waiting for


class Cause(enum.StrEnum):
    SUN = "sun"
    TARIFF = "tariff"
    DEADLINE = "deadline"


class Outlook(NamedTuple):
    """For each of the coming hours. Controllers store it in a site's status."""

    sunny: list[float]  # the share of the site that solar power could keep busy with jobs
    tariff: list[float]  # as shares of its usual size
    open_load: float  # the share that jobs can have at most


def outlook_of(site: Site, reading: Reading, forecast: Floats, memory: Floats) -> Outlook:
    expected = expected_hours(site, reading, forecast, memory)
    loads = np.array([sunny_load(site, *hour) for hour in expected[[SOLAR, FAN]].T.tolist()])
    open_load = max(FULL_LOAD - float(memory[BASE_LOAD]), LEAST_LOAD)
    sunny = np.minimum(loads - memory[BASE_LOAD], open_load)
    sunny[sunny < LEAST_LOAD] = 0.0
    tariff = expected[TARIFF] / tariff_scale(memory)
    return Outlook(sunny.round(3).tolist(), tariff.round(3).tolist(), round(open_load, 3))


def expected_start_h(outlook: Outlook, due_h: float, ahead_h: float) -> tuple[float, Cause]:
    """From now. `ahead_h` is the work that goes first, in hours of the whole site."""
    hours = np.clip(due_h - np.arange(len(outlook.sunny)), 0, 1)  # how much of each is left to the job
    sunny, tariff = np.array(outlook.sunny), np.array(outlook.tariff)
    if (start_h := _turn_h(sunny, hours, ahead_h)) is not None:
        return start_h, Cause.SUN
    levels = np.unique(tariff[hours > 0])
    # At the dearest level there is nothing left to wait for.
    for level in levels[levels < levels.max(initial=-np.inf) - FLAT_TARIFF].tolist():
        if (
            start_h := _turn_h(np.where(tariff <= level, outlook.open_load, sunny), hours, ahead_h)
        ) is not None:
            return start_h, Cause.TARIFF if tariff[int(start_h)] <= level else Cause.SUN
    return max(due_h, 0.0), Cause.DEADLINE


def _turn_h(load: Floats, hours: Floats, ahead_h: float) -> float | None:
    """When the work ahead is done, if jobs run at `load` in each hour."""
    done_h = (load * hours).cumsum()
    if (hour := int(done_h.searchsorted(ahead_h, side="right"))) == len(load):
        return None
    return float(hour + hours[hour] - (done_h[hour] - ahead_h) / load[hour])
