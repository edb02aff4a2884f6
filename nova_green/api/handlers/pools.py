"""/v1/pools. A project sees its own, and is told that there are no others."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.schemas import pools as pool_request
from nova_green.api.schemas.pools import ADMINS_FIELDS, MAX_MEMBERS, MEMBER_FIELDS, OWNERS_FIELDS
from nova_green.api.user_cloud import UserCloud, only
from nova_green.core.pools.records import Member, Pool, State, why_not_shelvable
from nova_green.db import pools
from nova_green.db.settings import Conflict
from nova_green.drivers.signals.pool_sources import POSTED

routes = flask.Blueprint("pools", __name__)

MAX_BODY_BYTES = 512 * 2**10


@routes.post("/pools")
def create_pool() -> tuple[dict[str, Any], int]:
    backend = web.authorize(policy.CHANGE_POOLS)
    given = web.body("project_id", "members", *OWNERS_FIELDS, *ADMINS_FIELDS, most_bytes=MAX_BODY_BYTES)
    project_id = given.get("project_id", flask.g.context.project_id)
    if not (web.is_line(project_id, 64) and project_id):
        raise web.bad_request("project_id must be a project's id")
    if project_id != flask.g.context.project_id:
        web.authorize(policy.ALL_POOLS)
    most = backend.conf.green_pools.max_pools_per_project
    if len(pools.load_pools(backend.database, project_id=project_id)) >= most:
        raise web.ApiError(429, "too_many_pools", f"a project may have {most} pools")
    return _save(backend, Pool(str(uuid.uuid4()), project_id, "", backend.clock()), {"name": ""} | given), 201


@routes.get("/pools")
def list_pools() -> dict[str, Any]:
    backend = web.authorize(policy.READ_POOLS)
    given = web.query("all_projects", "marker", "limit")
    scope, limit = web.project_scope(given, policy.ALL_POOLS), web.page_size(given)
    found = pools.load_pools(backend.database, web.marker(given), limit + 1, **scope)
    members = defaultdict(list)
    for member in pools.load_members(backend.database, **scope):
        members[member.pool_id].append(member)
    return {
        "pools": [_describe(backend, one, members[one.pool.id]) for one in found[:limit]],
        "next_marker": str(found[limit - 1].pool.seq) if len(found) > limit else None,
        "arbitrating": describe_controller(backend)["acting"],
    }


@routes.get("/pools/<name>")
def show_pool(name: str) -> dict[str, Any]:
    return _show(web.authorize(policy.READ_POOLS), name)


@routes.patch("/pools/<name>")
def set_pool(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.CHANGE_POOLS)
    given = web.body(*MEMBER_FIELDS, *OWNERS_FIELDS, *ADMINS_FIELDS, most_bytes=MAX_BODY_BYTES)
    return _save(backend, _find(backend, name).pool, given)


@routes.delete("/pools/<name>")
def delete_pool(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.CHANGE_POOLS)
    pool = _find(backend, name).pool
    held = pools.load_members(backend.database, pool_id=pool.id, held=True)
    pools.delete_pool(backend.database, pool)
    return {"id": pool.id, "name": pool.name, "to_unshelve": [member.server_id for member in held]}


@routes.post("/pools/<name>/metrics")
def post_metrics(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.REPORT_POOLS)
    metrics = pool_request.metrics(web.body(*POSTED.values()))
    pool = _find(backend, name).pool
    for signal, key in POSTED.items():
        if (key in metrics) == (signal in pool.sources):
            cause = "comes from a source, and cannot be posted" if key in metrics else "is needed too"
            raise web.bad_request(f"{key} {cause}")
    pools.save_metrics(backend.database, pool.id, metrics | {"time_s": backend.clock()})
    return {"metrics": metrics}


def _find(backend: web.Backend, name: str) -> pools.Stored:
    """By id, or by its name in the caller's project."""
    own = flask.g.context.project_id or ""
    found = pools.load_pools(backend.database, id=name) if name.isascii() and name.isprintable() else []
    found = [one for one in found if one.pool.project_id == own or web.allows(backend, policy.ALL_POOLS)]
    found = found or [
        one for one in pools.load_pools(backend.database, project_id=own) if one.pool.name == name
    ]
    if not found:
        raise web.ApiError(404, "pool_not_found", "your project has no pool with this name or id")
    return found[0]


def _save(backend: web.Backend, pool: Pool, given: Mapping[str, Any]) -> dict[str, Any]:
    web.refuse_during_removal(backend)
    if given.keys() & ADMINS_FIELDS:
        web.authorize(policy.VALUE_POOLS)
    members = _members(backend, pool, given)
    pool = pool_request.changed(pool, given, len(members))
    others = pools.load_pools(backend.database, project_id=pool.project_id)
    if any(one.pool.name == pool.name and one.pool.id != pool.id for one in others):
        raise web.ApiError(409, "conflict", f"the project has a pool named {pool.name!r} already")
    try:
        pools.save_pool(backend.database, pool, members)
    except Conflict as error:
        raise web.ApiError(409, "conflict", f"{error}: try again") from None
    return _show(backend, pool.id)


def _members(backend: web.Backend, pool: Pool, given: Mapping[str, Any]) -> set[str]:
    pool_of = {
        m.server_id: m.pool_id for m in pools.load_members(backend.database, project_id=pool.project_id)
    }
    before = {server for server, pool_id in pool_of.items() if pool_id == pool.id}
    named, added, removed = (pool_request.server_names(given, key) for key in MEMBER_FIELDS)
    members = set() if "members" in given else set(before)
    if not (named or added or removed):
        return members
    cloud = UserCloud(flask.request.environ["keystone.token_auth"], backend.conf.keystone_authtoken)
    servers = cloud.servers(None if pool.project_id == flask.g.context.project_id else pool.project_id)
    members |= {only(servers, "server of the project", name)["id"] for name in (*named, *added)}
    for name in removed:
        members.discard(name if name in before else only(servers, "server of the project", name)["id"])
    if len(members) > MAX_MEMBERS:
        raise web.bad_request(f"a pool may have {MAX_MEMBERS} members")
    chosen = [server for server in servers if server["id"] in members]
    for server in chosen:
        cause = "it is in another pool" if pool_of.get(server["id"]) else _obstacle(server)
        if cause and server["id"] not in before:
            raise web.bad_request(f"server {server['name']!r} cannot be a member: {cause}")
    if members - before and len({(one["flavor"]["vcpus"], one["flavor"]["ram"]) for one in chosen}) > 1:
        raise web.bad_request("members must be alike in vCPUs and memory, as any may stand in for another")
    return members


def _obstacle(server: Mapping[str, Any]) -> str:
    if "green:job" in server["metadata"]:
        return "it is a job's, and shelving would end the job"
    properties = server["flavor"].get("extra_specs", {}) | (server["image"] or {}).get("properties", {})
    return why_not_shelvable(server["locked"], server["flavor"]["ephemeral"], properties)


def _show(backend: web.Backend, name: str) -> dict[str, Any]:
    stored = _find(backend, name)
    pool = _describe(backend, stored, pools.load_members(backend.database, pool_id=stored.pool.id))
    return {"pool": pool, "arbitrating": describe_controller(backend)["acting"]}


def _describe(backend: web.Backend, stored: pools.Stored, members: Sequence[Member]) -> dict[str, Any]:
    pool, status = stored.pool, stored.status or {"reason": "no controller has seen it yet"}
    states = {m.server_id: status.get("members", {}).get(m.server_id, ("unknown", "")) for m in members}
    shown = {"id": pool.id, "project_id": pool.project_id}
    shown |= {key: getattr(pool, key) for key in (*OWNERS_FIELDS, *ADMINS_FIELDS)}
    # Their addresses and queries are the operator's.
    if not web.allows(backend, policy.VALUE_POOLS):
        shown["sources"] = {name: {"driver": table["driver"]} for name, table in pool.sources.items()}  # type: ignore[assignment]
    return shown | {
        "created": web.timestamp(pool.created_s),
        "serving": sum(state == State.SERVING for state, _ in states.values()),
        **{
            key: status.get(key)
            for key in ("target", "mode", "reason", "demand_per_s", "response_ms", "values")
        },
        "members": [
            {"id": key, "state": state, "problem": problem} for key, (state, problem) in states.items()
        ],
    }
