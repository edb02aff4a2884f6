"""/v1/decisions and /v1/schedulers: what the weigher did, and with which policy."""

from dataclasses import asdict
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.routing import HOST_AND_SERVER, PAGING, Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.db import decisions
from nova_green.formats.schema import list_of

routes = flask.Blueprint("decisions", __name__)


@route(
    routes,
    "GET /decisions",
    policy.READ_DECISIONS,
    record(decisions=list_of(replies.DECISION), next_marker=NEXT_MARKER),
    query=HOST_AND_SERVER | PAGING,
)
def list_decisions(request: Request) -> Reply:
    """List the weigher's decisions, newest first."""
    backend, given = request.backend, request.query
    host, limit = web.host_name(given["host"]) if "host" in given else None, web.page_size(given)
    page = decisions.decision_page(backend.database, limit + 1, web.marker(given), web.server_id(given), host)
    return {
        "decisions": [_dated(asdict(decision)) for decision in list(page.values())[:limit]],
        "next_marker": str(list(page)[limit - 1]) if len(page) > limit else None,
    }


@route(
    routes,
    "GET /schedulers",
    policy.READ_DECISIONS,
    record(
        workers=list_of(replies.WORKER),
        latest_decisions=record(weighed=replies.INTEGER, overruled=replies.INTEGER),
    ),
)
def list_schedulers(request: Request) -> Reply:
    """List the processes of nova-scheduler that have reported lately."""
    backend = request.backend
    workers = [_dated(asdict(one)) for one in decisions.live_workers(backend.database, backend.clock())]
    for worker in workers:
        worker["started"] = web.timestamp(worker.pop("started_s"))
    weighed, overruled = decisions.count_overruled(backend.database)
    return {"workers": workers, "latest_decisions": {"weighed": weighed, "overruled": overruled}}


def _dated(fields: dict[str, Any]) -> dict[str, Any]:
    return {"time": web.timestamp(fields.pop("time_s")), **fields}
