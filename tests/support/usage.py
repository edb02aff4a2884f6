"""Stores usage, hosts' accounts and rates, as the controller would."""

import uuid
from collections import defaultdict

import numpy as np

from nova_green.accounts.hours import ACCOUNT, HOURS, MACHINE, OBSERVED
from nova_green.accounts.rates import DatedRate
from nova_green.core.records import Action
from nova_green.core.usage import Usage
from nova_green.db import accounts, rates
from nova_green.db.usage import add_usage


def use(database, day, host, server, project, energy_kwh, vcpu_h=0.0, co2_kg=0.0, is_partial=False):
    row = Usage(day, server, project, energy_kwh, co2_kg, energy_kwh if co2_kg else 0.0, vcpu_h)
    add_usage(database, host, uuid.uuid4().hex, [row], is_partial)


def settle(database, day, **hosts):
    """Each host has its zone, its energy, and the metered part of that."""
    machine, zones = np.zeros(1, MACHINE), defaultdict(lambda: np.zeros(HOURS, ACCOUNT))
    for zone, energy_kwh, metered_kwh in hosts.values():
        zones[zone]["used_kwh"] += energy_kwh / HOURS
        zones[zone]["metered_kwh"] += metered_kwh / HOURS
    observed = {host: np.zeros(HOURS, OBSERVED) for host in hosts}
    accounts.add_observed(database, day, observed, {host: (one[0], machine) for host, one in hosts.items()})
    accounts.save_settled(database, day, [(host, machine, *one[1:]) for host, one in hosts.items()], zones)


def set_rate(database, kind, value, since_day=0, zone=""):
    rates.set_rates(database, [DatedRate(kind, zone, since_day, value)], "EUR", Action(0.0, None, "rate", ""))


def a_day(database, day):
    """24 kWh: a metered host, an unmetered one, one that slept and one that was empty."""
    use(database, day, "metered", "s1", "p", 6.0, vcpu_h=24.0)
    use(database, day, "metered", "s2", "q", 2.0, vcpu_h=72.0)
    use(database, day, "unmetered", "s3", "p", 0.0, vcpu_h=24.0)
    use(database, day, "unmetered", "s4", "q", 0.0, vcpu_h=72.0)
    use(database, day, "empty", "", "", 3.0)
    hosts = {"metered": ("a", 8, 8), "unmetered": ("b", 12, 0), "asleep": ("a", 1, 0), "empty": ("a", 3, 3)}
    settle(database, day, **hosts)
