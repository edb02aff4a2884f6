"""/v1/actions: the record of what was done or advised."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.core.records import Action
from nova_green.db.actions import action_page

routes = flask.Blueprint("actions", __name__)


def describe_action(action: Action) -> dict[str, Any]:
    return {
        "time": web.timestamp(action.time_s),
        "host": action.host,
        "action": action.action,
        "advised": action.advised,
        "saving_w": None if action.saving_w is None else round(action.saving_w, 1),
        "reason": action.reason,
    }


@routes.get("/actions")
def list_actions() -> dict[str, Any]:
    backend = web.authorize(policy.READ_ACTIONS)
    given = web.query("host", "server", "marker", "limit")
    host = web.host_name(given["host"]) if "host" in given else None
    before = web.whole_number("marker", given["marker"]) if "marker" in given else None
    limit = web.page_size(given)
    found = list(action_page(backend.database, host, before, limit + 1, web.server_id(given)).items())
    return {
        "actions": [{"id": number, **describe_action(action)} for number, action in found[:limit]],
        "next_marker": str(found[limit - 1][0]) if len(found) > limit else None,
    }
