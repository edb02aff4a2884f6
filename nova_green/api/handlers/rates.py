"""/v1/rates: prices, carbon factors and PUEs, each from a date on."""

from typing import Any

import flask

from nova_green.accounts.rates import EVERY_ZONE, DatedRate, Kind
from nova_green.api import days, policy, web
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.replies import STRING
from nova_green.api.schemas.savings import NEW_RATES, RATES
from nova_green.core.records import Action, Event
from nova_green.db import rates as db_rates
from nova_green.db.database import Database
from nova_green.formats.schema import described

routes = flask.Blueprint("rates", __name__)

MAX_RATES = 20_000  # three for each day of ten years, and some for zones


@route(routes, "GET /rates", policy.READ_RATES, RATES)
def list_rates(request: Request) -> Reply:
    """List the prices, carbon factors and PUEs that have been set."""
    return _describe_all(request.backend.database)


@route(routes, "POST /rates", policy.SET_RATES, RATES, body=NEW_RATES, errors=("conflict", "too_many_rates"))
def set_rates(request: Request) -> Reply:
    """Set a price, a carbon factor or a PUE from a day on. The day may be in the past."""
    database, body = request.backend.database, request.body
    since_day, zone = days.read(body, "since", 0), body.get("zone", EVERY_ZONE)
    new = [DatedRate(kind.value, zone, since_day, float(body[kind])) for kind in Kind if kind in body]
    if not new:
        raise web.bad_request(f"give at least one of {', '.join(Kind)}")
    stored, currency = db_rates.dated_rates(database), db_rates.currency(database)
    named = body.get("currency", "").upper() or currency
    if Kind.PRICE in body and not named:
        raise web.bad_request("the first price needs a currency, such as EUR")
    if currency not in (None, named) and any(rate.kind == Kind.PRICE for rate in stored):
        message = f"the prices are in {currency}: to change the currency, delete them all first"
        raise web.ApiError(409, "conflict", message)
    if currency not in (None, named) and db_rates.has_prices_of_sites(database):
        raise web.ApiError(409, "conflict", f"the accounts have prices in {currency} from a site's signal")
    if len({rate[:3] for rate in (*stored, *new)}) > MAX_RATES:
        raise web.ApiError(429, "too_many_rates", f"there are already {MAX_RATES} rates: delete some first")
    db_rates.set_rates(database, new, named, _action(request, "set", new))
    return _describe_all(database)


@route(
    routes,
    "DELETE /rates/<kind>/since/<since>",
    policy.SET_RATES,
    RATES,
    query={"zone": described(STRING, "The zone that the rate was set for, if any.")},
    errors=("rate_not_found",),
)
def delete_rate(request: Request, kind: str, since: str) -> Reply:
    """Delete a rate. The one before it then holds for longer."""
    database = request.backend.database
    key = kind, request.query.get("zone", EVERY_ZONE), days.read({"since": since}, "since", 0)
    for rate in db_rates.dated_rates(database):
        if rate[:3] == key:
            db_rates.delete_rate(database, rate, _action(request, "deleted", [rate]))
            return _describe_all(database)
    raise web.ApiError(404, "rate_not_found", "no rate of that kind and zone begins on that day")


def _action(request: Request, verb: str, rates: list[DatedRate]) -> Action:
    """An auditor must be able to see who changed the worth of a past saving."""
    what, first = ", ".join(f"{rate.kind} {rate.value:g}" for rate in rates), rates[0]
    where = f" in zone {first.zone}" if first.zone else ""
    reason = f"{verb} by {web.caller()}: {what} since {days.as_text(first.since_day)}{where}"
    return Action(request.backend.clock(), None, Event.RATE, reason)


def _describe_all(database: Database) -> dict[str, Any]:
    rates = [
        {"kind": kind, "zone": zone or None, "since": days.as_text(since_day), "value": value}
        for kind, zone, since_day, value in db_rates.dated_rates(database)
    ]
    return {"currency": db_rates.currency(database), "rates": rates}
