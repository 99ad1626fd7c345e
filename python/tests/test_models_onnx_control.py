"""ONNX's `Loop`, `Scan`, `If`, sequences, optionals and functions."""

import itertools

import numpy as np
import pytest
from onnx_oracle import agree, assert_close, ints, load, normal, scalars

import looplift

COUNT_UP = """
g ({ports} int64 stop) => (int64 last, int64[?] trips) {{
  zero = Constant <value_int = 0> ()
  last, trips = Loop ({controls}, zero) <body = b (int64 i, bool on, int64 n) => (bool go, int64 m, int64 j) {{
    one = Constant <value_int = 1> ()
    m = Add (n, one)
    go = Less (m, stop)
    j = Identity (i)
  }}>
}}"""  # noqa: E501


def loop(ports, body, *, results="y", controls='M, ""', initial=", x", outputs="", signature=None):
    """A graph of one loop, whose body carries `a` and gives `b` unless `signature` differs."""
    signature = signature or "(int64 i, bool on, a) => (bool go, b)"
    return f"""g ({ports}) => ({outputs or results}) {{
      {results} = Loop ({controls}{initial}) <body = step {signature} {{
        go = Identity (on)
        {body}
      }}>
    }}"""


@pytest.mark.parametrize("has_limit, has_condition", [*itertools.product([False, True], repeat=2)])
def test_every_mode_obeys_the_limit_and_both_conditions(has_limit, has_condition):
    ports = "int64 M, " * has_limit + "bool cond, " * has_condition
    controls = ("M, " if has_limit else '"", ') + ("cond" if has_condition else '""')
    model = load(COUNT_UP.format(ports=ports, controls=controls))
    for limit, cond, stop in itertools.product([-3, 0, 2, 9], [False, True], [-1, 1, 5]):
        feeds = scalars(M=limit, cond=cond, stop=stop)
        feeds = {name: feeds[name] for name in model.input_names}
        trips = min(max(stop, 1), max(limit, 0) if has_limit else 99) * (cond or not has_condition)
        assert_close(model.run(feeds), [np.array(trips), np.arange(trips)])
    agree(COUNT_UP.format(ports=ports, controls=controls), feeds)


def test_the_greatest_limit_reserves_nothing():
    model = COUNT_UP.format(ports="int64 M,", controls='M, ""')
    assert agree(model, scalars(M=2**63 - 1, stop=3))[1].tolist() == [0, 1, 2]


def test_limit_and_conditions_hold_exactly_one_item():
    model = load(COUNT_UP.format(ports="int64[?] M, bool[?, ?] cond,", controls="M, cond"))
    feeds = dict(M=ints(2), cond=np.array([[True]]), stop=np.array(9))
    assert model.run(feeds)[0] == 2
    for wrong in [dict(M=ints(2, 2)), dict(M=ints()), dict(cond=np.ones((1, 2), bool))]:
        with pytest.raises(ValueError, match="must hold one item"):
            model.run(feeds | wrong)
    with pytest.raises(looplift.CompileError, match="trip count must hold one item, not 2"):
        load(COUNT_UP.format(ports="int64[2] M,", controls='M, ""'))
    with pytest.raises(looplift.CompileError, match="body's condition must hold one item, not 2"):
        load(COUNT_UP.format(ports="", controls='"", ""').replace("int64 stop", "int64[2] stop"))


def test_a_body_needs_a_condition():
    for signature in ["(int64 i, bool on, a) => (b)", "(int64 i, bool on, a) => (b, b)"]:
        with pytest.raises(looplift.CompileError, match="condition"):
            load(loop("int64 M, float x", "b = Neg (a)", signature=signature))


def test_the_trip_number_has_the_limits_dtype():
    text = loop("int32 M", "", initial="", signature="(i, bool on) => (bool go, i)")
    assert_close(load(text).run(dict(M=np.int32(3))), [np.arange(3, dtype=np.int32)])


def test_carried_values_update_together():
    text = loop(
        "int64 M, float[?] x, float[?] z",
        "c = Add (a, b)  d = Identity (b)",
        results="y, w",
        initial=", x, z",
        signature="(int64 i, bool on, a, b) => (bool go, d, c)",
    )
    agree(text, *[dict(M=np.array(n), x=normal(3), z=normal(1)) for n in (0, 1, 6)])


@pytest.mark.parametrize(
    "body",
    [
        "b = Concat <axis = 0> (a, x)",
        "b = Concat <axis = 0> (x, a)",
        "b = Concat <axis = 1> (a, a)",
        "b = Transpose (a)",
        "s = Constant <value_ints = [1]> ()  e = Constant <value_ints = [99]> ()"
        "b = Slice (a, s, e)",
    ],
)
@pytest.mark.parametrize("shape", ["?, ?", "2, 3"])
def test_carried_extents_change_whatever_is_declared(body, shape):
    signature = "(int64 i, bool on, float[?, ?] a) => (bool go, float[?, ?] b)"
    text = loop(f"int64 M, float[{shape}] x", body, signature=signature)
    for trips in (0, 1, 4):
        feeds = dict(M=np.array(trips), x=normal(2, 3))
        falsely_declared = load(text.replace("float[?, ?] a", "float[2, 3] a"))
        assert_close(falsely_declared.run(feeds), agree(text, feeds))


def test_a_scalar_total_may_become_a_vector():
    model = load(loop("int64 M, float x, float[?] v", "b = Add (a, v)"))
    for trips, want in [(0, np.float32(1)), (1, 1 + normal(3)), (3, 1 + 3 * normal(3))]:
        assert_close(model.run(scalars(M=trips, x=1.0) | dict(v=normal(3))), [want])


def test_a_rank_or_dtype_that_keeps_changing_is_refused():
    deeper = "z = Constant <value_ints = [0]> ()  b = Unsqueeze (a, z)"
    with pytest.raises(looplift.CompileError, match="changes rank"):
        load(loop("int64 M, float x", deeper)).run(scalars(M=3, x=1.0))
    with pytest.raises(looplift.CompileError, match="float32 of rank 0, and then float64"):
        load(loop("int64 M, float x", "b = Cast <to = 11> (a)"))


def test_bodies_see_enclosing_values_and_their_own_inputs_win():
    text = """g (int64 M, float[?] x, float[?] a) => (y) {
      y = Loop (M, "", x) <body = outer (int64 i, bool on, a) => (bool go, b) {
        go = Identity (on)
        b = Loop (i, "", a) <body = inner (int64 j, bool on2, c) => (bool go2, d) {
          go2 = Identity (on2)
          e = Mul (a, x)
          d = Add (c, e)
        }>
      }>
    }"""
    agree(text, dict(M=np.array(4), x=normal(3), a=np.full(3, 100, np.float32)))


STACKING = "(int64 i, bool on) => (bool go, {})"


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (0,)])
def test_scan_outputs_are_stacked_on_a_new_axis(shape):
    free = f"[{', '.join('?' * len(shape))}]" if shape else ""
    body = "f = Cast <to = 1> (i)  s = Mul (x, f)"
    text = loop(f"int64 M, float{free} x", body, initial="", signature=STACKING.format("s"))
    assert agree(text, dict(M=np.array(4), x=normal(*shape)))[0].shape == (4, *shape)


@pytest.mark.parametrize(
    "given, declared, shape",
    [("2, 3", "2, 3", (0, 2, 3)), ("n, 3", "n, 3", (0, 0, 3)), ("n, m", "n, 3", (0, 0, 3))],
)
def test_after_no_trips_unknown_extents_are_zero(given, declared, shape):
    signature = STACKING.format(f"float[{declared}] s")
    text = loop(f"int64 M, float[{given}] x", "s = Neg (x)", initial="", signature=signature)
    assert agree(text, dict(M=np.array(0), x=normal(2, 3)))[0].shape == shape


def test_a_scan_output_must_keep_its_shape():
    body = "one = Constant <value_int = 1> ()  s = Range (one, i, one)"
    model = load(loop("int64 M", body, initial="", signature=STACKING.format("s")))
    assert model.run(scalars(M=2))[0].shape == (2, 0)
    with pytest.raises(ValueError, match="changes shape between trips"):
        model.run(scalars(M=3))


def test_more_outputs_than_the_body_supplies():
    with pytest.raises(looplift.CompileError, match="names 2 outputs, but gives only 1"):
        load(loop("M, x", "b = Neg (a)", results="y, z"))


def test_verbose_traces_each_trip(capfd):
    text = loop("int64 M, float[?] x, float k", "b = Mul (a, k)").replace("y = L", "[scale] y = L")
    feeds = scalars(M=2, k=2.0) | dict(x=np.arange(9, dtype=np.float32))
    load(text).run(feeds)
    assert capfd.readouterr().err == ""
    load(text, verbose=True).run(feeds)
    assert capfd.readouterr().err.splitlines()[6:] == [
        "Loop 'scale': trip 1 starts",
        "  i = int64[] 1",
        "  on = bool[] true",
        "  a = float32[9] 0.0 2.0 4.0 6.0 8.0 10.0 12.0 14.0 ...",
        "  captured k = float32[] 2.0",
        "Loop 'scale': trip 1 ends",
    ]


def test_inferred_shapes_keep_what_the_body_keeps():
    text = loop(
        "int64 M, float[2, n] x",
        "b = Concat <axis = 1> (a, x)  s = Neg (x)",
        results="y, z",
        signature="(int64 i, bool on, a) => (bool go, b, s)",
    )
    model = load(text)
    assert model.output_shapes == [(2, None), (None, 2, None)]
    assert model.specialize({"x": (4, 5)}).output_shapes == [(4, None), (None, 4, 5)]


SCAN = """g (float[?] s, float[?, ?] x, float[?, ?] z) => (last, all) {{
  last, all = Scan (s, x, z) <num_scan_inputs = 2, {}
    body = b (float[?] a, float[?] p, float[?] q) => (float[?] c, float[?] d) {{
      e = Mul (a, p)  c = Add (e, q)  d = Neg (c)
    }}>
}}"""


@pytest.mark.parametrize("axis, output_axis", [(0, 0), (1, 1), (-1, -2), (-2, -1)])
@pytest.mark.parametrize("backwards", [(0, 0, 0), (1, 0, 0), (0, 1, 1)])
def test_scan_axes_and_directions(axis, output_axis, backwards):
    settings = f"""scan_input_axes = [{axis}, 0], scan_output_axes = [{output_axis}],
      scan_input_directions = {list(backwards[:2])}, scan_output_directions = [{backwards[2]}],"""
    x = np.moveaxis(normal(5, 3) + 1, 0, axis)
    agree(SCAN.format(settings), dict(s=normal(3), x=x, z=normal(5, 3)))


def test_scan_of_nothing_makes_no_trips():
    got = load(SCAN.format("")).run(dict(s=normal(3), x=normal(0, 3), z=normal(0, 3)))
    assert_close(got, [normal(3), normal(0, 0)])


def test_scan_inputs_must_be_equally_long():
    with pytest.raises(ValueError, match="unequal numbers of slices: 5 and 4"):
        load(SCAN.format("")).run(dict(s=normal(3), x=normal(5, 3), z=normal(4, 3)))


def branches(ports, then, otherwise, before=""):
    return f"""g ({ports}) => (y) {{ {before}
      y = If (c) <then_branch = t () => (p) {{ {then} }},
                  else_branch = e () => (q) {{ {otherwise} }}>
    }}"""


@pytest.mark.parametrize("otherwise", ["Concat <axis = 0> (x, x)", "ReduceSum <keepdims = 0> (x)"])
def test_branches_may_differ_in_shape(otherwise):
    text = branches("bool[1] c, float[?] x", "p = Neg (x)", f"q = {otherwise}")
    agree(text, *[dict(c=np.array([c]), x=normal(3)) for c in (True, False, True)])


def test_only_one_branch_runs():
    model = load(
        branches(
            "bool[?] c, float[?] x, int64 k",
            "p = Gather (x, k)",
            "q = Constant <value_float = 7.0> ()",
        )
    )
    feeds = dict(x=normal(3), k=np.array(9))
    assert model.run(feeds | dict(c=np.array([False]))) == [7]
    with pytest.raises(IndexError, match="index 9 is out of bounds.*Gather 'p'"):
        model.run(feeds | dict(c=np.array([True])))
    with pytest.raises(ValueError, match="condition must hold one item, not 2"):
        model.run(feeds | dict(c=np.array([True, True])))


def test_a_branch_whose_shapes_do_not_fit_fails_only_when_taken():
    model = load(branches("bool c, float[?] x", "p = Transpose <perm = [1, 0]> (x)", "q = Neg (x)"))
    assert_close(model.run(dict(c=False, x=normal(3))), [-normal(3)])
    with pytest.raises(ValueError, match="Transpose 'p'"):
        model.run(dict(c=True, x=normal(3)))


def test_a_rank_may_depend_on_extents_but_not_on_data():
    squeezing = "p = Squeeze (x)", "q = Identity (x)"
    by_size = "n = Size (x)  one = Constant <value_int = 1> ()  c = Equal (n, one)"
    agree(branches("float[?] x", *squeezing, by_size), *[dict(x=normal(n)) for n in (1, 3, 1, 0)])
    by_data = load(branches("float[1] x", *squeezing, "c = Cast <to = 9> (x)"))
    with pytest.raises(looplift.CompileError, match="known only while the model runs"):
        by_data.run(dict(x=normal(1)))


ROWS = [normal(2), normal(0), normal(3)]


@pytest.mark.parametrize(
    "node, positions",
    [
        ("y = SequenceInsert (s, x, k)", range(-3, 4)),
        ("y = SequenceErase (s, k)", range(-3, 3)),
        ("y = SequenceAt (s, k)", range(-3, 3)),
        ("e = SequenceErase (s, k)  y = SequenceInsert (e, x, k)", range(-2, 3)),
    ],
)
def test_positions_in_sequences(node, positions):
    text = f"g (seq(float[?]) s, float[?] x, int64 k) => (y, t) {{ {node}  t = Identity (s) }}"
    agree(text, *[dict(s=ROWS, x=normal(4), k=np.array(k)) for k in positions])
    for k in (positions.start - 1, positions.stop):
        with pytest.raises(IndexError, match=f"position {k} is out of range"):
            load(text).run(dict(s=ROWS, x=normal(4), k=k))


def test_sequences_are_values():
    text = """g (seq(float[?]) s, float[?] x, float[?] z) => (a, b, c, n) {
      a = SequenceInsert (s, x)  b = SequenceInsert (s, z)
      e = SequenceErase (a)  c = SequenceInsert (e, z)  n = SequenceLength (s)
    }"""
    agree(text, *[dict(s=rows, x=normal(4), z=normal(1)) for rows in (ROWS, [])])


def test_items_share_a_dtype_but_not_a_shape():
    text = """g (float x, float[?, ?] z) => (s, y) {
      s = SequenceConstruct (z, x)  k = Constant <value_int = 0> ()  y = SequenceAt (s, k)
    }"""
    assert_close(
        load(text).run(dict(x=normal(), z=normal(2, 3))), [[normal(2, 3), normal()], normal(2, 3)]
    )
    with pytest.raises(looplift.CompileError, match="sequence of float32 cannot hold.*int64"):
        load(text.replace("float x", "int64 x"))


@pytest.mark.parametrize("axis, new_axis", [(0, 0), (1, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)])
def test_concatenating_a_sequence(axis, new_axis):
    text = f"""g (seq(float[?, ?]) s) => (y) {{
      y = ConcatFromSequence <axis = {axis}, new_axis = {new_axis}> (s)
    }}"""
    items = [normal(2, 3) + k for k in range(3)]
    agree(text, dict(s=items if new_axis else [np.repeat(x, k, axis) for k, x in enumerate(items)]))
    with pytest.raises(ValueError, match="differ in extent"):
        load(text).run(dict(s=[normal(2, 3), normal(1, 1)]))
    with pytest.raises(ValueError, match="sequence is empty"):
        load(text).run(dict(s=[]))


def test_a_sequence_that_is_always_empty_fails_when_run():
    model = load("g () => (y) { s = SequenceEmpty ()  y = ConcatFromSequence <axis = 0> (s) }")
    with pytest.raises(ValueError, match="sequence is empty"):
        model.run({})


@pytest.mark.parametrize("port, split", [("int64", np.array(2)), ("int64[?]", ints(1, 0, 4))])
def test_splitting_to_a_sequence(port, split):
    text = f"g (float[?, ?] x, {port} k) => (y) {{ y = SplitToSequence <axis = 1> (x, k) }}"
    agree(text, dict(x=normal(3, 5), k=split))


def test_a_split_of_one_without_keepdims_drops_the_axis():
    text = "g (float[?, ?] x, int64 k) => (y) { y = SplitToSequence <keepdims = 0> (x, k) }"
    assert agree(text, dict(x=normal(3, 5), k=np.array(1)))[0][0].shape == (5,)


def test_a_loop_carries_a_sequence_that_it_pushes_and_pops():
    body = """n = Constant <value_int = -1> ()  top = SequenceAt (a, n)  rest = SequenceErase (a)
      twice = Concat <axis = 0> (top, top)  more = SequenceInsert (rest, twice)
      b = SequenceInsert (more, top, i)"""
    text = loop("int64 M, seq(float[?]) x", body)
    agree(text, *[dict(M=np.array(trips), x=ROWS) for trips in (0, 1, 5)])


def test_an_inner_loop_reads_a_sequence_that_starts_empty():
    text = """g (int64 M, float[?] x) => (y) {
      none = SequenceEmpty ()
      y = Loop (M, "", none) <body = o (int64 i, bool on, seq(float[?]) s) => (bool on, t) {
        sum = Loop (i, "", x) <body = n (int64 j, bool in, float[?] a) => (bool in, b) {
          earlier = SequenceAt (s, j)  b = Add (a, earlier)
        }>
        t = SequenceInsert (s, sum)
      }>
    }"""
    x = normal(3)
    assert_close(load(text).run(dict(M=4, x=x)), [[x, 2 * x, 4 * x, 8 * x]])


def test_mapping_sequences():
    text = """g (seq(float[?]) s, seq(float[?]) t, float k) => (seq(float[?]) y) {
      y = SequenceMap (s, t, k) <body = f (float[?] a, float[?] b, float c) => (float[?] d) {
        e = Mul (a, b)  d = Add (e, c)
      }>
    }"""
    agree(text, *[dict(s=rows, t=rows, k=normal()) for rows in (ROWS, [])])
    with pytest.raises(ValueError, match="unequal"):
        load(text).run(dict(s=ROWS, t=ROWS[:1], k=normal()))


def test_the_element_of_nothing_is_an_error():
    model = load("g (optional(float[?]) x) => (y) { y = OptionalGetElement (x) }")
    assert_close(model.run(dict(x=normal(2))), [normal(2)])
    for feeds in ({}, dict(x=None)):
        with pytest.raises(ValueError, match="optional value is empty"):
            model.run(feeds)


def test_a_loop_carries_an_optional():
    model = load(loop("int64 M, optional(float[?]) x, float[?] v", "b = Optional (v)"))
    for trips, x, want in [(0, None, None), (0, normal(2), normal(2)), (2, None, normal(3))]:
        assert_close(model.run(dict(M=trips, x=x, v=normal(3))), [want])


def test_bodies_in_functions_see_their_attributes():
    text = """g (int64 M, float[?] x) => (float[?] y, float[?] z) {
      y = local.repeat <slope = 0.5> (M, x)
      z = local.repeat (M, y)
    }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    repeat <slope: float = 0.25> (n, v) => (w) {
      w = Loop (n, "", v) <body = b (int64 i, bool on, float[?] p) => (bool go, float[?] q) {
        go = Identity (on)
        q = local.leak <alpha: float = @slope> (p)
      }>
    }
    <domain: "local", opset_import: ["": 21]>
    leak <alpha> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }"""
    x = np.array([-64, 3], np.float32)
    assert [y.tolist() for y in load(text).run(dict(M=2, x=x))] == [[-16, 3], [-1, 3]]


def test_a_recursive_function_is_refused():
    text = """g (float x) => (y) { y = local.f (x) }
    <domain: "local", opset_import: ["local": 1]> f (a) => (b) { b = local.f (a) }"""
    with pytest.raises(looplift.CompileError, match="nest more than"):
        load(text)


def test_bodies_use_the_models_opset():
    text = loop("int64 M, float[?, ?, ?] x", "b = Softmax (a)")
    feeds = dict(M=np.array(2), x=normal(2, 3, 4))
    assert not np.allclose(agree(text, feeds, opset=11), agree(text, feeds, opset=13))


def test_growing_takes_linear_time():
    """Copying what has grown on each of these trips would move terabytes."""
    text = loop(
        "int64 M, float[1, n, 4] x, float[1, 1, 4] row, seq(float[?, ?, ?]) s",
        "b = Concat <axis = 1> (a, row)  d = SequenceInsert (c, row)",
        results="y, t, z",
        outputs="y, z",
        initial=", x, s",
        signature="(int64 i, bool on, a, c) => (bool go, b, d, row)",
    ).replace("=> (y, z) {", "=> (y, z, w) { w = ConcatFromSequence <axis = 0> (t)")
    outputs = load(text).run(dict(M=10**6, x=normal(1, 0, 4), row=normal(1, 1, 4), s=[]))
    for output in outputs:
        assert np.array_equal(output.reshape(10**6, 4)[[0, -1]], normal(1, 1, 4)[0, [0, 0]])
