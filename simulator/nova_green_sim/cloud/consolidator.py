"""The controller's rounds of consolidation, around the planner that it really uses."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from nova_green.core.arrays import Mask
from nova_green.core.migration.planner import Hosts, Servers, awake_anyway, next_moves, plan_moves
from nova_green.core.migration.rebalance import Rebalancer
from nova_green.core.migration.relief import relief_targets
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.headroom import Capacity, Demand
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S, HOUR_S
from nova_green_sim.cloud.constraints import host_kinds
from nova_green_sim.cloud.engine import State, World
from nova_green_sim.cloud.migrations import Move, Moves

RESOURCES = ("VCPU", "MEMORY_GB")


class Consolidator:
    """Sees allocations, each host's load, and the listed servers' ages and past use, but no lifetime."""

    def __init__(
        self,
        world: World,
        state: State,
        moves: Moves,
        settings: ConsolidationSettings,
        activation: ActivationSettings,
        may_sleep: bool,
    ) -> None:
        self._world, self._state, self._moves = world, state, moves
        self._settings, self._may_sleep = settings, may_sleep & ~world.fleet.never_sleeps
        self._keep_mark_s = activation.min_empty_s + 3 * activation.interval_s
        fleet, hosts = world.fleet, len(world.fleet.cpus)
        self._total = np.column_stack((fleet.vcpus, fleet.ram_gb))
        self._largest = np.column_stack((fleet.cpus, fleet.ram_gb))
        self._sizes = np.column_stack((world.trace.vcpus, world.trace.ram_gb))
        self._overload_cpus = fleet.cpus * settings.overload_pct / 100 + 1e-6
        self._listed = self._listed_on = np.zeros(0, dtype=np.int64)  # VMs, and their hosts
        self._listed_s = -np.inf
        self._sources: list[int] = []  # of the latest plan, with the overloaded hosts that wait for a wake
        self.relief_demands: list[Demand] = []
        self._calm_s = np.zeros(hosts)  # when it was last seen not overloaded
        self._left_s = np.full(hosts, -np.inf)  # when a server was last seen leaving
        self._emptying = np.zeros(hosts, dtype=bool)  # and whether that was for a drain
        self._last_hour_s: deque[float] = deque()
        self._last_day: deque[Move] = deque()
        self._moves_of = np.zeros(len(world.arrivals), dtype=np.int64)  # in that day
        self._rebalancer = Rebalancer(settings)
        self._kind = host_kinds(fleet)
        self._compatible = np.eye(self._kind.max() + 1, dtype=bool)
        self._can_move = world.trace.movable & (~world.trace.stopped | settings.cold_migration)
        self.awake_anyway = np.zeros(hosts, dtype=bool)  # by the latest plan

    def run(
        self, now_s: float, awake: Mask, asleep: Mask, demands: Sequence[Demand], wakeable: Mask | None = None
    ) -> None:
        """`wakeable` are the hosts that may be woken to relieve others; by default, those asleep."""
        state, moves = self._state, self._moves
        self._calm_s[state.busy_cpus <= self._overload_cpus] = now_s
        touched = moves.ended + [move for _, move in moves.under_way]
        due = now_s - self._listed_s >= self._settings.plan_interval_s
        if not (due or touched or state.draining.any() or self._sources):
            return
        moves.ended.clear()
        changing = state.draining | due
        changing[self._sources] = True
        for move in touched:
            changing[[move.source, move.target]] = True
            self._left_s[move.source] = now_s
        self._list_servers(now_s, changing)
        self._listed_s = now_s if due else self._listed_s
        while self._last_day and now_s - self._last_day[0].started_s >= DAY_S:
            self._moves_of[self._last_day.popleft().vm] -= 1
        while self._last_hour_s and now_s - self._last_hour_s[0] >= HOUR_S:
            self._last_hour_s.popleft()

        servers, settings = self._servers(now_s), self._settings
        hosts = self._hosts(now_s, awake, asleep)
        drains = plan_moves(hosts, servers, demands, settings, settings.max_moves_per_hour)
        drains = drains or self._rebalancer.plan(hosts, servers, now_s)
        self.awake_anyway = awake_anyway(hosts, servers)
        targets = relief_targets(hosts, servers, drains, asleep if wakeable is None else wakeable, settings)
        self.relief_demands = [one.demand("relief of an overload", hosts, servers) for one in targets]
        self._sources = [drain.host for drain in drains] + [one.source for one in targets]
        # A drain's moves wait for the round after its mark.
        ready = [drain for drain in drains if not drain.empties or state.draining[drain.host]]
        moving_groups = [int(self._world.constraints.group[move.vm]) for _, move in moves.under_way]
        budgets = len(moves.under_way), moving_groups, len(self._last_hour_s), settings
        for drain, row, target in next_moves(ready, servers, *budgets):
            if moves.start(vm := int(self._listed[row]), target, now_s):
                self._moves_of[vm] += 1
                self._last_day.append(moves.log[-1])
                self._last_hour_s.append(now_s)
                self._left_s[drain.host], self._emptying[drain.host] = now_s, drain.empties
        state.draining[:] &= self._emptying & (now_s - self._left_s < self._keep_mark_s)
        state.draining[[drain.host for drain in drains if drain.empties]] = True

    def _list_servers(self, now_s: float, changing: Mask) -> None:
        living, kept = self._moves.living(now_s), ~changing[self._listed_on]
        fresh = living[changing[self._state.host_of[living]]]
        self._listed = np.concatenate((self._listed[kept], fresh))
        self._listed_on = np.concatenate((self._listed_on[kept], self._state.host_of[fresh]))

    def _servers(self, now_s: float) -> Servers:
        world, vms = self._world, self._listed
        target, size = self._state.target_of[vms], self._sizes.take(vms, axis=0)
        rested = self._moves_of[vms] < self._settings.max_moves_per_server_per_day
        # As in the controller, a server whose move has failed is left alone for a day.
        rested &= ~np.isin(vms, [move.vm for move in self._failed()])
        state, ran_s = self._state, now_s - world.trace.arrival_s[vms]
        varies = len(world.use.shares) > 0
        return Servers(
            host=np.where(target < 0, self._listed_on, target),
            size=size,
            vcpus=size[:, 0],
            ram_gb=size[:, 1],
            age_s=ran_s + world.trace.age_s[vms],
            movable=self._can_move[vms] & rested & (target < 0),
            apart=world.constraints.group[vms],
            needs=world.constraints.needs[vms],
            allowed=world.constraints.allowed,
            disk_gb=world.trace.disk_gb[vms],
            busy_cpus=state.vm_busy_cpus[vms],
            usual_cpus=state.usual_cpus[vms] if varies else state.vm_busy_cpus[vms],
            watched_s=state.watched_s[vms] if varies else ran_s,
            cold=world.trace.stopped[vms],
        )

    def _failed(self) -> list[Move]:
        """Those of the last day that are over."""
        under_way = {move.vm for _, move in self._moves.under_way}
        return [move for move in self._last_day if move.failed and move.vm not in under_way]

    def _hosts(self, now_s: float, awake: Mask, asleep: Mask) -> Hosts:
        fleet, state, hosts = self._world.fleet, self._state, len(self._total)
        used = np.array((state.vcpus_used, state.ram_used_gb)).T
        accounted = np.ones(hosts, dtype=bool)
        for sizes, allocated in zip(self._sizes.T, used.T, strict=True):
            accounted &= np.abs(np.bincount(self._listed_on, sizes[self._listed], hosts) - allocated) < 1e-6
        may_receive = awake.copy()
        may_receive[[move.source for move in self._failed()]] = False
        # Its load must be measured anew before more servers leave it.
        over_s = now_s - np.maximum(self._calm_s, self._left_s)
        return Hosts(
            capacity=Capacity(RESOURCES, self._total, used, self._largest),
            cpus=fleet.cpus,
            busy_cpus=np.minimum(state.busy_cpus, fleet.cpus),
            curves_w=fleet.curves_w,
            sleep_w=fleet.sleep_w,
            awake=awake,
            asleep=asleep,
            may_receive=may_receive,
            may_drain=awake & accounted & self._may_sleep,
            draining=state.draining,
            overloaded=(over_s > self._settings.overload_s) & (self._settings.overload_pct < 100),
            kind=self._kind,
            compatible=self._compatible,
        )
