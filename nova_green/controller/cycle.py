"""The leader's cycle: observe the cloud, let each task act on it, and publish what came of that."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.cloud.objects import CloudError, Snapshot
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.consolidation.task import ConsolidationTask
from nova_green.controller.leader import LOCKS_BY_CLOUD
from nova_green.controller.site.task import SiteTask
from nova_green.controller.sleep.state_machine import RunHooks, SleepStateMachine
from nova_green.controller.sleep.task import SleepTask
from nova_green.controller.sleep.urgent_path import UrgentPath
from nova_green.controller.state.host_arrays import HostArrays, plannable_hosts
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask, Demands
from nova_green.controller.tasks.threads import TaskThreads, log_and_continue
from nova_green.controller.timekeeping import Timekeeper
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db import actions, host_reports, hosts, settings
from nova_green.drivers.power import Bmc

LOG = logging.getLogger(__name__)

FORGET_AFTER_S = HOUR_S


class Cycle:
    """Lives for as long as its controller leads. `tasks` are run after sleep, sites and consolidation."""

    def __init__(
        self,
        name: str,
        store: LeaderStore,
        gateway: CloudGateway,
        bmcs: Mapping[str, Bmc],
        config: Any,
        failed_builds: FailedBuilds,
        threads: TaskThreads,
        clock: Callable[[], float],
        run_hooks: RunHooks,
        sites: Sequence[SiteLink] = (),
        tasks: Sequence[CycleTask] = (),
        network_agent_is_down: Callable[[str], bool] | None = None,
    ) -> None:
        self.store, options = store, config.green_activation
        clock = store.steady(clock)
        store.clock.max_skip_s = max(store.clock.max_skip_s, 3 * options.interval_s)
        store.clock.pace_s = options.interval_s
        self._timekeeper = Timekeeper(store, options)
        self._name, self._gateway, self._bmcs, self._options = name, gateway, bmcs, options
        self._threads, self._clock, self._site_links = threads, clock, sites
        state_machine = SleepStateMachine(
            store, gateway, bmcs, options, clock, run_hooks, network_agent_is_down
        )
        self._sleep = SleepTask(store, state_machine, failed_builds, options, clock)
        self._sites = SiteTask(store, sites, options.sleep_w, state_machine.begin_thermal_shutdown)
        self._consolidation = ConsolidationTask(store, gateway, config.green_consolidation, options, clock)
        self.urgent_path = UrgentPath(
            store, state_machine, self._sleep, gateway, bmcs, options, threads, clock
        )
        self._tasks = [self.urgent_path, self._sleep, self._sites, self._consolidation, *tasks]
        self._missing_since_s: dict[str, float] = {}
        self._had_provider: set[str] = set()
        self._suspend_reasons: list[str] = []

    def run(self) -> None:
        # Taken first: no other host's record can change between here and the snapshot.
        busy = self._threads.busy()
        if step_s := self._timekeeper.adopt_step(busy):
            self._sleep.follow_step(step_s)
        self.store.refresh(busy, self._recent_since_s())
        if not self.store.loaded:
            return
        try:
            context = self._observe(busy)
        except CloudError as error:
            self._publish_status([f"Nova or Placement does not answer: {error}"])
            self._sites.tell_all("Nova or Placement does not answer")
            return
        self._run_tasks(context)
        with log_and_continue("the views"):
            self._publish_views(context)
        self._publish_status([*context.statuses.suspend_reasons, *context.statuses.zone_suspend_reasons()])

    def _recent_since_s(self) -> float:
        return float(self._clock() - max(HOUR_S, self._options.breaker_window_s))

    def _observe(self, busy: Collection[str]) -> CycleContext:
        store, snapshot = self.store, self._gateway.observe()
        if self._timekeeper.compare(snapshot):
            store.load_recent_actions(self._recent_since_s())
        if store.online:
            self._timekeeper.mend_records({*busy, *store.urgent_this_cycle})
        missing = self._missing_hosts(snapshot)
        now_s = self._clock()
        targets = [link.targets(now_s) for link in self._site_links]
        statuses = HostStatus(snapshot, store, self._bmcs, self._options, missing, now_s, targets)
        arrays = HostArrays(snapshot, store.reports, store.curves) if plannable_hosts(snapshot) else None
        busy = {*busy, *store.urgent_this_cycle}
        return CycleContext(statuses, arrays, self._sleep.wake_time_s(), self._threads, busy, store.online)

    def _run_tasks(self, context: CycleContext) -> None:
        for task in self._tasks:
            task.prepare(context)
        demands = Demands(
            headroom=[demand for task in self._tasks for demand in task.headroom(context)],
            unmet=[demand for task in self._tasks for demand in task.capacity_demands(context)],
        )
        for task in self._tasks:
            task.act(context, demands)
        for task in self._tasks:
            task.finish(context)

    def _missing_hosts(self, snapshot: Snapshot) -> set[str]:
        """Known hosts that a listing lacks, which is how Nova shows a dead cell."""
        missing = {*self.store.views, *self.store.records} - snapshot.services.keys()
        missing |= self._had_provider.intersection(self.store.views) - snapshot.providers.keys()
        self._had_provider = set(snapshot.providers) | (self._had_provider & missing)
        now_s = self.store.clock.running_s()
        since_s = {} if snapshot.unreachable else self._missing_since_s
        absent = missing | self._unlisted_names(snapshot)
        self._missing_since_s = {host: since_s.get(host, now_s) for host in absent}
        for host, start_s in self._missing_since_s.items():
            if now_s - start_s > FORGET_AFTER_S:
                with log_and_continue(host):
                    LOG.info("Forgetting %s, which Nova does not list", host)
                    hosts.forget_host(self.store.database, host)
        return missing

    def _unlisted_names(self, snapshot: Snapshot) -> set[str]:
        """Names that only a report has given. Unlike a host that has gone missing, they stop nothing."""
        if self.store.online:
            with log_and_continue("the names that Nova does not list"):
                names = hosts.unlisted_names(self.store.database)
                return names - snapshot.services.keys() - snapshot.unreachable
        return set()

    def _publish_views(self, context: CycleContext) -> None:
        store, statuses = self.store, context.statuses
        if not store.online:
            return
        kept = {
            host: why for task in reversed(self._tasks) for host, why in task.keeps_awake(context).items()
        }
        saving_w, unmovable = self._sleep.saving_w, self._consolidation.unmovable_servers
        known = statuses.snapshot.services.keys() | (statuses.missing & store.views.keys())
        views = {host: statuses.view(host, kept.get(host), saving_w.get(host, 0.0)) for host in known}
        views |= {host: replace(views[host], anchors=unmovable[host]) for host in unmovable.keys() & known}
        views |= {
            host: replace(views[host], service_id=one.id) for host, one in statuses.snapshot.services.items()
        }
        changed = {host: view for host, view in views.items() if view != store.views.get(host)}
        host_reports.VIEWS.save(store.database, changed)
        self._sleep.publish()
        store.save_notes()
        actions.purge_actions(store.database, store.clock.ago_s(self._options.keep_actions_days * DAY_S))

    def _publish_status(self, suspend_reasons: list[str]) -> None:
        if suspend_reasons != self._suspend_reasons:
            self._suspend_reasons = suspend_reasons
            if suspend_reasons:
                LOG.warning("Nothing sleeps: %s", "; ".join(suspend_reasons))
            else:
                LOG.warning("Hosts may sleep again")
        status = {
            "controller": self._name,
            "mode": self._options.mode,
            **self._timekeeper.status(),
            "interval_s": self._options.interval_s,
            "sleep_suspended": suspend_reasons,
            "held_requests": self.store.held_requests,
            LOCKS_BY_CLOUD: True,
        }
        if self.store.online:
            with log_and_continue("the status"):
                settings.save_setting(self.store.database, settings.STATUS, status)
