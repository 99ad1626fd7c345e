"""Gradients of loaded models, against central differences of ONNX Runtime."""

import pickle

import numpy as np
import pytest
from gradient_oracle import differences

import looplift

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

MODEL = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["": 18]>
cell (int64 trips, double[N] start, double[N, N] w) => (double loss, double[T, N] states) {
    last, states = Loop(trips, , start) <body = step (int64 trip, bool go, double[N] h)
        => (bool again, double[N] next, double[N] shown) {
        again = Identity(go)
        mixed = MatMul(h, w)
        next = Tanh(mixed)
        shown = Softmax(next)
    }>
    loss = ReduceSumSquare<keepdims = 0>(last)
}
""").SerializeToString()

rng = np.random.default_rng(3)
FEEDS = {"trips": np.array(4), "start": rng.normal(size=5), "w": rng.normal(size=(5, 5)) / 2}


def reference(weigh):
    session = onnxruntime.InferenceSession(MODEL)

    def function(*inputs):
        return weigh(*session.run(None, dict(zip(FEEDS, inputs))))

    return [differences(function, tuple(FEEDS.values()), at) for at in (1, 2)]


def assert_close(got, want):
    for pair in zip(got, want, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("optimise", [False, True])
def test_the_gradient_of_the_first_output(optimise):
    model, want = looplift.load(MODEL, _optimise=optimise), reference(lambda loss, _: loss)
    value, gradients = looplift.value_and_grad(model, ("start", 2))(FEEDS)
    assert_close([value, *gradients], [model.run(FEEDS)[0], *want])
    gradient, (states,) = looplift.grad(model, "w", has_aux=True)(FEEDS)
    assert_close([gradient, states], [want[1], model.run(FEEDS)[1]])


def test_cotangents():
    weights = rng.normal(size=(4, 5))
    outputs, pullback = looplift.vjp(looplift.load(MODEL), FEEDS, argnums=("start", "w"))
    assert outputs[1].shape == weights.shape
    assert_close(pullback([None, weights]), reference(lambda _, states: (states * weights).sum()))
    both = reference(lambda loss, states: 2 * loss + (states * weights).sum())
    assert_close(pullback([2.0, weights]), both)
    with pytest.raises(ValueError, match="its cotangent has shape"):
        pullback([None, weights[1:]])


def test_a_gradient_is_a_model():
    model = looplift.load(MODEL).gradient(["w"])
    assert model.output_names == ["loss", "states", "d_w"]
    assert "(backward)" in model.explain(FEEDS)
    for twin in pickle.loads(pickle.dumps(model)), model.specialize({"start": (5,)}):
        assert_close(twin.run(FEEDS), model.run(FEEDS))


def test_unfit_inputs():
    model = looplift.load(MODEL)
    with pytest.raises(TypeError, match="'trips' must be fed a tensor of float32 or float64"):
        looplift.grad(model)(FEEDS)
    with pytest.raises(ValueError, match="no input 'bias'"):
        looplift.grad(model, "bias")
