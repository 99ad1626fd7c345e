//! Matrix products: which inner loop suits the shapes, and how to cut them up for caches and threads.

use super::kernels::tiles::{self, Panels, Product, TILE_ROWS};
use super::kernels::{DOT_ROWS, copy, dots, pair_dots};
use super::threads::rooms;
use super::{Call, Crew, Memory, View, ViewMut, pieces};
use crate::isa::{Float, Isa};
use fearless_simd::prelude::*;
use smallvec::{SmallVec, smallvec};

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
/// The multiplications that take as long as a simple instruction.
const PRODUCTS_PER_INSTRUCTION: usize = 8;
/// A product with few results is summed in runs of this depth, which threads share.
const RUN_DEPTH: usize = 1 << 13;

/// What products keep between calls.
#[derive(Default)]
pub struct Workspace {
    pub memory: Memory,
    /// A loop that multiplies by one matrix again and again finds the end that it read last in cache.
    backwards: bool,
}

/// `c = a b`.
#[inline(always)]
pub fn matmul<S: Isa, T: Float>(
    Call { isa, scratch, crew }: Call<S>,
    a: View<T>,
    b: View<T>,
    c: ViewMut<T>,
) -> Option<()> {
    // The products in loops are small, and planning would cost as much as they do.
    let (workspace, depth, lanes) = (&mut scratch.products, a.columns, T::Native::<S>::LEN);
    let small = [c.rows, depth, c.columns].iter().all(|extent| (1..=SMALL).contains(extent));
    let by_row = small && b.column_stride == 1;
    let by_column = small && a.column_stride == 1 && b.row_stride == 1;
    if by_row && c.rows == 1 && c.columns >= lanes {
        workspace.backwards ^= !is_near(b);
        tiles::rows::<S, T, 1>(isa, Product { a, b, c, accumulate: false }, workspace.backwards);
    } else if by_column && c.columns == 1 && depth >= lanes {
        dots::<S, T, 1>(isa, b.transposed(), a, c.transposed());
    } else if by_row && c.rows > 2 && c.columns > 1 && is_near(b) && useful_threads(a, b, crew) == 1
    {
        tiles::block(isa, Product { a, b, c, accumulate: false }, false);
    } else {
        return planned(isa, (a, b, c), workspace, crew);
    }
    Some(())
}

/// The operands and the result of a product.
pub type Parts<'a, T> = (View<'a, T>, View<'a, T>, ViewMut<'a, T>);

/// `c = a b`, for any shapes and layouts.
#[inline(never)]
fn planned<S: Isa, T: Float>(
    isa: S,
    (a, b, mut c): Parts<T>,
    workspace: &mut Workspace,
    crew: &Crew,
) -> Option<()> {
    if c.rows == 0 || c.columns == 0 {
        return Some(());
    } else if a.columns == 0 {
        c.fill(T::default());
        return Some(());
    }
    // A single column is a single row of the transposed product.
    let (lanes, out) = (T::Native::<S>::LEN, c.view_mut());
    let (x, w, out) = match out.columns {
        1 => (b.transposed(), a.transposed(), out.transposed()),
        _ => (a, b, out),
    };
    if x.rows == 1 && w.columns == 1 && x.columns > RUN_DEPTH {
        by_runs(isa, (x, w, out), workspace, crew)?;
    } else if x.rows <= 4 && w.row_stride == 1 && w.rows >= lanes {
        by_dots(isa, (x, w, out), workspace, crew)?;
    } else if x.rows == 2 && w.columns == 2 {
        by_runs(isa, (x, w, out), workspace, crew)?;
    } else if x.rows == 1 && w.column_stride == 1 && w.columns >= lanes {
        by_rows::<S, T, 1>(isa, (x, w, out), workspace, crew)?;
    } else if x.rows == 2 && w.column_stride == 1 && w.columns >= lanes {
        by_rows::<S, T, 2>(isa, (x, w, out), workspace, crew)?;
    } else if (a.data, a.rows, a.row_stride, a.column_stride)
        == (b.data, b.columns, b.column_stride, b.row_stride)
    {
        upper_products(b, c.view_mut(), &mut |parts| {
            by_blocks(isa, parts, false, workspace, crew)
        })?;
        mirror(c);
    } else {
        by_blocks(isa, (a, b, c), false, workspace, crew)?;
    }
    Some(())
}

/// Has `multiply` work on the blocks of `(aᵀ, a, c)` that cover the upper triangle of `c`.
pub fn upper_products<T: Float>(
    a: View<T>,
    c: ViewMut<T>,
    multiply: &mut dyn FnMut(Parts<T>) -> Option<()>,
) -> Option<()> {
    let Some(middle) = symmetric_middle(c.rows) else { return multiply((a.transposed(), a, c)) };
    let ((left, right), [first, corner, _, second]) = (a.split_columns(middle), c.quarters(middle));
    upper_products(left, first, multiply)?;
    multiply((left.transposed(), right, corner))?;
    upper_products(right, second, multiply)
}

fn symmetric_middle(size: usize) -> Option<usize> {
    (size > SMALL_SYMMETRIC).then_some((size / 2).next_multiple_of(8))
}

/// Fills in the blocks that [`upper_products`] has left out.
fn mirror<T: Float>(c: ViewMut<T>) {
    let Some(middle) = symmetric_middle(c.rows) else { return };
    let [first, above, below, second] = c.quarters(middle);
    copy(above.view().transposed(), below, 1_u8.into());
    mirror(first);
    mirror(second);
}

/// Whether the rows of `matrix`, with any gaps between them, fit in the nearest cache.
#[inline(always)]
fn is_near<T>(matrix: View<T>) -> bool {
    matrix.rows.saturating_mul(matrix.row_stride.unsigned_abs()) <= NEAR_BYTES / size_of::<T>()
}

/// How many threads can help with `a b`. Reading an operand costs as much as using it for
/// several rows.
#[inline(always)]
fn useful_threads<T>(a: View<T>, b: View<T>, crew: &Crew) -> usize {
    let work = (a.rows.max(8) * b.columns).saturating_mul(a.columns);
    (work / (THREAD_WORK / size_of::<T>())).min(crew.threads).max(1)
}

/// Calls `work` on runs of the columns of `b` and `c`, which is a few rows of a product.
#[inline(always)]
fn share_columns<T: Float>(
    (a, b, c): Parts<T>,
    crew: &Crew,
    work: &(dyn Fn(View<T>, ViewMut<T>) + Sync),
) -> Option<()> {
    match useful_threads(a, b, crew) {
        1 => work(b, c),
        threads => {
            // No more runs than threads, since long runs of memory stream best.
            let width = c.columns.div_ceil(threads).next_multiple_of(COLUMN_GRAIN);
            // The last is never narrower than a vector.
            let (mut b, mut c) = (b.transposed(), c.transposed());
            let runs = (0..c.rows.saturating_sub(COLUMN_GRAIN) / width + 1).map(|_| {
                let count = if c.rows < width + COLUMN_GRAIN { c.rows } else { width };
                (b.take_rows(count).transposed(), c.take_rows(count).transposed())
            });
            crew.share(threads, runs, &|(b, c), _| {
                work(b, c);
                Some(())
            })?;
        }
    }
    Some(())
}

/// `c = a b` for few rows, where the columns of `b` are contiguous.
#[inline(always)]
fn by_dots<S: Isa, T: Float>(
    isa: S,
    (a, b, c): Parts<T>,
    workspace: &mut Workspace,
    crew: &Crew,
) -> Option<()> {
    let a = match a.column_stride {
        1 => a,
        _ => gathered(a, workspace.memory.reserve(a.rows * a.columns)?),
    };
    share_columns((a, b, c), crew, &|b, c| {
        // Later rows find a few columns still in cache.
        let together = if a.rows <= 2 { c.columns } else { DOT_ROWS };
        for (columns, c) in c.slabs(together) {
            let b = b.columns(columns).transposed();
            for (rows, c) in c.bands(2) {
                match rows.len() {
                    1 => dots::<S, T, 1>(isa, a.rows(rows), b, c),
                    _ => dots::<S, T, 2>(isa, a.rows(rows), b, c),
                }
            }
        }
    })
}

/// A dense copy of `from`.
fn gathered<'a, T: Float>(from: View<T>, room: &'a mut [T]) -> View<'a, T> {
    copy(from, ViewMut::new(room, from.rows, from.columns, from.columns), 1_u8.into());
    View::new(room, from.rows, from.columns, from.columns)
}

/// `c = a b` where `c` is one item or two by two, as for two real or complex vectors.
fn by_runs<S: Isa, T: Float>(
    isa: S,
    (a, b, mut c): Parts<T>,
    workspace: &mut Workspace,
    crew: &Crew,
) -> Option<()> {
    let (threads, depth) = (useful_threads(a, b, crew), a.columns.min(RUN_DEPTH));
    let mut sums: SmallVec<[_; 1]> = smallvec![[T::default(); 4]; a.columns.div_ceil(depth)];
    let runs = a.transposed().bands(depth).zip(&mut sums);
    crew.share_among(
        rooms(&mut workspace.memory, threads, 4 * depth)?,
        runs,
        &|room, ((run, x), sum), _| {
            let (first, second) = room.split_at_mut(2 * depth);
            let [x, y] = [(x, first), (b.rows(run), second)].map(|(pairs, room)| {
                pairs
                    .as_slice()
                    .or_else(|| gathered(pairs, room).as_slice())
                    .expect("a copy is dense")
            });
            *sum = pair_dots(isa, x, y);
            Some(())
        },
    )?;
    let total = |k: usize| sums.iter().fold(T::default(), |total, sum| total + sum[k]);
    match c.rows {
        // The items of the vectors were taken in pairs.
        1 => c[(0, 0)] = total(0) + total(3),
        _ => (0..4).for_each(|k| c[(k / 2, k % 2)] = total(k)),
    }
    Some(())
}

/// `c = a b` for one or two `ROWS`, where the rows of `b` are contiguous.
#[inline(always)]
fn by_rows<S: Isa, T: Float, const ROWS: usize>(
    isa: S,
    (a, b, c): Parts<T>,
    workspace: &mut Workspace,
    crew: &Crew,
) -> Option<()> {
    workspace.backwards ^= !is_near(b);
    let cached = b.rows.saturating_mul(b.columns) <= PACKED_BYTES / size_of::<T>();
    let (step, backwards) =
        if cached { (b.rows, workspace.backwards) } else { (streamed_depth(b), false) };
    share_columns((a, b, c), crew, &|b, mut c| {
        for depths in pieces(b.rows, step) {
            let accumulate = depths.start > 0;
            let (a, b, c) = (a.columns(depths.clone()), b.rows(depths), c.view_mut());
            tiles::rows::<S, T, ROWS>(isa, Product { a, b, c, accumulate }, backwards);
        }
    })
}

/// How many rows of `b` to read side by side when it is not packed: few enough to be prefetched.
fn streamed_depth<T>(b: View<T>) -> usize {
    (NEAR_BYTES / size_of::<T>() / b.row_stride.unsigned_abs().max(1)).max(8)
}

/// `c = a b`, or `c -= a b`, for any layout of `a` and `b`. No extent is 0.
#[inline(never)]
pub fn by_blocks<S: Isa, T: Float>(
    isa: S,
    (a, b, c): Parts<T>,
    subtract: bool,
    workspace: &mut Workspace,
    crew: &Crew,
) -> Option<()> {
    let threads = useful_threads(a, b, crew);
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
    let threads = threads.min(c.rows.div_ceil(height) * c.columns.div_ceil(width));
    let tasks = c.slabs(width).flat_map(move |(columns, slab)| {
        slab.bands(height).map(move |(rows, c)| (a.rows(rows), b.columns(columns.clone()), c))
    });

    let packed_room = if pack { depth * width } else { 0 };
    let room = packed_room + if gather { depth * GATHERED_ROWS } else { 0 };
    crew.share_among(
        rooms(&mut workspace.memory, threads, room)?,
        tasks,
        &|room, (a, b, mut c), crew| {
            let (packed_room, gathered_room) = room.split_at_mut(packed_room);
            for depths in pieces(a.columns, depth) {
                crew.spend(c.rows * depths.len() * c.columns / PRODUCTS_PER_INSTRUCTION)?;
                let accumulate = subtract || depths.start > 0;
                let (a, mut b) = (a.columns(depths.clone()), b.rows(depths));
                if pack {
                    b = pack_panels(b, Panels::new::<S, T>(b.columns), subtract, packed_room);
                }
                for rows in pieces(c.rows, if gather { GATHERED_ROWS } else { c.rows }) {
                    let (mut a, c) = (a.rows(rows.clone()), c.view_mut().rows(rows));
                    if gather {
                        a = gathered(a.transposed(), gathered_room).transposed();
                    }
                    tiles::block(isa, Product { a, b, c, accumulate }, pack);
                }
            }
            Some(())
        },
    )
}

/// Copies the panels of `b` to `room`, one below another.
fn pack_panels<'a, T: Float>(
    b: View<T>,
    panels: Panels,
    negate: bool,
    room: &'a mut [T],
) -> View<'a, T> {
    let (height, width) = (b.rows * panels.count(), panels.width());
    let mut packed = ViewMut::new(room, height, width, width);
    // Read `b` in the order in which it lies in memory, as far as panels allow.
    for rows in pieces(b.rows, if b.column_stride == 1 { 16 } else { b.rows }) {
        for (index, columns) in panels.ranges().enumerate() {
            let (from, top) = (b.rows(rows.clone()).columns(columns), index * b.rows);
            let to = packed.view_mut().rows(top + rows.start..top + rows.end);
            copy(from, to.columns(0..from.columns), T::from(if negate { -1_i8 } else { 1 }));
        }
    }
    View::new(room, height, width, width)
}
