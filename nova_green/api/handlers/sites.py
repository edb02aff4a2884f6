"""/v1/sites: each site's readings, targets and cooling."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.db.sites import is_current, is_fresh, load_statuses

routes = flask.Blueprint("sites", __name__)


@routes.get("/sites")
def list_sites() -> dict[str, Any]:
    backend = web.authorize(policy.READ_SITES)
    statuses, now_s = load_statuses(backend.database), backend.clock()
    return {
        "sites": [_describe(name, status, now_s) for name, status in sorted(statuses.items())],
        "controller": describe_controller(backend),
    }


def _describe(name: str, status: dict[str, Any], now_s: float) -> dict[str, Any]:
    current, time_s = is_current(status, now_s), status.pop("time_s")
    del status["check_s"], status["supply"]
    # Stale is the controller's verdict at its check, or ours once it has stopped checking.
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
