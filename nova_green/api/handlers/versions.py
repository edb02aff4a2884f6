"""/ and /v1: the version documents, which need no token."""

import flask

from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas.replies import VERSION, record
from nova_green.formats.schema import list_of

routes = flask.Blueprint("versions", __name__)


@route(routes, "GET /", None, record(versions=list_of(VERSION)))
def list_versions(_: Request) -> Reply:
    """List the versions of the API."""
    return {"versions": [_version()]}


@route(routes, "GET /v1/", None, record(version=VERSION))
def show_version(_: Request) -> Reply:
    """Show this version of the API."""
    return {"version": _version()}


def _version() -> Reply:
    links = [{"rel": "self", "href": f"{flask.request.url_root}v1/"}]
    return {"id": "v1.0", "status": "CURRENT", "links": links}
