"""The calls to Nova and Placement that concern hosts. Each failure comes out as CloudError."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Set
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from keystoneauth1 import adapter, loading, session
from keystoneauth1 import exceptions as keystone_errors
from novaclient import client
from novaclient import exceptions as nova_errors
from oslo_config import cfg

from nova_green import conf as options
from nova_green.controller.cloud.objects import (
    DISABLED_TRAIT,
    DRAINING_AGGREGATE,
    Aggregate,
    CloudError,
    Flavor,
    Hypervisor,
    Migration,
    Server,
    ServerGroup,
    Service,
    Snapshot,
)
from nova_green.controller.cloud.placement import PlacementApi
from nova_green.core.records import DISABLED_REASON, OVERHEATED_REASON
from nova_green.errors import GreenError
from nova_green.stats import DRAINING_METADATA_KEY

# From 2.88, listing hypervisors can call every host for its uptime.
MICROVERSION = "2.87"
# `done` is an evacuation away from a host, which stays so until the host's next start.
ENDED_MIGRATIONS = frozenset({"cancelled", "completed", "confirmed", "done", "error", "failed", "reverted"})


@contextlib.contextmanager
def cloud_errors() -> Iterator[None]:
    try:
        yield
    except (keystone_errors.ClientException, nova_errors.ClientException) as error:
        raise CloudError(" ".join(str(error).split())) from error
    except (KeyError, TypeError, ValueError) as error:
        raise CloudError(f"an answer that is not Nova's or Placement's: {error!r}") from error


class Gateway:
    def __init__(self, keystone: session.Session, interface: str, region_name: str | None) -> None:
        self.session = keystone
        self.where: dict[str, Any] = {"interface": interface, "region_name": region_name}
        self._nova = client.Client(
            MICROVERSION, session=keystone, endpoint_type=interface, region_name=region_name
        )
        self._placement = PlacementApi(adapter.Adapter(keystone, service_type="placement", **self.where))
        self._nodes: dict[str, str] = {}  # by host, as last listed
        self._hypervisors: dict[str, Hypervisor] = {}

    @cloud_errors()
    def observe(self) -> Snapshot:
        services, unreachable = self.services()
        # Listing hypervisors fails outright while any cell is down, and hosts of the others must still wake.
        if not unreachable:
            nodes = defaultdict(list)
            for hypervisor in self.pages("/os-hypervisors/detail", "hypervisors"):
                nodes[hypervisor["service"]["host"]].append(hypervisor["id"])
                self._hypervisors[hypervisor["service"]["host"]] = _hypervisor(hypervisor)
            self._nodes = {host: uuids[0] for host, uuids in nodes.items() if len(uuids) == 1}
        roots = {uuid: host for host, uuid in self._nodes.items() if host in services}
        providers = {roots[root]: found for root, found in self._placement.providers(roots).items()}
        aggregates = tuple(
            Aggregate(entry.id, entry.name, frozenset(entry.hosts), entry.metadata)
            for entry in self._nova.aggregates.list()
        )
        flavors = tuple(
            Flavor(
                entry["name"],
                entry["vcpus"],
                entry["ram"],
                entry["disk"] + entry["OS-FLV-EXT-DATA:ephemeral"],
                entry.get("extra_specs", {}),
            )
            for entry in self.pages("/flavors/detail", "flavors", is_public="none")
        )
        return Snapshot(services, providers, aggregates, flavors, unreachable, dict(self._hypervisors))

    @cloud_errors()
    def services(self, host: str | None = None) -> tuple[dict[str, Service], frozenset[str]]:
        """The compute services by host, and the hosts of cells that do not answer."""
        entries = [entry.to_dict() for entry in self._nova.services.list(host=host, binary="nova-compute")]
        services = {
            entry["host"]: Service(
                id=entry["id"],
                host=entry["host"],
                zone=entry["zone"],
                up=entry["state"] == "up",
                enabled=entry["status"] == "enabled",
                disabled_reason=entry["disabled_reason"] or "",
                forced_down=entry["forced_down"],
                heartbeat=entry["updated_at"],
            )
            for entry in entries
            if entry["status"] != "UNKNOWN"
        }
        return services, frozenset(entry["host"] for entry in entries) - services.keys()

    def service(self, host: str) -> Service:
        services, _ = self.services(host)
        if host not in services:
            raise CloudError(f"Nova does not list {host}, or its cell does not answer")
        return services[host]

    @cloud_errors()
    def disable(self, service: Service) -> None:
        self._nova.services.disable_log_reason(service.id, DISABLED_REASON)

    @cloud_errors()
    def disable_overheated(self, service: Service) -> None:
        self._nova.services.disable_log_reason(service.id, OVERHEATED_REASON)

    @cloud_errors()
    def enable(self, service: Service) -> None:
        self._nova.services.enable(service.id)

    @cloud_errors()
    def is_offered(self, provider_uuid: str) -> bool:
        """Whether Placement offers the host to the scheduler, which can lag behind the service's status."""
        return DISABLED_TRAIT not in self._placement.traits(provider_uuid)

    @cloud_errors()
    def occupant(self, host: str, provider_uuid: str) -> str:
        """Something that is on the host or on its way there, or "" if Placement and Nova know of nothing.

        Nova leaves a dead cell out of its lists without a word, so the caller must ask `service` afterwards.
        """
        consumers = self._placement.consumers(provider_uuid)
        if consumers is None:
            raise CloudError(f"Placement does not know {host}")
        if consumers:
            return f"allocation of {consumers[0]}"
        for server in self.pages("/servers", "servers", all_tenants=1, host=host):
            return f"server {server['id']}"
        for migration in self.pages("/os-migrations", "migrations", host=host):
            if migration["status"] not in ENDED_MIGRATIONS:
                return f"migration of server {migration['instance_uuid']}"
        return ""

    @cloud_errors()
    def servers(self, host: str | None = None) -> list[Server]:
        where = {"host": host} if host else {}
        entries = self.pages("/servers/detail", "servers", all_tenants=1, **where)
        # A dead cell's servers come with nothing but an id and a status.
        return [server_of(entry) for entry in entries if "flavor" in entry]

    @cloud_errors()
    def server(self, uuid: str) -> Server | None:
        """None if it has been deleted."""
        try:
            return server_of(self._nova.servers.get(uuid).to_dict())
        except nova_errors.NotFound:
            return None

    @cloud_errors()
    def server_groups(self) -> list[ServerGroup]:
        groups: list[ServerGroup] = []
        while page := self._nova.server_groups.list(all_projects=True, offset=len(groups)):
            groups += [ServerGroup(group.policy, frozenset(group.members)) for group in page]
        return groups

    @cloud_errors()
    def live_migrations(self, server: str) -> list[Migration]:
        entries = self.pages(
            "/os-migrations", "migrations", instance_uuid=server, migration_type="live-migration"
        )
        return [
            Migration(entry["id"], entry["uuid"], entry["status"], entry["dest_compute"]) for entry in entries
        ]

    @cloud_errors()
    def live_migrate(self, server: str, target: str) -> str:
        """Nova's reason if it refuses outright, else "". A move cannot be forced: the scheduler checks it."""
        try:
            self._nova.servers.live_migrate(server, target, block_migration="auto")
        except (
            nova_errors.BadRequest,
            nova_errors.Conflict,
            nova_errors.Forbidden,
            nova_errors.NotFound,
        ) as error:
            return str(error.message)
        return ""

    @cloud_errors()
    def holdings(self, consumer: str) -> set[str]:
        return self._placement.holdings(consumer)

    @cloud_errors()
    def mark_draining(self, hosts: Set[str], aggregate: Aggregate | None) -> None:
        """Make these the members of our aggregate. Nova tells every scheduler of the change at once."""
        aggregates = self._nova.aggregates
        if aggregate is None:
            aggregate = Aggregate(aggregates.create(DRAINING_AGGREGATE, None).id, "", frozenset(), {})
        if DRAINING_METADATA_KEY not in aggregate.metadata:
            aggregates.set_metadata(aggregate.id, {DRAINING_METADATA_KEY: "true"})
        for host in sorted(aggregate.hosts - hosts):
            with contextlib.suppress(nova_errors.NotFound):
                aggregates.remove_host(aggregate.id, host)
        for host in sorted(hosts - aggregate.hosts):
            with contextlib.suppress(nova_errors.Conflict):
                aggregates.add_host(aggregate.id, host)

    @cloud_errors()
    def remove_draining_aggregate(self) -> bool:
        found = self._nova.aggregates.findall(name=DRAINING_AGGREGATE)
        for aggregate in found:
            for host in aggregate.hosts:
                self._nova.aggregates.remove_host(aggregate.id, host)
            self._nova.aggregates.delete(aggregate.id)
        return bool(found)

    def pages(self, path: str, key: str, **query: Any) -> Iterator[dict[str, Any]]:
        while True:
            _, body = self._nova.client.get(f"{path}?{urlencode(query)}")
            yield from body[key]
            following = [link["href"] for link in body.get(f"{key}_links", []) if link["rel"] == "next"]
            if not following:
                return
            # The link itself may name a front end that the controller cannot reach.
            query["marker"] = parse_qs(urlsplit(following[0]).query)["marker"][0]


def _hypervisor(entry: dict[str, Any]) -> Hypervisor:
    cpu = entry["cpu_info"] or {}
    maker, features = f"{cpu.get('arch')} {cpu.get('vendor')}", frozenset(cpu.get("features", ()))
    return Hypervisor(entry["hypervisor_type"], entry["hypervisor_version"], maker, features)


def server_of(entry: dict[str, Any]) -> Server:
    size = entry["flavor"]
    # A server with no image boots from a volume.
    disk_gb = size["disk"] * bool(entry["image"]) + size["ephemeral"] + math.ceil((size["swap"] or 0) / 1024)
    return Server(
        id=entry["id"],
        host=entry["OS-EXT-SRV-ATTR:host"],
        flavor=Flavor(
            size["original_name"], size["vcpus"], size["ram"], disk_gb, size.get("extra_specs", {})
        ),
        created_s=datetime.fromisoformat(entry["created"]).timestamp(),
        status=entry["status"],
        task_state=entry["OS-EXT-STS:task_state"],
        locked=entry["locked"],
        metadata=entry["metadata"],
        ephemeral_gb=size["ephemeral"],
    )


def open_gateway(conf: cfg.ConfigOpts) -> Gateway | None:
    """With the credentials of [green_nova], or None if there are none."""
    options.register(conf, options.nova)
    settings = conf.green_nova
    if not settings.auth_type:
        return None
    try:
        loader: Any = loading.get_plugin_loader(settings.auth_type)
        conf.register_opts(loading.get_auth_plugin_conf_options(loader), group="green_nova")
        auth = loader.load_from_options_getter(lambda option: conf.green_nova[option.dest])
    except keystone_errors.ClientException as error:
        raise GreenError(f"[green_nova]: {error}") from error
    verify = not settings.insecure and (settings.cafile or True)
    keystone = session.Session(auth, verify=verify, timeout=settings.timeout_s, app_name="nova-green")
    return Gateway(keystone, settings.interface, settings.region_name)
