"""Logging in to a cloud, and reading from its other services."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nova_green.client.errors import ApiError
from nova_green.errors import GreenError, missing_extra

if TYPE_CHECKING:
    from keystoneauth1.session import Session

TIMEOUT_S = 90  # Nova waits 60 s for a cell that does not answer


@dataclass(frozen=True)
class SessionCloud:
    """A keystoneauth session, with the few methods of openstacksdk's `CloudRegion` that the client calls."""

    session: "Session"
    interface: str
    region_name: str | None

    def get_session(self) -> "Session":
        return self.session

    def get_interface(self) -> str:
        return self.interface

    def get_region_name(self) -> str | None:
        return self.region_name

    def get_session_endpoint(self, service_type: str) -> str | None:
        from keystoneauth1.exceptions import CatalogException

        try:
            return self.session.get_endpoint(
                service_type=service_type, interface=self.interface, region_name=self.region_name
            )
        except CatalogException:
            return None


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
    cloud: Any,
    service_type: str,
    path: str,
    query: Mapping[str, Any],
    microversion: str | None = None,
    version: str | None = None,
) -> dict[str, Any]:
    """The answer of another of the cloud's services to a GET."""
    from keystoneauth1 import exceptions

    from nova_green.transport import Transport

    where = {"interface": cloud.get_interface(), "region_name": cloud.get_region_name() or None}
    session = cloud.get_session()
    service = Transport(session, service_type, microversion, version=version, **where)
    try:
        return dict(service.get(path, params=query, timeout=session.timeout or TIMEOUT_S).json())
    except (exceptions.ClientException, ValueError, TypeError) as error:
        message = f"{service_type}: GET {path}: {' '.join(str(error).split())}"
        raise ApiError(message, getattr(error, "http_status", None)) from error
