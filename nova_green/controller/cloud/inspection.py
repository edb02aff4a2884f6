"""What a server's ports, volumes and image mean for a migration."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keystoneauth1 import exceptions, session

from nova_green import paging
from nova_green.controller.cloud.objects import CloudError, Server
from nova_green.controller.cloud.ports import MOVABLE_VNIC_TYPES, Port, PortApi
from nova_green.controller.cloud.volumes import VolumeApi, attached_volumes
from nova_green.core.flavors import image_tie, with_image
from nova_green.transport import Transport

LOG = logging.getLogger(__name__)

Entry = Mapping[str, Any]  # as an API shows a server, a volume or an image
INSPECTED_FIELDS = frozenset(
    {"id", "image", "addresses", "os-extended-volumes:volumes_attached", "OS-EXT-SRV-ATTR:root_device_name"}
)


class ServerInspector:
    """It remembers no answer, because a port or a volume can be attached at any time."""

    def __init__(self, login: session.Session, **where: Any) -> None:
        self._ports, self._volumes = PortApi(login, **where), VolumeApi(login, **where)
        self._glance = Transport(login, "image", **where)
        self._silent: set[str] = set()

    def inspect(self, servers: Sequence[tuple[Server, Entry]]) -> list[Server]:
        """Each with its `tie`, and with what its image adds to its flavor."""
        placed = [entry for server, entry in servers if server.host]
        ports = self._ask("Neutron", self._ports.ports, {entry["id"] for entry in placed})
        attached = {volume for entry in placed for volume in attached_volumes(entry)}
        volumes = self._ask("Cinder", self._volumes.details, attached)
        # Before release 31, Nova does not show the properties that it took from the image.
        unshown = {one["image"]["id"] for one in placed if one["image"] and "properties" not in one["image"]}
        # Nova itself refuses the moves that an image forbids, so none needs to wait for Glance.
        images = self._ask("Glance", self._images, unshown) or {}
        inspected = []
        for server, entry in servers:
            properties = _image_properties(entry, images, volumes or {})
            lasting = _unknown_ports(entry, ports) or _volume_tie(entry, volumes) or _image_tie(properties)
            tie = lasting or _port_tie(entry, ports or {})
            flavor = replace(server.flavor, extra_specs=with_image(server.flavor.extra_specs, properties))
            tied = replace(server, flavor=flavor, tie=tie, tie_is_only_live=bool(tie) and not lasting)
            inspected.append(tied if server.host else server)
        return inspected

    def _ask(
        self, service: str, read: Callable[[Collection[str]], dict[str, Any]], ids: Collection[str]
    ) -> dict[str, Any] | None:
        """None if it does not answer."""
        if not ids:
            return {}
        try:
            answer = read(ids)
        except CloudError as error:
            if service not in self._silent:
                LOG.warning("Servers cannot be checked for a move: %s", error)
            self._silent.add(service)
            return None
        self._silent.discard(service)
        return answer

    def _images(self, ids: Collection[str]) -> dict[str, Entry]:
        """A deleted image is left out."""
        found: dict[str, Entry] = {}
        try:
            # Glance lists either the hidden images or the others, and community images only if asked to.
            for hidden in ("false", "true"):
                for batch in paging.batches(set(ids) - found.keys()):
                    query = {"id": f"in:{','.join(batch)}", "limit": len(batch)}
                    query |= {"visibility": "all", "os_hidden": hidden}
                    images = self._glance.call("GET", "/v2/images", params=query).json()["images"]
                    found |= {image["id"]: image for image in images}
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            raise CloudError(f"Glance gives no answer: {' '.join(str(error).split())}") from error
        return found


def _unknown_ports(server: Entry, ports: Mapping[str, list[Port]] | None) -> str:
    check = f"Try `openstack port list --server {server['id']}` as the user of [green_nova]"
    if ports is None:
        return f"Neutron does not answer, so its ports are not known. {check}"
    # Neutron leaves out what its policy hides from us, without a word.
    if server.get("addresses") and server["id"] not in ports:
        return f"it has an address, but Neutron shows no port for it. {check}"
    return ""


def _port_tie(server: Entry, ports: Mapping[str, list[Port]]) -> str:
    for port in ports.get(server["id"], ()):
        if port.vnic_type not in MOVABLE_VNIC_TYPES:
            return (
                f"its port {port.id} has the type {port.vnic_type}, which a live migration would unplug. "
                f"If its owner accepts a reboot, move it with `openstack server migrate {server['id']}`"
            )
    return ""


def _volume_tie(server: Entry, volumes: Mapping[str, Entry] | None) -> str:
    for volume in attached_volumes(server):
        if volumes is None or volume not in volumes:
            cause = "does not answer" if volumes is None else "does not show it"
            return (
                f"its volume {volume} may be encrypted, and Cinder {cause}. "
                f"Try `openstack volume show {volume}` as the user of [green_nova]"
            )
        if volumes[volume]["encrypted"]:
            return (
                f"its volume {volume} is encrypted, and only its own project can read the key. An admin of "
                f"that project can move it with `openstack server migrate --live-migration {server['id']}`"
            )
    return ""


def _image_tie(properties: Entry) -> str:
    tie = image_tie(properties)
    return f"its image has {tie}" if tie else ""


def _image_properties(server: Entry, images: Mapping[str, Entry], volumes: Mapping[str, Entry]) -> Entry:
    if image := server["image"]:
        return dict(image["properties"] if "properties" in image else images.get(image["id"], {}))
    root = server["id"], server.get("OS-EXT-SRV-ATTR:root_device_name")
    for volume in (volumes.get(one, {}) for one in attached_volumes(server)):
        if any((one.get("server_id"), one.get("device")) == root for one in volume.get("attachments", ())):
            return dict(volume.get("volume_image_metadata", {}))
    return {}
