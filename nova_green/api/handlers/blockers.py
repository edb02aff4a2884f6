"""/v1/blockers: the servers that keep hosts awake."""

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.replies import CONTROLLER, INTEGER, NUMBER, STRING, TIME, record
from nova_green.db.settings import PLAN, load_setting
from nova_green.formats.schema import described, list_of, nullable

routes = flask.Blueprint("blockers", __name__)

BLOCKED_HOST = record(
    host=STRING,
    kwh_per_year=described(
        nullable(NUMBER), "What the host would save if it slept for a year. Null if its curve is unknown."
    ),
    count=described(INTEGER, "How many of its servers cannot be moved."),
    servers=described(list_of(record(server=STRING, reason=STRING)), "The oldest of them."),
    other_reasons=described(list_of(STRING), "What would keep the host awake even if it were empty."),
)
REPLY = record(
    time=described(TIME, "When the servers were looked at. Null if that has not happened."),
    blocked_hosts=described(INTEGER, "How many hosts are kept awake, including any that are not listed."),
    hosts=described(list_of(BLOCKED_HOST), "The largest saving comes first."),
    controller=CONTROLLER,
)


@route(routes, "GET /blockers", policy.READ_PLAN, REPLY)
def list_blockers(request: Request) -> Reply:
    """List the servers that cannot be moved, by the host that they keep awake."""
    plan = load_setting(request.backend.database, PLAN) or {}
    found = plan.get("blockers")
    return {
        "time": web.timestamp(plan["time_s"]) if found else None,
        "blocked_hosts": found["count"] if found else 0,
        "hosts": found["hosts"] if found else [],
        "controller": describe_controller(request.backend),
    }
