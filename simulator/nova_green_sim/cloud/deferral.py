"""An estimate of deferred work in a trace of VMs. The shipped site policy decides when it starts."""

import heapq

import numpy as np

from nova_green.core.arrays import Mask
from nova_green.core.site import features, forecast
from nova_green.core.site.features import Reading, Site, Waiting
from nova_green.core.site.guards import Guards, guard
from nova_green.core.site.thermal import OFF, PARASOL_PEAK_W, SLOT_S, Room
from nova_green.core.site.waiting import waiting_of
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.policy.file import load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green_sim.cloud.tariffs import Tariff
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.inputs.trace import NOWHERE, Trace, demand
from nova_green_sim.site.world import Sky, forecast_at, forecasts_of

MAX_RUN_S = 6 * HOUR_S  # a longer VM is a service, and no job
INLET_C, OUTSIDE_C = 28.0, 10.0  # a room that needs no cooling, as the controller assumes without sensors


def may_wait(trace: Trace, share: float, rng: np.random.Generator) -> Mask:
    """The short-lived VMs that the trace marks, and that share of the other short-lived ones."""
    is_job = (trace.end_s - trace.arrival_s <= MAX_RUN_S) & (trace.age_s == 0) & (trace.host == NOWHERE)
    return is_job & (trace.deferrable | (rng.random(len(is_job)) < share))


def released(
    trace: Trace, waiting: Mask, within_s: float, fleet: Fleet, tariff: Tariff, is_day_ahead: bool
) -> Trace:
    """The cloud is taken as one site with no sun. No VM is pushed past the end of the trace."""
    run_s, cpus = trace.end_s - trace.arrival_s, float(fleet.vcpus.sum())
    vms = np.flatnonzero(waiting & (trace.end_s < trace.span_s))
    latest_s = np.minimum(trace.arrival_s + within_s, trace.span_s - run_s)
    shares, start_s = trace.vcpus / cpus, trace.arrival_s.astype(float)
    times_s, others = demand(trace, np.where(np.isin(np.arange(len(run_s)), vms), 0.0, shares))
    policy = _SitePolicy(fleet, tariff, is_day_ahead)
    queue, ends, running = vms[:0], list[tuple[float, int]](), 0.0
    ended_s = ended = 0.0
    arrived = np.searchsorted(trace.arrival_s[vms], np.arange(len(tariff.per_kwh) + 1) * SLOT_S)
    for slot in range(len(tariff.per_kwh)):
        now_s = slot * SLOT_S
        while ends and ends[0][0] <= now_s:
            vm = heapq.heappop(ends)[1]
            running, ended, ended_s = (
                running - shares[vm],
                ended + shares[vm],
                ended_s + shares[vm] * run_s[vm],
            )
        base = float(others[max(int(times_s.searchsorted(now_s, side="right")) - 1, 0)])
        job_s = ended_s / ended if ended else HOUR_S
        jobs = np.full(len(queue), 1 / cpus)
        release = policy.release(
            slot, base, waiting_of(jobs, shares[queue], latest_s[queue] - now_s, job_s, running)
        )
        queue = np.concatenate((queue, vms[arrived[slot] : arrived[slot + 1]]))
        queue = queue[np.argsort(latest_s[queue], kind="stable")]
        busy_before = base + running + shares[queue].cumsum() - shares[queue]
        count = int(((latest_s[queue] < now_s + SLOT_S) | (busy_before < release)).sum())
        for place, vm in enumerate(queue[:count].tolist()):
            # Those that are released start through the slot, as the controller's cycles spread them.
            start_s[vm] = min(max(now_s + np.floor(SLOT_S * place / count), start_s[vm]), latest_s[vm])
            running += shares[vm]
            heapq.heappush(ends, (start_s[vm] + run_s[vm], vm))
        queue = queue[count:]
    return trace._replace(arrival_s=start_s, end_s=trace.end_s + (start_s - trace.arrival_s))


class _SitePolicy:
    def __init__(self, fleet: Fleet, tariff: Tariff, is_day_ahead: bool) -> None:
        idle_w, peak_w = fleet.curves_w[:, [0, -1]].sum(axis=0).tolist()
        self._site, self._tariff = (
            Site(idle_w, peak_w, Room().scaled(peak_w / PARASOL_PEAK_W)),
            tariff.per_kwh,
        )
        unknown = np.nan * tariff.per_kwh
        self._forecasts = forecasts_of(Sky(unknown, unknown, tariff.per_kwh if is_day_ahead else unknown))
        self._policy, self._memory = load_policy(policy_path(LEARNED, "site"), "site"), features.new_memory()

    def release(self, slot: int, base: float, waiting: Waiting) -> float:
        site, memory, busy = self._site, self._memory, min(base + waiting.running_cores, 1.0)
        hour, tariff = slot * SLOT_S % DAY_S / HOUR_S, float(self._tariff[slot])
        awake = min(busy / forecast.FULL_LOAD, 1.0)
        it_w = awake * site.idle_w + busy * (site.peak_w - site.idle_w)
        reading = Reading(hour, 0.0, tariff, INLET_C, OUTSIDE_C, OFF, it_w, busy, awake, waiting)
        row = np.zeros(forecast.FORECAST_FEATURE_COUNT, np.float32)
        features.site_features(site, reading, memory, row)
        forecast.forecast_features(site, reading, forecast_at(self._forecasts, slot), memory, row)
        return guard(site, Guards(), reading, self._policy.score(row[None])[0], memory).release
