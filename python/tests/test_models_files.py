"""Loading models, feeding them, and what happens when either goes wrong."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_oracle import assert_close, load, normal, parse

import looplift
from looplift import onnx_backend

EXPORTS = Path(__file__).parent / "models" / "exports"
SCALE = "g (float[n, 2] x, float[2] w) => (float[n, 2] y) <float[2] w = {2, 3}> { y = Mul (x, w) }"
X, W = normal(3, 2), np.array([2, 3], np.float32)


def test_ports():
    model = load(SCALE)
    assert (model.input_names, model.input_types, model.input_shapes) == (
        ["x"],
        [np.float32],
        [(None, 2)],
    )
    assert (model.output_names, model.output_types, model.output_shapes) == (
        ["y"],
        [np.float32],
        [(None, 2)],
    )


def test_an_initializer_is_an_inputs_default():
    model = load(SCALE)
    for feeds, want in [({}, X * W), (dict(w=-W), X * -W), ({}, X * W)]:
        assert_close(model.run(dict(feeds, x=X)), [want])


def test_any_layout_is_read_and_never_written_or_returned():
    model = load("""g (float[?, ?] x) => (y, z, k) <float[1, 2] k = {7, 8}, int64[1, 1] at = {0}> {
      y = ScatterND (x, at, k)  z = Identity (x)
    }""")
    for x in [X.copy(), np.asfortranarray(X), X[::-1], X.astype(">f4"), np.broadcast_to(W, (3, 2))]:
        before = x.astype(np.float32)
        outputs = model.run(dict(x=x))
        assert_close(outputs, [np.vstack([outputs[2], before[1:]]), before, np.float32([[7, 8]])])
        for output in outputs:
            output[...] = 0
        assert np.array_equal(x, before)


def test_python_numbers_take_the_inputs_dtype():
    assert_close(load(SCALE).run(dict(x=[[1, 0.5]])), [np.float32([[2, 1.5]])])
    with pytest.raises(TypeError, match="must be int32"):
        load("g (int32 n) => (m) { m = Neg (n) }").run(dict(n=1.5))


@pytest.mark.parametrize(
    "feeds, error, message",
    [
        ({}, ValueError, r"'x' is missing; the model takes 'x' \(float32\[\?, 2\]\)"),
        (dict(x=X, X=X), ValueError, "no input 'X'; it takes 'x'"),
        (dict(x=X.astype(float)), TypeError, r"must be float32\[\?, 2\], not float64\[3, 2\]"),
        (dict(x=X.T), ValueError, r"must be float32\[\?, 2\], not float32\[2, 3\]"),
        (dict(x=W), ValueError, r"must be float32\[\?, 2\], not float32\[2\]"),
        (dict(x=None), TypeError, "not nothing"),
        (dict(x="text"), TypeError, "'x' must be float32"),
        ([X], TypeError, "mapping from names"),
    ],
)
def test_wrong_inputs_say_what_was_expected(feeds, error, message):
    with pytest.raises(error, match=message):
        load(SCALE).run(feeds)


def test_undeclared_types_come_from_the_call():
    model = load("g (x) => (y) { y = Neg (x) }")
    assert model.output_shapes == [None]
    for x in (X, W.astype(np.int8), normal()):
        assert_close(model.run(dict(x=x)), [-x])


def test_threads_share_a_model():
    model = load(SCALE)
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda n: model.run(dict(x=normal(n, 2))), range(40))
        assert_close(list(outputs), [[normal(n, 2) * W] for n in range(40)])


def test_one_error_lists_every_unsupported_operator():
    with pytest.raises(looplift.CompileError) as raised:
        load("""g (float x, bool c) => (z) {
          [noise] y = RandomNormalLike (x)
          z = If (c) <then_branch = t () => (p) { p = com.example.Fancy (y) },
                      else_branch = e () => (q) { q = Neg (y) }>
        }""")
    assert (
        str(raised.value).split()
        == (
            "error: the operator RandomNormalLike is not supported --> RandomNormalLike 'noise' "
            "error: the operator com.example.Fancy is not supported --> Fancy 'p'"
        ).split()
    )


@pytest.mark.parametrize(
    "text, message",
    [
        ("(float x) => (y) { y = Neg (z) }", "nothing defines the value 'z'"),
        ("(float x) => (y) { y = Neg (x)  y = Abs (x) }", "'y' is defined twice"),
        ("(float x) => (y) { y = Add (x, z)  z = Neg (y) }", "depends on its own output"),
        ("(float x, double z) => (y) { y = Add (x, z) }", "mix float32 and float64"),
        ("(float x) => (y) { y = Add (x) }", "takes two inputs"),
        ("(float[2] x) => (y) { y = Concat (x, x) }", "'axis' is missing"),
        ("(float[2] x) => (y) { y = Softmax <axis = 3> (x) }", "axis 3 is out of bounds"),
        ("(string x) => (y) { y = Identity (x) }", "string is not supported"),
        ("(seq(float) x) => (y) { y = Neg (x) }", "a sequence stands where a tensor belongs"),
    ],
)
def test_invalid_models(text, message):
    with pytest.raises(looplift.CompileError, match=message):
        load("g " + text)


def test_an_unknown_opset_is_refused():
    with pytest.raises(looplift.CompileError, match="Mul of opset 99"):
        load(SCALE, opset=99)


def external(folder, location, **more):
    """Saves a model whose weights are said to be at `location`."""
    model = onnx.load_from_string(parse(SCALE))
    weights = model.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in dict(more, location=location).items():
        weights.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_weights_travel_with_a_pickle(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w").write_bytes(b"pad" + W.tobytes() + b"more")
    model = looplift.load(external(tmp_path, "data/w", offset=3, length=8))
    pickled = pickle.dumps(model)
    (tmp_path / "data/w").unlink()
    for each in (model, pickle.loads(pickled)):
        assert_close(each.run(dict(x=X)), [X * W])


def test_external_weights_must_lie_in_the_models_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "w"
    folder.mkdir()
    outside.write_bytes(W.tobytes())
    (folder / "link").symlink_to(outside)
    (folder / "w").write_bytes(W.tobytes())
    for location in ["../w", outside, "link", "."]:
        with pytest.raises(looplift.CompileError, match="not a file within the model's folder"):
            looplift.load(external(folder, location))
    with pytest.raises(looplift.CompileError, match="outside the 8 bytes"):
        looplift.load(external(folder, "w", offset=4))
    with pytest.raises(looplift.CompileError, match="has no folder"):
        looplift.load(external(folder, "w").read_bytes())


def test_missing_files(tmp_path):
    with pytest.raises(looplift.CompileError, match="cannot read the model"):
        looplift.load(tmp_path / "model.xml")
    (tmp_path / "model.xml").write_bytes((EXPORTS / "ts_greedy_decode/model.xml").read_bytes())
    with pytest.raises(looplift.CompileError, match="cannot read 'model.bin'"):
        looplift.load(tmp_path / "model.xml")


@pytest.mark.parametrize(
    "name", ["ts_nms_loop/model.onnx", "oxs_local_function/model.onnx", "dynamo_scan_ssm/model.xml"]
)
def test_damaged_files_load_or_are_refused(name):
    path, rng, refused = EXPORTS / name, random.Random(0), 0
    whole = path.read_bytes()
    weights = path.with_suffix(".bin").read_bytes() if path.suffix == ".xml" else None
    digits = [at for at, byte in enumerate(whole) if byte < 16 or chr(byte) in "0123456789"]
    for _ in range(200):
        damaged = bytearray(whole[: rng.randrange(len(whole))] if rng.random() < 0.1 else whole)
        at = rng.choice(digits)
        damaged[at : at + 1] = [whole[at] ^ rng.randrange(1, 8)]
        try:
            looplift.load(bytes(damaged), weights=weights)
        except looplift.CompileError as error:
            assert "the compiler failed" not in str(error)
            refused += 1
    assert refused > 20


def test_deep_nesting_is_refused():
    layer = '<layers><layer id="0" type="Loop"><body>' * 5000 + "</body></layer></layers>" * 5000
    with pytest.raises(looplift.CompileError, match="nest more than"):
        looplift.load(f'<net version="11">{layer}</net>'.encode())


def test_dump_and_explain_name_the_loop():
    model = looplift.load(EXPORTS / "ts_gru_cell_loop/model.onnx")
    assert "/Loop" in model.explain()
    assert "/Loop" in model.dump(stage="graph")


def test_the_backend_interface():
    model = onnx.load_from_string(parse(SCALE))
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA:0")
    assert_close(onnx_backend.prepare(model).run([X])["y"], X * W)
    assert_close(onnx_backend.run_model(model, dict(x=X, w=-W))[0], X * -W)
    assert_close(onnx_backend.run_node(model.graph.node[0], [X, W])[0], X * W)
    with pytest.raises(ValueError, match="3 inputs were given"):
        onnx_backend.run_model(model, [X, X, X])


def test_a_model_proto_is_loaded():
    model = looplift.load(onnx.load_from_string(parse("g (float[n] x) => (y) { y = Neg (x) }")))
    assert model.run({"x": np.ones(1, "f4")})[0].tolist() == [-1.0]
