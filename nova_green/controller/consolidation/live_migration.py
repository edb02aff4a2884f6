"""Starting migrations, and following each until it is known where its guest is."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from nova_green.controller.cloud.gateway import ENDED_MIGRATIONS
from nova_green.controller.cloud.objects import Migration, Server, Snapshot
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.consolidation.movability import STOPPED
from nova_green.controller.consolidation.planner_inputs import counts_its_guests
from nova_green.controller.consolidation.server_arrays import copied_disk_gb
from nova_green.controller.consolidation.verification import MoveVerifier
from nova_green.controller.state.store import LeaderStore
from nova_green.core.migration import remedies
from nova_green.core.records import Action, Event, Move, MoveState
from nova_green.db.moves import load_moves, save_move

LOG = logging.getLogger(__name__)

# A request that has left no trace in Nova after this long never reached it.
UNHEARD_AFTER_S = 120


class MigrationTracker:
    def __init__(
        self,
        store: LeaderStore,
        gateway: CloudGateway,
        timeout_s: float,
        clock: Callable[[], float],
        timeout_s_per_gb: float = 0.0,
        shared_storage: bool = False,
    ) -> None:
        self._store, self._gateway, self._timeout_s, self._clock = store, gateway, timeout_s, clock
        self._timeout_s_per_gb, self._shared_storage = timeout_s_per_gb, shared_storage
        self._verifier = MoveVerifier(store, gateway)
        self.remedies: dict[int, str] = {}  # by the id of each failed move that is not verified

    def hosts_are_ready(self, source: str, target: str) -> bool:
        """Asked afresh, because Nova disables a host as soon as it loses libvirtd."""
        services = [self._gateway.service(host) for host in (source, target)]
        in_service = all(one.up and one.enabled and not one.forced_down for one in services)
        return in_service and counts_its_guests(self._store.fresh_report(target), self._clock())

    def start(self, server: str, source: str, target: str, relief: bool, reason: str) -> None:
        move = self._record(reason, server, source, target, relief)
        # If this raises, the request may or may not have arrived, and `follow` finds out.
        if refusal := self._gateway.live_migrate(server, target):
            self._save(move, MoveState.DECLINED, Event.NOT_MOVED, refusal)

    def start_cold(self, server: Server, target: str, reason: str) -> None:
        reason, stopped = f"a cold migration, to {reason}", server.status == STOPPED
        move = self._record(reason, server.id, str(server.host), target, cold=True, stopped=stopped)
        # Asked at the last moment, because Nova would also restart a server that its owner has just started.
        if self._gateway.server(server.id) != server:
            self._save(move, MoveState.DECLINED, Event.NOT_MOVED, "the server has just changed")
        elif refusal := self._gateway.cold_migrate(server.id, target):
            self._save(move, MoveState.DECLINED, Event.NOT_MOVED, refusal)

    def follow(self, move: Move, snapshot: Snapshot) -> Move:
        if move.source not in snapshot.services or snapshot.unreachable:
            return move  # Nova would leave a dead cell's migrations out without a word
        if move.state == MoveState.FAILED:
            if remedy := self._verifier.remedy(move, snapshot):
                self._advise(move, remedy)
                return move
            return self._save(move, MoveState.VERIFIED, Event.VERIFIED, "nothing is amiss")

        migration, waited_s = self._migration(move), self._clock() - move.started_s
        if migration is None:
            if waited_s > min(UNHEARD_AFTER_S, self._timeout_s) and self._is_at_rest(move):
                return self._save(move, MoveState.DECLINED, Event.NOT_MOVED, "Nova has no such migration")
        elif move.cold and migration.target not in (None, move.target):
            return self._save(move, MoveState.DECLINED, Event.NOT_MOVED, "someone else has migrated it")
        elif migration.status in ("completed", "confirmed"):
            return self._save(move, MoveState.COMPLETED, Event.MOVED, migration.status)
        elif migration.status == "reverted":
            return self._save(move, MoveState.VERIFIED, Event.NOT_MOVED, "someone has reverted the migration")
        elif migration.status == "finished" and self._awaits_confirmation(move):
            # Whatever the mode is now: until then the source stays occupied, and the owner cannot act.
            if not (refusal := self._gateway.confirm_migration(move.server)):
                return move
            LOG.warning("The migration of server %s cannot be confirmed yet: %s", move.server, refusal)
        elif migration.status in ENDED_MIGRATIONS:
            # A migration gets a target only after the scheduler and both hosts have agreed to it.
            if migration.target is None and self._is_at_rest(move):
                return self._save(
                    move, MoveState.DECLINED, Event.NOT_MOVED, "Nova would not accept the target"
                )
            return self._fail(move, migration, snapshot, f"ended as {migration.status}")
        elif move.state == MoveState.OVERDUE and self._has_no_task(move):
            # The record of a migration whose service died is never ended.
            return self._fail(move, migration, snapshot, f"over, but still on record as {migration.status}")
        if move.state == MoveState.MOVING and waited_s > self._timeout_s:
            timeout_s = self._timeout_s + self._timeout_s_per_gb * self._copied_gb(move)
            if waited_s > timeout_s:
                # Not aborted: that can leave a server stuck (Nova bug 1949808), and Nova has its own timeout.
                reason = f"not over after {timeout_s:.0f} s. {remedies.overdue(move)}"
                return self._save(move, MoveState.OVERDUE, Event.FAILURE, reason)
        return move

    def forget_closed(self, moves: Sequence[Move]) -> None:
        """Drop the remedies of the moves that have been verified or cleared."""
        still_open = {move.id for move in moves if move.is_open}
        self.remedies = {move: text for move, text in self.remedies.items() if move in still_open}

    def _record(
        self,
        reason: str,
        server: str,
        source: str,
        target: str,
        relief: bool = False,
        cold: bool = False,
        stopped: bool = False,
    ) -> Move:
        """Before Nova is asked, so that a controller that takes over can follow the move."""
        self._verifier.count_other_guests((source, target), load_moves(self._store.database))
        earlier = max((migration.id for migration in self._migrations(server, cold)), default=0)
        move = Move(server, source, target, self._clock(), earlier, relief, cold=cold, stopped=stopped)
        return self._save(move, MoveState.MOVING, Event.MOVE, reason)

    def _migrations(self, server: str, cold: bool) -> list[Migration]:
        return self._gateway.cold_migrations(server) if cold else self._gateway.live_migrations(server)

    def _fail(self, move: Move, migration: Migration, snapshot: Snapshot, how: str) -> Move:
        failed = replace(move, migration_uuid=migration.uuid, changed_s=self._clock())
        remedy = self._verifier.remedy(failed, snapshot)
        # No host can have reported yet, so that is not worth saying.
        if remedy in ("", remedies.no_report(move.source)):
            remedy = ""
        # Nova may not have rolled back yet, and the remedy then does not name the usual cause.
        cause = remedies.cold_cause(move) if move.cold else ""
        advice = remedy if cause in remedy else f"{remedy} {cause}".strip()
        saved = self._save(failed, MoveState.FAILED, Event.FAILURE, f"{how}. {advice}" if advice else how)
        if remedy:
            self._advise(saved, remedy)
        return saved

    def _advise(self, move: Move, remedy: str) -> None:
        text = remedies.headed(move, remedy)
        if self.remedies.get(move.id) != text:
            LOG.warning("%s", text)
        self.remedies[move.id] = text

    def _copied_gb(self, move: Move) -> float:
        """With the moves that have left its source meanwhile. Nova queues them, in its own order."""
        uuids = {move.server} | {
            other.server
            for other in load_moves(self._store.database)
            if other.source == move.source and (other.is_under_way or other.changed_s > move.started_s)
        }
        return sum(
            server.flavor.ram_mb / 1024 + copied_disk_gb(server, self._shared_storage)
            for server in map(self._gateway.server, uuids)
            if server is not None
        )

    def _migration(self, move: Move) -> Migration | None:
        later = [one for one in self._migrations(move.server, move.cold) if one.id > move.earlier_migration]
        return min(later, key=lambda migration: migration.id, default=None)

    def _awaits_confirmation(self, move: Move) -> bool:
        server = self._gateway.server(move.server)
        if not move.cold or server is None:
            return False
        return (server.status, server.task_state, server.host) == ("VERIFY_RESIZE", None, move.target)

    def _is_at_rest(self, move: Move) -> bool:
        server = self._gateway.server(move.server)
        return server is None or (server.task_state is None and server.status != "ERROR")

    def _has_no_task(self, move: Move) -> bool:
        server = self._gateway.server(move.server)
        return server is None or server.task_state is None

    def _save(self, move: Move, state: MoveState, event: Event, reason: str) -> Move:
        now_s = self._clock()
        action = Action(now_s, move.source, event, f"server {move.server} to {move.target}: {reason}")
        move = replace(move, state=state, changed_s=now_s)
        saved = save_move(self._store.database, move, action, leader=self._store.token)
        LOG.info("%s: %s: %s", action.host, action.action, action.reason)
        return saved
