"""A scenario of VMs, read and made ready to run."""

from typing import NamedTuple

import numpy as np

from nova_green.console import progress
from nova_green_sim.cloud.controller import Control, control_of
from nova_green_sim.cloud.engine import World, world_of
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.scenario import Scenario, expected_use
from nova_green_sim.inputs.cpu_use import CpuUse, generate_cpu_use, read_cpu_use
from nova_green_sim.scenario_file import PRODUCTION


class Setup(NamedTuple):
    world: World
    control: Control | None
    requests: int  # in the trace, to which `production` adds a base load


def load_setup(scenario: Scenario) -> Setup:
    fleet, trace = scenario.load()
    control = control_of(scenario, trace)
    if scenario.base == PRODUCTION:
        world = production_world(fleet, trace, _cpu_use(scenario), scenario.sleep)
    else:
        world = world_of(fleet, trace, scenario.sleep, expected_use(fleet))
    if scenario.load_limit_pct is not None:
        world = world._replace(load_limit=scenario.load_limit_pct / 100)
    return Setup(world, control, len(trace.vcpus))


def _cpu_use(scenario: Scenario) -> CpuUse:
    if scenario.cpu_use:
        progress(f"CPU use is from {scenario.cpu_use}")
        return read_cpu_use(scenario.cpu_use, scenario.read.of("cpu_use"))
    progress("CPU use is generated; give --cpu-use for a measured one")
    return generate_cpu_use(np.random.default_rng(scenario.seed))
