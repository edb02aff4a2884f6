"""/v1/headroom and /v1/bursts: the capacity that is kept free, and the bursts from which it is sized."""

import hashlib
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.capacity import BURST, FORGET, HEADROOM
from nova_green.api.schemas.replies import CONTROLLER, record
from nova_green.core.records import Action, Event
from nova_green.core.units import HOUR_S
from nova_green.db import settings
from nova_green.formats.schema import list_of, nullable

routes = flask.Blueprint("headroom", __name__)

ID_CHARS = 8
LONGEST_HISTORY_H = 31 * 24  # the most that [green_activation] burst_history_h allows


@route(
    routes, "GET /headroom", policy.READ_HEADROOM, record(headroom=nullable(HEADROOM), controller=CONTROLLER)
)
def show_headroom(request: Request) -> Reply:
    """Show the capacity that should be free on awake hosts, and how much of it is."""
    backend = request.backend
    headroom = None
    if stored := settings.load_setting(backend.database, settings.HEADROOM):
        headroom = {"time": web.timestamp(stored["time_s"])}
        headroom |= {key: stored[key] for key in ("lean", "why", "demands")}
    return {"headroom": headroom, "controller": describe_controller(backend)}


@route(routes, "GET /bursts", policy.READ_HEADROOM, record(bursts=list_of(BURST), controller=CONTROLLER))
def list_bursts(request: Request) -> Reply:
    """List the bursts of new servers that the controller remembers."""
    bursts = [_describe(key, burst) for key, burst in _remembered(request.backend).items()]
    return {"bursts": bursts, "controller": describe_controller(request.backend)}


@route(
    routes,
    "POST /bursts/forget",
    policy.FORGET_BURSTS,
    record(bursts=list_of(BURST)),
    body=FORGET,
    errors=("burst_not_found",),
)
def forget_bursts(request: Request) -> Reply:
    """Forget bursts, so that no headroom is kept for them. Give either `ids` or `all`."""
    backend, given, now_s = request.backend, request.body, request.backend.clock()
    if ("ids" in given) == given.get("all", False):
        raise web.bad_request("give either the ids of bursts or all, and not both")
    remembered = _remembered(backend)
    ids = given.get("ids", remembered)
    if unknown := [key for key in ids if key not in remembered]:
        raise web.ApiError(404, "burst_not_found", f"no burst that is remembered has the id {unknown[0]}")
    chosen = {key: remembered[key] for key in ids}
    shown = [_describe(key, burst) for key, burst in chosen.items()]

    def with_chosen(forgotten: list[list[Any]] | None) -> list[list[Any]]:
        entries = {(group, hour) for group, hour in forgotten or ()}
        entries.update((burst["group"], burst["hour"]) for burst in chosen.values())
        oldest_hour = now_s // HOUR_S - LONGEST_HISTORY_H
        return [[group, hour] for group, hour in sorted(entries) if hour >= oldest_hour]

    if chosen:
        names = "; ".join(f"{burst['group']} at {burst['hour']}" for burst in shown)
        action = Action(now_s, None, Event.FORGET, f"by {web.caller()}: {names}")
        settings.change_setting(backend.database, settings.FORGOTTEN_BURSTS, with_chosen, action)
    return {"bursts": shown}


def _remembered(backend: web.Backend) -> dict[str, dict[str, Any]]:
    """By id. A forgotten burst is left out at once, although the leader drops it only in its next cycle."""
    stored = settings.load_setting(backend.database, settings.HEADROOM) or {}
    forgotten = settings.load_setting(backend.database, settings.FORGOTTEN_BURSTS) or ()
    forgotten_ids = {_burst_id(group, hour) for group, hour in forgotten}
    bursts = {_burst_id(burst["group"], burst["hour"]): burst for burst in stored.get("bursts", ())}
    return {key: burst for key, burst in bursts.items() if key not in forgotten_ids}


def _burst_id(group: str, hour: int) -> str:
    return hashlib.sha256(f"{hour} {group}".encode()).hexdigest()[:ID_CHARS]


def _describe(key: str, burst: dict[str, Any]) -> dict[str, Any]:
    hour = web.timestamp(burst["hour"] * HOUR_S)
    return {"id": key, "group": burst["group"], "hour": hour, "rise": burst["rise"]}
