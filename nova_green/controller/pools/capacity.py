"""The capacity that pools may use in one cycle, what its energy costs, and which members to shelve first."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Flavor
from nova_green.controller.pools.members import MemberStatus
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus, Role
from nova_green.controller.state.site_link import SiteTargets
from nova_green.core.arrays import Floats, Mask
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.sleep.headroom import Demand, pieces_that_fit, sum_competing_demands


class PoolCapacity:
    def __init__(
        self, arrays: HostArrays, statuses: HostStatus, members: Sequence[MemberStatus], options: Any
    ) -> None:
        """`members` are those of the pools that the arbiter sizes."""
        self._arrays, self._statuses = arrays, statuses
        serving = np.array([statuses.serves(host) for host in arrays.names])
        self._resting = np.array([statuses.role(host) in (Role.ASLEEP, Role.WAKING) for host in arrays.names])
        self._usable = serving | self._resting
        self._w_per_cpu = arrays.curves_w[:, -1] / arrays.cpus
        self._free_capacity = FreeCapacity(arrays.capacity, serving, self._resting, self._w_per_cpu, ())
        self._shapes: dict[str, tuple[Floats, Mask]] = {}
        # How many members wait for a host to wake, by their flavor and the hosts that could take them.
        self._waiting: Counter[tuple[str, bytes]] = Counter()
        self._used_by_pools = np.zeros_like(arrays.capacity.used)  # [host, resource]
        for member in members:
            if member.vcpus_taken and member.server.host in arrays.index:
                self._used_by_pools[arrays.index[member.server.host]] += self._shape(member.server.flavor)[0]

        # The vCPUs of each host: all of them, those in use, and those used by servers outside the pools.
        to_cpus = self._free_capacity.cpu_ram_disk[:, 0]
        self._total = arrays.capacity.total @ to_cpus
        self._used = arrays.capacity.used @ to_cpus
        self._used_by_others = self._used - self._used_by_pools @ to_cpus

        # What all pools together use now, and what they may use.
        self.taken_vcpus = sum(member.vcpus_taken for member in members)
        limit = math.inf if options.max_vcpus is None else options.max_vcpus
        self.vcpus = min(self.taken_vcpus + self._growth_vcpus(members, options.follow_sites), limit)

    def most_servers(self, flavor: Flavor) -> int:
        """How many servers of this flavor would fit if no other pool ran any."""
        size, able = self._shape(flavor)
        free = self._free_capacity.free + self._used_by_pools
        return int(pieces_that_fit(self._arrays.capacity, size, free) @ (able & self._usable))

    @functools.cached_property
    def grid_kw_per_vcpu(self) -> float:
        """The mean over all hosts. Those of a site with surplus solar power count as drawing none."""
        supplies = (self._statuses.targets_for(host).supply for host in self._arrays.names)
        on_grid = [not supply or supply.solar_w <= supply.it_w for supply in supplies]
        return float(self._arrays.curves_w[:, -1] @ on_grid / max(self._total.sum(), 1) / 1000)

    def zone_of(self, member: MemberStatus) -> str | None:
        service = self._statuses.snapshot.services.get(member.server.host or "")
        return service.zone if service else None

    def pick_to_shelve(self, members: Sequence[MemberStatus]) -> MemberStatus:
        """The member whose host is nearest to empty, because only an empty host can sleep."""

        def order(member: MemberStatus) -> tuple[float, ...]:
            host = self._arrays.index.get(member.server.host or "")
            if host is None:
                return (math.inf,)
            return self._used_by_others[host] > 0, self._used[host], -self._w_per_cpu[host]

        member = min(members, key=order)
        if member.server.host in self._arrays.index:
            self._used[self._arrays.index[member.server.host]] -= member.server.flavor.vcpus
        return member

    def admit(self, member: MemberStatus) -> bool:
        """Count a member as unshelved, or return False if it must wait for a host to wake.

        If no host has space and waking one would not help, it returns True, so that Nova decides.
        """
        flavor = member.server.flavor
        size, able = self._shape(flavor)
        fits = able & (pieces_that_fit(self._arrays.capacity, size, self._free_capacity.free) > 0)
        # Nova returns a server to its zone if its owner named one. We cannot tell, so that zone comes first.
        zone_name = f"zone {member.member.zone}"
        in_zone = next((zone.hosts for zone in self._arrays.zones if zone.name == zone_name), able)
        for hosts in (able & in_zone, able):
            if (host := self._free_capacity.best_host(size, hosts)) is not None:
                self._free_capacity.take(host, size)
                return True
            if (fits & hosts & self._resting).any():
                self._waiting[repr(flavor), hosts.tobytes()] += 1
                return False
        return True

    def unmet_demands(self) -> list[Demand]:
        """The capacity to wake hosts for: that of the members which `admit` told to wait."""
        reason = "a pool needs more servers"
        demands = [
            Demand(reason, np.frombuffer(hosts, dtype=bool), self._shapes[flavor][0], count)
            for (flavor, hosts), count in self._waiting.items()
        ]
        return demands + sum_competing_demands(self._arrays.capacity, reason, demands)

    def _growth_vcpus(self, members: Sequence[MemberStatus], follow_sites: bool) -> float:
        """How many more vCPUs the pools may use. It is negative if the sites want them to shrink."""
        free = self._free_vcpus(members)
        growth = float(free.sum())
        if follow_sites:
            for site in self._statuses.site_targets:
                hosts = self._arrays.mask(self._statuses.hosts_of(site))
                growth += min(self._site_growth_vcpus(site, hosts) - free[hosts].sum(), 0.0)
        return growth

    def _free_vcpus(self, members: Sequence[MemberStatus]) -> Floats:
        """For each host, the most vCPUs that more servers of any one of the members' flavors could fill."""
        free = np.zeros(len(self._total))
        for flavor in {repr(member.server.flavor): member.server.flavor for member in members}.values():
            size, able = self._shape(flavor)
            fit = pieces_that_fit(self._arrays.capacity, size, self._free_capacity.free) * (
                able & self._usable
            )
            free = np.maximum(free, fit * flavor.vcpus)
        return free

    def _site_growth_vcpus(self, site: SiteTargets, hosts: Mask) -> float:
        share = min(max(site.capacity, site.release), site.most_busy)
        # Rounded, because a policy's float32 can fall just short of a whole server.
        growth = round(share * self._total[hosts].sum()) - self._used[hosts].sum()
        # The pools cannot give up more than they use.
        growth = max(growth, (self._used_by_others - self._used)[hosts].sum())
        if site.redline:
            return float(min(growth, 0.0))
        if site.suspend_reasons:
            # Its targets cannot be trusted, so the pools neither grow nor shrink there.
            return 0.0
        return float(growth)

    def _shape(self, flavor: Flavor) -> tuple[Floats, Mask]:
        """The flavor's size in each resource, and the hosts that could take it when empty."""
        if (key := repr(flavor)) not in self._shapes:
            self._shapes[key] = self._arrays.fit(flavor)
        return self._shapes[key]
