"""Reading a cloud's hosts and its servers' histories. It sends nothing but GET."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from nova_green import paging, stats
from nova_green.core.flavors import opts_out, tie_to_host
from nova_green.formats.values import parse_time
from nova_green_sim.inputs.server_history import ServerHistory

NOVA_MICROVERSION = "2.87"  # the last that shows a hypervisor's CPU
PLACEMENT_MICROVERSION = "1.14"
PAGE = 1000
CPU_CLASSES = ("VCPU", "PCPU")

# (service type, path, query, microversion) -> the answer
Get = Callable[[str, str, Mapping[str, Any], str | None], dict[str, Any]]


class Host(NamedTuple):
    name: str
    processor: str
    cpus: int
    cpu_ratio: float
    ram_gb: float
    ram_ratio: float
    declared_w: tuple[float, ...] | None  # by an aggregate
    zone: str = ""
    aggregates: tuple[str, ...] = ()
    may_sleep: bool = True
    hypervisor: str = ""  # its hypervisor_hostname


def read_hosts(get: Get, left_out: Counter[str]) -> list[Host]:
    declared: dict[str, tuple[float, ...]] = {}
    for aggregate in get("compute", "/os-aggregates", {}, NOVA_MICROVERSION)["aggregates"]:
        if watts := stats.parse_watts(aggregate["metadata"].get(stats.CURVE_METADATA_KEY, "")):
            for name in aggregate["hosts"]:
                # As in the weigher, the highest at full load counts.
                declared[name] = max(declared.get(name, watts), watts, key=lambda curve: curve[::-1])
    providers = get("placement", "/resource_providers", {}, PLACEMENT_MICROVERSION)["resource_providers"]
    known = {provider["uuid"] for provider in providers}
    roots = {provider["uuid"] for provider in providers if not provider.get("parent_provider_uuid")}
    nodes = paging.hypervisors(
        lambda query: get("compute", "/os-hypervisors/detail", query, NOVA_MICROVERSION),
        {"limit": PAGE},
        lambda found: roots <= {node["id"] for node in found},
    )
    hosts = []
    for node in nodes:
        path = f"/resource_providers/{node['id']}/inventories"
        held = (
            get("placement", path, {}, PLACEMENT_MICROVERSION)["inventories"] if node["id"] in known else {}
        )
        cpus, vcpus = _amounts(held, *CPU_CLASSES)
        ram_mb, allocatable_mb = _amounts(held, "MEMORY_MB")
        if not (cpus > 0 and vcpus > 0 and ram_mb > 0 and allocatable_mb > 0):
            left_out["nodes with no CPUs or memory in Placement, such as bare metal"] += 1
            continue
        name, cpu = node["service"]["host"], node.get("cpu_info") or {}
        cpu = json.loads(cpu) if isinstance(cpu, str) else cpu
        processor = str(cpu.get("model") or node["hypervisor_type"])
        sizes = cpus, round(vcpus / cpus, 3), round(ram_mb / 1024, 3), round(allocatable_mb / ram_mb, 3)
        hypervisor = node.get("hypervisor_hostname") or ""
        hosts.append(Host(name, processor, *sizes, declared.get(name), hypervisor=hypervisor))
    return sorted(hosts, key=lambda host: host.name)


def read_histories(get: Get, start_s: float, left_out: Counter[str]) -> list[ServerHistory]:
    """Of the servers that have held a host at any time since `start_s`."""
    since = datetime.fromtimestamp(start_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    # Existing servers come first, so that one which is deleted between the two requests is not missed.
    queries: tuple[dict[str, Any], ...] = {}, {"deleted": "true", "changes-since": since}
    histories: dict[str, ServerHistory | str] = {
        server["id"]: _history(server)
        for query in queries
        for server in _listed(get, "/servers/detail", "servers", {"all_tenants": "true", **query})
    }
    left_out.update(one for one in histories.values() if isinstance(one, str))
    return [one for one in histories.values() if isinstance(one, ServerHistory) and one.end_s > start_s]


def _history(server: Mapping[str, Any]) -> ServerHistory | str:
    """The server's history, or the reason why it is left out."""
    flavor = server.get("flavor") or {}
    if not (flavor.get("vcpus") and flavor.get("ram")):
        return "servers whose cell does not answer, or whose flavor has no size"
    if not server["OS-SRV-USG:launched_at"]:
        return "servers that never started"
    state, host = server["OS-EXT-STS:vm_state"], server["OS-EXT-SRV-ATTR:host"]
    end_s = math.inf
    if state in ("deleted", "shelved_offloaded") or server["status"] == "DELETED":
        end_s = parse_time(server["OS-SRV-USG:terminated_at"] or server["updated"], None)
    specs = flavor.get("extra_specs", {})
    movable = not (
        server.get("locked") or opts_out(server.get("metadata", {})) or opts_out(specs) or tie_to_host(specs)
    )
    if end_s == math.inf and state not in ("active", "paused", "stopped"):
        movable = False
    disk_gb = (flavor.get("disk", 0) if server.get("image") else 0) + flavor.get("ephemeral", 0)
    # A resize or a rebuild moves `launched_at`, but not `created`.
    start_s = parse_time(server["created"], None)
    return ServerHistory(
        start_s,
        max(end_s, start_s),
        flavor["vcpus"],
        flavor["ram"] / 1024,
        server["tenant_id"],
        host,
        movable,
        server["id"],
        stopped=state == "stopped",
        disk_gb=disk_gb,
    )


def _amounts(inventories: Mapping[str, Any], *classes: str) -> tuple[int, float]:
    """The usable amount of these classes, without overcommit and with it."""
    held = [inventories[name] for name in classes if name in inventories]
    usable = [one["total"] - one["reserved"] for one in held]
    return sum(usable), sum(
        amount * one["allocation_ratio"] for amount, one in zip(usable, held, strict=True)
    )


def _listed(get: Get, path: str, key: str, query: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    first = {**query, "limit": PAGE}
    return paging.entries(lambda one: get("compute", path, one, NOVA_MICROVERSION), key, first)
