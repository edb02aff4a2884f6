"""Which hosts could serve a request, if those that we put to sleep were in service.

It uses Nova's own request filters, query, filters and weighers. It claims, announces and records nothing.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from nova import exception
from nova.scheduler.filters.compute_filter import ComputeFilter

from nova_green import rpc
from nova_green.core.sleep.holds import Candidate
from nova_green.scheduler import explanation, groups, sleepers
from nova_green.scheduler.claims import CheckedPlacement
from nova_green.scheduler.fits import FitCounter
from nova_green.scheduler.private_nova import SchedulingPass, Summaries
from nova_green.scheduler.request import Request
from nova_green.scheduler.settings import CONF

# Loading a host costs a database query, so the other sleepers are read only if too few of these will do.
FIRST_SLEEPERS = 256
MIN_SPARE_SLEEPERS = 32  # for the other requests that are held at the same time
# Once the request itself is provided for, `FitCounter` may work this long on further hosts.
MAX_ROUNDS = 500


class Offer(NamedTuple):
    candidates: list[Candidate]  # best first
    nodes: dict[str, list[str]]  # the ids of each host's compute nodes


def can_serve(candidates: Sequence[Candidate], request: Request) -> bool:
    places = [min(candidate.fits, candidate.most) for candidate in candidates]
    together = groups.strict_policy(request.spec) == groups.AFFINITY
    return (max(places, default=0) if together else sum(places)) >= len(request.servers)


def dry_run(request: Request) -> Offer:
    try:
        offer: Offer = _DryRun(request).run(
            request.context, explanation.clone_for_dry_run(request.spec), request.servers
        )
    except exception.NoValidHost:
        return Offer([], {})
    return offer


class _DryRun(SchedulingPass):
    def __init__(self, request: Request) -> None:
        placement = CheckedPlacement(request.manager.placement_client, with_disabled_hosts=True)
        super().__init__(request.manager, placement)
        self._request = request
        self._asleep: set[str] = set()  # this and the next have the ids of compute nodes
        self._up: set[str] = set()
        # ComputeFilter would drop every host that is off. `_passing` does its work instead.
        self.host_manager: Any = copy.copy(request.manager.host_manager)
        self.host_manager.enabled_filters = [
            one for one in self.host_manager.enabled_filters if not isinstance(one, ComputeFilter)
        ]

    def choose(
        self, context: Any, spec: Any, servers: list[str], requests: Any, summaries: Summaries, *rest: Any
    ) -> Offer:
        context = context.elevated()
        in_service, disabled = sleepers.nodes_by_trait(summaries)
        first = in_service[: CONF.scheduler.max_placement_results] + disabled[:FIRST_SLEEPERS]
        states = self._passing(context, spec, requests, {node: summaries[node] for node in first})
        found = sum(state.uuid in self._asleep for state in states)
        if (others := disabled[FIRST_SLEEPERS:]) and found < len(servers) + MIN_SPARE_SLEEPERS:
            states += self._passing(context, spec, requests, {node: summaries[node] for node in others})
        ranked = [weighed.obj for weighed in self.host_manager.get_weighed_hosts(states, spec)]
        return self._offer(spec, ranked, FitCounter(self.host_manager, spec, len(servers), summaries))

    def _passing(self, context: Any, spec: Any, requests: Any, summaries: Summaries) -> list[Any]:
        awake, asleep = [], []
        for state in self.host_states(context, spec, summaries):
            if not requests.get(state.uuid):
                continue
            state.allocation_candidates = list(requests[state.uuid])
            is_up = self.servicegroup_api.service_is_up(state.service)
            if is_up:
                self._up.add(state.uuid)
            if sleepers.is_sleeper(state.service, is_up, sleepers.has_disabled_trait(summaries, state.uuid)):
                sleepers.show_as_enabled(state)
                self._asleep.add(state.uuid)
                asleep.append(state)
            elif is_up and not state.service["disabled"]:
                awake.append(state)
        groups.refresh(context, self.placement_client, spec, self._request.servers, awake + asleep)
        # Apart, or GreenFilter would drop busy hosts in favour of sleepers, which need not wake for that.
        passing = [self.host_manager.get_filtered_hosts(part, spec, 0) for part in (awake, asleep) if part]
        return [state for part in passing for state in part or ()]

    def _offer(self, spec: Any, ranked: list[Any], counter: FitCounter) -> Offer:
        servers, policy = self._request.servers, groups.strict_policy(spec)
        by_host: dict[str, Candidate] = {}
        nodes: dict[str, list[str]] = {}
        is_provided_for = False
        # The hosts in service come first, so that the limits below never leave one of them out.
        for state in sorted(ranked, key=lambda state: state.uuid in self._asleep)[: rpc.MAX_HOLD_CANDIDATES]:
            if counter.rounds >= MAX_ROUNDS and not is_provided_for:
                is_provided_for = can_serve(list(by_host.values()), self._request)
            fits = (counter.known(state) or 1) if is_provided_for else counter.count(state)
            if state.host in by_host:  # another node of the same service
                fits += by_host[state.host].fits
            is_limited = policy == groups.ANTI_AFFINITY
            most = groups.places_left(state, spec, servers) if is_limited else rpc.MAX_HOLD_SERVERS
            if fits > 0 and most > 0:
                sleeps, is_up = state.uuid in self._asleep, state.uuid in self._up
                by_host[state.host] = Candidate(state.host, fits, most, sleeps, is_up)
                nodes.setdefault(state.host, []).append(state.uuid)
        hosts = dict.fromkeys(state.host for state in ranked)
        return Offer([by_host[host] for host in hosts if host in by_host], nodes)
