"""/v1/pools. For a project, the pools of other projects do not exist."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import PAGING, Reply, Request, all_projects, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.pools import (
    ADMINS_FIELDS,
    MAX_MEMBERS,
    MEMBER_FIELDS,
    METRICS,
    NEW_POOL,
    OWNERS_FIELDS,
    POOL_CHANGES,
    PROJECT_ID,
    with_changes,
)
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.api.user_cloud import UserCloud, only
from nova_green.core.pools.records import ENCRYPTED, Member, Pool, State, why_not_shelvable
from nova_green.db import pools, quotas
from nova_green.db.settings import Conflict
from nova_green.drivers.signals.pool_sources import POSTED
from nova_green.formats.schema import list_of

routes = flask.Blueprint("pools", __name__)

MAX_BODY_BYTES = 512 * 2**10
METRIC_DECIMALS = 6  # the arbiter divides by a response time, and a tiny one would give it infinity
ONE_POOL = record(pool=replies.POOL, arbitrating=replies.ARBITRATING)
SAVING_ERRORS = ("conflict", "being_removed", "cloud_unavailable")


@route(
    routes,
    "POST /pools",
    policy.CHANGE_POOLS,
    ONE_POOL,
    status=201,
    body=NEW_POOL,
    most_bytes=MAX_BODY_BYTES,
    errors=(*SAVING_ERRORS, "too_many_pools"),
)
def create_pool(request: Request) -> Reply:
    """Create a pool.

    The settings that are only for admins also need `green:pools:value`.
    """
    backend, given = request.backend, request.body
    project_id = given.get("project_id", flask.g.context.project_id)
    web.check(project_id, PROJECT_ID, "project_id")  # a token may have no project
    if project_id != flask.g.context.project_id:
        web.authorize(policy.ALL_POOLS)
    _check_quota(backend, pools.load_pools(backend.database, project_id=project_id))
    return _save(backend, Pool(str(uuid.uuid4()), project_id, "", backend.clock()), given)


@route(
    routes,
    "GET /pools",
    policy.READ_POOLS,
    record(pools=list_of(replies.POOL), next_marker=NEXT_MARKER, arbitrating=replies.ARBITRATING),
    query=all_projects(policy.ALL_POOLS) | PAGING,
)
def list_pools(request: Request) -> Reply:
    """List pools."""
    backend, given = request.backend, request.query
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


@route(routes, "GET /pools/<name>", policy.READ_POOLS, ONE_POOL, errors=["pool_not_found"])
def show_pool(request: Request, name: str) -> Reply:
    """Show a pool and its members."""
    return _show(request.backend, name)


@route(
    routes,
    "PATCH /pools/<name>",
    policy.CHANGE_POOLS,
    ONE_POOL,
    body=POOL_CHANGES,
    most_bytes=MAX_BODY_BYTES,
    errors=(*SAVING_ERRORS, "pool_not_found"),
)
def set_pool(request: Request, name: str) -> Reply:
    """Change the settings or the members of a pool.

    The settings that are only for admins also need `green:pools:value`.
    """
    backend, given = request.backend, request.body
    return _save(backend, _find(backend, name).pool, given)


@route(
    routes,
    "DELETE /pools/<name>",
    policy.CHANGE_POOLS,
    record(id=replies.STRING, name=replies.STRING, to_unshelve=replies.STRINGS),
    errors=["pool_not_found"],
)
def delete_pool(request: Request, name: str) -> Reply:
    """Delete a pool. The controller then unshelves the members that it has shelved."""
    backend = request.backend
    pool = _find(backend, name).pool
    held = pools.load_members(backend.database, pool_id=pool.id, held=True)
    quotas.in_turn(backend.database, lambda: pools.delete_pool(backend.database, pool))
    return {"id": pool.id, "name": pool.name, "to_unshelve": [member.server_id for member in held]}


@route(
    routes,
    "POST /pools/<name>/metrics",
    policy.REPORT_POOLS,
    record(metrics=METRICS),
    body=METRICS,
    errors=["pool_not_found"],
)
def post_metrics(request: Request, name: str) -> Reply:
    """Post each of a pool's metrics that has no source."""
    backend = request.backend
    metrics = {key: round(float(value), METRIC_DECIMALS) for key, value in request.body.items()}
    pool = _find(backend, name).pool
    for signal, key in POSTED.items():
        if (key in metrics) == (signal in pool.sources):
            cause = "comes from a source, and cannot be posted" if key in metrics else "is needed too"
            raise web.bad_request(f"{key} {cause}")
    posted = metrics | {"time_s": backend.clock()}
    quotas.in_turn(backend.database, lambda: pools.save_metrics(backend.database, pool.id, posted))
    return {"metrics": metrics}


def _find(backend: web.Backend, name: str) -> pools.StoredPool:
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
    pool = with_changes(pool, given, len(members))

    def check_and_save() -> None:
        stored = pools.load_pools(backend.database, project_id=pool.project_id)
        if not pool.revision:
            _check_quota(backend, stored)
        if any(one.pool.name == pool.name and one.pool.id != pool.id for one in stored):
            raise web.ApiError(409, "conflict", f"the project has a pool named {pool.name!r} already")
        pools.save_pool(backend.database, pool, members)

    try:
        quotas.in_turn(backend.database, check_and_save)
    except Conflict as error:
        raise web.ApiError(409, "conflict", f"{error}: try again") from None
    return _show(backend, pool.id)


def _check_quota(backend: web.Backend, stored: Sequence[pools.StoredPool]) -> None:
    if len(stored) >= (most := backend.conf.green_pools.max_pools_per_project):
        raise web.ApiError(429, "too_many_pools", f"a project may have {most} pools")


def _members(backend: web.Backend, pool: Pool, given: Mapping[str, Any]) -> set[str]:
    pool_of = {
        m.server_id: m.pool_id for m in pools.load_members(backend.database, project_id=pool.project_id)
    }
    before = {server for server, pool_id in pool_of.items() if pool_id == pool.id}
    named, added, removed = (given.get(key, []) for key in MEMBER_FIELDS)
    members = set() if "members" in given else set(before)
    if not (named or added or removed):
        return members
    cloud = UserCloud(flask.request.environ["keystone.token_auth"], backend.conf.keystone_authtoken)
    other_project = None if pool.project_id == flask.g.context.project_id else pool.project_id
    servers = cloud.servers(other_project)
    members |= {only(servers, "server of the project", name)["id"] for name in (*named, *added)}
    for name in removed:
        members.discard(name if name in before else only(servers, "server of the project", name)["id"])
    if len(members) > MAX_MEMBERS:
        raise web.bad_request(f"a pool may have {MAX_MEMBERS} members")
    chosen = [server for server in servers if server["id"] in members]
    joining = [server for server in chosen if server["id"] not in before]
    # If Cinder does not answer now, nothing is lost: the controller asks again before each shelve.
    encrypted = cloud.encrypted_volumes(other_project) if any(map(_volumes, joining)) else set()
    for server in joining:
        cause = "it is in another pool" if pool_of.get(server["id"]) else _why_unfit(server, cloud, encrypted)
        if cause:
            raise web.bad_request(f"server {server['name']!r} cannot be a member: {cause}")
    if members - before and len({(one["flavor"]["vcpus"], one["flavor"]["ram"]) for one in chosen}) > 1:
        raise web.bad_request(
            "members must be alike in vCPUs and memory, because any of them may replace another"
        )
    return members


def _volumes(server: Mapping[str, Any]) -> set[str]:
    return {volume["id"] for volume in server.get("os-extended-volumes:volumes_attached", ())}


def _why_unfit(server: Mapping[str, Any], cloud: UserCloud, encrypted: set[str]) -> str:
    if "green:job" in server["metadata"]:
        return "it is a job's, and shelving would end the job"
    if _volumes(server) & encrypted:
        return ENCRYPTED
    properties = {**server["flavor"].get("extra_specs", {}), **cloud.image_properties(server)}
    return why_not_shelvable(server["locked"], server["flavor"]["ephemeral"], properties)


def _show(backend: web.Backend, name: str) -> dict[str, Any]:
    stored = _find(backend, name)
    pool = _describe(backend, stored, pools.load_members(backend.database, pool_id=stored.pool.id))
    return {"pool": pool, "arbitrating": describe_controller(backend)["acting"]}


def _describe(backend: web.Backend, stored: pools.StoredPool, members: Sequence[Member]) -> dict[str, Any]:
    pool, status = stored.pool, stored.status or {"reason": "no controller has seen it yet"}
    states = {m.server_id: status.get("members", {}).get(m.server_id, ("unknown", "")) for m in members}
    shown = {"id": pool.id, "project_id": pool.project_id}
    shown |= {key: getattr(pool, key) for key in (*OWNERS_FIELDS, *ADMINS_FIELDS)}
    # The addresses and queries of sources are for admins only.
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
