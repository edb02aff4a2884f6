"""Answers of Nova and Placement for `import cloud`, with no server behind them."""

import contextlib
from datetime import UTC, datetime
from unittest import mock

from nova_green_sim.importing import commands

CPUS = 32


def server(name, host, start_s, end_s=None, vcpus=4):
    start, end = (
        at_s and f"{datetime.fromtimestamp(at_s, UTC):%Y-%m-%dT%H:%M:%SZ}" for at_s in (start_s, end_s)
    )
    return {
        "id": name,
        "tenant_id": "acme",
        "status": "DELETED" if end else "ACTIVE",
        "created": start,
        "flavor": {"vcpus": vcpus, "ram": 4096},
        "OS-SRV-USG:launched_at": start,
        "OS-SRV-USG:terminated_at": end,
        "OS-EXT-STS:vm_state": "deleted" if end else "active",
        "OS-EXT-SRV-ATTR:host": host,
    }


@contextlib.contextmanager
def answering(hosts, servers, now_s):
    """Meanwhile, the import finds these hosts and servers, and takes `now_s` for the present."""
    sizes = {"VCPU": CPUS, "MEMORY_MB": 2**17}
    replies = {
        "resource_providers": [{"uuid": name} for name in hosts],
        "hypervisors": [{"id": name, "service": {"host": name}, "hypervisor_type": "QEMU"} for name in hosts],
        "inventories": {
            name: {"total": total, "reserved": 0, "allocation_ratio": 2.0} for name, total in sizes.items()
        },
        "servers": servers,
        **{name: [] for name in ("aggregates", "services", "server_groups", "migrations")},
    }

    def get_json(cloud, service, path, query, microversion):
        return dict.fromkeys(replies, ()) if query.get("marker") else replies

    with mock.patch.multiple(
        commands,
        open_cloud=lambda name: None,
        Client=lambda *_: None,
        _our_hosts=lambda client: {},
        get_json=get_json,
        time=mock.Mock(time=lambda: now_s),
    ):
        yield
