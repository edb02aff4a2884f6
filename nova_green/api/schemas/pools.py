"""Checking what a request says of a pool."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nova_green.api import web
from nova_green.core.pools.records import Pool
from nova_green.core.pools.utility import METHODS, ResponseUtility
from nova_green.drivers.signals.pool_sources import UNITS, check_source
from nova_green.formats import validate

MAX_MEMBERS = 1000
MAX_AMOUNT = 1e9
MAX_SOURCE_CHARS = 4096
RANGES = {
    "startup_s": (0.0, 86_400.0),
    "expiry_s": (1.0, 86_400.0),
    "service_rate_per_s": (1e-3, MAX_AMOUNT),
    "max_demand_per_s": (1e-3, MAX_AMOUNT),
    "switch_cost": (0.0, MAX_AMOUNT),
}
UTILITY_RANGES = {
    "target_ms": (1e-3, MAX_AMOUNT),
    "width_ms": (1e-4, MAX_AMOUNT),
    "best": (-MAX_AMOUNT, MAX_AMOUNT),
    "worst": (-MAX_AMOUNT, MAX_AMOUNT),
}
OWNERS_FIELDS = ("name", "minimum", "maximum", "startup_s", "expiry_s")
ADMINS_FIELDS = ("utility", "method", "service_rate_per_s", "max_demand_per_s", "switch_cost", "sources")
MEMBER_FIELDS = ("members", "add_members", "remove_members")


def changed(pool: Pool, given: Mapping[str, Any], members: int) -> Pool:
    try:
        keys = given.keys() & {*OWNERS_FIELDS, *ADMINS_FIELDS}
        return _complete(
            replace(pool, **{key: _value(key, given[key], pool) for key in sorted(keys)}), members
        )
    except ValueError as error:
        raise web.bad_request(str(error)) from None


def server_names(given: Mapping[str, Any], key: str) -> list[str]:
    names = given.get(key, [])
    if not (
        isinstance(names, list) and len(names) <= MAX_MEMBERS and all(web.is_line(n, 255) for n in names)
    ):
        raise web.bad_request(f"{key} must be a list of at most {MAX_MEMBERS} names or ids of servers")
    return names


def metrics(given: Mapping[str, Any]) -> dict[str, float]:
    if not given:
        raise web.bad_request("give demand_per_s, response_ms or both")
    try:
        return {key: validate.number(key, value, 0, MAX_AMOUNT) for key, value in given.items()}
    except ValueError as error:
        raise web.bad_request(str(error)) from None


def _value(key: str, value: Any, pool: Pool) -> Any:
    if value is None and key in ("maximum", "utility"):
        return None
    if key in RANGES:
        return validate.number(key, value, *RANGES[key])
    if key == "method":
        return validate.choice(key, value, METHODS)
    if key in ("utility", "sources"):
        if not isinstance(value, dict):
            raise ValueError(f"{key} must be an object")
        with validate.place(key):
            return _utility(value) if key == "utility" else _sources(value, pool)
    if key == "name" and not (web.is_line(value, 255) and value.strip() == value != "" and "/" not in value):
        raise ValueError(
            "name must have 1 to 255 printable characters, with no slash, and no space at either end"
        )
    if key != "name" and not (type(value) is int and 0 <= value <= MAX_MEMBERS):
        raise ValueError(f"{key} must be a whole number from 0 to {MAX_MEMBERS}")
    return value


def _utility(given: dict[str, Any]) -> dict[str, Any]:
    if "table" in given:
        table = given["table"]
        if len(given) > 1 or not (isinstance(table, list) and 2 <= len(table) <= MAX_MEMBERS + 1):
            raise ValueError(
                f"table stands alone, and lists 2 to {MAX_MEMBERS + 1} values, from 0 servers up"
            )
        return {"table": [validate.number("each value", value, -MAX_AMOUNT, MAX_AMOUNT) for value in table]}
    validate.check_keys(given, UTILITY_RANGES)
    if "target_ms" not in given:
        raise ValueError("give a table, or target_ms")
    values = {key: validate.number(key, value, *UTILITY_RANGES[key]) for key, value in given.items()}
    usual = ResponseUtility()
    # The paper's shape, at any scale.
    utility = usual._replace(width_ms=values["target_ms"] * usual.width_ms / usual.target_ms)._replace(
        **values
    )
    if utility.best <= utility.worst:
        raise ValueError("best must be above worst")
    return utility._asdict()


def _sources(given: dict[str, Any], pool: Pool) -> dict[str, Any]:
    """One that is not named stays, and null removes it."""
    validate.check_keys(given, UNITS)
    for name, table in given.items():
        with validate.place(name):
            if table is not None:
                if not isinstance(table, dict) or len(json.dumps(table)) > MAX_SOURCE_CHARS:
                    raise ValueError(f"it must be null, or an object of up to {MAX_SOURCE_CHARS} characters")
                check_source(name, table)
    return {name: table for name, table in {**pool.sources, **given}.items() if table}


def _complete(pool: Pool, members: int) -> Pool:
    if pool.maximum is not None and pool.minimum > pool.maximum:
        raise ValueError(f"minimum is {pool.minimum}, which is above the maximum of {pool.maximum}")
    if not pool.utility or "table" in pool.utility:
        return pool
    if not pool.service_rate_per_s:
        raise ValueError("a utility of response time needs service_rate_per_s: a guess will do")
    if not pool.minimum:
        raise ValueError("a utility of response time needs a minimum of 1, or nothing could measure it")
    return replace(pool, max_demand_per_s=pool.max_demand_per_s or pool.service_rate_per_s * max(members, 1))
