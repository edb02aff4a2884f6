"""What a worker does for the trainer: runs of one episode, and what each costs against the rule."""

from collections.abc import Sequence

import numpy as np

from nova_green.core.placement.lifetimes import Cohorts
from nova_green_agents.placement.network import Network, practise
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.engine import NOWHERE, World
from nova_green_sim.cloud.run import Outcome, with_cpu_use
from nova_green_sim.jit import specialised

# A default must do no harm, so doing worse than the rule counts more than doing better.
LOSS_WEIGHT = 2.0
REFUSAL_WEIGHT = 5.0  # a refused request saves energy, and must never pay
OVERLOAD_WEIGHT = 40.0  # a thousandth of the hosts' time counts as 4% of their energy


def energy_ratio(outcome: Outcome, baseline: Outcome) -> float:
    return outcome.energy_kwh / baseline.energy_kwh if baseline.energy_kwh else 1.0


def cost(world: World, outcome: Outcome, baseline: Outcome) -> float:
    """Roughly the share of energy used beyond the baseline's, with refusals and overload charged on top."""
    trace = world.trace
    work = trace.vcpus * (np.minimum(trace.end_s, trace.span_s) - trace.arrival_s + 1)
    unserved = (work[outcome.host_of == NOWHERE].sum() - work[baseline.host_of == NOWHERE].sum()) / work.sum()
    refused = (outcome.refused - baseline.refused) / len(work)
    overloaded = (outcome.overloaded_pct - baseline.overloaded_pct) / 100
    excess = float(energy_ratio(outcome, baseline) - 1 + REFUSAL_WEIGHT * max(unserved, refused, 0))
    excess += OVERLOAD_WEIGHT * max(overloaded, 0)
    return excess * LOSS_WEIGHT if excess > 0 else excess


def costs(world: World, cohorts: Cohorts, networks: Sequence[Network], baseline: Outcome) -> list[float]:
    known = engine.lifetime_table(cohorts, world.trace)
    return [cost(world, _trial(world, known, network), baseline) for network in networks]


def _trial(world: World, known: engine.LifetimeTable, network: Network) -> Outcome:
    state, end_s = engine.initial_state(world), world.trace.span_s
    step = specialised(practise, world, state, known, end_s, network)
    with_cpu_use(world, state, lambda until_s: step(world, state, known, until_s, network))(end_s)
    overloaded_pct = engine.overloaded_pct(world, state, end_s)
    return Outcome(engine.energy_kwh(world, state, end_s), state.host_of, 0.0, overloaded_pct=overloaded_pct)
