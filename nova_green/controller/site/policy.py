"""Makes the decision of one slot, with the same features, policy and guards as the simulator."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from nova_green.controller.site.config import SiteConfig
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.arrays import Floats
from nova_green.core.site import features
from nova_green.core.site.features import Reading, Site, Waiting
from nova_green.core.site.forecast import (
    FORECAST_FEATURE_COUNT,
    FORECAST_HOURS,
    OUTSIDE,
    SOLAR,
    TARIFF,
    forecast_features,
    no_forecast,
)
from nova_green.core.site.guards import Targets, guard
from nova_green.core.site.outlook import Outlook, outlook_of
from nova_green.core.site.series import Series
from nova_green.core.site.solar_rule import SOLAR_RULE, SolarRule, solar_rule
from nova_green.core.site.thermal import PARASOL_PEAK_W, SLOT_S, Room
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.policy.file import Policy
from nova_green.policy.source import PolicyError

SAVED_VERSION = 1
MEMORY_SHAPES = (features.LOAD_SLOTS,), (features.MEMORY_SIZE,)  # as 0.1.0 stored it, and now
FORECAST_NAMES = "solar", "outside", "tariff"  # of a forecast's rows
# A site that lacks these sensors is taken to be this far below its limit, so that it needs no cooling.
ASSUMED_INLET_C, ASSUMED_OUTSIDE_C = 2.0, 20.0
# The places in the memory that are true only from one slot to the next, and are cleared after an outage.
SHORT_LIVED = [
    features.INLET,
    features.INLET_TREND,
    features.OUTSIDE_TREND,
    features.AC_SLOTS,
    features.CAPACITY,
    features.CAPACITY_SLOTS,
    features.REDLINE_SLOTS,
]

Values = Mapping[str, float | None]  # by signal; None if it is stale


class Slot(NamedTuple):
    """What was seen and decided at the start of a slot."""

    site: Site
    reading: Reading
    targets: Targets
    policy: str  # the name of the policy or rule that decided
    policy_error: str
    time_s: float = 0.0
    outlook: Outlook | None = None
    forecasts: tuple[str, ...] = ()  # those of `FORECAST_NAMES` that were known for the coming hour


class SitePolicy:
    def __init__(
        self,
        config: SiteConfig,
        policy: Callable[[], Policy | None] | None,
        waiting: Callable[[], Waiting],
        series: Callable[[str, float], Series | None] = lambda name, now_s: None,
    ) -> None:
        """`policy` is None for the rule. `waiting` returns the jobs that wait to start.

        `series` returns what is known of a signal's future at a time.
        """
        self._config, self._policy, self._waiting, self._series = config, policy, waiting, series
        self._memory = features.new_memory()
        self._tariff = 1.0

    def to_saved(self, now_s: float) -> dict[str, Any]:
        return {"identity": self._identity(), "time_s": now_s, "memory": self._memory.tolist()}

    def restore(self, saved: Any, now_s: float) -> None:
        """Memory of another version, site or objective is dropped. It takes one day to learn it again."""
        try:
            memory, age_s = np.array(saved["memory"], dtype=float), abs(now_s - saved["time_s"])
            if saved["identity"] != self._identity() or memory.shape not in MEMORY_SHAPES:
                return
        except (KeyError, TypeError, ValueError):
            return
        if np.isfinite(memory).all():
            memory = np.pad(memory, (0, len(self._memory) - len(memory)))
            if age_s > 2 * self._config.slot_s:
                memory[SHORT_LIVED] = 0.0
            self._memory = memory

    def decide(self, now_s: float, values: Values, load: SiteLoad, cooling: float) -> Slot:
        """Call it once a slot. `cooling` is the setting in force."""
        config = self._config
        site = self._site(load)
        reading = self._reading(now_s, site, values, load, cooling)
        stale = any(values[name] is None for name in config.needed_signals)
        row, forecast = np.zeros(FORECAST_FEATURE_COUNT, np.float32), self._forecast(now_s)
        # The value that replaces a stale signal must not be remembered as part of the usual day.
        memory = self._memory.copy() if stale else self._memory
        features.site_features(site, reading, memory, row)
        forecast_features(site, reading, forecast, memory, row)

        # The rule decides unless a policy gives an answer.
        proposal, name, error = np.zeros(len(features.SITE_ACTIONS), np.float32), SOLAR_RULE, ""
        solar_rule(SolarRule(), row, proposal)
        if self._policy and not stale:
            try:
                if (policy := self._policy()) is None:
                    raise PolicyError(f"{config.policy} cannot be loaded: see the controller's log")
                proposal, name = policy.score(row[None])[0].astype(np.float32), config.policy
            except PolicyError as failure:
                error = str(failure)
        targets = guard(site, config.guards, reading, proposal, self._memory)
        known = tuple(
            one for one, hours in zip(FORECAST_NAMES, forecast, strict=True) if not np.isnan(hours[1])
        )
        return Slot(
            site, reading, targets, name, error, now_s, outlook_of(site, reading, forecast, memory), known
        )

    def _forecast(self, now_s: float) -> Floats:
        slot_s, forecast = self._config.slot_s, no_forecast()
        hours_s = now_s + np.arange(FORECAST_HOURS + 1) * HOUR_S * slot_s / SLOT_S
        from_s, to_s = np.append(now_s, hours_s[:-1]), np.append(now_s + slot_s, hours_s[1:])
        for signal, name in ((SOLAR, "solar"), (OUTSIDE, "outside"), (TARIFF, self._config.tariff_signal)):
            if name and (series := self._series(name, now_s)):
                forecast[signal] = series.means(from_s, to_s)
        forecast[SOLAR] = forecast[SOLAR].clip(0)
        return forecast

    def _site(self, load: SiteLoad) -> Site:
        """The inlet's limit is lowered by the error of the calibration, as a margin."""
        room = Room().scaled(load.peak_w / PARASOL_PEAK_W)._replace(**self._config.constants)
        limit_c = room.limit_c - (self._config.error_c or 0)
        return Site(load.idle_w, load.peak_w, room._replace(limit_c=limit_c))

    def _reading(self, now_s: float, site: Site, values: Values, load: SiteLoad, cooling: float) -> Reading:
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
            it_w=value("it_power", load.it_w),
            busy=load.busy,
            awake=load.awake,
            waiting=self._waiting(),
        )

    def _identity(self) -> list[Any]:
        return [SAVED_VERSION, features.SITE_FEATURE_VERSION, self._config.name, self._config.objective]


def local_hour(config: SiteConfig, now_s: float) -> float:
    """A day always has the same number of slots, so the short slots of a test make a short day."""
    offset = datetime.fromtimestamp(now_s, config.time_zone).utcoffset()
    day_s = now_s * SLOT_S / config.slot_s + (offset.total_seconds() if offset else 0.0)
    return day_s % DAY_S / HOUR_S
