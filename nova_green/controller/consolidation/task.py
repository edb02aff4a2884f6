"""One round of consolidation: follow the moves under way, plan again, and start the next.

It runs on a thread of its own, because listing a large cloud's servers must not delay a wake.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from nova_green import conf
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import DRAINING_AGGREGATE, Hypervisor, Server, ServerGroup
from nova_green.controller.consolidation.live_migration import MigrationTracker
from nova_green.controller.consolidation.server_arrays import ServerArrays
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import MAX_REPORT_AGE_S, HostStatus
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.arrays import Ints, Mask
from nova_green.core.migration.planner import ConsolidationSettings, Drain, Hosts, next_moves, plan_moves
from nova_green.core.migration.time_windows import is_open, parse_windows
from nova_green.core.placement.lifetimes import OLDEST
from nova_green.core.records import Action, Event, Move, MoveState
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db import moves as db_moves
from nova_green.db import settings as db_settings

LOG = logging.getLogger(__name__)

MAX_SHOWN_MOVES = 5000
NOT_WORTH_IT = "moving its servers would not save enough, or they fit nowhere else"


class ConsolidationTask:
    def __init__(
        self,
        store: LeaderStore,
        gateway: Gateway,
        options: Any,
        activation: Any,
        clock: Callable[[], float],
    ) -> None:
        """`options` is [green_consolidation], and `activation` is [green_activation]."""
        self._store, self._gateway, self._clock = store, gateway, clock
        self._options, self._activation = options, activation
        self._settings = conf.settings_from(options, ConsolidationSettings)
        self._windows = parse_windows(options.windows)
        self._mover = MigrationTracker(store, gateway, options.move_timeout_s, clock)
        self._servers: dict[str, Server] = {}
        self._groups: list[ServerGroup] = []
        self._listed_s = -np.inf
        self._sources: set[str] = set()  # of the latest plan
        self._over_since_s: dict[str, float] = {}
        # The marks of an earlier controller on this database are ours to lift, whatever the mode is now.
        self._left_marks = (db_settings.load_setting(store.database, db_settings.PLAN) or {}).get(
            "mode"
        ) == "act"
        self.notes: dict[str, str] = {}  # by host: why it still has servers
        self.anchors: dict[str, list[str]] = {}  # by each host that may be drained

    def run(self, arrays: HostArrays, statuses: HostStatus, demands: Sequence[Demand]) -> None:
        now_s, acting = statuses.now_s, self._options.mode == "act"
        db_moves.purge_moves(self._store.database, now_s - DAY_S)
        moves = db_moves.load_moves(self._store.database)
        touched = {host for move in moves if move.is_open for host in (move.source, move.target)}
        for number, move in enumerate(moves):
            if move.is_open:
                with log_and_continue(f"the move of {move.server}"):
                    moves[number] = self._mover.follow(move, statuses.snapshot)

        aggregate = next((a for a in statuses.snapshot.aggregates if a.name == DRAINING_AGGREGATE), None)
        marked = set(aggregate.hosts if aggregate and acting else ())
        overloaded = self._overloaded(statuses)
        may_start = acting and is_open(
            self._windows, datetime.fromtimestamp(now_s, ZoneInfo(self._options.time_zone))
        )
        drains: list[Drain] = []
        if self._options.mode == "off" or statuses.suspended:
            # A listing made while a cell was down has holes.
            self._listed_s, self._sources, self.notes = -np.inf, set(), {}
            self.anchors = {}
            self._publish([], statuses)
        elif self._list_servers(now_s, touched | (self._sources | marked if may_start else set())):
            limit = self._settings.max_moves_per_server_per_day
            server_arrays = ServerArrays(arrays, self._servers.values(), self._groups, moves, limit, now_s)
            site = self._site(arrays, statuses, server_arrays, moves, marked, overloaded)
            self.anchors = _anchors(arrays, statuses, server_arrays) if acting else {}
            # Marking more hosts than an hour's moves can empty would only crowd the others.
            budget = self._settings.max_moves_per_hour if may_start else np.inf
            drains = (
                plan_moves(site, server_arrays.arrays, demands, self._settings, budget)
                if server_arrays.listed
                else []
            )
            self._explain(drains, arrays, statuses, server_arrays, site, touched)
            if may_start:
                # A drain's moves wait for the round after its mark, when its servers have just been listed.
                ready = [drain for drain in drains if drain.relief or arrays.names[drain.host] in marked]
                self._start(ready, arrays, server_arrays, moves, now_s)

        wanted = {arrays.names[drain.host] for drain in drains if may_start and not drain.relief}
        wanted |= self._being_emptied(moves, now_s) & marked
        # An adviser leaves the aggregate to whichever controller acts.
        if wanted != (aggregate.hosts if aggregate else set()) and (
            statuses.acting or moves or self._left_marks
        ):
            self._gateway.mark_draining(wanted, aggregate)
        self._left_marks = False

    def _list_servers(self, now_s: float, changing: set[str]) -> bool:
        """All of them if that is due, else those of the hosts in play. Returns whether there is news."""
        if now_s - self._listed_s >= self._settings.plan_interval_s:
            self._servers = {server.id: server for server in self._gateway.servers()}
            self._groups, self._listed_s = self._gateway.server_groups(), now_s
            return True
        if changing:
            fresh = {server.id: server for host in sorted(changing) for server in self._gateway.servers(host)}
            if fresh.keys() - self._servers.keys():
                self._groups = self._gateway.server_groups()
            self._servers = {
                uuid: old for uuid, old in self._servers.items() if old.host not in changing
            } | fresh
        return bool(changing)

    def _overloaded(self, statuses: HostStatus) -> set[str]:
        now_s, settings = statuses.now_s, self._settings
        self._over_since_s = {
            host: self._over_since_s.get(host, now_s)
            for host, report in self._store.reports.items()
            if (report.load or 0) * 100 > settings.overload_pct and now_s - report.time_s < MAX_REPORT_AGE_S
        }
        return {
            host for host, since_s in self._over_since_s.items() if now_s - since_s >= settings.overload_s
        }

    def _site(
        self,
        arrays: HostArrays,
        statuses: HostStatus,
        server_arrays: ServerArrays,
        moves: Sequence[Move],
        marked: set[str],
        overloaded: set[str],
    ) -> Hosts:
        roles = np.array([statuses.role(host) for host in arrays.names])
        troubled = arrays.mask(host for move in moves if move.went_wrong for host in move.blocks)
        usable = (roles == "awake") & arrays.mask(statuses.eligible) & ~troubled
        may_sleep = np.array([not statuses.lasting_obstacles(host) for host in arrays.names])
        # Its load must be measured anew before more servers leave it.
        settled_s = statuses.now_s - self._settings.overload_s
        relieved = {move.source for move in moves if move.is_open or move.changed_s > settled_s}
        kind, compatible = self._kinds(arrays, statuses)
        return Hosts(
            capacity=arrays.capacity,
            cpus=arrays.cpus,
            busy_cpus=self._busy_cpus(arrays, moves, statuses.now_s),
            curves_w=arrays.curves_w,
            sleep_w=np.full(len(arrays.names), self._activation.sleep_w),
            awake=roles == "awake",
            asleep=roles == "asleep",
            # A host that could not be emptied this time is still meant to be, so it must not be filled.
            may_receive=usable & ~arrays.mask(move.source for move in server_arrays.setbacks),
            may_drain=usable & may_sleep & server_arrays.accounted,
            draining=arrays.mask(marked),
            overloaded=usable & arrays.mask(overloaded - relieved),
            kind=kind,
            compatible=compatible,
        )

    def _busy_cpus(self, arrays: HostArrays, moves: Sequence[Move], now_s: float) -> np.ndarray:
        """As measured; else as the overcommit ratio expects, like the weigher. Moves count as made."""
        columns = [name in ("VCPU", "PCPU") for name in arrays.capacity.resources]
        allocated = arrays.capacity.used[:, columns].sum(axis=1)
        expected_per_vcpu = arrays.cpus / arrays.capacity.total[:, columns].sum(axis=1).clip(1)
        busy, measured_s = allocated * expected_per_vcpu, {}
        for index, host in enumerate(arrays.names):
            report = self._store.reports.get(host)
            if report and report.load is not None and now_s - report.time_s < MAX_REPORT_AGE_S:
                busy[index], measured_s[host] = report.load * arrays.cpus[index], report.time_s
        per_vcpu = np.where(allocated > 0, busy / allocated.clip(1), expected_per_vcpu).clip(max=1)
        for move in moves:
            server, source = self._servers.get(move.server), arrays.index.get(move.source)
            if server is None or source is None:
                continue
            under_way = move.is_open and move.state != MoveState.FAILED
            carried = server.flavor.vcpus * per_vcpu[source]
            busy[source] -= carried * under_way
            if move.target in measured_s and (
                under_way or (move.state == MoveState.COMPLETED and measured_s[move.target] < move.changed_s)
            ):
                busy[arrays.index[move.target]] += carried
        return busy.clip(0)

    def _kinds(self, arrays: HostArrays, statuses: HostStatus) -> tuple[Ints, Mask]:
        """Servers stay in their cell, zone and aggregates: the API does not show which of these bind them."""
        memberships = np.array([group.hosts for group in arrays.groups]).T
        kinds: dict[tuple[bytes, Hypervisor], int] = {}
        kind = [
            kinds.setdefault(
                (groups.tobytes(), statuses.snapshot.hypervisors.get(host, Hypervisor())), len(kinds)
            )
            for host, groups in zip(arrays.names, memberships, strict=True)
        ]
        compare = self._options.compare_cpus
        compatible = [
            [groups == theirs and source.can_migrate_to(target, compare) for theirs, target in kinds]
            for groups, source in kinds
        ]
        return np.array(kind), np.array(compatible)

    def _start(
        self,
        drains: Sequence[Drain],
        arrays: HostArrays,
        server_arrays: ServerArrays,
        moves: Sequence[Move],
        now_s: float,
    ) -> None:
        moving = {move.server for move in moves if move.is_open and move.state != MoveState.FAILED}
        rows = np.array([server.id in moving for server in server_arrays.listed], dtype=bool)
        last_hour = sum(now_s - move.started_s < HOUR_S for move in moves)
        busy_groups = server_arrays.arrays.apart[rows].tolist()
        for drain, row, target in next_moves(
            drains, server_arrays.arrays, len(moving), busy_groups, last_hour, self._settings
        ):
            listed = server_arrays.listed[row]
            # Its owner may have opted out since the listing.
            if self._gateway.server(listed.id) == listed:
                self._mover.start(
                    listed.id, str(listed.host), arrays.names[target], drain.relief, _purpose(drain)
                )

    def _being_emptied(self, moves: Sequence[Move], now_s: float) -> set[str]:
        """A host keeps its mark between moves, and afterwards for as long as it must be empty to sleep."""
        since_s = now_s - self._activation.min_empty_s - 3 * self._activation.interval_s
        latest = {move.source: move for move in moves if not move.relief}
        return {
            host
            for host, move in latest.items()
            if not move.went_wrong and (move.is_open or move.changed_s > since_s)
        }

    def _explain(
        self,
        drains: Sequence[Drain],
        arrays: HostArrays,
        statuses: HostStatus,
        server_arrays: ServerArrays,
        site: Hosts,
        touched: set[str],
    ) -> None:
        acting, names = self._options.mode == "act", arrays.names
        notes = {
            names[index]: NOT_WORTH_IT for index in np.flatnonzero(site.may_drain)
        } | server_arrays.why_stuck
        # A move holds an allocation at each of its ends.
        for index in np.flatnonzero(~server_arrays.accounted & ~arrays.mask(touched)):
            notes.setdefault(names[index], "Placement has allocations on it that its servers do not explain")
        for drain in drains:
            notes[names[drain.host]] = f"{'planned' if acting else 'advised'}: {_purpose(drain)}"
        self.notes = notes
        decided = [
            Action(
                statuses.now_s, names[drain.host], Event.DRAIN, _purpose(drain), not acting, drain.saving_w
            )
            for drain in drains
            if names[drain.host] not in self._sources and not site.draining[drain.host]
        ]
        self._sources = {names[drain.host] for drain in drains}
        shown = [
            {
                "host": names[drain.host],
                "relief": drain.relief,
                "saving_w": round(drain.saving_w, 1),
                "gain_kwh": round(drain.gain_wh / 1000, 3),
                "moves": [
                    {"server": server_arrays.listed[row].id, "target": names[to]} for row, to in drain.moves
                ],
            }
            for drain in drains
        ]
        self._publish(shown, statuses, *decided)

    def _publish(self, drains: list[dict[str, Any]], statuses: HostStatus, *actions: Action) -> None:
        counts = np.cumsum([len(drain["moves"]) for drain in drains], dtype=int)
        plan = {
            "time_s": statuses.now_s,
            "mode": self._options.mode,
            "suspended": statuses.suspended,
            "saving_w": round(sum(drain["saving_w"] for drain in drains), 1),
            "moves": int(counts.max(initial=0)),
            "drains": drains[: np.searchsorted(counts, MAX_SHOWN_MOVES) + 1],
        }
        db_settings.save_setting(self._store.database, db_settings.PLAN, plan, *actions)


def _purpose(drain: Drain) -> str:
    if drain.relief:
        return "relieve its overload"
    return f"empty it, to save {drain.saving_w:.0f} W with {len(drain.moves)} more moves"


def _anchors(arrays: HostArrays, statuses: HostStatus, server_arrays: ServerArrays) -> dict[str, list[str]]:
    """Hosts pass these on to the weigher, which prefers hosts that must stay awake anyway."""
    return {
        host: [
            server.id for server in sorted(server_arrays.stuck[host], key=lambda one: one.created_s)[:OLDEST]
        ]
        for host in arrays.names
        if host in statuses.eligible and not statuses.lasting_obstacles(host)
    }
