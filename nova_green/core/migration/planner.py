"""Which servers to move, so that hosts can sleep or stop being overloaded.

Allocations decide what fits. Measured load only predicts watts, and keeps targets under the load limit.
"""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core import cost
from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.power import power_w
from nova_green.core.sleep import headroom
from nova_green.core.sleep.headroom import Capacity, Demand
from nova_green.core.sleep.planner import EFFICIENCY_STEP, HYSTERESIS
from nova_green.core.units import HOUR_S

# A live migration copies memory at about 1 GB a second, after a fixed set-up.
MOVE_S_PER_GB, MOVE_SETUP_S = 1.0, 10.0
MOVE_S_PER_DISK_GB = 5.0  # a local disk is copied too, at an assumed 200 MB a second
MOVE_W = 60.0  # drawn by the two hosts together for the copying; an assumption
# Waiting lets young servers end by themselves. These waits are weighed against moving now.
WAITS_S = (900.0, HOUR_S, 4 * HOUR_S)
# Relief aims this far below the limit, so that the next wobble does not call for another move.
RELIEF_MARGIN = 0.9
MIN_SAVING_W = 10.0  # less is within the error of a fitted curve
NEAREST_TARGETS = 48  # tried first, as nearly every server fits one of them
ALIKE_CPUS = 0.5  # loads that differ by less are packed as one
MIN_WATCHED_S = HOUR_S  # a server's own use is believed after this long
IDLE_SHARE = 0.5  # of the cloud's usual use, below which a server counts as idle


class Hosts(NamedTuple):
    """The hosts. Capacity in use includes both ends of every move under way."""

    capacity: Capacity
    cpus: Floats
    busy_cpus: Floats
    curves_w: Floats
    sleep_w: Floats
    awake: Mask  # counts as headroom
    asleep: Mask  # could be woken to replace headroom that a drain removes
    may_receive: Mask  # where waking is instant, sleeping hosts too
    may_drain: Mask  # it could sleep if it were empty, and all that is on it is in `Servers`
    draining: Mask
    overloaded: Mask  # for long enough to act on
    kind: Ints  # hosts of one kind share cell, zone, CPU and hypervisor
    compatible: Mask  # [source kind, target kind]
    min_awake: Sequence[tuple[Mask, int]] = ()  # the operator's: that many of these hosts stay awake


class Servers(NamedTuple):
    """One that is moving now is listed at its target, and as immovable."""

    host: Ints
    size: Floats  # [server, resource]
    vcpus: Floats
    ram_gb: Floats
    age_s: Floats
    movable: Mask
    apart: Ints  # its anti-affinity group, or -1
    needs: Ints  # its row of `allowed`
    allowed: Mask  # [row, host]: where its traits and aggregates let it run
    disk_gb: Floats | float = 0.0  # what a move has to copy
    # Its own use, as its host's sampler has measured it. `GuestUse` explains them, and NaN is unknown.
    busy_cpus: Floats | float = np.nan
    usual_cpus: Floats | float = np.nan
    watched_s: Floats | float = 0.0
    cold: Mask | bool = False  # it moves only by a cold migration, which is kept for emptying a host


class Drain(NamedTuple):
    host: int
    moves: list[tuple[int, int]]  # server, target
    saving_w: float
    gain_wh: float  # over the time that the host would have stayed on, less the moves' own energy
    relief: bool = False  # the host is overloaded, and only some servers leave
    rebalance: bool = False  # some servers leave, so that work is done where its watts are cheapest

    @property
    def empties(self) -> bool:
        return not (self.relief or self.rebalance)


class Loads(NamedTuple):
    """Busy CPUs by server."""

    now: Floats  # these add up to the load of each host
    usual: Floats
    known: Mask  # its usual load is its own, and not a share of its host's


def server_loads(hosts: Hosts, servers: Servers) -> Loads:
    """The servers whose own use is unknown share what is left of their host's load, by their size."""
    count, on = len(hosts.cpus), servers.host
    own = np.broadcast_to(servers.busy_cpus, on.shape)
    measured = ~np.isnan(own)
    own = np.where(measured, own, 0.0)
    left = np.maximum(hosts.busy_cpus - np.bincount(on, own, count), 0.0)
    vcpus = servers.vcpus * ~measured
    now = own + vcpus * (left / np.maximum(np.bincount(on, vcpus, count), 1e-9))[on]
    # The host's load is the later measurement. A little goes by size, in case all its servers were idle.
    weights = now + 1e-6 * servers.vcpus
    now = weights * (hosts.busy_cpus / np.maximum(np.bincount(on, weights, count), 1e-12))[on]
    known = (np.broadcast_to(servers.watched_s, on.shape) >= MIN_WATCHED_S) & ~np.isnan(servers.usual_cpus)
    return Loads(now, np.where(known, servers.usual_cpus, now), known)


def awake_anyway(hosts: Hosts, servers: Servers) -> Mask:
    """The hosts that no move can empty."""
    has_unmovable = np.bincount(servers.host, ~servers.movable, len(hosts.cpus)) > 0
    return np.asarray(hosts.capacity.used.any(axis=1) & (has_unmovable | ~hosts.may_drain))


def move_s(ram_gb: Floats, disk_gb: Floats | float = 0.0) -> Floats:
    return MOVE_SETUP_S + MOVE_S_PER_GB * ram_gb + MOVE_S_PER_DISK_GB * disk_gb


def plan_moves(
    hosts: Hosts,
    servers: Servers,
    demands: Sequence[Demand],
    settings: ConsolidationSettings,
    max_moves: float = np.inf,
) -> list[Drain]:
    """In the order to carry them out. The drain that passes `max_moves` is the last."""
    planning = _Planning(hosts, servers, demands, settings)
    drains: list[Drain] = []
    moves = 0
    for host, relief in planning.sources():
        # A drain that has begun is finished, whatever else there is to do.
        if moves >= max_moves and not hosts.draining[host]:
            break
        if drain := planning.relieve(host) if relief else planning.drain(host):
            drains.append(drain)
            moves += len(drain.moves)
    return drains


def next_moves(
    drains: Sequence[Drain],
    servers: Servers,
    moving: int,
    moving_groups: Collection[int],
    moves_last_hour: int,
    settings: ConsolidationSettings,
) -> list[tuple[Drain, int, int]]:
    """The moves to start now, within the budgets, as (drain, server, target)."""
    free = min(settings.max_concurrent_moves - moving, settings.max_moves_per_hour - moves_last_hour)
    chosen: list[tuple[Drain, int, int]] = []
    groups = set(moving_groups)
    for drain in drains:
        for server, target in drain.moves:
            if len(chosen) >= free:
                return chosen
            # Nova checks anti-affinity against where members are, not where they are going.
            if servers.apart[server] < 0 or servers.apart[server] not in groups:
                groups.add(servers.apart[server])
                chosen.append((drain, server, target))
    return chosen


class _Planning:
    """The cloud as it will be after the drains accepted so far."""

    def __init__(
        self, hosts: Hosts, servers: Servers, demands: Sequence[Demand], settings: ConsolidationSettings
    ) -> None:
        self._hosts, self._servers, self._settings = hosts, servers, settings
        count = len(hosts.cpus)
        self._free = hosts.capacity.total - hosts.capacity.used
        self._busy = hosts.busy_cpus.astype(float)
        self._limit = hosts.cpus * settings.load_limit_pct / 100
        self._occupied = hosts.capacity.used.sum(axis=1) > 0
        self._received = np.zeros(count, dtype=bool)
        self._receiving = hosts.may_receive & ~hosts.draining & ~hosts.overloaded

        self._move_s = move_s(servers.ram_gb, servers.disk_gb)
        self._by_host = np.argsort(servers.host, kind="stable")
        self._starts = np.searchsorted(servers.host[self._by_host], np.arange(count + 1))
        self._has_unmovable = np.bincount(servers.host, ~servers.movable, count) > 0
        # A host that is still listed with servers that have ended may not be drained either, yet can sleep.
        self._held_awake = hosts.awake & ~hosts.may_drain & (np.diff(self._starts) == 0)
        self._server_busy, usual, known = server_loads(hosts, servers)
        self._cold = np.broadcast_to(servers.cold, servers.host.shape)
        self._group_hosts: dict[int, list[int]] = {}
        for server in np.flatnonzero(servers.apart >= 0).tolist():
            self._group_hosts.setdefault(int(servers.apart[server]), []).append(int(servers.host[server]))

        sized, mix = cost.hosts_and_mix(hosts.capacity, hosts.cpus, hosts.busy_cpus, hosts.curves_w)
        anyway = awake_anyway(hosts, servers)
        w_per_vcpu = cost.filled_w_per_vcpu(sized, mix, anyway)
        self._grade = np.round(np.log(w_per_vcpu / w_per_vcpu.min()) / np.log(EFFICIENCY_STEP))
        self._fullness = (hosts.capacity.used / np.maximum(hosts.capacity.total, 1e-9)).max(axis=1)
        self._order = np.lexsort((-self._fullness, self._grade))
        # An idle server costs nothing on a host that is awake anyway, so it leaves the cheap watts to others.
        self._is_idle = known & (usual < IDLE_SHARE * mix.use * servers.vcpus)
        dearness = cost.w_per_vcpu(sized, mix, 1.0, mix.use, np.zeros(count))
        self._order_for_idle = self._order[np.argsort(-(dearness * anyway)[self._order], kind="stable")]
        self._smallest = servers.size.min(axis=0, initial=np.inf)
        self._receiving &= (self._free >= self._smallest).all(axis=1)
        self._headroom = _Headroom(hosts, [demand for demand in demands if not demand.efficient], w_per_vcpu)
        self._price_drains()
        # The hosts that stay on if no drain empties them.
        self._staying = hosts.awake & (self._occupied | self._held_awake)

    def _price_drains(self) -> None:
        """By host: the watts that emptying it frees, and how many of them must be saved for that to pay."""
        hosts, servers, settings, count = self._hosts, self._servers, self._settings, len(self._busy)
        self._freed_w = power_w(hosts.curves_w, self._busy / hosts.cpus) - hosts.sleep_w
        self._cost_wh = MOVE_W / HOUR_S * np.bincount(servers.host, self._move_s, count)
        age_s, oldest_s = np.maximum(servers.age_s, 1.0), np.ones(count)
        np.maximum.at(oldest_s, servers.host, age_s)
        self._stays_s = np.minimum(oldest_s, settings.horizon_s)
        # A drain that has begun needs only to still pay, or it could be dropped and begun again for ever.
        price_wh = settings.min_gain_wh * ~hosts.draining
        self._needed_w = HOUR_S * (self._cost_wh + price_wh * np.diff(self._starts)) / self._stays_s
        self._needed_w = np.maximum(self._needed_w, MIN_SAVING_W)
        for wait_s in WAITS_S:
            # The share of servers that outlive a wait falls as a Pareto tail does: the old tend to stay.
            ending = np.bincount(servers.host, wait_s / (age_s + wait_s), count)
            self._needed_w = np.maximum(self._needed_w, HOUR_S * price_wh * ending / wait_s)

    def sources(self) -> list[tuple[int, bool]]:
        """Overloaded hosts, then drains that have begun, then the dearest and emptiest."""
        hosts = self._hosts
        drainable = hosts.may_drain & ~self._has_unmovable & ~hosts.overloaded & (np.diff(self._starts) > 0)
        drainable &= self._freed_w > self._needed_w
        order = np.lexsort((self._fullness, -self._grade, ~hosts.draining))
        relief = [(host, True) for host in np.flatnonzero(hosts.overloaded).tolist()]
        return relief + [(host, False) for host in order[drainable[order]].tolist()]

    def drain(self, host: int) -> Drain | None:
        if self._received[host] or self._is_kept_by_a_minimum(host):
            return None
        servers, on_it = self._servers, self._servers_on(host)
        largest_first = np.lexsort(
            (self._is_idle[on_it], servers.needs[on_it], -servers.vcpus[on_it], -servers.ram_gb[on_it])
        )
        moves = self._place(host, on_it[largest_first], all_or_none=True)
        paying = self._saving(host, moves)
        # The cheapest host may be an empty one, whose idle watts are more than this drain alone can free.
        if not paying and not all(self._occupied[target] for _, target in moves):
            moves = self._place(host, on_it[largest_first], all_or_none=True, among=self._occupied)
            paying = self._saving(host, moves)
        if not paying:
            return None
        saving_w, change = paying
        self._headroom.accept(change)
        self._staying[host] = False
        self._accept(host, moves)
        # A server that has to restart goes last, in case the drain is given up.
        moves.sort(key=lambda move: bool(self._cold[move[0]]))
        return Drain(
            host, moves, float(saving_w), float(saving_w * self._stays_s[host] / HOUR_S - self._cost_wh[host])
        )

    def _saving(self, host: int, moves: list[tuple[int, int]]) -> "tuple[float, _Change] | None":
        """The watts that a drain saves and what it does to the headroom, or None if it does not pay."""
        if not moves:
            return None
        targets, added, added_busy = self._totals(moves)
        if (saving_w := self._freed_w[host] - self._added_w(targets, added_busy)) <= self._needed_w[host]:
            return None
        change = self._headroom.change(host, targets, self._free, added)
        saving_w -= change.cost_w
        return (saving_w, change) if saving_w > self._needed_w[host] else None

    def _is_kept_by_a_minimum(self, host: int) -> bool:
        return any(
            members[host] and np.count_nonzero(members & self._staying) <= count
            for members, count in self._hosts.min_awake
        )

    def relieve(self, host: int) -> Drain | None:
        """Move the most load for the least memory and disk copied."""
        servers, on_it = self._servers, self._servers_on(host)
        on_it = on_it[servers.movable[on_it] & ~self._cold[on_it]]
        load_per_s = (self._server_busy[on_it] / self._move_s[on_it]).round(9)
        on_it = on_it[np.lexsort((-servers.age_s[on_it], -load_per_s))]
        excess = self._busy[host] - RELIEF_MARGIN * self._limit[host]
        moves = self._place(host, on_it, all_or_none=False, enough_cpus=excess)
        if not moves:
            return None
        self._accept(host, moves)
        return Drain(host, moves, 0.0, 0.0, relief=True)

    def _servers_on(self, host: int) -> Ints:
        return self._by_host[self._starts[host] : self._starts[host + 1]]

    def _place(
        self,
        host: int,
        leaving: Ints,
        all_or_none: bool,
        enough_cpus: float = np.inf,
        among: Mask | bool = True,
    ) -> list[tuple[int, int]]:
        """First fit, on the cheapest and fullest hosts. Nothing is changed."""
        hosts, servers = self._hosts, self._servers
        open_to = self._receiving & among & hosts.compatible[hosts.kind[host]][hosts.kind]
        open_to[host] = False
        targets_for = {False: self._order[open_to[self._order]]}
        free, free_cpus = self._free.copy(), self._limit - self._busy
        moves: list[tuple[int, int]] = []
        # Servers that are alike are placed together, which is much quicker. The busiest stands for them all.
        rough_load = np.round(self._server_busy[leaving] / ALIKE_CPUS)
        columns = servers.needs[leaving], servers.apart[leaving], self._is_idle[leaving], rough_load
        traits = np.column_stack((servers.size[leaving], *columns))
        ends = np.flatnonzero((traits[1:] != traits[:-1]).any(axis=1)) + 1
        for start, end in itertools.pairwise([0, *ends.tolist(), len(leaving)] if len(leaving) else []):
            alike = leaving[start:end].tolist()
            first, group = alike[0], int(servers.apart[alike[0]])
            size, busy = servers.size[first], max(self._server_busy[alike].max(), 1e-9)
            if enough_cpus < busy * len(alike):
                alike = alike[: max(math.ceil(enough_cpus / busy), 0)]
            if (idle := bool(self._is_idle[first])) not in targets_for:
                targets_for[idle] = self._order_for_idle[open_to[self._order_for_idle]]
            targets = targets_for[idle]
            for count in (NEAREST_TARGETS, len(targets)):
                some = targets[:count]
                capacity = hosts.capacity._replace(largest=hosts.capacity.largest[some])
                fit = headroom.pieces_that_fit(capacity, size, free[some])
                fit = np.minimum(fit, np.maximum(free_cpus[some] + 1e-7, 0.0) // busy)
                fit *= servers.allowed[servers.needs[first], some]
                if group >= 0:
                    mates = [target for other, target in moves if servers.apart[other] == group]
                    fit = np.minimum(fit, ~np.isin(some, self._group_hosts[group] + mates))
                slots = fit.cumsum().searchsorted(np.arange(1, len(alike) + 1))
                chosen = some[slots[slots < len(some)]]
                if len(chosen) == len(alike) or count >= len(targets):
                    break
            if all_or_none and len(chosen) < len(alike):
                return []
            np.subtract.at(free, chosen, size)
            np.subtract.at(free_cpus, chosen, busy)
            enough_cpus -= busy * len(chosen)
            moves += zip(alike, chosen.tolist(), strict=False)
        return moves

    def _totals(self, moves: list[tuple[int, int]]) -> tuple[Ints, Floats, Floats]:
        """Each target, with the resources and the load that it gains."""
        leaving, to = np.array(moves).T
        targets, slot = np.unique(to, return_inverse=True)
        added = np.zeros((len(targets), self._free.shape[1]))
        np.add.at(added, slot, self._servers.size[leaving])
        return targets, added, np.bincount(slot, self._server_busy[leaving]).astype(float)

    def _added_w(self, targets: Ints, added_busy: Floats) -> float:
        hosts = self._hosts
        curves_w, cpus, busy = hosts.curves_w[targets], hosts.cpus[targets], self._busy[targets]
        # An empty target would otherwise sleep, unless it may not, or is a spare whose capacity has a price.
        stays_on = self._occupied[targets] | self._held_awake[targets] | self._headroom.is_needed(targets)
        before_w = np.where(stays_on, power_w(curves_w, busy / cpus), hosts.sleep_w[targets])
        return float((power_w(curves_w, (busy + added_busy) / cpus) - before_w).sum())

    def _accept(self, host: int, moves: list[tuple[int, int]]) -> None:
        targets, added, added_busy = self._totals(moves)
        self._free[targets] -= added
        self._busy[targets] += added_busy
        self._received[targets] = self._occupied[targets] = True
        self._receiving[targets] = (self._free[targets] >= self._smallest).all(axis=1)
        self._receiving[host] = False
        for server, target in moves:
            if self._servers.apart[server] >= 0:
                self._group_hosts[int(self._servers.apart[server])].append(target)


class _Change(NamedTuple):
    surplus: Floats
    woken: list[int]
    cost_w: float


class _Headroom:
    """A drain saves little if the spare rule then keeps the host on, or wakes as bad a one in its place."""

    def __init__(self, hosts: Hosts, demands: Sequence[Demand], w_per_vcpu: Floats) -> None:
        self._hosts = hosts
        self._wanted_on = np.array([demand.hosts for demand in demands], dtype=bool).reshape(
            len(demands), len(hosts.cpus)
        )
        self._sizes = np.array([demand.size for demand in demands])
        free = hosts.capacity.total - hosts.capacity.used
        self._surplus = np.array(
            [
                headroom.pieces_that_fit(hosts.capacity, demand.size, free) @ (demand.hosts & hosts.awake)
                - np.floor(demand.pieces * HYSTERESIS)
                for demand in demands
            ]
        )
        # What is short already is not this plan's doing.
        self._surplus = np.maximum(self._surplus, 0.0)
        order = np.argsort(w_per_vcpu, kind="stable")
        self._sleepers = order[hosts.asleep[order]]

    def is_needed(self, among: Ints) -> Mask:
        if not len(self._surplus):
            return np.zeros(len(among), dtype=bool)
        return (self._fit(among, self._hosts.capacity.total[among]) > self._surplus[:, None]).sum(axis=0) > 0

    def change(self, host: int, targets: Ints, free: Floats, added: Floats) -> _Change:
        hosts = self._hosts
        if not len(self._surplus):
            return _Change(self._surplus, [], 0.0)
        touched = np.append(targets, host)
        surplus = self._surplus - self._fit(touched, free[touched]).sum(axis=1)
        surplus += self._fit(targets, free[targets] - added).sum(axis=1)
        if (surplus >= 0).all():
            return _Change(surplus, [], 0.0)
        idle_w = hosts.curves_w[:, 0] - hosts.sleep_w
        restored = np.maximum(surplus + self._fit(np.array([host]), hosts.capacity.total[[host]])[:, 0], 0.0)
        kept_on = _Change(restored, [], float(idle_w[host]))
        woken: list[int] = []
        helpful = self._sleepers[self._wanted_on[surplus < 0][:, self._sleepers].any(axis=0)]
        for sleeper in helpful[:3].tolist():
            woken.append(sleeper)
            surplus = surplus + self._fit(np.array([sleeper]), hosts.capacity.total[[sleeper]])[:, 0]
            if (surplus >= 0).all():
                return min(
                    kept_on, _Change(surplus, woken, float(idle_w[woken].sum())), key=lambda c: c.cost_w
                )
        return kept_on

    def accept(self, change: _Change) -> None:
        self._surplus = change.surplus
        if change.woken:
            self._sleepers = self._sleepers[~np.isin(self._sleepers, change.woken)]

    def _fit(self, among: Ints, free: Floats) -> Floats:
        """[demand, host]"""
        sizes = self._sizes[:, None, :]
        pieces = np.where(sizes > 0, np.floor(free / np.maximum(sizes, 1e-12) + 1e-9), np.inf).min(axis=2)
        large_enough = (self._hosts.capacity.largest[among] >= sizes).all(axis=2)
        return np.where(
            large_enough & self._wanted_on[:, among] & np.isfinite(pieces), np.maximum(pieces, 0), 0.0
        )
