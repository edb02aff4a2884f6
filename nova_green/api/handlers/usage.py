"""/v1/usage: energy, its cost and its carbon, by project, server or host."""

import flask

from nova_green.api import days, policy, web
from nova_green.api.routing import PAGING, Reply, Request, all_projects, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.db.usage_report import Period, Question, usage_report
from nova_green.db.usage_totals import project_names
from nova_green.formats import schema
from nova_green.formats.schema import list_of
from nova_green.formats.text import is_line
from nova_green.sharing.owners import Share

routes = flask.Blueprint("usage", __name__)

COLUMNS = {"project": "project_id", "server": "server", "host": "host"}
EPOCH = days.EPOCH
CHOICES = {
    "by": list(COLUMNS),
    "period": [one.value for one in Period],
    "share": [one.value for one in Share],
}
FILTERS = {
    "by": schema.described(schema.choice(COLUMNS), f"What each row sums. `host` needs `{policy.ALL_USAGE}`."),
    **days.PERIOD,
    "project_id": schema.described(
        replies.STRING, f"Sum only this project. This needs `{policy.ALL_USAGE}`."
    ),
    "period": schema.described(
        schema.choice(CHOICES["period"]), "Give rows for each month or day. By default it is `total`."
    ),
    "share": schema.described(
        schema.choice(CHOICES["share"]),
        "Share out the energy of empty and sleeping hosts by the vCPUs that are `reserved`, or by each "
        "server's own `use`. With `none`, which is the default, it stays in the row whose id is empty.",
    ),
}
REPLY = record(
    since=schema.described(
        replies.DATE, "This and `until` are wider than was asked if they would divide a monthly total."
    ),
    until=replies.DATE,
    kept_since=schema.described(
        schema.nullable(replies.DATE),
        "There is no data for such rows before this day, or at all if it is null.",
    ),
    currency=replies.STRING_OR_NULL,
    usage=list_of(replies.USAGE),
    next_marker=NEXT_MARKER,
)


@route(
    routes,
    "GET /usage",
    policy.READ_USAGE,
    REPLY,
    query=FILTERS | all_projects(policy.ALL_USAGE) | PAGING,
)
def list_usage(request: Request) -> Reply:
    """Sum the energy, its cost and its carbon, by project, server or host."""
    database, given = request.backend.database, request.query
    question, limit = _question(request), web.page_size(given)
    report = usage_report(database, question, _after(given, question.period), limit + 1)
    rows = report.rows[:limit]
    names = project_names(database) if rows and question.by != "host" else {}
    for row in rows:
        row["cost"] = row["cost"] if row["priced_kwh"] else None
        if "project_id" in row:
            row["project_name"] = names.get(row["project_id"])
    return {
        "since": days.as_text(report.first_day),
        "until": days.as_text(report.last_day),
        "kept_since": None if report.kept_since is None else days.as_text(report.kept_since),
        "currency": report.currency,
        "usage": rows,
        "next_marker": _marker(rows[-1], question.by) if len(report.rows) > limit else None,
    }


def _question(request: Request) -> Question:
    backend, given = request.backend, request.query
    for name, choices in CHOICES.items():
        if given.get(name, choices[0]) not in choices:
            raise web.bad_request(f"{name} must be one of {', '.join(choices)}")
    by, share = given.get("by", "project"), Share(given.get("share", Share.NONE))
    if by == "host" and share != Share.NONE:
        raise web.bad_request("share applies to projects and servers: each host keeps its own energy")
    if not is_line(given.get("project_id", ""), 255):
        raise web.bad_request("project_id has at most 255 printable characters")
    scope = web.project_scope(given, policy.ALL_USAGE)
    if "project_id" in given or by == "host":
        web.authorize(policy.ALL_USAGE)
        scope = {"project_id": given["project_id"]} if "project_id" in given else scope
    elif scope == {"project_id": ""}:  # which is the energy of empty hosts
        raise web.bad_request("a token without a project needs all_projects or project_id")
    period = Period(given.get("period", Period.TOTAL))
    return Question(COLUMNS[by], *days.period(given, backend.clock()), scope.get("project_id"), period, share)


def _marker(row: Reply, key: str) -> str:
    return f"{row['period']}/{row[key]}" if "period" in row else str(row[key])


def _after(given: dict[str, str], period: Period) -> tuple[str, str] | None:
    if (marker := given.get("marker")) is None:
        return None
    name, _, key = ("", "", marker) if period == Period.TOTAL else marker.partition("/")
    if not is_line(key, 255) or len(name) != len(period.name_of(0)):
        raise web.bad_request("marker must be the next_marker of the page before")
    return name, key
