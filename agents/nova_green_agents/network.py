"""The scoring network, in its three forms: JAX to imitate, numba to practise, and ONNX to ship.

score = x . direct + relu(x @ hidden + bias) . output
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numba
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nova_green.core.features import FEATURE_COUNT
from nova_green.policy.file import PolicyInfo
from nova_green_sim import engine
from nova_green_sim.engine import NOWHERE, State, World

HIDDEN_UNITS = 16
# The newest that every supported onnxruntime loads.
ONNX_OPSET, ONNX_IR_VERSION = 17, 9


class Weights(NamedTuple):
    direct: Any  # [feature]
    hidden: Any  # [feature, unit]
    bias: Any  # [unit]
    output: Any  # [unit]

    def as_numpy(self) -> "Weights":
        return Weights._make(np.array(part, dtype=np.float32) for part in self)


def initial_weights(rng: np.random.Generator) -> Weights:
    hidden = rng.normal(0, FEATURE_COUNT**-0.5, (FEATURE_COUNT, HIDDEN_UNITS))
    return Weights(np.zeros(FEATURE_COUNT), hidden, np.zeros(HIDDEN_UNITS), np.zeros(HIDDEN_UNITS)).as_numpy()


def scores(weights: Weights, features: Any) -> Any:
    units = jnp.maximum(features @ weights.hidden + weights.bias, 0)
    return features @ weights.direct + units @ weights.output


@numba.njit
def practise(world: World, state: State, until_s: float, weights: Weights) -> None:
    """Advance with the network inside the compiled loop, which is several times faster than onnxruntime."""
    units, chosen = np.empty(HIDDEN_UNITS, dtype=np.float32), NOWHERE
    while True:
        features = engine.next_features(world, state, until_s, chosen)
        if len(features) == 0:
            return
        best, chosen = -np.inf, 0
        for row in range(len(features)):
            score = np.float32(0)
            for unit in range(HIDDEN_UNITS):
                units[unit] = weights.bias[unit]
            for column in range(FEATURE_COUNT):
                value = features[row, column]
                score += value * weights.direct[column]
                for unit in range(HIDDEN_UNITS):
                    units[unit] += value * weights.hidden[column, unit]
            for unit in range(HIDDEN_UNITS):
                score += max(units[unit], np.float32(0)) * weights.output[unit]
            if score > best:
                best, chosen = float(score), row


def export(weights: Weights, info: PolicyInfo) -> bytes:
    direct, hidden, bias, output = weights.as_numpy()
    tensors = {"direct": direct[:, None], "hidden": hidden, "bias": bias, "output": output[:, None]}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["features", "hidden", "bias"], ["sums"]),
            helper.make_node("Relu", ["sums"], ["units"]),
            helper.make_node("MatMul", ["features", "direct"], ["linear"]),
            helper.make_node("Gemm", ["units", "output", "linear"], ["scores"]),
        ],
        info.kind,
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["candidates", FEATURE_COUNT])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["candidates", 1])],
        [numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()],
    )
    model = helper.make_model(
        graph,
        producer_name="nova-green",
        ir_version=ONNX_IR_VERSION,
        opset_imports=[helper.make_opsetid("", ONNX_OPSET)],
    )
    helper.set_model_props(model, info.to_metadata())
    return model.SerializeToString()
