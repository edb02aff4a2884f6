"""/v1/removal: undoing all that the controller has done to the cloud, before it is uninstalled."""

from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_maintenance, switch
from nova_green.api.routing import Reply, Request, route
from nova_green.api.schemas import replies
from nova_green.db import jobs, pools
from nova_green.db.moves import load_moves
from nova_green.db.settings import REMOVAL, load_setting, save_setting

routes = flask.Blueprint("removal", __name__)

REASON = "nova-green is being removed"


def _describe(backend: web.Backend) -> dict[str, Any]:
    database, maintenance = backend.database, describe_maintenance(backend)
    left = {
        "jobs": jobs.count_unfinished(database),
        "trusts": jobs.count_trusts(database),
        "pools": len(pools.load_pools(database)),
        "shelved_members": len(pools.load_members(database, held=True)),
        "moves": sum(not move.went_wrong for move in load_moves(database, only_open=True)),
        "hosts_not_awake": len(maintenance["not_awake"]),
    }
    begun = bool(load_setting(database, REMOVAL))
    done = begun and maintenance["on"] and not any(left.values())
    return {"begun": begun, "done": done, "left": left, "controller": maintenance["controller"]}


@route(routes, "GET /removal", policy.READ_MAINTENANCE, replies.REMOVAL)
def show_removal(request: Request) -> Reply:
    """Show what must still be undone before nova-green can be uninstalled."""
    return _describe(request.backend)


@route(routes, "PUT /removal", policy.REMOVE, replies.REMOVAL)
def advance_removal(request: Request) -> Reply:
    """Take the next step of the removal. Repeat it until `done` is true."""
    backend, database = request.backend, request.backend.database
    save_setting(database, REMOVAL, True)
    for stored in pools.load_pools(database):
        pools.delete_pool(database, stored.pool)
    jobs.cancel_for_removal(database, backend.clock())
    # In maintenance the controller neither unshelves members nor removes trusts, so that comes last.
    left = _describe(backend)["left"]
    is_tidy = not (left["jobs"] or left["trusts"] or left["shelved_members"])
    switch(backend, is_tidy, REASON if is_tidy else "")
    return _describe(backend)
