"""The `production` scenario: overcommit, uneven CPU use, a base load and VMs that cannot move."""

import numpy as np

from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.errors import InputError
from nova_green_sim.cloud.engine import World, world_of
from nova_green_sim.inputs.cpu_use import CpuUse, share_at
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import Trace, trace_of

CPU_RATIO = 4.0
BASE_VMS, BASE_VCPUS, BASE_RAM_GB = 375, 4.0, 16.0
UNMOVABLE, OF_EVERY = 3, 20
LOAD_LIMIT = ConsolidationSettings.load_limit_pct / 100  # GreenFilter's default too


def production_world(fleet: Fleet, trace: Trace, use: CpuUse, sleep: bool = True) -> World:
    """The base load is numbered after the trace's VMs."""
    fleet, hosts = fleet._replace(vcpus=fleet.cpus * CPU_RATIO), len(fleet.cpus)
    # In runs. Dealt in turn to 60 hosts, every unmovable one would land on the same 9.
    base_hosts = np.arange(BASE_VMS) * hosts // BASE_VMS
    count = np.bincount(base_hosts, minlength=hosts)
    if (count * BASE_VCPUS > fleet.vcpus).any() or (count * BASE_RAM_GB > fleet.ram_gb).any():
        raise InputError(
            f"the fleet is too small for production: {BASE_VMS} VMs of {BASE_VCPUS:g} vCPUs and "
            f"{BASE_RAM_GB:g} GB must fit when spread evenly over its {hosts} hosts"
        )
    base = trace_of(*(np.full(BASE_VMS, value) for value in (0.0, np.inf, BASE_VCPUS, BASE_RAM_GB)))
    whole = trace.joined(base._replace(host=base_hosts))
    vms = np.arange(len(whole.vcpus))
    busy_cpus = whole.vcpus * share_at(use, vms, np.zeros_like(vms))
    whole = whole._replace(busy_cpus=busy_cpus, movable=vms % OF_EVERY >= UNMOVABLE)
    return world_of(fleet, whole, sleep, expected_use=1 / CPU_RATIO)._replace(load_limit=LOAD_LIMIT, use=use)
