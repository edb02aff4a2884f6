"""Requests for VMs, and the trace files that list them."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.placement import Mask
from nova_green.core.power import Floats
from nova_green.tables import Table, read_table
from nova_green_sim.fleet import MAX_VCPUS, Ints, memory_gb, whole_numbers

LOG = logging.getLogger(__name__)

DAY_S = 86_400.0
MIN_LIFETIME_S = 1.0
MAX_TIME_S = 1e11  # above Unix time in seconds, below Unix time in milliseconds


class Trace(NamedTuple):
    """An element for each VM, in the order of the file's rows. Time 0 is the first arrival."""

    arrival_s: Floats
    end_s: Floats  # infinite for a VM that never leaves
    vcpus: Floats
    ram_gb: Floats
    busy_cpus: Floats  # what it really uses, which a policy learns only after placing it

    @property
    def span_s(self) -> float:
        return float(self.arrival_s.max())

    def take(self, vms: Ints | Mask) -> "Trace":
        """Some of the VMs, as a trace of their own."""
        part = Trace._make(column[vms] for column in self)
        start_s = part.arrival_s.min()
        return part._replace(arrival_s=part.arrival_s - start_s, end_s=part.end_s - start_s)


def trace_of(arrival_s: Floats, lifetime_s: Floats, vcpus: Floats, ram_gb: Floats) -> Trace:
    """VMs that keep all their vCPUs busy."""
    arrival_s = arrival_s - arrival_s.min()
    return Trace(arrival_s, arrival_s + np.maximum(lifetime_s, MIN_LIFETIME_S), vcpus, ram_gb, vcpus)


def demand(trace: Trace, amounts: Floats) -> tuple[Floats, Floats]:
    """The times at which the sum of `amounts` over living VMs changes, and the sum from each time on."""
    times_s, at = np.unique(np.concatenate((trace.arrival_s, trace.end_s)), return_inverse=True)
    totals = np.bincount(at, np.concatenate((amounts, -amounts))).cumsum(dtype=float)
    within = times_s <= trace.span_s
    return times_s[within], totals[within]


def peak(trace: Trace, amounts: Floats) -> float:
    return float(demand(trace, amounts)[1].max())


def read_trace(path: Path) -> tuple[str, Trace]:
    """The name of the file's format, and its VMs."""
    return trace_in(read_table(path, *LAYOUTS))


def trace_in(table: Table) -> tuple[str, Trace]:
    name, columns, read = FORMATS[table.layout]
    return name, read(table, *columns)


def _times_s(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.require(np.abs(values) <= MAX_TIME_S, column, f"in seconds, at most {MAX_TIME_S:.0e}")
    return values


def _lifetimes_s(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.require(values >= 0, column, "at least 0")
    return values


def _sizes(table: Table, vcpus: str, ram: str) -> tuple[Floats, Floats]:
    return whole_numbers(table, vcpus, 1, MAX_VCPUS), memory_gb(table, ram)


def _read_lifetimes(table: Table, arrival: str, lifetime: str, vcpus: str, ram: str) -> Trace:
    return trace_of(_times_s(table, arrival), _lifetimes_s(table, lifetime), *_sizes(table, vcpus, ram))


def _read_bins(table: Table, arrival: str, low: str, high: str, censored: str, vcpus: str, ram: str) -> Trace:
    stays = whole_numbers(table, censored, 0, 1) == 1
    low_s, high_s = _lifetimes_s(table, low), table.numbers(high, optional=True)
    table.require(stays | (high_s >= low_s), high, f"at least {low}")
    lifetime_s = np.where(stays, np.inf, (low_s + high_s) / 2)
    return trace_of(_times_s(table, arrival), lifetime_s, *_sizes(table, vcpus, ram))


def _read_events(table: Table, vmid: str, time: str, kind: str, vcpus: str, ram: str) -> Trace:
    times_s, deletes = _times_s(table, time), whole_numbers(table, kind, 0, 1) == 1
    ids = table.texts(vmid)
    table.require(np.array([bool(name) for name in ids]), vmid, "given")
    if deletes.all():
        raise table.error(0, f"no row creates a VM ({kind} 0)")
    created: dict[str, int] = {}
    deleted: dict[str, int] = {}
    for row, name in enumerate(ids):
        if (deleted if deletes[row] else created).setdefault(name, row) != row:
            raise table.error(row, f"VM {name[:40]!r} is {'deleted' if deletes[row] else 'created'} twice")
    lifetime_s = np.full(len(ids), np.inf)
    for name, row in deleted.items():
        if name in created:  # else it began before this part of the trace
            lifetime_s[created[name]] = times_s[row] - times_s[created[name]]
            if lifetime_s[created[name]] < 0:
                raise table.error(row, f"VM {name[:40]!r} is deleted before it is created")
    if orphans := [row for name, row in deleted.items() if name not in created]:
        LOG.warning(table.error(orphans[0], f"deletes a VM that no row creates; skipped {len(orphans)} such"))
    return trace_of(*(column[~deletes] for column in (times_s, lifetime_s, *_sizes(table, vcpus, ram))))


FORMATS: tuple[tuple[str, tuple[str, ...], Callable[..., Trace]], ...] = (
    ("nova-green", ("arrival_s", "lifetime_s", "vcpus", "ram_gb"), _read_lifetimes),
    ("huawei", ("at", "lt", "cpu", "mem"), _read_lifetimes),
    ("huawei-events", ("vmid", "time", "type", "cpu", "memory"), _read_events),
    ("azure", ("arrival_s", "lifetime_min_s", "lifetime_max_s", "censored", "vcpus", "ram_gb"), _read_bins),
)
LAYOUTS = tuple(columns for _, columns, _ in FORMATS)
