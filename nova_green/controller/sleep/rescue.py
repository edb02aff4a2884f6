"""Bringing back every host that we put to sleep, from Nova's disabled reasons and the BMCs alone.

A host that someone enables while it shuts down has lost our reason. If libvirtd stopped before
nova-compute, it has Nova's own. We never enable such a host: Nova does that when libvirtd answers.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import CloudError, Service
from nova_green.controller.state.host_arrays import managed_hosts
from nova_green.core.records import LIBVIRT_AWAY
from nova_green.drivers.power import Bmc, BmcError

RESCUED, WOULD_RESCUE, LEFT = "rescued", "would rescue", "left"
BMC_ATTEMPTS = 3
POLLS_PER_POWER_ON = 5  # a BMC may say `off` for a while after it took the request


class Outcome(NamedTuple):
    host: str
    result: str
    detail: str


@dataclass(frozen=True)
class Timing:
    timeout_s: float
    settle_s: float
    poll_s: float = 3.0


class _GiveUp(Exception):
    """This host cannot be brought back."""


class _NotYet(Exception):
    """What the host is waiting for."""


class Rescue:
    def __init__(
        self,
        gateway: Gateway,
        bmcs: Mapping[str, Bmc],
        after_wake: Callable[[str], str],
        timing: Timing,
        progress: Callable[[str], None],
    ) -> None:
        """`after_wake` runs the operator's commands for a host, and returns why they failed or ""."""
        self._gateway, self._bmcs, self._after_wake = gateway, bmcs, after_wake
        self._timing, self._progress = timing, progress
        self._interrupted = threading.Event()
        self._services_lock, self._providers_lock = threading.Lock(), threading.Lock()
        self._listed_s = -math.inf
        self._listing: Mapping[str, Service] | CloudError = {}
        self._providers: dict[str, str] = {}

    def run(self, dry_run: bool = False) -> list[Outcome]:
        services, unreachable = self._gateway.services()
        ours = [service for service in services.values() if service.disabled_by_us]
        ours += self._perhaps_ours(services)
        step = self._preview if dry_run else self._rescue

        def attempt(service: Service) -> Outcome:
            try:
                _refuse_if_disabled_by_other(service)
                return step(service)
            except (_GiveUp, BmcError) as error:
                self._progress(f"{service.host}: {error}")
                return Outcome(service.host, LEFT, str(error))

        with ThreadPoolExecutor(len(ours) or 1) as threads:
            try:
                outcomes = list(threads.map(attempt, ours))
            except BaseException:
                self._interrupted.set()
                raise
        unknown = "its cell does not answer, so it may be asleep"
        return sorted([*outcomes, *(Outcome(host, LEFT, unknown) for host in unreachable)])

    def _perhaps_ours(self, services: Mapping[str, Service]) -> list[Service]:
        """The hosts with Nova's own reason that we could have shut down: managed, empty and with a BMC."""
        known = [one for one in services.values() if one.host in self._bmcs]
        automatic = [one for one in known if one.disabled_by_nova]
        could_sleep = self._managed_and_empty() if automatic else set()
        for one in known:
            is_unexplained = one.enabled or (one.disabled_by_nova and one.host not in could_sleep)
            if is_unexplained and not (one.up or one.forced_down):
                self._progress(
                    f"{one.host}: it is down, but nothing shows that nova-green shut it down. "
                    "If it is off and should be on, power it on yourself."
                )
        return [one for one in automatic if one.host in could_sleep]

    def _managed_and_empty(self) -> set[str]:
        try:
            snapshot = self._gateway.observe()
        except CloudError as error:
            self._progress(f"Hosts that Nova itself has disabled are left out: {error}")
            return set()
        empty = {host for host, provider in snapshot.providers.items() if not any(provider.used.values())}
        return empty & managed_hosts(snapshot)

    def _preview(self, service: Service) -> Outcome:
        try:
            detail = "the power is on" if self._bmc(service.host).is_on() else "the power is off"
        except BmcError as error:
            if not service.up:
                raise
            detail = f"nova-compute is up; {error}"
        if service.disabled_by_nova:
            detail += "; Nova has disabled it, and will enable it when libvirtd answers"
        return Outcome(service.host, WOULD_RESCUE, detail)

    def _rescue(self, service: Service) -> Outcome:
        host = service.host
        watch = _Watch(lambda: self._bmc(host), lambda: self._service(host), self._timing.settle_s)
        self._until(host, watch.check)
        if service.disabled_by_nova:
            self._until(host, lambda: self._check_libvirt(host, watch.powered_on))
        if failure := self._after_wake(host):
            raise _GiveUp(f"it is up, but stays disabled: {failure}")
        self._until(host, lambda: self._enable(host))
        self._until(host, lambda: self._check_offered(host))
        self._progress(f"{host}: back in service")
        return Outcome(host, RESCUED, "powered on and enabled" if watch.powered_on else "enabled")

    def _until(self, host: str, check: Callable[[], None]) -> None:
        deadline_s, said = time.monotonic() + self._timing.timeout_s, ""
        while True:
            try:
                return check()
            except (_NotYet, CloudError) as error:
                if time.monotonic() >= deadline_s:
                    raise _GiveUp(f"gave up after {self._timing.timeout_s:g} s: {error}") from error
                if said != str(error):
                    said = str(error)
                    self._progress(f"{host}: {said}")
            if self._interrupted.wait(self._timing.poll_s):
                raise _GiveUp("interrupted")

    def _check_libvirt(self, host: str, has_just_booted: bool) -> None:
        if self._service(host).disabled_by_nova:
            raise _NotYet(LIBVIRT_AWAY) if has_just_booted else _GiveUp(LIBVIRT_AWAY)

    def _enable(self, host: str) -> None:
        service = self._service(host)
        if not service.up:
            raise _NotYet("nova-compute went down again")
        if service.disabled_by_us:
            self._gateway.enable(service)

    def _check_offered(self, host: str) -> None:
        # Not read at the start, so that hosts are powered on even while Placement is down.
        with self._providers_lock:
            if host not in self._providers:
                self._providers = {name: one.uuid for name, one in self._gateway.observe().providers.items()}
            uuid = self._providers.get(host)
        if not (uuid and self._gateway.is_offered(uuid)):
            raise _NotYet("it is enabled, and Placement does not offer it yet")

    def _bmc(self, host: str) -> Bmc:
        if host not in self._bmcs:
            raise BmcError("the inventory has no BMC for it")
        return self._bmcs[host]

    def _service(self, host: str) -> Service:
        """From a listing begun after this call. Hosts share it, as Nova reads all services to show one."""
        asked_s = time.monotonic()
        with self._services_lock:
            if self._listed_s <= asked_s:
                self._listed_s = time.monotonic()
                try:
                    self._listing, _ = self._gateway.services()
                except CloudError as error:
                    self._listing = error
            listing = self._listing
        if isinstance(listing, CloudError):
            raise CloudError(str(listing))
        if host not in listing:
            raise CloudError("Nova does not list it, or its cell does not answer")
        _refuse_if_disabled_by_other(listing[host])
        return listing[host]


class _Watch:
    """Keeps one host powered until its nova-compute is really up.

    Nova calls a stopped service up for `service_down_time`, so only a new heartbeat counts. A host that was
    found running may be shutting down, with heartbeats to the end, so it must first last for `settle_s`.
    """

    def __init__(self, bmc: Callable[[], Bmc], service: Callable[[], Service], settle_s: float) -> None:
        self._bmc, self._service = bmc, service
        self._settled_s = time.monotonic() + settle_s
        self._old: Service | None = None
        self._bmc_failures = self._polls_off = 0
        self.powered_on = False

    def check(self) -> None:
        service = self._service()
        try:
            if not self._is_on(service):
                self._power_on()
                raise _NotYet("powering on")
            self._bmc_failures = self._polls_off = 0
        except BmcError:
            self._bmc_failures += 1
            # A host that is starting or running can do without its BMC.
            if self._bmc_failures >= BMC_ATTEMPTS and not (self.powered_on or service.up):
                raise
        if not self.powered_on and time.monotonic() < self._settled_s:
            raise _NotYet("watching that it is not shutting down")
        self._old = self._old or service
        if not service.up or service.heartbeat == self._old.heartbeat:
            raise _NotYet("waiting for a heartbeat from nova-compute")

    def _is_on(self, service: Service) -> bool:
        """Ironic answers from a record, which may be stale. A host that runs ignores a power-on."""
        bmc = self._bmc()
        if getattr(bmc, "answers_from_record", False) and not (service.up or self.powered_on):
            return False
        return bmc.is_on()

    def _power_on(self) -> None:
        self._old = None
        if self._polls_off % POLLS_PER_POWER_ON == 0:
            self._bmc().power_on()
            self.powered_on = True
        self._polls_off += 1


def _refuse_if_disabled_by_other(service: Service) -> None:
    if service.disabled_by_other and not service.disabled_by_nova:
        how = "forced it down" if service.forced_down else "disabled it"
        raise _GiveUp(f"someone else has {how}")
