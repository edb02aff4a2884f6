"""The checks of requests that 0.1.0 offered, in terms of today's schemas."""

from collections.abc import Callable, Mapping
from typing import Any

from nova_green.api import web
from nova_green.api.schemas import jobs, pools
from nova_green.core.pools.records import Pool
from nova_green.formats import schema
from nova_green.formats.dialect import first_error

Check = Callable[[Any], bool]


def _check_of(setting: schema.Schema) -> Check:
    return lambda value: value is not None and first_error(value, setting) is None


FIELDS = {key: (_check_of(setting), setting["description"]) for key, setting in jobs.SETTINGS.items()}


def body(*known: str, most_bytes: int = web.MAX_BODY_BYTES) -> dict[str, Any]:
    return web.read_body(schema.only_keys(known), most_bytes)


def checked_name(value: Any, what: str) -> str:
    web.check(value, jobs.NAME, what)
    return str(value)


def checked_fields(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    fields = jobs.settings_in(given)
    try:
        web.check(fields, jobs.TEMPLATE)
    except web.ApiError as error:
        raise web.bad_request(f"{where}{error}") from None
    return fields


def checked_tasks(given: Any, templates: Any) -> list[dict[str, Any]]:
    workflow = {"templates": templates, "tasks": given}
    web.check(workflow, schema.table(jobs.GRAPH))
    return jobs.ordered_tasks(workflow)


def changed(pool: Pool, given: Mapping[str, Any], members: int) -> Pool:
    web.check(dict(given), {"properties": pools.SETTINGS})
    return pools.with_changes(pool, given, members)


def server_names(given: Mapping[str, Any], key: str) -> list[str]:
    web.check(names := given.get(key, []), pools.SERVERS, key)
    return names


def metrics(given: Mapping[str, Any]) -> dict[str, float]:
    web.check(dict(given), pools.METRICS)
    return {key: float(value) for key, value in given.items()}
