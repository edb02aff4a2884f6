"""The energy and load of this host, by hour and by server, until the controller has them.

A batch is sent again until it is acknowledged, and the controller adds each only once.
"""

import copy
import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nova_green import rpc
from nova_green.compute.instances import Guest
from nova_green.compute.tally import Owner, Period
from nova_green.core.units import DAY_S, HOUR_S, J_PER_KWH
from nova_green.core.usage import NO_SERVER, SampledHour, Usage, shares

NOBODY = Owner(NO_SERVER, "")


@dataclass
class Counts:
    """What will be one batch."""

    rows: dict[tuple[int, str], Usage] = field(default_factory=dict)
    hours: dict[int, SampledHour] = field(default_factory=dict)

    def add(self, rows: Sequence[Usage], hours: Sequence[SampledHour]) -> None:
        for row in rows:
            # After a very long outage of the controller, the total still holds.
            if (row.day, row.server) not in self.rows and len(self.rows) >= rpc.MAX_USAGE_ROWS // 2:
                row = row._replace(server=NO_SERVER, project_id="", vcpu_h=0.0)
            if old := self.rows.get((row.day, row.server)):
                row = Usage(*old[:3], *(a + b for a, b in zip(old[3:], row[3:], strict=True)))
            self.rows[row.day, row.server] = row
        for hour in hours:
            rpc.add_hour(self.hours, hour)
        while len(self.hours) > rpc.MAX_USAGE_HOURS:
            del self.hours[next(iter(self.hours))]


class Unsent(NamedTuple):
    is_wall: bool
    rows: list[Usage]
    hours: list[SampledHour]


class Saved(NamedTuple):
    """All that a later process needs to go on."""

    acknowledged: str | None  # the id of the last such batch
    batch: rpc.UsageBatch | None
    unsent: list[Unsent]


class _Kind(NamedTuple):
    """Counts of different kinds never share a batch."""

    is_wall: bool
    is_restored: bool


class UsageCounter:
    def __init__(self, interval_s: float, started_s: float = -math.inf) -> None:
        """Of a server that was created before `started_s`, the CPU time so far is not new work."""
        self._interval_s, self._started_s, self._batched_s = interval_s, started_s, -math.inf
        self._unsent: dict[_Kind, Counts] = {}  # oldest first
        self._is_wall = True  # of the latest energy
        self._cpu_s: Mapping[str, float] = {}
        self._acknowledged: str | None = None
        self.batch: rpc.UsageBatch | None = None

    def add(
        self,
        now_s: float,
        energy_j: float,
        idle_j: float,
        guests: Sequence[Guest],
        cpu_s: Mapping[str, float],
        carbon_g_per_kwh: float | None,
    ) -> None:
        """Add energy of which the duration is not known. It gives neither hours nor vCPU-hours."""
        worked_s = self._worked_s(guests, cpu_s)
        if energy_j > 0:
            period = Period(vcpu_s={Owner(guest.uuid, guest.project_id): guest.vcpus for guest in guests})
            parts_kwh = _share_out(period, energy_j / J_PER_KWH, idle_j / J_PER_KWH, worked_s)
            rows = _rows(int(now_s // DAY_S), parts_kwh, {}, carbon_g_per_kwh)
            self._counts(self._is_wall).add(rows, [])
            self._close_if_due(now_s, guests)

    def add_periods(
        self,
        now_s: float,
        days: Mapping[int, Period],
        idle_w: float | None,
        guests: Sequence[Guest],
        cpu_s: Mapping[str, float],
        carbon_g_per_kwh: float | None,
    ) -> None:
        """Add the time since the last call. `cpu_s` are the counters of `guests`, where they are known."""
        self._count(days, idle_w, self._worked_s(guests, cpu_s), carbon_g_per_kwh)
        self._close_if_due(now_s, guests)

    def acknowledge(self, batch_id: object) -> None:
        if self.batch and self.batch["id"] == batch_id:
            self._acknowledged, self.batch = self.batch["id"], None

    def saved(
        self, days: Mapping[int, Period], idle_w: float | None, carbon_g_per_kwh: float | None
    ) -> Saved:
        """With `days`, which have not been added yet. Their CPU time is not known, so vCPUs share them."""
        twin = copy.copy(self)
        twin._unsent = {kind: Counts(dict(one.rows), dict(one.hours)) for kind, one in self._unsent.items()}
        twin._count(days, idle_w, {}, carbon_g_per_kwh)
        unsent = [
            Unsent(kind.is_wall, list(counts.rows.values()), list(counts.hours.values()))
            for kind, counts in twin._unsent.items()
        ]
        return Saved(self._acknowledged, self.batch, unsent)

    def restore(self, saved: Saved) -> None:
        """Before anything is added. The file may be out of date, so the controller checks `follows`."""
        self._acknowledged, self.batch = saved.acknowledged, saved.batch
        for one in saved.unsent:
            self._counts(one.is_wall, is_restored=True).add(one.rows, one.hours)
        if self.batch:
            self.batch["follows"] = self._acknowledged

    def _counts(self, is_wall: bool, is_restored: bool = False) -> Counts:
        return self._unsent.setdefault(_Kind(is_wall, is_restored), Counts())

    def _worked_s(self, guests: Sequence[Guest], cpu_s: Mapping[str, float]) -> dict[str, float]:
        """The CPU time of each guest since the last call. A guest is left out if that is not known."""
        worked_s = {}
        for guest in guests:
            before_s, now_s = self._cpu_s.get(guest.uuid), cpu_s.get(guest.uuid)
            if now_s is None:
                worked_s[guest.uuid] = 0.0  # it is stopped, or libvirt is away
            elif before_s is not None:
                # A counter that fell belongs to a guest that was restarted, and has counted since then.
                worked_s[guest.uuid] = now_s - before_s if now_s >= before_s else now_s
            elif guest.created_s >= self._started_s:
                worked_s[guest.uuid] = now_s
        # Kept while libvirt is away, or its return would look like all the work since each guest began.
        kept_s = {guest.uuid: self._cpu_s[guest.uuid] for guest in guests if guest.uuid in self._cpu_s}
        self._cpu_s = kept_s | dict(cpu_s)
        return worked_s

    def _count(
        self,
        days: Mapping[int, Period],
        idle_w: float | None,
        worked_s: Mapping[str, float],
        carbon_g_per_kwh: float | None,
    ) -> None:
        for day, period in days.items():
            hours = list(period.hours.values())
            energy_kwh, metered_s = sum(one.energy_kwh for one in hours), sum(one.metered_s for one in hours)
            if energy_kwh > 0:
                self._is_wall = period.is_wall
            idle_kwh = energy_kwh if idle_w is None else idle_w * metered_s / J_PER_KWH
            parts_kwh = _share_out(period, energy_kwh, idle_kwh, worked_s)
            rows = _rows(day, parts_kwh, period.vcpu_s, carbon_g_per_kwh)
            if rows or hours:
                self._counts(self._is_wall).add(rows, hours)

    def _close_if_due(self, now_s: float, guests: Sequence[Guest]) -> None:
        if self.batch or not self._unsent:
            return
        kind, counts = next(iter(self._unsent.items()))
        # A host that has just been emptied may soon be switched off.
        emptied = not guests and any(server != NO_SERVER for _, server in counts.rows)
        is_backlog = kind.is_restored or len(self._unsent) > 1
        if emptied or is_backlog or abs(now_s - self._batched_s) >= self._interval_s:
            self._close()
            self._batched_s = now_s

    def _close(self) -> None:
        kind = next(iter(self._unsent))
        counts = self._unsent.pop(kind)
        self.batch = {
            "id": uuid.uuid4().hex,
            "rows": [list(row) for row in counts.rows.values()],
            "hours": [list(hour) for hour in counts.hours.values()],
            "is_wall": kind.is_wall,
            "has_more": kind.is_restored or bool(self._unsent),
        }
        if kind.is_restored:
            self.batch["follows"] = self._acknowledged


def _share_out(
    period: Period, energy_kwh: float, idle_kwh: float, worked_s: Mapping[str, float]
) -> dict[Owner, float]:
    if energy_kwh <= 0:
        return dict.fromkeys(period.vcpu_s, 0.0)
    if not period.vcpu_s:
        return {NOBODY: energy_kwh}
    # A server does not pay for the time before it came, or after it left.
    idle_kwh = min(idle_kwh, energy_kwh)
    empty_kwh = idle_kwh * period.empty_s / period.span_s if period.empty_s else 0.0
    held_kwh = energy_kwh - empty_kwh
    vcpu_s = np.array(list(period.vcpu_s.values()), dtype=float)
    cpu_s = np.array([worked_s.get(owner.server, math.nan) for owner in period.vcpu_s])
    # A guest's counter ends with it. Where there is none, a vCPU is taken to be as busy as the others.
    known = ~np.isnan(cpu_s)
    busy_share = cpu_s[known].sum() / vcpu_s[known].sum() if vcpu_s[known].any() else 0.0
    idle_share = (idle_kwh - empty_kwh) / held_kwh if held_kwh > 0 else 1.0
    parts = shares(vcpu_s, np.where(known, cpu_s, busy_share * vcpu_s), idle_share)
    parts_kwh = dict(zip(period.vcpu_s, (parts * max(held_kwh, 0.0)).tolist(), strict=True))
    return parts_kwh | ({NOBODY: empty_kwh} if empty_kwh else {})


def _rows(
    day: int, parts_kwh: Mapping[Owner, float], vcpu_s: Mapping[Owner, float], carbon_g_per_kwh: float | None
) -> list[Usage]:
    return [
        Usage(
            day,
            *owner,
            energy_kwh,
            co2_kg=energy_kwh * (carbon_g_per_kwh or 0.0) / 1000,
            rated_kwh=0.0 if carbon_g_per_kwh is None else energy_kwh,
            vcpu_h=vcpu_s.get(owner, 0.0) / HOUR_S,
        )
        for owner, energy_kwh in parts_kwh.items()
    ]
