"""Which host should take a server. Higher scores win, and ties go to the first host.

The simulator compiles these functions with numba, so they keep to the array operations that it supports.
"""

from typing import NamedTuple

from nova_green.core.arrays import Floats, Mask
from nova_green.core.power import CURVE_POINTS, power_w


class Hosts(NamedTuple):
    """The candidates for one request, an element for each."""

    cpus: Floats  # logical CPUs that guests run on, shared and dedicated
    busy_cpus: Floats  # how many of them are working: measured where known, else expected
    vcpus: Floats  # what Placement may allocate, with overcommit
    vcpus_used: Floats
    ram_gb: Floats  # what Placement may allocate, with overcommit
    ram_used_gb: Floats
    curves_w: Floats  # [host, 11]


class Request(NamedTuple):
    vcpus: float
    ram_gb: float
    busy_cpus: float  # CPUs that it is expected to keep working


def spread(hosts: Hosts, request: Request) -> Floats:
    """Nova's default RAM and CPU weighers: the most free capacity wins."""
    free_vcpus, free_gb = hosts.vcpus - hosts.vcpus_used, hosts.ram_gb - hosts.ram_used_gb
    return free_vcpus / max(free_vcpus.max(), 1e-9) + free_gb / max(free_gb.max(), 1e-9)


def pack(hosts: Hosts, request: Request) -> Floats:
    """The same weighers with negative multipliers."""
    return -spread(hosts, request)


def marginal(hosts: Hosts, request: Request) -> Floats:
    """The least added watts if every requested vCPU is busy: equation 2 of PAS (Li 2015)."""
    before_w = power_w(hosts.curves_w, hosts.busy_cpus / hosts.cpus)
    return before_w - power_w(hosts.curves_w, (hosts.busy_cpus + request.vcpus) / hosts.cpus)


def efficient(hosts: Hosts, request: Request) -> Floats:
    """The fewest watts per CPU at full load, then the fullest, so that the other hosts stay empty."""
    return hosts.vcpus_used / hosts.vcpus - 100 * hosts.curves_w[:, CURVE_POINTS - 1] / hosts.cpus


RULES = {"efficient": efficient, "marginal": marginal, "pack": pack, "spread": spread}


def within_load_limit(hosts: Hosts, request: Request, limit: float) -> Mask:
    """PAS's filter. An empty host passes, or a server larger than the limit could start nowhere."""
    return (hosts.vcpus_used <= 0) | (hosts.busy_cpus + request.busy_cpus <= limit * hosts.cpus + 1e-9)
