"""An estimate of deferred work in a trace of VMs: those that may wait start when the grid is at its best."""

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S
from nova_green_sim.cloud.tariffs import Tariff
from nova_green_sim.inputs.trace import NOWHERE, Trace, demand

MAX_RUN_S = 6 * HOUR_S  # a longer VM is a service, and no job
CHOICES = 8  # random start times for each VM. With the very best, all would start in one burst.


def may_wait(trace: Trace, share: float, rng: np.random.Generator) -> Mask:
    """The short-lived VMs that the trace marks, and that share of the other short-lived ones."""
    is_job = (trace.end_s - trace.arrival_s <= MAX_RUN_S) & (trace.age_s == 0) & (trace.host == NOWHERE)
    return is_job & (trace.deferrable | (rng.random(len(is_job)) < share))


def load_signal(trace: Trace) -> Tariff:
    """The vCPUs in use, for a grid that is the same all day: work then moves to the quieter hours."""
    times_s, vcpus = demand(trace, trace.vcpus)
    slots_s = np.arange(trace.span_s // SLOT_S + 1) * SLOT_S
    return Tariff(vcpus[np.searchsorted(times_s, slots_s, side="right") - 1], "")


def deferred(trace: Trace, waiting: Mask, within_s: float, signal: Tariff, rng: np.random.Generator) -> Trace:
    """Each picks its start by the signal of the day before. None is pushed past the end of the trace."""
    run_s = trace.end_s - trace.arrival_s
    vms = np.flatnonzero(waiting & (trace.arrival_s >= DAY_S) & (trace.end_s < trace.span_s))
    most_s = np.minimum(within_s, trace.span_s - trace.end_s[vms])
    waits_s = np.floor(rng.random((len(vms), CHOICES)) * most_s[:, None])
    waits_s[:, 0] = 0
    yesterday_s = trace.arrival_s[vms, None] + waits_s - DAY_S
    forecast: Floats = signal.mean(yesterday_s, yesterday_s + run_s[vms, None]).round(9)
    delay_s = np.zeros(len(run_s))
    delay_s[vms] = waits_s[np.arange(len(vms)), forecast.argmin(axis=1)]
    return trace._replace(arrival_s=trace.arrival_s + delay_s, end_s=trace.end_s + delay_s)
