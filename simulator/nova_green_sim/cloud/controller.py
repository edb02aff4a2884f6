"""The controller's cycles and delays around the planners that it really uses."""

from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nova_green.core import cost
from nova_green.core.arrays import Floats, Mask
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.power import CURVE_POINTS
from nova_green.core.sleep.headroom import PIECE_SHARE, Capacity, Demand, Shape, in_pieces
from nova_green.core.sleep.planner import Fleet, Plan, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.consolidator import RESOURCES, Consolidator
from nova_green_sim.cloud.constraints import host_groups
from nova_green_sim.cloud.engine import ARRIVED, NOWHERE, State, World
from nova_green_sim.cloud.holds import Holds
from nova_green_sim.cloud.migrations import Moves
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.cloud.watcher_baseline import WatcherConsolidator, watcher_plan
from nova_green_sim.inputs.trace import Trace
from nova_green_sim.jit import specialised

SETTLE_S = 60.0  # the default of [green_activation] settle_s
SHUTDOWN_S = 60.0  # until Nova shows a stopped host as down: its default service_down_time
MAX_CYCLES = 2_000_000
MAX_SHAPES = 1000
AWAKE, DISABLING, STOPPING, ASLEEP, WAKING, FAILED = range(6)
WAKE_TIMEOUT_S = 900.0  # the default of wake_timeout_s
REPAIR_S = 4 * HOUR_S  # assumed: until someone has brought up a host that failed to wake
PRICE_INTERVAL_S = 600.0  # the hosts' costs change slowly, and working them out in each cycle is slow


class Control(NamedTuple):
    """How hosts are switched and VMs are moved."""

    wake_time_s: float  # at 0, hosts sleep and wake by themselves
    settings: ActivationSettings = ActivationSettings()
    watcher_spare_pct: float | None = None  # Watcher's rule, in place of our planner
    seed: int = 0
    consolidation: ConsolidationSettings | None = None
    watcher_period_s: float | None = None  # Watcher's consolidation, in place of ours
    sleep: bool = True
    max_hold_s: float | None = None  # how long a request may wait for a host. With None it is refused at once
    failed_moves_pct: float = 0.0
    failed_wakes_pct: float = 0.0

    @property
    def holds_requests(self) -> bool:
        return self.switches_hosts and self.max_hold_s is not None

    @property
    def switches_hosts(self) -> bool:
        return bool(self.wake_time_s and self.sleep)


def control_of(scenario: Scenario, trace: Trace) -> Control | None:
    """None if there is nothing to control: no VM moves, and hosts wake at once or never sleep."""
    if not (scenario.consolidate or (scenario.wake_time_s and scenario.sleep)):
        return None
    if (cycles := trace.span_s / scenario.activation.interval_s) > MAX_CYCLES:
        raise InputError(
            f"the trace lasts {cycles:.0f} cycles, but the limit is {MAX_CYCLES}: "
            "shorten it, or raise activation.interval_s"
        )
    if (sizes := len(np.unique(trace.vcpus + 1j * trace.ram_gb))) > MAX_SHAPES:
        raise InputError(f"the trace has {sizes} sizes of VM, but the limit is {MAX_SHAPES} flavors")
    return Control(
        scenario.wake_time_s,
        scenario.activation,
        scenario.watcher_spare_pct,
        scenario.seed,
        scenario.consolidation if scenario.consolidate else None,
        scenario.watcher_period_s,
        scenario.sleep,
        scenario.max_hold_s if scenario.hold else None,
        scenario.failed_moves_pct,
        scenario.failed_wakes_pct,
    )


class Controller:
    """Sees only what the real one does: allocations at each cycle, the flavors, and builds that failed."""

    def __init__(self, world: World, state: State, control: Control) -> None:
        self.wakes, world = 0, engine.completed(world)
        self._world, self._state, self._control = world, state, control
        self._meter = specialised(engine.meter, world, state, 0, 0.0)
        self._planner, self._rng = Planner(control.settings), np.random.default_rng(control.seed)
        fleet, hosts = world.fleet, len(world.fleet.cpus)
        self._everywhere = np.ones(hosts, dtype=bool)
        self._total = np.column_stack((fleet.vcpus, fleet.ram_gb))
        self._largest = np.column_stack((fleet.cpus, fleet.ram_gb))
        self._may_sleep = ~fleet.never_sleeps
        self.w_per_vcpu: Floats = fleet.curves_w[:, -1] / fleet.cpus
        self._priced_s = -np.inf
        self._doomed = np.zeros(hosts, dtype=bool)  # its present wake will fail
        self._lost: list[int] = []  # the hosts that have failed to wake since the last plan
        flavors, self._flavor_of = np.unique(
            np.column_stack((world.trace.vcpus, world.trace.ram_gb, world.constraints.needs)),
            axis=0,
            return_inverse=True,
        )
        self._shapes = [
            Shape(f"flavor {row[0]:g}x{row[1]:g}", row[:2], world.constraints.allowed[int(row[2])])
            for row in flavors
        ]
        self._groups = host_groups(fleet)
        # A host that has booted is enabled by the first cycle after that.
        interval_s = control.settings.interval_s
        self._wake_s = (control.wake_time_s // interval_s + 1) * interval_s
        self._phase, self._due_s = np.full(hosts, AWAKE), np.full(hosts, np.inf)
        self._since_s, self._occupied_s = np.zeros(hosts), np.zeros(hosts)
        self._sleeps_s: deque[float] = deque()
        self._wakes_s: deque[float] = deque()
        self._cycles = self._asleep_cycles = self._requests_seen = 0
        self._demands: list[Demand] = []
        self.moves = Moves(
            world, state, not control.wake_time_s, lambda: self._chance(control.failed_moves_pct)
        )
        self.holds = Holds(world, state, self, control.max_hold_s or 0.0) if world.holds else None
        self._consolidator: Consolidator | WatcherConsolidator | None = None
        if (moving := control.consolidation) and control.watcher_period_s:
            pace = control.watcher_period_s, moving.max_concurrent_moves
            self._consolidator = WatcherConsolidator(world, state, self.moves, *pace)
        elif moving:
            self._consolidator = Consolidator(
                world, state, self.moves, moving, control.settings, control.sleep
            )

    def _chance(self, pct: float) -> bool:
        return pct > 0 and self._rng.random() < pct / 100

    @property
    def hosts_on(self) -> int:
        return int(np.count_nonzero(self._phase != ASLEEP))

    @property
    def mean_hosts_on(self) -> float:
        return len(self._phase) - self._asleep_cycles / max(self._cycles, 1)

    def run(self, advance_to: Callable[[float], None], end_s: float) -> None:
        """Up to a time, from where the last call stopped."""
        advance_to = self.moves.advancer(advance_to)
        while (now_s := self._cycles * float(self._control.settings.interval_s)) <= end_s:
            advance_to(now_s)
            if self._control.switches_hosts:
                self._carry_out(self._plan(self._observe(now_s), now_s), now_s)
            if self._consolidator:
                wakeable = (self._phase != AWAKE) & (self._phase != STOPPING) & ~self.failed()
                self._consolidator.run(
                    now_s, self._phase == AWAKE, self._phase == ASLEEP, self._demands, wakeable
                )
            # After planning, as in the controller: a plan counts on a host from the cycle after this.
            self._step_hosts(now_s)
            self._cycles += 1
            self._asleep_cycles += int(np.count_nonzero(self._phase == ASLEEP))
        advance_to(end_s)

    def finish_holds(self, advance_to: Callable[[float], None]) -> None:
        """Go on past the end of a run, without planning, until every held request is placed or refused."""
        advance_to = self.moves.advancer(advance_to)
        while self.holds and self.holds.waiting:
            advance_to(now_s := self._cycles * float(self._control.settings.interval_s))
            self._step_hosts(now_s)
            self._cycles += 1

    def nearly_awake(self) -> Mask:
        return np.isin(self._phase, (WAKING, DISABLING))

    def failed(self) -> Mask:
        return np.asarray(self._phase == FAILED)

    def wake_now(self, host: int, now_s: float) -> None:
        """At any time, and outside the budget. The host is enabled by the first cycle after it has booted."""
        if self._phase[host] == DISABLING:  # still on, and only has to be enabled again
            self._enter(host, WAKING, now_s, 0.0)
        elif self._phase[host] == ASLEEP:
            interval_s = self._control.settings.interval_s
            enabled_s = ((now_s + self._control.wake_time_s + 1e-6) // interval_s + 1) * interval_s
            self._doomed[host] = self._chance(self._control.failed_wakes_pct)
            self._enter(host, WAKING, now_s, WAKE_TIMEOUT_S if self._doomed[host] else enabled_s - now_s)
            self.wakes += 1

    def _observe(self, now_s: float) -> Fleet:
        state, phase = self._state, self._phase
        used = np.array((state.vcpus_used, state.ram_used_gb)).T
        self._occupied_s[state.vcpus_used > 0] = now_s + self._control.settings.interval_s
        state_s, disabling = now_s - self._since_s, phase == DISABLING
        state_s[disabling] = self._control.settings.min_off_s  # it has not been off, so it needs no rest
        capacity, fleet = Capacity(RESOURCES, self._total, used, self._largest), self._world.fleet
        if now_s - self._priced_s >= PRICE_INTERVAL_S:
            anyway = fleet.never_sleeps | getattr(self._consolidator, "awake_anyway", False)
            hosts, mix = cost.hosts_and_mix(capacity, fleet.cpus, state.busy_cpus, fleet.curves_w)
            self.w_per_vcpu, self._priced_s = cost.filled_w_per_vcpu(hosts, mix, anyway), now_s
        return Fleet(
            capacity=capacity,
            w_per_cpu=self.w_per_vcpu,
            awake=phase == AWAKE,
            waking=phase == WAKING,
            asleep=(phase == ASLEEP) | disabling,
            down=~self._everywhere,
            may_sleep=self._may_sleep,
            state_s=state_s,
            empty_s=now_s - self._occupied_s,
        )

    def _plan(self, fleet: Fleet, now_s: float) -> Plan:
        if self._control.watcher_spare_pct is not None:
            return watcher_plan(fleet, self._control.watcher_spare_pct, self._rng)
        for times_s in (self._sleeps_s, self._wakes_s):
            while times_s and now_s - times_s[0] >= HOUR_S:
                times_s.popleft()
        situation = Situation(
            now_s,
            self._wake_s,
            len(self._sleeps_s),
            len(self._wakes_s),
            [*self._unplaced(), *self._replacements(fleet)],
            requests_are_held=self._world.holds,
        )
        self._demands = self._planner.demands(fleet, self._groups, self._shapes, situation)
        relief = self._consolidator.relief_demands if self._consolidator else []
        return self._planner.plan(fleet, [*self._demands, *relief], situation)

    def _unplaced(self) -> list[Demand]:
        vms = self._world.arrivals[self._requests_seen : self._state.progress[ARRIVED]]
        self._requests_seen += len(vms)
        refused = vms[self._state.host_of[vms] == NOWHERE]
        if not len(refused):
            return []
        return [
            Demand("a build failed", self._shapes[flavor].hosts, self._shapes[flavor].size, count)
            for flavor, count in Counter(self._flavor_of.ravel()[refused].tolist()).items()
        ]

    def _replacements(self, fleet: Fleet) -> list[Demand]:
        lost, self._lost = self._lost, []
        return [
            in_pieces(
                fleet.capacity,
                "a host failed to wake",
                np.all([group.hosts for group in self._groups if group.hosts[host]], axis=0),
                self._total[host] * PIECE_SHARE,
            )
            for host in lost
        ]

    def _carry_out(self, plan: Plan, now_s: float) -> None:
        for host in plan.wake:
            if self._phase[host] == ASLEEP:
                self._wakes_s.append(now_s)
            self.wake_now(host, now_s)
        for host in plan.sleep:
            self._enter(host, DISABLING, now_s, SETTLE_S)
            self._sleeps_s.append(now_s)

    def _step_hosts(self, now_s: float) -> None:
        for host in (self._due_s <= now_s + 1e-6).nonzero()[0].tolist():
            if self._phase[host] == DISABLING:
                self._enter(host, STOPPING, now_s, SHUTDOWN_S)
            elif self._doomed[host]:
                self._doomed[host] = False
                self._lost.append(host)
                self._enter(host, FAILED, now_s, REPAIR_S)
            else:
                self._enter(host, ASLEEP if self._phase[host] == STOPPING else AWAKE, now_s, np.inf)
        if self.holds:
            self.holds.serve(now_s)

    def _enter(self, host: int, phase: int, now_s: float, lasts_s: float) -> None:
        fleet, state = self._world.fleet, self._state
        self._meter(self._world, state, host, now_s)
        self._phase[host], self._since_s[host], self._due_s[host] = phase, now_s, now_s + lasts_s
        state.in_service[host] = phase == AWAKE
        powered_w = fleet.curves_w[host, CURVE_POINTS // 2 if phase == WAKING else 0]
        state.out_of_service_w[host] = fleet.sleep_w[host] if phase == ASLEEP else powered_w
