"""The two queues of GreenDRL's control module, and which job starts where.

Each queue is a heap for every job size, so that the first job that fits is found without a walk.
"""

import math

from nova_green.core.site.guards import Targets
from nova_green.core.site.thermal import SLOT_S
from nova_green_sim.jit import inlined
from nova_green_sim.site import heap, hosts
from nova_green_sim.site.world import ASLEEP, DEFERRED, NONE, OPEN, TIMERS, URGENT, WAKING, State, World


@inlined
def core_w(world: World) -> float:
    return (world.cluster.peak_w - world.cluster.idle_w) / world.cluster.cores


@inlined
def committed_w(world: World, state: State) -> float:
    return state.now[0].awake * world.cluster.idle_w + state.now[0].busy * core_w(world)


@inlined
def earliest(world: World, state: State, queue: int, most_cores: int) -> tuple[int, float]:
    """The size of the first job that is no larger than `most_cores`, and when it fell or falls due."""
    found, found_s = 0, math.inf
    for cores in range(1, most_cores + 1):
        time_s = heap.first_s(state, queue * world.cluster.cores + cores - 1)
        if time_s < found_s:
            found, found_s = cores, time_s
    return found, found_s


@inlined
def count(state: State, queue: int, due_s: float, jobs: int, cores: int) -> None:
    now = state.now[0]
    if queue == URGENT:
        now.urgent_jobs += jobs
        now.urgent_cores += cores
    else:
        now.deferred_jobs += jobs
        now.deferred_cores += cores
        # Place 0 is before the first slot. All that is overdue is kept in the place of the last slot.
        due = state.due[min(max(int(due_s / SLOT_S) + 1, now.slot), len(state.due) - 1)]
        due.jobs += jobs
        due.cores += cores


@inlined
def arrive(world: World, state: State) -> None:
    now, jobs = state.now[0], world.jobs
    job = now.arrived
    now.arrived += 1
    now.backlog_core_s += jobs.cores[job] * jobs.run_s[job]
    queue = DEFERRED if jobs.deadline_s[job] > 0 else URGENT
    due_s = now.time_s + max(jobs.deadline_s[job] - world.cluster.due_lead_s, 0.0)
    heap.push(state, queue * world.cluster.cores + jobs.cores[job] - 1, due_s, job)
    count(state, queue, due_s, 1, jobs.cores[job])
    if queue == DEFERRED:
        now.first_due_s, now.last_due_s = min(now.first_due_s, due_s), max(now.last_due_s, due_s)


@inlined
def start(world: World, state: State, queue: int, cores: int, due_s: float) -> None:
    now, cluster = state.now[0], world.cluster
    job = heap.pop(state, queue * cluster.cores + cores - 1)
    count(state, queue, due_s, -1, -cores)
    number = hosts.best_fit(world, state, cores)
    host, meter = state.hosts[number], state.meters[now.slot]
    start_s = host.until_s if host.tier == WAKING else now.time_s
    state.start_s[job], state.host_of[job] = start_s, number
    host.jobs += 1
    now.started_cores += cores
    hosts.move(world, state, number, host.tier, host.free - cores)
    heap.push(state, TIMERS * cluster.cores, start_s + world.jobs.run_s[job], job)
    if queue == URGENT:
        meter.urgent_wait_s += start_s - now.time_s
    else:
        now.released += cores
        meter.late_s += max(start_s - world.jobs.arrival_s[job] - world.jobs.deadline_s[job], 0.0)
        now.first_due_s = earliest(world, state, DEFERRED, cluster.cores)[1]


@inlined
def heat_cores(world: World, state: State, most_w: float) -> float:
    """How many more cores could run until the slot ends, for its mean to stay within `most_w`."""
    now = state.now[0]
    left_s = (now.slot + 1) * SLOT_S - now.time_s
    return ((most_w * SLOT_S - now.it_j) / left_s - committed_w(world, state)) / core_w(world)


@inlined
def next_forced(world: World, state: State, targets: Targets) -> tuple[int, int, float]:
    """An urgent job, or else one that has fallen due. It may take any host, and wake one."""
    now, cluster = state.now[0], world.cluster
    head = URGENT if now.urgent_jobs else DEFERRED
    cool = heat_cores(world, state, targets.budget_w if head == URGENT else targets.release_w)
    fit = hosts.largest_fit(world, state, ASLEEP, cluster.cores)
    most = int(max(min(cool - cluster.idle_w / core_w(world), fit), 0))
    head_cores, head_s = earliest(world, state, head, cluster.cores)
    if head_cores <= most:
        now.forced_skips = 0
        return head, head_cores, head_s
    if now.forced_skips < cluster.max_skips:
        for queue in range(head, DEFERRED + 1):
            cores, due_s = earliest(world, state, queue, most)
            if due_s <= now.time_s:
                now.forced_skips += 1
                return queue, cores, due_s
    return NONE, 0, 0.0


@inlined
def next_optional(world: World, state: State, targets: Targets) -> tuple[int, int, float]:
    """A job that the policy releases. It stays on open hosts, and leaves some hosts wholly free."""
    now, cluster = state.now[0], world.cluster
    if not now.deferred_jobs or now.busy >= targets.release * cluster.hosts * cluster.cores:
        return NONE, 0, 0.0
    reserved = now.empty <= math.ceil(world.guards.urgent_reserve * cluster.hosts)
    most = hosts.largest_fit(world, state, OPEN, cluster.cores - reserved)
    if not most:
        return NONE, 0, 0.0
    # The job outlives the slot, so the present draw has to be bearable as well as the slot's mean.
    steady = (targets.release_w - committed_w(world, state)) / core_w(world)
    most = int(max(min(heat_cores(world, state, targets.release_w), steady, most), 0))
    cores, due_s = earliest(world, state, DEFERRED, most)
    if due_s == now.first_due_s:
        now.optional_skips = 0
    elif cores and now.optional_skips < cluster.max_skips:
        now.optional_skips += 1
    else:
        return NONE, 0, 0.0
    return DEFERRED, cores, due_s


@inlined
def dispatch(world: World, state: State, targets: Targets) -> None:
    now = state.now[0]
    while True:
        if now.urgent_jobs or now.first_due_s <= now.time_s:
            queue, cores, due_s = next_forced(world, state, targets)
            if queue == DEFERRED:
                now.optional_skips = 0
        else:
            queue, cores, due_s = next_optional(world, state, targets)
        if queue == NONE:
            return
        start(world, state, queue, cores, due_s)
