"""Makes ONNX models from text, and compares looplift with ONNX Runtime on them."""

import numpy as np
import onnx
import onnxruntime

import looplift

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=21):
    """The bytes of a model, from a graph and any functions in ONNX's text format."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def load(text, opset=21, **options):
    return looplift.load(parse(text, opset), **options)


def oracle(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def agree(model, *all_feeds, opset=21):
    """Asserts that each run gives ONNX Runtime's outputs, optimised or not. Returns the last."""
    model = parse(model, opset) if isinstance(model, str) else model
    compiled = [looplift.load(model, _optimise=optimise) for optimise in (False, True)]
    for feeds in all_feeds or [{}]:
        want = oracle(model, feeds)
        for each in compiled:
            assert_close(each.run(feeds), want)
    return want


def assert_close(got, want, rtol=1e-4, atol=1e-5):
    """The same structure, shapes and dtypes, and floats that are close."""
    if want is None:
        assert got is None
    elif isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want)
        for pair in zip(got, want):
            assert_close(*pair, rtol, atol)
    else:
        want = np.asarray(want)
        assert isinstance(got, np.ndarray) and (got.shape, got.dtype) == (want.shape, want.dtype)
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            rtol = max(rtol, 2**-6) if want.dtype.name == "bfloat16" else rtol
            atol += np.finfo(want.dtype).tiny if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol)


def normal(*shape):
    """Random `float32` items, the same for each shape."""
    return np.asarray(np.random.default_rng([1, *shape]).normal(size=shape), np.float32)


def ints(*items):
    return np.array(items, np.int64)


def scalars(**values):
    """Feeds of rank 0, with `float32` for floats."""
    return {k: np.array(v, np.float32 if type(v) is float else None) for k, v in values.items()}
