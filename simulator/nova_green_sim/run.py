"""One policy on one world, and the log of what it decided."""

import time
from dataclasses import dataclass
from pathlib import Path

from nova_green.errors import InputError
from nova_green.policy.file import LEARNED, Policy, load_policy, policy_path
from nova_green_sim import engine
from nova_green_sim.engine import NOWHERE, RULE_NAMES, State, World
from nova_green_sim.fleet import Ints
from nova_green_sim.jit import specialised
from nova_green_sim.output import write_output


@dataclass(frozen=True)
class Outcome:
    energy_kwh: float
    host_of: Ints
    run_s: float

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


def advance(world: World, state: State, until_s: float, policy: str | Policy) -> None:
    """Handle all that happens up to and including `until_s`."""
    if isinstance(policy, str):
        engine.advance_by_rule(world, state, until_s, RULE_NAMES.index(policy))
        return
    chosen, until_s = NOWHERE, float(until_s)
    next_features = specialised(engine.next_features, world, state, until_s, chosen)
    while len(features := next_features(world, state, until_s, chosen)):
        chosen = int(policy.score(features).argmax())


def simulate(world: World, policy: str | Policy) -> Outcome:
    state, end_s = engine.initial_state(world), world.trace.span_s
    advance(world, state, -1.0, policy)  # nothing happens before time 0, but this compiles
    started = time.perf_counter()
    advance(world, state, end_s, policy)
    run_s = time.perf_counter() - started
    return Outcome(engine.energy_kwh(world, state, end_s), state.host_of, run_s)


def write_decisions(path: Path, world: World, outcome: Outcome) -> None:
    """A row for each VM that was placed, in the order of the decisions."""
    vms = world.arrivals[outcome.host_of[world.arrivals] != NOWHERE]
    rows = zip(world.trace.arrival_s[vms].tolist(), vms.tolist(), outcome.host_of[vms].tolist(), strict=True)
    text = "time_s,vm,host\n" + "".join(f"{time_s},{vm},{host}\n" for time_s, vm, host in rows)
    write_output(path, text.encode())
