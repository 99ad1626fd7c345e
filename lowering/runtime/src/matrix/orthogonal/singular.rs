//! Singular values and vectors, by Demmel and Kahan's iteration on two diagonals.

use super::reflect::{Reflections, reflection};
use super::rotate::{Frame, Rotation};
use super::{
    MOST_SWEEPS, NEGLIGIBLE, PARTS, ROUNDING, Sheet, Solver, add_multiple, fill_with_nan,
    rising_order, sum_over_rows, sweep,
};
use crate::isa::{Isa, with_isa};
use crate::matrix::Matrix;
use fearless_simd::prelude::*;

/// The relative accuracy that each singular value of the two diagonals is found to.
const TOLERANCE: f64 = 98.7 * ROUNDING;

impl<S: Isa> Solver<'_, S> {
    pub(super) unsafe fn singular(
        &mut self,
        a: Matrix<f64>,
        values: Matrix<f64>,
        factors: Option<[Matrix<f64>; 2]>,
    ) -> Option<()> {
        let (a, vectors) = match a.rows >= a.columns {
            true => (a, factors.map(|[left, right]| [left, right.transposed()])),
            false => (a.transposed(), factors.map(|[left, right]| [right.transposed(), left])),
        };
        let size = a.columns;
        // SAFETY: the caller's matrices are valid, and the results have the routine's shapes.
        unsafe {
            let mut columns = Sheet::copy_of(a.transposed())?;
            let scale = columns.normalise();
            // A tall matrix is first reflected into a square one.
            let (columns, shortening) = if a.rows >= size * 11 / 6 {
                let mut upper = Sheet::zeros(size, size)?;
                let reflections = self.triangulate(columns, &mut upper)?;
                (upper, Some(reflections))
            } else {
                (columns, None)
            };
            let (mut d, mut e, sides) = bidiagonal(self.isa, columns, self.threads)?;
            let mut frame = |side: usize| {
                let count =
                    |all: [Matrix<f64>; 2]| all[side].columns.min(sides[side].normals.view.columns);
                let basis = vectors.map(|all| self.basis(&sides[side], count(all)).ok_or(()));
                Frame::new(self.isa, basis.transpose().ok()?, self.threads)
            };
            let mut frames = [frame(0)?, frame(1)?];
            if scale.is_infinite() || !diagonalise(&mut d, &mut e, &mut frames) {
                fill_with_nan(factors.into_iter().flatten().chain([values]));
                return Some(());
            }
            let order = rising_order(&d.iter().map(|value| -value.abs()).collect::<Vec<_>>());
            (0..size).for_each(|k| *values.at(0, k) = d[order[k]].abs() * scale);
            let (Some(vectors), [Some(mut left), Some(mut right)]) =
                (vectors, frames.map(Frame::finish))
            else {
                return Some(());
            };
            (0..size).filter(|&k| d[k] < 0.0).for_each(|k| super::divide(right.row(k), -1.0));
            if let Some(shortening) = shortening {
                let mut long = Sheet::zeros(vectors[0].columns, a.rows)?;
                (0..size).for_each(|k| long.row(k)[..size].copy_from_slice(left.row(k)));
                (size..long.view.rows).for_each(|k| long.row(k)[k] = 1.0);
                self.reflect(&shortening, 0..size, true, long.view)?;
                left = long;
            }
            left.write_columns(&order, vectors[0])?;
            right.write_columns(&order, vectors[1])
        }
    }
}

/// Reflects a matrix that is not wide from the left and the right in turn, until there is only a
/// diagonal and what lies above it. Each column is fetched once for both reflections.
fn bidiagonal<S: Isa>(
    isa: S,
    a: Sheet,
    threads: usize,
) -> Option<(Vec<f64>, Vec<f64>, [Reflections; 2])> {
    let matrix @ Matrix { rows: size, columns: length, .. } = a.view;
    let (mut diagonal, mut above, mut weights) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let (across, sums) = (Sheet::zeros(size, size)?, Sheet::zeros(PARTS, length)?);
    // Column `j` still owes the subtraction of `owed[j] * debt`.
    let (mut owed, mut debts) = (vec![0.0; size], Sheet::zeros(1, length)?);
    for k in 0..size {
        // SAFETY: these are separate rows of our own sheets, and each column after `k` has one task.
        unsafe {
            matrix.slice(k, 0..k).fill(0.0);
            let (normal, debt) = (matrix.slice(k, k..length), &mut debts.row(0)[k..]);
            add_multiple(isa, normal, -owed[k], debt);
            let (value, weight) = reflection(isa, normal);
            diagonal.push(value);
            weights[0].push(weight);
            if k + 1 == size {
                break;
            }
            sum_over_rows(isa, (k + 1..size, length - k), sums.view, threads, &|j, sum| {
                let (column, normal, debt, owed) =
                    (matrix.slice(j, k..length), &*normal, &*debt, -owed[j]);
                *across.view.at(k, j) = with_isa!(isa, {
                    let along = sweep(
                        isa,
                        [&mut *column],
                        [debt, normal],
                        #[inline(always)]
                        |[item], [debt, normal], total| {
                            *item = debt.mul_add(owed, *item);
                            *total = item.mul_add(normal, *total);
                        },
                    );
                    let (factor, top) = (-weight * along, column[0] - weight * along);
                    // The next normal's first item is 1, and the others are a multiple of `top`.
                    let share = if j == k + 1 { 0.0 } else { top };
                    sweep(
                        isa,
                        [column, &mut sum[k..]],
                        [normal],
                        #[inline(always)]
                        |[item, sum], [normal], _| {
                            *item = normal.mul_add(factor, *item);
                            *sum = item.mul_add(share, *sum);
                        },
                    );
                    top
                });
            });
            let row = across.view.slice(k, k + 1..size);
            let (first, (value, weight)) = (row[0], reflection(isa, row));
            above.push(value);
            weights[1].push(weight);
            debt.copy_from_slice(matrix.slice(k + 1, k..length));
            let factor = if weight == 0.0 { 0.0 } else { 1.0 / (first - value) };
            add_multiple(isa, debt, factor, sums.view.slice(0, k..length));
            owed[k + 1..].iter_mut().zip(row).for_each(|(owed, item)| *owed = weight * *item);
        }
    }
    let [left, right] = weights;
    let sides = [
        Reflections { normals: a, weights: left, lag: 0 },
        Reflections { normals: across, weights: right, lag: 1 },
    ];
    Some((diagonal, above, sides))
}

/// For each position of a block, a bound on the least singular value of what ends there.
fn lower_bounds(d: &[f64], e: &[f64]) -> impl Iterator<Item = f64> {
    let next = |bound: &mut f64, (d, e): (&f64, &f64)| {
        *bound = if *bound == 0.0 { 0.0 } else { d.abs() * (*bound / (*bound + e.abs())) };
        Some(*bound)
    };
    [d[0].abs()].into_iter().chain(d[1..].iter().zip(e).scan(d[0].abs(), next))
}

/// Rotates until `d` holds the singular values, but for their signs, of the matrix with `e` above
/// it. False if that fails.
fn diagonalise<S: Isa>(d: &mut [f64], e: &mut [f64], frames: &mut [Frame<S>; 2]) -> bool {
    let Some(mut last) = d.len().checked_sub(1) else { return true };
    let (size, least) = (d.len() as f64, lower_bounds(d, e).fold(f64::INFINITY, f64::min));
    let threshold = (TOLERANCE * least / size.sqrt()).max(NEGLIGIBLE);
    let (mut sweeps, mut previous, mut mirrored) = (MOST_SWEEPS * d.len(), usize::MAX, false);
    while last > 0 {
        let first = e[..last].iter().rposition(|e| e.abs() <= threshold).map_or(0, |k| k + 1);
        let (d, e) = (&mut d[first..=last], &mut e[first..last]);
        if let [a, c] = d {
            let rotations;
            (*a, *c, rotations) = diagonalise_pair(*a, e[0], *c);
            (0..2).for_each(|side| frames[side].rotate([first, last], rotations[side]));
        }
        if d.len() <= 2 {
            last = first.saturating_sub(1);
            continue;
        }
        // Values are found at the small end of a graded matrix, which is brought to the back.
        if last < previous {
            mirrored = d[0].abs() < d[e.len()].abs();
        }
        let mirror = |d: &mut [f64], e: &mut [f64]| {
            if mirrored {
                d.reverse();
                e.reverse();
            }
        };
        let row = |k: usize| if mirrored { last - k } else { first + k };
        mirror(d, e);
        improve(d, e, size, |side, k, rotation| {
            frames[side ^ usize::from(mirrored)].rotate([row(k), row(k + 1)], rotation);
        });
        mirror(d, e);
        (previous, sweeps) = (first, sweeps - 1);
        if sweeps == 0 {
            return false;
        }
    }
    true
}

/// Splits a block where that is harmless, or else makes a QR step from its first row to its last.
/// `rotate` is told the side, 0 for the left, and the first of two neighbouring vectors.
fn improve(
    d: &mut [f64],
    e: &mut [f64],
    size: f64,
    mut rotate: impl FnMut(usize, usize, Rotation),
) {
    let (last, mut least) = (e.len(), f64::INFINITY);
    let splits = |(k, bound): (usize, f64)| {
        least = least.min(bound);
        (e.get(k)?.abs() <= TOLERANCE * bound).then_some(k)
    };
    let at_end = (e[last - 1].abs() <= TOLERANCE * d[last].abs()).then_some(last - 1);
    if let Some(k) = at_end.or_else(|| lower_bounds(d, e).enumerate().find_map(splits)) {
        e[k] = 0.0;
        return;
    }
    let largest = d.iter().chain(&*e).fold(0.0, |largest, item| item.abs().max(largest));
    let shift = diagonalise_pair(d[last - 1], e[last - 1], d[last]).1.abs();
    // A shift would swamp the smallest values. Without one, nothing is subtracted.
    if 100.0 * size * least <= largest || shift * shift < ROUNDING * d[0] * d[0] {
        let [mut left, mut right] = [Rotation { cos: 1.0, sin: 0.0 }; 2];
        for k in 0..last {
            let image;
            (right, image) = Rotation::clearing(d[k] * right.cos, e[k]);
            if k > 0 {
                e[k - 1] = left.sin * image;
            }
            (left, d[k]) = Rotation::clearing(left.cos * image, d[k + 1] * right.sin);
            rotate(1, k, right);
            rotate(0, k, left);
        }
        (d[last], e[last - 1]) = (d[last] * right.cos * left.cos, d[last] * right.cos * left.sin);
        return;
    }
    let (mut lead, mut bulge) = ((d[0].abs() - shift) * (d[0].signum() + shift / d[0]), e[0]);
    for k in 0..last {
        let (right, image) = Rotation::clearing(lead, bulge);
        if k > 0 {
            e[k - 1] = image;
        }
        let (corner, above) = right.apply(d[k], e[k]);
        let left;
        (left, d[k]) = Rotation::clearing(corner, right.sin * d[k + 1]);
        (lead, d[k + 1]) = left.apply(above, right.cos * d[k + 1]);
        if let Some(next) = e.get_mut(k + 1) {
            (bulge, *next) = (left.sin * *next, left.cos * *next);
        }
        rotate(1, k, right);
        rotate(0, k, left);
    }
    e[last - 1] = lead;
}

/// The singular values of `[[a, b], [0, c]]` with signs, the larger first, and the rotations to its
/// left and right vectors. `b` is not 0.
fn diagonalise_pair(a: f64, b: f64, c: f64) -> (f64, f64, [Rotation; 2]) {
    if a.abs() < c.abs() {
        let (large, small, [left, right]) = diagonalise_pair(c, b, a);
        return (large, small, [right, left].map(|it| Rotation { cos: it.sin, sin: it.cos }));
    }
    let (sum, difference) = (a.abs() + c.abs(), a.abs() - c.abs());
    let (outer, inner) = (sum.hypot(b), difference.hypot(b));
    let large = (outer + inner) / 2.0;
    // The right vector is along `(a b, large² - a²)`, here without cancellation.
    let rise = (b / (outer + sum) + b / (inner + difference)) * (large + a.abs()) / 2.0;
    let right = Rotation::clearing(a, rise).0;
    let (left, large) = Rotation::clearing(right.apply(a, b).0, c * right.sin);
    (large, a / large * c, [left, right])
}
