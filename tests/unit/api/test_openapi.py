"""The OpenAPI description. The `start` fixture compares the replies of every other test with it."""

import flask
import pytest
import yaml
from openapi_spec_validator import OpenAPIV31SpecValidator

from nova_green.api import openapi, policy
from nova_green.api.app import routes_only
from tests.support.data import ROOT
from tests.support.openapi import faults_of_reply

PUBLISHED = ROOT / "docs/reference/openapi.yaml"


def operations():
    paths = openapi.describe(routes_only())["paths"]
    return {(method.upper(), path): one for path in paths for method, one in paths[path].items()}


def test_the_published_file_is_current():
    assert PUBLISHED.read_text() == openapi.as_yaml(routes_only()), "run `make config`"


def test_the_same_valid_description_is_served_without_a_token(app):
    served = app.test_client().get("/v1/openapi.json").json
    assert served == yaml.safe_load(PUBLISHED.read_text())
    OpenAPIV31SpecValidator(served).validate()
    assert app.test_client().post("/v1/openapi.json").json["error"]["code"] == "method_not_allowed"


def test_every_route_is_described_and_nothing_else(app):
    routes = {
        (method, rule.rule.replace("<", "{").replace(">", "}"))
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert operations().keys() == routes | {("GET", "/v1/openapi.json")}


def test_each_operation_has_a_summary_and_a_registered_rule():
    rules = {rule.name for rule in policy.list_rules()}
    without_rule = {path for (_, path), one in operations().items() if one.get("x-policy-rule") not in rules}
    assert without_rule == {"/", "/v1/", "/v1/openapi.json"}
    assert all(one["summary"] for one in operations().values())


@pytest.mark.parametrize(
    ("reply", "status", "fault"),
    [
        ({"host": "a"}, 200, "'cleared' is a required property"),
        ({"host": "a", "cleared": [], "more": 1}, 200, "'more' was unexpected"),
        ({"host": 1, "cleared": []}, 200, "not of type 'string'"),
        ({}, 202, "the status is not described"),
        ({"error": {"code": "job_not_found"}}, 404, "job_not_found is not described"),
    ],
)
def test_a_reply_that_differs_from_the_description_is_noticed(reply, status, fault):
    with routes_only().test_request_context("/v1/hosts/a/clear", method="POST"):
        [found] = faults_of_reply(flask.request, flask.make_response(reply, status))
    assert fault in found
