"""From what was observed and sampled to a zone's accounts. Arrays are by hour and host."""

from typing import NamedTuple

import numpy as np

from nova_green.accounts.baseline import (
    TINY,
    Work,
    efficient_load,
    even_load,
    power_at,
    stock_load,
    uneven_power_at,
)
from nova_green.accounts.hours import ACCOUNT, OFF, ON, STATES, SWITCHING, Records
from nova_green.accounts.machines import METER_ERROR
from nova_green.core.arrays import Floats
from nova_green.core.units import J_PER_KWH

REVISED_DAYS = 7  # for which a day is settled again, as the curves improve
SWITCHING_LOAD = 0.5  # a host that boots or shuts down draws about what it does at this load
SLEEP_ERROR = 1.0  # of the assumed watts of a sleeping host
SHARED_METER_ERROR = 0.03  # a bias that all meters may have in common
# Of the watts above idle in the baseline, for the history and the unevenness that a mean load hides.
SPREAD_ERROR = 0.06


class HostEnergy(NamedTuple):
    used_kwh: Floats
    metered_kwh: Floats
    seconds: dict[str, Floats]  # in each state
    by_state_kwh: dict[str, Floats]
    estimated_kwh: dict[str, Floats]
    load: Floats  # while it was on


def host_energy(machines: Records, observed: Records, sampled: Records) -> HostEnergy:
    """The sampler's meter counts first, then the readings that the leader saw, and then the curve."""
    seconds = {state: observed[f"{state}_s"] for state in STATES}
    # A host whose sampler ran was on, whatever the leader believed.
    surplus_s = (np.maximum(sampled["metered_s"], sampled["running_s"]) - seconds[ON]).clip(0)
    for state in (SWITCHING, OFF):
        moved_s = np.minimum(surplus_s, seconds[state])
        seconds[state], seconds[ON], surplus_s = (
            seconds[state] - moved_s,
            seconds[ON] + moved_s,
            surplus_s - moved_s,
        )

    # What is left is time in which no leader saw the host at all, as while its cell was down.
    seconds[ON] = seconds[ON] + surplus_s

    sampler_knows_more = sampled["running_s"] >= seconds[ON] / 2
    load = np.where(
        sampler_knows_more,
        sampled["load_s"] / (sampled["running_s"] + TINY),
        observed["load_s"] / (observed["on_s"] + TINY),
    )
    estimate_w = {
        ON: power_at(machines, load),
        SWITCHING: power_at(machines, np.full_like(load, SWITCHING_LOAD)),
        OFF: machines["sleep_w"],
    }
    # What was read in the same state and hour is a better guess than an assumption.
    for state in (SWITCHING, OFF):
        read_s = observed[f"{state}_read_s"]
        read_w = observed[f"{state}_read_kwh"] * J_PER_KWH / (read_s + TINY)
        estimate_w[state] = np.where(read_s > 0, read_w, estimate_w[state])
    sampled_s = np.minimum(sampled["metered_s"], seconds[ON])
    metered, estimated = {}, {}
    for state in STATES:
        rest_s = seconds[state] - sampled_s * (state == ON)
        all_s, read_s = observed[f"{state}_s"] + TINY, observed[f"{state}_read_s"]
        metered[state] = observed[f"{state}_read_kwh"] * rest_s / all_s
        estimated[state] = estimate_w[state] * rest_s * (1 - read_s / all_s).clip(0) / J_PER_KWH
    metered[ON] = metered[ON] + sampled["energy_kwh"] * sampled_s / (sampled["metered_s"] + TINY)
    by_state = {state: metered[state] + estimated[state] for state in STATES}
    used_kwh, metered_kwh = (np.sum(list(parts.values()), axis=0) for parts in (by_state, metered))
    return HostEnergy(used_kwh, metered_kwh, seconds, by_state, estimated, load)


def settle(machines: Records, observed: Records, sampled: Records) -> tuple[Records, HostEnergy]:
    """The `ACCOUNT` of each hour, for the hosts of one zone."""
    energy = host_energy(machines, observed, sampled)
    seconds, used_kwh = energy.seconds, energy.used_kwh
    all_s = np.sum(list(seconds.values()), axis=0)
    seen_s = np.sum([observed[f"{state}_s"] for state in STATES], axis=0)
    covered_s = all_s.max(axis=1, keepdims=True)
    inside = ((seen_s - observed["outside_s"]) / (all_s + TINY)).clip(0, 1)
    usable_s = all_s * inside
    usable = usable_s / (covered_s + TINY)

    def mean(sums: Floats) -> Floats:
        return (sums * inside).sum(axis=1, keepdims=True) / (covered_s + TINY)

    def kwh(load: Floats) -> Floats:
        return power_at(machines, load) * usable_s / J_PER_KWH

    # What an empty host does by itself, it would do under any scheduler.
    own_load = np.where(observed["vcpu_s"] > 0, 0.0, energy.load)
    busy_cpu_s = (energy.load - own_load) * machines["cpus"] * seconds[ON]
    vcpu_s, ram_gb_s = (observed[name] * all_s / (seen_s + TINY) for name in ("vcpu_s", "ram_gb_s"))
    work = Work(mean(vcpu_s), mean(ram_gb_s), mean(busy_cpu_s))
    load = own_load + stock_load(machines, usable, work)
    lump_cpus = _lump_cpus(observed, vcpu_s, busy_cpu_s, work)
    stock_kwh = uneven_power_at(machines, load, lump_cpus) * usable_s / J_PER_KWH
    saved_kwh = stock_kwh - used_kwh * inside

    idle_w = machines["curve_w"][:, 0]
    away_s = seconds[OFF] + seconds[SWITCHING]
    away_kwh = energy.by_state_kwh[OFF] + energy.by_state_kwh[SWITCHING]
    slept_kwh = (idle_w * away_s / J_PER_KWH - away_kwh) * inside
    drained = (observed["drained_s"] / (observed["off_s"] + TINY)).clip(0, 1)

    as_it_was_kwh = power_at(machines, energy.load) * seconds[ON] / J_PER_KWH
    # Our weigher's gain, and that of the advised moves, are largely the same energy.
    shadow = observed["shadow_s"].max(axis=1) / (covered_s[:, 0] + TINY)
    placed_kwh = kwh(energy.load * seconds[ON] / (all_s + TINY)) - kwh(
        own_load + efficient_load(machines, usable, work)
    )
    would_kwh = np.maximum(placed_kwh.sum(axis=1) * shadow, observed["advised_moves_kwh"].sum(axis=1))

    mean_load_kwh = kwh(load)
    errors_kwh = [
        SHARED_METER_ERROR * saved_kwh.sum(axis=1),
        METER_ERROR * np.sqrt((saved_kwh**2).sum(axis=1)),
        (machines["error"] * np.abs(saved_kwh)).sum(axis=1),
        (
            machines["error_beyond"]
            * np.abs(mean_load_kwh - kwh(load.clip(machines["low"], machines["high"])))
        ).sum(axis=1),
        SLEEP_ERROR * ((energy.estimated_kwh[OFF] + energy.estimated_kwh[SWITCHING]) * inside).sum(axis=1),
        SPREAD_ERROR * (stock_kwh - idle_w * usable_s / J_PER_KWH).sum(axis=1),
        (mean_load_kwh - kwh(own_load + even_load(machines, usable, work))).sum(axis=1) / 2,
        (mean_load_kwh - stock_kwh).sum(axis=1) / 2,
        # What the curves fail to explain of the meters, as when GPUs work.
        ((energy.by_state_kwh[ON] - as_it_was_kwh) * inside).sum(axis=1),
    ]
    accounts = np.zeros(len(observed), ACCOUNT)
    accounts["covered_s"] = covered_s[:, 0]
    accounts["used_kwh"], accounts["metered_kwh"] = used_kwh.sum(axis=1), energy.metered_kwh.sum(axis=1)
    accounts["baseline_kwh"] = accounts["used_kwh"] + saved_kwh.sum(axis=1)
    accounts["error_kwh"] = np.linalg.norm(errors_kwh, axis=0)
    accounts["sleep_kwh"] = (slept_kwh * (1 - drained)).sum(axis=1)
    accounts["consolidation_kwh"] = (slept_kwh * drained).sum(axis=1)
    accounts["would_save_kwh"] = would_kwh + observed["advised_sleep_kwh"].sum(axis=1)
    return accounts, energy


def _lump_cpus(observed: Records, vcpu_s: Floats, busy_cpu_s: Floats, work: Work) -> Floats:
    """How unevenly the work comes, from the servers' own CPU use.

    Without that, the hosts' loads must tell. Our placement makes them more uneven, so the saving errs low.
    """

    def total(values: Floats) -> Floats:
        return values.sum(axis=1, keepdims=True)

    # A scheduler evens out what it can see, so servers whose vCPUs are all busy make no lumps.
    of_servers = total(observed["guest_squares_s"]) / (total(observed["guest_cpu_s"]) + TINY) * (1 - work.use)
    surprise_s = busy_cpu_s - work.use * vcpu_s
    of_hosts = total(surprise_s**2 / np.maximum(observed["on_s"], 1.0)) / (total(busy_cpu_s) + TINY)
    servers_are_known = total(observed["guest_cpu_s"]) > total(busy_cpu_s) / 2
    return np.where(servers_are_known, of_servers, of_hosts).clip(0)
