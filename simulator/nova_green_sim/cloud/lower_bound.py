"""The least energy that could serve a trace, if vCPUs could be split and moved freely at every instant."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from nova_green.core.arrays import Floats, Ints
from nova_green.core.power import CURVE_LOADS
from nova_green.core.units import J_PER_KWH
from nova_green_sim.cloud.engine import World
from nova_green_sim.inputs.cpu_use import SAMPLE_S, share_at
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import Trace, demand
from nova_green_sim.jit import compiled

BLOCK = 1024  # loads worked on at a time, so that they stay in the CPU's first cache
# Under overcommit:
STEP_S, MIN_STEPS, MAX_STEPS = 1800.0, 200, 2000
PROGRAMMES = 24  # the instants for which the prices of CPU, memory and vCPUs are found exactly
MAX_MODELS = 1000


def floor_kwh(fleet: Fleet, trace: Trace) -> float:
    """Memory is ignored, idle hosts sleep at once, and demand beyond the fleet's CPUs is not counted."""
    times_s, busy_cpus = demand(trace, trace.busy_cpus)
    loads = np.minimum(busy_cpus + 1e-6, fleet.cpus.sum()).astype(np.int64)
    most = int(loads.max())
    least_w = np.zeros(1)  # by busy CPUs, over the hosts so far
    for cpus, sleep_w, curve_w in zip(fleet.cpus, fleet.sleep_w, fleet.curves_w, strict=True):
        host_w = np.interp(np.arange(cpus + 1) / cpus, CURVE_LOADS, curve_w)
        host_w[0] = sleep_w
        least_w = _with_host(least_w, host_w, np.full(len(least_w) + len(host_w) - 1, np.inf))[: most + 1]
    return float(least_w[loads[:-1]] @ np.diff(times_s)) / J_PER_KWH


def overcommitted_floor_kwh(world: World) -> float | None:
    """A linear programme shares CPU use, memory and vCPUs among fractions of hosts, at each of many instants.

    A host that starts with an unmovable VM stays awake while that lives, and so does one that may not sleep.
    Nothing else is pinned, and no spare is kept. None if the demand ever exceeds the fleet, or there are
    more than `MAX_MODELS` different hosts.
    """
    fleet, span_s = world.fleet, world.trace.span_s
    _, first, model_of = np.unique(fleet.model, return_index=True, return_inverse=True)
    if len(first) > MAX_MODELS or not span_s:
        return None
    step_s = np.clip(STEP_S, span_s / MAX_STEPS, span_s / MIN_STEPS)
    times_s = np.arange(step_s / 2, span_s, step_s)
    needed, pinned = _needed(world, times_s), _pinned(world, model_of, times_s)

    # A variable for each model and load: how many hosts run there.
    models, counts = fleet.take(first), np.bincount(model_of)
    cost_w = models.curves_w - models.sleep_w[:, None]
    whole = np.ones(len(CURVE_LOADS))
    offered = np.array(
        [
            np.outer(*pair)
            for pair in ((models.cpus, CURVE_LOADS), (models.ram_gb, whole), (models.vcpus, whole))
        ]
    )
    hosts = sparse.kron(sparse.eye(len(counts)), whole[None, :])
    limits = sparse.vstack([sparse.csr_array(-offered.reshape(3, -1)), hosts, -hosts])
    if (needed > offered[:, :, -1] @ counts).any():
        return None
    # Any prices give a lower bound for every instant, and a few sets of them are the best for nearly all.
    least_w = np.zeros(len(times_s))
    by_need = np.argsort(needed, axis=0)[np.linspace(0, len(times_s) - 1, PROGRAMMES // 3).astype(int)]
    for step in np.unique(by_need).tolist():
        solved = linprog(cost_w.ravel(), limits, np.concatenate((-needed[step], counts, -pinned[step])))
        prices = np.maximum(-solved.ineqlin.marginals[:3], 0.0)
        net_w = (cost_w - np.tensordot(prices, offered, 1)).min(axis=1)
        least_w = np.maximum(
            least_w, needed @ prices + pinned @ net_w + (counts - pinned) @ np.minimum(net_w, 0)
        )
    return float((least_w.mean() + fleet.sleep_w.sum()) * span_s / J_PER_KWH)


def _needed(world: World, times_s: Floats) -> Floats:
    """By instant: busy CPUs, memory and vCPUs."""
    trace, needed = world.trace, np.zeros((len(times_s), 3))
    for step, now_s in enumerate(times_s.tolist()):
        vms = np.flatnonzero((trace.arrival_s <= now_s) & (trace.end_s > now_s))
        busy_cpus = trace.busy_cpus[vms]
        if len(world.use.shares):
            lived = (now_s // SAMPLE_S - trace.arrival_s[vms] // SAMPLE_S).astype(np.int64)
            busy_cpus = trace.vcpus[vms] * share_at(world.use, vms, lived)
        needed[step] = busy_cpus @ ~trace.stopped[vms], trace.ram_gb[vms].sum(), trace.vcpus[vms].sum()
    return needed


def _pinned(world: World, model_of: Ints, times_s: Floats) -> Floats:
    """[instant, model]: how many hosts cannot be asleep."""
    trace, base = world.trace, world.arrivals[: world.base_count]
    base = base[~trace.movable[base]]
    until_s = np.where(world.fleet.never_sleeps, np.inf, 0.0)
    np.maximum.at(until_s, trace.host[base], trace.end_s[base])
    return np.array([np.bincount(model_of, until_s > now_s) for now_s in times_s.tolist()], dtype=float)


@compiled
def _with_host(others_w: Floats, host_w: Floats, least_w: Floats) -> Floats:
    """Lower `least_w` to the best split of each load between one host and the others."""
    for start in range(0, len(others_w), BLOCK):
        block_w = others_w[start : start + BLOCK]
        for busy in range(len(host_w)):
            into_w, own_w = least_w[start + busy :], host_w[busy]
            for at in range(len(block_w)):
                into_w[at] = min(into_w[at], block_w[at] + own_w)
    return least_w
