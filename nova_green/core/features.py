"""What a placement policy sees of each candidate. Nothing here depends on the size of the fleet."""

import numpy as np
from numpy.typing import NDArray

from nova_green.core.placement import Hosts, Request
from nova_green.core.power import CURVE_POINTS

PLACEMENT_FEATURE_VERSION = 1
PLACEMENT_FEATURES = ("excess_w_per_cpu", "vcpus_full")


def placement_features(hosts: Hosts, request: Request) -> NDArray[np.float32]:
    """A row for each candidate and a column for each of `PLACEMENT_FEATURES`."""
    features = np.empty((len(hosts.cpus), len(PLACEMENT_FEATURES)), dtype=np.float32)
    w_per_cpu = hosts.curves_w[:, CURVE_POINTS - 1] / hosts.cpus
    features[:, 0] = np.log(w_per_cpu / w_per_cpu.min())
    features[:, 1] = hosts.vcpus_used / hosts.vcpus
    return features
