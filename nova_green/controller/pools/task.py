"""A cycle's round of pools: see how each stands, decide when that is due, and move towards the decision."""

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
from nova_green.core.pools.arbiter import arbitrate
from nova_green.core.pools.records import State
from nova_green.core.records import Action, Event
from nova_green.core.sleep.headroom import Demand
from nova_green.db import actions, pools

MAX_POSTPONED_ROUNDS = 3

Seats = Mapping[str | None, Sequence[MemberStatus]]  # by pool


class PoolTask(BackgroundTask):
    name = "the round of pools"

    def __init__(
        self,
        store: LeaderStore,
        keeper: MemberManager,
        feeds: PoolMetrics,
        options: Any,
        clock: Callable[[], float],
        rng: np.random.Generator,
    ) -> None:
        self._store, self._keeper, self._feeds = store, keeper, feeds
        self._options, self._clock, self._rng = options, clock, rng
        self._acting = options.mode == "act"
        self._accounts: dict[str, PoolState] = {}
        self._decided_s, self._postponed = -math.inf, 0
        self._placed: set[str] | None = None

    def run(self, arrays: HostArrays, statuses: HostStatus, spares: Sequence[Demand], wake_s: float) -> None:
        database = self._store.database
        stored, members = pools.load_pools(database), pools.load_members(database)
        self._feeds.poll(stored)
        if self._store.maintenance or not statuses.is_whole or not members:
            self._wish(arrays, [])
            why = MAINTENANCE if self._store.maintenance else "it has no members"
            for one in stored:
                reason = why if statuses.is_whole else "a cell does not answer"
                self._publish(one, {"reason": reason, "members": (one.status or {}).get("members", {})}, ())
            return
        seats: dict[str | None, list[MemberStatus]] = defaultdict(list)
        for seat in self._keeper.seats(members, {one.pool.id: one.pool.startup_s for one in stored}):
            seats[seat.member.pool_id].append(seat)
        self._open_accounts(stored, seats)
        sized = [seat for account in self._accounts.values() for seat in account.seats]
        room = PoolCapacity(arrays, statuses, sized, self._options)
        if self._is_due(sized):
            self._decide(room)
        self._unshelve(room, seats)
        if self._acting:
            self._shelve(room)
        self._wish(arrays, room.wishes())
        for one in stored:
            account = self._accounts.get(one.pool.id)
            why = "it has no members" if one.pool.utility else "it waits for an admin to set its utility"
            self._publish(one, account.status() if account else {"reason": why}, seats[one.pool.id])

    def _open_accounts(self, stored: Sequence[pools.Stored], seats: Seats) -> None:
        accounts = {}
        for one in stored:
            pool, own = one.pool, seats[one.pool.id]
            if pool.utility and own:
                account = self._accounts.get(pool.id)
                if not account or (account.pool, account.members) != (pool, len(own)):
                    account = PoolState(pool, len(own), pools.load_learned(self._store.database, pool))
                account.observe(own, *self._feeds.read(one), self._clock())
                accounts[pool.id] = account
        self._accounts = accounts

    def _is_due(self, seats: Sequence[MemberStatus]) -> bool:
        before, self._placed = self._placed, {seat.server.id for seat in seats if seat.vcpus_taken}
        new = any(not account.verdict for account in self._accounts.values())
        if not (new or abs(self._clock() - self._decided_s) >= self._options.interval_s):
            return False
        # Placement was read before the servers, so it may still count one that has just left its host.
        unsure = bool(before and before - self._placed) and self._postponed < MAX_POSTPONED_ROUNDS
        self._postponed = (self._postponed + 1) * unsure
        return not unsure

    def _decide(self, room: PoolCapacity) -> None:
        database, accounts = self._store.database, list(self._accounts.values())
        self._decided_s = self._clock()
        claims = [account.claim(room, self._options.utility_per_kwh) for account in accounts]
        verdicts = arbitrate(claims, room.vcpus, self._rng if self._acting else None)
        for account, verdict in zip(accounts, verdicts, strict=True):
            before = account.verdict.servers if account.verdict else account.running
            account.verdict = verdict
            with log_and_continue(f"pool {account.pool.id}"):
                if verdict.values is not None and (learned := account.valuer.learned()):
                    pools.save_learned(database, account.pool, learned, self._store.token)
                if verdict.servers != before:
                    text = f"pool {account.pool.id} to {verdict.servers} servers: {account.reason()}"
                    actions.add_actions(
                        database, Action(self._clock(), None, Event.RESIZE, text, not self._acting)
                    )

    def _unshelve(self, room: PoolCapacity, seats: Seats) -> None:
        """Beyond its minimum, a pool waits until the others have given up the room."""
        left, taken = self._options.max_changes_per_cycle, room.taken_vcpus
        for pool_id, own in seats.items():
            account = self._accounts.get(pool_id or "") if self._acting else None
            running = sum(seat.runs for seat in own)
            for seat in (seat for seat in own if seat.state == State.SHELVED and seat.movable):
                reason, vcpus = "it is handed back", seat.server.flavor.vcpus
                if account:
                    wanted = account.verdict and running < account.verdict.servers
                    if not wanted or (taken + vcpus > room.vcpus and running >= account.pool.minimum):
                        break
                    reason, running, taken = f"pool {pool_id} grows", running + 1, taken + vcpus
                if left and room.admit(seat):
                    left -= 1
                    with log_and_continue(f"server {seat.server.id}"):
                        self._keeper.unshelve(seat, reason)

    def _shelve(self, room: PoolCapacity) -> None:
        for _ in range(self._options.max_changes_per_cycle):
            over = (
                one for one in self._accounts.values() if one.verdict and one.running > one.verdict.servers
            )
            if not (spare := [seat for one in over for seat in one.seats if seat.runs and seat.movable]):
                return
            seat = room.give_up(spare)
            # After a failure the seat's state is not known, so no other is chosen in its place.
            self._keeper.shelve(seat, room.zone_of(seat), f"pool {seat.member.pool_id} shrinks")

    def _publish(self, stored: pools.Stored, status: dict[str, Any], seats: Sequence[MemberStatus]) -> None:
        states = {seat.server.id: [str(seat.state), seat.problem] for seat in seats}
        status = {"mode": self._options.mode, "members": states} | status
        if status != stored.status:
            pools.save_status(self._store.database, stored.pool.id, status, self._store.token)
