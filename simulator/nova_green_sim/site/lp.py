"""The `lp` baseline of GreenDRL's appendix A, and the least grid energy that any policy could use.

Both know all the work and all the sun to come, treat work as a fluid, and ignore the cooling.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green_sim.site.world import DAY_SLOTS, Jobs, World

# A long run is planned a piece at a time, each with a day's view beyond it.
KEPT_SLOTS, VIEW_SLOTS = 3 * DAY_SLOTS, DAY_SLOTS
# Whole numbers of hosts take seconds for each piece. A longer run is planned in fractions, and rounded up.
MAX_WHOLE_SLOTS, WHOLE_GAP = 7 * DAY_SLOTS, 0.02
LATE_COST = 1000.0  # times the cost of doing the work from the grid


class LpRule(NamedTuple):
    """What the paper leaves open. The defaults were tuned by benchmarks/parasol.py, on its training days."""

    haste: float = 1e-5  # the cost of a slot's wait, as a share of doing the work; it only breaks ties
    greedy: bool = False  # fill the planned hosts, as the paper does, or stop at the planned load
    packing: float = 1.0  # the share of a host's cores that the plan expects to fill
    due_lead_s: float = 120.0  # in place of the cluster's, since an oracle needs less


class Flow(NamedTuple):
    """Mean busy cores in each slot."""

    urgent: Floats
    deferred: Floats  # if every job started as it came
    may_wait: Floats  # how much of that can be left undone at the slot's end, in core slots


def busy_cores(jobs: Jobs, start_s: Floats, weight: Floats, slots: int) -> Floats:
    change = np.zeros(slots + 2)
    for time_s, sign in ((start_s, 1), (start_s + jobs.run_s, -1)):
        whole, part = np.divmod(np.minimum(time_s / SLOT_S, slots), 1)
        for slot, share in ((whole, 1 - part), (whole + 1, part)):
            change += np.bincount(slot.astype(np.int64), sign * weight * share, slots + 2)
    return np.maximum(change.cumsum()[:slots], 0)


def flow_of(world: World, lead_s: float = 0.0) -> Flow:
    jobs, slots = world.jobs, len(world.sky.solar_w)
    deferred_cores = np.where(jobs.deadline_s > 0, jobs.cores, 0.0)
    soonest = busy_cores(jobs, jobs.arrival_s, deferred_cores, slots)
    latest = busy_cores(jobs, jobs.arrival_s + np.maximum(jobs.deadline_s - lead_s, 0), deferred_cores, slots)
    urgent = busy_cores(jobs, jobs.arrival_s, np.subtract(jobs.cores, deferred_cores), slots)
    return Flow(urgent, soonest, np.maximum((soonest - latest).cumsum(), 0))


def plan(world: World, rule: LpRule) -> tuple[Floats, Floats]:
    """The shares of hosts awake and of cores busy, for each slot."""
    cluster, slots = world.cluster, len(world.sky.solar_w)
    flow = flow_of(world, rule.due_lead_s)
    hosts, busy, backlog = np.zeros(slots), np.zeros(slots), np.zeros(slots)
    for first in range(0, slots, KEPT_SLOTS):
        piece = slice(first, first + KEPT_SLOTS + VIEW_SLOTS)
        before = (hosts[first - 1], backlog[first - 1]) if first else (cluster.hosts, 0.0)
        hosts[piece], busy[piece], backlog[piece] = _solve(world, rule, flow, piece, *before)
        if piece.stop >= slots:
            break
    return hosts / cluster.hosts, np.ones(slots) if rule.greedy else busy / (cluster.hosts * cluster.cores)


def _solve(
    world: World, rule: LpRule, flow: Flow, piece: slice, hosts_before: float, backlog_before: float
) -> tuple[Floats, Floats, Floats]:
    cluster, solar_w, tariff = world.cluster, world.sky.solar_w[piece], world.sky.tariff[piece]
    count, core_w = len(solar_w), (cluster.peak_w - cluster.idle_w) / cluster.cores
    one = sparse.eye(count)
    rise, first = one - sparse.eye(count, k=-1), np.arange(count) == 0
    lost_cores = cluster.cores * min(cluster.wake_s / SLOT_S, 1)
    # The columns: busy cores, hosts, hosts woken, grid watts, backlog, and backlog beyond what may wait.
    rows = sparse.bmat(
        [
            [one, -cluster.cores * rule.packing * one, lost_cores * one, None, None, None],
            [None, rise, -one, None, None, None],
            [core_w * one, cluster.idle_w * one, None, -one, None, None],
            [None, None, None, None, one, -one],
            [one, None, None, None, rise, None],
        ]
    )
    arriving = (flow.urgent + flow.deferred)[piece] + first * backlog_before
    upper = np.concatenate((np.zeros(count), first * hosts_before, solar_w, flow.may_wait[piece], arriving))
    lower = np.concatenate((np.full(4 * count, -np.inf), arriving))
    # A negative price would pay for grid watts that nothing draws.
    cost = np.maximum(tariff / (np.abs(tariff).mean() or 1), 1e-3)
    most_urgent = cluster.hosts * (cluster.cores * rule.packing - lost_cores)
    least = np.zeros((6, count))
    least[0], least[1] = np.minimum(flow.urgent[piece], max(most_urgent, 0)), 1
    most = np.full((6, count), np.inf)
    most[1] = cluster.hosts
    costs = np.zeros((6, count))
    costs[3], costs[4], costs[5] = cost, rule.haste * core_w, LATE_COST * core_w
    result = optimize.milp(
        costs.ravel(),
        constraints=optimize.LinearConstraint(rows, lower, upper),
        bounds=optimize.Bounds(least.ravel(), most.ravel()),
        integrality=np.repeat([0, len(flow.urgent) <= MAX_WHOLE_SLOTS, 0, 0, 0, 0], count),
        options={"mip_rel_gap": WHOLE_GAP, "node_limit": 100},
    )
    busy, _, _, _, backlog, _ = result.x.reshape(6, count)
    # Where the sun pays for them, the solver leaves any number of idle hosts awake.
    needed = np.ceil(busy / (cluster.cores * rule.packing) - 1e-6)
    return np.clip(needed, 1, cluster.hosts), busy, backlog


def floor_grid_w(world: World) -> tuple[Floats, Floats]:
    """Grid watts and the backlog in core slots, if hosts were always full and the cooling were free.

    Grid energy is least if the sun takes all the work that it can, and the rest waits as long as it may.
    """
    cluster, flow = world.cluster, flow_of(world)
    cores, core_w = cluster.hosts * cluster.cores, cluster.peak_w / cluster.cores
    arriving, sunny = (flow.urgent + flow.deferred).tolist(), (world.sky.solar_w / core_w).tolist()
    may_wait = flow.may_wait.tolist()
    for slot in reversed(range(len(arriving) - 1)):
        may_wait[slot] = max(min(may_wait[slot], may_wait[slot + 1] + cores - arriving[slot + 1]), 0)
    busy, backlog, waiting = [], [], 0.0
    for slot, urgent in enumerate(flow.urgent.tolist()):
        waiting += arriving[slot]
        busy.append(min(max(sunny[slot], urgent, waiting - may_wait[slot]), waiting, cores))
        waiting -= busy[-1]
        backlog.append(waiting)
    unfinished = np.bincount(
        (world.jobs.arrival_s // SLOT_S).astype(np.int64),
        world.jobs.cores * world.jobs.run_s / SLOT_S,
        len(arriving),
    )
    grid_w = np.maximum(np.array(busy) * core_w - world.sky.solar_w, 0)
    return grid_w, backlog + (unfinished - arriving).cumsum()
