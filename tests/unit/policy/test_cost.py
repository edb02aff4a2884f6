import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from nova_green.cli.main import main
from nova_green.core.placement.features import FORECAST_FEATURE_VERSION, FORECAST_FEATURES
from nova_green.policy import cost, graph, runtime
from nova_green.policy.file import Policy, PolicyInfo
from nova_green.policy.protobuf import Message
from nova_green.policy.shapes import placeholder
from nova_green.policy.source import PolicyError
from tests.support.policies import linear_model

WIDTH = len(FORECAST_FEATURES)
SCORE = "y = ReduceSum <keepdims = 0> (x, one)"


def model_of(body, after="", opset=17, **weights):
    """`x` is the features, and `y` the scores. Each keyword is the shape of a constant."""
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "mine": 1]> g (float[N, {WIDTH}] x) => (y) '
        "<int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {-1}, int64 first = {0}> "
        f"{{ {body} }} {after}"
    )
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), name))
    info = PolicyInfo("placement", FORECAST_FEATURE_VERSION, FORECAST_FEATURES, "test", 0, {})
    helper.set_model_props(model, info.to_metadata())
    return model


def changed(change):
    model = model_of(SCORE, w=(2,))
    change(model.graph)
    return model


def sparse():
    return helper.make_sparse_tensor(*map(numpy_helper.from_array, (np.ones(1), np.zeros(1, int))), [10**9])


BRANCH = "b () => (float[N] z) { z = Identity (s) }"
SUM = "s = ReduceSum <keepdims = 0> (x, one) "
COSTLY = {
    "operator 'Loop'": model_of(
        SUM + "y = Loop <body = b (int64 i, bool c, float[N] a) => (bool d, float[N] z) "
        '{ d = Identity (c) z = Sin (a) }> (first, "", s)'
    ),
    "operator 'Scan'": model_of(
        "y = Scan <num_scan_inputs = 1, body = b (a) => (z) { z = ReduceSum (a) }> (x)"
    ),
    "operator 'If'": model_of(
        SUM + f"c = Cast <to = 9> (first) y = If <then_branch = {BRANCH}, else_branch = {BRANCH}> (c)"
    ),
    "operator 'Range'": model_of(f"r = Range (first, first, first) {SCORE}"),
    "operator 'mine.Relu'": model_of("y = mine.Relu (x)"),
    "function 'F'": model_of(
        "y = mine.F (x)", '<domain: "mine", opset_import: ["": 17]> F (a) => (b) { b = Sin (a) }'
    ),
    r"ConstantOfShape node makes a tensor of shape \[100000, 100000\]": model_of(
        f"n = Constant <value_ints = [100000, 100000]> () big = ConstantOfShape (n) {SCORE}"
    ),
    "too costly for 2 rows at its Expand": model_of(
        f"n = Constant <value_ints = [5000, 5000]> () big = Expand (w, n) {SCORE}", w=(1,)
    ),
    "too costly for 2 rows at its Tile": model_of(
        f"n = Constant <value_ints = [50000000]> () big = Tile (w, n) {SCORE}", w=(1,)
    ),
    "too costly for 2 rows at its Add": model_of(f"big = Add (a, b) {SCORE}", a=(5000, 1), b=(5000,)),
    "too costly for 2 rows at its MatMul": model_of(
        f"m = Add (a, b) p = MatMul (m, m) {SCORE}", a=(1200, 1), b=(1200,)
    ),
    "too costly for 2 rows at its Concat": model_of(
        " ".join(f"c{n + 1} = Concat <axis = 0> (c{n}, c{n})" for n in range(40)) + SCORE, c0=(8,)
    ),
    "too costly for 10,000 rows": model_of(
        "t = Transpose (x) pairs = MatMul (x, t) y = ReduceSum <keepdims = 0> (pairs, one)"
    ),
    "Expand node computes its `shape` from data": model_of(
        SUM + "n = Cast <to = 7> (s) y = Expand (w, n)", w=(1,)
    ),
    "1,001 nodes": model_of(" ".join(f"r{n} = Relu (x)" for n in range(1000)) + SCORE),
    "tensor of text": model_of(f"t = Cast <to = 8> (x) {SCORE}"),
    "sparse tensor": changed(lambda g: g.sparse_initializer.append(sparse())),
    "constant that is sparse": changed(
        lambda g: g.node.append(helper.make_node("Constant", [], ["c"], sparse_value=sparse()))
    ),
    "'w' in another file": changed(lambda g: setattr(g.initializer[-1], "data_location", 1)),
    "too much memory": changed(lambda g: g.initializer[-1].dims.append(10**10)),
    "2 inputs": changed(lambda g: g.input.append(helper.make_tensor_value_info("more", 1, [1]))),
}

# The patterns of nodes are those of torch.onnx.export.
ORDINARY = {
    "two layers of 1,024": model_of(
        "a = Gemm <transB = 1> (x, w1, b) r = Relu (a) c = Gemm <transB = 1> (r, w2, b) t = Tanh (c) "
        "d = Gemm <transB = 1> (t, w3) y = Squeeze (d, last)",
        w1=(1024, WIDTH),
        w2=(1024, 1024),
        w3=(1, 1024),
        b=(1024,),
    ),
    "view, and normalisation": model_of(
        "s = Shape (x) n = Gather <axis = 0> (s, first) u = Unsqueeze (n, zero) "
        "to = Concat <axis = 0> (u, last) "
        "v = Reshape (x, to) l = LayerNormalization (v, w, w) b = BatchNormalization (l, w, w, w, w) "
        "e = Erf (b) m = MatMul (e, w) f = Flatten (m) y = Reshape (f, last)",
        w=(WIDTH,),
    ),
    "a mean over all rows, expanded": model_of(
        "m = ReduceMean <axes = [0]> (x) s = Shape <end = 1> (x) to = Concat <axis = 0> (s, last) "
        "k = Shape (to) ones = ConstantOfShape <value = int64[1] {1}> (k) "
        "neg = Mul (ones, last) q = Equal (to, neg) "
        "size = Where (q, ones, to) all = Expand (m, size) c = Concat <axis = 1> (x, all) y = MatMul (c, w)",
        w=(2 * WIDTH,),
    ),
    "columns and a gate": model_of(
        "a = MatMul (x, w) l, r = Split <axis = 1> (a) g = Sigmoid (r) h = Mul (l, g) "
        "c = Slice (h, zero, last, one) p = Softmax (c) y = Gather <axis = 1> (p, first)",
        w=(WIDTH, 8),
    ),
    "an old version": model_of(
        "u = Unsqueeze <axes = [1]> (x) t = Transpose <perm = [0, 2, 1]> (u) "
        "y = ReduceSum <axes = [1, 2], keepdims = 0> (t)",
        opset=11,
    ),
}


@pytest.mark.parametrize("cause", COSTLY)
def test_a_costly_graph_is_refused_by_name_before_it_is_opened(cause, monkeypatch):
    monkeypatch.setattr(runtime, "open_session", lambda _: pytest.fail("it was opened"))
    with pytest.raises(PolicyError, match=f"^mine.onnx: .*{cause}"):
        Policy(COSTLY[cause].SerializeToString(), "mine.onnx")


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_network_loads_and_every_shape_is_foreseen(name):
    model, features = onnx.ModelProto(), np.ones((7, WIDTH), np.float32)
    model.CopyFrom(ORDINARY[name])
    assert Policy(model.SerializeToString(), name).score(features).shape == (7,)

    read = graph.read_graph(Message(model.SerializeToString()))
    tensors = read.constants | {"x": placeholder(features.shape)}
    for node in read.nodes:
        cost._follow(node, tensors, 7)
    names = [name for node in read.nodes for name in node.outputs]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "y")
    true = runtime.open_session(model.SerializeToString()).run(names, {"x": features})
    assert [tensors[name].shape for name in names] == [one.shape for one in true]


def test_a_loop_is_not_installed(tmp_path, capsys):
    onnx.save(COSTLY["operator 'Loop'"], tmp_path / "loop.onnx")
    assert main(["policy", "install", str(tmp_path / "loop.onnx"), "--to", str(tmp_path / "used.onnx")]) == 1
    assert "loop.onnx: uses the operator 'Loop'" in capsys.readouterr().err
    assert not (tmp_path / "used.onnx").exists()


def test_a_damaged_file_loads_or_is_refused_in_one_line():
    rng, refused = random.Random(0), 0
    for _ in range(100):
        model = bytearray(linear_model())
        model[rng.randrange(200)] = rng.randrange(256)
        try:
            Policy(bytes(model), "p")
        except PolicyError as error:
            refused += 1
            assert str(error).startswith("p: ") and "\n" not in str(error)
    assert refused > 20
