"""/v1/savings: the baseline less what was used. Also the hourly energy of one host."""

from typing import Any

import flask

from nova_green.accounts.groupings import GROUPINGS
from nova_green.accounts.hours import HOURS
from nova_green.accounts.settlement import host_energy
from nova_green.accounts.statement import Statement
from nova_green.api import days, policy, web
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.savings import HOST_HOUR, SAVINGS
from nova_green.core.units import HOUR_S
from nova_green.db import accounts
from nova_green.db.rates import load_rates
from nova_green.formats import schema

routes = flask.Blueprint("savings", __name__)

FILTERS = {
    "by": schema.described(schema.choice(GROUPINGS), "What each row sums. By default it is the day."),
    "zone": schema.described(replies.STRING, "Sum only this availability zone."),
}
UNRATED = {
    "money": ("price", "`nova-green rate set --price`"),
    "co2_kg": ("carbon factor", "`nova-green rate set --carbon`"),
}


@route(routes, "GET /savings", policy.READ_SAVINGS, SAVINGS, query=days.PERIOD | FILTERS)
def show_savings(request: Request) -> Reply:
    """Show what was saved against stock Nova with every host on, in energy, money and CO2."""
    database, given = request.backend.database, request.query
    if (by := given.get("by", "day")) not in GROUPINGS:
        raise web.bad_request(f"by must be one of {', '.join(GROUPINGS)}")
    first_day, last_day = days.period(given, request.backend.clock())
    stored = accounts.accounted_days(database)
    # Only the days that have accounts are read, however long the period.
    start, end = (max(first_day, stored[0]), min(last_day, stored[1])) if stored else (1, 0)
    rates = load_rates(database, start, max(end, start - 1))
    zone = given.get("zone")
    if rates.zones and zone not in (None, *rates.zones):
        raise web.bad_request(f"zone must be one of those that have accounts: {', '.join(rates.zones)}")
    statement = Statement(rates, zone)
    total = statement.total()
    return {
        "since": days.as_text(first_day),
        "until": days.as_text(last_day),
        "by": by,
        "currency": rates.currency,
        "data_since": stored and days.as_text(stored[0]),
        "pue_applied": statement.applies_pue,
        "total": total,
        "savings": statement.rows(by),
        "tenants": accounts.tenant_events(database, first_day, last_day),
        "notes": _notes(statement, total, first_day, stored and stored[0]),
    }


def _notes(
    statement: Statement, total: dict[str, Any] | None, first_day: int, stored_day: int | None
) -> list[str]:
    if stored_day is None:
        return ["There are no accounts yet. The leading controller writes the first within some minutes."]
    begin = f"The accounts begin on {days.as_text(stored_day)}."
    if total is None:
        return [f"There is no data for this period. {begin}"]
    notes = [begin] * (first_day < stored_day)
    for unit, (rate, remedy) in UNRATED.items():
        if (share := statement.unrated_share(unit)) > 0.001:
            notes.append(
                f"{share:.0%} of the energy has no {rate}. You can set one afterwards, with {remedy}."
            )
    return notes


@route(
    routes,
    "GET /hosts/<name>/energy",
    policy.READ_SAVINGS,
    replies.record(host=replies.STRING, day=replies.DATE, hours=schema.list_of(HOST_HOUR)),
    query={"day": schema.described(replies.DATE, "The day, in UTC. By default it is today.")},
)
def show_host_energy(request: Request, name: str) -> Reply:
    """List a host's energy in each hour of a day, with how much of it was metered."""
    day = days.read(request.query, "day", days.today(request.backend.clock()))
    hours = []
    if stored := accounts.load_host_hours(request.backend.database, day, web.host_name(name)):
        energy = host_energy(stored.machines, stored.observed, stored.sampled)
        columns = {
            "energy_kwh": energy.used_kwh.round(6),
            "metered_kwh": energy.metered_kwh.round(6),
            "estimated_kwh": (energy.used_kwh - energy.metered_kwh).round(6),
            **{f"{state}_s": seconds.round(1) for state, seconds in energy.seconds.items()},
            "load_pct": (100 * energy.load).round(1),
        }
        hours = [
            {"hour": web.timestamp((day * HOURS + hour) * HOUR_S)}
            | {column: float(values[hour, 0]) for column, values in columns.items()}
            for hour in range(HOURS)
            if any(seconds[hour, 0] for seconds in energy.seconds.values())
        ]
    return {"host": name, "day": days.as_text(day), "hours": hours}
