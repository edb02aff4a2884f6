"""Chooses the site at which a job starts."""

import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink, SiteTargets
from nova_green.core.jobs.admission import Destination
from nova_green.core.jobs.records import Job
from nova_green.core.jobs.routing import JobToRoute, Sites, green_surplus, routing_features
from nova_green.policy.file import Policy
from nova_green.policy.source import PolicyError

LOG = logging.getLogger(__name__)


class Router:
    """A new one is made in each cycle. Its destinations are the sites in order, and then all other hosts."""

    def __init__(
        self,
        links: Sequence[SiteLink],
        arrays: HostArrays,
        statuses: HostStatus,
        policy: Callable[[], Policy | None],
        transfer_bytes_per_s: float,
    ) -> None:
        self._links, self._arrays, self._site_targets = links, arrays, statuses.site_targets
        self._policy, self._transfer_bytes_per_s = policy, transfer_bytes_per_s
        self._zones = [statuses.snapshot.services[host].zone for host in arrays.names]
        self.destinations = [
            Destination(
                arrays.mask(statuses.hosts_of(targets)),
                is_site=True,
                release=targets.release,
                most_busy=targets.most_busy,
                silent=targets.supply is None or link.load[0] is None,
                hot=targets.redline,
                reserve=targets.reserve,
            )
            for link, targets in zip(links, statuses.site_targets, strict=True)
        ]
        in_a_site = np.any([arrays.mask(()), *(site.hosts for site in self.destinations)], axis=0)
        self.destinations.append(Destination(~in_a_site))

    def choose(self, job: Job, among: Sequence[int], busy: Callable[[int], float]) -> int:
        """One of the destinations `among`. `busy` gives each one's load, with the jobs of this cycle."""
        if len(among) == 1 or any(self.destinations[number].silent for number in among):
            return among[0]
        sites = Sites._make(np.array([self._site_row(number, busy(number)) for number in among]).T)
        if not tariffs_comparable([self._site_targets[number] for number in among]):
            sites = sites._replace(tariff=np.ones(len(among)))
        remote_bytes = np.array([_bytes_outside(job, self._links[n].zone) for n in among], dtype=float)
        transfer_s = remote_bytes / self._transfer_bytes_per_s
        to_route = JobToRoute(job.vcpus, job.ram_mb / 1024, job.duration_s or math.nan, transfer_s)
        try:
            if policy := self._policy():
                return among[int(policy.score(routing_features(sites, to_route)).argmax())]
        except PolicyError as error:
            LOG.error("The routing policy failed, so the green-surplus rule is used: %s", error)
        return among[int(green_surplus(sites, to_route).argmax())]

    def zone(self, job: Job, host: int) -> str | None:
        """The zone to ask Nova for. That binds the server for good, so none is named unless zones matter."""
        zones_matter = job.zones or any(link.zone for link in self._links)
        return self._zones[host] if zones_matter else None

    def _site_row(self, number: int, busy: float) -> tuple[float, ...]:
        """One site's values, in the order of the fields of `Sites`."""
        load, supply = self._links[number].load[0], self._site_targets[number].supply
        assert load and supply, "the site is not silent"
        it_w = supply.it_w + max(busy - load.busy, 0.0) * (load.peak_w - load.idle_w)
        cpus = float(self._arrays.cpus @ self.destinations[number].hosts)
        speed = 1.0  # the controller does not know how fast a site's CPUs are
        return supply.solar_w, it_w, load.idle_w, load.peak_w, cpus, busy, load.awake, speed, supply.tariff


def tariffs_comparable(site_targets: Sequence[SiteTargets]) -> bool:
    """Whether all these sites give their tariff in one unit."""
    return len({targets.supply.tariff_unit if targets.supply else None for targets in site_targets}) == 1


def _bytes_outside(job: Job, zone: str | None) -> float:
    return sum(size for made_in, size in job.inputs.items() if made_in != zone)
