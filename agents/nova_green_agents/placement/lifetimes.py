"""Lifetimes and CPU use by project and size, from the part of a trace that has been seen."""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.placement.lifetimes import (
    AGE_BINS,
    EVERYONE,
    FIRST_BIN_S,
    Cohorts,
    cohort_keys,
    wider_keys,
)
from nova_green.core.units import DAY_S, HOUR_S
from nova_green_sim.inputs.trace import Trace

AGES_S = (2.0 ** np.arange(AGE_BINS) - 1) * FIRST_BIN_S
WIDTHS_S = np.append(np.diff(AGES_S), np.inf)
MIN_SERVERS, MAX_COHORTS = 20, 2000
# A cohort leans on the wider one around it with the weight of so many departures, or servers.
PRIOR_WEIGHT = 5.0
# Later days count for less, so that a server which never leaves has a finite remaining life.
HORIZON_S = 7 * DAY_S


def fit_cohorts(trace: Trace, until_s: float, with_use: bool = True) -> Cohorts:
    """Piecewise constant hazards. A VM that still runs at `until_s` counts only as having lived that long."""
    trace = trace.take(trace.arrival_s < until_s)
    last_age_s = trace.age_s + np.minimum(trace.end_s, until_s) - trace.arrival_s
    keys = cohort_keys(trace.project, trace.vcpus, trace.ram_gb)
    size_keys, project_keys = wider_keys(keys)
    # Without a project, a VM's own key is that of its size.
    memberships = np.stack((np.full(len(keys), EVERYONE), size_keys, project_keys, keys))
    counted = np.ones(memberships.shape, dtype=bool)
    counted[2:] = project_keys != EVERYONE
    found, at, counts = np.unique(memberships[counted], return_inverse=True, return_counts=True)

    def total(values: Floats) -> Floats:
        return np.bincount(at, np.broadcast_to(values, counted.shape)[counted], len(found)).astype(float)

    left = trace.end_s <= until_s
    departures, exposure_s = np.zeros((2, len(found), AGE_BINS))
    for number, (from_s, to_s) in enumerate(zip(AGES_S, AGES_S + WIDTHS_S, strict=True)):
        departures[:, number] = total(left & (from_s <= last_age_s) & (last_age_s < to_s))
        exposure_s[:, number] = total(np.clip(last_age_s, from_s, to_s) - np.clip(trace.age_s, from_s, to_s))
    vcpus, busy_cpus = total(trace.vcpus), total(trace.busy_cpus)

    kept = np.sort(
        np.argsort(-counts, kind="stable")[: np.clip((counts >= MIN_SERVERS).sum(), 1, MAX_COHORTS)]
    )
    # With nothing to go by, a server is expected to live about as long again as it has.
    prior = 1 / (AGES_S + HOUR_S), busy_cpus[0] / vcpus[0]
    fitted: dict[int, tuple[Floats, float]] = {}
    for row, key in zip(kept.tolist(), found[kept].tolist(), strict=True):
        project_key = int(wider_keys(np.array(key))[1])
        hazard, use = fitted.get(project_key, fitted.get(EVERYONE, prior))
        weight = PRIOR_WEIGHT * vcpus[row] / counts[row]
        fitted[key] = (
            (departures[row] + PRIOR_WEIGHT) / (exposure_s[row] + PRIOR_WEIGHT / hazard),
            (busy_cpus[row] + weight * use) / (vcpus[row] + weight),
        )
    hazards, uses = map(np.array, zip(*fitted.values(), strict=True))
    # Rounded as in a policy file.
    return Cohorts(found[kept], _remaining_s(hazards).round(), uses.round(4) if with_use else uses * np.nan)


def _remaining_s(hazards: Floats) -> Floats:
    rates = hazards + 1 / HORIZON_S
    remaining_s, survives = 1 / rates, np.exp(-rates * WIDTHS_S)
    for number in reversed(range(AGE_BINS - 1)):
        stays = survives[:, number]
        remaining_s[:, number] += stays * (remaining_s[:, number + 1] - remaining_s[:, number])
    return remaining_s
