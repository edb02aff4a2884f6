"""The compiled event loop. It stops wherever the guard leaves a learned policy a choice."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.jobs import queue
from nova_green.core.jobs.queue import QUEUE_FEATURE_COUNT, RESOURCES, WAIT, Backlog, Choices, Resources
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.queue.scenario import RULES
from nova_green_sim.queue.workload import Workload

WINDOW = 500  # as in the controller, a policy sees only the first jobs of a long queue
FCFS, SJF, ROUND_ROBIN, DEADLINE, WEIGHTED_SJF, SCORED = range(len(RULES) + 1)
ARRIVED, SEEN, WAITING, RUNNING, LAST_STARTED = range(5)
NO_ANSWER = -1


class State(NamedTuple):
    now_s: Floats  # [1]
    counts: NDArray[np.int64]  # by `ARRIVED` and the names beside it
    waiting: NDArray[np.int64]  # the jobs in the window, in the order of arrival
    running: NDArray[np.int64]
    offered: Choices  # those of the question that is open
    start_s: Floats  # of each job


def new_state(work: Workload) -> State:
    jobs = len(work.run_s)
    counts, waiting, running, offered = (np.zeros(size, np.int64) for size in (5, WINDOW, jobs, WINDOW + 1))
    return State(work.arrival_s[:1].copy(), counts, waiting, running, offered, np.full(jobs, np.nan))


@compiled
def advance(work: Workload, state: State, patience_s: float, rule: int, answer: int) -> NDArray[np.float32]:
    """Follow the row `answer` of the last question, and return the features of the next; none at the end.

    A rule answers for itself, and so runs to the end.
    """
    job = WAIT if answer == NO_ANSWER else state.offered[answer]
    while _act(work, state, job):
        waiting, running = state.counts[WAITING], state.counts[RUNNING]
        backlog = Backlog(np.empty((waiting, RESOURCES)), np.empty(waiting), np.empty(waiting))
        resources = Resources(np.empty(RESOURCES), np.empty((running, RESOURCES)), np.empty(running))
        _observe(work, state, backlog, resources)
        choices = queue.guarded_choices(backlog, resources, patience_s)
        if len(choices) == 1:
            job = choices[0]
        elif rule == DEADLINE:
            job = queue.earliest_deadline(backlog, resources, choices)
        elif rule != SCORED:
            job = _by_rule(rule, state, backlog, choices)
        else:
            for row in range(len(choices)):
                state.offered[row] = choices[row]
            return queue.queue_features(backlog, resources, choices, patience_s)
    return np.zeros((0, QUEUE_FEATURE_COUNT), dtype=np.float32)


@inlined
def _act(work: Workload, state: State, row: int) -> bool:
    """Start a job or wait for the next event, then go on until a job waits. False once all have started."""
    counts = state.counts
    if row != WAIT:
        job = state.waiting[row]
        counts[WAITING] -= 1
        for later in range(row, counts[WAITING]):
            state.waiting[later] = state.waiting[later + 1]
        state.start_s[job], state.running[counts[RUNNING]], counts[LAST_STARTED] = state.now_s[0], job, job
        counts[RUNNING] += 1
    while row == WAIT or (counts[WAITING] == 0 and counts[SEEN] == counts[ARRIVED]):
        if counts[WAITING] == 0 and counts[SEEN] == len(work.run_s):
            return False
        _next_event(work, state)
        row = 0
    while counts[SEEN] < counts[ARRIVED] and counts[WAITING] < WINDOW:
        state.waiting[counts[WAITING]] = counts[SEEN]
        counts[WAITING] += 1
        counts[SEEN] += 1
    return True


@inlined
def _next_event(work: Workload, state: State) -> None:
    counts, jobs = state.counts, len(work.run_s)
    now_s = work.arrival_s[counts[ARRIVED]] if counts[ARRIVED] < jobs else np.inf
    for job in state.running[: counts[RUNNING]]:
        now_s = min(now_s, state.start_s[job] + work.run_s[job])
    kept = 0
    for job in state.running[: counts[RUNNING]]:
        if state.start_s[job] + work.run_s[job] > now_s:
            state.running[kept] = job
            kept += 1
    state.now_s[0], counts[RUNNING] = now_s, kept
    while counts[ARRIVED] < jobs and work.arrival_s[counts[ARRIVED]] <= now_s:
        counts[ARRIVED] += 1


@inlined
def _observe(work: Workload, state: State, backlog: Backlog, resources: Resources) -> None:
    """What the controller would know, which leaves out `run_s`."""
    now_s = state.now_s[0]
    for row in range(len(backlog.demand)):
        job = state.waiting[row]
        backlog.duration_s[row], backlog.waited_s[row] = work.estimate_s[job], now_s - work.arrival_s[job]
        for resource in range(RESOURCES):
            backlog.demand[row, resource] = work.demand[job, resource]
    for resource in range(RESOURCES):
        resources.free[resource] = 1.0
    for row in range(len(resources.held)):
        job = state.running[row]
        resources.remaining_s[row] = state.start_s[job] + work.estimate_s[job] - now_s
        for resource in range(RESOURCES):
            resources.held[row, resource] = work.demand[job, resource]
            resources.free[resource] -= work.demand[job, resource]


@inlined
def _by_rule(rule: int, state: State, backlog: Backlog, choices: Choices) -> int:
    """Each picks among the jobs that fit, and never waits. No estimate counts as the mean of the others."""
    known, known_s = 0, 0.0
    for duration_s in backlog.duration_s:
        if not np.isnan(duration_s):
            known, known_s = known + 1, known_s + duration_s
    best, chosen = np.inf, choices[0]
    for row in choices:
        if row == WAIT or rule == FCFS:
            break
        key = backlog.duration_s[row]
        if np.isnan(key):
            key = known_s / known if known else 1.0
        if rule == ROUND_ROBIN:  # on from the last job that started, and then round to the front
            key = 1.0 * (state.waiting[row] < state.counts[LAST_STARTED])
        elif rule == WEIGHTED_SJF:  # Smith's rule, for a cost of 1 / duration and work of size x duration
            key *= key * (backlog.demand[row, 0] + backlog.demand[row, 1] + backlog.demand[row, 2])
        if key < best:
            best, chosen = key, row
    return chosen
