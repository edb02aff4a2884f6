"""The stored records of pools and their members, and how a member's state follows from its server's."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nova_green.core.pools.methods import HYBRID
from nova_green.core.pools.utility import ResponseUtility, Valuer, response_valuer

ACTIVE, SHELVED, OFFLOADED = "ACTIVE", "SHELVED", "SHELVED_OFFLOADED"
LOST_CALL_S = 300.0  # how long a shelve whose answer was lost may still take effect
FIRST_BACKOFF_S, MAX_BACKOFF_S = 30.0, 1800.0
OWNERS_HOLD_S = 600.0  # how long a member is left running after its owner has unshelved it
ENCRYPTED = "it has an encrypted volume, whose key the controller cannot read to unshelve it"
OWNER_MUST_UNSHELVE = f"{ENCRYPTED}. Its owner must run `openstack server unshelve`"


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
    # Only an admin may set the fields from here to `sources`. With no utility the pool is left alone.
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
        """The settings that learning depends on. What was learned under another key is not used."""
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
    setbacks: int = 0  # calls that failed in a row
    problem: str = ""
    snapshot_settled: bool = False  # the snapshot of that shelve, if any, now belongs to its project

    def set_back(self, problem: str, now_s: float) -> "Member":
        """After a failed call. The wait before the next one doubles each time."""
        wait_s = min(FIRST_BACKOFF_S * 2.0 ** min(self.setbacks, 20), MAX_BACKOFF_S)
        return replace(self, problem=problem, not_before_s=now_s + wait_s, setbacks=self.setbacks + 1)


class State(enum.StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    STOPPING = "stopping"
    SHELVED = "shelved"  # by us
    ASIDE = "aside"  # broken, or stopped or shelved by someone else, so we must not start it


class ServerStatus(NamedTuple):
    status: str
    task_state: str | None


def why_not_shelvable(locked: bool, ephemeral_gb: int, properties: Mapping[str, Any]) -> str:
    """`properties` are the flavor's extra specs and the image's."""
    if locked:
        return "it is locked"
    if ephemeral_gb:
        return "it has an ephemeral disk, which shelving erases"
    if "hw:tpm_version" in properties or "hw_tpm_version" in properties:
        return "it has a vTPM, which Nova cannot shelve"
    return ""


def follow(member: Member, seen: ServerStatus, startup_s: float, now_s: float) -> Member:
    """Update the record of a member that we have asked to shelve or unshelve.

    Nova sets a task state before it answers, so a server without one has finished what was asked.
    """
    if not member.held or seen.task_state or seen.status == "UNKNOWN":
        return member
    if seen.status in (SHELVED, OFFLOADED):
        if member.returning:
            return replace(member, returning=False).set_back("Nova could not unshelve it", now_s)
        return member

    # From here on, the server is not shelved.
    unheld = Member(member.server_id, member.project_id, member.pool_id)
    if member.returning:
        return replace(unheld, ready_s=now_s + startup_s)
    answer_was_lost = not member.request_id
    if answer_was_lost and now_s - member.asked_s < LOST_CALL_S:
        return member
    # Its owner may want it running, so it is not shelved again at once.
    problem = "its shelving failed, or someone unshelved it"
    return replace(unheld, problem=problem, not_before_s=now_s + OWNERS_HOLD_S)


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
