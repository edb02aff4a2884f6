"""The graph of an ONNX file, read before onnxruntime sees it, since opening a model already runs parts of it.

The `onnx` package is too large to require inside Nova. The numbers here are those of fields in onnx.proto.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nova_green.policy.shapes import MAX_KNOWN_VALUES, Attributes, Refused, Tensor, placeholder

MAX_NODES = 1000
MAX_FIELDS = 20_000  # in one message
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


class Message:
    """A protocol buffer. ValueError means that the bytes are none."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, list[int]] = defaultdict(list)
        self._chunks: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        for _ in range(MAX_FIELDS):
            if at == len(data):
                return
            key, at = _varint(data, at)
            field, wire_type = divmod(key, 8)
            if wire_type == 0:
                number, at = _varint(data, at)
                self._numbers[field].append(number)
                continue
            size, at = _varint(data, at) if wire_type == 2 else ({1: 8, 5: 4}.get(wire_type, -1), at)
            if not 0 <= size <= len(data) - at:
                raise ValueError("it is damaged or cut short")
            self._chunks[field].append(data[at : at + size])
            at += size
        raise ValueError("it has too many parts")

    def chunks(self, field: int) -> list[bytes]:
        return self._chunks.get(field, [])

    def texts(self, field: int) -> list[str]:
        return [chunk.decode() for chunk in self.chunks(field)]

    def text(self, field: int) -> str:
        return ["", *self.texts(field)][-1]

    def numbers(self, field: int) -> list[int]:
        """Writers may pack a list of numbers into one chunk."""
        numbers, packed, at = list(self._numbers.get(field, [])), b"".join(self.chunks(field)), 0
        while at < len(packed) and len(numbers) < MAX_FIELDS:
            number, at = _varint(packed, at)
            numbers.append(number)
        return numbers

    def number(self, field: int) -> int:
        return [0, *self.numbers(field)][-1]

    def messages(self, field: int) -> list["Message"]:
        return [Message(chunk) for chunk in self.chunks(field)]

    def message(self, field: int) -> "Message":
        """The parts of one that comes twice are merged, as every reader of the format does."""
        return Message(b"".join(self.chunks(field)))


def read_metadata(model: Message) -> dict[str, str]:
    if not model.chunks(7):
        raise ValueError("it has no graph")
    return {entry.text(1): entry.text(2) for entry in model.messages(14)}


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


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A signed number of 64 bits, and the place after it."""
    number = 0
    for place, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, at + place + 1
    raise ValueError("it is damaged or cut short")
