"""The policy network, compiled with numba for practice and exported as ONNX for use.

proposal = (three ELU layers of the features + features @ direct) @ mix
"""

import math
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from nova_green.policy.file import PolicyInfo
from nova_green_agents.export import onnx_model
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.site import engine
from nova_green_sim.site.engine import ACTION_COUNT, Row
from nova_green_sim.site.world import State, World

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


@inlined
def _add_product(values: Row, weights: Row, out: Row, width: int) -> None:
    for row in range(len(values)):
        value = values[row]
        for column in range(width):
            out[column] += value * weights[row, column]


@compiled
def practise(
    world: World, state: State, actor: Actor, mix: Row, noise: Row, features: Row, actions: Row
) -> None:
    """Run a slot for each row of `noise`, from the observation in `features[0]`, and fill in the rest."""
    units = np.empty((LAYERS, UNITS), dtype=np.float32)
    proposal = np.empty(ACTION_COUNT, dtype=np.float32)
    for slot in range(len(noise)):
        seen, action = features[slot], actions[slot]
        for layer in range(LAYERS):
            out = units[layer]
            for unit in range(UNITS):
                out[unit] = actor.biases[layer, unit]
            if layer:
                _add_product(units[layer - 1], actor.inner[layer - 1], out, UNITS)
            else:
                _add_product(seen, actor.first, out, UNITS)
            for unit in range(UNITS):
                if out[unit] < 0:
                    out[unit] = math.exp(out[unit]) - np.float32(1)
        for column in range(ACTION_COUNT):
            action[column], proposal[column] = actor.offset[column] + noise[slot, column], 0
        _add_product(units[LAYERS - 1], actor.last, action, ACTION_COUNT)
        _add_product(seen, actor.direct, action, ACTION_COUNT)
        _add_product(action, mix, proposal, ACTION_COUNT)
        engine.step(world, state, proposal, features[slot + 1])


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
