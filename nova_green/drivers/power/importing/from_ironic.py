"""Ironic's nodes. The BMCs' addresses and passwords stay with Ironic."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nova_green import paging
from nova_green.drivers import loader
from nova_green.drivers.power.common import Deadline, bmc_errors
from nova_green.drivers.power.importing import Entry
from nova_green.drivers.power.ironic import IronicBmc
from nova_green.drivers.power.ironic_node import FIELDS, Node
from nova_green.errors import InputError

PAGE_SIZE = 200
PAGE_TIMEOUT_S = 60.0


def read_ironic(keys: Mapping[str, str]) -> list[Entry]:
    """`keys` are those of the ironic driver, but for `node`. So the written login is the one tried."""
    try:
        api = loader.build_driver("ironic", IronicBmc, {**keys, "node": "any"}, Path(), ValueError).api
    except ValueError as error:
        raise InputError(str(error)) from None

    def get_page(query: paging.Query) -> dict[str, Any]:
        return api.get(Deadline(PAGE_TIMEOUT_S), "/nodes", **query)

    query = {"fields": FIELDS, "limit": PAGE_SIZE}
    listed = paging.entries(get_page, "nodes", query, paging.by_marker("nodes", "uuid"))
    with bmc_errors():
        return [_entry(Node.of(body)) for body in listed]


def _entry(node: Node) -> Entry:
    # By UUID, because a name can pass to another node. Maintenance ends, so it is no reason to leave one out.
    problem = node._replace(maintenance=False).why_no_shutdown() if node.name else "its node has no name"
    return Entry(node.name or node.uuid, {"driver": "ironic", "node": node.uuid}, problem)
