"""Nova's servers as the arrays that the consolidation planner takes, and why some cannot move."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from nova_green.controller.cloud.objects import Server, ServerGroup
from nova_green.controller.consolidation.movability import Verdict, verdict_on
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import MAX_REPORT_AGE_S
from nova_green.core.flavors import tie_to_host
from nova_green.core.guest_use import GuestUse
from nova_green.core.migration.planner import Servers, move_s
from nova_green.core.records import GuestUses, Move, MoveState
from nova_green.core.sleep.headroom import Shape
from nova_green.core.units import DAY_S, HOUR_S

# How long a server is left alone. A declined move did no harm, and its cause often passes.
REST_S: dict[str, float] = {MoveState.DECLINED: HOUR_S}
UNKNOWN_USE = GuestUse(np.nan, np.nan, 0.0)
ACCOUNTED_RESOURCES = ("VCPU", "PCPU", "MEMORY_MB")


def copied_disk_gb(server: Server, shared_storage: bool) -> float:
    """At most. No API shows how much of a thin disk is in use."""
    return 0.0 if shared_storage else float(server.flavor.disk_gb)


class ServerArrays:
    def __init__(
        self,
        arrays: HostArrays,
        servers: Iterable[Server],
        groups: Sequence[ServerGroup],
        moves: Sequence[Move],
        max_moves_per_server: int,
        now_s: float,
        shared_storage: bool = False,
        cold_allowed: bool = False,
        uses: Mapping[str, GuestUses] | None = None,
    ) -> None:
        self._arrays, self._now_s, self._shared_storage = arrays, now_s, shared_storage
        self._cold_allowed = cold_allowed
        self.listed = [server for server in servers if server.host in arrays.index]
        self._under_way = {move.server: move for move in moves if move.is_open}
        # The moves that went wrong so lately that their servers are still left alone.
        self.failed_moves = [
            move
            for move in moves
            if move.went_wrong
            and move.source not in move.cleared
            and now_s - move.changed_s < REST_S.get(move.state, DAY_S)
        ]
        self._bound = self._bound_by_history(moves, max_moves_per_server) | self._bound_by_groups(groups)
        self._shapes: dict[tuple[object, ...], tuple[int, Shape | None, str]] = {}
        self.why_unmovable: dict[str, str] = {}  # by host: the first server that cannot leave it
        self.unmovable: dict[str, list[Server]] = defaultdict(list)
        self.verdicts: dict[str, Verdict] = {}  # by each of those servers
        self.arrays = self._to_arrays(groups, uses or {})

    def _bound_by_history(self, moves: Sequence[Move], limit: int) -> dict[str, Verdict]:
        recent = [move for move in moves if self._now_s - move.started_s < DAY_S]
        attempts = Counter(move.server for move in recent)
        bound = {
            server.id: Verdict("it has had its moves for the day", passes=True)
            for server in self.listed
            if attempts[server.id] >= limit
        }
        failed = Verdict("its last move did not succeed")
        return bound | {move.server: failed for move in self.failed_moves}

    def _bound_by_groups(self, groups: Sequence[ServerGroup]) -> dict[str, Verdict]:
        """Nova refuses to move one of an affinity group from the rest. Soft affinity is honoured alike."""
        bound: dict[str, Verdict] = {}
        for group in groups:
            if not group.policy.endswith("anti-affinity") and len(group.members) > 1:
                bound.update(dict.fromkeys(group.members, Verdict(f"it is in a group with {group.policy}")))
        return bound

    def _shape(self, server: Server, cold: bool = False) -> tuple[int, Shape | None, str]:
        """Its row of allowed hosts, its shape, and what in its flavor ties it to its host."""
        flavor = server.flavor
        key = (cold, flavor.vcpus, flavor.ram_mb, flavor.disk_gb, *flavor.extra_specs.items())
        if key not in self._shapes:
            # Nova refuses a target that has no free device before it stops the server.
            shape = self._arrays.shape(flavor, with_devices=not cold)
            self._shapes[key] = len(self._shapes), shape, tie_to_host(flavor.extra_specs)
        return self._shapes[key]

    def _verdict(self, server: Server) -> Verdict:
        _, shape, tie = self._shape(server)
        ram_gb, disk_gb = server.flavor.ram_mb / 1024, copied_disk_gb(server, self._shared_storage)
        lasts_s = float(move_s(np.asarray(ram_gb), disk_gb))
        verdict = verdict_on(server, tie, self._cold_allowed, self._now_s, lasts_s)
        if verdict.why_not:
            return verdict
        if shape is None:
            return Verdict(f"its flavor has {tie or 'a resource that no host offers'}")
        return self._bound.get(server.id, verdict)

    def _own_use(self, server: Server, uses: Mapping[str, GuestUses]) -> Sequence[float]:
        """A host speaks only for the servers that Nova has on it."""
        sent = uses.get(str(server.host))
        is_fresh = sent and abs(self._now_s - sent.time_s) <= MAX_REPORT_AGE_S
        return sent.by_server.get(server.id, UNKNOWN_USE) if sent and is_fresh else UNKNOWN_USE

    def _to_arrays(self, groups: Sequence[ServerGroup], uses: Mapping[str, GuestUses]) -> Servers:
        arrays, count = self._arrays, len(self.listed)
        apart = {
            member: number
            for number, group in enumerate(groups)
            if group.policy.endswith("anti-affinity")
            for member in group.members
        }
        host, movable = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=bool)
        cold = np.zeros(count, dtype=bool)
        size = np.zeros((count, len(arrays.capacity.resources)))
        allocated = np.zeros_like(arrays.capacity.used)
        for row, server in enumerate(self.listed):
            host[row] = here = arrays.index[str(server.host)]
            if (shape := self._shape(server)[1]) is not None:
                size[row] = shape.size
            allocated[here] += size[row]
            if move := self._under_way.get(server.id):
                host[row] = arrays.index.get(move.target, here)
            elif (verdict := self._verdict(server)).why_not:
                self.why_unmovable.setdefault(
                    str(server.host), f"server {server.id} cannot be moved: {verdict.why_not}"
                )
                self.unmovable[str(server.host)].append(server)
                self.verdicts[server.id] = verdict
            else:
                movable[row], cold[row] = True, verdict.cold
        # Anything else that Placement has on a host, such as an unconfirmed resize, would stay behind.
        columns = [name in ACCOUNTED_RESOURCES for name in arrays.capacity.resources]
        self.accounted = (allocated == arrays.capacity.used)[:, columns].all(axis=1)
        nowhere = np.zeros(len(arrays.names), dtype=bool)
        needs = [
            self._shape(server, is_cold)[0]
            for server, is_cold in zip(self.listed, cold.tolist(), strict=True)
        ]
        use = np.array([self._own_use(server, uses) for server in self.listed], dtype=float).reshape(-1, 3)
        return Servers(
            host=host,
            size=size,
            vcpus=np.array([server.flavor.vcpus for server in self.listed], dtype=float),
            ram_gb=np.array([server.flavor.ram_mb / 1024 for server in self.listed]),
            age_s=np.array([self._now_s - server.created_s for server in self.listed]),
            movable=movable,
            apart=np.array([apart.get(server.id, -1) for server in self.listed], dtype=np.int64),
            needs=np.array(needs, dtype=np.int64),
            allowed=np.array([shape.hosts if shape else nowhere for _, shape, _ in self._shapes.values()]),
            disk_gb=np.array([copied_disk_gb(server, self._shared_storage) for server in self.listed]),
            busy_cpus=use[:, 0],
            usual_cpus=use[:, 1],
            watched_s=use[:, 2],
            cold=cold,
        )
