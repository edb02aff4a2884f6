"""Which servers Nova has had on a host, including those that have just been deleted, moved or shelved."""

from collections.abc import Collection
from datetime import UTC, datetime

from nova_green.controller.cloud.gateway import Gateway, cloud_errors
from nova_green.core.units import HOUR_S

CLOCK_SKEW_S = HOUR_S
MAX_SINGLE_LOOKUPS = 200  # so that a batch of invented servers cannot keep Nova busy
MAX_ACTIONS = 20  # the latest of each server


@cloud_errors()
def projects_on(gateway: Gateway, host: str, servers: Collection[str], since_s: float) -> dict[str, str]:
    """The project of each of `servers` that has been on the host since then. Raises CloudError in doubt."""
    since = {"changes-since": f"{datetime.fromtimestamp(since_s - CLOCK_SKEW_S, UTC):%Y-%m-%dT%H:%M:%SZ}"}

    def listed(**query: str) -> dict[str, str]:
        entries = gateway.pages("/servers/detail", "servers", all_tenants=1, **query)
        return {one["id"]: one["tenant_id"] for one in entries if one["id"] in servers}

    # A server that waits to be reclaimed is still on its host, but is listed only with `soft_deleted`.
    if (found := listed(host=host, soft_deleted="1")).keys() >= set(servers):
        return found
    # Nova leaves a dead cell out of its lists without a word. `service` raises if that is the host's cell.
    gateway.service(host)
    # A deleted server keeps its host, and is listed only with `changes-since`.
    found |= listed(host=host) | listed(host=host, **since)
    for server in sorted(set(servers) - found.keys())[:MAX_SINGLE_LOOKUPS]:
        if (elsewhere := listed(uuid=server, **since)) and _has_left(gateway, server, host, since):
            found |= elsewhere
    gateway.service(host)
    return found


def _has_left(gateway: Gateway, server: str, host: str, since: dict[str, str]) -> bool:
    migrations = gateway.pages("/os-migrations", "migrations", instance_uuid=server, **since)
    if any(host in (one["source_compute"], one["dest_compute"]) for one in migrations):
        return True
    # A shelve or a failed build makes no migration, and a server's migrations are deleted with it.
    path = f"/servers/{server}/os-instance-actions"
    for action in gateway.get(path, limit=MAX_ACTIONS, **since).get("instanceActions", ()):
        events = gateway.get(f"{path}/{action['request_id']}").get("instanceAction", {}).get("events", ())
        if any(event.get("host") == host for event in events):
            return True
    return False
