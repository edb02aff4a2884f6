"""The form of a request that creates or changes a pool, or that posts its metrics."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nova_green.api import web
from nova_green.core.pools.methods import METHODS
from nova_green.core.pools.records import Pool
from nova_green.core.pools.utility import ResponseUtility
from nova_green.core.units import DAY_S
from nova_green.drivers.signals.pool_sources import POSTED, UNITS, check_source
from nova_green.formats import schema, validate
from nova_green.formats.schema import Schema, described, list_of, nullable

MAX_MEMBERS = 1000
MAX_AMOUNT = 1e9
MAX_SOURCE_CHARS = 4096
RANGES = {
    "startup_s": (0.0, DAY_S),
    "expiry_s": (1.0, DAY_S),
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

_VALUES = described(
    list_of(schema.number(-MAX_AMOUNT, MAX_AMOUNT), 2, MAX_MEMBERS + 1),
    f"a list of 2 to {MAX_MEMBERS + 1} values, one for each number of servers from 0 up",
)
_UTILITY = schema.table(
    {"table": _VALUES} | {key: schema.number(*bounds) for key, bounds in UTILITY_RANGES.items()}
) | {
    "anyOf": [{"required": ["table"]}, {"required": ["target_ms"]}],
    "dependentSchemas": {"table": {"maxProperties": 1}},
    "description": "null, an object with a table and nothing else, or an object with target_ms",
}
# Its other keys depend on the driver, so `check_source` checks them.
_SOURCE = {"type": ["object", "null"], "description": "null, or an object with a driver, its keys and a unit"}
SETTINGS: dict[str, Schema] = {
    "name": described(
        schema.name() | {"pattern": "^[^/]*$"},
        "1 to 255 printable characters, with no slash, and no space at either end",
    ),
    "minimum": schema.whole_number(0, MAX_MEMBERS),
    "maximum": nullable(schema.whole_number(0, MAX_MEMBERS)),
    **{key: schema.number(*bounds) for key, bounds in RANGES.items()},
    "utility": nullable(_UTILITY),
    "method": schema.choice(METHODS),
    "sources": described(schema.table(dict.fromkeys(UNITS, _SOURCE)), "an object"),
}
SERVERS = described(
    list_of(schema.line(255), most=MAX_MEMBERS), f"a list of at most {MAX_MEMBERS} names or ids of servers"
)
PROJECT_ID = described(schema.line(64) | {"minLength": 1}, "a project's id")

NEW_POOL = schema.table({"project_id": PROJECT_ID, "members": SERVERS} | SETTINGS, required=["name"])
POOL_CHANGES = schema.table(dict.fromkeys(MEMBER_FIELDS, SERVERS) | SETTINGS)
METRICS = described(
    schema.table(dict.fromkeys(POSTED.values(), schema.number(0, MAX_AMOUNT))) | {"minProperties": 1},
    "an object with demand_per_s, response_ms or both",
)


def with_changes(pool: Pool, given: Mapping[str, Any], members: int) -> Pool:
    """`given` fits `NEW_POOL` or `POOL_CHANGES`."""
    try:
        changes = {key: _stored_value(key, given[key], pool) for key in SETTINGS if key in given}
        return _complete(replace(pool, **changes), members)
    except ValueError as error:
        raise web.bad_request(str(error)) from None


def _stored_value(key: str, value: Any, pool: Pool) -> Any:
    with validate.place(key):
        if key == "utility" and value is not None:
            return _utility(value)
        if key == "sources":
            return _sources(value, pool)
    return float(value) if key in RANGES else value


def _utility(given: dict[str, Any]) -> dict[str, Any]:
    if "table" in given:
        return {"table": [float(value) for value in given["table"]]}
    values = {key: float(value) for key, value in given.items()}
    usual = ResponseUtility()
    # By default the curve has the paper's shape, scaled to the target.
    scaled = usual._replace(width_ms=values["target_ms"] * usual.width_ms / usual.target_ms)
    utility = scaled._replace(**values)
    if utility.best <= utility.worst:
        raise ValueError("best must be above worst")
    return utility._asdict()


def _sources(given: dict[str, Any], pool: Pool) -> dict[str, Any]:
    """A source that is not named stays as it is, and null removes one."""
    for name, table in given.items():
        with validate.place(name):
            if table is not None:
                if len(json.dumps(table)) > MAX_SOURCE_CHARS:
                    raise ValueError(f"it must be null, or an object of up to {MAX_SOURCE_CHARS} characters")
                check_source(name, table)
    return {name: table for name, table in {**pool.sources, **given}.items() if table}


def _complete(pool: Pool, members: int) -> Pool:
    if pool.maximum is not None and pool.minimum > pool.maximum:
        raise ValueError(f"minimum is {pool.minimum}, which is above the maximum of {pool.maximum}")
    if not pool.utility or "table" in pool.utility:
        return pool
    if not pool.service_rate_per_s:
        raise ValueError("a utility of response time needs service_rate_per_s: an estimate is enough")
    if not pool.minimum:
        raise ValueError("a utility of response time needs a minimum of 1, or nothing could measure it")
    return replace(pool, max_demand_per_s=pool.max_demand_per_s or pool.service_rate_per_s * max(members, 1))
