"""Shelving and unshelving members. Each step is recorded first, so it survives a kill anywhere."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from nova_green.controller.cloud.objects import Server
from nova_green.controller.cloud.servers import ShelveClient
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.pools import records as core
from nova_green.core.pools.records import Member, ServerStatus, State
from nova_green.core.records import Action, Event
from nova_green.db import pools

LOG = logging.getLogger(__name__)


@dataclass
class MemberStatus:
    """A member and its server, in one round."""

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
        return self.server.flavor.vcpus * (self.runs or self.state == State.STOPPING)


class MemberManager:
    def __init__(self, store: LeaderStore, shelf: ShelveClient, clock: Callable[[], float]) -> None:
        self._store, self._shelf, self._clock = store, shelf, clock

    def seats(self, members: Sequence[Member], startups_s: Mapping[str, float]) -> list[MemberStatus]:
        """Bring each record up to date. A member whose server has been deleted is dropped."""
        projects = sorted({member.project_id for member in members})
        servers = {server.id: server for project in projects for server in self._shelf.servers(project)}
        seats = []
        for member in members:
            with log_and_continue(f"server {member.server_id}"):
                if server := servers.get(member.server_id):
                    seats.append(self._seat(member, server, startups_s.get(member.pool_id or "", 0.0)))
                elif self._shelf.is_gone(member.server_id):
                    pools.forget_member(self._store.database, member.server_id)
        return seats

    def shelve(self, seat: MemberStatus, zone: str | None, reason: str) -> None:
        now_s, server = self._clock(), seat.server
        member = replace(seat.member, held=True, request_id=None, asked_s=now_s, zone=zone, problem="")
        self._save(member, Action(now_s, server.host, Event.SHELVE, f"server {server.id}: {reason}"))
        seat.movable = False
        request_id, refusal = self._shelf.shelve(server.id)
        if refusal:
            self._save(seat.member.set_back(f"Nova refused to shelve it: {refusal}", now_s))
        else:
            seat.state = State.STOPPING
            self._save(replace(member, request_id=request_id))

    def unshelve(self, seat: MemberStatus, reason: str) -> None:
        now_s, member, seat.movable = self._clock(), seat.member, False
        if not self._is_ours(member):
            seat.state = State.ASIDE
            self._save(replace(member, held=False))
            return
        action = Action(now_s, None, Event.UNSHELVE, f"server {member.server_id}: {reason}")
        self._save(replace(member, returning=True), action)
        if refusal := self._shelf.unshelve(member.server_id):
            self._save(member.set_back(f"Nova refused to unshelve it: {refusal}", now_s))
        else:
            seat.state = State.STARTING

    def _seat(self, before: Member, server: Server, startup_s: float) -> MemberStatus:
        now_s, seen = self._clock(), ServerStatus(server.status, server.task_state)
        member = core.follow(before, seen, startup_s, now_s)
        # Where Nova does not offload by itself, a shelved server keeps its host.
        if member.held and seen == (core.SHELVED, None) and not server.locked:
            if self._is_ours(member):
                self._shelf.offload(server.id)
            else:
                member = replace(member, held=False)
        if member != before:
            self._save(member)
        state = core.state_of(member, seen, now_s)
        obstacle = core.why_not_shelvable(server.locked, server.ephemeral_gb, server.flavor.extra_specs)
        if state == State.ASIDE:
            return MemberStatus(
                member, server, state, False, f"it is {server.status}, and not by the pool's doing"
            )
        ready = state == State.SHELVED or (seen == (core.ACTIVE, None) and not member.returning)
        movable = ready and not obstacle and now_s >= member.not_before_s
        return MemberStatus(member, server, state, movable, obstacle or member.problem)

    def _is_ours(self, member: Member) -> bool:
        """Its owner may have unshelved it and shelved it again since we last looked."""
        request_id, user = self._shelf.last_shelve(member.server_id)
        return request_id == member.request_id if member.request_id else user == self._shelf.own_user()

    def _save(self, member: Member, *actions: Action) -> None:
        pools.save_member(self._store.database, member, self._store.token, *actions)
        for action in actions:
            LOG.info("%s: %s", action.action, action.reason)
