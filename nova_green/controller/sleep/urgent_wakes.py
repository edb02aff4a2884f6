"""Waking hosts that a request needs now.

The power-on waits for nothing: not for a cycle, Nova or the database. It needs no record first, because
switching a host on can harm no server. The steps after it are the state machine's, taken at a quicker pace.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nova_green.controller.cloud.objects import Service
from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.sleep.state_machine import SleepStateMachine
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import TaskThreads
from nova_green.core.records import Phase
from nova_green.drivers.power import Bmc, BmcError

LOG = logging.getLogger(__name__)


@dataclass
class _Wake:
    reason: str
    began_s: float
    calling_bmc: bool = False
    powered_on_s: float | None = None  # until the host's record has it
    bmc_failed: bool = False  # until the state machine has tried too


class UrgentWakes:
    def __init__(
        self,
        store: LeaderStore,
        state_machine: SleepStateMachine,
        gateway: CloudGateway,
        bmcs: Mapping[str, Bmc],
        threads: TaskThreads,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._state_machine, self._gateway = store, state_machine, gateway
        self._bmcs, self._threads, self._clock = bmcs, threads, clock
        self._wakes: dict[str, _Wake] = {}
        self.provider_uuids: Mapping[str, str] = {}  # by host, as a cycle last saw them

    def wake(self, host: str, reason: str, is_up: bool) -> None:
        """Returns at once. `is_up` is whether Nova shows the host's service as up."""
        wake = _Wake(reason, self._clock(), calling_bmc=True)
        if self._wakes.setdefault(host, wake) is not wake:
            return
        self._store.begin_urgent_wake(host)
        may_be_off = self._store.record(host).phase == Phase.ASLEEP or not self._store.loaded
        if may_be_off and not is_up and host in self._bmcs:
            # Named for this wake, since the call of an earlier spell of leadership may not have returned.
            self._threads.start(f"the power-on of {host} ({id(wake):x})", self._power_on, host, wake)
        else:
            wake.calling_bmc = False

    def has_failed(self, host: str) -> bool:
        wake = self._wakes.get(host)
        return bool(self._store.record(host).failures or (wake and wake.bmc_failed))

    def waking_for_s(self, host: str) -> float | None:
        """How long ago the host began to wake, for whatever reason. None if it has not."""
        record = self._store.record(host)
        if record.phase == Phase.WAKING:
            return self._clock() - record.since_s
        wake = self._wakes.get(host)
        return self._clock() - wake.began_s if wake else None

    def advance(self) -> None:
        """Start the next step of each host. This waits for Nova's list of services."""
        # Taken first, so that no other step can change a service between the listing and our step.
        busy = self._threads.busy()
        due = [host for host, wake in list(self._wakes.items()) if host not in busy and not wake.calling_bmc]
        if not (due and self._store.loaded):
            return
        services, unreachable = self._gateway.services(due[0] if len(due) == 1 else None)
        for host in due:
            if host in services:
                self._threads.start(host, self._step, self._wakes[host], services[host])
            elif host not in unreachable:
                self._end(host)

    def _power_on(self, host: str, wake: _Wake) -> None:
        try:
            # With no record to go by, the host may still be shutting down, and would miss a power-on.
            if self._store.record(host).phase == Phase.ASLEEP or not self._bmcs[host].is_on():
                self._bmcs[host].power_on()
                wake.powered_on_s = self._clock()
                LOG.info("%s: powered on: %s", host, wake.reason)
            if self._store.loaded:
                self._record_power_on(host, wake)
        except BmcError:
            wake.bmc_failed = True
            raise
        finally:
            wake.calling_bmc = False

    def _record_power_on(self, host: str, wake: _Wake) -> None:
        if wake.powered_on_s is not None:
            view = self._store.views.get(host)
            record = self._state_machine.with_saving(self._store.record(host), view.saving_w if view else 0.0)
            self._state_machine.note_power_on(record, wake.reason, wake.powered_on_s)
            wake.powered_on_s = None

    def _step(self, wake: _Wake, service: Service) -> None:
        host, state_machine = service.host, self._state_machine
        self._record_power_on(host, wake)
        record, provider_uuid = self._store.record(host), self.provider_uuids.get(host)
        in_service = record.phase == Phase.AWAKE and service.enabled
        only_placement_lags = record.phase == Phase.ENABLING and service.enabled and not provider_uuid
        if in_service or only_placement_lags or record.failures or service.is_off_limits(record.phase):
            self._end(host)
            return
        if record.phase == Phase.AWAKE:
            state_machine.adopt(record)
        elif record.phase in (Phase.ASLEEP, Phase.DISABLING):
            view = self._store.views.get(host)
            state_machine.begin_wake(
                state_machine.with_saving(record, view.saving_w if view else 0.0), wake.reason
            )
        state_machine.advance(self._store.record(host), service, provider_uuid)
        wake.bmc_failed = False

    def _end(self, host: str) -> None:
        """The cycle does whatever remains, such as trying a failed host again."""
        self._store.end_urgent_wake(host)
        del self._wakes[host]
