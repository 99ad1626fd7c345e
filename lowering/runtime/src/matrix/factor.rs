//! Linear systems and Cholesky factors. Both halve their problem until it is small, so that nearly
//! all the arithmetic is in matrix products.

use super::copy::copy;
use super::product::{by_blocks, upper_products};
use super::{Matrix, Memory, Scratch};
use crate::isa::{Float, Isa};
use std::ops::Range;

/// Up to this size, plain loops beat products.
const SMALL: usize = 8;

/// Performs `c -= a b` on `[a, b, c]`, or runs out of memory.
type Subtract<'a, T> = &'a mut dyn FnMut([Matrix<T>; 3]) -> Option<()>;

pub unsafe extern "C" fn solve<S: Isa, T: Float>(
    matrices: *const Matrix,
    Scratch { items, products, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: the contract of `MatrixFn`, for an instruction set that `routine` found.
    unsafe {
        let subtract = &mut |parts| by_blocks::<S, T>(S::assume(), parts, true, products, threads);
        solve_with(*Matrix::arguments(matrices), items, subtract).is_some()
    }
}

pub unsafe extern "C" fn cholesky<S: Isa, T: Float>(
    matrices: *const Matrix,
    Scratch { items, products, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: as in `solve`.
    unsafe {
        let subtract = &mut |parts| by_blocks::<S, T>(S::assume(), parts, true, products, threads);
        cholesky_with(*Matrix::arguments(matrices), items, subtract).is_some()
    }
}

/// A copy of the square `from`. Rows are an odd number of cache lines apart, so that the items of
/// a column do not compete for one set of the cache.
unsafe fn working_copy<T: Float>(from: Matrix<T>, memory: &mut Memory) -> Option<Matrix<T>> {
    let line = 64 / size_of::<T>();
    let (size, stride) = (from.rows, (from.rows.div_ceil(line) | 1) * line);
    let to = Matrix::row_major(memory.reserve(size.checked_mul(stride)?)?, size, size, stride);
    // SAFETY: the caller's matrix is valid.
    unsafe { copy(from, to, 1_u8.into()) };
    Some(to)
}

/// The two halves of `range`, the first a multiple of `SMALL` long.
fn halves(range: Range<usize>) -> (Range<usize>, Range<usize>) {
    let middle = range.start + (range.len() / 2).next_multiple_of(SMALL);
    (range.start..middle, middle..range.end)
}

fn part<T: Float>(matrix: Matrix<T>, rows: &Range<usize>, columns: &Range<usize>) -> Matrix<T> {
    matrix.rows(rows.clone()).columns(columns.clone())
}

#[inline(always)]
fn subtract_multiple<T: Float>(row: &mut [T], factor: T, other: &[T]) {
    row.iter_mut().zip(other).for_each(|(item, &other)| *item -= factor * other);
}

unsafe fn solve_with<T: Float>(
    [a, b, x, pivots]: [Matrix<T>; 4],
    memory: &mut Memory,
    subtract: Subtract<T>,
) -> Option<()> {
    // SAFETY: the caller's matrices are valid, and the copy is ours.
    unsafe {
        let (lu, x) = (working_copy(a, memory)?, x.dense());
        copy(b, x, 1_u8.into());
        Elimination { lu, x, pivots: pivots.data }.eliminate(0..lu.rows, subtract)?;
        if x.columns > 0 {
            substitute(lu, true, x, subtract)?;
            // Turned by half a circle, the upper triangle is a lower one.
            let turned = lu.upside_down().transposed().upside_down().transposed();
            substitute(turned, false, x.upside_down(), subtract)?;
        }
    }
    Some(())
}

/// Gaussian elimination, which leaves both triangular factors in `lu`.
struct Elimination<T> {
    lu: Matrix<T>,
    /// Its rows are exchanged along with those of `lu`.
    x: Matrix<T>,
    pivots: *mut T,
}

impl<T: Float> Elimination<T> {
    /// Factorises `columns`, from the diagonal down.
    unsafe fn eliminate(&self, columns: Range<usize>, subtract: Subtract<T>) -> Option<()> {
        let lu = self.lu;
        // SAFETY: every part lies within `lu`, and those written are apart from those read.
        unsafe {
            if columns.len() <= SMALL {
                columns.clone().for_each(|k| self.step(k, columns.end));
                return Some(());
            }
            let (left, right) = halves(columns);
            let (corner, below) = (part(lu, &left, &right), right.start..lu.rows);
            self.eliminate(left.clone(), subtract)?;
            substitute(part(lu, &left, &left), true, corner, subtract)?;
            subtract([part(lu, &below, &left), corner, part(lu, &below, &right)])?;
            self.eliminate(right, subtract)
        }
    }

    /// Eliminates column `k` from the columns up to `end`.
    unsafe fn step(&self, k: usize, end: usize) {
        let lu = self.lu;
        // SAFETY: positions are within `lu`, and rows borrowed together differ.
        unsafe {
            let size = |row| (*lu.at(row, k)).into().abs();
            let (mut best, mut largest) = (k, size(k));
            for row in k + 1..lu.rows {
                if size(row) > largest {
                    (best, largest) = (row, size(row));
                }
            }
            let pivot = *lu.at(best, k);
            *self.pivots.add(k) = if best == k { pivot } else { -pivot };
            for matrix in [lu, self.x] {
                if best != k && matrix.columns > 0 {
                    std::ptr::swap_nonoverlapping(
                        matrix.at(k, 0),
                        matrix.at(best, 0),
                        matrix.columns,
                    );
                }
            }
            if pivot != T::default() {
                for row in k + 1..lu.rows {
                    let factor = *lu.at(row, k) / pivot;
                    *lu.at(row, k) = factor;
                    subtract_multiple(lu.slice(row, k + 1..end), factor, lu.slice(k, k + 1..end));
                }
            }
        }
    }
}

/// Replaces `x` with the solution of `lower y = x`. The diagonal is taken as ones if `unit`.
unsafe fn substitute<T: Float>(
    lower: Matrix<T>,
    unit: bool,
    x: Matrix<T>,
    subtract: Subtract<T>,
) -> Option<()> {
    // SAFETY: positions are within the caller's matrices, and rows borrowed together differ.
    unsafe {
        if x.rows > SMALL {
            let (top, bottom) = halves(0..x.rows);
            substitute(part(lower, &top, &top), unit, x.rows(top.clone()), subtract)?;
            subtract([part(lower, &bottom, &top), x.rows(top), x.rows(bottom.clone())])?;
            return substitute(part(lower, &bottom, &bottom), unit, x.rows(bottom), subtract);
        }
        for i in 0..x.rows {
            let row = x.slice(i, 0..x.columns);
            (0..i).for_each(|k| subtract_multiple(row, *lower.at(i, k), x.slice(k, 0..x.columns)));
            if !unit {
                let diagonal = *lower.at(i, i);
                row.iter_mut().for_each(|item| *item /= diagonal);
            }
        }
    }
    Some(())
}

/// Works on the transpose, where the long runs of arithmetic go along rows.
unsafe fn cholesky_with<T: Float>(
    [a, lower]: [Matrix<T>; 2],
    memory: &mut Memory,
    subtract: Subtract<T>,
) -> Option<()> {
    // SAFETY: the caller's matrices are valid, and the copy is ours.
    unsafe {
        let (upper, lower) = (working_copy(a.transposed(), memory)?, lower.dense());
        upper_factor(upper, subtract)?;
        copy(upper.transposed(), lower, 1_u8.into());
        (0..lower.rows).for_each(|row| lower.slice(row, row + 1..lower.columns).fill(T::default()));
    }
    Some(())
}

/// Replaces the upper triangle of `u` with its factor. What is below the diagonal has no effect.
unsafe fn upper_factor<T: Float>(u: Matrix<T>, subtract: Subtract<T>) -> Option<()> {
    let size = u.rows;
    // SAFETY: every part lies within `u`, and those written are apart from those read.
    unsafe {
        if size > 2 * SMALL {
            let (first, second) = halves(0..size);
            let (corner, rest) = (part(u, &first, &second), part(u, &second, &second));
            upper_factor(part(u, &first, &first), subtract)?;
            substitute(part(u, &first, &first).transposed(), false, corner, subtract)?;
            upper_products(corner, rest, subtract)?;
            return upper_factor(rest, subtract);
        }
        for k in 0..size {
            let square: f64 = (*u.at(k, k)).into();
            let root = T::round_from(if square > 0.0 { square.sqrt() } else { f64::NAN });
            *u.at(k, k) = root;
            u.slice(k, k + 1..size).iter_mut().for_each(|item| *item /= root);
            for row in k + 1..size {
                subtract_multiple(u.slice(row, row..size), *u.at(k, row), u.slice(k, row..size));
            }
        }
    }
    Some(())
}
