"""Real exports, and ONNX's own operator tests, against the outputs recorded with them."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_oracle import assert_close

import looplift
from looplift import onnx_backend

FOLDER = Path(__file__).parent / "models"
MODELS = sorted(path for pattern in ("model.onnx", "model.xml") for path in FOLDER.rglob(pattern))


def recorded(path, info):
    if info.type.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(path.read_bytes())
        return numpy_helper.to_optional(optional) if optional.HasField("tensor_value") else None
    if info.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def runs(folder, names):
    """Pairs of inputs and expected outputs."""
    if (folder / "case.json").exists():
        case = json.loads(
            (folder / "case.json").read_text(),
            object_hook=lambda it: (
                np.array(it["data"], it["dtype"]).reshape(it["shape"]) if "data" in it else it
            ),
        )
        return [(case["inputs"], case["outputs"])]
    graph = onnx.load(folder / "model.onnx").graph
    fed = list(enumerate(info for info in graph.input if info.name in names))
    return [
        (
            {info.name: recorded(data / f"input_{k}.pb", info) for k, info in fed},
            [recorded(data / f"output_{k}.pb", info) for k, info in enumerate(graph.output)],
        )
        for data in sorted(folder.glob("test_data_set_*"))
    ]


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}{path.suffix}")
def test_recorded_model(path, optimise):
    model = looplift.load(path, _optimise=optimise)
    has_half_weights = path.match("ts_layernorm_lstm/model.xml")
    pairs = runs(path.parent, model.input_names)
    assert pairs
    for feeds, want in pairs:
        assert_close(model.run(feeds), want, 1e-3, 1e-3 if has_half_weights else 1e-5)


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def test_operator_tests_of_onnx_are_right_or_refused():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    # These expect more precision than the operators that they are spelt in have.
    cases = [it for it in cases if not re.search("small_log_probability.*expanded", it.name)]
    right, wrong = 0, {}
    for case in cases:
        try:
            prepared = onnx_backend.prepare(case.model)
            for inputs, want in case.data_sets:
                assert_close(list(prepared.run(arrays(inputs))), arrays(want), case.rtol, case.atol)
            right += 1
        except looplift.CompileError as error:
            if "the compiler failed" in str(error):
                wrong[case.name] = error
        except Exception as error:
            wrong[case.name] = error
    assert not wrong
    assert right > 0.75 * len(cases)
