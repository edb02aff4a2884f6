"""The status of each host in one cycle, and what may be done to it. Nothing here does any I/O."""

import enum
from collections.abc import Collection, Container, Sequence
from typing import Any

from nova_green.controller.cloud.objects import DISABLED_TRAIT, Service, Snapshot
from nova_green.controller.state.host_arrays import MANAGED_METADATA_KEY, managed_hosts
from nova_green.controller.state.site_link import SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import (
    LIBVIRT_AWAY,
    MAX_SHOWN_AGE_S,
    Event,
    HostCondition,
    HostRecord,
    HostView,
    MoveState,
    Order,
    Phase,
)

MAX_REPORT_AGE_S = 900
MAINTENANCE = "maintenance is on"
_NO_SITE = SiteTargets()
_MOVE_STATES: dict[str, str] = {
    MoveState.MOVING: "is under way",
    MoveState.OVERDUE: "is overdue",
    MoveState.FAILED: "failed, and has not been verified or cleared",
}


class Role(enum.StrEnum):
    """What the planners may count on a host for."""

    AWAKE = "awake"  # it takes servers now
    WAKING = "waking"  # it is expected to, soon
    ASLEEP = "asleep"  # it is ours to wake
    DOWN = "down"  # it should be running, and is not
    UNUSABLE = ""


class HostStatus:
    def __init__(
        self,
        snapshot: Snapshot,
        store: LeaderStore,
        with_bmc: Container[str],
        options: Any,
        missing: set[str],
        now_s: float,
        site_targets: Sequence[SiteTargets],
    ) -> None:
        """`options` is [green_activation], and `missing` are the known hosts that Nova did not list."""
        self.site_targets, self._by_zone = site_targets, {targets.zone: targets for targets in site_targets}
        self.snapshot, self.missing, self.now_s = snapshot, missing, now_s
        self.is_whole = not (missing or snapshot.unreachable)
        self._store, self._with_bmc, self._options = store, with_bmc, options
        self.acting = options.mode == "act"
        self._managed = managed_hosts(snapshot)
        # Advice is wanted most before anything has been set up.
        self.eligible = self._managed if self._managed or self.acting else snapshot.services.keys()
        self._waking_at_first = {
            host
            for host, record in list(store.records.items())
            if record.phase in (Phase.WAKING, Phase.ENABLING)
        }
        self.suspend_reasons = self._suspend_reasons()
        self._blocked_by_move = {
            host: f"the move of server {move.server} to {move.target} {_MOVE_STATES[move.state]}"
            for move in store.open_moves
            for host in move.blocks
        }

    # The whole cloud, and its sites.

    def _suspend_reasons(self) -> list[str]:
        """Why no host at all may go to sleep."""
        reasons = []
        if self._store.maintenance:
            reasons.append(MAINTENANCE)
        if not self._store.online:
            reasons.append("the database does not answer")
        if self.snapshot.unreachable:
            reasons.append(f"the cell of {_some(self.snapshot.unreachable)} does not answer")
        if unlisted := self.missing - self.snapshot.unreachable:
            reasons.append(f"Nova no longer lists {_some(unlisted)}")
        if self._breaker_is_open():
            reasons.append("the breaker is open after repeated failures")
        return [*reasons, *self._by_zone.get(None, _NO_SITE).suspend_reasons]

    def _breaker_is_open(self) -> bool:
        failures = [
            action
            for action in self._store.recent_actions
            if action.action == Event.FAILURE and self.now_s - action.time_s < self._options.breaker_window_s
        ]
        return bool(len(failures) >= self._options.breaker_failures)

    def zone_suspend_reasons(self) -> list[str]:
        """Why no host may go to sleep in the sites that are one zone each."""
        return [
            f"in zone {one.zone}, {why}"
            for one in self.site_targets
            if one.zone
            for why in one.suspend_reasons
        ]

    def hosts_of(self, targets: SiteTargets) -> list[str]:
        return [host for host, one in self.snapshot.services.items() if targets.zone in (None, one.zone)]

    def targets_for(self, host: str) -> SiteTargets:
        return self._by_zone.get(self.snapshot.services[host].zone) or self._by_zone.get(None, _NO_SITE)

    # What a host is doing.

    def is_overheated(self, host: str) -> bool:
        return bool(self.targets_for(host).overheated)

    def serves(self, host: str) -> bool:
        """Whether it takes servers now, whatever has been advised."""
        service, traits = self.snapshot.services[host], self.snapshot.providers[host].traits
        in_service = service.up and service.enabled and not service.disabled_by_other
        return in_service and DISABLED_TRAIT not in traits and self._store.record(host).phase == Phase.AWAKE

    def is_occupied(self, host: str) -> bool:
        provider = self.snapshot.providers.get(host)
        return provider is not None and any(provider.used.values())

    def role(self, host: str) -> Role:
        record, service = self._store.record(host), self.snapshot.services[host]
        if record.phase == Phase.AWAKE and self._woke_since_snapshot(host):
            return Role.WAKING
        if record.phase == Phase.AWAKE and not service.up:
            return Role.DOWN
        if service.is_off_limits(record.phase):
            return Role.UNUSABLE
        if record.phase in (Phase.ASLEEP, Phase.DISABLING) or record.is_advised_asleep:
            is_ordered = record.asleep_by_order or record.order == Order.SLEEP
            stays_off = record.thermal or is_ordered or self.is_overheated(host)
            return Role.UNUSABLE if stays_off else Role.ASLEEP
        if record.phase in (Phase.WAKING, Phase.ENABLING):
            return Role.UNUSABLE if record.failures else Role.WAKING
        return Role.AWAKE if self.serves(host) else Role.UNUSABLE

    def _woke_since_snapshot(self, host: str) -> bool:
        """Records change while a cycle runs, and the snapshot does not."""
        was_waking = host in self._waking_at_first or host in self._store.urgent_this_cycle
        return was_waking and not self.serves(host) and not self.snapshot.services[host].disabled_by_other

    def state_s(self, host: str) -> float:
        """The time since it woke or fell asleep."""
        record = self._store.record(host)
        if record.phase == Phase.DISABLING:
            return float(self._options.min_off_s)  # it has not been off, so it need not stay off
        return self.now_s - (record.since_s if record.advised_asleep_s is None else record.advised_asleep_s)

    # Why it may not sleep.

    def sleep_blockers(self, host: str) -> list[str]:
        """Why the host may not go to sleep, even if it is empty and not needed."""
        blockers = self.lasting_sleep_blockers(host)
        if host in self._blocked_by_move:
            blockers.append(self._blocked_by_move[host])
        return blockers

    def lasting_sleep_blockers(self, host: str) -> list[str]:
        """The same without moves, since a host that is being emptied always has some under way."""
        blockers = list(self.suspend_reasons)
        if (site := self.targets_for(host)).zone:
            blockers += site.suspend_reasons
        blockers += self._own_blockers(host)
        report = self._store.reports.get(host)
        sampler_is_silent = report is None or self.now_s - report.time_s > MAX_REPORT_AGE_S
        if self.acting and sampler_is_silent:
            is_stand_in = report and report.source
            blockers.append("Prometheus has nothing recent of it" if is_stand_in else "its sampler is silent")
        elif self.acting and report:
            blockers += report.lacks
        return blockers

    def never_sleeps(self, host: str) -> bool:
        """While the controller only advises, servers are placed as if every host could sleep."""
        return self.acting and not (host in self.eligible and host in self._with_bmc)

    def _own_blockers(self, host: str) -> list[str]:
        record, blockers = self._store.record(host), []
        if host not in self.eligible:
            blockers.append(f"it is in no aggregate with {MANAGED_METADATA_KEY}=true")
        if self.acting and host not in self._with_bmc:
            blockers.append("it has no BMC in the inventory")
        if record.quarantine:
            blockers.append(f"quarantined: {record.quarantine}")
        is_off_for_heat = record.thermal and record.phase == Phase.ASLEEP
        if record.hold_until_s > self.now_s and not is_off_for_heat:
            blockers.append(record.hold_reason)
        return blockers

    # Why it must wake.

    def must_wake(self, host: str) -> str:
        """Why a host that is asleep, on its way there or advised to be must come back, or ""."""
        record, service = self._store.record(host), self.snapshot.services[host]
        if record.phase not in (Phase.DISABLING, Phase.ASLEEP) and not record.is_advised_asleep:
            return ""
        if service.is_off_limits(record.phase):
            return "" if record.phase == Phase.ASLEEP else "someone else disabled it"
        if record.order == Order.WAKE and not record.thermal:
            return record.order_reason or "the operator asked for it"
        if reason := self._why_shutdown_ends(record) if record.thermal else self._why_sleep_ends(record):
            return reason
        # A problem of the whole cloud calls off a sleep, but does not wake the hosts that already sleep.
        blockers = self.sleep_blockers(host) if record.phase == Phase.DISABLING else self._own_blockers(host)
        return blockers[0] if blockers else ""

    def _why_sleep_ends(self, record: HostRecord) -> str:
        began_while_acting = not record.is_advised_asleep
        if self.is_occupied(record.host):
            return "a server was placed on it"
        if self._store.maintenance:
            return MAINTENANCE
        if began_while_acting != self.acting:
            return f"the mode is now {self._options.mode}"
        if record.phase == Phase.ASLEEP and record.wake_s is None:
            return "the trial of its waking"
        return ""

    def _why_shutdown_ends(self, record: HostRecord) -> str:
        """For a shutdown in a thermal emergency. A host that is off stays off until the room has cooled."""
        site = self.targets_for(record.host)
        emergency_is_over = site.cooled if record.phase == Phase.ASLEEP else not site.overheated
        if self._store.maintenance:
            return MAINTENANCE
        if not self.acting:
            return f"the mode is now {self._options.mode}"
        if emergency_is_over:
            return "the thermal emergency is over"
        return ""

    # What the operator is shown.

    def view(self, host: str, kept: str | None, saving_w: float) -> HostView:
        """`kept` is why a task leaves the host awake."""
        record, service = self._store.record(host), self.snapshot.services.get(host)
        managed = host in self._managed
        if service is None:
            state = HostCondition.UNREACHABLE if host in self.snapshot.unreachable else HostCondition.MISSING
            return HostView(str(state), managed)
        asleep = record.phase == Phase.ASLEEP or record.is_advised_asleep
        awake_because = []
        hypervisor_away = waits_for_hypervisor(self._store, record, service, self.now_s)
        if record.phase == Phase.AWAKE and not asleep:
            if hypervisor_away:
                awake_because.append(LIBVIRT_AWAY)
            if self.is_occupied(host):
                awake_because.append("it has servers")
            awake_because += self.sleep_blockers(host)
            if kept:
                awake_because.append(kept)
        saves = asleep and not (record.thermal or record.ran_while_asleep)
        shown = str(_shown_state(record, service))
        saving_w = saving_w if saves else 0.0
        return HostView(
            shown,
            managed,
            service.zone,
            awake_because,
            saving_w,
            hypervisor_away=hypervisor_away,
            never_sleeps=self.never_sleeps(host),
        )


def waits_for_hypervisor(store: LeaderStore, record: HostRecord, service: Service, now_s: float) -> bool:
    """Whether a disabled host's nova-compute is up without libvirt. In doubt, it is not.

    Our disabled reason keeps Nova from setting its own, so on such a host only the sampler can tell.
    """
    if not service.up:
        return False
    if not service.disabled_by_us:
        return service.disabled_by_nova
    report = store.reports.get(record.host)
    if not (store.online and report and report.hypervisor_away):
        return False
    # libvirtd may have stopped first in the shutdown, which says nothing of this boot.
    is_of_this_boot = report.time_s > max(record.off_s, record.powered_on_s or 0.0)
    return is_of_this_boot and abs(now_s - report.time_s) <= MAX_SHOWN_AGE_S


def _shown_state(record: HostRecord, service: Service) -> str:
    if service.is_off_limits(record.phase):
        return HostCondition.DISABLED
    if record.quarantine:
        return HostCondition.QUARANTINED
    if record.phase == Phase.AWAKE and service.disabled_by_us:
        return Phase.ASLEEP  # by a controller that has another database
    if record.phase == Phase.AWAKE and not service.up:
        return HostCondition.DOWN
    return record.phase


def _some(hosts: Collection[str]) -> str:
    return ", ".join(sorted(hosts)[:3]) + (f" and {len(hosts) - 3} more" if len(hosts) > 3 else "")
