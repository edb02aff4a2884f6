"""How busy each guest is, for the controller's choice of what to move."""

from collections.abc import Mapping

from nova_green import rpc
from nova_green.core.guest_use import GuestUse, usual_cpus

MAX_INTERVAL_S = 300.0


class GuestUseMeter:
    def __init__(self, interval_s: float) -> None:
        self._interval_s = min(interval_s, MAX_INTERVAL_S)
        self._read_s = -float("inf")
        self._cpu_s: Mapping[str, float] = {}
        self._uses: dict[str, GuestUse] = {}
        self.unsent: dict[str, list[float]] = {}

    def add(self, steady_s: float, cpu_s: Mapping[str, float]) -> None:
        """`cpu_s` are the counters of the guests that run. While libvirt is away there are none."""
        span_s = steady_s - self._read_s
        if span_s <= 0 or span_s < self._interval_s or not cpu_s:
            return
        uses = {}
        for uuid in cpu_s.keys() & self._cpu_s.keys():
            before, worked_s = self._uses.get(uuid, GuestUse(0.0, 0.0, 0.0)), cpu_s[uuid] - self._cpu_s[uuid]
            # A counter that fell belongs to a guest that was restarted, and has counted since then.
            busy_cpus = (worked_s if worked_s >= 0 else cpu_s[uuid]) / span_s
            usual = usual_cpus(before.usual_cpus, before.watched_s, busy_cpus, span_s)
            uses[uuid] = GuestUse(busy_cpus, usual, before.watched_s + span_s)
        self._uses, self._cpu_s, self._read_s = uses, cpu_s, steady_s
        busiest = sorted(uses, key=lambda uuid: -uses[uuid].usual_cpus)[: rpc.MAX_GUEST_USES]
        self.unsent = {uuid: [round(value, 3) for value in uses[uuid]] for uuid in busiest}
