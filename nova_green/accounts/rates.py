"""The price, the carbon factor and the PUE of each hour. They are applied when someone asks."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.accounts.hours import ACCOUNT, HOURS, NOTED, Records
from nova_green.core.arrays import Floats

EVERY_ZONE = ""


class Kind(enum.StrEnum):
    PRICE = "price_per_kwh"
    CARBON = "carbon_g_per_kwh"
    PUE = "pue"


class DatedRate(NamedTuple):
    """It holds until the next one of the same kind and zone."""

    kind: str
    zone: str
    since_day: int
    value: float


class Rate(NamedTuple):
    price_per_kwh: float | None
    carbon_g_per_kwh: float | None
    pue: float


class ZoneHours(NamedTuple):
    """A row for each day of a period, and a column for each hour."""

    accounts: Records
    noted: Records

    @classmethod
    def empty(cls, days: int) -> "ZoneHours":
        return cls(np.zeros((days, HOURS), ACCOUNT), np.zeros((days, HOURS), NOTED))


class Rates:
    """For the days from `first_day` to `last_day`."""

    def __init__(
        self,
        first_day: int,
        last_day: int,
        zones: Mapping[str, ZoneHours],
        dated: Sequence[DatedRate],
        currency: str | None,
        default_carbon_g_per_kwh: float | None,
    ) -> None:
        self.first_day, self.zones, self.currency = first_day, zones, currency
        self.days = np.arange(first_day, last_day + 1)
        self._dated = sorted(dated)
        self._defaults = {Kind.CARBON: default_carbon_g_per_kwh, Kind.PUE: 1.0}
        self._hourly: dict[tuple[Kind, str], Floats] = {}

    def hourly(self, kind: Kind, zone: str) -> Floats:
        """By day and hour, or NaN. The most specific source that has a value wins."""
        if (kind, zone) not in self._hourly:
            values = np.full((len(self.days), HOURS), self._defaults.get(kind), float)
            own = self._set_for(kind, zone) if zone != EVERY_ZONE else np.nan
            for source in (self._set_for(kind, EVERY_ZONE), self._signal(kind, zone), own):
                values = np.where(np.isnan(source), values, source)
            self._hourly[kind, zone] = values
        return self._hourly[kind, zone]

    def mean(self, zone: str, first_day: int, last_day: int) -> Rate:
        """Weighted by the zone's energy. A rate that is missing for most of that energy is None."""
        days = slice(max(first_day - self.first_day, 0), max(last_day - self.first_day + 1, 0))
        weights = np.ones((len(self.days), HOURS))[days]
        if zone in self.zones and (used_kwh := self.zones[zone].accounts["used_kwh"][days]).any():
            weights = used_kwh

        def mean_of(kind: Kind) -> float | None:
            values = self.hourly(kind, zone)[days]
            known = weights * ~np.isnan(values)
            if not known.sum() > weights.sum() / 2:
                return None
            return float((np.nan_to_num(values) * known).sum() / known.sum())

        return Rate(mean_of(Kind.PRICE), mean_of(Kind.CARBON), mean_of(Kind.PUE) or 1.0)

    def _set_for(self, kind: Kind, zone: str) -> Floats:
        rates = [rate for rate in self._dated if (rate.kind, rate.zone) == (kind, zone)]
        values = np.array([np.nan, *(rate.value for rate in rates)])
        return values[np.searchsorted([rate.since_day for rate in rates], self.days, "right"), None]

    def _signal(self, kind: Kind, zone: str) -> Floats | float:
        if zone not in self.zones or kind == Kind.PUE:
            return np.nan
        noted, name = self.zones[zone].noted, "price" if kind == Kind.PRICE else "carbon"
        return noted[name] / np.where(noted[f"{name}_s"] > 0, noted[f"{name}_s"], np.nan)
