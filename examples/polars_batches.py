"""Runs a row function on a Polars list column. The values are not copied, in or out."""

import numpy as np
import polars as pl

import looplift


@looplift.jit
def softmax_rows(scores):
    out = []
    for row in scores:
        weights = np.exp(row - row.max())
        out.append(weights / weights.sum())
    return looplift.ragged(out)


def main() -> None:
    queries = pl.LazyFrame({"query": ["a", "b"], "scores": [[1.0, 2.0], [0.5]]})
    weights = pl.col("scores").map_batches(
        lambda scores: pl.Series(softmax_rows(scores)),
        return_dtype=pl.List(pl.Float64),
        is_elementwise=True,
    )
    for query, _, row in queries.with_columns(weights=weights).collect().iter_rows():
        print(query, np.round(row, 3))


if __name__ == "__main__":
    main()
