"""The hosts of a site, with the controller's sleep planner, its delays and its held requests."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep.headroom import ZONE, Capacity, Demand, Group
from nova_green.core.sleep.holds import Candidate, HeldRequest, Shares
from nova_green.core.sleep.planner import AwakeMinimum, Fleet, Planner, Situation
from nova_green.core.units import HOUR_S
from nova_green_sim.site.scenario import SleepSettings
from nova_green_sim.site.world import Cluster

SHOWN_DOWN_S = 60.0  # a stopped host is not woken until Nova shows it as down: its default service_down_time
ROUNDING_S = 1e-6
AWAKE, DISABLING, STOPPING, ASLEEP, WAKING = range(5)


class Hardware(NamedTuple):
    """A value for each host. Its watts rise in a straight line with its busy cores, and are 0 asleep."""

    cores: Floats
    idle_w: Floats
    peak_w: Floats

    @classmethod
    def of(cls, cluster: Cluster) -> "Hardware":
        return cls._make(
            np.full(cluster.hosts, float(one)) for one in (cluster.cores, cluster.idle_w, cluster.peak_w)
        )


class Hosts:
    def __init__(self, hardware: Hardware, cluster: Cluster, settings: SleepSettings) -> None:
        count = len(hardware.cores)
        self.hardware, self._settings, self._boot_s = hardware, settings, cluster.wake_s
        self.total, self.everywhere = hardware.cores[:, None], np.ones(count, dtype=bool)
        self.used, self.used_by_jobs = np.zeros(count), np.zeros(count)  # in cores
        self.phase, self.w_per_cpu = np.full(count, AWAKE), hardware.peak_w / hardware.cores
        self.wakes = 0
        # A host that has booted is enabled by the first cycle after that.
        self.wake_s = max(math.ceil(cluster.wake_s / settings.interval_s), 1) * settings.interval_s
        self._may_sleep = np.full(count, cluster.idle_s < math.inf)
        self._since_s, self._occupied_s, self._due_s = (
            np.zeros(count),
            np.zeros(count),
            np.full(count, math.inf),
        )
        self._off_s = np.full(count, math.inf)  # when it draws no more power
        self._planner, self._groups = Planner(settings), [Group(f"{ZONE} site", self.everywhere)]
        self._sleeps_s: deque[float] = deque()
        self._wakes_s: deque[float] = deque()
        self._wanted: set[int] = set()  # by held requests

    def capacity(self) -> Capacity:
        return Capacity(("VCPU",), self.total, self.used[:, None].copy(), self.total)

    def idle_w(self, now_s: float) -> float:
        return float(self.hardware.idle_w @ (self._off_s > now_s))

    def on_s(self, from_s: float, to_s: float) -> Floats:
        """How long each is powered, if none is woken meanwhile."""
        return np.minimum(np.maximum(self._off_s, from_s), to_s) - from_s

    def place(self, cores: float) -> int | None:
        """As Nova's weigher does: the most efficient host in service, and then the fullest."""
        free = self.hardware.cores - self.used
        hosts = ((self.phase == AWAKE) & (free >= cores)).nonzero()[0]
        return int(hosts[np.lexsort((free[hosts], self.w_per_cpu[hosts]))[0]]) if len(hosts) else None

    def wake_for(self, held_cores: Sequence[float], now_s: float) -> list[bool]:
        """Wake hosts for held requests, oldest first. Returns whether any host could serve each."""
        resting = (self.phase != AWAKE).nonzero()[0] if held_cores else np.empty(0, dtype=np.intp)
        resting = resting[np.argsort(self.w_per_cpu[resting], kind="stable")].tolist()
        nearly_awake = {str(host) for host in resting if self.phase[host] in (WAKING, DISABLING)}
        stopping = {str(host) for host in resting if self.phase[host] == STOPPING}
        shares, served, self._wanted = Shares(), [], set()
        for cores in held_cores:
            fits = (self.hardware.cores[resting] // cores).astype(int).tolist()
            candidates = [
                Candidate(str(host), fit, fit, True, False)
                for host, fit in zip(resting, fits, strict=True)
                if fit
            ]
            request = HeldRequest(1, candidates)
            parts = shares.find(request, nearly_awake, stopping=stopping)
            shares.promise(request, parts)
            self._wanted.update(int(part.candidate.host) for part in parts)
            served.append(bool(parts))
        for host in self._wanted:
            self._wake(host, now_s)
        return served

    def plan(self, now_s: float, share_awake: float, unmet: Sequence[Demand]) -> list[Demand]:
        """One cycle of the sleep planner. Returns the headroom."""
        settings, phase = self._settings, self.phase
        self._occupied_s[self.used > 0] = now_s + settings.interval_s
        state_s, disabling = now_s - self._since_s, phase == DISABLING
        state_s[disabling] = settings.min_off_s  # it has not been off, so it needs no rest
        fleet = Fleet(
            capacity=self.capacity(),
            w_per_cpu=self.w_per_cpu,
            awake=phase == AWAKE,
            waking=phase == WAKING,
            asleep=(phase == ASLEEP) | disabling,
            down=~self.everywhere,
            may_sleep=self._may_sleep,
            state_s=state_s,
            empty_s=now_s - self._occupied_s,
        )
        for times_s in (self._sleeps_s, self._wakes_s):
            while times_s and now_s - times_s[0] >= HOUR_S:
                times_s.popleft()
        cores = self.hardware.cores
        situation = Situation(
            now_s,
            self.wake_s,
            len(self._sleeps_s),
            len(self._wakes_s),
            minimums=[AwakeMinimum.of_share("the site's policy", cores, share_awake)] if share_awake else (),
            requests_are_held=True,
            used_by_jobs=self.used_by_jobs[:, None],
        )
        headroom = self._planner.demands(fleet, self._groups, (), situation)
        plan = self._planner.plan(fleet, [*headroom, *unmet], situation)
        for host in plan.wake:
            self._wakes_s.append(now_s)
            self._wake(host, now_s)
        for host in plan.sleep.keys() - self._wanted:
            self._sleeps_s.append(now_s)
            self._enter(host, DISABLING, now_s, settings.settle_s)
        return headroom

    def step(self, now_s: float) -> None:
        """At the end of a cycle, each host that is on its way to sleep or back takes its next step."""
        for host in (self._due_s <= now_s + ROUNDING_S).nonzero()[0].tolist():
            if self.phase[host] == DISABLING:
                # Parasol's time to shut down is not published, and is taken to be its time to wake.
                self._off_s[host] = now_s + self._boot_s
                self._enter(host, STOPPING, now_s, SHOWN_DOWN_S)
            else:
                self._enter(host, ASLEEP if self.phase[host] == STOPPING else AWAKE, now_s, math.inf)

    def serving(self) -> Mask:
        return np.asarray(self.phase == AWAKE)

    def _wake(self, host: int, now_s: float) -> None:
        if self.phase[host] == DISABLING:  # still on, and only has to be enabled again
            self._enter(host, WAKING, now_s, 0.0)
        elif self.phase[host] == ASLEEP:
            self._off_s[host] = math.inf
            self._enter(host, WAKING, now_s, max(self._boot_s, 2 * ROUNDING_S))
            self.wakes += 1

    def _enter(self, host: int, phase: int, now_s: float, lasts_s: float) -> None:
        self.phase[host], self._since_s[host], self._due_s[host] = phase, now_s, now_s + lasts_s
