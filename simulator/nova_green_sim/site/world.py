"""What a site simulation is given, and the state that it changes. Both are plain arrays, for numba."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.site.features import Site, new_memory
from nova_green.core.site.forecast import FORECAST_HOURS, no_forecast
from nova_green.core.site.guards import Guards
from nova_green.core.site.thermal import SLOT_S, Room

DAY_SLOTS, HOUR_SLOTS = 288, 12
PUBLISHED_SLOT = 13 * HOUR_SLOTS  # of the day: tomorrow's forecasts and prices are known from then on
HORIZON_SLOTS = 72  # how far ahead the features count the work that falls due
START_INLET_C = 25.0
NONE = -1

# A host's tier. Work that cannot wait takes the first tier where it fits. Other work takes only `OPEN`.
OPEN, SPARE, WAKING, ASLEEP, RESTARTING, REMOVED = TIERS = range(6)
URGENT, DEFERRED, TIMERS = range(3)


class Cluster(NamedTuple):
    """The first five defaults are those of GreenDRL's Parasol."""

    hosts: int = 32
    cores: int = 8  # of each host
    idle_w: float = 20.0
    peak_w: float = 130.0
    wake_s: float = 15.0
    idle_s: float = 15.0  # before an empty host beyond the capacity sleeps
    due_lead_s: float = 1200.0  # this long before its deadline, a job no longer waits for the policy
    max_skips: int = 8  # jobs that may pass the head of a queue
    restart_s: float = 300.0
    max_failures: int = 3  # one more within a day of the first, and a host is removed

    def site(self, room: Room) -> Site:
        return Site(self.hosts * self.idle_w, self.hosts * self.peak_w, room)


class Jobs(NamedTuple):
    """In order of arrival."""

    arrival_s: Floats
    run_s: Floats
    cores: NDArray[np.int64]
    deadline_s: Floats  # how long it may wait; 0 if it is urgent


class Sky(NamedTuple):
    """A value for each slot, from a midnight."""

    solar_w: Floats
    outside_c: Floats
    tariff: Floats  # of grid energy, in the unit of the objective


class Forecasts(NamedTuple):
    """What was forecast of the sky, as [signal, slot], and NaN where nothing was."""

    by_slot: Floats
    by_hour: Floats  # the mean of the hour that begins with the slot


NO_FORECASTS = Forecasts(np.empty((len(Sky._fields), 0)), np.empty((len(Sky._fields), 0)))


def forecasts_of(sky: Sky) -> Forecasts:
    by_slot = np.array(sky)
    padded = np.pad(by_slot, ((0, 0), (0, HOUR_SLOTS - 1)), constant_values=np.nan)
    return Forecasts(
        by_slot, np.lib.stride_tricks.sliding_window_view(padded, HOUR_SLOTS, axis=1).mean(axis=2)
    )


def forecast_at(forecasts: Forecasts, slot: int) -> Floats:
    """What has been published when the slot begins."""
    forecast = no_forecast()
    days = slot // DAY_SLOTS + (2 if slot % DAY_SLOTS >= PUBLISHED_SLOT else 1)
    known_slots = min(days * DAY_SLOTS, forecasts.by_slot.shape[1])
    for signal in range(len(forecast)):
        if slot < known_slots:
            forecast[signal, 0] = forecasts.by_slot[signal, slot]
        for hour in range(min(FORECAST_HOURS, (known_slots - slot) // HOUR_SLOTS)):
            forecast[signal, 1 + hour] = forecasts.by_hour[signal, slot + hour * HOUR_SLOTS]
    return forecast


class Failures(NamedTuple):
    time_s: Floats  # in order
    host: NDArray[np.int64]
    fatal: NDArray[np.bool_]  # the host cannot be restarted


NO_FAILURES = Failures(np.empty(0), np.empty(0, dtype=np.int64), np.empty(0, dtype=bool))


class World(NamedTuple):
    cluster: Cluster
    site: Site
    guards: Guards
    jobs: Jobs
    sky: Sky
    failures: Failures = NO_FAILURES
    forecasts: Forecasts = NO_FORECASTS


class Trial(NamedTuple):
    world: World
    scored: slice = slice(0, None)  # of its slots


def _record(floats: str, integers: str = "") -> np.dtype:
    return np.dtype([(n, "f8") for n in floats.split()] + [(n, "i8") for n in integers.split()], align=True)


NOW = _record(
    "time_s inlet_c cooling it_j awake_s backlog_core_s first_due_s last_due_s held_core_s started_cores",
    "slot arrived failures awake empty busy running urgent_jobs urgent_cores deferred_jobs deferred_cores "
    "forced_skips optional_skips failed_jobs released refused",
)
HOST = _record("until_s first_failure_s", "tier free jobs before after wanted timed failures")
LANE = _record("", "base size")
ENTRY = _record("time_s", "item")
DUE = _record("", "jobs cores")
# What is metered in each slot. The waits are sums over jobs; the queued part leaves out waking hosts.
METER = _record(
    "it_w cooling_w cooling inlet_c hosts_awake backlog_core_s urgent_wait_s urgent_queued_s late_s wakes"
)


class State(NamedTuple):
    # One `NOW`. Of the cores, `busy` are taken, `running` draw power, and deferred jobs hold `released`.
    now: Any
    hosts: Any
    buckets: NDArray[np.int64]  # [tier, free cores]: the first of a linked list of hosts
    lanes: Any  # a heap for each queue and job size, then one of timers
    entries: Any  # of all the heaps
    due: Any  # waiting jobs, by the slot in which they fall due
    start_s: Floats  # of each job; NaN until it starts
    host_of: NDArray[np.int64]
    memory: Floats
    meters: Any

    def copy(self) -> "State":
        return State._make(part.copy() for part in self)


def initial_state(world: World) -> State:
    """Every host awake and empty, in a cool room."""
    cluster, jobs, slots = world.cluster, world.jobs, len(world.sky.solar_w)
    now = np.zeros(1, NOW)
    now["inlet_c"], now["first_due_s"] = START_INLET_C, np.inf
    now["awake"] = now["empty"] = cluster.hosts

    hosts = np.zeros(cluster.hosts, HOST)
    hosts["free"], hosts["wanted"] = cluster.cores, 1
    hosts["before"], hosts["after"] = np.arange(cluster.hosts) - 1, np.arange(cluster.hosts) + 1
    hosts["after"][-1] = NONE
    buckets = np.full((len(TIERS), cluster.cores + 1), NONE)
    buckets[OPEN, cluster.cores] = 0

    queued = np.bincount((jobs.deadline_s > 0) * cluster.cores + jobs.cores - 1, minlength=2 * cluster.cores)
    lanes = np.zeros(TIMERS * cluster.cores + 1, LANE)
    lanes["base"][1:] = queued.cumsum()
    count = len(jobs.cores)
    return State(
        now,
        hosts,
        buckets,
        lanes,
        entries=np.empty(count + cluster.hosts * (cluster.cores + 1), ENTRY),
        due=np.zeros(slots + HORIZON_SLOTS + 2, DUE),
        start_s=np.full(count, np.nan),
        host_of=np.full(count, NONE),
        memory=new_memory(),
        meters=np.zeros(slots, METER),
    )


def span_s(world: World) -> float:
    return len(world.sky.solar_w) * SLOT_S
