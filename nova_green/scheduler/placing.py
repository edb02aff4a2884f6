"""Schedules a request for real, as Nova does, but leaves no host overfilled."""

import random
import time
from collections.abc import Collection, Iterable
from typing import Any

from nova import exception, objects

from nova_green.scheduler import explanation, groups, sleepers
from nova_green.scheduler.claims import CheckedPlacement
from nova_green.scheduler.private_nova import SchedulingPass, Summaries
from nova_green.scheduler.request import Request
from nova_green.scheduler.settings import CONF

# Requests that race may all give up their claims. Each then waits for a random part of these times.
RACE_PAUSES_S = (0.1, 0.2, 0.4, 0.8, 1.6, 2.0, 2.0, 2.0, 2.0, 2.0)
RIVAL_PAUSES_S = (0.1, 0.2, 0.4, 0.8, 1.6)


def place(request: Request, is_held: bool = False, admitted: Collection[str] = ()) -> Any:
    """Nova's lists of Selections. If it raises, it leaves no claim.

    `admitted` has the ids of compute nodes that may be used although we have not enabled them yet.
    """
    pauses_s = iter(RACE_PAUSES_S)
    while True:
        attempt = _Attempt(request, is_held, admitted)
        try:
            return attempt.place()
        except exception.NoValidHost:
            pause_s = next(pauses_s, None)
            if pause_s is None or not attempt.placement_client.lost_a_race:
                raise
        time.sleep(random.uniform(0, pause_s))


class _Attempt(SchedulingPass):
    def __init__(self, request: Request, is_held: bool, admitted: Collection[str]) -> None:
        placement = CheckedPlacement(request.manager.placement_client, with_disabled_hosts=bool(admitted))
        super().__init__(request.manager, placement)
        self._request, self._is_held, self._admitted = request, is_held, admitted
        self._cached_instances: dict[str, dict[str, Any]] = {}  # by compute node

    def place(self) -> Any:
        request, placement = self._request, self.placement_client
        spec = request.spec.obj_clone()
        explanation.keep_back(spec)
        try:
            selections = self.run(request.context, spec, request.servers, request.alternates)
            chosen = [selection for selection, *_alternates in selections]
            if self._is_held:
                self._check_held(spec, chosen)
            self._record(spec, dict(zip(request.servers, chosen, strict=True)))
        except exception.NoValidHost:
            raise
        except Exception:
            placement.give_up_all(request.context)
            raise
        return selections

    def host_states(self, context: Any, spec: Any, summaries: Summaries) -> Iterable[Any]:
        if self._admitted:
            states = list(self._with_admitted(context, spec, summaries))
        else:
            states = list(super().host_states(context, spec, summaries))
        if spec.instance_group is not None:
            # Nova notes each choice for a group in a cache that outlives the request, even if the request
            # fails. The next attempt would find its own servers there.
            for state in states:
                self._cached_instances[state.uuid] = state.instances
                state.instances = dict(state.instances)
        if self._is_held:
            groups.refresh(context, self.placement_client, spec, self._request.servers, states)
        return states

    def _with_admitted(self, context: Any, spec: Any, summaries: Summaries) -> Iterable[Any]:
        """Other disabled hosts are dropped here, since a request that forces a host skips the filters."""
        in_service, _ = sleepers.nodes_by_trait(summaries)
        nodes = {*in_service[: CONF.scheduler.max_placement_results], *(summaries.keys() & self._admitted)}
        for state in super().host_states(context, spec, {node: summaries[node] for node in nodes}):
            is_up = self.servicegroup_api.service_is_up(state.service)
            has_trait = sleepers.has_disabled_trait(summaries, state.uuid)
            is_ready = is_up and sleepers.is_sleeper(state.service, is_up, has_trait)
            if state.uuid in self._admitted and is_ready:
                sleepers.show_as_enabled(state)
                yield state
            elif not (has_trait or state.service["disabled"]):
                yield state

    def _record(self, spec: Any, chosen: dict[str, Any]) -> None:
        for server, selection in chosen.items():
            if (cached := self._cached_instances.get(selection.compute_node_uuid)) is not None:
                cached.setdefault(server, objects.Instance(uuid=server))
        explanation.send_kept(spec, chosen)

    def _check_held(self, spec: Any, chosen: list[Any]) -> None:
        request, placement = self._request, self.placement_client
        if request.is_deleted():
            placement.give_up_all(request.context)
            raise exception.NoValidHost(reason="")
        # If both gave way, they could meet again and again. So the one with the lower id waits.
        pauses_s = iter(RIVAL_PAUSES_S)
        while rivals := groups.rivals(request.context.elevated(), placement, spec, request.servers, chosen):
            pause_s = next(pauses_s, None)
            if pause_s is None or min(rivals) < min(request.servers):
                placement.give_up_all(request.context)
                placement.lost_a_race = True
                raise exception.NoValidHost(reason="")
            time.sleep(pause_s)
