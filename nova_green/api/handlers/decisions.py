"""/v1/decisions and /v1/schedulers: what the weigher did, and with which policy."""

from dataclasses import asdict
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.db import decisions

routes = flask.Blueprint("decisions", __name__)


@routes.get("/decisions")
def list_decisions() -> dict[str, Any]:
    backend = web.authorize(policy.READ_DECISIONS)
    given = web.query("server", "host", "marker", "limit")
    host, limit = web.host_name(given["host"]) if "host" in given else None, web.page_size(given)
    page = decisions.decision_page(backend.database, limit + 1, web.marker(given), web.server_id(given), host)
    return {
        "decisions": [_dated(asdict(decision)) for decision in list(page.values())[:limit]],
        "next_marker": str(list(page)[limit - 1]) if len(page) > limit else None,
    }


@routes.get("/schedulers")
def list_schedulers() -> dict[str, Any]:
    backend = web.authorize(policy.READ_DECISIONS)
    workers = [_dated(asdict(one)) for one in decisions.live_workers(backend.database, backend.clock())]
    for worker in workers:
        worker["started"] = web.timestamp(worker.pop("started_s"))
    weighed, overruled = decisions.count_overruled(backend.database)
    return {"workers": workers, "latest_decisions": {"weighed": weighed, "overruled": overruled}}


def _dated(fields: dict[str, Any]) -> dict[str, Any]:
    return {"time": web.timestamp(fields.pop("time_s")), **fields}
