//! Singular values and vectors, by Demmel and Kahan's iteration on two diagonals.

use super::reflect::{Reflections, reflection};
use super::rotate::{Frame, Rotation};
use super::sheet::{PARTS, Sheet, add_multiple, divide, sum_over_rows};
use super::{MOST_SWEEPS, NEGLIGIBLE, ROUNDING, fail, rising_order};
use crate::isa::{Isa, with_isa};
use crate::matrix::{Call, Crew, View, ViewMut, kernels::sweep};
use fearless_simd::prelude::*;

/// The relative accuracy that each singular value of the two diagonals is found to.
const TOLERANCE: f64 = 98.7 * ROUNDING;

pub fn singular<S: Isa>(
    mut call: Call<S>,
    a: View<f64>,
    mut values: ViewMut<f64>,
    factors: Option<[ViewMut<f64>; 2]>,
) -> Option<()> {
    // A wide matrix is transposed, and its factors change places.
    let is_wide = a.rows < a.columns;
    let a = if is_wide { a.transposed() } else { a };
    let counts =
        factors.as_ref().map(|[u, vt]| [if is_wide { vt.rows } else { u.columns }, a.columns]);
    let (size, mut columns) = (a.columns, Sheet::copy_of(a.transposed())?);
    let scale = columns.normalise();
    // A tall matrix is first reflected into a square one.
    let (columns, shortening) = if a.rows >= size * 11 / 6 {
        let mut upper = Sheet::zeros(size, size)?;
        let reflections = call.triangulate(columns, &mut upper)?;
        (upper, Some(reflections))
    } else {
        (columns, None)
    };
    let (mut d, mut e, sides) = bidiagonal(call.isa, columns, call.crew)?;
    let mut frame = |side: usize| {
        let basis = match counts.map(|counts| counts[side].min(sides[side].normals.columns)) {
            Some(count) => Some(call.basis(&sides[side], count)?),
            None => None,
        };
        Frame::new(call.isa, basis, call.crew)
    };
    let mut frames = [frame(0)?, frame(1)?];
    if scale.is_infinite() || !diagonalise(&mut d, &mut e, &mut frames) {
        fail(values, factors.into_iter().flatten());
        return Some(());
    }
    let order = rising_order(&d.iter().map(|value| -value.abs()).collect::<Vec<_>>());
    values.row_mut(0).iter_mut().zip(&order).for_each(|(value, &k)| *value = d[k].abs() * scale);
    let [left, right] = frames.map(Frame::finish);
    let (Some([u, vt]), Some(mut left), Some(mut right)) = (factors, left?, right?) else {
        return Some(());
    };
    let (u, v) = if is_wide { (vt.transposed(), u) } else { (u, vt.transposed()) };
    (0..size).filter(|&k| d[k] < 0.0).for_each(|k| divide(right.row(k), -1.0));
    if let Some(shortening) = shortening {
        let mut long = Sheet::identity(u.columns, a.rows)?;
        (0..size).for_each(|k| long.row(k)[..size].copy_from_slice(left.row(k)));
        call.reflect(shortening.all(), true, long.view_mut())?;
        left = long;
    }
    left.write_columns(&order, u);
    right.write_columns(&order, v);
    Some(())
}

/// Reflects a matrix that is not wide from the left and the right in turn, until there is only a
/// diagonal and what lies above it. Each column is fetched once for both reflections.
fn bidiagonal<S: Isa>(
    isa: S,
    mut a: Sheet,
    crew: &Crew,
) -> Option<(Vec<f64>, Vec<f64>, [Reflections; 2])> {
    let (size, length) = (a.rows, a.columns);
    let (mut diagonal, mut above, mut weights) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let (mut across, mut sums) = (Sheet::zeros(size, size)?, Sheet::unfilled(PARTS, length)?);
    // Column `j` still owes the subtraction of `owed[j] * debt`.
    let (mut owed, mut debts, mut rest) = (vec![0.0; size], Sheet::zeros(1, length)?, a.view_mut());
    for k in 0..size {
        let mut top = rest.take_rows(1);
        let ((cleared, normal), debt) = (top.row_mut(0).split_at_mut(k), &mut debts.row(0)[k..]);
        cleared.fill(0.0);
        add_multiple(isa, normal, -owed[k], debt);
        let (value, weight) = reflection(isa, normal);
        diagonal.push(value);
        weights[0].push(weight);
        if k + 1 == size {
            break;
        }
        let row = &mut across.row(k)[k + 1..];
        let (columns, results) = ((rest.view_mut(), length - k), (&mut *row, &mut sums));
        sum_over_rows((isa, crew), columns, results, &|later, column, sum| {
            let (column, normal, debt, owed) =
                (&mut column[k..], &*normal, &*debt, -owed[k + 1 + later]);
            with_isa!(isa, {
                let [along] = sweep(
                    isa,
                    [&mut *column],
                    [debt, normal],
                    #[inline(always)]
                    |[item], [debt, normal], [total]| {
                        *item = debt.mul_add(owed, *item);
                        *total = item.mul_add(normal, *total);
                    },
                );
                let (factor, top) = (-weight * along, column[0] - weight * along);
                // The next normal's first item is 1, and the others are a multiple of `top`.
                let share = if later == 0 { 0.0 } else { top };
                sweep(
                    isa,
                    [column, &mut sum[k..]],
                    [normal],
                    #[inline(always)]
                    |[item, sum], [normal], []| {
                        *item = normal.mul_add(factor, *item);
                        *sum = item.mul_add(share, *sum);
                    },
                );
                top
            })
        })?;
        let (first, (value, weight)) = (row[0], reflection(isa, row));
        above.push(value);
        weights[1].push(weight);
        debt.copy_from_slice(&rest.row(0)[k..]);
        let factor = if weight == 0.0 { 0.0 } else { 1.0 / (first - value) };
        add_multiple(isa, debt, factor, &sums.row(0)[k..]);
        owed[k + 1..].iter_mut().zip(row).for_each(|(owed, item)| *owed = weight * *item);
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
    while last > 0 && !frames.iter().any(Frame::is_stopped) {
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
