"""Tasks become ready, are sent to a site and a host, fetch their inputs, run and end.

A ready task starts at once if it fits on any host, and otherwise waits its turn. It holds its cores while its
inputs arrive (equations 6 and 7 of the paper), and a host with no task sleeps (equation 1).
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from nova_green.core.jobs.routing import (
    ROUTING_FEATURE_COUNT,
    JobToRoute,
    Sites,
    green_surplus,
    routing_features,
)
from nova_green.core.placement.features import placement_features
from nova_green.core.placement.rules import Hosts, Request, efficient
from nova_green.core.power import CURVE_POINTS
from nova_green.core.site.thermal import SLOT_S
from nova_green_sim.jit import OPTIONS, compiled, inlined
from nova_green_sim.multisite.scenario import GREEN_OPT, RANDOM, RULES
from nova_green_sim.multisite.world import NOWHERE, State, World
from nova_green_sim.site import heap

BY_RANDOM, BY_GREEN_OPT = RULES.index(RANDOM), RULES.index(GREEN_OPT)
SLACK_GB = 1e-6  # sums of memory drift by rounding

# For what Python never calls: the code that unpacks a world from Python is slow to compile.
internal = register_jitable(**OPTIONS)


@inlined
def _fits(world: World, state: State, task: int, host: int) -> bool:
    size, used = world.hosts[host], state.hosts[host]
    return (used.busy_cpus + world.work.cpus[task] <= size.cpus) & (
        used.ram_used_gb + world.work.ram_gb[task] <= size.ram_gb + SLACK_GB
    )


@inlined
def _any_host_fits(world: World, state: State, task: int, first: int, end: int) -> bool:
    while first < end and not _fits(world, state, task, first):
        first += 1
    return first < end


@inlined
def _solar_w(world: World, site: int, slot: int) -> float:
    return world.solar_w[site, slot % world.solar_w.shape[1]]


@inlined
def _meter(world: World, state: State, number: int) -> None:
    """Bring a site's meters up to now. Its watts have not changed since they were last read."""
    site, now_s = state.sites[number], state.now[0].time_s
    while site.metered_s < now_s:
        slot = int(site.metered_s // SLOT_S)
        until_s = min((slot + 1) * SLOT_S, now_s)
        span_s, solar_w = until_s - site.metered_s, _solar_w(world, number, slot)
        grid_j = max(site.it_w - solar_w, 0.0) * span_s
        site.energy_j += site.it_w * span_s
        site.grid_j += grid_j
        site.importing_s += span_s * (grid_j > 0)
        site.metered_s = until_s
        if slot < len(state.meters):
            state.meters[slot, 0] += site.it_w * span_s
            state.meters[slot, 1] += grid_j
            state.meters[slot, 2] += site.hosts_awake * span_s


@inlined
def _change(world: World, state: State, number: int, sign: int) -> None:
    """Put a task on its host, or with a sign of -1 take it off."""
    task, now_s = state.tasks[number], state.now[0].time_s
    size, host, curve_w = world.hosts[task.host], state.hosts[task.host], world.curves_w[task.host]
    site = state.sites[size.site]
    _meter(world, state, size.site)
    if host.tasks:
        host.idle_each_j += (curve_w[0] - size.sleep_w) * (now_s - host.changed_s) / host.tasks
    host.changed_s = now_s
    task.idle_j -= sign * host.idle_each_j
    task.importing_s -= sign * site.importing_s

    if size.sleep_w < curve_w[0] and host.tasks + min(sign, 0) == 0:
        site.hosts_awake += sign
        site.awake_cpus += sign * size.cpus
    host.tasks += sign
    host.busy_cpus += sign * world.work.cpus[number]
    site.busy_cpus += sign * world.work.cpus[number]
    host.ram_used_gb += sign * world.work.ram_gb[number]
    place = host.busy_cpus / size.cpus * (CURVE_POINTS - 1)
    low = min(int(place), CURVE_POINTS - 2)
    power_w = curve_w[low] + (curve_w[low + 1] - curve_w[low]) * (place - low) if host.tasks else size.sleep_w
    site.it_w += power_w - host.power_w + sign * task.transfer_w
    host.power_w = power_w


@inlined
def _transfers_s(world: World, state: State, task: int, site: int, host: int) -> tuple[float, float]:
    """The longest of the transfers from a task's parents, and their sum (equations 6 and 8)."""
    work, links, longest_s, sum_s = world.work, world.links, 0.0, 0.0
    for link in range(work.first_parent[task], work.first_parent[task + 1]):
        source = state.tasks[work.parents[link]].host
        if source != host:
            near = world.hosts[source].site == site
            time_s = work.link_gb[link] / (links.within_gb_per_s if near else links.between_gb_per_s)
            longest_s, sum_s = max(longest_s, time_s), sum_s + time_s
    return longest_s, sum_s


@internal
def start(world: World, state: State, row: int) -> None:
    """Start the task whose turn it is, on the host of a row that `host_view` gave."""
    now, host = state.now[0], state.candidates[row]
    number = state.ready[now.started]
    events: Any = state  # the heap of the one-site simulator needs only `lanes` and `entries`
    task = state.tasks[number]
    longest_s, sum_s = _transfers_s(world, state, number, now.site, host)
    held_s = longest_s + world.work.run_s[number] / world.hosts[host].speed
    task.host, task.start_s, task.end_s = host, now.time_s, now.time_s + held_s
    task.transfer_w = sum_s * world.links.transfer_w / held_s
    _change(world, state, number, 1)
    heap.push(events, 0, task.end_s, number)
    now.started += 1


@inlined
def _make_ready(state: State, task: int) -> None:
    now = state.now[0]
    state.tasks[task].ready_s, state.ready[now.readied] = now.time_s, task
    now.readied += 1


@internal
def advance(world: World, state: State) -> bool:
    """Run on until a task can start. False at the end."""
    now, work = state.now[0], world.work
    events: Any = state
    while True:
        next_s = heap.first_s(events, 0)
        due = next_s > now.time_s and now.started < now.readied
        if due and _any_host_fits(world, state, state.ready[now.started], 0, len(world.hosts)):
            return True
        if next_s == np.inf:
            for site in range(len(world.sites)):
                _meter(world, state, site)
            return False
        now.time_s, task = next_s, heap.pop(events, 0)
        if state.tasks[task].host == NOWHERE:
            _make_ready(state, task)
            continue
        _change(world, state, task, -1)
        for child in work.children[work.first_child[task] : work.first_child[task + 1]]:
            state.tasks[child].waits_for -= 1
            if state.tasks[child].waits_for == 0:
                _make_ready(state, child)


@internal
def site_view(world: World, state: State) -> tuple[Sites, JobToRoute]:
    """The sites that can take the task whose turn it is."""
    work, task, slot = world.work, state.ready[state.now[0].started], int(state.now[0].time_s // SLOT_S)
    table, n = np.empty((10, len(world.sites))), 0
    for number in range(len(world.sites)):
        size, site = world.sites[number], state.sites[number]
        if _any_host_fits(world, state, task, size.first_host, size.end_host):
            state.candidates[n] = number
            table[0, n], table[1, n] = _solar_w(world, number, slot), max(site.it_w, 0.0)
            table[2, n], table[3, n], table[4, n] = size.idle_w, size.peak_w, size.cpus
            table[5, n], table[6, n] = site.busy_cpus / size.cpus, site.awake_cpus / size.cpus
            table[7, n], table[8, n] = size.speed, size.tariff
            table[9, n] = _transfers_s(world, state, task, number, NOWHERE)[0]
            n += 1
    sites = Sites(
        solar_w=table[0, :n],
        it_w=table[1, :n],
        idle_w=table[2, :n],
        peak_w=table[3, :n],
        cpus=table[4, :n],
        busy=table[5, :n],
        awake=table[6, :n],
        speed=table[7, :n],
        tariff=table[8, :n],
    )
    return sites, JobToRoute(work.cpus[task], work.ram_gb[task], work.estimate_s[task], table[9, :n])


@internal
def host_view(world: World, state: State, row: int) -> tuple[Hosts, Request]:
    """Choose the site of a row that `site_view` gave, and list its hosts that fit the task."""
    now, work = state.now[0], world.work
    now.site, task = state.candidates[row], state.ready[now.started]
    first, end = world.sites[now.site].first_host, world.sites[now.site].end_host
    table, curves_w, n = np.empty((4, end - first)), np.empty((end - first, CURVE_POINTS)), 0
    for host in range(first, end):
        if _fits(world, state, task, host):
            state.candidates[n] = host
            table[0, n], table[1, n] = world.hosts[host].cpus, state.hosts[host].busy_cpus
            table[2, n], table[3, n] = world.hosts[host].ram_gb, state.hosts[host].ram_used_gb
            for point in range(CURVE_POINTS):
                curves_w[n, point] = world.curves_w[host, point]
            n += 1
    cpus, busy_cpus = table[0, :n], table[1, :n]
    hosts = Hosts(cpus, busy_cpus, cpus, busy_cpus, table[2, :n], table[3, :n], curves_w[:n])
    return hosts, Request(work.cpus[task], work.ram_gb[task], work.cpus[task])


@compiled
def next_site_rows(world: World, state: State, host_row: int) -> NDArray[np.float32]:
    """Start the last task on that row's host, and give the features for the next. No rows at the end."""
    if host_row != NOWHERE:
        start(world, state, host_row)
    if not advance(world, state):
        return np.empty((0, ROUTING_FEATURE_COUNT), dtype=np.float32)
    return routing_features(*site_view(world, state))


@compiled
def host_rows(world: World, state: State, site_row: int) -> NDArray[np.float32]:
    return placement_features(*host_view(world, state, site_row))


@compiled
def efficient_row(world: World, state: State, site_row: int) -> int:
    return int(efficient(*host_view(world, state, site_row)).argmax())


@compiled
def run_rule(world: World, state: State, rule: int, chances: NDArray[np.float64]) -> None:
    """`chances` has two random numbers from 0 to 1 for each task."""
    while advance(world, state):
        sites, errand = site_view(world, state)
        site_draw, host_draw = chances[state.now[0].started, 0], chances[state.now[0].started, 1]
        if rule == BY_RANDOM:
            hosts, _ = host_view(world, state, int(site_draw * len(sites.cpus)))
            start(world, state, int(host_draw * len(hosts.cpus)))
            continue
        site_row = int(green_surplus(sites, errand).argmax())
        if rule == BY_GREEN_OPT:
            # The paper asks only for an active host. The fullest does best, and any idle one comes last.
            hosts, _ = host_view(world, state, site_row)
            start(world, state, int((hosts.busy_cpus / hosts.cpus).argmax()))
        else:
            start(world, state, efficient_row(world, state, site_row))
