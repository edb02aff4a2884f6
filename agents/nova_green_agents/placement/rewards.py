"""The cost of a run, compared with the run of a rule. Training lowers this cost."""

import numpy as np

from nova_green_sim.cloud.engine import NOWHERE, World
from nova_green_sim.cloud.run import Outcome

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
