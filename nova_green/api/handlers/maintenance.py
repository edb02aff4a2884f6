"""/v1/maintenance: waking every host and suspending all actions."""

import math
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.core.records import (
    LIBVIRT_AWAY,
    SHUT_DOWN_BY_US,
    Action,
    Event,
    HostCondition,
    HostRecord,
    HostView,
    Phase,
)
from nova_green.db.host_reports import VIEWS
from nova_green.db.hosts import load_records
from nova_green.db.notices import load_notices
from nova_green.db.settings import MAINTENANCE, REMOVAL, STATUS, load_setting, save_setting
from nova_green.formats import schema

routes = flask.Blueprint("maintenance", __name__)

MAX_REASON_CHARS = 255
MISSED_CYCLES = 3
SLOW_CYCLE_S = 60
DISABLED_BY_OTHER = "someone else has disabled it or forced it down in Nova"
NOT_LISTED = "Nova no longer lists it"
MAINTENANCE_REQUEST = schema.table(
    {"on": schema.SWITCH, "reason": schema.line(MAX_REASON_CHARS) | {"format": "printable"}}, required=["on"]
)


def describe_controller(backend: web.Backend) -> dict[str, Any]:
    """The status that the leading controller stored last."""
    status = load_setting(backend.database, STATUS) or {}
    patience_s = MISSED_CYCLES * status.get("interval_s", 0) + SLOW_CYCLE_S
    age_s = backend.clock() - status["time_s"] if status else math.inf
    # This machine's clock may have made the step that the controller has not adopted.
    acting = min(abs(age_s), abs(age_s - status.get("step_s", 0.0))) <= patience_s
    is_behind = not acting and age_s < 0
    return {
        "acting": acting,
        "clock_problems": ["the API's clock is behind the controller's"]
        if is_behind
        else status.get("clock_problems", []),
        "name": status.get("controller"),
        "mode": status.get("mode"),
        "last_cycle": web.timestamp(status.get("time_s")),
        "sleep_suspended": status.get("sleep_suspended", []),
        "held_requests": status.get("held_requests", 0),
        "notices": load_notices(backend.database, backend.clock()),
    }


def why_it_cannot_wake(record: HostRecord, view: HostView | None) -> str | None:
    """Why a host that is not awake will not come back without the operator's help."""
    state = view.state if view else None
    if record.phase == Phase.AWAKE:
        return None
    if state == HostCondition.MISSING:
        return NOT_LISTED
    # In the other phases the host runs, and the controller leaves it to whoever disabled it.
    if state == HostCondition.DISABLED and record.phase in SHUT_DOWN_BY_US:
        return DISABLED_BY_OTHER
    if view and view.hypervisor_away and record.failures:
        return LIBVIRT_AWAY
    if record.quarantine and record.failures:
        return f"it is in quarantine after {record.failures} failures to wake ({record.quarantine})"
    return None


def describe_maintenance(backend: web.Backend) -> dict[str, Any]:
    setting = load_setting(backend.database, MAINTENANCE) or {}
    views, records = VIEWS.load(backend.database), load_records(backend.database)
    # A host can be asleep with no record, if the database has been replaced.
    phases = {host: view.state for host, view in views.items() if view.state == Phase.ASLEEP}
    phases |= {host: record.phase for host, record in records.items() if record.phase != Phase.AWAKE}
    causes = {host: why_it_cannot_wake(records[host], views.get(host)) for host in sorted(records)}
    return {
        "on": setting.get("on", False),
        "reason": setting.get("reason", ""),
        "since": web.timestamp(setting.get("time_s")),
        "not_awake": dict(sorted(phases.items())),
        "cannot_wake": {host: cause for host, cause in causes.items() if cause},
        "controller": describe_controller(backend),
    }


@route(routes, "GET /maintenance", policy.READ_MAINTENANCE, replies.MAINTENANCE)
def show_maintenance(request: Request) -> Reply:
    """Show whether maintenance is on, and which hosts are not awake."""
    return describe_maintenance(request.backend)


@route(routes, "PUT /maintenance", policy.SET_MAINTENANCE, replies.MAINTENANCE, body=MAINTENANCE_REQUEST)
def set_maintenance(request: Request) -> Reply:
    """Begin or end maintenance, which wakes every host and suspends all actions."""
    backend, given = request.backend, request.body
    on, reason = given["on"], given.get("reason", "")
    if not on:
        save_setting(backend.database, REMOVAL, False)
    switch(backend, on, reason)
    return describe_maintenance(backend)


def switch(backend: web.Backend, on: bool, reason: str) -> None:
    old = load_setting(backend.database, MAINTENANCE) or {"on": False, "reason": ""}
    # Asking again, as one does to wait again, keeps the first reason and time.
    if on != old["on"] or reason not in ("", old["reason"]):
        now_s = backend.clock()
        text = f"{'on' if on else 'off'}, by {web.caller()}" + (f": {reason}" if reason else "")
        setting = {"on": on, "reason": reason, "time_s": now_s}
        save_setting(backend.database, MAINTENANCE, setting, Action(now_s, None, Event.MAINTENANCE, text))
