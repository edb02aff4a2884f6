"""Getting curves to the weigher through aggregates, which Nova pushes to every scheduler by itself.

Nova sends a whole aggregate at each change, and some of its filters read all of a host's metadata. So hosts
with like curves share an aggregate, and an aggregate's curve never changes.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green import stats
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import CURVE_AGGREGATE_PREFIX, Aggregate

# A host joins within the first share of its watts, and leaves beyond the second, so that noise moves none.
JOIN_SHARE, LEAVE_SHARE = 0.03, 0.06
MAX_AGGREGATES = 100
MAX_HOSTS_CHANGED = 50  # in one run


class Group(NamedTuple):
    curve_w: Sequence[float]
    hosts: set[str]


def regroup(groups: Mapping[str, Group], curves: Mapping[str, Sequence[float]]) -> dict[str, Group]:
    """By the name of the aggregate. Every host of `curves` is in exactly one, and none is empty."""
    wanted = {name: Group(group.curve_w, set()) for name, group in groups.items()}
    present = {host: name for name, group in groups.items() for host in group.hosts}
    for host, curve_w in sorted(curves.items()):
        name = present.get(host)
        if name is None or _apart(curve_w, wanted[name].curve_w) > LEAVE_SHARE:
            name = min(wanted, key=lambda one: _apart(curve_w, wanted[one].curve_w), default=None)
            is_too_far = name is None or _apart(curve_w, wanted[name].curve_w) > JOIN_SHARE
            if name is None or (is_too_far and len(wanted) < MAX_AGGREGATES):
                names = (f"{CURVE_AGGREGATE_PREFIX}{number}" for number in itertools.count(1))
                name = next(one for one in names if one not in wanted)
                wanted[name] = Group(curve_w, set())
        wanted[name].hosts.add(host)
    return {name: group for name, group in wanted.items() if group.hosts}


def _apart(first_w: Sequence[float], second_w: Sequence[float]) -> float:
    return float(np.abs(np.divide(first_w, second_w) - 1).max())


def publish(gateway: Gateway, aggregates: Iterable[Aggregate], curves: Mapping[str, Sequence[float]]) -> None:
    """Take some steps towards the wanted aggregates. Whatever is cut short, the next run goes on with."""
    ours, groups = {}, {}
    for aggregate in aggregates:
        if aggregate.name.startswith(CURVE_AGGREGATE_PREFIX):
            if curve_w := stats.parse_watts(aggregate.metadata.get(stats.CURVE_METADATA_KEY, "")):
                ours[aggregate.name], groups[aggregate.name] = aggregate, Group(curve_w, set(aggregate.hosts))
            else:
                gateway.delete_aggregate(aggregate)
    wanted = regroup(groups, curves)
    had, wants = (
        {(host, name) for name, one in side.items() for host in one.hosts} for side in (groups, wanted)
    )
    changing = sorted({host for host, _ in had ^ wants})[:MAX_HOSTS_CHANGED]
    # A host joins before it leaves, so that it is never without a curve.
    for host, name in sorted(one for one in wants - had if one[0] in changing):
        if name not in ours:
            text = ",".join(f"{watts:.1f}" for watts in wanted[name].curve_w)
            metadata = {stats.CURVE_METADATA_KEY: text, stats.MEASURED_METADATA_KEY: "true"}
            ours[name] = gateway.create_aggregate(name, metadata)
        gateway.add_to_aggregate(ours[name], host)
    for host, name in sorted(one for one in had - wants if one[0] in changing):
        gateway.remove_from_aggregate(ours[name], host)
    for name in groups.keys() - wanted.keys():
        if groups[name].hosts.issubset(changing):
            gateway.delete_aggregate(replace(ours[name], hosts=frozenset()))
