"""Which hosts each held request waits for. Requests are served in the order in which they came."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    """A host that could take some of a request's servers, as the scheduler saw it."""

    host: str
    fits: int  # how many such servers its free resources allow, NUMA cells and devices included
    most: int  # how many of them the request's server group allows
    sleeps: bool  # we have taken it out of service. Otherwise it takes servers now
    up: bool  # its nova-compute runs


class HeldRequest(NamedTuple):
    count: int  # type: ignore[assignment]  # of servers
    candidates: Sequence[Candidate]  # best first
    group: str | None = None  # its server group, if that has the policy anti-affinity or affinity
    together: bool = False  # the policy is affinity


class Part(NamedTuple):
    """The servers of one request that are meant for one host."""

    candidate: Candidate
    servers: int


class Shares:
    """How much of each host is promised to earlier requests.

    A server takes 1/`fits` of a host. That is its largest share of any resource, so servers of different
    flavors always fit together if their shares add up to at most 1.
    """

    def __init__(self) -> None:
        self._taken: dict[str, float] = defaultdict(float)
        self._members: dict[str | None, Counter[str]] = defaultdict(Counter)

    def promise(self, request: HeldRequest, parts: Sequence[Part]) -> None:
        for candidate, servers in parts:
            self._taken[candidate.host] += servers / candidate.fits
            if request.group:
                self._members[request.group][candidate.host] += servers

    def find(
        self,
        request: HeldRequest,
        waking: Container[str] = (),
        own: Container[str] = (),
        last_resort: Container[str] = (),
        stopping: Container[str] = (),
    ) -> list[Part]:
        """Hosts for all of its servers, with as few wakes as their order allows. Empty if there are too few.

        `own` are the hosts that it was given before. `stopping` must finish their shutdown before they wake.
        """

        def rank(candidate: Candidate) -> int:
            if candidate.host in last_resort:
                return 5
            if candidate.host in own:
                return 0
            if not candidate.sleeps:
                return 1
            if candidate.host in stopping:
                return 4
            return 2 if candidate.host in waking or candidate.host in self._taken else 3

        parts: list[Part] = []
        left = request.count
        for candidate in sorted(request.candidates, key=rank):
            servers = min(left, self._space(request, candidate))
            if servers == left:
                return [*parts, Part(candidate, servers)]
            if servers > 0 and not request.together:
                parts.append(Part(candidate, servers))
                left -= servers
        return []

    def _space(self, request: HeldRequest, candidate: Candidate) -> int:
        members = self._members[request.group]
        if request.together and members and candidate.host not in members:
            return 0
        free_share = 1 - self._taken.get(candidate.host, 0.0)
        return min(math.floor(free_share * candidate.fits + 1e-9), candidate.most - members[candidate.host])


def assign(requests: Sequence[HeldRequest], waking: Container[str] = ()) -> list[list[Part]]:
    """The hosts of each request, oldest request first."""
    shares, assigned = Shares(), []
    for request in requests:
        assigned.append(shares.find(request, waking))
        shares.promise(request, assigned[-1])
    return assigned
