"""The operators that a policy may use, and the shape of what each gives, found without running it.

A tensor is either a few whole numbers that are known, such as the shape that a Reshape is given, or a
placeholder that has a shape and takes no memory.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]
Attributes = dict[str, Tensor]

MAX_KNOWN_VALUES = 64
MAX_AXES = 8
MAX_TENSOR_VALUES = 10**8


class Refused(Exception):
    """Why a graph may not run. The text follows the file's name."""


def size_of(shape: Sequence[int]) -> int:
    """An empty axis does not hide the others, which an operator may still walk."""
    return math.prod(max(length, 1) for length in shape)


def placeholder(shape: Sequence[int]) -> Tensor:
    if len(shape) > MAX_AXES or size_of(shape) > MAX_TENSOR_VALUES:
        raise Refused(f"makes a tensor of shape {list(shape[: MAX_AXES + 1])}, which takes too much memory")
    return np.broadcast_to(np.float32(0), shape)


def is_known(tensor: Tensor) -> bool:
    return tensor.dtype != np.float32


class Call:
    """What one node is given. An argument may be an attribute or an input, by the version of ONNX."""

    def __init__(self, inputs: Sequence[Tensor | None], attributes: Attributes, outputs: int) -> None:
        self._inputs, self.attributes, self.outputs = inputs, attributes, outputs
        self.tensors = [tensor for tensor in inputs if tensor is not None]

    @property
    def first(self) -> Tensor:
        return self.tensors[0]

    def numbers(self, name: str, place: int = -1) -> list[int]:
        given = self._inputs[place] if 0 <= place < len(self._inputs) else None
        tensor = self.attributes.get(name) if given is None else given
        if tensor is not None and not is_known(tensor):
            raise Refused(f"computes its `{name}` from data, so its cost has no bound")
        return [] if tensor is None else tensor.ravel().tolist()

    def number(self, name: str, default: int) -> int:
        return [default, *self.numbers(name)][-1]


def _elementwise(call: Call, fold: Callable[..., Any] | None = None) -> Tensor:
    unknown = placeholder(np.broadcast_shapes(*(tensor.shape for tensor in call.tensors)))
    if fold and unknown.size <= MAX_KNOWN_VALUES and all(map(is_known, call.tensors)):
        with np.errstate(all="ignore"):
            return np.asarray(fold(*call.tensors)).astype(np.int64)
    return unknown


def _matmul(call: Call) -> Tensor:
    left, right = (tensor.shape for tensor in call.tensors)
    columns = right[-1:] if len(right) > 1 else ()
    return placeholder((*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *columns))


def _gemm(call: Call) -> Tensor:
    rows = call.first.shape[1 if call.number("transA", 0) else 0]
    return placeholder((rows, call.tensors[1].shape[0 if call.number("transB", 0) else 1]))


def _reduce(call: Call, axes: Sequence[int] | None = None) -> Tensor:
    shape, axes = list(call.first.shape), axes or call.numbers("axes", 1)
    if not axes and not call.number("noop_with_empty_axes", 0):
        axes = range(len(shape))
    for axis in axes:
        shape[axis] = 1
    return placeholder(shape) if call.number("keepdims", 1) else placeholder(shape).squeeze(tuple(axes))


def _reshape(call: Call) -> Tensor:
    shape, keeps = call.numbers("shape", 1), not call.number("allowzero", 0)
    return call.first.reshape(
        [call.first.shape[n] if keeps and not one else one for n, one in enumerate(shape)]
    )


def _flatten(call: Call) -> Tensor:
    shape, axis = call.first.shape, call.number("axis", 1)
    return placeholder((math.prod(shape[:axis]), math.prod(shape[axis:])))


def _concat(call: Call) -> Tensor:
    shape, axis = list(call.first.shape), call.number("axis", 0)
    if all(map(is_known, call.tensors)):
        return np.concatenate(call.tensors, axis)
    shape[axis] = sum(tensor.shape[axis] for tensor in call.tensors)
    return placeholder(shape)


def _gather(call: Call) -> Tensor:
    (data, indices), axis = call.tensors, range(call.first.ndim)[call.number("axis", 0)]
    if is_known(data) and is_known(indices):
        return np.asarray(data.take(indices, axis))
    return placeholder((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))


def _slice(call: Call) -> Tensor:
    starts, ends = call.numbers("starts", 1), call.numbers("ends", 2)
    axes, steps = call.numbers("axes", 3) or range(len(starts)), call.numbers("steps", 4) or [1] * len(starts)
    index = [slice(None)] * call.first.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(start, end, step)
    return call.first[tuple(index)]


def _split(call: Call) -> list[Tensor]:
    axis = call.number("axis", 0)
    sizes = call.numbers("split", 1) or [-(-call.first.shape[axis] // call.outputs)] * call.outputs
    return np.split(call.first, list(itertools.accumulate(sizes[:-1])), axis)


def _expand(value: Tensor, shape: Sequence[int]) -> Tensor:
    return np.broadcast_to(
        value, placeholder(np.broadcast_shapes(value.shape, placeholder(shape).shape)).shape
    )


def _tile(call: Call) -> Tensor:
    return placeholder(
        [n * times for n, times in zip(call.first.shape, call.numbers("repeats", 1), strict=True)]
    )


def _constant(call: Call) -> Tensor:
    if len(call.attributes) != 1:
        raise Refused("has a constant that is sparse or is text")
    return next(iter(call.attributes.values()))


def _shape(call: Call) -> Tensor:
    return np.array(call.first.shape[call.number("start", 0) : call.number("end", MAX_AXES)], np.int64)


SAME_SHAPE = """
    Abs BatchNormalization CastLike Ceil Celu Clip Cos CumSum DequantizeLinear Dropout Elu Erf Exp Floor Gelu
    GroupNormalization HardSigmoid HardSwish Hardmax InstanceNormalization IsInf IsNaN LayerNormalization
    LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not QuantizeLinear RMSNormalization Reciprocal Relu
    Round Selu Shrink Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Swish Tanh ThresholdedRelu
"""
ELEMENTWISE = "And Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Or PRelu Pow Sum Xor"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
# PyTorch computes shapes with these.
FOLDED: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Equal": np.equal,
    "Where": np.where,
}

OPERATORS: dict[str, Callable[[Call], Tensor | list[Tensor]]] = {
    **dict.fromkeys(SAME_SHAPE.split(), lambda call: placeholder(call.first.shape)),
    **dict.fromkeys(ELEMENTWISE.split(), _elementwise),
    **{name: functools.partial(_elementwise, fold=fold) for name, fold in FOLDED.items()},
    **{f"Reduce{name}": _reduce for name in REDUCTIONS.split()},
    **dict.fromkeys(("ArgMax", "ArgMin"), lambda call: _reduce(call, [call.number("axis", 0)])),
    # 7 is int64. A cast to any other type may change a known value.
    "Cast": lambda call: call.first if call.number("to", 0) == 7 else placeholder(call.first.shape),
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": lambda call: _expand(
        call.attributes.get("value", placeholder(())).reshape(()), call.numbers("shape", 0)
    ),
    "Expand": lambda call: _expand(call.first, call.numbers("shape", 1)),
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "Identity": lambda call: call.first,
    "MatMul": _matmul,
    "Reshape": _reshape,
    "Shape": _shape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda call: call.first.squeeze(tuple(call.numbers("axes", 1)) or None),
    "Tile": _tile,
    "Transpose": lambda call: call.first.transpose(call.numbers("perm") or None),
    "Unsqueeze": lambda call: np.expand_dims(call.first, call.numbers("axes", 1)),
}
