"""How many CPUs a host has, when Nova takes the unused ones offline."""

from pathlib import Path
from typing import Any


def count_with_parked(conf: Any, folder: Path = Path("/sys/devices/system/cpu")) -> int | None:
    """The present CPUs that are online or that Nova may bring online. None if Nova leaves all as they are.

    Other offline CPUs, such as the second threads under `nosmt`, are present too, but never run a guest.
    """
    options = conf.libvirt
    parks_cpus = options.cpu_power_management and options.cpu_power_management_strategy == "cpu_state"
    if not (parks_cpus and conf.compute.cpu_dedicated_set):
        return None
    from nova.virt.hardware import parse_cpu_spec

    present, online = (parse_cpu_spec((folder / name).read_text().strip()) for name in ("present", "online"))
    return len(present & (online | parse_cpu_spec(conf.compute.cpu_dedicated_set)))
