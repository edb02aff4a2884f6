"""The plan as it is stored for the API."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Server
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.migration.planner import Drain

MAX_SHOWN_UNMOVABLE = 1000


def describe_drain(drain: Drain, hosts: Sequence[str], servers: Sequence[Server]) -> dict[str, Any]:
    return {
        "host": hosts[drain.host],
        "relief": drain.relief,
        "saving_w": round(drain.saving_w, 1),
        "gain_kwh": round(drain.gain_wh / 1000, 3),
        "moves": [{"server": servers[row].id, "target": hosts[to]} for row, to in drain.moves],
    }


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
