"""One slot's decision: the same features, policy and guards as the simulator's."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from nova_green.controller.site.config import SiteConfig
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core import units
from nova_green.core.site import features as core
from nova_green.core.site.features import Reading, Site, Waiting
from nova_green.core.site.guards import Targets, guard
from nova_green.core.site.solar_rule import SOLAR_RULE, SolarRule, solar_rule
from nova_green.core.site.thermal import SLOT_S, Room
from nova_green.core.units import DAY_S
from nova_green.policy.file import Policy, PolicyError

SAVED_VERSION = 1
PARASOL_PEAK_W = 32 * 130.0
# Below the limit by these, for a site with no such sensor: a room in which cooling is no concern.
ASSUMED_INLET_C, ASSUMED_OUTSIDE_C = 2.0, 20.0
# What holds only from one slot to the next. The usual day outlasts any outage.
SHORT_LIVED = [core.INLET, core.INLET_TREND, core.OUTSIDE_TREND, core.AC_SLOTS, core.CAPACITY]
SHORT_LIVED += [core.CAPACITY_SLOTS, core.REDLINE_SLOTS]

Values = Mapping[str, float | None]  # by signal; None if it is stale


class Slot(NamedTuple):
    site: Site
    reading: Reading
    targets: Targets
    policy: str  # the one that decided
    policy_error: str


class SitePolicy:
    def __init__(
        self, config: SiteConfig, policy: Callable[[], Policy | None] | None, waiting: Callable[[], Waiting]
    ) -> None:
        """`policy` is None for the rule. `waiting` tells of the work in the queues."""
        self._config, self._policy, self._waiting = config, policy, waiting
        self._memory = core.new_memory()
        self._tariff = 1.0

    def to_saved(self, now_s: float) -> dict[str, Any]:
        return {"identity": self._identity(), "time_s": now_s, "memory": self._memory.tolist()}

    def restore(self, saved: Any, now_s: float) -> None:
        """Memory of another layout, site or objective is dropped. The usual day is learned again in one."""
        try:
            memory, age_s = np.array(saved["memory"], dtype=float), abs(now_s - saved["time_s"])
            if saved["identity"] != self._identity() or memory.shape != self._memory.shape:
                return
        except (KeyError, TypeError, ValueError):
            return
        if np.isfinite(memory).all():
            if age_s > 2 * self._config.slot_s:
                memory[SHORT_LIVED] = 0.0
            self._memory = memory

    def decide(self, now_s: float, values: Values, census: SiteLoad, cooling: float) -> Slot:
        """Call it once a slot. `cooling` is the setting in force."""
        config = self._config
        room = Room().scaled(census.peak_w / PARASOL_PEAK_W)._replace(**config.constants)
        site = Site(census.idle_w, census.peak_w, room._replace(limit_c=room.limit_c - (config.error_c or 0)))
        reading = self._reading(now_s, site, values, census, cooling)
        stale = any(values[name] is None for name in config.needed_signals)
        features = np.zeros(core.SITE_FEATURE_COUNT, np.float32)
        # What stands in for a stale signal must not become part of the usual day.
        core.site_features(site, reading, self._memory.copy() if stale else self._memory, features)
        proposal, name, error = np.zeros(len(core.SITE_ACTIONS), np.float32), SOLAR_RULE, ""
        solar_rule(SolarRule(), features, proposal)
        if self._policy and not stale:
            try:
                if (policy := self._policy()) is None:
                    raise PolicyError(f"{config.policy} cannot be loaded: see the controller's log")
                proposal, name = policy.score(features[None])[0].astype(np.float32), config.policy
            except PolicyError as failure:
                error = str(failure)
        return Slot(site, reading, guard(site, config.guards, reading, proposal, self._memory), name, error)

    def _reading(self, now_s: float, site: Site, values: Values, census: SiteLoad, cooling: float) -> Reading:
        def value(name: str | None, otherwise: float) -> float:
            found = values.get(name or "")
            return otherwise if found is None else found

        self._tariff = value(self._config.tariff_signal, self._tariff)
        return Reading(
            hour=local_hour(self._config, now_s),
            solar_w=max(value("solar", 0.0), 0.0),
            tariff=self._tariff,
            inlet_c=value("inlet", site.room.limit_c - ASSUMED_INLET_C),
            outside_c=value("outside", site.room.limit_c - ASSUMED_OUTSIDE_C),
            cooling=cooling,
            it_w=value("it_power", census.it_w),
            busy=census.busy,
            awake=census.awake,
            waiting=self._waiting(),
        )

    def _identity(self) -> list[Any]:
        return [SAVED_VERSION, core.SITE_FEATURE_VERSION, self._config.name, self._config.objective]


def local_hour(config: SiteConfig, now_s: float) -> float:
    """Shorter slots make for a shorter day, of as many slots."""
    offset = datetime.fromtimestamp(now_s, config.time_zone).utcoffset()
    day_s = now_s * SLOT_S / config.slot_s + (offset.total_seconds() if offset else 0.0)
    return day_s % DAY_S / units.HOUR_S
