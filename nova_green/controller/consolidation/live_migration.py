"""Starting live migrations, and following each until it is known where its guest is."""

import logging
from collections.abc import Callable
from dataclasses import replace

from nova_green.controller.cloud.gateway import ENDED_MIGRATIONS
from nova_green.controller.cloud.objects import Migration, Snapshot
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import Action, Event, Move, MoveState
from nova_green.db.moves import save_move

LOG = logging.getLogger(__name__)

# A request that has left no trace in Nova after this long never reached it.
UNHEARD_AFTER_S = 120


class MigrationTracker:
    def __init__(
        self, store: LeaderStore, gateway: CloudGateway, timeout_s: float, clock: Callable[[], float]
    ) -> None:
        self._store, self._gateway, self._timeout_s, self._clock = store, gateway, timeout_s, clock

    def start(self, server: str, source: str, target: str, relief: bool, reason: str) -> None:
        earlier = max((migration.id for migration in self._gateway.live_migrations(server)), default=0)
        move = Move(server, source, target, self._clock(), earlier, relief)
        move = self._save(move, MoveState.MOVING, Event.MOVE, reason)
        # If this raises, the request may or may not have arrived, and `follow` finds out.
        if refusal := self._gateway.live_migrate(server, target):
            self._save(move, MoveState.DECLINED, Event.NOT_MOVED, refusal)

    def follow(self, move: Move, snapshot: Snapshot) -> Move:
        if move.source not in snapshot.services or snapshot.unreachable:
            return move  # Nova would leave a dead cell's migrations out without a word
        if move.state == MoveState.FAILED:
            verified = self._is_consistent(move, snapshot)
            return (
                self._save(move, MoveState.VERIFIED, Event.VERIFIED, "nothing is amiss") if verified else move
            )

        migration, waited_s = self._migration(move), self._clock() - move.started_s
        if migration is None:
            if waited_s > min(UNHEARD_AFTER_S, self._timeout_s) and self._is_at_rest(move):
                return self._save(move, MoveState.DECLINED, Event.NOT_MOVED, "Nova has no such migration")
        elif migration.status == "completed":
            return self._save(move, MoveState.COMPLETED, Event.MOVED, "completed")
        elif migration.status in ENDED_MIGRATIONS:
            # A migration gets a target only after the scheduler and both hosts have agreed to it.
            if migration.target is None and self._is_at_rest(move):
                return self._save(
                    move, MoveState.DECLINED, Event.NOT_MOVED, "Nova would not accept the target"
                )
            failed = replace(move, migration_uuid=migration.uuid)
            return self._save(failed, MoveState.FAILED, Event.FAILURE, f"ended as {migration.status}")
        if move.state == MoveState.MOVING and waited_s > self._timeout_s:
            # Not aborted: that can leave a server stuck (Nova bug 1949808), and Nova has its own timeout.
            return self._save(move, MoveState.OVERDUE, Event.FAILURE, f"not over after {self._timeout_s:g} s")
        return move

    def _migration(self, move: Move) -> Migration | None:
        later = [
            found for found in self._gateway.live_migrations(move.server) if found.id > move.earlier_migration
        ]
        return min(later, key=lambda migration: migration.id, default=None)

    def _is_at_rest(self, move: Move) -> bool:
        server = self._gateway.server(move.server)
        return server is None or (server.task_state is None and server.status != "ERROR")

    def _is_consistent(self, move: Move, snapshot: Snapshot) -> bool:
        """After a late failure a guest can run on the target while Nova names the source (bug 1628606)."""
        server = self._gateway.server(move.server)
        if server is not None and (server.task_state or server.status == "ERROR"):
            return False
        if move.migration_uuid and self._gateway.holdings(move.migration_uuid):
            return False
        held = self._gateway.holdings(move.server)
        for host in (move.source, move.target):
            report, provider = self._store.fresh_report(host), snapshot.providers.get(host)
            if report is None or provider is None or report.time_s <= move.changed_s:
                return False
            if (provider.uuid in held) != (server is not None and server.host == host):
                return False
            if report.guests != len(self._gateway.servers(host)):
                return False
        return True

    def _save(self, move: Move, state: MoveState, event: Event, reason: str) -> Move:
        now_s = self._clock()
        action = Action(now_s, move.source, event, f"server {move.server} to {move.target}: {reason}")
        move = replace(move, state=state, changed_s=now_s)
        saved = save_move(self._store.database, move, action, leader=self._store.token)
        LOG.info("%s: %s: %s", action.host, action.action, action.reason)
        return saved
