//! Linear systems and Cholesky factors. Both halve their problem until it is small, so that nearly
//! all the arithmetic is in matrix products.

use super::copy::copy;
use super::product::{Workspace, by_blocks, upper_products};
use super::{Matrix, Memory, Scratch, share};
use crate::isa::{Float, Isa};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Up to this size, plain loops beat products.
const SMALL: usize = 8;

/// A triangular system of this many multiplications is worth sharing among threads.
const SHARED_WORK: usize = 1 << 20;

/// The matrix products of one thread, which may bring in others.
struct Products<'a, T> {
    /// [`by_blocks`], subtracting. All that depends on the instruction set is behind this pointer.
    by_blocks: unsafe fn([Matrix<T>; 3], &mut Workspace, usize) -> Option<()>,
    workspace: &'a mut Workspace,
    threads: usize,
}

impl<'a, T: Float> Products<'a, T> {
    fn new<S: Isa>(workspace: &'a mut Workspace, threads: usize) -> Self {
        // SAFETY: the promise of `subtract`'s caller, for an instruction set that `routine` found.
        let by_blocks = |parts, workspace: &mut _, threads| unsafe {
            by_blocks::<S, T>(S::assume(), parts, true, workspace, threads)
        };
        Self { by_blocks, workspace, threads }
    }

    /// Performs `c -= a b` on `[a, b, c]`, or runs out of memory.
    unsafe fn subtract(&mut self, parts: [Matrix<T>; 3]) -> Option<()> {
        // SAFETY: the caller's matrices are valid.
        unsafe { (self.by_blocks)(parts, self.workspace, self.threads) }
    }
}

pub unsafe extern "C" fn solve<S: Isa, T: Float>(
    matrices: *const Matrix,
    Scratch { items, products, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    let products = &mut Products::<T>::new::<S>(products, threads);
    // SAFETY: the contract of `MatrixFn`.
    unsafe { solve_with(*Matrix::arguments(matrices), items, products).is_some() }
}

pub unsafe extern "C" fn cholesky<S: Isa, T: Float>(
    matrices: *const Matrix,
    Scratch { items, products, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    let products = &mut Products::<T>::new::<S>(products, threads);
    // SAFETY: the contract of `MatrixFn`.
    unsafe { cholesky_with(*Matrix::arguments(matrices), items, products).is_some() }
}

/// As [`copy`], with long runs of rows shared among threads.
unsafe fn copy_shared<T: Float>(from: Matrix<T>, to: Matrix<T>, threads: usize) {
    let run = SHARED_WORK.div_ceil(16 * from.columns.max(1)).next_multiple_of(16);
    // SAFETY: the caller's matrices are valid, and the runs are apart.
    unsafe {
        share(threads, from.rows.div_ceil(run), &|_, task| {
            let rows = task * run..from.rows.min((task + 1) * run);
            copy(from.rows(rows.clone()), to.rows(rows), 1_u8.into());
        });
    }
}

/// A copy of the square `from`. Rows are an odd number of cache lines apart, so that the items of
/// a column do not compete for one set of the cache.
unsafe fn working_copy<T: Float>(
    from: Matrix<T>,
    memory: &mut Memory,
    threads: usize,
) -> Option<Matrix<T>> {
    let line = 64 / size_of::<T>();
    let (size, stride) = (from.rows, (from.rows.div_ceil(line) | 1) * line);
    let to = Matrix::row_major(memory.reserve(size.checked_mul(stride)?)?, size, size, stride);
    // SAFETY: the caller's matrix is valid.
    unsafe { copy_shared(from, to, threads) };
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
    products: &mut Products<T>,
) -> Option<()> {
    // SAFETY: the caller's matrices are valid, and the copy is ours.
    unsafe {
        let (lu, x) = (working_copy(a, memory, products.threads)?, x.dense());
        copy(b, x, 1_u8.into());
        Elimination { lu, x, pivots: pivots.data }.eliminate(0..lu.rows, products)?;
        if x.columns > 0 {
            substitute(lu, true, x, products)?;
            // Turned by half a circle, the upper triangle is a lower one.
            let turned = lu.upside_down().transposed().upside_down().transposed();
            substitute(turned, false, x.upside_down(), products)?;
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
    unsafe fn eliminate(&self, columns: Range<usize>, products: &mut Products<T>) -> Option<()> {
        let lu = self.lu;
        // SAFETY: every part lies within `lu`, and those written are apart from those read.
        unsafe {
            if columns.len() <= SMALL {
                columns.clone().for_each(|k| self.step(k, columns.end));
                return Some(());
            }
            let (left, right) = halves(columns);
            let (corner, below) = (part(lu, &left, &right), right.start..lu.rows);
            self.eliminate(left.clone(), products)?;
            substitute(part(lu, &left, &left), true, corner, products)?;
            products.subtract([part(lu, &below, &left), corner, part(lu, &below, &right)])?;
            self.eliminate(right, products)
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
    products: &mut Products<T>,
) -> Option<()> {
    // SAFETY: positions are within the caller's matrices, and rows borrowed together differ.
    unsafe {
        let slabs = products.threads.min(x.columns / (4 * SMALL));
        if slabs > 1 && (x.rows * x.rows).saturating_mul(x.columns) >= SHARED_WORK {
            let (failed, edge) = (AtomicBool::new(false), |slab| x.columns * slab / slabs);
            share(slabs, slabs, &|_, slab| {
                let own =
                    &mut Products { workspace: &mut Workspace::default(), threads: 1, ..*products };
                let solved = substitute(lower, unit, x.columns(edge(slab)..edge(slab + 1)), own);
                failed.fetch_or(solved.is_none(), Relaxed);
            });
            return (!failed.into_inner()).then_some(());
        }
        if x.rows > SMALL {
            let (top, bottom) = halves(0..x.rows);
            substitute(part(lower, &top, &top), unit, x.rows(top.clone()), products)?;
            products.subtract([part(lower, &bottom, &top), x.rows(top), x.rows(bottom.clone())])?;
            return substitute(part(lower, &bottom, &bottom), unit, x.rows(bottom), products);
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
    products: &mut Products<T>,
) -> Option<()> {
    // SAFETY: the caller's matrices are valid, and the copy is ours.
    unsafe {
        let (upper, lower) =
            (working_copy(a.transposed(), memory, products.threads)?, lower.dense());
        upper_factor(upper, products)?;
        copy_shared(upper.transposed(), lower, products.threads);
        (0..lower.rows).for_each(|row| lower.slice(row, row + 1..lower.columns).fill(T::default()));
    }
    Some(())
}

/// Replaces the upper triangle of `u` with its factor. What is below the diagonal has no effect.
unsafe fn upper_factor<T: Float>(u: Matrix<T>, products: &mut Products<T>) -> Option<()> {
    let size = u.rows;
    // SAFETY: every part lies within `u`, and those written are apart from those read.
    unsafe {
        if size > 2 * SMALL {
            let (first, second) = halves(0..size);
            let (corner, rest) = (part(u, &first, &second), part(u, &second, &second));
            upper_factor(part(u, &first, &first), products)?;
            substitute(part(u, &first, &first).transposed(), false, corner, products)?;
            upper_products(corner, rest, &mut |parts| products.subtract(parts))?;
            return upper_factor(rest, products);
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
