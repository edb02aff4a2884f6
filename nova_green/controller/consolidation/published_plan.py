"""The plan as it is stored for the API."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Server
from nova_green.controller.consolidation.server_arrays import ServerArrays
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.arrays import Mask
from nova_green.core.migration.planner import Drain

MAX_SHOWN_UNMOVABLE = 1000
MAX_SHOWN_BLOCKERS, MIN_SHOWN_PER_HOST = 3000, 3
YEAR_H = 8760


def describe_drain(
    drain: Drain, hosts: Sequence[str], servers: Sequence[Server], cold: Mask | bool = False
) -> dict[str, Any]:
    is_cold = np.broadcast_to(cold, len(servers))
    return {
        "host": hosts[drain.host],
        "relief": drain.relief,
        "rebalance": drain.rebalance,
        "saving_w": round(drain.saving_w, 1),
        "gain_kwh": round(drain.gain_wh / 1000, 3),
        "moves": [
            {"server": servers[row].id, "target": hosts[to], "cold": bool(is_cold[row])}
            for row, to in drain.moves
        ],
    }


def describe_blockers(
    servers: ServerArrays, arrays: HostArrays, statuses: HostStatus, sleep_w: float
) -> dict[str, Any]:
    """A host's work would be done elsewhere, so only its idle watts count as a saving."""
    kwh = np.maximum(arrays.curves_w[:, 0] - sleep_w, 0.0) * ~arrays.curve_is_guess * YEAR_H / 1000
    blocked = {host: its for host, its in servers.unmovable.items() if its and host in statuses.eligible}
    order = sorted(blocked, key=lambda host: (-round(kwh[arrays.index[host]]), len(blocked[host]), host))
    shown = order[:MAX_SHOWN_UNMOVABLE]
    per_host = max(MAX_SHOWN_BLOCKERS // max(len(shown), 1), MIN_SHOWN_PER_HOST)

    def describe(host: str) -> dict[str, Any]:
        index, oldest = arrays.index[host], sorted(blocked[host], key=lambda one: one.created_s)[:per_host]
        return {
            "host": host,
            "kwh_per_year": None if arrays.curve_is_guess[index] else round(float(kwh[index])),
            "count": len(blocked[host]),
            "servers": [{"server": one.id, "reason": servers.verdicts[one.id].why_not} for one in oldest],
            "other_reasons": statuses.lasting_sleep_blockers(host),
        }

    return {"count": len(blocked), "hosts": list(map(describe, shown))}


def servers_by_reason(servers: ServerArrays) -> dict[str, list[str]]:
    by_reason = defaultdict(list)
    for server, verdict in servers.verdicts.items():
        by_reason[verdict.why_not].append(server)
    return by_reason


def describe_plan(
    drains: Sequence[dict[str, Any]],
    statuses: HostStatus,
    mode: str,
    why_unmovable: Mapping[str, str],
    remedies: Mapping[int, str],
    max_moves: int,
) -> dict[str, Any]:
    """`why_unmovable` is by host, and `remedies` are by the id of a failed move."""
    counts = np.cumsum([len(drain["moves"]) for drain in drains], dtype=int)
    hosts = itertools.islice(sorted(why_unmovable.keys() & statuses.eligible), MAX_SHOWN_UNMOVABLE)
    return {
        "time_s": statuses.now_s,
        "mode": mode,
        "suspended": statuses.suspend_reasons,
        "saving_w": round(sum(drain["saving_w"] for drain in drains), 1),
        "moves": int(counts.max(initial=0)),
        "drains": drains[: int(np.searchsorted(counts, max_moves)) + 1],
        "unmovable": [{"host": host, "reason": why_unmovable[host]} for host in hosts],
        "remedies": {str(move): remedy for move, remedy in remedies.items()},
    }
