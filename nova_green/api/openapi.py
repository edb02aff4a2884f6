"""The OpenAPI description, made from the declarations of the routes.

`python -m nova_green.api.openapi > docs/reference/openapi.yaml` writes the published copy.
"""

import inspect
import json
import re
import sys
from collections import defaultdict
from http import HTTPStatus
from typing import Any

import flask
import yaml

from nova_green.api.routing import Operation
from nova_green.api.schemas.replies import INTEGER, OBJECT, STRING, record
from nova_green.formats.schema import Schema

PATH = "/v1/openapi.json"
STATUS_OF_ERROR = {
    "bad_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "trust_refused": 403,
    "host_not_found": 404,
    "job_not_found": 404,
    "workflow_not_found": 404,
    "pool_not_found": 404,
    "booking_not_found": 404,
    "burst_not_found": 404,
    "rate_not_found": 404,
    "server_not_found": 404,
    "conflict": 409,
    "order_refused": 409,
    "being_removed": 409,
    "body_too_large": 413,
    "queue_full": 429,
    "too_many_pools": 429,
    "too_many_bookings": 429,
    "too_many_rates": 429,
    "internal_error": 500,
    "database_unavailable": 503,
    "keystone_unavailable": 503,
    "cloud_unavailable": 503,
    "jobs_closed": 503,
}
ERRORS_WITH_TOKEN = ("unauthorized", "forbidden", "database_unavailable", "keystone_unavailable")
PATH_PARAMETERS = {
    "hosts": "Nova's name for the host.",
    "bookings": "The id or the name of the booking.",
    "servers": "The id of the server.",
    "rates": "The kind of rate.",
    "since": "The first day of the rate.",
    "jobs": "The id of the job.",
    "workflows": "The id of the workflow.",
    "pools": "The id of the pool, or its name in the caller's project.",
}
INTRODUCTION = (
    "Hosts, sites, jobs and pools of an OpenStack cloud that runs nova-green. "
    "`x-policy-rule` names the oslo.policy rule of each operation. "
    "In a request, an integer must be written without a decimal point. "
    "A text of the format `printable` has only printable characters, a `line` also has none above U+FFFF, "
    "and a `name` is a line that is not empty and has no space at either end."
)
REQUEST_ID = "X-OpenStack-Request-Id"
ERROR = record("Error", error=record(status=INTEGER, code=STRING, message=STRING))


def describe(app: flask.Flask) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    errors: dict[str, Any] = {}
    for rule in app.url_map.iter_rules():
        view: Any = app.view_functions[rule.endpoint]
        (method,) = (rule.methods or set()) - {"HEAD", "OPTIONS"}
        path = re.sub(r"<(\w+)>", r"{\1}", rule.rule)
        paths[path][method.lower()] = _operation(
            path, view.__name__, inspect.getdoc(view) or "", view.operation, errors
        )
    paths[PATH]["get"] = _operation(
        PATH, "show_openapi", "Show this description.", Operation(None, OBJECT), errors
    )
    schemas: dict[str, Schema] = {}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nova-green API", "version": "1.0", "description": INTRODUCTION},
        "security": [{"keystone": []}],
        "paths": _with_references(dict(sorted(paths.items())), schemas),
        "components": {
            "securitySchemes": {"keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
            "headers": {"RequestId": {"description": "The id of this request in the log.", "schema": STRING}},
            "parameters": {
                "GlobalRequestId": _parameter(
                    REQUEST_ID, "header", "The caller's own id, as req-UUID.", STRING
                )
            },
            "responses": _with_references(dict(sorted(errors.items())), schemas),
            "schemas": dict(sorted(schemas.items())),
        },
    }


def _operation(
    path: str, operation_id: str, docstring: str, operation: Operation, errors: dict[str, Any]
) -> dict[str, Any]:
    """Adds its error responses to `errors`, where operations share them."""
    summary, _, more = docstring.partition("\n\n")
    parameters = [
        _parameter(key, "path", PATH_PARAMETERS[collection], STRING) | {"required": True}
        for collection, key in re.findall(r"(\w+)/\{(\w+)\}", path)
    ]
    for key, schema in operation.query.items():
        plain = {keyword: value for keyword, value in schema.items() if keyword != "description"}
        parameters.append(_parameter(key, "query", schema["description"], plain))
    found: dict[str, Any] = {"operationId": operation_id, "summary": summary}
    if more:
        found["description"] = " ".join(more.split())
    if operation.rule:
        found["x-policy-rule"] = operation.rule
    else:
        found["security"] = []
    found["parameters"] = [*parameters, {"$ref": "#/components/parameters/GlobalRequestId"}]
    if operation.body:
        limit = f"At most {operation.most_bytes >> 10} KiB."
        found["requestBody"] = {"required": True, "description": limit, "content": _json(operation.body)}
    responses = {str(operation.status): _response(HTTPStatus(operation.status).phrase, operation.reply)}
    for status, codes in _error_codes(operation).items():
        name = "_or_".join(codes)
        errors[name] = _response(f"The code is {' or '.join(codes)}.", ERROR) | {"x-codes": codes}
        responses[str(status)] = {"$ref": f"#/components/responses/{name}"}
    return found | {"responses": responses}


def _error_codes(operation: Operation) -> dict[int, list[str]]:
    codes = {"internal_error", *operation.errors}
    if operation.rule:
        codes.update(ERRORS_WITH_TOKEN)
    if operation.query or operation.body:
        codes.add("bad_request")
    if operation.body:
        codes.add("body_too_large")
    by_status = defaultdict(list)
    for code in sorted(codes):
        by_status[STATUS_OF_ERROR[code]].append(code)
    return dict(sorted(by_status.items()))


def _parameter(name: str, where: str, description: str, schema: Schema) -> dict[str, Any]:
    return {"name": name, "in": where, "description": description, "schema": schema}


def _response(description: str, schema: Schema) -> dict[str, Any]:
    headers = {REQUEST_ID: {"$ref": "#/components/headers/RequestId"}}
    return {"description": description, "headers": headers, "content": _json(schema)}


def _json(schema: Schema) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _with_references(node: Any, schemas: dict[str, Schema]) -> Any:
    """Moves each schema that has a title into `schemas`, and leaves a reference in its place."""
    if isinstance(node, list):
        return [_with_references(one, schemas) for one in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _with_references(value, schemas) for key, value in node.items()}
    if not isinstance(title := node.get("title"), str):
        return copy
    if schemas.setdefault(title, copy) != copy:
        raise ValueError(f"two schemas have the title {title}")
    return {"$ref": f"#/components/schemas/{title}"}


def as_yaml(app: flask.Flask) -> str:
    # Going through JSON leaves no shared objects, for which PyYAML would write anchors.
    description = json.loads(json.dumps(describe(app)))
    heading = "# Written by `python -m nova_green.api.openapi`. Do not edit it.\n"
    return heading + yaml.safe_dump(description, sort_keys=False, default_flow_style=None, width=120)


if __name__ == "__main__":
    from nova_green.api.app import routes_only

    sys.stdout.write(as_yaml(routes_only()))
