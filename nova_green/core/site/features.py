"""What a site policy sees at the start of a slot.

Work and hosts are shares of the site's cores, and watts are shares of its peak, so that one policy serves
any size. The simulator compiles this module, so it is written in scalars and allocates nothing per slot.

The "usual day" is a moving average, for each hour of the day, of the solar power, the tariff and the load
that the fan can cool. It stands in where there is no forecast. `forecast.py` adds the features of version 2.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import AC, FULL_FAN, SLOT_S, Room, cooling_w, heat_budget_w, thermostat
from nova_green.core.units import DAY_S, HOUR_S

SITE_FEATURE_VERSION = 1
# The state of GreenDRL, section 3.3.
PAPER_FEATURES = (
    "hour_sin",
    "hour_cos",
    "solar",
    "solar_average",
    "urgent_jobs",
    "deferred_jobs",
    "urgent_wait",
    "urgent_cores",
    "earliest_deadline",
    "late_jobs",
    "late_cores",
    "due_jobs",
    "due_cores",
    "inlet",
    "inlet_before",
    "outside",
    "outside_before",
    "fan",
    "ac",
    "inlet_trend",
    "outside_trend",
    "awake",
    "idle",
)
SITE_FEATURES = (
    *PAPER_FEATURES,
    "busy",
    "solar_load",  # the load that the sun alone could feed
    "fan_load",  # the load that the fan alone could cool for good
    "fan_load_now",  # the same for this slot alone, in which a cool room helps
    "cooling_needed",  # the watts that the thermostat would spend on the present load
    "ac_new",  # the AC started in the last slot
    "ac_size",
    "surplus",  # solar power beyond the present load
    "rate_1h",  # the load that would clear the work due within an hour just in time
    "rate_3h",
    "rate_6h",
    "rate_12h",  # the same, for all waiting work
    "solar_rise",  # on a usual day, from now to an hour later
    "solar_unusual",  # now, against a usual day
    "solar_next_4h",  # on a usual day
    "solar_next_12h",
    "fan_load_next_4h",  # on a usual day
    "fan_load_next_12h",
    "tariff",  # now, against the usual mean
    "tariff_next_4h",  # on a usual day, against now
    "tariff_next_12h",
)
SITE_FEATURE_COUNT = len(SITE_FEATURES)
# A policy gives these four shares for each row of features.
SITE_ACTIONS = (
    "cooling",  # at least this much; see `thermal.setting_of`
    "capacity",  # hosts awake
    "release",  # deferred work starts while fewer cores than this are busy
    "cooling_cap",  # the most cooling that may be spent to let that work start
)

DAY_HOURS = 24
DEADLINE_SCALE_S = 12 * HOUR_S
TEMPERATURE_SCALE_C = 5.0
MAX_FEATURE = 4.0  # a faulty sensor must not take a network far from what it was trained on
AVERAGE_RATE = SLOT_S / HOUR_S
USUAL_RATE = 0.04  # a slot's weight in its hour of the usual day, so that a day counts for about 40%
LOAD_RATE = SLOT_S / DAY_S
TINY = 1e-9


class Site(NamedTuple):
    idle_w: float  # with every host awake and empty
    peak_w: float  # with every core busy
    room: Room


class Waiting(NamedTuple):
    """The two queues. `..._jobs` are jobs for each core of the site, and `..._cores` are shares."""

    urgent_jobs: float = 0.0
    urgent_cores: float = 0.0
    urgent_wait_s: float = 0.0  # of the oldest
    deferred_jobs: float = 0.0
    deferred_cores: float = 0.0
    earliest_s: float = DEADLINE_SCALE_S  # until the first deadline
    late_jobs: float = 0.0
    late_cores: float = 0.0
    due_jobs: float = 0.0  # must start in this slot, the late ones included
    due_cores: float = 0.0
    cores_1h: float = 0.0  # must start within an hour
    cores_3h: float = 0.0
    cores_6h: float = 0.0
    job_s: float = 0.0  # how long a core has been held by the jobs that have ended
    latest_s: float = DEADLINE_SCALE_S  # until the last deadline
    running_cores: float = 0.0  # held by jobs that were allowed to wait
    cores_per_h: float = 0.0  # the steadiest pace of starts that would meet every deadline


class Reading(NamedTuple):
    hour: float  # of the day, local, from 0 to 24
    solar_w: float  # in the slot that has just ended
    tariff: float  # the carbon or price of grid energy, in any unit; constant to minimise energy
    inlet_c: float
    outside_c: float
    cooling: float  # the setting in force
    it_w: float
    busy: float
    awake: float
    waiting: Waiting


# Places in the memory, an array that the caller keeps from slot to slot.
SEEN, SOLAR_AVERAGE, INLET, OUTSIDE, INLET_TREND, OUTSIDE_TREND = range(6)
AC_SLOTS, CAPACITY, CAPACITY_SLOTS, REDLINE_SLOTS = range(6, 10)  # `guards.guard` writes these four
HOUR_SLOTS, USUAL_SOLAR, USUAL_TARIFF, USUAL_FAN, _NEXT = range(10, 10 + 5 * DAY_HOURS, DAY_HOURS)
# Controllers store the memory, so places are only ever added.
LOAD_SLOTS, BASE_LOAD, JOB_LOAD, WAITING_WORK = range(_NEXT, _NEXT + 4)
EXPECTED_SOLAR, EXPECTED_SOLAR_AVERAGE, MEMORY_SIZE = range(_NEXT + 4, _NEXT + 7)  # of `forecast_features`


def new_memory() -> Floats:
    return np.zeros(MEMORY_SIZE)


def fan_load(site: Site, inlet_c: float, outside_c: float) -> float:
    """The share of the peak watts that the fan at full speed can cool for one slot."""
    return min(max(heat_budget_w(site.room, FULL_FAN, inlet_c, outside_c) / site.peak_w, 0.0), 1.5)


def remember_signals(
    site: Site, hour: float, solar_w: float, outside_c: float, tariff: float, memory: Floats
) -> None:
    """Fold a slot into the usual day."""
    fan = fan_load(site, site.room.limit_c, outside_c)
    if not memory[SEEN]:
        memory[USUAL_FAN : USUAL_FAN + DAY_HOURS] = fan
        memory[USUAL_TARIFF : USUAL_TARIFF + DAY_HOURS] = tariff
    memory[SEEN] += 1
    solar, now = solar_w / site.peak_w, int(hour) % DAY_HOURS
    memory[SOLAR_AVERAGE] += max(AVERAGE_RATE, 1 / memory[SEEN]) * (solar - memory[SOLAR_AVERAGE])
    memory[HOUR_SLOTS + now] += 1
    rate = max(USUAL_RATE, 1 / memory[HOUR_SLOTS + now])
    memory[USUAL_SOLAR + now] += rate * (solar - memory[USUAL_SOLAR + now])
    memory[USUAL_FAN + now] += rate * (fan - memory[USUAL_FAN + now])
    memory[USUAL_TARIFF + now] += rate * (tariff - memory[USUAL_TARIFF + now])


def usual(memory: Floats, series: int, from_hour: float, hours: int) -> float:
    """The mean of the usual day over some hours."""
    first, part = int(from_hour), from_hour % 1
    total = part * (memory[series + (first + hours) % DAY_HOURS] - memory[series + first % DAY_HOURS])
    for hour in range(first, first + hours):
        total += memory[series + hour % DAY_HOURS]
    return total / hours


def base_load(reading: Reading) -> float:
    """The share of the cores that is busy with work which could not wait."""
    return max(reading.busy - reading.waiting.running_cores, 0.0)


def _remember_loads(reading: Reading, memory: Floats) -> None:
    """The work that arrived in a slot is the work that ran, and the growth of the work that waits."""
    waiting = reading.waiting
    work = waiting.deferred_cores * waiting.job_s / SLOT_S
    arrived = waiting.running_cores + (work - memory[WAITING_WORK] if memory[LOAD_SLOTS] else 0.0)
    memory[WAITING_WORK] = work
    memory[LOAD_SLOTS] += 1
    rate = max(LOAD_RATE, 1 / memory[LOAD_SLOTS])
    memory[BASE_LOAD] += rate * (base_load(reading) - memory[BASE_LOAD])
    memory[JOB_LOAD] += rate * (arrived - memory[JOB_LOAD])


def clearing_rate(waiting: Waiting, cores: float, hours: float) -> float:
    """The share of the site that must be busy to run waiting jobs of `cores` within `hours`."""
    return cores * waiting.job_s / (hours * HOUR_S)


def site_features(site: Site, reading: Reading, memory: Floats, out: NDArray[np.float32]) -> None:
    """Fill `out` with `SITE_FEATURES`, and update the memory. Call it once a slot."""
    room, waiting, hour = site.room, reading.waiting, reading.hour
    if not memory[INLET]:
        memory[INLET], memory[OUTSIDE] = reading.inlet_c, reading.outside_c
    inlet_before_c, outside_before_c = memory[INLET], memory[OUTSIDE]
    memory[INLET], memory[OUTSIDE] = reading.inlet_c, reading.outside_c
    memory[INLET_TREND] += AVERAGE_RATE * (reading.inlet_c - inlet_before_c - memory[INLET_TREND])
    memory[OUTSIDE_TREND] += AVERAGE_RATE * (reading.outside_c - outside_before_c - memory[OUTSIDE_TREND])
    remember_signals(site, hour, reading.solar_w, reading.outside_c, reading.tariff, memory)
    _remember_loads(reading, memory)

    solar = reading.solar_w / site.peak_w
    half_ago = hour + DAY_HOURS - 0.5
    usual_solar = usual(memory, USUAL_SOLAR, half_ago, 1)
    # Prices can be negative, and their mean near zero.
    mean_tariff, tariff_scale = 0.0, TINY
    for place in range(USUAL_TARIFF, USUAL_TARIFF + DAY_HOURS):
        mean_tariff += memory[place] / DAY_HOURS
        tariff_scale += abs(memory[place]) / DAY_HOURS
    from_paper = (
        math.sin(2 * math.pi * hour / DAY_HOURS),
        math.cos(2 * math.pi * hour / DAY_HOURS),
        solar,
        memory[SOLAR_AVERAGE],
        10 * waiting.urgent_jobs,
        waiting.deferred_jobs / 10,
        waiting.urgent_wait_s / SLOT_S,
        waiting.urgent_cores,
        waiting.earliest_s / DEADLINE_SCALE_S,
        10 * waiting.late_jobs,
        waiting.late_cores,
        10 * waiting.due_jobs,
        waiting.due_cores,
        (reading.inlet_c - room.limit_c) / TEMPERATURE_SCALE_C,
        (inlet_before_c - room.limit_c) / TEMPERATURE_SCALE_C,
        max((reading.outside_c - room.limit_c) / TEMPERATURE_SCALE_C + 1, -2.0),
        max((outside_before_c - room.limit_c) / TEMPERATURE_SCALE_C + 1, -2.0),
        0.0 if reading.cooling == AC else reading.cooling / FULL_FAN,
        1.0 if reading.cooling == AC else 0.0,
        memory[INLET_TREND],
        5 * memory[OUTSIDE_TREND],
        reading.awake,
        reading.awake - reading.busy,
    )
    added = (
        reading.busy,
        min(solar, 1.0),
        fan_load(site, room.limit_c, reading.outside_c),
        fan_load(site, reading.inlet_c, reading.outside_c),
        2 * cooling_w(room, thermostat(room, reading.inlet_c, reading.outside_c, reading.it_w)) / site.peak_w,
        1.0 if reading.cooling == AC and memory[AC_SLOTS] <= 0 else 0.0,
        room.ac_w / site.peak_w,
        min(max(2 * (reading.solar_w - reading.it_w) / site.peak_w, -1.0), 1.5),
        clearing_rate(waiting, waiting.cores_1h, 1.0),
        clearing_rate(waiting, waiting.cores_3h, 3.0),
        clearing_rate(waiting, waiting.cores_6h, 6.0),
        clearing_rate(waiting, waiting.deferred_cores, 12.0),
        2 * (usual(memory, USUAL_SOLAR, half_ago + 1, 1) - usual_solar),
        solar - usual_solar,
        usual(memory, USUAL_SOLAR, hour, 4),
        usual(memory, USUAL_SOLAR, hour, 12),
        2 * (usual(memory, USUAL_FAN, hour, 4) - 1),
        2 * (usual(memory, USUAL_FAN, hour, 12) - 1),
        2 * (reading.tariff - mean_tariff) / tariff_scale,
        2 * (usual(memory, USUAL_TARIFF, hour, 4) - reading.tariff) / tariff_scale,
        2 * (usual(memory, USUAL_TARIFF, hour, 12) - reading.tariff) / tariff_scale,
    )
    for column, value in enumerate(from_paper + added):
        out[column] = min(max(value, -MAX_FEATURE), MAX_FEATURE)
