"""The consolidation task: follow the moves under way, plan again, and start the next.

It runs on a thread of its own, because listing a large cloud's servers must not delay a wake.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from nova_green import conf
from nova_green.controller.cloud.objects import DRAINING_AGGREGATE, Server, ServerGroup
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.consolidation.live_migration import MigrationTracker
from nova_green.controller.consolidation.planner_inputs import PlannerInputs, wakeable_targets
from nova_green.controller.consolidation.published_plan import (
    describe_blockers,
    describe_drain,
    describe_plan,
    servers_by_reason,
)
from nova_green.controller.consolidation.server_arrays import ServerArrays
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask, Demands
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.migration.planner import Drain, Hosts, next_moves, plan_moves
from nova_green.core.migration.rebalance import Rebalancer
from nova_green.core.migration.relief import relief_targets
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.migration.time_windows import is_open, parse_windows
from nova_green.core.placement.lifetimes import OLDEST
from nova_green.core.records import Action, Event, GuestUses, Move
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db import host_reports
from nova_green.db import moves as db_moves
from nova_green.db import settings as db_settings

THREAD_NAME = "the consolidation task"  # it has spaces, so no host can have the same
MAX_SHOWN_MOVES = 5000
NOT_WORTH_IT = "moving its servers would not save enough, or they fit nowhere else"


class _Relief(NamedTuple):
    """The hosts that the last plan wants awake, to take servers from the overloaded `sources`."""

    sources: frozenset[str] = frozenset()
    demands: Sequence[Demand] = ()
    made_for: object = None  # the hosts and resources that the demands' arrays refer to


class ConsolidationTask(CycleTask):
    def __init__(
        self,
        store: LeaderStore,
        gateway: CloudGateway,
        options: Any,
        activation: Any,
        clock: Callable[[], float],
    ) -> None:
        """`options` is [green_consolidation], and `activation` is [green_activation]."""
        self._store, self._gateway, self._clock = store, gateway, clock
        self._options, self._activation = options, activation
        self._settings = conf.settings_from(options, ConsolidationSettings)
        self._windows = parse_windows(options.windows)
        self._migrations = MigrationTracker(
            store,
            gateway,
            options.move_timeout_s,
            clock,
            options.move_timeout_s_per_gb,
            options.shared_storage,
        )
        self._inputs = PlannerInputs(store, options, activation.sleep_w, activation.min_awake_hosts)
        self._servers: dict[str, Server] = {}
        self._uses: dict[str, GuestUses] = {}
        self._rebalancer = Rebalancer(self._settings)
        self._groups: list[ServerGroup] = []
        self._listed_s = -np.inf
        self._sources: set[str] = set()  # of the latest plan
        self._relief = _Relief()
        # The marks of an earlier controller on this database are ours to lift, whatever the mode is now.
        self._told_s = -np.inf
        earlier_plan = db_settings.load_setting(store.database, db_settings.PLAN) or {}
        self._has_old_marks = earlier_plan.get("mode") == "act"
        self.notes: dict[str, str] = {}  # by host: why it still has servers
        self._remedies: dict[str, str] = {}  # by each host that a failed move keeps awake
        self.unmovable_servers: dict[str, list[str]] = {}  # by each host that may be drained

    def capacity_demands(self, context: CycleContext) -> Sequence[Demand]:
        relief, arrays = self._relief, context.arrays
        return (
            relief.demands if arrays and relief.made_for == (arrays.names, arrays.capacity.resources) else ()
        )

    def act(self, context: CycleContext, demands: Demands) -> None:
        if context.arrays and context.may_start(THREAD_NAME):
            context.threads.start(THREAD_NAME, self.run, context.arrays, context.statuses, demands.all)

    def keeps_awake(self, context: CycleContext) -> Mapping[str, str]:
        if not context.arrays:
            return {}
        notes = {host: note for host, note in self.notes.items() if context.statuses.is_occupied(host)}
        return notes | self._remedies

    def run(self, arrays: HostArrays, statuses: HostStatus, demands: Sequence[Demand]) -> None:
        now_s, acting = statuses.now_s, self._options.mode == "act"
        db_moves.purge_moves(self._store.database, now_s - DAY_S)
        moves = db_moves.load_moves(self._store.database)
        touched = {host for move in moves if move.is_open for host in (move.source, move.target)}
        moves = [self._follow(move, statuses) if move.is_open else move for move in moves]
        self._migrations.forget_closed(moves)
        self._remedies = _remedies_by_host(moves, self._migrations.remedies)
        self._inputs.note_loads(now_s)

        aggregate = next((a for a in statuses.snapshot.aggregates if a.name == DRAINING_AGGREGATE), None)
        marked = set(aggregate.hosts) if aggregate and acting else set()
        local_time = datetime.fromtimestamp(now_s, ZoneInfo(self._options.time_zone))
        may_start = acting and is_open(self._windows, local_time)
        if not may_start:
            self._relief = _Relief()
        changing = touched | self._sources | self._relief.sources | marked if may_start else touched
        to_empty: set[str] = set()
        if self._options.mode == "off" or statuses.suspend_reasons:
            self._drop_plan(statuses)
        elif self._list_servers(self._store.clock.running_s(), changing):
            limit = self._settings.max_moves_per_server_per_day
            servers = ServerArrays(
                arrays,
                self._servers.values(),
                self._groups,
                moves,
                limit,
                now_s,
                self._options.shared_storage,
                self._settings.cold_migration,
                self._uses,
            )
            hosts = self._inputs.hosts(arrays, statuses, servers, self._servers, moves, marked)
            self.unmovable_servers = _unmovable_servers(arrays, statuses, servers) if acting else {}
            # Marking more hosts than an hour's moves can empty would only crowd the others.
            budget = self._settings.max_moves_per_hour if may_start else np.inf
            drains = self._plan(hosts, servers, demands, budget)
            self._explain(drains, arrays, statuses, servers, hosts, touched)
            if may_start:
                self._relief = self._plan_relief(drains, arrays, statuses, servers, hosts, moves)
                # A drain's moves wait for the run after its mark, when its servers have just been listed.
                ready = [drain for drain in drains if not drain.empties or arrays.names[drain.host] in marked]
                self._start(ready, arrays, servers, moves, now_s)
                to_empty = {arrays.names[drain.host] for drain in drains if drain.empties}

        to_mark = to_empty | (self._being_emptied(moves, now_s) & marked)
        # A controller that only advises leaves the aggregate to whichever controller acts.
        owns_marks = statuses.acting or moves or self._has_old_marks
        if owns_marks and to_mark != (aggregate.hosts if aggregate else set()):
            self._gateway.mark_draining(to_mark, aggregate)
        self._has_old_marks = False

    def _plan(
        self, hosts: Hosts, servers: ServerArrays, demands: Sequence[Demand], budget: float
    ) -> list[Drain]:
        if not servers.listed:
            return []
        drains = plan_moves(hosts, servers.arrays, demands, self._settings, budget)
        return drains or self._rebalancer.plan(hosts, servers.arrays, self._store.clock.running_s())

    def _follow(self, move: Move, statuses: HostStatus) -> Move:
        with log_and_continue(f"the move of {move.server}"):
            return self._migrations.follow(move, statuses.snapshot)
        return move

    def _drop_plan(self, statuses: HostStatus) -> None:
        # The list of servers goes too: one that was made while a cell was down has holes.
        self._listed_s, self._sources, self.notes, self.unmovable_servers = -np.inf, set(), {}, {}
        self._relief = _Relief()
        self._publish([], {}, None, statuses)

    def _plan_relief(
        self,
        drains: Sequence[Drain],
        arrays: HostArrays,
        statuses: HostStatus,
        servers: ServerArrays,
        hosts: Hosts,
        moves: Sequence[Move],
    ) -> _Relief:
        if not (servers.listed and hosts.overloaded.any()):
            return _Relief()
        names, wakeable = (
            arrays.names,
            wakeable_targets(arrays, statuses, servers, moves, self._store.reports),
        )
        targets = relief_targets(hosts, servers.arrays, drains, wakeable, self._settings)
        demands = [
            one.demand(f"capacity to relieve the overload of {names[one.source]}", hosts, servers.arrays)
            for one in targets
        ]
        sources = frozenset(names[one.source] for one in targets)
        return _Relief(sources, demands, (names, arrays.capacity.resources))

    def _list_servers(self, now_s: float, changing: set[str]) -> bool:
        """All of them if that is due, else those of the `changing` hosts. Returns whether any were listed."""
        if now_s - self._listed_s >= self._settings.plan_interval_s:
            self._servers = {server.id: server for server in self._gateway.servers()}
            self._groups, self._listed_s = self._gateway.server_groups(), now_s
            self._uses = host_reports.GUEST_USES.load(self._store.database)
            return True
        if changing:
            fresh = {server.id: server for host in sorted(changing) for server in self._gateway.servers(host)}
            if fresh.keys() - self._servers.keys():
                self._groups = self._gateway.server_groups()
            self._servers = {
                uuid: old for uuid, old in self._servers.items() if old.host not in changing
            } | fresh
        return bool(changing)

    def _start(
        self,
        drains: Sequence[Drain],
        arrays: HostArrays,
        servers: ServerArrays,
        moves: Sequence[Move],
        now_s: float,
    ) -> None:
        moving = {move.server for move in moves if move.is_under_way}
        rows = np.array([server.id in moving for server in servers.listed], dtype=bool)
        last_hour = len([move for move in moves if now_s - move.started_s < HOUR_S])
        busy_groups = servers.arrays.apart[rows].tolist()
        for drain, row, target in next_moves(
            drains, servers.arrays, len(moving), busy_groups, last_hour, self._settings
        ):
            listed = servers.listed[row]
            hosts = str(listed.host), arrays.names[target]
            # Since the listing, its owner may have opted out, or attached a port or a volume.
            if self._gateway.server(listed.id) != listed or not self._migrations.hosts_are_ready(*hosts):
                continue
            if np.asarray(servers.arrays.cold)[row]:
                self._migrations.start_cold(listed, hosts[1], _purpose(drain))
            else:
                self._migrations.start(listed.id, *hosts, not drain.empties, _purpose(drain))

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
        servers: ServerArrays,
        hosts: Hosts,
        touched: set[str],
    ) -> None:
        acting, names = self._options.mode == "act", arrays.names
        notes = {
            names[index]: NOT_WORTH_IT for index in np.flatnonzero(hosts.may_drain)
        } | servers.why_unmovable
        # A move holds an allocation at each of its ends.
        for index in np.flatnonzero(~servers.accounted & ~arrays.mask(touched)):
            notes.setdefault(names[index], "Placement has allocations on it that its servers do not explain")
        for drain in drains:
            notes[names[drain.host]] = f"{'planned' if acting else 'advised'}: {_purpose(drain)}"
        self.notes = notes
        decided = [
            Action(
                statuses.now_s, names[drain.host], Event.DRAIN, _purpose(drain), not acting, drain.saving_w
            )
            for drain in drains
            if names[drain.host] not in self._sources and not hosts.draining[drain.host]
        ]
        self._sources = {names[drain.host] for drain in drains}
        shown = [describe_drain(drain, names, servers.listed, servers.arrays.cold) for drain in drains]
        blockers = describe_blockers(servers, arrays, statuses, self._activation.sleep_w)
        self._publish(shown, servers.why_unmovable, blockers, statuses, *decided)
        # It can be large, so it is written only after all servers have been listed.
        if self._told_s != self._listed_s:
            unmovable = {"time_s": statuses.now_s, "by_reason": servers_by_reason(servers)}
            db_settings.save_setting(self._store.database, db_settings.UNMOVABLE, unmovable)
            self._told_s = self._listed_s

    def _publish(
        self,
        drains: list[dict[str, Any]],
        why_unmovable: Mapping[str, str],
        blockers: dict[str, Any] | None,
        statuses: HostStatus,
        *actions: Action,
    ) -> None:
        mode, remedies = self._options.mode, self._migrations.remedies
        plan = describe_plan(drains, statuses, mode, why_unmovable, remedies, MAX_SHOWN_MOVES)
        plan["blockers"] = blockers
        db_settings.save_setting(self._store.database, db_settings.PLAN, plan, *actions)


def _remedies_by_host(moves: Sequence[Move], remedies: Mapping[int, str]) -> dict[str, str]:
    by_host = defaultdict(list)
    for move in moves:
        for host in move.blocks if move.id in remedies else ():
            by_host[host].append(remedies[move.id])
    return {host: " ".join(texts) for host, texts in by_host.items()}


def _purpose(drain: Drain) -> str:
    if drain.relief:
        return "relieve its overload"
    if drain.rebalance:
        return f"put busy servers where their watts are cheaper, to save {drain.saving_w:.0f} W"
    return f"empty it, to save {drain.saving_w:.0f} W with {len(drain.moves)} more moves"


def _unmovable_servers(
    arrays: HostArrays, statuses: HostStatus, servers: ServerArrays
) -> dict[str, list[str]]:
    """Hosts pass these on to the weigher, which prefers hosts that must stay awake anyway."""
    return {
        host: [
            server.id
            for server in sorted(servers.unmovable[host], key=lambda one: one.created_s)
            if not servers.verdicts[server.id].passes
        ][:OLDEST]
        for host in arrays.names
        if host in statuses.eligible and not statuses.lasting_sleep_blockers(host)
    }
