"""Which busy servers to move to where their watts are cheapest.

A curve rises steeply from idle and then flattens, so work costs less on a few warm hosts than on many cool
ones. Each move must pay for itself, so a cloud under steady load comes to rest.
"""

from typing import NamedTuple

import numpy as np

from nova_green.core import cost
from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.migration.planner import (
    MOVE_W,
    Drain,
    Hosts,
    Servers,
    awake_anyway,
    move_s,
    server_loads,
)
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.power import CURVE_POINTS, power_w
from nova_green.core.sleep.planner import EFFICIENCY_STEP
from nova_green.core.units import HOUR_S

# Of the load limit. Busy servers have peaks, and saving watts must not overload the host that they share.
LOAD_MARGIN = 0.6
MAX_SOURCES = 64  # tried in one plan, the most promising first
MAX_SWAP_TARGETS = 4
PLANS_OF_REST = 6
SHARES = (0.01, 0.5, 1.0)  # of a stretch of a curve, at which its slope is looked at


class _Step(NamedTuple):
    """A busy server's move. If `idle` is given, that server must first go to `idle_target` to make room."""

    server: int
    target: int
    added_w: float
    price_w: float
    idle: int | None = None
    idle_target: int | None = None


class Rebalancer:
    """Usual loads change slowly, so after a plan that finds nothing, the next few are left out."""

    def __init__(self, settings: ConsolidationSettings) -> None:
        self._settings, self._due_s = settings, -np.inf

    def plan(self, hosts: Hosts, servers: Servers, now_s: float) -> list[Drain]:
        if now_s < self._due_s:
            return []
        drains = plan_rebalance(hosts, servers, self._settings)
        self._due_s = now_s if drains else now_s + PLANS_OF_REST * self._settings.plan_interval_s
        return drains


def plan_rebalance(hosts: Hosts, servers: Servers, settings: ConsolidationSettings) -> list[Drain]:
    """For when no host is to be emptied or relieved.

    Of a swap, only the move that makes room is listed. The plan after it finds the other.
    """
    if not settings.rebalance:
        return []
    balancing = _Balancing(hosts, servers, settings)
    drains: list[Drain] = []
    for source in balancing.sources():
        if sum(len(drain.moves) for drain in drains) >= settings.max_moves_per_hour:
            break
        drains += balancing.unload(source)
    return drains


class _Balancing:
    """The cloud as it will be after the moves accepted so far."""

    def __init__(self, hosts: Hosts, servers: Servers, settings: ConsolidationSettings) -> None:
        self._hosts, self._servers, count = hosts, servers, len(hosts.cpus)
        self._loads = loads = server_loads(hosts, servers)
        self._free = hosts.capacity.total - hosts.capacity.used
        self._usual = np.bincount(servers.host, loads.usual, count).astype(float)
        self._peaks = np.maximum(loads.now, loads.usual)
        self._spare_cpus = LOAD_MARGIN * hosts.cpus * settings.load_limit_pct / 100
        self._spare_cpus -= np.maximum(hosts.busy_cpus, self._usual)
        self._open = hosts.may_receive & hosts.capacity.used.any(axis=1) & ~hosts.draining & ~hosts.overloaded
        self._may_leave = self._open[servers.host] & servers.movable & loads.known
        self._may_leave &= np.logical_not(servers.cold)
        self._host_of = servers.host.copy()
        self._received = np.zeros(count, dtype=bool)

        # What a move must save, for as long as the server is expected to stay.
        self._stays_h = np.clip(servers.age_s, 1.0, settings.horizon_s) / HOUR_S
        self._copying_wh = MOVE_W / HOUR_S * move_s(servers.ram_gb, servers.disk_gb)
        self._price_w = (self._copying_wh + settings.min_gain_wh) / self._stays_h
        # A server also pays its share of the idle watts of a host that could otherwise be emptied.
        sized, mix = cost.hosts_and_mix(hosts.capacity, hosts.cpus, hosts.busy_cpus, hosts.curves_w)
        self._mix = mix
        holds = np.minimum(np.minimum(sized.vcpus, sized.ram_gb / mix.gb_per_vcpu), hosts.cpus / mix.use)
        self._idle_w_per_vcpu = hosts.curves_w[:, 0] * ~awake_anyway(hosts, servers) / np.maximum(holds, 1.0)

        self._promising = self._find_promising()

    def _find_promising(self) -> Mask:
        """The servers whose move could pay at best. In a balanced cloud there are few, so a plan is quick."""
        hosts, servers, usual = self._hosts, self._servers, self._loads.usual
        everywhere, promising = np.arange(len(hosts.cpus)), self._may_leave
        spare = np.maximum(self._spare_cpus, 1e-6)
        targets = np.flatnonzero(self._open & (self._spare_cpus > 0))
        least_w_per_cpu = min(
            (self._change_w(targets, spare[targets] * share) / (spare[targets] * share)).min(initial=1e9)
            for share in SHARES
        )
        slopes_w = np.diff(hosts.curves_w, axis=1) * (CURVE_POINTS - 1) / hosts.cpus[:, None]
        most_w_per_cpu = slopes_w.max(axis=1)
        for _ in range(2):
            gain_w = usual * (most_w_per_cpu[servers.host] - EFFICIENCY_STEP * least_w_per_cpu)
            gain_w += (
                self._idle_w_per_vcpu[servers.host] * servers.vcpus * (usual > self._mix.use * servers.vcpus)
            )
            promising = promising & (gain_w > self._price_w)
            # No more load than theirs can leave, so only that stretch of each curve counts.
            load = np.maximum(np.bincount(servers.host, usual * promising, len(everywhere)), 1e-6)
            most_w_per_cpu = np.max(
                [self._change_w(everywhere, -load * one) / (-load * one) for one in SHARES], axis=0
            )
        return np.asarray(promising)

    def sources(self) -> list[int]:
        """The hosts on which work is dearest come first."""
        promising = np.unique(self._servers.host[self._promising])
        usual = self._usual[promising]
        w_per_cpu = -self._change_w(promising, -usual) / np.maximum(usual, 1e-9)
        return list(promising[np.argsort(-w_per_cpu, kind="stable")][:MAX_SOURCES].tolist())

    def unload(self, source: int) -> list[Drain]:
        """Its busiest servers, as many as gain most. The last to leave a host often saves the most."""
        if self._received[source]:
            return []
        servers, usual = self._servers, self._loads.usual
        busy = np.flatnonzero((self._host_of == source) & self._promising & self._may_leave)
        steps: list[_Step] = []
        gains_w, savings_w, before_w = [0.0], [0.0], float(self._power_w([source], self._usual[[source]])[0])
        for server in busy[np.argsort(-usual[busy], kind="stable")].tolist():
            if (step := self._best_step(server, source)) is None:
                continue
            self._apply(step, source, 1)
            steps.append(step)
            freed_w = before_w - float(self._power_w([source], self._usual[[source]])[0])
            freed_w += self._idle_w_per_vcpu[source] * sum(servers.vcpus[one.server] for one in steps)
            added_w = sum(one.added_w for one in steps)
            savings_w.append(freed_w - added_w)
            # Curves of one model differ a little, which is no reason to move.
            gains_w.append(freed_w - EFFICIENCY_STEP * added_w - sum(one.price_w for one in steps))
        kept = int(np.argmax(gains_w))
        for step in reversed(steps[kept:]):
            self._apply(step, source, -1)
        if not kept:
            return []
        self._open[source] = False
        self._received[[step.target for step in steps[:kept]]] = True
        return self._as_drains(source, steps[:kept], savings_w[kept])

    def _as_drains(self, source: int, steps: list[_Step], saving_w: float) -> list[Drain]:
        """The saving is shared among the steps by their load."""
        moves: dict[int, list[tuple[int, int]]] = {}
        savings: dict[int, Floats] = {}
        loads = self._loads.usual[[step.server for step in steps]]
        for step, share in zip(steps, (loads / loads.sum()).tolist(), strict=True):
            host, server, target = source, step.server, step.target
            if step.idle is not None and step.idle_target is not None:
                host, server, target = step.target, step.idle, step.idle_target
            moves.setdefault(host, []).append((server, target))
            gain_wh = saving_w * share * self._stays_h[step.server] - self._copying_wh[server]
            savings[host] = savings.get(host, np.zeros(2)) + np.array((saving_w * share, gain_wh))
        return [
            Drain(host, its, float(savings[host][0]), float(savings[host][1]), rebalance=True)
            for host, its in moves.items()
        ]

    def _best_step(self, server: int, source: int) -> _Step | None:
        servers = self._servers
        targets = np.flatnonzero(self._accepting(server, source))
        added_w = self._added_w(targets, server)
        fits = (self._free[targets] >= servers.size[server] - 1e-9).all(axis=1)
        best: _Step | None = None
        # Among equals, the warmest.
        for slot in np.lexsort((-self._usual[targets], added_w.round(3)))[:MAX_SWAP_TARGETS].tolist():
            if fits[slot]:
                break
            if best := self._swap(server, int(targets[slot]), float(added_w[slot])):
                break
        if fits.any():
            slot = int(np.lexsort((-self._usual[targets], added_w.round(3), ~fits))[0])
            plain = _Step(server, int(targets[slot]), float(added_w[slot]), float(self._price_w[server]))
            if best is None or plain.added_w + plain.price_w <= best.added_w + best.price_w:
                return plain
        return best

    def _swap(self, server: int, target: int, added_w: float) -> _Step | None:
        """With the server whose leaving costs least, of those that would make enough room."""
        servers, usual = self._servers, self._loads.usual
        there = np.flatnonzero((self._host_of == target) & self._may_leave & (usual < usual[server] / 2))
        there = there[(self._free[target] + servers.size[there] >= servers.size[server] - 1e-9).all(axis=1)]
        if not len(there):
            return None
        idle = int(there[np.argmin(self._price_w[there] + usual[there] * added_w / usual[server])])
        has_room = (self._free >= servers.size[idle] - 1e-9).all(axis=1)
        homes = np.flatnonzero(self._accepting(idle, target) & has_room)
        if not len(homes):
            return None
        # Of the hosts where it costs about the least it takes the coolest, and leaves the warm to others.
        home_w = self._added_w(homes, idle)
        slot = int(np.lexsort((self._usual[homes], home_w.round()))[0])
        # If going back would pay, the next plan could give it its room again, and so on for ever.
        was_w = self._idle_w_per_vcpu[target] * servers.vcpus[idle]
        was_w -= self._change_w(np.array([target]), -usual[idle])[0]
        if home_w[slot] - was_w >= self._price_w[idle] / 2:
            return None
        added_w += float(home_w[slot] - usual[idle] * added_w / usual[server])
        price_w = float(self._price_w[server] + self._price_w[idle])
        return _Step(server, target, added_w, price_w, idle, int(homes[slot]))

    def _accepting(self, server: int, source: int) -> Mask:
        """The hosts that may take the server, if they have room."""
        hosts, servers = self._hosts, self._servers
        able = self._open & hosts.compatible[hosts.kind[source]][hosts.kind]
        able &= servers.allowed[servers.needs[server]] & (self._spare_cpus >= self._peaks[server])
        able &= (hosts.capacity.largest >= servers.size[server]).all(axis=1)
        if servers.apart[server] >= 0:
            # Where the others are now counts too, as their moves may not have ended.
            mates = servers.apart == servers.apart[server]
            able[self._host_of[mates]] = able[servers.host[mates]] = False
        able[source] = False
        return np.asarray(able)

    def _added_w(self, targets: Ints, server: int) -> Floats:
        work_w = self._change_w(targets, self._loads.usual[server])
        return np.asarray(work_w + self._idle_w_per_vcpu[targets] * self._servers.vcpus[server])

    def _change_w(self, among: Ints, added_cpus: Floats) -> Floats:
        usual = self._usual[among]
        return self._power_w(among, usual + added_cpus) - self._power_w(among, usual)

    def _power_w(self, among: Ints | list[int], busy_cpus: Floats) -> Floats:
        return power_w(self._hosts.curves_w[among], busy_cpus / self._hosts.cpus[among])

    def _apply(self, step: _Step, source: int, sign: int) -> None:
        """Or undo it, with a sign of -1. What leaves a host frees nothing there until its move has ended."""
        moves = [(step.server, source, step.target)]
        if step.idle is not None and step.idle_target is not None:
            moves.append((step.idle, step.target, step.idle_target))
        for server, old, new in moves:
            self._usual[[old, new]] += sign * self._loads.usual[server] * np.array((-1, 1))
            self._free[new] -= sign * self._servers.size[server]
            self._spare_cpus[new] -= sign * self._peaks[server]
            self._host_of[server], self._may_leave[server] = (new, False) if sign > 0 else (old, True)
