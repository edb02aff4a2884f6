"""One policy on one world, and what came of it."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.power import CURVE_LOADS
from nova_green.core.units import J_PER_KWH
from nova_green.errors import InputError
from nova_green.policy.file import Policy, load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green_sim.jit import specialised
from nova_green_sim.multisite import engine
from nova_green_sim.multisite.scenario import POLICIES, RULES
from nova_green_sim.multisite.world import NOWHERE, State, World, initial_state


class PolicySet(NamedTuple):
    routing: Policy
    placement: Mapping[int, Policy]  # by site. One without a policy follows `efficient`, as the weigher does


class Score(NamedTuple):
    energy_kwh: float
    grid_kwh: float
    makespan_s: float  # from a workflow's arrival to the end of its last task, on average


def local_path(routing: Path, site: int) -> Path:
    """Where a site's placement policy lies, beside the routing policy that it was trained with."""
    return routing.with_name(f"{routing.name.removesuffix('.onnx')}.site-{site}.onnx")


def find_policy(name: str, sites: int) -> str | PolicySet:
    """A rule's name as it is, or the loaded files."""
    if name in RULES:
        return name
    path = policy_path(name, "routing")
    if name != LEARNED and not path.exists():
        raise InputError(f"{name}: neither a policy file nor one of {', '.join(POLICIES)}")
    routing, paths = load_policy(path, "routing"), {site: local_path(path, site) for site in range(sites)}
    return PolicySet(routing, {site: load_policy(p, "placement") for site, p in paths.items() if p.exists()})


def simulate(world: World, policy: str | PolicySet, seed: int = 0) -> tuple[State, float]:
    """The state at the end, and the seconds that it took without compiling."""
    state = initial_state(world)
    if isinstance(policy, str):
        arguments = (
            world,
            state,
            RULES.index(policy),
            np.random.default_rng(seed).random((len(state.tasks), 2)),
        )
        run_rule, started = specialised(engine.run_rule, *arguments), time.perf_counter()
        run_rule(*arguments)
        return state, time.perf_counter() - started

    next_site_rows, host_rows, efficient_row = (
        specialised(step, world, state, 0)
        for step in (engine.next_site_rows, engine.host_rows, engine.efficient_row)
    )
    host_row, started = NOWHERE, time.perf_counter()
    while len(features := next_site_rows(world, state, host_row)):
        site_row = int(policy.routing.score(features).argmax())
        if local := policy.placement.get(int(state.candidates[site_row])):
            host_row = int(local.score(host_rows(world, state, site_row)).argmax())
        else:
            host_row = efficient_row(world, state, site_row)
    return state, time.perf_counter() - started


def makespans_s(world: World, state: State) -> Floats:
    firsts = np.flatnonzero(np.diff(world.work.workflow, prepend=-1))
    return np.maximum.reduceat(state.tasks["end_s"], firsts) - world.work.arrival_s


def score(world: World, state: State) -> Score:
    energy_kwh, grid_kwh = (float(state.sites[meter].sum()) / J_PER_KWH for meter in ("energy_j", "grid_j"))
    return Score(energy_kwh, grid_kwh, float(makespans_s(world, state).mean()))


def floor_kwh(world: World) -> float:
    """The energy of all the work on the most efficient host, at that host's best load."""
    rates = (world.hosts["cpus"] * world.hosts["speed"])[:, None] * CURVE_LOADS[1:]
    return float(world.work.cpus @ world.work.run_s * (world.curves_w[:, 1:] / rates).min()) / J_PER_KWH
