"""Power management and failures in GreenDRL's control module (section 3.5)."""

import math

from nova_green.core.units import DAY_S
from nova_green_sim.jit import inlined
from nova_green_sim.site import heap
from nova_green_sim.site.world import (
    ASLEEP,
    NONE,
    OPEN,
    REMOVED,
    RESTARTING,
    SPARE,
    TIMERS,
    WAKING,
    State,
    World,
)


@inlined
def move(world: World, state: State, number: int, tier: int, free: int) -> None:
    """Every change to a host's tier or free cores comes through here, which keeps the counts true."""
    hosts, now, cores = state.hosts, state.now[0], world.cluster.cores
    host = hosts[number]
    now.awake += (tier not in (ASLEEP, REMOVED)) - (host.tier not in (ASLEEP, REMOVED))
    now.empty += (tier <= ASLEEP and free == cores) - (host.tier <= ASLEEP and host.free == cores)
    now.busy += host.free - free
    now.running += (tier <= SPARE) * (cores - free) - (host.tier <= SPARE) * (cores - host.free)
    if host.before == NONE:
        state.buckets[host.tier, host.free] = host.after
    else:
        hosts[host.before].after = host.after
    if host.after != NONE:
        hosts[host.after].before = host.before
    host.tier, host.free, host.before, host.after = tier, free, NONE, state.buckets[tier, free]
    if host.after != NONE:
        hosts[host.after].before = number
    state.buckets[tier, free] = number
    if tier == SPARE and free == cores:
        set_timer(world, state, number, world.cluster.idle_s)


@inlined
def set_timer(world: World, state: State, number: int, after_s: float) -> None:
    """A host has one entry among the timers at most, which is put back if it comes up too soon."""
    host = state.hosts[number]
    host.until_s = state.now[0].time_s + after_s
    if not host.timed and after_s < math.inf:
        host.timed = 1
        heap.push(state, TIMERS * world.cluster.cores, host.until_s, ~number)


@inlined
def on_timer(world: World, state: State, number: int) -> None:
    host, time_s = state.hosts[number], state.now[0].time_s
    host.timed = 0
    if host.until_s > time_s:
        set_timer(world, state, number, host.until_s - time_s)
    elif host.tier in (WAKING, RESTARTING):
        move(world, state, number, OPEN if host.wanted else SPARE, host.free)
    elif host.tier == SPARE and not host.jobs:
        move(world, state, number, ASLEEP, host.free)


@inlined
def wake(world: World, state: State, wanted: int) -> int:
    number = state.buckets[ASLEEP, world.cluster.cores]
    if number != NONE:
        state.hosts[number].wanted = wanted
        move(world, state, number, WAKING, world.cluster.cores)
        set_timer(world, state, number, world.cluster.wake_s)
        state.meters[state.now[0].slot].wakes += 1
    return number


@inlined
def largest_fit(world: World, state: State, last_tier: int, most: int) -> int:
    """The most cores, up to `most`, that one host has free."""
    for free in range(most, 0, -1):
        for tier in range(last_tier + 1):
            if state.buckets[tier, free] != NONE:
                return free
    return 0


@inlined
def best_fit(world: World, state: State, cores: int) -> int:
    """The caller knows that some host fits."""
    for tier in range(ASLEEP):
        for free in range(cores, world.cluster.cores + 1):
            if state.buckets[tier, free] != NONE:
                return state.buckets[tier, free]
    return wake(world, state, 0)


@inlined
def set_capacity(world: World, state: State, wanted: int) -> None:
    """Wake hosts, or close those with the fewest jobs, until `wanted` take deferred work."""
    hosts, excess = state.hosts, -wanted
    for host in hosts:
        excess += host.tier <= WAKING
    # All hosts of a rank below `rank` close, and `ties` of that rank. Those that were closed rank first.
    rank, ties = 0, excess
    while ties > 0:
        count = 0
        for host in hosts:
            count += (host.tier <= WAKING) & (2 * host.jobs + host.wanted == rank)
        if count >= ties:
            break
        rank, ties = rank + 1, ties - count
    for number in range(len(hosts)):
        host = hosts[number]
        if host.tier <= WAKING:
            own = 2 * host.jobs + host.wanted
            host.wanted = own > rank or (own == rank and ties <= 0)
            ties -= own == rank
            tier = OPEN if host.wanted else SPARE
            if host.tier not in (WAKING, tier):
                move(world, state, number, tier, host.free)
    for _ in range(-excess):
        wake(world, state, 1)


@inlined
def stop(world: World, state: State, number: int, tier: int) -> None:
    """Take a host down with all that runs on it."""
    now, timers = state.now[0], TIMERS * world.cluster.cores
    base, count = state.lanes[timers].base, state.lanes[timers].size
    state.lanes[timers].size = 0
    for place in range(base, base + count):
        time_s, item = state.entries[place].time_s, state.entries[place].item
        if item >= 0 and state.host_of[item] == number:
            now.failed_jobs += 1
            now.released -= world.jobs.cores[item] * (world.jobs.deadline_s[item] > 0)
            now.backlog_core_s -= world.jobs.cores[item] * (time_s - max(now.time_s, state.start_s[item]))
        elif item != ~number:
            heap.push(state, timers, time_s, item)
    state.hosts[number].jobs = state.hosts[number].timed = state.hosts[number].wanted = 0
    move(world, state, number, tier, world.cluster.cores)


@inlined
def crash(world: World, state: State, number: int, fatal: bool) -> None:
    host, time_s = state.hosts[number], state.now[0].time_s
    if host.tier > WAKING:
        return
    if not host.failures or time_s - host.first_failure_s > DAY_S:
        host.failures, host.first_failure_s = 0, time_s
    host.failures += 1
    wanted, removed = host.wanted, fatal or host.failures > world.cluster.max_failures
    stop(world, state, number, REMOVED if removed else RESTARTING)
    if not removed:
        set_timer(world, state, number, world.cluster.restart_s)
    if wanted:
        wake(world, state, 1)
