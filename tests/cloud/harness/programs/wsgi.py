"""Application factories for gunicorn."""

import importlib
import json
import os
import sys


def load(module):
    # OpenStack's applications parse sys.argv as they are imported, and it holds gunicorn's options.
    del sys.argv[1:]
    return importlib.import_module(module).application


def load_and_log(module):
    """A request is logged before its reply. gunicorn logs it afterwards, when a test may have moved on."""
    application = load(module)

    def logged(environ, start_response):
        os.write(1, f"request: {environ['REQUEST_METHOD']} {environ['RAW_URI']} HTTP\n".encode())
        return application(environ, start_response)

    return logged


def keystone():
    """It builds its policy at the first request, without a lock. A second request meanwhile would get 403."""
    application = load("keystone.wsgi.api")
    from keystone.common.rbac_enforcer import RBACEnforcer

    enforcer = RBACEnforcer()
    enforcer.suppress_deprecation_warnings = True
    enforcer._enforcer.load_rules()
    return application


def neutron(environ, start_response):
    """A neutron with nothing in it. Nova lists ports even for a server that has no network."""
    collection = environ["PATH_INFO"].rstrip("/").rpartition("/")[2].replace("-", "_")
    link = {"rel": "self", "href": f"http://{environ['HTTP_HOST']}/v2.0/"}
    versions = [{"id": "v2.0", "status": "CURRENT", "links": [link]}]
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({collection: []} if collection else {"versions": versions}).encode()]
