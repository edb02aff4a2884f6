"""A fake hypervisor whose CPU counters follow its guests."""

import threading
import time
from typing import Any

from nova.virt import fake

NS_PER_S = 10**9


class ModelledDriver(fake.FakeDriverWithoutFakeNodes):
    """Every allocated vCPU is busy. Subclasses set `vcpus`, `memory_mb` and `local_gb`."""

    def __init__(self, virtapi: Any, read_only: bool = False) -> None:
        super().__init__(virtapi, read_only)
        # Load that is not a guest's, as a share of the host: what a calibration run would burn.
        self.extra_load = 0.0
        self._lock = threading.Lock()
        self._counted_at_s = time.monotonic()
        self._busy_s = self._idle_s = 0.0

    @property
    def load(self) -> float:
        return float(min(self.resources.vcpus_used / self.vcpus + self.extra_load, 1.0))

    def get_host_cpu_stats(self) -> dict[str, int]:
        with self._lock:
            now_s, load = time.monotonic(), self.load
            cpu_s = (now_s - self._counted_at_s) * self.vcpus
            self._counted_at_s = now_s
            self._busy_s += cpu_s * load
            self._idle_s += cpu_s * (1 - load)
            user, idle = int(self._busy_s * NS_PER_S), int(self._idle_s * NS_PER_S)
        return {"kernel": 0, "user": user, "idle": idle, "iowait": 0, "frequency": 2000}
