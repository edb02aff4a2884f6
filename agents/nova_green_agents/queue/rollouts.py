"""Runs of the actor inside the compiled loop, with a record of its decisions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.jobs.queue import QUEUE_FEATURE_COUNT
from nova_green_agents.queue.episodes import Episode
from nova_green_agents.queue.network import UNITS
from nova_green_agents.scorer import Weights
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.queue.engine import ARRIVED, NO_ANSWER, SCORED, WINDOW, State, advance, new_state
from nova_green_sim.queue.workload import Workload

MAX_ROWS = 50_000  # the most that one rollout records; a longer one continues without a record


class Decisions(NamedTuple):
    features: NDArray[np.float32]  # [row, feature], one decision after another
    rows: NDArray[np.int32]  # [decision], as are the rest
    chosen: NDArray[np.int32]
    arrived: NDArray[np.int32]  # how many jobs had arrived by then
    chance: NDArray[np.float32]  # the probability of the choice that was made


def roll_out(episode: Episode, actor: Weights, rng: np.random.Generator | None) -> tuple[Floats, Decisions]:
    """When each job started, and the decisions. Without `rng` it takes the best row, as in use."""
    state, most = new_state(episode.work), 3 * len(episode.work.run_s)  # a start, an end or an arrival each
    features = np.empty((MAX_ROWS, QUEUE_FEATURE_COUNT), np.float32)
    sizes, chosen, arrived = np.empty((3, most), np.int32)
    log = Decisions(features, sizes, chosen, arrived, np.empty(most, np.float32))
    draws = rng.random(most) if rng else np.full(most, -1.0)
    count, rows = _roll_out(episode.work, state, episode.patience_s, actor, draws, log)
    return state.start_s, Decisions._make([features[:rows].copy(), *(column[:count] for column in log[1:])])


@compiled
def _roll_out(
    work: Workload, state: State, patience_s: float, actor: Weights, draws: Floats, log: Decisions
) -> tuple[int, int]:
    units, odds = np.empty(UNITS, np.float32), np.empty(WINDOW + 1, np.float32)
    # Given as plain constants, each would have numba compile the whole engine once more.
    answer: Any = np.int64(NO_ANSWER)
    rule: Any = np.int64(SCORED)
    count = rows = 0
    for draw in draws:
        features = advance(work, state, patience_s, rule, answer)
        if len(features) == 0:
            break
        answer, probability = _choose(features, actor, draw, units, odds)
        if rows + len(features) <= MAX_ROWS:
            for row in range(len(features)):
                for column in range(QUEUE_FEATURE_COUNT):
                    log.features[rows + row, column] = features[row, column]
            log.rows[count], log.chosen[count] = len(features), answer
            log.arrived[count], log.chance[count] = state.counts[ARRIVED], probability
            count, rows = count + 1, rows + len(features)
    return count, rows


@inlined
def _choose(features: Any, actor: Weights, draw: float, units: Any, odds: Any) -> tuple[Any, float]:
    best = 0
    for row in range(len(features)):
        score = np.float32(0)
        for unit in range(len(units)):
            units[unit] = actor.bias[unit]
        for column in range(QUEUE_FEATURE_COUNT):
            value = features[row, column]
            score += value * actor.direct[column]
            for unit in range(len(units)):
                units[unit] += value * actor.hidden[column, unit]
        for unit in range(len(units)):
            score += max(units[unit], np.float32(0)) * actor.output[unit]
        odds[row] = score
        best = row if score > odds[best] else best
    if draw < 0:
        return best, 1.0
    top, total = odds[best], 0.0
    for row in range(len(features)):
        odds[row] = np.exp(odds[row] - top)
        total += odds[row]
    left = draw * total
    for row in range(len(features)):
        left -= odds[row]
        if left < 0:
            return row, odds[row] / total
    return best, 1 / total
