"""A user's view of the cloud, through the public APIs."""

import functools
import itertools
import uuid

from keystoneauth1 import adapter, identity, session
from novaclient import client

from tests.cloud.harness.processes import wait_until

NOVA_MICROVERSION = "2.96"  # the highest that python-novaclient 18 speaks
PLACEMENT_MICROVERSION = "1.39"
IMAGE_ID = "00000000-0000-4000-8000-000000000001"
FLAVOR_VCPUS = (1, 2, 4, 8, 16, 32, 64, 128)

_numbers = itertools.count(1)


def host_of(server):
    return getattr(server, "OS-EXT-SRV-ATTR:host")


class User:
    def __init__(self, credentials):
        self.credentials = credentials
        self.session = session.Session(identity.Password(**credentials), timeout=90)
        self.session.session.trust_env = False
        self.keystone = adapter.Adapter(self.session, endpoint_override=credentials["auth_url"])
        self.glance = adapter.Adapter(self.session, service_type="image", interface="public")
        self.placement = adapter.Adapter(
            self.session,
            service_type="placement",
            interface="public",
            default_microversion=PLACEMENT_MICROVERSION,
        )

    @functools.cached_property
    def nova(self):
        return client.Client(NOVA_MICROVERSION, session=self.session)

    @property
    def environment(self):
        """The OS_* variables of this user."""
        return {f"OS_{key.upper()}": value for key, value in self.credentials.items()}

    def create(self, vcpus=4, **options):
        """Ask for a server without waiting. Options are novaclient's, such as `host`."""
        defaults = {
            "name": f"server-{next(_numbers)}",
            "image": IMAGE_ID,
            "flavor": f"c{vcpus}",
            "nics": "none",
        }
        return self.nova.servers.create(**defaults | options)

    def wait(self, server, status="ACTIVE", timeout_s=60):
        """The server, once it has the status and no task."""

        def settled():
            found = self.nova.servers.get(server.id)
            if found.status == "ERROR" != status:
                raise AssertionError(f"{found.name} is in ERROR: {getattr(found, 'fault', None)}")
            return found if found.status == status and not getattr(found, "OS-EXT-STS:task_state") else None

        return wait_until(settled, f"server {server.id} to be {status}", timeout_s, interval_s=0.4)

    def boot(self, vcpus=4, **options):
        return self.wait(self.create(vcpus, **options))

    def delete(self, *servers):
        for server in servers:
            self.nova.servers.delete(server.id)
        ids = {server.id for server in servers}
        wait_until(
            lambda: ids.isdisjoint(s.id for s in self.servers(detailed=False)), "servers to be deleted"
        )

    def servers(self, detailed=True):
        return self.nova.servers.list(detailed=detailed)


class Admin(User):
    def servers(self, detailed=True):
        """Those of every project."""
        return self.nova.servers.list(detailed=detailed, search_opts={"all_tenants": True})

    def compute_services(self):
        return {service.host: service for service in self.nova.services.list(binary="nova-compute")}

    def wait_migration(self, server, status="completed", timeout_s=60):
        """The server's latest migration, once it has the status."""

        def reached():
            migrations = self.nova.migrations.list(instance_uuid=server.id)
            latest = max(migrations, key=lambda migration: migration.id, default=None)
            return latest if latest and latest.status == status else None

        return wait_until(reached, f"the migration of {server.id} to be {status}", timeout_s, interval_s=0.4)

    def manage(self, *names):
        """Let the controller put these hosts to sleep."""
        found = self.nova.aggregates.findall(name="managed")
        aggregate = found[0] if found else self.nova.aggregates.create("managed", None)
        aggregate.set_metadata({"green:managed": "true"})
        for name in names:
            aggregate.add_host(name)

    def add_endpoint(self, service_type, url, region):
        service_id = self._add("service", type=service_type, name=service_type)
        for interface in ("public", "internal"):
            self._add("endpoint", service_id=service_id, interface=interface, region_id=region, url=url)

    def add_member(self, credentials):
        project_id = self._add("project", name=credentials["project_name"])
        user_id = self._add("user", name=credentials["username"], password=credentials["password"])
        self.grant("member", user_id, project_id)

    def grant(self, role, user_id, project_id):
        role_id = self.keystone.get(f"/roles?name={role}").json()["roles"][0]["id"]
        self.keystone.put(f"/projects/{project_id}/users/{user_id}/roles/{role_id}")

    def add_image(self, image_id=IMAGE_ID, name="blank", data=bytes(1024), **properties):
        """Returns its id, which is a new one if `image_id` is None."""
        image_id = image_id or str(uuid.uuid4())
        image = {"name": name, "visibility": "public", "disk_format": "raw", "container_format": "bare"}
        self.glance.post("/v2/images", json=image | properties | {"id": image_id})
        headers = {"Content-Type": "application/octet-stream"}
        self.glance.put(f"/v2/images/{image_id}/file", data=data, headers=headers)
        return image_id

    def add_flavors(self, sizes=FLAVOR_VCPUS):
        for vcpus in sizes:
            self.nova.flavors.create(f"c{vcpus}", ram=2048 * vcpus, vcpus=vcpus, disk=1, flavorid=f"c{vcpus}")

    def _add(self, kind, **fields):
        return self.keystone.post(f"/{kind}s", json={kind: fields}).json()[kind]["id"]
