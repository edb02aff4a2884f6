"""What the arbiter keeps of one pool between cycles, and the claim that it makes for that pool."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nova_green.controller.pools.capacity import PoolCapacity
from nova_green.controller.pools.members import MemberStatus
from nova_green.controller.pools.metrics import Reading
from nova_green.controller.state.stored_clock import MAX_SKEW_S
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
        self.member_statuses: Sequence[MemberStatus] = ()
        self.reading: Reading | None = None
        self.metrics_problem = ""  # why there is no reading, if the pool needs one
        self._serving: int | None = None
        # A reading up to this time has been learned from already, or was made with another number of servers.
        self._used_until_s = -math.inf

    @property
    def running(self) -> int:
        return sum(member.runs for member in self.member_statuses)

    def observe(
        self,
        member_statuses: Sequence[MemberStatus],
        reading: Reading | None,
        metrics_problem: str,
        now_s: float,
    ) -> None:
        self.member_statuses, self.reading = member_statuses, reading
        self.metrics_problem = metrics_problem if self.valuer.needs_metrics else ""
        serving = sum(member.state == State.SERVING for member in member_statuses)
        count_changed = self._serving is not None and self._serving != serving
        # A member that is starting may answer requests early, and then the count is not known.
        some_are_starting = serving != self.running
        clock_went_back = self._used_until_s > now_s + MAX_SKEW_S
        if count_changed or some_are_starting or clock_went_back:
            self._used_until_s = now_s
        self._serving = serving

    def claim(self, capacity: PoolCapacity, utility_per_kwh: float) -> Claim:
        members = self.member_statuses
        metrics = self._take_metrics()
        flavor = max((member.server.flavor for member in members), key=lambda flavor: flavor.vcpus)
        least, most = self._bounds(capacity.most_servers(flavor))
        return Claim(
            self.valuer,
            metrics,
            current=self.running,
            least=least,
            most=most,
            size=flavor.vcpus,
            starting=any(member.state == State.STARTING for member in members),
            server_cost=utility_per_kwh * capacity.grid_kw_per_vcpu * flavor.vcpus,
            switch_cost=self.pool.switch_cost,
        )

    def _take_metrics(self) -> Metrics | None:
        """A reading comes with its number of servers only once, so that it is learned from only once."""
        if not (reading := self.reading):
            return None
        is_new = reading.time_s > self._used_until_s
        self._used_until_s = max(self._used_until_s, reading.time_s)
        serving = self._serving if is_new and self._serving else 0
        return Metrics(reading.demand_per_s, reading.response_ms, serving)

    def _bounds(self, most_that_fit: int) -> tuple[int, int]:
        """The fewest and the most servers that the pool can be given."""
        pool, members = self.pool, self.member_statuses
        # One that is stopping can be brought back, and a decision should not depend on how long that takes.
        can_run = sum(member.runs or member.movable or member.state == State.STOPPING for member in members)
        must_run = sum(member.runs and not member.movable for member in members)
        least = max(min(pool.minimum, can_run), must_run)
        most = min(can_run, max(most_that_fit, self.running))
        if pool.maximum is not None:
            most = min(most, pool.maximum)
        return least, max(most, least)

    def reason(self) -> str:
        assert self.verdict
        if self.verdict.values is None:
            return f"it keeps its size, because {self.metrics_problem or 'its metrics were stale'}"
        if self.verdict.explored:
            return "this size is being tried, to learn its value"
        return "this size makes the best use of the capacity"

    def status(self) -> dict[str, Any]:
        if not (verdict := self.verdict):
            return {"reason": "it waits for the first decision"}
        status: dict[str, Any] = {"target": verdict.servers, "reason": self.reason()}
        if verdict.values is not None:
            status["values"] = verdict.values.round(2).tolist()
        if self.reading:
            status |= {"demand_per_s": self.reading.demand_per_s, "response_ms": self.reading.response_ms}
        return status
