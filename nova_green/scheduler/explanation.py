"""The record of one decision: the leading hosts, with the watts that were expected of each."""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.placement.rules import Hosts, Request
from nova_green.core.power import power_w
from nova_green.core.records import Decision
from nova_green.core.units import HOUR_S
from nova_green.scheduler.sender import SENDER
from nova_green.scheduler.settings import CONF

LEADERS = 5
MAX_OVER_LIMIT = 10
AVOIDED = ("", "it is being emptied", "it is over the load limit")
# Set on a RequestSpec, which lives for one request.
RECORDED, OVER_LIMIT = "green_recorded", "green_over_limit"
DRY_RUN, KEPT = "green_dry_run", "green_kept"


class Ranking(NamedTuple):
    """The arrays have an element for each of `states`."""

    states: list[Any]
    order: list[int]  # best first, without the avoided
    hosts: Hosts
    request: Request
    scores: Floats
    avoided: list[int]
    stay_s: Floats | None
    policy: str


def clone_for_dry_run(spec: Any) -> Any:
    clone = spec.obj_clone()
    setattr(clone, DRY_RUN, True)
    return clone


def is_dry_run(spec: Any) -> bool:
    return getattr(spec, DRY_RUN, False)


def keep_back(spec: Any) -> None:
    """Keep this request's decisions until `send_kept`, so that an attempt that fails leaves no record."""
    setattr(spec, KEPT, [])


def send_kept(spec: Any, selections: Mapping[str, Any]) -> None:
    """`selections` has Nova's Selection for each server. It differs from the decision if a claim failed."""
    for decision in getattr(spec, KEPT):
        SENDER.add(replace(decision, host=selections[decision.server].service_host))


def is_wanted(spec: Any) -> bool:
    """Once for each server. To find alternates for a multi-create, Nova weighs the last one again."""
    if is_dry_run(spec):
        return False
    if not CONF.green.record_decisions or getattr(spec, RECORDED, None) == spec.instance_uuid:
        return False
    setattr(spec, RECORDED, spec.instance_uuid)
    return True


def record_ranking(spec: Any, ranking: Ranking, winner: Any) -> None:
    """`winner` is the HostState that leads in Nova's sum, or None."""
    shown = ranking.order[:LEADERS]
    ranks: dict[int, int | None] = {index: rank for rank, index in enumerate(shown, 1)}
    if winner is not None and all(ranking.states[index] is not winner for index in shown):
        for index in (n for n, state in enumerate(ranking.states) if state is winner):
            ranks[index] = ranking.order.index(index) + 1 if index in ranking.order else None
    hosts = Hosts._make(column[list(ranks)] for column in ranking.hosts)
    load = hosts.busy_cpus / hosts.cpus
    now_w = power_w(hosts.curves_w, load)
    added_w = power_w(hosts.curves_w, load + ranking.request.busy_cpus / hosts.cpus) - now_w
    stay_s = np.full(len(ranks), np.nan) if ranking.stay_s is None else ranking.stay_s[list(ranks)]
    candidates = [
        {
            "host": ranking.states[index].host,
            "rank": rank,
            "score": round(float(ranking.scores[index]), 4) + 0.0,
            "load_pct": round(100 * float(load[row]), 1),
            "power_w": round(float(now_w[row]), 1),
            "added_w": round(float(added_w[row]), 1),
            "idle_w": round(float(hosts.curves_w[row, 0]), 1),
            "empty": bool(hosts.vcpus_used[row] <= 0),
            "stay_h": None if np.isnan(stay_s[row]) else round(float(stay_s[row]) / HOUR_S, 1),
            "avoided": AVOIDED[ranking.avoided[index]],
        }
        for row, (index, rank) in enumerate(ranks.items())
    ]
    preferred = ranking.states[shown[0]].host
    _record(spec, winner and winner.host, preferred, ranking.policy, len(ranking.states), candidates)


def record_only_host(spec: Any, state: Any) -> None:
    """For the filter, as Nova calls no weigher for one host."""
    _record(spec, state.host, state.host, "", 1, [])


def _record(
    spec: Any, host: str | None, preferred: str, policy: str, hosts: int, candidates: Sequence[dict[str, Any]]
) -> None:
    decision = Decision(
        uuid.uuid4().hex,
        time.time(),
        spec.instance_uuid,
        host,
        preferred,
        CONF.green.mode.lower(),
        CONF.host,
        policy,
        float(spec.vcpus),
        spec.memory_mb / 1024,
        hosts,
        list(candidates),
        getattr(spec, OVER_LIMIT, [])[:MAX_OVER_LIMIT],
    )
    if hasattr(spec, KEPT):
        getattr(spec, KEPT).append(decision)
    else:
        SENDER.add(decision)
