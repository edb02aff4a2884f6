"""The cloud as the caller sees it, by their own token: names are looked up, and a trust is made."""

import contextlib
import logging
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from keystoneauth1 import exceptions, loading

from nova_green import paging
from nova_green.api.web import ApiError, bad_request
from nova_green.core.units import DAY_S
from nova_green.transport import StatusError, Transport

LOG = logging.getLogger(__name__)

MICROVERSION = "2.87"  # as the controller, which sends the requests that are put together here
WITH_IMAGE_PROPERTIES = "2.98"  # from Nova 31, a server is shown with them
TIMEOUT_S = 30
EXPIRY_SPREADS_S = (1, 600, 6000, *[int(DAY_S)] * 7)
MAX_LOOKUPS = 100  # for one submission
MAX_NAMED = 5


class Resolved(NamedTuple):
    body: dict[str, Any]  # for Nova's create call
    flavor: str
    vcpus: int
    ram_mb: int
    disk_gb: int  # that it takes from its host


class UserCloud:
    """For one request. Each answer is remembered, as a workflow's tasks name the same few things."""

    def __init__(self, auth: Any, options: Mapping[str, Any]) -> None:
        """`options` are those of [keystone_authtoken]."""
        self._session = loading.session.Session().load_from_options(
            auth=auth,
            insecure=options["insecure"],
            cacert=options["cafile"],
            timeout=TIMEOUT_S,
            app_name="nova-green",
        )
        self._where = {"interface": options["interface"], "region_name": options["region_name"]}
        self._answers: dict[Any, Any] = {}
        self._images: dict[str, Mapping[str, Any]] = {}

    def resolve(self, fields: Mapping[str, Any], project_id: str | None = None) -> Resolved:
        """Without `project_id`, a network that is left for Nova to choose is not checked."""
        flavor, image = self._flavor(fields["flavor"]), self._named("image", "images", fields["image"])
        volume_gb = fields.get("boot_from_volume_gb")
        _check_image(image, flavor, volume_gb)
        server = {"flavorRef": flavor["id"], "imageRef": image["id"], "networks": self._networks(fields)}
        if server["networks"] == "auto" and project_id:
            self._check_auto_network(project_id)
        if volume_gb:
            disk = {"source_type": "image", "uuid": server.pop("imageRef"), "destination_type": "volume"}
            disk |= {"volume_size": volume_gb, "boot_index": 0, "delete_on_termination": True}
            server["block_device_mapping_v2"] = [disk]
        if key := fields.get("key_name"):
            key_pairs = self._get("compute", "/os-keypairs")["keypairs"]
            if key not in (one["keypair"]["name"] for one in key_pairs):
                raise bad_request(f"you have no key pair named {key!r}")
            server["key_name"] = key
        if groups := fields.get("security_groups"):
            ids = [self._named("network", "security-groups", name)["id"] for name in groups]
            server["security_groups"] = [{"name": group} for group in ids]
        passed = {
            "user_data": "user_data",
            "config_drive": "config_drive",
            "properties": "metadata",
            "tags": "tags",
        }
        server |= {theirs: fields[ours] for ours, theirs in passed.items() if fields.get(ours)}
        hints = dict(fields.get("hints", {}))
        if "group" in hints:
            known = self._get("compute", "/os-server-groups")["server_groups"]
            hints["group"] = only(known, "server group", str(hints["group"]))["id"]
        extra_gb = flavor["OS-FLV-EXT-DATA:ephemeral"] + math.ceil((flavor["swap"] or 0) / 1024)
        body = {"server": server} | ({"os:scheduler_hints": hints} if hints else {})
        root_gb = 0 if volume_gb else flavor["disk"]
        return Resolved(body, flavor["name"], flavor["vcpus"], flavor["ram"], root_gb + extra_gb)

    def zones(self) -> list[str]:
        return [
            one["zoneName"] for one in self._get("compute", "/os-availability-zone")["availabilityZoneInfo"]
        ]

    def make_trust(
        self, user: str, project: str, trustee: str, roles: Sequence[str], expires_s: float
    ) -> str:
        trust = {
            "trustor_user_id": user,
            "trustee_user_id": trustee,
            "project_id": project,
            "impersonation": True,
            "roles": [{"name": role} for role in roles],
        }
        with self._service("identity") as keystone:
            # keystone refuses two trusts that are alike down to the second at which they expire.
            for spread_s in EXPIRY_SPREADS_S:
                expires = datetime.fromtimestamp(math.ceil(expires_s) + secrets.randbelow(spread_s), UTC)
                body = {"trust": trust | {"expires_at": f"{expires:%Y-%m-%dT%H:%M:%S.%fZ}"}}
                if (response := keystone.post("/OS-TRUST/trusts", json=body)).status_code != 409:
                    break
            if response.status_code in (400, 401, 403, 404):
                why = response.json()["error"]["message"]
                advice = _trust_advice(response.status_code, why)
                raise ApiError(403, "trust_refused", f"keystone refuses a trust: {why} {advice}".strip())
            return str(response.json()["trust"]["id"])

    def remove_trust(self, trust_id: str) -> None:
        """If this fails, the trust is left to expire."""
        with contextlib.suppress(ApiError), self._service("identity") as keystone:
            keystone.delete(f"/OS-TRUST/trusts/{trust_id}")

    def servers(self, other_project: str | None) -> list[dict[str, Any]]:
        """Those of a cell that does not answer are left out."""
        scope = {"all_tenants": "1", "project_id": other_project} if other_project else {}
        with self._service("compute", WITH_IMAGE_PROPERTIES) as nova:
            try:
                listed = list(nova.entries("/servers/detail", "servers", scope))
            except StatusError as error:
                if error.http_status == 401:
                    raise ApiError(403, "forbidden", "the compute service does not take your token") from None
                if error.http_status != 406:  # which says that Nova is too old for the microversion
                    raise
                listed = self._listed("servers", **scope)
        return [server for server in listed if "flavor" in server]

    def server(self, uuid: str) -> dict[str, Any] | None:
        """None if there is none that the caller may see."""
        with self._service("compute") as nova:
            response = nova.get(f"/servers/{quote(uuid)}")
            if response.status_code in (401, 403, 404):
                return None
            found = dict(response.json()["server"])
            # A server of a cell that does not answer has little more than its id.
            return found | {"flavor": found["flavor"], "metadata": found["metadata"]}

    def image_properties(self, server: Mapping[str, Any]) -> Mapping[str, Any]:
        """From Glance, if Nova is too old to show them. Empty if they cannot be found."""
        image = server["image"] or {"properties": {}}
        if "properties" in image:
            return dict(image["properties"])
        if image["id"] not in self._images:
            self._images[image["id"]] = {}
            with contextlib.suppress(ApiError):
                self._images[image["id"]] = self._get("image", f"/v2/images/{quote(image['id'])}")
        return self._images[image["id"]]

    def encrypted_volumes(self, other_project: str | None) -> set[str]:
        """Empty if Cinder does not answer."""
        scope = {"all_tenants": "1", "project_id": other_project} if other_project else {}
        with contextlib.suppress(ApiError), self._service("block-storage") as cinder:
            return {
                one["id"] for one in cinder.entries("/volumes/detail", "volumes", scope) if one["encrypted"]
            }
        return set()

    def _flavor(self, name: str) -> dict[str, Any]:
        return only(self._listed("flavors", is_public="none"), "flavor", name)

    def _listed(self, collection: str, **query: str) -> list[dict[str, Any]]:
        path = f"/{collection}/detail"
        return list(paging.entries(lambda one: self._get("compute", path, **one), collection, query))

    def _networks(self, fields: Mapping[str, Any]) -> Any:
        networks = fields.get("networks") or "auto"
        named = [] if isinstance(networks, str) else networks
        found = {name: self._named("network", "networks", name) for name in named}
        for name, network in found.items():
            if network.get("subnets") == []:
                raise bad_request(f"the network {name!r} has no subnet, so Nova would refuse the server")
        chosen = [{"uuid": found[name]["id"]} for name in named]
        chosen += [{"port": self._named("network", "ports", name)["id"]} for name in fields.get("ports", ())]
        return chosen or networks

    def _check_auto_network(self, project_id: str) -> None:
        """As Nova does when it is asked for the server: there must be one network, or a way to make one."""
        own = self._get("network", "/v2.0/networks", tenant_id=project_id, shared="False")
        shared = self._get("network", "/v2.0/networks", shared="True")
        names = sorted(
            one["name"] or one["id"] for one in own.get("networks", []) + shared.get("networks", [])
        )
        if len(names) > 1:
            some = ", ".join(map(repr, names[:MAX_NAMED]))
            raise bad_request(
                f"Nova cannot choose among your {len(names)} networks: name one, such as {some}"
            )
        topology = f"/v2.0/auto-allocated-topology/{quote(project_id)}"
        if not names and not self._get("network", topology, fields="dry-run"):
            raise bad_request(
                "your project has no network, and Neutron cannot make one: create one, or ask for `none`"
            )

    def _named(self, service: str, collection: str, name: str) -> dict[str, Any]:
        path = f"/{'v2' if service == 'image' else 'v2.0'}/{collection}"
        # Asked for singly, since glance leaves community and hidden images out of its lists.
        if name.replace("-", "").isalnum() and (found := self._get(service, f"{path}/{quote(name)}")):
            found = found if service == "image" else next(iter(found.values()))
            if isinstance(found, dict) and found.get("id") == name:
                return found
        listed = self._get(service, path, name=name).get(collection.replace("-", "_"), [])
        return only(listed, collection.removesuffix("s").replace("-", " "), name)

    def _get(self, service: str, path: str, **query: str) -> dict[str, Any]:
        """Empty if the service has no such thing."""
        key = (service, path, *query.items())
        if key not in self._answers:
            if len(self._answers) >= MAX_LOOKUPS:
                raise bad_request("it names too many different images, networks, ports and groups")
            with self._service(service) as client:
                response = client.get(path, params=query)
                if response.status_code == 401:
                    raise ApiError(403, "forbidden", f"the {service} service does not take your token")
                if response.status_code >= 500 or (service == "compute" and not response.ok):
                    raise ValueError(f"HTTP {response.status_code}")
                self._answers[key] = dict(response.json()) if response.ok else {}
        return dict(self._answers[key])

    @contextlib.contextmanager
    def _service(self, kind: str, microversion: str = MICROVERSION) -> Iterator[Transport]:
        versions: dict[str, Any] = {
            "compute": {"microversion": microversion},
            "identity": {"version": "3"},
        }
        try:
            yield Transport(
                self._session, kind, log=True, raise_exc=False, **self._where, **versions.get(kind, {})
            )
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            LOG.error("The %s service failed: %s", kind, " ".join(str(error).split()))
            raise ApiError(503, "cloud_unavailable", f"the {kind} service does not answer") from None


def only(found: Sequence[dict[str, Any]], what: str, name: str) -> dict[str, Any]:
    matches = [one for one in found if one["id"] == name] or [one for one in found if one["name"] == name]
    if len(matches) != 1:
        ids = ", ".join(one["id"] for one in matches[:MAX_NAMED]) + (", ..." * (len(matches) > MAX_NAMED))
        raise bad_request(
            f"more than one {what} is named {name!r}: give its id, which is one of {ids}"
            if matches
            else f"no {what} is named {name!r}"
        )
    return matches[0]


def _trust_advice(status: int, message: str) -> str:
    """keystone's errors have no codes, so the cause is told from their words."""
    words = message.lower().replace("_", " ")
    if status == 404 and "role" in words:
        return (
            "A trust can pass on only roles that keystone has on record for you, and those from the "
            "groups of a federated login are not. Ask the operator to give your own user the role in "
            "this project"
        )
    if status == 404 and "user" in words:
        return "If that is not you, it is the controller's user: ask the operator to restart the controller"
    if status == 403 and any(cause in words for cause in ("application credential", "delegat")):
        return "An application credential or a trust cannot make one: log in as yourself"
    return ""


def _check_image(image: Mapping[str, Any], flavor: Mapping[str, Any], volume_gb: int | None) -> None:
    if image["status"] != "active":
        raise bad_request(f"the image {image['name']!r} is {image['status']}")
    if flavor["ram"] < (image.get("min_ram") or 0):
        raise bad_request(
            f"the image needs {image['min_ram']} MB of memory, and the flavor has {flavor['ram']}"
        )
    disk_gb = volume_gb or flavor["disk"]
    least_gb = max(image.get("min_disk") or 0, (image.get("size") or 0) / 2**30)
    if 0 < disk_gb < least_gb:
        raise bad_request(f"the image needs a disk of {math.ceil(least_gb)} GB, and has {disk_gb}")
