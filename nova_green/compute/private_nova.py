"""PRIVATE API of nova-compute: every use of it is here, and tests/unit/test_private_parts.py checks it.

These parts are alike in Nova 29 to 34. Nova is not imported at the top, because `main` imports this first.
"""

import os
from collections.abc import Callable, Collection
from typing import Any


def watch_resource_tracker(
    tracker: Any, after_server: Callable[[Any], None], after_audit: Callable[[], None]
) -> None:
    """Call back when the tracker has counted one server, as at each claim, and when it has counted all.

    Raises AttributeError, and changes nothing, if this release of Nova counts in another way.
    """
    count_one, count_all = tracker._update_usage_from_instance, tracker._update_usage_from_instances

    def count_one_and_tell(context: Any, instance: Any, *args: Any, **kwargs: Any) -> Any:
        result = count_one(context, instance, *args, **kwargs)
        after_server(instance)
        return result

    def count_all_and_tell(*args: Any, **kwargs: Any) -> Any:
        result = count_all(*args, **kwargs)
        after_audit()
        return result

    tracker._update_usage_from_instance = count_one_and_tell
    tracker._update_usage_from_instances = count_all_and_tell


def tracked_uuids(tracker: Any) -> Collection[str]:
    return getattr(tracker, "tracked_instances", ())


def saved_vcpus_used(tracker: Any) -> float:
    """From the copy last saved, which is what the scheduler sees. The live one is reset at each audit."""
    nodes = list(tracker.old_resources.values())
    return sum(node.vcpus_used for node in nodes if node.obj_attr_is_set("vcpus_used"))


def amend_resources(driver: Any, amend: Callable[[Any], Any]) -> None:
    """Pass what the virt driver reports of a node through `amend`, on its way to the resource tracker."""
    from_driver = driver.get_available_resource
    driver.get_available_resource = lambda nodename: amend(from_driver(nodename))


def console_log(driver: Any, instance: Any) -> bytes | None:
    """The end of the log that virtlogd keeps, across its rotated files. None if the driver keeps no log."""
    if not hasattr(driver, "_get_console_log_path"):
        return None
    path = driver._get_console_log_path(instance)
    # The driver reads a missing file as an empty one, which would say that the guest printed nothing.
    return bytes(driver._get_console_output_file(instance, path)) if os.path.exists(path) else None
