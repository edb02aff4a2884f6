"""The likeliest wall curve of each host, with its error.

The planners give an unknown host a curve that is worse than any other, to be safe. Here that would inflate
the saving, so such a host gets the curve of the hosts that are most like it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.accounts.hours import MACHINE, Records
from nova_green.core.arrays import Floats, Mask
from nova_green.core.curve_choice import PRIOR_FULL_W_PER_CPU, PRIOR_IDLE_W_PER_CPU
from nova_green.core.power import CURVE_LOADS, NEAR_LOAD, MeasuredCurve

# Each is the relative error that is exceeded about once in twenty times. They are assumptions.
METER_ERROR = 0.06
PEERS_ERROR = 0.15  # of the watts that a measured curve adds outside its loads, if peers have lent them
OTHER_MODELS_ERROR = 0.8  # the same, if no host of its model has run at those loads
SAME_MODEL_ERROR = 0.1
STATED_ERROR = 0.2  # of an aggregate's curve, and of that of hosts with the same CPUs and memory
SCALED_ERROR = 0.6  # of the watts for each CPU of unlike hosts
GUESS_ERROR = 1.0

# Between SPECpower_ssj2008 results of like age, the watts above idle go with these powers of the two ratios.
BY_CPUS, BY_IDLE = 0.65, 0.35


class KnownHost(NamedTuple):
    cpus: float
    vcpus: float  # this and the next are what Placement may allocate
    ram_gb: float
    model: str = ""
    measured: MeasuredCurve | None = None  # at the wall
    rest_is_typical: bool = True
    declared_w: Sequence[float] | None = None
    partial_w: Sequence[float] | None = None  # of a meter that covers part of the server


def describe_machines(hosts: Sequence[KnownHost], sleep_w: float) -> Records:
    hosts = _with_lent_rises(hosts)
    by_model = _median_curves(hosts, lambda host: host.model)
    by_size = _median_curves(hosts, lambda host: (host.cpus, round(host.ram_gb)))
    per_cpu_w = [np.divide(host.measured.power_w, host.cpus) for host in hosts if host.measured]
    usual_w = np.median(per_cpu_w, axis=0) if per_cpu_w else None

    def borrowed(host: KnownHost) -> tuple[Floats | Sequence[float], float]:
        if host.model and host.model in by_model:
            return by_model[host.model], SAME_MODEL_ERROR
        if host.declared_w:
            return host.declared_w, STATED_ERROR
        if (size := (host.cpus, round(host.ram_gb))) in by_size:
            return by_size[size], STATED_ERROR
        if usual_w is not None:
            return usual_w * host.cpus, SCALED_ERROR
        prior_w = PRIOR_IDLE_W_PER_CPU + (PRIOR_FULL_W_PER_CPU - PRIOR_IDLE_W_PER_CPU) * CURVE_LOADS
        return host.partial_w or prior_w * host.cpus, GUESS_ERROR

    machines = np.zeros(len(hosts), MACHINE)
    for row, host in enumerate(hosts):
        size = host.cpus, host.vcpus, host.ram_gb, sleep_w
        if curve := host.measured:
            beyond = OTHER_MODELS_ERROR if host.rest_is_typical else PEERS_ERROR
            machines[row] = *size, curve.power_w, curve.low - NEAR_LOAD, curve.high + NEAR_LOAD, 0.0, beyond
        else:
            curve_w, error = borrowed(host)
            machines[row] = *size, curve_w, 0.0, 1.0, error, 0.0
    return machines


def _with_lent_rises(hosts: Sequence[KnownHost]) -> list[KnownHost]:
    """Where a curve only has a typical server's shape, the cloud's other models say more about its rise."""
    found = [(row, host, host.measured) for row, host in enumerate(hosts) if host.measured]
    if not found:
        return list(hosts)
    curves_w = np.array([curve.power_w for _, _, curve in found])
    low, high = np.array([(curve.low - NEAR_LOAD, curve.high + NEAR_LOAD) for _, _, curve in found]).T[
        ..., None
    ]
    is_measured = (low <= CURVE_LOADS[:-1]) & (CURVE_LOADS[1:] <= high)  # by host and tenth of the load
    scales = np.array([host.cpus for _, host, _ in found]) ** BY_CPUS * curves_w[:, 0] ** BY_IDLE
    rises = np.ma.masked_array(np.diff(curves_w) / scales[:, None], ~is_measured)
    usual = np.ma.median(rises, axis=0).filled(np.nan)
    by_model: dict[str, Mask] = defaultdict(lambda: np.zeros(len(usual), dtype=bool))
    for (_, host, _), its in zip(found, is_measured, strict=True):
        by_model[host.model] |= its

    lent = list(hosts)
    for at, (row, host, curve) in enumerate(found):
        is_known = (by_model[host.model] if host.model else is_measured[at]) | np.isnan(usual)
        if host.rest_is_typical and not is_known.all():
            shape_w = np.append(0, np.where(is_known, np.diff(curves_w[at]), usual * scales[at]).cumsum())
            middle = (curve.low + curve.high) / 2
            curve_w = shape_w + np.interp(middle, CURVE_LOADS, curves_w[at] - shape_w)
            if curve_w[0] > 0:
                lent[row] = host._replace(measured=curve._replace(power_w=curve_w.tolist()))
    return lent


def _median_curves(
    hosts: Sequence[KnownHost], key: Callable[[KnownHost], Hashable]
) -> dict[Hashable, Floats]:
    curves_w = defaultdict(list)
    for host in hosts:
        if host.measured:
            curves_w[key(host)].append(host.measured.power_w)
    return {group: np.median(its_w, axis=0) for group, its_w in curves_w.items()}
