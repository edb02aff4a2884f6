"""A report's time axis. A long run is drawn in coarse steps, and in finer ones once the reader zooms in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import DAY_S, HOUR_S

COARSE_POINTS, FINE_POINTS = 600, 9000  # a year by the day and by the hour
# Nothing between an hour and a day, which would blur the day's rhythm without hiding it.
STEPS = {1.0: "second", 10.0: "10 s", 60.0: "minute", 300.0: "5 min", 900.0: "15 min", HOUR_S: "hour"}

Json = dict[str, Any]


def round_step_s(least_s: float) -> float:
    return next((step_s for step_s in STEPS if step_s >= least_s), math.ceil(least_s / DAY_S) * DAY_S)


def rounded(values: Floats) -> list[float | None]:
    """About four digits, which keeps the page small. A missing value is a gap in its line."""
    known = np.isfinite(values)
    digits = 3 - math.floor(math.log10(np.abs(values[known]).max(initial=0.0) or 1.0))
    return np.where(known, values.round(max(digits, 0)), np.array(None)).tolist()


def means(values: Floats, bins: Floats) -> Floats:
    """Of the known values in each bin, where bins are numbered from 0."""
    index, known = bins.astype(np.int64), np.isfinite(values)
    counts = np.bincount(index, known)
    return np.bincount(index, np.where(known, values, 0.0)) / np.where(counts, counts, np.nan)


def highest(values: Floats, bins: Floats) -> Floats:
    tops = np.full(int(bins.max()) + 1, np.nan)
    np.fmax.at(tops, bins.astype(np.int64), values)
    return tops


def lowest(values: Floats, bins: Floats) -> Floats:
    return -highest(-values, bins)


@dataclass(frozen=True)
class TimeAxis:
    span_s: float
    step_s: float  # the longest of the timelines'
    start: datetime | None

    @property
    def unit_s(self) -> float:
        """Plotly counts dates in milliseconds."""
        return 0.001 if self.start else DAY_S if self.span_s > 3 * DAY_S else HOUR_S

    @property
    def origin(self) -> float:
        return (
            (self.start.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() * 1000
            if self.start
            else 0
        )

    @property
    def levels_s(self) -> list[float]:
        """The coarse step, and then the fine one if it differs."""
        least_s = (self.span_s / points for points in (COARSE_POINTS, FINE_POINTS))
        return list(dict.fromkeys(self.step_s if s <= self.step_s else round_step_s(s) for s in least_s))

    def line(
        self, values: Floats, step_s: float, summary: Callable[[Floats, Floats], Floats] = means
    ) -> Json:
        """The part of a trace from which the page's script takes the level that it shows."""
        middles_s = (np.arange(len(values)) + 0.5) * step_s
        return {"levels": [rounded(summary(values, middles_s // s)) for s in self.levels_s]}

    def layout(self) -> Json:
        if not self.start:
            unit = "Days" if self.unit_s == DAY_S else "Hours"
            return {"title": {"text": f"{unit} from the start"}, "hoverformat": ".2f"}
        # No year: a typical year's is made up.
        stops = ((DAY_S * 1000 - 1, "%H:%M<br>%-d %b"), (28 * DAY_S * 1000, "%-d %b"), (None, "%b"))
        return {
            "type": "date",
            "hoverformat": "%-d %b %H:%M",
            "tickformatstops": [{"dtickrange": [None, most], "value": text} for most, text in stops],
        }

    def settings(self) -> Json:
        """What the page's script needs."""
        names = {**STEPS, DAY_S: "day"}
        levels = [
            {"dx": s / self.unit_s, "name": names.get(s, f"{s / DAY_S:g} days" if s > DAY_S else f"{s:g} s")}
            for s in self.levels_s
        ]
        return {"range": [self.origin, self.origin + self.span_s / self.unit_s], "levels": levels}
