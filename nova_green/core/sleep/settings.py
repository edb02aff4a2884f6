"""The settings by which hosts sleep and wake."""

from dataclasses import dataclass

from nova_green.core.units import DAY_S, HOUR_S


@dataclass(frozen=True)
class ActivationSettings:
    """The options of [green_activation] with the same names, where each is explained."""

    interval_s: float = 30.0
    min_empty_s: float = 600.0
    min_on_s: float = 1800.0
    min_off_s: float = 300.0
    max_sleep_s: float = 7 * DAY_S
    max_sleeps_per_hour: int | None = None
    max_wakes_per_hour: int | None = None
    burst_history_h: int = 72
    burst_quantile: float = 1.0
    evacuation_reserve: bool = True
    warm_up_s: float = HOUR_S
    lean_burst_quantile: float = 0.8
    lean_bursts: bool = True
