"""How many servers like the requested one a host can take."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from nova_green import rpc
from nova_green.scheduler import explanation
from nova_green.scheduler.private_nova import Summaries

# A host that takes this many servers, and all of the request's, is taken to be limited only by Placement.
MIN_ROUNDS = 32

Amounts = Counter[tuple[str, str]]  # by provider and resource class


class FitCounter:
    """Places one server after another on a HostState, and runs Nova's filters each time, as Nova would.

    That respects NUMA cells, devices and limits on servers. Hosts that are alike are tried only once.
    """

    def __init__(self, host_manager: Any, spec: Any, count: int, summaries: Summaries) -> None:
        self._host_manager, self._spec, self._count, self._summaries = host_manager, spec, count, summaries
        self._by_shape: dict[Hashable, int] = {}
        self.rounds = 0  # a measure of the work done so far

    def known(self, state: Any) -> int | None:
        return self._by_shape.get(self._shape(state))

    def count(self, state: Any) -> int:
        """`state` must have passed the filters, and is used up afterwards."""
        shape = self._shape(state)
        if shape not in self._by_shape:
            self._by_shape[shape] = min(self._fill(state), rpc.MAX_HOLD_SERVERS)
        return self._by_shape[shape]

    def _fill(self, state: Any) -> int:
        spec, taken = explanation.clone_for_dry_run(self._spec), Amounts()
        rounds = max(self._count, MIN_ROUNDS)
        for placed in range(rounds):
            self.rounds += 1
            # Within one request, Nova claims only a host's first allocation candidate.
            usable = state.allocation_candidates[:1] if self._count > 1 else state.allocation_candidates
            candidate = next((one for one in usable if self._times(one, taken) > 0), None)
            if candidate is None:
                return placed
            taken += _amounts(candidate)
            for group in spec.requested_resources or ():
                group.provider_uuids = candidate["mappings"][group.requester_id]
            state.consume_from_request(spec)
            if not self._host_manager.get_filtered_hosts([state], spec, placed + 1):
                return placed + 1
        return rounds + sum(self._times(one, taken) for one in state.allocation_candidates[:1])

    def _times(self, candidate: Any, taken: Amounts) -> int:
        """How many more times Placement would grant this allocation request."""
        times = []
        for (provider, name), amount in _amounts(candidate).items():
            inventory = self._summaries[provider]["resources"][name]
            times.append((inventory["capacity"] - inventory["used"] - taken[provider, name]) // amount)
        return int(min(times))

    def _shape(self, state: Any) -> Hashable:
        wants_devices = self._spec.pci_requests and self._spec.pci_requests.requests
        wants_cells = self._spec.numa_topology and state.numa_topology
        return (
            tuple(self._times(one, Amounts()) for one in state.allocation_candidates),
            frozenset(aggregate.id for aggregate in state.aggregates),
            state.num_instances,
            state.num_io_ops,
            repr(state.numa_topology.cells) if wants_cells else None,
            repr(state.pci_stats.pools) if wants_devices and state.pci_stats else None,
        )


def _amounts(candidate: Any) -> Amounts:
    parts = candidate["allocations"].items()
    return Amounts({(provider, name): n for provider, part in parts for name, n in part["resources"].items()})
