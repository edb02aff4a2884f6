"""The `pools` scenario, and files that stand on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nova_green.core.pools.methods import METHODS
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green_sim.scenario_file import COMMON_KEYS, MAX_SEED, NUMBER, POOLS, WHOLE, own_scenario

RANDOM, STATIC, BOUND = "random", "static", "bound"
POLICIES = (RANDOM, STATIC, *METHODS, BOUND)
BATCH_UTILITY = (-20.0, 8.0, 34.0, 58.0, 80.0, 100.0)  # the paper's
LIMITS = {
    "seed": (WHOLE, 0, MAX_SEED),
    "servers": (WHOLE, 2, 12),
    "applications": (WHOLE, 2, 4),
    "days": (WHOLE, 1, 14),
    "max_demand_per_s": (NUMBER, 1, 5000),
    "service_rate_per_s": (NUMBER, 1, 5000),
    "delay_s": (NUMBER, 0, int(HOUR_S)),
    "drift": (NUMBER, 0, 0.9),
    "switch_cost": (NUMBER, 0, 1000),
}
KEYS = {key: COMMON_KEYS[key] for key in ("base", "trace", "policies", "read")} | {
    "day": ((str,), "MM-DD in quotes")
}


@dataclass(frozen=True)
class PoolsScenario:
    name: str = POOLS
    trace: Path | None = None
    day: str | None = None  # the first of the trace
    policies: tuple[str, ...] = POLICIES
    seed: int = 0
    servers: int = 5
    applications: int = 2  # one is the batch pool
    days: int = 1
    max_demand_per_s: float = 325.0
    service_rate_per_s: float = 100.0
    delay_s: float = 0.0
    drift: float = 0.0  # the share by which the service rate rises and falls in a day
    switch_cost: float | None = None  # None for each method's own
    read: Choices = NO_CHOICES

    @property
    def inputs(self) -> tuple[Path | None, ...]:
        return Path(self.name), self.trace


def find_pools_scenario(name: str | None, **overrides: Any) -> PoolsScenario:
    """An override of None was not given."""
    scenario = own_scenario(PoolsScenario(name or POOLS), POOLS, KEYS, LIMITS, POLICIES, overrides)
    for policy in scenario.policies:
        if policy not in POLICIES:
            raise InputError(f"{Path(policy).name}: not one of {', '.join(POLICIES)}")
    if scenario.applications > scenario.servers:
        raise InputError(f"{name}: there are more applications than servers")
    if scenario.day and not scenario.trace:
        raise InputError("a day needs a trace")
    return scenario
