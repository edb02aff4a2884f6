"""The WSGI application: tokens, the version document, and one form for all errors."""

import logging
import time
from collections.abc import Callable
from typing import Any

import flask
import sqlalchemy as sa
import webob
import yaml
from keystoneauth1.exceptions import ClientException
from keystonemiddleware.auth_token import AuthProtocol
from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_db.exception import DBError
from werkzeug.exceptions import HTTPException

from nova_green import conf as options
from nova_green.api import policy, web
from nova_green.api.handlers import (
    actions,
    decisions,
    hosts,
    jobs,
    maintenance,
    plan,
    pools,
    removal,
    sites,
    usage,
)
from nova_green.db.database import open_database
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

HTTP_CODES = {400: "bad_request", 404: "not_found", 405: "method_not_allowed", 413: "body_too_large"}


def create_app(conf: cfg.ConfigOpts, clock: Callable[[], float] = time.time) -> flask.Flask:
    options.register(conf, options.activation, options.jobs, options.pools)
    options.require(conf, options.jobs, options.pools)
    gate = _open_gate(conf)
    try:
        enforcer = policy.open_enforcer(conf)
    except (ValueError, AttributeError, yaml.YAMLError) as error:
        raise GreenError(f"[oslo_policy] policy_file: {' '.join(str(error).split())}") from error

    app = flask.Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.extensions["nova_green"] = web.Backend(open_database(conf), enforcer, conf, clock)
    app.add_url_rule("/", "versions", lambda: {"versions": [_version()]})
    app.add_url_rule("/v1/", "version", lambda: {"version": _version()}, strict_slashes=False)
    v1 = flask.Blueprint("v1", __name__, url_prefix="/v1")
    v1.before_request(lambda: _authenticate(gate))
    for module in (hosts, actions, decisions, maintenance, removal, plan, sites, jobs, pools, usage):
        v1.register_blueprint(module.routes)
    app.register_blueprint(v1)
    app.register_error_handler(Exception, _answer_error)
    app.after_request(_log_request)
    return app


def _version() -> dict[str, Any]:
    links = [{"rel": "self", "href": f"{flask.request.url_root}v1/"}]
    return {"id": "v1.0", "status": "CURRENT", "links": links}


def _open_gate(conf: cfg.ConfigOpts) -> AuthProtocol:
    """keystonemiddleware, in front of nothing, so that its refusals can be given our form."""
    try:
        gate = AuthProtocol(
            webob.Response(status=204),
            # A delayed decision would let a request with no token through.
            {"oslo_config_config": conf, "delay_auth_decision": "false"},
        )
    except ClientException as error:
        raise GreenError(f"[keystone_authtoken]: {error}") from error
    if not (conf.keystone_authtoken.auth_type or conf.keystone_authtoken.auth_section):
        raise GreenError("[keystone_authtoken] needs auth_type and credentials, to check tokens with")
    return gate


def _authenticate(gate: AuthProtocol) -> None:
    # It replaces any identity headers in the environment with those of the token.
    verdict = webob.Request(flask.request.environ).get_response(gate)
    if verdict.status_code == 401:
        flask.g.challenge = verdict.headers["WWW-Authenticate"]
        raise web.ApiError(401, "unauthorized", "this needs a valid keystone token in X-Auth-Token")
    if verdict.status_code != 204:
        raise web.ApiError(503, "keystone_unavailable", "nova-green-api cannot check tokens with keystone")
    flask.g.context = RequestContext.from_environ(flask.request.environ)


def _answer_error(error: Exception) -> tuple[dict[str, Any], int, dict[str, str]]:
    headers = {"WWW-Authenticate": flask.g.challenge} if "challenge" in flask.g else {}
    if isinstance(error, web.ApiError):
        known = error
    elif isinstance(error, HTTPException) and error.code in HTTP_CODES:
        headers = {name: value for name, value in error.get_headers() if name == "Allow"}
        known = web.ApiError(error.code, HTTP_CODES[error.code], error.description or error.name)
    elif isinstance(error, DBError | sa.exc.DBAPIError | sa.exc.TimeoutError):
        # The cause names the database's user and address, so it is for the log alone.
        LOG.error("The database failed: %s", str(error).partition("\n")[0])
        known = web.ApiError(503, "database_unavailable", "nova-green's database does not answer")
    else:
        LOG.error("A request failed", exc_info=error)
        known = web.ApiError(500, "internal_error", "see the log of nova-green-api")
    body = {"error": {"status": known.status, "code": known.code, "message": str(known)}}
    return body, known.status, headers


def _log_request(response: flask.Response) -> flask.Response:
    user = web.caller() if "context" in flask.g else None
    LOG.info("%s %r by %r: %d", flask.request.method, flask.request.path, user, response.status_code)
    return response
