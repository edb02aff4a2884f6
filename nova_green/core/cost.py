"""The one measure of cost: the watts that a server adds to the cloud, on each host.

Placement, draining, spares and wakes all rank hosts by it. The simulator compiles `typical_mix` and
`w_per_vcpu` with numba.
"""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.placement.rules import Hosts, Request
from nova_green.core.power import power_w
from nova_green.core.sleep.headroom import Capacity

TINY = 1e-9
LEAST_USE = 0.005  # servers that are idle now will not all stay so
# A curve is steep at first and often at the end, so a host is priced at the best of these shares of its room.
FILLS = (0.2, 0.6, 1.0)
CPUS = {"VCPU": 1.0, "PCPU": 1.0}
MEMORY_GB = {"MEMORY_MB": 1 / 1024, "MEMORY_GB": 1.0}


class Mix(NamedTuple):
    """What a vCPU of this cloud usually comes with. That decides whether memory or CPU fills a host."""

    gb_per_vcpu: float
    use: float  # the share of the time that it is busy


def typical_mix(hosts: Hosts, request: Request) -> Mix:
    """Over the hosts' servers and the request."""
    vcpus = max(hosts.vcpus_used.sum(), 0.0) + request.vcpus + TINY
    ram_gb = max(hosts.ram_used_gb.sum(), 0.0) + request.ram_gb
    busy_cpus = max(hosts.busy_cpus.sum(), 0.0) + request.busy_cpus
    return Mix(ram_gb / vcpus + TINY, min(max(busy_cpus / vcpus, LEAST_USE), 1.0))


def w_per_vcpu(hosts: Hosts, mix: Mix, vcpus: float, use: float, idle_share: Floats) -> Floats:
    """For a server of so many vCPUs and this use, once the host has taken more servers of the usual mix.

    The server pays for its work at the slope of the curve. All that the host then holds share its idle watts,
    of which only `idle_share` counts: none for a host that must be awake anyway.
    """
    cpus = np.maximum(hosts.cpus, TINY)
    load = np.minimum(np.maximum(hosts.busy_cpus / cpus, 0.0), 1.0)
    by_memory = (hosts.ram_gb - hosts.ram_used_gb) / mix.gb_per_vcpu
    room = np.minimum(np.minimum(hosts.vcpus - hosts.vcpus_used, by_memory), (1 - load) * cpus / mix.use)
    now_w, idle_w = power_w(hosts.curves_w, load), hosts.curves_w[:, 0] * idle_share
    least_w = np.full(len(cpus), np.inf)
    for fill in FILLS:
        coming = np.maximum(room * fill, max(vcpus, 1.0))
        work_w = (power_w(hosts.curves_w, load + coming * mix.use / cpus) - now_w) * (use / mix.use)
        least_w = np.minimum(least_w, work_w / coming + idle_w / (np.maximum(hosts.vcpus_used, 0.0) + coming))
    return least_w


def hosts_and_mix(capacity: Capacity, cpus: Floats, busy_cpus: Floats, curves_w: Floats) -> tuple[Hosts, Mix]:
    """From what Placement knows. A resource that it does not list fills no host."""

    def amounts(factors: dict[str, float], otherwise: Floats) -> tuple[Floats, Floats]:
        weights = np.array([factors.get(name, 0.0) for name in capacity.resources])
        return capacity.total @ weights if weights.any() else otherwise, capacity.used @ weights

    (vcpus, used), (ram_gb, used_gb) = amounts(CPUS, cpus), amounts(MEMORY_GB, cpus)
    hosts, all_vcpus = Hosts(cpus, busy_cpus, vcpus, used, ram_gb, used_gb, curves_w), vcpus.sum() + TINY
    # An empty cloud expects what its allocation ratios allow for.
    expected = Request(1.0, float(ram_gb.sum() / all_vcpus), min(float(cpus.sum() / all_vcpus), 1.0))
    return hosts, typical_mix(hosts, expected)


def filled_w_per_vcpu(hosts: Hosts, mix: Mix, awake_anyway: Mask) -> Floats:
    """The cost of each host when it is filled from empty, which does not follow each wobble of its load."""
    nothing = np.zeros(len(hosts.cpus))
    empty = hosts._replace(busy_cpus=nothing, vcpus_used=nothing, ram_used_gb=nothing)
    return np.maximum(w_per_vcpu(empty, mix, 1.0, mix.use, np.where(awake_anyway, 0.0, 1.0)), TINY)
