"""Requests that wait for a host to wake, as with nova-green-scheduler.

A held VM is taken out of the order of arrivals, and put back when its host is awake. The engine then places
it like any other, and its lifetime starts.
"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.sleep.holds import Candidate, HeldRequest, Part, Shares
from nova_green_sim.cloud.constraints import NO_GROUP
from nova_green_sim.cloud.engine import ARRIVED, DEPARTED, State, World, open_hosts


class Wait(NamedTuple):
    vm: int
    arrived_s: float
    ended_s: float  # when it was placed, or refused

    @property
    def length_s(self) -> float:
        return self.ended_s - self.arrived_s


class Waker(Protocol):
    w_per_vcpu: Floats  # by host: the cheapest is woken first

    def failed(self) -> Mask:
        """The hosts that did not wake."""

    def wake_now(self, host: int, now_s: float) -> None:
        """Does nothing to a host that is waking or shutting down."""

    def nearly_awake(self) -> Mask:
        """The hosts that are out of service, but need no power-on."""


@dataclass
class _Held:
    vm: int
    arrived_s: float
    lifetime_s: float
    parts: list[Part] = field(default_factory=list)  # empty while earlier requests have every sleeper

    @property
    def host(self) -> int | None:
        return int(self.parts[0].candidate.host) if self.parts else None


_ONE_VM = HeldRequest(1, ())


def holding(world: World) -> World:
    """For one run, which changes the times and the order of the VMs that it holds."""
    trace = world.trace._replace(arrival_s=world.trace.arrival_s.copy(), end_s=world.trace.end_s.copy())
    return world._replace(
        trace=trace, arrivals=world.arrivals.copy(), departures=world.departures.copy(), holds=True
    )


class Holds:
    """`world` comes from `holding`."""

    def __init__(self, world: World, state: State, waker: Waker, max_hold_s: float) -> None:
        self.log: list[Wait] = []
        self.waiting: list[_Held] = []  # oldest first
        self._world, self._state, self._waker, self._max_hold_s = world, state, waker, max_hold_s
        self._shares = Shares()
        self._place_to: Callable[[float], None]

    def advancer(self, place_to: Callable[[float], None]) -> Callable[[float], None]:
        """`place_to`, which stops at a request that fits no awake host, and goes on when that is held."""
        self._place_to = place_to
        arrivals, arrival_s, progress = (
            self._world.arrivals,
            self._world.trace.arrival_s,
            self._state.progress,
        )

        def place_or_hold(until_s: float) -> None:
            place_to(until_s)
            while progress[ARRIVED] < len(arrivals) and arrival_s[arrivals[progress[ARRIVED]]] <= until_s:
                self._hold(int(arrivals[progress[ARRIVED]]))
                place_to(until_s)

        return place_or_hold

    def serve(self, now_s: float) -> None:
        """Call as soon as hosts have entered service, so that no newcomer takes what is promised."""
        if not self.waiting:
            return
        in_service = self._state.in_service
        unpromised = in_service.copy()
        unpromised[[held.host for held in self.waiting if held.host is not None]] = False
        before, self.waiting, self._shares = self.waiting, [], Shares()
        without_host, failed = [], self._waker.failed()
        for held in before:
            if now_s - held.arrived_s > self._max_hold_s:
                self._refuse(held, held.arrived_s + self._max_hold_s)
            elif held.host is None or failed[held.host] or not self._fits(held.vm, now_s)[held.host]:
                without_host.append(held)
            elif in_service[held.host]:
                self._place(held, now_s, among=unpromised | (np.arange(len(in_service)) == held.host))
            else:
                self._shares.promise(_ONE_VM, held.parts)
                self._waker.wake_now(held.host, now_s)  # it may have been shutting down until now
                self.waiting.append(held)
        for held in without_host:
            if self._fits(held.vm, now_s)[in_service].any():
                self._place(held, now_s, among=in_service)
            elif not self._wait_for_a_sleeper(held, now_s):
                self._refuse(held, now_s)
        self.waiting.sort(key=lambda held: held.arrived_s)

    def _hold(self, vm: int) -> None:
        world, trace = self._world, self._world.trace
        now_s = float(trace.arrival_s[vm])
        if self._wait_for_a_sleeper(_Held(vm, now_s, trace.end_s[vm] - now_s), now_s):
            trace.arrival_s[vm] = trace.end_s[vm] = np.inf
            _move(world.arrivals, vm, len(world.arrivals) - 1)
            _move(world.departures, vm, len(world.departures) - 1)
        else:
            self._state.progress[ARRIVED] += 1

    def _wait_for_a_sleeper(self, held: _Held, now_s: float) -> bool:
        """False if no host that is out of service could take it."""
        fits, best_first = self._fits(held.vm, now_s), np.argsort(self._waker.w_per_vcpu, kind="stable")
        usable = (fits > 0) & ~self._state.in_service & ~self._waker.failed()
        sleepers = best_first[usable[best_first]].tolist()
        if not sleepers:
            return False
        candidates = [Candidate(str(host), int(fits[host]), 1, sleeps=True, up=False) for host in sleepers]
        waking = set(map(str, np.flatnonzero(self._waker.nearly_awake()).tolist()))
        held.parts = self._shares.find(HeldRequest(1, candidates), waking)
        self._shares.promise(_ONE_VM, held.parts)
        if held.host is not None:
            self._waker.wake_now(held.host, now_s)
        self.waiting.append(held)
        return True

    def _fits(self, vm: int, now_s: float) -> Ints:
        """How many such VMs each host could take."""
        fleet, trace, state = self._world.fleet, self._world.trace, self._state
        by_cpu = (fleet.vcpus - state.vcpus_used) // max(trace.vcpus[vm], 1e-9)
        by_ram = (fleet.ram_gb - state.ram_used_gb + 1e-9) // max(trace.ram_gb[vm], 1e-9)
        fits = np.asarray(np.minimum(by_cpu, by_ram), dtype=np.int64)
        if not self._world.constraints.bind:
            return fits
        # Anything else that is promised the host might be of its group.
        most = fits if self._world.constraints.group[vm] == NO_GROUP else np.minimum(fits, 1)
        return most * open_hosts(self._world, state, vm, now_s)

    def _place(self, held: _Held, now_s: float, among: Mask) -> None:
        """The policy chooses among these hosts, of which one has space."""
        world, state = self._world, self._state
        departures, end_s = world.departures, now_s + held.lifetime_s
        place = bisect.bisect_left(
            departures, end_s, lo=int(state.progress[DEPARTED]), key=world.trace.end_s.__getitem__
        )
        _move(departures, held.vm, place)
        world.trace.end_s[held.vm] = end_s
        self._arrive_again(held, now_s)
        in_service = state.in_service.copy()
        state.in_service[:] = among
        self._place_to(now_s)
        state.in_service[:] = in_service

    def _refuse(self, held: _Held, time_s: float) -> None:
        self._arrive_again(held, time_s)
        self._state.progress[ARRIVED] += 1

    def _arrive_again(self, held: _Held, time_s: float) -> None:
        _move(self._world.arrivals, held.vm, int(self._state.progress[ARRIVED]))
        self._world.trace.arrival_s[held.vm] = time_s
        self.log.append(Wait(held.vm, held.arrived_s, time_s))


def _move(order: Ints, vm: int, place: int) -> None:
    """In place. The other VMs keep their order."""
    now_at = int((order == vm).argmax())
    between = slice(min(now_at, place), max(now_at, place) + 1)
    order[between] = np.roll(order[between], 1 if place < now_at else -1)
