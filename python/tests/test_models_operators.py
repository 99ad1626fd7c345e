"""Operators against ONNX Runtime, in forms that ONNX's own tests leave out.

Each case runs with its extents fixed, and with them known only at the call.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_oracle import agree, assert_close, ints, load, normal

import looplift

A, IMAGE, STEPS = normal(2, 3, 4), normal(2, 4, 7, 6), normal(5, 3, 4)
BIG, LENGTHS = 2**63 - 1, np.array([5, 0, 2], np.int32)
ROWS = np.array([[1, 2], [0, 5], [1, 2], [0, 3]], np.float32)


def recurrent(gates, directions):
    shapes = [(gates * 2, 4), (gates * 2, 2), (gates * 4,)]
    return [
        STEPS,
        *[normal(directions, *shape) for shape in shapes],
        LENGTHS,
        normal(directions, 3, 2),
    ]


BOTH = dict(hidden_size=2, direction="bidirectional")
CASES = [
    ("Pow", [np.array([7, 1, -1, -1, -2, 0]), np.array([-2, -3, -3, -2, 3, 2])], {}),
    (
        "AveragePool",
        [IMAGE],
        dict(kernel_shape=[3, 2], strides=[2, 3], pads=[1, 0, 1, 1], ceil_mode=1),
    ),
    (
        "AveragePool",
        [IMAGE],
        dict(kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1),
    ),
    ("Compress", [A, np.array([True, False])], dict(axis=1)),
    ("Concat", [A[:1], A[:1, :0], A[:1]], dict(axis=1)),
    (
        "Conv",
        [IMAGE, normal(6, 2, 3, 2), normal(6)],
        dict(group=2, dilations=[2, 1], pads=[1, 0, 2, 1]),
    ),
    ("Conv", [IMAGE, normal(4, 1, 3, 3)], dict(group=4, strides=[2, 2], auto_pad="SAME_LOWER")),
    ("Conv", [A, normal(5, 3, 2)], {}),
    (
        "ConvTranspose",
        [IMAGE, normal(4, 3, 2, 3)],
        dict(group=2, strides=[2, 1], pads=[0, 2, 1, 0]),
    ),
    ("CumSum", [A, np.array(-2)], dict(exclusive=1, reverse=1)),
    ("Div", [ints(-7, 7, -7), ints(2, -2, -2)], {}),
    ("Einsum", [A, A], dict(equation="bij,bkj->bki")),
    ("Expand", [A[:, :1], ints(2, 1, 3, 1)], {}),
    ("GRU", recurrent(3, 2), dict(BOTH, outputs=2, clip=0.7)),
    (
        "GRU",
        recurrent(3, 1),
        dict(hidden_size=2, outputs=2, linear_before_reset=1, direction="reverse"),
    ),
    ("Gather", [A, np.array([[-1]])], dict(axis=1)),
    ("GatherND", [A, np.array([[[2], [-1]], [[0], [1]]])], dict(batch_dims=1)),
    ("GatherND", [A, np.array([[1, -1]])], {}),
    ("LSTM", [*recurrent(4, 2), normal(2, 3, 2), normal(2, 6)], dict(BOTH, outputs=3)),
    (
        "LSTM",
        recurrent(4, 2),
        dict(
            BOTH,
            outputs=3,
            input_forget=1,
            activations=["HardSigmoid", "Softsign", "Tanh"] * 2,
            activation_alpha=[0.3, 0.1],
            activation_beta=[0.4, 0.6],
        ),
    ),
    ("LayerNormalization", [A, normal(3, 4), normal(3, 4)], dict(axis=1, outputs=3)),
    ("MatMul", [A, normal(4)], {}),
    ("MatMul", [normal(5, 1, 2, 3), A], {}),
    (
        "MaxPool",
        [IMAGE.round()],
        dict(kernel_shape=[3, 2], pads=[1, 1, 0, 1], dilations=[1, 2], outputs=2),
    ),
    ("NonZero", [A > 0], {}),
    ("OneHot", [ints(0, -1, 7), np.array(3), ints(5, 6)], dict(axis=0)),
    ("Pad", [A, ints(0, -1, 2, 0, 1, -1)], dict(mode="reflect")),
    ("Pow", [A, ints(3)], {}),
    ("RNN", recurrent(1, 2), dict(BOTH, outputs=2, activations=["Relu", "Tanh"])),
    ("Range", [np.array(x, np.float32) for x in (1000, 1001, 0.125)], {}),
    ("ReduceMax", [A[:, :0], ints(1)], {}),
    ("Reshape", [A, ints(0, -1, 2)], {}),
    ("Reshape", [A[:0], ints(-1, 6)], {}),
    ("ReverseSequence", [STEPS, ints(5, 1, 3)], {}),
    (
        "ScatterElements",
        [A, np.zeros((1, 2, 2), np.int64), normal(1, 2, 2)],
        dict(axis=2, reduction="add"),
    ),
    ("ScatterND", [A, np.array([[1, -1]]), normal(1, 4)], {}),
    ("Slice", [A, ints(-1, 2), ints(BIG, 2**31 - 1), ints(1, 2), ints(-1, -2)], {}),
    ("Slice", [A, ints(-9), ints(-BIG), ints(2), ints(-1)], {}),
    ("Slice", [A, ints(3, 1), ints(1, BIG)], {}),
    ("Softmax", [A], dict(axis=0)),
    ("Split", [A], dict(axis=1, num_outputs=2, outputs=2)),
    ("Squeeze", [A[:1, :, :1]], {}),
    ("TopK", [A.round(), ints(1)], dict(largest=0, outputs=2)),
    ("TopK", [A.round(), ints(2)], dict(axis=1, outputs=2)),
    ("TopK", [normal(3, 200).round(1), ints(20)], dict(outputs=2)),
    ("TopK", [normal(3, 200).round(1), ints(70)], dict(outputs=2, largest=0)),
    ("TopK", [A, ints(0)], dict(outputs=2)),
    ("Unique", [ROWS], dict(axis=0, sorted=0, outputs=4)),
]


def single(kind, inputs, fixed, outputs=1, **attributes):
    """A model of one node, with its feeds. If `fixed`, only the first input is fed."""
    named = {f"x{k}": x for k, x in enumerate(inputs)}
    feeds = {"x0": inputs[0]} if fixed else named
    results = [f"y{k}" for k in range(outputs)]

    def port(name, x):
        dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
        return helper.make_tensor_value_info(name, dtype, x.shape if fixed else [None] * x.ndim)

    graph = helper.make_graph(
        [helper.make_node(kind, named, results, **attributes)],
        kind,
        [port(*pair) for pair in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in named.items() if name not in feeds],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return model.SerializeToString(), feeds


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("kind, inputs, attributes", CASES, ids=[case[0] for case in CASES])
def test_operator(kind, inputs, attributes, fixed):
    agree(*single(kind, inputs, fixed, **attributes))


@pytest.mark.parametrize(
    "kind, inputs, attributes, error",
    [
        ("Add", [A, normal(3)], {}, ValueError),
        ("Conv", [A, normal(5, 3, 9)], {}, ValueError),
        ("Div", [ints(1), ints(0)], {}, ZeroDivisionError),
        ("Expand", [A, ints(2**40, 2**40, 1, 1, 1)], {}, MemoryError),
        ("Gather", [A, ints(0, 2)], {}, IndexError),
        ("RNN", [STEPS[:4], *recurrent(1, 1)[1:]], dict(hidden_size=2), ValueError),
        ("Reshape", [A, ints(5, -1)], {}, ValueError),
        ("ScatterND", [A, np.array([[2]]), A[:1]], {}, IndexError),
        ("Slice", [A, ints(0), ints(1), ints(0), ints(0)], {}, ValueError),
        ("TopK", [A, ints(5)], {}, ValueError),
    ],
)
def test_unfit_values_raise_and_name_the_node(kind, inputs, attributes, error):
    model, feeds = single(kind, inputs, False, **attributes)
    with pytest.raises(error, match=f"{kind} 'y0'"):
        looplift.load(model).run(feeds)


def test_shape_arithmetic_folds_away():
    model = load("""g (float[n, 3, 4] x) => (y) {
      shape = Shape (x)
      at = Constant <value_ints = [2, 0]> ()
      picked = Gather (shape, at)
      rest = Constant <value_ints = [-1]> ()
      wanted = Concat <axis = 0> (picked, rest)
      y = Reshape <allowzero = 1> (x, wanted)
    }""")
    assert model.output_shapes == [(4, None, 3)]
    assert_close(model.run(dict(x=A)), [A.reshape(4, 2, 3)])


def test_half_precision_computes_in_float32():
    model = load("g (float16[?] x) => (y) { big = Mul (x, x)  y = Div (big, x) }")
    x = np.array([1000, 0.1], np.float16)
    assert_close(model.run(dict(x=x)), [x])
