"""Turns what a site policy proposes into targets that are safe. The simulator compiles this module."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.features import (
    AC_SLOTS,
    BASE_LOAD,
    CAPACITY,
    CAPACITY_SLOTS,
    JOB_LOAD,
    REDLINE_SLOTS,
    Reading,
    Site,
    base_load,
    clearing_rate,
)
from nova_green.core.site.thermal import AC, FULL_FAN, SLOT_S, Room, heat_budget_w, setting_of, thermostat

# The most capacity that is kept awake beyond all running and waiting work, however bright the sun is.
MAX_SPARE = 0.25
# A busy site is slow to catch up after a run of long jobs. So it counts as crowded sooner: at this share,
# less its mean load.
CROWDED_AND_LOAD = 1.1
LEAST_CROWDED = 0.3  # in a site's first hours, one large submission can pass for its mean load


class Guards(NamedTuple):
    redline_c: float = 32.0
    shutdown_after_s: float = 900.0  # at the redline
    heat_margin: float = 0.06  # of the peak watts: cooled for, and kept for work that cannot wait
    urgent_reserve: float = 0.06  # of the hosts: out of reach of deferred work
    min_ac_on_s: float = 600.0
    min_ac_off_s: float = 600.0  # ignored if the inlet would pass its limit
    capacity_hold_s: float = 600.0  # after a rise
    crowded: float = 0.8  # if the work that falls due needs this share of what is free, it waits no longer


class Targets(NamedTuple):
    cooling: float  # a setting
    capacity: float  # the share of the hosts to keep awake
    release: float  # deferred work starts while a smaller share of the cores is busy
    release_w: float  # deferred work starts only if the slot's mean IT watts stay within this
    budget_w: float  # the same for any work: beyond it, the inlet passes its limit
    redline: bool
    shut_down: bool  # the redline has lasted too long


def guard(
    site: Site, guards: Guards, reading: Reading, proposal: NDArray[np.float32], memory: Floats
) -> Targets:
    """`proposal` holds finite `SITE_ACTIONS`. Call it once a slot, since it counts slots in the memory."""
    room, waiting = site.room, reading.waiting
    redline = reading.inlet_c >= guards.redline_c
    _count_slots(reading, redline, memory)
    ac_must_stay_on = 0 < memory[AC_SLOTS] * SLOT_S < guards.min_ac_on_s
    ac_should_stay_off = 0 < -memory[AC_SLOTS] * SLOT_S < guards.min_ac_off_s
    shut_down = (memory[REDLINE_SLOTS] - 1) * SLOT_S >= guards.shutdown_after_s

    capacity, release = float(proposal[1]), float(proposal[2])
    least_cooling, most_cooling = setting_of(room, float(proposal[0])), setting_of(room, float(proposal[3]))
    if ac_should_stay_off:
        least_cooling, most_cooling = min(least_cooling, FULL_FAN), min(most_cooling, FULL_FAN)
    if deadlines_at_risk(guards, reading, memory):
        capacity, release, most_cooling = 1.0, 1.0, AC

    all_work = reading.busy + waiting.urgent_cores + waiting.deferred_cores
    capacity = min(capacity, all_work + MAX_SPARE, 1 - guards.urgent_reserve)
    if redline:
        capacity, release = min(capacity, reading.awake), 0.0
    else:
        capacity, release = max(capacity, 0.0), min(max(release, 0.0), 1.0)
    capacity = held_capacity(guards, capacity, memory)

    margin_w = guards.heat_margin * site.peak_w
    if redline or ac_must_stay_on:
        cooling = AC
    else:
        wanted_busy = min(release, capacity, all_work + guards.heat_margin)
        certain_w, wanted_w = _heat_w(site, reading, capacity, wanted_busy, margin_w)
        cooling = _cooling(room, reading, certain_w, wanted_w, least_cooling, most_cooling)
    budget_w = heat_budget_w(room, cooling, reading.inlet_c, reading.outside_c)
    return Targets(cooling, capacity, release, budget_w - margin_w, budget_w, redline, shut_down)


def deadlines_at_risk(guards: Guards, reading: Reading, memory: Floats) -> bool:
    """Whether the waiting work needs so much of the site that it must run now, whatever the energy costs."""
    waiting = reading.waiting
    if reading.busy + waiting.deferred_cores <= 1:
        return False  # all could start at once, however long they then run
    cores_per_h = max(waiting.cores_per_h, waiting.cores_1h, waiting.cores_3h / 3)
    crowded = min(guards.crowded, CROWDED_AND_LOAD - memory[BASE_LOAD] - memory[JOB_LOAD])
    return clearing_rate(waiting, cores_per_h, 1.0) > max(crowded, LEAST_CROWDED) * (1 - base_load(reading))


def most_busy(site: Site, reading: Reading, targets: Targets) -> float:
    """The largest share of the site's CPUs whose heat the slot's cooling can remove."""
    return reading.busy + (targets.release_w - reading.it_w) / max(site.peak_w - site.idle_w, 1.0)


def _count_slots(reading: Reading, redline: bool, memory: Floats) -> None:
    # The count is positive while the AC runs, negative since it stopped, and 0 if it has never run.
    if reading.cooling == AC:
        memory[AC_SLOTS] = max(memory[AC_SLOTS], 0.0) + 1
    elif memory[AC_SLOTS] != 0:
        memory[AC_SLOTS] = min(memory[AC_SLOTS], 0.0) - 1
    memory[REDLINE_SLOTS] = memory[REDLINE_SLOTS] + 1 if redline else 0.0


def _heat_w(
    site: Site, reading: Reading, capacity: float, wanted_busy: float, margin_w: float
) -> tuple[float, float]:
    """The watts that must be cooled in any case, and the watts if the released work starts too."""
    waiting, busy_w = reading.waiting, site.peak_w - site.idle_w
    # Work that is only now falling due mostly replaces work that ends, and can wait a slot if it does not.
    forced = min(waiting.urgent_cores + waiting.late_cores, 1 - reading.busy)
    certain_w = reading.it_w + max(capacity - reading.awake, 0.0) * site.idle_w + forced * busy_w + margin_w
    return certain_w, certain_w + max(wanted_busy - reading.busy - forced, 0.0) * busy_w


def _cooling(
    room: Room, reading: Reading, certain_w: float, wanted_w: float, least: float, most: float
) -> float:
    """The setting for `wanted_w` within the policy's bounds, unless that is unsafe for `certain_w`."""
    inlet_c, outside_c = reading.inlet_c, reading.outside_c
    cooling = max(min(thermostat(room, inlet_c, outside_c, wanted_w), most), least)
    if cooling == AC:
        return cooling
    # On a hot day a faster fan heats the room, so the policy's least speed can be unsafe too.
    fan_would_heat = outside_c >= inlet_c
    too_weak = heat_budget_w(room, cooling, inlet_c, outside_c) < certain_w
    if fan_would_heat or too_weak:
        return thermostat(room, inlet_c, outside_c, certain_w)
    return cooling


def held_capacity(guards: Guards, capacity: float, memory: Floats) -> float:
    """Capacity does not fall soon after it rose."""
    memory[CAPACITY_SLOTS] += 1
    if capacity > memory[CAPACITY]:
        memory[CAPACITY_SLOTS] = 0
    elif memory[CAPACITY_SLOTS] * SLOT_S < guards.capacity_hold_s:
        capacity = memory[CAPACITY]
    memory[CAPACITY] = capacity
    return capacity
