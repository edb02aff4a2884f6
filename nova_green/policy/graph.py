"""The graph of an ONNX file, read before onnxruntime sees it, since opening a model already runs parts of it.

The `onnx` package is too large to require inside Nova. The numbers here are those of fields in onnx.proto.
"""

import math
from typing import NamedTuple

import numpy as np

from nova_green.policy.protobuf import Message
from nova_green.policy.shapes import MAX_KNOWN_VALUES, Attributes, Refused, Tensor, placeholder

MAX_NODES = 1000
INT32, INT64, STRING = 6, 7, 8  # among the types of a tensor's elements
ONE_NUMBER, NUMBERS = 2, 7  # among the types of an attribute


class Node(NamedTuple):
    operator: str  # with its domain, unless that is ONNX's own
    inputs: list[str]  # "" for an optional one that is left out
    outputs: list[str]
    attributes: Attributes


class Graph(NamedTuple):
    inputs: list[str]
    constants: dict[str, Tensor]
    nodes: list[Node]


def read_graph(model: Message) -> Graph:
    graph = model.message(7)
    if functions := model.chunks(25):
        raise Refused(f"defines the function {Message(functions[0]).text(1)!r}, and a policy may have none")
    if graph.chunks(15):
        raise Refused("has a sparse tensor, which a policy may not have")
    if len(graph.chunks(1)) > MAX_NODES:
        raise Refused(f"has {len(graph.chunks(1)):,} nodes, and the limit is {MAX_NODES:,}")
    constants = {tensor.text(8): _tensor(tensor) for tensor in graph.messages(5)}
    if len(constants) < len(graph.chunks(5)):
        raise ValueError("two of its constants have one name")
    # Old exporters also list the constants among the inputs.
    inputs = [one.text(1) for one in graph.messages(11) if one.text(1) not in constants]
    return Graph(inputs, constants, [_node(node) for node in graph.messages(1)])


def _node(node: Message) -> Node:
    domain = node.text(7)
    operator = node.text(4) if domain in ("", "ai.onnx") else f"{domain}.{node.text(4)}"
    attributes: Attributes = {}
    for attribute in node.messages(5):
        name = attribute.text(1)
        if attribute.chunks(5):
            attributes[name] = _tensor(attribute.message(5))
        elif name == "value_floats":
            attributes[name] = placeholder([sum(map(len, attribute.chunks(7))) // 4])
        elif name == "value_float":
            attributes[name] = placeholder(())
        elif attribute.number(20) == ONE_NUMBER:
            attributes[name] = np.array(attribute.number(3), np.int64)
        elif attribute.number(20) == NUMBERS:
            attributes[name] = np.array(attribute.numbers(8), np.int64)
    if operator == "Cast" and np.any(attributes.get("to") == STRING):
        raise Refused("has a tensor of text, which a policy may not have")
    return Node(operator, node.texts(1), node.texts(2), attributes)


def _tensor(tensor: Message) -> Tensor:
    shape, kind = tensor.numbers(1), tensor.number(2)
    if tensor.number(14):
        raise Refused(f"keeps the tensor {tensor.text(8)!r} in another file: export it as one file")
    if kind == STRING:
        raise Refused("has a tensor of text, which a policy may not have")
    unknown = placeholder(shape)
    if kind not in (INT32, INT64) or math.prod(shape) > MAX_KNOWN_VALUES:
        return unknown
    raw, (layout, field) = tensor.chunks(9), ("<i8", 7) if kind == INT64 else ("<i4", 5)
    values = np.frombuffer(raw[-1], layout) if raw else tensor.numbers(field)
    return np.array(values, np.int64).reshape(shape)
