"""Where jobs would fit, kept up to date as they are started. Nova makes the real choice of host."""

from collections.abc import Sequence

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep.headroom import Capacity, Demand, pieces_that_fit

CPU_RESOURCES = ("VCPU", "PCPU")
CPU_RAM_DISK = (CPU_RESOURCES, ("MEMORY_MB",), ("DISK_GB",))


class FreeCapacity:
    def __init__(
        self, capacity: Capacity, serving: Mask, resting: Mask, w_per_cpu: Floats, headroom: Sequence[Demand]
    ) -> None:
        """`resting` hosts are asleep or on their way, and `headroom` is the capacity that must stay free."""
        self.capacity, self.serving, self.usable = capacity, serving.copy(), serving | resting
        self.free = capacity.total - capacity.used
        # `size @ this` sums Placement's resource classes into CPUs, memory and disk.
        self.cpu_ram_disk = np.array(
            [[name in own for own in CPU_RAM_DISK] for name in capacity.resources], float
        )
        self.used_by_jobs = np.zeros_like(self.free)
        self._w_per_cpu = w_per_cpu
        # Jobs avoid headroom only where a host could be woken to restore it. Elsewhere Nova would use it too.
        self._headroom = [
            demand for demand in headroom if not demand.efficient and (demand.hosts & resting).any()
        ]

    def best_host(self, size: Floats, able: Mask) -> int | None:
        """As the weigher would choose: the most efficient, and then the fullest."""
        hosts = (able & self.serving & (self.free >= size - 1e-9).all(axis=1)).nonzero()[0]
        if len(hosts) < 2:
            return int(hosts[0]) if len(hosts) else None
        return int(hosts[np.lexsort((self.free[hosts] @ self.cpu_ram_disk[:, 0], self._w_per_cpu[hosts]))[0]])

    def empty(self) -> Mask:
        """The hosts that have no server, and that take servers or could be woken to."""
        return np.asarray(self.usable & (self.free >= self.capacity.total - 1e-9).all(axis=1))

    def shortfall(self, host: int, size: Floats) -> Demand | None:
        """If a job on this host would use up headroom: that headroom, enlarged by what the job takes."""
        for demand in self._headroom:
            if demand.hosts[host]:
                fit = pieces_that_fit(self.capacity, demand.size, self.free)
                own = self.capacity._replace(largest=self.capacity.largest[[host]])
                lost = fit[host] - pieces_that_fit(own, demand.size, self.free[[host]] - size)[0]
                if lost and fit @ (demand.hosts & self.serving) - lost < demand.pieces:
                    return demand._replace(pieces=demand.pieces + lost)
        return None

    def note_running(self, host: int, size: Floats) -> None:
        """Record a job that Placement counts already."""
        self.used_by_jobs[host] += size

    def take(self, host: int, size: Floats) -> None:
        """Record a job that Placement does not count yet."""
        self.free[host] -= size
        self.used_by_jobs[host] += size

    def reserve(self, size: Floats, able: Mask) -> None:
        """Start no more jobs on one host: of those where `size` would fit once our jobs end, the freest."""
        hosts = np.flatnonzero(
            able & self.serving & (self.free + self.used_by_jobs + 1e-9 >= size).all(axis=1)
        )
        if len(hosts):
            needed = size > 0
            share_that_fits = (self.free[hosts][:, needed] / size[needed]).min(axis=1)
            self.serving[hosts[share_that_fits.argmax()]] = False
