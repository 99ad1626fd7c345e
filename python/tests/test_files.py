"""The `looplift` command on files that NumPy and pyarrow write and read, and the examples."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from conftest import assert_same

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNELS = """
import looplift
import numpy as np

def identity(x):
    return x

def summarise(rows, weights, offset=0):
    totals = np.array([row.sum() * weight + offset for row, weight in zip(rows, weights)])
    return totals, looplift.ragged([row[::-1] for row in rows])

def spin(n):
    while n:
        pass

def heads(rows):
    return [row[0] for row in rows]
"""
ROWS = [[float(item) for item in range(row % 4 + 1)] for row in range(10)]
TABLE = pa.table({"rows": ROWS, "w": range(10), "label": ["x"] * 10})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(KERNELS)


def looplift(line, fails=False, **options):
    command = [sys.executable, "-m", "looplift", *shlex.split(line)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, bool(done.stderr)) == (fails, fails), done.stderr
    assert "panicked" not in done.stderr and "Traceback" not in done.stderr
    return done.stderr if fails else done.stdout


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 3)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(np.arange(24, dtype=">i2").reshape(2, 3, 4)),
        np.array([1 + 2j], ">c8"),
        np.array([[True, False]]),
        np.array([0.5], "f2"),
        np.array(7, "u8"),
        np.zeros((0, 2)),
    ],
)
def test_npy(x):
    np.save("x.npy", x)
    looplift("run k.py:identity x=x.npy -o y.npy")
    assert_same(np.load("y.npy"), x.astype(x.dtype.newbyteorder("=")))


@pytest.mark.parametrize("options", ["", "--batch-rows 4", "--batch-rows 5"])
@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("parquet", lambda *given: pq.write_table(*given, 3, compression="zstd"), pq.read_table),
        ("arrow", lambda *given: feather.write_feather(*given, chunksize=3), feather.read_table),
        ("arrows", write_stream, feather.read_table),
    ],
)
def test_columns(name, write, read, options):
    write(TABLE, f"in.{name}")
    looplift(
        f"run k.py:summarise rows=in.{name} weights=in.{name}:w offset=1 -o out.{name} {options}"
    )
    assert read(f"out.{name}").to_pydict() == {
        "summarise_0": [sum(row) * weight + 1 for weight, row in enumerate(ROWS)],
        "summarise_1": [row[::-1] for row in ROWS],
    }


def test_streams_to_json_and_with_no_rows():
    pq.write_table(TABLE, "in.parquet")
    assert json.loads(looplift("run k.py:identity x=in.parquet:rows --batch-rows 3")) == ROWS
    pq.write_table(TABLE[:0], "in.parquet")
    assert looplift("run k.py:identity x=in.parquet:rows --batch-rows 3") == "[]\n"
    looplift("run k.py:identity x=in.parquet:w --batch-rows 3 -o out.parquet")
    assert pq.read_table("out.parquet").equals(pa.table({"identity": TABLE["w"][:0]}))


@pytest.mark.parametrize(
    ("late", "problem"), [([], "from row 8: IndexError"), ([None], "null at row 10, item 0")]
)
def test_a_late_failure_leaves_the_output_as_it_was(late, problem):
    pq.write_table(pa.table({"rows": [*ROWS, late]}), "in.parquet")
    Path("out.parquet").write_text("before")
    assert problem in looplift("run k.py:heads rows=in.parquet --batch-rows 4 -o out.parquet", True)
    assert Path("out.parquet").read_text() == "before" and len(list(Path().iterdir())) == 3


def test_bad_files_are_named():
    pq.write_table(TABLE, "in.parquet")
    message = looplift("run k.py:identity x=in.parquet:absent", fails=True)
    assert "in.parquet: there is no column `absent`; the columns are: rows, w, label" in message
    pq.write_table(TABLE[:4], "short.parquet")
    line = "run k.py:summarise rows=in.parquet weights=short.parquet:w --batch-rows 4 -o out.arrow"
    assert "differ in their number of rows" in looplift(line, fails=True)
    feather.write_feather(TABLE, "in.arrow")
    np.save("in.npy", np.zeros(99))
    for name in ("in.parquet", "in.arrow", "in.npy"):
        Path(name).write_bytes(Path(name).read_bytes()[:-9])
        assert looplift(f"run k.py:heads rows={name}", fails=True).startswith(f"error: {name}: ")


SAVED = (
    "# Größe\ndef größe(länge, µ=2):\n\tif len(länge):\n"
    "\t\treturn länge * \\\n\t\t\tµ\n\treturn länge[9:]"
)


@pytest.mark.parametrize("folder_name", ["my data", "12:30 run", "données=1"])
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_as_people_save_and_name_them(folder_name, encoding, newline):
    (home := Path(folder_name)).mkdir()
    (home / "my k.py").write_text(SAVED, encoding, newline=newline)
    (home / "x: 1.JSON").write_text("[\n\t1.5,\n\t2E0\n]\n\n", encoding, newline=newline)
    looplift(f"run '{home}/my k.py:größe' 'länge={home}/x: 1.JSON' µ=3 -o '{home}/ö 1.parquet'")
    said = looplift(f"run '{home}/my k.py:größe' 'länge={home}/ö 1.parquet:größe'")
    assert json.loads(said) == [9.0, 12.0]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_as_the_cause(encoding):
    Path("old.py").write_text(SAVED, encoding)
    Path("old.json").write_text('"é"', encoding)
    for line, file in [("old.py:größe", "old.py"), ("k.py:identity x=old.json", "old.json")]:
        said = looplift(f"run {line}", fails=True)
        assert file in said and "UTF-8" in said


@pytest.mark.parametrize("name", ["out.json", "out.npy", "out.parquet", "out.arrow"])
def test_no_room_for_the_output_leaves_it_as_it_was(name):
    resource = pytest.importorskip("resource")
    np.save("x.npy", np.random.default_rng(0).random(20_000))
    Path(name).write_text("before")
    before = set(Path().iterdir())

    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    said = looplift(f"run k.py:identity x=x.npy -o {name}", True, preexec_fn=leave_little_room)
    assert said.startswith(f"error: {name}: ") and "too large" in said and said.count("\n") == 1
    assert Path(name).read_text() == "before" and set(Path().iterdir()) == before


def test_a_reader_that_leaves_ends_a_stream_quietly():
    pq.write_table(pa.table({"x": np.arange(500_000)}), "x.parquet")
    line = [sys.executable, *"-m looplift run k.py:identity x=x.parquet --batch-rows 999".split()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        assert command.stdout.read(5) == b"[0, 1"
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 0)


def test_a_model_gives_json_its_dtypes():
    text = """<ir_version: 9, opset_import: ["" : 19]>
        scale (float[N] x, int32[1] by) => (float[N] y, float total) {
            factor = Cast<to = 1>(by)  y = Mul(x, factor)  total = ReduceSum<keepdims = 0>(y)
        }"""
    onnx.save(onnx.parser.parse_model(text), "scale.onnx")
    assert looplift("run scale.onnx x=[1,2] by=3") == '{"y": [3.0, 6.0], "total": 9.0}\n'
    assert "fmul" in looplift("dump-clif scale.onnx")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("polars_batches", "a [0.269 0.731]\nb [1.]\n"),
        ("fit_ragged", "converged: decay 0.70, gain 1.50"),
        ("dask_partitions", "compiled 1x per worker"),
    ],
)
def test_examples(name, expected):
    assert expected in subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py"], text=True)


def test_a_run_that_is_killed_leaves_no_file():
    command = [sys.executable, "-m", "looplift", "run", "k.py:spin", "n=1", "-o", "out.json"]
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(command, timeout=1)
    assert os.listdir() == ["k.py"]


def test_an_output_has_the_permissions_of_a_new_file():
    looplift("run k.py:identity x=1 -o out.json")
    assert Path("out.json").stat().st_mode == Path("k.py").stat().st_mode


def test_json_strings_are_left_as_they_are():
    text = json.dumps({'\\" -0 NaN \\': float("nan"), "zero": 0})
    Path("x.json").write_text(text.replace(": 0", ": -0"))
    assert looplift("run k.py:identity x=x.json") == text + "\n"


def test_brotli_is_named():
    pq.write_table(TABLE, "t.parquet", compression={"w": "brotli"})
    assert "Brotli" in looplift("run k.py:identity x=t.parquet:w", fails=True)
    assert json.loads(looplift("run k.py:identity x=t.parquet:rows")) == ROWS
