#!/usr/bin/env python3
"""Times batched `to_variant` then `from_variant` beside TensorFlow's ops. Needs `tensorflow`."""

import argparse
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import looplift


def round_trip(rows: looplift.Ragged) -> Any:
    return looplift.from_variant(looplift.to_variant(rows, batched=True), 1)


@looplift.jit
def rebuilt(rows: looplift.Ragged) -> Any:
    """Reads every component and stacks copies, which is the work that TensorFlow's ops do."""
    components = [row for row in looplift.to_variant(rows, batched=True).components]
    return looplift.from_variant(looplift.Variant(components), 1)


@tf.function
def tensorflow_round_trip(values: Any, splits: Any) -> Any:
    variant = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[splits], rt_dense_values=values, batched_input=True
    )
    return tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=variant, input_ragged_rank=0, output_ragged_rank=1, Tvalues=values.dtype
    )


def best(call: Callable[[], Any]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rng = np.random.default_rng(0)
    splits = np.concatenate([[0], np.cumsum(rng.poisson(10, parser.parse_args().rows))])
    values = rng.random(splits[-1], np.float32)
    rows, tensors = (
        looplift.Ragged.from_row_splits(values, splits),
        (tf.constant(values), tf.constant(splits)),
    )

    levels, flat = tensorflow_round_trip(*tensors)
    theirs = best(lambda: tensorflow_round_trip(*tensors))
    print(f"{f'TensorFlow {tf.__version__}':<32}{theirs * 1e3:>10.3f} ms")
    for name, function in {
        "looplift": round_trip,
        "looplift, in a kernel": looplift.jit(round_trip),
        "looplift, copying every row": rebuilt,
    }.items():
        result = function(rows)
        np.testing.assert_array_equal(result.flat_values, flat)
        np.testing.assert_array_equal(result.row_splits, levels[0])
        ours = best(lambda function=function: function(rows))
        print(f"{name:<32}{ours * 1e3:>10.3f} ms{theirs / ours:>12,.0f}x")


if __name__ == "__main__":
    main()
