"""Variations on the shipped placement policy."""

import json

import numpy as np
import onnx

from nova_green.policy.file import METADATA_KEY, policy_path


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
