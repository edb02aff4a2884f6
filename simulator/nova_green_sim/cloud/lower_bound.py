"""The least energy that could serve a trace, if vCPUs could be split and moved freely at every instant."""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.power import CURVE_LOADS
from nova_green.core.units import J_PER_KWH
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import Trace, demand
from nova_green_sim.jit import compiled

BLOCK = 1024  # loads worked on at a time, so that they stay in the CPU's first cache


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
