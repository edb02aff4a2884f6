"""Equation 2 of GreenDRL: what a slot costs, as a weighted sum."""

from typing import Any, NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green_sim.site.scenario import SiteScenario
from nova_green_sim.site.world import World


class Penalties(NamedTuple):
    """A cost of 1 is the site's peak watts from the grid, for a slot, at the mean tariff."""

    per_hot_c: float = 10.0
    late: float = 30.0  # if one job for each core of the site starts a slot after its deadline
    urgent: float = 1.0  # if that many urgent jobs wait for a slot, for whatever reason
    queued: float = 30.0  # added where they wait for free cores, and not for a host that is waking
    wake: float = 0.03  # for waking every host once


def penalties_of(scenario: SiteScenario) -> Penalties:
    usual, times = Penalties(), scenario.urgent_penalty
    return usual._replace(urgent=usual.urgent * times, queued=usual.queued * times)


def costs(world: World, meters: Any, slots: slice, penalties: Penalties) -> Floats:
    """`meters` ends in the axis of `slots`."""
    cluster, sky = world.cluster, world.sky
    grid_w = np.maximum(meters["it_w"] + meters["cooling_w"] - sky.solar_w[slots], 0)
    waits_s = (
        penalties.late * meters["late_s"]
        + penalties.urgent * meters["urgent_wait_s"]
        + penalties.queued * meters["urgent_queued_s"]
    )
    return (
        grid_w * sky.tariff[slots] / (world.site.peak_w * (np.abs(sky.tariff).mean() or 1))
        + penalties.per_hot_c * np.maximum(meters["inlet_c"] - world.site.room.limit_c, 0)
        + waits_s / (SLOT_S * cluster.hosts * cluster.cores)
        + penalties.wake * meters["wakes"] / cluster.hosts
    )
