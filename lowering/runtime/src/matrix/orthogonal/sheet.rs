//! Matrices that own their items, and arithmetic on their rows.

use crate::isa::{Isa, with_isa};
use crate::matrix::kernels::{copy, sweep};
use crate::matrix::memory::spread_stride;
use crate::matrix::{Crew, Memory, View, ViewMut};
use fearless_simd::prelude::*;

/// A pass over this many items is made in this many parts.
const SHARED_ITEMS: usize = 1 << 16;
pub const PARTS: usize = 8;

/// A matrix whose rows start on cache lines, so that a [`sweep`] along one is repeatable.
pub struct Sheet {
    memory: Memory,
    pub rows: usize,
    pub columns: usize,
}

impl Sheet {
    pub fn unfilled(rows: usize, columns: usize) -> Option<Self> {
        let mut memory = Memory::default();
        memory.reserve::<f64>(rows.checked_mul(spread_stride::<f64>(columns))?)?;
        Some(Self { memory, rows, columns })
    }

    pub fn zeros(rows: usize, columns: usize) -> Option<Self> {
        let mut sheet = Self::unfilled(rows, columns)?;
        sheet.memory.items_mut().fill(0.0_f64);
        Some(sheet)
    }

    /// Ones on the diagonal, which crosses every row.
    pub fn identity(rows: usize, columns: usize) -> Option<Self> {
        let mut sheet = Self::zeros(rows, columns)?;
        (0..rows).for_each(|k| sheet.row(k)[k] = 1.0);
        Some(sheet)
    }

    pub fn copy_of(from: View<f64>) -> Option<Self> {
        let mut sheet = Self::unfilled(from.rows, from.columns)?;
        copy(from, sheet.view_mut(), 1.0);
        Some(sheet)
    }

    #[inline]
    pub fn view(&self) -> View<'_, f64> {
        View::new(self.memory.items(), self.rows, self.columns, spread_stride::<f64>(self.columns))
    }

    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, f64> {
        let stride = spread_stride::<f64>(self.columns);
        ViewMut::new(self.memory.items_mut(), self.rows, self.columns, stride)
    }

    #[inline]
    pub fn row(&mut self, row: usize) -> &mut [f64] {
        let start = row * spread_stride::<f64>(self.columns);
        &mut self.memory.items_mut()[start..][..self.columns]
    }

    /// The first `N` rows.
    pub fn first_rows<const N: usize>(&mut self) -> [&mut [f64]; N] {
        let mut rows = self.memory.items_mut().chunks_mut(spread_stride::<f64>(self.columns));
        std::array::from_fn(|_| &mut rows.next().expect("there are that many")[..self.columns])
    }

    /// Divides every item by the [`scale_of`] the largest, which it returns.
    pub fn normalise(&mut self) -> f64 {
        let largest = (0..self.rows).map(|row| largest_bits(self.row(row))).max();
        let scale = scale_of(largest.unwrap_or(0));
        (0..self.rows).for_each(|row| divide(self.row(row), scale));
        scale
    }

    /// Writes these rows as the columns of `to`: first those of `order`, then any others.
    pub fn write_columns(mut self, order: &[usize], to: ViewMut<f64>) {
        let mut order = order.to_vec();
        for start in 0..order.len() {
            // Each exchange along a cycle settles one row.
            let mut row = start;
            while order[row] != start {
                let source = std::mem::replace(&mut order[row], row);
                self.view_mut().swap_rows(row, source);
                row = source;
            }
            order[row] = row;
        }
        match to.column_stride == 1 {
            true => copy(self.view().transposed(), to, 1.0),
            false => copy(self.view(), to.transposed(), 1.0),
        }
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

pub fn divide(items: &mut [f64], scale: f64) {
    let factor = 1.0 / scale;
    items.iter_mut().for_each(|item| *item *= factor);
}

/// Divides `items` by the [`scale_of`] the largest, which it returns.
pub fn normalise(items: &mut [f64]) -> f64 {
    let scale = scale_of(largest_bits(items));
    divide(items, scale);
    scale
}

/// Sets each `results[i]` to `work(i, row, sum)` for the `rows`, of which it uses about `length` items.
/// Leaves in the first row of `sums` all that was added to a `sum`. Long work is in fixed parts,
/// which threads share.
pub fn sum_over_rows<S: Isa>(
    (isa, crew): (S, &Crew),
    (rows, length): (ViewMut<f64>, usize),
    (results, sums): (&mut [f64], &mut Sheet),
    work: &(impl Fn(usize, &mut [f64], &mut [f64]) -> f64 + Sync),
) -> Option<()> {
    let count = rows.rows;
    crew.spend(count * length)?;
    let height = count.div_ceil(if count * length < SHARED_ITEMS { 1 } else { sums.rows });
    let parts = rows.bands(height).zip(results.chunks_mut(height)).zip(sums.view_mut().bands(1));
    crew.share(crew.threads, parts, &|(((numbers, mut rows), results), (_, mut sum)), _| {
        sum.fill(0.0);
        for (index, number) in numbers.enumerate() {
            results[index] = work(number, rows.row_mut(index), sum.row_mut(0));
        }
        Some(())
    })?;
    let (mut total, others) = sums.view_mut().rows(0..count.div_ceil(height)).split_rows(1);
    (0..others.rows).for_each(|part| add_multiple(isa, total.row_mut(0), 1.0, others.row(part)));
    Some(())
}

pub fn dot<S: Isa>(isa: S, x: &[f64], y: &[f64]) -> f64 {
    let [sum] = with_isa!(
        isa,
        sweep(
            isa,
            [],
            [x, y],
            #[inline(always)]
            |_, [x, y], [total]| *total = x.mul_add(y, *total)
        )
    );
    sum
}

/// `x += factor * y`.
pub fn add_multiple<S: Isa>(isa: S, x: &mut [f64], factor: f64, y: &[f64]) {
    with_isa!(
        isa,
        sweep(
            isa,
            [x],
            [y],
            #[inline(always)]
            |[x], [y], []| *x = y.mul_add(factor, *x)
        )
    );
}
