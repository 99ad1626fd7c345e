"""Generated programs must do as CPython does: unoptimised, and optimised on one and two threads.

`python test_language_random.py FIRST COUNT` tries other seeds, and prints the programs that fail.
"""

import argparse
import collections
import contextlib
import linecache
import multiprocessing
import signal
import sys
import traceback
import warnings

import generator
import numpy as np
import pytest
from conftest import assert_same, outcome

import looplift

BUILDS = {
    "unoptimised": {"_optimise": False},
    "one thread": {"_threads": 1},
    "two threads": {"_threads": 2},
}

# The passes that only some programs reach, each with a phrase that it leaves in `explain`.
REMARKS = {
    "abreast": "abreast",
    "bucket": "order of their lengths",
    "bundle": "like scalars",
    "interchange": "longer row first",
    "jam": "trips at once",
    "promote": "touches in registers",
    "recompute": "only where they are read",
    "refill": "trips under way",
    "settle": "comes to rest",
    "short": "short rows\n",
    "speculate": "in stretches",
    "strips": "long strips",
    "transpose": "turns a small matrix over",
    "unfilled": "from an unfilled array",
    "vectorise": "vectorised, up to",
}


def define(source):
    linecache.cache["generated.py"] = len(source), None, source.splitlines(True), "generated.py"
    exec(compile(source, "generated.py", "exec"), module := {})
    return module["kernel"]


def plain(value):
    """A copy that outlasts the arguments. With no rows, CPython cannot know a `Ragged`'s dtype."""
    if isinstance(value, looplift.Ragged):
        return plain((value.row_splits, value.flat_values)) if len(value) else ()
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def identical(got, want):
    """A quick test that spares most results the careful one."""
    if isinstance(want, list | tuple):
        return type(got) is type(want) and len(got) == len(want) and all(map(identical, got, want))
    got, want = np.asarray(got), np.asarray(want)
    return (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def agree(got, want, tolerance, who):
    try:
        if not identical(got, want):
            assert_same(got, want, tolerance, tolerance)
    except AssertionError as failure:
        raise AssertionError(f"{who}: {failure}") from None


def run(function, case):
    """The result with what is left in the arguments, and the exception."""
    arguments, memories = case.place()
    result, error = outcome(function, arguments, {})
    if isinstance(error, looplift.CompileError):
        raise error
    return plain((result, memories)), error


def compare(program, function, kernels, case):
    oracle = kernels["unoptimised"] if case.is_large else function
    want, want_error = run(oracle, case)
    results, messages = {}, {}
    for name, kernel in kernels.items():
        results[name], error = (want, want_error) if kernel is oracle else run(kernel, case)
        messages[name] = str(error)
        assert type(error) is type(want_error), f"{name}: expected {want_error!r}, got {error!r}"
        agree(results[name], want, 2e-5 if program.rounds else 0, name)
    assert len(set(messages.values())) == 1, f"the builds fail differently: {messages}"
    agree(results["two threads"], results["one thread"], 0, "two threads against one")
    return want_error


def passes_reached(kernel, case):
    text = kernel.explain(*case.place()[0])
    return {name for name, phrase in REMARKS.items() if phrase in text}


def trial(seed, counts_passes=False):
    """Checks one program, and counts what it came to."""
    program, tally = generator.program(seed), collections.Counter()
    function = define(program.source)
    kernels = {name: looplift.Kernel(function, **options) for name, options in BUILDS.items()}
    for number, case in enumerate(program.cases):
        try:
            error = compare(program, function, kernels, case)
        except Exception as failure:
            refused = isinstance(failure, looplift.CompileError)
            if refused and "may " in str(failure).splitlines()[0]:
                return {"refused": 1}
            failure.add_note(f"in case {number} of seed {seed}:\n{program.source}")
            raise
        tally.update({"calls": 1, "large calls": case.is_large, "calls that raise": bool(error)})
    if counts_passes and seed % 10:
        tally.update(passes_reached(kernels["two threads"], program.cases[-1]))
    return {"agreed": 1, **tally}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_programs():
    tally = collections.Counter()
    for seed in range(150):
        tally.update(trial(seed))
    assert tally["agreed"] >= 140 and tally["large calls"] >= 20 and tally["calls that raise"] >= 20


def test_programs_reach_every_pass():
    missed, seeds = set(REMARKS), (seed for seed in range(1000) if seed % 10)
    while missed and (seed := next(seeds, None)):
        program = generator.program(seed)
        with contextlib.suppress(looplift.CompileError):
            missed -= passes_reached(looplift.Kernel(define(program.source)), program.cases[-1])
    assert not missed


def work(seeds, counts_passes, pipe):
    warnings.simplefilter("ignore", RuntimeWarning)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, 60)
        try:
            pipe.send(trial(seed, counts_passes))
        except Exception as failure:
            print(*traceback.format_exception_only(failure), sep="", flush=True)
            pipe.send({"failed": 1})


def campaign(seeds, most_failures, counts_passes):
    """Runs the seeds in a child process, so that a crash or a hang is one more failure."""
    tally, context = collections.Counter(), multiprocessing.get_context("fork")
    while seeds and tally["failed"] < most_failures:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(seeds, counts_passes, sender))
        child.start()
        sender.close()
        try:
            while seeds and tally["failed"] < most_failures:
                tally.update(receiver.recv())
                seeds = seeds[1:]
        except EOFError:
            child.join()
            source = generator.program(seeds[0]).source
            print(f"exit code {child.exitcode} in seed {seeds[0]}:\n{source}", flush=True)
            tally["failed"] += 1
            seeds = seeds[1:]
        child.kill()
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--most-failures", type=int, default=10)
    parser.add_argument("--passes", action="store_true", help="count the programs that reach each")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    tally = campaign(seeds, options.most_failures, options.passes)
    print(dict(sorted(tally.items())))
    sys.exit(tally["failed"] > 0)
