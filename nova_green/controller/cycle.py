"""The leader's cycle: observe, plan, record the intent, and let each host take its next step."""

import itertools
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nova_green import conf
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.cloud.objects import CloudError, Snapshot
from nova_green.controller.consolidation.task import ConsolidationTask
from nova_green.controller.site.load import site_loads
from nova_green.controller.sleep.state_machine import RunHooks, SleepStateMachine
from nova_green.controller.state.host_arrays import HostArrays, plannable_hosts
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink, SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.controller.tasks.threads import TaskThreads, log_and_continue
from nova_green.core.flavors import needs_devices
from nova_green.core.records import Action, Event, HostRecord, Phase
from nova_green.core.sleep import headroom
from nova_green.core.sleep.planner import ActivationSettings, AwakeMinimum, Fleet, Plan, Planner, Situation
from nova_green.core.units import HOUR_S, J_PER_KWH
from nova_green.db import actions, host_reports, hosts, settings
from nova_green.drivers.power import Bmc

LOG = logging.getLogger(__name__)

FORGET_AFTER_S = HOUR_S
# Hosts that are all wanted back at once start in batches, to spare the power feeds and Nova's conductors.
MAX_HAND_BACKS_PER_CYCLE = 50
TRIAL_SHARE = 0.05
CONSOLIDATION = "the round of consolidation"  # among the steps, where no host can have this name
IN_PROGRESS = (Phase.DISABLING, Phase.STOPPING, Phase.WAKING, Phase.ENABLING)


class Cycle:
    """Lives as long as one spell of leadership."""

    def __init__(
        self,
        name: str,
        store: LeaderStore,
        gateway: Gateway,
        bmcs: Mapping[str, Bmc],
        config: Any,
        failed_builds: FailedBuilds,
        steps: TaskThreads,
        clock: Callable[[], float],
        run_hooks: RunHooks,
        sites: Sequence[SiteLink] = (),
        rounds: Sequence[BackgroundTask] = (),
    ) -> None:
        self._sites, self._rounds = sites, rounds
        self.store, options = store, config.green_activation
        self._name, self._gateway, self._bmcs, self._options = name, gateway, bmcs, options
        self._failed_builds, self._steps, self._clock = failed_builds, steps, clock
        self._state_machine = SleepStateMachine(store, gateway, bmcs, options, clock, run_hooks)
        saved = settings.load_setting(store.database, settings.PLANNER)
        self._planner = Planner(conf.settings_from(options, ActivationSettings), saved)
        self._consolidator = ConsolidationTask(store, gateway, config.green_consolidation, options, clock)
        self._empty_since_s: dict[str, float] = {}
        self._missing_since_s: dict[str, float] = {}
        self._planned: set[str] = set()
        self._relied_on: set[str] = set()
        self._planned_wakes_s: list[float] = []
        self._suspended: list[str] = []

    def run(self) -> None:
        # Taken first: no other host's record can change between here and the snapshot.
        busy = self._steps.busy()
        self.store.refresh(busy, self._clock() - max(HOUR_S, self._options.breaker_window_s))
        if not self.store.loaded:
            return
        try:
            snapshot = self._gateway.observe()
        except CloudError as error:
            self._publish_status([f"Nova or Placement does not answer: {error}"])
            for site in self._sites:
                site.observed(None, "Nova or Placement does not answer")
            return
        missing = self._missing(snapshot)
        now_s = self._clock()
        directives = [site.directive(now_s) for site in self._sites]
        statuses = HostStatus(snapshot, self.store, self._bmcs, self._options, missing, now_s, directives)
        arrays = (
            HostArrays(snapshot, self.store.reports, self.store.curves) if plannable_hosts(snapshot) else None
        )
        saving_w = self._savings_w(arrays) if arrays else {}
        self._reconcile(statuses, busy, saving_w)
        if self._sites:
            with log_and_continue("the sites' census"):
                self._tell_sites(arrays, statuses)
            self._shed_heat(statuses, busy)
        kept = self._activate(arrays, statuses, busy, saving_w) if arrays else {}
        for host, record in list(self.store.records.items()):
            if record.phase in IN_PROGRESS and host in snapshot.services and host not in busy:
                provider = snapshot.providers.get(host)
                step = self._state_machine.advance
                self._steps.start(host, step, record, snapshot.services[host], provider and provider.uuid)
        with log_and_continue("the views"):
            self._publish_views(statuses, kept, saving_w)
        local = [f"in zone {one.zone}, {doubt}" for one in directives if one.zone for doubt in one.doubts]
        self._publish_status([*statuses.suspended, *local])

    def _missing(self, snapshot: Snapshot) -> set[str]:
        """Known hosts that a listing lacks, which is how Nova shows a dead cell."""
        missing = {*self.store.views, *self.store.records} - snapshot.services.keys()
        missing |= self._planned.intersection(self.store.views) - snapshot.providers.keys()
        self._planned = set(snapshot.providers) | (self._planned & missing)
        now_s = self._clock()
        since_s = {} if snapshot.unreachable else self._missing_since_s
        self._missing_since_s = {host: since_s.get(host, now_s) for host in missing}
        for host, start_s in self._missing_since_s.items():
            if now_s - start_s > FORGET_AFTER_S:
                with log_and_continue(host):
                    LOG.info("Forgetting %s, which Nova no longer lists", host)
                    hosts.forget_host(self.store.database, host)
        return missing

    def _tell_sites(self, arrays: HostArrays | None, statuses: HostStatus) -> None:
        censuses = site_loads(arrays, statuses, self.store, self._options.sleep_w) if arrays else ()
        for site, census in itertools.zip_longest(self._sites, censuses):
            if not statuses.is_whole:
                # A census with holes would make the room seem cooler than it is.
                site.observed(None, "a cell does not answer, or Nova no longer lists a host")
            else:
                where = f" in zone {site.zone}" if site.zone else ""
                site.observed(census, "" if census else f"Nova lists no host{where}")

    def _shed_heat(self, statuses: HostStatus, busy: Collection[str]) -> None:
        """Whatever else keeps a host from sleeping keeps it from this too."""
        for host in sorted(statuses.snapshot.providers):
            chosen = statuses.acting and statuses.is_overheated(host) and host not in busy
            if chosen and statuses.role(host) == "awake" and not statuses.obstacles(host):
                with log_and_continue(host):
                    record = self.store.record(host)
                    self._state_machine.begin_thermal_shutdown(record, statuses.directive(host).overheated)

    def _savings_w(self, arrays: HostArrays) -> dict[str, float]:
        """What each host saves while asleep. Nothing is claimed for a host whose curve is a guess."""
        saving_w = np.maximum(arrays.curves_w[:, 0] - self._options.sleep_w, 0) * ~arrays.curve_is_guess
        return dict(zip(arrays.names, saving_w.round(1).tolist(), strict=True))

    def _reconcile(self, statuses: HostStatus, busy: Collection[str], saving_w: Mapping[str, float]) -> None:
        """Whatever the plan, bring back the hosts that must not be asleep."""
        handed_back = 0
        for host, service in statuses.snapshot.services.items():
            record = self.store.record(host)
            if host in busy:
                continue
            with log_and_continue(host):
                if (
                    record.phase == Phase.AWAKE
                    and service.ours
                    and (statuses.acting or self.store.maintenance)
                ):
                    self._state_machine.adopt(record)
                elif record.phase == Phase.ASLEEP and not service.taken and (service.up or service.enabled):
                    reason = f"someone else {'powered it on' if service.up else 'enabled it'}"
                    held = self._state_machine.held(record, reason, self._options.manual_hold_s)
                    self._wake(held, reason, saving_w.get(host, 0.0))
                elif handed_back < MAX_HAND_BACKS_PER_CYCLE and (reason := statuses.must_wake(host)):
                    self._wake(record, reason, saving_w.get(host, 0.0))
                    handed_back += record.phase == Phase.ASLEEP
        # Or the sleep would go on when the cell returns, on the word of a command that ran long before.
        for host in sorted(statuses.snapshot.unreachable.difference(busy)):
            if (record := self.store.record(host)).phase == Phase.DISABLING:
                with log_and_continue(host):
                    self._state_machine.begin_wake(record, "its cell does not answer")

    def _activate(
        self,
        arrays: HostArrays,
        statuses: HostStatus,
        busy: Collection[str],
        saving_w: Mapping[str, float],
    ) -> dict[str, str]:
        """Plan and begin sleeps and wakes. Returns why hosts that may sleep stay awake."""
        fleet = self._fleet(arrays, statuses, busy)
        now_s = statuses.now_s
        sleeps = sum(
            action.action == Event.SLEEP
            for action in self.store.recent
            if now_s - action.time_s < HOUR_S and action.advised != statuses.acting
        )
        timed_s = [record.wake_s for record in list(self.store.records.values()) if record.wake_s is not None]
        wake_s = float(np.quantile(timed_s, 0.9)) if timed_s else self._options.wake_time_s
        urgent = [*self._lost_hosts(arrays, fleet), *self._unplaced(arrays, fleet, busy, now_s)]
        # Trials and hand-backs must not spend the budget that failed builds need.
        self._planned_wakes_s = [time_s for time_s in self._planned_wakes_s if now_s - time_s < HOUR_S]
        floors = [_floor(arrays, statuses, one) for one in statuses.directives if one.capacity]
        situation = Situation(now_s, wake_s, sleeps, len(self._planned_wakes_s), urgent, floors)
        spare = self._planner.demands(fleet, arrays.groups, arrays.shapes(), situation)
        demands = spare + [wish for one in self._rounds for wish in one.wishes(arrays)]
        plan = self._planner.plan(fleet, demands, situation)
        self._carry_out(plan, arrays.names, statuses, saving_w)
        if CONSOLIDATION not in busy and self.store.online:
            self._steps.start(CONSOLIDATION, self._consolidator.run, arrays, statuses, demands)
        for one in self._rounds:
            if one.name not in busy and self.store.online:
                self._steps.start(one.name, one.run, arrays, statuses, spare, wake_s)
        notes = {host: note for host, note in self._consolidator.notes.items() if statuses.is_occupied(host)}
        return notes | {arrays.names[index]: reason for index, reason in plan.kept.items()}

    def _fleet(self, arrays: HostArrays, statuses: HostStatus, busy: Collection[str]) -> Fleet:
        now_s, names = statuses.now_s, arrays.names
        self._empty_since_s = {
            host: self._empty_since_s.get(host, now_s) for host in names if not statuses.is_occupied(host)
        }
        roles = np.array([statuses.role(host) for host in names])
        free_to_act = ~arrays.mask(busy)
        return Fleet(
            capacity=arrays.capacity,
            w_per_cpu=arrays.curves_w[:, -1] / arrays.cpus,
            awake=roles == "awake",
            waking=roles == "waking",
            asleep=(roles == "asleep") & free_to_act,
            down=roles == "down",
            may_sleep=np.array([not statuses.obstacles(host) for host in names]) & free_to_act,
            state_s=np.array([statuses.state_s(host) for host in names]),
            empty_s=np.array([now_s - self._empty_since_s.get(host, now_s) for host in names]),
        )

    def _lost_hosts(self, arrays: HostArrays, fleet: Fleet) -> list[headroom.Demand]:
        """A replacement for each host that has gone down, or failed to wake, since the last cycle."""
        demands = []
        for host in sorted(self._relied_on & arrays.index.keys()):
            index = arrays.index[host]
            if fleet.down[index] or self.store.record(host).failures:
                used = arrays.capacity.used[index]
                need = used if used.any() else arrays.capacity.total[index] * headroom.PIECE_SHARE
                reason = f"{host} went down" if fleet.down[index] else f"{host} failed to wake"
                demands.append(headroom.in_pieces(arrays.capacity, reason, arrays.peers(index), need))
        self._relied_on = {arrays.names[index] for index in np.flatnonzero(fleet.awake | fleet.waking)}
        return demands

    def _unplaced(
        self, arrays: HostArrays, fleet: Fleet, busy: Collection[str], now_s: float
    ) -> list[headroom.Demand]:
        stopping = [host for host in arrays.names if self.store.record(host).phase == Phase.STOPPING]
        soon_asleep = arrays.mask([*stopping, *busy])
        zones = {zone.name: zone.hosts for zone in arrays.zones}
        demands: dict[tuple[str, str | None, str], headroom.Demand] = {}
        for build in self._failed_builds.take(now_s):
            if shape := arrays.shape(build.flavor):
                able = shape.hosts & zones.get(f"zone {build.zone}", not build.zone)
                able &= headroom.pieces_that_fit(arrays.capacity, shape.size, arrays.capacity.total) > 0
                # A shutdown cannot be recalled, so the build waits for it to end.
                if (able & soon_asleep).any() and not (able & (fleet.asleep | fleet.waking)).any():
                    self._failed_builds.put_back(build)
                    continue
                # Any group could be the one that has the devices.
                groups = (
                    arrays.groups if needs_devices(build.flavor.extra_specs) else [headroom.Group("", able)]
                )
                for group in groups:
                    key = shape.name, build.zone, group.name
                    pieces = demands[key].pieces + 1 if key in demands else 1
                    reason = f"a build of {shape.name} failed"
                    demands[key] = headroom.Demand(reason, able & group.hosts, shape.size, pieces)
        return list(demands.values())

    def _carry_out(
        self, plan: Plan, names: Sequence[str], statuses: HostStatus, saving_w: Mapping[str, float]
    ) -> None:
        for index, reason in plan.wake.items():
            with log_and_continue(host := names[index]):
                self._wake(self.store.record(host), reason, saving_w[host])
                self._relied_on.add(host)
                self._planned_wakes_s.append(statuses.now_s)
        # A host's first sleep is a trial, from which it is woken at once. Few are at stake at a time.
        records = list(self.store.records.values())
        trials = sum(r.phase != Phase.AWAKE and r.wake_s is None and not r.quarantine for r in records)
        for index, reason in plan.sleep.items():
            record = self.store.record(host := names[index])
            with log_and_continue(host):
                if not statuses.acting:
                    advice = Action(statuses.now_s, host, Event.SLEEP, reason, True, saving_w[host])
                    self.store.save(replace(record, advised_asleep_s=statuses.now_s), advice)
                elif record.wake_s is not None:
                    self._state_machine.begin_sleep(record, reason, saving_w[host])
                elif trials < max(1, TRIAL_SHARE * len(names)):
                    self._state_machine.begin_sleep(record, "a trial, to prove that it wakes", 0.0)
                    trials += 1
                else:
                    plan.kept[index] = "it waits for its turn to prove that it wakes"

    def _wake(self, record: HostRecord, reason: str, saving_w: float) -> None:
        now_s = self._clock()
        if record.advised_asleep_s is not None:
            advised_kwh = record.advised_kwh + saving_w * (now_s - record.advised_asleep_s) / J_PER_KWH
            record = replace(record, advised_asleep_s=None, advised_kwh=advised_kwh, since_s=now_s)
            self.store.save(record, Action(now_s, record.host, Event.WAKE, reason, advised=True))
            return
        if record.phase == Phase.ASLEEP and not record.thermal:
            record = replace(
                record, saved_kwh=record.saved_kwh + saving_w * (now_s - record.since_s) / J_PER_KWH
            )
        self._state_machine.begin_wake(record, reason)

    def _publish_views(
        self, statuses: HostStatus, kept: Mapping[str, str], saving_w: Mapping[str, float]
    ) -> None:
        if not self.store.online:
            return
        known = statuses.snapshot.services.keys() | (statuses.missing & self.store.views.keys())
        views = {host: statuses.view(host, kept.get(host), saving_w.get(host, 0.0)) for host in known}
        anchors = self._consolidator.anchors
        views |= {host: replace(views[host], anchors=anchors[host]) for host in anchors.keys() & known}
        changed = {host: view for host, view in views.items() if view != self.store.views.get(host)}
        host_reports.VIEWS.save(self.store.database, changed)
        settings.save_setting(self.store.database, settings.PLANNER, self._planner.to_saved())
        actions.purge_actions(self.store.database, statuses.now_s - self._options.keep_actions_days * 86_400)

    def _publish_status(self, suspended: list[str]) -> None:
        if suspended != self._suspended:
            LOG.warning(
                "%s", "Nothing sleeps: " + "; ".join(suspended) if suspended else "Hosts may sleep again"
            )
            self._suspended = suspended
        status = {
            "controller": self._name,
            "mode": self._options.mode,
            "time_s": self._clock(),
            "interval_s": self._options.interval_s,
            "sleep_suspended": suspended,
        }
        if self.store.online:
            with log_and_continue("the status"):
                settings.save_setting(self.store.database, settings.STATUS, status)


def _floor(arrays: HostArrays, statuses: HostStatus, directive: SiteTargets) -> AwakeMinimum:
    cpus = arrays.cpus * arrays.mask(statuses.hosts_of(directive))
    # A policy's float32 must not cost a host.
    return AwakeMinimum(directive.reason, cpus, round(directive.capacity * float(cpus.sum())))
