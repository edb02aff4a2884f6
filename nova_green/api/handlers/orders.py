"""The operator's orders under /v1/hosts/NAME. They write the host's record, and the leader acts on it."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.hosts import NAME_ERRORS, UNTIL_RELEASED_S, WRITE_ATTEMPTS, find_host
from nova_green.api.handlers.maintenance import DISABLED_BY_OTHER, NOT_LISTED, describe_controller
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import capacity, replies
from nova_green.core.records import Action, Event, HostCondition, HostRecord, HostView, Order, Phase
from nova_green.core.sleep.bmc_identity import CODE_DIGITS
from nova_green.db import actions as db_actions
from nova_green.db import hosts as db_hosts
from nova_green.db.host_reports import VIEWS
from nova_green.db.settings import Conflict
from nova_green.formats import schema

routes = flask.Blueprint("orders", __name__)

HAS_SERVERS = "it has servers"  # among the `awake_because` of a view
TOO_HOT = "it is shut down until its room has cooled, and only maintenance overrules that"
REPLY = replies.record(host=replies.HOST, controller=replies.CONTROLLER)
ERRORS = (*NAME_ERRORS, "conflict")
_CODE = schema.described(
    schema.name(CODE_DIGITS) | {"pattern": f"^[0-9a-f]{{{CODE_DIGITS}}}$"},
    f"the {CODE_DIGITS} characters that the controller named when it cancelled the host's sleep",
)
VOUCH = schema.table({**capacity.ORDER["properties"], "code": _CODE}, required=["code"])

# A host in one of these states can neither be woken nor be put to sleep.
_OUT_OF_REACH: dict[str, str] = {
    HostCondition.DISABLED: DISABLED_BY_OTHER,
    HostCondition.MISSING: NOT_LISTED,
    HostCondition.DOWN: "it is down, and nova-green did not switch it off",
}


def _order_route(verb: str, rule: str, **details: Any) -> Any:
    details = {"body": capacity.ORDER, "errors": ERRORS} | details
    return route(routes, f"POST /hosts/<name>/{verb}", rule, REPLY, **details)


@_order_route("wake", policy.WAKE_HOST, errors=(*ERRORS, "order_refused"))
def wake_host(request: Request, name: str) -> Reply:
    """Order a host to wake, and drop any order to sleep."""
    why = _who_and_why(request)

    def change(record: HostRecord, view: HostView) -> HostRecord:
        if view.state in _OUT_OF_REACH:
            raise web.ApiError(409, "order_refused", f"{name} cannot be woken: {_OUT_OF_REACH[view.state]}")
        if record.thermal and record.phase in (Phase.DISABLING, Phase.STOPPING, Phase.ASLEEP):
            raise web.ApiError(409, "order_refused", f"{name} cannot be woken: {TOO_HOT}")
        # A host can be asleep with no record, if the database has been replaced.
        if record.phase == Phase.AWAKE and not record.is_advised_asleep and view.state != Phase.ASLEEP:
            return replace(record, order="", order_reason="")
        return replace(record, order=Order.WAKE, order_reason=f"ordered {why}")

    return _apply(request.backend, name, change, f"wake, {why}")


@_order_route("sleep", policy.SLEEP_HOST, errors=(*ERRORS, "order_refused"))
def sleep_host(request: Request, name: str) -> Reply:
    """Order an empty host to sleep, whatever the headroom, and to stay asleep."""
    backend, why = request.backend, _who_and_why(request)

    def change(record: HostRecord, view: HostView) -> HostRecord:
        if cause := _why_none_sleeps(backend) or _why_it_stays_awake(record, view, backend.clock()):
            raise web.ApiError(409, "order_refused", f"{name} cannot be put to sleep: {cause}")
        return replace(record, order=Order.SLEEP, order_reason=f"ordered {why}")

    return _apply(backend, name, change, f"sleep, {why}")


@_order_route("hold", policy.HOLD_HOST, body=capacity.HOLD)
def hold_host(request: Request, name: str) -> Reply:
    """Keep a host awake until a time, or until it is released. A host that sleeps is woken."""
    now_s, why = request.backend.clock(), _who_and_why(request)
    until_s, until = UNTIL_RELEASED_S, "released"
    if "until" in request.body:
        until_s = capacity.read_time("until", request.body["until"], now_s)
        if until_s <= now_s:
            raise web.bad_request("until must be in the future")
        until = str(web.timestamp(until_s))

    def change(record: HostRecord, _: HostView) -> HostRecord:
        if record.order == Order.SLEEP:
            record = replace(record, order="", order_reason="")
        return replace(record, hold_until_s=until_s, hold_reason=f"held {why}")

    return _apply(request.backend, name, change, f"hold until {until}, {why}")


@_order_route("release", policy.RELEASE_HOST)
def release_host(request: Request, name: str) -> Reply:
    """End a host's hold and its orders, so that the controller decides about it again."""

    def change(record: HostRecord, _: HostView) -> HostRecord:
        return replace(
            record, hold_until_s=0.0, hold_reason="", order="", order_reason="", asleep_by_order=False
        )

    return _apply(request.backend, name, change, f"release, {_who_and_why(request)}")


@_order_route("vouch", policy.VOUCH_FOR_BMC, body=VOUCH, errors=(*ERRORS, "order_refused"))
def vouch_for_bmc(request: Request, name: str) -> Reply:
    """Accept a host's BMC although its identity does not match, for as long as both show the same as now."""
    backend, code = request.backend, request.body["code"]
    find_host(backend, name)
    seen = db_hosts.load_records(backend.database, [name]).get(name, HostRecord(name))

    def change(record: HostRecord, _: HostView) -> HostRecord:
        if not code == record.unmatched_bmc == seen.unmatched_bmc:
            cause = "that is not the code of its latest mismatch: see `action list --host` for that code"
            if not record.unmatched_bmc:
                cause = "the controller has found no mismatch that an operator may vouch for"
            raise web.ApiError(409, "order_refused", f"the BMC of {name} cannot be vouched for: {cause}")
        # This ends the hold that the mismatch caused, but not one of the operator's.
        if code in record.hold_reason and not record.hold_reason.startswith("held "):
            record = replace(record, hold_until_s=0.0, hold_reason="")
        return replace(record, vouched_bmc=code)

    text = f"vouch for its BMC, {_who_and_why(request)} (code {code}: {seen.unmatched_because})"
    return _apply(backend, name, change, text)


@_order_route("unvouch", policy.UNVOUCH_BMC)
def unvouch_bmc(request: Request, name: str) -> Reply:
    """Withdraw the vouching for a host's BMC. A host that sleeps can still be woken."""
    text = f"withdraw the vouching for its BMC, {_who_and_why(request)}"
    return _apply(request.backend, name, lambda record, _: replace(record, vouched_bmc=""), text)


def _who_and_why(request: Request) -> str:
    reason = request.body.get("reason", "").strip()
    return f"by {web.caller()}: {reason}" if reason else f"by {web.caller()}"


def _why_none_sleeps(backend: web.Backend) -> str:
    controller = describe_controller(backend)
    if not controller["acting"]:
        return "no controller is acting"
    if controller["mode"] != "act":
        return f"the controller's mode is {controller['mode']}, so it switches no host off"
    if web.in_maintenance(backend):
        return "maintenance is on"
    return ""


def _why_it_stays_awake(record: HostRecord, view: HostView, now_s: float) -> str:
    """Only what can be told at once. The leader makes every check again before it cuts the power."""
    if view.state in _OUT_OF_REACH:
        return _OUT_OF_REACH[view.state]
    if view.state == HostCondition.UNREACHABLE:
        return "its cell does not answer"
    if not view.managed:
        return "it is in no aggregate with green:managed=true"
    if record.quarantine:
        return f"it is in quarantine until `host clear` ({record.quarantine})"
    if record.hold_until_s > now_s:
        return f"it has a hold, which `host release` ends ({record.hold_reason})"
    if HAS_SERVERS in view.awake_because:
        return HAS_SERVERS
    return ""


def _apply(
    backend: web.Backend, name: str, change: Callable[[HostRecord, HostView], HostRecord], text: str
) -> Reply:
    """The record is read again if the leader has written it meanwhile, so neither write is lost."""
    database = backend.database
    find_host(backend, name)
    for _ in range(WRITE_ATTEMPTS):
        record = db_hosts.load_records(database, [name]).get(name, HostRecord(name))
        changed = change(record, VIEWS.load(database, [name]).get(name, HostView("unknown")))
        action = Action(backend.clock(), name, Event.ORDER, text)
        with contextlib.suppress(Conflict):
            if changed == record:
                # A new revision would make the leader repeat the step that it is taking.
                db_actions.add_actions(database, action)
            else:
                db_hosts.save_record(database, changed, action, leader=None)
            return {"host": find_host(backend, name), "controller": describe_controller(backend)}
    raise web.ApiError(409, "conflict", f"the record of {name} keeps changing: try again")
