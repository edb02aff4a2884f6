"""Runs of a network on one episode. Worker processes do these for the trainer."""

from collections.abc import Sequence

import numpy as np

from nova_green.core.placement.features import FORECAST_FEATURE_COUNT
from nova_green.core.placement.lifetimes import Cohorts
from nova_green_agents.placement.network import GATE_SLOPE, HIDDEN_UNITS, OVERCOMMIT, Network
from nova_green_agents.placement.rewards import cost
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.engine import NOWHERE, LifetimeTable, State, World
from nova_green_sim.cloud.run import Outcome, with_cpu_use
from nova_green_sim.jit import compiled, specialised


def costs(world: World, cohorts: Cohorts, networks: Sequence[Network], baseline: Outcome) -> list[float]:
    known = engine.lifetime_table(cohorts, world.trace)
    return [cost(world, _outcome(world, known, network), baseline) for network in networks]


def _outcome(world: World, known: LifetimeTable, network: Network) -> Outcome:
    state, end_s = engine.initial_state(world), world.trace.span_s
    step = specialised(roll_out, world, state, known, end_s, network)
    with_cpu_use(world, state, lambda until_s: step(world, state, known, until_s, network))(end_s)
    overloaded_pct = engine.overloaded_pct(world, state, end_s)
    return Outcome(engine.energy_kwh(world, state, end_s), state.host_of, 0.0, overloaded_pct=overloaded_pct)


@compiled
def roll_out(world: World, state: State, known: LifetimeTable, until_s: float, network: Network) -> None:
    """Advance with the network inside the compiled loop, which is several times faster than onnxruntime."""
    units, chosen = np.empty(HIDDEN_UNITS, dtype=np.float32), NOWHERE
    imitated, least_gate, weights = network
    while True:
        features = engine.next_features(world, state, known, until_s, chosen)
        if len(features) == 0:
            return
        best, chosen = -np.inf, 0
        for row in range(len(features)):
            by_rule = learned = np.float32(0)
            for unit in range(HIDDEN_UNITS):
                units[unit] = weights.bias[unit]
            for column in range(FORECAST_FEATURE_COUNT):
                value = features[row, column]
                by_rule += value * imitated[column]
                learned += value * weights.direct[column]
                for unit in range(HIDDEN_UNITS):
                    units[unit] += value * weights.hidden[column, unit]
            for unit in range(HIDDEN_UNITS):
                learned += max(units[unit], np.float32(0)) * weights.output[unit]
            gate = min(
                np.float32(GATE_SLOPE) * features[row, OVERCOMMIT] + np.float32(least_gate), np.float32(1)
            )
            score = (np.float32(1) - gate) * by_rule + gate * learned
            if score > best:
                best, chosen = float(score), row
