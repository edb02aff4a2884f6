"""Runs of a network on one episode. Worker processes do these for the trainer."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nova_green.core.placement.lifetimes import Cohorts
from nova_green_agents.placement.network import HIDDEN_UNITS, Network
from nova_green_agents.placement.rewards import cost
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, LifetimeTable, State, World
from nova_green_sim.cloud.run import Outcome, simulate
from nova_green_sim.jit import compiled, specialised


def costs(
    world: World,
    cohorts: Cohorts,
    networks: Sequence[Network],
    baseline: Outcome,
    control: Control | None = None,
) -> list[float]:
    return [
        cost(world, simulate(world, partial(_placer, cohorts, one), control), baseline) for one in networks
    ]


def _placer(cohorts: Cohorts, network: Network, world: World, state: State) -> Callable[[float], None]:
    known, network = engine.lifetime_table(cohorts, world.trace), network.with_gate_weights()
    step = specialised(_roll_out, world, state, known, 0.0, network)
    return lambda until_s: step(world, state, known, until_s, network)


def roll_out(world: World, state: State, known: LifetimeTable, until_s: float, network: Network) -> None:
    """Advance with the network inside the compiled loop, which is several times faster than onnxruntime."""
    _roll_out(world, state, known, until_s, network.with_gate_weights())


@compiled
def _roll_out(world: World, state: State, known: LifetimeTable, until_s: float, network: Network) -> None:
    units, chosen = np.empty(HIDDEN_UNITS, dtype=np.float32), NOWHERE
    imitated, least_gate, weights, gate_weights = network
    while True:
        features = placing.next_cost_features(world, state, known, until_s, chosen)
        if len(features) == 0:
            return
        best, chosen = -np.inf, 0
        for row in range(len(features)):
            by_rule = learned = np.float32(0)
            gate = np.float32(least_gate)
            for unit in range(HIDDEN_UNITS):
                units[unit] = weights.bias[unit]
            # A network for an older version of the features reads only the first columns.
            for column in range(len(imitated)):
                value = features[row, column]
                by_rule += value * imitated[column]
                learned += value * weights.direct[column]
                gate += value * gate_weights[column]
                for unit in range(HIDDEN_UNITS):
                    units[unit] += value * weights.hidden[column, unit]
            for unit in range(HIDDEN_UNITS):
                learned += max(units[unit], np.float32(0)) * weights.output[unit]
            gate = min(gate, np.float32(1))
            score = (np.float32(1) - gate) * by_rule + gate * learned
            if score > best:
                best, chosen = float(score), row
