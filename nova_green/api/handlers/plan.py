"""/v1/plan: the moves that consolidation intends, or advises."""

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import CONTROLLER, STRING, record
from nova_green.db.moves import load_moves
from nova_green.db.settings import PLAN, load_setting
from nova_green.formats.schema import described, list_of, nullable

routes = flask.Blueprint("plan", __name__)


REPLY = record(
    plan=nullable(replies.PLAN),
    unmovable=described(
        list_of(record(host=STRING, reason=STRING)), "For each host that has any, a server that cannot move."
    ),
    failed_moves=described(
        list_of(record(server=STRING, source=STRING, target=STRING, remedy=STRING)),
        "The failed moves that keep hosts awake, and what to do about each.",
    ),
    controller=CONTROLLER,
)


@route(routes, "GET /plan", policy.READ_PLAN, REPLY)
def show_plan(request: Request) -> Reply:
    """Show the migrations that consolidation intends or advises."""
    backend = request.backend
    plan, unmovable, remedies = load_setting(backend.database, PLAN), [], {}
    if plan:
        plan["time"] = web.timestamp(plan.pop("time_s"))
        plan.pop("blockers", None)
        # An earlier release stored a plan without these.
        plan["drains"] = [
            {"rebalance": False, **drain, "moves": [{"cold": False, **move} for move in drain["moves"]]}
            for drain in plan["drains"]
        ]
        unmovable, remedies = plan.pop("unmovable", []), plan.pop("remedies", {})
    failed_moves = [
        {"server": move.server, "source": move.source, "target": move.target, "remedy": remedy}
        for move in load_moves(backend.database, only_open=True)
        if (remedy := remedies.get(str(move.id)))
    ]
    controller = describe_controller(backend)
    return {"plan": plan, "unmovable": unmovable, "failed_moves": failed_moves, "controller": controller}
