"""The metered energy of this host by server, until the controller has it.

A batch is sent again until it is acknowledged, and the controller adds each only once.
"""

import uuid
from collections.abc import Mapping, Sequence

import numpy as np

from nova_green import rpc
from nova_green.compute.instances import Guest
from nova_green.core.units import DAY_S, J_PER_KWH
from nova_green.core.usage import NO_SERVER, Usage, shares


class UsageCounter:
    def __init__(self, interval_s: float) -> None:
        self._interval_s, self._batched_s = interval_s, -np.inf
        self._unsent: dict[tuple[int, str], Usage] = {}
        self._cpu_s: Mapping[str, float] = {}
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
        """Add the energy since the last call. `cpu_s` are the guests' counters, where they are known."""
        # A counter that fell belongs to a guest that was restarted.
        worked_s = [cpu_s.get(guest.uuid, 0.0) - self._cpu_s.get(guest.uuid, 0.0) for guest in guests]
        # Kept while libvirt is away, or its return would look like all the work since each guest began.
        self._cpu_s = {one.uuid: self._cpu_s[one.uuid] for one in guests if one.uuid in self._cpu_s} | dict(
            cpu_s
        )
        if energy_j <= 0:
            return
        owners, parts = [(NO_SERVER, "")], [1.0]
        if guests:
            vcpus = np.array([guest.vcpus for guest in guests], dtype=float)
            owners = [(guest.uuid, guest.project_id) for guest in guests]
            parts = shares(vcpus, np.maximum(worked_s, 0.0), idle_j / energy_j).tolist()
        day = int(now_s // DAY_S)
        for (server, project_id), part in zip(owners, parts, strict=True):
            # After a very long outage of the controller, the total still holds.
            if (day, server) not in self._unsent and len(self._unsent) >= rpc.MAX_USAGE_ROWS // 2:
                server, project_id = NO_SERVER, ""
            old = self._unsent.get((day, server), Usage(day, server, project_id, 0.0, 0.0, 0.0))
            energy_kwh = part * energy_j / J_PER_KWH
            rated_kwh = 0.0 if carbon_g_per_kwh is None else energy_kwh
            self._unsent[day, server] = old._replace(
                energy_kwh=old.energy_kwh + energy_kwh,
                co2_kg=old.co2_kg + energy_kwh * (carbon_g_per_kwh or 0.0) / 1000,
                rated_kwh=old.rated_kwh + rated_kwh,
            )
        # A host that has just been emptied may soon be switched off.
        emptied = not guests and any(server != NO_SERVER for _, server in self._unsent)
        if not self.batch and (emptied or abs(now_s - self._batched_s) >= self._interval_s):
            self.batch = {"id": uuid.uuid4().hex, "rows": [list(row) for row in self._unsent.values()]}
            self._unsent, self._batched_s = {}, now_s

    def acknowledge(self, batch_id: object) -> None:
        if self.batch and self.batch["id"] == batch_id:
            self.batch = None
