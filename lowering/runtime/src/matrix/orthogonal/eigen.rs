//! The eigenvalues and eigenvectors of a symmetric matrix, by implicit QL iteration.

use super::reflect::{Reflections, reflection};
use super::rotate::{Frame, Rotation};
use super::{
    MOST_SWEEPS, NEGLIGIBLE, PARTS, ROUNDING, Sheet, Solver, add_multiple, dot, fill_with_nan,
    rising_order, sum_over_rows, sweep,
};
use crate::isa::{Isa, with_isa};
use crate::matrix::Matrix;
use fearless_simd::prelude::*;

impl<S: Isa> Solver<'_, S> {
    pub(super) unsafe fn eigen(
        &mut self,
        a: Matrix<f64>,
        values: Matrix<f64>,
        vectors: Option<[Matrix<f64>; 1]>,
    ) -> Option<()> {
        // SAFETY: the caller's matrices are valid, and the results have the routine's shapes.
        unsafe {
            let mut columns = Sheet::copy_of(a.transposed())?;
            (0..a.rows).for_each(|k| columns.row(k)[..k].fill(0.0));
            let scale = columns.normalise();
            let (mut diagonal, mut beside, reflections) =
                tridiagonal(self.isa, columns, self.threads)?;
            let basis =
                if vectors.is_some() { Some(self.basis(&reflections, a.rows)?) } else { None };
            let mut frame = Frame::new(self.isa, basis, self.threads)?;
            if scale.is_infinite() || !diagonalise(&mut diagonal, &mut beside, &mut frame) {
                fill_with_nan(vectors.into_iter().flatten().chain([values]));
                return Some(());
            }
            let order = rising_order(&diagonal);
            (0..a.rows).for_each(|k| *values.at(0, k) = diagonal[order[k]] * scale);
            if let Some(([vectors], mut found)) = vectors.zip(frame.finish()) {
                found.write_columns(&order, vectors)?;
            }
        }
        Some(())
    }
}

/// Reflects the matrix with this upper triangle on both sides, until there is only a diagonal and
/// what lies beside it. One pass over the rest finishes a reflection and prepares the next.
fn tridiagonal<S: Isa>(
    isa: S,
    a: Sheet,
    threads: usize,
) -> Option<(Vec<f64>, Vec<f64>, Reflections)> {
    let (size, matrix) = (a.view.rows, a.view);
    let (mut diagonal, mut beside, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    // The matrix still owes the subtraction of `v wᵀ + w vᵀ`.
    let (owed, images) = (Sheet::zeros(2, size)?, Sheet::zeros(PARTS, size)?);
    for k in 0..size {
        // SAFETY: these are separate rows of our own sheets, and each row below `k` has one task.
        unsafe {
            let [v, w, row] = [(owed.view, 0), (owed.view, 1), (matrix, k)]
                .map(|(of, row)| of.slice(row, 0..size));
            add_multiple(isa, &mut row[k..], -v[k], &w[k..]);
            add_multiple(isa, &mut row[k..], -w[k], &v[k..]);
            diagonal.push(std::mem::take(&mut row[k]));
            if k + 1 == size {
                break;
            }
            let (next, weight) = reflection(isa, &mut row[k + 1..]);
            beside.push(next);
            weights.push(weight);
            sum_over_rows(isa, (k + 1..size, (size - k) / 2), images.view, threads, &|i, image| {
                let (read, own_row) = ([&v[i..], &w[i..], &row[i..]], matrix.slice(i, i..size));
                let (by_v, by_w, own, written) =
                    (-w[i], -v[i], row[i], [&mut *own_row, &mut image[i..]]);
                let along = with_isa!(
                    isa,
                    sweep(
                        isa,
                        written,
                        read,
                        #[inline(always)]
                        |[item, image], [v, w, normal], total| {
                            *item = v.mul_add(by_v, w.mul_add(by_w, *item));
                            (*image, *total) =
                                (item.mul_add(own, *image), item.mul_add(normal, *total));
                        }
                    )
                );
                // The item on the diagonal has been counted both along its row and down its column.
                image[i] += along - own_row[0] * own;
            });
            v.copy_from_slice(row);
            w.iter_mut()
                .zip(images.view.slice(0, 0..size))
                .for_each(|(w, image)| *w = weight * *image);
            let excess = weight / 2.0 * dot(isa, w, v);
            add_multiple(isa, w, -excess, v);
        }
    }
    Some((diagonal, beside, Reflections { normals: a, weights, lag: 1 }))
}

/// The last position of the block that starts at `start`, which is cut off from what follows.
fn block_end(d: &[f64], e: &mut [f64], start: usize) -> usize {
    let negligible = |&k: &usize| {
        e[k] * e[k] <= ROUNDING * ROUNDING * (d[k] * d[k + 1]).abs() + NEGLIGIBLE * NEGLIGIBLE
    };
    (start..e.len()).find(negligible).inspect(|&k| e[k] = 0.0).unwrap_or(e.len())
}

/// Rotates until `d` holds the eigenvalues of the matrix with `e` beside it. False if that fails.
fn diagonalise<S: Isa>(d: &mut [f64], e: &mut [f64], frame: &mut Frame<S>) -> bool {
    let (mut sweeps, mut first) = (MOST_SWEEPS * d.len(), 0);
    while first < d.len() {
        let last = block_end(d, e, first);
        let (d, e) = (&mut d[first..=last], &mut e[first..last]);
        // Values are found at the small end of a graded matrix, which is brought to the front.
        let mirrored = d[last - first].abs() < d[0].abs();
        let row = |k: usize| if mirrored { last - k } else { first + k };
        if mirrored {
            d.reverse();
            e.reverse();
        }
        let mut start = 0;
        while start < e.len() {
            match block_end(d, e, start) {
                end if end == start => start += 1,
                end if end == start + 1 => {
                    let [i, j] = if mirrored { [end, start] } else { [start, end] };
                    let rotation;
                    (d[i], d[j], rotation) = diagonalise_pair(d[i], e[start], d[j]);
                    frame.rotate([row(i), row(j)], rotation);
                    start += 2;
                }
                _ if sweeps == 0 => return false,
                end => {
                    sweeps -= 1;
                    chase(&mut d[start..=end], &mut e[start..end], |k, rotation| {
                        frame.rotate([row(start + k + 1), row(start + k)], rotation);
                    });
                }
            }
        }
        if mirrored {
            d.reverse();
        }
        first = last + 1;
    }
    true
}

/// One QL step with Wilkinson's shift, which chases a bulge from the last row to the first.
fn chase(d: &mut [f64], e: &mut [f64], mut rotate: impl FnMut(usize, Rotation)) {
    let slope = (d[1] - d[0]) / (2.0 * e[0]);
    let shift = d[0] - e[0] / (slope + slope.hypot(1.0).copysign(slope));
    let (mut lead, mut moved) = (d[e.len()] - shift, 0.0);
    let mut turn = Rotation { cos: 1.0, sin: 1.0 };
    for k in (0..e.len()).rev() {
        let (coupling, image) = (turn.cos * e[k], Rotation::clearing(lead, turn.sin * e[k]));
        turn = image.0;
        if let Some(previous) = e.get_mut(k + 1) {
            *previous = image.1;
        }
        let lower = d[k + 1] - moved;
        let change = (d[k] - lower) * turn.sin + 2.0 * turn.cos * coupling;
        (moved, lead) = (turn.sin * change, turn.cos * change - coupling);
        d[k + 1] = lower + moved;
        rotate(k, turn);
    }
    (d[0], e[0]) = (d[0] - moved, lead);
}

/// The eigenvalues of `[[a, b], [b, c]]`, the larger in size first, and the rotation to its vectors.
fn diagonalise_pair(a: f64, b: f64, c: f64) -> (f64, f64, Rotation) {
    let sign = |x: f64| if x < 0.0 { -1.0 } else { 1.0 };
    let (sum, difference) = (a + c, a - c);
    let gap = difference.hypot(2.0 * b);
    let large = (sum + sign(sum) * gap) / 2.0;
    // This vector belongs to the value that is nearer to `c`. Its larger part is positive.
    let (x, y) = (-2.0 * b, difference + sign(difference) * gap);
    let length = x.hypot(y) * sign(if y.abs() > x.abs() { y } else { x });
    let (cos, sin) = if sign(sum) == sign(difference) { (-y, x) } else { (x, y) };
    (large, (a * c - b * b) / large, Rotation { cos: cos / length, sin: sin / length })
}
