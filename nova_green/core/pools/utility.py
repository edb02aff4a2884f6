"""What each number of servers is worth to an application (Das, Tesauro and Walsh, sections 3 and 4)."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.pools.methods import MODEL, SARSA

# The paper's values. A table has a row for each of `DEMAND_BINS` equal ranges of demand.
DISCOUNT, FIRST_RATE, RATE_DECAY_VISITS, DEMAND_BINS, EXPLORATION = 0.5, 0.2, 80.0, 130, 0.1
# Its heuristic start, 200 - 1.2 D/R, loses this share of the utility's range at a server's full load.
HEURISTIC_SLOPE = 0.3
# Our own values, chosen on the days that benchmarks/arbiter.py names for tuning.
RATE_SMOOTHING = 0.95  # the paper's 0.5 lets every slow reading move a server
DEMAND_SMOOTHING, DEMAND_NOISE = 0.7, 0.15  # a larger change of demand than this share is believed at once
OVERLOADED_QUEUE = 20.0  # requests at one server
NEIGHBOUR_BINS = 2  # on either side of a visited bin, which get a part of its update
EXPLORATION_DECAY_VISITS = 3.0
HYBRID_RATE, HYBRID_EXPLORATION = 0.05, 0.002
EARLY_RATE = 0.7  # divided by the visits, it is used while above the paper's rate, to correct the start
MAX_LAG_DECISIONS = 60


class ResponseUtility(NamedTuple):
    """A sigmoid of the mean response time. The defaults are the paper's Trade3."""

    target_ms: float = 40.0  # halfway between the best and the worst
    width_ms: float = 5.0
    best: float = 100.0
    worst: float = -100.0

    def of(self, response_ms: Floats) -> Floats:
        missed = np.tanh((response_ms - self.target_ms) / (2 * self.width_ms))
        return self.worst + (self.best - self.worst) * (1 - missed) / 2


class Metrics(NamedTuple):
    demand_per_s: float
    response_ms: float
    serving: int  # while they were measured; 0 if that is not known


class Valuer:
    """Gives the value of each number of servers. This base class reads it from a fixed table.

    The table's last value also holds for any larger number.
    """

    learns = needs_metrics = False

    def __init__(self, table: Sequence[float], most: int) -> None:
        self._table = np.array(table, dtype=float)[np.minimum(np.arange(most + 1), len(table) - 1)]

    def values(self, metrics: Metrics | None) -> Floats:
        """For each count from 0. Call it once for each decision, and then `settle`."""
        return self._table

    def exploration(self) -> float:
        return 0.0

    def explore(self, best: int, least: int, most: int, rng: np.random.Generator) -> int:
        return best

    def settle(self, count: int | None) -> None:
        """The count that was chosen, or None if this decision is not one to learn from."""

    def learned(self) -> dict[str, Floats]:
        """What should survive a restart."""
        return {}

    def restore(self, learned: Mapping[str, Floats]) -> None:
        """From `learned`, perhaps for another number of servers, or from nothing."""


class ModelValuer(Valuer):
    """Parallel M/M/1 queues: equations 1 and 2."""

    needs_metrics = True

    def __init__(self, utility: ResponseUtility, most: int, rate_per_s: float) -> None:
        """`rate_per_s` is a guess at one server's service rate, until the first reading."""
        self.utility, self.rate_per_s, self.demand_per_s = utility, rate_per_s, 0.0
        self._readings, self._response_ms = 0, 0.0
        self._shares = 1 / np.maximum(np.arange(most + 1), 1e-12)

    def values(self, metrics: Metrics | None) -> Floats:
        assert metrics
        if metrics.serving and metrics.demand_per_s > 0 and metrics.response_ms > 0:
            self._measure(metrics)
        self.demand_per_s = _smoothed(self.demand_per_s, metrics.demand_per_s)
        return self.at(self.demand_per_s)

    def at(self, demand_per_s: float) -> Floats:
        # Where demand passes the service rate the queue grows without end, and the utility is its worst.
        spare_per_s = self.rate_per_s - max(demand_per_s, 1e-6) * self._shares
        return self.utility.of(1000 / np.maximum(spare_per_s, 1e-9))

    def learned(self) -> dict[str, Floats]:
        return {"rate": np.array([self.rate_per_s, self._readings])}

    def restore(self, learned: Mapping[str, Floats]) -> None:
        if learned:
            self.rate_per_s, self._readings = float(learned["rate"][0]), int(learned["rate"][1])

    def _measure(self, metrics: Metrics) -> None:
        """Equation 2 holds in a steady state. A long queue that grows gives only a bound on the rate."""
        change_per_s = 1000 / metrics.response_ms + metrics.demand_per_s / metrics.serving - self.rate_per_s
        overloaded = metrics.response_ms * self.rate_per_s / 1000 > OVERLOADED_QUEUE
        if not overloaded or (change_per_s < 0 and metrics.response_ms >= self._response_ms):
            self._readings += 1
            self.rate_per_s += max(1 - RATE_SMOOTHING, 1 / self._readings) * change_per_s
        self._response_ms = metrics.response_ms


class _TableValuer(Valuer):
    """A table by demand and servers, which is learned from the utility that they bring."""

    learns = needs_metrics = True

    def __init__(self, utility: ResponseUtility, most: int, max_demand_per_s: float) -> None:
        self.utility, self._bin_width_per_s = utility, max_demand_per_s / DEMAND_BINS
        self.table, self.visits = np.zeros((DEMAND_BINS, most + 1)), np.zeros((DEMAND_BINS, most + 1))
        self._row, self._serving, self._reward = 0, 0, 0.0

    def learned(self) -> dict[str, Floats]:
        return {"table": self.table, "visits": self.visits}

    def restore(self, learned: Mapping[str, Floats]) -> None:
        if learned:
            shared = np.s_[:, : min(self.table.shape[1], learned["table"].shape[1])]
            self.table[shared], self.visits[shared] = learned["table"][shared], learned["visits"][shared]

    def _observe(self, metrics: Metrics, demand_per_s: float) -> None:
        self._row = min(int(demand_per_s / self._bin_width_per_s), DEMAND_BINS - 1)
        self._reward, self._serving = float(self.utility.of(np.array(metrics.response_ms))), metrics.serving

    def _novelty(self) -> float:
        """Falls from 1 as a bin is visited. The paper's constant exploration costs several percent."""
        return float(EXPLORATION_DECAY_VISITS / (EXPLORATION_DECAY_VISITS + self.visits[self._row].sum()))

    def _visit(self, row: int, count: int, first_rate: float) -> tuple[slice, Floats]:
        """Count a visit. Returns the bins that learn from it, and the learning rate of each."""
        near = slice(max(row - NEIGHBOUR_BINS, 0), min(row + NEIGHBOUR_BINS + 1, DEMAND_BINS))
        parts = 1 - np.abs(np.arange(near.start, near.stop) - row) / (NEIGHBOUR_BINS + 1)
        rates = parts * first_rate * RATE_DECAY_VISITS / (RATE_DECAY_VISITS + self.visits[near, count])
        self.visits[near, count] += parts / (NEIGHBOUR_BINS + 1)
        return near, rates


class SarsaValuer(_TableValuer):
    """Sarsa(0), from the paper's heuristic start."""

    def __init__(
        self, utility: ResponseUtility, most: int, rate_per_s: float, max_demand_per_s: float
    ) -> None:
        super().__init__(utility, most, max_demand_per_s)
        demand_per_s = (np.arange(DEMAND_BINS)[:, None] + 0.5) * self._bin_width_per_s
        load = demand_per_s / np.maximum(np.arange(most + 1), 0.5) / rate_per_s
        self.table = (utility.best - (utility.best - utility.worst) * HEURISTIC_SLOPE * load) / (1 - DISCOUNT)
        self.table[:, 0] = np.minimum(self.table[:, 0], utility.worst / (1 - DISCOUNT))
        self._demand_per_s = 0.0
        self._last: tuple[int, int] | None = None  # the bin and the count

    def values(self, metrics: Metrics | None) -> Floats:
        assert metrics
        self._demand_per_s = _smoothed(self._demand_per_s, metrics.demand_per_s)
        self._observe(metrics, self._demand_per_s)
        return np.asarray(self.table[self._row])

    def exploration(self) -> float:
        return EXPLORATION * self._novelty()

    def explore(self, best: int, least: int, most: int, rng: np.random.Generator) -> int:
        return int(rng.integers(least, most + 1))

    def settle(self, count: int | None) -> None:
        # What a pool earned while some of its servers were starting says nothing of that count.
        if count is not None and self._last and self._serving > 0 and self._last[1] == self._serving:
            error = self._reward + DISCOUNT * self.table[self._row, count] - self.table[self._last]
            first_rate = max(FIRST_RATE, EARLY_RATE / (1 + self.visits[self._last]))
            near, rates = self._visit(*self._last, first_rate)
            self.table[near, self._serving] += rates * error  # equation 3
            self._repair(*self._last)
        self._last = None if count is None else (self._row, count)

    def _repair(self, row: int, count: int) -> None:
        """More servers, or less demand, should be worth no less. The less visited entry changes more."""
        own = self.visits[row, count] + 1
        for across, place in ((np.s_[row, :], count), (np.s_[::-1, count], DEMAND_BINS - 1 - row)):
            line = self.table[across]
            gap = line[place] - line
            gap[:place], gap[place:] = np.minimum(gap[:place], 0), np.maximum(gap[place:], 0)
            if breaches := np.count_nonzero(gap):
                theirs = own / (own + self.visits[across] + 1)
                line += gap * theirs
                line[place] -= gap @ (1 - theirs) / breaches


class HybridValuer(_TableValuer):
    """The model, and a table of its errors that Sarsa learns. Demand is scaled by the service rate.

    Where servers are slow to start, each reward is credited to the demand that was known when they had to
    be asked for. The table then learns how many are needed to last until more could come.
    """

    def __init__(
        self, utility: ResponseUtility, most: int, rate_per_s: float, max_demand_per_s: float
    ) -> None:
        super().__init__(utility, most, max_demand_per_s)
        self.model, self._first_rate_per_s = ModelValuer(utility, most, rate_per_s), rate_per_s
        self._modelled = np.zeros(most + 1)
        self._past: deque[tuple[int, Floats]] = deque(maxlen=MAX_LAG_DECISIONS + 1)
        self._asked = self._lag = 0
        self._waited: int | None = None  # decisions since it asked for servers that do not serve yet

    def values(self, metrics: Metrics | None) -> Floats:
        assert metrics
        self._modelled = self.model.values(metrics)
        self._observe(metrics, self.model.demand_per_s * self._first_rate_per_s / self.model.rate_per_s)
        return np.asarray(np.maximum.accumulate(self._modelled + self.table[self._row]))

    def exploration(self) -> float:
        """It explores less when servers are slow to start, because a bad choice then lasts longer."""
        return HYBRID_EXPLORATION * self._novelty() / (1 + self._lag) ** 2

    def explore(self, best: int, least: int, most: int, rng: np.random.Generator) -> int:
        return min(max(best + int(rng.choice((-1, 1))), least), most)

    def settle(self, count: int | None) -> None:
        if count is None:
            self._past.clear()
            return
        self._measure_lag(count)
        if self._serving and self._past:
            row, modelled = self._past[-min(self._lag + 1, len(self._past))]
            target = self._reward - modelled[self._serving] + DISCOUNT * self.table[self._row, count]
            near, rates = self._visit(row, self._serving, HYBRID_RATE)
            self.table[near, self._serving] += rates * (target - self.table[near, self._serving])
        self._past.append((self._row, self._modelled))

    def learned(self) -> dict[str, Floats]:
        return super().learned() | self.model.learned() | {"lag": np.array([self._lag], dtype=float)}

    def restore(self, learned: Mapping[str, Floats]) -> None:
        super().restore(learned)
        self.model.restore(learned)
        self._lag = int(learned["lag"][0]) if learned else 0

    def _measure_lag(self, count: int) -> None:
        if self._waited is not None and self._serving >= self._asked:
            self._lag, self._waited = min(self._waited, MAX_LAG_DECISIONS), None
        if count != self._asked:
            grows = count > self._asked > 0
            self._waited = 0 if grows else None
            self._asked = count
        elif self._waited is not None:
            self._waited += 1


def response_valuer(
    method: str, utility: ResponseUtility, most: int, rate_per_s: float, max_demand_per_s: float
) -> Valuer:
    if method == MODEL:
        return ModelValuer(utility, most, rate_per_s)
    return (SarsaValuer if method == SARSA else HybridValuer)(utility, most, rate_per_s, max_demand_per_s)


def _smoothed(before_per_s: float, now_per_s: float) -> float:
    is_noise = abs(now_per_s - before_per_s) < DEMAND_NOISE * before_per_s
    if is_noise:
        return now_per_s + DEMAND_SMOOTHING * (before_per_s - now_per_s)
    return now_per_s
