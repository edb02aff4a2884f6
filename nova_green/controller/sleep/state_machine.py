"""The state machine that takes one host to sleep and back, a step at a time.

Each step saves its intent before it changes anything, and can be repeated, so a controller may be killed at
any point. Only `_stop` ever cuts power.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nova_green.controller.cloud.objects import CloudError, Service
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.sleep import vouching
from nova_green.controller.state.clock import MIN_STEP_S
from nova_green.controller.state.host_status import waits_for_hypervisor
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import LIBVIRT_AWAY, Action, Event, HostRecord, HostReport, Order, Phase
from nova_green.core.sleep import bmc_identity
from nova_green.core.units import J_PER_KWH
from nova_green.drivers.power import Bmc, BmcError, Identity

LOG = logging.getLogger(__name__)

# A host that has woken stays disabled for at most this long, while its held requests are placed.
MAX_RESERVED_S = 120.0
STILL_SHOWN_UP = (
    "it is off, and cannot be woken until Nova shows it as down: to shorten that wait, lower Nova's "
    "[DEFAULT] service_down_time"
)
# Neutron's agent may start later than nova-compute, and a server with a port cannot be built without it.
MAX_AGENT_WAIT_S = 120.0
NETWORK_AGENT_DOWN = "Neutron shows its network agent as dead: if that lasts, start the agent there"

RunHooks = Callable[[Sequence[str], str, float], str]


class Veto(Exception):
    """The host must not sleep now, for this reason."""


class SleepStateMachine:
    def __init__(
        self,
        store: LeaderStore,
        gateway: CloudGateway,
        bmcs: Mapping[str, Bmc],
        options: Any,
        clock: Callable[[], float],
        run_hooks: RunHooks,
        network_agent_is_down: Callable[[str], bool] | None = None,
    ) -> None:
        """`options` is [green_activation]."""
        self._store, self._gateway, self._bmcs = store, gateway, bmcs
        self._options, self._clock, self._run_hooks = options, store.steady(clock), run_hooks
        self._network_agent_is_down = network_agent_is_down
        self._agent_waits: dict[str, tuple[float, float]] = {}  # by host: when the wake and the wait began
        self._misdated_s: dict[str, float] = {}  # by host: the date of a report that is in the future
        self._identity_index: tuple[Mapping[str, HostReport], dict[bytes | str, list[str]]] = {}, {}

    # Decisions. These only write to the database, so the cycle calls them itself.

    def begin_sleep(self, record: HostRecord, reason: str, saving_w: float) -> None:
        action = Action(self._clock(), record.host, Event.SLEEP, reason, saving_w=saving_w)
        record = replace(record, vetted=False, thermal=False)
        self._store.save(self._entering(record, Phase.DISABLING, reason), action)

    def begin_thermal_shutdown(self, record: HostRecord, reason: str) -> None:
        """A sleep with every check but that for emptiness."""
        record = replace(record, vetted=False, thermal=True)
        self._enter(record, Phase.DISABLING, Event.THERMAL_SHUTDOWN, reason)

    def begin_wake(self, record: HostRecord, reason: str) -> None:
        """Wake a sleeping host, or call off a sleep that has not touched the power."""
        event = Event.CANCEL if record.phase == Phase.DISABLING else Event.WAKE
        self._enter(
            _without_orders(record), Phase.WAKING if record.prepared else Phase.ENABLING, event, reason
        )

    def note_power_on(self, record: HostRecord, reason: str, powered_on_s: float) -> None:
        """Record a wake that began with the power-on itself."""
        waking = self._entering(_without_orders(record), Phase.WAKING, reason)
        due_s = powered_on_s + self._options.wake_timeout_s
        waking = replace(waking, prepared=True, powered_on_s=powered_on_s, due_s=due_s)
        self._store.save(waking, self._action(record, Event.WAKE, reason))

    def with_saving(self, record: HostRecord, saving_w: float, until_s: float = math.inf) -> HostRecord:
        """Add what a sleep has saved, which ends now or ended at `until_s`."""
        if record.phase != Phase.ASLEEP or record.thermal or record.ran_while_asleep:
            return record
        slept_s = min(self.slept_s(record.since_s), max(until_s - record.since_s, 0.0))
        saved_kwh = saving_w * slept_s / J_PER_KWH
        return replace(record, saved_kwh=record.saved_kwh + saved_kwh)

    def slept_s(self, since_s: float) -> float:
        return max(min(self._clock(), self._clock.checked_until_s) - since_s, 0.0)

    def adopt(self, record: HostRecord) -> None:
        """Take over a host that has our disabled reason but no record. It may be shutting down right now."""
        reason = "disabled with our reason, which nothing on record explains"
        stopping = self._entering(replace(record, prepared=True), Phase.STOPPING, reason)
        due_s = self._clock() + self._options.shutdown_timeout_s
        held = self.held(replace(stopping, due_s=due_s), reason, self._options.veto_hold_s)
        self._store.save(held, self._action(record, Event.CANCEL, reason))

    def held(self, record: HostRecord, reason: str, seconds: float) -> HostRecord:
        """A longer hold, such as the operator's, stays as it is."""
        until_s = self._clock() + seconds
        return (
            record
            if record.hold_until_s > until_s
            else replace(record, hold_until_s=until_s, hold_reason=reason)
        )

    # Steps. These wait on BMCs, commands and Nova, so each host has a thread for them.

    def advance(self, record: HostRecord, service: Service, provider_uuid: str | None) -> None:
        """`service` is as this cycle saw it. A step that is about to change Nova or cut power looks again."""
        if record.phase == Phase.DISABLING and provider_uuid:
            self._leave_service(record, service, provider_uuid)
        elif record.phase == Phase.STOPPING:
            self._await_power_off(record, service)
        elif record.phase == Phase.WAKING and not service.is_off_limits(record.phase):
            if waits_for_hypervisor(self._store, record, service, self._clock()):
                self._await_hypervisor(record)
            elif not service.up:
                self._power_on(record)
            elif self._waits_for_network_agent(record):
                self._tell_once(record, NETWORK_AGENT_DOWN)
            else:
                self._run_after_wake_commands(record, service, provider_uuid)
        elif record.phase == Phase.ENABLING:
            self._enable(record, service, provider_uuid)

    def _leave_service(self, record: HostRecord, service: Service, provider_uuid: str) -> None:
        try:
            if record.due_s is None:
                self._disable(record, provider_uuid)
            elif service.enabled:
                reason = "someone else enabled it"
                self.begin_wake(self.held(record, reason, self._options.manual_hold_s), reason)
            elif self._clock() >= record.due_s:
                self._stop(record, provider_uuid, record.due_s - self._options.settle_s)
        except (Veto, BmcError, CloudError) as error:
            record = self._store.record(record.host)
            if record.phase != Phase.DISABLING:
                raise
            if isinstance(error, BmcError):
                record = self._store.save(record, self._action(record, Event.FAILURE, str(error)))
            # An API that was away for a moment says nothing against the host.
            hold_s = self._options.retry_s if isinstance(error, CloudError) else self._options.veto_hold_s
            self.begin_wake(self.held(record, str(error), hold_s), str(error))

    def _disable(self, record: HostRecord, provider_uuid: str) -> None:
        self._misdated_s.pop(record.host, None)
        self._match_identity(record.host, self._store.fresh_report(record.host))
        service = self._gateway.service(record.host)
        if service.disabled_by_other:
            raise Veto("someone else disabled it")
        if service.enabled:
            record = self._store.save(record)
            self._disable_service(record, service)
        if not self._gateway.is_offered(provider_uuid):
            self._store.save(replace(record, due_s=self._clock() + self._options.settle_s))
        elif self._clock() - record.since_s > self._options.shutdown_timeout_s:
            raise Veto("Placement still offers it, although it is disabled")

    def _disable_service(self, record: HostRecord, service: Service) -> None:
        (self._gateway.disable_overheated if record.thermal else self._gateway.disable)(service)

    def _stop(self, record: HostRecord, provider_uuid: str, disabled_s: float) -> None:
        options, host = self._options, record.host
        report = self._store.fresh_report(host)
        if not record.thermal and (report is None or not self._counted_since(host, report, disabled_s)):
            if self._clock() - disabled_s > options.settle_s + options.shutdown_timeout_s:
                who = "Prometheus" if report and report.source else "its sampler"
                raise Veto(f"{who} has been silent since it was disabled")
            return
        if any(options.before_sleep_command) and not record.vetted:
            self._prove_ready(record, provider_uuid)
            record = self._store.save(replace(record, prepared=True))
            if failure := self._run_hooks(options.before_sleep_command, host, options.command_timeout_s):
                raise Veto(f"vetoed: {failure}")
            # Commands can take minutes, so the next cycle looks at the whole cloud again first.
            self._store.save(replace(record, vetted=True))
            return
        # The slow checks come first, so that the proof is as fresh as can be when the power goes.
        bmc = self._bmc(host)
        self._match_identity(host, report)
        self._prove_ready(record, provider_uuid)
        if self._bmc(host) is not bmc:
            return  # a reload has changed its BMC, which the next step must match first
        if host in self._store.urgent:
            return  # a request needs it, so the next step calls the sleep off
        proved_s, proved_wall_s = self._clock(), self._clock.wall()
        stopping = self._entering(record, Phase.STOPPING, record.reason)
        stopping = replace(stopping, prepared=True, due_s=proved_s + options.shutdown_timeout_s)
        why = "to shed heat, with any servers that it has" if record.thermal else "proved empty"
        record = self._store.save(stopping, self._action(record, Event.POWER_OFF, why))
        # After a long stall here, another controller could already be handing the host back.
        # Only the wall clock shows a stall in which this machine was suspended.
        stalled_s = max(self._clock() - proved_s, self._clock.wall() - proved_wall_s)
        if stalled_s < options.shutdown_timeout_s / 10:
            bmc.shut_down()

    def _counted_since(self, host: str, report: HostReport, since_s: float) -> bool:
        """A date in the future proves nothing, so such a report counts only once another has replaced it."""
        if report.time_s > self._clock() + MIN_STEP_S:
            is_recent = self._misdated_s.setdefault(host, report.time_s) != report.time_s
        else:
            is_recent = report.time_s >= since_s and self._misdated_s.get(host) != report.time_s
        return is_recent and report.guests is not None

    def _match_identity(self, host: str, report: HostReport | None) -> None:
        if report is None:
            raise Veto("its sampler has never reported")
        if report.source and not (report.uuid or report.serial):
            raise Veto(report.lacks[0])
        known = self._bmc(host).identity()
        # Cloned firmware gives several hosts one identity, and then a match proves nothing.
        for name, other in (alike := self._hosts_like(known)).items():
            listed = name != host and name in self._store.views
            if listed and not bmc_identity.mismatch(other.uuid, other.serial, known.uuids, known.serials):
                raise Veto(f"the BMC is not shown to be this host's: it matches {name}")
        if doubt := vouching.doubt(self._store, host, report, self._bmc(host), known, alike):
            raise Veto(f"the BMC is not shown to be this host's: {doubt}")

    def _hosts_like(self, known: Identity) -> dict[str, HostReport]:
        """The hosts whose firmware has any UUID or serial number in common with what a BMC shows."""
        reports, by_key = self._identity_index
        if reports is not self._store.reports:
            reports, by_key = self._store.reports, defaultdict(list)
            for host, report in reports.items():
                for key in bmc_identity.keys_of(report.uuid, report.serial):
                    by_key[key].append(host)
            self._identity_index = reports, by_key
        keys = [bmc_identity.keys_of(uuid, None) for uuid in known.uuids]
        keys += [bmc_identity.keys_of(None, serial) for serial in known.serials]
        return {host: reports[host] for key in frozenset().union(*keys) for host in by_key.get(key, ())}

    def _prove_empty(self, host: str, provider_uuid: str) -> None:
        report = self._store.fresh_report(host)
        if report is None or report.guests is None:
            raise Veto("its hypervisor does not say how many guests it has")
        if report.guests:
            raise Veto(f"not empty: its hypervisor has {report.guests} guests")
        if occupant := self._gateway.occupant(host, provider_uuid):
            raise Veto(f"not empty: {occupant}")

    def _prove_ready(self, record: HostRecord, provider_uuid: str) -> None:
        if not record.thermal:
            self._prove_empty(record.host, provider_uuid)
        # This also shows that the cell was answering, without which Nova's lists would look empty.
        service = self._gateway.service(record.host)
        if service.disabled_by_other or service.enabled or self._gateway.is_offered(provider_uuid):
            raise Veto("someone else changed its service")
        if not service.up:
            raise Veto("it went down by itself")

    def _await_power_off(self, record: HostRecord, service: Service) -> None:
        overdue = self._clock() >= (record.due_s or 0)
        was_seen_off = record.last_heartbeat is not None
        if service.enabled and service.up and (was_seen_off or not overdue):
            # The shutdown cannot be recalled, so servers must stay away until the host is back.
            held = self.held(record, "someone else enabled it", self._options.manual_hold_s)
            # Enabling and disabling change the heartbeat's time, so it must be noted again.
            record = self._store.save(replace(held, last_heartbeat=None))
            if (current := self._gateway.service(record.host)).enabled:
                self._disable_service(record, current)
        try:
            off, problem = not self._bmc(record.host).is_on(), "it is still on"
        except BmcError as error:
            off, problem = False, str(error)
        # Nova shows a stopped host as up for a while. Once it has not, any later heartbeat is a real one.
        if off and not service.up:
            reason = record.reason.removesuffix(f"; {STILL_SHOWN_UP}")
            self._enter(replace(record, off_s=self._clock()), Phase.ASLEEP, Event.ASLEEP, reason)
        elif off and record.last_heartbeat is None:
            # Read again, because this cycle's listing may be from before the power went.
            heartbeat = self._gateway.service(record.host).heartbeat or ""
            self._store.save(replace(record, last_heartbeat=heartbeat))
        elif off and record.last_heartbeat == service.heartbeat:
            if overdue:
                self._tell_once(record, STILL_SHOWN_UP)
        elif overdue and not service.is_off_limits(record.phase):
            reason = f"no shutdown was seen: {'it reports, yet its BMC is off' if off else problem}"
            held = self.held(record, reason, self._options.veto_hold_s)
            record = self._enter(held, Phase.WAKING, Event.FAILURE, reason)
            if off:
                self._power_on(record)

    def _power_on(self, record: HostRecord) -> None:
        now_s, options = self._clock(), self._options
        if record.due_s is not None and now_s < record.due_s:
            return
        if record.powered_on_s is not None:
            record = self._fail(record, f"not up {options.wake_timeout_s:g} s after power-on")
        # Saved as due soon: if the controller dies before the BMC hears, the next must not wait long.
        record = self._store.save(replace(record, powered_on_s=None, due_s=now_s + options.retry_s))
        try:
            self._bmc(record.host).power_on()
        except BmcError as error:
            self._fail(replace(record, due_s=self._next_attempt_s(record)), str(error))
        else:
            self._store.save(replace(record, powered_on_s=now_s, due_s=now_s + options.wake_timeout_s))

    def _await_hypervisor(self, record: HostRecord) -> None:
        record = self._tell_once(record, LIBVIRT_AWAY)
        if not record.failures and self._clock() - record.since_s > self._options.wake_timeout_s:
            self._fail(record, LIBVIRT_AWAY)

    def _waits_for_network_agent(self, record: HostRecord) -> bool:
        """Not for ever: stock Nova would use the host, and its servers may need no port."""
        if self._agent_waits.get(record.host, (None,))[0] != record.since_s:
            self._agent_waits[record.host] = record.since_s, self._clock()
        is_patient = 0 <= self._clock() - self._agent_waits[record.host][1] < MAX_AGENT_WAIT_S
        return bool(is_patient and self._network_agent_is_down and self._network_agent_is_down(record.host))

    def _run_after_wake_commands(
        self, record: HostRecord, service: Service, provider_uuid: str | None
    ) -> None:
        options = self._options
        if self._clock() < record.command_due_s:
            return
        record = self._store.save(record)
        if failure := self._run_hooks(options.after_wake_command, record.host, options.command_timeout_s):
            self._fail(
                replace(record, command_due_s=self._next_attempt_s(record)), f"after waking, {failure}"
            )
        else:
            reason = record.reason.replace(f"; {LIBVIRT_AWAY}", "").replace(f"; {NETWORK_AGENT_DOWN}", "")
            enabling = self._entering(replace(record, prepared=False), Phase.ENABLING, reason)
            self._enable(self._store.save(enabling), service, provider_uuid)

    def _enable(self, record: HostRecord, service: Service, provider_uuid: str | None) -> None:
        lacks_hypervisor = waits_for_hypervisor(self._store, record, service, self._clock())
        if service.up and service.disabled_by_us and not (service.forced_down or lacks_hypervisor):
            if record.host in self._store.reserved and self._clock() - record.since_s < MAX_RESERVED_S:
                return
            service = self._gateway.service(record.host)
            if service.disabled_by_us and service.up:
                record = self._store.save(record)
                self._gateway.enable(service)
                service = replace(service, enabled=True)
        if service.disabled_by_other:
            self._finish(record, "left to whoever disabled it")
        elif not service.up or lacks_hypervisor:
            self._store.save(self._entering(replace(record, prepared=True), Phase.WAKING, record.reason))
        elif provider_uuid and self._gateway.is_offered(provider_uuid):
            if record.powered_on_s is not None:
                record = replace(
                    record, wake_s=min(self._clock() - record.powered_on_s, self._options.wake_timeout_s)
                )
            self._finish(record, record.reason)
        elif not record.failures and self._clock() - record.since_s > self._options.wake_timeout_s:
            self._fail(record, "enabled, but Placement does not offer it")

    def _finish(self, record: HostRecord, reason: str) -> None:
        done = replace(
            _without_orders(record), failures=0, powered_on_s=None, command_due_s=0.0, thermal=False
        )
        self._enter(done, Phase.AWAKE, Event.AWAKE, reason)

    def _fail(self, record: HostRecord, reason: str) -> HostRecord:
        record = replace(record, failures=record.failures + 1)
        if record.quarantine:
            # Attempts go on, but one broken host must not hold the breaker open for ever.
            return self._store.save(record)
        actions = [self._action(record, Event.FAILURE, reason)]
        if record.failures >= self._options.max_wake_attempts:
            record = replace(record, quarantine=reason)
            actions.append(self._action(record, Event.QUARANTINE, reason))
        return self._store.save(record, *actions)

    def _tell_once(self, record: HostRecord, remedy: str) -> HostRecord:
        """Log why the phase goes on, and add that to the reason that `host show` gives for it."""
        if remedy in record.reason:
            return record
        LOG.warning("%s: %s", record.host, remedy)
        return self._store.save(replace(record, reason=f"{record.reason}; {remedy}"))

    def _next_attempt_s(self, record: HostRecord) -> float:
        options = self._options
        return float(self._clock() + (options.wake_timeout_s if record.quarantine else options.retry_s))

    def _bmc(self, host: str) -> Bmc:
        if host not in self._bmcs:
            raise BmcError("it has no BMC in the inventory")
        return self._bmcs[host]

    def _entering(self, record: HostRecord, phase: Phase, reason: str) -> HostRecord:
        entering = replace(record, phase=phase, since_s=self._clock(), reason=reason)
        return replace(entering, due_s=None, last_heartbeat=None, ran_while_asleep=False)

    def _enter(self, record: HostRecord, phase: Phase, event: Event, reason: str) -> HostRecord:
        return self._store.save(self._entering(record, phase, reason), self._action(record, event, reason))

    def _action(self, record: HostRecord, event: Event, reason: str) -> Action:
        return Action(self._clock(), record.host, event, reason)


def _without_orders(record: HostRecord) -> HostRecord:
    """A wake fulfils an order to wake, and ends a sleep that was ordered. An order to sleep is still due."""
    if record.order == Order.WAKE:
        record = replace(record, order="", order_reason="")
    return replace(record, asleep_by_order=False)
