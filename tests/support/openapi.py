"""Comparing the API's real replies with its OpenAPI description."""

import functools

from jsonschema import Draft202012Validator

from nova_green.api import openapi
from nova_green.api.app import routes_only


def closed(node):
    """The description lets a later release add fields. Here, a field that is not described is a fault."""
    if isinstance(node, list):
        return [closed(one) for one in node]
    if not isinstance(node, dict):
        return node
    is_record = "properties" in node and "type" in node
    return ({"additionalProperties": False} if is_record else {}) | {k: closed(v) for k, v in node.items()}


@functools.cache
def description():
    return closed(openapi.describe(routes_only()))


def faults_of_reply(request, response):
    if request.url_rule is None:
        return []
    path = request.url_rule.rule.replace("<", "{").replace(">", "}")
    where = f"{request.method} {path} {response.status_code}"
    described = description()["paths"][path][request.method.lower()]["responses"].get(
        str(response.status_code)
    )
    if described is None:
        return [f"{where}: the status is not described"]
    if "$ref" in described:
        described = description()["components"]["responses"][described["$ref"].rpartition("/")[2]]
    if "x-codes" in described and response.json["error"]["code"] not in described["x-codes"]:
        return [f"{where}: the code {response.json['error']['code']} is not described"]
    schema = described["content"]["application/json"]["schema"] | {"components": description()["components"]}
    errors = Draft202012Validator(schema).iter_errors(response.json)
    return [f"{where}: {error.json_path}: {error.message}" for error in errors]
