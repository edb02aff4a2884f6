"""What the arbiter keeps of one pool between rounds, and the claim that it makes for it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nova_green.controller.pools.capacity import PoolCapacity
from nova_green.controller.pools.members import MemberStatus
from nova_green.controller.pools.metrics import Reading
from nova_green.core.arrays import Floats
from nova_green.core.pools.arbiter import Claim, Verdict
from nova_green.core.pools.records import Pool, State
from nova_green.core.pools.utility import Metrics


class PoolState:
    """Replaced whenever the pool or its number of members changes."""

    def __init__(self, pool: Pool, members: int, learned: Mapping[str, Floats]) -> None:
        self.pool, self.members, self.valuer = pool, members, pool.valuer(members)
        self.valuer.restore(learned)
        self.verdict: Verdict | None = None
        self.seats: Sequence[MemberStatus] = ()
        self.reading: Reading | None = None
        self.doubt = ""
        self._serving: int | None = None
        self._used_s = -math.inf  # readings up to this time say nothing new of the present count

    @property
    def running(self) -> int:
        return sum(seat.runs for seat in self.seats)

    def observe(
        self, seats: Sequence[MemberStatus], reading: Reading | None, doubt: str, now_s: float
    ) -> None:
        self.seats, self.reading, self.doubt = seats, reading, doubt * self.valuer.needs_metrics
        serving = sum(seat.state == State.SERVING for seat in seats)
        # A member that is starting may answer requests early, and then the count is not known.
        if self._serving not in (None, serving) or serving != self.running:
            self._used_s = now_s
        self._serving = serving

    def claim(self, room: PoolCapacity, utility_per_kwh: float) -> Claim:
        pool, metrics, running = self.pool, None, self.running
        if reading := self.reading:
            serving = (self._serving or 0) * (reading.time_s > self._used_s)
            metrics = Metrics(reading.demand_per_s, reading.response_ms, serving)
            self._used_s = max(self._used_s, reading.time_s)
        flavor = max((seat.server.flavor for seat in self.seats), key=lambda flavor: flavor.vcpus)
        # One that is stopping can be brought back, and a decision should not depend on how long that takes.
        able = sum(s.runs or s.movable or s.state == State.STOPPING for s in self.seats)
        fixed = sum(seat.runs and not seat.movable for seat in self.seats)
        least = max(min(pool.minimum, able), fixed)
        most = min(able, max(room.most_servers(flavor), running))
        most = max(most if pool.maximum is None else min(most, pool.maximum), least)
        starting = any(seat.state == State.STARTING for seat in self.seats)
        cost = utility_per_kwh * room.grid_kw_per_vcpu * flavor.vcpus
        return Claim(
            self.valuer, metrics, running, least, most, flavor.vcpus, starting, cost, pool.switch_cost
        )

    def reason(self) -> str:
        assert self.verdict
        if self.verdict.values is None:
            return f"it keeps what it has, as {self.doubt or 'its metrics were stale'}"
        return "a trial, to learn from" if self.verdict.explored else "the best share of the capacity"

    def status(self) -> dict[str, Any]:
        if not (verdict := self.verdict):
            return {"reason": "it waits for the first decision"}
        status: dict[str, Any] = {"target": verdict.servers, "reason": self.reason()}
        if verdict.values is not None:
            status["values"] = verdict.values.round(2).tolist()
        if self.reading:
            status |= {"demand_per_s": self.reading.demand_per_s, "response_ms": self.reading.response_ms}
        return status
