"""Turns what a site policy proposes into targets that are safe. The simulator compiles this module."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.features import (
    AC_SLOTS,
    CAPACITY,
    CAPACITY_SLOTS,
    REDLINE_SLOTS,
    Reading,
    Site,
    clearing_rate,
)
from nova_green.core.site.thermal import AC, FULL_FAN, SLOT_S, heat_budget_w, setting_of, thermostat

# Hosts beyond those that all the work in sight could fill are of no use, however bright the sun.
MAX_SPARE = 0.25


class Guards(NamedTuple):
    redline_c: float = 32.0
    shutdown_after_s: float = 900.0  # at the redline
    heat_margin: float = 0.06  # of the peak watts: cooled for, and kept for work that cannot wait
    urgent_reserve: float = 0.06  # of the hosts: out of reach of deferred work
    min_ac_on_s: float = 600.0
    min_ac_off_s: float = 600.0  # yields to the inlet limit
    capacity_hold_s: float = 600.0  # after a rise
    crowded: float = 0.8  # if the work that falls due needs this share of the site, it waits no longer


class Targets(NamedTuple):
    cooling: float  # a setting
    capacity: float
    release: float
    release_w: float  # deferred work starts only if the slot's mean IT watts stay within this
    budget_w: float  # the same for any work: beyond it, the inlet passes its limit
    redline: bool
    shut_down: bool  # the redline has lasted too long


def guard(
    site: Site, guards: Guards, reading: Reading, proposal: NDArray[np.float32], memory: Floats
) -> Targets:
    """`proposal` holds finite `SITE_ACTIONS`. Call it once a slot, since it counts slots in the memory."""
    room, waiting = site.room, reading.waiting
    inlet_c, outside_c = reading.inlet_c, reading.outside_c
    # Positive while the AC runs, and negative since it stopped.
    if reading.cooling == AC:
        memory[AC_SLOTS] = max(memory[AC_SLOTS], 0.0) + 1
    elif memory[AC_SLOTS]:
        memory[AC_SLOTS] = min(memory[AC_SLOTS], 0.0) - 1
    redline = inlet_c >= guards.redline_c
    memory[REDLINE_SLOTS] = memory[REDLINE_SLOTS] + 1 if redline else 0.0

    capacity, release = float(proposal[1]), float(proposal[2])
    least, most = setting_of(room, float(proposal[0])), setting_of(room, float(proposal[3]))
    if 0 < -memory[AC_SLOTS] * SLOT_S < guards.min_ac_off_s:
        least, most = min(least, FULL_FAN), min(most, FULL_FAN)
    needed = max(clearing_rate(waiting, waiting.cores_1h, 1.0), clearing_rate(waiting, waiting.cores_3h, 3.0))
    if needed > guards.crowded:
        capacity, release, most = 1.0, 1.0, AC
    in_sight = reading.busy + waiting.urgent_cores + waiting.deferred_cores
    capacity = min(capacity, in_sight + MAX_SPARE, 1 - guards.urgent_reserve)
    capacity = held(guards, min(capacity, reading.awake) if redline else max(capacity, 0.0), memory)
    release = 0.0 if redline else min(max(release, 0.0), 1.0)

    busy_w, margin_w = site.peak_w - site.idle_w, guards.heat_margin * site.peak_w
    # Work that is only now falling due mostly replaces work that ends, and can wait a slot if it does not.
    forced = min(waiting.urgent_cores + waiting.late_cores, 1 - reading.busy)
    must_w = reading.it_w + max(capacity - reading.awake, 0.0) * site.idle_w + forced * busy_w + margin_w
    wanted = min(release, capacity, in_sight + guards.heat_margin)
    want_w = must_w + max(wanted - reading.busy - forced, 0.0) * busy_w
    cooling = max(min(thermostat(room, inlet_c, outside_c, want_w), most), least)
    # On a hot day a faster fan heats the room, so more is not always enough.
    if cooling != AC and (outside_c >= inlet_c or heat_budget_w(room, cooling, inlet_c, outside_c) < must_w):
        cooling = thermostat(room, inlet_c, outside_c, must_w)
    if redline or 0 < memory[AC_SLOTS] * SLOT_S < guards.min_ac_on_s:
        cooling = AC
    budget_w = heat_budget_w(room, cooling, inlet_c, outside_c)
    shut_down = (memory[REDLINE_SLOTS] - 1) * SLOT_S >= guards.shutdown_after_s
    return Targets(cooling, capacity, release, budget_w - margin_w, budget_w, redline, shut_down)


def held(guards: Guards, capacity: float, memory: Floats) -> float:
    """Capacity does not fall soon after it rose."""
    memory[CAPACITY_SLOTS] += 1
    if capacity > memory[CAPACITY]:
        memory[CAPACITY_SLOTS] = 0
    elif memory[CAPACITY_SLOTS] * SLOT_S < guards.capacity_hold_s:
        capacity = memory[CAPACITY]
    memory[CAPACITY] = capacity
    return capacity
