"""Scenario files: TOML with a version, a built-in scenario as their base, and what differs from it."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

from nova_green.errors import InputError
from nova_green.formats import schema, validate
from nova_green.formats.choices import NO_CHOICES, Choices, from_flags, from_table
from nova_green.formats.schema import Schema

MIXED_FLEET, PRODUCTION, PARASOL = "mixed-fleet", "production", "parasol"
QUEUE, MULTISITE, POOLS = "queue", "multisite", "pools"
BUILT_IN_NAMES = MIXED_FLEET, PRODUCTION, PARASOL, QUEUE, MULTISITE, POOLS
FORMAT_VERSION = 1
MAX_SCENARIO_BYTES = 64 * 2**10
MAX_SEED = 2**32 - 1
READ = "read"  # the key and the flag that say how to read the input files
CHANGES = "changes"  # among overrides: one point of a sweep
FORECAST_INPUTS = ("weather_forecast", "pv_forecast", "carbon_forecast", "price_forecast")
TABLE_INPUTS = ("weather", "pv", "carbon", "price", "trace", "fleet", "cpu_use", *FORECAST_INPUTS)

Own = TypeVar("Own")
# The types that a key takes, and their name in a message.
Kind = tuple[tuple[type, ...], str]
Limits = Mapping[str, tuple[Kind, float, float]]
FILE: Kind = ((str,), "a file name in quotes")
NUMBER: Kind = ((int, float), "a number")
WHOLE: Kind = ((int,), "a whole number")
SWITCH: Kind = ((bool,), "true or false")
COMMON_KEYS: dict[str, Kind] = {
    "base": ((str,), "the name of a built-in scenario"),
    "trace": FILE,
    "policies": ((list,), "a list of names"),
    "wake_time_s": NUMBER,
    "sleep": SWITCH,
    "seed": WHOLE,
    READ: ((dict,), 'a table of keys such as price.unit = "ct/kWh"'),
}
_NOT_CHANGED: Schema = {"not": {}, "description": "left as the file has it"}
_SCHEMA_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    date: "date",
    datetime: "datetime",
}


def base_of(name: str) -> str:
    """The built-in scenario that a name or a file is based on."""
    base = name if name in BUILT_IN_NAMES else _read_toml(Path(name)).get("base", MIXED_FLEET)
    if base not in BUILT_IN_NAMES:
        raise InputError(f"{name}: base is {base!r}, but must be {' or '.join(BUILT_IN_NAMES)}")
    return base


def read_fields(
    path: Path, keys: dict[str, Kind], policy_names: Collection[str], changes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """With their types checked, and with files found from the scenario's own directory.

    A built-in scenario has none of its own. `changes` stand as if the file had them, with `table.key` for a
    key in a table.
    """
    fields: dict[str, Any] = {"version": FORMAT_VERSION} if str(path) in BUILT_IN_NAMES else _read_toml(path)
    version = fields.pop("version", None)
    if type(version) is not int or version != FORMAT_VERSION:
        found = "missing" if version is None else repr(version)
        raise InputError(f"{path}: version is {found}, but this release reads version = {FORMAT_VERSION}")
    for key, value in (changes or {}).items():
        table, _, inner = key.partition(".")
        others = fields[table] if isinstance(fields.get(table), dict) else {}
        fields[table] = others | {inner: value} if inner else value

    def beside(file: str) -> Path:
        return path.parent / Path(file).expanduser()

    properties = {key: _schema_of(key, kind) for key, kind in keys.items()}
    _check(fields, schema.table({"version": _NOT_CHANGED} | properties), f"{path}: ")
    for key, value in fields.items():
        if keys[key] == FILE:
            fields[key] = Path(value) if key in (changes or {}) else beside(value)
    if READ in fields:
        fields[READ] = from_table(path, fields[READ])
    if names := fields.get("policies"):
        fields["policies"] = tuple(n if n in policy_names else str(beside(n)) for n in names)
    return fields


def own_scenario(
    usual: Own,
    base: str,
    keys: dict[str, Kind],
    limits: Limits,
    policy_names: Collection[str],
    overrides: Mapping[str, Any],
) -> Own:
    """A dataclass of defaults, under the file that its `name` may be, under overrides that are not None."""
    name = usual.name  # type: ignore[attr-defined]
    if (found := base_of(name)) != base:
        raise InputError(f"{name}: is based on {found}, where {base} is needed")
    keys = keys | {key: kind for key, (kind, _, _) in limits.items()}
    given = {key: value for key, value in overrides.items() if value is not None}
    fields = read_fields(Path(name), keys, policy_names, given.pop(CHANGES, None))
    fields.pop("base", None)
    _check_limits(name, limits, fields, given)
    return with_flags(replace(usual, **fields), given)  # type: ignore[type-var]


def with_flags(scenario: Own, flags: Mapping[str, Any]) -> Own:
    """`--read` adds to the file's `[read]`, which does not hold for an input that a flag replaces."""
    own = getattr(scenario, READ, NO_CHOICES).pairs
    given = flags.get(READ)
    added = given if isinstance(given, Choices) else from_flags(given)
    replaced = [key for key, value in flags.items() if getattr(scenario, key, None) not in (None, value)]
    pairs = (*(pair for pair in own if pair[0].partition(".")[0] not in replaced), *added.pairs)
    scenario = replace(scenario, **{**flags, READ: Choices(pairs)})  # type: ignore[type-var]
    inputs = [name for name in TABLE_INPUTS if getattr(scenario, name, None)]
    for key, _ in pairs:
        if key.partition(".")[0] not in inputs or "." not in key:
            rule = (
                f"must start with the name of an input file that is given ({', '.join(inputs) or 'none is'})"
            )
            raise InputError(f"{scenario.name}: the key {key!r} of --read or [read] {rule}")  # type: ignore[attr-defined]
    return scenario


def read_settings(path: Path, name: str, table: dict[str, Any], options: list[Any], defaults: Any) -> Any:
    """Checked as the controller checks its own options."""
    types = {option.dest: option.type for option in options if hasattr(defaults, option.dest)}
    values = {}
    for key, value in table.items():
        if key not in types:
            raise InputError(f"{path}: unknown key {key!r} in [{name}]: the keys are {', '.join(types)}")
        try:
            values[key] = types[key](str(value))
            if values[key] is None or not math.isfinite(values[key]):
                raise ValueError("not a finite number")
        except ValueError as error:
            raise InputError(f"{path}: {name}.{key} is {value!r}: {error}") from error
    return replace(defaults, **values)


def _schema_of(key: str, kind: Kind) -> Schema:
    types, rule = kind
    found = {
        "type": [_SCHEMA_TYPES[one] for one in types],
        "minLength": 1,
        "minItems": 1,
        "description": rule,
    }
    if kind == FILE:
        return found | {"pattern": r"^[^\x00]*$"}
    return found | {"items": {"type": "string"}} if key == "policies" else found


def _check(fields: Mapping[str, Any], form: Schema, prefix: str) -> None:
    try:
        validate.check(dict(fields), form, wording=validate.WITH_VALUE)
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from None


def _check_limits(name: str, limits: Limits, fields: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
    """A value of the file is not held to its limits if a flag replaces it."""
    bounds = {
        key: {"minimum": least, "maximum": most, "description": f"from {least} to {most}"}
        for key, (_, least, most) in limits.items()
    }
    _check(
        {key: value for key, value in fields.items() if key not in flags}, {"properties": bounds}, f"{name}: "
    )
    _check(flags, {"properties": bounds}, "--")


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        names = ", ".join(BUILT_IN_NAMES)
        raise InputError(f"{path}: neither a scenario file nor a built-in scenario ({names})")
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_SCENARIO_BYTES >> 10} KiB for a scenario")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not readable as TOML in UTF-8: {error}") from error
