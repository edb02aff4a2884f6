"""What the accounts note of each zone: its price and carbon, and the energy that deferral has moved."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from nova_green.accounts.hours import HOURS, NOTED, Records
from nova_green.accounts.observation import Seen, hours_between
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.units import J_PER_KWH
from nova_green.db import jobs, rates, settings, sites
from nova_green.db.database import Database


def site_signals(database: Database, statuses: HostStatus) -> dict[str, dict[str, float]]:
    """By zone. A price counts only in the accounts' currency, which the first price names if nobody has."""
    by_site_zone: dict[str | None, dict[str, float]] = {}
    for status in sites.load_statuses(database).values():
        fresh = {name: one for name, one in status["signals"].items() if sites.is_fresh(one, statuses.now_s)}
        if price := fresh.get("price"):
            currency = price["unit"].removesuffix("/kWh")
            if (named := rates.currency(database)) is None:
                settings.save_setting(database, rates.CURRENCY, currency)
            elif named != currency:
                del fresh["price"]
        by_site_zone[status["zone"]] = {
            name: fresh[name]["value"] for name in fresh.keys() & {"price", "carbon"}
        }
    zones = {service.zone for service in statuses.snapshot.services.values()}
    return {zone: by_site_zone.get(zone, by_site_zone.get(None, {})) for zone in zones}


def deferrals(
    database: Database,
    hosts: Mapping[str, tuple[str, Records]],
    seen: Mapping[str, Seen],
    accounts_since_s: float,
    after_s: float,
    until_s: float,
) -> dict[tuple[int, str], Records]:
    """By day and zone, for the jobs whose submissions ended in that time.

    Stock Nova would have run each when it was ready. So the baseline gains its energy then, and loses it when
    it really ran. That saves no energy, but the two times have other prices and carbon factors.
    """
    noted: dict[tuple[int, str], Records] = defaultdict(lambda: np.zeros(HOURS, NOTED))
    w_per_vcpu: dict[str, float] = {}
    for job in jobs.jobs_of_ended(database, after_s, until_s):
        if not (
            job.sent_s and job.ended_s and job.host and job.host in hosts and accounts_since_s <= job.ready_s
        ):
            continue
        zone = hosts[job.host][0]
        if zone not in w_per_vcpu:
            its = [host for host in seen if hosts[host][0] == zone]
            w_per_vcpu[zone] = _w_per_vcpu([hosts[host][1] for host in its], [seen[host] for host in its])
        for start_s, sign in ((job.ready_s, 1), (job.sent_s, -1)):
            for day, hour, from_s, to_s in hours_between(start_s, start_s + job.ended_s - job.sent_s):
                energy_j = job.vcpus * w_per_vcpu[zone] * (to_s - from_s)
                noted[day, zone]["deferral_kwh"][hour] += sign * energy_j / J_PER_KWH
    return noted


def _w_per_vcpu(machines: list[Records], seen: list[Seen]) -> float:
    """What a vCPU adds, by the mean slope of the zone's curves, if it is as busy as the others."""
    if not machines:
        return 0.0
    zone = np.concatenate(machines)
    rise_w = (zone["curve_w"][:, -1] - zone["curve_w"][:, 0]).sum()
    busy_cpus, vcpus = zone["cpus"] @ [one.load for one in seen], sum(one.vcpus for one in seen)
    use = busy_cpus / vcpus if vcpus else zone["cpus"].sum() / zone["vcpus"].sum()
    return float(rise_w / zone["cpus"].sum() * min(use, 1.0))
