"""Declaring a route. One declaration gives the policy check, the validation and the OpenAPI description."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import flask

from nova_green.api import web
from nova_green.formats.schema import Schema

Reply = dict[str, Any]

# The parameters that several routes have. `web` has the functions that read them.
PAGING: dict[str, Schema] = {
    "marker": {"type": "string", "description": "The `next_marker` of the page before."},
    "limit": {"type": "integer", "minimum": 1, "description": f"The size of a page, at most {web.MAX_PAGE}."},
}
HOST_AND_SERVER: dict[str, Schema] = {
    "host": {"type": "string", "maxLength": 255, "description": "List only what concerns this host."},
    "server": {"type": "string", "format": "uuid", "description": "List only what concerns this server."},
}


def all_projects(rule: str) -> dict[str, Schema]:
    return {
        "all_projects": {"type": "boolean", "description": f"Include every project. This needs `{rule}`."}
    }


class Request(NamedTuple):
    """What a handler is given, once the caller has passed the policy and the body has passed its schema."""

    backend: web.Backend
    query: dict[str, str]
    body: dict[str, Any]


@dataclass(frozen=True)
class Operation:
    rule: str | None  # None if it needs no token
    reply: Schema
    status: int = 200
    query: Mapping[str, Schema] = field(default_factory=dict)
    body: Schema | None = None
    most_bytes: int = web.MAX_BODY_BYTES
    errors: Sequence[str] = ()  # its codes, besides those that follow from the fields above


def route(
    routes: flask.Blueprint, method_and_path: str, rule: str | None, reply: Schema, **details: Any
) -> Callable[[Callable[..., Reply]], Callable[..., Any]]:
    """`details` are the other fields of `Operation`.

    The handler takes a `Request` and then the parameters of the path. Its docstring describes the route.
    """
    operation = Operation(rule, reply, **details)
    method, path = method_and_path.split()

    def declare(handler: Callable[..., Reply]) -> Callable[..., Any]:
        @functools.wraps(handler)
        def view(*arguments: str, **keywords: str) -> Reply | tuple[Reply, int]:
            reply = handler(_read_request(operation), *arguments, **keywords)
            return reply if operation.status == 200 else (reply, operation.status)

        signature = inspect.signature(handler)
        of_path = list(signature.parameters.values())[1:]
        vars(view).update(operation=operation, __signature__=signature.replace(parameters=of_path))
        # Only the version document ends in a slash, and it is also served without one.
        routes.add_url_rule(path, view_func=view, methods=[method], strict_slashes=not path.endswith("/"))
        return view

    return declare


def _read_request(operation: Operation) -> Request:
    backend = web.authorize(operation.rule) if operation.rule else flask.current_app.extensions["nova_green"]
    query = web.query(*operation.query) if operation.query else {}
    body = web.read_body(operation.body, operation.most_bytes) if operation.body else {}
    return Request(backend, query, body)
