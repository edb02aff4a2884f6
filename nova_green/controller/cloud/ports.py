"""Asking Neutron which ports servers have."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from keystoneauth1 import exceptions, session

from nova_green import paging
from nova_green.controller.cloud.objects import CloudError
from nova_green.transport import Transport

SERVICE_TYPE = "network"
# With these, the guest sees a virtual card, which moves with it. Every other type is passed through, and
# Nova's libvirt driver unplugs it for the length of a live migration.
MOVABLE_VNIC_TYPES = frozenset({"normal", "macvtap", "virtio-forwarder"})
# Neutron cannot filter by the type, and gives no pages unless it is asked for them.
_QUERY = {"fields": ["id", "device_id", "binding:vnic_type"], "limit": 1000}


class Port(NamedTuple):
    id: str
    vnic_type: str


class PortApi:
    def __init__(self, login: session.Session, **where: Any) -> None:
        """`login` must have the role `admin`, in any project. `where` is the interface and the region."""
        self._neutron = Transport(login, SERVICE_TYPE, **where)

    def ports(self, servers: Collection[str]) -> dict[str, list[Port]]:
        """By server. There are none if the catalogue has no Neutron."""
        found = defaultdict(list)
        try:
            for query in paging.id_filters(servers, lambda ids: {"device_id": ids}):
                for entry in self._neutron.entries("/v2.0/ports", "ports", {**_QUERY, **query}):
                    found[entry["device_id"]].append(
                        Port(entry["id"], entry.get("binding:vnic_type", "normal"))
                    )
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            if not isinstance(error, exceptions.EndpointNotFound) or self._has_another_interface():
                raise CloudError(f"Neutron gives no answer: {' '.join(str(error).split())}") from error
        return dict(found)

    def _has_another_interface(self) -> bool:
        try:
            return bool(self._neutron.get_endpoint(interface=["public", "internal", "admin"]))
        except exceptions.EndpointNotFound:
            return False
