"""Finding out whether a failed move has left anything behind."""

from collections.abc import Sequence

from nova_green.controller.cloud.objects import Snapshot
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.state.store import LeaderStore
from nova_green.core.migration import remedies
from nova_green.core.records import Move
from nova_green.db.settings import load_setting, save_setting

# A setting. By host: how many guests it had before its moves, beyond those of its servers in Nova.
OTHER_GUESTS = "other_guests"
# A sampler counts every guest, even a stopped one. These servers may have none, so theirs counts as another.
MAY_LACK_A_GUEST = frozenset({"BUILD", "ERROR", "SHELVED_OFFLOADED"})


class MoveVerifier:
    def __init__(self, store: LeaderStore, gateway: CloudGateway) -> None:
        self._store, self._gateway = store, gateway

    def count_other_guests(self, hosts: Sequence[str], moves: Sequence[Move]) -> None:
        """Call before a move between `hosts`, so that a guest which is there already is not blamed on it."""
        saved = self._other_guests()
        counts = dict(saved)
        for host in hosts:
            report = self._store.fresh_report(host)
            if report is None or report.guests is None:
                continue
            # A guest that is being moved is on both hosts, so the count from before those moves stands.
            its_moves = [move for move in moves if host in (move.source, move.target)]
            if not any(move.is_open or move.changed_s >= report.time_s for move in its_moves):
                counts[host] = report.guests - self._with_guests(host)
        counts = {host: count for host, count in counts.items() if count > 0}
        if counts != saved:
            save_setting(self._store.database, OTHER_GUESTS, counts)

    def remedy(self, move: Move, snapshot: Snapshot) -> str:
        """What is amiss and what to do about it, or "".

        After a late failure a guest can run on the target while Nova names the source (bug 1628606).
        """
        server = self._gateway.server(move.server)
        if server is not None and server.task_state:
            return remedies.still_busy(move, server.task_state)
        held = self._gateway.holdings(move.server)
        for host in (move.source, move.target):
            if host not in snapshot.providers:
                return remedies.no_report(host)
            if (snapshot.providers[host].uuid in held) != (server is not None and server.host == host):
                return remedies.not_rolled_back(move)
        if server is not None and server.status == "ERROR":
            return (remedies.left_in_error_cold if move.cold else remedies.left_in_error)(move, server.host)
        if move.migration_uuid and self._gateway.holdings(move.migration_uuid):
            return remedies.leaked_allocation(move)
        return self._check_guests(move, move.source) or self._check_guests(move, move.target)

    def _check_guests(self, move: Move, host: str) -> str:
        report = self._store.fresh_report(host)
        if report is None or report.guests is None or report.time_s <= move.changed_s:
            return remedies.no_report(host)
        running = self._with_guests(host)
        if not 0 <= report.guests - running <= self._other_guests().get(host, 0):
            return remedies.wrong_count(move, host, report.guests, running)
        return ""

    def _with_guests(self, host: str) -> int:
        return sum(server.status not in MAY_LACK_A_GUEST for server in self._gateway.servers(host))

    def _other_guests(self) -> dict[str, int]:
        return load_setting(self._store.database, OTHER_GUESTS) or {}
