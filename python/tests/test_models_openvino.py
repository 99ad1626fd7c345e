"""OpenVINO's `Loop`, `TensorIterator` and `If`, and the layers that differ from ONNX's."""

import itertools
import pickle
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pytest
from onnx_oracle import assert_close, ints, normal, oracle, parse

import looplift

TYPES = {"float32": "f32", "float16": "f16", "int64": "i64", "int32": "i32", "bool": "boolean"}


@dataclass
class Port:
    layer: int
    port: int
    shape: tuple = ()


class Net:
    """Writes the XML of a graph, and its weights."""

    def __init__(self, weights=None):
        self.weights = bytearray() if weights is None else weights
        self.layers, self.edges = Element("layers"), Element("edges")

    def body(self):
        return Net(self.weights)

    def layer(self, kind, *inputs, outputs=1, name=None, extra=(), opset=13, **data):
        """The output ports of a new layer, or the only one. Arrays become constants."""
        inputs = [it if isinstance(it, Port) else self.constant(it) for it in inputs]
        id = len(self.layers)
        name = name or f"{kind.lower()}{id}"
        layer = node(self.layers, "layer", id=id, name=name, type=kind, version=f"opset{opset}")
        node(layer, "data", **data)
        sides = [SubElement(layer, side) for side in ("input", "output")]
        for at, source in enumerate(inputs):
            port = node(sides[0], "port", id=at)
            for extent in source.shape:
                SubElement(port, "dim").text = str(extent).replace("?", "-1")
            ends = {"from-layer": source.layer, "from-port": source.port, "to-layer": id}
            node(self.edges, "edge", **ends, **{"to-port": at})
        ports = [Port(id, len(inputs) + k) for k in range(outputs)]
        for port in ports:
            node(sides[1], "port", id=port.port, names=f"{name}:{port.port}")
        layer.extend(extra)
        return ports[0] if outputs == 1 else ports or id

    def parameter(self, name, *shape, type="f32"):
        port = self.layer("Parameter", name=name, shape=shape, element_type=type)
        return Port(port.layer, port.port, shape)

    def constant(self, value):
        value, offset = np.asarray(value), len(self.weights)
        self.weights += value.tobytes()
        layout = dict(shape=value.shape, offset=offset, size=value.nbytes)
        port = self.layer("Const", element_type=TYPES[value.dtype.name], **layout)
        return Port(port.layer, port.port, value.shape)

    def result(self, value):
        return self.layer("Result", value, outputs=0)

    def xml(self, tag, **attributes):
        root = Element(tag, attributes)
        root.extend([self.layers, self.edges])
        return root

    def load(self, *results):
        for value in results:
            self.result(value)
        return looplift.load(tostring(self.xml("net", version="11")), weights=bytes(self.weights))

    def iterate(self, kind, inputs, body, entries, back_edges=()):
        """A layer named `it`, whose port map has these entries."""
        port_map, edges = Element("port_map"), Element("back_edges")
        port_map.extend(entries)
        for result, parameter in back_edges:
            node(edges, "edge", **{"from-layer": result, "to-layer": parameter.layer})
        count = sum(it.tag == "output" and "purpose" not in it.attrib for it in entries)
        extra = [port_map, edges, body.xml("body")]
        return self.layer(kind, *inputs, outputs=count, name="it", extra=extra)


def node(parent, tag, **attributes):
    def text(value):
        return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    made = Element(tag, {key: text(value) for key, value in attributes.items()})
    if parent is not None:
        parent.append(made)
    return made


def feed(port, parameter, **more):
    return node(None, "input", external_port_id=port, internal_layer_id=parameter.layer, **more)


def give(port, result, **more):
    return node(None, "output", external_port_id=port, internal_layer_id=result, **more)


def condition(result):
    return give(-1, result, purpose="execution_condition")


def doubling(count="input", enter="input", go_on=True, *, edit=None, shape=(1, 3), grow=False):
    """A loop that doubles or lengthens `x`, with its last value and all values as outputs."""
    net = Net()
    body = net.body()
    count = net.parameter("count", type="i64") if isinstance(count, str) else count
    enter = net.parameter("enter", type="boolean") if isinstance(enter, str) else enter
    x, h = net.parameter("x", *shape), body.parameter("h", *shape)
    next = body.layer("Concat", h, h, axis=0) if grow else body.layer("Add", h, h)
    if isinstance(go_on, str):
        peak = body.layer("ReduceMax", next, ints(0, 1), keep_dims="false")
        go_on = body.layer("Less", peak, np.float32(10))
    result = body.result(next)
    entries = [give(4, result, axis=0), condition(body.result(go_on)), give(3, result), feed(2, h)]
    if edit:
        edit(entries, body)
    outputs = net.iterate("Loop", [count, enter, x], body, entries, [(result, h)])
    return net.load(*(outputs if isinstance(outputs, list) else [outputs]))


X = np.array([[1, 0, -1]], np.float32)


@pytest.mark.parametrize("enter", [False, True])
@pytest.mark.parametrize(
    "count, start, trips", [(0, 1, 0), (2, 1, 2), (9, 1, 4), (-1, 1, 4), (-7, 50, 1)]
)
def test_count_and_conditions(count, enter, start, trips):
    powers = 2 ** np.arange(trips * enter + 1, dtype=np.float32)[:, None] * X * start
    got = doubling(go_on="below 10").run(dict(count=count, enter=enter, x=X * start))
    assert_close(got, [powers[-1:], powers[1:]])


def test_controls_may_be_vectors_of_one_item():
    model = doubling(np.array([2], np.int32), [True], [True])
    assert_close(model.run(dict(x=X)), [4 * X, np.concatenate([2 * X, 4 * X])])


def test_a_constant_false_gives_initial_values_and_empty_concatenations():
    assert_close(doubling(5, False).run(dict(x=X)), [X, normal(0, 3)])


def test_merged_extents_change():
    model = doubling(3, True, grow=True)
    assert model.output_shapes == [(None, 3), (None, 3)]
    assert_close(model.run(dict(x=X)), [X.repeat(8, 0), X.repeat(14, 0)])


@pytest.mark.parametrize(
    "count, enter, go_on, trips",
    [
        (5, False, True, 0),
        ("input", False, "computed", 0),
        (0, "input", False, 0),
        (5, True, False, 1),
        ("input", "input", False, 1),
        (-1, True, False, 1),
        (5, True, True, 5),
        (5, "input", True, 5),
        (-1, True, True, None),
        ("input", True, True, None),
        (5, True, "computed", None),
    ],
)
def test_inferred_trips(count, enter, go_on, trips):
    model = doubling(count, enter, go_on, shape=(2, 3))
    assert model.output_shapes == [(2, 3), (None if trips is None else 2 * trips, 3)]


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("go_on, trips", [(True, 5), (False, 1)])
def test_a_condition_that_is_an_unchanging_parameter_is_constant(merged, go_on, trips):
    net = Net()
    body = net.body()
    flag = body.parameter("flag", type="boolean")
    result, item = body.result(flag), body.result(np.float32(1))
    entries = [feed(2, flag), condition(result), give(3, item, axis=0)]
    model = net.load(
        net.iterate("Loop", [5, True, go_on], body, entries, [(result, flag)] * merged)
    )
    assert model.output_shapes == [(trips,)]
    assert_close(model.run({}), [np.ones(trips, np.float32)])


def numbering(type="i64", shape=(), axis=0):
    """A loop that gives each trip's number, and the last one."""
    net = Net()
    body = net.body()
    trip = body.parameter("trip", *shape, type=type)
    result = body.result(trip)
    entries = [feed(-1, trip, purpose="current_iteration"), condition(body.result(True))]
    entries += [give(2, result, axis=axis), give(3, result)]
    return net.load(*net.iterate("Loop", [net.parameter("count", type="i64"), True], body, entries))


@pytest.mark.parametrize("dtype, shape", [*itertools.product(["int32", "int64"], [(), (1,)])])
def test_the_trip_number_has_its_parameters_type(dtype, shape):
    model = numbering(TYPES[dtype], shape)
    for each in (model, model.specialize({"count": ()})):
        assert each.output_shapes == [(None,), shape]
        assert_close(each.run(dict(count=3)), [np.arange(3, dtype=dtype), np.full(shape, 2, dtype)])


def test_after_no_trips_a_last_value_needs_a_back_edge():
    with pytest.raises(ValueError, match="no trips.*Loop 'it'"):
        numbering().run(dict(count=0))


def slicing(kind="TensorIterator", shape=("?", "?"), other=None, scale=(), output=None, **window):
    """Gives each part of `x` times `k`, joined along axis 1 and as a last value."""
    net = Net()
    body = net.body()
    inputs = [net.parameter("count", type="i64"), True] if kind == "Loop" else []
    part, k, first = body.parameter("part", "?", "?"), body.parameter("k"), len(inputs)
    inputs += [net.parameter("x", *shape), net.parameter("k", *scale)]
    result = body.result(body.layer("Multiply", part, k))
    entries = [feed(first, part, **{"axis": 1} | window), feed(first + 1, k)]
    if other:
        entries.append(feed(len(inputs), body.parameter("unused", "?", "?"), axis=1))
        inputs.append(net.parameter("z", *other))
    entries += [give(len(inputs), result, axis=-1, **output or {}), give(len(inputs) + 1, result)]
    entries += [condition(body.result(True))] if kind == "Loop" else []
    return net.load(*net.iterate(kind, inputs, body, entries))


@pytest.mark.parametrize("shape", [("?", "?"), (2, 6)])
@pytest.mark.parametrize(
    "window, parts",
    [
        ({}, [[0], [1], [2], [3], [4], [5]]),
        (dict(axis=-1, start=2), [[2], [3], [4], [5]]),
        (dict(start=1, end=3), [[1], [2], [3]]),
        (dict(start=-3, end=-2), [[3], [4]]),
        (dict(stride=2, part_size=2), [[0, 1], [2, 3], [4, 5]]),
        (dict(stride=2, end=4), [[0], [2], [4]]),
        (dict(stride=1, part_size=4), [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]),
        (dict(start=-1, end=0, stride=-1), [[5], [4], [3], [2], [1], [0]]),
        (dict(start=-1, end=0, stride=-3, part_size=3), [[3, 4, 5], [0, 1, 2]]),
        (dict(start=4, end=1, stride=-2, part_size=2), [[3, 4], [1, 2]]),
    ],
)
def test_windows(window, parts, shape):
    x, size = normal(2, 6), len(parts[0])
    for order in (1, -1):
        output = dict(start=-1, end=0, stride=-size, part_size=size) if order < 0 else {}
        model = slicing(shape=shape, output=output, **window)
        want = [2 * x[:, sum(parts[::order], [])], 2 * x[:, parts[-1]]]
        assert_close(model.run(dict(x=x, k=2.0)), want)
    if shape == (2, 6):
        assert model.output_shapes == [each.shape for each in want]


def test_an_iterator_over_nothing_makes_no_trips():
    net = Net()
    body = net.body()
    part = body.parameter("part", "?", 1)
    entries = [feed(0, part, axis=1), give(1, body.result(part), axis=1)]
    model = net.load(net.iterate("TensorIterator", [net.parameter("x", "?", "?")], body, entries))
    assert_close(model.run(dict(x=normal(2, 0))), [normal(2, 0)])


def test_a_loop_may_stop_short_of_its_slices_but_not_outrun_them():
    model, x = slicing("Loop"), normal(2, 3)
    assert_close(model.run(dict(count=2, x=x, k=1.0)), [x[:, :2], x[:, 1:2]])
    with pytest.raises(IndexError, match="trip 3 outruns the 3 slices"):
        model.run(dict(count=4, x=x, k=1.0))


def test_specialising_infers_afresh_and_leaves_the_original():
    model = slicing(stride=2, part_size=2)
    fixed = model.specialize({"x": (3, 8)})
    other = pickle.loads(pickle.dumps(fixed.specialize({"x": (None, 4)})))
    assert fixed.output_shapes == [(3, 8), (3, 2)]
    assert other.output_shapes == [(None, 4), (None, 2)]
    assert model.output_shapes == [(None, None), (None, 2)]
    for each, x in [(model, normal(1, 2)), (fixed, normal(3, 8)), (other, normal(5, 4))] * 2:
        assert_close(each.run(dict(x=x, k=1.0)), [x, x[:, -2:]])
    with pytest.raises(ValueError, match=r"'x' must be float32\[3, 8\], not float32\[1, 2\]"):
        fixed.run(dict(x=normal(1, 2), k=1.0))
    assert doubling(2, True).specialize({"x": (4, 5)}).output_shapes == [(4, 5), (8, 5)]


def changing(position, **attributes):
    return lambda entries, _: entries[position].attrib.update(
        {k: str(v) for k, v in attributes.items()}
    )


INVALID = {
    "trip count must have rank 0 or 1": lambda: doubling([[2]]),
    "trip count must hold one item": lambda: doubling([2, 2]),
    "the condition must have rank 0 or 1": lambda: doubling(enter=[[True]]),
    "the condition must hold one item": lambda: doubling(enter=[True, True]),
    "body's condition must have rank 0 or 1": lambda: doubling(go_on=[[True]]),
    "body's condition must hold one item": lambda: doubling(go_on=[True, True]),
    r"trip number must hold one item.*\[1, 1\]": lambda: numbering(shape=(1, 1)),
    r"trip number must hold one item.*\[2\]": lambda: numbering(shape=(2,)),
    "no execution condition": lambda: doubling(edit=lambda entries, _: entries.pop(1)),
    "input port with id 2 is not mapped": lambda: doubling(edit=changing(3, external_port_id=0)),
    "Parameter with id 5 is not mapped": lambda: doubling(edit=lambda _, body: body.parameter("p")),
    "output port with id 4 is not mapped": lambda: doubling(edit=changing(0, external_port_id=3)),
    "names no input port": lambda: doubling(edit=changing(3, external_port_id=9)),
    "names no output port": lambda: doubling(edit=changing(0, external_port_id=9)),
    "names no body Parameter": lambda: doubling(edit=changing(3, internal_layer_id=1)),
    "names no body Result": lambda: doubling(edit=changing(0, internal_layer_id=0)),
    r"'k' is declared float32\[\], but its input is float32\[3\]": lambda: slicing(scale=(3,)),
    "only with start=0": lambda: doubling(edit=changing(0, start=1)),
    "end=-1": lambda: doubling(edit=changing(0, end=3)),
    "stride=1": lambda: doubling(edit=changing(0, stride=-1)),
    "part_size=1": lambda: doubling(edit=changing(0, part_size=2)),
    "scalars are concatenated on axis 0": lambda: numbering(axis=1),
    "do not tile items 0 to 4": lambda: slicing(shape=(2, 5), stride=2, part_size=2),
    "do not tile items 0 to 7 of 5": lambda: slicing(shape=(2, 5), end=7),
    "stride must not be 0": lambda: slicing(stride=0),
    "unequal numbers of slices: 5 and 4": lambda: slicing(shape=(2, 5), other=(2, 4)),
}


@pytest.mark.parametrize("message", INVALID)
def test_invalid_layers_are_named(message):
    with pytest.raises(looplift.CompileError, match=f"(?s){message}.*(Loop|TensorIterator) 'it'"):
        INVALID[message]()


def test_with_unknown_extents_windows_are_checked_when_run():
    with pytest.raises(ValueError, match="do not tile"):
        slicing(stride=2, part_size=2).run(dict(x=normal(2, 5), k=1.0))
    with pytest.raises(ValueError, match="unequal numbers of slices"):
        slicing(other=("?", "?")).run(dict(x=normal(2, 5), k=1.0, z=normal(2, 4)))


def test_if_and_the_names_and_order_of_ports():
    net, extra = Net(), []
    for side, kind in [("then", "Add"), ("else", "Concat")]:
        body = net.body()
        x, port_map = body.parameter("x", "?"), Element(f"{side}_port_map")
        port_map.extend([give(2, body.result(body.layer(kind, x, x, axis=0))), feed(1, x)])
        extra += [port_map, body.xml(f"{side}_body")]
    x = net.parameter("x", "?")
    model = net.load(net.layer("If", net.parameter("flag", type="boolean"), x, extra=extra), x)
    assert_close(model.run(dict(flag=True, x=X[0])), [2 * X[0], X[0]])
    assert_close(model.run({"flag:0": False, "x:0": X[0]}), [np.tile(X[0], 2), X[0]])


def test_unsupported_layers_are_all_listed():
    net = Net()
    with pytest.raises(looplift.CompileError, match="(?s)Proposal 'a'.*DFT 'b'"):
        net.load(net.layer("DFT", net.layer("Proposal", X, name="a"), name="b"))


def run_layer(kind, x, *constants, **data):
    net = Net()
    x_port = net.parameter("x", *"?" * x.ndim, type=TYPES[x.dtype.name])
    outputs = net.layer(kind, x_port, *constants, **data)
    return net.load(*(outputs if isinstance(outputs, list) else [outputs])).run(dict(x=x))


A, HALVES = normal(2, 3, 4), np.arange(-5, 6, dtype=np.float32) / 2
CENTRED = A - A.mean(2, keepdims=True)
MASKS = dict(
    begin_mask=[0, 0, 0, 1],
    end_mask=[0, 0, 0, 1],
    shrink_axis_mask=[1],
    new_axis_mask=[0, 1],
    ellipsis_mask=[0, 0, 1],
)
LAYERS = [
    (
        "Broadcast",
        [A[0, 0], ints(4, 2), ints(0)],
        dict(mode="explicit"),
        A[0, 0, :, None].repeat(2, 1),
    ),
    ("Broadcast", [A[:, :1], ints(3, 1)], dict(mode="bidirectional"), A[:, :1].repeat(3, 1)),
    ("Clamp", [ints(-3, 0, 3)], dict(min=-1.5, max=2.5), ints(-1, 0, 2)),
    ("Divide", [ints(-7, 7), 2], dict(m_pythondiv="true"), ints(-4, 3)),
    ("Divide", [ints(-7, 7), 2], dict(m_pythondiv="false"), ints(-3, 3)),
    ("Gather", [A, [[2], [-3]], 1], dict(batch_dims=1), A[[0, 1], [2, 0]][:, None]),
    ("MVN", [A, ints(2)], dict(normalize_variance="false", eps=0), CENTRED),
    (
        "MVN",
        [A, ints(-1)],
        dict(eps=1, eps_mode="OUTSIDE_SQRT"),
        CENTRED / (A.std(2, keepdims=True) + 1),
    ),
    (
        "NormalizeL2",
        [A, ints(1)],
        dict(eps=2, eps_mode="max"),
        A / np.sqrt((A * A).sum(1, keepdims=True).clip(2)),
    ),
    ("PReLU", [A, X[0]], {}, np.where(A < 0, A * X.T, A)),
    ("ReduceSum", [A, ints()], {}, A),
    ("Roll", [A, ints(1, -1), ints(0, 2)], {}, np.roll(A, (1, -1), (0, 2))),
    ("Round", [HALVES], dict(mode="half_away_from_zero"), np.trunc(HALVES + np.sign(HALVES) / 2)),
    ("ScatterUpdate", [X, ints(2, 0), X[:, :2], 1], {}, X[:, [1, 1, 0]]),
    ("Slice", [A, ints(1), ints(2**63 - 1), ints(-1)], {}, A[:0]),
    ("Squeeze", [A[:1], ints(0)], {}, A[0]),
    (
        "StridedSlice",
        [A, ints(1, 0, 0, 0), ints(0, 0, 0, 0), ints(1, 1, 1, -2)],
        MASKS,
        A[1, None, ..., ::-2],
    ),
    ("Swish", [A, np.float32(2)], {}, A / (1 + np.exp(-2 * A))),
    ("Tile", [X, ints(2, 1, 2)], {}, np.tile(X, (2, 1, 2))),
    (
        "TopK",
        [ints(5, 1, 9, 7), 3],
        dict(axis=0, mode="max", sort="index", index_element_type="i64"),
        ints(5, 9, 7),
    ),
    ("VariadicSplit", [A, 2, ints(1, -1)], dict(outputs=2), [A[..., :1], A[..., 1:]]),
]


@pytest.mark.parametrize("kind, inputs, data, want", LAYERS, ids=[case[0] for case in LAYERS])
def test_layer(kind, inputs, data, want):
    assert_close(run_layer(kind, *inputs, **data), want if isinstance(want, list) else [want])


def test_compressed_weights():
    net, weights = Net(), normal(3, 20).astype(np.float16)
    widened = net.layer("Convert", weights, destination_type="f32")
    model = net.load(net.layer("MatMul", net.parameter("x", 1, 3), widened))
    assert_close(model.run(dict(x=X)), [X @ weights.astype(np.float32)])


def test_causal_attention():
    scores = np.where(np.tri(3), A @ A.swapaxes(1, 2) / 2, -np.inf)
    weights = np.exp(scores) / np.exp(scores).sum(2, keepdims=True)
    got = run_layer("ScaledDotProductAttention", A, A, A, causal="true")
    assert_close(got, [(weights @ A).astype(np.float32)])


@pytest.mark.parametrize("kind, order", [("RNN", [0]), ("GRU", [0, 1, 2]), ("LSTM", [2, 0, 3, 1])])
def test_recurrent_layers_match_their_onnx_counterparts(kind, order):
    gates, states = len(order), 2 if kind == "LSTM" else 1
    x, lengths, initial = normal(3, 4, 5), np.array([4, 1, 3], np.int32), [normal(3, 2, 6)] * states
    w, r, bias = normal(2, gates, 6, 5), normal(2, gates, 6, 6), normal(2, 2, gates, 6)
    late = kind == "GRU"
    flat = dict(w=w.reshape(2, -1, 5), r=r.reshape(2, -1, 6), b=bias.reshape(2, -1))
    names = ["y", "h", "c"][: states + 1]
    text = f"""g (float[4, 3, 5] x, float[?, ?, ?] w, float[?, ?, ?] r, float[?, ?] b, int32[3] n,
      float[2, 3, 6] s) => ({", ".join(names)}) {{ {", ".join(names)} = {kind}
      <hidden_size = 6, direction = "bidirectional" {", linear_before_reset = 1" * late}>
      (x, w, r, b, n {", s" * states}) }}"""
    feeds = dict(flat, x=x.swapaxes(0, 1), n=lengths, s=initial[0].swapaxes(0, 1))
    y, *last = oracle(parse(text), feeds)

    joint = bias.sum(1)[:, order]
    joint = np.concatenate([joint[:, :2], bias[:, :, 2]], 1) if late else joint
    weights = [w[:, order].reshape(2, -1, 5), r[:, order].reshape(2, -1, 6), joint.reshape(2, -1)]
    data = dict(linear_before_reset=int(late), direction="bidirectional", outputs=states + 1)
    got = run_layer(f"{kind}Sequence", x, *initial, lengths, *weights, **data)
    assert_close(got, [y.transpose(2, 1, 0, 3), *[state.swapaxes(0, 1) for state in last]])
    first = [x[:, 0], *[state[:, 0] for state in initial], *[each[0] for each in weights]]
    assert_close(run_layer(f"{kind}Cell", *first, linear_before_reset=int(late)), [y[0, 0]])
