"""The load of each site's hosts, summed up from one cycle's view of the cloud."""

import numpy as np

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus, Role
from nova_green.controller.state.site_link import SiteLoad
from nova_green.controller.state.store import LeaderStore
from nova_green.core.arrays import Mask
from nova_green.core.power import power_w
from nova_green.core.records import Phase
from nova_green.core.scopes import WALL

MAX_WATTS_AGE_S = 300.0


def site_loads(
    arrays: HostArrays, statuses: HostStatus, store: LeaderStore, sleep_w: float
) -> list[SiteLoad | None]:
    """One for each of `statuses.site_targets`, and None for a site that has no hosts."""
    names, now_s = arrays.names, statuses.now_s
    columns = [name in ("VCPU", "PCPU") for name in arrays.capacity.resources]
    used, total = (table[:, columns].sum(axis=1) for table in (arrays.capacity.used, arrays.capacity.total))
    # Of what Nova may allocate, as that is what fills a host.
    busy = np.minimum(used / total.clip(1), 1.0)
    curves_w, guessed = arrays.wall_curves(store.curves)
    load, metered_w = busy.copy(), np.full(len(names), np.nan)
    for index, host in enumerate(names):
        report = store.reports.get(host)
        if report and now_s - report.time_s <= MAX_WATTS_AGE_S:
            load[index] = busy[index] if report.load is None else report.load
            if report.scope == WALL and report.power_w:
                metered_w[index] = report.power_w
    # A host that is down may be giving off heat all the same.
    running = np.array([store.record(host).phase != Phase.ASLEEP for host in names])
    watts = np.where(running, np.where(np.isnan(metered_w), power_w(curves_w, load), metered_w), sleep_w)
    awake = np.array([statuses.role(host) in (Role.AWAKE, Role.WAKING) for host in names])

    def load_of(here: Mask) -> SiteLoad:
        unmetered = np.flatnonzero(here & running & guessed & np.isnan(metered_w))
        shares = arrays.cpus * here / (arrays.cpus @ here)
        return SiteLoad(
            time_s=now_s,
            idle_w=float(curves_w[:, 0] @ here),
            peak_w=float(curves_w[:, -1] @ here),
            it_w=float(watts @ here),
            busy=float(shares @ (busy * awake)),
            awake=float(shares @ awake),
            unmetered=names[unmetered[0]] if len(unmetered) else "",
        )

    masks = (arrays.mask(statuses.hosts_of(targets)) for targets in statuses.site_targets)
    return [load_of(here) if here.any() else None for here in masks]
