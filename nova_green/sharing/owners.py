"""Gives all of a day's energy to servers or to nobody, and shares out what is nobody's."""

import enum

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.sharing.sheets import NOBODY, Sheet, joined, ratio, sums, where

ROUNDING_KWH = 1e-9
ENERGY = ("energy_kwh", "metered_kwh", "partial_kwh", "co2_kg", "rated_kwh")


class Share(enum.StrEnum):
    """Who gets the energy of hosts that were empty or asleep."""

    NONE = "none"
    RESERVED = "reserved"  # by vCPU-hours, as in SCS-0414
    USE = "use"  # by each one's own energy


# The columns that say how much of nobody's energy a row would get. Unlike weights, they add up over days.
PORTIONS = {Share.RESERVED: "by_reserved_kwh", Share.USE: "by_use_kwh"}


def settled(usage: Sheet, accounts: Sheet, no_zone: int) -> Sheet:
    """One day's usage, with each host's zone, and with what the hosts' accounts have beyond it.

    `accounts` has a row for each host. A host that has none gets `no_zone`. What a sampler has metered is
    never reduced: the account may be some minutes behind it, or have begun during the day.
    """
    hosts, places = np.unique(np.concatenate([usage["host"], accounts["host"]]), return_inverse=True)
    of_row, of_account = np.split(places, [len(usage["host"])])

    def by_host(amounts: Floats) -> Floats:
        return sums(of_row, amounts, len(hosts))

    def beyond_samples(column: str) -> Floats:
        rest = sums(of_account, accounts[column], len(hosts)) - sampled_kwh
        return np.where(rest > ROUNDING_KWH, rest, 0.0)

    zones = np.full(len(hosts), no_zone)
    zones[of_account] = accounts["zone"]
    sampled_kwh = by_host(usage["energy_kwh"])
    rest_kwh = beyond_samples("energy_kwh")
    metered_share = np.minimum(ratio(beyond_samples("metered_kwh"), rest_kwh), 1.0)

    # Where a meter worked for a part of the day, the rest may be sleep. So the hours that the meter missed
    # cost no more than those that it saw.
    missed_vcpu_h = by_host(usage["unmetered_vcpu_h"])
    seen_vcpu_h = by_host(usage["vcpu_h"] - usage["unmetered_vcpu_h"])
    seen_kwh = by_host(usage["energy_kwh"] * (usage["server"] != NOBODY))
    most_kwh = np.where(seen_vcpu_h > 0, missed_vcpu_h * ratio(seen_kwh, seen_vcpu_h), np.inf)
    # A meter such as RAPL misses much of the energy, but it does show how much was drawn while empty.
    empty_share = ratio(by_host(usage["partial_kwh"] * (usage["server"] == NOBODY)), sampled_kwh)
    given_kwh = np.minimum(rest_kwh * (1 - empty_share), most_kwh) * (missed_vcpu_h > 0)
    added_kwh = usage["unmetered_vcpu_h"] * ratio(given_kwh, missed_vcpu_h)[of_row]

    servers = usage | {
        "zone": zones[of_row],
        "energy_kwh": usage["energy_kwh"] + added_kwh,
        "metered_kwh": usage["energy_kwh"] + added_kwh * metered_share[of_row],
    }
    left_kwh = rest_kwh - given_kwh
    left = {"host": hosts, "zone": zones, "energy_kwh": left_kwh, "metered_kwh": left_kwh * metered_share}
    return _with_portions(joined(servers, where(left, left_kwh > 0)))


def _with_portions(day: Sheet) -> Sheet:
    is_owned = day["project_id"] != NOBODY
    idle_kwh = day["energy_kwh"][~is_owned].sum()
    own_kwh, vcpu_h = day["energy_kwh"] * is_owned, day["vcpu_h"] * is_owned
    # An older sampler sends no vCPU-hours. Its servers are taken to hold as many for a kWh as the others.
    known_kwh = own_kwh[vcpu_h > 0].sum()
    vcpu_h = np.where(vcpu_h > 0, vcpu_h, own_kwh * (vcpu_h.sum() / known_kwh if known_kwh else 1.0))
    weights = {Share.RESERVED: vcpu_h, Share.USE: own_kwh if own_kwh.any() else vcpu_h}
    return day | {
        PORTIONS[share]: weight * (idle_kwh / weight.sum() if weight.any() else 0.0)
        for share, weight in weights.items()
    }


def shared(sheet: Sheet, share: Share, amounts: tuple[str, ...]) -> Sheet:
    """With `shared_kwh`, the part of each row's energy that was nobody's. Each amount keeps its sum.

    The energy of a day on which the cloud had no server stays with nobody.
    """
    unshared = sheet | {"shared_kwh": np.zeros(len(sheet["energy_kwh"]))}
    if share == Share.NONE:
        return unshared
    is_idle = sheet["project_id"] == NOBODY
    if not (idle_kwh := sheet["energy_kwh"][is_idle].sum()):
        return unshared
    portions_kwh = sheet[PORTIONS[share]]
    left_share = 1 - portions_kwh.sum() / idle_kwh
    kept = np.where(is_idle, left_share, 1.0)
    moved = {
        amount: sheet[amount] * kept + portions_kwh * (sheet[amount][is_idle].sum() / idle_kwh)
        for amount in amounts
    }
    whole = sheet | moved | {"shared_kwh": portions_kwh}
    return whole if left_share * idle_kwh > ROUNDING_KWH * max(idle_kwh, 1.0) else where(whole, ~is_idle)
