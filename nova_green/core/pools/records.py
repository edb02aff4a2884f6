"""Pools, their members, and what a member's server says of the last thing that was asked of it."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nova_green.core.pools.utility import HYBRID, ResponseUtility, Valuer, response_valuer

ACTIVE, SHELVED, OFFLOADED = "ACTIVE", "SHELVED", "SHELVED_OFFLOADED"
LOST_CALL_S = 300.0  # for which a shelve whose answer was lost may still take effect
FIRST_BACKOFF_S, MAX_BACKOFF_S = 30.0, 1800.0
OWNERS_HOLD_S = 600.0


@dataclass(frozen=True)
class Pool:
    id: str
    project_id: str
    name: str
    created_s: float
    minimum: int = 1
    maximum: int | None = None  # None for all its members
    startup_s: float = 60.0  # from ACTIVE until a member serves
    expiry_s: float = 180.0  # of its metrics
    # An admin's. With no utility the pool is left alone.
    utility: Mapping[str, Any] | None = None  # {"table": [...]}, or the fields of `ResponseUtility`
    method: str = HYBRID
    service_rate_per_s: float | None = None
    max_demand_per_s: float | None = None
    switch_cost: float = 0.0
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    seq: int = 0
    revision: int = 0

    @property
    def learning_key(self) -> str:
        """What was learned under another key does not hold."""
        utility = sorted((self.utility or {}).items())
        return repr((self.method, utility, self.service_rate_per_s, self.max_demand_per_s))

    def valuer(self, members: int) -> Valuer:
        assert self.utility
        if "table" in self.utility:
            return Valuer(self.utility["table"], members)
        assert self.service_rate_per_s and self.max_demand_per_s
        rates = self.service_rate_per_s, self.max_demand_per_s
        return response_valuer(self.method, ResponseUtility(**self.utility), members, *rates)


@dataclass(frozen=True)
class Member:
    server_id: str
    project_id: str
    pool_id: str | None  # None once it has left, until it has been handed back
    held: bool = False  # we have asked to shelve it, and it has not come back
    request_id: str | None = None  # of that shelve, if Nova's answer came
    asked_s: float = 0.0
    returning: bool = False  # we have asked to unshelve it
    zone: str | None = None  # where it last ran
    ready_s: float = 0.0
    not_before_s: float = 0.0  # nothing is asked of it until then
    setbacks: int = 0
    problem: str = ""

    def set_back(self, problem: str, now_s: float) -> "Member":
        wait_s = min(FIRST_BACKOFF_S * 2.0 ** min(self.setbacks, 20), MAX_BACKOFF_S)
        return replace(self, problem=problem, not_before_s=now_s + wait_s, setbacks=self.setbacks + 1)


class State(enum.StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    STOPPING = "stopping"
    SHELVED = "shelved"  # by us
    ASIDE = "aside"  # stopped, shelved or broken by other hands, and so not ours to start


class ServerStatus(NamedTuple):
    status: str
    task_state: str | None


def why_not_shelvable(locked: bool, ephemeral_gb: int, properties: Mapping[str, Any]) -> str:
    """`properties` are the flavor's extra specs and the image's."""
    causes = {
        "it is locked": locked,
        "it has an ephemeral disk, which shelving erases": ephemeral_gb,
        "it has a vTPM, which Nova cannot shelve": properties.keys() & {"hw:tpm_version", "hw_tpm_version"},
    }
    return next((text for text, holds in causes.items() if holds), "")


def follow(member: Member, seen: ServerStatus, startup_s: float, now_s: float) -> Member:
    """Nova sets a task state before it answers, so a server without one is done with what was asked."""
    if not member.held or seen.task_state or seen.status == "UNKNOWN":
        return member
    if seen.status in (SHELVED, OFFLOADED):
        failed = replace(member, returning=False).set_back("Nova could not unshelve it", now_s)
        return failed if member.returning else member
    if not (member.request_id or member.returning) and now_s - member.asked_s < LOST_CALL_S:
        return member
    back = Member(member.server_id, member.project_id, member.pool_id)
    if member.returning:
        return replace(back, ready_s=now_s + startup_s)
    # Shelving it again at once would be a fight with its owner.
    problem = "its shelving failed, or someone unshelved it"
    return replace(back, problem=problem, not_before_s=now_s + OWNERS_HOLD_S)


def state_of(member: Member, seen: ServerStatus, now_s: float) -> State:
    if member.returning:
        return State.STARTING
    if member.held and seen == (OFFLOADED, None):
        return State.SHELVED
    if seen.status in (SHELVED, OFFLOADED) or (seen.task_state or "").startswith("shelving"):
        return State.STOPPING if member.held else State.ASIDE
    if seen.status in (ACTIVE, "MIGRATING"):
        return State.STARTING if now_s < member.ready_s else State.SERVING
    return State.ASIDE
