"""What `headroom show` and `burst list` show."""

from collections.abc import Sequence
from typing import Any

from nova_green.core.arrays import Floats
from nova_green.core.sleep import headroom
from nova_green.core.sleep.bursts import Burst
from nova_green.core.sleep.headroom import Demand
from nova_green.core.sleep.planner import Fleet

MAX_ROWS = 500


def describe_demands(fleet: Fleet, demands: Sequence[Demand]) -> list[dict[str, Any]]:
    """Those that are shortest of capacity come first."""
    capacity, rows = fleet.capacity, []
    fit_by_size: dict[bytes, Floats] = {}
    for demand in (one for one in demands if not one.efficient):
        if (key := demand.size.tobytes()) not in fit_by_size:
            fit_by_size[key] = headroom.pieces_that_fit(capacity, demand.size, capacity.total - capacity.used)
        amounts = zip(capacity.resources, demand.size.tolist(), strict=True)
        rows.append(
            {
                "reason": demand.reason,
                "size": {resource: round(amount, 2) for resource, amount in amounts if amount},
                "wanted": float(demand.pieces),
                "free": float(fit_by_size[key] @ (demand.hosts & fleet.awake)),
            }
        )
    return sorted(rows, key=lambda row: row["free"] - row["wanted"])[:MAX_ROWS]  # type: ignore[operator]


def describe_bursts(bursts: Sequence[Burst]) -> list[dict[str, Any]]:
    """The largest come first."""

    def size(burst: Burst) -> tuple[float, float]:
        return burst.rise.get("VCPU", 0.0) + burst.rise.get("PCPU", 0.0), burst.rise.get("MEMORY_MB", 0.0)

    return [burst._asdict() for burst in sorted(bursts, key=size, reverse=True)[:MAX_ROWS]]
