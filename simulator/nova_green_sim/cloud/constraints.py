"""Where each VM may run: its zone, its aggregate, and not beside the others of its anti-affinity group."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Ints, Mask
from nova_green.core.placement.lifetimes import pseudonym
from nova_green.core.sleep.headroom import ZONE, Group
from nova_green.errors import InputError
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import NO_NAME, NO_NUMBERS, Trace

NO_GROUP = -1
MAX_PLACES = 1000


class Constraints(NamedTuple):
    bind: bool  # any VM has one
    needs: Ints  # by VM: its row of `allowed`
    allowed: Mask  # [row, host]
    group: Ints  # by VM
    members: Ints  # of all groups, end to end
    starts: Ints  # of each group, and then the end of the last


UNCONSTRAINED = Constraints(
    False, NO_NUMBERS, np.ones((1, 0), dtype=bool), NO_NUMBERS, NO_NUMBERS, NO_NUMBERS
)


def constraints_of(fleet: Fleet, trace: Trace) -> Constraints:
    """A fleet with no zones, or no aggregates, ignores those that a trace of another cloud names."""
    zone, aggregate = trace.zone * fleet.zone.any(), trace.aggregate * fleet.aggregates.any()
    places, needs = np.zeros((1, 2), dtype=np.int64), np.zeros(len(zone), dtype=np.int64)
    if zone.any() or aggregate.any():
        places, needs = np.unique(np.column_stack((zone, aggregate)), axis=0, return_inverse=True)
    if len(places) > MAX_PLACES:
        raise InputError(
            f"the trace has {len(places)} pairs of zone and aggregate, but the limit is {MAX_PLACES}"
        )
    allowed = np.array([_hosts_in(fleet, *place) for place in places.tolist()])
    if (has_no_host := allowed.sum(axis=1) == 0).any():
        row = int(has_no_host[needs.ravel()].argmax()) + 1
        raise InputError(f"no host of the fleet is in the zone and aggregate of the trace's VM number {row}")

    members = np.flatnonzero(trace.anti_affinity != NO_NAME)
    members = members[np.argsort(trace.anti_affinity[members], kind="stable")]
    _, starts, numbers = np.unique(trace.anti_affinity[members], return_index=True, return_inverse=True)
    group = np.full(len(zone), NO_GROUP)
    group[members] = numbers
    bind = bool(len(members) or not allowed.all())
    return Constraints(bind, needs.ravel(), allowed, group, members, np.append(starts, len(members)))


def host_groups(fleet: Fleet) -> list[Group]:
    """Each zone and aggregate keeps headroom of its own, as in the controller."""
    zones = [
        Group(f"{ZONE} {pseudonym(zone) or 'nova'}", fleet.zone == zone)
        for zone in np.unique(fleet.zone).tolist()
    ]
    return zones + [
        Group(f"aggregate {pseudonym(number)}", _hosts_in(fleet, NO_NAME, number))
        for number in np.setdiff1d(fleet.aggregates, [NO_NAME]).tolist()
    ]


def host_kinds(fleet: Fleet) -> Ints:
    """The controller moves servers only between hosts of the same zone and aggregates."""
    return np.unique(np.column_stack((fleet.zone, fleet.aggregates)), axis=0, return_inverse=True)[1].ravel()


def _hosts_in(fleet: Fleet, zone: int, aggregate: int) -> Mask:
    in_zone = (fleet.zone == zone) | (zone == NO_NAME)
    return np.asarray(in_zone & ((fleet.aggregates == aggregate).any(axis=1) | (aggregate == NO_NAME)))
