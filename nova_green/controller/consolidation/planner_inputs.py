"""The hosts as the consolidation planner takes them: what each may do, and how busy it is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nova_green.controller.cloud.objects import Hypervisor, Server
from nova_green.controller.consolidation.server_arrays import ServerArrays
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import MAX_REPORT_AGE_S, HostStatus, Role
from nova_green.controller.state.store import LeaderStore
from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.migration.planner import Hosts
from nova_green.core.records import HostReport, Move, MoveState


class PlannerInputs:
    def __init__(self, store: LeaderStore, options: Any, sleep_w: float, min_awake_hosts: int = 0) -> None:
        """`options` is [green_consolidation], and `min_awake_hosts` applies to each zone."""
        self._min_awake_hosts = min_awake_hosts
        self._store, self._options, self._sleep_w = store, options, sleep_w
        self._overloaded_since_s: dict[str, float] = {}

    def note_loads(self, now_s: float) -> None:
        """Call in every run, whether or not it plans, so that an overload is timed from its start."""
        running_s = self._store.clock.running_s()
        self._overloaded_since_s = {
            host: self._overloaded_since_s.get(host, running_s)
            for host, report in self._store.reports.items()
            if (report.load or 0) * 100 > self._options.overload_pct
            and now_s - report.time_s < MAX_REPORT_AGE_S
        }

    def hosts(
        self,
        arrays: HostArrays,
        statuses: HostStatus,
        servers: ServerArrays,
        listed: Mapping[str, Server],
        moves: Sequence[Move],
        marked: set[str],
    ) -> Hosts:
        """`listed` are all servers by id, and `marked` are the hosts in the draining aggregate."""
        roles = np.array([statuses.role(host) for host in arrays.names])
        usable = (roles == Role.AWAKE) & _may_take_part(arrays, statuses, moves)
        minimums = [*arrays.min_awake, *((zone, self._min_awake_hosts) for zone in arrays.zones)]
        may_sleep = np.array([not statuses.lasting_sleep_blockers(host) for host in arrays.names])
        kind, compatible = _kinds(arrays, statuses, self._options.compare_cpus)
        return Hosts(
            capacity=arrays.capacity,
            cpus=arrays.cpus,
            busy_cpus=self._busy_cpus(arrays, listed, moves, statuses.now_s),
            curves_w=arrays.curves_w,
            sleep_w=np.full(len(arrays.names), self._sleep_w),
            awake=roles == Role.AWAKE,
            asleep=roles == Role.ASLEEP,
            may_receive=usable
            & ~_silent(arrays, statuses, self._store.reports)
            & ~_still_to_be_emptied(arrays, servers),
            may_drain=usable & may_sleep & servers.accounted,
            draining=arrays.mask(marked),
            overloaded=usable & arrays.mask(self._in_need_of_relief(moves, statuses.now_s)),
            kind=kind,
            compatible=compatible,
            min_awake=[(group.hosts, count) for group, count in minimums if count],
        )

    def _in_need_of_relief(self, moves: Sequence[Move], now_s: float) -> set[str]:
        wait_s = self._options.overload_s
        latest_s = self._store.clock.running_s() - wait_s
        overloaded = {host for host, since_s in self._overloaded_since_s.items() if since_s <= latest_s}
        # A host's load must be measured again before more servers leave it.
        return overloaded - {move.source for move in moves if move.is_open or move.changed_s > now_s - wait_s}

    def _busy_cpus(
        self, arrays: HostArrays, servers: Mapping[str, Server], moves: Sequence[Move], now_s: float
    ) -> Floats:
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
            server, source = servers.get(move.server), arrays.index.get(move.source)
            if server is None or source is None:
                continue
            carried = server.flavor.vcpus * per_vcpu[source]
            if move.is_under_way:
                busy[source] -= carried
            if move.target in measured_s:
                arrived_unmeasured = (
                    move.state == MoveState.COMPLETED and measured_s[move.target] < move.changed_s
                )
                if move.is_under_way or arrived_unmeasured:
                    busy[arrays.index[move.target]] += carried
        return busy.clip(0)


def wakeable_targets(
    arrays: HostArrays,
    statuses: HostStatus,
    servers: ServerArrays,
    moves: Sequence[Move],
    reports: Mapping[str, HostReport],
) -> Mask:
    """The hosts that sleep or are waking, and may receive servers once they are awake and have reported."""
    wakeable = arrays.mask(host for host in arrays.names if statuses.role(host) in (Role.ASLEEP, Role.WAKING))
    just_woken = arrays.mask(
        host
        for host in arrays.names
        if statuses.role(host) == Role.AWAKE and statuses.state_s(host) < MAX_REPORT_AGE_S
    )
    wakeable |= just_woken & _silent(arrays, statuses, reports)
    return wakeable & _may_take_part(arrays, statuses, moves) & ~_still_to_be_emptied(arrays, servers)


def counts_its_guests(report: HostReport | None, now_s: float) -> bool:
    """A host that does not may have lost libvirtd, and a move to it would leave the server in ERROR."""
    return report is not None and report.guests is not None and now_s - report.time_s <= MAX_REPORT_AGE_S


def _silent(arrays: HostArrays, statuses: HostStatus, reports: Mapping[str, HostReport]) -> Mask:
    """None while the controller only advises, since advice is wanted before the samplers are set up."""
    hosts = arrays.names if statuses.acting else ()
    return arrays.mask(host for host in hosts if not counts_its_guests(reports.get(host), statuses.now_s))


def _may_take_part(arrays: HostArrays, statuses: HostStatus, moves: Sequence[Move]) -> Mask:
    troubled = arrays.mask(host for move in moves if move.went_wrong for host in move.blocks)
    return arrays.mask(statuses.eligible) & ~troubled


def _still_to_be_emptied(arrays: HostArrays, servers: ServerArrays) -> Mask:
    """A host that could not be emptied this time is still meant to be, so it must not be filled."""
    return arrays.mask(move.source for move in servers.failed_moves)


def _kinds(arrays: HostArrays, statuses: HostStatus, compare_cpus: bool) -> tuple[Ints, Mask]:
    """Servers stay in their cell, zone and aggregates: the API does not show which of these bind them."""
    memberships = np.array([group.hosts for group in arrays.groups]).T
    kinds: dict[tuple[bytes, Hypervisor], int] = {}
    kind = [
        kinds.setdefault(
            (groups.tobytes(), statuses.snapshot.hypervisors.get(host, Hypervisor())), len(kinds)
        )
        for host, groups in zip(arrays.names, memberships, strict=True)
    ]
    compatible = [
        [groups == theirs and source.can_migrate_to(target, compare_cpus) for theirs, target in kinds]
        for groups, source in kinds
    ]
    return np.array(kind), np.array(compatible)
