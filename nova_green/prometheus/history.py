"""The past load and watts of hosts, and the CPU use of servers, read in pieces that Prometheus accepts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.units import DAY_S
from nova_green.prometheus.client import Client, Series, TooMuch
from nova_green.prometheus.matching import Matcher, facts_query
from nova_green.prometheus.presets import SERVER_LABEL, Measure, Queries
from nova_green.prometheus.promql import LOOKBACK_S, PART, duration, enclosed, in_parts

MAX_POINTS = 10_000  # of one series in one answer; Prometheus refuses more than 11,000
POINTS_IN_ANSWER = 300_000  # about 10 MB of JSON
USUAL_POINTS = 3000  # a fit remembers no more
LEAST_STEP_S = 300.0
# With a step of whole minutes, a slow scrape could fall between the readings every time.
DRIFT_S = 7.0
FACT_POINTS = 60

Values = NDArray[np.float32]  # one for each time of a period, with NaN in the gaps


class Period(NamedTuple):
    first_s: float
    step_s: float
    points: int

    @property
    def times_s(self) -> Floats:
        return self.first_s + self.step_s * np.arange(self.points, dtype=float)


def period_of(start_s: float, end_s: float, step_s: float | None = None) -> Period:
    """Its times are multiples of the step, so that a second import reads the same points."""
    if step_s is None:
        needed_s = (end_s - start_s) / USUAL_POINTS
        step_s = LEAST_STEP_S if needed_s <= LEAST_STEP_S else 60 * math.ceil(needed_s / 60) + DRIFT_S
    last = math.floor(end_s / step_s)
    first = min(math.ceil(start_s / step_s), last)
    return Period(first * step_s, step_s, last - first + 1)


class History:
    def __init__(
        self,
        client: Client,
        queries: Queries,
        period: Period,
        hosts: Mapping[str, str],
        label: str | None,
        names: Mapping[str, str],
    ) -> None:
        self._client, self._queries, self.period = client, queries, period
        self._most_points = min(max(POINTS_IN_ANSWER // max(len(hosts), 1), 1), MAX_POINTS)
        # Hosts come and go, so their names are gathered from the whole period.
        last_s = float(period.times_s[-1])
        step_s = max((last_s - period.first_s) // FACT_POINTS, LOOKBACK_S)
        steps = int((last_s - period.first_s) // step_s)
        pieces = self._pieces(facts_query(), Period(last_s - steps * step_s, step_s, steps + 1))
        facts = {frozenset(one.labels.items()): one.labels for piece in pieces for one in piece}
        self.matcher = Matcher(hosts, facts.values(), label, names)

    def load(self) -> dict[str, Values]:
        return self._by_host(self._queries.load())

    def power(self) -> Iterator[tuple[Measure, dict[str, Values]]]:
        """From each source in turn, best first.

        Watts count only if they were scraped in the window of the load. A slow scrape therefore leaves
        gaps, and is never paired with the load of ten minutes later.
        """
        # Before Prometheus 3, a range held both of its ends.
        for measure in self._queries.power(self._queries.rate_window_s - 0.001):
            yield measure, self._by_host(measure)

    def busy_cpus(self) -> dict[str, float]:
        """The mean of each server over the time in which it was seen. Prometheus does the adding."""
        # A server that is being migrated shows on two hosts.
        busy = f"max by ({SERVER_LABEL}) ({enclosed(self._queries.guest_cpus())} >= 0 < Inf)"
        step_s, times_s = self.period.step_s, self.period.times_s
        totals: dict[str, dict[str, float]] = {"sum": defaultdict(float), "count": defaultdict(float)}
        done, size = 0, max(int(DAY_S // step_s), 1)
        while done < len(times_s):
            piece_s = times_s[done : done + size]
            window = f"[{duration((len(piece_s) - 0.5) * step_s)}:{duration(step_s)}]"
            query = in_parts({part: f"{part}_over_time({busy}{window})" for part in totals})
            try:
                results = self._client.instant(query, float(piece_s[-1]))
            except TooMuch as error:
                size = _smaller(len(piece_s), error)
                continue
            for labels, value in results:
                if server := labels.get(SERVER_LABEL):
                    totals[labels[PART]][server] += value
            done += len(piece_s)
        return {server: totals["sum"][server] / count for server, count in totals["count"].items()}

    def _by_host(self, measure: Measure) -> dict[str, Values]:
        """A host's series may follow each other, as after a new label. Where two differ, neither counts."""
        found: dict[str, Values] = {}
        for piece in self._pieces(measure.query, self.period):
            for host, series in self.matcher.assign(
                measure.name, ((one.labels, one) for one in piece)
            ).items():
                if not series:
                    continue
                if host not in found:
                    found[host] = np.full(self.period.points, np.nan, dtype=np.float32)
                values, clashes = found[host], []
                for one in series:
                    at = np.rint((one.times_s - self.period.first_s) / self.period.step_s).astype(int)
                    inside = (at >= 0) & (at < len(values)) & (np.abs(one.values) < 1e30)
                    at, new = at[inside], one.values[inside].astype(np.float32)
                    clashes.append(at[~np.isnan(values[at]) & (values[at] != new)])
                    values[at] = new
                if len(clash := np.concatenate(clashes)):
                    values[clash] = np.nan
                    self.matcher.note(f"{measure.name}: {host} has series that differ at the same time")
        return found

    def _pieces(self, query: str, period: Period) -> Iterator[list[Series]]:
        times_s, done, size = period.times_s, 0, self._most_points
        while done < len(times_s):
            piece_s = times_s[done : done + size]
            try:
                piece = self._client.between(query, piece_s[0], piece_s[-1], period.step_s)
            except TooMuch as error:
                size = _smaller(len(piece_s), error)
                continue
            done += len(piece_s)
            yield piece


def _smaller(points: int, error: TooMuch) -> int:
    if points == 1:
        raise error
    return max(points // 4, 1)
