"""The calls to Nova and Placement that concern hosts. Each failure comes out as CloudError."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import datetime
from typing import Any
from uuid import uuid4

from keystoneauth1 import exceptions, loading, session
from oslo_config import cfg
from requests import Response

from nova_green import conf as options
from nova_green import paging, rpc
from nova_green.controller.cloud.inspection import INSPECTED_FIELDS, ServerInspector
from nova_green.controller.cloud.objects import (
    DISABLED_TRAIT,
    DRAINING_AGGREGATE,
    Aggregate,
    CloudError,
    Flavor,
    Hypervisor,
    LastMove,
    Migration,
    Server,
    ServerGroup,
    Service,
    Snapshot,
)
from nova_green.controller.cloud.placement import PlacementApi
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.core.records import DISABLED_REASON, OVERHEATED_REASON
from nova_green.errors import GreenError
from nova_green.stats import DRAINING_METADATA_KEY
from nova_green.transport import Transport, error_message

# From 2.88, listing hypervisors can call every host for its uptime.
MICROVERSION = "2.87"
IMAGE_PROPERTIES_MICROVERSION = "2.98"  # of Nova 31
# `done` is an evacuation away from a host, which stays so until the host's next start.
ENDED_MIGRATIONS = frozenset({"cancelled", "completed", "confirmed", "done", "error", "failed", "reverted"})
# The hypervisors of the libvirt driver and of the fake one. Both give Placement the sizes that Nova lists, as
# the total and as the largest unit. Other drivers, such as VMware's, do not.
PLAIN_HYPERVISORS = frozenset({"QEMU", "LXC", "fake"})
SIZE_FIELDS = {"VCPU": "vcpus", "MEMORY_MB": "memory_mb", "DISK_GB": "local_gb"}


@contextlib.contextmanager
def cloud_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientException as error:
        raise CloudError(" ".join(str(error).split())) from error
    except (KeyError, TypeError, ValueError) as error:
        raise CloudError(f"an answer that is not Nova's or Placement's: {error!r}") from error


class Gateway(CloudGateway):
    def __init__(
        self,
        keystone: session.Session,
        interface: str | list[str],
        region_name: str | None,
        endpoints: Mapping[str, str] | None = None,
    ) -> None:
        self.session = keystone
        self.where: dict[str, Any] = {"interface": interface, "region_name": region_name}
        if endpoints:
            self.where["endpoints"] = endpoints
        headers = {"Accept": "application/json"}
        self._nova = Transport(keystone, "compute", MICROVERSION, additional_headers=headers, **self.where)
        self._placement = PlacementApi(Transport(keystone, "placement", log=True, **self.where))
        self._inspector = ServerInspector(keystone, **self.where)
        self._servers_microversion = IMAGE_PROPERTIES_MICROVERSION
        self._without_node: Set[str] = frozenset()  # the hosts that the last listing did not find
        self._nodes: dict[str, str] = {}  # by host, as last listed
        self._hypervisors: dict[str, Hypervisor] = {}
        self._node_names: dict[str, str] = {}
        self._sizes: dict[str, dict[str, int]] = {}  # by node

    @cloud_errors()
    def observe(self) -> Snapshot:
        listed = list(self.pages("/os-services", "services"))
        services, unreachable = _compute_services([one for one in listed if one["binary"] == "nova-compute"])
        # A scheduler can have an old record in another cell's database, so one that is up is enough.
        schedulers = frozenset(
            one["host"] for one in listed if one["binary"] == "nova-scheduler" and one.get("state") == "up"
        )
        # Listing hypervisors fails outright while any cell is down, and hosts of the others must still wake.
        if not unreachable:
            nodes, sizes = defaultdict(list), {}
            for hypervisor in self._list_hypervisors(services.keys()):
                nodes[hypervisor["service"]["host"]].append(hypervisor["id"])
                self._hypervisors[hypervisor["service"]["host"]] = _hypervisor(hypervisor)
                if name := hypervisor.get("hypervisor_hostname"):
                    self._node_names[hypervisor["service"]["host"]] = name
                if hypervisor["hypervisor_type"] in PLAIN_HYPERVISORS:
                    sizes[hypervisor["id"]] = {
                        name: hypervisor[field]
                        for name, field in SIZE_FIELDS.items()
                        if hypervisor.get(field)
                    }
            self._sizes = sizes
            self._nodes = {host: uuids[0] for host, uuids in nodes.items() if len(uuids) == 1}
        roots = {uuid: host for host, uuid in self._nodes.items() if host in services}
        found = self._placement.providers(roots, self._sizes)
        providers = {roots[root]: provider for root, provider in found.items()}
        aggregates = self.aggregates()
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
        rest = dict(self._hypervisors), schedulers, self._nova.servers_time_s(), dict(self._node_names)
        return Snapshot(services, providers, aggregates, flavors, unreachable, *rest)

    @cloud_errors()
    def services(self, host: str | None = None) -> tuple[dict[str, Service], frozenset[str]]:
        """The compute services by host, and the hosts of cells that do not answer."""
        where = {"host": host} if host else {}
        return _compute_services(list(self.pages("/os-services", "services", **where, binary="nova-compute")))

    def service(self, host: str) -> Service:
        services, _ = self.services(host)
        if host not in services:
            raise CloudError(f"Nova does not list {host}, or its cell does not answer")
        return services[host]

    @cloud_errors()
    def disable(self, service: Service) -> None:
        self._update_service(service, status="disabled", disabled_reason=DISABLED_REASON)

    @cloud_errors()
    def disable_overheated(self, service: Service) -> None:
        self._update_service(service, status="disabled", disabled_reason=OVERHEATED_REASON)

    @cloud_errors()
    def enable(self, service: Service) -> None:
        self._update_service(service, status="enabled")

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
        # Nova drops the second record of a resize across cells after it has cut the page.
        next_page = paging.past_short_pages("migrations", "uuid")
        for migration in self._nova.entries("/os-migrations", "migrations", {"host": host}, next_page):
            if migration["status"] not in ENDED_MIGRATIONS and self._may_be_moving(
                migration["instance_uuid"]
            ):
                return f"migration of server {migration['instance_uuid']}"
        return ""

    @cloud_errors()
    def servers(self, host: str | None = None) -> list[Server]:
        """With what Neutron, Cinder and Glance say of them now."""
        query = {"all_tenants": 1} | ({"host": host} if host else {})
        entries = paging.entries(
            lambda one: self._get_servers("/servers/detail", params=one).json(), "servers", query
        )
        # A dead cell's servers come with nothing but an id and a status.
        return self._inspector.inspect(
            [(server_of(one), _to_inspect(one)) for one in entries if "flavor" in one]
        )

    @cloud_errors()
    def server(self, uuid: str) -> Server | None:
        """As `servers` shows it, or None if it has been deleted."""
        response = self._get_servers(f"/servers/{uuid}", 404)
        if not response.ok:
            return None
        entry = response.json()["server"]
        return self._inspector.inspect([(server_of(entry), entry)])[0]

    @cloud_errors()
    def server_groups(self) -> list[ServerGroup]:
        key = "server_groups"
        entries = self._nova.entries("/os-server-groups", key, {"all_projects": True}, paging.by_offset(key))
        return [ServerGroup(entry["policy"], frozenset(entry["members"])) for entry in entries]

    @cloud_errors()
    def live_migrations(self, server: str) -> list[Migration]:
        return self._migrations(server, "live-migration")

    @cloud_errors()
    def cold_migrations(self, server: str) -> list[Migration]:
        """A resize has another type, so an owner's own is never among these."""
        return self._migrations(server, "migration")

    @cloud_errors()
    def last_move(self, server: str) -> LastMove | None:
        """None if the server has been deleted, or was never moved. Nova lists the latest migration first."""
        response = self._nova.call("GET", f"/servers/{server}", 404)
        migration = next(self.pages("/os-migrations", "migrations", instance_uuid=server, limit=1), None)
        if not response.ok or migration is None:
            return None
        entry = response.json()["server"]
        found = server_of(entry)
        return LastMove(
            type=migration["migration_type"],
            status=migration["status"],
            source=found.host,
            target=migration["dest_compute"],
            flavor=found.flavor,
            zone=entry["OS-EXT-AZ:availability_zone"] or None,
            project_id=entry["tenant_id"],
        )

    @cloud_errors()
    def live_migrate(self, server: str, target: str) -> str:
        """Nova's reason if it refuses outright, else "". A move cannot be forced: the scheduler checks it."""
        return self._act(server, {"os-migrateLive": {"host": target, "block_migration": "auto"}})

    @cloud_errors()
    def cold_migrate(self, server: str, target: str) -> str:
        """As `live_migrate`. Nova starts the server on the target only if it was running."""
        return self._act(server, {"migrate": {"host": target}})

    @cloud_errors()
    def confirm_migration(self, server: str) -> str:
        return self._act(server, {"confirmResize": None})

    @cloud_errors()
    def holdings(self, consumer: str) -> set[str]:
        return self._placement.holdings(consumer)

    @cloud_errors()
    def mark_draining(self, hosts: Set[str], aggregate: Aggregate | None) -> None:
        """Make these the members of our aggregate. Nova tells every scheduler of the change at once."""
        metadata = {DRAINING_METADATA_KEY: "true"}
        if aggregate is None:
            aggregate = self.create_aggregate(DRAINING_AGGREGATE, metadata)
        elif DRAINING_METADATA_KEY not in aggregate.metadata:
            self._change_aggregate(aggregate, {"set_metadata": {"metadata": metadata}})
        for host in sorted(aggregate.hosts - hosts):
            self.remove_from_aggregate(aggregate, host)
        for host in sorted(hosts - aggregate.hosts):
            self.add_to_aggregate(aggregate, host)

    def remove_draining_aggregate(self) -> bool:
        """Whether there was one."""
        found = [aggregate for aggregate in self.aggregates() if aggregate.name == DRAINING_AGGREGATE]
        for aggregate in found:
            self.delete_aggregate(aggregate)
        return bool(found)

    @cloud_errors()
    def aggregates(self) -> tuple[Aggregate, ...]:
        return tuple(
            Aggregate(entry["id"], entry["name"], frozenset(entry["hosts"]), entry["metadata"])
            for entry in self.pages("/os-aggregates", "aggregates")
        )

    @cloud_errors()
    def create_aggregate(self, name: str, metadata: Mapping[str, str]) -> Aggregate:
        body = {"aggregate": {"name": name, "availability_zone": None}}
        created = self._nova.call("POST", "/os-aggregates", json=body).json()["aggregate"]
        aggregate = Aggregate(created["id"], name, frozenset(), metadata)
        self._change_aggregate(aggregate, {"set_metadata": {"metadata": dict(metadata)}})
        return aggregate

    @cloud_errors()
    def add_to_aggregate(self, aggregate: Aggregate, host: str) -> None:
        """Nova answers 409 for a host that has joined already."""
        self._change_aggregate(aggregate, {"add_host": {"host": host}}, 409)

    @cloud_errors()
    def remove_from_aggregate(self, aggregate: Aggregate, host: str) -> None:
        """Nova answers 404 for a host that has left already."""
        self._change_aggregate(aggregate, {"remove_host": {"host": host}}, 404)

    @cloud_errors()
    def delete_aggregate(self, aggregate: Aggregate) -> None:
        for host in sorted(aggregate.hosts):
            self.remove_from_aggregate(aggregate, host)
        self._nova.call("DELETE", f"/os-aggregates/{aggregate.id}")

    def pages(self, path: str, key: str, **query: Any) -> Iterator[dict[str, Any]]:
        """What Nova lists under `key`, from every page."""
        return self._nova.entries(path, key, query)

    def get(self, path: str, **query: Any) -> dict[str, Any]:
        """One answer of Nova's, which is empty if there is no such thing."""
        response = self._nova.call("GET", path, 404, params=query)
        return dict(response.json()) if response.ok else {}

    def _migrations(self, server: str, kind: str) -> list[Migration]:
        entries = self.pages("/os-migrations", "migrations", instance_uuid=server, migration_type=kind)
        return [Migration(one["id"], one["uuid"], one["status"], one["dest_compute"]) for one in entries]

    def _act(self, server: str, body: dict[str, Any]) -> str:
        # Nova passes this id to its scheduler and into notifications. It drops one that is not `req-UUID`.
        request_id = rpc.OWN_REQUEST_PREFIX + str(uuid4()).partition("-")[2]
        response = self._nova.call(
            "POST", f"/servers/{server}/action", 400, 403, 404, 409, json=body, global_request_id=request_id
        )
        return "" if response.ok else error_message(response)

    def _list_hypervisors(self, hosts: Set[str]) -> list[dict[str, Any]]:
        def missing(nodes: Sequence[dict[str, Any]]) -> Set[str]:
            return hosts - {node["service"]["host"] for node in nodes}

        def get_page(query: paging.Query) -> paging.Page:
            # A search that finds nothing gets 404.
            tolerated = [404] if query == paging.EVERY_HYPERVISOR else []
            response = self._nova.call("GET", "/os-hypervisors/detail", *tolerated, params=query)
            return dict(response.json()) if response.ok else {"hypervisors": []}

        # An unmapped host stays missing, and must not cost a search in every cycle.
        nodes = paging.hypervisors(
            get_page, {}, lambda found: not missing(found), lambda found: missing(found) != self._without_node
        )
        self._without_node = missing(nodes)
        return nodes

    def _get_servers(self, path: str, *tolerated: int, **arguments: Any) -> Response:
        version = self._servers_microversion
        if version != MICROVERSION:
            response = self._nova.call("GET", path, 406, *tolerated, microversion=version, **arguments)
            if response.status_code != 406:
                return response
            self._servers_microversion = MICROVERSION
        return self._nova.call("GET", path, *tolerated, **arguments)

    def _may_be_moving(self, server: str) -> bool:
        """Nova never ends the record of a migration whose service died, but the server shows the truth."""
        response = self._nova.call("GET", f"/servers/{server}", 404)
        if not response.ok:
            return True  # it is being deleted, and its records will go with it
        entry = response.json()["server"]
        return bool(entry["OS-EXT-STS:task_state"]) or entry["status"] == "VERIFY_RESIZE"

    def _change_aggregate(self, aggregate: Aggregate, action: dict[str, Any], *tolerated: int) -> None:
        response = self._nova.call("POST", f"/os-aggregates/{aggregate.id}/action", *tolerated, json=action)
        if response.ok and "aggregate" not in response.json():
            raise ValueError("it shows no aggregate")

    def _update_service(self, service: Service, **fields: str) -> None:
        self._nova.call("PUT", f"/os-services/{service.id}", json=fields)


def _compute_services(entries: list[dict[str, Any]]) -> tuple[dict[str, Service], frozenset[str]]:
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


def _hypervisor(entry: dict[str, Any]) -> Hypervisor:
    cpu = entry["cpu_info"] or {}
    maker, features = f"{cpu.get('arch')} {cpu.get('vendor')}", frozenset(cpu.get("features", ()))
    return Hypervisor(entry["hypervisor_type"], entry["hypervisor_version"], maker, features)


def _to_inspect(entry: dict[str, Any]) -> dict[str, Any]:
    """A large cloud's whole records would take too much memory."""
    return {key: value for key, value in entry.items() if key in INSPECTED_FIELDS}


def server_of(entry: dict[str, Any]) -> Server:
    size = entry["flavor"]
    boots_from_volume = not entry["image"]
    root_gb = 0 if boots_from_volume else size["disk"]
    disk_gb = root_gb + size["ephemeral"] + math.ceil((size["swap"] or 0) / 1024)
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
    group = options.nova.GROUP.name
    if section := conf[group].auth_section:
        loading.register_auth_conf_options(conf, section)
    conf.register_opts(
        [one for one in loading.get_session_conf_options() if one.dest not in conf[group]], group
    )
    try:
        auth = loading.load_auth_from_conf_options(conf, group)
    except exceptions.ClientException as error:
        raise GreenError(f"[green_nova]: {error}") from error
    if auth is None:
        return None
    keystone = loading.load_session_from_conf_options(conf, group, auth=auth, app_name="nova-green")
    settings = conf.green_nova
    nova = {"compute": settings.endpoint_override} if settings.endpoint_override else {}
    return Gateway(keystone, _interface(conf), settings.region_name, settings.other_endpoints | nova)


def _interface(conf: cfg.ConfigOpts) -> str | list[str]:
    settings, origin = conf.green_nova, conf.get_location("interface", "green_nova")
    is_default = origin is not None and origin.location == cfg.Locations.opt_default
    return settings.valid_interfaces if is_default and settings.valid_interfaces else settings.interface
