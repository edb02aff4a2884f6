"""The room that pools have in one round, what its energy costs, and which members should give it up."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Flavor
from nova_green.controller.pools.members import MemberStatus
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.arrays import Floats, Mask
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.sleep.headroom import Demand, pieces_that_fit, sum_competing_demands


class PoolCapacity:
    def __init__(
        self, arrays: HostArrays, statuses: HostStatus, seats: Sequence[MemberStatus], options: Any
    ) -> None:
        """`seats` are those of the pools that the arbiter sizes."""
        self._arrays, self._statuses = arrays, statuses
        serving = np.array([statuses.serves(host) for host in arrays.names])
        self._resting = np.array([statuses.role(host) in ("asleep", "waking") for host in arrays.names])
        self._usable, self._w_per_cpu = (
            serving | self._resting,
            arrays.curves_w[:, -1] / arrays.cpus,
        )
        self._vacancy = FreeCapacity(arrays.capacity, serving, self._resting, self._w_per_cpu, ())
        self._shapes: dict[str, tuple[Floats, Mask]] = {}
        self._wanted: Counter[tuple[str, bytes]] = Counter()
        self._by_pools = np.zeros_like(arrays.capacity.used)
        for seat in seats:
            if seat.vcpus_taken and seat.server.host in arrays.index:
                self._by_pools[arrays.index[seat.server.host]] += self._shape(seat.server.flavor)[0]
        cpus = self._vacancy.three[:, 0]
        self._total, self._used = arrays.capacity.total @ cpus, arrays.capacity.used @ cpus
        self._others = self._used - self._by_pools @ cpus
        self.taken_vcpus = sum(seat.vcpus_taken for seat in seats)
        cap = math.inf if options.max_vcpus is None else options.max_vcpus
        self.vcpus = min(self.taken_vcpus + self._growth_vcpus(seats, options.follow_sites), cap)

    def most_servers(self, flavor: Flavor) -> int:
        """If every other pool gave way."""
        size, able = self._shape(flavor)
        free = self._vacancy.free + self._by_pools
        return int(pieces_that_fit(self._arrays.capacity, size, free) @ (able & self._usable))

    @functools.cached_property
    def grid_kw_per_vcpu(self) -> float:
        """The mean over the hosts. Those of a site with sun to spare count as free."""
        supplies = (self._statuses.directive(host).supply for host in self._arrays.names)
        on_grid = [not supply or supply.solar_w <= supply.it_w for supply in supplies]
        return float(self._arrays.curves_w[:, -1] @ on_grid / max(self._total.sum(), 1) / 1000)

    def zone_of(self, seat: MemberStatus) -> str | None:
        service = self._statuses.snapshot.services.get(seat.server.host or "")
        return service.zone if service else None

    def give_up(self, seats: Sequence[MemberStatus]) -> MemberStatus:
        """The one whose host is nearest to empty, since only an empty host can sleep."""

        def order(seat: MemberStatus) -> tuple[float, ...]:
            host = self._arrays.index.get(seat.server.host or "")
            if host is None:
                return (math.inf,)
            return self._others[host] > 0, self._used[host], -self._w_per_cpu[host]

        seat = min(seats, key=order)
        if seat.server.host in self._arrays.index:
            self._used[self._arrays.index[seat.server.host]] -= seat.server.flavor.vcpus
        return seat

    def admit(self, seat: MemberStatus) -> bool:
        """False if it must wait for a host to wake. Where none would help, Nova has the last word."""
        size, able = self._shape(seat.server.flavor)
        fits = able & (pieces_that_fit(self._arrays.capacity, size, self._vacancy.free) > 0)
        # Nova returns a server to its zone if its owner named one, which we are not told.
        zone = next((one.hosts for one in self._arrays.zones if one.name == f"zone {seat.member.zone}"), able)
        for hosts in (able & zone, able):
            if (host := self._vacancy.best_host(size, hosts)) is not None:
                self._vacancy.take(host, size)
                break
            if (fits & hosts & self._resting).any():
                self._wanted[repr(seat.server.flavor), hosts.tobytes()] += 1
                return False
        return True

    def wishes(self) -> list[Demand]:
        """The room that `admit` found wanting."""
        reason = "a pool needs more servers"
        wishes = [
            Demand(reason, np.frombuffer(hosts, dtype=bool), self._shapes[flavor][0], count)
            for (flavor, hosts), count in self._wanted.items()
        ]
        return wishes + sum_competing_demands(self._arrays.capacity, reason, wishes)

    def _growth_vcpus(self, seats: Sequence[MemberStatus], follow_sites: bool) -> float:
        """Below 0 where sites want less than pools have. A site in doubt neither gives nor takes."""
        free = np.zeros(len(self._total))
        for flavor in {repr(seat.server.flavor): seat.server.flavor for seat in seats}.values():
            size, able = self._shape(flavor)
            fit = pieces_that_fit(self._arrays.capacity, size, self._vacancy.free) * (able & self._usable)
            free = np.maximum(free, fit * flavor.vcpus)
        growth = float(free.sum())
        for site in self._statuses.directives if follow_sites else ():
            hosts = self._arrays.mask(self._statuses.hosts_of(site))
            share = min(max(site.capacity, site.release), site.most_busy)
            # A policy's float32 must not cost a server.
            allowed = round(share * self._total[hosts].sum()) - self._used[hosts].sum()
            allowed = max(allowed, (self._others - self._used)[hosts].sum())
            if site.doubts or site.redline:
                allowed = min(allowed, 0.0) * site.redline
            growth += min(allowed - free[hosts].sum(), 0.0)
        return growth

    def _shape(self, flavor: Flavor) -> tuple[Floats, Mask]:
        if (key := repr(flavor)) not in self._shapes:
            self._shapes[key] = self._arrays.fit(flavor)
        return self._shapes[key]
