"""One slot of a site: the targets take effect, jobs come and go event by event, and the room follows."""

import math

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.features import (
    DEADLINE_SCALE_S,
    SITE_ACTIONS,
    SITE_FEATURE_COUNT,
    Reading,
    Waiting,
    remember_signals,
    site_features,
)
from nova_green.core.site.forecast import forecast_features
from nova_green.core.site.guards import Targets, guard
from nova_green.core.site.solar_rule import SolarRule, solar_rule
from nova_green.core.site.thermal import SLOT_S, cooling_w, next_inlet_c, thermostat
from nova_green.core.units import HOUR_S
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.site import dispatch, heap, hosts
from nova_green_sim.site.world import (
    ASLEEP,
    DAY_SLOTS,
    HORIZON_SLOTS,
    HOUR_SLOTS,
    TIMERS,
    URGENT,
    WAKING,
    Sky,
    State,
    World,
    forecast_at,
)

Row = NDArray[np.float32]
ACTION_COUNT = len(SITE_ACTIONS)
# In place of a cooling setting: the baselines' thermostat, which is told the slot's mean IT watts.
ORACLE_COOLING = -1.0
JOB_MEMORY = 1 - 1 / (2 * DAY_SLOTS)  # of run times, from one slot to the next
SHARE_ERROR = 1e-4  # in hosts: a share in single precision must not round up to one more
_forecast_at = compiled(forecast_at)


@inlined
def pass_time(world: World, state: State, until_s: float) -> None:
    now = state.now[0]
    span_s, now.time_s = until_s - now.time_s, until_s
    now.it_j += span_s * (now.awake * world.cluster.idle_w + now.running * dispatch.core_w(world))
    now.awake_s += span_s * now.awake
    now.backlog_core_s -= span_s * now.running
    now.held_core_s += span_s * now.running
    state.meters[now.slot].urgent_queued_s += span_s * now.urgent_jobs


@inlined
def run_events(world: World, state: State, targets: Targets) -> None:
    now, jobs, failures, timers = state.now[0], world.jobs, world.failures, TIMERS * world.cluster.cores
    end_s = (now.slot + 1) * SLOT_S
    while True:
        dispatch.dispatch(world, state, targets)
        timer_s = heap.first_s(state, timers)
        arrival_s = jobs.arrival_s[now.arrived] if now.arrived < len(jobs.cores) else math.inf
        failure_s = failures.time_s[now.failures] if now.failures < len(failures.host) else math.inf
        due_s = now.first_due_s if now.first_due_s > now.time_s else math.inf
        time_s = min(timer_s, arrival_s, failure_s, due_s, end_s)
        pass_time(world, state, time_s)
        if time_s == end_s:
            return
        if time_s == timer_s:
            item = heap.pop(state, timers)
            if item < 0:
                hosts.on_timer(world, state, ~item)
            else:
                host = state.hosts[state.host_of[item]]
                host.jobs -= 1
                now.released -= jobs.cores[item] * (jobs.deadline_s[item] > 0)
                hosts.move(world, state, state.host_of[item], host.tier, host.free + jobs.cores[item])
        elif time_s == arrival_s:
            dispatch.arrive(world, state)
        elif time_s == failure_s:
            hosts.crash(world, state, failures.host[now.failures], failures.fatal[now.failures])
            now.failures += 1


@inlined
def close_slot(world: World, state: State, cooling: float) -> None:
    now, room = state.now[0], world.site.room
    meter, outside_c = state.meters[now.slot], world.sky.outside_c[now.slot]
    meter.it_w, meter.hosts_awake = now.it_j / SLOT_S, now.awake_s / SLOT_S
    if cooling == ORACLE_COOLING:
        cooling = thermostat(room, now.inlet_c, outside_c, meter.it_w)
    meter.cooling = now.cooling = cooling
    meter.cooling_w = cooling_w(room, cooling)
    meter.inlet_c = now.inlet_c = next_inlet_c(room, cooling, now.inlet_c, outside_c, meter.it_w)
    meter.backlog_core_s = now.backlog_core_s
    meter.urgent_wait_s += meter.urgent_queued_s
    now.it_j = now.awake_s = 0.0
    now.held_core_s *= JOB_MEMORY
    now.started_cores *= JOB_MEMORY
    now.slot += 1
    state.due[now.slot].jobs += state.due[now.slot - 1].jobs
    state.due[now.slot].cores += state.due[now.slot - 1].cores


@compiled
def run_slot(world: World, state: State, targets: Targets) -> None:
    if targets.shut_down:
        for number in range(len(state.hosts)):
            if state.hosts[number].tier <= WAKING:
                hosts.stop(world, state, number, ASLEEP)
    else:
        hosts.set_capacity(world, state, math.ceil(targets.capacity * world.cluster.hosts - SHARE_ERROR))
    run_events(world, state, targets)
    close_slot(world, state, targets.cooling)


@inlined
def reading_of(world: World, state: State) -> Reading:
    """Only what a controller could know as the slot begins: no run time, and no sun yet to come."""
    now, cluster, sky = state.now[0], world.cluster, world.sky
    slot, cores = now.slot, cluster.hosts * cluster.cores
    late, due = state.due[slot], state.due[slot + 1]
    within = within_1h = within_3h = late.cores
    pace = now.deferred_cores * HOUR_S / max(now.last_due_s - now.time_s, HOUR_S)
    for ahead in range(1, HORIZON_SLOTS + 1):
        within += state.due[slot + ahead].cores
        pace = max(pace, within * HOUR_SLOTS / max(ahead, HOUR_SLOTS))
        within_1h = within if ahead <= HOUR_SLOTS else within_1h
        within_3h = within if ahead <= 3 * HOUR_SLOTS else within_3h
    waiting = Waiting(
        now.urgent_jobs / cores,
        now.urgent_cores / cores,
        max(now.time_s - dispatch.earliest(world, state, URGENT, cluster.cores)[1], 0.0),
        now.deferred_jobs / cores,
        now.deferred_cores / cores,
        min(now.first_due_s - now.time_s, DEADLINE_SCALE_S),
        late.jobs / cores,
        late.cores / cores,
        (late.jobs + due.jobs) / cores,
        (late.cores + due.cores) / cores,
        within_1h / cores,
        within_3h / cores,
        within / cores,
        now.held_core_s / max(now.started_cores, 1.0),
        max(now.last_due_s - now.time_s, 0.0),
        now.released / cores,
        pace / cores,
    )
    present = min(slot, len(sky.tariff) - 1)
    return Reading(
        slot % DAY_SLOTS / HOUR_SLOTS,
        sky.solar_w[slot - 1] if slot else 0.0,
        sky.tariff[present],
        now.inlet_c,
        sky.outside_c[present],
        now.cooling,
        dispatch.committed_w(world, state),
        now.busy / cores,
        now.awake / cluster.hosts,
        waiting,
    )


@compiled
def observe(world: World, state: State, features: Row) -> None:
    """Once for each slot. `step` does it for the next. The length of `features` selects their version."""
    reading = reading_of(world, state)
    site_features(world.site, reading, state.memory, features)
    if len(features) > SITE_FEATURE_COUNT:
        forecast = _forecast_at(world.forecasts, state.now[0].slot)
        forecast_features(world.site, reading, forecast, state.memory, features)


@compiled
def step(world: World, state: State, proposal: Row, features: Row) -> None:
    """Run a slot on a policy's proposal, as the guards leave it."""
    run_slot(world, state, guard(world.site, world.guards, reading_of(world, state), proposal, state.memory))
    observe(world, state, features)


@compiled
def recall(world: World, state: State, before: Sky) -> None:
    """Give a new state the memory of some earlier days."""
    for slot in range(1, len(before.tariff)):
        hour = slot % DAY_SLOTS / HOUR_SLOTS
        remember_signals(
            world.site,
            hour,
            before.solar_w[slot - 1],
            before.outside_c[slot],
            before.tariff[slot],
            state.memory,
        )


@compiled
def run_solar_rule(world: World, state: State, rule: SolarRule, features: Row) -> None:
    proposal = np.empty(ACTION_COUNT, dtype=np.float32)
    observe(world, state, features)
    for _ in range(len(state.meters)):
        solar_rule(rule, features, proposal)
        step(world, state, proposal, features)


@compiled
def run_plan(world: World, state: State, capacity: Floats, release: Floats) -> None:
    """The baselines, which have no guards and leave the cooling to the thermostat."""
    for slot in range(len(state.meters)):
        targets = Targets(ORACLE_COOLING, capacity[slot], release[slot], math.inf, math.inf, False, False)
        run_slot(world, state, targets)
