"""Which hosts to wake and which to put to sleep. The controller and the simulator both ask `Planner`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats, Mask
from nova_green.core.sleep import headroom
from nova_green.core.sleep.bursts import Burst, BurstHistory
from nova_green.core.sleep.headroom import Capacity, Demand, Group, Shape
from nova_green.core.sleep.settings import ActivationSettings

# A host sleeps only if this many times the headroom remains, so that small changes do not wake it again.
HYSTERESIS = 1.2
# Measured curves of one model differ a little. Hosts within this ratio are not worth swapping.
EFFICIENCY_STEP = 1.1
SAVED_VERSION = 1


class Fleet(NamedTuple):
    """Every host, managed or not. One that is none of `awake`, `waking` and `asleep` is of no use for now."""

    capacity: Capacity
    w_per_cpu: Floats  # `cost.filled_w_per_vcpu`
    awake: Mask  # takes servers now
    waking: Mask  # expected to, soon
    asleep: Mask  # ours to wake
    down: Mask  # should be running, and is not
    may_sleep: Mask  # ours to switch off, once it is empty and not needed
    state_s: Floats  # time since it woke or fell asleep
    empty_s: Floats  # time since its last server left


class AwakeMinimum(NamedTuple):
    """How much must be awake, whatever the headroom. A site policy counts CPUs, and the operator hosts."""

    reason: str
    cpus: Floats  # what each host counts for; 0 if the minimum does not cover it
    wanted: float

    @classmethod
    def of_hosts(cls, reason: str, hosts: Mask, count: int) -> "AwakeMinimum":
        return cls(reason, hosts.astype(float), count)

    @classmethod
    def of_share(cls, reason: str, cpus: Floats, share: float) -> "AwakeMinimum":
        # Rounded, so that the error of a policy's float32 does not cost a host.
        return cls(reason, cpus, round(share * float(cpus.sum())))


class Situation(NamedTuple):
    now_s: float
    wake_s: float  # from the decision until a host takes servers
    sleeps_last_hour: int
    wakes_last_hour: int
    # Each wakes a fitting host at once, unless one is on its way: a failed build, or a host that was lost.
    urgent: Sequence[Demand] = ()
    minimums: Sequence[AwakeMinimum] = ()  # of sites, which share no host
    requests_are_held: bool = False  # by every scheduler, so the headroom may be lean
    # The operator's minimums. They may overlap, and no budget delays them.
    firm_minimums: Sequence[AwakeMinimum] = ()
    # [host, resource]. The controller starts jobs only where there is room, so they are no bursts.
    used_by_jobs: Floats | float = 0.0


class Plan(NamedTuple):
    wake: dict[int, str]  # host: reason
    sleep: dict[int, str]
    kept: dict[int, str]  # why each other empty host that may sleep stays awake


class Planner:
    """Remembers recent bursts, and nothing else. Call it once a cycle."""

    def __init__(self, settings: ActivationSettings, saved: dict[str, Any] | None = None) -> None:
        self.settings = settings
        if saved and saved.get("version") != SAVED_VERSION:
            saved = None  # the warm-up makes it safe to start again
        self._history = BurstHistory(settings.burst_history_h, saved and saved["bursts"])
        self._watched_s: float = saved["watched_s"] if saved else 0.0
        self._last_s: float | None = None
        self._arrangement: list[Any] = []
        self._groups: headroom.HostGroups

    def to_saved(self) -> dict[str, Any]:
        return {"version": SAVED_VERSION, "bursts": self._history.to_saved(), "watched_s": self._watched_s}

    def bursts(self) -> list[Burst]:
        """The remembered bursts, from which the headroom is sized."""
        return self._history.bursts()

    def follow_step(self, step_s: float) -> None:
        """The clock has stepped by so much, and what is remembered must keep its age."""
        self._history.follow_step(step_s)
        self._last_s = None

    def forget_burst(self, group: str, hour: int) -> None:
        self._history.forget(group, hour)

    def demands(
        self, fleet: Fleet, groups: Sequence[Group], shapes: Sequence[Shape], situation: Situation
    ) -> list[Demand]:
        """Take note of the present use, and return the capacity that must stay free."""
        settings, now_s = self.settings, situation.now_s
        lead_s = situation.wake_s + settings.interval_s
        self._watched_s += 0.0 if self._last_s is None else min(max(now_s - self._last_s, 0.0), lead_s)
        self._last_s = now_s
        capacity = fleet.capacity
        arrangement = [capacity.resources, capacity.total.tobytes(), capacity.largest.tobytes()]
        arrangement += [(group.name, group.hosts.tobytes()) for group in groups]
        arrangement += [(shape.name, shape.size.tobytes(), shape.hosts.tobytes()) for shape in shapes]
        if arrangement != self._arrangement:
            self._groups, self._arrangement = headroom.HostGroups(capacity, groups, shapes), arrangement
        others = capacity._replace(used=capacity.used - situation.used_by_jobs)
        self._groups.observe_bursts(self._history, others, now_s, lead_s)
        history, evacuate = self._history, settings.evacuation_reserve
        if situation.requests_are_held:
            quantile, margin = settings.lean_burst_quantile, 1.0 if settings.lean_bursts else 0.0
            return [
                *self._groups.burst_demands(capacity, history, quantile, evacuate, fleet.down, margin),
                *headroom.zone_demands(capacity, groups),
            ]
        return [
            *self._groups.burst_demands(capacity, history, settings.burst_quantile, evacuate, fleet.down),
            *self._groups.shape_demands(capacity, fleet.awake),
        ]

    def plan(self, fleet: Fleet, demands: Sequence[Demand], situation: Situation) -> Plan:
        planning = _Planning(fleet, demands, situation, self.settings)
        planning.wake_for_emergencies(situation.urgent)
        planning.wake_for_firm_minimums()
        planning.wake_spares()
        wanted = planning.wake_for_efficiency()
        planning.wake_for_minimums()
        planning.wake_long_sleepers()
        planning.sleep_the_rest(wanted, warm=self._watched_s >= self.settings.warm_up_s)
        return planning.plan

    def plan_urgent(self, fleet: Fleet, situation: Situation) -> dict[int, str]:
        """Only the wakes for `situation.urgent`. It changes nothing, so any thread may call it."""
        planning = _Planning(fleet, (), situation._replace(firm_minimums=()), self.settings)
        planning.wake_for_emergencies(situation.urgent)
        return planning.plan.wake


def hourly_budget(configured: int | None, hosts: int) -> int:
    return max(10, hosts // 4) if configured is None else configured


class _Candidates(NamedTuple):
    """A demand, the hosts that could help to meet it with the best first, and how many pieces each takes."""

    demand: Demand
    hosts: NDArray[np.intp]
    fit: Floats

    def on(self, among: Mask) -> float:
        return float(self.fit @ among[self.hosts])

    def best(self, among: Mask, pieces: float) -> list[int]:
        """The most efficient hosts that have capacity for `pieces`, or all that help."""
        if pieces <= 0:
            return []
        chosen = among[self.hosts]
        return list(self.hosts[chosen][: self.fit[chosen].cumsum().searchsorted(pieces) + 1].tolist())


class _Planning:
    def __init__(
        self, fleet: Fleet, demands: Sequence[Demand], situation: Situation, settings: ActivationSettings
    ) -> None:
        self.plan = Plan({}, {}, {})
        self._fleet, self._settings = fleet, settings
        hosts = len(fleet.awake)
        self._minimums = situation.minimums
        self._wake_budget = hourly_budget(settings.max_wakes_per_hour, hosts)
        self._wakes_left = self._wake_budget - situation.wakes_last_hour
        self._sleeps_left = hourly_budget(settings.max_sleeps_per_hour, hosts) - situation.sleeps_last_hour
        self._free = fleet.capacity.total - fleet.capacity.used
        self._fit_by_size: dict[bytes, Floats] = {}
        self._on = fleet.awake | fleet.waking
        self._rested = fleet.asleep & (fleet.state_s >= settings.min_off_s)
        self._idle = fleet.awake & fleet.may_sleep & ~fleet.capacity.used.any(axis=1)
        # Best first. Among equals, what is in use, then what is on, so that nothing is switched for no gain.
        self._grade = np.rint(np.log(fleet.w_per_cpu / fleet.w_per_cpu.min()) / math.log(EFFICIENCY_STEP))
        self._order = np.lexsort((fleet.w_per_cpu, self._idle, ~self._on, self._grade))
        # Those with the fewest hosts first, as what they wake serves the others too.
        self._firm = sorted(situation.firm_minimums, key=lambda minimum: np.count_nonzero(minimum.cpus))
        self._keep_for_firm_minimums()
        demands = sorted(demands, key=lambda demand: np.count_nonzero(demand.hosts))
        self._preferred = [self._candidates(demand) for demand in demands if demand.efficient]
        # What is met by hosts that cannot sleep has no bearing on the plan. Most demands are.
        fixed = fleet.awake & ~self._idle
        self._binding = [
            self._candidates(demand)
            for demand in demands
            if not demand.efficient and self._fit(demand) @ (demand.hosts & fixed) < _with_margin(demand)
        ]

    def _keep_for_firm_minimums(self) -> None:
        """The hosts that they keep are no longer idle, so they serve as spares before any other host does."""
        for minimum in self._firm:
            for host in self._best_for(minimum, self._idle, counted=self._fleet.awake & ~self._idle):
                self.plan.kept[host] = minimum.reason
                self._idle[host] = False

    def _best_for(self, minimum: AwakeMinimum, among: Mask, counted: Mask) -> list[int]:
        """The most efficient hosts that make up what the `counted` hosts lack."""
        missing = minimum.wanted - minimum.cpus @ counted
        if missing <= 0:
            return []
        hosts = self._order[(among & (minimum.cpus > 0))[self._order]]
        return list(hosts[: minimum.cpus[hosts].cumsum().searchsorted(missing) + 1].tolist())

    def _fit(self, demand: Demand) -> Floats:
        key = demand.size.tobytes()
        if key not in self._fit_by_size:
            self._fit_by_size[key] = headroom.pieces_that_fit(self._fleet.capacity, demand.size, self._free)
        return self._fit_by_size[key]

    def _candidates(self, demand: Demand) -> _Candidates:
        fit = self._fit(demand)
        hosts = self._order[(demand.hosts & (fit > 0))[self._order]]
        return _Candidates(demand, hosts, fit[hosts])

    def _wake(self, host: int, reason: str) -> None:
        self.plan.wake[host] = reason
        self._on[host], self._rested[host] = True, False
        self._wakes_left -= 1

    def wake_for_emergencies(self, urgent: Sequence[Demand]) -> None:
        """Within the budget, since any user can make a build fail."""
        for need in map(self._candidates, urgent):
            missing = need.demand.pieces - need.on(self._on & ~self._fleet.awake)
            for host in need.best(self._fleet.asleep & ~self._on, missing)[: max(self._wakes_left, 0)]:
                self._wake(host, need.demand.reason)

    def wake_for_firm_minimums(self) -> None:
        """Whatever the budget, since the operator has asked for them."""
        for minimum in self._firm:
            for host in self._best_for(minimum, self._rested, counted=self._on):
                self._wake(host, minimum.reason)

    def wake_spares(self) -> None:
        """Whatever the budget: a refused server costs more than a power cycle."""
        for need in self._binding:
            for host in need.best(self._rested, need.demand.pieces - need.on(self._on)):
                self._wake(host, need.demand.reason)
            # With no capacity left at all, the next server would be refused while a host finishes its rest.
            if not need.on(self._on):
                for host in need.best(self._fleet.asleep & ~self._on, 1):
                    self._wake(host, need.demand.reason)

    def wake_for_efficiency(self) -> dict[int, str]:
        """Wake better hosts to take the new servers, or the place of idle spares. Returns the best choice."""
        wanted: dict[int, str] = {}
        for need in self._preferred:
            for host in need.best(self._on | self._rested, need.demand.pieces):
                if not self._on[host] and self._wakes_left > 0:
                    self._wake(host, need.demand.reason)
                wanted.setdefault(host, need.demand.reason)
        staying = self._on & ~self._idle
        staying[list(wanted)] = True
        swaps: dict[int, str] = {}
        for need in self._binding:
            best = need.best(
                (self._idle | self._rested) & ~staying, _with_margin(need.demand) - need.on(staying)
            )
            staying[best] = True
            if better := [host for host in best if not self._on[host]]:
                spares_worst_first = need.hosts[(self._idle & ~staying)[need.hosts]][::-1]
                for host, spare in zip(better, spares_worst_first, strict=False):
                    if self._grade[host] < self._grade[spare] - 1:
                        swaps[host] = f"more efficient than a present spare, as {need.demand.reason}"
        if swaps and self._wakes_left > 0:
            # Where groups overlap, a better host may relieve no worse one, or be sent straight back to sleep.
            coming = self._on & ~self._fleet.awake
            woken = np.isin(np.arange(len(coming)), list(swaps))
            before = self._needed(self._on, self._idle | coming, wanted)
            after = self._needed(self._on | woken, self._idle | coming | woken, wanted)
            worst = self._grade[list(before.keys() - after.keys())].max(initial=0)
            for host, reason in swaps.items():
                if host in after and self._grade[host] < worst - 1 and self._wakes_left > 0:
                    self._wake(host, reason)
        return wanted

    def wake_for_minimums(self) -> None:
        """Half of the budget is left for failed builds, which matter more than any policy."""
        for minimum in self._minimums:
            for host in self._order[(self._rested & (minimum.cpus > 0))[self._order]].tolist():
                if minimum.cpus @ self._on >= minimum.wanted or self._wakes_left <= self._wake_budget // 2:
                    break
                self._wake(host, minimum.reason)

    def wake_long_sleepers(self) -> None:
        """One at a time, so that hosts which fell asleep together do not wake together."""
        asleep_s = self._rested * self._fleet.state_s
        if asleep_s[host := int(asleep_s.argmax())] >= self._settings.max_sleep_s and self._wakes_left > 0:
            self._wake(host, "asleep for the longest time allowed")

    def sleep_the_rest(self, wanted: dict[int, str], warm: bool) -> None:
        """Only hosts that take servers now count as headroom: one that is still waking may fail."""
        fleet, settings = self._fleet, self._settings
        needed = self._needed(fleet.awake, self._idle, wanted)
        if (coming := self._on & ~fleet.awake).any():
            # It may take an idle host and a waking one together to relieve a worse spare.
            needed = self._needed(self._on, self._idle | coming, wanted) | needed
        above_minimum = [minimum.cpus @ fleet.awake - minimum.wanted for minimum in self._minimums]
        for host in self._worst_first(self._idle):
            site, minimum = next(
                ((n, one) for n, one in enumerate(self._minimums) if one.cpus[host]), (0, None)
            )
            if host in needed:
                self.plan.kept[host] = needed[host]
            elif minimum and minimum.cpus[host] > max(above_minimum[site], 0.0):
                self.plan.kept[host] = minimum.reason
            elif not warm:
                self.plan.kept[host] = "bursts have not been watched for long enough"
            elif fleet.state_s[host] < settings.min_on_s or fleet.empty_s[host] < settings.min_empty_s:
                self.plan.kept[host] = "it has not been on, or empty, for long enough"
            elif len(self.plan.sleep) >= self._sleeps_left:
                self.plan.kept[host] = "this hour's budget of sleeps is spent"
            else:
                self.plan.sleep[host] = "empty, and not needed as a spare"
                if minimum:
                    above_minimum[site] -= minimum.cpus[host]

    def _worst_first(self, among: Mask) -> list[int]:
        return list(self._order[among[self._order]][::-1].tolist())

    def _needed(self, awake: Mask, idle: Mask, wanted: dict[int, str]) -> dict[int, str]:
        """The idle hosts that remain, and why, when all that can be spared have gone, worst first."""
        fixed = awake & ~idle
        # Only the best few that would meet some demand can be among them.
        best = np.zeros(len(fixed), dtype=bool)
        for need in self._binding:
            best[need.best(idle, _with_margin(need.demand) - need.on(fixed))] = True
        surplus = [need.on(fixed | best) - _with_margin(need.demand) for need in self._binding]
        serves: dict[int, list[tuple[int, float]]] = {host: [] for host in self._worst_first(best)}
        for index, need in enumerate(self._binding):
            among = best[need.hosts]
            for host, fit in zip(need.hosts[among].tolist(), need.fit[among].tolist(), strict=True):
                serves[host].append((index, fit))
        needed = dict(wanted)
        for host, shares in serves.items():
            if short := [index for index, fit in shares if fit > surplus[index]]:
                needed[host] = self._binding[short[0]].demand.reason
            elif host not in wanted:
                for index, fit in shares:
                    surplus[index] -= fit
        return needed


def _with_margin(demand: Demand) -> int:
    return math.floor(demand.pieces * HYSTERESIS)
