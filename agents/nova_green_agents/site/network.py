"""The policy network, and its export to ONNX.

proposal = (three ELU layers of the features + features @ direct) @ mix
"""

from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from nova_green.policy.file import PolicyInfo
from nova_green_agents.export import onnx_model
from nova_green_sim.site.engine import ACTION_COUNT, Row

UNITS, LAYERS = 24, 3


class Actor(NamedTuple):
    first: Any  # [feature, unit]
    inner: Any  # [layer, unit, unit], of the layers after the first
    biases: Any  # [layer, unit]
    last: Any  # [unit, action]
    direct: Any  # [feature, action]
    offset: Any  # [action]

    def as_numpy(self) -> "Actor":
        return Actor._make(np.array(part, dtype=np.float32) for part in self)


def export(actor: Actor, mix: Row, info: PolicyInfo) -> bytes:
    tensors = {"last": actor.last @ mix, "direct": actor.direct @ mix, "offset": actor.offset @ mix}
    nodes, source = [], "features"
    for layer, weights in enumerate((actor.first, *actor.inner)):
        tensors |= {f"weights{layer}": weights, f"bias{layer}": actor.biases[layer]}
        nodes.append(helper.make_node("Gemm", [source, f"weights{layer}", f"bias{layer}"], [f"sums{layer}"]))
        nodes.append(helper.make_node("Elu", [f"sums{layer}"], [source := f"units{layer}"]))
    nodes.append(helper.make_node("Gemm", ["features", "direct", "offset"], ["linear"]))
    nodes.append(helper.make_node("Gemm", [source, "last", "linear"], ["actions"]))
    return onnx_model(nodes, tensors, info, "sites", ("actions", ACTION_COUNT))
