"""What a request that Nova has refused asks of the planner, and what is recorded of it."""

import math
from collections.abc import Collection
from typing import NamedTuple

from nova_green import rpc
from nova_green.controller.cloud.notifications import FailedBuild, FailedBuilds
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.store import LeaderStore
from nova_green.core.arrays import Mask
from nova_green.core.flavors import needs_devices
from nova_green.core.records import Event, Phase, request_actions
from nova_green.core.sleep import headroom
from nova_green.core.sleep.headroom import Demand, Group, Shape
from nova_green.core.sleep.planner import Fleet

SAME_FAILURE_S = 120.0


class _Key(NamedTuple):
    shape: str
    hosts: bytes


class FailedBuildDemands:
    def __init__(self, store: LeaderStore, failed_builds: FailedBuilds) -> None:
        self._store, self._failed_builds = store, failed_builds

    def take(
        self, arrays: HostArrays, fleet: Fleet, busy: Collection[str], requests_are_held: bool, now_s: float
    ) -> list[Demand]:
        """For the builds that have failed since the last call."""
        clock = self._store.clock
        builds = self._failed_builds.take(now_s, clock.nova_ahead_s, clock.step_s)
        if not builds:
            return []
        ended_s = dict(self._store.ended_holds.copy())
        builds = [
            one for one in builds if abs(one.time_s - ended_s.get(one.server, -math.inf)) > SAME_FAILURE_S
        ]
        stopping = [host for host in arrays.names if self._store.record(host).phase == Phase.STOPPING]
        soon_asleep = arrays.mask([*stopping, *busy]) & ~fleet.awake
        demands: dict[_Key, Demand] = {}
        for build in builds:
            # A scheduler that holds has asked Nova's own filters, which know better than we do.
            no_sleeper_could_serve = requests_are_held and rpc.REFUSAL_MARK not in build.reason
            shape = None if no_sleeper_could_serve else arrays.shape(build.flavor)
            able = _able_hosts(arrays, build, shape) if shape else arrays.mask(())
            if shape and (able & (fleet.asleep | fleet.waking)).any():
                self._note(build, Event.REQUEST_REFUSED, "failed while hosts that could take it were asleep")
                _add(demands, arrays, build, shape, able)
            elif (able & soon_asleep).any():
                # A shutdown cannot be recalled, so the build waits for it to end.
                self._failed_builds.put_back(build)
            else:
                self._note(build, Event.NO_CAPACITY, "failed, and no sleeping host could have taken it")
        return list(demands.values())

    def _note(self, build: FailedBuild, event: Event, text: str) -> None:
        what = f"the {build.operation} of a server of flavor {build.flavor.name} {text}"
        self._store.note(*request_actions(build.time_s, event, what, [build.server]))


def _able_hosts(arrays: HostArrays, build: FailedBuild, shape: Shape) -> Mask:
    able = shape.hosts & (headroom.pieces_that_fit(arrays.capacity, shape.size, arrays.capacity.total) > 0)
    if build.host:
        return able & arrays.mask([build.host])
    if build.zone:
        able &= next((zone.hosts for zone in arrays.zones if zone.name == f"zone {build.zone}"), False)
    if build.source in arrays.index:
        able &= next(cell.hosts for cell in arrays.cells if cell.hosts[arrays.index[build.source]])
    return able & arrays.open_to(build.flavor, build.project_id)


def _add(
    demands: dict[_Key, Demand], arrays: HostArrays, build: FailedBuild, shape: Shape, able: Mask
) -> None:
    # Any group could be the one that has the devices.
    groups = arrays.groups if needs_devices(build.flavor.extra_specs) else [Group("", able)]
    for key, hosts in {
        _Key(shape.name, (able & one.hosts).tobytes()): able & one.hosts for one in groups
    }.items():
        pieces = demands[key].pieces + 1 if key in demands else 1
        demands[key] = Demand(f"a build of {shape.name} failed", hosts, shape.size, pieces)
