"""The scoring network, compiled with numba for practice and exported as ONNX for use.

    score = (1 - gate) * x . imitated + gate * (x . direct + relu(x @ hidden + bias) . output)

The first term copies a rule, and the bracket is what reinforcement learning improves. In a policy for any
cloud, the gate is shut where no CPU is overcommitted.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from nova_green.core.placement.features import OUTLOOK_COUNT, OUTLOOK_FEATURES
from nova_green.core.placement.lifetimes import Cohorts
from nova_green.policy.file import PolicyInfo, cohorts_metadata
from nova_green_agents.export import onnx_model
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.engine import NOWHERE, LifetimeTable, State, World
from nova_green_sim.jit import compiled

OVERCOMMIT = OUTLOOK_FEATURES.index("overcommit")
HIDDEN_UNITS = 8
GATE_SLOPE = 10.0  # wide open once a tenth of the vCPUs have no CPU behind them


class Weights(NamedTuple):
    direct: Any  # [feature]
    hidden: Any  # [feature, unit]
    bias: Any  # [unit]
    output: Any  # [unit]

    def as_numpy(self) -> "Weights":
        return Weights._make(np.array(part, dtype=np.float32) for part in self)


class Network(NamedTuple):
    imitated: NDArray[np.float32]  # [feature]
    least_gate: float  # 1 holds the gate open; with 0 it follows the `overcommit` feature
    weights: Weights


def initial_weights(direct: Any, rng: np.random.Generator) -> Weights:
    """A linear score, to which the hidden units add nothing yet."""
    hidden = rng.normal(0, OUTLOOK_COUNT**-0.5, (OUTLOOK_COUNT, HIDDEN_UNITS))
    return Weights(direct, hidden, np.zeros(HIDDEN_UNITS), np.zeros(HIDDEN_UNITS)).as_numpy()


@compiled
def practise(world: World, state: State, known: LifetimeTable, until_s: float, network: Network) -> None:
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
            for column in range(OUTLOOK_COUNT):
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


def export(network: Network, cohorts: Cohorts, info: PolicyInfo) -> bytes:
    direct, hidden, bias, output = network.weights
    tensors = {
        "imitated": network.imitated[:, None],
        "least_gate": np.array([network.least_gate], dtype=np.float32),
        "gate_weights": np.eye(OUTLOOK_COUNT, dtype=np.float32)[:, [OVERCOMMIT]] * GATE_SLOPE,
        "one": np.ones(1, dtype=np.float32),
        "direct": direct[:, None],
        "hidden": hidden,
        "bias": bias,
        "output": output[:, None],
    }
    nodes = [
        helper.make_node("Gemm", ["features", "hidden", "bias"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["units"]),
        helper.make_node("MatMul", ["features", "direct"], ["linear"]),
        helper.make_node("Gemm", ["units", "output", "linear"], ["learned"]),
        helper.make_node("Gemm", ["features", "gate_weights", "least_gate"], ["opening"]),
        helper.make_node("Min", ["opening", "one"], ["gate"]),
        helper.make_node("Sub", ["one", "gate"], ["rest"]),
        helper.make_node("MatMul", ["features", "imitated"], ["by_rule"]),
        helper.make_node("Mul", ["rest", "by_rule"], ["rule_part"]),
        helper.make_node("Mul", ["gate", "learned"], ["learned_part"]),
        helper.make_node("Add", ["rule_part", "learned_part"], ["scores"]),
    ]
    return onnx_model(nodes, tensors, info, "candidates", ("scores", 1), cohorts_metadata(cohorts))


def network_in(model: bytes) -> Network:
    """Of a file that `export` wrote."""
    tensors = {one.name: numpy_helper.to_array(one) for one in onnx.load_from_string(model).graph.initializer}
    weights = Weights(tensors["direct"][:, 0], tensors["hidden"], tensors["bias"], tensors["output"][:, 0])
    return Network(tensors["imitated"][:, 0].copy(), float(tensors["least_gate"][0]), weights.as_numpy())
