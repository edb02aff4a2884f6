"""A web application's servers, request by request: Poisson arrivals dealt in turn, exponential service."""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green_sim.jit import compiled

PERIOD_S = 5.0
TIMEOUT_S = 1.0  # a request that would wait longer is dropped, and counts as this slow


@compiled
def serve(busy_s: Floats, demand_per_s: float, rate_per_s: float, seed: int) -> tuple[float, float]:
    """One period. `busy_s` is each server's unfinished work, and is brought up to date.

    Gives the measured demand and the mean response time in ms. The same seed gives the same requests.
    """
    state, time_s, total_s, count = np.uint64(seed), 0.0, 0.0, 0
    while True:
        # SplitMix64, since seeding numpy's generator would take longer than a quiet period.
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
        time_s -= np.log(((bits >> np.uint64(32)) + 0.5) / 2.0**32) / demand_per_s
        if not time_s < PERIOD_S:
            break
        server = count % max(len(busy_s), 1)
        count += 1
        if len(busy_s) == 0 or busy_s[server] - time_s > TIMEOUT_S:
            total_s += TIMEOUT_S
            continue
        service_s = -np.log(((bits & np.uint64(0xFFFFFFFF)) + 0.5) / 2.0**32) / rate_per_s
        busy_s[server] = max(busy_s[server], time_s) + service_s
        total_s += busy_s[server] - time_s
    for server in range(len(busy_s)):
        busy_s[server] = max(busy_s[server] - PERIOD_S, 0.0)
    return count / PERIOD_S, 1000 * (total_s / count if count else 1 / rate_per_s)
