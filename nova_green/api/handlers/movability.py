"""/v1/servers/ID/movability: whether consolidation may move a server. It names no host."""

from collections.abc import Mapping
from datetime import datetime

import flask

from nova_green.api import policy, web
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.replies import BOOLEAN, STRING, STRING_OR_NULL, TIME, record
from nova_green.api.user_cloud import UserCloud
from nova_green.core.flavors import MOVABLE_KEY, opts_out
from nova_green.core.migration.consent import COLD_WINDOW_KEY, OPTED_OUT, consent_of, window_in
from nova_green.db.settings import PLAN, UNMOVABLE, load_setting
from nova_green.formats.schema import described, nullable

routes = flask.Blueprint("movability", __name__)

REPLY = record(
    server=STRING,
    movable=described(
        nullable(BOOLEAN), "It is null until the controller has looked at the server as it is."
    ),
    reason=described(STRING_OR_NULL, "Why it is not moved."),
    opted_out=described(BOOLEAN, f"Whether the server's own metadata has `{MOVABLE_KEY}=false`."),
    cold_move_window=described(STRING_OR_NULL, f"The server's own `{COLD_WINDOW_KEY}`."),
    cloud_moves_servers=described(BOOLEAN, "Whether the operator lets consolidation act."),
    checked=described(TIME, "When the controller last looked at all servers."),
)


@route(
    routes,
    "GET /servers/<server>/movability",
    policy.READ_MOVABILITY,
    REPLY,
    errors=("bad_request", "server_not_found", "cloud_unavailable"),
)
def show_movability(request: Request, server: str) -> Reply:
    """Show whether a server may be moved to save energy. Nova decides whether the caller may see it."""
    backend = request.backend
    web.server_id({"server": server})
    cloud = UserCloud(flask.request.environ["keystone.token_auth"], backend.conf.keystone_authtoken)
    if (found := cloud.server(server)) is None:
        raise web.ApiError(404, "server_not_found", f"you have no server with the id {server}")
    stored = load_setting(backend.database, UNMOVABLE) or {"time_s": 0.0, "by_reason": {}}
    reason = next((why for why, servers in stored["by_reason"].items() if server in servers), None)
    metadata, extra_specs = found["metadata"], found["flavor"].get("extra_specs", {})
    refuses = opts_out(metadata) or opts_out(extra_specs)
    was_seen = datetime.fromisoformat(found["created"]).timestamp() < stored["time_s"]
    # The owner's latest word counts at once, as the controller reads a server again before each move.
    movable = (reason is None) if was_seen else None
    if refuses and not _allows_restart(metadata, extra_specs):
        movable, reason = False, reason or OPTED_OUT
    elif reason and reason.startswith(OPTED_OUT) and not refuses:
        movable, reason = None, None
    return {
        "server": server,
        "movable": movable,
        "reason": reason,
        "opted_out": opts_out(metadata),
        "cold_move_window": window_in(metadata),
        "cloud_moves_servers": (load_setting(backend.database, PLAN) or {}).get("mode") == "act",
        "checked": web.timestamp(stored["time_s"]),
    }


def _allows_restart(metadata: Mapping[str, str], extra_specs: Mapping[str, str]) -> bool:
    try:
        return consent_of(metadata, extra_specs) is not None
    except ValueError:
        return False
