"""Settling one stored day: each host's energy, and each zone's baseline."""

from collections.abc import Mapping

import numpy as np

from nova_green.accounts.hours import Records
from nova_green.accounts.settlement import settle
from nova_green.db import accounts, settings
from nova_green.db.database import Database, again_after_deadlock


@again_after_deadlock
def settle_day(database: Database, leader: str | None, day: int, newer: Mapping[str, Records]) -> None:
    """A `newer` record of a machine replaces the day's own, unless it is of other hardware or less sure."""
    changes = accounts.load_changes(database, day)
    if not (stored := accounts.load_host_hours(database, day)):
        with database.giving_way():
            accounts.clear_changes(database, day, changes)
        return
    machines = stored.machines
    for at, host in enumerate(stored.hosts):
        new, old = newer.get(host), machines[at]
        if new is not None and new["cpus"] == old["cpus"] and new["error"] <= old["error"] + 1e-6:
            machines[[at]] = new
    used_kwh, metered_kwh, zones = np.zeros(len(machines)), np.zeros(len(machines)), {}
    for zone in set(stored.zones):
        its = np.array(stored.zones) == zone
        zones[zone], energy = settle(machines[its], stored.observed[:, its], stored.sampled[:, its])
        used_kwh[its], metered_kwh[its] = energy.used_kwh.sum(axis=0), energy.metered_kwh.sum(axis=0)
    hosts = list(zip(stored.hosts, machines[:, None], used_kwh.tolist(), metered_kwh.tolist(), strict=True))
    with database.giving_way(), database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=False)
        accounts.save_settled(database, day, hosts, zones)
        accounts.count_tenant_events(database, day)
        accounts.clear_changes(database, day, changes)
