"""Which waiting job starts next. The controller and the simulator both use this module.

The simulator compiles it with numba. The argument `pool` is the `Resources` that jobs share, and has nothing
to do with a user's pool of servers. In the stored names of features, "room" means free capacity.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats

QUEUE_FEATURE_VERSION = 1
# Sizes are shares of the capacity that jobs have, free or held. Times are relative to the typical estimate.
# The "blocked" job is the most urgent of those that cannot start: the least of size x duration squared.
QUEUE_FEATURES: tuple[str, ...] = (
    # Of the job, and 0 in the row for waiting:
    "starts",
    "no_estimate",
    "log_duration",
    "urgency",  # 1 / duration, which is what its waiting costs
    "log_size",  # against the backlog's mean
    "size",  # in its largest resource
    "alignment",  # the cosine between its demand and the free capacity
    "scarcity",  # how much it leans to the resources that the backlog wants most
    "balance",  # of the capacity that it leaves free: the least resource over the mean
    "least_room_left",
    "mean_room_left",
    "patience_used",
    "nearly_starved",
    "delays_blocked",
    "urgency_over_blocked",
    "room_after_filling",  # if the shortest of the others then started, as far as they fit
    "urgency_after_filling",  # the share of their 1 / duration that would have started
    "room_after_best_pair",
    # The same in every row:
    "log_backlog",
    "log_mean_size",
    "least_room",
    "mean_room",
    "share_blocked",
    "time_to_unblock",
    "duration_spread",
    "log_shortest",
    "most_patience_used",
)
QUEUE_FEATURE_COUNT = len(QUEUE_FEATURES)
JOB_FEATURE_COUNT = QUEUE_FEATURES.index("log_backlog")
RESOURCES = 3
WAIT = -1
ROUNDING = 1e-12  # shares that were added and taken away again do not sum exactly
BUSY_SHARE = 0.25  # a policy may leave capacity unused only while running jobs hold this much
LEAST_TIME_S = 1e-3
FOLLOWERS = 10  # the shortest jobs that fit, with which a start is tried out
FAR = 1e3  # larger than the logarithm of any size or time, so adding it sorts a job last

Scorer = Callable[[NDArray[np.float32]], NDArray[np.float32]]  # a policy's `score`
Choices = NDArray[np.int64]  # rows of the backlog in rising order, and then perhaps `WAIT`


class Backlog(NamedTuple):
    """The jobs that may start, earliest deadline first."""

    demand: Floats  # [job, resource], as shares of all hosts; there are three resources
    duration_s: Floats  # the user's estimate; NaN where there is none
    waited_s: Floats  # since it could first have started


class Resources(NamedTuple):
    free: Floats  # [resource], as shares
    held: Floats  # [running job, resource]
    remaining_s: Floats  # of each running job, by its estimate; NaN where there is none


def next_job(backlog: Backlog, pool: Resources, scorer: Scorer | None, patience_s: float) -> int:
    """A job that fits, or `WAIT`. With no scorer, it is the earliest deadline, with backfill.

    Whatever the scorer says, a job that has waited for `patience_s` is next, and nothing may delay it:
    until it fits, only jobs start that by the estimates will be gone by then, or will fit beside it.
    """
    choices = guarded_choices(backlog, pool, patience_s)
    if len(choices) == 1:
        return int(choices[0])
    if scorer is None:
        return int(earliest_deadline(backlog, pool, choices))
    return int(choices[np.argmax(scorer(queue_features(backlog, pool, choices, patience_s)))])


def guarded_choices(backlog: Backlog, pool: Resources, patience_s: float) -> Choices:
    """What a policy may do. There is always something."""
    allowed, total = _fits(backlog.demand, pool.free), _total(pool)
    if not allowed.any():
        return np.full(1, WAIT)
    # A job that the end of every running job would not help must not hold up the others.
    oldest = (_fits(backlog.demand, total) * (backlog.waited_s + 1)).argmax()
    if backlog.waited_s[oldest] >= patience_s:
        if allowed[oldest]:
            return np.full(1, int(oldest))
        start_s, harmless = _reserve(backlog, pool, oldest)
        allowed = allowed & harmless & (start_s < np.inf)
    busy = scarce = False
    for resource in range(RESOURCES):
        busy |= total[resource] - pool.free[resource] > BUSY_SHARE * total[resource] + ROUNDING
        scarce |= 2 * backlog.demand[:, resource].sum() > pool.free[resource] + ROUNDING
    choices, count = np.full(len(allowed) + 1, WAIT), 0
    for job in range(len(allowed)):
        if allowed[job]:
            choices[count] = job
            count += 1
    may_wait = (busy and scarce) or count == 0
    # `choices` was filled with `WAIT`, so the place after the last job holds it.
    return choices[: count + 1] if may_wait else choices[:count]


def earliest_deadline(backlog: Backlog, pool: Resources, choices: Choices) -> int:
    """EASY backfill. If no estimate says when the first job could start, any that fits may pass it."""
    first = _fits(backlog.demand, _total(pool)).argmax()
    if choices[0] == first:
        return choices[0]
    start_s, harmless = _reserve(backlog, pool, first)
    for job in choices:
        if job == WAIT or harmless[job] or start_s == np.inf:
            return job
    return WAIT  # some job is running, or the first job would have fitted


def queue_features(
    backlog: Backlog, pool: Resources, choices: Choices, patience_s: float
) -> NDArray[np.float32]:
    """A row of `QUEUE_FEATURES` for each choice."""
    total, demand, patience_s = _total(pool), backlog.demand, max(patience_s, LEAST_TIME_S)
    count = len(demand)
    starting = len(choices) - 1 if choices[-1] == WAIT else len(choices)
    # x, y and z are the free CPU, memory and disk. Below, a, b and c are what one job wants of them.
    x, cpu = _shares(demand, pool.free, total, 0)
    y, ram = _shares(demand, pool.free, total, 1)
    z, disk = _shares(demand, pool.free, total, 2)
    sizes = np.maximum(np.maximum(cpu, ram), disk)
    mean_size = sizes.sum() / count
    log_times, typical_s, deviation = _log_times(backlog, pool)
    slack = np.log(sizes) + 2 * log_times

    fitting = _fits(demand, pool.free)
    blocked = (FAR * fitting + slack).argmin()
    start_s, harmless = _reserve(backlog, pool, blocked)
    any_blocked = 0.0 if fitting[blocked] else 1.0
    wants = (cpu.sum(), ram.sum(), disk.sum())
    shared = (
        min(math.log(count), 6.0) / 2 - 1,
        max(math.log(mean_size), -5.0) / 2 + 1,
        2 * min(x, y, z) / (min(x, y, z) + mean_size) - 1,
        2 * (x + y + z) / RESOURCES - 1,
        1 - 2 * starting / count,
        1 - 2 / (1 + start_s / typical_s),
        min(deviation, 4.0) - 1,
        log_times[log_times.argmin()] / 2,
        2 * min(backlog.waited_s[backlog.waited_s.argmax()] / patience_s, 1.0),
    )
    followers = [
        (int(job), float(cpu[job]), float(ram[job]), float(disk[job]), math.exp(-log_times[job]))
        for job in np.argsort(FAR * ~fitting + log_times, kind="mergesort")[:FOLLOWERS]
        if fitting[job]
    ]
    # Loops, since numba takes three times as long to compile this as arrays, and a backlog is short.
    rows = np.zeros((len(choices), QUEUE_FEATURE_COUNT), dtype=np.float32)
    for column in range(len(shared)):
        rows[:, JOB_FEATURE_COUNT + column] = shared[column]
    for row in range(starting):
        job = choices[row]
        a, b, c = float(cpu[job]), float(ram[job]), float(disk[job])
        urgency, patience_used = math.exp(-log_times[job]), min(backlog.waited_s[job] / patience_s, 1.0)
        least_left = max(min(x - a, y - b, z - c), 0.0)
        lengths = math.sqrt((a * a + b * b + c * c) * (x * x + y * y + z * z))
        leaning = (a * wants[0] + b * wants[1] + c * wants[2]) / (a + b + c) / sum(wants)
        filled, served, paired = _look_ahead(job, urgency, x - a, y - b, z - c, followers)
        own = (
            1.0,
            1.0 if math.isnan(backlog.duration_s[job]) else 0.0,
            log_times[job] / 2,
            4 * math.tanh(urgency / 4) - 1,
            max(math.log(sizes[job] / mean_size), -6.0),
            2 * sizes[job],
            4 * ((a * x + b * y + c * z) / lengths - 0.8),
            math.tanh(10 * (leaning - 1 / RESOURCES)),
            3 * least_left / max((x + y + z - a - b - c) / RESOURCES, ROUNDING) - 1.5,
            2 * least_left / (least_left + mean_size),
            2 * math.tanh((x + y + z - a - b - c) / (2 * RESOURCES * mean_size)),
            2 * patience_used,
            4 * patience_used**4,
            0.0 if harmless[job] else any_blocked,
            any_blocked * math.tanh((slack[blocked] - slack[job]) / 3),
            4 * math.tanh(filled / (2 * RESOURCES * mean_size)) - 2,
            4 * served - 2,
            4 * math.tanh(paired / (2 * RESOURCES * mean_size)) - 2,
        )
        for column in range(len(own)):
            rows[row, column] = own[column]
    return rows


def _look_ahead(
    job: int,
    urgency: float,
    x: float,
    y: float,
    z: float,
    followers: list[tuple[int, float, float, float, float]],
) -> tuple[float, float, float]:
    """The last three features of a job that leaves x, y and z free. They look beyond the next start."""
    left_x, left_y, left_z, served, partner = x, y, z, urgency, 0.0
    for other, a, b, c, weight in followers:
        if other != job:
            urgency += weight
            if a <= x and b <= y and c <= z:
                partner = max(partner, a + b + c)
                if a <= left_x and b <= left_y and c <= left_z:
                    left_x, left_y, left_z, served = left_x - a, left_y - b, left_z - c, served + weight
    return left_x + left_y + left_z, served / urgency, x + y + z - partner


def _shares(demand: Floats, free: Floats, total: Floats, resource: int) -> tuple[float, Floats]:
    """What is free and what each job wants, as shares of `total`. A job that can never fit wants 1."""
    whole = max(total[resource], ROUNDING)
    wanted = np.minimum(np.maximum(demand[:, resource] / whole, ROUNDING), 1.0)
    return float(max(free[resource] / whole, ROUNDING)), wanted


def _fits(demand: Floats, free: Floats) -> NDArray[np.bool_]:
    cpu, ram, disk = max(free[0], 0) + ROUNDING, max(free[1], 0) + ROUNDING, max(free[2], 0) + ROUNDING
    return (demand[:, 0] <= cpu) & (demand[:, 1] <= ram) & (demand[:, 2] <= disk)


def _total(resources: Resources) -> Floats:
    """What would be free if every running job ended."""
    total = np.empty(RESOURCES)
    for resource in range(RESOURCES):
        total[resource] = resources.free[resource] + resources.held[:, resource].sum()
    return total


def _reserve(backlog: Backlog, resources: Resources, job: int | np.intp) -> tuple[float, NDArray[np.bool_]]:
    """When a job will fit, or infinity if no estimate says, and which jobs would not delay that."""
    ends_s = np.fmin(np.maximum(resources.remaining_s, 0.0), np.inf)  # NaN becomes infinite
    spare, start_s = resources.free - backlog.demand[job], 0.0
    for ending in np.argsort(ends_s, kind="mergesort"):
        if ends_s[ending] > start_s and min(spare[0], spare[1], spare[2]) >= -ROUNDING:
            break
        start_s = ends_s[ending]
        if start_s == np.inf:
            break
        for resource in range(RESOURCES):
            spare[resource] += resources.held[ending, resource]
    if min(spare[0], spare[1], spare[2]) < -ROUNDING:
        start_s = np.inf
    return start_s, (backlog.duration_s <= start_s) | _fits(backlog.demand, spare)


def _log_times(backlog: Backlog, resources: Resources) -> tuple[Floats, float, float]:
    """The log of each estimate over the typical time (0 if none), that time, and the logs' deviation."""
    count = total = squares = 0.0
    for times_s in (backlog.duration_s, resources.remaining_s):
        logs = np.log(times_s[times_s > LEAST_TIME_S])
        count, total, squares = count + len(logs), total + logs.sum(), squares + (logs * logs).sum()
    mean = total / max(count, 1.0)
    own = np.log(np.maximum(backlog.duration_s, LEAST_TIME_S)) - mean
    # `fmax` and `fmin` pass over NaN.
    own = np.minimum(np.fmax(own, 0.0), 10.0) + np.maximum(np.fmin(own, 0.0), -10.0)
    return own, math.exp(mean), math.sqrt(max(squares / max(count, 1.0) - mean * mean, 0.0))
