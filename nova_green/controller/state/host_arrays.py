"""A snapshot of the cloud as the arrays that the planners take."""

import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from nova_green import stats
from nova_green.controller.cloud.objects import Aggregate, Flavor, Snapshot
from nova_green.controller.state.isolation import closed_hosts, isolated_hosts
from nova_green.core import cost
from nova_green.core.arrays import Floats, Mask
from nova_green.core.curve_choice import choose_curves
from nova_green.core.flavors import needs_devices, needs_of
from nova_green.core.power import CURVE_POINTS
from nova_green.core.records import HostReport
from nova_green.core.scopes import SCOPES, WALL
from nova_green.core.sleep.headroom import ZONE, Capacity, Group, Shape, pieces_that_fit

LOG = logging.getLogger(__name__)

MANAGED_METADATA_KEY = "green:managed"
MIN_AWAKE_METADATA_KEY = "green:min_awake_hosts"

_NO_CURVE = [np.nan] * CURVE_POINTS


class HostArrays:
    """Of the hosts that have one node with CPUs, in the order of their names. There is at least one."""

    def __init__(
        self,
        snapshot: Snapshot,
        reports: Mapping[str, HostReport],
        curves: Mapping[str, tuple[str, list[float]]],
    ) -> None:
        self._snapshot, self._reports = snapshot, reports
        self.names = plannable_hosts(snapshot)
        self.index = {name: number for number, name in enumerate(self.names)}
        self.providers = [snapshot.providers[name] for name in self.names]
        self.cpus = np.array([provider.cpus for provider in self.providers], dtype=float)
        self.capacity = self._capacity()
        self.curves_w, self.curve_is_guess = self._curves(curves)
        cells = {name: report.cell for name, report in reports.items()}
        self.cells = self._group_by("cell", lambda name: cells.get(name) or "unknown")
        self.zones = self._group_by(ZONE, lambda name: snapshot.services[name].zone)
        self.groups = [*self.zones, *self.cells] + [
            self._group_of(aggregate) for aggregate in snapshot.aggregates if _may_confine_requests(aggregate)
        ]
        self.groups += _open_parts(self.groups, self.mask(isolated_hosts(snapshot.aggregates)))
        self.min_awake: list[tuple[Group, int]] = [
            (self._group_of(aggregate), count)
            for aggregate in snapshot.aggregates
            if (
                count := _min_awake_hosts(aggregate.name, aggregate.metadata.get(MIN_AWAKE_METADATA_KEY, "0"))
            )
        ]

    def mask(self, hosts: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.names), dtype=bool)
        mask[[self.index[host] for host in hosts if host in self.index]] = True
        return mask

    def shapes(self) -> list[Shape]:
        """Each distinct flavor, and the same without its disk, as when it boots from a volume."""
        flavors = self._snapshot.flavors
        found = [self.shape(flavor, disk) for flavor in flavors for disk in (True, False)]
        return list({(s.size.tobytes(), s.hosts.tobytes()): s for s in found if s is not None}.values())

    def shape(self, flavor: Flavor, with_disk: bool = True, with_devices: bool = True) -> Shape | None:
        """None if it asks for a resource that no host has."""
        needs = needs_of(flavor.vcpus, flavor.ram_mb, flavor.disk_gb * with_disk, flavor.extra_specs)
        if needs.resources.keys() - {*self.capacity.resources, "DISK_GB"}:
            return None
        hosts = np.ones(len(self.names), dtype=bool)
        if with_devices and needs_devices(flavor.extra_specs):
            # Only an empty host is sure to have its devices free.
            hosts &= ~self.capacity.used.any(axis=1)
        if needs.required_traits or needs.forbidden_traits:
            hosts &= [
                needs.required_traits <= provider.traits
                and needs.forbidden_traits.isdisjoint(provider.traits)
                for provider in self.providers
            ]
        for key, value in needs.aggregate_metadata.items():
            hosts &= self.mask(
                host
                for aggregate in self._snapshot.aggregates
                if value in map(str.strip, aggregate.metadata.get(key, "").split(","))
                for host in aggregate.hosts
            )
        size = np.array([needs.resources.get(name, 0.0) for name in self.capacity.resources])
        return Shape(f"flavor {flavor.name}", size, hosts)

    def fit(self, flavor: Flavor) -> tuple[Floats, Mask]:
        """Its size, and the hosts that could take it when empty. Nova knows best whether a device is free."""
        shape = self.shape(flavor, with_devices=False)
        if shape is None:
            return np.zeros(len(self.capacity.resources)), self.mask(())
        return shape.size, shape.hosts & (pieces_that_fit(self.capacity, shape.size, self.capacity.total) > 0)

    def open_to(self, flavor: Flavor, project_id: str | None) -> Mask:
        """The hosts that isolation does not close to such a request. The project may be unknown."""
        return ~self.mask(closed_hosts(self._snapshot.aggregates, flavor, project_id))

    def w_per_vcpu(self, awake_anyway: Mask) -> Floats:
        """What each host costs for servers like those that the cloud has. The cheapest is the best spare."""
        hosts, _ = cost.hosts_and_mix(self.capacity, self.cpus, np.zeros(len(self.cpus)), self.curves_w)
        reports = map(self._reports.get, self.names)
        load = np.array([report.load if report else None for report in reports], dtype=float)
        # Without a measured load, a vCPU is as busy as the allocation ratio allows.
        load = np.where(np.isnan(load), hosts.vcpus_used / hosts.vcpus.clip(1), load * (hosts.vcpus_used > 0))
        sized, mix = cost.hosts_and_mix(self.capacity, self.cpus, load * self.cpus, self.curves_w)
        return cost.filled_w_per_vcpu(sized, mix, awake_anyway)

    def peers(self, host: int) -> Mask:
        """The hosts that are in every group that this one is in."""
        return np.all([group.hosts for group in self.groups if group.hosts[host]], axis=0)

    def wall_curves(self, curves: Mapping[str, tuple[str, list[float]]]) -> tuple[Floats, Mask]:
        """Curves that cover all of a host's heat, and which of them are guesses."""
        return self._curves({host: curve for host, curve in curves.items() if curve[0] == WALL})

    def _capacity(self) -> Capacity:
        offered = {name for provider in self.providers for name in provider.total}
        # Disk that comes from a shared provider is on no host's account.
        if not all("DISK_GB" in provider.total for provider in self.providers):
            offered.discard("DISK_GB")
        resources = tuple(sorted(offered))

        def table(field: str) -> Floats:
            amounts = [getattr(provider, field) for provider in self.providers]
            return np.array([[row.get(name, 0) for name in resources] for row in amounts], dtype=float)

        return Capacity(resources, table("total"), table("used"), table("largest"))

    def declared_curves(self) -> Floats:
        """From aggregates, with NaN for the hosts that have none."""
        declared_w = np.full((len(self.names), CURVE_POINTS), np.nan)
        declarations = [
            (watts, aggregate.hosts)
            for aggregate in self._snapshot.aggregates
            if (watts := stats.parse_watts(aggregate.metadata.get(stats.CURVE_METADATA_KEY, "")))
        ]
        for watts, hosts in sorted(declarations, key=lambda declaration: declaration[0][::-1]):
            declared_w[self.mask(hosts)] = watts
        return declared_w

    def _curves(self, curves: Mapping[str, tuple[str, list[float]]]) -> tuple[Floats, Mask]:
        """The same choice as the weigher's, so that both favour the same hosts."""
        measured = [curves.get(name) for name in self.names]
        measured_w = np.array([curve[1] if curve else _NO_CURVE for curve in measured])
        scopes = np.array([SCOPES.index(curve[0]) if curve else -1 for curve in measured])
        return choose_curves(self.cpus, measured_w, scopes, self.declared_curves())

    def _group_of(self, aggregate: Aggregate) -> Group:
        return Group(f"aggregate {aggregate.name}", self.mask(aggregate.hosts))

    def _group_by(self, kind: str, key: Callable[[str], str]) -> list[Group]:
        members = defaultdict(list)
        for name in self.names:
            members[key(name)].append(name)
        return [Group(f"{kind} {value}", self.mask(hosts)) for value, hosts in sorted(members.items())]


def plannable_hosts(snapshot: Snapshot) -> list[str]:
    return sorted(host for host, provider in snapshot.providers.items() if provider.cpus)


def managed_hosts(snapshot: Snapshot) -> set[str]:
    return {
        host
        for aggregate in snapshot.aggregates
        if aggregate.metadata.get(MANAGED_METADATA_KEY, "").strip().lower() == "true"
        for host in aggregate.hosts
    }


def _open_parts(groups: Iterable[Group], isolated: Mask) -> list[Group]:
    """Most requests cannot use isolated hosts, so the other hosts of a group need headroom of their own."""
    return [
        Group(f"the open hosts of {group.name}", group.hosts & ~isolated)
        for group in groups
        if (group.hosts & isolated).any() and (group.hosts & ~isolated).any()
    ]


@functools.cache  # so that a bad value is logged once, and not in every cycle
def _min_awake_hosts(aggregate: str, value: str) -> int:
    if value.strip().isdecimal():
        return int(value)
    LOG.warning(
        "%s of aggregate %s is ignored, because %r is not a whole number of 0 or more",
        MIN_AWAKE_METADATA_KEY,
        aggregate,
        value,
    )
    return 0


def _may_confine_requests(aggregate: Aggregate) -> bool:
    """One with only our own keys does not. One with no keys may: routed networks make such aggregates."""
    return not aggregate.is_ours and (
        not aggregate.metadata or not all(key.startswith(("green:", "green_")) for key in aggregate.metadata)
    )
