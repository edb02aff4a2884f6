"""What federation to simulate: `multisite` or a TOML file based on it, with flags on top."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.policy.source import LEARNED
from nova_green_sim.scenario_file import (
    CHANGES,
    COMMON_KEYS,
    FILE,
    MAX_SEED,
    MULTISITE,
    NUMBER,
    WHOLE,
    Kind,
    own_scenario,
    read_fields,
)

RANDOM, GREEN_OPT, GREEN_EFFICIENT = RULES = "random", "green-opt", "green-efficient"
POLICIES = (*RULES, LEARNED)
MAX_SITE_HOSTS = 500

# Each number's type and bounds.
NUMBERS: dict[str, tuple[Kind, float, float]] = {
    "seed": (WHOLE, 0, MAX_SEED),
    "sites": (WHOLE, 2, 50),
    "hosts": (WHOLE, 1, MAX_SITE_HOSTS),
    "workflows": (WHOLE, 1, 20_000),
    "workflows_per_day": (NUMBER, 1, 10**6),
    "solar_share": (NUMBER, 0, 100),
    "zones_h": (NUMBER, 0, 24),
    "within_gb_per_s": (NUMBER, 0.001, 1000),
    "between_gb_per_s": (NUMBER, 0.001, 1000),
    "transfer_w": (NUMBER, 0, 10**6),
}
KEYS: dict[str, Kind] = {
    **{key: COMMON_KEYS[key] for key in ("base", "trace", "policies", "read")},
    "fleet": FILE,
    "pv": FILE,
    **{key: kind for key, (kind, _, _) in NUMBERS.items()},
}


@dataclass(frozen=True)
class MultisiteScenario:
    name: str = MULTISITE
    base: str = MULTISITE
    trace: Path | None = None  # a workflow, or a directory of them
    fleet: Path | None = None  # the hosts of every site
    pv: Path | None = None
    policies: tuple[str, ...] = POLICIES
    seed: int = 0
    sites: int = 10
    hosts: int = 25  # at each site, drawn from the paper's Table II
    workflows: int = 1000
    workflows_per_day: float = 1000.0  # so that a run meets every hour of each site's day
    solar_share: float = 0.5  # the arrays' mean output over the mean demand
    zones_h: float = 24.0  # the sites' clocks are drawn from a span this wide
    within_gb_per_s: float = 1.0  # Table II's most common bandwidth
    between_gb_per_s: float = 0.125  # a link of 1 Gbit/s
    transfer_w: float = 100.0  # while data moves; the paper gives no figure
    read: Choices = NO_CHOICES

    @property
    def inputs(self) -> tuple[Path, ...]:
        return tuple(path for path in (Path(self.name), self.trace, self.fleet, self.pv) if path)

    @property
    def title(self) -> str:
        """Without directories, since reports and policy files are handed on."""
        return ", ".join(path.name for path in self.inputs)


def find_multisite_scenario(name: str, **overrides: Any) -> MultisiteScenario:
    """Overrides that are None leave the scenario's own value."""
    scenario = own_scenario(MultisiteScenario(name), MULTISITE, KEYS, NUMBERS, POLICIES, overrides)
    if {"hosts", "fleet"} <= read_fields(Path(name), KEYS, POLICIES, overrides.get(CHANGES)).keys():
        raise InputError(f"{name}: has both hosts and fleet, but the fleet gives the number of hosts")
    return scenario
