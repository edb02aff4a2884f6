"""Where the same load would have been under other schedulers. Arrays have a row for each hour."""

from typing import NamedTuple

import numpy as np

from nova_green.accounts.hours import Records
from nova_green.core.arrays import Floats
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.power import CURVE_POINTS

TINY = 1e-9
HALVINGS = 30
RESCALINGS = 4
LOAD_LIMIT = ConsolidationSettings.load_limit_pct / 100  # GreenFilter's default too
NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
MOST_NINTH = 1.0  # beyond which the approximation of a gamma distribution fails


class Work(NamedTuple):
    """The means of a zone, as columns."""

    vcpus: Floats
    ram_gb: Floats
    busy_cpus: Floats

    @property
    def gb_per_vcpu(self) -> Floats:
        return self.ram_gb / (self.vcpus + TINY) + TINY

    @property
    def use(self) -> Floats:
        return self.busy_cpus / (self.vcpus + TINY) + TINY


def power_at(machines: Records, load: Floats) -> Floats:
    position = load.clip(0, 1) * (CURVE_POINTS - 1)
    point, hosts = np.minimum(position.astype(int), CURVE_POINTS - 2), np.arange(len(machines))
    low_w, high_w = machines["curve_w"][hosts, point], machines["curve_w"][hosts, point + 1]
    return low_w + (high_w - low_w) * (position - point)


def uneven_power_at(machines: Records, load: Floats, lump_cpus: Floats) -> Floats:
    """The mean power of hosts whose load is only expected to be `load`.

    A few servers do most of the work, so some hosts get far more than others, and curves are not straight.
    The busy CPUs are taken as gamma distributed, with `lump_cpus` as their variance over their mean.
    """
    ninth = np.minimum(lump_cpus / (9 * load * machines["cpus"] + TINY), MOST_NINTH)
    # Wilson and Hilferty's approximation, at the nodes of a Gauss-Hermite rule.
    factors = np.array([(1 - ninth + node * np.sqrt(ninth)).clip(0) ** 3 for node in NODES])
    factors /= np.tensordot(WEIGHTS, factors, 1)
    return np.tensordot(WEIGHTS, power_at(machines, load * factors), 1)


def stock_load(machines: Records, usable: Floats, work: Work) -> Floats:
    """Nova's RAM and CPU weighers fill the emptiest host, so all hosts with work end at one score.

    `usable` is the share of the hour for which Nova could use each host.
    """
    vcpus, ram_gb, gb_per_vcpu = machines["vcpus"], machines["ram_gb"], work.gb_per_vcpu
    room = np.minimum(vcpus, ram_gb / gb_per_vcpu)
    taken = np.zeros_like(usable)
    for _ in range(RESCALINGS):
        # Each weigher's score is a share of the most that any host has free.
        most_vcpus = ((vcpus - taken) * (usable > 0)).max(axis=1, keepdims=True) + TINY
        most_gb = ((ram_gb - taken * gb_per_vcpu) * (usable > 0)).max(axis=1, keepdims=True) + TINY
        empty_score = vcpus / most_vcpus + ram_gb / most_gb
        per_vcpu = 1 / most_vcpus + gb_per_vcpu / most_gb
        low, high = np.zeros_like(per_vcpu), empty_score.max(axis=1, keepdims=True)
        for _ in range(HALVINGS):
            score = (low + high) / 2
            taken = ((empty_score - score) / per_vcpu).clip(0, room)
            is_too_much = (taken * usable).sum(axis=1, keepdims=True) > work.vcpus
            low, high = np.where(is_too_much, score, low), np.where(is_too_much, high, score)
    return taken * work.use / machines["cpus"]


def even_load(machines: Records, usable: Floats, work: Work) -> Floats:
    """The same load on every host. How far this is from `stock_load` tells how much the choice matters."""
    cpus = (machines["cpus"] * usable).sum(axis=1, keepdims=True)
    return np.broadcast_to(work.busy_cpus / (cpus + TINY), usable.shape)


def efficient_load(machines: Records, usable: Floats, work: Work) -> Floats:
    """With every host on, our weigher fills first those that add the fewest watts for a vCPU."""
    cpus = machines["cpus"]
    room = np.minimum(machines["vcpus"], machines["ram_gb"] / work.gb_per_vcpu)
    room = np.minimum(room, LOAD_LIMIT * cpus / work.use)
    added_w = power_at(machines, room * work.use / cpus) - machines["curve_w"][:, 0]
    order = np.argsort(added_w / (room + TINY), axis=1)
    offered = np.take_along_axis(room * usable, order, axis=1)
    filled = np.empty_like(offered)
    np.put_along_axis(filled, order, (work.vcpus - offered.cumsum(axis=1) + offered).clip(0, offered), axis=1)
    return filled / (usable + TINY) * work.use / cpus
