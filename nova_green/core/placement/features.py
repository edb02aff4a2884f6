"""What a placement policy sees of each candidate.

Every feature is bounded, and none depends on the size of the fleet. Version 1 describes the present.
Version 2 adds what rules cannot see: expected use, stranded resources and remaining lifetimes. Version 3
adds the cost of the rule `cheapest`, and which hosts must be awake anyway. The simulator compiles this module
with numba.
"""

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.placement.cheapest import alone_share, fullness, placement_cost
from nova_green.core.placement.lifetimes import FOR_EVER_S, Forecast
from nova_green.core.placement.rules import Hosts, Request, efficient
from nova_green.core.power import CURVE_POINTS, power_w
from nova_green.core.units import MINUTE_S, WEEK_S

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

FORECAST_FEATURE_VERSION = 2
FORECAST_FEATURES = (
    *PLACEMENT_FEATURES,
    "rule_behind",  # 0 for the choice of `efficient`, approaching 1 for a host that it ranks far below
    "expected_use",  # the share of the request's vCPUs that will be busy; the same in every row
    "busy_waste",  # as peak_waste, for the watts of each CPU that gets busy from now until the host is full
    "idle_waste",  # as peak_waste, for idle watts per vCPU that the host can hold
    "energy_waste",  # both, with the idle watts counted only for as long as the request outlives the rest
    "strands_ram",  # memory that would be left without vCPUs to use it, over the request's; below 0 if freed
    "strands_vcpus",  # and the other way round
    "stay",  # how long its present servers will need it, on a log scale up to a week
    "lifetime",  # the request's, likewise; the same in every row
    "outlives",  # the share of its life for which the request would keep the host awake alone
)
FORECAST_FEATURE_COUNT = len(FORECAST_FEATURES)

COST_FEATURE_VERSION = 3
COST_FEATURES = (
    *FORECAST_FEATURES,
    "cost_waste",  # as peak_waste, for the cost by which `cheapest` ranks
    "never_sleeps",
    "awake_anyway",  # for how long, on the scale of `stay`; 0 if consolidation could empty it
    "alone",  # as `outlives`, by that time
    "pins",  # `alone`, for a request that consolidation could not move away again
    "crowds",  # for one that it could: how full the host is, times the share for which it is awake anyway
    # The kind of cloud, which is the same in every row:
    "overcommitted",  # reaches 1 once a tenth of the vCPUs have no CPU behind them
    "consolidated",
    "overcommitted_and_consolidated",
)
COST_FEATURE_COUNT = len(COST_FEATURES)

TINY = 1e-9  # keeps divisions finite
CLEARLY_WORSE = 0.01  # the waste that counts as wholly behind
MAX_SHARE = 2.0  # a host can hold more than its limit after the limit was lowered


def waste(cost: Floats) -> Floats:
    """0 for the cheapest, approaching 1 for one that costs many times as much."""
    return 1 - (cost.min() + TINY) / (cost + TINY)


def bounded(share: Floats) -> Floats:
    return np.minimum(np.maximum(share, 0.0), MAX_SHARE)


def typical_server(hosts: Hosts, request: Request) -> tuple[float, float]:
    """GB and busy CPUs for each vCPU, over the candidates' servers and the request."""
    all_vcpus = max(hosts.vcpus_used.sum(), 0.0) + request.vcpus + TINY
    gb_per_vcpu = (max(hosts.ram_used_gb.sum(), 0.0) + request.ram_gb) / all_vcpus + TINY
    return gb_per_vcpu, (max(hosts.busy_cpus.sum(), 0.0) + request.busy_cpus) / all_vcpus + TINY


def placement_features(hosts: Hosts, request: Request) -> NDArray[np.float32]:
    """A row for each candidate and a column for each of `PLACEMENT_FEATURES`."""
    cpus, vcpus = np.maximum(hosts.cpus, TINY), np.maximum(hosts.vcpus, TINY)
    ram_gb, peak_w = np.maximum(hosts.ram_gb, TINY), hosts.curves_w[:, CURVE_POINTS - 1]
    load, added_load = bounded(hosts.busy_cpus / cpus), request.busy_cpus / cpus

    # Under overcommit, or when memory runs out first, a full host never reaches its peak watts.
    gb_per_vcpu, use = typical_server(hosts, request)
    usable_vcpus = np.minimum(np.minimum(vcpus, ram_gb / gb_per_vcpu), cpus / use)
    filled_waste = waste(power_w(hosts.curves_w, usable_vcpus * use / cpus) / usable_vcpus)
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


def forecast_features(hosts: Hosts, request: Request, forecast: Forecast) -> NDArray[np.float32]:
    """A row for each candidate and a column for each of `FORECAST_FEATURES`."""
    cpus, free_vcpus = np.maximum(hosts.cpus, TINY), hosts.vcpus - hosts.vcpus_used
    free_gb = hosts.ram_gb - hosts.ram_used_gb
    gb_per_vcpu, usual_use = typical_server(hosts, request)
    use = min(usual_use if np.isnan(forecast.use) else forecast.use, 1.0)
    vcpus, curves_w = np.maximum(hosts.vcpus, TINY), hosts.curves_w
    sized = Hosts(cpus, hosts.busy_cpus, vcpus, hosts.vcpus_used, hosts.ram_gb, hosts.ram_used_gb, curves_w)
    rule_score = efficient(sized, request)
    behind = rule_score.max() - rule_score

    # Curves are steep at first, so what counts is the slope over all the load that the host may yet take.
    load = np.minimum(np.maximum(hosts.busy_cpus / cpus, 0.0), 1.0)
    coming = np.maximum(np.minimum(free_vcpus, free_gb / gb_per_vcpu) * usual_use, request.vcpus * use) / cpus
    coming = np.maximum(np.minimum(coming, 1 - load), 0.01)
    w_per_cpu = (power_w(curves_w, load + coming) - power_w(curves_w, load)) / (coming * cpus)
    w_per_cpu = np.maximum(w_per_cpu, 0.0) + 0.1 * (curves_w[:, CURVE_POINTS - 1] / cpus).min()
    usable_vcpus = np.minimum(np.minimum(hosts.vcpus, hosts.ram_gb / gb_per_vcpu), cpus / usual_use)
    idle_w_per_vcpu = curves_w[:, 0] / np.maximum(usable_vcpus, TINY)
    # Exact if both times are exponential, and unlike their difference it allows for being wrong.
    outlives = (forecast.lifetime_s + TINY) / (forecast.lifetime_s + forecast.stay_s + TINY)

    spare_gb = free_gb - free_vcpus * gb_per_vcpu
    spare_after_gb = spare_gb - request.ram_gb + request.vcpus * gb_per_vcpu
    request_gb = max(request.ram_gb, request.vcpus * gb_per_vcpu) + TINY

    features = np.empty((len(cpus), FORECAST_FEATURE_COUNT), dtype=np.float32)
    features[:, :FEATURE_COUNT] = placement_features(hosts, request)
    features[:, 12] = behind / (behind + 1)
    features[:, 13] = use
    features[:, 14] = waste(w_per_cpu)
    features[:, 15] = waste(idle_w_per_vcpu)
    features[:, 16] = waste(w_per_cpu * use + idle_w_per_vcpu * outlives)
    features[:, 17] = (np.maximum(spare_after_gb, 0.0) - np.maximum(spare_gb, 0.0)) / request_gb
    features[:, 18] = (np.maximum(-spare_after_gb, 0.0) - np.maximum(-spare_gb, 0.0)) / request_gb
    features[:, 19] = bounded(np.log1p(forecast.stay_s / MINUTE_S) / np.log1p(WEEK_S / MINUTE_S))
    features[:, 20] = min(np.log1p(forecast.lifetime_s / MINUTE_S) / np.log1p(WEEK_S / MINUTE_S), MAX_SHARE)
    features[:, 21] = outlives
    return features


def cost_features(hosts: Hosts, request: Request, forecast: Forecast) -> NDArray[np.float32]:
    """A row for each candidate and a column for each of `COST_FEATURES`."""
    features = np.empty((len(hosts.cpus), COST_FEATURE_COUNT), dtype=np.float32)
    features[:, :FORECAST_FEATURE_COUNT] = forecast_features(hosts, request, forecast)
    alone, overcommitted = alone_share(forecast), min(10.0 * features[0, 11], 1.0)
    consolidated, movable = (1.0 if forecast.consolidated else 0.0), (1.0 if forecast.movable else 0.0)
    features[:, 22] = waste(placement_cost(hosts, request, forecast))
    features[:, 23] = forecast.awake_s >= FOR_EVER_S
    features[:, 24] = np.minimum(np.log1p(forecast.awake_s / MINUTE_S) / np.log1p(WEEK_S / MINUTE_S), 1.0)
    features[:, 25] = alone
    features[:, 26] = alone * (consolidated - movable)
    features[:, 27] = (1 - alone) * fullness(hosts) * movable
    features[:, 28] = overcommitted
    features[:, 29] = consolidated
    features[:, 30] = overcommitted * consolidated
    return features
