"""The checks of values in files that 0.1.0 offered, in terms of today's schemas."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from nova_green.drivers import loader
from nova_green.formats import schema
from nova_green.formats.validate import check

KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", list: "a list of quoted texts"}
SITE_KEYS = ("zone", "objective", "policy", "time_zone", "slot_s", "check_s")


def check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    check(dict(table), schema.only_keys(known))


def subtable(table: Mapping[str, Any], key: str) -> dict[str, Any]:
    check(found := table.get(key, {}), schema.TOML_TABLE, key)
    return found


def number(key: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    check(value, schema.number(least, most), key)
    return float(value)


def choice(key: str, value: Any, choices: Collection[str]) -> str:
    check(value, schema.choice(choices), key)
    return value


def convert(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    check(value, loader.parameter_schema(key, annotation), key)
    return loader.as_argument(key, value, annotation, folder)
