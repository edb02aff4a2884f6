"""/v1/actions: the record of what was done or advised."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.routing import HOST_AND_SERVER, PAGING, Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.core.records import Action
from nova_green.db.actions import action_page
from nova_green.formats.schema import list_of

routes = flask.Blueprint("actions", __name__)

NUMBERED_ACTION = replies.extended(replies.ACTION, "NumberedAction", id=replies.INTEGER)


def describe_action(action: Action) -> dict[str, Any]:
    return {
        "time": web.timestamp(action.time_s),
        "host": action.host,
        "action": action.action,
        "advised": action.advised,
        "saving_w": None if action.saving_w is None else round(action.saving_w, 1),
        "reason": action.reason,
    }


@route(
    routes,
    "GET /actions",
    policy.READ_ACTIONS,
    record(actions=list_of(NUMBERED_ACTION), next_marker=NEXT_MARKER),
    query=HOST_AND_SERVER | PAGING,
)
def list_actions(request: Request) -> Reply:
    """List what was done or advised, newest first."""
    backend, given = request.backend, request.query
    host = web.host_name(given["host"]) if "host" in given else None
    before = web.whole_number("marker", given["marker"]) if "marker" in given else None
    limit = web.page_size(given)
    found = list(action_page(backend.database, host, before, limit + 1, web.server_id(given)).items())
    return {
        "actions": [{"id": number, **describe_action(action)} for number, action in found[:limit]],
        "next_marker": str(found[limit - 1][0]) if len(found) > limit else None,
    }
