"""The network that scores each candidate host, and its export to ONNX.

    score = (1 - gate) * x . imitated + gate * (x . direct + relu(x @ hidden + bias) . output)

The first term copies a rule, and the bracket is what reinforcement learning improves. In a policy for any
cloud, the gate is 0 where no CPU is overcommitted.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from nova_green.core.placement.features import FORECAST_FEATURE_COUNT, FORECAST_FEATURES
from nova_green.core.placement.lifetimes import Cohorts
from nova_green.policy.file import PolicyInfo, cohorts_metadata
from nova_green_agents import scorer
from nova_green_agents.export import onnx_model
from nova_green_agents.scorer import Weights

OVERCOMMIT = FORECAST_FEATURES.index("overcommit")
HIDDEN_UNITS = 8
GATE_SLOPE = 10.0  # the gate reaches 1 once a tenth of the vCPUs have no CPU behind them


class Network(NamedTuple):
    imitated: NDArray[np.float32]  # [feature]
    least_gate: float  # 1 holds the gate open; with 0 it follows the `overcommit` feature
    weights: Weights


def initial_weights(direct: Any, rng: np.random.Generator) -> Weights:
    return scorer.initialise(direct, HIDDEN_UNITS, rng)


def export(network: Network, cohorts: Cohorts, info: PolicyInfo) -> bytes:
    direct, hidden, bias, output = network.weights
    tensors = {
        "imitated": network.imitated[:, None],
        "least_gate": np.array([network.least_gate], dtype=np.float32),
        "gate_weights": np.eye(FORECAST_FEATURE_COUNT, dtype=np.float32)[:, [OVERCOMMIT]] * GATE_SLOPE,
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
    """Read the network back from a file that `export` wrote."""
    tensors = {one.name: numpy_helper.to_array(one) for one in onnx.load_from_string(model).graph.initializer}
    weights = Weights(tensors["direct"][:, 0], tensors["hidden"], tensors["bias"], tensors["output"][:, 0])
    return Network(tensors["imitated"][:, 0].copy(), float(tensors["least_gate"][0]), weights.as_numpy())
