"""Requests for VMs."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.placement.lifetimes import NO_PROJECT

MIN_LIFETIME_S = 1.0
MAX_TIME_S = 1e11  # above Unix time in seconds, below Unix time in milliseconds
NOWHERE = -1
NO_NAME = NO_PROJECT
NO_NUMBERS, NO_SWITCHES = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)


class Trace(NamedTuple):
    """An element for each VM, in the order of the file's rows. Time 0 is the first arrival."""

    arrival_s: Floats
    end_s: Floats  # infinite for a VM that never leaves
    vcpus: Floats
    ram_gb: Floats
    busy_cpus: Floats  # what it really uses, which a policy learns only after placing it
    project: Ints
    age_s: Floats  # above 0 for a VM that was running before the trace begins
    host: Ints  # where such a VM is, or `NOWHERE`
    movable: Mask
    deferrable: Mask
    # Names are held as numbers, and `NO_NAME` is none. `filled` adds the columns that were left out.
    zone: Ints = NO_NUMBERS  # that its request names
    aggregate: Ints = NO_NUMBERS  # that its flavor or project confines it to
    anti_affinity: Ints = NO_NUMBERS  # its server group
    stopped: Mask = NO_SWITCHES  # it keeps its allocation, does no work, and cannot be live-migrated
    disk_gb: Floats = np.zeros(0)  # local, which a move has to copy

    def filled(self) -> "Trace":
        count = len(self.vcpus)
        return Trace._make(column if len(column) else np.zeros(count, column.dtype) for column in self)

    @property
    def span_s(self) -> float:
        return float(self.arrival_s.max())

    def take(self, vms: Ints | Mask) -> "Trace":
        """Some of the VMs, as a trace of their own."""
        part = Trace._make(column[vms] for column in self.filled())
        start_s = part.arrival_s.min()
        return part._replace(arrival_s=part.arrival_s - start_s, end_s=part.end_s - start_s)

    def between(self, start_s: float, end_s: float, host_of: Ints) -> "Trace":
        """The VMs that arrive in that time, and those that it finds on the hosts of `host_of`."""
        early = self.arrival_s < start_s
        found = early & (self.end_s > start_s) & (host_of != NOWHERE)
        return self._replace(
            arrival_s=np.maximum(self.arrival_s, start_s),
            age_s=self.age_s + np.maximum(start_s - self.arrival_s, 0.0),
            host=np.where(early, host_of, self.host),
        ).take(found | (~early & (self.arrival_s < end_s)))

    def joined(self, other: "Trace") -> "Trace":
        return Trace._make(map(np.concatenate, zip(self.filled(), other.filled(), strict=True)))


def trace_of(arrival_s: Floats, lifetime_s: Floats, vcpus: Floats, ram_gb: Floats) -> Trace:
    """New VMs of no project, which can move and keep all their vCPUs busy."""
    arrival_s, count = arrival_s - arrival_s.min(), len(arrival_s)
    return Trace(
        arrival_s,
        arrival_s + np.maximum(lifetime_s, MIN_LIFETIME_S),
        vcpus,
        ram_gb,
        busy_cpus=vcpus,
        project=np.full(count, NO_PROJECT),
        age_s=np.zeros(count),
        host=np.full(count, NOWHERE),
        movable=np.ones(count, dtype=bool),
        deferrable=np.zeros(count, dtype=bool),
    ).filled()


def demand(trace: Trace, amounts: Floats) -> tuple[Floats, Floats]:
    """The times at which the sum of `amounts` over living VMs changes, and the sum from each time on."""
    times_s, at = np.unique(np.concatenate((trace.arrival_s, trace.end_s)), return_inverse=True)
    totals = np.bincount(at, np.concatenate((amounts, -amounts))).cumsum(dtype=float)
    within = times_s <= trace.span_s
    return times_s[within], totals[within]


def peak(trace: Trace, amounts: Floats) -> float:
    return float(demand(trace, amounts)[1].max())
