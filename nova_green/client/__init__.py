"""A client of nova-green-api, with the user's own credentials. See docs/reference/python-client.md."""

from nova_green.client.connection import SERVICE_TYPE, Json, quoted
from nova_green.client.errors import ApiError, NotInstalled, Unavailable
from nova_green.client.login import TIMEOUT_S, get_json, open_cloud
from nova_green.client.routes import Client

__all__ = [
    "SERVICE_TYPE",
    "TIMEOUT_S",
    "ApiError",
    "Client",
    "Json",
    "NotInstalled",
    "Unavailable",
    "get_json",
    "open_cloud",
    "quoted",
]
