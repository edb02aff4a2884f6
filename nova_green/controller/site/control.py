"""What a site does at each check: follow the slot's targets, cool harder, or use the safe setting.

The policy decides once in each slot, and the site is checked several times in a slot. Nothing here does I/O.
"""

import enum
import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from nova_green.controller.site.config import CoolingConfig, SiteConfig
from nova_green.controller.site.policy import SitePolicy, Slot, Values
from nova_green.controller.state.host_status import MAINTENANCE
from nova_green.controller.state.site_link import SiteLoad, SiteTargets, Supply
from nova_green.core.site.guards import most_busy
from nova_green.core.site.inlet import rechecked_setting, setting_above_limit
from nova_green.core.site.thermal import AC, FULL_FAN, OFF, SLOT_S

LOCAL = -1.0  # the setting that gives control back to the device's own thermostat


class State(enum.StrEnum):
    STARTING = "starting"  # the device is left alone until the first readings arrive
    NORMAL = "normal"  # cooling follows the policy
    SAFE = "safe"  # something cannot be trusted, so cooling is on the safe setting
    REDLINE = "redline"  # the inlet is dangerously hot, so the AC runs


class Decision(NamedTuple):
    state: State
    setting: float  # of the cooling
    why: str  # the reason for that setting
    problems: tuple[str, ...]  # every reason to use the safe setting
    targets: SiteTargets  # the targets for hosts, jobs and pools


def setting_name(setting: float) -> str:
    return {OFF: "off", AC: "ac", LOCAL: "local"}.get(setting, f"fan {setting:.0f}%")


def safe_setting(cooling: CoolingConfig | None) -> float:
    return LOCAL if cooling and cooling.safe == "local" else AC


class SiteControl:
    """Within a slot, cooling only rises, and a reason to use the safe setting is never withdrawn.

    So a sensor that fails and returns many times cannot switch the device back and forth.
    """

    def __init__(self, config: SiteConfig, policy: SitePolicy) -> None:
        self._config, self._policy = config, policy
        self._time_scale = config.slot_s / SLOT_S  # a shorter slot shortens the guards' times too
        self.slot: Slot | None = None
        self.slot_number: int | None = None
        self._setting, self._why = OFF, ""
        # These three start afresh in each slot.
        self._solar_readings_w: list[float] = []
        self._safe_reasons: list[str] = []
        self._redline_reason = ""
        # Each of these is None while its condition does not hold.
        self.ac_since_s: float | None = None
        self._hot_since_s: float | None = None
        self._cool_since_s: float | None = None

    def inherit_ac(self, since_s: float, now_s: float) -> None:
        """An earlier leader started the AC, and a restart must not cut its run short."""
        if 0 <= now_s - since_s < self._config.guards.min_ac_on_s * self._time_scale:
            self.ac_since_s = since_s

    def follow_step(self, step_s: float) -> None:
        """The clock has stepped by so much, and each condition has lasted as long as before."""
        self.ac_since_s, self._hot_since_s, self._cool_since_s = (
            None if since_s is None else since_s + step_s
            for since_s in (self.ac_since_s, self._hot_since_s, self._cool_since_s)
        )

    def check(
        self,
        now_s: float,
        values: Values,
        load: SiteLoad | None,
        safe_reasons: Sequence[str],
        maintenance: bool,
    ) -> Decision:
        """`safe_reasons` are the faults that the caller knows of. If `load` is None, there must be one."""
        config = self._config
        if (solar_w := values.get("solar")) is not None:
            self._solar_readings_w.append(solar_w)
        slot_number = int(now_s // config.slot_s)
        is_new_slot = slot_number != self.slot_number
        # If the last slot ended with the fan at full speed, more cooling can only come from the AC.
        fan_exhausted = is_new_slot and self._setting >= FULL_FAN
        if is_new_slot:
            self._begin_slot(slot_number, now_s, values, load)
        self._watch_inlet(now_s, values.get("inlet"))

        stale = [f"the {name} signal is stale" for name in config.needed_signals if values[name] is None]
        if maintenance:
            self._add_safe_reasons([MAINTENANCE])
        self._add_safe_reasons([*stale, *safe_reasons, *self._unknown_power(load)])

        # During maintenance someone may be working on the device, so even the redline must not take it over.
        if self._redline_reason and not maintenance:
            state = State.REDLINE
            self._setting, self._why = AC, self._redline_reason
        elif self._safe_reasons or self.slot is None or load is None:
            state = State.SAFE
            self._setting, self._why = safe_setting(config.cooling), "; ".join(self._safe_reasons)
        else:
            state = State.NORMAL
            self._raise_cooling_if_needed(self.slot, now_s, values, load, fan_exhausted)
        self._watch_ac(now_s)

        targets = self._targets(state, now_s, stale)
        if load and not stale:
            targets = targets._replace(supply=self._supply(values, load))
        return Decision(state, self._setting, self._why, tuple(self._safe_reasons), targets)

    def _add_safe_reasons(self, reasons: Iterable[str]) -> None:
        for reason in reasons:
            if reason not in self._safe_reasons:
                self._safe_reasons.append(reason)

    def _unknown_power(self, load: SiteLoad | None) -> list[str]:
        """Cooling cannot be planned from a guess of the heat that the hosts give off."""
        needs_host_watts = self._config.cooling and "it_power" not in self._config.signals
        if needs_host_watts and load and load.unmetered:
            return [f"the watts of {load.unmetered} are unknown, and there is no it_power signal"]
        return []

    def _begin_slot(self, slot_number: int, now_s: float, values: Values, load: SiteLoad | None) -> None:
        if values.get("solar") is not None:
            values = {**values, "solar": fmean(self._solar_readings_w)}
        self.slot_number, self.slot = slot_number, None
        self._solar_readings_w, self._safe_reasons, self._redline_reason = [], [], ""
        if load is None:
            return
        self.slot = slot = self._policy.decide(now_s, values, load, max(self._setting, OFF))
        if slot.policy_error:
            self._add_safe_reasons([f"the policy failed: {slot.policy_error}"])
        if slot.targets.cooling != AC and self._ac_must_stay_on(now_s):
            self._setting, self._why = AC, "the AC has not run for its minimum time"
        else:
            self._setting, self._why = slot.targets.cooling, _explain(slot, values)

    def _ac_must_stay_on(self, now_s: float) -> bool:
        """The guards count whole slots, but the AC may have started late in one."""
        least_s = self._config.guards.min_ac_on_s * self._time_scale - self._config.check_s
        return self.ac_since_s is not None and 0 <= now_s - self.ac_since_s < least_s

    def _watch_ac(self, now_s: float) -> None:
        if self._setting != AC:
            self.ac_since_s = None
        elif self.ac_since_s is None:
            self.ac_since_s = now_s

    def _watch_inlet(self, now_s: float, inlet_c: float | None) -> None:
        """While the sensor is stale, the room counts as neither hot nor cool."""
        redline_c = self._config.guards.redline_c
        if inlet_c is None or inlet_c < redline_c:
            self._hot_since_s = None
        else:
            self._redline_reason = f"the inlet is at {inlet_c:.1f} C, and the redline is {redline_c:g} C"
            if self._hot_since_s is None:
                self._hot_since_s = now_s

        if inlet_c is None or inlet_c > self._config.limit_c:
            self._cool_since_s = None
        elif self._cool_since_s is None:
            self._cool_since_s = now_s

    def _raise_cooling_if_needed(
        self, slot: Slot, now_s: float, values: Values, load: SiteLoad, fan_exhausted: bool
    ) -> None:
        config, inlet_c, outside_c = self._config, values.get("inlet"), values.get("outside")
        if inlet_c is None or outside_c is None:
            return
        it_w = values.get("it_power") or load.it_w
        margin_w = config.guards.heat_margin * load.peak_w
        slot_left = 1 - now_s / config.slot_s % 1
        setting = rechecked_setting(
            slot.site.room, self._setting, inlet_c, outside_c, it_w, margin_w, slot_left
        )
        why = f"the inlet is at {inlet_c:.1f} C, and would pass its limit within the slot"
        if inlet_c > config.limit_c:
            setting = max(setting, setting_above_limit(inlet_c, outside_c, fan_exhausted))
            why = f"the inlet is at {inlet_c:.1f} C, above its limit of {config.limit_c:g} C"
        if setting != self._setting:
            self._setting, self._why = setting, why

    def _targets(self, state: State, now_s: float, stale: Sequence[str]) -> SiteTargets:
        config, slot = self._config, self.slot
        at_redline = bool(self._redline_reason)
        cooled = not config.thermal_shutdown or self._has_lasted(
            self._cool_since_s, config.cool_down_s, now_s
        )
        # A stale signal stops hosts from going to sleep, but at the redline every host that can sleep should.
        sleep_blockers = () if at_redline else tuple(stale)
        targets = SiteTargets(config.zone, redline=at_redline, suspend_reasons=sleep_blockers, cooled=cooled)
        targets = targets._replace(reserve=config.guards.urgent_reserve)
        if slot is None:
            return targets._replace(suspend_reasons=("the site has no targets until its next slot",))
        if self._must_shut_down(slot, now_s):
            after_s = config.guards.shutdown_after_s
            return targets._replace(overheated=f"{self._redline_reason}; this has lasted for {after_s:g} s")
        if not at_redline and not stale:
            reason = f"{slot.policy} wants {slot.targets.capacity:.0%} of site {config.name} awake"
            targets = targets._replace(capacity=float(slot.targets.capacity), reason=reason)
        cooling_is_as_planned = state == State.NORMAL and self._setting == slot.targets.cooling
        if cooling_is_as_planned:
            targets = targets._replace(release=float(slot.targets.release), most_busy=self._most_busy(slot))
        return targets

    def _must_shut_down(self, slot: Slot, now_s: float) -> bool:
        """The count of slots survives a restart, and the clock can jump, so both must say that it is time."""
        hot_by_slots = slot.targets.shut_down
        hot_by_clock = self._has_lasted(self._hot_since_s, self._config.guards.shutdown_after_s, now_s)
        return self._config.thermal_shutdown and hot_by_slots and hot_by_clock

    def _has_lasted(self, since_s: float | None, duration_s: float, now_s: float) -> bool:
        return since_s is not None and now_s - since_s >= duration_s * self._time_scale

    def _most_busy(self, slot: Slot) -> float:
        return most_busy(slot.site, slot.reading, slot.targets) if self._config.cooling else math.inf

    def _supply(self, values: Values, load: SiteLoad) -> Supply:
        solar_w = max(values.get("solar") or 0.0, 0.0)
        it_w = values.get("it_power") or load.it_w
        name = self._config.tariff_signal or "carbon"
        if (tariff := values.get(name)) is None:
            return Supply(solar_w, it_w, tariff=1.0, tariff_unit="")
        return Supply(solar_w, it_w, tariff, self._config.signals[name].unit)


def _explain(slot: Slot, values: Values) -> str:
    why, reading = f"by {slot.policy} and the guards", slot.reading
    if values.get("inlet") is None or values.get("outside") is None:
        return why
    return (
        f"{why}, for {reading.it_w:.0f} W with {reading.inlet_c:.1f} C at the inlet"
        f" and {reading.outside_c:.1f} C outside"
    )
