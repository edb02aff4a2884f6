"""Sizes the pools: reads their members, asks the arbiter when a decision is due, and shelves or unshelves."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nova_green.controller.pools.capacity import PoolCapacity
from nova_green.controller.pools.members import MemberManager, MemberStatus
from nova_green.controller.pools.metrics import PoolMetrics
from nova_green.controller.pools.pool_state import PoolState
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import MAINTENANCE, HostStatus
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.pools.arbiter import Verdict, arbitrate
from nova_green.core.pools.records import Pool, State
from nova_green.core.records import Action, Event
from nova_green.core.sleep.headroom import Demand
from nova_green.db import actions, pools

MAX_POSTPONED_CYCLES = 3
NO_MEMBERS = "it has no members"

MembersByPool = Mapping[str | None, Sequence[MemberStatus]]  # None for those that have left their pool


class PoolTask(BackgroundTask):
    name = "the pool task"

    def __init__(
        self,
        store: LeaderStore,
        manager: MemberManager,
        metrics: PoolMetrics,
        options: Any,
        clock: Callable[[], float],
        rng: np.random.Generator,
    ) -> None:
        self._store, self._manager, self._metrics = store, manager, metrics
        self._options, self._clock, self._rng = options, store.steady(clock), rng
        self._acting = options.mode == "act"
        self._states: dict[str, PoolState] = {}  # of the pools that have a utility and members
        self._decided_s = -math.inf
        self._postponed_cycles = 0
        self._servers_on_hosts: set[str] = set()  # as the last cycle saw them

    def run(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand], wake_s: float
    ) -> None:
        database = self._store.database
        stored, records = pools.load_pools(database), pools.load_members(database)
        self._metrics.poll(stored)
        if reason := self._why_suspended(statuses, has_members=bool(records)):
            self._ask_for(arrays, [])
            for one in stored:
                self._publish(one, {"reason": reason, "members": (one.status or {}).get("members", {})}, ())
            return

        members: dict[str | None, list[MemberStatus]] = defaultdict(list)
        for member in self._manager.refresh(records, {one.pool.id: one.pool.startup_s for one in stored}):
            members[member.member.pool_id].append(member)
        self._update_states(stored, members)
        sized = [member for state in self._states.values() for member in state.member_statuses]
        capacity = PoolCapacity(arrays, statuses, sized, self._options)
        if self._decision_is_due(sized):
            self._decide(capacity)
        self._unshelve(capacity, members)
        if self._acting:
            self._shelve(capacity)
        self._ask_for(arrays, capacity.unmet_demands())
        for one in stored:
            self._publish(one, self._status(one.pool), members[one.pool.id])

    def _why_suspended(self, statuses: HostStatus, has_members: bool) -> str:
        if not statuses.is_whole:
            return "a cell does not answer"
        if self._store.maintenance:
            return MAINTENANCE
        return "" if has_members else NO_MEMBERS

    def _update_states(self, stored: Sequence[pools.StoredPool], members: MembersByPool) -> None:
        states = {}
        for one in stored:
            pool, own = one.pool, members[one.pool.id]
            if pool.utility and own:
                state = self._states.get(pool.id)
                if state is None or state.pool != pool or state.members != len(own):
                    state = PoolState(pool, len(own), pools.load_learned(self._store.database, pool))
                reading, problem = self._metrics.read(one)
                state.observe(own, reading, problem, self._clock())
                states[pool.id] = state
        self._states = states

    def _decision_is_due(self, members: Sequence[MemberStatus]) -> bool:
        """Call it once in each cycle."""
        on_hosts = {member.server.id for member in members if member.vcpus_taken}
        just_left_a_host = self._servers_on_hosts - on_hosts
        self._servers_on_hosts = on_hosts
        has_new_pool = any(state.verdict is None for state in self._states.values())
        if not has_new_pool and abs(self._clock() - self._decided_s) < self._options.interval_s:
            return False
        # Placement was read before the servers, so it may still count one that has just left its host.
        if just_left_a_host and self._postponed_cycles < MAX_POSTPONED_CYCLES:
            self._postponed_cycles += 1
            return False
        self._postponed_cycles = 0
        return True

    def _decide(self, capacity: PoolCapacity) -> None:
        states = list(self._states.values())
        self._decided_s = self._clock()
        claims = [state.claim(capacity, self._options.utility_per_kwh) for state in states]
        verdicts = arbitrate(claims, capacity.vcpus, self._rng if self._acting else None)
        for state, verdict in zip(states, verdicts, strict=True):
            servers_before = state.verdict.servers if state.verdict else state.running
            state.verdict = verdict
            with log_and_continue(f"pool {state.pool.id}"):
                self._save_decision(state, verdict, servers_before)

    def _save_decision(self, state: PoolState, verdict: Verdict, servers_before: int) -> None:
        database = self._store.database
        if verdict.values is not None and (learned := state.valuer.learned()):
            pools.save_learned(database, state.pool, learned, self._store.token)
        if verdict.servers != servers_before:
            text = f"pool {state.pool.id} to {verdict.servers} servers: {state.reason()}"
            actions.add_actions(database, Action(self._clock(), None, Event.RESIZE, text, not self._acting))

    def _unshelve(self, capacity: PoolCapacity, members: MembersByPool) -> None:
        """Grow the pools that are below their target, and return every server that we no longer manage."""
        changes_left, taken_vcpus = self._options.max_changes_per_cycle, capacity.taken_vcpus
        for pool_id, own in members.items():
            state = self._states.get(pool_id or "") if self._acting else None
            running = sum(member.runs for member in own)
            for member in (member for member in own if member.state == State.SHELVED and member.movable):
                reason = "it is handed back to its owner"
                if state:
                    taken_after = taken_vcpus + member.server.flavor.vcpus
                    if not _may_grow(state, running, within_capacity=taken_after <= capacity.vcpus):
                        break
                    reason = f"pool {pool_id} grows"
                    running, taken_vcpus = running + 1, taken_after
                if changes_left and capacity.admit(member):
                    changes_left -= 1
                    with log_and_continue(f"server {member.server.id}"):
                        self._manager.unshelve(member, reason)

    def _shelve(self, capacity: PoolCapacity) -> None:
        for _ in range(self._options.max_changes_per_cycle):
            candidates = [
                member
                for state in self._states.values()
                if state.verdict and state.running > state.verdict.servers
                for member in state.member_statuses
                if member.runs and member.movable
            ]
            if not candidates:
                return
            member = capacity.pick_to_shelve(candidates)
            # A failure ends the task's run: this member's state is then unknown, so no other may replace it.
            self._manager.shelve(member, capacity.zone_of(member), f"pool {member.member.pool_id} shrinks")

    def _status(self, pool: Pool) -> dict[str, Any]:
        if state := self._states.get(pool.id):
            return state.status()
        return {"reason": NO_MEMBERS if pool.utility else "it waits for an admin to set its utility"}

    def _publish(
        self, stored: pools.StoredPool, status: dict[str, Any], members: Sequence[MemberStatus]
    ) -> None:
        by_server = {member.server.id: [str(member.state), member.problem] for member in members}
        status = {"mode": self._options.mode, "members": by_server} | status
        if status != stored.status:
            pools.save_status(self._store.database, stored.pool.id, status, self._store.token)


def _may_grow(state: PoolState, running: int, within_capacity: bool) -> bool:
    """Beyond its minimum, a pool waits until the other pools have freed the capacity."""
    below_target = state.verdict is not None and running < state.verdict.servers
    return below_target and (within_capacity or running < state.pool.minimum)
