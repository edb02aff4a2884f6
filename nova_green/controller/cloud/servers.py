"""The calls to Nova about users' servers: those that jobs and pools share, and those for shelving."""

from typing import Any

from keystoneauth1 import session

from nova_green import paging
from nova_green.controller.cloud.gateway import MICROVERSION, Gateway, cloud_errors, server_of
from nova_green.controller.cloud.objects import CloudError, Server
from nova_green.controller.cloud.snapshots import SnapshotApi
from nova_green.controller.cloud.volumes import VolumeApi, attached_volumes
from nova_green.transport import StatusError, Transport

MAX_MESSAGE_CHARS = 500


class ServerClient:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._admin = gateway, gateway.session
        self._nova = self._compute(self._admin)
        self._snapshots = SnapshotApi(self._admin, **gateway.where)

    @cloud_errors()
    def own_user(self) -> str:
        return str(self._admin.get_user_id())

    @cloud_errors()
    def offload(self, server: str) -> None:
        self._call("POST", f"/servers/{server}/action", 404, 409, json={"shelveOffload": None})

    def settle_snapshot(self, server: str, project_id: str, since_s: float, needed: bool) -> None:
        self._snapshots.settle(server, project_id, since_s, needed)

    def _act(self, server: str, action: str) -> Any:
        """The response, which may be a refusal."""
        return self._call("POST", f"/servers/{server}/action", 400, 403, 404, 409, json={action: None})

    def _compute(self, login: session.Session) -> Transport:
        return Transport(login, "compute", MICROVERSION, raise_exc=False, **self._gateway.where)

    def _call(self, method: str, path: str, *tolerated: int, **arguments: Any) -> Any:
        try:
            return self._nova.call(method, path, *tolerated, **arguments)
        except StatusError as error:
            # This error is logged, and Nova's own message may quote the user's data.
            raise CloudError(f"Nova answered {method} {path} with HTTP {error.http_status}") from None


def refusal_of(response: Any) -> str:
    """Nova's reason, or "" if it agreed."""
    return "" if response.ok else one_line(next(iter(response.json().values()))["message"])


def one_line(text: object) -> str:
    return " ".join(str(text).split())[:MAX_MESSAGE_CHARS]


class ShelveClient(ServerClient):
    @cloud_errors()
    def servers(self, project_id: str) -> list[Server]:
        entries = self._gateway.pages("/servers/detail", "servers", all_tenants=1, project_id=project_id)
        return [server_of(entry) for entry in entries if "flavor" in entry]

    @cloud_errors()
    def is_gone(self, server: str) -> bool:
        return bool(self._call("GET", f"/servers/{server}", 404).status_code == 404)

    @cloud_errors()
    def has_encrypted_volume(self, server: str) -> bool:
        """It is asked afresh each time, since a volume can be attached even to a shelved server."""
        volumes = attached_volumes(self._call("GET", f"/servers/{server}").json()["server"])
        return bool(VolumeApi(self._admin, **self._gateway.where).encrypted(volumes))

    @cloud_errors()
    def shelve(self, server: str) -> tuple[str, str]:
        """The id of the request, and Nova's reason if it refuses."""
        response = self._act(server, "shelve")
        return response.headers["X-OpenStack-Request-Id"], refusal_of(response)

    @cloud_errors()
    def unshelve(self, server: str) -> str:
        return refusal_of(self._act(server, "unshelve"))

    @cloud_errors()
    def last_shelve(self, server: str) -> tuple[str, str]:
        """The request and the user of the latest shelve, from Nova's actions, which come newest first."""
        path, key = f"/servers/{server}/os-instance-actions", "instanceActions"
        next_page = paging.by_marker(key, "request_id")
        for action in paging.entries(
            lambda one: self._call("GET", path, params=one).json(), key, {}, next_page
        ):
            if action["action"] == "shelve":
                return action["request_id"], action["user_id"]
        return "", ""
