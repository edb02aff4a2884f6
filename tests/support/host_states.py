"""Real HostState and RequestSpec objects, built the way nova-scheduler builds them."""

import time
import uuid

from nova import objects
from nova.scheduler import host_manager

from nova_green import stats
from nova_green.server_models import SERVER_MODELS

objects.register_all()

MODELS = {model.name: model for model in SERVER_MODELS}


def aggregate(**metadata):
    return objects.Aggregate(id=1, uuid=str(uuid.uuid4()), name="a", hosts=[], metadata=metadata)


def declared(model):
    return aggregate(**{"green:power_curve": ",".join(map(str, MODELS[model].power_w))})


def numa(shared, dedicated=0, pinned=0):
    """Two cells, which split the CPUs evenly."""
    cells = []
    for index in range(2):
        pcpuset = set(range(shared + index, shared + dedicated, 2))
        cpuset = set(range(index, shared, 2))
        cell = objects.NUMACell(
            id=index, cpuset=cpuset, pcpuset=pcpuset, memory=262144, cpu_usage=0, memory_usage=0, socket=index
        )
        cell.pinned_cpus = set(sorted(pcpuset)[: pinned // 2])
        cell.siblings, cell.mempages = [{cpu} for cpu in cpuset | pcpuset], []
        cells.append(cell)
    return objects.NUMATopology(cells=cells)


def host_state(name, model="r740", used=0, *, scope="wall", scale=1.0, load=None, age_s=0, **changes):
    """`scope=None` publishes no curve. Other keywords replace fields of the compute node."""
    size = MODELS[model]
    published = {"num_instances": str(min(used, 1))}
    if scope:
        published[stats.CURVE_KEY] = stats.format_curve(scope, [watts * scale for watts in size.power_w])
    if load is not None:
        published[stats.LOAD_KEY] = stats.format_load(stats.Load(time.time() - age_s, load, used))
    aggregates = changes.pop("aggregates", [])
    fields = {
        **dict.fromkeys(("cpu_info", "metrics", "numa_topology", "updated_at", "pci_device_pools")),
        **dict.fromkeys(("cpu_allocation_ratio", "ram_allocation_ratio", "disk_allocation_ratio"), 1.0),
        **dict.fromkeys(("local_gb", "free_disk_gb", "disk_available_least"), 1000),
        "uuid": str(uuid.uuid4()),
        "vcpus": size.vcpus,
        "vcpus_used": used,
        "memory_mb": int(size.ram_gb * 1024),
        "free_ram_mb": int((size.ram_gb - used / 2) * 1024),
        "local_gb_used": 0,
        "host_ip": "127.0.0.1",
        "hypervisor_type": "QEMU",
        "hypervisor_version": 9_000_000,
        "hypervisor_hostname": name,
        "supported_hv_specs": [],
        "stats": published | changes.pop("stats", {}),
    }
    state = host_manager.HostState(name, name, None)
    state.update(objects.ComputeNode(**fields | changes), {"disabled": False}, aggregates, {})
    return state


def request_spec(vcpus=4, pinned=False, **changes):
    cell = objects.InstanceNUMACell(
        id=0, cpuset=set(), pcpuset=set(range(vcpus)), memory=2048, cpu_policy="dedicated"
    )
    fields = {
        "instance_uuid": str(uuid.uuid4()),
        "flavor": objects.Flavor(
            vcpus=vcpus, memory_mb=2048, root_gb=1, ephemeral_gb=0, swap=0, extra_specs={}
        ),
        "image": objects.ImageMeta(properties=objects.ImageMetaProps()),
        "numa_topology": objects.InstanceNUMATopology(cells=[cell]) if pinned else None,
        "num_instances": 1,
        "pci_requests": None,
        "instance_group": None,
        "scheduler_hints": {},
    }
    return objects.RequestSpec(**fields | changes)
