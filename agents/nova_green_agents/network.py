"""The scoring network, compiled with numba for practice and exported as ONNX for use.

    score = x . imitated + gate * (x . direct + relu(x @ hidden + bias) . output)

The first term copies a rule, and the bracket is the correction that reinforcement learning finds.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from nova_green.core.features import FEATURE_COUNT, PLACEMENT_FEATURES
from nova_green.policy.file import PolicyInfo
from nova_green_agents.export import onnx_model
from nova_green_sim import engine
from nova_green_sim.engine import NOWHERE, State, World
from nova_green_sim.jit import compiled

OVERCOMMIT = PLACEMENT_FEATURES.index("overcommit")
HIDDEN_UNITS = 16


class Weights(NamedTuple):
    """Those of the correction."""

    direct: Any  # [feature]
    hidden: Any  # [feature, unit]
    bias: Any  # [unit]
    output: Any  # [unit]

    def as_numpy(self) -> "Weights":
        return Weights._make(np.array(part, dtype=np.float32) for part in self)


class Network(NamedTuple):
    imitated: NDArray[np.float32]  # [feature]
    least_gate: float  # 1 holds the gate open; with 0 it is the `overcommit` feature
    weights: Weights


def initial_weights(rng: np.random.Generator) -> Weights:
    """A correction of zero."""
    hidden = rng.normal(0, FEATURE_COUNT**-0.5, (FEATURE_COUNT, HIDDEN_UNITS))
    return Weights(np.zeros(FEATURE_COUNT), hidden, np.zeros(HIDDEN_UNITS), np.zeros(HIDDEN_UNITS)).as_numpy()


@compiled
def practise(world: World, state: State, until_s: float, network: Network) -> None:
    """Advance with the network inside the compiled loop, which is several times faster than onnxruntime."""
    units, chosen = np.empty(HIDDEN_UNITS, dtype=np.float32), NOWHERE
    imitated, least_gate, weights = network
    while True:
        features = engine.next_features(world, state, until_s, chosen)
        if len(features) == 0:
            return
        best, chosen = -np.inf, 0
        for row in range(len(features)):
            score = correction = np.float32(0)
            for unit in range(HIDDEN_UNITS):
                units[unit] = weights.bias[unit]
            for column in range(FEATURE_COUNT):
                value = features[row, column]
                score += value * imitated[column]
                correction += value * weights.direct[column]
                for unit in range(HIDDEN_UNITS):
                    units[unit] += value * weights.hidden[column, unit]
            for unit in range(HIDDEN_UNITS):
                correction += max(units[unit], np.float32(0)) * weights.output[unit]
            score += max(features[row, OVERCOMMIT], np.float32(least_gate)) * correction
            if score > best:
                best, chosen = float(score), row


def export(network: Network, info: PolicyInfo) -> bytes:
    direct, hidden, bias, output = network.weights
    tensors = {
        "imitated": network.imitated[:, None],
        "least_gate": np.array([network.least_gate], dtype=np.float32),
        "gate_weights": np.eye(FEATURE_COUNT, dtype=np.float32)[:, [OVERCOMMIT]] * (1 - network.least_gate),
        "direct": direct[:, None],
        "hidden": hidden,
        "bias": bias,
        "output": output[:, None],
    }
    nodes = [
        helper.make_node("Gemm", ["features", "hidden", "bias"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["units"]),
        helper.make_node("MatMul", ["features", "direct"], ["linear"]),
        helper.make_node("Gemm", ["units", "output", "linear"], ["correction"]),
        helper.make_node("Gemm", ["features", "gate_weights", "least_gate"], ["gate"]),
        helper.make_node("Mul", ["gate", "correction"], ["gated"]),
        helper.make_node("Gemm", ["features", "imitated", "gated"], ["scores"]),
    ]
    return onnx_model(nodes, tensors, info, "candidates", ("scores", 1))
