"""What hosts are told of their site: its rank, for the weigher, and its carbon intensity."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.db import sites
from nova_green.db.database import Database
from nova_green.stats import SILENT_SITE

FRESH_S = 2.0
# Sites whose tariffs are this close share a rank, and the hosts' efficiency decides between them.
TARIFF_STEP = 0.1


def site_ranks(statuses: Mapping[str, Any], now_s: float) -> dict[str, int]:
    """By zone, from 0: first those with solar power to spare, and then by tariff where tariffs compare."""
    zoned = [status for status in statuses.values() if status["zone"]]
    heard = {
        status["zone"]: status["supply"]
        for status in zoned
        if status.get("supply") and sites.is_current(status, now_s) and status["state"] != "redline"
    }
    ranks = {status["zone"]: 0 if status["zone"] in heard else SILENT_SITE for status in zoned}
    on_grid = {zone: one for zone, one in heard.items() if one["solar_w"] <= one["it_w"]}
    comparable = len({one["tariff_unit"] for one in on_grid.values()}) == 1
    rank, limit = 0, -math.inf
    for tariff, zone in sorted((one["tariff"] * comparable, zone) for zone, one in on_grid.items()):
        if tariff > limit:
            rank, limit = rank + 1, tariff + TARIFF_STEP * abs(tariff)
        ranks[zone] = rank
    return ranks


def site_carbons(statuses: Mapping[str, Any], now_s: float) -> dict[str | None, float]:
    """Grams a kWh by zone, where None is a site that has every host."""
    signals = {status["zone"]: status["signals"].get("carbon") for status in statuses.values()}
    return {zone: float(one["value"]) for zone, one in signals.items() if one and sites.is_fresh(one, now_s)}


class SiteNews:
    """From the database, since any controller may be the one that a host reports to."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self._latest: tuple[float, dict[str, int], dict[str | None, float]] = -math.inf, {}, {}

    def of(self, zone: str) -> dict[str, float]:
        """The fields of a reply that are known."""
        now_s = self._clock()
        if abs(now_s - self._latest[0]) > FRESH_S:
            statuses = sites.load_statuses(self._database)
            self._latest = now_s, site_ranks(statuses, now_s), site_carbons(statuses, now_s)
        _, ranks, carbons = self._latest
        news = {"site_rank": ranks.get(zone), "carbon_g_per_kwh": carbons.get(zone, carbons.get(None))}
        return {key: value for key, value in news.items() if value is not None}
