"""What the cycle and the site loop tell each other. Each replaces its own value, and neither ever waits."""

import math
from typing import NamedTuple

from nova_green.core.site.features import Waiting


class SiteLoad(NamedTuple):
    """The site's hosts, as the last cycle saw them."""

    time_s: float
    idle_w: float  # with every host awake
    peak_w: float
    it_w: float
    busy: float  # a share of the site's CPUs, as is the next
    awake: float
    unmetered: str = ""  # a running host whose watts at the wall are a guess


class Supply(NamedTuple):
    """What tells one site's energy from another's."""

    solar_w: float
    it_w: float
    tariff: float  # of its objective, or else its carbon intensity
    tariff_unit: str  # empty if it has neither


class SiteTargets(NamedTuple):
    """The defaults change nothing."""

    zone: str | None = None  # None for every host
    capacity: float = 0.0  # the share of the site's CPUs to keep awake
    reason: str = ""  # for that
    release: float = 0.0  # as in `Targets`, and 0 when the site has a problem
    most_busy: float = math.inf  # the share of its CPUs that the cooling can bear
    supply: Supply | None = None  # None while the site is silent
    redline: bool = False
    suspend_reasons: tuple[str, ...] = ()  # why none of its hosts may sleep
    overheated: str = ""  # why hosts must shut down, even with servers on them
    cooled: bool = True  # hosts that were shut down for heat may return
    reserve: float = 0.0  # the share of its hosts that released jobs leave empty


class SiteLink:
    def __init__(self, name: str, zone: str | None, expiry_s: float) -> None:
        self.name, self.zone, self._expiry_s = name, zone, expiry_s
        self.waiting = Waiting()  # the jobs, as the last cycle left them
        self.load: tuple[SiteLoad | None, str] = (None, "")  # the last load, and what is wrong now
        self._latest: tuple[float, SiteTargets] | None = None

    def set_load(self, load: SiteLoad | None, problem: str = "") -> None:
        self.load = load or self.load[0], problem

    def set_targets(self, now_s: float, targets: SiteTargets) -> None:
        self._latest = now_s, targets

    def targets(self, now_s: float) -> SiteTargets:
        latest = self._latest
        if latest and abs(now_s - latest[0]) <= self._expiry_s:
            return latest[1]
        problem = "the site's checks have stalled" if latest else "the site has not been checked yet"
        return SiteTargets(self.zone, suspend_reasons=(problem,), cooled=False)
