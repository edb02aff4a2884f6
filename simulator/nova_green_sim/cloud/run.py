"""One policy on one world, and the log of what it decided."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Ints
from nova_green.core.placement.cheapest import ALL_RULES, CHEAPEST
from nova_green.core.placement.features import COST_FEATURE_VERSION
from nova_green.core.placement.lifetimes import BY_AGE
from nova_green.errors import InputError
from nova_green.formats.atomic_write import write_output
from nova_green.policy.file import Policy, load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.controller import Control, Controller
from nova_green_sim.cloud.engine import NOWHERE, RULE_NAMES, State, World
from nova_green_sim.cloud.holds import Holds, Wait, holding
from nova_green_sim.cloud.migrations import Move
from nova_green_sim.cloud.recorder import Record, Recorder
from nova_green_sim.inputs.cpu_use import SAMPLE_S
from nova_green_sim.jit import specialised

# Besides a rule's name or a policy file: a function that makes what places requests up to a time.
Placer = Callable[[World, State], Callable[[float], None]]


@dataclass(frozen=True)
class Outcome:
    energy_kwh: float
    host_of: Ints  # each VM's last
    run_s: float
    # The ideal case switches no host, and has neither.
    wakes: int | None = None
    mean_hosts_on: float | None = None
    moves: Sequence[Move] = ()
    overloaded_pct: float = 0.0  # of all hosts' time, awake or not
    record: Record | None = None
    waits: Sequence[Wait] = ()  # of the requests that were held
    arrivals: Ints | None = None  # the order in which the VMs were decided on, if any was held

    @property
    def max_hold_s(self) -> float:
        return max((wait.length_s for wait in self.waits), default=0.0)

    @property
    def refused(self) -> int:
        return int((self.host_of == NOWHERE).sum())

    def hosts_at(self, time_s: float) -> Ints:
        """Where each VM was then, or was first placed if it came later."""
        host_of = self.host_of.copy()
        for move in reversed(self.moves):
            if move.started_s >= time_s:
                host_of[move.vm] = move.source
        return host_of


def find_policy(name: str) -> str | Policy:
    """A rule's name as it is, or a loaded file."""
    if name in ALL_RULES:
        return name
    path = policy_path(name, "placement")
    if name != LEARNED and not path.exists():
        raise InputError(f"{name}: neither a policy file nor one of {', '.join(ALL_RULES)}, {LEARNED}")
    return load_policy(path, "placement")


def advancer(
    world: World, state: State, policy: str | Policy | Placer, holds: Holds | None = None
) -> Callable[[float], None]:
    """A function that handles all that happens up to and including a time."""
    place_to = _placer(world, state, policy)
    return with_cpu_use(world, state, holds.advancer(place_to) if holds else place_to)


def with_cpu_use(world: World, state: State, place_to: Callable[[float], None]) -> Callable[[float], None]:
    """`place_to`, which also steps the VMs' CPU use on."""
    if not len(world.use.shares):
        return place_to
    next_sample, due_s = specialised(engine.next_sample, world, state, 0.0), SAMPLE_S

    def with_samples(until_s: float) -> None:
        nonlocal due_s
        while due_s <= until_s:
            place_to(due_s)
            next_sample(world, state, due_s)
            due_s += SAMPLE_S
        place_to(until_s)

    return with_samples


def _placer(world: World, state: State, policy: str | Policy | Placer) -> Callable[[float], None]:
    if callable(policy):
        return policy(world, state)
    if policy == CHEAPEST:
        by_age = engine.lifetime_table(BY_AGE, world.trace)
        by_cost = specialised(placing.advance_by_cost, world, state, by_age, 0.0)
        return lambda until_s: by_cost(world, state, by_age, until_s)
    if isinstance(policy, str):
        rule = RULE_NAMES.index(policy)
        by_rule = specialised(placing.advance_by_rule, world, state, 0.0, rule)
        return lambda until_s: by_rule(world, state, until_s, rule)
    known = engine.lifetime_table(policy.cohorts, world.trace)
    step = (
        placing.next_features
        if policy.info.feature_version < COST_FEATURE_VERSION
        else placing.next_cost_features
    )
    next_features = specialised(step, world, state, known, 0.0, NOWHERE)

    def by_file(until_s: float) -> None:
        chosen = NOWHERE
        while len(features := next_features(world, state, known, until_s, chosen)):
            chosen = int(policy.score(features).argmax())

    return by_file


def advance(world: World, state: State, until_s: float, policy: str | Policy) -> None:
    """For a world in which CPU use is constant."""
    _placer(world, state, policy)(float(until_s))


def simulate(
    world: World, policy: str | Policy | Placer, control: Control | None = None, step_s: float | None = None
) -> Outcome:
    """With a `step_s`, the outcome has a record of that fineness."""
    world = engine.completed(world)
    if control and control.switches_hosts:
        world = world._replace(sleep_after_s=np.inf)
    else:
        world = world._replace(always_on=bool(world.sleep_after_s == np.inf))
    if control and control.consolidation:
        world = world._replace(consolidates=True, moves_stopped=control.consolidation.cold_migration)
    if control and control.holds_requests:
        world = holding(world)
    state, end_s = engine.initial_state(world), world.trace.span_s
    controller = Controller(world, state, control) if control else None
    advance_to = advancer(world, state, policy, controller.holds if controller else None)
    switching = controller if control and control.switches_hosts else None
    recorder = Recorder(world, state, switching, step_s) if step_s else None
    if recorder:
        advance_to = recorder.advancer(advance_to)
    started = time.perf_counter()
    if controller:
        controller.run(advance_to, end_s)
    else:
        advance_to(end_s)
    run_s = time.perf_counter() - started
    energy_kwh = engine.energy_kwh(world, state, end_s)
    outcome = Outcome(
        energy_kwh,
        state.host_of,
        run_s,
        wakes=switching.wakes if switching else None,
        mean_hosts_on=switching.mean_hosts_on if switching else None,
        moves=controller.moves.log if controller else (),
        overloaded_pct=engine.overloaded_pct(world, state, end_s),
        record=recorder.record() if recorder else None,
    )
    if not (controller and controller.holds):
        return outcome
    controller.finish_holds(advance_to)
    return replace(outcome, waits=controller.holds.log, arrivals=world.arrivals)


def write_decisions(path: Path, world: World, outcome: Outcome) -> None:
    """A row for each VM that was placed and for each move, in the order of the decisions."""
    first_host, placed_s = outcome.hosts_at(-np.inf), world.trace.arrival_s.copy()
    vms = world.arrivals if outcome.arrivals is None else outcome.arrivals
    for wait in outcome.waits:
        placed_s[wait.vm] = wait.ended_s
    placed = zip(placed_s[vms].tolist(), vms.tolist(), first_host[vms].tolist(), strict=True)
    rows = [(move.arrived, move.started_s, move.vm, move.target) for move in outcome.moves if not move.failed]
    rows += [(arrived, *row) for arrived, row in enumerate(placed) if row[2] != NOWHERE]
    rows.sort(key=lambda row: row[0])
    text = "time_s,vm,host\n" + "".join(f"{time_s},{vm},{host}\n" for _, time_s, vm, host in rows)
    write_output(path, text.encode())
