"""The snapshots that Nova takes when the controller shelves a server.

Nova creates one in the project of whoever asked, and only shares it with the server's project. So it would
use our quota, and stay behind when the owner unshelves or deletes the server: Nova then tries to delete it
with the owner's token, and ignores Glance's refusal.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from keystoneauth1 import exceptions, session

from nova_green.controller.cloud.objects import CloudError
from nova_green.core.units import HOUR_S
from nova_green.transport import Transport

CLOCK_SKEW_S = HOUR_S
TIMEOUT_S = 20.0
PATCH_HEADERS = {"Content-Type": "application/openstack-images-v2.1-json-patch"}


class SnapshotApi:
    def __init__(self, login: session.Session, **where: Any) -> None:
        self._login, self._glance = login, Transport(login, "image", **where)

    def settle(self, server: str, project_id: str, since_s: float, needed: bool) -> None:
        """Give the server's project what we shelved since then, or delete it if the server cannot need it.

        Call it only when the shelve is over. Glance checks an upload against the owner's quota, and a shelve
        that fails there has already shut the server down.
        """
        try:
            for image in self._own_snapshots(server, since_s):
                path = f"/v2/images/{image['id']}"
                # With 409, another server uses its data. It then stays, and counts against the project.
                if (
                    not needed
                    and self._glance.call("DELETE", path, 404, 409, timeout=TIMEOUT_S).status_code != 409
                ):
                    continue
                fields = {"/owner": project_id, "/visibility": "private"}
                changes = [{"op": "replace", "path": key, "value": value} for key, value in fields.items()]
                self._glance.call(
                    "PATCH", path, 404, json=changes, headers=dict(PATCH_HEADERS), timeout=TIMEOUT_S
                )
        except (exceptions.ClientException, KeyError, TypeError, ValueError) as error:
            cause = f"HTTP {error.http_status}" if isinstance(error, exceptions.HttpError) else repr(error)
            raise CloudError(
                f"The snapshot of server {server} cannot be given to project {project_id} ({cause}). "
                f"If this lasts, find it with `openstack image list --property instance_uuid={server}`, and "
                "change its project, or delete it if the server is no longer shelved"
            ) from None

    def _own_snapshots(self, server: str, since_s: float) -> Iterator[dict[str, Any]]:
        wanted = {
            "instance_uuid": server,
            "image_type": "snapshot",
            "owner": self._login.get_project_id(),
            "user_id": self._login.get_user_id(),
        }
        for image in self._glance.call("GET", "/v2/images", params=wanted, timeout=TIMEOUT_S).json()[
            "images"
        ]:
            # Checked again, because an image may be deleted on this evidence.
            matches = all(image.get(key) == value for key, value in wanted.items())
            is_recent = datetime.fromisoformat(image["created_at"]).timestamp() >= since_s - CLOCK_SKEW_S
            # A queued one has got no data, but counts as an image all the same.
            is_at_rest = image["status"] in ("active", "queued")
            if matches and is_recent and is_at_rest and (image["name"] or "").endswith("-shelved"):
                yield image
