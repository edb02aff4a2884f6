"""/v1/hosts: each host's state, watts and curve."""

import contextlib
from dataclasses import replace
from typing import Any

import flask
import numpy as np

from nova_green.api import policy, web
from nova_green.api.handlers.actions import describe_action
from nova_green.api.handlers.maintenance import describe_controller, why_it_cannot_wake
from nova_green.api.routing import PAGING, Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import CONTROLLER, NEXT_MARKER
from nova_green.core.records import (
    LOAD_FROM_PROC,
    MAX_SHOWN_AGE_S,
    Action,
    BmcReading,
    Event,
    HostRecord,
    HostReport,
    HostView,
    Phase,
    is_recent,
    present_power,
)
from nova_green.curves.sensor import usable
from nova_green.curves.window import SAMPLE
from nova_green.db import actions as db_actions
from nova_green.db import hosts as db_hosts
from nova_green.db import settings
from nova_green.db.curves import HostCurve, load_curves, load_window
from nova_green.db.host_reports import READINGS, REPORTS, VIEWS
from nova_green.db.hosts import host_names
from nova_green.db.moves import load_moves, save_move
from nova_green.formats.schema import described, list_of

routes = flask.Blueprint("hosts", __name__)

RECENT_ACTIONS = 10
MAX_SHOWN_SAMPLES = 500
WRITE_ATTEMPTS = 10
UNTIL_RELEASED_S = 253_402_300_799.0  # the end of the year 9999, as JSON has no infinity
HOST_WITH_ACTIONS = replies.extended(replies.HOST, "HostWithActions", actions=list_of(replies.ACTION))
NAME_ERRORS = ("bad_request", "host_not_found")


@route(
    routes,
    "GET /hosts",
    policy.READ_HOSTS,
    replies.record(hosts=list_of(replies.HOST), next_marker=NEXT_MARKER, controller=CONTROLLER),
    query=PAGING,
)
def list_hosts(request: Request) -> Reply:
    """List the hosts, in the order of their names."""
    backend, given = request.backend, request.query
    limit = web.page_size(given)
    names = host_names(backend.database, web.host_name(given.get("marker", "")), limit + 1)
    return {
        "hosts": _describe(backend, names[:limit]),
        "next_marker": names[limit - 1] if len(names) > limit else None,
        "controller": describe_controller(backend),
    }


@route(
    routes,
    "GET /hosts/<name>",
    policy.READ_HOSTS,
    replies.record(host=HOST_WITH_ACTIONS, controller=CONTROLLER),
    errors=NAME_ERRORS,
)
def show_host(request: Request, name: str) -> Reply:
    """Show a host and its latest actions."""
    backend = request.backend
    host = find_host(backend, name)
    actions = db_actions.actions_of(backend.database, name, RECENT_ACTIONS)
    return {
        "host": host | {"actions": [describe_action(action) for action in actions]},
        "controller": describe_controller(backend),
    }


@route(
    routes,
    "POST /hosts/<name>/clear",
    policy.CLEAR_HOST,
    replies.record(host=replies.STRING, cleared=replies.STRINGS),
    errors=(*NAME_ERRORS, "conflict"),
)
def clear_host(request: Request, name: str) -> Reply:
    """Clear a host's quarantine, hold, failures and failed moves, or forget a host that is missing."""
    backend, database = request.backend, request.backend.database

    def action(cleared: list[str]) -> Action:
        text = f"by {web.caller()}: {', '.join(cleared) or 'nothing to clear'}"
        return Action(backend.clock(), name, Event.CLEAR, text)

    if find_host(backend, name)["state"] == "missing":
        db_hosts.forget_host(database, name)
        db_actions.add_actions(database, action(["forgotten"]))
        return {"host": name, "cleared": ["forgotten"]}
    cleared: list[str] = []
    for _ in range(WRITE_ATTEMPTS):
        with contextlib.suppress(settings.Conflict):
            for move in load_moves(database):
                # One that is merely under way will end by itself.
                if move.went_wrong and name in {move.source, move.target}.difference(move.cleared):
                    save_move(database, replace(move, cleared=[*move.cleared, name]), leader=None)
                    cleared.append(f"move of {move.server}")
            cleared += _clear_record(backend, name)
            db_actions.add_actions(database, action(cleared))
            return {"host": name, "cleared": cleared}
    raise web.ApiError(409, "conflict", f"the record of {name} keeps changing: try again")


@route(
    routes,
    "GET /hosts/<name>/samples",
    policy.READ_HOSTS,
    replies.record(
        host=replies.STRING,
        samples=described(
            list_of(list_of(replies.NUMBER)), "Each is a load in percent, and the watts at it."
        ),
    ),
    errors=NAME_ERRORS,
)
def list_samples(request: Request, name: str) -> Reply:
    """List the samples to which a host's curve was last fitted. Of many, an even selection is given."""
    find_host(request.backend, name)
    samples = np.frombuffer(load_window(request.backend.database, name), SAMPLE)
    samples = np.sort(samples[usable(samples)], order="load")
    shown = samples[:: len(samples) // MAX_SHOWN_SAMPLES + 1]
    pairs = np.column_stack((100 * shown["load"], shown["power_w"])).astype(float).round(1)
    return {"host": name, "samples": pairs.tolist()}


def _clear_record(backend: web.Backend, name: str) -> list[str]:
    record = db_hosts.load_records(backend.database, [name]).get(name)
    if record is None:
        return []
    held = record.hold_until_s > backend.clock()
    found = {"quarantine": record.quarantine, "hold": held, "failures": record.failures}
    # A host that failed to wake must prove itself again.
    wake_s = None if record.quarantine else record.wake_s
    record = replace(record, quarantine="", hold_until_s=0.0, hold_reason="", failures=0, wake_s=wake_s)
    db_hosts.save_record(backend.database, record, leader=None)
    return [what for what, present in found.items() if present]


def find_host(backend: web.Backend, name: str) -> dict[str, Any]:
    for host in _describe(backend, [web.host_name(name)]):
        return host
    raise web.ApiError(404, "host_not_found", f"nova-green knows no host named {name}")


def _describe(backend: web.Backend, names: list[str]) -> list[dict[str, Any]]:
    """Those of the hosts that are known, in a fixed number of queries."""
    database, now_s = backend.database, backend.clock()
    views, reports = VIEWS.load(database, names), REPORTS.load(database, names)
    records, readings = db_hosts.load_records(database, names), READINGS.load(database, names)
    curves, last = load_curves(database, names), db_actions.last_actions(database, names)
    hosts = []
    for name in names:
        if name in views or name in records or name in reports:
            record = records.get(name, HostRecord(name))
            hosts.append(
                _state(record, views.get(name), now_s)
                | _sensors(
                    record,
                    reports.get(name),
                    readings.get(name),
                    now_s,
                    backend.conf.green_activation.sensor_interval_s,
                )
                | _curve(curves.get(name))
                | {"last_action": describe_action(last[name]) if name in last else None}
            )
    return hosts


def _state(record: HostRecord, view: HostView | None, now_s: float) -> dict[str, Any]:
    stored = "quarantined" if record.quarantine else record.phase
    view = view or HostView(stored if record.revision else "unknown")
    held = record.hold_until_s > now_s
    return {
        "host": record.host,
        # The view is a cycle old, and `host clear` may have come since.
        "state": stored if view.state == "quarantined" else view.state,
        "managed": view.managed,
        "zone": view.zone,
        "phase": record.phase,
        "phase_since": web.timestamp(record.since_s),
        "phase_reason": record.reason or None,
        "awake_because": view.awake_because,
        "hold_until": web.timestamp(record.hold_until_s) if held else None,
        "hold_reason": record.hold_reason if held else None,
        "order": record.order or None,
        "order_reason": record.order_reason or None,
        "asleep_by_order": record.asleep_by_order,
        "cannot_wake": why_it_cannot_wake(record, view),
        "quarantine": record.quarantine or None,
        "failures": record.failures,
        "wake_s": _rounded(record.wake_s),
        "saving_w": _rounded(view.saving_w),
        "saved_kwh": round(record.saved_kwh, 6),
        "advised_kwh": round(record.advised_kwh, 6),
    }


def _sensors(
    record: HostRecord, report: HostReport | None, reading: BmcReading | None, now_s: float, interval_s: float
) -> dict[str, Any]:
    power_w, scope, source = present_power(record, report, reading, now_s, interval_s, any_scope=True)
    if not (reading and is_recent(reading, now_s, interval_s)):
        reading = BmcReading(0)
    problems = [reading.problem] if reading.problem else []
    is_reporting = report and record.phase == Phase.AWAKE and abs(now_s - report.time_s) <= MAX_SHOWN_AGE_S
    if report and is_reporting and report.libvirt_problem:
        problems.append(f"load: {LOAD_FROM_PROC} ({report.libvirt_problem})")
    if report and is_reporting:
        problems += report.lacks
    return {
        "power_w": _rounded(power_w),
        "power_scope": scope,
        "power_source": source,
        "inlet_c": _rounded(reading.inlet_c),
        "sensor_problem": "; ".join(problems) or None,
        "bmc_unreachable": reading.unreachable,
        "report_source": report and (report.source or "sampler"),
        "report_age_s": report and round(max(now_s - report.time_s, 0.0), 1),
        "load_pct": None if not report or report.load is None else round(100 * report.load, 1),
        "nova_version": report and report.nova_version,
    }


def _curve(curve: HostCurve | None) -> dict[str, Any]:
    basis = curve.basis if curve else None
    return {
        "model": (curve and curve.model) or None,
        "curve_status": curve and curve.status,
        "curve_scope": curve and curve.scope,
        "curve_w": curve and curve.power_w,
        "curve_measured_pct": basis and [round(100 * basis.low), round(100 * basis.high)],
        "curve_rest_from": basis and basis.rest_from,
        "curve_peers": basis and basis.peers,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 1)
