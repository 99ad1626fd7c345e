"""Maps a kernel over the partitions of a Parquet data set, on Dask's worker processes."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import looplift


@looplift.jit
def peak_to_peak(rows):
    return np.array([row.max() - row.min() for row in rows])


def write_data_set(folder: Path, partitions: int) -> list[Path]:
    rng, paths = np.random.default_rng(0), []
    for number in range(partitions):
        splits = np.cumsum([0, *rng.integers(1, 9, 1000)])
        samples = looplift.Ragged.from_row_splits(rng.normal(size=splits[-1]), splits)
        paths.append(folder / f"part-{number}.parquet")
        pq.write_table(pa.table({"samples": pa.array(samples)}), paths[-1])
    return paths


def process(path: Path, kernel: looplift.Kernel) -> tuple[np.ndarray, int]:
    """One partition's result, and how often this worker has had to compile the kernel."""
    return kernel(pq.read_table(path)["samples"]), kernel.translations


def main() -> None:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        paths = write_data_set(Path(folder), partitions=8)
        parts, compiles = zip(*client.gather(client.map(process, paths, kernel=peak_to_peak)))
    spans = np.concatenate(parts)
    print(f"{len(spans)} rows, mean span {spans.mean():.6f}, compiled {max(compiles)}x per worker")


if __name__ == "__main__":
    main()
