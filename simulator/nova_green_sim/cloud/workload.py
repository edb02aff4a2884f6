"""Generated work with the traits of public cloud traces: daily waves, batches, and long-tailed lifetimes."""

from dataclasses import dataclass

import numpy as np

from nova_green.core.units import DAY_S, HOUR_S
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import Trace, peak, trace_of

PILOT_REQUESTS = 5_000
MIN_REQUESTS = 50
MAX_REQUESTS = 1_000_000


@dataclass(frozen=True)
class Workload:
    days: float = 7.0
    peak_share: float = 0.65  # of the fleet's vCPUs or memory, whichever runs out first
    median_lifetime_s: float = HOUR_S
    lifetime_sigma: float = 2.0  # of its logarithm
    flavor_decay: float = 0.45  # how common a flavor is, relative to the one of half its size
    gb_per_vcpu: tuple[float, ...] = (1.0, 2.0, 2.0, 4.0)  # equally likely
    mean_batch: float = 2.0  # VMs of one flavor requested together
    daily_swing: float = 0.6  # of the arrival rate around its mean


def generate(workload: Workload, fleet: Fleet, rng: np.random.Generator) -> Trace:
    """As many requests as bring the fleet to about the workload's peak."""
    count = PILOT_REQUESTS
    # Twice, because a peak does not grow in proportion to the number of requests.
    for _ in range(2):
        pilot = _draw(workload, fleet, count, rng)
        share = max(
            peak(pilot, pilot.vcpus) / fleet.vcpus.sum(), peak(pilot, pilot.ram_gb) / fleet.ram_gb.sum()
        )
        count = int(np.clip(count * workload.peak_share / share, MIN_REQUESTS, MAX_REQUESTS))
    return _draw(workload, fleet, count, rng)


def _draw(workload: Workload, fleet: Fleet, count: int, rng: np.random.Generator) -> Trace:
    # Each VM starts a new batch or joins the last one.
    batch = np.cumsum(rng.random(count) < 1 / workload.mean_batch)
    batches = int(batch[-1]) + 1

    grid_s = np.linspace(0, workload.days * DAY_S, int(workload.days * 48) + 2)
    daily = rng.lognormal(0, 0.2, int(workload.days) + 1)[(grid_s // DAY_S).astype(int)]
    due = np.cumsum(daily * (1 - workload.daily_swing * np.cos(2 * np.pi * grid_s / DAY_S)))
    arrival_s = np.interp(np.sort(rng.uniform(due[0], due[-1], batches)), due, grid_s).round()

    # Powers of two, up to half of the largest host.
    doublings = np.arange(max(int(np.log2(fleet.cpus.max())), 1))
    odds = workload.flavor_decay**doublings
    vcpus = 2.0 ** rng.choice(doublings, batches, p=odds / odds.sum())
    ram_gb = np.minimum(vcpus * rng.choice(workload.gb_per_vcpu, batches), fleet.ram_gb.max() / 2)

    # The VMs of a batch tend to leave together.
    spread = 0.9 * rng.normal(size=batches)[batch] + 0.436 * rng.normal(size=count)
    lifetime_s = (workload.median_lifetime_s * np.exp(workload.lifetime_sigma * spread)).round()
    return trace_of(arrival_s[batch], lifetime_s, vcpus[batch], ram_gb[batch])
