"""What to simulate: a built-in scenario or a TOML file, with flags on top."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.core.placement import RULES
from nova_green.demo.fleet import SERVER_MODELS
from nova_green.errors import InputError
from nova_green.policy.file import LEARNED
from nova_green_sim.fleet import Fleet, fleet_of, read_fleet
from nova_green_sim.trace import Trace, read_trace
from nova_green_sim.workload import Workload, generate

MIXED_FLEET = "mixed-fleet"
HOSTS_PER_MODEL = 12
FORMAT_VERSION = 1
MAX_SCENARIO_BYTES = 64 * 2**10
MAX_SEED = 2**32 - 1

# Each key of a scenario file, the types that it takes, and their name in a message.
KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    "fleet": ((str,), "a file name in quotes"),
    "trace": ((str,), "a file name in quotes"),
    "policies": ((list,), "a list of names"),
    "wake_time_s": ((int, float), "a number"),
    "sleep": ((bool,), "true or false"),
    "seed": ((int,), "a whole number"),
}


@dataclass(frozen=True)
class Scenario:
    name: str = MIXED_FLEET
    fleet: Path | None = None
    trace: Path | None = None
    policies: tuple[str, ...] = ("spread", "pack", "marginal", "efficient", LEARNED)
    wake_time_s: float = 0.0
    sleep: bool = True
    seed: int = 0

    @property
    def files(self) -> tuple[Path | None, ...]:
        return Path(self.name), self.fleet, self.trace, *map(Path, self.policies)

    def load(self) -> tuple[Fleet, Trace]:
        fleet = read_fleet(self.fleet) if self.fleet else fleet_of(SERVER_MODELS, HOSTS_PER_MODEL)
        if self.trace:
            return fleet, read_trace(self.trace)[1]
        return fleet, generate(Workload(), fleet, np.random.default_rng(self.seed))


def find_scenario(name: str, **overrides: Any) -> Scenario:
    """Overrides that are None leave the scenario's own value."""
    given = {key: value for key, value in overrides.items() if value is not None}
    scenario = replace(Scenario() if name == MIXED_FLEET else _read_scenario(Path(name)), **given)
    if scenario.wake_time_s != 0:
        source = "--wake-time" if "wake_time_s" in given else f"{name}: wake_time_s"
        raise InputError(f"{source} is {scenario.wake_time_s}, but only 0 (the ideal case) is simulated")
    if not 0 <= scenario.seed <= MAX_SEED:
        source = "--seed" if "seed" in given else f"{name}: seed"
        raise InputError(f"{source} is {scenario.seed}, but must be from 0 to {MAX_SEED}")
    return scenario


def _read_scenario(path: Path) -> Scenario:
    fields = _read_toml(path)
    version = fields.pop("version", None)
    if type(version) is not int or version != FORMAT_VERSION:
        found = "missing" if version is None else repr(version)
        raise InputError(f"{path}: version is {found}, but this release reads version = {FORMAT_VERSION}")
    for key, value in fields.items():
        if key not in KEYS:
            raise InputError(f"{path}: unknown key {key!r}: the keys are version, {', '.join(KEYS)}")
        types, rule = KEYS[key]
        if type(value) not in types or value in ("", []):
            raise InputError(f"{path}: {key} is {value!r}, but must be {rule}")

    def beside(file: str) -> Path:
        return path.parent / Path(file).expanduser()

    for key in fields.keys() & {"fleet", "trace"}:
        fields[key] = beside(fields[key])
    if names := fields.get("policies"):
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{path}: policies is {names!r}, but must be a list of names")
        fields["policies"] = tuple(n if n in (*RULES, LEARNED) else str(beside(n)) for n in names)
    return Scenario(name=str(path), **fields)


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: neither a scenario file nor a built-in scenario ({MIXED_FLEET})")
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_SCENARIO_BYTES >> 10} KiB for a scenario")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not readable as TOML in UTF-8: {error}") from error
