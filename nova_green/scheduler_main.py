"""`nova-green-scheduler`: nova-scheduler with our manager.

It is outside the package `scheduler`, which imports Nova before Nova could choose eventlet or threads.
"""

from typing import Any

from nova_green import nova_service

OURS = "nova_green.scheduler.manager.GreenSchedulerManager"
STOCK = "nova.scheduler.manager.SchedulerManager"


def make_manager(*args: Any, **kwargs: Any) -> Any:
    """Stands in for the manager's class."""
    return nova_service.manager_class("scheduler", OURS, STOCK)(*args, **kwargs)


def main() -> None:
    nova_service.run("scheduler", f"{__name__}.make_manager")
