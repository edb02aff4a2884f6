"""Asking Cinder which volumes are encrypted.

Nova opens such a volume with the token of whoever asked for the move or the unshelve, and Barbican gives the
key only to the owner's project. So neither can succeed with the controller's token.
"""

from collections.abc import Collection, Mapping
from typing import Any

from keystoneauth1 import exceptions, session

from nova_green import paging
from nova_green.controller.cloud.objects import CloudError
from nova_green.transport import Transport

# keystoneauth also finds Cinder under the older types: volumev3, volumev2, volume and block-store.
SERVICE_TYPE = "block-storage"
MAX_VOLUMES_READ_SINGLY = 10


def attached_volumes(server: Mapping[str, Any]) -> tuple[str, ...]:
    """The ids in Nova's details of a server. They include the volume that it boots from."""
    return tuple(sorted(volume["id"] for volume in server.get("os-extended-volumes:volumes_attached", ())))


class VolumeApi:
    """It calls nothing when asked about no volumes, so a cloud needs no Cinder for that."""

    def __init__(self, login: session.Session, **where: Any) -> None:
        """`login` must have the role `admin`, in any project. `where` is the interface and the region."""
        self._cinder = Transport(login, SERVICE_TYPE, **where)

    def encrypted(self, volumes: Collection[str]) -> list[str]:
        """Those that are encrypted. Raises CloudError unless Cinder shows every one of `volumes`."""
        known = self.encryption(volumes)
        if unknown := sorted(set(volumes) - known.keys()):
            raise CloudError(f"Cinder does not show volume {unknown[0]}")
        return sorted(volume for volume in known if known[volume])

    def encryption(self, volumes: Collection[str]) -> dict[str, bool]:
        """Whether each is encrypted. One that Cinder does not have, or hides from us, is left out."""
        return {volume: entry["encrypted"] for volume, entry in self.details(volumes).items()}

    def details(self, volumes: Collection[str]) -> dict[str, dict[str, Any]]:
        """What Cinder shows of each, by id."""
        wanted = set(volumes)
        try:
            if len(wanted) > MAX_VOLUMES_READ_SINGLY:
                # For an admin, Cinder reads the value of a filter as a Python literal, which may be a list.
                entries = [
                    entry
                    for query in paging.id_filters(wanted, lambda ids: {"id": repr(ids)})
                    for entry in self._cinder.entries(
                        "/volumes/detail", "volumes", {"all_tenants": 1, **query}
                    )
                ]
            else:
                replies = [self._cinder.call("GET", f"/volumes/{volume}", 404) for volume in sorted(wanted)]
                entries = [reply.json()["volume"] for reply in replies if reply.ok]
            return {
                entry["id"]: entry | {"encrypted": bool(entry["encrypted"])}
                for entry in entries
                if entry["id"] in wanted
            }
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            raise CloudError(f"Cinder gives no answer: {' '.join(str(error).split())}") from error
