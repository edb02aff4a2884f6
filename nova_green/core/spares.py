"""The room that must stay free on awake hosts, because a build or an evacuation that finds none is final."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.bursts import BurstHistory
from nova_green.core.placement import Mask
from nova_green.core.power import Floats

# Room counts in pieces of about this share of a host, so that crumbs on many full hosts do not add up.
PIECE_SHARE = 1 / 8


class Capacity(NamedTuple):
    """What Placement knows. The arrays are [host, resource]."""

    resources: tuple[str, ...]
    total: Floats  # with overcommit
    used: Floats
    largest: Floats  # the most that one server may take


class Group(NamedTuple):
    """A cell, a zone or an aggregate: hosts that some requests cannot leave."""

    name: str
    hosts: Mask


class Shape(NamedTuple):
    """What a flavor asks for, and the hosts whose traits and aggregates allow it."""

    name: str
    size: Floats
    hosts: Mask


class Demand(NamedTuple):
    """Room for `pieces` servers of `size` on `hosts`."""

    reason: str
    hosts: Mask
    size: Floats
    pieces: float
    # Whether the room is wanted on the most efficient hosts, even if others have plenty. That saves energy,
    # and is no matter of safety.
    efficient: bool = False


def pieces_that_fit(capacity: Capacity, size: Floats, free: Floats) -> Floats:
    """How many servers of `size` each host could take."""
    asked = np.flatnonzero(size > 0)
    if not len(asked):
        return np.zeros(len(free))
    fit = np.floor(free[:, asked] / size[asked] + 1e-9).min(axis=1)
    return np.maximum(fit, 0.0) * (capacity.largest[:, asked] >= size[asked]).all(axis=1)


def split_into_pools(capacity: Capacity, groups: Sequence[Group]) -> list[Group]:
    """Each group, parted by the resources that hosts offer: a GPU host is no spare for a pinned one."""
    kinds, kind_of = np.unique(capacity.total > 0, axis=0, return_inverse=True)
    pools: dict[bytes, Group] = {}
    for group in groups:
        present = np.unique(kind_of.ravel()[group.hosts])
        for kind in present:
            hosts = group.hosts & (kind_of.ravel() == kind)
            offered = "+".join(np.array(capacity.resources)[kinds[kind]])
            name = group.name if len(present) == 1 else f"{group.name} ({offered})"
            pools.setdefault(hosts.tobytes(), Group(name, hosts))
    return list(pools.values())


def observe_bursts(
    history: BurstHistory, capacity: Capacity, pools: Sequence[Group], now_s: float, lead_s: float
) -> None:
    for pool in pools:
        members = zlib.crc32(pool.hosts.tobytes())
        for resource, used in zip(capacity.resources, (pool.hosts @ capacity.used).tolist(), strict=True):
            history.observe(f"{pool.name}/{resource}", members, now_s, used, lead_s)


def spare_demands(
    capacity: Capacity,
    pools: Sequence[Group],
    shapes: Sequence[Shape],
    history: BurstHistory,
    burst_quantile: float,
    evacuate: bool,
    down: Mask,
) -> Iterator[Demand]:
    """In each pool: room for a burst and an evacuation together, and for one server of every shape."""
    could_take = [
        shape.hosts & (pieces_that_fit(capacity, shape.size, capacity.total) > 0) for shape in shapes
    ]
    for pool in pools:
        series = [f"{pool.name}/{resource}" for resource in capacity.resources]
        need = np.array([history.rise(name, burst_quantile) for name in series])
        hosts, reason = pool.hosts, "a burst"
        if evacuate:
            # Servers on a host that is down are yet to be evacuated, and another host may fail meanwhile.
            need += (pool.hosts & down) @ capacity.used
            share = (capacity.used / np.maximum(capacity.total[pool.hosts].max(axis=0), 1e-9)).sum(axis=1)
            share *= pool.hosts & ~down
            if share.any():
                hosts = pool.hosts.copy()
                hosts[share.argmax()] = False
                need += capacity.used[share.argmax()]
                reason = "a burst and an evacuation"
        if need.any():
            yield in_pieces(capacity, f"room for {reason} in {pool.name}", pool.hosts, need)._replace(
                hosts=hosts
            )
        usual = np.array([history.rise(name, 0.5) for name in series])
        if usual.any():
            reason = f"new servers in {pool.name} belong on efficient hosts"
            yield in_pieces(capacity, reason, pool.hosts, usual)._replace(efficient=True)
        for shape, able in zip(shapes, could_take, strict=True):
            if (able := able & pool.hosts).any():
                yield Demand(f"room for {shape.name} in {pool.name}", able, shape.size, 1)


def in_pieces(capacity: Capacity, reason: str, hosts: Mask, need: Floats) -> Demand:
    """`need` in all, cut into equal pieces that each of `hosts` could take when empty."""
    piece = np.minimum(capacity.total[hosts].mean(axis=0) * PIECE_SHARE, capacity.largest[hosts].min(axis=0))
    need = need * (piece > 0)
    pieces = max(float(np.ceil((need / np.maximum(piece, 1e-9)).max())), 1.0)
    return Demand(reason, hosts, need / pieces, pieces)
