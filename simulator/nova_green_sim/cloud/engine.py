"""The compiled event loop. All that changes lives in `State`, so a run can stop at any time and go on.

A driver alternates `next_request`, which runs up to the next choice, and `place`, which makes it.
"""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.guest_use import usual_cpus
from nova_green.core.placement.lifetimes import (
    Cohorts,
    cohort_keys,
    rows_of,
)
from nova_green.core.placement.rules import (
    Hosts,
    Request,
    within_load_limit,
)
from nova_green.core.power import CURVE_POINTS
from nova_green.core.units import J_PER_KWH
from nova_green_sim.cloud.constraints import NO_GROUP, UNCONSTRAINED, Constraints, constraints_of
from nova_green_sim.inputs.cpu_use import CONSTANT, SAMPLE_S, CpuUse, share_at
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import NO_SWITCHES, NOWHERE, Trace
from nova_green_sim.jit import compiled, inlined

SLEEP_AFTER_S = 600.0
ARRIVED, DEPARTED, LISTED, ALIVE = range(4)  # the elements of State.progress
OLDER, YOUNGER = 0, 1  # the columns of State.neighbours
DRAINING_RANK, OVER_LIMIT_RANK = 1, 2  # only the hosts with the lowest sum are offered to a policy
# Compiled code takes a rule by its place here, because numba cannot cache a function passed as an argument.
RULE_NAMES = ("spread", "pack", "marginal", "efficient")


class World(NamedTuple):
    """What a run never changes, unless it holds requests."""

    fleet: Fleet
    trace: Trace
    arrivals: Ints  # VMs in the order they come
    departures: Ints  # and in the order they leave
    sleep_after_s: float
    expected_use: float  # the share of its vCPUs that a new VM is expected to keep busy
    load_limit: float = np.inf  # GreenFilter's, as a share of a host's CPUs
    use: CpuUse = CONSTANT
    base_count: int = 0  # of the first arrivals, which are on their hosts when the run starts
    consolidates: bool = False  # then only unmovable VMs count towards how long a host is needed
    holds: bool = False  # then a request that fits no host stops the run, and the driver holds or refuses it
    constraints: Constraints = UNCONSTRAINED
    moves_stopped: bool = False  # consolidation may cold-migrate the VMs that are stopped
    always_on: bool = False  # no host sleeps, by itself or by a controller


class LifetimeTable(NamedTuple):
    """A policy's cohorts, with the row of each VM looked up once."""

    cohorts: Cohorts
    row_of: Ints


class State(NamedTuple):
    progress: Ints
    host_of: Ints  # by VM; kept after it leaves
    target_of: Ints  # where it is moving to
    vm_busy_cpus: Floats
    # The VMs that count for a host form a ring in the order of their ages. A row for the host closes it.
    neighbours: Ints
    alive: Ints  # its first elements are the VMs that ran when `living` was last called
    # By host:
    vcpus_used: Floats
    ram_used_gb: Floats
    busy_cpus: Floats
    changed_s: Floats  # when its load last changed
    energy_j: Floats  # up to then
    overloaded_s: Floats  # likewise: how long its VMs have asked for more CPU than it has
    draining: Mask
    in_service: Mask  # only an empty host may leave service
    out_of_service_w: Floats  # what it draws meanwhile
    # Working space, whose first elements are the hosts that fit the current request:
    preferred: Mask
    fitting: Ints
    fitting_model: Ints
    candidates: Hosts
    # By VM, as its host's sampler knows it. Kept only where CPU use varies.
    usual_cpus: Floats = np.zeros(0)
    watched_s: Floats = np.zeros(0)
    open: Mask = NO_SWITCHES  # working space: the hosts that the current request may use


def world_of(fleet: Fleet, trace: Trace, sleep: bool = True, expected_use: float = 1.0) -> World:
    # numba would compile the whole engine again for each column that is a strided view.
    fleet, trace = fleet.filled(), Trace._make(map(np.ascontiguousarray, trace.filled()))
    based = _fit_their_hosts(fleet, trace)
    arrivals, departures = np.lexsort((~based, trace.arrival_s)), np.argsort(trace.end_s, kind="stable")
    sleep_after_s = SLEEP_AFTER_S if sleep else np.inf
    world = World(fleet, trace, arrivals, departures, sleep_after_s, float(expected_use))
    return world._replace(base_count=int(based.sum()), constraints=constraints_of(fleet, trace))


def with_trace(world: World, trace: Trace, fleet: Fleet | None = None) -> World:
    """The same world, with other VMs or hosts."""
    fresh = world_of(fleet or world.fleet, trace)
    return world._replace(
        fleet=fresh.fleet,
        trace=fresh.trace,
        arrivals=fresh.arrivals,
        departures=fresh.departures,
        base_count=fresh.base_count,
        constraints=fresh.constraints,
    )


def completed(world: World) -> World:
    """For a world whose fleet or trace was replaced, perhaps by one that lacks the optional columns."""
    fleet, trace = world.fleet.filled(), world.trace.filled()
    return world._replace(fleet=fleet, trace=trace, constraints=constraints_of(fleet, trace))


def _fit_their_hosts(fleet: Fleet, trace: Trace) -> Mask:
    """A VM whose host cannot hold it, as in another fleet than its own, is placed like a new one."""
    fits = np.zeros(len(trace.host), dtype=bool)
    free_vcpus, free_gb = fleet.vcpus.tolist(), fleet.ram_gb.tolist()
    for vm in np.flatnonzero((trace.host != NOWHERE) & (trace.host < len(free_gb)) & (trace.arrival_s == 0)):
        host = trace.host[vm]
        if trace.vcpus[vm] <= free_vcpus[host] and trace.ram_gb[vm] <= free_gb[host] + 1e-9:
            free_vcpus[host] -= trace.vcpus[vm]
            free_gb[host] -= trace.ram_gb[vm]
            fits[vm] = True
    return fits


def lifetime_table(cohorts: Cohorts, trace: Trace) -> LifetimeTable:
    return LifetimeTable(cohorts, rows_of(cohorts, cohort_keys(trace.project, trace.vcpus, trace.ram_gb)))


def initial_state(world: World) -> State:
    """Every host awake, and empty but for the base load."""
    hosts, vms = len(world.fleet.cpus), len(world.arrivals)
    state = State(
        progress=np.zeros(4, dtype=np.int64),
        host_of=np.full(vms, NOWHERE),
        target_of=np.full(vms, NOWHERE),
        vm_busy_cpus=world.trace.busy_cpus * ~world.trace.filled().stopped,
        neighbours=np.arange(vms + hosts).repeat(2).reshape(-1, 2),
        alive=np.zeros(vms, dtype=np.int64),
        vcpus_used=np.zeros(hosts),
        ram_used_gb=np.zeros(hosts),
        busy_cpus=np.zeros(hosts),
        changed_s=np.zeros(hosts),
        energy_j=np.zeros(hosts),
        overloaded_s=np.zeros(hosts),
        draining=np.zeros(hosts, dtype=bool),
        in_service=np.ones(hosts, dtype=bool),
        out_of_service_w=np.zeros(hosts),
        preferred=np.zeros(hosts, dtype=bool),
        fitting=np.zeros(hosts, dtype=np.int64),
        fitting_model=np.full(hosts, NOWHERE),
        candidates=Hosts._make((*np.zeros((6, hosts)), np.zeros((hosts, CURVE_POINTS)))),
        usual_cpus=np.zeros(vms),
        watched_s=np.zeros(vms),
        open=np.ones(hosts, dtype=bool),
    )
    if world.base_count:
        _place_base(world, state)
    return state


@inlined
def is_set(switches: Mask, at: int) -> bool:
    """A column that was left out is empty, and compiled code checks no bounds."""
    return at < len(switches) and bool(switches[at])


@inlined
def _unmetered_j(world: World, state: State, host: int, now_s: float) -> float:
    """What a host has drawn since its load last changed."""
    fleet, span_s = world.fleet, now_s - state.changed_s[host]
    if not state.in_service[host]:
        return span_s * state.out_of_service_w[host]
    if state.vcpus_used[host] == 0:
        awake_s = span_s if is_set(fleet.never_sleeps, host) else min(span_s, world.sleep_after_s)
        return awake_s * fleet.curves_w[host, 0] + (span_s - awake_s) * fleet.sleep_w[host]
    # Work beyond full load continues the last segment, or a learner would find that overload is free.
    position = state.busy_cpus[host] / fleet.cpus[host] * (CURVE_POINTS - 1)
    point = min(int(position), CURVE_POINTS - 2)
    low_w, high_w = fleet.curves_w[host, point], fleet.curves_w[host, point + 1]
    return span_s * (low_w + (high_w - low_w) * (position - point))


@compiled
def energy_kwh(world: World, state: State, now_s: float) -> float:
    """All hosts' energy up to the time that the state was advanced to."""
    total_j = 0.0
    for host in range(len(state.energy_j)):
        total_j += state.energy_j[host] + _unmetered_j(world, state, host, now_s)
    return total_j / J_PER_KWH


def overloaded_s(world: World, state: State, now_s: float) -> float:
    """Over all hosts, up to the time that the state was advanced to."""
    return float(
        state.overloaded_s.sum() + (now_s - state.changed_s) @ (state.busy_cpus > world.fleet.cpus + 1e-6)
    )


def overloaded_pct(world: World, state: State, now_s: float) -> float:
    return 100 * overloaded_s(world, state, now_s) / max(now_s * len(world.fleet.cpus), 1e-9)


@compiled
def meter(world: World, state: State, host: int, now_s: float) -> None:
    """Call before changing anything that a host's power depends on."""
    state.energy_j[host] += _unmetered_j(world, state, host, now_s)
    if state.busy_cpus[host] > world.fleet.cpus[host] + 1e-6:
        state.overloaded_s[host] += now_s - state.changed_s[host]
    state.changed_s[host] = now_s


@inlined
def _load(world: World, state: State, vm: int, host: int, sign: float, now_s: float) -> None:
    """Add a VM to a host, or take it away."""
    trace = world.trace
    meter(world, state, host, now_s)
    state.vcpus_used[host] += sign * trace.vcpus[vm]
    state.ram_used_gb[host] += sign * trace.ram_gb[vm]
    state.busy_cpus[host] += sign * state.vm_busy_cpus[vm]
    if state.vcpus_used[host] == 0:  # rounding must not tell empty hosts apart
        state.ram_used_gb[host] = state.busy_cpus[host] = 0.0


@inlined
def _join(trace: Trace, neighbours: Ints, vm: int, host: int) -> None:
    ring, born_s = len(trace.age_s) + host, trace.arrival_s[vm] - trace.age_s[vm]
    older = neighbours[ring, OLDER]
    while older != ring and trace.arrival_s[older] - trace.age_s[older] > born_s:
        older = neighbours[older, OLDER]
    younger = neighbours[older, YOUNGER]
    neighbours[vm, OLDER], neighbours[vm, YOUNGER] = older, younger
    neighbours[older, YOUNGER] = neighbours[younger, OLDER] = vm


@inlined
def _leave(neighbours: Ints, vm: int) -> None:
    """One that never joined is its own neighbour."""
    older, younger = neighbours[vm, OLDER], neighbours[vm, YOUNGER]
    neighbours[older, YOUNGER], neighbours[younger, OLDER] = younger, older


@inlined
def _gather(fleet: Fleet, state: State, among: Mask, vcpus: float, ram_gb: float) -> int:
    """Copy the hosts that fit the request into the working space, and count them."""
    into, count = state.candidates, 0
    for host in range(len(fleet.cpus)):
        if not among[host]:
            continue
        used, used_gb = state.vcpus_used[host], state.ram_used_gb[host]
        if used + vcpus > fleet.vcpus[host] or used_gb + ram_gb > fleet.ram_gb[host] + 1e-9:
            continue
        state.fitting[count] = host
        into.vcpus_used[count], into.ram_used_gb[count] = used, used_gb
        into.busy_cpus[count] = state.busy_cpus[host]
        # Most rows still hold the right model from the last request, which spares most of the copying.
        if state.fitting_model[count] != fleet.model[host]:
            state.fitting_model[count] = fleet.model[host]
            into.cpus[count], into.vcpus[count] = fleet.cpus[host], fleet.vcpus[host]
            into.ram_gb[count] = fleet.ram_gb[host]
            for point in range(CURVE_POINTS):
                into.curves_w[count, point] = fleet.curves_w[host, point]
        count += 1
    return count


@compiled
def open_hosts(world: World, state: State, vm: int, now_s: float) -> Mask:
    """Those that a VM's zone, aggregate and server group allow. The next call overwrites the answer."""
    constraints, group = world.constraints, world.constraints.group[vm]
    for host in range(len(state.open)):
        state.open[host] = constraints.allowed[constraints.needs[vm], host]
    if group != NO_GROUP:
        for mate in constraints.members[constraints.starts[group] : constraints.starts[group + 1]]:
            if mate != vm and state.host_of[mate] != NOWHERE and world.trace.end_s[mate] > now_s:
                state.open[state.host_of[mate]] = False
                if state.target_of[mate] != NOWHERE:
                    state.open[state.target_of[mate]] = False
    return state.open


@inlined
def _rank(within_limit: bool, draining: bool) -> int:
    return (0 if within_limit else OVER_LIMIT_RANK) + (DRAINING_RANK if draining else 0)


@compiled
def _prefer(world: World, state: State, count: int) -> int:
    """Hosts over the load limit are the last resort, and those being emptied the one before."""
    hosts, request = choice(world, state, count)
    within = within_load_limit(hosts, request, world.load_limit)
    best = OVER_LIMIT_RANK + DRAINING_RANK
    for slot in range(count):
        best = min(best, _rank(within[slot], state.draining[state.fitting[slot]]))
    state.preferred[:] = False
    for slot in range(count):
        host = state.fitting[slot]
        state.preferred[host] = _rank(within[slot], state.draining[host]) == best
    return _gather(world.fleet, state, state.preferred, request.vcpus, request.ram_gb)


@compiled
def next_request(world: World, state: State, until_s: float) -> int:
    """Run up to a request that some host can take, and count those hosts; or to `until_s`, and give 0."""
    trace, progress, total = world.trace, state.progress, len(world.arrivals)
    while True:
        due_s = trace.arrival_s[world.arrivals[progress[ARRIVED]]] if progress[ARRIVED] < total else np.inf
        # At equal times departures come first.
        while progress[DEPARTED] < total:
            vm = world.departures[progress[DEPARTED]]
            if trace.end_s[vm] > min(due_s, until_s):
                break
            if state.host_of[vm] != NOWHERE:
                _load(world, state, vm, state.host_of[vm], -1.0, trace.end_s[vm])
                _leave(state.neighbours, vm)
                if state.target_of[vm] != NOWHERE:
                    _load(world, state, vm, state.target_of[vm], -1.0, trace.end_s[vm])
                    state.target_of[vm] = NOWHERE
            progress[DEPARTED] += 1
        if progress[ARRIVED] == total or due_s > until_s:
            return 0
        vm = world.arrivals[progress[ARRIVED]]
        among = state.in_service
        if world.constraints.bind:
            among = among & open_hosts(world, state, vm, due_s)
        count = _gather(world.fleet, state, among, trace.vcpus[vm], trace.ram_gb[vm])
        if count > 1 and (world.load_limit < np.inf or state.draining.any()):
            return _prefer(world, state, count)
        if count or world.holds:
            return count
        progress[ARRIVED] += 1  # refused


@compiled
def choice(world: World, state: State, count: int) -> tuple[Hosts, Request]:
    """The waiting request and its candidates, as the scheduler would see them."""
    rows, vm = state.candidates, world.arrivals[state.progress[ARRIVED]]
    hosts = Hosts(
        rows.cpus[:count],
        rows.busy_cpus[:count],
        rows.vcpus[:count],
        rows.vcpus_used[:count],
        rows.ram_gb[:count],
        rows.ram_used_gb[:count],
        rows.curves_w[:count],
    )
    vcpus = world.trace.vcpus[vm]
    return hosts, Request(vcpus, world.trace.ram_gb[vm], vcpus * world.expected_use)


@compiled
def place(world: World, state: State, candidate: int) -> None:
    vm = world.arrivals[state.progress[ARRIVED]]
    state.host_of[vm] = state.fitting[candidate]
    _load(world, state, vm, state.host_of[vm], 1.0, world.trace.arrival_s[vm])
    can_move = world.trace.movable[vm] and (world.moves_stopped or not is_set(world.trace.stopped, vm))
    if not (world.consolidates and can_move):
        _join(world.trace, state.neighbours, vm, state.host_of[vm])
    state.progress[ARRIVED] += 1


@compiled
def _place_base(world: World, state: State) -> None:
    for vm in world.arrivals[: world.base_count]:
        state.fitting[0] = world.trace.host[vm]
        place(world, state, 0)


@compiled
def living(world: World, state: State, now_s: float) -> Ints:
    """The VMs that run at the time that the state was advanced to."""
    progress, count = state.progress, 0
    newcomers = world.arrivals[progress[LISTED] : progress[ARRIVED]]
    for vm in np.concatenate((state.alive[: progress[ALIVE]], newcomers)):
        state.alive[count] = vm
        count += (world.trace.end_s[vm] > now_s) & (state.host_of[vm] != NOWHERE)
    progress[LISTED], progress[ALIVE] = progress[ARRIVED], count
    return state.alive[:count].copy()


@compiled
def next_sample(world: World, state: State, now_s: float) -> None:
    """Every VM's CPU use steps on, at a multiple of `SAMPLE_S`."""
    vms = living(world, state, now_s)
    lived = (now_s // SAMPLE_S - world.trace.arrival_s[vms] // SAMPLE_S).astype(np.int64)
    shares = share_at(world.use, vms, lived)
    for host in range(len(state.busy_cpus)):
        # Metering an empty host would restart its wait for sleep.
        if state.vcpus_used[host]:
            meter(world, state, host, now_s)
            state.busy_cpus[host] = 0.0
    for row, vm in enumerate(vms):
        span_s = min(SAMPLE_S, now_s - world.trace.arrival_s[vm])
        if span_s > 0:
            before, watched_s = state.usual_cpus[vm], state.watched_s[vm]
            state.usual_cpus[vm] = usual_cpus(before, watched_s, state.vm_busy_cpus[vm], span_s)
            state.watched_s[vm] += span_s
        state.vm_busy_cpus[vm] = (
            0.0 if is_set(world.trace.stopped, vm) else world.trace.vcpus[vm] * shares[row]
        )
        state.busy_cpus[state.host_of[vm]] += state.vm_busy_cpus[vm]
        if state.target_of[vm] != NOWHERE:
            state.busy_cpus[state.target_of[vm]] += state.vm_busy_cpus[vm]


@compiled
def start_move(world: World, state: State, vm: int, target: int, now_s: float) -> bool:
    """If Nova would. The VM's allocation and its load are then on both hosts."""
    fleet, trace = world.fleet, world.trace
    if (
        trace.end_s[vm] <= now_s
        or state.target_of[vm] != NOWHERE
        or not state.in_service[target]
        or state.vcpus_used[target] + trace.vcpus[vm] > fleet.vcpus[target]
        or state.ram_used_gb[target] + trace.ram_gb[vm] > fleet.ram_gb[target] + 1e-9
        or (world.constraints.bind and not open_hosts(world, state, vm, now_s)[target])
    ):
        return False
    state.target_of[vm] = target
    _load(world, state, vm, target, 1.0, now_s)
    return True


@compiled
def finish_move(world: World, state: State, vm: int, now_s: float) -> None:
    if state.target_of[vm] != NOWHERE:  # else it left on the way
        _load(world, state, vm, state.host_of[vm], -1.0, now_s)
        state.host_of[vm], state.target_of[vm] = state.target_of[vm], NOWHERE
        state.watched_s[vm] = 0.0


@compiled
def undo_move(world: World, state: State, vm: int, now_s: float) -> None:
    if state.target_of[vm] != NOWHERE:
        _load(world, state, vm, state.target_of[vm], -1.0, now_s)
        state.target_of[vm] = NOWHERE
