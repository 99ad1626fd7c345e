//! Factorisations into orthogonal matrices: QR, symmetric eigenvectors and singular vectors.
//!
//! Reflections reduce a matrix to one or two diagonals, and rotations finish the work. Every matrix
//! is held transposed, so that its columns are contiguous. The choices of sign are those published
//! for LAPACK, which most often makes the vectors of small matrices equal to its own.
#![allow(clippy::needless_range_loop, reason = "indices address several arrays at once")]

mod eigen;
mod reflect;
mod rotate;
mod singular;

use super::copy::copy;
use super::product::{Workspace, by_blocks};
use super::{Matrix, Memory, Scratch, share};
use crate::isa::{Isa, with_isa};
use fearless_simd::prelude::*;
use std::ops::Range;

/// Half the distance from 1 to the next number.
const ROUNDING: f64 = f64::EPSILON / 2.0;
/// In a matrix scaled to 1, what is this small counts as 0, so that squares never underflow.
const NEGLIGIBLE: f64 = 1e-140;
/// The iterations take about two sweeps for each value. After this many they have failed.
const MOST_SWEEPS: usize = 60;
/// A pass over this many items is made in this many parts.
const SHARED_ITEMS: usize = 1 << 16;
const PARTS: usize = 8;

/// Each routine has one result, and with `VECTORS` this many orthogonal factors after it.
macro_rules! routines {
    ($($name:ident: $factorise:ident, $factors:literal;)*) => {$(
        pub unsafe extern "C" fn $name<S: Isa, const VECTORS: bool>(
            matrices: *const Matrix,
            Scratch { products, .. }: &mut Scratch,
            threads: usize,
        ) -> bool {
            // SAFETY: the contract of `MatrixFn`, for an instruction set that `routine` found.
            unsafe {
                let [a, first] = *Matrix::arguments(matrices);
                let factors = VECTORS
                    .then(|| Matrix::arguments::<$factors>(matrices.add(2)).map(Matrix::dense));
                let mut solver = Solver { isa: S::assume(), products, threads };
                solver.$factorise(a, first.dense(), factors).is_some()
            }
        }
    )*};
}

routines! {
    qr: qr, 1;
    eigen: eigen, 1;
    singular: singular, 2;
}

/// What the steps of a factorisation share.
struct Solver<'a, S> {
    isa: S,
    products: &'a mut Workspace,
    threads: usize,
}

impl<S: Isa> Solver<'_, S> {
    /// `c = a b`, or `c -= a b`. No extent is 0.
    unsafe fn multiply(&mut self, parts: [Matrix<f64>; 3], subtract: bool) -> Option<()> {
        // SAFETY: the caller's matrices are valid.
        unsafe { by_blocks(self.isa, parts, subtract, self.products, self.threads) }
    }

    unsafe fn qr(
        &mut self,
        a: Matrix<f64>,
        r: Matrix<f64>,
        q: Option<[Matrix<f64>; 1]>,
    ) -> Option<()> {
        // SAFETY: the caller's matrices are valid, and the results have the routine's shapes.
        unsafe {
            let mut columns = Sheet::copy_of(a.transposed())?;
            let scales: Vec<_> = (0..a.columns).map(|j| normalise(columns.row(j))).collect();
            let mut upper = Sheet::zeros(a.columns, r.rows)?;
            let reflections = self.triangulate(columns, &mut upper)?;
            for (j, scale) in scales.into_iter().enumerate() {
                upper.row(j).iter_mut().take(j + 1).for_each(|item| *item *= scale);
            }
            copy(upper.view.transposed(), r, 1.0);
            if let Some([q]) = q {
                copy(self.basis(&reflections, q.columns)?.view.transposed(), q, 1.0);
            }
        }
        Some(())
    }
}

/// A matrix that owns its items, all of them initialised.
struct Sheet {
    _memory: Memory,
    view: Matrix<f64>,
}

impl Sheet {
    /// Rows are an odd number of cache lines apart, so that a column spreads over the cache's sets.
    fn unfilled(rows: usize, columns: usize) -> Option<Self> {
        let (mut memory, stride) = (Memory::default(), (columns.div_ceil(8) | 1) * 8);
        let data = memory.reserve(rows.checked_mul(stride)?)?;
        Some(Self { _memory: memory, view: Matrix::row_major(data, rows, columns, stride) })
    }

    fn zeros(rows: usize, columns: usize) -> Option<Self> {
        let sheet = Self::unfilled(rows, columns)?;
        // SAFETY: this is the memory that was reserved.
        unsafe { sheet.view.data.write_bytes(0, rows * sheet.view.row_stride as usize) };
        Some(sheet)
    }

    unsafe fn copy_of(from: Matrix<f64>) -> Option<Self> {
        let sheet = Self::unfilled(from.rows, from.columns)?;
        // SAFETY: the caller's matrix is valid.
        unsafe { copy(from, sheet.view, 1.0) };
        Some(sheet)
    }

    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [f64] {
        assert!(row < self.view.rows);
        // SAFETY: the row is in our own memory, which is borrowed.
        unsafe { self.view.slice(row, 0..self.view.columns) }
    }

    /// Divides every item by the [`scale_of`] the largest, which it returns.
    fn normalise(&mut self) -> f64 {
        let largest = (0..self.view.rows).map(|row| largest_bits(self.row(row))).max();
        let scale = scale_of(largest.unwrap_or(0));
        (0..self.view.rows).for_each(|row| divide(self.row(row), scale));
        scale
    }

    /// Writes these rows, in this order, as the columns of `to`.
    unsafe fn write_columns(&mut self, order: &[usize], to: Matrix<f64>) -> Option<()> {
        let mut sorted = Self::zeros(to.columns, to.rows)?;
        for row in 0..to.columns {
            sorted.row(row).copy_from_slice(self.row(order.get(row).copied().unwrap_or(row)));
        }
        // SAFETY: the caller's matrix is valid, with its rows or its columns contiguous.
        unsafe {
            match to.column_stride {
                1 => copy(sorted.view.transposed(), to, 1.0),
                _ => copy(sorted.view, to.transposed(), 1.0),
            }
        }
        Some(())
    }
}

/// The bits of the largest magnitude, where a NaN is larger than any number.
fn largest_bits(items: &[f64]) -> u32 {
    items.iter().map(|item| (item.abs().to_bits() >> 32) as u32).max().unwrap_or(0)
}

/// A power of two that is near the magnitude with these upper bits. It is infinite if that is not
/// finite.
fn scale_of(bits: u32) -> f64 {
    f64::from_bits(u64::from(bits >> 20).max(1) << 52)
}

fn divide(items: &mut [f64], scale: f64) {
    let factor = 1.0 / scale;
    items.iter_mut().for_each(|item| *item *= factor);
}

/// Divides `items` by the [`scale_of`] the largest, which it returns.
fn normalise(items: &mut [f64]) -> f64 {
    let scale = scale_of(largest_bits(items));
    divide(items, scale);
    scale
}

/// The positions of `values` in rising order.
fn rising_order(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    order
}

/// Marks the results of a factorisation that has failed.
unsafe fn fill_with_nan(results: impl IntoIterator<Item = Matrix<f64>>) {
    for result in results {
        // SAFETY: the caller's results are dense.
        (0..result.rows * result.columns).for_each(|i| unsafe { *result.data.add(i) = f64::NAN });
    }
}

/// The sum over all positions of what `step` adds to a total, given the items of `written` and `read`
/// there. These are equally long, and `step` may change the former. All are parts of sheets, which
/// start on cache lines, so where whole vectors begin is the same on every run.
#[inline(always)]
fn sweep<S: Isa, const W: usize, const R: usize>(
    isa: S,
    written: [&mut [f64]; W],
    read: [&[f64]; R],
    step: impl Fn(&mut [S::f64s; W], [S::f64s; R], &mut S::f64s) + Copy,
) -> f64 {
    let first = if W > 0 { written[0].as_ptr() } else { read[0].as_ptr() };
    sweep_after(isa, (first.addr() / 8).wrapping_neg() % S::f64s::LEN, written, read, step)
}

/// As [`sweep`], which takes the first `head` items one by one.
#[inline(always)]
fn sweep_after<S: Isa, const W: usize, const R: usize>(
    isa: S,
    head: usize,
    written: [&mut [f64]; W],
    read: [&[f64]; R],
    step: impl Fn(&mut [S::f64s; W], [S::f64s; R], &mut S::f64s) + Copy,
) -> f64 {
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(isa, 0.0));
    let length = if W > 0 { written[0].len() } else { read[0].len() };
    assert!(written.iter().all(|x| x.len() == length) && read.iter().all(|x| x.len() == length));
    let (mut totals, mut rest, mut at) = ([zero; 4], zero, 0);
    let (mut changed, mut given) = ([zero; W], [zero; R]);
    macro_rules! advance {
        ($count:expr, $total:expr) => {
            // SAFETY: that many items lie between `at` and `length`.
            unsafe {
                macro_rules! fetch {
                    ($from:expr) => {
                        if $count == 1 {
                            S::f64s::splat(isa, *$from)
                        } else {
                            super::load(isa, $from)
                        }
                    };
                }
                for k in 0..W {
                    changed[k] = fetch!(written[k].as_ptr().add(at));
                }
                for k in 0..R {
                    given[k] = fetch!(read[k].as_ptr().add(at));
                }
                step(&mut changed, given, $total);
                for k in 0..W {
                    let to = written[k].as_mut_ptr().add(at);
                    if $count == 1 { *to = changed[k][0] } else { super::store(changed[k], to) }
                }
                at += $count;
            }
        };
    }
    while at < head.min(length) {
        advance!(1, &mut rest);
    }
    while at + totals.len() * lanes <= length {
        for total in &mut totals {
            advance!(lanes, total);
        }
    }
    while at + lanes <= length {
        advance!(lanes, &mut totals[0]);
    }
    while at < length {
        advance!(1, &mut rest);
    }
    ((totals[0] + totals[1]) + (totals[2] + totals[3])).reduce_sum() + rest[0]
}

/// Calls `work(row, sum)` for each of `rows`, which are about `length` long, and leaves in the first
/// row of `sums` all that was added to a `sum`. Long work is in fixed parts, which threads share.
unsafe fn sum_over_rows<S: Isa>(
    isa: S,
    (rows, length): (Range<usize>, usize),
    sums: Matrix<f64>,
    threads: usize,
    work: &dyn Fn(usize, &mut [f64]),
) {
    let parts = if rows.len() * length < SHARED_ITEMS { 1 } else { sums.rows };
    // SAFETY: the caller's rows are independent, and each part has its own sum.
    unsafe {
        let sum = |part: usize| sums.slice(part, 0..sums.columns);
        share(threads, parts, &|_, part| {
            sum(part).fill(0.0);
            let edge = |part| rows.start + rows.len() * part / parts;
            (edge(part)..edge(part + 1)).for_each(|row| work(row, sum(part)));
        });
        (1..parts).for_each(|part| add_multiple(isa, sum(0), 1.0, sum(part)));
    }
}

fn dot<S: Isa>(isa: S, x: &[f64], y: &[f64]) -> f64 {
    with_isa!(
        isa,
        sweep(
            isa,
            [],
            [x, y],
            #[inline(always)]
            |_, [x, y], total| *total = x.mul_add(y, *total)
        )
    )
}

/// `x += factor * y`.
fn add_multiple<S: Isa>(isa: S, x: &mut [f64], factor: f64, y: &[f64]) {
    with_isa!(
        isa,
        sweep(
            isa,
            [x],
            [y],
            #[inline(always)]
            |[x], [y], _| *x = y.mul_add(factor, *x)
        )
    );
}
