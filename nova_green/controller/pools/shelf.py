"""The calls to Nova that pools need. Each failure that may pass comes out as CloudError."""

from nova_green.controller.cloud import Server
from nova_green.controller.gateway import cloud_errors, server_of
from nova_green.controller.nova_calls import NovaCalls, refusal_of


class Shelf(NovaCalls):
    @cloud_errors()
    def servers(self, project_id: str) -> list[Server]:
        entries = self._gateway.pages("/servers/detail", "servers", all_tenants=1, project_id=project_id)
        return [server_of(entry) for entry in entries if "flavor" in entry]

    @cloud_errors()
    def is_gone(self, server: str) -> bool:
        return bool(self._call("GET", f"/servers/{server}", 404).status_code == 404)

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
        """Its request and its user, from Nova's record of actions, which lists the newest first."""
        marker: dict[str, str] = {}
        path = f"/servers/{server}/os-instance-actions"
        while actions := self._call("GET", path, params=marker).json()["instanceActions"]:
            for action in actions:
                if action["action"] == "shelve":
                    return action["request_id"], action["user_id"]
            marker = {"marker": actions[-1]["request_id"]}
        return "", ""
