"""Writes a network as a policy file."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnx import TensorProto, helper, numpy_helper

from nova_green.policy.file import PolicyInfo
from nova_green_agents.scorer import Weights

# These are the newest versions that every supported onnxruntime loads.
ONNX_OPSET, ONNX_IR_VERSION = 17, 9


def scorer_model(weights: Weights, info: PolicyInfo, rows: str) -> bytes:
    """The network of `scorer` as an ONNX model."""
    tensors = weights._replace(direct=weights.direct[:, None], output=weights.output[:, None])._asdict()
    nodes = [
        helper.make_node("Gemm", ["features", "hidden", "bias"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["units"]),
        helper.make_node("MatMul", ["features", "direct"], ["linear"]),
        helper.make_node("Gemm", ["units", "output", "linear"], ["scores"]),
    ]
    return onnx_model(nodes, tensors, info, rows, ("scores", 1))


def onnx_model(
    nodes: Sequence[Any],
    tensors: Mapping[str, Any],
    info: PolicyInfo,
    rows: str,
    output: tuple[str, int],
    metadata: Mapping[str, str] | None = None,
) -> bytes:
    """`rows` names what a row of features describes, and `output` is a name and a width."""
    graph = helper.make_graph(
        nodes,
        info.kind,
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [rows, len(info.features)])],
        [helper.make_tensor_value_info(output[0], TensorProto.FLOAT, [rows, output[1]])],
        [numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()],
    )
    model = helper.make_model(
        graph,
        producer_name="nova-green",
        ir_version=ONNX_IR_VERSION,
        opset_imports=[helper.make_opsetid("", ONNX_OPSET)],
    )
    helper.set_model_props(model, {**info.to_metadata(), **(metadata or {})})
    return model.SerializeToString()
