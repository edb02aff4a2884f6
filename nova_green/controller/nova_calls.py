"""Plain calls about users' servers, which jobs and pools share."""

from typing import Any

from keystoneauth1 import adapter, session

from nova_green.controller.cloud import CloudError
from nova_green.controller.gateway import MICROVERSION, Gateway, cloud_errors

MAX_MESSAGE_CHARS = 500


class NovaCalls:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._admin = gateway, gateway.session
        self._nova = self._compute(self._admin)

    @cloud_errors()
    def own_user(self) -> str:
        return str(self._admin.get_user_id())

    @cloud_errors()
    def offload(self, server: str) -> None:
        self._call("POST", f"/servers/{server}/action", 404, 409, json={"shelveOffload": None})

    def _act(self, server: str, action: str) -> Any:
        """The response, which may be a refusal."""
        return self._call("POST", f"/servers/{server}/action", 400, 403, 404, 409, json={action: None})

    def _compute(self, who: session.Session) -> adapter.Adapter:
        return adapter.Adapter(
            who,
            service_type="compute",
            default_microversion=MICROVERSION,
            raise_exc=False,
            **self._gateway.where,
        )

    def _call(self, method: str, path: str, *tolerated: int, **arguments: Any) -> Any:
        # Not logged even for debugging: the answers hold users' data and consoles.
        response = self._nova.request(path, method, log=False, **arguments)
        if not response.ok and response.status_code not in tolerated:
            raise CloudError(f"Nova answered {method} {path} with HTTP {response.status_code}")
        return response


def refusal_of(response: Any) -> str:
    """Nova's reason, or "" if it agreed."""
    return "" if response.ok else one_line(next(iter(response.json().values()))["message"])


def one_line(text: object) -> str:
    return " ".join(str(text).split())[:MAX_MESSAGE_CHARS]
