"""The sites as outlets for jobs, and the choice among them."""

import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink, SiteTargets
from nova_green.core.jobs.admission import Destination
from nova_green.core.jobs.records import Job
from nova_green.core.jobs.routing import Errand, Sites, green_surplus, routing_features
from nova_green.policy.file import Policy, PolicyError

LOG = logging.getLogger(__name__)


class Router:
    """For one cycle. Its outlets are the sites in their order, and then all other hosts."""

    def __init__(
        self,
        links: Sequence[SiteLink],
        arrays: HostArrays,
        statuses: HostStatus,
        policy: Callable[[], Policy | None],
        transfer_bytes_per_s: float,
    ) -> None:
        self._links, self._arrays, self._directives = links, arrays, statuses.directives
        self._policy, self._transfer_bytes_per_s = policy, transfer_bytes_per_s
        self._zones = [statuses.snapshot.services[host].zone for host in arrays.names]
        self.outlets = [
            Destination(
                arrays.mask(statuses.hosts_of(directive)),
                is_site=True,
                release=directive.release,
                most_busy=directive.most_busy,
                silent=directive.supply is None or link.cloud[0] is None,
                hot=directive.redline,
            )
            for link, directive in zip(links, statuses.directives, strict=True)
        ]
        self.outlets.append(
            Destination(~np.any([arrays.mask(()), *(one.hosts for one in self.outlets)], axis=0))
        )

    def choose(self, job: Job, among: Sequence[int], busy: Callable[[int], float]) -> int:
        """`busy` includes the jobs that this cycle has started."""
        if len(among) == 1 or any(self.outlets[n].silent for n in among):
            return among[0]
        sites = Sites._make(np.array([self._facts(n, busy(n)) for n in among]).T)
        if not comparable([self._directives[n] for n in among]):
            sites = sites._replace(tariff=np.ones(len(among)))
        far_bytes = [sum(v for zone, v in job.inputs.items() if zone != self._links[n].zone) for n in among]
        transfer_s = np.array(far_bytes, dtype=float) / self._transfer_bytes_per_s
        errand = Errand(job.vcpus, job.ram_mb / 1024, job.duration_s or math.nan, transfer_s)
        try:
            if policy := self._policy():
                return among[int(policy.score(routing_features(sites, errand)).argmax())]
        except PolicyError as error:
            LOG.error("The routing policy failed, and its rule stands in: %s", error)
        return among[int(green_surplus(sites, errand).argmax())]

    def zone(self, job: Job, host: int) -> str | None:
        """Naming a zone binds a server to it for good, so it is done only where zones differ."""
        return self._zones[host] if job.zones or any(link.zone for link in self._links) else None

    def _facts(self, outlet: int, busy: float) -> Sites:
        census, supply = self._links[outlet].cloud[0], self._directives[outlet].supply
        assert census and supply, "the site is not silent"
        it_w = supply.it_w + max(busy - census.busy, 0.0) * (census.peak_w - census.idle_w)
        cpus = self._arrays.cpus @ self.outlets[outlet].hosts
        numbers = (
            supply.solar_w,
            it_w,
            census.idle_w,
            census.peak_w,
            cpus,
            busy,
            census.awake,
            1,
            supply.tariff,
        )
        return Sites._make(numbers)


def comparable(directives: Sequence[SiteTargets]) -> bool:
    return len({one.supply and one.supply.tariff_unit for one in directives}) == 1
