"""What python-openstackclient asks of a plugin. Every `openstack` command imports this, so it stays light."""

import argparse
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nova_green.client import Client

API_NAME = "green"
API_VERSION_OPTION = "os_green_api_version"
DEFAULT_API_VERSION = "1"
API_VERSIONS = {"1": "nova_green.client.Client"}


def build_option_parser(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument(
        "--os-green-api-version",
        metavar="<green-api-version>",
        default=os.environ.get("OS_GREEN_API_VERSION") or DEFAULT_API_VERSION,
        help=f"nova-green API version, default={DEFAULT_API_VERSION} (Env: OS_GREEN_API_VERSION)",
    )
    return parser


def make_client(manager: Any) -> "Client":
    """This becomes `client_manager.green`. The endpoint is looked up only when a request is sent."""
    from nova_green.client import SERVICE_TYPE, Client

    # The key `nova_green_endpoint_override` of clouds.yaml, which `nova-green` also obeys.
    override = manager.get_configuration().get(f"{SERVICE_TYPE.replace('-', '_')}_endpoint_override")
    return Client.from_session(manager.session, override, manager.interface, manager.region_name)
