"""Where each host stands in one cycle, and what may be done to it. Nothing here does any I/O."""

from collections.abc import Collection, Container, Sequence
from typing import Any

from nova_green.controller.cloud.objects import DISABLED_TRAIT, Snapshot
from nova_green.controller.state.host_arrays import MANAGED_METADATA_KEY, managed_hosts
from nova_green.controller.state.site_link import SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import Event, HostView, MoveState, Phase

MAX_REPORT_AGE_S = 900
MAINTENANCE = "maintenance is on"
_NO_SITE = SiteTargets()
_MOVE_STATES: dict[str, str] = {
    MoveState.MOVING: "is under way",
    MoveState.OVERDUE: "is overdue",
    MoveState.FAILED: "failed, and has not been verified or cleared",
}


class HostStatus:
    def __init__(
        self,
        snapshot: Snapshot,
        store: LeaderStore,
        with_bmc: Container[str],
        options: Any,
        missing: set[str],
        now_s: float,
        directives: Sequence[SiteTargets],
    ) -> None:
        self.directives, self._by_zone = directives, {directive.zone: directive for directive in directives}
        self.snapshot, self.missing, self.now_s = snapshot, missing, now_s
        self.is_whole = not (missing or snapshot.unreachable)
        self._store, self._with_bmc, self._options = store, with_bmc, options
        self.acting = options.mode == "act"
        self._managed = managed_hosts(snapshot)
        # Advice is wanted most before anything has been set up.
        self.eligible = self._managed if self._managed or self.acting else snapshot.services.keys()
        self.suspended = [*self._doubts(), *self._by_zone.get(None, _NO_SITE).doubts]
        self._blocked = {
            host: f"the move of server {move.server} to {move.target} {_MOVE_STATES[move.state]}"
            for move in store.open_moves
            for host in move.blocks
        }

    def _doubts(self) -> list[str]:
        """Why no host at all may go to sleep."""
        store, options = self._store, self._options
        failures = sum(
            action.action == Event.FAILURE and self.now_s - action.time_s < options.breaker_window_s
            for action in store.recent
        )
        unlisted = self.missing - self.snapshot.unreachable
        doubts = {
            MAINTENANCE: store.maintenance,
            "the database does not answer": not store.online,
            f"the cell of {_some(self.snapshot.unreachable)} does not answer": self.snapshot.unreachable,
            f"Nova no longer lists {_some(unlisted)}": unlisted,
            "the breaker is open after repeated failures": failures >= options.breaker_failures,
        }
        return [text for text, holds in doubts.items() if holds]

    def hosts_of(self, directive: SiteTargets) -> list[str]:
        return [host for host, one in self.snapshot.services.items() if directive.zone in (None, one.zone)]

    def directive(self, host: str) -> SiteTargets:
        return self._by_zone.get(self.snapshot.services[host].zone) or self._by_zone.get(None, _NO_SITE)

    def is_overheated(self, host: str) -> bool:
        return bool(self.directive(host).overheated)

    def serves(self, host: str) -> bool:
        """Whether it takes servers now, whatever has been advised."""
        service, traits = self.snapshot.services[host], self.snapshot.providers[host].traits
        offered = service.up and service.enabled and not service.taken and DISABLED_TRAIT not in traits
        return offered and self._store.record(host).phase == Phase.AWAKE

    def is_occupied(self, host: str) -> bool:
        provider = self.snapshot.providers.get(host)
        return provider is not None and any(provider.used.values())

    def role(self, host: str) -> str:
        """What the planner may count on: awake, waking, asleep, down, or "" for nothing."""
        record, service = self._store.record(host), self.snapshot.services[host]
        if record.phase == Phase.AWAKE and not service.up:
            return "down"
        if service.taken:
            return ""
        if record.phase in (Phase.ASLEEP, Phase.DISABLING) or record.advised_asleep_s is not None:
            return "" if record.thermal or self.is_overheated(host) else "asleep"
        if record.phase in (Phase.WAKING, Phase.ENABLING):
            return "" if record.failures else "waking"
        return "awake" if self.serves(host) else ""

    def state_s(self, host: str) -> float:
        record = self._store.record(host)
        if record.phase == Phase.DISABLING:
            return float(self._options.min_off_s)  # it has not been off, so it needs no rest
        return self.now_s - (record.since_s if record.advised_asleep_s is None else record.advised_asleep_s)

    def obstacles(self, host: str) -> list[str]:
        """Why the host may not go to sleep, even if it is empty and not needed."""
        return self.lasting_obstacles(host) + ([self._blocked[host]] if host in self._blocked else [])

    def lasting_obstacles(self, host: str) -> list[str]:
        """The same, but for moves, which a drain has under way itself."""
        site = self.directive(host)
        found = [*self.suspended, *(site.doubts if site.zone else ()), *self._own_obstacles(host)]
        report = self._store.reports.get(host)
        if self.acting and (report is None or self.now_s - report.time_s > MAX_REPORT_AGE_S):
            found.append("its sampler is silent")
        return found

    def _own_obstacles(self, host: str) -> list[str]:
        record = self._store.record(host)
        obstacles = {
            f"it is in no aggregate with {MANAGED_METADATA_KEY}=true": host not in self.eligible,
            "it has no BMC in the inventory": self.acting and host not in self._with_bmc,
            f"quarantined: {record.quarantine}": record.quarantine,
            record.hold_reason: record.hold_until_s > self.now_s,
        }
        return [text for text, holds in obstacles.items() if holds]

    def must_wake(self, host: str) -> str:
        """Why a host that is asleep, on its way there or advised to be must come back, or ""."""
        record, service = self._store.record(host), self.snapshot.services[host]
        advised = record.advised_asleep_s is not None
        if not advised and record.phase not in (Phase.DISABLING, Phase.ASLEEP):
            return ""
        if service.taken:
            return "" if record.phase == Phase.ASLEEP else "someone else disabled it"
        reasons = {
            "a server was placed on it": self.is_occupied(host),
            MAINTENANCE: self._store.maintenance,
            f"the mode is now {self._options.mode}": advised == self.acting,
            "the trial of its waking": record.phase == Phase.ASLEEP and record.wake_s is None,
        }
        if record.thermal:
            over = (
                self.directive(host).cooled if record.phase == Phase.ASLEEP else not self.is_overheated(host)
            )
            reasons = {
                MAINTENANCE: self._store.maintenance,
                f"the mode is now {self._options.mode}": not self.acting,
                "the thermal emergency is over": over,
            }
        # Doubt calls off a sleep, but does not wake those that sleep already.
        obstacles = self.obstacles(host) if record.phase == Phase.DISABLING else self._own_obstacles(host)
        return next(iter([text for text, holds in reasons.items() if holds] + obstacles), "")

    def view(self, host: str, kept: str | None, saving_w: float) -> HostView:
        record, service = self._store.record(host), self.snapshot.services.get(host)
        managed = host in self._managed
        if service is None:
            return HostView("unreachable" if host in self.snapshot.unreachable else "missing", managed)
        state = record.phase
        if service.taken:
            state = "disabled"
        elif record.quarantine:
            state = "quarantined"
        elif record.phase == Phase.AWAKE and service.ours:
            state = Phase.ASLEEP  # by a controller whose database this is not
        elif record.phase == Phase.AWAKE and not service.up:
            state = "down"
        asleep = record.phase == Phase.ASLEEP or record.advised_asleep_s is not None
        because = []
        if record.phase == Phase.AWAKE and not asleep:
            because = (
                ["it has servers"] * self.is_occupied(host) + self.obstacles(host) + ([kept] if kept else [])
            )
        saves = asleep and not record.thermal
        return HostView(str(state), managed, service.zone, because, saving_w if saves else 0.0)


def _some(hosts: Collection[str]) -> str:
    return ", ".join(sorted(hosts)[:3]) + (f" and {len(hosts) - 3} more" if len(hosts) > 3 else "")
