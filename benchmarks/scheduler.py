"""The time to schedule a request that is not held: nova-green-scheduler's manager beside the stock one.

Both have our filter and weigher. Nova and Placement are real, in this process on SQLite. The two managers
take turns at the same request, and each claim is released before the next.
"""

import sys
from pathlib import Path

from common import print_table

# Beside this file is a placement.py, which would hide OpenStack's.
sys.path.remove(str(Path(__file__).resolve().parent))

import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)

# isort: split
import logging
import statistics
import tempfile
import time
import uuid

import nova.context
from nova import objects
from nova.scheduler.manager import SchedulerManager

from nova_green.demo.cloud import GREEN_NOVA_CONF, InProcessCloud
from nova_green.scheduler.manager import GreenSchedulerManager
from nova_green.server_models import SERVER_MODELS

SIZES = (2, 20, 100)
ROUNDS = 24
MAX_RATIO = 1.10


def add_copies(cloud, manager, count):
    """Copies of the first host's records, since a running nova-compute for each would take minutes."""
    context, placement = nova.context.get_admin_context(), manager.placement_client
    first = objects.ComputeNode.get_first_node_by_host_for_old_compat(context, "first")
    inventories = placement.get(f"/resource_providers/{first.uuid}/inventories").json()["inventories"]
    traits = placement.get_provider_traits(context, first.uuid).traits
    own = {
        "id",
        "uuid",
        "host",
        "hypervisor_hostname",
        "service_id",
        "created_at",
        "updated_at",
        "deleted_at",
    }
    fields = {name: getattr(first, name) for name in first.fields.keys() - own if name in first}
    for _ in range(count):
        name = str(uuid.uuid4())
        service = objects.Service(context, host=name, binary="nova-compute", topic="compute", report_count=0)
        service.create()
        objects.ComputeNode(
            context, uuid=name, host=name, hypervisor_hostname=name, service_id=service.id, **fields
        ).create()
        objects.HostMapping(context, host=name, cell_mapping=cloud.cell_mappings["cell1"]).create()
        path = f"/resource_providers/{name}"
        placement.post("/resource_providers", {"uuid": name, "name": name}).raise_for_status()
        body = {"resource_provider_generation": 0, "inventories": inventories}
        placement.put(f"{path}/inventories", body).raise_for_status()
        body = {"resource_provider_generation": 1, "traits": sorted(traits)}
        placement.put(f"{path}/traits", body, version="1.6").raise_for_status()


def schedule_ms(manager, spec):
    context, spec, server = nova.context.get_admin_context(), spec.obj_clone(), str(uuid.uuid4())
    start_s = time.process_time()
    manager.select_destinations(
        context, spec_obj=spec, instance_uuids=[server], return_objects=True, return_alternates=True
    )
    took_ms = (time.process_time() - start_s) * 1000
    manager.placement_client.delete_allocation_for_instance(context, server, force=True)
    return took_ms


def measure(cloud):
    cloud.flags(service_down_time=10**6)
    cloud.add_host("first", SERVER_MODELS[0])
    cloud.computes["first"].manager.green_sampler.stop()
    cloud.restart_scheduler(GREEN_NOVA_CONF.read_text() + "record_decisions = false\n")
    (server,) = cloud.boot(2)
    spec = objects.RequestSpec.get_by_instance_uuid(nova.context.get_admin_context(), server["id"])
    spec.requested_resources = []
    cloud.delete_servers()
    logging.disable(logging.INFO)
    stock, ours, hosts = SchedulerManager(), GreenSchedulerManager(), 1
    for size in SIZES:
        add_copies(cloud, stock, size - hosts)
        hosts, times_ms = size, {stock: [], ours: []}
        for manager in (stock, ours):
            # As running hosts do. Otherwise each request would read every host's servers from the database.
            for node in objects.ComputeNodeList.get_all(nova.context.get_admin_context()):
                manager.host_manager._instance_info[node.host] = {"instances": {}, "updated": True}
        for number in range(ROUNDS):
            for manager in (stock, ours) if number % 2 else (ours, stock):
                times_ms[manager].append(schedule_ms(manager, spec))
        stock_ms, ours_ms = statistics.median(times_ms[stock]), statistics.median(times_ms[ours])
        print(f"{size} hosts: {stock_ms:.1f} ms and {ours_ms:.1f} ms", file=sys.stderr)
        yield size, round(stock_ms, 1), round(ours_ms, 1), round(ours_ms / stock_ms, 3)


def main():
    with tempfile.TemporaryDirectory() as directory, InProcessCloud(Path(directory)) as cloud:
        rows = list(measure(cloud))
    print_table("Median CPU time of one request", ("hosts", "stock, ms", "ours, ms", "ratio"), rows)
    return int(any(ratio > MAX_RATIO for *_, ratio in rows))


if __name__ == "__main__":
    sys.exit(main())
