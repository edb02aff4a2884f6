"""Finding the id of what the user has named. An id wins over a name that is spelt the same."""

import re
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus

from nova_green.client import ApiError, Client, Json, quoted
from nova_green.console import progress
from nova_green.errors import InputError

MAX_LISTED_IDS = 50
_KEYSTONE_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{64}")
_OUR_ID = re.compile(r"[0-9a-f-]{36}")
_REFUSED = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def only_id(kind: str, name: str, candidates: Iterable[Json]) -> str:
    """The id of the one candidate that has this id or name."""
    listed = list(candidates)
    ids = [one["id"] for one in listed if one["id"] == name]
    ids = ids or [one["id"] for one in listed if one["name"] == name]
    if not ids:
        raise InputError(f"no {kind} has the name or id {name!r}")
    if len(ids) > 1:
        raise InputError(f"{len(ids)} {kind}s are named {name!r}. Give one of these ids: {_listed(ids)}")
    return str(ids[0])


def _listed(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - MAX_LISTED_IDS} more" if len(ids) > MAX_LISTED_IDS else ""
    return ", ".join(ids[:MAX_LISTED_IDS]) + more


def in_project(client: Client, kind: str, project: str, fetch: Callable[..., Json], **query: object) -> Json:
    """A list of jobs, workflows or pools, with only those of one project. The API has no such filter."""
    own = client.token_project()
    answer = fetch(all_projects=not own or own["id"] != project, **query)
    return answer | {f"{kind}s": [one for one in answer[f"{kind}s"] if one["project_id"] == project]}


def job_id(client: Client, name: str, project: str | None = None) -> str:
    return _find(client, "job", name, project, client.job, client.jobs)


def workflow_id(client: Client, name: str, project: str | None = None) -> str:
    return _find(client, "workflow", name, project, client.workflow, client.workflows)


def pool_id(client: Client, name: str, project: str | None = None) -> str:
    """Without a project the name is left as it is, because the API finds it in the caller's own."""
    return _find(client, "pool", name, project, client.pool, client.pools) if project else name


def _find(
    client: Client,
    kind: str,
    name: str,
    project: str | None,
    show: Callable[[str], Json],
    fetch: Callable[..., Json],
) -> str:
    name = name.strip()
    if project:
        return only_id(kind, name, in_project(client, kind, project, fetch)[f"{kind}s"])
    # A name such as `old/cancel` would lead to another route.
    if _OUR_ID.fullmatch(name):
        try:
            return str(show(name)[kind]["id"])
        except ApiError as error:
            # A policy may let someone cancel what they may not read.
            if error.status == HTTPStatus.FORBIDDEN:
                return name
            if error.status != HTTPStatus.NOT_FOUND:
                raise
    return only_id(kind, name, fetch()[f"{kind}s"])


def server_id(client: Client, name: str) -> str | None:
    """Among the servers of every project. None if no server has this name."""
    # Nova takes the name for a regular expression, in the dialect of its database. Without the anchors,
    # longer names could fill its page.
    pattern = re.sub(r"[^\w -]", ".", name)
    found = client.nova("/servers", all_tenants=1, name=f"^{pattern}$")["servers"]
    named = [server for server in found if server["name"] == name]
    return only_id("server", name, named) if named else None


def project_id(client: Client, name: str, domain: str | None = None) -> str:
    name = name.strip()
    # Keystone is not asked, because a project that it has deleted still has its usage.
    if _KEYSTONE_ID.fullmatch(name):
        return name
    try:
        scope = {"domain_id": _in_keystone(client, "domain", domain)} if domain else {}
        return _in_keystone(client, "project", name, **scope)
    except ApiError as error:
        if error.status not in _REFUSED:
            raise
    # Keystone shows its projects only to admins, but a token names its own.
    own = client.token_project()
    if own and name in (own["id"], own["name"]) and domain in (None, own["domain_id"], own["domain_name"]):
        return str(own["id"])
    if domain:
        raise InputError(f"keystone does not let you look up the project {name!r}: give its id")
    progress(f"Keystone does not let you look up projects, so {name!r} is taken as an id.")
    return name


def _in_keystone(client: Client, kind: str, name: str, **scope: str) -> str:
    try:
        return str(client.keystone(f"/{kind}s/{quoted(name)}")[kind]["id"])
    except ApiError as error:
        if error.status not in _REFUSED:
            raise
    found = client.keystone(f"/{kind}s", name=name, **scope)[f"{kind}s"]
    # Keystone's database may compare names without regard to case.
    return only_id(kind, name, [one | {"name": name} for one in found])
