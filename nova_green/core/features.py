"""What a placement policy sees of each candidate.

Every feature is a bounded ratio, so none depends on the size of the fleet or on the scale of the watts. The
simulator compiles this module with numba.
"""

import numpy as np
from numpy.typing import NDArray

from nova_green.core.placement import Hosts, Request
from nova_green.core.power import CURVE_POINTS, Floats, power_w

PLACEMENT_FEATURE_VERSION = 1
PLACEMENT_FEATURES = (
    "peak_waste",  # share of its watts per CPU at full load that the best candidate would save
    "peak_behind",  # the same, magnified: 0 for the best, 1 for any that is clearly worse
    "filled_waste",  # as peak_waste, once filled with servers like those that the candidates hold now
    "added_waste",  # as peak_waste, for the watts that this server adds now
    "idle_share",  # idle over peak watts
    "empty",
    "vcpus_full",
    "ram_full",
    "load_after",  # CPU load with this server
    "request_share",  # of the resource that it needs most
    "size",  # CPUs over those of the largest candidate
    "overcommit",  # the share of all candidates' vCPUs that no CPU backs; the same in every row
)
FEATURE_COUNT = len(PLACEMENT_FEATURES)

TINY = 1e-9  # keeps divisions finite
CLEARLY_WORSE = 0.01  # the waste that counts as wholly behind
MAX_SHARE = 2.0  # a host can hold more than its limit after the limit was lowered


def waste(cost: Floats) -> Floats:
    """0 for the cheapest, approaching 1 for one that costs many times as much."""
    return 1 - (cost.min() + TINY) / (cost + TINY)


def bounded(share: Floats) -> Floats:
    return np.minimum(np.maximum(share, 0.0), MAX_SHARE)


def placement_features(hosts: Hosts, request: Request) -> NDArray[np.float32]:
    """A row for each candidate and a column for each of `PLACEMENT_FEATURES`."""
    cpus, vcpus = np.maximum(hosts.cpus, TINY), np.maximum(hosts.vcpus, TINY)
    ram_gb, peak_w = np.maximum(hosts.ram_gb, TINY), hosts.curves_w[:, CURVE_POINTS - 1]
    load, added_load = bounded(hosts.busy_cpus / cpus), request.busy_cpus / cpus

    # Under overcommit, or when memory runs out first, a full host never reaches its peak watts.
    all_vcpus = max(hosts.vcpus_used.sum(), 0.0) + request.vcpus + TINY
    gb_per_vcpu = (max(hosts.ram_used_gb.sum(), 0.0) + request.ram_gb) / all_vcpus + TINY
    use = (max(hosts.busy_cpus.sum(), 0.0) + request.busy_cpus) / all_vcpus + TINY
    room_vcpus = np.minimum(np.minimum(vcpus, ram_gb / gb_per_vcpu), cpus / use)
    filled_waste = waste(power_w(hosts.curves_w, room_vcpus * use / cpus) / room_vcpus)
    peak_waste = waste(peak_w / cpus)
    added_w = power_w(hosts.curves_w, load + added_load) - power_w(hosts.curves_w, load)

    features = np.empty((len(cpus), FEATURE_COUNT), dtype=np.float32)
    features[:, 0] = peak_waste
    features[:, 1] = np.minimum(peak_waste / CLEARLY_WORSE, 1.0)
    features[:, 2] = filled_waste
    # A flat stretch of one measured curve must not make all other hosts look equally bad.
    features[:, 3] = waste(np.maximum(added_w, 0.0) + 0.1 * (peak_w * added_load).min())
    features[:, 4] = bounded(hosts.curves_w[:, 0] / (peak_w + TINY))
    features[:, 5] = hosts.vcpus_used <= 0
    features[:, 6] = bounded(hosts.vcpus_used / vcpus)
    features[:, 7] = bounded(hosts.ram_used_gb / ram_gb)
    features[:, 8] = bounded(load + added_load)
    features[:, 9] = bounded(np.maximum(request.vcpus / vcpus, request.ram_gb / ram_gb))
    features[:, 10] = cpus / cpus.max()
    features[:, 11] = max(1 - cpus.sum() / vcpus.sum(), 0.0)
    return features
