"""Nova's servers as the arrays that the consolidation planner takes, and why some cannot move."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from nova_green.controller.cloud.objects import Server, ServerGroup
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.core.flavors import MOVABLE_KEY, opts_out, tie_to_host
from nova_green.core.jobs.records import JOB_METADATA_KEY
from nova_green.core.migration.planner import Servers
from nova_green.core.records import Move, MoveState
from nova_green.core.sleep.headroom import Shape
from nova_green.core.units import DAY_S, HOUR_S

# How long a server is left alone. A declined move did no harm, and its cause often passes.
REST_S: dict[str, float] = {MoveState.DECLINED: HOUR_S}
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
    ) -> None:
        self._arrays, self._now_s, self._shared_storage = arrays, now_s, shared_storage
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
        self.arrays = self._to_arrays(groups)

    def _bound_by_history(self, moves: Sequence[Move], limit: int) -> dict[str, str]:
        recent = [move for move in moves if self._now_s - move.started_s < DAY_S]
        attempts = Counter(move.server for move in recent)
        bound = {
            server.id: "it has had its moves for the day"
            for server in self.listed
            if attempts[server.id] >= limit
        }
        return bound | {move.server: "its last move did not succeed" for move in self.failed_moves}

    def _bound_by_groups(self, groups: Sequence[ServerGroup]) -> dict[str, str]:
        """Nova refuses to move one of an affinity group from the rest. Soft affinity is honoured alike."""
        bound = {}
        for group in groups:
            if not group.policy.endswith("anti-affinity") and len(group.members) > 1:
                bound.update(dict.fromkeys(group.members, f"it is in a group with {group.policy}"))
        return bound

    def _shape(self, server: Server) -> tuple[int, Shape | None, str]:
        """Its row of allowed hosts, its shape, and what in its flavor ties it to its host."""
        flavor = server.flavor
        key = (flavor.vcpus, flavor.ram_mb, flavor.disk_gb, *flavor.extra_specs.items())
        if key not in self._shapes:
            self._shapes[key] = (
                len(self._shapes),
                self._arrays.shape(flavor),
                tie_to_host(flavor.extra_specs),
            )
        return self._shapes[key]

    def _why_not_movable(self, server: Server) -> str:
        _, shape, tie = self._shape(server)
        if opts_out(server.metadata) or opts_out(server.flavor.extra_specs):
            return f"it has {MOVABLE_KEY}=false"
        if JOB_METADATA_KEY in server.metadata:
            return "it runs a job, whose result a move could lose"  # the target's console log starts empty
        if server.locked:
            return "it is locked"
        if server.status not in ("ACTIVE", "PAUSED") or server.task_state:
            return f"it is {server.task_state or server.status}"
        if tie or shape is None:
            return f"its flavor has {tie or 'a resource that no host offers'}"
        return server.tie or self._bound.get(server.id, "")

    def _to_arrays(self, groups: Sequence[ServerGroup]) -> Servers:
        arrays, count = self._arrays, len(self.listed)
        apart = {
            member: number
            for number, group in enumerate(groups)
            if group.policy.endswith("anti-affinity")
            for member in group.members
        }
        host, movable = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=bool)
        size = np.zeros((count, len(arrays.capacity.resources)))
        allocated = np.zeros_like(arrays.capacity.used)
        for row, server in enumerate(self.listed):
            host[row] = here = arrays.index[str(server.host)]
            if (shape := self._shape(server)[1]) is not None:
                size[row] = shape.size
            allocated[here] += size[row]
            if move := self._under_way.get(server.id):
                host[row] = arrays.index.get(move.target, here)
            elif reason := self._why_not_movable(server):
                self.why_unmovable.setdefault(
                    str(server.host), f"server {server.id} cannot be moved: {reason}"
                )
                self.unmovable[str(server.host)].append(server)
            else:
                movable[row] = True
        # Anything else that Placement has on a host, such as an unconfirmed resize, would stay behind.
        columns = [name in ACCOUNTED_RESOURCES for name in arrays.capacity.resources]
        self.accounted = (allocated == arrays.capacity.used)[:, columns].all(axis=1)
        nowhere = np.zeros(len(arrays.names), dtype=bool)
        return Servers(
            host=host,
            size=size,
            vcpus=np.array([server.flavor.vcpus for server in self.listed], dtype=float),
            ram_gb=np.array([server.flavor.ram_mb / 1024 for server in self.listed]),
            age_s=np.array([self._now_s - server.created_s for server in self.listed]),
            movable=movable,
            apart=np.array([apart.get(server.id, -1) for server in self.listed], dtype=np.int64),
            needs=np.array([self._shape(server)[0] for server in self.listed], dtype=np.int64),
            allowed=np.array([shape.hosts if shape else nowhere for _, shape, _ in self._shapes.values()]),
            disk_gb=np.array([copied_disk_gb(server, self._shared_storage) for server in self.listed]),
        )
