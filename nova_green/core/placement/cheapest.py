"""The rule `cheapest`: the host on which a server adds the least energy, given how long each stays awake.

Its constants were chosen in the simulator, where the result changes little around each of them. The simulator
compiles this module with numba.
"""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.cost import TINY, typical_mix, w_per_vcpu
from nova_green.core.placement.lifetimes import FOR_EVER_S, Forecast
from nova_green.core.placement.rules import RULES, Hosts, Request
from nova_green.core.units import DAY_S

CHEAPEST = "cheapest"
ALL_RULES = (CHEAPEST, *RULES)

# Hosts are seldom full, so each server bears more of their idle watts than its share of a full one. The first
# server that cannot move keeps a host awake that consolidation would have emptied.
IDLE_WEIGHT, MOVABLE_IDLE_WEIGHT, UNMOVABLE_IDLE_WEIGHT = 2.0, 1.0, 8.0
# A host that must stay awake for this long anyway is charged half of its idle watts. Without consolidation
# the time is long, or a dear host would stay in use only because it was used last.
HALF_PRICE_S, CONSOLIDATED_HALF_PRICE_S = 2 * DAY_S, 0.1 * DAY_S
# Shares of the cost, which decide between hosts that cost about the same:
OUTLIVING_SURCHARGE = 0.3  # if the server would keep the host awake alone
EMPTY_SURCHARGE = 0.15
FULLNESS_DISCOUNT = 0.1


def cheapest(hosts: Hosts, request: Request, forecast: Forecast) -> Floats:
    """Higher scores win, as with the other rules."""
    return -placement_cost(hosts, request, forecast)


def placement_cost(hosts: Hosts, request: Request, forecast: Forecast) -> Floats:
    """In watts for each vCPU."""
    weight, half_price_s = IDLE_WEIGHT, HALF_PRICE_S
    if forecast.consolidated:
        weight = MOVABLE_IDLE_WEIGHT if forecast.movable else UNMOVABLE_IDLE_WEIGHT
        half_price_s = CONSOLIDATED_HALF_PRICE_S
    mix = typical_mix(hosts, request)
    use = mix.use if np.isnan(forecast.use) else min(forecast.use, 1.0)
    idle_share = weight * half_price_s / (half_price_s + forecast.awake_s)
    cost_w = np.maximum(w_per_vcpu(hosts, mix, request.vcpus, use, idle_share), TINY)

    # Packing saves nothing on a host that never sleeps, so there it only breaks ties.
    may_sleep = forecast.awake_s < FOR_EVER_S
    cost_w *= 1 - FULLNESS_DISCOUNT * (0.1 + 0.9 * may_sleep) * fullness(hosts)
    cost_w *= 1 + EMPTY_SURCHARGE * (may_sleep & (hosts.vcpus_used <= 0))
    return cost_w * (1 + OUTLIVING_SURCHARGE * alone_share(forecast))


def fullness(hosts: Hosts) -> Floats:
    """Of the resource that is nearest to running out."""
    by_cpu, by_memory = hosts.vcpus_used / (hosts.vcpus + TINY), hosts.ram_used_gb / (hosts.ram_gb + TINY)
    return np.minimum(np.maximum(np.maximum(by_cpu, by_memory), 0.0), 1.0)


def alone_share(forecast: Forecast) -> Floats:
    """Of its life, for which the request would keep each host awake alone."""
    return (forecast.lifetime_s + TINY) / (forecast.lifetime_s + forecast.awake_s + TINY)
