"""Calling nova-green-api and Nova as the user who is logged in."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings
from django.http import HttpRequest
from horizon import exceptions, messages
from keystoneauth1 import session, token_endpoint
from openstack_dashboard.api import base, nova

from nova_green.client import ApiError, Client, Unavailable
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

TIMEOUT_S = 30  # a hung API must not hold Horizon's threads for long
DOWN = "The nova-green API does not answer. Try again later, and tell your operator if this lasts."
OTHER_DOWN = "A service of the cloud failed. Try again later, and tell your operator if this lasts."
# With these, our API works, and its message says what else does not.
EXPLAINED_OUTAGES = ("jobs_closed", "cloud_unavailable")

Found = TypeVar("Found")


class _Login(token_endpoint.Token):
    """The user's token, with the endpoints that Horizon chooses for the user's region."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__("", request.user.token.id)
        self._request = request

    def get_endpoint(self, session: Any, *, service_type: str | None = None, **others: Any) -> str | None:
        try:
            return str(base.url_for(self._request, service_type))
        except exceptions.ServiceCatalogException:
            return None


def connect(request: HttpRequest) -> Client:
    verify = not settings.OPENSTACK_SSL_NO_VERIFY and (settings.OPENSTACK_SSL_CACERT or True)
    return Client.from_session(session.Session(_Login(request), verify=verify, timeout=TIMEOUT_S))


def explain(error: GreenError) -> str:
    """What to tell the user. The cause of an outage names internal addresses, so it goes to the log."""
    if isinstance(error, Unavailable) and error.code not in EXPLAINED_OUTAGES:
        LOG.warning("nova-green-api is unavailable: %s", error)
        return DOWN
    if isinstance(error, ApiError) and error.status == 401:
        return "The cloud did not accept your login. Sign out, and sign in again."
    if isinstance(error, ApiError) and error.code is None:  # from Nova, or from a proxy
        LOG.warning("A request failed: %s", error)
        return OTHER_DOWN
    return f"The request failed: {error}."


def optional(request: HttpRequest, what: str, read: Callable[[], list[Found]]) -> list[Found]:
    """A list from another service, without which the page is still of use."""
    try:
        return read()
    except Exception as error:  # each of Horizon's clients has errors of its own
        LOG.warning("Could not list the %s: %s", what, error)
        messages.warning(request, f"The {what} could not be listed.")
        return []


def server_names(request: HttpRequest, all_projects: bool = False) -> dict[str, str]:
    """By id. Nova lists no deleted servers, and no more than its own limit."""
    query = {"all_tenants": True} if all_projects else {}
    servers = optional(request, "names of servers", lambda: nova.server_list(request, query, False)[0])
    return {server.id: server.name for server in servers}


def flavor_choices(request: HttpRequest) -> list[tuple[str, str]]:
    flavors = optional(request, "flavors", lambda: nova.flavor_list(request))
    return [(one.id, one.name) for one in sorted(flavors, key=lambda one: (one.vcpus, one.ram, one.name))]
