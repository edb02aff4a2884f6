"""What to simulate: a built-in scenario or a TOML file, with flags on top."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.conf import activation, consolidation
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.placement.cheapest import ALL_RULES
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.policy.source import LEARNED
from nova_green.server_models import SERVER_MODELS
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import Fleet, fleet_of, read_fleet
from nova_green_sim.inputs.trace import Trace
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.scenario_file import (
    CHANGES,
    COMMON_KEYS,
    FILE,
    MAX_SEED,
    MIXED_FLEET,
    NUMBER,
    PRODUCTION,
    SWITCH,
    Kind,
    base_of,
    read_fields,
    read_settings,
    with_flags,
)

HOSTS_PER_MODEL = 12
LIMITS = {
    "seed": MAX_SEED,
    "wake_time_s": int(DAY_S),
    "max_hold_s": int(DAY_S),
    "watcher_spare_pct": 1000,
    "watcher_period_s": 10**9,
    "load_limit_pct": 100,
    "cpu_use_pct": 100,
    "price_per_kwh": 10**6,
    "carbon_g_per_kwh": 3000,
    "deferrable_pct": 100,
    "failed_moves_pct": 100,
    "failed_wakes_pct": 100,
    "defer_within_h": 18,  # with a run of 6 h, the day before is then wholly in the past
}
FLAGS = {"wake_time_s": "--wake-time"}

KEYS: dict[str, Kind] = {
    **COMMON_KEYS,
    "cpu_use": FILE,
    "fleet": FILE,
    "activation": ((dict,), "a table of [green_activation] options"),
    "watcher_spare_pct": NUMBER,
    "hold": SWITCH,
    "max_hold_s": NUMBER,
    "consolidate": SWITCH,
    "consolidation": ((dict,), "a table of [green_consolidation] options"),
    "watcher_period_s": NUMBER,
    "load_limit_pct": NUMBER,
    "cpu_use_pct": NUMBER,
    "start": ((datetime, date), "a time without quotes, such as 2026-03-01T00:00:00Z"),
    "steps": SWITCH,
    "price": FILE,
    "carbon": FILE,
    "price_per_kwh": NUMBER,
    "carbon_g_per_kwh": NUMBER,
    "deferrable_pct": NUMBER,
    "defer_within_h": NUMBER,
    "failed_moves_pct": NUMBER,
    "failed_wakes_pct": NUMBER,
}
# Where every vCPU is busy and none is overcommitted, a full host is at 100% and in no trouble.
NO_LOAD_LIMIT = ConsolidationSettings(load_limit_pct=100.0, overload_pct=100.0)


@dataclass(frozen=True)
class Scenario:
    name: str = MIXED_FLEET
    fleet: Path | None = None
    trace: Path | None = None
    policies: tuple[str, ...] = ("spread", "pack", "marginal", "efficient", LEARNED)
    wake_time_s: float = 0.0
    sleep: bool = True
    seed: int = 0
    activation: ActivationSettings = ActivationSettings()  # noqa: RUF009  (it is frozen)
    watcher_spare_pct: float | None = None
    consolidate: bool = False
    consolidation: ConsolidationSettings = NO_LOAD_LIMIT
    watcher_period_s: float | None = None
    base: str = MIXED_FLEET
    cpu_use: Path | None = None
    load_limit_pct: float | None = None  # GreenFilter's
    cpu_use_pct: float | None = None  # of VMs for which the trace has none
    start_s: float | None = None  # the Unix time of the trace's first arrival
    # What each step would save:
    steps: bool = False
    price: Path | None = None
    carbon: Path | None = None
    price_per_kwh: float | None = None
    carbon_g_per_kwh: float | None = None
    deferrable_pct: float = 0.0  # of the short-lived VMs, besides those that the trace marks
    defer_within_h: float = 12.0
    # Whether a request that fits no awake host waits for one, and for how long at most:
    hold: bool = False
    max_hold_s: float = 900.0
    read: Choices = NO_CHOICES
    start_offset_h: float | None = None  # from UTC, if `start` was written with one
    failed_moves_pct: float = 0.0
    failed_wakes_pct: float = 0.0

    @property
    def inputs(self) -> tuple[Path | None, ...]:
        return Path(self.name), self.fleet, self.trace, self.cpu_use, self.price, self.carbon

    @property
    def files(self) -> tuple[Path | None, ...]:
        return *self.inputs, *map(Path, self.policies)

    def load(self) -> tuple[Fleet, Trace]:
        fleet = (
            read_fleet(self.fleet, self.read.of("fleet"))
            if self.fleet
            else fleet_of(SERVER_MODELS, HOSTS_PER_MODEL)
        )
        use = expected_use(fleet) if self.cpu_use_pct is None else self.cpu_use_pct / 100
        if self.trace:
            return fleet, read_trace(self.trace, use, self.read.of("trace"))[1]
        trace = generate(Workload(), fleet, np.random.default_rng(self.seed))
        return fleet, trace._replace(busy_cpus=trace.vcpus * use)


def expected_use(fleet: Fleet) -> float:
    """The weigher's default: under 4:1 overcommit, a vCPU is busy a quarter of the time."""
    return min(1.0, 1 / float(np.median(fleet.vcpus / fleet.cpus)))


BUILT_IN = {
    MIXED_FLEET: Scenario(),
    PRODUCTION: Scenario(
        PRODUCTION, base=PRODUCTION, wake_time_s=300.0, consolidation=ConsolidationSettings()
    ),
}


def find_scenario(name: str, **overrides: Any) -> Scenario:
    """Overrides that are None leave the scenario's own value."""
    if (base := base_of(name)) not in BUILT_IN:
        raise InputError(f"{name}: {base} is a site, but placement needs {' or '.join(BUILT_IN)}")
    given = {key: value for key, value in overrides.items() if value is not None}
    scenario = _read_scenario(Path(name), BUILT_IN[base], given.pop(CHANGES, None))
    moves_are_tuned = scenario.consolidation != BUILT_IN[base].consolidation or scenario.watcher_period_s
    # A flat tariff that is given as a flag stands in place of the scenario's file.
    unset: dict[str, Any] = {
        key.partition("_")[0]: None for key in ("price_per_kwh", "carbon_g_per_kwh") if key in given
    }
    scenario = with_flags(scenario, unset | given)
    for key, most in LIMITS.items():
        if (value := getattr(scenario, key)) is not None and not 0 <= value <= most:
            source = FLAGS.get(key, f"--{key.replace('_', '-')}") if key in given else f"{name}: {key}"
            raise InputError(f"{source} is {value}, but must be from 0 to {most}")
    tuned = scenario.activation != ActivationSettings() or scenario.watcher_spare_pct is not None
    if tuned and not scenario.wake_time_s and "wake_time_s" not in given:
        raise InputError(f"{name}: activation and watcher_spare_pct need a wake_time_s above 0")
    if moves_are_tuned and not (scenario.consolidate or "consolidate" in given):
        raise InputError(f"{name}: consolidation and watcher_period_s need consolidate = true")
    if scenario.max_hold_s != Scenario.max_hold_s and not scenario.hold:
        raise InputError(f"{name}: max_hold_s needs hold = true, or --hold")
    if scenario.watcher_period_s == 0:
        raise InputError(f"{name}: watcher_period_s is 0, but must be above 0")
    if scenario.cpu_use and scenario.base != PRODUCTION:
        raise InputError(
            f"{name}: a file of CPU use needs the {PRODUCTION} scenario, or base = '{PRODUCTION}'"
        )
    return scenario


def _read_scenario(path: Path, base: Scenario, changes: dict[str, Any] | None) -> Scenario:
    fields = read_fields(path, KEYS, (*ALL_RULES, LEARNED), changes)
    if start := fields.pop("start", None):
        start = start if isinstance(start, datetime) else datetime.combine(start, time())
        if not 1973 < start.year < 2128:
            raise InputError(f"{path}: start is {start}, but must be from 1974 to 2127")
        fields["start_s"] = start.replace(tzinfo=start.tzinfo or UTC).timestamp()
        if (offset := start.utcoffset()) is not None:
            fields["start_offset_h"] = offset.total_seconds() / HOUR_S
    for name, options in (("activation", activation.OPTS), ("consolidation", consolidation.OPTS)):
        fields[name] = read_settings(path, name, fields.get(name, {}), options, getattr(base, name))
    return replace(base, name=str(path), **fields)
