"""PRIVATE API of nova-scheduler: every use of it is here, and tests/unit/test_private_parts.py checks it.

These parts are alike in Nova 29 to 34.
"""

import copy
import functools
from collections.abc import Callable, Iterable
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any

import oslo_messaging
from nova import service
from nova.scheduler import manager

DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"

Summaries = dict[str, Any]  # Placement's provider summaries, by the provider's id


class SchedulingPass(manager.SchedulerManager):
    """One run of Nova's own `select_destinations`, with public names for the steps that we change.

    It shares the parts of the service's manager, and lives for one run, so requests share no state of ours.
    """

    def __init__(self, service_manager: Any, placement: Any) -> None:
        self.__dict__.update(vars(service_manager))
        self._green_placement = placement

    @property
    def placement_client(self) -> Any:
        return self._green_placement

    def run(self, context: Any, spec: Any, servers: list[str], alternates: bool = False) -> Any:
        """What `choose` returns. Nova changes `spec`."""
        try:
            return self.select_destinations(
                context,
                spec_obj=spec,
                instance_uuids=servers,
                return_objects=True,
                return_alternates=alternates,
            )
        except oslo_messaging.ExpectedException as wrapped:
            raise wrapped.exc_info[1] from None

    def choose(
        self, context: Any, spec: Any, servers: list[str], requests: Any, summaries: Summaries, *rest: Any
    ) -> Any:
        """All that follows the query to Placement. `requests` has each provider's allocation requests."""
        return super()._select_destinations(context, spec, servers, requests, summaries, *rest)

    def host_states(self, context: Any, spec: Any, summaries: Summaries) -> Iterable[Any]:
        return super()._get_all_host_states(context, spec, summaries)

    def _select_destinations(self, *args: Any) -> Any:
        return self.choose(*args)

    def _get_all_host_states(self, *args: Any) -> Any:
        return self.host_states(*args)


def include_disabled_hosts(resources: Any) -> None:
    """Change a query for allocation candidates. Its limit goes too, or the hosts we want might be cut off."""
    resources._root_forbidden = resources._root_forbidden - {DISABLED_TRAIT}
    resources._limit = None


@functools.cache
def call_before_stop(callback: Callable[[Any], None]) -> None:
    """Call back with the manager when a service begins to stop.

    Before 34, Nova tells the manager only after every call in progress has ended.
    """
    stop = service.Service.stop

    def tell_and_stop(self: Any, *args: Any, **kwargs: Any) -> Any:
        callback(self.manager)
        return stop(self, *args, **kwargs)

    service.Service.stop = tell_and_stop


def claim_for_new_consumer(client: Any, *args: Any, **kwargs: Any) -> Any:
    """Nova's claim without its first call, which reads the allocations that the server already has.

    If it has any, as in an evacuation, Placement refuses the claim and Nova raises AllocationUpdateFailed.
    """
    unasking = copy.copy(client)
    unasking.get = lambda *_, **__: SimpleNamespace(status_code=HTTPStatus.NOT_FOUND)
    return unasking.claim_resources(*args, **kwargs)
