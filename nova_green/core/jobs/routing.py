"""Which site should take a job. Higher scores win. The controller and the simulator both use this module.

Every feature is a share from 0 to 1, so none depends on the number of sites, on their size or on the unit of
the tariff. The simulator compiles this module with numba.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.placement.features import TINY, waste
from nova_green.core.units import HOUR_S, MINUTE_S

ROUTING_FEATURE_VERSION = 1
ROUTING_FEATURES = (
    "covered",  # the share of this job's watts that the solar surplus covers
    "spare_sun",  # the surplus, against the watts of several such jobs
    "sunniest",  # the surplus over the largest of any site
    "solar_share",  # solar over the sum of solar and IT watts
    "price",  # see `relative_price`
    "dearer",  # 0 at the lowest tariff and 1 at the highest
    "grid_price",  # the price of the watts that the surplus does not cover
    "peak_waste",  # share of its watts per CPU at full load that the best site would save
    "running_cost",  # watts per allocated CPU now against those at full load: a half where they are equal
    "busy",
    "room_awake",  # the share of this job that its awake, free CPUs would hold
    "slowness",  # how far its CPUs are behind the fastest
    "transfer",  # the transfer time beyond the shortest, against a minute
    "transfer_share",  # the same, against the job's duration
    "length",  # the job's duration against an hour; 0 without an estimate
    "no_estimate",
)
ROUTING_FEATURE_COUNT = len(ROUTING_FEATURES)

SEVERAL_JOBS = 16
LEAST_PRICE = 0.2  # of the spread of the tariffs


class Sites(NamedTuple):
    """The candidates for one job, an element for each."""

    solar_w: Floats
    it_w: Floats
    idle_w: Floats  # with every host awake and empty
    peak_w: Floats
    cpus: Floats
    busy: Floats  # the share of its CPUs that is allocated
    awake: Floats  # the share of its CPUs that is awake
    speed: Floats  # of a CPU, in any unit; all 1 where it is not known
    tariff: Floats  # the carbon or price of its grid energy, in any one unit; all 1 where they do not compare


class JobToRoute(NamedTuple):
    """The job for which a site is chosen. The functions below take it as `errand`."""

    cpus: float
    ram_gb: float
    duration_s: float  # an estimate; NaN where there is none
    transfer_s: Floats  # to bring its inputs to each site


def share(values: Floats) -> Floats:
    """From 0 to 1, and 0 for NaN."""
    return np.fmin(np.fmax(values, 0.0), 1.0)


def relative_price(tariff: Floats) -> Floats:
    """Each tariff over the highest, raised first where one is near or below 0: the sun is always cheaper."""
    zero = min(0.0, tariff.min() - LEAST_PRICE * (tariff.max() - tariff.min()))
    return (tariff - zero + TINY) / (tariff.max() - zero + TINY)


def green_surplus(sites: Sites, errand: JobToRoute) -> Floats:
    """The rule used without a policy: the most surplus, else the lowest tariff, then the least deficit."""
    surplus_w = sites.solar_w - sites.it_w
    tie_break = TINY * surplus_w / (np.abs(surplus_w).max() + TINY)
    return np.where(surplus_w > 0, surplus_w, tie_break - relative_price(sites.tariff))


def routing_features(sites: Sites, errand: JobToRoute) -> NDArray[np.float32]:
    """A row for each site and a column for each of `ROUTING_FEATURES`."""
    cpu_w = sites.peak_w / (sites.cpus + TINY)
    job_w = errand.cpus * cpu_w + TINY
    surplus_w = np.fmax(sites.solar_w - sites.it_w, 0.0)
    covered, price = share(surplus_w / job_w), relative_price(sites.tariff)
    detour_s = errand.transfer_s - errand.transfer_s.min()
    estimated = errand.duration_s >= 0
    duration_s = errand.duration_s if estimated else HOUR_S
    # An idle site is taken to run this job at its usual cost.
    running_w, usual_w = sites.it_w + job_w, sites.busy * sites.peak_w + job_w

    columns = (
        covered,
        surplus_w / (surplus_w + SEVERAL_JOBS * job_w),
        surplus_w / (surplus_w.max() + TINY),
        sites.solar_w / (sites.solar_w + sites.it_w + TINY),
        price,
        (price - price.min()) / (1 - price.min() + TINY),
        price * (1 - covered),
        waste(cpu_w),
        running_w / (running_w + usual_w),
        sites.busy,
        (sites.awake - sites.busy) * sites.cpus / (errand.cpus + TINY),
        1 - sites.speed / (sites.speed.max() + TINY),
        detour_s / (detour_s + MINUTE_S),
        detour_s / (detour_s + duration_s + TINY),
        np.full(len(price), duration_s / (duration_s + HOUR_S) if estimated else 0.0),
        np.full(len(price), 0.0 if estimated else 1.0),
    )
    features = np.empty((len(price), ROUTING_FEATURE_COUNT), dtype=np.float32)
    for number, column in enumerate(columns):
        features[:, number] = share(column)
    return features
