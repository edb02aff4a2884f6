"""What an imported cloud's APIs show of where servers may run, which hosts may sleep, and failed moves.

Where the APIs leave it open, the reading that saves less is taken. Names are kept only as pseudonyms.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from nova_green import paging
from nova_green.core.placement.lifetimes import pseudonym
from nova_green_sim.importing.cloud_reader import NOVA_MICROVERSION, PAGE, Get, Host
from nova_green_sim.inputs.fleet import MAX_AGGREGATES, name_number
from nova_green_sim.inputs.server_history import ServerHistory

MIN_MOVES = 20  # fewer say little of how often one fails
ZONE_KEY = "availability_zone"


def with_constraints(
    get: Get, hosts: Sequence[Host], histories: Sequence[ServerHistory], ours: Mapping[str, Mapping[str, Any]]
) -> tuple[list[Host], list[ServerHistory]]:
    """`ours` are the hosts as nova-green-api shows them, if it is installed.

    No API shows what a server's request asked for. So each is taken to need the zone of its host, and the
    same aggregates, of those whose metadata could confine a request.
    """
    services = get("compute", "/os-services", {}, NOVA_MICROVERSION)["services"]
    zones = {
        one["host"]: one["zone"] for one in services if one["binary"] == "nova-compute" and "zone" in one
    }
    if len(set(zones.values())) < 2:
        zones = {}
    awake = {one["host"] for one in services if one["binary"] != "nova-compute"}  # they run the control plane
    if any(one["managed"] for one in ours.values()):
        awake |= {name for name, one in ours.items() if not one["managed"]}
    confining, others = _aggregates_by_host(get)
    any_confines = bool(confining)

    def place_of(name: str) -> str:
        return _hidden(f"in {','.join(sorted(confining[name]))}") if any_confines else ""

    placed = [
        host._replace(
            zone=_hidden(zones.get(host.name, "")),
            aggregates=tuple(filter(None, (place_of(host.name), *map(_hidden, others[host.name]))))[
                :MAX_AGGREGATES
            ],
            may_sleep=host.name not in awake,
        )
        for host in hosts
    ]
    by_name, (apart, together) = {host.name: host for host in placed}, _groups_by_server(get)

    def constrained(history: ServerHistory) -> ServerHistory:
        if host := by_name.get(history.host or ""):
            history = history._replace(zone=host.zone, aggregate=place_of(host.name))
        movable = history.movable and history.id not in together
        return history._replace(anti_affinity=apart.get(history.id, ""), movable=movable)

    return placed, list(map(constrained, histories))


def failed_moves_pct(get: Get, start_s: float) -> float | None:
    """Of the live migrations that have ended since then, or None if there are too few."""
    since = datetime.fromtimestamp(start_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    query = {"migration_type": "live-migration", "changes-since": since, "limit": PAGE}
    listed = paging.entries(
        lambda one: get("compute", "/os-migrations", one, NOVA_MICROVERSION), "migrations", query
    )
    statuses = [one["status"] for one in listed]
    failed = statuses.count("error") + statuses.count("failed")
    ended = failed + statuses.count("completed")
    return round(100 * failed / ended, 1) if ended >= MIN_MOVES else None


def _aggregates_by_host(get: Get) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Those with metadata that is not ours and no zone, and those with none, which only bound moves."""
    confining: dict[str, list[str]] = defaultdict(list)
    others: dict[str, list[str]] = defaultdict(list)
    for aggregate in get("compute", "/os-aggregates", {}, NOVA_MICROVERSION)["aggregates"]:
        keys = [
            key
            for key in aggregate["metadata"]
            if key != ZONE_KEY and not key.startswith(("green:", "green_"))
        ]
        if keys or not aggregate["metadata"]:
            for host in aggregate["hosts"]:
                (confining if keys else others)[host].append(aggregate["name"])
    return confining, others


def _groups_by_server(get: Get) -> tuple[dict[str, str], set[str]]:
    """Each server's anti-affinity group, and the servers that affinity keeps in place."""
    key, apart, together = "server_groups", {}, set()
    for group in paging.entries(
        lambda one: get("compute", "/os-server-groups", one, NOVA_MICROVERSION),
        key,
        {"all_projects": True},
        paging.by_offset(key),
    ):
        if group["policy"] == "anti-affinity":
            apart.update(dict.fromkeys(group["members"], _hidden(group["id"])))
        elif not group["policy"].endswith("anti-affinity") and len(group["members"]) > 1:
            together.update(group["members"])
    return apart, together


def _hidden(name: str) -> str:
    return pseudonym(name_number(name))
