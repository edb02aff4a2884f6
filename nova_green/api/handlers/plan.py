"""/v1/plan: the moves that consolidation intends, or advises."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.db.settings import PLAN, load_setting

routes = flask.Blueprint("plan", __name__)


@routes.get("/plan")
def show_plan() -> dict[str, Any]:
    backend = web.authorize(policy.READ_PLAN)
    plan = load_setting(backend.database, PLAN)
    if plan:
        plan["time"] = web.timestamp(plan.pop("time_s"))
    return {"plan": plan, "controller": describe_controller(backend)}
