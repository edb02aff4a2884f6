"""Reading a cloud. Apart from the login, every request is a GET."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from nova_green.client import SERVICE_TYPE, Client, Unavailable
from nova_green.errors import GreenError
from nova_green.ladder.facts import Cloud


def survey(connect: Callable[[], Client], endpoint: str | None) -> Cloud:
    """What cannot be read is left unknown, and `problems` says why."""
    cloud = Cloud()
    with _noting(cloud, "The cloud was not read"):
        client = connect()
        login = client.login
        service_types = _service_types(login)
        cloud.region = login.get_region_name() or None
        cloud.has_ironic = "baremetal" in service_types
        cloud.api_is_registered = SERVICE_TYPE in service_types
        with _noting(cloud, "Nova was not read"):
            cloud.services = client.nova("/os-services")["services"]
            cloud.aggregates = client.nova("/os-aggregates")["aggregates"]
        if endpoint or cloud.api_is_registered:
            with _noting(cloud, "nova-green-api was not read"):
                _ask_api(cloud, client)
    return cloud


def _service_types(login: Any) -> set[str]:
    """Those that have an endpoint in the login's region."""
    from keystoneauth1.exceptions import ClientException

    session = login.get_session()
    if not hasattr(session.auth, "get_access"):
        raise GreenError("the credentials are not those of a keystone login")
    try:
        catalogue = session.auth.get_access(session).service_catalog
    except ClientException as error:
        raise GreenError(f"keystone: {' '.join(str(error).split())}") from error
    found = catalogue.get_endpoints(region_name=login.get_region_name() or None)
    return {service_type for service_type, endpoints in found.items() if endpoints}


def _ask_api(cloud: Cloud, client: Client) -> None:
    try:
        pages = list(client.pages("hosts"))
    except Unavailable:
        cloud.api_is_down = True
        raise
    cloud.hosts, cloud.controller = (
        [host for page in pages for host in page["hosts"]],
        pages[-1]["controller"],
    )
    schedulers = client.call("GET", "schedulers")
    cloud.workers, cloud.latest_decisions = schedulers["workers"], schedulers["latest_decisions"]
    cloud.plan = client.call("GET", "plan")["plan"]
    cloud.rates = client.call("GET", "rates")["rates"]


@contextlib.contextmanager
def _noting(cloud: Cloud, outcome: str) -> Iterator[None]:
    try:
        yield
    except GreenError as error:
        cloud.problems.append(f"{outcome}: {str(error).rstrip('.')}.")
