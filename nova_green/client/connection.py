"""Finding the API, sending a request to it, and turning a refusal into an error."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from nova_green import paging
from nova_green.client.errors import ApiError, NotInstalled, Unavailable
from nova_green.client.login import TIMEOUT_S, SessionCloud, get_json

if TYPE_CHECKING:
    from keystoneauth1.session import Session

SERVICE_TYPE = "nova-green"

Json = dict[str, Any]


def quoted(name: str) -> str:
    """A name as one part of a URL's path. Dots are quoted too, or `..` would mean the parent."""
    return quote(name.strip(), safe="").replace(".", "%2E") or "%20"


class Connection:
    def __init__(self, cloud: Any, endpoint: str | None = None) -> None:
        """`cloud` is an openstacksdk `CloudRegion`. Without `endpoint`, keystone's catalogue gives it."""
        self._cloud, self._endpoint = cloud, endpoint

    @property
    def login(self) -> Any:
        """It has the `get_session`, `get_interface` and `get_region_name` of a `CloudRegion`."""
        return self._cloud

    @classmethod
    def from_session(
        cls,
        session: "Session",
        endpoint: str | None = None,
        interface: str | None = None,
        region_name: str | None = None,
    ) -> Self:
        """Use a keystoneauth session. `interface` and `region_name` choose among the catalogue's URLs."""
        return cls(SessionCloud(session, interface or "public", region_name or None), endpoint)

    def call(self, method: str, path: str, **arguments: Any) -> Json:
        """Send a request to a path below `/v1/`. The arguments are those of keystoneauth's `request`."""
        from keystoneauth1.exceptions import ClientException

        try:
            url, session = f"{self._root()}/v1/{path}", self._cloud.get_session()
            arguments.setdefault("timeout", session.timeout or TIMEOUT_S)
            response = session.request(url, method, raise_exc=False, **arguments)
        except ClientException as error:
            raise _failure(error) from error
        status = response.status_code
        failure = Unavailable if status >= 500 else ApiError
        try:
            if response.ok:
                return dict(response.json())
            refusal = response.json()["error"]
            raise failure(f"{refusal['message']} (HTTP {refusal['status']})", status, refusal.get("code"))
        except (ValueError, KeyError, TypeError):
            raise failure(f"{url} is not nova-green-api (HTTP {status})", status) from None

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        """The pages of a list. Each is requested only when the caller asks for it."""
        return paging.pages(lambda one: self.call("GET", path, params=one), query, _next_page)

    def nova(self, path: str, **query: Any) -> Json:
        """Nova's answer to a GET, with the same login."""
        return get_json(self._cloud, "compute", path, query)

    def keystone(self, path: str, **query: Any) -> Json:
        """Keystone's answer to a GET, with the same login."""
        return get_json(self._cloud, "identity", path, query, version="3")

    def token_project(self) -> Json | None:
        """The `id`, `name`, `domain_id` and `domain_name` of the login's project, if it names one."""
        from keystoneauth1.exceptions import ClientException

        session = self._cloud.get_session()
        if not hasattr(session.auth, "get_access"):
            return None
        try:
            token = session.auth.get_access(session)
        except ClientException as error:
            raise _failure(error) from error
        keys = ("id", "name", "domain_id", "domain_name")
        return {key: getattr(token, f"project_{key}") for key in keys} if token.project_id else None

    def _list(self, key: str, limit: int | None = None, **query: Any) -> Json:
        """The pages as one answer, which has at most `limit` entries under `key`."""
        entries: list[Json] = []
        for page in self.pages(key, limit=limit, **query):
            entries += page[key]
            if limit is not None and len(entries) >= limit:
                break
        return {name: value for name, value in page.items() if name != "next_marker"} | {key: entries[:limit]}

    def _root(self) -> str:
        url = self._endpoint or self._cloud.get_session_endpoint(SERVICE_TYPE)
        if not url:
            raise NotInstalled(
                f"keystone's catalogue has no {SERVICE_TYPE} endpoint: add one, or use --endpoint"
            )
        return str(url).rstrip("/").removesuffix("/v1")


def _failure(error: Exception) -> ApiError:
    from keystoneauth1 import exceptions

    message, status = " ".join(str(error).split()), getattr(error, "http_status", None)
    if isinstance(error, exceptions.ConnectionError | exceptions.HttpServerError):
        return Unavailable(message, status)
    return ApiError(f"keystone: {message}", status)


def _next_page(page: paging.Page, query: paging.Query) -> paging.Query | None:
    return None if page["next_marker"] is None else {"marker": page["next_marker"]}
