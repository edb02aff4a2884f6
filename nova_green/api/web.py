"""What every route shares: the backend, errors, the policy check, and reading queries and bodies."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import flask
from oslo_config import cfg
from oslo_policy.policy import Enforcer

from nova_green.db.database import Database
from nova_green.db.settings import MAINTENANCE, REMOVAL, load_setting
from nova_green.formats import validate
from nova_green.formats.schema import Schema
from nova_green.formats.text import is_line

MAX_BODY_BYTES = 64 * 1024
MAX_PAGE = 1000


@dataclass(frozen=True)
class Backend:
    database: Database
    enforcer: Enforcer
    conf: cfg.ConfigOpts
    clock: Callable[[], float]


class ApiError(Exception):
    """Clients may rely on `code`. The message is for people."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def bad_request(message: str) -> ApiError:
    return ApiError(400, "bad_request", message)


def authorize(rule: str) -> Backend:
    """Refuses a caller whom the policy rule does not allow."""
    backend: Backend = flask.current_app.extensions["nova_green"]
    if not allows(backend, rule):
        raise ApiError(403, "forbidden", f"the policy {rule} does not allow this")
    return backend


def allows(backend: Backend, rule: str) -> bool:
    return bool(backend.enforcer.authorize(rule, {}, flask.g.context))


def in_maintenance(backend: Backend) -> bool:
    return bool((load_setting(backend.database, MAINTENANCE) or {}).get("on"))


def caller() -> str:
    return str(flask.g.context.user_name or flask.g.context.user_id)


def query(*known: str) -> dict[str, str]:
    """A misspelt filter is refused, since ignoring it would look like a result."""
    for name, values in flask.request.args.lists():
        if name not in known or len(values) > 1:
            raise bad_request(f"the query takes {', '.join(known)}, once each")
    return flask.request.args.to_dict()


def whole_number(name: str, text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or not int(text):
        raise bad_request(f"{name} must be a whole number above 0")
    return int(text)


def page_size(given: dict[str, str]) -> int:
    return min(whole_number("limit", given["limit"]), MAX_PAGE) if "limit" in given else MAX_PAGE


def marker(given: dict[str, str]) -> int:
    return whole_number("marker", given["marker"]) if "marker" in given else 0


def project_scope(given: dict[str, str], rule_for_all: str) -> dict[str, str]:
    if (every := given.get("all_projects", "false").lower()) not in ("true", "false"):
        raise bad_request("all_projects must be true or false")
    if every == "true":
        authorize(rule_for_all)
        return {}
    return {"project_id": flask.g.context.project_id or ""}


def host_name(text: str) -> str:
    if not is_line(text, 255):
        raise bad_request("a host's name has at most 255 printable characters")
    return text


def server_id(given: dict[str, str]) -> str | None:
    if "server" in given and not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", given["server"]):
        raise bad_request("server must be a server's id")
    return given.get("server")


def refuse_during_removal(backend: Backend) -> None:
    if load_setting(backend.database, REMOVAL):
        raise ApiError(409, "being_removed", "nova-green is being removed from this cloud")


def check(value: Any, schema: Schema, name: str = "the body") -> None:
    try:
        validate.check(value, schema, name)
    except ValueError as error:
        raise bad_request(str(error)) from None


def read_body(schema: Schema, most_bytes: int) -> dict[str, Any]:
    # Werkzeug cuts a chunked body short at its limit, so it takes one byte more to notice a longer one.
    flask.request.max_content_length = most_bytes + 1
    data = flask.request.get_data()
    if len(data) > most_bytes:
        flask.abort(413)
    try:
        values = json.loads(data)
    except (ValueError, RecursionError):
        raise bad_request("the body is not JSON") from None
    check(values, schema)
    return values


def timestamp(time_s: float | None) -> str | None:
    return datetime.fromtimestamp(time_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time_s else None
