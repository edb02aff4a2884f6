"""The web pools' demand: measured or generated, and scaled so that each day has the same peak."""

import re
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green_sim.inputs.series_file import Quantity, read_series
from nova_green_sim.inputs.time_series import TIME, samples_of
from nova_green_sim.pools.queues import PERIOD_S
from nova_green_sim.pools.run import World
from nova_green_sim.pools.scenario import BATCH_UTILITY, PoolsScenario

DAY_PERIODS = round(DAY_S / PERIOD_S)
REQUESTS = r"(\w+_)?(count|requests?|demand|hits|rps|rate)(_\w+)?|value"
DEMAND = Quantity(
    "requests", "a number of requests", REQUESTS, r"errors?|failed|duration|bytes", ("request",), None
)


def world_of(scenario: PoolsScenario) -> World:
    """Each web pool has days of its own, which follow those of the one before."""
    webs, rng = scenario.applications - 1, np.random.default_rng([scenario.seed, 2])
    count = webs * scenario.days
    if scenario.trace:
        days = _measured(scenario.trace, scenario.day, count, scenario.read.of("trace"))
    else:
        days = _generated(count, rng)
    days *= scenario.max_demand_per_s / days.max(axis=1, keepdims=True).clip(1e-12)
    turns = np.arange(scenario.days * DAY_PERIODS) / DAY_PERIODS + rng.random()
    return World(
        scenario.servers,
        BATCH_UTILITY,
        days.reshape(webs, -1).T,
        scenario.service_rate_per_s * (1 + scenario.drift * np.sin(2 * np.pi * turns)),
        scenario.service_rate_per_s,
        scenario.max_demand_per_s,
        scenario.delay_s,
        scenario.seed,
    )


def _measured(path: Path, first_day: str | None, count: int, choices: Choices) -> Floats:
    found = read_series(path, [DEMAND], choices, f"{TIME}|period|minute")
    table, clock, (column, values) = found.table, found.clock, found.readings[0][:2]
    table.require(~(values < 0), column, "0 or more")
    samples = samples_of(table, column, clock.times_s, values, HOUR_S)
    end_s = clock.times_s.max() + samples.end_s[-1] - samples.start_s[-1]
    whole = np.arange(np.ceil(clock.times_s.min() / DAY_S), end_s // DAY_S).astype(int)
    names = [str(day)[5:] for day in whole.astype("datetime64[D]")]
    if first_day:
        parts = re.fullmatch(r"(\d\d?)-(\d\d?)", first_day.strip())
        if not parts or (day := f"{int(parts[1]):02}-{int(parts[2]):02}") not in names:
            raise InputError(f"{path}: {first_day!r} is not one of its whole days, written as MM-DD")
        whole = whole[names.index(day) :]
    if len(whole) < count:
        raise InputError(f"{path}: has {len(whole)} whole days from the first, but {count} are needed")
    found.tell(
        ["requests"], f"in {clock.times.zone}" if clock.times and clock.zoned else "as they are written"
    )
    times_s = whole[:count, None] * DAY_S + PERIOD_S * np.arange(DAY_PERIODS)
    return np.asarray(np.interp(times_s, (samples.start_s + samples.end_s) / 2, samples.values))


def _generated(count: int, rng: np.random.Generator) -> Floats:
    """A daily swing, and two surges of about an hour."""
    hours = np.arange(DAY_PERIODS) * PERIOD_S / HOUR_S
    days = 1.3 + np.cos(2 * np.pi * (hours - rng.uniform(12, 18, (count, 1))) / 24)
    for _ in range(2):
        middle_h, width_h, height = rng.uniform((6, 0.3, 1), (22, 1, 5), (count, 3)).T[:, :, None]
        days += height * np.exp(-(((hours - middle_h) / width_h) ** 2))
    return np.asarray(days)
