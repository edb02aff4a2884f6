"""/v1/sites: each site's readings, targets and cooling."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import CONTROLLER, record
from nova_green.db.sites import is_current, is_fresh, load_statuses
from nova_green.formats.schema import list_of

routes = flask.Blueprint("sites", __name__)


@route(routes, "GET /sites", policy.READ_SITES, record(sites=list_of(replies.SITE), controller=CONTROLLER))
def list_sites(request: Request) -> Reply:
    """List the sites, with their readings, targets and cooling."""
    backend = request.backend
    statuses, now_s = load_statuses(backend.database), backend.clock()
    return {
        "sites": [_describe(name, status, now_s) for name, status in sorted(statuses.items())],
        "controller": describe_controller(backend),
    }


def _describe(name: str, status: dict[str, Any], now_s: float) -> dict[str, Any]:
    current, time_s = is_current(status, now_s), status.pop("time_s")
    del status["check_s"], status["supply"]
    status.pop("outlook", None)
    status["forecasts"] = {
        key: {"until": web.timestamp(one["until_s"]), "problem": one["problem"]}
        for key, one in status.get("forecasts", {}).items()
    }
    # A signal is judged as of the controller's last check, or as of now if the checks have stopped.
    judged_s = time_s if current else now_s
    status["signals"] = {key: _signal(one, now_s, judged_s) for key, one in status["signals"].items()}
    return {"site": name, "time": web.timestamp(time_s), "current": current, **status}


def _signal(signal: dict[str, Any], now_s: float, judged_s: float) -> dict[str, Any]:
    known = signal["value"] is not None
    return {
        "value": round(signal["value"], 5) if known else None,
        "unit": signal["unit"],
        "age_s": round(max(now_s - signal["time_s"], 0.0), 1) if known else None,
        "stale": not is_fresh(signal, judged_s),
        "problem": signal["problem"] or None,
    }
