"""A period's accounts, added up by day, month, zone or cause, in energy, money and carbon."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nova_green.accounts.hours import ACCOUNT, saved_by_cause
from nova_green.accounts.rates import Kind, Rates
from nova_green.core.arrays import Floats
from nova_green.core.units import HOUR_S

DIGITS = 6

Row = dict[str, Any]
Part = Callable[[Floats], Floats]  # picks from an array that is by zone, day and hour


class Statement:
    def __init__(self, rates: Rates, zone: str | None = None) -> None:
        self._days = rates.days
        self._zones = [name for name in rates.zones if zone in (None, name)]
        hours = [rates.zones[name] for name in self._zones]
        sums = {name: np.array([one.accounts[name] for one in hours]) for name in ACCOUNT.names or ()}
        self._sums = sums | {"deferral_kwh": np.array([one.noted["deferral_kwh"] for one in hours])}
        self._by_cause = saved_by_cause(self._sums)
        self._saved_kwh = np.sum(list(self._by_cause.values()), axis=0)
        price, carbon, self._pue = (
            np.array([rates.hourly(kind, name) for name in self._zones]) for kind in Kind
        )
        self._per_kwh = {
            "kwh": np.ones_like(price),
            "money": price * self._pue,
            "co2_kg": carbon * self._pue / 1000,
        }

    @property
    def applies_pue(self) -> bool:
        return bool(((self._pue != 1) & (self._sums["covered_s"] > 0)).any())

    def unrated_share(self, unit: str) -> float:
        """Of the energy, for `money` or `co2_kg`."""
        used_kwh = self._sums["used_kwh"]
        return float(used_kwh[np.isnan(self._per_kwh[unit])].sum() / used_kwh.sum())

    def total(self) -> Row | None:
        return self._row(lambda values: values)

    def rows(self, by: str) -> list[Row]:
        """One for each day, month, zone or cause that has accounts."""
        if not (total := self.total()):
            return []
        if by == "cause":
            return [{by: cause} | self._of_cause(total, kwh) for cause, kwh in self._by_cause.items()]
        if by == "zone":
            found = {zone: self._row(_at(np.s_[at : at + 1])) for at, zone in enumerate(self._zones)}
        else:
            names = self._days.astype("datetime64[D]").astype(
                "datetime64[D]" if by == "day" else "datetime64[M]"
            )
            keys, starts, counts = np.unique(names, return_index=True, return_counts=True)
            found = {
                str(key): self._row(_at(np.s_[:, start : start + count]))
                for key, start, count in zip(keys, starts, counts, strict=True)
            }
        return [{by: key} | row for key, row in found.items() if row]

    def _row(self, part: Part) -> Row | None:
        sums = {name: part(values) for name, values in self._sums.items()}
        if not (used_kwh := float(sums["used_kwh"].sum())):
            return None
        row = {
            "hours": sums["covered_s"].max(axis=0).sum() / HOUR_S,
            "baseline_kwh": sums["baseline_kwh"].sum() + sums["deferral_kwh"].sum(),
            "used_kwh": used_kwh,
            "metered_share": min(sums["metered_kwh"].sum() / used_kwh, 1.0),
        }
        for unit, all_rates in self._per_kwh.items():
            per_kwh = part(all_rates)
            saved = _worth(part(self._saved_kwh), per_kwh, sums)
            # The errors of a curve or a meter last, so those of the hours do not cancel.
            error = _worth(sums["error_kwh"], np.abs(per_kwh), sums) or 0.0
            row[f"saved_{unit}"] = saved
            row[f"saved_low_{unit}"] = None if saved is None else saved - error
            row[f"saved_high_{unit}"] = None if saved is None else saved + error
            row[f"would_save_{unit}"] = _worth(sums["would_save_kwh"], per_kwh, sums)
        return _rounded(row)

    def _of_cause(self, total: Row, saved_kwh: Floats) -> Row:
        saved = {f"saved_{unit}": _worth(saved_kwh, rate, self._sums) for unit, rate in self._per_kwh.items()}
        return dict.fromkeys(total) | {"hours": total["hours"]} | _rounded(saved)


def _at(index: Any) -> Part:
    return lambda values: values[index]


def _worth(energy_kwh: Floats, per_kwh: Floats, sums: Mapping[str, Floats]) -> float | None:
    """Of the hours that have a rate, or None if none of the accounts' hours has."""
    is_rated = ~np.isnan(per_kwh)
    return float((energy_kwh * per_kwh)[is_rated].sum()) if sums["covered_s"][is_rated].any() else None


def _rounded(row: Row) -> Row:
    return {name: None if value is None else round(float(value), DIGITS) + 0.0 for name, value in row.items()}
