"""Headroom: the capacity that must stay free on awake hosts, as a build that finds none fails or waits."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep.bursts import BurstHistory, series_name

# Capacity counts in pieces of about this share of a host: small gaps are of no use to large servers.
PIECE_SHARE = 1 / 2
# The bursts of this share of hours should fit on the most efficient hosts.
USUAL_QUANTILE = 0.5
# The largest burst of the last n hours is beaten about once in n hours, so capacity is kept for a larger one.
BURST_MARGIN = 1.5
USUAL_RESOURCES = ("VCPU", "MEMORY_", "DISK_")
ZONE = "zone"  # the first word in the name of an availability zone's group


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

    @property
    def is_zone(self) -> bool:
        return self.name.startswith(f"{ZONE} ")


class Shape(NamedTuple):
    """What a flavor asks for, and the hosts whose traits and aggregates allow it."""

    name: str
    size: Floats
    hosts: Mask


class Demand(NamedTuple):
    """Free capacity for `pieces` servers of `size` on `hosts`."""

    reason: str
    hosts: Mask
    size: Floats
    pieces: float
    # Whether the capacity is wanted on the most efficient hosts, even if others have plenty. That saves
    # energy, and is no matter of safety.
    efficient: bool = False


class HostGroup(NamedTuple):
    """Hosts that can stand in for each other, and what holds for them until the cloud is rearranged."""

    name: str
    hosts: Mask
    members: int  # a checksum of `hosts`
    piece: Floats
    weights: Floats  # of each resource, in finding the fullest host
    able: dict[int, Mask]  # by shape: the hosts that could take it when empty
    covers: Mask  # [shape, shape]: a host that has space for the first has it for the second


def pieces_that_fit(capacity: Capacity, size: Floats, free: Floats) -> Floats:
    """How many servers of `size` each host could take."""
    fit = None
    for resource, amount in enumerate(size.tolist()):
        if amount > 0:
            count = free[:, resource] / amount * (capacity.largest[:, resource] >= amount)
            fit = count if fit is None else np.minimum(fit, count)
    return np.zeros(len(free)) if fit is None else np.floor(np.maximum(fit, 0.0) + 1e-9)


def sum_competing_demands(capacity: Capacity, reason: str, demands: Sequence[Demand]) -> list[Demand]:
    """The planner meets each demand on its own, so those that compete for hosts must be added up too."""
    by_hosts: dict[bytes, list[Demand]] = {}
    for demand in demands:
        by_hosts.setdefault(demand.hosts.tobytes(), []).append(demand)
    return [
        in_pieces(
            capacity, reason, rivals[0].hosts, np.sum([one.size * one.pieces for one in rivals], axis=0)
        )
        for rivals in by_hosts.values()
        if len(rivals) > 1
    ]


def split_by_resources(capacity: Capacity, groups: Sequence[Group]) -> list[Group]:
    """Each group, parted by the resources that hosts offer: a GPU host is no spare for a pinned one."""
    kinds, kind_of = np.unique(capacity.total > 0, axis=0, return_inverse=True)
    parts: dict[bytes, Group] = {}
    for group in groups:
        for kind in np.unique(kind_of.ravel()[group.hosts]):
            hosts = group.hosts & (kind_of.ravel() == kind)
            # Bursts are remembered by this name, so it must not depend on what other hosts offer.
            unusual = [
                f"{'with' if offered else 'without'} {resource}"
                for resource, offered in zip(capacity.resources, kinds[kind].tolist(), strict=True)
                if offered != resource.startswith(USUAL_RESOURCES)
            ]
            name = f"{group.name} ({', '.join(unusual)})" if unusual else group.name
            parts.setdefault(hosts.tobytes(), Group(name, hosts))
    return list(parts.values())


class HostGroups:
    """Costly to work out, so it is kept for as long as the hosts, groups and flavors stay the same."""

    def __init__(self, capacity: Capacity, groups: Sequence[Group], shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._sizes = np.array([shape.size for shape in shapes]).reshape(-1, len(capacity.resources))
        self._able = np.array(
            [shape.hosts & (pieces_that_fit(capacity, shape.size, capacity.total) > 0) for shape in shapes],
            dtype=bool,
        ).reshape(-1, len(capacity.total))
        no_smaller = np.asarray((self._sizes[:, None] >= self._sizes).all(axis=2))
        self._groups = [
            self._host_group(capacity, group, no_smaller) for group in split_by_resources(capacity, groups)
        ]

    def _host_group(self, capacity: Capacity, group: Group, no_smaller: Mask) -> HostGroup:
        within = self._able[:, group.hosts].astype(np.float32)
        covers = no_smaller & (within @ (1 - within).T == 0)
        covers &= ~np.tril(covers.T)  # of two that cover each other, the first stands for both
        # Most shapes fit the same hosts, and can share one mask.
        masks: dict[bytes, Mask] = {}
        able = {}
        for shape in np.flatnonzero(within.any(axis=1)).tolist():
            hosts = self._able[shape] & group.hosts
            able[shape] = masks.setdefault(hosts.tobytes(), hosts)
        weights = 1 / np.maximum(capacity.total[group.hosts].max(axis=0), 1e-9)
        return HostGroup(
            *group, zlib.crc32(group.hosts.tobytes()), _piece(capacity, group.hosts), weights, able, covers
        )

    def observe_bursts(self, history: BurstHistory, capacity: Capacity, now_s: float, lead_s: float) -> None:
        for group in self._groups:
            for resource, used in zip(
                capacity.resources, (group.hosts @ capacity.used).tolist(), strict=True
            ):
                history.observe(series_name(group.name, resource), group.members, now_s, used, lead_s)

    def burst_demands(
        self,
        capacity: Capacity,
        history: BurstHistory,
        quantile: float,
        evacuate: bool,
        down: Mask,
        margin: float | None = None,
    ) -> Iterator[Demand]:
        """In each group, headroom for a burst, by default `BURST_MARGIN` times, and an evacuation."""
        margin = BURST_MARGIN if margin is None else margin
        for group in self._groups:
            series = [series_name(group.name, resource) for resource in capacity.resources]
            need = np.array([margin * history.rise(name, quantile) for name in series])
            hosts, reason = group.hosts, "a burst"
            if evacuate:
                # Servers on a host that is down are yet to be evacuated, and another may fail meanwhile.
                need += (group.hosts & down) @ capacity.used
                share = capacity.used @ group.weights * (group.hosts & ~down)
                if share[fullest := share.argmax()]:
                    hosts = group.hosts.copy()
                    hosts[fullest] = False
                    need += capacity.used[fullest]
                    reason = "a burst and an evacuation"
            if any(need.tolist()):
                yield Demand(f"room for {reason} in {group.name}", hosts, *_cut(need, group.piece))
            usual = [history.rise(name, USUAL_QUANTILE) for name in series]
            if margin and any(usual):
                reason = f"new servers in {group.name} belong on efficient hosts"
                yield Demand(reason, group.hosts, *_cut(np.array(usual), group.piece), efficient=True)

    def shape_demands(self, capacity: Capacity, awake: Mask) -> Iterator[Demand]:
        """In each group, headroom for one server of every shape.

        A larger shape stands for those that it covers only while it fits somewhere: it may never fit.
        """
        fits = self._able & awake
        for resource, free in enumerate((capacity.total - capacity.used + 1e-9).T):
            fits &= self._sizes[:, resource, None] <= np.maximum(free, 0.0)
        for group in self._groups:
            covered = ((fits & group.hosts).any(axis=1) @ group.covers).tolist()
            for index, hosts in group.able.items():
                if not covered[index]:
                    shape = self._shapes[index]
                    yield Demand(f"room for {shape.name} in {group.name}", hosts, shape.size, 1)


def zone_demands(capacity: Capacity, groups: Sequence[Group]) -> Iterator[Demand]:
    """The least capacity in each zone, which keeps one of its hosts in service.

    Nova's API refuses a request for a zone in which every host is disabled, before a scheduler can hold it.
    """
    for zone in groups:
        if zone.is_zone:
            one_of_each = (capacity.total[zone.hosts] > 0).all(axis=0).astype(float)
            yield Demand(f"one host that keeps {zone.name} available", zone.hosts, one_of_each, 1)


def in_pieces(capacity: Capacity, reason: str, hosts: Mask, need: Floats) -> Demand:
    """`need` in all, cut into equal pieces that each of `hosts` could take when empty."""
    return Demand(reason, hosts, *_cut(need, _piece(capacity, hosts)))


def _piece(capacity: Capacity, hosts: Mask) -> Floats:
    return np.minimum(capacity.total[hosts].mean(axis=0) * PIECE_SHARE, capacity.largest[hosts].min(axis=0))


def _cut(need: Floats, piece: Floats) -> tuple[Floats, int]:
    pairs = zip(need.tolist(), piece.tolist(), strict=True)
    pieces = max([1, *(math.ceil(amount / most) for amount, most in pairs if most > 0)])
    return need * (piece > 0) / pieces, pieces
