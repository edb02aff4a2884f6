"""A bound on the time and memory that a policy can take, from its graph alone.

The weigher cannot interrupt onnxruntime, and a trial run would itself be the harm.
"""

from nova_green.policy.graph import Graph, Node
from nova_green.policy.shapes import (
    MAX_KNOWN_VALUES,
    OPERATORS,
    Call,
    Refused,
    Tensor,
    is_known,
    placeholder,
    size_of,
)

# For each row of features. Two hidden layers of 1,024 units need about half of each.
MAX_MULTIPLICATIONS = 2_000_000
MAX_VALUES = 16_000  # that the nodes read or write
# What is done once, such as transposing the weights, may cost as much as this many rows.
FIXED_ROWS = 500
ROWS_TRIED = (2, 150, 10_000)


def check_cost(graph: Graph, features: int) -> None:
    """Raises `Refused`, unless the graph is a plain network whose cost grows no faster than its rows."""
    if len(graph.inputs) != 1:
        raise Refused(f"has {len(graph.inputs)} inputs, where a policy has one")
    for node in graph.nodes:
        if node.operator not in OPERATORS:
            raise Refused(
                f"uses the operator {node.operator!r}, whose time or memory is not known to be bounded: "
                "a policy must be a feed-forward network"
            )
    for rows in ROWS_TRIED:
        _check_rows(graph, rows, features)


def _check_rows(graph: Graph, rows: int, features: int) -> None:
    tensors = graph.constants | {graph.inputs[0]: placeholder((rows, features))}
    most_values, most_multiplications = (
        most * (rows + FIXED_ROWS) for most in (MAX_VALUES, MAX_MULTIPLICATIONS)
    )
    values = multiplications = 0
    for node in graph.nodes:
        call, results = _follow(node, tensors, rows)
        written = sum(size_of(result.shape) for result in results)
        read = sum(size_of(tensor.shape) for tensor in call.tensors)
        # A sum of many inputs passes over its result once for each.
        values += max(read, written * max(len(call.tensors) - 1, 1)) if node.operator != "Concat" else written
        if node.operator in ("MatMul", "Gemm"):
            multiplications += written * call.first.shape[0 if call.number("transA", 0) else -1]
        if values > most_values or multiplications > most_multiplications:
            raise Refused(
                f"is too costly for {rows:,} rows at its {node.operator} node: a row may take "
                f"{MAX_MULTIPLICATIONS:,} multiplications and {MAX_VALUES:,} values"
            )


def _follow(node: Node, tensors: dict[str, Tensor], rows: int) -> tuple[Call, list[Tensor]]:
    """Adds the node's results to `tensors`."""
    if missing := [name for name in node.inputs if name and name not in tensors]:
        raise Refused(f"its {node.operator} node reads {missing[0]!r}, whose size is not known at that point")
    if any(name in tensors for name in node.outputs):
        raise Refused(f"its {node.operator} node gives a name that is already in use")
    call = Call([tensors[name] if name else None for name in node.inputs], node.attributes, len(node.outputs))
    try:
        given = OPERATORS[node.operator](call)
        results = [
            one if is_known(one) and size_of(one.shape) <= MAX_KNOWN_VALUES else placeholder(one.shape)
            for one in (given if isinstance(given, list) else [given])
        ]
    except Refused as error:
        raise Refused(f"its {node.operator} node {error}") from error
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise Refused(f"its {node.operator} node cannot take {rows:,} rows: {error}") from error
    tensors |= {name: result for name, result in zip(node.outputs, results, strict=False) if name}
    return call, results
