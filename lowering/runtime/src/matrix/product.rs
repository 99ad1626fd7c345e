//! Matrix products: which inner loop suits the shapes, and how to cut them up for caches and threads.

use super::copy::copy;
use super::tiles::{self, DOT_ROWS, Panels, Product, TILE_ROWS};
use super::{Matrix, Memory, Scratch, pieces, share};
use crate::isa::{Float, Isa};
use fearless_simd::prelude::*;
use std::ops::Range;

/// A product of a vector and a matrix of up to this extent fits the second level of cache.
const SMALL: usize = 256;
/// Up to this size, a symmetric product is not worth halving.
const SMALL_SYMMETRIC: usize = 128;
/// What fits in the first level of cache.
const NEAR_BYTES: usize = 32 << 10;
/// A packed part of the right operand stays in the second level while all rows pass over it.
const PACKED_BYTES: usize = 256 << 10;
const PACKED_DEPTH: usize = 256;
/// The rows of a scattered left operand that are brought together at a time.
const GATHERED_ROWS: usize = 8 * TILE_ROWS;
/// Columns are shared out in multiples of this, which is a whole number of panels and of `DOT_ROWS`.
const COLUMN_GRAIN: usize = 8 * DOT_ROWS;
/// The multiplications, times the bytes in an item, that are worth waking a thread for.
const THREAD_WORK: usize = 8 << 20;

/// What products keep between calls.
#[derive(Default)]
pub struct Workspace {
    pub memory: Memory,
    /// A loop that multiplies by one matrix again and again finds the end that it read last in cache.
    backwards: bool,
}

pub unsafe extern "C" fn matmul<S: Isa, T: Float>(
    matrices: *const Matrix,
    scratch: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: the contract of `MatrixFn`, for an instruction set that `routine` found.
    unsafe {
        let (isa, workspace) = (S::assume(), &mut scratch.products);
        let matrices @ &[a, b, c] = Matrix::<T>::arguments(matrices);
        // The products in loops are small, and planning would cost as much as they do.
        let depth = a.columns;
        let small = [c.rows, depth, c.columns].iter().all(|extent| (1..=SMALL).contains(extent));
        let (product, lanes) =
            (Product { a, b, c: c.dense(), accumulate: false }, T::Native::<S>::LEN);
        let by_row = small && b.column_stride == 1;
        let by_column = small && a.column_stride == 1 && b.row_stride == 1;
        let near_and_brief = || is_near(b) && useful_threads(c, depth, threads) == 1;
        if by_row && c.rows == 1 && c.columns >= lanes {
            workspace.backwards ^= !is_near(b);
            tiles::row(isa, product, workspace.backwards);
        } else if by_column && c.columns == 1 && depth >= lanes {
            tiles::dots(isa, &matrices[0], b.data, c.data);
        } else if by_row && c.rows > 2 && c.columns > 1 && near_and_brief() {
            tiles::block(isa, &product, false);
        } else {
            return planned(isa, matrices, workspace, threads).is_some();
        }
    }
    true
}

/// `c = a b`, for any shapes and layouts.
#[inline(never)]
unsafe fn planned<S: Isa, T: Float>(
    isa: S,
    &[a, b, c]: &[Matrix<T>; 3],
    workspace: &mut Workspace,
    threads: usize,
) -> Option<()> {
    let (c, lanes) = (c.dense(), T::Native::<S>::LEN);
    // A single column is a single row of the transposed product.
    let (x, w) = if c.columns == 1 { (b.transposed(), a.transposed()) } else { (a, b) };
    let out = Matrix::row_major(c.data, x.rows, w.columns, w.columns);
    // SAFETY: the caller's matrices are valid.
    unsafe {
        if c.rows == 0 || c.columns == 0 || a.columns == 0 {
            (0..c.rows * c.columns).for_each(|i| *c.data.add(i) = T::default());
        } else if x.rows <= 4 && w.row_stride == 1 && w.rows >= lanes {
            by_dots(isa, x, w, out, workspace, threads)?;
        } else if x.rows <= 2 && w.column_stride == 1 && w.columns >= lanes {
            by_rows(isa, x, w, out, workspace, threads);
        } else if (a.data, a.rows, a.row_stride, a.column_stride)
            == (b.data, b.columns, b.column_stride, b.row_stride)
        {
            upper_products(a.transposed(), c, &mut |parts| {
                by_blocks(isa, parts, false, workspace, threads)
            })?;
            mirror(c);
        } else {
            by_blocks(isa, [a, b, c], false, workspace, threads)?;
        }
    }
    Some(())
}

/// Has `multiply` work on the blocks of `[aᵀ, a, c]` that cover the upper triangle of `c`.
pub fn upper_products<T: Float>(
    a: Matrix<T>,
    c: Matrix<T>,
    multiply: &mut dyn FnMut([Matrix<T>; 3]) -> Option<()>,
) -> Option<()> {
    let Some((first, second)) = symmetric_halves(c.rows) else {
        return multiply([a.transposed(), a, c]);
    };
    let (left, right) = (a.columns(first.clone()), a.columns(second.clone()));
    upper_products(left, c.rows(first.clone()).columns(first.clone()), multiply)?;
    multiply([left.transposed(), right, c.rows(first).columns(second.clone())])?;
    upper_products(right, c.rows(second.clone()).columns(second), multiply)
}

fn symmetric_halves(size: usize) -> Option<(Range<usize>, Range<usize>)> {
    let middle = (size / 2).next_multiple_of(8);
    (size > SMALL_SYMMETRIC).then_some((0..middle, middle..size))
}

/// Fills in the blocks that [`upper_products`] has left out.
unsafe fn mirror<T: Float>(c: Matrix<T>) {
    let Some((first, second)) = symmetric_halves(c.rows) else { return };
    let part =
        |rows: &Range<usize>, columns: &Range<usize>| c.rows(rows.clone()).columns(columns.clone());
    // SAFETY: the blocks lie within the caller's matrix, and apart.
    unsafe {
        copy(part(&first, &second).transposed(), part(&second, &first), 1_u8.into());
        mirror(part(&first, &first));
        mirror(part(&second, &second));
    }
}

/// Whether the rows of `matrix`, with any gaps between them, fit in the nearest cache.
#[inline(always)]
fn is_near<T>(matrix: Matrix<T>) -> bool {
    matrix.rows.saturating_mul(matrix.row_stride.unsigned_abs()) <= NEAR_BYTES / size_of::<T>()
}

/// How many of `threads` can help with the result `c`. Reading an operand costs as much as using it
/// for several rows.
#[inline(always)]
fn useful_threads<T>(c: Matrix<T>, depth: usize, threads: usize) -> usize {
    let work = (c.rows.max(8) * c.columns).saturating_mul(depth);
    (work / (THREAD_WORK / size_of::<T>())).min(threads).max(1)
}

/// Calls `work` on ranges of the columns of `c`, which is a few rows of a product.
#[inline(always)]
unsafe fn share_columns<T>(
    c: Matrix<T>,
    depth: usize,
    threads: usize,
    work: impl Fn(Range<usize>) + Copy,
) {
    let columns = c.columns;
    match useful_threads(c, depth, threads) {
        1 => work(0..columns),
        threads => {
            let grains = (columns / COLUMN_GRAIN).max(1);
            // No more ranges than threads, since long runs of memory stream best.
            let tasks = grains.min(threads);
            let edge = move |task| {
                if task == tasks { columns } else { grains * task / tasks * COLUMN_GRAIN }
            };
            // SAFETY: the ranges are apart.
            unsafe { share(threads, tasks, &move |_, task| work(edge(task)..edge(task + 1))) }
        }
    }
}

/// `c = a b` for few rows, where the columns of `b` are contiguous.
#[inline(always)]
unsafe fn by_dots<S: Isa, T: Float>(
    isa: S,
    mut a: Matrix<T>,
    b: Matrix<T>,
    c: Matrix<T>,
    workspace: &mut Workspace,
    threads: usize,
) -> Option<()> {
    // SAFETY: the caller's matrices are valid, and the copy has its room.
    unsafe {
        if a.column_stride != 1 {
            let room = workspace.memory.reserve(a.rows * a.columns)?;
            let dense = Matrix { data: room, ..a }.dense();
            copy(a, dense, 1_u8.into());
            a = dense;
        }
        share_columns(
            c,
            a.columns,
            threads,
            #[inline(always)]
            move |columns| {
                // Later rows find a few columns still in cache.
                let together = if a.rows == 1 { columns.len() } else { DOT_ROWS };
                for some in pieces(columns.len(), together) {
                    let part = b.columns(columns.clone()).columns(some.clone()).transposed();
                    for row in 0..a.rows {
                        tiles::dots(
                            isa,
                            &part,
                            a.at(row, 0),
                            c.at(row, columns.start + some.start),
                        );
                    }
                }
            },
        );
    }
    Some(())
}

/// `c = a b` for few rows, where the rows of `b` are contiguous.
#[inline(always)]
unsafe fn by_rows<S: Isa, T: Float>(
    isa: S,
    a: Matrix<T>,
    b: Matrix<T>,
    c: Matrix<T>,
    workspace: &mut Workspace,
    threads: usize,
) {
    workspace.backwards ^= !is_near(b);
    let cached = b.rows.saturating_mul(b.columns) <= PACKED_BYTES / size_of::<T>();
    let (step, backwards) =
        if cached { (b.rows, workspace.backwards) } else { (streamed_depth(b), false) };
    // SAFETY: the parts lie within the caller's matrices.
    unsafe {
        share_columns(
            c,
            a.columns,
            threads,
            #[inline(always)]
            move |columns| {
                for depths in pieces(b.rows, step) {
                    for row in 0..a.rows {
                        let part = Product {
                            a: a.rows(row..row + 1).columns(depths.clone()),
                            b: b.rows(depths.clone()).columns(columns.clone()),
                            c: c.rows(row..row + 1).columns(columns.clone()),
                            accumulate: depths.start > 0,
                        };
                        tiles::row(isa, part, backwards);
                    }
                }
            },
        );
    }
}

/// How many rows of `b` to read side by side when it is not packed: few enough to be prefetched.
fn streamed_depth<T>(b: Matrix<T>) -> usize {
    (NEAR_BYTES / size_of::<T>() / b.row_stride.unsigned_abs().max(1)).max(8)
}

/// `c = a b`, or `c -= a b`, for any layout of `a` and `b`. No extent is 0.
#[inline(never)]
pub unsafe fn by_blocks<S: Isa, T: Float>(
    isa: S,
    [a, b, c]: [Matrix<T>; 3],
    subtract: bool,
    workspace: &mut Workspace,
    threads: usize,
) -> Option<()> {
    let threads = useful_threads(c, a.columns, threads);
    // Packing is also what negates.
    let pack = subtract || b.column_stride != 1 || !(is_near(b) || c.rows <= 2 * TILE_ROWS);
    let depth = a.columns.min(if pack { PACKED_DEPTH } else { streamed_depth(b) });
    let gather = a.column_stride != 1 && c.columns > COLUMN_GRAIN && !is_near(a.transposed());

    // Each task is a rectangle of `c`. One that packs needs enough rows to repay that.
    let even = |total: usize, parts: usize, grain| total.div_ceil(parts).next_multiple_of(grain);
    let bands = if threads == 1 { 1 } else { (c.rows / (32 * TILE_ROWS)).clamp(1, 4 * threads) };
    let slabs = (c.columns * depth * size_of::<T>()).div_ceil(PACKED_BYTES);
    let slabs = if bands < threads { slabs.next_multiple_of(threads) } else { slabs };
    let (height, width) = (even(c.rows, bands, TILE_ROWS), even(c.columns, slabs, COLUMN_GRAIN));
    let (bands, slabs) = (c.rows.div_ceil(height), c.columns.div_ceil(width));

    let packed_room = if pack { depth * width } else { 0 };
    let room = packed_room + if gather { depth * GATHERED_ROWS } else { 0 };
    let memory: *mut T = workspace.memory.reserve(room * threads)?;
    // SAFETY: the parts lie within the caller's matrices, and each thread has its own room.
    let work = |thread: usize, task: usize| unsafe {
        let (top, left) = (task % bands * height, task / bands * width);
        let (rows, columns) = (top..c.rows.min(top + height), left..c.columns.min(left + width));
        let (a, b, c) =
            (a.rows(rows.clone()), b.columns(columns.clone()), c.rows(rows).columns(columns));
        let memory = memory.add(thread * room);
        for depths in pieces(a.columns, depth) {
            let (a, mut b) = (a.columns(depths.clone()), b.rows(depths.clone()));
            if pack {
                b = pack_panels(b, Panels::new::<S, T>(b.columns), subtract, memory);
            }
            for rows in pieces(c.rows, if gather { GATHERED_ROWS } else { c.rows }) {
                let (mut a, c) = (a.rows(rows.clone()), c.rows(rows));
                if gather {
                    let room = Matrix::row_major(
                        memory.add(packed_room),
                        a.columns,
                        a.rows,
                        GATHERED_ROWS,
                    );
                    copy(a.transposed(), room, 1_u8.into());
                    a = room.transposed();
                }
                tiles::block(
                    isa,
                    &Product { a, b, c, accumulate: subtract || depths.start > 0 },
                    pack,
                );
            }
        }
    };
    // SAFETY: the rectangles are apart.
    unsafe { share(threads, bands * slabs, &work) };
    Some(())
}

/// Copies the panels of `b` to `room`, one after another, and returns the first.
unsafe fn pack_panels<T: Float>(
    b: Matrix<T>,
    panels: Panels,
    negate: bool,
    room: *mut T,
) -> Matrix<T> {
    let panel = |index| {
        let data = room.wrapping_add(index * b.rows * panels.width());
        Matrix::row_major(data, b.rows, panels.width(), panels.width())
    };
    // Read `b` in the order in which it lies in memory, as far as panels allow.
    for rows in pieces(b.rows, if b.column_stride == 1 { 16 } else { b.rows }) {
        for (index, columns) in panels.ranges().enumerate() {
            let (from, to) =
                (b.rows(rows.clone()).columns(columns), panel(index).rows(rows.clone()));
            // SAFETY: the caller provides room for every panel.
            unsafe { copy(from, to, T::from(if negate { -1_i8 } else { 1 })) };
        }
    }
    panel(0)
}
