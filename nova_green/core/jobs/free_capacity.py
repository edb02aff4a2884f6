"""Where jobs would fit, kept up to date as they are started. Nova makes the real choice of host."""

from collections.abc import Sequence

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep.headroom import Capacity, Demand, pieces_that_fit

CPU_RESOURCES = ("VCPU", "PCPU")
THREE_RESOURCES = (CPU_RESOURCES, ("MEMORY_MB",), ("DISK_GB",))


class FreeCapacity:
    def __init__(
        self, capacity: Capacity, serving: Mask, resting: Mask, w_per_cpu: Floats, spares: Sequence[Demand]
    ) -> None:
        """`resting` hosts are asleep or on their way, and `spares` is the room that must stay free."""
        self.capacity, self.serving = capacity, serving.copy()
        self.free = capacity.total - capacity.used
        # Sums a size into CPUs, memory and disk.
        self.three = np.array(
            [[name in own for own in THREE_RESOURCES] for name in capacity.resources], float
        )
        self._by_jobs = np.zeros_like(self.free)
        self._w_per_cpu = w_per_cpu
        # Where no host could be woken to restore it, spare room is no more ours to keep than Nova's.
        self._spares = [one for one in spares if not one.efficient and (one.hosts & resting).any()]

    def best_host(self, size: Floats, able: Mask) -> int | None:
        """As the weigher would choose: the most efficient, and then the fullest."""
        hosts = np.flatnonzero(able & self.serving)
        hosts = hosts[(self.free[hosts] + 1e-9 >= size).all(axis=1)]
        if not len(hosts):
            return None
        hosts = hosts[self._w_per_cpu[hosts] == self._w_per_cpu[hosts].min()]
        return int(hosts[(self.free[hosts] @ self.three[:, 0]).argmin()])

    def shortfall(self, host: int, size: Floats) -> Demand | None:
        """If a job here would eat into spare room: that room, enlarged by what the job takes."""
        for spare in self._spares:
            if spare.hosts[host]:
                fit = pieces_that_fit(self.capacity, spare.size, self.free)
                own = self.capacity._replace(largest=self.capacity.largest[[host]])
                lost = fit[host] - pieces_that_fit(own, spare.size, self.free[[host]] - size)[0]
                if lost and fit @ (spare.hosts & self.serving) - lost < spare.pieces:
                    return spare._replace(pieces=spare.pieces + lost)
        return None

    def note_running(self, host: int, size: Floats) -> None:
        """For a job that Placement counts already."""
        self._by_jobs[host] += size

    def take(self, host: int, size: Floats) -> None:
        self.free[host] -= size
        self._by_jobs[host] += size

    def reserve(self, size: Floats, able: Mask) -> None:
        """Stop counting on the host that is nearest to having room, of those that only our jobs fill."""
        hosts = np.flatnonzero(able & self.serving & (self.free + self._by_jobs + 1e-9 >= size).all(axis=1))
        if len(hosts):
            needed = size > 0
            self.serving[hosts[(self.free[hosts][:, needed] / size[needed]).min(axis=1).argmax()]] = False
