"""What a site does at each check: follow the slot's targets, cool harder, or play safe. No I/O here."""

import enum
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.policy import SitePolicy, Slot, Values
from nova_green.controller.state.host_status import MAINTENANCE
from nova_green.controller.state.site_link import SiteLoad, SiteTargets, Supply
from nova_green.core.site.inlet import rechecked
from nova_green.core.site.thermal import AC, FULL_FAN, OFF, SLOT_S

LOCAL = -1.0  # as a setting: the device's own control


class State(enum.StrEnum):
    STARTING = "starting"  # the device is left alone until the first readings are in
    NORMAL = "normal"
    SAFE = "safe"
    REDLINE = "redline"


class Decision(NamedTuple):
    state: State
    setting: float
    why: str
    doubts: tuple[str, ...]
    directive: SiteTargets


def setting_name(setting: float) -> str:
    return {OFF: "off", AC: "ac", LOCAL: "local"}.get(setting, f"fan {setting:.0f}%")


class SiteControl:
    """Within a slot, cooling only rises and doubts only gather, so a flapping sensor moves nothing."""

    def __init__(self, config: SiteConfig, slots: SitePolicy) -> None:
        self._config, self._slots = config, slots
        self._safe = LOCAL if config.cooling and config.cooling.safe == "local" else AC
        self._scale = config.slot_s / SLOT_S  # the guards' times shrink with the slot
        self.slot: Slot | None = None
        self.number: int | None = None  # of the slot
        self._solar_w: list[float] = []
        self._setting, self._why, self._redline = OFF, "", ""
        self._doubts: dict[str, None] = {}
        self.ac_since_s: float | None = None
        self._hot_since_s: float | None = None
        self._cool_since_s: float | None = None

    def inherit_ac(self, since_s: float, now_s: float) -> None:
        """An earlier leader started the AC, and a restart must not cut its run short."""
        if 0 <= now_s - since_s < self._config.guards.min_ac_on_s * self._scale:
            self.ac_since_s = since_s

    def check(
        self, now_s: float, values: Values, census: SiteLoad | None, doubts: Sequence[str], maintenance: bool
    ) -> Decision:
        """`doubts` are about the cloud and the lead. With no census, there must be one."""
        config, inlet_c = self._config, values.get("inlet")
        if (solar_w := values.get("solar")) is not None:
            self._solar_w.append(solar_w)
        # If the last slot ended with the fan at full speed, more can only come from the AC.
        fan_spent = False
        if (number := int(now_s // config.slot_s)) != self.number:
            fan_spent = self._setting >= FULL_FAN
            self._begin_slot(number, now_s, values, census)
        self._watch_inlet(now_s, inlet_c)
        stale = [f"the {name} signal is stale" for name in config.needed_signals if values[name] is None]
        self._doubts |= dict.fromkeys([*[MAINTENANCE] * maintenance, *stale, *doubts])
        if config.cooling and census and census.unmetered and "it_power" not in config.signals:
            self._doubts[f"the watts of {census.unmetered} are unknown, and there is no it_power signal"] = (
                None
            )

        # During maintenance someone may be working on the device, so `local` must mean it.
        if self._redline and not maintenance:
            state, self._setting, self._why = State.REDLINE, AC, self._redline
        elif self._doubts or not (self.slot and census):
            state, self._setting, self._why = State.SAFE, self._safe, "; ".join(self._doubts)
        else:
            state = State.NORMAL
            self._follow(self.slot, now_s, values, census, fan_spent)
        if self._setting != AC:
            self.ac_since_s = None
        elif self.ac_since_s is None:
            self.ac_since_s = now_s
        directive = self._directive(state, now_s, stale)._replace(redline=bool(self._redline))
        if census and not stale:
            directive = directive._replace(supply=self._supply(values, census))
        return Decision(state, self._setting, self._why, tuple(self._doubts), directive)

    def _begin_slot(self, number: int, now_s: float, values: Values, census: SiteLoad | None) -> None:
        if values.get("solar") is not None:
            values = {**values, "solar": fmean(self._solar_w)}
        self.number, self.slot = number, None
        self._solar_w, self._doubts, self._redline = [], {}, ""
        if census is None:
            return
        self.slot = slot = self._slots.decide(now_s, values, census, max(self._setting, OFF))
        if slot.policy_error:
            self._doubts[f"the policy failed: {slot.policy_error}"] = None
        self._setting, self._why = slot.targets.cooling, f"by {slot.policy} and the guards"
        if values.get("inlet") is not None and values.get("outside") is not None:
            reading = slot.reading
            self._why += f", for {reading.it_w:.0f} W with {reading.inlet_c:.1f} C at the inlet"
            self._why += f" and {reading.outside_c:.1f} C outside"
        # The guards count whole slots, and the AC may have started late in one.
        least_s = self._config.guards.min_ac_on_s * self._scale - self._config.check_s
        if self._setting != AC and self.ac_since_s is not None and 0 <= now_s - self.ac_since_s < least_s:
            self._setting, self._why = AC, "the AC has not run for its minimum time"

    def _watch_inlet(self, now_s: float, inlet_c: float | None) -> None:
        """A stale sensor proves neither heat nor its end."""
        config = self._config
        if inlet_c is None or inlet_c < config.guards.redline_c:
            self._hot_since_s = None
        else:
            self._hot_since_s = now_s if self._hot_since_s is None else self._hot_since_s
            self._redline = (
                f"the inlet is at {inlet_c:.1f} C, and the redline is {config.guards.redline_c:g} C"
            )
        if inlet_c is None or inlet_c > config.limit_c:
            self._cool_since_s = None
        elif self._cool_since_s is None:
            self._cool_since_s = now_s

    def _follow(self, slot: Slot, now_s: float, values: Values, census: SiteLoad, fan_spent: bool) -> None:
        config, inlet_c, outside_c = self._config, values.get("inlet"), values.get("outside")
        if inlet_c is None or outside_c is None:
            return
        it_w, margin_w = values.get("it_power") or census.it_w, config.guards.heat_margin * census.peak_w
        left = 1 - now_s / config.slot_s % 1
        setting = rechecked(slot.site.room, self._setting, inlet_c, outside_c, it_w, margin_w, left)
        why = f"the inlet is at {inlet_c:.1f} C, and would pass its limit within the slot"
        if inlet_c > config.limit_c:
            # The model has been proved wrong, so it is not asked how little would do.
            setting = max(setting, AC if fan_spent or outside_c >= inlet_c else FULL_FAN)
            why = f"the inlet is at {inlet_c:.1f} C, above its limit of {config.limit_c:g} C"
        if setting != self._setting:
            self._setting, self._why = setting, why

    def _directive(self, state: State, now_s: float, stale: Sequence[str]) -> SiteTargets:
        config, slot = self._config, self.slot

        def lasted(since_s: float | None, seconds: float) -> bool:
            return since_s is not None and now_s - since_s >= seconds * self._scale

        cooled = not config.thermal_shutdown or lasted(self._cool_since_s, config.cool_down_s)
        # At the redline, every host that can sleep should.
        directive = SiteTargets(config.zone, doubts=() if self._redline else tuple(stale), cooled=cooled)
        if slot is None:
            return directive._replace(doubts=("the site has no targets until its next slot",))
        targets, after_s = slot.targets, config.guards.shutdown_after_s
        # The count of slots survives restarts, and the clock can jump, so both must agree.
        if config.thermal_shutdown and targets.shut_down and lasted(self._hot_since_s, after_s):
            return directive._replace(overheated=f"{self._redline}; it has been so for {after_s:g} s")
        if not self._redline and not stale:
            reason = f"{slot.policy} wants {targets.capacity:.0%} of site {config.name} awake"
            directive = directive._replace(capacity=float(targets.capacity), reason=reason)
        if state == State.NORMAL and self._setting == targets.cooling:
            room_w, busy_w = targets.release_w - slot.reading.it_w, slot.site.peak_w - slot.site.idle_w
            most_busy = slot.reading.busy + room_w / max(busy_w, 1.0) if config.cooling else math.inf
            directive = directive._replace(release=float(targets.release), most_busy=most_busy)
        return directive

    def _supply(self, values: Values, census: SiteLoad) -> Supply:
        name = self._config.tariff_signal or "carbon"
        tariff = values.get(name)
        unit = "" if tariff is None else self._config.signals[name].unit
        solar_w, it_w = max(values.get("solar") or 0.0, 0.0), values.get("it_power") or census.it_w
        return Supply(solar_w, it_w, 1.0 if tariff is None else tariff, unit)
