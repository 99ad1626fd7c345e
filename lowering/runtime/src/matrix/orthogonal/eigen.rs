//! The eigenvalues and eigenvectors of a symmetric matrix: its reduction to three diagonals, and
//! implicit QL iteration on those.

use super::reflect::{Reflections, reflection};
use super::rotate::{Frame, Rotation};
use super::sheet::{PARTS, Sheet, add_multiple, dot, sum_over_rows};
use super::{MOST_SWEEPS, NEGLIGIBLE, ROUNDING, fail, rising_order};
use crate::isa::{Isa, with_isa};
use crate::matrix::{Call, Crew, View, ViewMut, kernels::sweep};
use fearless_simd::prelude::*;

pub fn eigen<S: Isa>(
    mut call: Call<S>,
    a: View<f64>,
    mut values: ViewMut<f64>,
    vectors: Option<ViewMut<f64>>,
) -> Option<()> {
    let mut columns = Sheet::copy_of(a.transposed())?;
    (0..a.rows).for_each(|k| columns.row(k)[..k].fill(0.0));
    let scale = columns.normalise();
    if scale.is_infinite() {
        fail(values, vectors);
        return Some(());
    }
    let (mut d, mut e, reflections) = tridiagonal(call.isa, columns, call.crew)?;
    let found = if vectors.is_some() {
        Some(call.conquer(&mut d, &mut e)?)
    } else {
        diagonalise(&mut d, &mut e, &mut Frame::new(call.isa, None, call.crew)?);
        None
    };
    if has_failed(&d) {
        fail(values, vectors);
        return Some(());
    }
    let order = rising_order(&d);
    values.row_mut(0).iter_mut().zip(&order).for_each(|(value, &k)| *value = d[k] * scale);
    if let Some((vectors, mut found)) = vectors.zip(found) {
        call.reflect(reflections.all(), true, found.view_mut())?;
        found.write_columns(&order, vectors);
    }
    Some(())
}

/// Reflects the matrix with this upper triangle on both sides, until there is only a diagonal and
/// what lies beside it. One pass over the rest finishes a reflection and prepares the next.
fn tridiagonal<S: Isa>(
    isa: S,
    mut a: Sheet,
    crew: &Crew,
) -> Option<(Vec<f64>, Vec<f64>, Reflections)> {
    let size = a.rows;
    let (mut diagonal, mut beside, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    // The matrix still owes the subtraction of `v wᵀ + w vᵀ`.
    let (mut vectors, mut images) = (Sheet::zeros(3, size)?, Sheet::unfilled(PARTS, size)?);
    let ([v, w, along], mut rest) = (vectors.first_rows(), a.view_mut());
    for k in 0..size {
        let mut top = rest.take_rows(1);
        let normal = top.row_mut(0);
        add_multiple(isa, &mut normal[k..], -v[k], &w[k..]);
        add_multiple(isa, &mut normal[k..], -w[k], &v[k..]);
        diagonal.push(std::mem::take(&mut normal[k]));
        if k + 1 == size {
            break;
        }
        let (next, weight) = reflection(isa, &mut normal[k + 1..]);
        beside.push(next);
        weights.push(weight);
        along[k] = 0.0;
        let (rows, results) =
            ((rest.view_mut(), (size - k) / 2), (&mut along[k + 1..], &mut images));
        sum_over_rows((isa, crew), rows, results, &|below, row, image| {
            let i = k + 1 + below;
            let (written, read) =
                ([&mut row[i..], &mut image[i..]], [&v[i..], &w[i..], &normal[i..]]);
            let (by_v, by_w, own) = (-w[i], -v[i], normal[i]);
            let [along] = with_isa!(
                isa,
                sweep(
                    isa,
                    written,
                    read,
                    #[inline(always)]
                    |[item, image], [v, w, normal], [total]| {
                        *item = v.mul_add(by_v, w.mul_add(by_w, *item));
                        (*image, *total) =
                            (item.mul_add(own, *image), item.mul_add(normal, *total));
                    }
                )
            );
            // The item on the diagonal has been counted both along its row and down its column.
            along - row[i] * own
        })?;
        v.copy_from_slice(normal);
        for ((w, down), along) in w.iter_mut().zip(images.row(0)).zip(&*along) {
            *w = weight * (*down + along);
        }
        let excess = weight / 2.0 * dot(isa, w, v);
        add_multiple(isa, w, -excess, v);
    }
    Some((diagonal, beside, Reflections { normals: a, weights, lag: 1 }))
}

/// Whether what is beside the diagonal at `k` counts as 0.
pub fn is_negligible(d: &[f64], e: &[f64], k: usize) -> bool {
    e[k] * e[k] <= ROUNDING * ROUNDING * (d[k] * d[k + 1]).abs() + NEGLIGIBLE * NEGLIGIBLE
}

pub fn has_failed(values: &[f64]) -> bool {
    values.iter().any(|value| value.is_nan())
}

/// The last position of the block that starts at `start`, which is cut off from what follows.
fn block_end(d: &[f64], e: &mut [f64], start: usize) -> usize {
    (start..e.len()).find(|&k| is_negligible(d, e, k)).inspect(|&k| e[k] = 0.0).unwrap_or(e.len())
}

/// Rotates until `d` holds the eigenvalues of the matrix with `e` beside it, or NaN if that fails.
pub fn diagonalise<S: Isa>(d: &mut [f64], e: &mut [f64], frame: &mut Frame<S>) {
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
                _ if sweeps == 0 => return d.fill(f64::NAN),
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
