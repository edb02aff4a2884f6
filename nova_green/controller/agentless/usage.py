"""The vCPU-hours of servers on hosts without a sampler, by which those hosts' energy is shared out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from nova_green.controller.cloud.gateway import Gateway, cloud_errors
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.core.usage import Usage
from nova_green.db import settings
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.usage import add_rows

COUNTED = "counted_vcpus"  # the name of a setting: the time up to which they have been counted
# Nova shows only where a server is now, which says less and less about an earlier time.
MAX_SPAN_S = DAY_S


def count_vcpu_hours(
    database: Database, leader: str, gateway: Gateway, hosts: Collection[str], now_s: float, every_s: float
) -> None:
    counted_s = settings.load_setting(database, COUNTED)
    if counted_s is not None and 0 <= now_s - counted_s < every_s:
        return
    start_s = min(max(now_s if counted_s is None else counted_s, now_s - MAX_SPAN_S), now_s)
    rows = _rows(gateway, hosts, start_s, now_s) if hosts and start_s < now_s else {}

    @again_after_deadlock
    def write() -> None:
        with database.giving_way(), database.transaction() as connection:
            settings.fence(connection, leader, outside_maintenance=False)
            for host, its in sorted(rows.items()):
                add_rows(database, host, its, is_partial=False)
            settings.write_setting(connection, COUNTED, now_s)

    write()


@cloud_errors()
def _rows(gateway: Gateway, hosts: Collection[str], start_s: float, end_s: float) -> dict[str, list[Usage]]:
    since = {"changes-since": f"{datetime.fromtimestamp(start_s - HOUR_S, UTC):%Y-%m-%dT%H:%M:%SZ}"}
    found = {}
    # Only the second listing has the servers that were deleted meanwhile.
    for query in ({}, since):
        for entry in gateway.pages("/servers/detail", "servers", all_tenants=1, **query):
            if (host := entry.get("OS-EXT-SRV-ATTR:host") or "") in hosts:
                found[entry["id"]] = host, list(vcpu_hours(entry, start_s, end_s))
    rows: dict[str, list[Usage]] = defaultdict(list)
    for host, its in found.values():
        rows[host] += its
    return {host: its for host, its in rows.items() if its}


def vcpu_hours(entry: Mapping[str, Any], start_s: float, end_s: float) -> Iterable[Usage]:
    """A row for each day on which the server existed in that time."""
    start_s = max(start_s, _time_s(entry["created"]))
    if entry["status"] == "DELETED":
        end_s = min(end_s, _time_s(entry.get("OS-SRV-USG:terminated_at") or entry["updated"]))
    for day in range(int(start_s // DAY_S), int(end_s // DAY_S) + 1):
        if (span_s := min(end_s, (day + 1) * DAY_S) - max(start_s, day * DAY_S)) > 0:
            vcpu_h = entry["flavor"]["vcpus"] * span_s / HOUR_S
            yield Usage(day, entry["id"], entry["tenant_id"], 0.0, 0.0, 0.0, vcpu_h)


def _time_s(text: str) -> float:
    """Nova's times are in UTC, and some lack the Z."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
