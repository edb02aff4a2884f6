"""What the sleep planner is told in each cycle, including what must be remembered from earlier ones."""

from collections.abc import Collection
from typing import Any

import numpy as np

from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.sleep.failed_builds import FailedBuildDemands
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus, Role
from nova_green.controller.state.site_link import SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext
from nova_green.core.arrays import Floats
from nova_green.core.records import Event, Phase
from nova_green.core.sleep import headroom
from nova_green.core.sleep.headroom import Demand
from nova_green.core.sleep.planner import AwakeMinimum, Fleet, Situation
from nova_green.core.units import HOUR_S
from nova_green.db.database import DATABASE_ERRORS
from nova_green.db.decisions import live_workers


class PlannerInputs:
    def __init__(self, store: LeaderStore, failed_builds: FailedBuilds, options: Any) -> None:
        """`options` is [green_activation]."""
        self._store, self._options = store, options
        self._failed_builds = FailedBuildDemands(store, failed_builds)
        self._empty_since_s: dict[str, float] = {}
        self._relied_on: set[str] = set()  # the hosts that the last plan counted as awake or waking
        # Only these spend the budget of wakes. Trials and hand-backs must leave it to failed builds.
        self._planned_wakes_s: list[float] = []
        self.why_not_held = ""  # why requests are not held, as of the last cycle

    def observe(self, arrays: HostArrays, context: CycleContext) -> tuple[Fleet, Situation]:
        statuses, now_s = context.statuses, context.statuses.now_s
        self.why_not_held = self._why_not_held(statuses)
        fleet, are_held = self._fleet(arrays, statuses, context.busy), not self.why_not_held
        failed_builds = self._failed_builds.take(arrays, fleet, context.busy, are_held, now_s)
        return fleet, Situation(
            now_s,
            context.wake_s,
            self._sleeps_last_hour(statuses),
            self._wakes_last_hour(),
            urgent=[*self._for_lost_hosts(arrays, fleet), *failed_builds],
            minimums=[_awake_minimum(arrays, statuses, one) for one in statuses.site_targets if one.capacity],
            requests_are_held=are_held,
            firm_minimums=_operators_minimums(arrays, self._options.min_awake_hosts),
            used_by_jobs=self._used_by_jobs(arrays),
        )

    def between_cycles(
        self, arrays: HostArrays, statuses: HostStatus, fleet: Fleet, situation: Situation, now_s: float
    ) -> tuple[Fleet, Situation]:
        """An earlier cycle's inputs, with the hosts' present phases and the builds that have failed since."""
        urgent = arrays.mask(self._store.urgent)
        roles = np.array([statuses.role(host) for host in arrays.names])
        has_woken = np.array([self._store.record(host).phase == Phase.AWAKE for host in arrays.names])
        waking = ((roles == Role.WAKING) | urgent) & ~has_woken
        fleet = fleet._replace(
            asleep=(roles == Role.ASLEEP) & ~urgent, waking=waking, awake=fleet.awake & has_woken
        )
        failed_builds = self._failed_builds.take(arrays, fleet, (), situation.requests_are_held, now_s)
        return fleet, situation._replace(wakes_last_hour=self._wakes_last_hour(), urgent=failed_builds)

    def _why_not_held(self, statuses: HostStatus) -> str:
        schedulers = statuses.snapshot.schedulers
        if not (self._options.max_held_requests and self._options.max_held_requests_per_project):
            return "[green_activation] allows no held requests"
        if not schedulers:
            return "Nova shows no scheduler as up"
        if not self._store.online:
            return "the database does not answer"
        try:
            workers = live_workers(self._store.database, statuses.now_s)
        except DATABASE_ERRORS:
            return "the database does not answer"
        holding = {one.scheduler for one in workers} - {one.scheduler for one in workers if not one.holds}
        if others := sorted(schedulers - holding):
            return f"the scheduler on {', '.join(others)} does not hold requests"
        return ""

    def _used_by_jobs(self, arrays: HostArrays) -> Floats | float:
        made_for, used = self._store.used_by_jobs
        return used if made_for == (arrays.names, arrays.capacity.resources) else 0.0

    def _wakes_last_hour(self) -> int:
        now_s = self._store.clock.running_s()
        self._planned_wakes_s = [time_s for time_s in self._planned_wakes_s if now_s - time_s < HOUR_S]
        return len(self._planned_wakes_s)

    def note_planned_wake(self, host: str) -> None:
        self._relied_on.add(host)
        self._planned_wakes_s.append(self._store.clock.running_s())

    def _fleet(self, arrays: HostArrays, statuses: HostStatus, busy: Collection[str]) -> Fleet:
        now_s, names = self._store.clock.running_s(), arrays.names
        self._empty_since_s = {
            host: self._empty_since_s.get(host, now_s) for host in names if not statuses.is_occupied(host)
        }
        roles = np.array([statuses.role(host) for host in names])
        views = self._store.views
        awake_anyway = [
            host for host in names if host in views and (views[host].anchors or views[host].never_sleeps)
        ]
        no_step_running = ~arrays.mask(busy)
        return Fleet(
            capacity=arrays.capacity,
            w_per_cpu=arrays.w_per_vcpu(arrays.mask(awake_anyway)),
            awake=roles == Role.AWAKE,
            waking=roles == Role.WAKING,
            asleep=(roles == Role.ASLEEP) & no_step_running,
            down=roles == Role.DOWN,
            may_sleep=np.array([not statuses.sleep_blockers(host) for host in names]) & no_step_running,
            state_s=np.array([statuses.state_s(host) for host in names]),
            empty_s=np.array([now_s - self._empty_since_s.get(host, now_s) for host in names]),
        )

    def _sleeps_last_hour(self, statuses: HostStatus) -> int:
        """Real ones while the controller acts, and advised ones while it advises."""
        advising = not statuses.acting
        sleeps = (one for one in self._store.recent_actions if one.action == Event.SLEEP)
        return len(
            [one for one in sleeps if one.advised == advising and statuses.now_s - one.time_s < HOUR_S]
        )

    def _for_lost_hosts(self, arrays: HostArrays, fleet: Fleet) -> list[Demand]:
        """A replacement for each host that has gone down, or failed to wake, since the last cycle."""
        demands = []
        for host in sorted(self._relied_on & arrays.index.keys()):
            index = arrays.index[host]
            if fleet.down[index] or self._store.record(host).failures:
                used = arrays.capacity.used[index]
                need = used if used.any() else arrays.capacity.total[index] * headroom.PIECE_SHARE
                reason = f"{host} went down" if fleet.down[index] else f"{host} failed to wake"
                demands.append(headroom.in_pieces(arrays.capacity, reason, arrays.peers(index), need))
        self._relied_on = {arrays.names[index] for index in np.flatnonzero(fleet.awake | fleet.waking)}
        return demands


def _awake_minimum(arrays: HostArrays, statuses: HostStatus, targets: SiteTargets) -> AwakeMinimum:
    cpus = np.where(arrays.mask(statuses.hosts_of(targets)), arrays.cpus, 0.0)
    return AwakeMinimum.of_share(targets.reason, cpus, targets.capacity)


def _operators_minimums(arrays: HostArrays, per_zone: int) -> list[AwakeMinimum]:
    wanted = [*((zone, per_zone) for zone in arrays.zones), *arrays.min_awake]
    return [
        AwakeMinimum(f"at least {hosts} hosts stay awake in {group.name}", group.hosts.astype(float), hosts)
        for group, hosts in wanted
        if hosts
    ]
