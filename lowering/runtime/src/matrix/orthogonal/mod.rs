//! Factorisations into orthogonal matrices: QR, symmetric eigenvectors and singular vectors.
//!
//! Reflections reduce a matrix to one or two diagonals, and rotations finish the work. Every matrix
//! is held transposed, so that its columns are contiguous. The choices of sign are those published
//! for LAPACK, which most often makes the vectors of small matrices equal to its own.
#![allow(clippy::needless_range_loop, reason = "indices address several arrays at once")]

mod conquer;
mod eigen;
mod reflect;
mod rotate;
mod secular;
mod sheet;
mod singular;

use super::kernels::copy;
use super::product::{Parts, by_blocks};
use super::{Call, View, ViewMut};
use crate::isa::Isa;
pub use eigen::eigen;
use sheet::{Sheet, normalise};
pub use singular::singular;

/// Half the distance from 1 to the next number.
const ROUNDING: f64 = f64::EPSILON / 2.0;
/// In a matrix scaled to 1, what is this small counts as 0, so that squares never underflow.
const NEGLIGIBLE: f64 = 1e-140;
/// The iterations take about two sweeps for each value. After this many they have failed.
const MOST_SWEEPS: usize = 60;

impl<S: Isa> Call<'_, S> {
    /// `c = a b`, or `c -= a b`. No extent is 0.
    fn multiply(&mut self, parts: Parts<f64>, subtract: bool) -> Option<()> {
        by_blocks(self.isa, parts, subtract, &mut self.scratch.products, self.crew)
    }
}

pub fn qr<S: Isa>(
    mut call: Call<S>,
    a: View<f64>,
    r: ViewMut<f64>,
    q: Option<ViewMut<f64>>,
) -> Option<()> {
    let mut columns = Sheet::copy_of(a.transposed())?;
    let scales: Vec<_> = (0..a.columns).map(|j| normalise(columns.row(j))).collect();
    let mut upper = Sheet::zeros(a.columns, r.rows)?;
    let reflections = call.triangulate(columns, &mut upper)?;
    for (j, scale) in scales.into_iter().enumerate() {
        upper.row(j).iter_mut().take(j + 1).for_each(|item| *item *= scale);
    }
    copy(upper.view().transposed(), r, 1.0);
    if let Some(q) = q {
        copy(call.basis(&reflections, q.columns)?.view().transposed(), q, 1.0);
    }
    Some(())
}

/// The positions of `values` in rising order.
fn rising_order(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    order
}

/// Marks the results of a factorisation that has failed.
fn fail<'a>(mut values: ViewMut<f64>, vectors: impl IntoIterator<Item = ViewMut<'a, f64>>) {
    values.fill(f64::NAN);
    vectors.into_iter().for_each(|mut vectors| vectors.fill(f64::NAN));
}
