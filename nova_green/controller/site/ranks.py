"""Which site is the greenest now. Hosts are told, and pass it on to the weigher."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.db import sites
from nova_green.db.database import Database
from nova_green.db.facts import VIEWS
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


class SiteRanks:
    """From the database, since any controller may be the one that a host reports to."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self._latest: tuple[float, dict[str, int]] = -math.inf, {}

    def of(self, host: str) -> int | None:
        now_s = self._clock()
        if abs(now_s - self._latest[0]) > FRESH_S:
            self._latest = now_s, site_ranks(sites.load_statuses(self._database), now_s)
        ranks = self._latest[1]
        view = VIEWS.load(self._database, [host]).get(host) if ranks else None
        return ranks.get(view.zone or "") if view else None
