"""What site to simulate: `parasol` or a TOML file based on it, with flags on top."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from dateutil import parser as dates

from nova_green.conf import activation
from nova_green.core.site.solar_rule import SOLAR_RULE
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.policy.source import LEARNED
from nova_green_sim.inputs.fleet import read_fleet
from nova_green_sim.scenario_file import (
    CHANGES,
    COMMON_KEYS,
    FILE,
    FORECAST_INPUTS,
    MAX_SEED,
    NUMBER,
    PARASOL,
    SWITCH,
    WHOLE,
    Kind,
    base_of,
    read_fields,
    read_settings,
    with_flags,
)

FIFO, LP = "fifo", "lp"
POLICIES = (FIFO, LP, SOLAR_RULE, LEARNED)
ENERGY, CARBON, COST = OBJECTIVES = "energy", "carbon", "cost"
PARASOL_SOLAR_SHARE = 6500 / 4160  # of the hosts' peak watts
# Kept out of training, so that a policy can be judged on them.
TEST_DAYS = {"07-02": "sunny, hot", "05-04": "sunny, cool", "07-23": "dull, hot", "05-25": "dull, cool"}
TEST_TRACE_DAY = 5

TEXT: Kind = ((str,), "text in quotes")
# Each number's type and bounds.
NUMBERS: dict[str, tuple[Kind, float, float]] = {
    "seed": (WHOLE, 0, MAX_SEED),
    "hosts": (WHOLE, 4, 10_000),
    "cores": (WHOLE, 1, 512),
    "idle_w": (NUMBER, 0, 10_000),
    "peak_w": (NUMBER, 1, 10_000),
    "wake_time_s": (NUMBER, 0, int(HOUR_S)),
    "solar_kw": (NUMBER, 0, 10**6),
    "load": (NUMBER, 0, 1),
    "deferrable": (NUMBER, 0, 1),
    "max_run_h": (NUMBER, 0.01, 10_000),
    "trace_day": (WHOLE, 1, 100_000),
    "failures_per_host_year": (NUMBER, 0, 1000),
    "urgent_penalty": (NUMBER, 0, 1000),
}
KEYS: dict[str, Kind] = {
    **COMMON_KEYS,
    **dict.fromkeys(("fleet", "weather", "pv", "carbon", "price", "room"), FILE),
    **{key: kind for key, (kind, _, _) in NUMBERS.items()},
    **dict.fromkeys(FORECAST_INPUTS, FILE),
    "synthetic_forecast": SWITCH,
    "faithful": SWITCH,
    "activation": ((dict,), "a table of [green_activation] options"),
    "objective": TEXT,
    "day": ((str, date), 'a day such as "07-02"'),
    "deadlines_h": ((list,), "a list of hours"),
}
MAX_DEADLINE_H = 168


@dataclass(frozen=True)
class SleepSettings(ActivationSettings):
    """The options of [green_activation] in the faithful mode. These suit hosts that wake in seconds."""

    interval_s: float = 15.0
    min_empty_s: float = 30.0
    min_on_s: float = 0.0
    min_off_s: float = 0.0
    max_sleeps_per_hour: int | None = 1000
    max_wakes_per_hour: int | None = 1000
    evacuation_reserve: bool = False
    lean_bursts: bool = False
    settle_s: float = 15.0


@dataclass(frozen=True)
class SiteScenario:
    name: str = PARASOL
    base: str = PARASOL
    fleet: Path | None = None  # of one model, in place of hosts, cores, idle_w and peak_w
    weather: Path | None = None
    trace: Path | None = None
    pv: Path | None = None
    carbon: Path | None = None
    price: Path | None = None
    room: Path | None = None
    objective: str = ENERGY
    policies: tuple[str, ...] = POLICIES
    seed: int = 0
    hosts: int = 32
    cores: int = 8
    idle_w: float = 20.0
    peak_w: float = 130.0
    wake_time_s: float = 15.0
    sleep: bool = True
    solar_kw: float | None = None  # by default, a measured array as it is, or Parasol's for these hosts
    load: float = 0.5
    deferrable: float = 0.75
    deadlines_h: tuple[float, ...] = (12.0,)
    max_run_h: float = 6.0
    day: str | None = None  # as MM-DD
    trace_day: int | None = None
    failures_per_host_year: float = 0.0
    urgent_penalty: float = 1.0  # in training, times the usual weight of urgent jobs' waits
    read: Choices = NO_CHOICES
    weather_forecast: Path | None = None
    pv_forecast: Path | None = None
    carbon_forecast: Path | None = None
    price_forecast: Path | None = None
    synthetic_forecast: bool = False  # made from the outcome, for each signal that no file forecasts
    faithful: bool = False  # run the controller's own planners, and not the fast engine
    activation: SleepSettings = SleepSettings()

    @property
    def inputs(self) -> tuple[Path, ...]:
        paths = (
            Path(self.name),
            self.fleet,
            self.weather,
            self.trace,
            self.pv,
            self.carbon,
            self.price,
            self.room,
            *(getattr(self, key) for key in FORECAST_INPUTS),
        )
        return tuple(path for path in paths if path)

    @property
    def title(self) -> str:
        """Without directories, since reports and policy files are handed on."""
        return ", ".join(path.name for path in self.inputs)


def find_site_scenario(name: str, **overrides: Any) -> SiteScenario:
    """Overrides that are None leave the scenario's own value."""
    if (base := base_of(name)) != PARASOL:
        raise InputError(f"{name}: {base} has no site: give {PARASOL}, or a file with base = '{PARASOL}'")
    given = {key: value for key, value in overrides.items() if value is not None}
    fields = read_fields(Path(name), KEYS, POLICIES, given.pop(CHANGES, None))
    table = fields.pop("activation", {})
    settings = read_settings(Path(name), "activation", table, activation.OPTS, SleepSettings())
    scenario = with_flags(SiteScenario(name, **fields, activation=settings), given)
    if table and not scenario.faithful:
        raise InputError(f"{name}: activation needs faithful = true, or --faithful")
    if scenario.faithful and scenario.failures_per_host_year:
        raise InputError(f"{name}: the faithful mode has no failures, so failures_per_host_year must be 0")
    if not 1 <= settings.interval_s <= SLOT_S or SLOT_S % settings.interval_s:
        raise InputError(
            f"{name}: activation.interval_s must be at least 1, and divide a slot of {SLOT_S:g} s"
        )
    if scenario.fleet:
        hosts = _hosts_of(scenario.fleet, scenario.read.of("fleet"))
        scenario = replace(scenario, **{key: given.get(key, value) for key, value in hosts.items()})

    def refusal(key: str, rule: str) -> InputError:
        source = f"--{key.removesuffix('_s').replace('_', '-')}" if key in given else f"{name}: {key}"
        return InputError(f"{source} is {getattr(scenario, key)!r}, but must be {rule}")

    for key, (_, least, most) in NUMBERS.items():
        if (value := getattr(scenario, key)) is not None and not least <= value <= most:
            raise refusal(key, f"from {least} to {most}")
    if scenario.idle_w >= scenario.peak_w:
        raise refusal("idle_w", "below peak_w")
    if not all(type(hours) in (int, float) and 0 < hours <= MAX_DEADLINE_H for hours in scenario.deadlines_h):
        raise refusal("deadlines_h", f"a list of hours, each above 0 and at most {MAX_DEADLINE_H}")
    if not (scenario.load or scenario.trace):
        raise refusal("load", "above 0 where there is no trace")
    if (objective := scenario.objective.lower()) not in OBJECTIVES:
        raise refusal("objective", " or ".join(OBJECTIVES))
    if not {ENERGY: True, CARBON: scenario.carbon, COST: scenario.price}[objective]:
        raise InputError(f"the objective {objective} needs --{'price' if objective == COST else CARBON} FILE")
    for signal in ("pv", "carbon", "price"):
        if getattr(scenario, f"{signal}_forecast") and not getattr(scenario, signal):
            raise InputError(f"--{signal}-forecast needs --{signal} FILE, with what really happened")
    try:
        day = scenario.day and _month_and_day(str(scenario.day))
    except (ValueError, OverflowError) as error:
        raise refusal("day", "a month and then a day, such as 07-02, or a date such as '2 July'") from error
    return replace(scenario, objective=objective, day=day, deadlines_h=tuple(scenario.deadlines_h))


def _hosts_of(path: Path, choices: Choices) -> dict[str, Any]:
    fleet = read_fleet(path, choices)
    if (fleet.curves_w != fleet.curves_w[0]).any() or (fleet.cpus != fleet.cpus[0]).any():
        raise InputError(f"{path}: has several server models, but a site's hosts are all alike")
    idle_w, *_, peak_w = fleet.curves_w[0].tolist()
    return {"hosts": len(fleet.cpus), "cores": int(fleet.cpus[0]), "idle_w": idle_w, "peak_w": peak_w}


def _month_and_day(text: str) -> str:
    if not re.fullmatch(r"(\d{4}-)?\d\d?-\d\d?|(?=.*\d).*[a-z]{3}.*", text.strip().lower()):
        raise ValueError("the order of month and day is unknown")
    leap_year = "2000-" if re.fullmatch(r"\d\d?-\d\d?", text.strip()) else ""
    return f"{dates.parse(leap_year + text.strip(), default=dates.parse('2000-01-01')):%m-%d}"
