"""The site's checks and the controller's cycles, in the order in which the controller makes them."""

from typing import NamedTuple

import numpy as np

from nova_green.core.jobs.admission import Destination
from nova_green.core.site.features import SITE_ACTIONS, Reading, Waiting, site_features
from nova_green.core.site.forecast import FORECAST_FEATURE_COUNT, forecast_features
from nova_green.core.site.guards import Targets, guard, most_busy
from nova_green.core.site.inlet import inlet_after_c, rechecked_setting, setting_above_limit
from nova_green.core.site.solar_rule import SolarRule, solar_rule
from nova_green.core.site.thermal import AC, FULL_FAN, OFF, SLOT_S, cooling_w
from nova_green.core.sleep.headroom import Demand
from nova_green.policy.file import Policy
from nova_green_sim.site.faithful.hosts import AWAKE, WAKING, Hardware, Hosts
from nova_green_sim.site.faithful.jobs import Work
from nova_green_sim.site.scenario import SleepSettings
from nova_green_sim.site.world import DAY_SLOTS, HOUR_SLOTS, START_INLET_C, World, forecast_at, initial_state

# The controller aims this far below the inlet's limit: the error of a good calibration.
ERROR_C = 0.2


class Seen(NamedTuple):
    """What the last cycle told the site's policy."""

    busy: float = 0.0
    awake: float = 1.0
    waiting: Waiting = Waiting()


class FaithfulSite:
    """It fills a `State` as the fast engine does, and so is scored in the same way."""

    def __init__(
        self,
        world: World,
        policy: SolarRule | Policy,
        settings: SleepSettings,
        hardware: Hardware | None = None,
    ) -> None:
        """`hardware` takes the place of the cluster's hosts, which are all alike."""
        self._world, self._policy, self._cycle_s = world, policy, settings.interval_s
        self._limit_c = world.site.room.limit_c
        self._site = world.site._replace(room=world.site.room._replace(limit_c=self._limit_c - ERROR_C))
        self.state = initial_state(world)
        self.hosts = Hosts(hardware or Hardware.of(world.cluster), world.cluster, settings)
        self.work = Work(world.jobs, self.hosts, self.state, settings.interval_s)
        self.inlet_c, self.cooling, self._ac_since_s = START_INLET_C, OFF, 0.0
        self.reading: Reading  # of the present slot, as are the targets
        self.targets: Targets
        self._seen, self._slot = Seen(), 0
        self._unmet: list[Demand] = []
        self._now_s = self._busy_j = 0.0

    def run(self) -> None:
        while self._slot < len(self.state.meters):
            self.run_slot()
        self.state.now["refused"] = len(self.work.refused)

    def run_slot(self) -> None:
        meter, room, hosts = self.state.meters[self._slot], self._world.site.room, self.hosts
        outside_c, cycles = float(self._world.sky.outside_c[self._slot]), round(SLOT_S / self._cycle_s)
        fan_exhausted, wakes, hottest_c = self.cooling >= FULL_FAN, hosts.wakes, -np.inf
        self._begin_slot()
        for cycle in range(cycles):
            from_s = self._now_s
            self._check_inlet(outside_c, 1 - cycle / cycles, fan_exhausted and not cycle)
            self._cycle(tells_site=cycle == cycles - 1)
            to_s = self._slot * SLOT_S + (cycle + 1) * self._cycle_s
            self.work.run_until(to_s, self._pass_time)
            self._pass_time(to_s)
            # A host that a held request wakes within the cycle is counted for all of it.
            on_s = hosts.on_s(from_s, to_s)
            it_w, self._busy_j = (self._busy_j + float(hosts.hardware.idle_w @ on_s)) / self._cycle_s, 0.0
            self.inlet_c = inlet_after_c(room, self.cooling, self.inlet_c, outside_c, it_w, 1 / cycles)
            hottest_c = max(hottest_c, self.inlet_c)
            meter["it_w"] += it_w / cycles
            meter["cooling_w"] += cooling_w(room, self.cooling) / cycles
            meter["hosts_awake"] += on_s.sum() / SLOT_S
        meter["cooling"], meter["inlet_c"], meter["wakes"] = self.cooling, hottest_c, hosts.wakes - wakes
        meter["backlog_core_s"] = self.work.backlog_core_s
        self._slot += 1

    def _it_w(self) -> float:
        return self.hosts.idle_w(self._now_s) + self.work.busy_w

    def _pass_time(self, until_s: float) -> None:
        span_s, self._now_s = until_s - self._now_s, until_s
        self._busy_j += span_s * self.work.busy_w
        self.work.backlog_core_s -= span_s * self.work.running_cores

    def _begin_slot(self) -> None:
        world, slot, memory = self._world, self._slot, self.state.memory
        self.reading = reading = Reading(
            slot % DAY_SLOTS / HOUR_SLOTS,
            world.sky.solar_w[slot - 1] if slot else 0.0,
            world.sky.tariff[slot],
            self.inlet_c,
            world.sky.outside_c[slot],
            self.cooling,
            self._it_w(),
            *self._seen,
        )
        row, proposal = np.zeros(FORECAST_FEATURE_COUNT, np.float32), np.zeros(len(SITE_ACTIONS), np.float32)
        site_features(self._site, reading, memory, row)
        forecast_features(self._site, reading, forecast_at(world.forecasts, slot), memory, row)
        if isinstance(self._policy, Policy):
            proposal = self._policy.score(row[None])[0].astype(np.float32)
        else:
            solar_rule(self._policy, row, proposal)
        self.targets = guard(self._site, world.guards, reading, proposal, memory)
        # The guards count whole slots, but the AC may have started late in one.
        if self.cooling != AC or self._now_s - self._ac_since_s >= world.guards.min_ac_on_s:
            self._cool(self.targets.cooling)

    def _check_inlet(self, outside_c: float, slot_left: float, fan_exhausted: bool) -> None:
        margin_w = self._world.guards.heat_margin * self._site.peak_w
        room, inlet_c = self._site.room, self.inlet_c
        setting = rechecked_setting(room, self.cooling, inlet_c, outside_c, self._it_w(), margin_w, slot_left)
        if inlet_c > self._limit_c:
            setting = max(setting, setting_above_limit(inlet_c, outside_c, fan_exhausted))
        self._cool(AC if inlet_c >= self._world.guards.redline_c else setting)

    def _cool(self, setting: float) -> None:
        if self.cooling != AC:
            self._ac_since_s = self._now_s
        self.cooling = setting

    def _cycle(self, tells_site: bool) -> None:
        hosts, targets, now_s, cores = self.hosts, self.targets, self._now_s, self.hosts.hardware.cores
        busy, awake = hosts.used.sum(), cores @ ((hosts.phase == AWAKE) | (hosts.phase == WAKING))
        at_redline = self.inlet_c >= self._world.guards.redline_c
        headroom = hosts.plan(now_s, 0.0 if at_redline else targets.capacity, self._unmet)
        site = Destination(
            hosts.everywhere,
            is_site=True,
            release=targets.release if self.cooling == targets.cooling else 0.0,
            most_busy=most_busy(self._site, self.reading, targets),
            hot=at_redline,
            reserve=self._world.guards.urgent_reserve,
        )
        admission, self._unmet = self.work.admit(now_s, site, headroom)
        if tells_site:
            self._seen = Seen(busy / cores.sum(), awake / cores.sum(), admission.waiting(0))
        hosts.step(now_s)
        self.work.serve_held(now_s)
