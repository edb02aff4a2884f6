"""The sleep task: wake the hosts that must be awake, plan, and let each host take its next step."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nova_green import conf
from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.sleep import headroom_view
from nova_green.controller.sleep.orders import TRIAL, carry_out_sleep_order
from nova_green.controller.sleep.planner_inputs import PlannerInputs
from nova_green.controller.sleep.state_machine import SleepStateMachine
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.isolation import blazars_hosts
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask, Demands
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import Action, Event, HostRecord, Order, Phase
from nova_green.core.sleep.headroom import Demand
from nova_green.core.sleep.planner import Fleet, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import J_PER_KWH
from nova_green.db import settings

LOG = logging.getLogger(__name__)

# Hosts that are all wanted back at once start in batches, to spare the power feeds and Nova's conductors.
MAX_HAND_BACKS_PER_CYCLE = 50
# More at once would crowd out the wakes, in this process and in Nova's API.
MAX_SLEEPS_UNDER_WAY = 50
# A host's first sleep is a trial, from which it is woken at once. This share of hosts may be on trial.
TRIAL_SHARE = 0.05
GOING_TO_SLEEP = (Phase.DISABLING, Phase.STOPPING)
IN_PROGRESS = (*GOING_TO_SLEEP, Phase.WAKING, Phase.ENABLING)


class _Observed(NamedTuple):
    arrays: HostArrays
    statuses: HostStatus
    fleet: Fleet
    situation: Situation


class SleepTask(CycleTask):
    def __init__(
        self,
        store: LeaderStore,
        state_machine: SleepStateMachine,
        failed_builds: FailedBuilds,
        options: Any,
        clock: Callable[[], float],
    ) -> None:
        """`options` is [green_activation]."""
        self._store, self._state_machine, self._options = store, state_machine, options
        self._clock = store.steady(clock)
        saved = settings.load_setting(store.database, settings.PLANNER)
        self._planner = Planner(conf.settings_from(options, ActivationSettings), saved)
        self._inputs = PlannerInputs(store, failed_builds, options)
        self._failed_builds = failed_builds
        last_status = settings.load_setting(store.database, settings.STATUS)
        self._last_cycle_s: float = last_status["time_s"] if last_status else 0.0
        self._forgotten: Counter[tuple[str, int]] = Counter()
        self._warned_of_blazar: set[str] = set()
        # Of the latest cycle.
        self._observed: _Observed | None = None
        self._demands: Sequence[Demand] = ()
        self._kept: dict[str, str] = {}
        self.saving_w: dict[str, float] = {}  # what each host saves while it sleeps

    def wake_time_s(self) -> float:
        """The time within which nine hosts in ten have woken, or the configured guess."""
        measured_s = [one.wake_s for one in list(self._store.records.values()) if one.wake_s is not None]
        return float(np.quantile(measured_s, 0.9)) if measured_s else self._options.wake_time_s

    def follow_step(self, step_s: float) -> None:
        self._planner.follow_step(step_s)

    def prepare(self, context: CycleContext) -> None:
        self._kept = {}
        self.saving_w = _savings_w(context.arrays, self._options.sleep_w) if context.arrays else {}
        self._bring_back_hosts(context)
        self._end_savings_of_running_hosts(context)
        self._cancel_sleeps_in_silent_cells(context)
        self._warn_of_blazar(context.statuses)
        self._carry_out_orders(context)
        forgotten = Counter(self._store.forgotten_bursts)
        for group, hour in forgotten - self._forgotten:
            self._planner.forget_burst(group, hour)
        self._forgotten = forgotten

    def headroom(self, context: CycleContext) -> Sequence[Demand]:
        if not (arrays := context.arrays):
            self._observed = None
            return ()
        fleet, situation = self._inputs.observe(arrays, context)
        self._observed = _Observed(arrays, context.statuses, fleet, situation)
        return self._planner.demands(fleet, arrays.groups, arrays.shapes(), situation)

    def act(self, context: CycleContext, demands: Demands) -> None:
        self._demands = demands.all
        if observed := self._observed:
            names = observed.arrays.names
            plan = self._planner.plan(observed.fleet, self._demands, observed.situation)
            self._kept = {names[index]: reason for index, reason in plan.kept.items()}
            self._begin_wakes({names[index]: reason for index, reason in plan.wake.items()})
            sleeps = {names[index]: reason for index, reason in plan.sleep.items()}
            if context.statuses.acting:
                self._begin_sleeps(sleeps, max_trials=max(1, TRIAL_SHARE * len(names)))
            else:
                self._advise_sleeps(sleeps, context.statuses.now_s)

    def finish(self, context: CycleContext) -> None:
        """Start the next step of each host that is on its way to sleep or back."""
        snapshot = context.statuses.snapshot
        wakes_first = sorted(self._store.records.copy().values(), key=lambda one: one.phase in GOING_TO_SLEEP)
        for record in wakes_first:
            host = record.host
            if record.phase in IN_PROGRESS and host in snapshot.services and self._is_free(host, context):
                provider = snapshot.providers.get(host)
                provider_uuid = provider.uuid if provider else None
                context.threads.start(
                    host, self._state_machine.advance, record, snapshot.services[host], provider_uuid
                )

    def keeps_awake(self, context: CycleContext) -> Mapping[str, str]:
        return self._kept

    def publish(self) -> None:
        """Store the history of bursts, and what `headroom show` and `burst list` show."""
        database, why_not_held = self._store.database, self._inputs.why_not_held
        settings.save_setting(database, settings.PLANNER, self._planner.to_saved())
        if observed := self._observed:
            view = {
                "time_s": observed.situation.now_s,
                "lean": not why_not_held,
                "why": why_not_held or "every scheduler holds requests",
                "demands": headroom_view.describe_demands(observed.fleet, self._demands),
                "bursts": headroom_view.describe_bursts(self._planner.bursts()),
            }
            settings.save_setting(database, settings.HEADROOM, view)

    def hosts_for_failed_builds(self) -> dict[str, str]:
        """The hosts to wake now, by what the latest cycle saw. Builds before the first cycle wait for it."""
        observed, now_s = self._observed, self._clock()
        if not (observed and observed.statuses.acting and self._failed_builds.are_waiting):
            return {}
        wakes = self._planner.plan_urgent(*self._inputs.between_cycles(*observed, now_s))
        reasons = {observed.arrays.names[index]: reason for index, reason in wakes.items()}
        for host in reasons:
            self._inputs.note_planned_wake(host)
        return reasons

    def _is_free(self, host: str, context: CycleContext) -> bool:
        """Whether no step and no urgent wake has changed the host since this cycle's snapshot."""
        return host not in context.busy and host not in self._store.urgent_this_cycle

    def _warn_of_blazar(self, statuses: HostStatus) -> None:
        """No API shows whether Blazar's monitors are on. They are off by default, so the hosts may sleep."""
        hosts = blazars_hosts(statuses.snapshot.aggregates).intersection(statuses.eligible)
        if new := hosts - self._warned_of_blazar:
            self._warned_of_blazar |= new
            LOG.warning(
                "These hosts may sleep, and belong to Blazar: %s. Its host monitors would take that for a "
                "failure, and move their reservations. Keep the monitors off, or do not manage these hosts.",
                ", ".join(sorted(new)),
            )

    def _carry_out_orders(self, context: CycleContext) -> None:
        """An order to wake a sleeping host has been carried out already, as one of the reasons to wake."""
        statuses = context.statuses
        for host, record in list(self._store.records.items()):
            if not (record.order and host in statuses.snapshot.services and self._is_free(host, context)):
                continue
            with log_and_continue(host):
                if record.order == Order.SLEEP:
                    saving_w = self.saving_w.get(host, 0.0)
                    carry_out_sleep_order(self._store, self._state_machine, statuses, record, saving_w)
                elif record.phase == Phase.AWAKE and not record.is_advised_asleep:
                    self._store.save(replace(record, order="", order_reason=""))

    def _end_savings_of_running_hosts(self, context: CycleContext) -> None:
        """For those that someone else has started, and that we may not wake. No wake may wait for this."""
        for host, service in context.statuses.snapshot.services.items():
            record = self._store.record(host)
            is_running = record.phase == Phase.ASLEEP and service.up and self._store.online
            if is_running and not record.ran_while_asleep and self._is_free(host, context):
                with log_and_continue(host):
                    saving_w = self.saving_w.get(host, 0.0)
                    ended = self._state_machine.with_saving(record, saving_w, self._last_cycle_s)
                    self._store.save(replace(ended, ran_while_asleep=True))
        self._last_cycle_s = context.statuses.now_s

    def _bring_back_hosts(self, context: CycleContext) -> None:
        """Whatever the plan, wake the hosts that must not be asleep."""
        statuses, handed_back = context.statuses, 0
        may_adopt = statuses.acting or self._store.maintenance
        for host, service in statuses.snapshot.services.items():
            if not self._is_free(host, context):
                continue
            record = self._store.record(host)
            asleep = record.phase == Phase.ASLEEP
            disabled_without_record = record.phase == Phase.AWAKE and service.disabled_by_us
            # Nova gives its own reason only to an enabled service, so someone has enabled that one too.
            was_enabled = service.enabled or service.disabled_by_nova
            started_by_other = (
                asleep and not service.is_off_limits(record.phase) and (service.up or was_enabled)
            )
            with log_and_continue(host):
                if disabled_without_record and may_adopt:
                    self._state_machine.adopt(record)
                elif started_by_other:
                    reason = "someone else powered it on" if service.up else "someone else enabled it"
                    held = self._state_machine.held(record, reason, self._options.manual_hold_s)
                    # It is known to have been off only until the last cycle.
                    self._wake(held, reason, asleep_until_s=self._last_cycle_s)
                elif handed_back < MAX_HAND_BACKS_PER_CYCLE and (reason := statuses.must_wake(host)):
                    self._wake(record, reason)
                    if asleep:
                        handed_back += 1

    def _cancel_sleeps_in_silent_cells(self, context: CycleContext) -> None:
        """Or the sleep would go on when the cell returns, long after its before-sleep command ran."""
        for host in sorted(context.statuses.snapshot.unreachable.difference(context.busy)):
            if (record := self._store.record(host)).phase == Phase.DISABLING:
                with log_and_continue(host):
                    self._state_machine.begin_wake(record, "its cell does not answer")

    def _begin_wakes(self, reasons: Mapping[str, str]) -> None:
        for host, reason in reasons.items():
            if host in self._store.urgent_this_cycle:
                continue
            with log_and_continue(host):
                self._wake(self._store.record(host), reason)
                self._inputs.note_planned_wake(host)

    def _begin_sleeps(self, reasons: Mapping[str, str], max_trials: float) -> None:
        records = list(self._store.records.values())
        trials = len([record for record in records if _is_on_trial(record)])
        under_way = len([record for record in records if record.phase in GOING_TO_SLEEP])
        for host, reason in reasons.items():
            record = self._store.record(host)
            with log_and_continue(host):
                if under_way >= MAX_SLEEPS_UNDER_WAY:
                    self._kept[host] = "it waits for other hosts to finish going to sleep"
                elif record.wake_s is not None:
                    self._state_machine.begin_sleep(record, reason, self.saving_w[host])
                    under_way += 1
                elif trials < max_trials:
                    self._state_machine.begin_sleep(record, TRIAL, 0.0)
                    trials, under_way = trials + 1, under_way + 1
                else:
                    self._kept[host] = "it waits for its turn to prove that it wakes"

    def _advise_sleeps(self, reasons: Mapping[str, str], now_s: float) -> None:
        for host, reason in reasons.items():
            with log_and_continue(host):
                advice = Action(now_s, host, Event.SLEEP, reason, advised=True, saving_w=self.saving_w[host])
                self._store.save(replace(self._store.record(host), advised_asleep_s=now_s), advice)

    def _wake(self, record: HostRecord, reason: str, asleep_until_s: float = np.inf) -> None:
        now_s, saving_w = self._clock(), self.saving_w.get(record.host, 0.0)
        if record.advised_asleep_s is not None:
            slept_s = self._state_machine.slept_s(record.advised_asleep_s)
            advised_kwh = record.advised_kwh + saving_w * slept_s / J_PER_KWH
            record = replace(record, advised_asleep_s=None, advised_kwh=advised_kwh, since_s=now_s)
            self._store.save(record, Action(now_s, record.host, Event.WAKE, reason, advised=True))
            return
        self._state_machine.begin_wake(
            self._state_machine.with_saving(record, saving_w, asleep_until_s), reason
        )


def _is_on_trial(record: HostRecord) -> bool:
    return record.phase != Phase.AWAKE and record.wake_s is None and not record.quarantine


def _savings_w(arrays: HostArrays, sleep_w: float) -> dict[str, float]:
    """Nothing is claimed for a host whose curve is a guess."""
    saving_w = np.where(arrays.curve_is_guess, 0.0, np.maximum(arrays.curves_w[:, 0] - sleep_w, 0))
    return dict(zip(arrays.names, saving_w.round(1).tolist(), strict=True))
