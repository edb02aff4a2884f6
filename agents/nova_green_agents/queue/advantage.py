"""Advantages: how much better each stretch of a run went than expected.

Time is cut at the arrivals, which all runs of a workload share: arrays are [run, job], and describe the
moment just before that job arrives, or the stretch from there to the next. The critic may know true durations
and how the other runs went on, since it is thrown away after training.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.jobs.queue import RESOURCES
from nova_green_agents.queue.episodes import Episode, typical_s
from nova_green_agents.queue.methods import Method
from nova_green_agents.scorer import Weights
from nova_green_sim.jit import compiled

STATE_FEATURES = 10
CRITIC_FEATURES = 2 * STATE_FEATURES + 2
LEAST_COST = 0.05  # of a job's latency: below this, differences between runs are not magnified
VALUE_UNIT = 0.1  # runs differ by about this share, and the critic learns best with outputs near 1
MAX_ADVANTAGE = 5.0  # standard deviations


class Advantages(NamedTuple):
    advantage: Floats  # [run, job]
    states: NDArray[np.float32]  # [job, run, feature], for the critic
    targets: NDArray[np.float32]


def estimate_advantages(episode: Episode, start_s: Floats, critic: Weights, method: Method) -> Advantages:
    work, unit_s = episode.work, typical_s(episode.work)
    # From the first arrival, so that the running sums keep their precision.
    arrival, start = (work.arrival_s - work.arrival_s[0]) / unit_s, (start_s - work.arrival_s[0]) / unit_s
    cost, own = _history(arrival, start, work.run_s / unit_s, work.demand, episode.patience_s / unit_s)
    gaps = np.diff(arrival, append=np.inf)
    discount = np.exp(-gaps / method.horizon)
    to_come = _summed(cost, discount)

    # The critic says by what share the cost to come will differ from `usual`.
    usual = to_come.mean(axis=0) if method.paired else np.full(len(gaps), to_come.mean())
    scale = usual + 0.2 * usual.mean() + LEAST_COST
    apart = np.tanh(4 * (own - own.mean(axis=0))) * method.paired
    context = np.stack([np.log(scale) / 3, np.exp((arrival - arrival[-1]) / method.horizon)], axis=1)
    states = np.concatenate(
        [own, apart, np.broadcast_to(context, (*cost.shape, 2))], axis=2, dtype=np.float32
    )
    value = np.zeros_like(cost)
    if method.critic:
        units = np.maximum(states @ critic.hidden + critic.bias, 0)
        value = usual + VALUE_UNIT * scale * (states @ critic.direct + units @ critic.output)

    errors = value - cost - discount * np.roll(value, -1, axis=1)
    reach = np.exp(-gaps / method.credit) if 0 < method.credit < np.inf else float(method.credit > 0)
    advantage = _summed(errors, discount * reach)
    if method.paired:
        advantage -= advantage.mean(axis=0)
    # Each workload counts alike, however long its queue grew.
    advantage = (advantage / (advantage.std() + LEAST_COST)).clip(-MAX_ADVANTAGE, MAX_ADVANTAGE)
    targets = ((to_come - usual) / scale / VALUE_UNIT).astype(np.float32)
    return Advantages(advantage, states.swapaxes(0, 1), targets.T)


def _history(
    arrival: Floats, start: Floats, run: Floats, demand: Floats, patience: float
) -> tuple[Floats, Floats]:
    """The cost of each stretch, which is the paper's reward for waiting negated, and the state before it."""
    runs, jobs = start.shape
    offsets = (jobs + 1) * np.arange(runs)[:, None]
    came = np.broadcast_to(np.arange(1, jobs + 1), start.shape)
    # The first arrival that finds each job started, and the first that finds it gone.
    began, ended = (np.searchsorted(arrival, times, side="right") for times in (start, start + run))

    def between(first: NDArray[np.intp], end: NDArray[np.intp], amount: Floats) -> Floats:
        amounts, size = np.broadcast_to(amount, start.shape).ravel(), runs * (jobs + 1)
        rises, falls = (np.bincount((at + offsets).ravel(), amounts, size) for at in (first, end))
        return (rises - falls).reshape(runs, -1).cumsum(axis=1)[:, :-1]

    def waiting(amount: Floats) -> Floats:
        return between(came, began, amount)

    urgency, count = waiting(1 / run), waiting(np.ones(jobs))
    so_far = between(began, np.full_like(began, jobs), (start - arrival) / run)
    so_far += urgency * arrival - waiting(arrival / run)
    cost = np.diff(so_far, append=((start - arrival) / run).sum(axis=1, keepdims=True))

    size = demand.mean(axis=1)
    queued = np.stack([waiting(run * demand[:, resource]) for resource in range(RESOURCES)])
    held = between(began, ended, size)
    running = between(began, ended, size * (start + run)) - held * arrival
    amounts = (
        urgency / 4,
        count,
        waiting(np.sqrt(size)),  # its square is about what Smith's rule would pay to clear the backlog
        waiting(run**-0.5),
        queued.mean(axis=0),
        queued.max(axis=0),
        4 * held,
        4 * running,
        queued.max(axis=0) + running,
        (count * arrival - waiting(arrival)) / max(patience, 1.0),
    )
    return cost, np.log1p(np.maximum(np.stack(amounts, axis=2), 0)) - 1


@compiled
def _summed(amounts: Floats, discount: Floats) -> Floats:
    sums = amounts.copy()
    for run in range(len(sums)):
        for job in range(len(discount) - 2, -1, -1):
            sums[run, job] += discount[job] * sums[run, job + 1]
    return sums
