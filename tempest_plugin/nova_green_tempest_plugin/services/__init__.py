"""The clients of version 1 of the API. A client manager has them in `nova_green_v1`."""

from nova_green_tempest_plugin.services.operator_client import OperatorClient
from nova_green_tempest_plugin.services.project_client import ProjectClient

__all__ = ["OperatorClient", "ProjectClient"]
