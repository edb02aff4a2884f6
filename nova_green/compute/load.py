"""The host's CPU counters, from libvirt, /proc/stat or Nova's virt driver."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nova_green.compute.libvirt_connection import LibvirtConnection
from nova_green.core.sampling import CpuTimes
from nova_green.errors import first_line

MAX_PROBLEM_CHARS = 200


def parse_proc_stat(text: str) -> CpuTimes:
    # Guests' time is within `user` and `nice` already. Steal is left out, as libvirt leaves it out.
    user, nice, system, idle, iowait, irq, softirq = map(int, text.split(maxsplit=8)[1:8])
    busy, ticks_per_s = user + nice + system + irq + softirq, os.sysconf("SC_CLK_TCK")
    return CpuTimes(busy / ticks_per_s, (busy + idle + iowait) / ticks_per_s)


def _from_nanoseconds(stats: Mapping[str, int]) -> CpuTimes:
    busy_ns = stats["kernel"] + stats["user"]
    return CpuTimes(busy_ns / 1e9, (busy_ns + stats["idle"] + stats.get("iowait", 0)) / 1e9)


class CpuCounters:
    """`source` is a value of the option `load_source`. Without a virt driver, `driver` means `proc`."""

    def __init__(
        self,
        source: str,
        libvirt_uri: str,
        driver_stats: Callable[[], Mapping[str, int]] | None = None,
        proc: Path = Path("/proc"),
        cpus: int | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Give `cpus` if some may be offline. The load is then a share of all of them."""
        self._source = source
        self.cpus, self._clock = cpus, clock
        self._driver_stats = driver_stats
        self._proc = proc
        self.libvirt = LibvirtConnection(libvirt_uri, clock)
        self.libvirt_problem = ""  # why `auto` took its latest answer from /proc

    def read(self) -> CpuTimes:
        counted = self._read_counters()
        # Linux counts no idle time for a CPU that is offline.
        return counted._replace(total_s=self._clock() * self.cpus) if self.cpus else counted

    def _read_counters(self) -> CpuTimes:
        if self._source == "driver" and self._driver_stats:
            return _from_nanoseconds(self._driver_stats())
        stats = self._ask_libvirt(lambda connection: connection.getCPUStats(-1))  # -1: all CPUs
        return _from_nanoseconds(stats) if stats else parse_proc_stat((self._proc / "stat").read_text())

    def guests(self) -> int:
        """How many guests are running: libvirt's domains or, without it, QEMU processes."""
        count = self._ask_libvirt(lambda connection: connection.numOfDomains())
        if count is None:
            count = 0
            for comm in self._proc.glob("[0-9]*/comm"):
                with contextlib.suppress(OSError):  # the process has ended
                    if comm.read_bytes().startswith((b"qemu-system", b"qemu-kvm")):
                        count += 1
        return count

    def guest_cpu_s(self) -> dict[str, float]:
        """The CPU time of each running domain, by its UUID, which is its server's. Empty without libvirt."""

        def times_s(connection: Any) -> dict[str, float]:
            import libvirt

            found = {}
            for domain in connection.listAllDomains(libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE):
                with contextlib.suppress(libvirt.libvirtError):  # it has just ended
                    found[domain.UUIDString()] = domain.info()[4] / 1e9
            return found

        return self._ask_libvirt(times_s) or {}

    def _ask_libvirt(self, question: Callable[[Any], Any]) -> Any:
        """The answer, or None if /proc is to be used this time."""
        if self._source not in ("auto", "libvirt"):
            return None
        try:
            answer = self.libvirt.ask(question)
        except Exception as error:
            if self._source == "libvirt":
                raise
            if isinstance(error, ImportError):
                self._source = "proc"  # so Nova does not use libvirt here either
            else:
                self.libvirt_problem = first_line(error)[:MAX_PROBLEM_CHARS]
            return None
        self.libvirt_problem = ""
        return answer
