"""/v1/plan: the moves that consolidation intends, or advises."""

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import CONTROLLER, record
from nova_green.db.settings import PLAN, load_setting
from nova_green.formats.schema import nullable

routes = flask.Blueprint("plan", __name__)


@route(routes, "GET /plan", policy.READ_PLAN, record(plan=nullable(replies.PLAN), controller=CONTROLLER))
def show_plan(request: Request) -> Reply:
    """Show the live migrations that consolidation intends or advises."""
    backend = request.backend
    plan = load_setting(backend.database, PLAN)
    if plan:
        plan["time"] = web.timestamp(plan.pop("time_s"))
    return {"plan": plan, "controller": describe_controller(backend)}
