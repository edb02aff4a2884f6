"""/v1/usage: metered energy and its carbon, by project, server or host."""

from datetime import UTC, date, datetime

import flask

from nova_green.api import policy, web
from nova_green.api.routing import PAGING, Reply, Request, all_projects, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.db.usage import usage_page
from nova_green.formats import schema
from nova_green.formats.schema import list_of
from nova_green.formats.text import is_line

routes = flask.Blueprint("usage", __name__)

COLUMNS = {"project": "project_id", "server": "server", "host": "host"}
EPOCH = date(1970, 1, 1)
FILTERS = {
    "by": schema.described(schema.choice(COLUMNS), f"What each row sums. `host` needs `{policy.ALL_USAGE}`."),
    "since": schema.described(
        replies.DATE, "The first day. By default it is the first of the last day's month."
    ),
    "until": schema.described(replies.DATE, "The last day, in UTC. By default it is today."),
    "project_id": schema.described(
        replies.STRING, f"Sum only this project. This needs `{policy.ALL_USAGE}`."
    ),
}


@route(
    routes,
    "GET /usage",
    policy.READ_USAGE,
    record(since=replies.DATE, until=replies.DATE, usage=list_of(replies.USAGE), next_marker=NEXT_MARKER),
    query=FILTERS | all_projects(policy.ALL_USAGE) | PAGING,
)
def list_usage(request: Request) -> Reply:
    """Sum the metered energy and its carbon, by project, server or host."""
    backend, given = request.backend, request.query
    if (by := given.get("by", "project")) not in COLUMNS:
        raise web.bad_request(f"by must be one of {', '.join(COLUMNS)}")
    if not all(is_line(given.get(key, ""), 255) for key in ("project_id", "marker")):
        raise web.bad_request("project_id and marker have at most 255 printable characters")
    scope = web.project_scope(given, policy.ALL_USAGE)
    if "project_id" in given or by == "host":
        web.authorize(policy.ALL_USAGE)
        scope = {"project_id": given["project_id"]} if "project_id" in given else scope
    elif scope == {"project_id": ""}:  # which is the energy of empty hosts
        raise web.bad_request("a token without a project needs all_projects or project_id")
    today = datetime.fromtimestamp(backend.clock(), UTC).date()
    until = _day(given, "until", today)
    if (since := _day(given, "since", until.replace(day=1))) > until:
        raise web.bad_request("since must not be after until")
    days, limit = ((since - EPOCH).days, (until - EPOCH).days), web.page_size(given)
    rows = usage_page(backend.database, COLUMNS[by], days, given.get("marker"), limit + 1, **scope)
    return {
        "since": since.isoformat(),
        "until": until.isoformat(),
        "usage": rows[:limit],
        "next_marker": rows[limit - 1][COLUMNS[by]] if len(rows) > limit else None,
    }


def _day(given: dict[str, str], name: str, default: date) -> date:
    try:
        return date.fromisoformat(given[name]) if name in given else default
    except ValueError:
        raise web.bad_request(f"{name} must be a date such as 2026-03-01") from None
