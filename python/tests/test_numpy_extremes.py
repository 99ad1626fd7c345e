"""Long arrays and extreme values, which the small random cases do not reach."""

import random

import numpy as np
import pytest
from conftest import assert_same, check, kernels
from numpy_oracle import assert_same as assert_alike

import looplift

rng = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_reductions_span_many_blocks(dtype):
    def kernel(x):
        return (
            x.sum(),
            x.argmax(),
            x.argmin(),
            x.reshape(2, -1).argmax(axis=1),
            np.cumsum(x)[-1],
        )

    compiled, x = (
        looplift.jit(kernel),
        np.random.default_rng(0).integers(-99, 99, 5000).astype(dtype),
    )
    assert_alike(compiled(x), kernel(x), exact=True)
    if dtype != "int16":
        x[[1500, 4000]] = np.nan
        assert_alike(compiled(x), kernel(x), exact=True)


def test_searches_of_many_sorted_values_and_early_decisions():
    def kernel(knots, x):
        places = np.searchsorted(knots, x), np.searchsorted(knots, x, side="right")
        late = x > 0.9
        decisions = late.any(), (~late).all(), (x > 9).any(), late.argmax(), late.sum()
        return places, np.interp(x, knots, knots * knots), decisions

    knots, x = np.arange(-8, 9) / 8, np.arange(-5000, 5000) / 4096
    for values in (x, x[::-1]):
        assert_alike(looplift.jit(kernel)(knots, values), kernel(knots, values), exact=False)


def test_long_integers_divide_as_in_python():
    def kernel(x, y):
        return x / y, x / (2**61 - 1), x / 0xFFFFFFFFFFFFFFFF, x / 2**63

    compiled, draw = looplift.jit(kernel), random.Random(0)
    for _ in range(2000):
        x, y = (draw.randrange(-(2**63), 2**63) >> draw.randrange(12) for _ in range(2))
        y = y >> draw.choice((0, 45)) or 1
        assert compiled(x, y) == kernel(x, y)


def test_every_half_float_converts_both_ways():
    def kernel(halves, wide):
        return (
            halves.astype(np.float32),
            wide.astype(np.float16),
            wide.astype("f4").astype("f2"),
        )

    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = halves.astype(np.float64)
        ties = (exact[1:] + exact[:-1]) / 2
        wide = np.concatenate(
            (exact, ties, np.nextafter(ties, 0), ties * (1 + 1e-12), [65520, 1e9])
        )
        assert_alike(looplift.jit(kernel)(halves, wide), kernel(halves, wide), exact=True)


def test_long_arrays_give_the_same_bits_on_any_number_of_threads():
    def kernel(x, m):
        sums = x.sum(), x @ x, np.linalg.norm(m), x.max(), (x > 0).sum()
        orders = np.sort(x), np.argsort(x, kind="stable"), np.sort(m), np.median(x)
        spectra = np.fft.rfft(m), np.fft.ifft(m), np.abs(np.linalg.eigh(m)[1]), m @ m.T
        return sums, orders, spectra

    x, m = rng.normal(size=200_003).round(4), rng.normal(size=(260, 260))
    alone, together = (looplift.Kernel(kernel, _threads=count)(x, m) for count in (1, 3))
    assert_same(alone, kernel(x, m), atol=1e-10)
    assert_same(together, alone, rtol=0)


@pytest.mark.parametrize("size", [40, 1000, 70_000])
def test_partitions_put_every_item_on_its_side(size):
    def kernel(x, places):
        return np.partition(x, places), np.argpartition(x, places)

    noise = rng.normal(size=size)
    close = np.append(1 + noise[2:] * 1e-14, [-1e300, np.nan])
    for x in (noise, noise.round(), close, np.sort(noise)[::-1]):
        for places in (rng.integers(0, size, count) for count in (1, 3, 30)):
            (items, order), rising = kernels(kernel)["optimised"](x, places), np.sort(x)
            assert_same(np.sort(order), np.arange(size))
            for parted in (items, x[order]):
                parts = np.split(parted, np.unique([places, places + 1]))
                assert_same(np.concatenate([np.sort(part) for part in parts]), rising, rtol=0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_short_integers_divide_exactly(dtype):
    def kernel(x, divisor):
        return x // divisor

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = np.clip([low, low + 1, -1, 0, 1, 2, 3, high - 1, high], low, high)
    x = np.append(ends, rng.integers(low, high, 3000)).astype(dtype)
    for divisor in x[:100]:
        check(kernel, np.concatenate((x, x * divisor, x * divisor - 1)), divisor)


def test_bytes_divide_exactly_by_constants():
    def kernel(x):
        return x // 1, x // 2, x // 3, x // 7, x // 100, x // 127, x // 129, x // 254, x // 255

    check(kernel, np.arange(256, dtype=np.uint8))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_floats_out_of_range_are_cast_alike_in_every_lane(dtype):
    def kernel(x):
        return x.astype(dtype), x.astype(np.float32).astype(dtype)

    ends = [np.nan, np.inf, 0.75, 127.5, 128, 256, 32767.5, 32768, 65536, 2.0**31, 2.0**40]
    x = rng.permutation(np.outer([1, -1] * 5, ends).ravel())
    expected = np.clip(np.nan_to_num(x), -(2**31), 2**31 - 1).astype(np.int32).astype(dtype)
    for build in kernels(kernel).values():
        assert_same(build(x), (expected, expected))


@pytest.mark.parametrize("size", [31, 64, 1003])
def test_many_bits_are_packed(size):
    def kernel(x):
        return np.packbits(x), np.packbits(x, axis=1), np.packbits(x[:, ::2], axis=1)

    check(kernel, rng.random((3, size)) < 0.5)
