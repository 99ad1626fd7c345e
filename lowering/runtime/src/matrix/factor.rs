//! Linear systems and Cholesky factors. Both halve their problem until it is small, so that nearly
//! all the arithmetic is in matrix products.

use super::kernels::copy;
use super::memory::spread_stride;
use super::product::{Parts, Workspace, by_blocks, upper_products};
use super::{Call, Crew, Memory, Scratch, View, ViewMut};
use crate::isa::{Float, Isa};
use std::ops::Range;

/// Up to this size, plain loops beat products.
const SMALL: usize = 8;

/// A triangular system of this many multiplications is worth sharing among threads.
const SHARED_WORK: usize = 1 << 20;

/// [`by_blocks`], subtracting. All that depends on the instruction set is behind this.
type Subtract<'a, T> = dyn Fn(Parts<T>, &mut Workspace, &Crew) -> Option<()> + Sync + 'a;

/// The matrix products of one thread, which may bring in others.
struct Products<'a, T> {
    by_blocks: &'a Subtract<'a, T>,
    workspace: &'a mut Workspace,
    crew: &'a Crew<'a>,
}

impl<T: Float> Products<'_, T> {
    /// Calls `work` with the products of `call`, and the rest of its memory.
    fn lend<S: Isa>(
        Call { isa, scratch: Scratch { items, products: workspace, .. }, crew }: Call<S>,
        work: impl FnOnce(&mut Products<T>, &mut Memory) -> Option<()>,
    ) -> Option<()> {
        let by_blocks: &Subtract<T> =
            &move |parts, workspace, crew| by_blocks(isa, parts, true, workspace, crew);
        work(&mut Products { by_blocks, workspace, crew }, items)
    }

    /// Performs `c -= a b` on `(a, b, c)`, or gives up.
    fn subtract(&mut self, parts: Parts<T>) -> Option<()> {
        (self.by_blocks)(parts, self.workspace, self.crew)
    }
}

pub fn solve<S: Isa, T: Float>(
    call: Call<S>,
    a: View<T>,
    b: View<T>,
    mut x: ViewMut<T>,
    mut pivots: ViewMut<T>,
) -> Option<()> {
    copy(b, x.view_mut(), 1_u8.into());
    Products::lend(call, |products, memory| {
        let lu = working_copy(a, memory, products.crew)?;
        Elimination { lu, x: x.view_mut(), pivots: pivots.row_mut(0) }.solve(products)
    })
}

/// Works on the transpose, where the long runs of arithmetic go along rows.
pub fn cholesky<S: Isa, T: Float>(call: Call<S>, a: View<T>, mut lower: ViewMut<T>) -> Option<()> {
    Products::lend(call, |products, memory| {
        let mut upper = working_copy(a.transposed(), memory, products.crew)?;
        upper_factor(upper.view_mut(), products)?;
        copy_shared(upper.view().transposed(), lower.view_mut(), products.crew)?;
        (0..lower.rows).for_each(|row| lower.row_mut(row)[row + 1..].fill(T::default()));
        Some(())
    })
}

/// As [`copy`], with long runs of rows shared among threads.
fn copy_shared<T: Float>(from: View<T>, to: ViewMut<T>, crew: &Crew) -> Option<()> {
    let run = SHARED_WORK.div_ceil(16 * from.columns.max(1)).next_multiple_of(16);
    crew.share(crew.threads, to.bands(run), &|(rows, to), crew| {
        copy(from.rows(rows.clone()), to, 1_u8.into());
        crew.spend(rows.len() * from.columns)
    })
}

/// A copy of the square `from`.
fn working_copy<'a, T: Float>(
    from: View<T>,
    memory: &'a mut Memory,
    crew: &Crew,
) -> Option<ViewMut<'a, T>> {
    let (size, stride) = (from.rows, spread_stride::<T>(from.rows));
    let mut to = ViewMut::new(memory.reserve(size.checked_mul(stride)?)?, size, size, stride);
    copy_shared(from, to.view_mut(), crew)?;
    Some(to)
}

/// About half of `size`, and a multiple of `SMALL`.
fn half(size: usize) -> usize {
    (size / 2).next_multiple_of(SMALL)
}

#[inline(always)]
fn subtract_multiple<T: Float>(row: &mut [T], factor: T, other: &[T]) {
    row.iter_mut().zip(other).for_each(|(item, &other)| *item -= factor * other);
}

/// Gaussian elimination, which leaves both triangular factors in `lu`.
struct Elimination<'a, T> {
    lu: ViewMut<'a, T>,
    /// Its rows are exchanged along with those of `lu`.
    x: ViewMut<'a, T>,
    pivots: &'a mut [T],
}

impl<T: Float> Elimination<'_, T> {
    fn solve(mut self, products: &mut Products<T>) -> Option<()> {
        self.eliminate(0..self.lu.rows, products)?;
        if self.x.columns > 0 {
            substitute(self.lu.view(), true, self.x.view_mut(), products)?;
            // Turned by half a circle, the upper triangle is a lower one.
            let turned = self.lu.view().upside_down().transposed().upside_down().transposed();
            substitute(turned, false, self.x.upside_down(), products)?;
        }
        Some(())
    }

    /// `columns`, from the diagonal down.
    fn panel(&mut self, columns: Range<usize>) -> ViewMut<'_, T> {
        self.lu.view_mut().split_rows(columns.start).1.columns(columns)
    }

    /// Factorises the panel of `columns`.
    fn eliminate(&mut self, columns: Range<usize>, products: &mut Products<T>) -> Option<()> {
        if columns.len() <= SMALL {
            columns.clone().for_each(|k| self.step(k..columns.end));
            return Some(());
        }
        let left = half(columns.len());
        self.eliminate(columns.start..columns.start + left, products)?;
        let [lower, mut corner, below, rest] = self.panel(columns.clone()).quarters(left);
        substitute(lower.view(), true, corner.view_mut(), products)?;
        products.subtract((below.view(), corner.view(), rest))?;
        self.eliminate(columns.start + left..columns.end, products)
    }

    /// Eliminates the first of `columns` from the others.
    fn step(&mut self, columns: Range<usize>) {
        let (k, lu) = (columns.start, self.lu.view());
        let size = |row| lu[(row, k)].into().abs();
        let (mut best, mut largest) = (k, size(k));
        for row in k + 1..lu.rows {
            if size(row) > largest {
                (best, largest) = (row, size(row));
            }
        }
        let pivot = lu[(best, k)];
        self.pivots[k] = if best == k { pivot } else { -pivot };
        self.lu.swap_rows(k, best);
        self.x.swap_rows(k, best);
        if pivot != T::default() {
            let (top, mut below) = self.panel(columns).split_rows(1);
            for row in 0..below.rows {
                let row = below.row_mut(row);
                let factor = row[0] / pivot;
                row[0] = factor;
                subtract_multiple(&mut row[1..], factor, &top.row(0)[1..]);
            }
        }
    }
}

/// Replaces `x` with the solution of `lower y = x`. The diagonal is taken as ones if `unit`.
fn substitute<T: Float>(
    lower: View<T>,
    unit: bool,
    mut x: ViewMut<T>,
    products: &mut Products<T>,
) -> Option<()> {
    let slabs = products.crew.threads.min(x.columns / (4 * SMALL));
    if slabs > 1 && (x.rows * x.rows).saturating_mul(x.columns) >= SHARED_WORK {
        let (by_blocks, width) = (products.by_blocks, x.columns.div_ceil(slabs));
        return products.crew.share(slabs, x.slabs(width), &|(_, slab), crew| {
            let own = &mut Products { by_blocks, workspace: &mut Workspace::default(), crew };
            substitute(lower, unit, slab, own)
        });
    }
    if x.rows > SMALL {
        let mut top = x.take_rows(half(x.rows));
        let [first, _, below, second] = lower.quarters(top.rows);
        substitute(first, unit, top.view_mut(), products)?;
        products.subtract((below, top.view(), x.view_mut()))?;
        return substitute(second, unit, x, products);
    }
    for i in 0..x.rows {
        let (solved, mut rest) = x.view_mut().split_rows(i);
        let row = rest.row_mut(0);
        (0..i).for_each(|k| subtract_multiple(row, lower[(i, k)], solved.row(k)));
        if !unit {
            let diagonal = lower[(i, i)];
            row.iter_mut().for_each(|item| *item /= diagonal);
        }
    }
    Some(())
}

/// Replaces the upper triangle of `u` with its factor. What is below the diagonal has no effect.
fn upper_factor<T: Float>(mut u: ViewMut<T>, products: &mut Products<T>) -> Option<()> {
    let size = u.rows;
    if size > 2 * SMALL {
        let [mut first, mut corner, _, mut rest] = u.quarters(half(size));
        upper_factor(first.view_mut(), products)?;
        substitute(first.view().transposed(), false, corner.view_mut(), products)?;
        upper_products(corner.view(), rest.view_mut(), &mut |parts| products.subtract(parts))?;
        return upper_factor(rest, products);
    }
    for k in 0..size {
        let mut top = u.take_rows(1);
        let top = top.row_mut(0);
        let square: f64 = top[k].into();
        let root = T::round_from(if square > 0.0 { square.sqrt() } else { f64::NAN });
        top[k] = root;
        top[k + 1..].iter_mut().for_each(|item| *item /= root);
        for (index, row) in (k + 1..size).enumerate() {
            subtract_multiple(&mut u.row_mut(index)[row..], top[row], &top[row..]);
        }
    }
    Some(())
}
