"""The WSGI application: routes, tokens, request ids, and one form for all errors."""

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
from oslo_middleware import request_id
from werkzeug.exceptions import HTTPException

from nova_green import conf as options
from nova_green.api import openapi, policy, web
from nova_green.api.handlers import (
    actions,
    blockers,
    bookings,
    decisions,
    headroom,
    hosts,
    jobs,
    maintenance,
    movability,
    orders,
    plan,
    pools,
    rates,
    removal,
    savings,
    sites,
    usage,
    versions,
)
from nova_green.db.database import open_database
from nova_green.errors import GreenError, first_line

LOG = logging.getLogger(__name__)

HTTP_CODES = {400: "bad_request", 404: "not_found", 405: "method_not_allowed", 413: "body_too_large"}


def create_app(conf: cfg.ConfigOpts, clock: Callable[[], float] = time.time) -> flask.Flask:
    options.register(conf, options.activation, options.jobs, options.pools)
    options.require(conf, options.jobs, options.pools)
    token_checker = _open_token_checker(conf)
    try:
        enforcer = policy.open_enforcer(conf)
    except (ValueError, AttributeError, yaml.YAMLError) as error:
        raise GreenError(f"[oslo_policy] policy_file: {' '.join(str(error).split())}") from error

    app = routes_only()
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.extensions["nova_green"] = web.Backend(open_database(conf), enforcer, conf, clock)
    app.wsgi_app = request_id.RequestId(app.wsgi_app, conf)  # type: ignore[method-assign]
    app.before_request(_log_with_request_id)
    app.before_request(_serve_openapi)
    app.before_request_funcs["v1"].append(lambda: _authenticate(token_checker))
    app.register_error_handler(Exception, _answer_error)
    app.after_request(_log_request)
    return app


def routes_only() -> flask.Flask:
    """An application that has the routes but no backend. That is enough to describe them."""
    app = flask.Flask(__name__, static_folder=None)
    v1 = flask.Blueprint("v1", __name__, url_prefix="/v1")
    for_operators = (
        hosts,
        orders,
        bookings,
        headroom,
        actions,
        decisions,
        maintenance,
        removal,
        plan,
        blockers,
        sites,
        savings,
        rates,
    )
    for module in (*for_operators, jobs, pools, usage, movability):
        v1.register_blueprint(module.routes)
    app.register_blueprint(versions.routes)
    app.register_blueprint(v1)
    return app


def _log_with_request_id() -> None:
    """oslo.log takes the ids for each line from the context that the thread made last."""
    environ = flask.request.environ
    RequestContext(
        request_id=environ[request_id.ENV_REQUEST_ID], global_request_id=environ.get(request_id.GLOBAL_REQ_ID)
    )


def _serve_openapi() -> dict[str, Any] | None:
    """The description is made from the map of routes, and is served beside it. It needs no token."""
    if flask.request.path != openapi.PATH:
        return None
    if flask.request.method not in ("GET", "HEAD"):
        flask.abort(405, valid_methods=["GET", "HEAD"])
    return openapi.describe(flask.current_app)


def _open_token_checker(conf: cfg.ConfigOpts) -> AuthProtocol:
    """keystonemiddleware around an empty application, so that we can give its refusals our own form."""
    try:
        token_checker = AuthProtocol(
            webob.Response(status=204),
            # A delayed decision would let a request with no token through.
            {"oslo_config_config": conf, "delay_auth_decision": "false"},
        )
    except ClientException as error:
        raise GreenError(f"[keystone_authtoken]: {error}") from error
    if not (conf.keystone_authtoken.auth_type or conf.keystone_authtoken.auth_section):
        raise GreenError("[keystone_authtoken] needs auth_type and credentials, to check tokens with")
    return token_checker


def _authenticate(token_checker: AuthProtocol) -> None:
    # It replaces any identity headers in the environment with those of the token.
    verdict = webob.Request(flask.request.environ).get_response(token_checker)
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
        LOG.error("The database failed: %s", first_line(error))
        message = "nova-green's database does not answer, or is too busy: try again later"
        known = web.ApiError(503, "database_unavailable", message)
    else:
        LOG.error("A request failed", exc_info=error)
        known = web.ApiError(500, "internal_error", "see the log of nova-green-api")
    body = {"error": {"status": known.status, "code": known.code, "message": str(known)}}
    return body, known.status, headers


def _log_request(response: flask.Response) -> flask.Response:
    user = web.caller() if "context" in flask.g else None
    LOG.info("%s %r by %r: %d", flask.request.method, flask.request.path, user, response.status_code)
    return response
