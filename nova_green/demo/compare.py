"""Boot the same servers under stock Nova and under nova-green, and compare the power."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nova_green.demo.bootstrap  # noqa: F401
from nova_green.core.power import CURVE_LOADS
from nova_green.demo.cloud import GREEN_NOVA_CONF, InProcessCloud
from nova_green.errors import GreenError
from nova_green.server_models import SERVER_MODELS

SERVER_VCPUS = (4, 8, 16, 24) * 4  # 40% of the fleet


class Outcome(NamedTuple):
    scheduler: str
    servers: int
    power_w: float
    saving_pct: float
    placement: dict[str, int]  # servers on each host


def compare(progress: Callable[[str], None]) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as directory, InProcessCloud(Path(directory)) as cloud:
        for model in SERVER_MODELS:
            cloud.add_host(model.name, model)
        progress("Stepping the load of each host, to sample its noisy meter and fit its power curve")
        cloud.calibrate()
        for model in SERVER_MODELS:
            fitted_w = cloud.computes[model.name].manager.green_sampler.curve.power_w
            progress(
                f"  {model.name:9} fitted {fitted_w[0]:3.0f} W idle to {fitted_w[-1]:3.0f} W full,"
                f" true {model.power_w[0]:3.0f} to {model.power_w[-1]:3.0f}"
            )
        progress(f"Booting {len(SERVER_VCPUS)} servers with Nova's default weighers")
        stock_w, stock = _boot_all(cloud, progress)
        cloud.delete_servers()
        progress("Adding nova-green to nova.conf, and booting the same servers again")
        cloud.restart_scheduler(GREEN_NOVA_CONF.read_text())
        green_w, green = _boot_all(cloud, progress)
    return [
        Outcome(name, sum(counts.values()), round(watts, 1), round(100 * (1 - watts / stock_w), 1), counts)
        for name, watts, counts in [("stock", stock_w, stock), ("green", green_w, green)]
    ]


def _boot_all(cloud: InProcessCloud, progress: Callable[[str], None]) -> tuple[float, dict[str, int]]:
    counts = dict.fromkeys(cloud.computes, 0)
    for vcpus in SERVER_VCPUS:
        (server,) = cloud.boot(vcpus)
        if server["status"] != "ACTIVE":
            raise GreenError(f"a server failed to boot: {server.get('fault', {}).get('message')}")
        counts[server["OS-EXT-SRV-ATTR:host"]] += 1
    total_w = 0.0
    for model in SERVER_MODELS:
        # Judged by the true curve of the modelled hardware, which the scheduler never sees.
        load = cloud.computes[model.name].driver.load
        power_w = float(np.interp(load, CURVE_LOADS, model.power_w))
        progress(f"  {model.name:9} {counts[model.name]:2} servers {load:4.0%} load {power_w:4.0f} W")
        total_w += power_w
    return total_w, counts
