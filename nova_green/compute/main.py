"""`nova-green-compute`: nova-compute with our manager."""

from typing import Any

from nova_green import nova_service

OURS = "nova_green.compute.manager.GreenComputeManager"
STOCK = "nova.compute.manager.ComputeManager"


def make_manager(*args: Any, **kwargs: Any) -> Any:
    """Stands in for the manager's class."""
    return nova_service.manager_class("compute", OURS, STOCK)(*args, **kwargs)


def main() -> None:
    nova_service.run("compute", f"{__name__}.make_manager")
