"""Shelves and unshelves the members of pools.

Each step is recorded before Nova is called, so that the next controller can continue after a crash.
"""

import contextlib
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from nova_green.controller.cloud.objects import CloudError, Server
from nova_green.controller.cloud.older_clients import completed
from nova_green.controller.cloud.servers import ShelveClient
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.pools import records
from nova_green.core.pools.records import Member, ServerStatus, State
from nova_green.core.records import Action, Event
from nova_green.db import pools

LOG = logging.getLogger(__name__)

GLANCE_PAUSE_S = 120.0  # after a failure, so that a dead Glance does not hold up each member in turn


@dataclass
class MemberStatus:
    """A member's record and its server, as one cycle sees them."""

    member: Member
    server: Server
    state: State
    movable: bool  # it may be shelved now if it runs, or unshelved if it does not
    problem: str

    @property
    def runs(self) -> bool:
        return self.state in (State.SERVING, State.STARTING)

    @property
    def vcpus_taken(self) -> int:
        is_on_a_host = self.runs or self.state == State.STOPPING
        return self.server.flavor.vcpus if is_on_a_host else 0


class MemberManager:
    def __init__(self, store: LeaderStore, client: ShelveClient, clock: Callable[[], float]) -> None:
        self._store, self._client, self._clock = store, completed(client), store.steady(clock)
        self._glance_failed_s = -math.inf

    def refresh(self, members: Sequence[Member], startups_s: Mapping[str, float]) -> list[MemberStatus]:
        """Bring each record up to date. A member whose server has been deleted is dropped."""
        projects = sorted({member.project_id for member in members})
        servers = {server.id: server for project in projects for server in self._client.servers(project)}
        statuses = []
        for member in members:
            with log_and_continue(f"server {member.server_id}"):
                if server := servers.get(member.server_id):
                    startup_s = startups_s.get(member.pool_id or "", 0.0)
                    statuses.append(self._refresh_one(member, server, startup_s))
                elif self._client.is_gone(member.server_id):
                    if member.held:
                        self._settle_snapshot(member, needed=False, last_chance=True)
                    pools.forget_member(self._store.database, member.server_id)
        return statuses

    def shelve(self, status: MemberStatus, zone: str | None, reason: str) -> None:
        now_s, server = self._clock(), status.server
        if blocker := self._why_it_could_not_return(server.id):
            status.movable, status.problem = False, blocker
            self._save(status.member.set_back(blocker, now_s))
            return
        member = replace(status.member, held=True, request_id=None, asked_s=now_s, zone=zone, problem="")
        member = replace(member, snapshot_settled=False)
        self._save(member, Action(now_s, server.host, Event.SHELVE, f"server {server.id}: {reason}"))
        status.movable = False
        request_id, refusal = self._client.shelve(server.id)
        if refusal:
            self._save(status.member.set_back(f"Nova refused to shelve it: {refusal}", now_s))
        else:
            status.state = State.STOPPING
            self._save(replace(member, request_id=request_id))

    def unshelve(self, status: MemberStatus, reason: str) -> None:
        now_s, member = self._clock(), status.member
        status.movable = False
        if not self._was_shelved_by_us(member):
            status.state = State.ASIDE
            self._save(replace(member, held=False))
            return
        # Unless it is known to be hopeless, it is tried: a failed unshelve leaves the server as it is.
        with contextlib.suppress(CloudError):
            if self._client.has_encrypted_volume(member.server_id):
                self._leave_to_owner(status)
                return
        action = Action(now_s, None, Event.UNSHELVE, f"server {member.server_id}: {reason}")
        self._save(replace(member, returning=True), action)
        if refusal := self._client.unshelve(member.server_id):
            self._save(member.set_back(f"Nova refused to unshelve it: {refusal}", now_s))
        else:
            status.state = State.STARTING

    def _why_it_could_not_return(self, server: str) -> str:
        try:
            return records.ENCRYPTED if self._client.has_encrypted_volume(server) else ""
        except CloudError as error:
            LOG.warning("Server %s is not shelved, as its volumes may be encrypted: %s", server, error)
            return "the controller cannot find out whether its volumes are encrypted"

    def _leave_to_owner(self, status: MemberStatus) -> None:
        member, problem = status.member, records.OWNER_MUST_UNSHELVE
        status.state, status.problem = State.ASIDE, problem
        text = f"server {member.server_id} of project {member.project_id}: {problem}"
        self._save(
            replace(member, held=False, problem=problem),
            Action(self._clock(), None, Event.LEFT_SHELVED, text),
        )

    def _settle_snapshot(self, member: Member, needed: bool, last_chance: bool) -> bool:
        """Whether it is settled. A failure of Glance stops nothing else."""
        if member.snapshot_settled:
            return True
        if not last_chance and abs(self._clock() - self._glance_failed_s) < GLANCE_PAUSE_S:
            return False
        try:
            self._client.settle_snapshot(member.server_id, member.project_id, member.asked_s, needed)
        except CloudError as error:
            LOG.warning("%s", error)
            self._glance_failed_s = self._clock()
            return False
        return True

    def _refresh_one(self, before: Member, server: Server, startup_s: float) -> MemberStatus:
        now_s, seen = self._clock(), ServerStatus(server.status, server.task_state)
        member = records.follow(before, seen, startup_s, now_s)
        is_shelved = seen.status in (records.SHELVED, records.OFFLOADED)
        if member.held and is_shelved and not seen.task_state:
            settled = self._settle_snapshot(member, needed=True, last_chance=False)
            member = replace(member, snapshot_settled=settled)
        elif before.held and not member.held:
            # A server in ERROR may be one whose unshelve failed, and then the snapshot is its only disk.
            self._settle_snapshot(
                before, needed=seen.status not in (records.ACTIVE, "SHUTOFF"), last_chance=True
            )
        if member.problem == records.OWNER_MUST_UNSHELVE and not is_shelved:
            member = replace(member, problem=records.ENCRYPTED)
        # Where Nova does not offload by itself, a shelved server keeps its host.
        needs_offload = member.held and seen == (records.SHELVED, None) and not server.locked
        if needs_offload:
            if self._was_shelved_by_us(member):
                self._client.offload(server.id)
            else:
                member = replace(member, held=False)
        if member != before:
            self._save(member)
        return _status_of(member, server, now_s)

    def _was_shelved_by_us(self, member: Member) -> bool:
        """Whether its latest shelve was ours. Its owner may have unshelved it and shelved it again."""
        request_id, user = self._client.last_shelve(member.server_id)
        if member.request_id:
            return request_id == member.request_id
        # Nova's answer to our call was lost, so only the user can be compared.
        return user == self._client.own_user()

    def _save(self, member: Member, *actions: Action) -> None:
        pools.save_member(self._store.database, member, self._store.token, *actions)
        for action in actions:
            LOG.info("%s: %s", action.action, action.reason)


def _status_of(member: Member, server: Server, now_s: float) -> MemberStatus:
    seen = ServerStatus(server.status, server.task_state)
    state = records.state_of(member, seen, now_s)
    if state == State.ASIDE:
        problem = f"it is {server.status}, and nova-green did not cause that"
        if member.problem == records.OWNER_MUST_UNSHELVE:
            problem = member.problem
        return MemberStatus(member, server, state, movable=False, problem=problem)
    blocker = records.why_not_shelvable(server.locked, server.ephemeral_gb, server.flavor.extra_specs)
    is_settled = state == State.SHELVED or (seen == (records.ACTIVE, None) and not member.returning)
    movable = is_settled and not blocker and now_s >= member.not_before_s
    return MemberStatus(member, server, state, movable, blocker or member.problem)
