"""A client of nova-green-api, with the user's own credentials."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from nova_green import paging
from nova_green.errors import GreenError, missing_extra

SERVICE_TYPE = "nova-green"
TIMEOUT_S = 90  # Nova waits 60 s for a cell that does not answer


class Unavailable(GreenError):
    """The same request may succeed later."""


def quoted(name: str) -> str:
    """A name as one part of a URL's path. Dots are quoted too, or `..` would mean the parent."""
    return quote(name.strip(), safe="").replace(".", "%2E") or "%20"


def open_cloud(name: str | None) -> Any:
    """openstacksdk's view of a cloud, with credentials that are complete but not yet tried."""
    try:
        import yaml
        from keystoneauth1.exceptions import ClientException
        from openstack.config import OpenStackConfig
        from openstack.exceptions import SDKException
    except ImportError as error:
        raise missing_extra(error, "client") from error
    try:
        cloud = OpenStackConfig(app_name="nova-green").get_one(name)
        session = cloud.get_session()
    except yaml.MarkedYAMLError as error:
        raise GreenError(f"not valid YAML: {' '.join(str(error.problem_mark).split())}") from None
    except (ClientException, SDKException) as error:
        raise GreenError(f"no usable credentials in OS_* or clouds.yaml: {error}") from error
    session.timeout = session.timeout or TIMEOUT_S
    return cloud


def get_json(
    cloud: Any, service_type: str, path: str, query: Mapping[str, Any], microversion: str | None = None
) -> dict[str, Any]:
    """The answer of another of the cloud's services to a GET."""
    from keystoneauth1 import exceptions

    from nova_green.transport import Transport

    where = {"interface": cloud.get_interface(), "region_name": cloud.get_region_name() or None}
    service = Transport(cloud.get_session(), service_type, microversion, **where)
    try:
        return dict(service.get(path, params=query).json())
    except (exceptions.ClientException, ValueError, TypeError) as error:
        raise GreenError(f"{service_type}: GET {path}: {' '.join(str(error).split())}") from error


class NotInstalled(GreenError):
    """The cloud has no nova-green-api."""


class Client:
    def __init__(self, cloud: Any, endpoint: str | None) -> None:
        self._cloud, self._endpoint = cloud, endpoint

    def call(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        from keystoneauth1 import exceptions

        try:
            url = f"{self._root()}/v1/{path}"
            response = self._cloud.get_session().request(url, method, raise_exc=False, **arguments)
        except (exceptions.ConnectionError, exceptions.HttpServerError) as error:
            raise Unavailable(" ".join(str(error).split())) from error
        except exceptions.ClientException as error:
            raise GreenError(f"keystone: {' '.join(str(error).split())}") from error
        failure = Unavailable if response.status_code >= 500 else GreenError
        try:
            if response.ok:
                return dict(response.json())
            refusal = response.json()["error"]
            raise failure(f"{refusal['message']} (HTTP {refusal['status']})")
        except (ValueError, KeyError, TypeError):
            raise failure(f"{url} is not nova-green-api (HTTP {response.status_code})") from None

    def pages(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        return paging.pages(lambda one: self.call("GET", path, params=one), query, _next_page)

    def nova(self, path: str, **query: Any) -> dict[str, Any]:
        return get_json(self._cloud, "compute", path, query)

    def _root(self) -> str:
        cloud = self._cloud
        url = self._endpoint or cloud.get_session_endpoint(SERVICE_TYPE)
        if not url:
            raise NotInstalled(
                f"keystone's catalogue has no {SERVICE_TYPE} endpoint: add one, or use --endpoint"
            )
        return str(url).rstrip("/").removesuffix("/v1")


def _next_page(page: paging.Page, query: paging.Query) -> paging.Query | None:
    return None if page["next_marker"] is None else {"marker": page["next_marker"]}
