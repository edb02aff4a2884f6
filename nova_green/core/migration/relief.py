"""Which hosts must be awake so that servers can leave an overloaded host."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Mask
from nova_green.core.migration.planner import Drain, Hosts, Servers, plan_moves
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.sleep.headroom import Demand


class ReliefTarget(NamedTuple):
    """An empty host that is to take servers from an overloaded one."""

    source: int
    target: int
    server: int  # the first of them

    def demand(self, reason: str, hosts: Hosts, servers: Servers) -> Demand:
        """It names only the target. Other hosts may have free resources, but too much load to help."""
        return Demand(reason, np.arange(len(hosts.cpus)) == self.target, servers.size[self.server], 1)


def relief_targets(
    hosts: Hosts, servers: Servers, drains: Sequence[Drain], wakeable: Mask, settings: ConsolidationSettings
) -> list[ReliefTarget]:
    """`drains` is the plan for the awake hosts. The `wakeable` hosts may take servers once they are awake.

    An awake target is listed too while it is empty, or it could go back to sleep while the moves wait.
    """
    reliefs = [drain for drain in drains if drain.relief]
    # Hosts that are on their way come first, so that the next plan does not wake others.
    for among in (wakeable & ~hosts.asleep, wakeable & hosts.asleep):
        waiting = hosts.overloaded.copy()
        waiting[[drain.host for drain in reliefs]] = False
        moves_left = settings.max_moves_per_hour - sum(len(drain.moves) for drain in reliefs)
        if waiting.any() and among.any() and moves_left > 0:
            once_awake = hosts._replace(may_receive=among, may_drain=np.zeros_like(among), overloaded=waiting)
            reliefs += plan_moves(once_awake, servers, (), settings, moves_left)
    targets: dict[int, ReliefTarget] = {}
    for drain in reliefs:
        for server, target in drain.moves:
            if not hosts.capacity.used[target].any():
                targets.setdefault(target, ReliefTarget(drain.host, target, server))
    return list(targets.values())
