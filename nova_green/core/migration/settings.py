"""The settings by which servers are moved."""

from dataclasses import dataclass

from nova_green.core.units import DAY_S


@dataclass(frozen=True)
class ConsolidationSettings:
    """The options of [green_consolidation] with the same names, where each is explained."""

    plan_interval_s: float = 600.0
    max_concurrent_moves: int = 4
    max_moves_per_hour: int = 120
    max_moves_per_server_per_day: int = 2
    min_gain_wh: float = 50.0
    horizon_s: float = DAY_S
    load_limit_pct: float = 80.0
    overload_pct: float = 90.0
    overload_s: float = 900.0
    rebalance: bool = True
    cold_migration: bool = False
