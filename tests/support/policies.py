"""Variations on the shipped placement policy, and linear ones."""

import json

import numpy as np
import onnx

from nova_green.core.placement.features import FORECAST_FEATURE_VERSION, FORECAST_FEATURES
from nova_green.policy.file import PolicyInfo, cohorts_metadata
from nova_green.policy.source import METADATA_KEY, policy_path


def placement_model(times=1.0, **metadata):
    """The shipped policy's bytes, with scores multiplied by `times` and metadata fields replaced."""
    model = onnx.load(policy_path("learned", "placement"))
    output = model.graph.output[0]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(times, np.float32), "times"))
    model.graph.node.append(onnx.helper.make_node("Mul", [output.name, "times"], ["multiplied"]))
    output.name = "multiplied"
    (entry,) = (entry for entry in model.metadata_props if entry.key == METADATA_KEY)
    entry.value = json.dumps(json.loads(entry.value) | metadata)
    return model.SerializeToString()


def linear_model(seed=0, cohorts=None, validation=None, **weights):
    """A policy that scores a host by some of its features."""
    vector = np.array([weights.pop(name, 0) for name in FORECAST_FEATURES], np.float32)
    assert not weights
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["features", "weights"], ["scores"])],
        "linear",
        [onnx.helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["hosts", len(vector)])],
        [onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["hosts"])],
        [onnx.numpy_helper.from_array(vector, "weights")],
    )
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)])
    info = PolicyInfo(
        "placement", FORECAST_FEATURE_VERSION, FORECAST_FEATURES, "test", seed, validation or {}
    )
    onnx.helper.set_model_props(model, info.to_metadata() | (cohorts_metadata(cohorts) if cohorts else {}))
    return model.SerializeToString()
