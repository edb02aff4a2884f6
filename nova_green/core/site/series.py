"""A signal as a series in time, such as tomorrow's prices."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask

COVERED_SHARE = 0.95  # of a span, for its mean to be known


class Series(NamedTuple):
    """Periods in order, which do not overlap. There may be gaps between them."""

    start_s: Floats
    end_s: Floats
    values: Floats

    @classmethod
    def of(cls, periods: Iterable[tuple[float, float, float]]) -> "Series":
        """From (start, end, value) in any order. A period ends where the next begins, at the latest."""
        start_s, end_s, values = np.array(sorted(set(periods)), dtype=float).reshape(-1, 3).T
        if (np.diff(start_s) == 0).any():
            raise ValueError("it has different values for the same time")
        end_s[:-1] = np.minimum(end_s[:-1], start_s[1:])
        return cls(start_s, end_s, values).where((end_s > start_s) & np.isfinite(end_s - start_s + values))

    def where(self, kept: Mask) -> "Series":
        return Series._make(part[kept] for part in self)

    def at(self, time_s: float) -> float | None:
        period = self.start_s.searchsorted(time_s, side="right") - 1
        return float(self.values[period]) if period >= 0 and time_s < self.end_s[period] else None

    def means(self, from_s: Floats, to_s: Floats) -> Floats:
        """NaN for a span that is not covered."""
        shared_s = np.minimum(to_s[:, None], self.end_s) - np.maximum(from_s[:, None], self.start_s)
        covered_s = shared_s.clip(0).sum(axis=1)
        is_known = covered_s >= COVERED_SHARE * (to_s - from_s)
        return shared_s.clip(0) @ self.values / np.where(is_known, covered_s, np.nan)
