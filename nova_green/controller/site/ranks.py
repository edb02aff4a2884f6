"""What hosts are told of their site: its rank, for the weigher, and its carbon intensity."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.db import sites
from nova_green.db.database import Database
from nova_green.stats import SILENT_SITE

FRESH_S = 2.0  # how long the statuses that were read from the database are reused
# Sites whose tariffs are this close share a rank, and the hosts' efficiency decides between them.
TARIFF_STEP = 0.1


def site_ranks(statuses: Mapping[str, Any], now_s: float) -> dict[str, int]:
    """The rank of each zone, where 0 is best. Surplus solar power comes first, and then the lowest tariff."""
    zoned = [status for status in statuses.values() if status["zone"]]
    supplies = {status["zone"]: status["supply"] for status in zoned if _can_be_ranked(status, now_s)}
    ranks = {status["zone"]: 0 if status["zone"] in supplies else SILENT_SITE for status in zoned}
    on_grid = {zone: supply for zone, supply in supplies.items() if supply["solar_w"] <= supply["it_w"]}
    # Tariffs in different units cannot be compared, so those sites share one rank.
    same_unit = len({supply["tariff_unit"] for supply in on_grid.values()}) == 1
    tariffs = [(supply["tariff"] if same_unit else 0.0, zone) for zone, supply in on_grid.items()]
    rank, limit = 0, -math.inf
    for tariff, zone in sorted(tariffs):
        if tariff > limit:
            rank, limit = rank + 1, tariff + TARIFF_STEP * abs(tariff)
        ranks[zone] = rank
    return ranks


def _can_be_ranked(status: Mapping[str, Any], now_s: float) -> bool:
    return bool(status.get("supply")) and sites.is_current(status, now_s) and status["state"] != "redline"


def site_carbons(statuses: Mapping[str, Any], now_s: float) -> dict[str | None, float]:
    """The carbon intensity of each zone, in g/kWh. The zone None is a site that has every host."""
    signals = {status["zone"]: status["signals"].get("carbon") for status in statuses.values()}
    return {zone: float(one["value"]) for zone, one in signals.items() if one and sites.is_fresh(one, now_s)}


class SiteInfo:
    """Reads the database, because a host may report to a controller that does not lead."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self._latest: tuple[float, dict[str, int], dict[str | None, float]] = -math.inf, {}, {}

    def for_zone(self, zone: str) -> dict[str, float]:
        """The fields for the reply to a host's report. One that is not known is left out."""
        now_s = self._clock()
        if abs(now_s - self._latest[0]) > FRESH_S:
            statuses = sites.load_statuses(self._database)
            self._latest = now_s, site_ranks(statuses, now_s), site_carbons(statuses, now_s)
        _, ranks, carbons = self._latest
        fields = {"site_rank": ranks.get(zone), "carbon_g_per_kwh": carbons.get(zone, carbons.get(None))}
        return {key: value for key, value in fields.items() if value is not None}
