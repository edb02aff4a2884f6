"""What the sleep planner is told in each cycle, including what must be remembered from earlier ones."""

from collections.abc import Collection

import numpy as np

from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus, Role
from nova_green.controller.state.site_link import SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext
from nova_green.core.flavors import needs_devices
from nova_green.core.records import Event, Phase
from nova_green.core.sleep import headroom
from nova_green.core.sleep.headroom import Demand, Group
from nova_green.core.sleep.planner import AwakeMinimum, Fleet, Situation
from nova_green.core.units import HOUR_S


class PlannerInputs:
    def __init__(self, store: LeaderStore, failed_builds: FailedBuilds) -> None:
        self._store, self._failed_builds = store, failed_builds
        self._empty_since_s: dict[str, float] = {}
        self._relied_on: set[str] = set()  # the hosts that the last plan counted as awake or waking
        # Only these spend the budget of wakes. Trials and hand-backs must leave it to failed builds.
        self._planned_wakes_s: list[float] = []

    def observe(self, arrays: HostArrays, context: CycleContext) -> tuple[Fleet, Situation]:
        statuses, now_s = context.statuses, context.statuses.now_s
        fleet = self._fleet(arrays, statuses, context.busy)
        self._planned_wakes_s = [time_s for time_s in self._planned_wakes_s if now_s - time_s < HOUR_S]
        return fleet, Situation(
            now_s,
            context.wake_s,
            self._sleeps_last_hour(statuses),
            len(self._planned_wakes_s),
            [*self._for_lost_hosts(arrays, fleet), *self._for_failed_builds(arrays, fleet, context)],
            [_awake_minimum(arrays, statuses, one) for one in statuses.site_targets if one.capacity],
        )

    def note_planned_wake(self, host: str, now_s: float) -> None:
        self._relied_on.add(host)
        self._planned_wakes_s.append(now_s)

    def _fleet(self, arrays: HostArrays, statuses: HostStatus, busy: Collection[str]) -> Fleet:
        now_s, names = statuses.now_s, arrays.names
        self._empty_since_s = {
            host: self._empty_since_s.get(host, now_s) for host in names if not statuses.is_occupied(host)
        }
        roles = np.array([statuses.role(host) for host in names])
        no_step_running = ~arrays.mask(busy)
        return Fleet(
            capacity=arrays.capacity,
            w_per_cpu=arrays.curves_w[:, -1] / arrays.cpus,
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

    def _for_failed_builds(self, arrays: HostArrays, fleet: Fleet, context: CycleContext) -> list[Demand]:
        stopping = [host for host in arrays.names if self._store.record(host).phase == Phase.STOPPING]
        soon_asleep = arrays.mask([*stopping, *context.busy])
        zones = {zone.name: zone.hosts for zone in arrays.zones}
        demands: dict[tuple[str, str | None, str], Demand] = {}
        for build in self._failed_builds.take(context.statuses.now_s):
            if (shape := arrays.shape(build.flavor)) is None:
                continue
            able = shape.hosts & (
                headroom.pieces_that_fit(arrays.capacity, shape.size, arrays.capacity.total) > 0
            )
            if build.zone:
                able &= zones.get(f"zone {build.zone}", arrays.mask(()))
            # A shutdown cannot be recalled, so the build waits for it to end.
            if (able & soon_asleep).any() and not (able & (fleet.asleep | fleet.waking)).any():
                self._failed_builds.put_back(build)
                continue
            # Any group could be the one that has the devices.
            for group in arrays.groups if needs_devices(build.flavor.extra_specs) else [Group("", able)]:
                key = shape.name, build.zone, group.name
                pieces = demands[key].pieces + 1 if key in demands else 1
                demands[key] = Demand(
                    f"a build of {shape.name} failed", able & group.hosts, shape.size, pieces
                )
        return list(demands.values())


def _awake_minimum(arrays: HostArrays, statuses: HostStatus, targets: SiteTargets) -> AwakeMinimum:
    cpus = np.where(arrays.mask(statuses.hosts_of(targets)), arrays.cpus, 0.0)
    # Rounded, so that the error of a policy's float32 does not cost a host.
    return AwakeMinimum(targets.reason, cpus, round(targets.capacity * float(cpus.sum())))
