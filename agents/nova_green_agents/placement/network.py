"""The network that scores each candidate host, and its export to ONNX.

    score = (1 - gate) * x . imitated + gate * (x . direct + relu(x @ hidden + bias) . output)

The first term is a rule, and the bracket is what reinforcement learning improves. The gate depends on the
kind of cloud, and is 0 in those where validation has shown no gain.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from nova_green.core.placement.features import COST_FEATURE_COUNT, COST_FEATURES, FORECAST_FEATURES
from nova_green.core.placement.lifetimes import Cohorts
from nova_green.policy.file import PolicyInfo, cohorts_metadata
from nova_green_agents import scorer
from nova_green_agents.export import onnx_model
from nova_green_agents.scorer import Weights

OVERCOMMIT = FORECAST_FEATURES.index("overcommit")
HIDDEN_UNITS = 8
GATE_SLOPE = 10.0  # the gate reaches 1 once a tenth of the vCPUs have no CPU behind them
# The score of the rule `cheapest`.
CHEAPEST_WEIGHTS = -np.eye(COST_FEATURE_COUNT, dtype=np.float32)[COST_FEATURES.index("cost_waste")]


class Kind(NamedTuple):
    """Of cloud."""

    overcommitted: bool
    consolidated: bool


class Network(NamedTuple):
    imitated: NDArray[np.float32]  # [feature]
    least_gate: float  # 1 holds the gate open
    weights: Weights
    gate_weights: Any = None  # [feature], added to that. By default the gate follows the `overcommit` feature

    def with_gate_weights(self) -> "Network":
        if self.gate_weights is not None:
            return self
        return self._replace(
            gate_weights=np.eye(len(self.imitated), dtype=np.float32)[OVERCOMMIT] * GATE_SLOPE
        )

    def open_in(self, kinds: Collection[Kind]) -> "Network":
        """With the gate open in these kinds of cloud, and shut in the others."""
        plain, consolidated, overcommitted, both = (
            float(Kind(one, other) in kinds) for one in (False, True) for other in (False, True)
        )
        weights = {
            "overcommitted": overcommitted - plain,
            "consolidated": consolidated - plain,
            "overcommitted_and_consolidated": both - overcommitted - consolidated + plain,
        }
        gate_weights = np.array([weights.get(name, 0.0) for name in COST_FEATURES], dtype=np.float32)
        return self._replace(least_gate=plain, gate_weights=gate_weights)


def initial_weights(direct: Any, rng: np.random.Generator) -> Weights:
    return scorer.initialise(direct, HIDDEN_UNITS, rng)


def export(network: Network, cohorts: Cohorts, info: PolicyInfo) -> bytes:
    direct, hidden, bias, output = network.weights
    tensors = {
        "imitated": network.imitated[:, None],
        "least_gate": np.array([network.least_gate], dtype=np.float32),
        "gate_weights": network.with_gate_weights().gate_weights[:, None],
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
    imitated, gate_weights = (tensors[name][:, 0].copy() for name in ("imitated", "gate_weights"))
    return Network(imitated, float(tensors["least_gate"][0]), weights.as_numpy(), gate_weights)
