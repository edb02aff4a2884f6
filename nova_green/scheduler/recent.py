"""This worker's latest choices, so that simultaneous requests do not all aim at a host's last free place."""

import threading
import time
import weakref
from collections import deque
from typing import Any, NamedTuple

from nova_green.scheduler.explanation import Ranking

MAX_CHOICES = 256
CLAIM_S = 2.0  # a request is taken to have made its claim after this long
BUILD_S = 10.0  # and its host to have counted the server


class _Choice(NamedTuple):
    node: tuple[str, str]
    time_s: float
    thread: int
    state: "weakref.ref[Any]"  # a HostState lives only until its request is answered
    vcpus_seen: float  # in use on the host at the time
    vcpus: float
    ram_gb: float


class RecentChoices:
    def __init__(self) -> None:
        self._choices: deque[_Choice] = deque(maxlen=MAX_CHOICES)
        self._lock = threading.Lock()

    def reorder(self, ranking: Ranking) -> Ranking:
        """Put last the leading hosts that requests in progress are about to fill, and note the new leader."""
        now_s, thread, order = time.monotonic(), threading.get_ident(), ranking.order
        with self._lock:
            while self._choices and now_s - self._choices[0].time_s > BUILD_S:
                self._choices.popleft()
            contested = {
                choice.node
                for choice in self._choices
                if choice.thread != thread and now_s - choice.time_s <= CLAIM_S and choice.state() is not None
            }
            free = (n for n, index in enumerate(order) if not self._is_taken(ranking, index, contested))
            first = next(free, 0)
            state, request = ranking.states[order[first]], ranking.request
            self._choices.append(
                _Choice(
                    _node(state),
                    now_s,
                    thread,
                    weakref.ref(state),
                    state.vcpus_used,
                    request.vcpus,
                    request.ram_gb,
                )
            )
        return ranking._replace(order=order[first:] + order[:first]) if first else ranking

    def _is_taken(self, ranking: Ranking, index: int, contested: set[tuple[str, str]]) -> bool:
        state, hosts, request = ranking.states[index], ranking.hosts, ranking.request
        node = _node(state)
        if node not in contested:
            return False
        uncounted = [one for one in self._choices if one.node == node and one.vcpus_seen >= state.vcpus_used]
        vcpus = hosts.vcpus_used[index] + request.vcpus + sum(one.vcpus for one in uncounted)
        ram_gb = hosts.ram_used_gb[index] + request.ram_gb + sum(one.ram_gb for one in uncounted)
        return bool(vcpus > hosts.vcpus[index] or ram_gb > hosts.ram_gb[index])


def _node(state: Any) -> tuple[str, str]:
    return state.host, state.nodename
