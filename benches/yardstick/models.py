#!/usr/bin/env python3
"""Times looplift on ONNX loops beside ONNX Runtime and OpenVINO."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from types import ModuleType

from timing import agrees, best_times, limit_threads, print_row, seconds, summary

HERE = Path(__file__).parent
Run = Callable[[dict], list]


def long_loops(trips: int, scratch: Path) -> Iterator[tuple[str, Path, dict]]:
    import numpy as np
    import onnx

    rng = np.random.default_rng(0)
    splits = np.cumsum([0, *rng.integers(1, 20, trips)])[:, None]

    def normal(*shape: int) -> np.ndarray:
        return np.asarray(rng.normal(0, 0.1, shape), np.float32)

    feeds = {
        "scalar_recurrence": dict(x=normal(trips), start=normal()),
        "elman": dict(
            xs=normal(trips, 1, 32), w=normal(32, 64), u=normal(64, 64), start=normal(1, 64)
        ),
        "growing_tokens": dict(scores=normal(100, 100), start=np.array([0])),
        "ragged_rows": dict(values=normal(splits[-1, 0]), starts=splits[:-1], ends=splits[1:]),
        "element_writes": dict(ids=rng.integers(0, 5000, (trips, 1, 1)), start=normal(5000)),
    }
    for name, given in feeds.items():
        path = scratch / f"{name}.onnx"
        onnx.save(onnx.parser.parse_model((HERE / f"models/{name}.onnxtxt").read_text()), path)
        yield name, path, given | {"trips": np.array(trips)}


def exports(folder: Path) -> Iterator[tuple[str, Path, dict]]:
    import onnx

    for path in sorted(folder.glob("*/model.onnx")):
        graph = onnx.load(path).graph
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in weights]
        if all(value.type.HasField("tensor_type") for value in inputs):
            files = [path.parent / f"test_data_set_0/input_{i}.pb" for i in range(len(inputs))]
            arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
            yield path.parent.name, path, {v.name: a for v, a in zip(inputs, arrays)}


def with_onnxruntime(onnxruntime: ModuleType, path: Path, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return partial(onnxruntime.InferenceSession(path, options).run, None)


def with_openvino(openvino: ModuleType, path: Path, threads: int) -> Run:
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True).to_tuple()


def with_looplift(looplift: ModuleType, path: Path, _threads: int) -> Run:
    return looplift.load(path).run


ENGINES = {"onnxruntime": with_onnxruntime, "openvino": with_openvino, "looplift": with_looplift}


def measure(path: Path, feeds: dict, threads: int, engines: list[str]) -> tuple[dict, dict]:
    """Steady times, and times from file to first answer, of those who agree with ONNX Runtime."""
    calls, first = {}, {}

    def start(engine: str, module: ModuleType) -> None:
        calls[engine] = partial(ENGINES[engine](module, path, threads), feeds)
        calls[engine]()

    for engine in engines:
        try:
            taken = seconds(partial(start, engine, import_module(engine)))
            assert agrees(calls[engine](), calls["onnxruntime"]()), "wrong answer"
            first[engine] = taken
        except Exception as error:
            print(f"{engine} fails on the next: {' '.join(str(error).split())[:80]}", flush=True)
            if engine == "onnxruntime":  # nothing to check the others against
                break
    return best_times({engine: calls[engine] for engine in first}), first


def measure_apart(path: Path, feeds: dict, threads: int) -> tuple[dict, dict]:
    """OpenVINO corrupts its heap on some loops; then the others are measured without it."""
    for engines in (list(ENGINES), ["onnxruntime", "looplift"]):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool, suppress(BrokenExecutor):
            return pool.submit(measure, path, feeds, threads, engines).result()
    sys.exit(f"{path}: the process died")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exports", type=Path, help="time the models of this folder instead")
    parser.add_argument("--trips", type=int, default=5000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--save", type=Path, help="write every time to this JSON file")
    options = parser.parse_args()
    limit_threads(options.threads)
    steady, first = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        built = long_loops(options.trips, Path(scratch))
        for name, path, feeds in exports(options.exports) if options.exports else built:
            times, first_times = measure_apart(path, feeds, options.threads)
            if times:
                print_row(name, times)
                print_row("  load and first run", first_times)
                steady[name], first[name] = times, first_times
    figures = {"best_peer": summary(steady.values()), "first_call": summary(first.values())}
    print(json.dumps(figures))
    if options.save:
        options.save.write_text(json.dumps({"steady": steady, "first": first}))


if __name__ == "__main__":
    main()
