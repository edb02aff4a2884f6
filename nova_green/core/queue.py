"""Which waiting job starts next. The controller and the simulator both ask here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.power import Floats

QUEUE_FEATURE_VERSION = 1
# Sizes are shares of the room that jobs have, free or held. Times are against the typical estimate in sight.
# The "blocked" job is the most urgent of those that cannot start: the least of size x duration squared.
QUEUE_FEATURES: tuple[str, ...] = (
    # Of the job, and 0 in the row for waiting:
    "starts",
    "no_estimate",
    "log_duration",
    "log_size",  # against the backlog's mean
    "size",  # in its largest resource
    "alignment",  # the cosine between its demand and the free room
    "scarcity",  # how much it leans to the resources that the backlog wants most
    "least_room_left",
    "mean_room_left",
    "patience_used",
    "delays_blocked",
    "urgency_over_blocked",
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
BUSY_SHARE = 0.25  # a policy may leave room unused only while running jobs hold this much
LEAST_TIME_S = 1e-3

Scorer = Callable[[NDArray[np.float32]], NDArray[np.float32]]  # a policy's `score`
Choices = NDArray[np.int64]  # rows of the backlog in rising order, and then perhaps `WAIT`


class Backlog(NamedTuple):
    """The jobs that may start, earliest deadline first."""

    demand: Floats  # [job, resource], as shares of the pool; there are three resources
    duration_s: Floats  # the user's estimate; NaN where there is none
    waited_s: Floats  # since it could first have started


class Pool(NamedTuple):
    free: Floats  # [resource], as shares
    held: Floats  # [running job, resource]
    remaining_s: Floats  # of each running job, by its estimate; NaN where there is none


def next_job(backlog: Backlog, pool: Pool, scorer: Scorer | None, patience_s: float) -> int:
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


def guarded_choices(backlog: Backlog, pool: Pool, patience_s: float) -> Choices:
    """What a policy may do. There is always something."""
    allowed, room = _fits(backlog.demand, pool.free), _room(pool)
    if not allowed.any():
        return np.full(1, WAIT)
    # A job that the end of every running job would not help must not hold up the others.
    waited_s = np.where(_fits(backlog.demand, room), backlog.waited_s, -np.inf)
    oldest = waited_s.argmax()
    if waited_s[oldest] >= patience_s:
        if allowed[oldest]:
            return np.full(1, oldest)
        start_s, harmless = _reserve(backlog, pool, oldest)
        allowed = allowed & harmless & (start_s < np.inf)
    busy = scarce = False
    for resource in range(RESOURCES):
        busy |= room[resource] - pool.free[resource] > BUSY_SHARE * room[resource] + ROUNDING
        scarce |= 2 * backlog.demand[:, resource].sum() > pool.free[resource] + ROUNDING
    rows = np.nonzero(allowed)[0]
    return np.concatenate((rows, np.full(int((busy and scarce) or len(rows) == 0), WAIT)))


def earliest_deadline(backlog: Backlog, pool: Pool, choices: Choices) -> int:
    """EASY backfill. If no estimate says when the first job could start, any that fits may pass it."""
    first = _fits(backlog.demand, _room(pool)).argmax()
    if choices[0] == first:
        return choices[0]
    start_s, harmless = _reserve(backlog, pool, first)
    for job in choices:
        if job == WAIT or harmless[job] or start_s == np.inf:
            return job
    return WAIT  # the pool is not idle, or the first job would have fitted


def queue_features(backlog: Backlog, pool: Pool, choices: Choices, patience_s: float) -> NDArray[np.float32]:
    """A row of `QUEUE_FEATURES` for each choice."""
    room = np.maximum(_room(pool), ROUNDING)
    jobs = choices[: len(choices) - int(choices[-1] == WAIT)]
    count, starting = len(backlog.demand), len(jobs)
    cpu, ram, disk = _shares(backlog.demand, room)
    sizes = np.maximum(np.maximum(cpu, ram), np.maximum(disk, ROUNDING))
    mean_size = sizes.mean()
    log_times, typical_s, spread = _log_times(backlog, pool)
    slack = np.log(sizes / mean_size) + 2 * log_times

    stuck = np.where(_fits(backlog.demand, pool.free), np.inf, slack)
    blocked = stuck.argmin()
    rows = np.zeros((len(choices), QUEUE_FEATURE_COUNT), dtype=np.float32)
    start_s = 0.0
    if stuck[blocked] < np.inf:
        start_s, harmless = _reserve(backlog, pool, blocked)
        _fill(rows, 10, 1.0 - harmless[jobs])
        _fill(rows, 11, np.tanh((slack[blocked] - slack[jobs]) / 3))

    wants = cpu.sum(), ram.sum(), disk.sum()
    a, b, c = cpu[jobs], ram[jobs], disk[jobs]
    x, y, z = max(pool.free[0] / room[0], 0), max(pool.free[1] / room[1], 0), max(pool.free[2] / room[2], 0)
    total, patience_s = a + b + c + ROUNDING, max(patience_s, LEAST_TIME_S)
    least_left = np.maximum(np.minimum(np.minimum(x - a, y - b), z - c), 0.0)
    lengths = np.sqrt((a * a + b * b + c * c) * (x * x + y * y + z * z)) + ROUNDING**2
    _fill(rows, 0, np.ones(starting))
    _fill(rows, 1, 1.0 * np.isnan(backlog.duration_s[jobs]))
    _fill(rows, 2, log_times[jobs] / 2)
    _fill(rows, 3, np.maximum(np.log(sizes[jobs] / mean_size), -6.0))
    _fill(rows, 4, 2 * sizes[jobs])
    _fill(rows, 5, 4 * ((a * x + b * y + c * z) / lengths - 0.8))
    leaning = (a * wants[0] + b * wants[1] + c * wants[2]) / (total * (sum(wants) + ROUNDING))
    _fill(rows, 6, np.tanh(10 * (leaning - 1 / RESOURCES)))
    _fill(rows, 7, 2 * least_left / (least_left + mean_size))
    _fill(rows, 8, 2 * np.tanh((x + y + z - total) / (2 * RESOURCES * mean_size)))
    _fill(rows, 9, 2 * np.minimum(backlog.waited_s[jobs] / patience_s, 1.0))

    shared = (
        min(np.log(count), 6.0) / 2 - 1,
        max(np.log(mean_size), -5.0) / 2 + 1,
        2 * min(x, y, z) / (min(x, y, z) + mean_size) - 1,
        2 * (x + y + z) / RESOURCES - 1,
        1 - 2 * starting / count,
        1 - 2 / (1 + start_s / typical_s),
        min(spread, 4.0) - 1,
        log_times.min() / 2,
        2 * min(backlog.waited_s.max() / patience_s, 1.0),
    )
    for number, value in enumerate(shared):
        rows[:, JOB_FEATURE_COUNT + number] = value
    return rows


def _fill(rows: NDArray[np.float32], column: int, values: Floats) -> None:
    rows[: len(values), column] = values


def _shares(demand: Floats, room: Floats) -> tuple[Floats, Floats, Floats]:
    """A job that can never fit counts as the whole pool."""
    shares = np.minimum(demand / room, 1.0)
    return shares[:, 0], shares[:, 1], shares[:, 2]


def _fits(demand: Floats, room: Floats) -> NDArray[np.bool_]:
    cpu, ram, disk = max(room[0], 0) + ROUNDING, max(room[1], 0) + ROUNDING, max(room[2], 0) + ROUNDING
    return (demand[:, 0] <= cpu) & (demand[:, 1] <= ram) & (demand[:, 2] <= disk)


def _room(pool: Pool) -> Floats:
    """What would be free if every running job ended."""
    room = np.empty(RESOURCES)
    for resource in range(RESOURCES):
        room[resource] = pool.free[resource] + pool.held[:, resource].sum()
    return room


def _reserve(backlog: Backlog, pool: Pool, job: int | np.intp) -> tuple[float, NDArray[np.bool_]]:
    """When a job that does not fit now will, and which jobs would not delay that. Infinite if unknown."""
    ends_s = np.where(np.isnan(pool.remaining_s), np.inf, np.maximum(pool.remaining_s, 0.0))
    order, start_s, spare = np.argsort(ends_s), 0.0, np.empty(RESOURCES)
    for resource in range(RESOURCES):
        spare[resource] = pool.free[resource] - backlog.demand[job, resource]
        if spare[resource] < -ROUNDING:
            ending = (pool.held[:, resource][order].cumsum() < -spare[resource] - ROUNDING).sum()
            start_s = max(start_s, ends_s[order[ending]] if ending < len(order) else np.inf)
    for resource in range(RESOURCES):
        spare[resource] += (pool.held[:, resource] * (ends_s <= start_s)).sum()
    return start_s, (backlog.duration_s <= start_s) | _fits(backlog.demand, spare)


def _log_times(backlog: Backlog, pool: Pool) -> tuple[Floats, float, float]:
    """Each estimate against the typical time (0 where there is none), that time, and the spread round it."""
    times_s = np.concatenate((backlog.duration_s, pool.remaining_s))
    logs = np.log(times_s[times_s > LEAST_TIME_S])
    mean, spread = (logs.mean(), logs.std()) if len(logs) else (0.0, 0.0)
    own = np.minimum(np.maximum(np.log(np.maximum(backlog.duration_s, LEAST_TIME_S)) - mean, -10.0), 10.0)
    return np.where(np.isnan(backlog.duration_s), 0.0, own), np.exp(mean), spread
