"""One policy on one world, and the log of what it decided."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nova_green.errors import InputError
from nova_green.policy.file import LEARNED, Policy, load_policy, policy_path
from nova_green_sim import engine
from nova_green_sim.controller import Control, Controller
from nova_green_sim.engine import NOWHERE, RULE_NAMES, State, World
from nova_green_sim.fleet import Ints
from nova_green_sim.jit import specialised
from nova_green_sim.output import write_output


@dataclass(frozen=True)
class Outcome:
    energy_kwh: float
    host_of: Ints
    run_s: float
    # The ideal case switches no host, and has neither.
    wakes: int | None = None
    mean_hosts_on: float | None = None

    @property
    def refused(self) -> int:
        return int((self.host_of == NOWHERE).sum())


def find_policy(name: str) -> str | Policy:
    """A rule's name as it is, or a loaded file."""
    if name in RULE_NAMES:
        return name
    path = policy_path(name, "placement")
    if name != LEARNED and not path.exists():
        raise InputError(f"{name}: neither a policy file nor one of {', '.join(RULE_NAMES)}, {LEARNED}")
    return load_policy(path, "placement")


def advancer(world: World, state: State, policy: str | Policy) -> Callable[[float], None]:
    """A function that handles all that happens up to and including a time."""
    if isinstance(policy, str):
        rule = RULE_NAMES.index(policy)
        by_rule = specialised(engine.advance_by_rule, world, state, 0.0, rule)
        return lambda until_s: by_rule(world, state, until_s, rule)
    next_features = specialised(engine.next_features, world, state, 0.0, NOWHERE)

    def by_file(until_s: float) -> None:
        chosen = NOWHERE
        while len(features := next_features(world, state, until_s, chosen)):
            chosen = int(policy.score(features).argmax())

    return by_file


def advance(world: World, state: State, until_s: float, policy: str | Policy) -> None:
    advancer(world, state, policy)(float(until_s))


def simulate(world: World, policy: str | Policy, control: Control | None = None) -> Outcome:
    """The ideal case or, with `control`, the realistic one."""
    if control:
        world = world._replace(sleep_after_s=np.inf)
    state, end_s = engine.initial_state(world), world.trace.span_s
    advance_to = advancer(world, state, policy)
    controller = Controller(world, state, control) if control else None
    started = time.perf_counter()
    if controller:
        controller.run(advance_to, end_s)
    else:
        advance_to(end_s)
    run_s = time.perf_counter() - started
    switching = (controller.wakes, controller.mean_hosts_on) if controller else ()
    return Outcome(engine.energy_kwh(world, state, end_s), state.host_of, run_s, *switching)


def write_decisions(path: Path, world: World, outcome: Outcome) -> None:
    """A row for each VM that was placed, in the order of the decisions."""
    vms = world.arrivals[outcome.host_of[world.arrivals] != NOWHERE]
    rows = zip(world.trace.arrival_s[vms].tolist(), vms.tolist(), outcome.host_of[vms].tolist(), strict=True)
    text = "time_s,vm,host\n" + "".join(f"{time_s},{vm},{host}\n" for time_s, vm, host in rows)
    write_output(path, text.encode())
