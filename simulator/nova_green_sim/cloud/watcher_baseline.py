"""The baselines: the methods of OpenStack Watcher's `saving_energy` and `vm_workload_consolidation`."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.sleep.headroom import Demand
from nova_green.core.sleep.planner import Fleet, Plan
from nova_green.core.units import HOUR_S
from nova_green_sim.cloud.engine import State, World
from nova_green_sim.cloud.migrations import Moves
from nova_green_sim.inputs.cpu_use import SAMPLE_S, share_at
from nova_green_sim.jit import compiled


def watcher_plan(fleet: Fleet, spare_pct: float, rng: np.random.Generator) -> Plan:
    """Keep a share of the busy hosts, and at least one, on and empty. Which ones is left to chance."""
    busy = fleet.capacity.used.any(axis=1)
    idle = fleet.awake & ~busy
    # A host that is booting is powered on, so Watcher counts it as a spare.
    surplus = int((idle | fleet.waking).sum()) - max(1, int(busy.sum() * spare_pct / 100))
    if not surplus:
        return Plan({}, {}, {})
    among = np.flatnonzero(idle if surplus > 0 else fleet.asleep)
    chosen = dict.fromkeys(rng.permutation(among)[: abs(surplus)].tolist(), "Watcher's rule")
    return Plan({}, chosen, {}) if surplus > 0 else Plan(chosen, {}, {})


class WatcherConsolidator:
    """An audit every period, whose moves run in order. Unlike our controller, it knows each VM's use."""

    relief_demands: Sequence[Demand] = ()  # it wakes no host

    def __init__(self, world: World, state: State, moves: Moves, period_s: float, at_once: int) -> None:
        self._world, self._state, self._moves = world, state, moves
        self._period_s, self._at_once = period_s, at_once
        self._due_s = min(period_s, HOUR_S)  # it needs an hour of measurements
        self._waiting: deque[tuple[int, int]] = deque()

    def run(
        self, now_s: float, awake: Mask, asleep: Mask, demands: Sequence[Demand], wakeable: Mask | None = None
    ) -> None:
        moves = self._moves
        moves.ended.clear()
        if not (self._waiting or moves.under_way):
            self._state.draining[:] = False
            if now_s >= self._due_s:
                self._due_s = now_s + self._period_s
                self._audit(now_s, awake)
        while self._waiting and len(moves.under_way) < self._at_once:
            moves.start(*self._waiting.popleft(), now_s)

    def _audit(self, now_s: float, awake: Mask) -> None:
        world, fleet, vms = self._world, self._world.fleet, self._moves.living(now_s)
        before = self._state.host_of[vms]
        needs = np.column_stack(
            (self._busy_cpus(vms, now_s), world.trace.vcpus[vms], world.trace.ram_gb[vms])
        )
        free, after = np.column_stack((fleet.cpus, fleet.vcpus, fleet.ram_gb)), before.copy()
        np.subtract.at(free, before, needs)
        step = _first_fit(np.flatnonzero(awake), fleet.cpus, free, needs, world.trace.movable[vms], after)
        # A VM's moves are merged into one.
        rows = np.flatnonzero(after != before)
        rows = rows[np.argsort(step[rows], kind="stable")]
        self._waiting.extend(zip(vms[rows].tolist(), after[rows].tolist(), strict=True))
        # Watcher disables the hosts that it is about to empty.
        self._state.draining[np.setdiff1d(before, after)] = True

    def _busy_cpus(self, vms: Ints, now_s: float) -> Floats:
        """Each VM's mean over the last hour."""
        world = self._world
        if not len(world.use.shares):
            return world.trace.busy_cpus[vms]
        lived = (now_s // SAMPLE_S - world.trace.arrival_s[vms] // SAMPLE_S).astype(np.int64)
        past = lived - np.arange(int(HOUR_S // SAMPLE_S))[:, None]
        return world.trace.vcpus[vms] * share_at(world.use, vms, past).mean(axis=0, where=past >= 0)


@compiled
def _first_fit(hosts: Ints, cpus: Floats, free: Floats, needs: Floats, movable: Mask, host_of: Ints) -> Ints:
    """Change `host_of`, and give the order of the moves. The columns are load, vCPUs and memory."""
    step, steps = np.zeros(len(host_of), dtype=np.int64), 0
    for packing in (False, True):
        rising = hosts[np.argsort((cpus - free[:, 0])[hosts], kind="mergesort")]
        # Relief takes the idlest VMs off the busiest hosts. Packing takes the busiest off the idlest hosts.
        for turn in range(len(rising)):
            source = rising[turn] if packing else rising[-1 - turn]
            on_it = np.flatnonzero((host_of == source) & movable)
            for vm in on_it[np.argsort(needs[on_it, 0] * (-1 if packing else 1), kind="mergesort")]:
                if not packing and free[source, 0] >= -1e-9:
                    break
                for target in rising[turn + 1 if packing else 0 :][::-1]:
                    if target != source and (needs[vm] <= free[target] + 1e-9).all():
                        free[target] -= needs[vm]
                        free[source] += needs[vm]
                        steps += 1
                        host_of[vm], step[vm] = target, steps
                        break
    return step
